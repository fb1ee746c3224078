"""Finds, and clears, what a test's programs left behind."""

import contextlib
import os
import re
import resource
import signal
from pathlib import Path

from . import cgroups
from .waiting import wait_until

# Linux enforces no limit on file locks, but hands it down through every fork, exec and change of
# namespace or user. A value of our own therefore marks each descendant of this run.
RLIMIT_LOCKS = 10
MARK = 1_000_000_000 + os.getpid()

STATE_FOLDERS = ["sandlock-oci/[!.]*", "runc/[!.]*", "crun/[!.]*"]

expected_mounts: set[str] = set()


def start_watching() -> None:
    resource.setrlimit(RLIMIT_LOCKS, (MARK, resource.getrlimit(RLIMIT_LOCKS)[1]))
    expected_mounts.clear()
    expected_mounts.update(mounts())


def processes() -> dict[int, str]:
    """The command lines of this run's living descendants."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            marked = re.search(rf"Max file locks +{MARK} ", (folder / "limits").read_text())
            if marked and b"\nState:\tZ" not in (folder / "status").read_bytes():
                words = os.fsdecode((folder / "cmdline").read_bytes())
                found[int(folder.name)] = words.replace("\0", " ").strip()
    found.pop(os.getpid(), None)
    return found


def mounts() -> set[str]:
    lines = os.fsdecode(Path("/proc/thread-self/mountinfo").read_bytes()).splitlines()
    return {line.split()[4] for line in lines}


def state() -> list[Path]:
    roots = [Path("/run"), *Path("/run/user").iterdir()]
    return [folder for root in roots for name in STATE_FOLDERS for folder in root.glob(name)]


def leaks() -> list[str]:
    return [
        *(f"process {pid}: {command}" for pid, command in processes().items()),
        *(f"mount {path}" for path in mounts() - expected_mounts),
        *(f"cgroup {path}" for path in cgroups.made_by_tests()),
        *(f"state {path}" for path in state()),
    ]


def assert_no_leaks() -> None:
    """No process, mount, cgroup or state has appeared since the test began. Exits may lag."""
    with contextlib.suppress(AssertionError):
        wait_until(lambda: not leaks(), seconds=5)
    found = leaks()
    assert not found, "left behind:\n" + "\n".join(found)


def kill_processes() -> bool:
    found = processes()
    for pid in found:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return bool(found)


def clear() -> None:
    for folder in cgroups.made_by_tests():
        cgroups.thaw(folder)
    wait_until(lambda: not kill_processes(), "the test's processes to die")
    for folder in cgroups.made_by_tests():
        cgroups.remove(folder)
