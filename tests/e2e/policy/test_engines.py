"""containerd and buildah behave with our runtime as they do with crun."""

import functools

import pytest

from harness import IMAGE
from harness.containerd import Ctr, make_store
from harness.transcript import FILES, PROCESS, Transcript, assert_same_as_peer


class Buildah(Transcript):
    def __init__(self, user, runtime):
        podman = make_store(user, runtime)
        self.runtime = podman.runtime
        self.popen = functools.partial(podman.user.popen, "buildah", env=podman.environment)
        self.run = functools.partial(podman.user.run, "buildah", env=podman.environment)

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options)


def ctr_run(ctr):
    image = f"{IMAGE}:latest"
    run = [*ctr.run, "--rm"]
    assert "uid=0" in ctr.note(*run, image, "a", "sh", "-c", PROCESS + FILES + "exit 3", status=3)
    assert "Read-only" in ctr.note(*run, "--read-only", image, "b", "sh", "-c", "! touch /x 2>&1")
    ctr.note_dialogue(*run, "--tty", image, "c")
    assert "not found" in ctr(*run, image, "d", "missing").check(1).stderr
    return ctr.notes


def ctr_task(ctr):
    ctr(*ctr.run, "--detach", "--null-io", f"{IMAGE}:latest", "c", "sleep", "1000").check()
    run = ["task", "exec", "--exec-id"]
    assert "uid=0" in ctr.note(*run, "1", "c", "sh", "-c", PROCESS + "exit 3", status=3)
    ctr.note_dialogue(*run, "2", "--tty", "c")
    assert "not found" in ctr(*run, "3", "c", "missing").check(1).stderr
    assert len(ctr("task", "ps", "c").check().stdout.splitlines()) == 2
    assert "pids.current" in ctr("task", "metrics", "c").check().stdout
    for command, status in (("pause", "PAUSED"), ("resume", "RUNNING")):
        ctr.note("task", command, "c")
        ctr.await_status(status)
    ctr.note("task", "kill", "--all", "--signal=KILL", "c")
    ctr.await_status("STOPPED")
    assert "137" in ctr("task", "delete", "c").stderr
    ctr.note("container", "delete", "c")
    return ctr.notes


def buildah_run(buildah):
    buildah("from", "--pull-never", "--name=c", "--network=none", IMAGE).check()
    run = ["run", "--network=none", f"--runtime={buildah.runtime}"]
    assert "uid=0" in buildah.note(*run, "c", "sh", "-c", PROCESS + FILES + "echo kept >/file")
    assert buildah.note(*run, "--user=nobody", "c", "cat", "/file", "-", input="in") == "kept\nin"
    buildah.note(*run, "c", "sh", "-c", "exit 3", status=3)
    buildah.note(*run, "c", "missing", status=1)
    buildah.note_dialogue(*run, "--terminal", "c")
    return buildah.notes


@pytest.fixture
def fresh_machine():
    """Each of a test's two plays makes its own."""


@pytest.mark.parametrize("play", [ctr_run, ctr_task])
def test_containerd_cannot_tell_us_from_crun(installation, play):
    assert_same_as_peer(installation, lambda runtime: play(Ctr(runtime)))


def test_buildah_cannot_tell_us_from_crun(installation, user):
    assert_same_as_peer(installation, lambda runtime: buildah_run(Buildah(user, runtime)))
