"""Docker, set up by the daemon.json that we ship, behaves as it does with runc."""

import functools
import json
import re
from pathlib import Path

import pytest

from harness import IMAGE, INSTALLED, ROOT, SCRATCH, images, new_id, wait_until
from harness.engine import link_to_us, store_profile
from harness.transcript import FILES, PROCESS, Transcript, assert_same_as_peer, transcript_of

STOPS = "trap 'exit 7' TERM; touch /ready; while :; do usleep 50000; done"


class Docker(Transcript):
    """The client of a daemon of the test's own, whose socket is in the private /run."""

    def __init__(self, runtime, **more_runtimes):
        if not Path("/usr/sbin/dockerd").exists():
            pytest.skip("dockerd is missing: scripts/install-packages engines")
        if not Path("/usr/bin/docker").exists():
            pytest.skip("Docker's client is missing: on Debian 13, install docker-cli")
        settings = json.loads((INSTALLED / "share/sandlock-oci/engines/daemon.json").read_text())
        settings["runtimes"] |= {name: {"path": str(path)} for name, path in more_runtimes.items()}
        settings |= {
            "default-runtime": "sandlock-oci" if runtime == "sandlock" else "runc",
            "data-root": f"{SCRATCH}/docker",
            "cgroup-parent": f"/{new_id()}",
            "exec-opts": ["native.cgroupdriver=cgroupfs"],
            "default-ulimits": {"nofile": {"Name": "nofile", "Soft": 1024, "Hard": 1024}},
            "bridge": "none",
            "iptables": False,
        }
        file = ROOT.write("daemon.json", json.dumps(settings))
        with open(ROOT.home / "dockerd.log", "w") as log:
            ROOT.popen("/usr/sbin/dockerd", "--config-file", file, stdout=log, stderr=log)
        wait_until(lambda: self("version").returncode == 0, "dockerd")
        self("load", "--input", images.busybox(SCRATCH)).check()

    def __call__(self, *arguments, **options):
        return ROOT.run("/usr/bin/docker", *arguments, **options)

    popen = staticmethod(functools.partial(ROOT.popen, "/usr/bin/docker"))

    def start(self, name, *flags):
        self("run", "--detach", "--name", name, *flags, IMAGE, "sh", "-c", STOPS).check()
        wait_until(lambda: not self("exec", name, "ls", "/ready").returncode, "its trap")

    def note_state(self, name):
        return self.note("inspect", "--format={{.State.Status}} {{.State.ExitCode}}", name)


def run(docker):
    words = ["run", "--rm"]
    assert "uid=0" in docker.note(*words, IMAGE, "sh", "-c", PROCESS + FILES + "exit 3", status=3)
    flags = ["--user=nobody", "--cap-drop=all", "--read-only", "--workdir=/new", "--tmpfs=/t"]
    docker.note(*words, *flags, IMAGE, "sh", "-c", PROCESS + FILES)
    docker.note(*words, "--init", IMAGE, "sh", "-c", "kill -KILL $$", status=137)
    assert docker.note(*words, "--interactive", IMAGE, "cat", input="in") == "in"
    # The limit also counts runc itself, which takes about 16 MB before the program starts.
    docker.note(*words, "--memory=64m", "--memory-swap=64m", IMAGE, "tail", "/dev/zero", status=137)
    docker.note_dialogue(*words, "-it", IMAGE)
    for program, status in (
        ("missing", 127),
        ("/missing", 127),
        ("/etc", 126),
        ("/etc/group", 126),
    ):
        docker.note(*words, IMAGE, program, status=status)
    # docs/reference/runtime.md lists these: masks are read-only, and /dev/core may lead nowhere.
    lines = [line for line in docker.notes if "/dev/core" not in line]
    return [re.sub(r"^(/proc/\w+) rw", r"\1 ro", line) for line in lines]


def execute(docker):
    docker.start("one")
    assert "uid=0" in docker.note("exec", "one", "sh", "-c", PROCESS + "exit 3", status=3)
    docker.note("exec", "--user=nobody", "--env=A=b", "--workdir=/tmp", "one", "sh", "-c", PROCESS)
    docker.note_dialogue("exec", "-it", "one")
    for words in (["one", "missing"], ["one", "/etc/group"], ["--workdir=/missing", "one", "true"]):
        docker.notes += (str(docker("exec", *words).returncode),)
    assert "usleep 50000; done" in docker("top", "one").check().stdout
    docker.note("rm", "--force", "one")
    return docker.notes


def stop_and_update(docker):
    docker.start("one")
    docker.note("update", "--memory=64m", "--memory-swap=64m", "--pids-limit=30", "one")
    limits = "cd /sys/fs/cgroup; cat memory.max pids.max memory/memory.limit_in_bytes pids/pids.max"
    assert docker.note("exec", "one", "sh", "-c", limits, status=1).split() == [str(64 << 20), "30"]
    for verb in ("pause", "unpause", "restart"):
        docker.note(verb, "one")
        docker.note_state("one")
    docker.start("two")
    docker.note("stop", "two")
    assert docker.note_state("two") == "exited 7\n"
    docker.note("stop", "--time=0", "--", "one")
    docker.note("start", "two")
    docker.note("kill", "two")
    assert docker.note_state("two") == "exited 137\n"
    docker.note("rm", "one", "two")
    return docker.notes


def build(docker):
    steps = f"FROM {IMAGE}\nRUN id && umask\nUSER nobody\nWORKDIR /new\nRUN id >/tmp/built\n"
    docker("build", "--tag=built", "-", input=steps).check()
    assert "uid=65534" in docker.note("run", "--rm", "built", "cat", "/tmp/built")
    docker("build", "--force-rm", "-", input=steps + "RUN exit 3\n").check(3)
    return docker.notes


@pytest.fixture
def fresh_machine():
    """Each play makes its own."""


@pytest.mark.parametrize("play", [run, execute, stop_and_update, build])
def test_docker_cannot_tell_us_from_runc(installation, play):
    assert_same_as_peer(installation, lambda runtime: play(Docker(runtime)), "runc")


def test_a_link_that_names_a_profile_confines_containers_and_their_execs(installation):
    def play(runtime):
        store_profile("web", read=["/bin"], write=["/tmp"])
        docker = Docker(runtime, web=link_to_us("web"))
        look = ["sh", "-c", "touch /a /tmp/a; ls /a /tmp/a"]
        docker.note("run", "--rm", IMAGE, *look)
        docker.note("run", "--rm", "--runtime=web", IMAGE, *look, status=1)
        docker("run", "--detach", "--name=one", "--runtime=web", IMAGE, "sleep", "1000").check()
        docker.note("exec", "one", *look, status=1)
        docker("rm", "--force", "one").check()
        return [line for line in docker.notes if line.startswith("/")]

    seen = transcript_of(installation, play, "sandlock")
    assert seen == ["/a", "/tmp/a", "/tmp/a", "/tmp/a"]
