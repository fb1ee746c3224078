"""The host and one or two jobs change a small tree at random, and their commits meet faults.

Nothing that either side wrote is lost without a reported conflict, and where one job alone changed
the tree, it equals that of a bare run. E2E_INTERLEAVINGS is the number of cases, 5000 in full, and
E2E_INTERLEAVING names one to run alone.
"""

import ast
import collections
import contextlib
import errno
import os
import random
import re
import shutil
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import workdir_actor
from file_operations import describe, paths_in
from workdir_actor import Actor, tokens_at

from harness import ALICE, ROOT, SANDLOCK, kernel
from harness.jobs import PYTHON, installed, job, workspaces
from harness.workdirs import STORE

CASES = int(os.environ.get("E2E_INTERLEAVINGS", "100"))
BATCH = 25
PROGRAM = Path(workdir_actor.__file__).read_text()
NAMES = "abc"
LONG_AGO = 10**9  # every time that the test sets is before this
CONFLICT = re.compile("changed on the host|open for writing or locked|is half committed;")
CALLS = ["?renameat,renameat2"] * 5 + ["unlinkat", "linkat", "mkdirat", "syncfs", "utimensat"]
# The overlay's answers to renaming an old folder, or one name of a file to another, if rootless.
LIMITS = [errno.EXDEV, errno.ESTALE]
FAULTS = ["signal=KILL", "error=ENOSPC", "error=EIO", "signal=STOP"]


@dataclass
class Side:
    """The host, or a job."""

    name: str
    child: subprocess.Popen | None = None
    keeps: bool = False
    denied: str = ""
    made: list = field(default_factory=list)
    history: list = field(default_factory=list)
    wrote: set = field(default_factory=set)
    destroyed: set = field(default_factory=set)
    removed: set = field(default_factory=set)
    workspace: str = ""
    faulted: bool = False


@contextlib.contextmanager
def acting_as(user, folder):
    with contextlib.chdir(folder):
        os.setegid(user.gid)
        os.seteuid(user.uid)
        try:
            yield
        finally:
            os.seteuid(0)
            os.setegid(0)


def tokens_in(folder):
    return {token for tokens in tokens_at(str(folder)).values() for token in tokens}


def is_within(path, folder):
    return f"{path}/".startswith(f"{folder}/")


