"""What a config asks for holds, or is refused, in each corner of the runtime."""

import json
import os
import stat
from pathlib import Path

import pytest

from harness import Bundle, Runtime, assert_no_leaks, root_only
from harness.cgroups import IS_V2
from harness.entry_points import profile_text, write_profile

DENY_ALL = {"allow": False, "access": "rwm"}
MSEAL, OPEN_TREE_ATTR = 462, 467


@pytest.fixture
def disk(root):
    """An entry of linux.devices for a loop device of the test's own."""
    file = root.write("disk", b"-" * 4096)
    result = root.run("losetup", "--find", "--show", file)
    if result.returncode:
        pytest.skip(f"no loop device can be had: {result.stderr}")
    path = result.stdout.strip()
    number = os.stat(path).st_rdev
    yield {"path": "/dev/disk", "type": "b", "major": os.major(number), "minor": os.minor(number)}
    root.run("losetup", "--detach", path).check()


def using(bundle, disk, access):
    rules = [{"allow": True, "type": "b", "major": disk["major"], "access": access}]
    bundle.linux["devices"] = [disk]
    bundle.linux["resources"] = {"devices": [DENY_ALL, *rules * bool(access)]}
    return bundle.shell("(: </dev/disk) && echo -n r; (echo x >/dev/disk) && echo -n w; true")


@root_only
@pytest.mark.parametrize("name", ["sandlock", "runc-debian"])
@pytest.mark.parametrize("access", ["", "r", "rw"])
def test_a_listed_device_opens_only_as_the_rules_allow(user, bundle, disk, name, access):
    assert Runtime(name, user).run(using(bundle, disk, access)).check().stdout == access


@root_only
def test_device_rules_that_need_a_cgroup_are_refused_without_one(ours, bundle, disk):
    def run():
        return ours("--cgroup-manager=disabled", "run", "--bundle", bundle.save(), bundle.id)

    using(bundle, disk, "r")
    assert "linux.devices[0]: linux.resources.devices restricts it" in run().check(1).stderr
    using(bundle, disk, "rw")
    assert run().check().stdout == "rw"
    bundle.process["capabilities"]["bounding"].append("CAP_MKNOD")
    assert "CAP_MKNOD would open every device" in run().check(1).stderr


def under_profile(ours, bundle, **keys):
    Path("/etc/sandlock/profiles/test.toml").write_text(profile_text(**keys))
    bundle.config["annotations"] = {"io.sandlock.profile": "test"}
    return ours.run(bundle)


@root_only
@pytest.mark.parametrize("path", ["/dev/other", "/dev/console"])
def test_a_profile_knows_the_kernels_memory_by_its_numbers(ours, bundle, user, path):
    """The nodes are only looked for, and the stock rules let none be opened."""
    memory = {"type": "c", "major": 1, "minor": 1}
    bundle.linux["devices"] = [
        {"path": path, **memory},
        {"path": "/dev/zeros", **memory, "minor": 5},
    ]
    os.mknod(user.home / "node", stat.S_IFCHR, os.makedev(1, 1))
    bundle.mount("/dev/bound", user.home / "node", "bind")
    bundle.shell(f"for node in {path} /dev/bound /dev/zeros; do test -c $node; echo -n $?; done")
    assert ours.run(bundle).check().stdout == "000"
    assert under_profile(ours, bundle, deny=["/secret"]).check().stdout == "110"


def denying(call, **rule):
    rule = {"names": [call], "action": "SCMP_ACT_ERRNO", **rule}
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}


def add_start_hook(bundle, script):
    hook = {"path": "/bin/sh", "args": ["sh", "-c", f"({script}) >/out/hook 2>&1; true"]}
    bundle.config["hooks"] = {"startContainer": [hook]}
    bundle.mount("/out", bundle.user.mkdir("out"), "bind")
    bundle.add_probe("try")
    return bundle.user.home / "out/hook"


@pytest.mark.parametrize("no_new_privileges", [True, False])
def test_a_start_hook_is_filtered_and_limited(ours, bundle, no_new_privileges):
    output = add_start_hook(bundle, "try call getpriority call getpid; ulimit -n")
    bundle.linux["seccomp"] = denying("getpriority")
    bundle.process["noNewPrivileges"] = no_new_privileges
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 99, "hard": 99}]
    ours.run(bundle).check()
    assert output.read_text().split() == ["EPERM", "ok", "99"]


