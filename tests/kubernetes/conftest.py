"""One cluster for the whole run."""

import contextlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from harness.cluster import PROGRAMS, Cluster


@pytest.fixture(scope="session")
def cluster(request):
    if not (PROGRAMS / "kubelet").exists():
        pytest.skip("needs Kubernetes: scripts/install-packages cluster (needs micromamba)")
    os.umask(0o022)
    folder = Path(tempfile.mkdtemp(prefix="sandlock-kubernetes-", dir="/var/tmp"))
    print(f"The logs are in {folder}")
    with contextlib.ExitStack() as undo:
        cluster = Cluster(folder, undo)
        cluster.bring_up()
        yield cluster
    if not request.session.testsfailed:
        shutil.rmtree(folder)
