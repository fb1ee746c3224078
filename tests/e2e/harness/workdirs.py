"""A folder that jobs take as their workdir, while the host changes it too."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .jobs import job, workspaces
from .leaks import processes
from .users import User
from .waiting import wait_until

STORE = ".local/state/sandlock-oci"
KEEP = ["--on-exit", "keep"]


@dataclass
class Project:
    user: User
    path: Path

    def command(self, script, *flags):
        return job("sh", "-ec", script, flags=["--workdir", self.path, "--cwd", self.path, *flags])

    def run(self, script, *flags):
        return self.user.run(*self.command(script, *flags))

    def on_host(self, script):
        self.user.run("sh", "-ec", script, cwd=self.path).check()

    def start(self, script, *flags, then=":"):
        """Returns once the script has run. The job goes on when it is given a line."""
        command = self.command(f"{script}; echo paused; read -r line; {then}", *flags)
        child = self.user.popen(*command, stdin=subprocess.PIPE)
        assert child.stdout.readline() == "paused\n", child.stderr.read()
        return child

    def workspace(self, *arguments):
        [name] = workspaces(self.user)
        return self.user.sandlock("workspace", *arguments, name)

    def text(self, name):
        return (self.path / name).read_text()

    def names(self):
        return sorted(os.listdir(self.path))


def make_project(user):
    path = user.mkdir('a, b:c\\d="e')
    for name in ("file", "other", "folder/inner"):
        user.write(path / name, "old\n")
    return Project(user, path)


def finish(child, status):
    _, errors = child.communicate("\n")
    assert child.returncode == status, errors
    return errors


def kill(child):
    child.kill()
    child.communicate()
    wait_until(lambda: not processes(), "the job to end")
