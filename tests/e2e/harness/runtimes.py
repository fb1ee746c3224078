"""Our runtime and the stock ones, behind one interface."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from . import cgroups
from .bundle import Bundle, new_id
from .places import PEERS, SANDLOCK, SCRATCH
from .users import Result, User, Word
from .waiting import wait_until

STOCK_RUNTIMES = {
    "crun-debian": Path("/usr/bin/crun"),
    "runc-debian": Path("/usr/sbin/runc"),
    "crun-conda": PEERS / "runtimes/bin/crun",
    "runc-conda": PEERS / "runtimes/bin/runc",
}
RUNTIMES = {"sandlock": SANDLOCK, **STOCK_RUNTIMES}


def require(program: Path) -> Path:
    if not program.exists():
        pytest.skip(f"{program} is missing: scripts/install-packages test (needs micromamba)")
    return program


@dataclass
class Runtime:
    """One of RUNTIMES, as called by `user`. Options are those of User.run."""

    name: str
    user: User

    def __post_init__(self) -> None:
        self.path = require(RUNTIMES[self.name])
        self.as_root = cgroups.hide_unified if self.name.startswith("crun") else None

    def __call__(self, *arguments: Word, **options: Any) -> Result:
        result = self.user.run(self.path, *arguments, as_root=self.as_root, **options)
        self.skip_if_unable(result)
        return result

    def skip_if_unable(self, result: Result) -> None:
        if self.name == "crun-conda" and result.stderr == "eBPF not supported\n":
            pytest.skip("conda-forge's crun is built without the device filter of cgroup v2")

    def popen(self, *arguments: Word, **options: Any) -> subprocess.Popen:
        return self.user.popen(self.path, *arguments, as_root=self.as_root, **options)

    def run(self, bundle: Bundle | Path, *flags: Word, **options: Any) -> Result:
        """Runs a Bundle, or a folder that holds one, to its end."""
        if isinstance(bundle, Bundle):
            return self("run", "--bundle", bundle.save(), *flags, bundle.id, **options)
        return self("run", "--bundle", bundle, *flags, new_id(), **options)

    def create(self, bundle: Bundle, *flags: Word, **options: Any) -> Result:
        """Creates the container `bundle.id`. It would hold a pipe open, so see `output`."""
        with open(self.user.write(SCRATCH / f"{bundle.id}.out"), "a") as file:
            options = {"stdout": file, "stderr": file, **options}
            result = self("create", "--bundle", bundle.save(), *flags, bundle.id, **options)
        result.stderr = self.output(bundle)
        self.skip_if_unable(result)
        return result

    def start(self, bundle: Bundle, *flags: Word, **options: Any) -> int:
        """Creates and starts the container, and gives its pid."""
        self.create(bundle, *flags, **options).check()
        pid = self.state(bundle)["pid"]
        self("start", bundle.id).check()
        return pid

    def output(self, bundle: Bundle) -> str:
        """What `create` and its container have written so far, to either stream."""
        return (SCRATCH / f"{bundle.id}.out").read_text()

    def state(self, bundle: Bundle) -> dict[str, Any]:
        return json.loads(self("state", bundle.id).check().stdout)

    def wait_for(self, bundle: Bundle, status: str) -> None:
        wait_until(lambda: self.state(bundle)["status"] == status, f"the status {status}")
