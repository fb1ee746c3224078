"""Learning a profile from a run, and running under it."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .bundle import new_id
from .places import SCRATCH
from .users import Result, User, Word


@dataclass
class Learned:
    user: User
    file: Path
    result: Result

    def get(self, section: str, key: str) -> Any:
        return tomllib.loads(self.file.read_text()).get(section, {}).get(key, [])

    @property
    def read(self) -> list[str]:
        return sorted(self.get("filesystem", "read") + self.get("filesystem", "read_if_present"))

    @property
    def write(self) -> list[str]:
        return sorted(self.get("filesystem", "write") + self.get("filesystem", "cache"))

    def run(self, *command: Word, **options: Any) -> Result:
        return self.user.sandlock("run", "-p", self.file, "--", *command, **options)


def learn(user: User, *command: Word, flags: tuple[Word, ...] = (), **options: Any) -> Learned:
    file = user.mkdir(SCRATCH / new_id()) / "learned.toml"
    result = user.sandlock("learn", "-o", file, *flags, "--", *command, **options).check()
    return Learned(user, file, result)


def merge(user: User, file: Path, *command: Word, **options: Any) -> Learned:
    result = user.sandlock("learn", "--merge", file, "--", *command, **options).check()
    return Learned(user, file, result)
