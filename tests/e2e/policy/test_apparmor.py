"""With our AppArmor profile loaded, as the package loads it. `VM_DEBIAN=13 make check-vm` can."""

import fcntl
import shutil
from pathlib import Path

import pytest

from harness import IMAGE, INSTALLED, root_only, scaled, wait_until
from harness.engine import one_podman, ways
from harness.jobs import installed, job
from harness.network import REGISTRY, small_internet

LOADED = Path("/sys/kernel/security/apparmor/profiles")


@pytest.fixture
def one_at_a_time():
    """The kernel has one list of profiles for all workers."""
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@pytest.fixture(autouse=True)
def our_profile(fresh_machine, one_at_a_time, root):
    parser = shutil.which("apparmor_parser")
    if not (parser and LOADED.exists() and Path("/etc/apparmor.d/abi/4.0").exists()):
        pytest.skip("needs AppArmor 4, as in the virtual machine with VM_DEBIAN=13")
    if "sandlock-oci (" in LOADED.read_text():
        pytest.skip("this machine has loaded a profile of that name")
    file = INSTALLED / "share/sandlock-oci/apparmor/sandlock-oci"
    root.run(parser, "--skip-cache", "--add", file).check()
    yield
    root.run(parser, "--skip-cache", "--remove", file).check()


@root_only
@one_podman
@ways("annotation")
@pytest.mark.parametrize("confined", [False, True])
def test_podman_stops_a_container_that_has_the_engines_profile(engine, confined):
    podman = engine.podman
    script = "trap 'exit 7' TERM; cat /proc/self/attr/current; while :; do sleep 1; done"
    words = ("-d", "--name=c", IMAGE, "sh", "-c", script)
    (engine.run(*words) if confined else podman("run", *words)).check()
    label = wait_until(lambda: podman("logs", "c").stdout, "the container's label")
    podman("stop", f"--time={int(scaled(10))}", "c").check()
    assert podman("wait", "c").check().stdout == "7\n"
    assert label.startswith("containers-default") and "sandlock" not in label


@root_only
@one_podman
@ways("hook")
def test_behind_the_hook_a_containers_processes_can_signal_each_other(engine):
    script = "sleep 600 & kill $! && grep NoNewPrivs /proc/self/status"
    assert engine.run("--rm", IMAGE, "sh", "-c", script, read=["/bin"]).check().stdout[-2] == "1"


def test_only_root_leaves_our_profile(user):
    label = user.run(*job("cat", "/proc/self/attr/current")).check().stdout
    assert label == ("unconfined\n" if user.is_root else "sandlock-oci (unconfined)\n")


def test_pasta_is_stopped_without_a_signal_that_its_profile_denies(user, root):
    def denials():
        return {line for line in root.run("dmesg").stdout.splitlines() if "signal=kill" in line}

    installed("pasta")
    if "pasta (enforce)" not in LOADED.read_text():
        pytest.skip("pasta has no AppArmor profile here")
    before = denials()
    with small_internet():
        connect = ("bash", "-c", f": </dev/tcp/{REGISTRY}/7")
        user.run(*job(*connect, flags=["--net-allow", f"{REGISTRY}:7"])).check()
    wait_until(lambda: root.run("pgrep", "^pas(ta|st)").returncode, "pasta to end")
    assert denials() <= before
