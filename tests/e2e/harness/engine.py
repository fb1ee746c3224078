"""Real podman under a profile: by annotation, by link, or by the hook."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from .entry_points import profile_text
from .places import INSTALLED, SANDLOCK, SCRATCH
from .podman import IMAGE, Podman

ANNOTATION = "io.sandlock.profile"
HOOKS = [f"{INSTALLED}/share/containers/oci/hooks.d"]
one_podman = pytest.mark.parametrize("podman", ["podman4"], indirect=True)


def ways(*names):
    """Narrows the fixture `engine`."""
    return pytest.mark.parametrize("engine", names, indirect=True)


def store_profile(name, **keys):
    folder = Path("/etc/sandlock/profiles")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.toml").write_text(profile_text(**keys))


def link_to_us(name):
    link = SCRATCH / f"sandlock-oci@{name}"
    link.symlink_to(SANDLOCK)
    return link


@dataclass
class Engine:
    podman: Podman
    way: str

    def __post_init__(self):
        if self.way == "link":
            self.podman.use(link_to_us("test"))
        elif self.way == "hook":
            self.podman.use("stock", hooks_dir=HOOKS)

    def run(self, *arguments, **keys):
        """`podman run`, under a profile with these keys."""
        store_profile("test", **keys)
        annotation = [] if self.way == "link" else ["--annotation", f"{ANNOTATION}=test"]
        return self.podman("run", *annotation, *arguments)

    def attempt(self, flags, *actions, **keys):
        words = [word for action in actions for word in action]
        return self.run("--rm", *flags, IMAGE, "try", *words, **keys).check().stdout.splitlines()

    def reason(self, result):
        """Why the container was refused."""
        assert result.returncode in (125, 126, 127), result.stdout
        if self.way != "hook":
            return result.stderr
        user = self.podman.user
        state = "/run/sandlock-oci" if user.is_root else f"/tmp/sandlock-oci-{user.uid}"
        return Path(state, ".hook.log").read_text()
