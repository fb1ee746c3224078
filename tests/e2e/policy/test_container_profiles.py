"""Profiles on an engine's config, given to our runtime as engines give it."""

import os
import resource
import shutil

import pytest

from harness import ROOT, Bundle, kernel, probe, root_only, rootless_only, scaled, wait_until
from harness.engine import store_profile
from harness.entry_points import is_refusal, profile_text

ZERO = {"path": "/dev/extra", "type": "c", "major": 1, "minor": 5, "fileMode": 0o666}
TWELVE = "for i in $(seq 12); do sleep 600 >/dev/null 2>&1 & done"


def run(ours, bundle, chosen, annotated=None, **options):
    """Under the profile that the caller chose, and the one that an annotation names."""
    for name, keys in (("chosen", chosen), ("annotated", annotated or {})):
        ours.user.write(f".config/sandlock/profiles/{name}.toml", profile_text(**keys))
    bundle.config["annotations"] = {"io.sandlock.profile": "annotated"} if annotated else {}
    return ours("--profile", "chosen", "run", "--bundle", bundle.save(), bundle.id, **options)


def trying(user, *actions):
    bundle = Bundle(user, "try", *(str(word) for action in actions for word in action))
    bundle.add_probe("try")
    return bundle


def refused(result):
    return [is_refusal(answer) for answer in result.check().stdout.splitlines()]


@root_only
@pytest.mark.parametrize("target", ["/dev/extra", "/sys"])
def test_a_link_planted_in_a_volume_cannot_grant_a_device_or_a_file_system(ours, user, target):
    bundle = trying(user, ("type", "/data/cache"))
    bundle.linux["devices"] = [ZERO]
    bundle.mount("/data", user.symlink("data/cache", target).parent, "rbind")
    keys = {"read": ["/bin", "/data/cache"], "write": ["/data"]}
    assert "/data/cache is a link" in run(ours, bundle, keys).check(1).stderr
    keys["read"].append(target)
    assert refused(run(ours, bundle, keys)) == [False]


@root_only
def test_an_annotation_opens_no_device_and_no_more_of_sys(ours, user):
    bundle = trying(user, ("read", "/dev/extra"), ("read", "/sys/kernel/uevent_seqnum"))
    bundle.linux["devices"] = [ZERO]
    bundle.linux["resources"]["devices"] = []
    narrow = {"read": ["/bin", "/sys/class"]}
    wide = {"read": ["/bin", "/sys/fs/cgroup", "/sys/kernel", "/dev/extra"]}
    assert refused(run(ours, bundle, narrow, wide)) == [True, True]
    assert refused(run(ours, bundle, wide, wide)) == [False, False]


def test_an_annotation_narrows_a_profile_that_only_mounts(ours, user):
    user.write("data/file")
    bundle = trying(user, ("read", "/data/file"), ("write", "/data/file"))
    mounts = {"mount": ["/data:${HOME}/data"]}
    assert refused(run(ours, bundle, mounts)) == [False, False]
    assert refused(run(ours, bundle, mounts, {"read": ["/bin", "/data"]})) == [False, True]
    assert refused(run(ours, bundle, mounts, {"read": ["/bin"]})) == [True, True]


@root_only
def test_a_part_of_sys_is_refused_without_landlock(ours, user):
    bundle = trying(user, ("read", "/sys/kernel/uevent_seqnum"))
    ours.path = probe("one_wall")
    options = {"env": {"WITHOUT": "abi"}}
    part = run(ours, bundle, {"read": ["/bin", "/sys/class"]}, **options)
    assert "only Landlock can open a part of /sys" in part.check(1).stderr
    assert refused(run(ours, bundle, {"read": ["/bin", "/sys"]}, **options)) == [False]


@root_only
@pytest.mark.parametrize("denied", ["${HOME}/work/.env", "/work/.env"])
def test_a_denial_in_an_overlay_volume_is_refused(ours, user, denied):
    lower = user.write("work/.env", "secret").parent
    bundle = trying(user, ("read", "/work/.env"))
    layers = [f"lowerdir={lower}", f"upperdir={user.mkdir('up')}", f"workdir={user.mkdir('wd')}"]
    bundle.mount("/work", "overlay", *layers, type="overlay")
    assert "show in the overlay at /work" in run(ours, bundle, {"deny": [denied]}).check(1).stderr
    assert refused(run(ours, bundle, {"deny": ["${HOME}/other"]})) == [False]