class Case:
    def __init__(self, number, user, tally):
        self.chance, self.user, self.tally = random.Random(number), user, tally
        self.top = user.mkdir(f"case-{number}")
        self.workdir = user.mkdir(self.top / "tree")
        self.host, self.actor = Side("host"), Actor()
        self.alone = self.chance.random() < 0.25  # one job, and no change by the host
        self.story, self.count = [f"E2E_INTERLEAVING={number}"], 0
        # Tokens that must be below `top`, and those that someone removed knowingly.
        self.expected, self.forgiven = set(), set()

    def choose(self, side):
        """An operation that is likely to succeed. The job's view is not asked: it would cache."""
        chance, self.count = self.chance, self.count + 1
        with contextlib.chdir(self.workdir):
            paths = [path[2:] for path in paths_in(".") if ".sandlock-" not in path]
            folders = [path for path in paths if os.path.isdir(path)]
        files = [path for path in paths if path not in folders]
        old, file, folder = (chance.choice(x + side.made or ["a"]) for x in (paths, files, folders))
        new = os.path.normpath(f"{chance.choice(['.', folder])}/{chance.choice(NAMES + 'de')}")
        token = f"{side.name}-{self.count}"
        operations = [
            *[("make", new, token), ("mkdir", new), ("append", file, token)] * 2,
            *[("rename", old, new), ("remove", old), ("save", file, token)] * 2,
            ("overwrite", file, token),
            ("renew", folder),
            ("link", file, new),
            ("symlink", new),
            ("look", folder),
            ("chmod", old, chance.choice([0o700, 0o755])),
            ("date", old, chance.randrange(LONG_AGO)),
            ("hold", file),
            ("write_held", token),
            ("release",),
        ]
        if side is self.host:  # trees that are older than the job, from outside the workdir
            spare = f"../spare/{chance.choice(NAMES)}"
            operations += [("rename", spare, new), ("swap", folder, spare)] * 2
        return chance.choice(operations)

    def perform(self, side, operation):
        if operation[0] == "swap":
            _, path, spare = operation
            self.perform(side, ("rename", path, f"../spare/{self.count}"))
            self.perform(side, ("rename", spare, path))
            operation = ("make", f"{path}/e", f"host-{self.count}")
        if side.child:
            print(repr(operation), file=side.child.stdin, flush=True)
            code, wrote, destroyed, removed = ast.literal_eval(side.child.stdout.readline())
        else:
            with acting_as(self.user, self.workdir):
                code, wrote, destroyed, removed = self.actor.perform(*operation)
            self.expected |= set(wrote)
            self.forgiven |= set(destroyed)
        self.story.append(f"{side.name}: {operation} {errno.errorcode.get(code, '')}")
        side.history.append((operation, code))
        side.wrote |= set(wrote)
        side.destroyed |= set(destroyed)
        side.removed |= set(removed)
        if side.child and not code and operation[0] in ("make", "mkdir", "rename", "link"):
            side.made.append(operation[2 if operation[0] in ("rename", "link") else 1])

    def act(self, side):
        operation = self.choose(side)
        # The folders above a denial are mount points, which a bare run would not have.
        named = [path for path in operation[1:3] if isinstance(path, str) and path != side.denied]
        if not (self.alone and any(is_within(side.denied, path) for path in named)):
            self.perform(side, operation)

    def let_host_act(self):
        for _ in range(0 if self.alone else self.chance.randrange(3)):
            self.act(self.host)

    def plant(self):
        for base in (".", *(f"../spare/{name}" for name in NAMES)):
            self.user.mkdir(os.path.normpath(self.workdir / base))
            for _ in range(9 if base == "." else 3):
                path = "/".join([base, *self.chance.choices(NAMES, k=self.chance.randint(1, 3))])
                self.count += 1
                with acting_as(self.user, self.workdir), contextlib.suppress(OSError):
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    self.actor.make(path, f"old-{self.count}")
        # A rootless overlay parts the names of a file that existed before it.
        if self.user.is_root or not self.alone:
            files = [path for path in paths_in(self.workdir) if os.path.isfile(path)]
            os.link(self.chance.choice(files), self.workdir / "d")
        for path in [self.workdir, *paths_in(self.workdir)]:
            os.utime(path, (1, 1))
        self.expected = tokens_in(self.top)

    def start(self, name, storage):
        side = Side(name, keeps=self.chance.random() < 0.3)
        flags = ["--workdir", self.workdir, "--cwd", self.workdir, "--on-error=keep"]
        flags += ["--on-exit=keep"] * side.keeps
        # A fault that comes before they are saved does lose the changes that are in memory.
        flags += self.chance.choice(storage if side.keeps else storage[:2])
        if self.chance.random() < 0.3:
            path = "/".join(self.chance.choices(NAMES + "e", k=self.chance.randint(1, 2)))
            parent = (self.workdir / path).parent
            if not any(os.path.islink(each) for each in (parent, self.workdir / path)):
                side.denied = "" if parent.is_file() else path
        flags += ["--fs-deny", self.workdir / side.denied] if side.denied else []
        self.story.append(f"{name} starts: {' '.join(map(str, flags[5:]))}")
        known = self.stored()
        side.child = self.user.popen(
            *job(PYTHON, "-ISc", PROGRAM, flags=flags), stdin=subprocess.PIPE
        )
        assert side.child.stdout.readline() == "ready\n", side.child.stderr.read()
        [side.workspace] = self.stored() - known
        return side

    def stored(self):
        return {path.parent.name for path in self.user.home.glob(f"{STORE}/*/*/record.json")}

    def finish_with_fault(self, side, child):
        """`child` commits once its input ends. One that is stopped lets the host act meanwhile."""
        calls, fault = self.chance.choice(CALLS), self.chance.choice(FAULTS)
        injection = f"inject={calls}:{fault}:when={self.chance.choice([1, 1, 2, 2, 3, 4, 6])}"
        self.story.append(injection)
        command = [installed("strace"), "-p", child.pid, "-e", f"trace={calls}", "-e", injection]
        with ROOT.popen(*command) as strace:
            assert "attached" in strace.stderr.readline()
            child.stdin.close()
            child.stdin = None
            for line in strace.stderr:
                if "stopped by SIGSTOP" in line:
                    self.let_host_act()
                    child.send_signal(signal.SIGCONT)
                if re.search("INJECTED|killed by SIGKILL|stopped by SIGSTOP", line):
                    side.faulted = True
                    self.tally[f"faults: {fault}"] += 1

    def wait(self, side, child, faulty):
        """Returns what it reported, having checked that a refusal changed nothing."""
        before = describe(self.workdir)
        if faulty:
            self.finish_with_fault(side, child)
        errors = child.communicate()[1]
        self.story.append(f"{side.name} ends with {child.returncode}: {errors}")
        if child.returncode and not side.faulted:
            assert CONFLICT.search(errors)
            assert describe(self.workdir) == before
        return errors

    def commit(self, side, faulty=False):
        gate = ["sh", "-c", 'read -r line; exec "$@"', "sh"]
        command = [*gate, SANDLOCK, "workspace", "commit", side.workspace]
        return self.wait(side, self.user.popen(*command, stdin=subprocess.PIPE), faulty)

    def end(self, side):
        errors = self.wait(side, side.child, not side.keeps and self.chance.random() < 0.4)
        if not side.keeps:
            self.settle(side, errors)

    def settle(self, side, errors):
        if side.faulted and side.workspace in self.stored():
            self.let_host_act()
            errors = self.commit(side)
        if side.workspace in self.stored():
            assert CONFLICT.search(errors) and not self.alone
            self.resolve(side)
        else:
            self.tally["commits alone" if self.alone else "commits beside other changes"] += 1
            self.count_in(side)
        self.check()

    def count_in(self, side):
        self.expected |= side.wrote
        self.forgiven |= side.destroyed

    def resolve(self, side):
        """After a conflict, both versions are whole. The user then drops or forces the job's."""
        self.tally["conflicts"] += 1
        folder = self.user.home / STORE / "workspaces" / side.workspace
        half = workspaces(self.user)[side.workspace][0] == "half-committed"
        if half:
            self.forgiven |= side.destroyed
        saved = tokens_in(folder / "data/files")
        assert not side.wrote - side.destroyed - saved
        assert not self.expected - self.forgiven - tokens_in(self.top) - (saved if half else set())

        self.perform(self.host, ("release",))
        if half or self.chance.random() < 0.5:
            listed = self.user.sandlock("workspace", "list", side.workspace).check().stdout
            changes = {line[9:].rstrip("/"): line[:8].strip() for line in listed.splitlines()}
            assert {path for path in changes if changes[path] == "deleted"} <= side.removed
            with contextlib.chdir(self.workdir):
                for path in [*changes, *map(str, Path().glob(".sandlock-*/*"))]:
                    self.forgiven |= set(tokens_at(path).get(path, []))
            result = self.user.sandlock("workspace", "commit", "--force", side.workspace)
            self.story.append(f"{side.name} is forced: {listed}{result.stderr}")
            if result.returncode == 0:
                self.tally["forced"] += 1
                self.forgiven -= side.wrote - side.destroyed
                self.expected |= side.wrote - side.destroyed
                return
            assert re.search("move those away|is half committed;", result.stderr)
            if half:
                self.forgiven |= saved
        self.user.sandlock("workspace", "drop", "--force", side.workspace).check()

    def check(self):
        assert not self.expected - self.forgiven - tokens_in(self.top), "these were lost"
        assert not list(self.workdir.glob(".sandlock-*"))

    def compare_with_bare_run(self, side, bare):
        placeholder = (bare / side.denied).parent if side.denied else bare
        missing = not placeholder.exists()
        actor = Actor()
        with acting_as(self.user, bare):
            placeholder.mkdir(exist_ok=True)
            for operation, code in side.history:
                touches_denial = side.denied and any(
                    is_within(str(path), side.denied) for path in operation[1:3]
                )
                if not touches_denial and code not in LIMITS:
                    assert actor.perform(*operation)[0] == code, operation
            actor.release()
        if missing and not os.listdir(placeholder):
            placeholder.rmdir()

        def facts(top):
            tree = describe(top, times=False)
            for path in tree:
                status = os.lstat(top / path)
                # A folder's time follows its entries, which a commit that is repeated changes.
                if not (os.path.isdir(top / path) and (side.faulted or side.keeps or missing)):
                    tree[path]["time"] = min(status.st_mtime, LONG_AGO)
            return tree

        assert facts(self.workdir) == facts(bare)

    def play(self, storage):
        self.plant()
        if self.alone:
            subprocess.run(["cp", "-a", self.workdir, self.user.home / "bare"], check=True)
        waiting = ["two"] if not self.alone and self.chance.random() < 0.4 else []
        running = [self.start("one", storage)]
        jobs = [*running]
        for _ in range(self.chance.randint(2, 14)):
            roll = self.chance.random()
            if waiting and roll < 0.3:
                jobs.append(self.start(waiting.pop(), storage))
                running.append(jobs[-1])
            elif len(running) == 2 and roll < 0.1:
                self.end(running.pop(self.chance.randrange(2)))
            else:
                self.act(self.chance.choice(running * 2 + [self.host] * (not self.alone)))
        for side in running:
            self.end(side)
        for side in jobs:
            if side.keeps:
                self.let_host_act()
                kept = side.workspace in self.stored()
                self.settle(side, self.commit(side, self.chance.random() < 0.5) if kept else "")
        self.perform(self.host, ("write_held", "host-last"))
        self.check()
        if self.alone:
            self.compare_with_bare_run(jobs[0], self.user.home / "bare")
            shutil.rmtree(self.user.home / "bare")
        self.tally[f"cases with {len(jobs)} job(s)"] += 1
        shutil.rmtree(self.top)


