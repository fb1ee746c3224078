"""Real podman, with a store of its own that holds one busybox image."""

import json
import subprocess
from pathlib import Path
from typing import Any

from . import cgroups
from .bundle import make_busybox_root
from .places import PEERS, SCRATCH
from .runtimes import RUNTIMES, require
from .users import ROOT, Result, User, Word

PODMANS = {"podman4": Path("/usr"), "podman5": PEERS / "podman"}
IMAGE = "localhost/busybox"


def toml(sections: dict[str, dict[str, Any]]) -> str:
    return "".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        for name, keys in sections.items()
    )


def busybox_folder() -> Path:
    folder = SCRATCH / "busybox-image"
    if not folder.exists():
        make_busybox_root(ROOT, folder)
    return folder


class Podman:
    """One of PODMANS, as called by `user`. Options are those of User.run."""

    def __init__(
        self, name: str, user: User, runtime: str | Path = "sandlock", *, allow_crun: bool = True
    ) -> None:
        self.name, self.user, self.prefix = name, user, PODMANS[name]
        self.path = require(self.prefix / "bin/podman")
        self.folder = user.mkdir(name)
        self.run_folder = user.mkdir(Path("/run" if user.is_root else user.runtime_dir) / name)
        storage = {
            "driver": "overlay",
            "graphroot": f"{self.folder}/store",
            "rootless_storage_path": f"{self.folder}/store",
            "runroot": f"{self.run_folder}/store",
        }
        self.environment = {
            "CONTAINERS_CONF": self.folder / "containers.conf",
            "CONTAINERS_STORAGE_CONF": user.write(
                self.folder / "storage.conf", toml({"storage": storage})
            ),
            "PODMAN_IGNORE_CGROUPSV1_WARNING": "1",
            "TMPDIR": "/tmp",
        }
        if allow_crun:  # cannot wait for `use`: rootless podman keeps its first mount namespace
            cgroups.hide_unified()
        self.use(runtime)
        self.import_image(IMAGE, busybox_folder())

    @property
    def major_version(self) -> int:
        """The system's podman, "podman4", is version 5 on Debian 13."""
        return int(self("--version").check().stdout.split()[-1].partition(".")[0])

    def stock_runtime(self) -> str:
        """conda-forge's crun lacks v2's device filter, and Debian's is too old for podman 5."""
        if not (cgroups.IS_V2 and self.user.is_root):
            return "crun-conda"
        return "crun-debian" if self.name == "podman4" else "runc-conda"

    def use(self, runtime: str | Path, **engine_settings: Any) -> None:
        """Chooses one of RUNTIMES, a path, or "stock" for the best peer that works here."""
        runtime = self.stock_runtime() if runtime == "stock" else runtime
        self.runtime = path = require(RUNTIMES.get(runtime, runtime))
        containers = {
            "netns": "none",
            "log_driver": "k8s-file",
            "seccomp_profile": f"{self.prefix}/share/containers/seccomp.json",
            # podman's own are above the hard limits of a root that lacks CAP_SYS_RESOURCE.
            "default_ulimits": ["nofile=1024:1024", "nproc=4096:4096"],
        }
        helpers = ["bin", "lib/podman", "libexec/podman"]
        engine = {
            "runtime": str(path),
            "runtime_supports_json": [path.name],  # as in hooks/containers.conf.in
            "cgroup_manager": "cgroupfs",
            "events_logger": "file",
            "pull_policy": "never",
            "tmp_dir": f"{self.run_folder}/tmp",
            "conmon_path": [f"{self.prefix}/bin/conmon"],
            "helper_binaries_dir": [f"{top}/{h}" for top in (self.prefix, "/usr") for h in helpers],
            "hooks_dir": [],
            **engine_settings,
        }
        network = {"network_config_dir": f"{self.folder}/networks"}
        settings = {"containers": containers, "engine": engine, "network": network}
        self.user.write(self.environment["CONTAINERS_CONF"], toml(settings))

    def import_image(self, name: str, root: Path, *flags: Word) -> None:
        archive = subprocess.check_output(["tar", "-C", root, "-c", "."])
        tarball = self.user.write(self.folder / "image.tar", archive)
        self("import", "--quiet", *flags, tarball, name).check()

    def build_annotated(self, name: str, *annotations: str) -> list[str]:
        """Returns the words for `run`. podman 5 copies no image's annotations, so is given them."""
        flags = [f"--annotation={each}" for each in annotations]
        context = self.user.write(f"{name}/Containerfile", f"FROM {IMAGE}\n").parent
        self("build", "--quiet", "--tag", name, *flags, context).check()
        return [*flags, name] if self.major_version >= 5 else [name]

    def __call__(self, *arguments: Word, env: dict | None = None, **options: Any) -> Result:
        return self.user.run(self.path, *arguments, env=self.environment | (env or {}), **options)

    def popen(self, *arguments: Word, **options: Any) -> subprocess.Popen:
        return self.user.popen(self.path, *arguments, env=self.environment, **options)
