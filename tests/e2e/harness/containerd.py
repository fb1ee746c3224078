"""Real containerd, and its client."""

import functools
import os

from .bundle import new_id
from .podman import IMAGE, Podman
from .transcript import Transcript
from .users import ROOT
from .waiting import wait_until

CONTAINERD_CONFIG = """version = 2
root = "/srv/scratch/containerd"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""


def make_store(user, runtime):
    return Podman("podman4", user, runtime, allow_crun=runtime != "sandlock")


class Ctr(Transcript):
    """The client of a containerd of the test's own, whose socket is in the private /run."""

    def __init__(self, runtime):
        podman = make_store(ROOT, runtime)
        config = ROOT.write("containerd.toml", CONTAINERD_CONFIG)
        with open(ROOT.home / "containerd.log", "w") as log:
            ROOT.popen("containerd", "--config", config, stdout=log, stderr=log)
        wait_until(lambda: os.path.exists("/run/containerd/containerd.sock"), "containerd")
        podman("save", "--output=image.tar", IMAGE).check()
        self("image", "import", "image.tar").check()
        self.run = ["run", f"--runc-binary={podman.runtime}", f"--cgroup=/{new_id()}"]

    def __call__(self, *arguments, **options):
        return ROOT.run("ctr", *arguments, **options)

    popen = staticmethod(functools.partial(ROOT.popen, "ctr"))

    def await_status(self, status):
        wait_until(lambda: status in self("task", "list").stdout, f"the status {status}")
