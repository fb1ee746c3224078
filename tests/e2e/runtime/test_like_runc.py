"""Where callers rely on what runc does. Each test runs with runc too, which shows that it is so."""

import os
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, Runtime, assert_no_leaks, cgroups, kernel, root_only, wait_until

pytestmark = root_only


@pytest.fixture(params=["sandlock", "runc-conda"])
def both(request, user):
    return Runtime(request.param, user)


def without(bundle, kind):
    bundle.linux["namespaces"] = [n for n in bundle.linux["namespaces"] if n["type"] != kind]
    return bundle


def sleeping(runtime, bundle):
    return runtime.start(bundle.shell("exec sleep 600"))


def cgroup_of(pid, controller):
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, names, path = line.split(":", 2)
        if cgroups.IS_V2 or controller in names.split(","):
            return cgroups.TOP / names / path.lstrip("/")
    pytest.skip(f"this machine has no {controller} controller")


def test_a_pinned_caller_does_not_pin_the_container(both, bundle):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    pinned = ["taskset", "-c", min(cores), both.path]
    bundle.shell("nproc").save()
    assert ROOT.run(*pinned, "run", "-b", bundle.path, bundle.id).check().stdout != "1\n"
    sleeping(both, bundle)
    assert ROOT.run(*pinned, "exec", bundle.id, "nproc").check().stdout != "1\n"


def test_a_terminals_output_goes_to_a_file_with_bare_line_feeds(both, bundle, tmp_path):
    bundle.shell("sleep 0.2; echo a; echo b").process["terminal"] = True
    master, slave = os.openpty()
    with open(master), open(slave), open(tmp_path / "out", "w") as file:
        both.run(bundle, stdin=slave, stdout=file).check()
    assert (tmp_path / "out").read_bytes() == b"a\nb\n"


def test_a_frozen_cgroup_is_refused(both, bundle):
    parent = cgroups.TOP / ("" if cgroups.IS_V2 else "freezer") / bundle.id
    file, frozen, thawed = (
        ("cgroup.freeze", "1", "0") if cgroups.IS_V2 else ("freezer.state", "FROZEN", "THAWED")
    )
    parent.mkdir()
    (parent / file).write_text(frozen)
    bundle.linux["cgroupsPath"] = f"/{bundle.id}"
    assert "frozen" in both.run(bundle).check(1).stderr
    (parent / file).write_text(thawed)
    both.run(bundle).check()


def test_swap_alone_can_be_updated_where_memory_is_limited(ours, bundle):
    bundle.linux["resources"]["memory"] = {"limit": 64 << 20, "swap": 64 << 20}
    folder = cgroup_of(sleeping(ours, bundle), "memory")
    ours("update", "--memory-swap=96M", bundle.id).check()
    file, size = ("memory.swap.max", 32) if cgroups.IS_V2 else ("memory.memsw.limit_in_bytes", 96)
    assert int((folder / file).read_text()) == size << 20
    assert "no larger" in ours("update", "--memory-swap=32M", bundle.id).check(1).stderr


def test_a_limit_that_comes_later_can_be_read_inside(both, bundle):
    sleeping(both, bundle)
    both("update", "--pids-limit=77", bundle.id).check()
    script = "cd /sys/fs/cgroup; cat pids/pids.max || cat pids.max"
    assert both("exec", bundle.id, "sh", "-c", script).check().stdout == "77\n"


def test_an_idmapped_bind_may_come_from_an_earlier_mount(both, bundle):
    ROOT.write("volume/file", "mounted\n")
    ROOT.write(bundle.rootfs / "first/file", "beneath\n")
    bundle.mount("/first", ROOT.home / "volume", "bind")
    bundle.mount("/second", bundle.rootfs / "first", "bind", "idmap")
    mapping = [{"containerID": 0, "hostID": 1234, "size": 1}]
    bundle.config["mounts"][-1].update(uidMappings=mapping, gidMappings=mapping)
    bundle.shell("cat /second/file; stat -c %u /second/file")
    assert both.run(bundle).check().stdout == "mounted\n1234\n"


