"""Profiles, and the entry points through which a program is run under one."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .bundle import new_id
from .places import SANDLOCK, SCRATCH, probe
from .runtimes import RUNTIMES, Runtime
from .users import Result, User, Word

SYSTEM = ["/usr", "/bin", "/lib", "/lib64", "/etc"]
ENTRY_POINTS = ["job", *RUNTIMES]

Action = tuple[Word, ...]


def toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)


def profile_text(**keys: Any) -> str:
    """A dict is a section. Any other key is one of [filesystem]."""
    sections = {name: value for name, value in keys.items() if isinstance(value, dict)}
    sections["filesystem"] = {key: value for key, value in keys.items() if key not in sections}
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in section.items())
        for name, section in sections.items()
    )


def write_profile(**keys: Any) -> Path:
    """A profile that lets the system's programs and the probes run, beside what `keys` say."""
    keys["read"] = [*SYSTEM, probe("try").parent, *keys.get("read", [])]
    file = SCRATCH / f"{new_id()}.toml"
    file.write_text(profile_text(**keys))
    return file


def try_command(*actions: Action) -> list[Word]:
    return [probe("try"), *(word for action in actions for word in action)]


def is_refusal(answer: str) -> bool:
    return not answer.startswith("ok")


@dataclass
class EntryPoint:
    """`run -p` if the name is "job"; otherwise `convert -o`, and that runtime."""

    name: str
    user: User

    def convert(self, profile: Path, *command: Word, **options: Any) -> Path:
        folder = self.user.mkdir(SCRATCH / new_id()) / "bundle"
        self.user.sandlock("convert", profile, "-o", folder, "--", *command, **options).check()
        return folder

    def run(self, profile: Path, *command: Word, **options: Any) -> Result:
        if self.name == "job":
            return self.user.sandlock("run", "-p", profile, "--", *command, **options)
        runtime = Runtime(self.name, self.user)
        return runtime.run(self.convert(profile, *command, **options), **options)

    def attempt(self, profile: Path, *actions: Action, **options: Any) -> list[str]:
        """What the probe `try` answers to each action."""
        return self.run(profile, *try_command(*actions), **options).check().stdout.splitlines()

    @contextmanager
    def paused(self, profile: Path, *actions: Action, **options: Any) -> Iterator[list[str]]:
        """Holds the job before its actions. Their answers are in the list afterwards."""
        command = try_command(("pause",), *actions)
        if self.name == "job":
            start, argv = self.user.popen, [SANDLOCK, "run", "-p", profile, "--", *command]
        else:
            start = Runtime(self.name, self.user).popen
            argv = ["run", "--bundle", self.convert(profile, *command, **options), new_id()]
        answers: list[str] = []
        with start(*argv, stdin=subprocess.PIPE, **options) as child:
            assert child.stdout.readline() == "paused\n", child.stderr.read()
            yield answers
            output, errors = child.communicate("\n")
        assert child.returncode == 0, errors
        answers.extend(output.splitlines())
