"""The test accounts, and running programs as them."""

import contextlib
import os
import shlex
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from .places import INSTALLED, SANDLOCK, STAGE
from .waiting import scaled

Word = str | Path | int


class Result(subprocess.CompletedProcess):
    def check(self, status: int = 0) -> "Result":
        """Fails the test, showing the output, unless the program ended with `status`."""
        __tracebackhide__ = True
        assert self.returncode == status, (
            f"status {self.returncode}, not {status}: {shlex.join(self.args)}\n"
            f"stdout: {self.stdout}\nstderr: {self.stderr}"
        )
        return self


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    gid: int
    home: Path
    first_subid: int | None = None  # of 65536, in /etc/subuid and /etc/subgid

    @property
    def is_root(self) -> bool:
        return self.uid == 0

    @property
    def runtime_dir(self) -> Path:
        return Path(f"/run/user/{self.uid}")

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": f"{INSTALLED}/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(self.home),
            "USER": self.name,
            "LANG": "C.UTF-8",
            **({} if self.is_root else {"XDG_RUNTIME_DIR": str(self.runtime_dir)}),
        }

    def popen(
        self,
        *argv: Word,
        env: dict[str, Word | None] | None = None,
        as_root: Callable[[], None] | None = None,
        **options: Any,
    ) -> subprocess.Popen:
        """Starts a program in the home folder, with no input and with text pipes for output.

        `env` adds to the account's environment; None removes a variable. `as_root` is called in
        the child before it changes user. Other options are those of subprocess.Popen.
        """
        variables = {**self.environment, **(env or {})}
        defaults = {
            "cwd": self.home,
            "env": {name: str(value) for name, value in variables.items() if value is not None},
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        if options.get("text", True):
            defaults |= {"encoding": "utf-8", "errors": "surrogateescape"}
        if as_root:
            defaults["preexec_fn"] = lambda: (as_root(), self.become())
        else:
            defaults |= {"user": self.uid, "group": self.gid, "extra_groups": []}
        return subprocess.Popen([str(word) for word in argv], **(defaults | options))

    def become(self) -> None:
        os.setgroups([])
        os.setgid(self.gid)
        os.setuid(self.uid)

    def run(
        self, *argv: Word, input: str | bytes | None = None, timeout: float = 60, **options: Any
    ) -> Result:
        """Like popen, but waits for the program to end and for its output to be closed."""
        if input is not None:
            options["stdin"] = subprocess.PIPE
        with self.popen(*argv, **options) as child:
            try:
                stdout, stderr = child.communicate(input, scaled(timeout))
            finally:
                child.kill()
        return Result(child.args, child.returncode, stdout, stderr)

    def sandlock(self, *arguments: Word, **options: Any) -> Result:
        return self.run(SANDLOCK, *arguments, **options)

    def mkdir(self, path: str | Path) -> Path:
        """Makes a folder and its parents, owned by this user. A relative path starts at home."""
        folder = self.home / path
        if not folder.is_dir():
            self.mkdir(folder.parent)
            folder.mkdir()
            self.own(folder)
        return folder

    def write(self, path: str | Path, content: str | bytes = "", mode: int = 0o644) -> Path:
        file = self.home / path
        self.mkdir(file.parent)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        self.own(file).chmod(mode)
        return file

    def symlink(self, path: str | Path, target: str | Path) -> Path:
        link = self.home / path
        self.mkdir(link.parent)
        link.symlink_to(target)
        return self.own(link)

    def own(self, path: Path) -> Path:
        os.lchown(path, self.uid, self.gid)
        return path


ROOT = User("root", 0, 0, STAGE / "home/root")
ALICE = User("alice", 4101, 4101, STAGE / "home/alice", first_subid=1_000_000)
BOB = User("bob", 4102, 4202, STAGE / "people/b/bob")
USERS = [ROOT, ALICE, BOB]


def replace_entries(file: Path, entries: list[str]) -> None:
    """Takes the place of the machine's entries that have the same name or number."""
    taken = {field for entry in entries for field in entry.split(":")[0:3:2]}
    lines = file.read_text().splitlines()
    kept = [line for line in lines if taken.isdisjoint(line.split(":")[0:3:2])]
    file.write_text("".join(f"{line}\n" for line in entries + kept))


def create_accounts() -> None:
    """To be called only where /etc and /run are private."""
    passwd = [f"{u.name}:x:{u.uid}:{u.gid}::{u.home}:/bin/sh" for u in USERS]
    replace_entries(Path("/etc/passwd"), passwd)
    replace_entries(Path("/etc/group"), [f"{u.name}:x:{u.gid}:" for u in USERS])
    ranges = "".join(f"{u.name}:{u.first_subid}:65536\n" for u in USERS if u.first_subid)
    Path("/etc/subuid").write_text(ranges)
    Path("/etc/subgid").write_text(ranges)
    for user in USERS:
        for folder, mode in ((user.home, 0o755), (user.runtime_dir, 0o700)):
            folder.mkdir(parents=True, exist_ok=True)
            user.own(folder).chmod(mode)


# Marks for a test, or a module's `pytestmark`, that narrow the `user` fixture.
root_only = pytest.mark.parametrize("user", [ROOT], indirect=True)
rootless_only = pytest.mark.parametrize("user", [ALICE], indirect=True)


@contextlib.contextmanager
def user_namespace(root: User, id_map: str) -> Iterator[list[str]]:
    """Gives the start of a command that enters a new user namespace with this map."""
    with root.popen("unshare", "--user", "sh", "-c", "echo; exec sleep 600") as holder:
        try:
            holder.stdout.readline()
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{holder.pid}/{name}").write_text(id_map)
            yield ["nsenter", f"--target={holder.pid}", "--user"]
        finally:
            holder.kill()