def test_a_call_far_above_an_allow_list_is_missing_and_not_forbidden(both, bundle):
    names = """execve exit_group exit write read close brk arch_prctl mmap munmap mprotect fstat
        newfstatat set_tid_address set_robust_list rseq prlimit64 readlink getrandom openat fcntl
        fstatfs getdents64 futex getpid getppid prctl rt_sigaction rt_sigreturn epoll_ctl
        epoll_pwait nanosleep sched_yield close_range openat2 statx tgkill"""
    allowed = {"names": names.split(), "action": "SCMP_ACT_ALLOW"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ERRNO", "syscalls": [allowed]}
    calls = [word for call in ("getuid", "500", "520", "600", "9999") for word in ("call", call)]
    bundle.process["args"] = [bundle.add_probe("try"), *calls]
    assert both.run(bundle).check().stdout.split() == ["EPERM", *["ENOSYS"] * 4]


def test_two_different_host_names_are_refused(ours, bundle):
    bundle.config["hostname"], bundle.linux["sysctl"] = "one", {"kernel.hostname": "other"}
    assert "kernel.hostname" in ours.run(bundle.shell("hostname")).check(1).stderr
    bundle.config["hostname"] = "other"
    assert ours.run(bundle).check().stdout == "other\n"


def test_rw_lifts_the_ro_of_a_binds_source(both, bundle):
    source = ROOT.mkdir("volume")
    kernel.bind(source, source)
    ROOT.run("mount", "-o", "remount,bind,ro", source).check()
    bundle.mount("/plain", source, "bind")
    bundle.mount("/rw", source, "bind", "rw")
    both.run(bundle.shell("! touch /plain/a && touch /rw/b")).check()
    assert os.listdir(source) == ["b"]


def test_a_container_may_have_the_runtimes_mount_namespace(both, bundle):
    del bundle.linux["maskedPaths"], bundle.linux["readonlyPaths"]
    bundle.config["root"]["readonly"] = False
    without(bundle, "mount").shell("readlink /proc/self/ns/mnt; ls /bin/busybox /srv")
    ours_is = os.readlink("/proc/thread-self/ns/mnt")
    assert both.run(bundle).check(1).stdout == f"{ours_is}\n/bin/busybox\n"


def test_such_a_container_can_be_entered_and_leaves_no_mount(ours, bundle):
    sleeping(ours, without(bundle, "mount"))
    assert ours("exec", bundle.id, "ls", "/bin/busybox", "/srv").check(1).stdout == "/bin/busybox\n"
    ours("delete", "--force", bundle.id).check()
    assert_no_leaks()


def test_a_mount_namespace_may_be_joined_by_path(both, bundle):
    command = ["unshare", "--mount", "sh", "-c", "echo ready; exec sleep 600"]
    holder = ROOT.popen(*command)
    assert holder.stdout.readline() == "ready\n"
    path = f"/proc/{holder.pid}/ns/mnt"
    without(bundle, "mount").linux["namespaces"].append({"type": "mount", "path": path})
    bundle.shell("readlink /proc/self/ns/mnt; ls /srv")
    assert both.run(bundle).check(1).stdout == f"{os.readlink(path)}\n"
    holder.kill()


def test_an_unknown_call_in_a_filter_is_passed_over(both, bundle):
    rule = {"names": ["no_such_call", "mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    both.run(bundle.shell("touch /dev/shm/a && ! mkdir /dev/shm/b")).check()


@pytest.mark.parametrize("early_filter", [False, True])
def test_term_ends_a_container_that_was_not_started(both, bundle, early_filter):
    if early_filter:
        bundle.process["noNewPrivileges"] = False
        bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    both.create(bundle).check()
    both("kill", bundle.id, "TERM").check()
    both.wait_for(bundle, "stopped")


def test_kill_reaches_every_process_where_there_is_no_pid_namespace(both, bundle):
    both.start(without(bundle, "pid").shell("sleep 600 & echo $!; wait"))
    wait_until(lambda: both.output(bundle), "the child")
    status = Path(f"/proc/{both.output(bundle).strip()}/cmdline")
    both("kill", bundle.id, "KILL").check()
    wait_until(lambda: not ROOT.run("cat", status).stdout, "the child to end")


def test_a_create_container_hook_starts_in_the_root(both, bundle):
    hook = {"path": "/bin/sh", "args": ["sh", "-c", "echo made >from-hook"]}
    bundle.config["hooks"] = {"createContainer": [hook]}
    assert both.run(bundle.shell("cat /from-hook")).check().stdout == "made\n"


def test_exec_makes_a_capability_ambient_if_it_is_inheritable(both, bundle):
    bundle.process["capabilities"].update(inheritable=["CAP_CHOWN"], ambient=[])
    bundle.process["capabilities"]["bounding"].append("CAP_CHOWN")
    sleeping(both, bundle)
    command = ["--cap=CAP_CHOWN", "--user=1000", bundle.id, "grep", "CapEff", "/proc/self/status"]
    assert int(both("exec", *command).check().stdout.split()[1], 16) == 1


def test_exec_can_go_into_a_cgroup_below_the_containers(both, bundle):
    without(bundle, "cgroup").linux["cgroupsPath"] = f"/{bundle.id}"
    (cgroup_of(sleeping(both, bundle), "pids") / "below").mkdir()
    prefix = "" if cgroups.IS_V2 else "pids:"
    shown = both("exec", f"--cgroup={prefix}below", bundle.id, "cat", "/proc/self/cgroup").check()
    assert shown.stdout.count(f"/{bundle.id}/below\n") == 1
    for wrong in ("missing", f"{prefix}.."):
        both("exec", f"--cgroup={wrong}", bundle.id, "true").check(255)
    if both.name == "sandlock" or not cgroups.IS_V2:  # There, runc ignores any controller.
        both("exec", "--cgroup=nonesuch:below", bundle.id, "true").check(255)


def test_a_failure_of_exec_itself_is_255(both, bundle):
    both("exec", bundle.id, "true").check(255)
    sleeping(both, bundle)
    both("exec", "--cwd=/missing", bundle.id, "true").check(255)
    both("exec", bundle.id, "false").check(1)


def test_an_empty_home_is_the_users(both, bundle):
    bundle.shell("echo $HOME").process["env"].append("HOME=")
    assert both.run(bundle).check().stdout == "/root\n"


def test_ps_passes_options_to_ps(both, bundle):
    pid = sleeping(both, bundle)
    wait_until(lambda: "sleep" in both("ps", bundle.id, "-eo", "pid,comm").stdout, "the program")
    shown = both("ps", bundle.id, "-eo", "comm,pid").check().stdout
    assert shown.split() == ["COMMAND", "PID", "sleep", str(pid)]
    assert "PID" in both("ps", bundle.id, "-eo", "comm").check(1).stderr


def test_debug_adds_lines_to_the_log(both, bundle, tmp_path):
    for flags, log in (([], tmp_path / "plain"), (["--debug"], tmp_path / "debug")):
        flags += ["--log", log, "--log-format=json"]
        both(*flags, "run", "-b", bundle.path, bundle.id, stdin=subprocess.DEVNULL).check()
        assert ('"level":"debug"' in log.read_text()) == (log.name == "debug")


@pytest.mark.parametrize(
    ("times", "field"),
    [
        ((0, 10**7, 0), "runtime"),
        ((10**7, 10**6, 0), "deadline"),
        ((10**6, 10**7, 10**6), "period"),
        ((10**6, 10**7, 10**12), "period"),
    ],
)
def test_a_wrong_time_of_sched_deadline_is_named(ours, bundle, times, field):
    named = zip(("runtime", "deadline", "period"), times, strict=True)
    bundle.process["scheduler"] = {"policy": "SCHED_DEADLINE", **dict(named)}
    assert field in ours.run(bundle).check(1).stderr
