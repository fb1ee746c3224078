"""Limits, devices, and the commands that work through a container's cgroup.

Each way to a cgroup that this machine lacks is skipped: `make check-vm` has them all.
"""

import contextlib
import json
import os
import signal
import stat
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import (
    ALICE,
    BOB,
    ROOT,
    SANDLOCK,
    Bundle,
    Podman,
    Runtime,
    assert_no_leaks,
    kernel,
    new_id,
    root_only,
    wait_until,
)
from harness.cgroups import IS_V2, TOP, own_folders

MIB = 1024 * 1024
HAS_SYSTEMD = Path("/run/systemd/system").exists()
needs_systemd = pytest.mark.skipif(not HAS_SYSTEMD, reason="systemd is not running")
needs_user_manager = pytest.mark.skipif(
    not (IS_V2 and (ALICE.runtime_dir / "bus").exists()), reason="alice has no systemd of her own"
)
v1_only = pytest.mark.skipif(IS_V2, reason="this machine has cgroup v2")
v2_only = pytest.mark.skipif(not IS_V2, reason="this machine has cgroup v1")


@dataclass
class Driver(Runtime):
    """Our runtime, with one way to a cgroup."""

    manager: str = "cgroupfs"
    wrapper: tuple[str, ...] = ()

    def __call__(self, *arguments, **options):
        command = [*self.wrapper, SANDLOCK, f"--cgroup-manager={self.manager}", *arguments]
        return self.user.run(*command, as_root=self.as_root, **options)

    def update(self, bundle, **resources):
        return self("update", "--resources=-", bundle.id, input=json.dumps(resources))


def delegate_v1(driver):
    """Gives the user a cgroup in each hierarchy, and makes the driver start there."""
    folders = [own / new_id() for top, own in own_folders().items() if top.name != "cpuset"]
    for folder in folders:
        folder.mkdir()
        for path in (folder, folder / "cgroup.procs"):
            driver.user.own(path)
    driver.as_root = lambda: [(folder / "cgroup.procs").write_text("0") for folder in folders]


ROOT_WAYS = ["root-cgroupfs", pytest.param("root-systemd", marks=needs_systemd)]
ALICE_WAYS = [
    pytest.param("alice-cgroupfs", marks=[needs_user_manager] if IS_V2 else []),
    pytest.param("alice-systemd", marks=needs_user_manager),
]
as_root = pytest.mark.parametrize("driver", ROOT_WAYS, indirect=True)
through_systemd = pytest.mark.parametrize("driver", [ROOT_WAYS[1], ALICE_WAYS[1]], indirect=True)


@pytest.fixture(params=ROOT_WAYS + ALICE_WAYS)
def driver(request):
    name, manager = request.param.split("-")
    driver = Driver("sandlock", ROOT if name == "root" else ALICE, manager)
    if request.param == "alice-cgroupfs" and IS_V2:
        driver.wrapper = ("systemd-run", "--user", "--scope", "--quiet", "--property=Delegate=yes")
    elif request.param == "alice-cgroupfs":
        delegate_v1(driver)
    return driver


@pytest.fixture
def box(driver):
    return Bundle(driver.user, "sleep", "600")


def limit(bundle, **resources):
    bundle.linux.setdefault("resources", {}).update(resources)
    return bundle


def cgroups_in(text):
    """The folder for each controller, from the text of /proc/PID/cgroup."""
    folders = {}
    for line in text.splitlines():
        _, controllers, path = line.split(":", 2)
        hierarchy = TOP if IS_V2 else TOP / (controllers.removeprefix("name=") or "unified")
        folders |= dict.fromkeys(controllers.split(","), hierarchy / path.lstrip("/"))
    return folders


def cgroup_of(pid, controller):
    return cgroups_in(Path(f"/proc/{pid}/cgroup").read_text())["" if IS_V2 else controller]


