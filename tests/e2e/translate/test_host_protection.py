"""What an image or a workload must not get from the runtime's own processes."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SANDLOCK, assert_no_leaks, kernel, root_only, rootless_only


@pytest.fixture
def own_copy(user):
    """The program, in a file that its user may write."""
    return user.own(Path(shutil.copy(SANDLOCK, user.home)))


def test_the_program_cannot_be_written_through_a_process_in_the_container(
    ours, bundle, user, own_copy
):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    user.run(own_copy, "create", "-b", bundle.path, bundle.id, **quiet).check()
    held = os.open(f"/proc/{ours.state(bundle)['pid']}/exe", os.O_PATH)
    ours("delete", "--force", bundle.id).check()

    # Once nothing runs from it, the file itself can be written again.
    own_copy.open("r+b").close()
    with pytest.raises(OSError) as refusal, open(f"/proc/self/fd/{held}", "r+b", 0) as file:
        file.write(b"x")
    os.close(held)
    assert refusal.value.errno in (errno.EROFS, errno.EPERM)
    assert own_copy.read_bytes() == SANDLOCK.read_bytes()


def test_exec_runs_from_a_sealed_file_too(ours, bundle, user, own_copy):
    ours.start(bundle.shell("exec sleep 600"))
    script = "echo ready; read line"
    with user.popen(
        own_copy, "exec", bundle.id, "sh", "-c", script, stdin=subprocess.PIPE
    ) as child:
        assert child.stdout.readline() == "ready\n"
        assert os.readlink(f"/proc/{child.pid}/exe") != str(own_copy)
        assert Path(f"/proc/{child.pid}/comm").read_text() == "sandlock-oci\n"
        child.communicate("\n")


@rootless_only
def test_a_program_that_only_root_can_write_is_not_copied(ours, bundle):
    ours.create(bundle).check()
    assert os.readlink(f"/proc/{ours.state(bundle)['pid']}/exe") == str(SANDLOCK)


@root_only
def test_a_process_that_waits_to_start_is_not_dumpable_and_holds_nothing_of_the_hosts(ours, bundle):
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    ours.create(bundle).check()
    descriptors = Path(f"/proc/{ours.state(bundle)['pid']}/fd")
    assert descriptors.stat().st_uid == 0
    extra = [link for link in descriptors.iterdir() if int(link.name) > 2]
    assert [link.is_fifo() for link in extra] == [True]


def test_only_preserved_descriptors_reach_the_program_of_run_and_exec(ours, bundle, user):
    def seen(*arguments):
        result = user.run("sh", "-c", 'exec "$@" 3</ 5</ 9</', "-", SANDLOCK, *arguments)
        return result.check().stdout.split()

    script = "ls /proc/$$/fd; true"
    bundle.shell(script).save()
    assert seen("run", "-b", bundle.path, bundle.id) == list("012")
    assert seen("run", "-b", bundle.path, "--preserve-fds", 5, bundle.id) == list("01235")
    ours.start(bundle.shell("exec sleep 600"))
    assert seen("exec", bundle.id, "sh", "-c", script) == list("012")
    assert seen("exec", "--preserve-fds", 5, bundle.id, "sh", "-c", script) == list("01235")


def test_no_descriptor_serves_as_a_working_directory_outside_the_root(ours, bundle, user):
    for descriptor in range(3, 16):
        bundle.process["cwd"] = f"/proc/self/fd/{descriptor}"
        assert "working directory" in ours.run(bundle).check(1).stderr

    def with_folder(*arguments):
        return user.run("sh", "-c", f'exec "$@" 3<{user.home}', "-", SANDLOCK, *arguments)

    bundle.process["cwd"] = "/proc/self/fd/3"
    result = with_folder("run", "-b", bundle.save(), "--preserve-fds", 1, bundle.id)
    assert "outside the container's root" in result.check(1).stderr
    bundle.process["cwd"] = "/proc/self/root/etc"
    ours.start(bundle.shell("exec sleep 600"))
    result = with_folder("exec", "--preserve-fds", 1, "--cwd", "/proc/self/fd/3", bundle.id, "ls")
    assert "outside the container's root" in result.check(255).stderr


@root_only
def test_settings_are_not_written_into_an_images_fake_proc(ours, bundle, user):
    names = ["sys/net/ipv4/ip_default_ttl", "self/oom_score_adj"]
    fakes = [user.write(bundle.rootfs / "proc" / name) for name in names]
    bundle.config["mounts"] = [m for m in bundle.config["mounts"] if m["type"] != "proc"]
    bundle.linux["sysctl"] = {"net.ipv4.ip_default_ttl": "33"}
    bundle.process["oomScoreAdj"] = 123
    pid = ours.start(bundle.shell("exec sleep 600"))
    ours("exec", bundle.id, "true").check()

    assert [fake.read_text() for fake in fakes] == ["", ""]
    assert Path(f"/proc/{pid}/oom_score_adj").read_text() == "123\n"
    inside = user.run("nsenter", "-n", "-t", pid, "cat", f"/proc/{names[0]}")
    assert inside.check().stdout == "33\n"


@root_only
def test_a_setting_is_not_written_through_a_mount_on_top_of_its_file(ours, bundle, user):
    target = user.write("target")
    bundle.linux["sysctl"] = {"net.ipv4.ip_default_ttl": "33"}
    with kernel.new_namespace("mnt"):
        user.write("sys/net/ipv4/ip_default_ttl")
        kernel.bind(user.home / "sys", "/proc/sys")
        kernel.bind(target, "/proc/sys/net/ipv4/ip_default_ttl")
        user.write("sys/kernel/random/boot_id", "boot\n")
        assert "another mount covers it" in ours.run(bundle).check(1).stderr
    assert target.read_text() == ""
    assert_no_leaks()


@root_only
def test_a_swapped_ptmx_is_not_taken_for_a_terminal(ours, bundle):
    ours.start(bundle.shell("exec sleep 600"))
    assert ours("exec", "-t", bundle.id, "tty").check().stdout.strip() == "/dev/pts/0"
    ours("exec", bundle.id, "ln", "-sf", "null", "/dev/ptmx").check()
    assert "not the terminal multiplexer" in ours("exec", "-t", bundle.id, "tty").check(255).stderr
