"""OCI bundles whose root is Debian's static busybox."""

import functools
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from .places import RUN_TAG, probe
from .users import User

BUSYBOX = "/bin/busybox"
serial_numbers = itertools.count()


def new_id() -> str:
    """A container name that no other test or run has."""
    return f"{RUN_TAG}{next(serial_numbers)}"


@functools.cache
def applets() -> set[str]:
    return set(subprocess.check_output([BUSYBOX, "--list"], text=True).split()) - {"busybox"}


@functools.cache
def stock_config(rootless: bool) -> str:
    """What `runc spec` writes."""
    folder = Path("/tmp") / new_id()
    folder.mkdir()
    subprocess.run(["/usr/sbin/runc", "spec", *["--rootless"] * rootless], cwd=folder, check=True)
    text = (folder / "config.json").read_text()
    shutil.rmtree(folder)
    return text


def make_busybox_root(user: User, root: Path) -> None:
    for name in ("bin", "dev", "etc", "proc", "sys", "tmp"):
        user.mkdir(root / name)
    (root / "tmp").chmod(0o1777)
    user.write(root / "bin/busybox", Path(BUSYBOX).read_bytes(), 0o755)
    for name in applets():
        os.symlink("busybox", f"{root}/bin/{name}")
    user.write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    user.write(root / "etc/group", "root:x:0:\nnogroup:x:65534:\n")


class Bundle:
    """The stock `runc spec` bundle without a terminal; rootless for an ordinary user.

    Edit `config`, `process`, `linux` and `rootfs` at will. Runtime saves before it starts one.
    """

    def __init__(self, user: User, *args: str) -> None:
        self.user = user
        self.id = new_id()
        self.path = user.mkdir(f"bundles/{self.id}")
        self.rootfs = self.path / "rootfs"
        make_busybox_root(user, self.rootfs)

        self.config: dict[str, Any] = json.loads(stock_config(not user.is_root))
        self.process: dict[str, Any] = self.config["process"]
        self.linux: dict[str, Any] = self.config["linux"]
        self.process.update(terminal=False, args=list(args or ["true"]))
        if not user.is_root:
            self.linux["uidMappings"] = [{"containerID": 0, "hostID": user.uid, "size": 1}]
            self.linux["gidMappings"] = [{"containerID": 0, "hostID": user.gid, "size": 1}]
        self.save()

    def shell(self, script: str) -> "Bundle":
        self.process["args"] = ["sh", "-c", script]
        return self

    def mount(
        self, destination: str, source: str | Path, *options: str, type: str = "bind"
    ) -> None:
        entry = {"destination": destination, "type": type, "source": str(source)}
        self.config["mounts"].append({**entry, "options": list(options)})

    def add_probe(self, name: str) -> str:
        """Copies a probe into the root, and gives its path there."""
        shutil.copy(probe(name), self.rootfs / "bin")
        return f"/bin/{name}"

    def save(self) -> Path:
        self.user.write(self.path / "config.json", json.dumps(self.config, indent=2))
        return self.path