@pytest.fixture(scope="module")
def tally():
    counts = collections.Counter()
    yield counts
    print("\n" + "\n".join(f"{count:6} {what}" for what, count in sorted(counts.items())))


def batches():
    named = os.environ.get("E2E_INTERLEAVING")
    if named:
        return [range(int(named), int(named) + 1)]
    return [range(first, min(first + BATCH, CASES)) for first in range(0, CASES, BATCH)]


@pytest.mark.parametrize("numbers", batches(), ids=lambda numbers: str(numbers.start))
def test_nothing_is_lost_without_a_conflict(numbers, tally):
    batch = numbers.start // BATCH
    user = [ROOT, ALICE][batch % 2]
    has_tmpfs = kernel.is_at_least(6, 6)
    if has_tmpfs and batch % 10 > 1:  # most cases are spared the syncing of a real disk
        kernel.mount("tmpfs", user.home, f"uid={user.uid},gid={user.gid},mode=755")
    elsewhere = user.mkdir("storage")
    if has_tmpfs:
        kernel.mount("tmpfs", elsewhere, f"uid={user.uid}")
    else:
        kernel.bind(elsewhere, elsewhere)
    storage = [[], ["--fs-storage", elsewhere], *[["--max-disk", "10M"]] * has_tmpfs]
    for number in numbers:
        case = Case(number, user, tally)
        try:
            case.play(storage)
        except AssertionError as failure:
            failure.add_note("\n".join(case.story))
            raise
        finally:
            case.actor.release()