def control(pid, v1_file, v2_file=None):
    file = v2_file if IS_V2 and v2_file else v1_file
    return (cgroup_of(pid, file.split(".")[0]) / file).read_text().strip()


def memory_limit(pid):
    return int(control(pid, "memory.limit_in_bytes", "memory.max"))


def fill(megabytes):
    return f"dd if=/dev/zero of=/dev/null bs={megabytes}M count=1"


def is_alive(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def without_pid_namespace(bundle):
    bundle.linux["namespaces"].remove({"type": "pid"})
    bundle.config["mounts"] = [m for m in bundle.config["mounts"] if m["type"] != "proc"]
    return bundle


def wait_for_processes(driver, bundle, count):
    def listed():
        return json.loads(driver("ps", "--format=json", bundle.id).check().stdout)

    wait_until(lambda: len(listed()) == count, f"{count} processes")
    return listed()


# Limits


def test_resources_reach_the_kernel_and_leave_with_the_container(driver, box):
    limit(
        box,
        memory={"limit": 64 * MIB, "swap": 96 * MIB, "reservation": 8 * MIB},
        cpu={"shares": 1024, "quota": 50000, "period": 200000},
        pids={"limit": 77},
    )
    pid = driver.start(box)
    assert memory_limit(pid) == 64 * MIB
    swap = control(pid, "memory.memsw.limit_in_bytes", "memory.swap.max")
    assert int(swap) == (32 if IS_V2 else 96) * MIB
    reserved = int(control(pid, "memory.soft_limit_in_bytes", "memory.low")) == 8 * MIB
    assert reserved != ("memory.reservation: has no effect" in driver.output(box))
    assert control(pid, "cpu.shares", "cpu.weight") == ("100" if IS_V2 else "1024")
    assert control(pid, "cpu.cfs_quota_us", "cpu.max") == ("50000 200000" if IS_V2 else "50000")
    assert control(pid, "pids.max") == "77"

    folders = [cgroup_of(pid, controller) for controller in ("memory", "cpu", "pids")]
    driver("delete", "--force", box.id).check()
    assert not any(folder.exists() for folder in folders)
    assert not list(TOP.rglob(f"*{box.id}-*"))


def test_memory_past_the_limit_is_killed_and_swap_is_no_way_round(driver, box):
    limit(box, memory={"limit": 32 * MIB, "swap": 32 * MIB})
    driver.run(box.shell(fill(8))).check()
    driver.run(box.shell(fill(64))).check(128 + signal.SIGKILL)


def test_a_fork_past_the_pids_limit_fails(driver, box):
    box.shell("sleep 9 & sleep 9 & sleep 9 & echo forked")
    assert driver.run(limit(box, pids={"limit": 4})).stdout == "forked\n"
    assert "can't fork" in driver.run(limit(box, pids={"limit": 3})).stderr


@as_root
def test_a_cpuset_and_a_disk_throttle_hold(driver, box):
    disk = next(d for d in sorted(Path("/sys/block").iterdir()) if (d / "device").exists())
    major, minor = map(int, (disk / "dev").read_text().split(":"))
    throttle = {"major": major, "minor": minor, "rate": 500 * MIB}
    pid = driver.start(limit(box, cpu={"cpus": "0"}, blockIO={"throttleReadBpsDevice": [throttle]}))
    assert os.sched_getaffinity(pid) == {0}
    assert str(500 * MIB) in control(pid, "blkio.throttle.read_bps_device", "io.max")


@v2_only
@as_root
def test_unified_files_huge_pages_and_io_weight_are_set(driver, box):
    limit(
        box,
        pids={"limit": 5},
        unified={"pids.max": "6", "memory.high": str(40 * MIB)},
        hugepageLimits=[{"pageSize": "2MB", "limit": 4 * MIB}],
        blockIO={"weight": 1000},
    )
    pid = driver.start(box)
    assert control(pid, "pids.max") == "6"
    assert int(control(pid, "memory.high")) == 40 * MIB
    assert int(control(pid, "hugetlb.2MB.max")) == 4 * MIB
    assert control(pid, "io.weight") == "default 10000"


@pytest.mark.parametrize(
    ("resources", "field"),
    [
        ({"memory": {"limit": 64 * MIB, "swap": MIB}}, "memory.swap"),
        ({"cpu": {"cpus": "4095"}}, "cpu.cpus"),
        ({"cpu": {"quota": 1}}, "cpu.quota"),
        ({"cpu": {"quota": 10000, "burst": 20000}}, "cpu.burst"),
        ({"unified": {"nothing.max": "1"}}, "unified"),
    ],
)
@as_root
def test_a_limit_that_cannot_hold_is_refused_by_name(driver, box, resources, field):
    assert f"linux.resources.{field}" in driver.run(limit(box, **resources)).check(1).stderr
    assert_no_leaks()


@pytest.mark.parametrize("manager", ["cgroupfs", "systemd", "disabled"])
def test_a_user_without_a_cgroup_runs_unless_a_limit_is_asked(manager):
    driver = Driver("sandlock", BOB, manager)
    box = limit(Bundle(BOB), devices=[{"allow": False, "access": "rwm"}], pids={"limit": -1})
    driver.run(box).check()
    assert "linux.resources.pids.limit" in driver.run(limit(box, pids={"limit": 9})).check(1).stderr


# Devices


def grant_tun(box, *rules):
    """Puts a node of /dev/net/tun in the root, which only the device rules keep closed."""
    os.mknod(box.rootfs / "tun", stat.S_IFCHR | 0o666, os.makedev(10, 200))
    return limit(box, devices=tun_rules(*rules))


def tun_rules(*rules):
    tun = {"type": "c", "major": 10, "minor": 200}
    return [{"allow": False}, *({**tun, "allow": allow, "access": how} for allow, how in rules)]


OPEN_TUN = "(: </tun) && echo -n r; (: >/tun) && echo -n w; : </dev/zero >/dev/null"


@pytest.mark.parametrize(
    ("rules", "opened"),
    [
        ([], ""),
        ([(True, "r")], "r"),
        ([(True, "r"), (True, "w")], "rw"),
        ([(True, "rw"), (False, "r")], "w"),
    ],
)
@as_root
def test_a_device_opens_only_as_its_rules_allow(driver, box, rules, opened):
    assert driver.run(grant_tun(box, *rules).shell(OPEN_TUN)).check().stdout == opened


@as_root
def test_update_replaces_the_device_rules(driver, box):
    driver.start(grant_tun(box, (True, "r")))
    assert driver("exec", box.id, "sh", "-c", OPEN_TUN).check().stdout == "r"
    assert (
        "must start with" in driver.update(box, devices=tun_rules((True, "w"))[1:]).check(1).stderr
    )
    driver.update(box, devices=tun_rules((True, "w"))).check()
    assert driver("exec", box.id, "sh", "-c", OPEN_TUN).check().stdout == "w"


# Commands


def test_update_adds_raises_and_lowers_limits(driver, box):
    driver.start(box.shell("sleep 600 & sleep 600 & wait"))
    pids = wait_for_processes(driver, box, 3)
    for size in (64 * MIB, 256 * MIB, 32 * MIB):
        driver.update(box, memory={"limit": size, "swap": size}, pids={"limit": 20}).check()
        assert [(memory_limit(pid), control(pid, "pids.max")) for pid in pids] == [(size, "20")] * 3

    driver("exec", box.id, "sh", "-c", fill(64)).check(128 + signal.SIGKILL)
    forks = "for i in $(seq 20); do sleep 600 <&- >&- 2>&- & done"
    assert "can't fork" in driver("exec", box.id, "sh", "-c", forks).stderr
    folder = cgroup_of(pids[0], "pids")
    driver("delete", "--force", box.id).check()
    assert not folder.exists()


@as_root
def test_a_checked_update_refuses_a_limit_below_what_is_used(driver, box):
    limit(box, memory={"limit": 64 * MIB, "swap": 64 * MIB})
    pid = driver.start(box.shell("head -c 20000000 /dev/zero >/dev/shm/f; echo ready; sleep 600"))
    wait_until(lambda: driver.output(box), "output")
    lower = {"limit": 8 * MIB, "swap": 8 * MIB, "checkBeforeUpdate": True}
    assert "memory." in driver.update(box, memory=lower).check(1).stderr
    assert driver.state(box)["status"] == "running"
    assert int(control(pid, "memory.limit_in_bytes", "memory.max")) == 64 * MIB


def test_updating_the_period_keeps_the_quota(driver, box):
    pid = driver.start(limit(box, cpu={"quota": 30000}))
    driver.update(box, cpu={"period": 50000}).check()
    assert control(pid, "cpu.cfs_quota_us", "cpu.max").split()[0] == "30000"
    assert control(pid, "cpu.cfs_period_us", "cpu.max").split()[-1] == "50000"


@through_systemd
def test_updated_limits_survive_a_daemon_reload(driver, box):
    box.linux["cgroupsPath"] = f"machine.slice:test:{box.id}"
    pid = driver.start(limit(box, memory={"limit": 64 * MIB}))
    driver.update(box, memory={"limit": 48 * MIB}, cpu={"quota": 20000}).check()
    systemctl = ["systemctl"] if driver.user.is_root else ["systemctl", "--user"]
    driver.user.run(*systemctl, "daemon-reload").check()
    driver.user.run(*systemctl, "is-active", f"test-{box.id}.scope").check()
    assert memory_limit(pid) == 48 * MIB
    assert control(pid, "cpu.cfs_quota_us", "cpu.max").split()[0] == "20000"

    driver("delete", "--force", box.id).check()
    driver.run(box.shell("true")).check()  # the name is free again at once


@v2_only
@needs_systemd
def test_a_limit_directly_in_a_slice_outlasts_systemds_own_need_of_the_controller(root):
    driver, box = Driver("sandlock", root), Bundle(root, "sleep", "600")
    unit, folder = f"{box.id}.service", f"{box.id}.slice"
    root.run(
        "systemd-run", f"--unit={unit}", f"--slice={folder}", "-pCPUQuota=50%", "sleep", 600
    ).check()
    try:
        box.linux["cgroupsPath"] = f"/{folder}/box"
        pid = driver.start(limit(box, cpu={"quota": 20000}))
        root.run("systemctl", "set-property", "--runtime", unit, "CPUQuota=").check()
        root.run("systemctl", "stop", unit).check()
        root.run("systemctl", "daemon-reload").check()
        assert control(pid, "cpu.max") == "20000 100000"
        driver("delete", "--force", box.id).check()
        assert not list((TOP / folder).glob("box*"))
    finally:
        root.run("systemctl", "stop", folder)


@through_systemd
def test_a_scopes_name_is_free_as_soon_as_run_ends(driver, box):
    box.linux["cgroupsPath"] = f"machine.slice:test:{box.id}"
    for _ in range(5):
        driver.run(box.shell("true")).check()
        assert not list(TOP.rglob(f"test-{box.id}.scope"))


@v2_only
@through_systemd
def test_a_scope_that_does_not_become_empty_is_stopped(driver, box):
    scope = cgroup_of(driver.start(box), "memory").parent
    (scope / "other").mkdir()
    driver.user.own(scope / "other")
    with driver.user.popen("sleep", "600") as straggler:
        (scope / "other/cgroup.procs").write_text(str(straggler.pid))
        driver("delete", "--force", box.id).check()
        assert not scope.exists()
        assert straggler.wait() == -signal.SIGTERM


def test_a_paused_container_stands_still_and_can_be_deleted(driver, box):
    driver.start(box.shell("while :; do echo; usleep 5000; done"))
    wait_until(lambda: driver.output(box), "output")
    driver("pause", box.id).check()
    before = driver.output(box)
    assert [driver.state(box)["status"] for _ in range(10)] == ["paused"] * 10
    assert driver.output(box) == before
    driver("resume", box.id).check()
    wait_until(lambda: driver.output(box) != before, "more output")

    pid = driver.state(box)["pid"]
    driver("pause", box.id).check()
    driver("delete", "--force", box.id).check()
    assert not is_alive(pid)


@pytest.mark.parametrize(
    "command",
    [("kill", "--all", "ID", "TERM"), ("kill", "--all", "ID", "KILL"), ("delete", "-f", "ID")],
    ids=["term", "kill", "delete"],
)
def test_every_process_is_reached_without_a_pid_namespace(driver, box, command):
    driver.start(without_pid_namespace(box).shell("setsid sleep 600 & sleep 600 & wait"))
    pids = wait_for_processes(driver, box, 3)
    driver(*(box.id if word == "ID" else word for word in command)).check()
    wait_until(lambda: not any(map(is_alive, pids)), "all to end")


def test_events_reports_what_is_used(driver, box):
    limit(box, memory={"limit": 64 * MIB})
    driver.start(box.shell("head -c 8000000 /dev/zero >/dev/shm/f; sleep 600 & echo ready; wait"))
    wait_until(lambda: driver.output(box), "output")
    data = json.loads(driver("events", "--stats", box.id).check().stdout)["data"]
    assert (
        8_000_000 < data["memory"]["usage"]["usage"] < data["memory"]["usage"]["limit"] == 64 * MIB
    )
    assert data["cpu"]["usage"]["total"] > 0
    assert data["pids"]["current"] == 2


# Places


@pytest.fixture
def place(bundle):
    """A cgroup that does not exist yet, in each hierarchy; the tracker's comes first."""
    hierarchies = [TOP] if IS_V2 else sorted(own_folders(), key=lambda top: top.name != "unified")
    bundle.process["args"] = ["sleep", "600"]
    bundle.linux["cgroupsPath"] = f"/{bundle.id}/a/b"
    return [top / bundle.id / "a/b" for top in hierarchies]


@root_only
def test_the_last_container_to_leave_removes_the_parents_that_we_made(ours, bundle, place):
    neighbour = Bundle(ROOT, "sleep", "600")
    neighbour.linux["cgroupsPath"] = f"/{bundle.id}/c"
    pid = ours.start(bundle)
    ours.start(neighbour)
    assert all((folder / "cgroup.procs").read_text() == f"{pid}\n" for folder in place)
    ours("delete", "--force", bundle.id).check()
    assert ours.state(neighbour)["status"] == "running"
    ours("delete", "--force", neighbour.id).check()
    assert_no_leaks()


@root_only
def test_a_cgroup_that_we_did_not_make_is_emptied_and_left(ours, bundle, place):
    place[0].mkdir(parents=True)
    without_pid_namespace(bundle).shell("sleep 600 & wait")
    for _ in range(2):
        ours.start(bundle)
        wait_for_processes(ours, bundle, 2)
        ours("delete", "--force", bundle.id).check()
        assert (place[0] / "cgroup.procs").read_text() == ""


@root_only
@pytest.mark.parametrize("hierarchy", [0] if IS_V2 else [0, -1])
def test_a_cgroup_with_a_stranger_in_it_is_refused_and_unharmed(ours, bundle, place, hierarchy):
    place[hierarchy].mkdir(parents=True)
    with ROOT.popen("sleep", 600) as stranger:
        (place[hierarchy] / "cgroup.procs").write_text(str(stranger.pid))
        refusal = ours.run(bundle.shell("true"))
        survived = stranger.poll() is None
        stranger.kill()
    assert "holds other processes" in refusal.check(1).stderr
    assert survived
    ours.run(bundle).check()


@root_only
def test_two_containers_never_share_a_cgroup(ours, bundle, place):
    ours.start(bundle.shell("true"))
    ours.wait_for(bundle, "stopped")
    second = Bundle(ROOT)
    second.linux["cgroupsPath"] = bundle.linux["cgroupsPath"]
    assert "belongs to another container" in ours.run(second).check(1).stderr
    assert place[0].exists()
    ours("delete", bundle.id).check()
    ours.run(second).check()


@root_only
def test_ps_and_kill_spare_the_next_container_in_a_cgroup_that_was_removed(ours, bundle, place):
    ours.start(bundle.shell("true"))
    ours.wait_for(bundle, "stopped")
    for folder in place:
        folder.rmdir()
    second = Bundle(ROOT, "sleep", "600")
    second.linux["cgroupsPath"] = bundle.linux["cgroupsPath"]
    pid = ours.start(second)
    assert json.loads(ours("ps", "--format=json", bundle.id).check().stdout) == []
    assert json.loads(ours("ps", "--format=json", second.id).check().stdout) == [pid]
    ours("kill", "--all", bundle.id, "KILL").check()
    assert ours.state(second)["status"] == "running"
    ours("kill", "--all", second.id, "KILL").check()
    ours.wait_for(second, "stopped")


@root_only
def test_cgroups_that_the_container_made_are_removed(ours, bundle, place):
    pid = ours.start(bundle)
    (place[0] / "x/y").mkdir(parents=True)
    (place[0] / "x/y/cgroup.procs").write_text(str(pid))
    assert wait_for_processes(ours, bundle, 1) == [pid]
    ours("delete", "--force", bundle.id).check()
    assert_no_leaks()


@root_only
@pytest.mark.parametrize("path", ["../x", "/a/../../x", "/", "."])
def test_a_path_that_leads_out_or_nowhere_is_refused(ours, bundle, path):
    bundle.linux["cgroupsPath"] = path
    assert "linux.cgroupsPath" in ours.run(bundle).check(1).stderr


@root_only
def test_a_relative_path_starts_near_the_caller(ours, bundle):
    bundle.linux["cgroupsPath"] = f"{bundle.id}/x"
    own = cgroup_of("self", "memory")
    start = own.parent if IS_V2 and own != TOP else own
    assert cgroup_of(ours.start(bundle.shell("sleep 600")), "memory") == start / bundle.id / "x"


@root_only
def test_one_id_under_two_state_roots_has_two_cgroups(bundle, tmp_path):
    pids = []
    for name in "ab":
        pid_file = tmp_path / f"{name}.pid"
        ROOT.run(
            *[SANDLOCK, "--root", tmp_path / name, "create", "-b", bundle.save()],
            *["--pid-file", pid_file, bundle.id],
            stdout=None,
            stderr=None,
        ).check()
        pids.append(int(pid_file.read_text()))
    assert cgroup_of(pids[0], "memory") != cgroup_of(pids[1], "memory")


@v1_only
@root_only
def test_a_host_with_v1_alone_tracks_and_ends_processes(ours, bundle):
    kernel.unmount(TOP / "unified")
    bundle.linux["cgroupsPath"] = f"/{bundle.id}"
    ours.start(without_pid_namespace(bundle).shell("sleep 600 & sleep 600 & wait"))
    wait_for_processes(ours, bundle, 3)
    ours("pause", bundle.id).check()
    ours("delete", "--force", bundle.id).check()
    assert not list(TOP.glob(f"*/{bundle.id}"))


@v1_only
@root_only
def test_cgroup2_is_bound_on_a_hybrid_host_so_that_its_options_stay(ours, bundle):
    inner = TOP / "unified" / bundle.id
    inner.mkdir()
    kernel.mount("tmpfs", inner)  # which only a bind brings along
    (inner / "mark").touch()
    bundle.config["mounts"].append({"destination": "/mnt", "type": "cgroup2", "source": "none"})
    ours.run(bundle.shell(f"test -e /mnt/{bundle.id}/mark")).check()
    bundle.linux["namespaces"].append({"type": "cgroup"})
    ours.run(bundle.shell(f"test -e /mnt/cgroup.procs -a ! -e /mnt/{bundle.id}/mark")).check()
    kernel.unmount(inner)


@v1_only
@root_only
def test_a_hierarchy_in_an_unusual_place_is_found(ours, bundle, tmp_path):
    (tmp_path / "pids").mkdir()
    kernel.bind(TOP / "pids", tmp_path / "pids")
    kernel.unmount(TOP / "pids")
    result = ours.run(limit(bundle, pids={"limit": 1}).shell("true & wait"))
    assert "can't fork" in result.stderr


# Jobs

JOB = ["run", "-r", "/usr", "-r", "/bin", "-r", "/lib", "-r", "/lib64"]


def test_a_job_takes_a_cgroup_for_its_memory_and_reports_the_kill(driver):
    with driver.user.popen(
        *[*driver.wrapper, SANDLOCK, *JOB, "-m", "32M", "--"],
        *["sh", "-c", f"echo; read go; {fill(64)}"],
        as_root=driver.as_root,
        stdin=subprocess.PIPE,
    ) as job:
        job.stdout.readline()
        [state] = json.loads(driver("list", "--format=json").check().stdout)
        folder = cgroup_of(state["pid"], "memory")
        assert memory_limit(state["pid"]) == 32 * MIB
        _, complaint = job.communicate("\n")
    assert job.returncode == 128 + signal.SIGKILL
    assert "memory" in complaint
    assert not folder.exists()


@needs_user_manager
def test_a_running_job_holds_none_of_the_buss_connections():
    command = [SANDLOCK, *JOB, "-m", "32M", "--", "sh", "-c", "echo; read go"]
    with ALICE.popen(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        [helper] = [p for p in children if "systemd" in os.readlink(f"/proc/{p}/exe")]
        wait_until(lambda: os.listdir(f"/proc/{helper}/fd") == ["0"], "only its channel is open")
        job.communicate("\n")
    assert job.returncode == 0


@v2_only
@needs_systemd
def test_a_job_beside_its_caller_keeps_to_the_callers_limits():
    in_scope = ["systemd-run", "--scope", "-q", "-pMemoryMax=48M", "-pMemorySwapMax=0", SANDLOCK]
    ROOT.run(*in_scope, *JOB, "--", "sh", "-c", fill(8)).check()
    ROOT.run(*in_scope, *JOB, "-m", "1G", "--", "sh", "-c", fill(96)).check(128 + signal.SIGKILL)


# systemd inside


@needs_user_manager
def test_systemd_boots_as_a_containers_init_under_podman(user):
    podman = Podman("podman4", user)
    podman.use("sandlock", cgroup_manager="systemd")
    root = user.mkdir("root")
    for name in ("bin", "sbin", "lib", "lib64"):
        user.symlink(root / name, f"usr/{name}")
    user.write(root / "etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    user.symlink(root / "etc/os-release", "../usr/lib/os-release")
    name = new_id()
    start = ["run", "-d", "--name", name, "--systemd=always", "--memory=256m", "-v", "/usr:/usr:ro"]
    started = podman(
        *start, "--rootfs", root, "/lib/systemd/systemd", "--unit=basic.target"
    ).check()

    def systemctl(*words):
        return podman("exec", name, "systemctl", *words)

    wait_until(
        lambda: systemctl("is-active", "basic.target").returncode == 0, "the boot", seconds=30
    )
    podman("exec", name, "systemd-run", "--unit=inner", "-pTasksMax=7", "sleep", 600).check()
    inner = "/sys/fs/cgroup/system.slice/inner.service/pids.max"
    assert podman("exec", name, "cat", inner).check().stdout == "7\n"
    podman("rm", "--force", "--time=0", name).check()
    assert not list(TOP.rglob(f"libpod-{started.stdout.strip()}.scope"))
