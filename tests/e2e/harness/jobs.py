"""The command line of a job that may read the system's programs."""

import fcntl
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from . import kernel
from .entry_points import SYSTEM
from .places import SANDLOCK, SCRATCH
from .users import ROOT, User, Word

PYTHON = "/usr/bin/python3"


def job(*command: Word, flags: Sequence[Word] = ()) -> list[str]:
    grants = [word for path in SYSTEM for word in ("-r", path)]
    start = [] if "--cwd" in flags else ["--cwd", "/"]
    return [str(word) for word in (SANDLOCK, "run", *grants, *start, *flags, "--", *command)]


def installed(program: str) -> str:
    """Skips the test without it."""
    if not shutil.which(program, path=ROOT.environment["PATH"]):
        # Debian's npm conflicts with NodeSource's nodejs, so the script leaves it to the user.
        remedy = "install it" if program == "npm" else "scripts/install-packages test"
        pytest.skip(f"{program} is missing: {remedy}")
    return program


def rust_toolchain() -> Path:
    """It may be rustup's, in a home that the test accounts cannot enter."""
    if not (shutil.which("rustc") and shutil.which("cargo") and shutil.which("cc")):
        pytest.skip("needs cargo, rustc and cc")
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    if sysroot == "/usr":
        return Path(sysroot)
    (SCRATCH / "rust").mkdir()
    kernel.bind(sysroot, SCRATCH / "rust")
    return SCRATCH / "rust"


def workspaces(user: User) -> dict[str, tuple[str, str]]:
    """The state and the workdir of each, by id."""
    lines = user.sandlock("workspace", "list").check().stdout.splitlines()[1:]
    rows = (line.split(None, 3) for line in lines)
    return {name: (state, workdir) for name, state, _, workdir in rows}


@pytest.fixture
def shared_memory_alone() -> Iterator[None]:
    """For tests that take much shared memory, or whose job is judged by the machine's total."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
