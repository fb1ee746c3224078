"""A profile's limits hold through every `update`."""

import json
import os
from pathlib import Path

import pytest
from test_cgroups import MIB, control, limit, memory_limit, v2_only

from harness import IMAGE, root_only
from harness.cgroups import IS_V2
from harness.engine import one_podman, ways
from harness.entry_points import profile_text

pytestmark = root_only


@pytest.fixture
def start(ours, bundle):
    """Starts the container under a profile with these limits. Gives its pid, and its `update`."""

    def update(**resources):
        return ours("update", "--resources=-", bundle.id, input=json.dumps(resources))

    def start(**limits):
        Path("/etc/sandlock/profiles/test.toml").write_text(profile_text(limits=limits))
        bundle.config["annotations"] = {"io.sandlock.profile": "test"}
        return ours.start(bundle.shell("exec sleep 600")), update

    return start


def memory_and_swap(pid):
    swap = int(control(pid, "memory.memsw.limit_in_bytes", "memory.swap.max"))
    return swap + memory_limit(pid) * IS_V2


def bandwidth(pid):
    if IS_V2:
        return tuple(map(int, control(pid, "cpu.max").split()))
    return int(control(pid, "cpu.cfs_quota_us")), int(control(pid, "cpu.cfs_period_us"))


def test_memory_and_tasks_are_the_lower_of_the_two(start, bundle):
    limit(bundle, memory={"limit": 256 * MIB})
    pid, update = start(memory="48M")
    for asked, held in ((256, 48), (32, 32), (40, 40), (-1, 48)):
        size = max(asked * MIB, -1)
        update(memory={"limit": size, "swap": max(2 * size, -1)}).check()
        assert memory_limit(pid) == held * MIB
        assert memory_and_swap(pid) <= 48 * MIB
    update(memory={"swap": -1}).check()
    assert memory_and_swap(pid) == 48 * MIB
    for asked, held in ((100, "100"), (-1, "4096"), (9000, "4096")):
        update(pids={"limit": asked}).check()
        assert control(pid, "pids.max") == held


def test_neither_a_quota_nor_a_period_raises_the_share_of_a_core(start):
    pid, update = start(cpu=50)
    for asked, held in (
        ({"quota": 200000}, (50000, 100000)),
        ({"period": 10000}, (5000, 10000)),
        ({"quota": 2000}, (2000, 10000)),
        ({"quota": -1, "period": 200000}, (100000, 200000)),
    ):
        update(cpu=asked).check()
        assert bandwidth(pid) == held
    for period in (1000, 2000000):
        assert "may use 50 %" in update(cpu={"period": period, "quota": -1}).check(1).stderr
        assert bandwidth(pid) == (100000, 200000)


def test_a_cpuset_leaves_the_container_on_its_cores(start):
    first, *others = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two cores")
    pid, update = start(cpu_cores=[first])
    update(cpu={"cpus": f"{first},{others[0]}"}).check()
    assert "pinned to the cores" in update(cpu={"cpus": str(others[0])}).check(1).stderr
    assert os.sched_getaffinity(pid) == {first}


@v2_only
def test_a_file_named_in_unified_is_lowered_too(start):
    pid, update = start(memory="48M", cpu=50)
    files = ("memory.max", "memory.swap.max", "pids.max", "cpu.max")
    update(unified=dict.fromkeys(files, "max")).check()
    assert [control(pid, file) for file in files] == [str(48 * MIB), "0", "4096", "50000 100000"]
    assert "plain number" in update(unified={"memory.max": "1G"}).check(1).stderr


@ways("annotation")
def test_podmans_update_of_another_limit_keeps_the_profiles(engine):
    words = ("-d", "--name=c", "--memory=256m", IMAGE, "sleep", "600")
    engine.run(*words, limits={"memory": "48M"}).check()
    pid = int(engine.podman("inspect", "--format={{.State.Pid}}", "c").check().stdout)
    engine.podman("update", "--cpu-shares=512", "c").check()
    assert memory_limit(pid) == 48 * MIB


@one_podman
@ways("hook")
def test_the_hook_refuses_a_higher_limit_that_an_update_would_put_back(engine):
    def run(*flags):
        return engine.run("--rm", *flags, IMAGE, "true", limits={"memory": "48M", "cpu": 50})

    assert "give --memory at most 50331648" in engine.reason(run("--memory=256m"))
    assert "give --memory-swap at most" in engine.reason(run("--memory=32m"))
    assert "give --cpu-quota at most 50000" in engine.reason(run("--cpus=1"))
    run("--memory=32m", "--memory-swap=48m", "--cpus=0.25").check()
