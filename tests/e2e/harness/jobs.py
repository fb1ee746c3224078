"""The command line of a job that may read the system's programs."""

import shutil
from collections.abc import Sequence

import pytest

from .doors import SYSTEM
from .places import SANDLOCK
from .users import ROOT, Word

PYTHON = "/usr/bin/python3"


def job(*command: Word, flags: Sequence[Word] = ()) -> list[str]:
    grants = [word for path in SYSTEM for word in ("-r", path)]
    return [str(word) for word in (SANDLOCK, "run", *grants, "--cwd", "/", *flags, "--", *command)]


def installed(program: str) -> str:
    """Skips the test without it."""
    if not shutil.which(program, path=ROOT.environment["PATH"]):
        pytest.skip(f"{program} is missing: scripts/install-packages test")
    return program
