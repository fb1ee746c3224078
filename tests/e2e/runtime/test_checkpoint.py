"""`checkpoint` and `restore`, by hand and through podman and containerd."""

import functools
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (
    IMAGE,
    ROOT,
    SCRATCH,
    Podman,
    assert_no_leaks,
    images,
    kernel,
    root_only,
    rootless_only,
    wait_until,
)
from harness.containerd import Ctr
from harness.engine import HOOKS, Engine, store_profile
from harness.network import ip

# Its count is in memory alone.
COUNTER = "i=0; while :; do echo $((i += 1)); usleep 50000; done"


@functools.cache
def why_criu_fails():
    if not shutil.which("criu"):
        return "criu is missing: scripts/install-packages engines"
    result = subprocess.run(["criu", "check"], capture_output=True, text=True)
    return result.returncode and "`criu check` fails on this kernel; `make check-vm` runs this"


@pytest.fixture
def criu(fresh_machine):
    if why_criu_fails():
        pytest.skip(why_criu_fails())


class Counter:
    """A container that writes its count to a pipe, and the calls that save and restore it."""

    def __init__(self, ours, bundle):
        self.ours, self.bundle = ours, bundle.shell(COUNTER)
        self.images = SCRATCH / "images"
        self.seen = []

    def launch(self, command, *flags):
        words = [command, "--bundle", self.bundle.save(), *flags, self.bundle.id]
        self.process = self.ours.popen(*words)
        self.assert_counts_on()

    def assert_counts_on(self):
        lines = [self.process.stdout.readline() for _ in range(3)]
        assert all(lines), self.process.stderr.read()
        self.seen += map(int, lines)
        assert self.seen == list(range(1, len(self.seen) + 1))

    def checkpoint(self, *flags):
        return self.ours("checkpoint", "--image-path", self.images, *flags, self.bundle.id)

    def save(self, *flags):
        self.checkpoint(*flags).check()
        self.seen += map(int, self.process.stdout)
        assert self.process.wait() == 137

    def restore(self, *flags):
        self.launch("restore", "--image-path", self.images, *flags)

    def execute(self, script):
        return self.ours("exec", self.bundle.id, "sh", "-c", script).check().stdout


@pytest.fixture
def counter(ours, bundle):
    return Counter(ours, bundle)