@root_only
@pytest.mark.parametrize("mounter", ["mount", "fuse-overlayfs"])
def test_a_denial_under_an_overlay_that_the_engine_mounted_is_refused(ours, user, mounter):
    if not (program := shutil.which(mounter)):
        pytest.skip(f"{mounter} is not installed")
    lower, merged = user.write("work/.env", "secret").parent, user.mkdir("merged")
    layers = f"lowerdir={lower},upperdir={user.mkdir('up')},workdir={user.mkdir('wd')}"
    kind = ["-t", "overlay", "overlay"] * (mounter == "mount")
    user.run(program, "-o", layers, *kind, merged).check()
    bundle = trying(user, ("read", "/work/.env"))
    bundle.mount("/work", merged, "rbind")
    result = run(ours, bundle, {"deny": ["${HOME}/work/.env"]})
    assert "show in the overlay at /work" in result.check(1).stderr
    assert refused(run(ours, bundle, {"deny": ["${HOME}/other"]})) == [False]
    assert refused(run(ours, bundle, {"deny": ["/work/.env"]})) == [True]
    kernel.unmount(merged)


def test_the_runtimes_own_limit_on_open_files_is_not_the_containers(ours, bundle):
    def lower_ours():
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, 1024))

    ours.as_root = lower_ours
    result = run(ours, bundle.shell("ulimit -n"), {"limits": {"open_files": 512}})
    assert result.check().stdout == "512\n"


def test_the_lower_of_two_numbers_of_cores_holds(ours, bundle):
    one, two = ({"limits": {"num_cpus": count}} for count in (1, 2))
    for profiles in ((one, two), (two, one)):
        assert run(ours, bundle.shell("nproc"), *profiles).check().stdout == "1\n"


@root_only
def test_cores_are_chosen_among_the_engines(ours, bundle):
    last = max(os.sched_getaffinity(0))
    bundle.linux["resources"]["cpu"] = {"cpus": str(last)}
    bundle.shell("grep Cpus_allowed_list /proc/self/status")
    assert run(ours, bundle, {"limits": {"num_cpus": 1}}).check().stdout.split()[1] == str(last)


@root_only
def test_the_hosts_devices_are_refused_where_a_disk_could_be_opened(ours, user):
    bundle = trying(user, ("type", "/host/dev/null"))
    bundle.mount("/host/dev", "/dev", "rbind")
    assert refused(run(ours, bundle, {"deny": ["/secret"]})) == [False]
    bundle.linux["resources"]["devices"] = [{"allow": True, "access": "rwm"}]
    assert "shows the host's /dev" in run(ours, bundle, {"deny": ["/secret"]}).check(1).stderr
    assert refused(run(ours, bundle, {"deny": ["/secret", "/host/dev"]})) == [True]
    assert refused(run(ours, bundle, {})) == [False]


@rootless_only
@pytest.mark.parametrize(("size", "cause"), [("1g", "its limit"), ("0", "/scratch has no size")])
def test_a_tmpfs_is_no_way_round_a_watched_memory_limit(ours, bundle, size, cause):
    bundle.mount("/scratch", "tmpfs", f"size={size}", type="tmpfs")
    bundle.shell(f"head -c 64000000 /dev/zero >/scratch/file; sleep {scaled(3)}")
    keys = {"read": ["/bin"], "write": ["/scratch"], "limits": {"memory": "32M"}}
    assert cause in run(ours, bundle, keys).check(137).stderr


def test_rw_does_not_lift_the_ro_of_a_source_under_a_profile(ours, user, bundle):
    source = user.mkdir("volume")
    bundle.mount("/v", source, "bind", "rw")
    run(ours, bundle.shell("touch /v/a"), {"deny": ["/secret"]}).check()
    kernel.bind(source, source)
    ROOT.run("mount", "-o", "remount,bind,ro", source).check()
    assert "Read-only" in run(ours, bundle, {"deny": ["/secret"]}).check(1).stderr


@pytest.mark.parametrize("ending", ["; wait", ""], ids=["children", "orphans"])
def test_too_many_processes_from_exec_cost_only_those(ours, user, bundle, ending):
    store_profile("few", limits={"processes": 10})
    bundle.config["annotations"] = {"io.sandlock.profile": "few"}
    ours.start(bundle.shell("until [ -e /dev/shm/go ]; do sleep 0.05; done; " + TWELVE + "; wait"))
    ours("exec", bundle.id, "sh", "-c", TWELVE + ending)
    wait_until(lambda: "killed what `exec` started" in ours.output(bundle), "the init")
    left = ours("exec", bundle.id, "sh", "-c", "ps; touch /dev/shm/go").check().stdout
    assert "sh -c until" in left and "sleep 600" not in left.replace(TWELVE, "")
    ours.wait_for(bundle, "stopped")
    assert "more processes at one time than its limit" in ours.output(bundle)