def test_a_start_hook_is_under_the_profile_and_is_told_the_inits_pid(ours, bundle):
    output = add_start_hook(bundle, "try call getpriority list /sys/kernel list /sys/fs; cat")
    keys = {"read": ["/bin", "/sys/fs"], "write": ["/out"], "limits": {"processes": 9}}
    under_profile(ours, bundle, syscalls={"extra_deny": ["getpriority"]}, **keys).check()
    call, _, granted, state = output.read_text().splitlines()
    assert (call, granted.split()[0], json.loads(state)["pid"]) == ("EPERM", "ok", 1)


@root_only
def test_convert_refuses_a_base_with_what_a_stock_runtime_would_pass_over(user, bundle):
    def reason():
        flags = ["--base", bundle.save() / "config.json", "-o", "converted"]
        return user.sandlock("convert", write_profile(), *flags).check(1).stderr

    add_start_hook(bundle, "true")
    assert "hooks.startContainer: " in reason()
    for key in ("io.sandlock.profile", "io.sandlock.network.allow"):
        bundle.config["annotations"] = {key: "web"}
        assert f"annotations.{key}: " in reason()


@root_only
def test_an_annotation_cannot_fake_the_loading_of_the_configs_filter(ours, bundle):
    bundle.process["args"] = [bundle.add_probe("try"), "call", "getpriority"]
    bundle.linux["seccomp"] = denying("getpriority")
    forged = {"filters": [denying("seccomp", errnoRet=0)]}
    bundle.config["annotations"] = {"io.sandlock.confinement": json.dumps(forged)}
    assert "cannot have an errno of 0" in ours.run(bundle).check(1).stderr


@root_only
def test_a_denial_by_argument_holds_beside_a_plain_allow(ours, bundle):
    bundle.process["args"] = [
        bundle.add_probe("try"),
        "call",
        "getpriority,1",
        "call",
        "getpriority",
    ]
    rules = denying("getpriority", args=[{"index": 0, "value": 1, "op": "SCMP_CMP_EQ"}])
    rules["syscalls"].append({"names": ["getpriority"], "action": "SCMP_ACT_LOG"})
    bundle.linux["seccomp"] = rules
    assert ours.run(bundle).check().stdout.split() == ["EPERM", "ok"]


def test_a_call_that_libseccomp_does_not_know_is_denied_by_number(entry_point):
    def answers(**keys):
        calls = [("call", str(call)) for call in (MSEAL, OPEN_TREE_ATTR)]
        return entry_point.attempt(write_profile(**keys), *calls)

    assert answers()[0] != "EPERM"
    assert answers(syscalls={"extra_deny": ["mseal"]}) == ["EPERM", "EPERM"]


def placed_at(user, path):
    bundle = Bundle(user, "sleep", "600")
    bundle.linux["cgroupsPath"] = path
    return bundle


@root_only
def test_a_cgroup_inside_another_containers_is_refused(ours, bundle, user):
    top = f"/{bundle.id}"
    outer, inner = placed_at(user, f"{top}/a"), placed_at(user, f"{top}/a/b/c")
    ours.start(outer)
    assert "lies inside" in ours.create(inner).check(1).stderr
    assert ours.state(outer)["status"] == "running"
    ours.start(beside := placed_at(user, f"{top}/ab"))
    ours("delete", "--force", outer.id).check()
    assert ours.state(beside)["status"] == "running"
    ours("delete", "--force", beside.id).check()

    ours.start(inner.shell("true"))
    ours.wait_for(inner, "stopped")
    assert "another container's" in ours.create(outer).check(1).stderr
    ours("delete", inner.id).check()
    assert_no_leaks()


@root_only
def test_a_cgroup_inside_one_that_we_named_is_refused(ours, bundle, user):
    pid = ours.start(bundle.shell("exec sleep 600"))
    lines = [line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines()]
    [path] = [path for _, controllers, path in lines if controllers == ("" if IS_V2 else "memory")]
    assert "lies inside" in ours.create(placed_at(user, f"{path}/inner")).check(1).stderr