@root_only
def test_a_restored_container_goes_on_with_all_that_it_had(criu, counter, ours, bundle):
    ROOT.symlink(bundle.rootfs / "link", "/tmp")
    bundle.mount("/link/volume", ROOT.mkdir("volume"), "rbind", "ro")
    bundle.mount("/etc/file", ROOT.write("file", "bound\n"), "bind")
    bundle.linux["resources"]["pids"] = {"limit": 50}
    denial = {"names": ["sethostname", "mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [denial]}
    look = """cat /dev/shm/kept /etc/file /proc/timer_list; hostname; ip -o link | cut -d' ' -f2,3
        grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/1/status; cat /sys/fs/cgroup/pids.max
        awk '{ print $2, substr($4, 1, 2) }' /proc/1/mounts | sort"""
    counter.launch("run")
    before = counter.execute("echo kept >/dev/shm/kept;" + look)
    for _ in range(2):
        counter.save()
        assert_no_leaks()
        # As on another host, whose image never had the mount points.
        (bundle.rootfs / "tmp/volume").rmdir()
        (bundle.rootfs / "etc/file").unlink()
        counter.restore("--pid-file", SCRATCH / "pid")
        assert counter.execute(look) == before
    assert ours.state(bundle)["pid"] == int((SCRATCH / "pid").read_text())
    assert ours.state(bundle)["pid"] in json.loads(ours("ps", "-f", "json", bundle.id).stdout)
    ours("kill", bundle.id, "KILL").check()
    assert counter.process.wait() == 137
    assert_no_leaks()


@root_only
def test_a_user_namespace_gets_back_what_lies_in_a_private_folder(criu, counter, bundle):
    bundle.linux["namespaces"].append({"type": "user"})
    ids = [{"containerID": 0, "hostID": 100000, "size": 65536}]
    bundle.linux.update(uidMappings=ids, gidMappings=ids)
    bundle.mount("/etc/file", ROOT.write(bundle.path / "file", "bound\n"), "bind")
    ROOT.run("chown", "-hR", "100000:100000", bundle.rootfs).check()
    bundle.path.chmod(0o700)
    counter.launch("run")
    counter.save()
    counter.restore()
    assert counter.execute("cat /etc/file") == "bound\n"


@root_only
def test_it_can_be_left_running_or_paused(criu, counter, ours, bundle):
    counter.launch("run")
    counter.checkpoint("--leave-running", "--work-path", SCRATCH / "work").check()
    assert (SCRATCH / "work/dump.log").exists()
    counter.assert_counts_on()
    ours("pause", bundle.id).check()
    counter.checkpoint("--leave-running").check()
    assert ours.state(bundle)["status"] == "paused"
    ours("resume", bundle.id).check()
    counter.assert_counts_on()


@root_only
def test_a_dump_can_build_on_a_pre_dump(criu, counter, ours, bundle):
    counter.launch("run")
    assert "find ../first" in counter.checkpoint("--parent-path=../first").check(1).stderr
    ours("checkpoint", "--pre-dump", "--image-path", SCRATCH / "first", bundle.id).check()
    counter.assert_counts_on()
    counter.save("--parent-path=../first")
    assert (counter.images / "parent").resolve() == SCRATCH / "first"
    counter.restore()


@root_only
def test_a_failed_checkpoint_says_why_and_leaves_it_running(criu, counter, bundle):
    images.add_programs(bundle.rootfs, "/usr/bin/flock")
    bundle.shell(f"/usr/bin/flock /bin/sh sh -c '{COUNTER}'")
    counter.launch("run")
    said = counter.checkpoint().check(1).stderr
    assert "--file-locks" in said and f"{counter.images}/dump.log" in said
    counter.assert_counts_on()
    counter.save("--file-locks")
    counter.restore("--file-locks")


@root_only
def test_a_failed_restore_leaves_nothing_and_can_be_tried_again(criu, counter, ours, bundle):
    counter.launch("run")
    counter.save()

    def failure(*flags):
        words = ["--detach", "--image-path", counter.images, "--bundle", bundle.save(), *flags]
        said = ours("restore", *words, bundle.id).check(1).stderr
        assert_no_leaks()
        return said

    (pages, *_) = counter.images.glob("pages-*")
    pages.rename(SCRATCH / "pages")
    assert "restore.log" in failure()
    (SCRATCH / "pages").rename(pages)
    bundle.config["hooks"] = {"createRuntime": [{"path": "/bin/false"}]}
    assert "hooks.createRuntime[0]" in failure()

    record = ["sh", "-c", f"cat >{SCRATCH}/state"]
    bundle.config["hooks"] = {"createRuntime": [{"path": "/bin/sh", "args": record}]}
    counter.restore()
    assert json.loads((SCRATCH / "state").read_text())["pid"] == ours.state(bundle)["pid"]


@root_only
def test_without_criu_or_a_checkpoint_nothing_changes(counter, ours, bundle):
    counter.launch("run")
    said = ours("checkpoint", bundle.id, env={"PATH": "/nowhere"}).check(1).stderr
    assert "install CRIU" in said
    for flag in ("--page-server=a", "--status-fd=9", "--empty-ns=ipc", "--parent-path=/a"):
        assert flag.split("=")[0] + ": expected" in counter.checkpoint(flag).check(2).stderr
    counter.assert_counts_on()
    ours("delete", "--force", bundle.id).check()
    for folder in ("missing", ROOT.mkdir("empty")):
        said = ours("restore", "-b", bundle.path, "--image-path", folder, "new").check(1).stderr
        assert "No such file" in said
    assert_no_leaks()


@rootless_only
def test_an_ordinary_user_is_told_that_it_needs_root(counter):
    counter.launch("run")
    assert "needs the host's root" in counter.checkpoint().check(1).stderr
    counter.assert_counts_on()


@root_only
def test_a_container_under_a_profile_is_refused_by_its_name(counter, ours, bundle):
    store_profile("web", read=["/bin"])
    bundle.config["annotations"] = {"io.sandlock.profile": "web"}
    counter.launch("run")
    named = "under the profile /etc/sandlock/profiles/web.toml"
    assert named in counter.checkpoint().check(1).stderr
    counter.assert_counts_on()
    ours("delete", "--force", bundle.id).check()
    assert named in ours("restore", "--bundle", bundle.path, bundle.id).check(1).stderr
    assert_no_leaks()


@pytest.mark.parametrize("runtime", ["sandlock", "runc-debian"])
@pytest.mark.parametrize("flags", [[], ["--tty"]])
def test_podman_brings_back_a_counter(criu, runtime, flags):
    podman = Podman("podman4", ROOT, runtime)
    podman("run", "--detach", "--name=c", *flags, IMAGE, "sh", "-c", COUNTER).check()

    def counts():
        return list(map(int, podman("logs", "c").check().stdout.split()))

    podman("container", "checkpoint", "c").check()
    saved = counts()
    assert podman("inspect", "--format={{.State.Status}}", "c").stdout == "exited\n"
    podman("container", "restore", "c").check()
    wait_until(lambda: len(counts()) > len(saved) + 3, "it to count on")
    assert all(before + 1 == after for before, after in itertools.pairwise(counts()))
    podman("rm", "--force", "--time=0", "c").check()


@pytest.fixture
def own_network():
    with kernel.new_namespace("net"):
        ip("link set lo up")  # CRIU tries the kernel's features out on it.
        yield


@pytest.mark.parametrize("runtime", ["sandlock", "runc-debian"])
def test_podman_exports_a_redis_with_its_data(criu, own_network, runtime):
    podman = Podman("podman4", ROOT, runtime)
    podman("load", "--input", images.redis(SCRATCH)).check()
    podman("run", "--detach", "--name=old", "--network=bridge", "localhost/redis").check()

    def ask(name, *words):
        return podman("exec", name, "redis-cli", *words).stdout

    wait_until(lambda: ask("old", "set", "key", "value") == "OK\n", "Redis")
    podman("container", "checkpoint", "old").check()
    podman("container", "restore", "old").check()
    assert ask("old", "get", "key") == "value\n"
    podman("container", "checkpoint", "--export=redis.tar", "old").check()
    podman("rm", "old").check()
    podman("container", "restore", "--import=redis.tar", "--name=new").check()
    assert ask("new", "get", "key") == "value\n"
    address = podman("inspect", "--format={{.NetworkSettings.IPAddress}}", "new").stdout.strip()
    assert ROOT.run("redis-cli", "-h", address, "get", "key").stdout == "value\n"
    podman("rm", "--force", "new").check()


def test_behind_the_hook_runc_cannot_checkpoint_the_profile_away(criu):
    engine = Engine(Podman("podman4", ROOT), "hook")
    engine.podman.use("runc-debian", hooks_dir=HOOKS)
    engine.run("--detach", "--name=c", IMAGE, "sh", "-c", COUNTER, read=["/bin"]).check()
    engine.podman("container", "checkpoint", "c").check(125)
    (log,) = engine.podman.folder.glob("store/overlay-containers/*/userdata/dump.log")
    assert "no-checkpoint" in "".join(line for line in log.open() if "Error" in line)
    assert engine.podman("inspect", "--format={{.State.Status}}", "c").stdout == "running\n"
    engine.podman("rm", "--force", "--time=0", "c").check()


def test_containerd_brings_back_a_counter(criu):
    ctr = Ctr("sandlock")
    script = "i=0; while :; do echo $((i += 1)) >>/dev/shm/log; usleep 50000; done"
    ctr(*ctr.run, "--detach", "--null-io", f"{IMAGE}:latest", "c", "sh", "-c", script).check()

    def counts(number):
        words = ["task", "exec", "--exec-id", number, "c", "cat", "/dev/shm/log"]
        return list(map(int, ctr(*words).check().stdout.split()))

    before = counts("1")
    ctr("container", "checkpoint", "--task", "--rw", "--image", "c", "saved").check()
    ctr("task", "delete", "--force", "c").check()
    ctr("container", "delete", "c").check()
    restoring = ctr.popen("container", "restore", "--live", "c", "saved")
    wait_until(lambda: "RUNNING" in ctr("task", "list").stdout or restoring.poll(), "the task")
    assert not restoring.poll(), restoring.stderr.read()
    after = counts("2")
    assert len(after) > len(before) and after == list(range(1, len(after) + 1))
    ctr("task", "delete", "--force", "c").check()


@pytest.mark.parametrize(
    "flags",
    [["--read-only", "--tmpfs=/scratch"], ["--uidmap=0:100000:65536"], ["--cgroupns=host"]],
    ids=lambda flags: flags[0],
)
def test_podman_saves_a_container_with_volumes_twice_under_systemd(criu, flags):
    if not Path("/run/systemd/system").exists():
        pytest.skip("systemd is not running; `make check-vm` runs this")
    podman = Podman("podman4", ROOT)
    podman.use("sandlock", cgroup_manager="systemd")
    volumes = ["--volume=named:/named", f"--volume={ROOT.write('in/file', 'bound').parent}:/in:ro"]
    run = ["run", "--detach", "--name=c", "--pids-limit=50", *volumes, *flags]
    podman(*run, IMAGE, "sh", "-c", COUNTER).check()
    look = """cat /in/file /proc/1/uid_map /proc/1/cgroup /proc/self/cgroup
        awk '{ print $2, substr($4, 1, 2) }' /proc/1/mounts | sort"""
    before = podman("exec", "c", "sh", "-c", look).check().stdout
    for _ in range(2):
        podman("container", "checkpoint", "c").check()
        podman("container", "restore", "--keep", "c").check()
        assert podman("exec", "c", "sh", "-c", look).check().stdout == before
    for folder in podman.folder.glob("store/overlay-containers/*/userdata/checkpoint"):
        assert (folder.stat().st_gid, folder.stat().st_mode & 0o777) == (0, 0o700)
    podman("rm", "--force", "--time=0", "c").check()
