"""Root file systems whose links and files try to turn the runtime against the host."""

import json
import os
import shutil
import stat
import threading

import pytest

from harness import assert_no_leaks, kernel, root_only


def replace_with_link(user, path, target):
    shutil.rmtree(path)
    user.symlink(path, target)


def without_dev_tmpfs(bundle):
    mounts = bundle.config["mounts"]
    mounts[:] = [mount for mount in mounts if mount["destination"] != "/dev"]


def refusal(runtime, bundle):
    result = runtime.run(bundle.shell("echo started"))
    assert result.returncode != 0 and "started" not in result.stdout
    assert_no_leaks()
    return result.stderr


@pytest.mark.parametrize("climb", ["", "../" * 20])
def test_a_link_to_the_host_leads_a_mount_point_into_the_root(ours, user, bundle, climb):
    outside = user.mkdir("outside")
    user.symlink(bundle.rootfs / "folder", f"{climb}{outside}")
    user.symlink(bundle.rootfs / "file", f"{climb}{outside}/file")
    bundle.mount("/file", user.write("note", "hello\n"), "bind")
    bundle.mount("/folder/new", "tmpfs", type="tmpfs")
    bundle.linux["devices"] = [{"path": f"/../../..{outside}/pipe", "type": "p"}]
    bundle.shell(f"cd {outside} && cat file && touch new/x && test -p pipe")
    assert ours.run(bundle).check().stdout == "hello\n"
    assert list(outside.iterdir()) == []


def test_a_mount_point_that_keeps_turning_into_a_link_makes_nothing_outside(ours, user, bundle):
    outside = user.mkdir("outside")
    spot, link = bundle.rootfs / "spot", user.symlink(bundle.rootfs / "link", outside)
    folder = user.mkdir(bundle.rootfs / "folder")
    done = threading.Event()

    def swap():
        while not done.is_set():
            for each in (folder, link):
                os.rename(each, spot)
                os.sched_yield()
                os.rename(spot, each)

    def swap_for_good():
        while not done.is_set():
            try:
                swap()
            except OSError:  # the runtime made the mount point between two renames
                shutil.rmtree(spot, ignore_errors=True)

    stock = bundle.config["mounts"]
    swapper = threading.Thread(target=swap_for_good)
    swapper.start()
    try:
        for attempt in range(30):
            bundle.config["mounts"] = list(stock)
            bundle.mount(f"/spot/{attempt}/deep", "tmpfs", type="tmpfs")
            ours.run(bundle)
    finally:
        done.set()
        swapper.join()
    assert list(outside.iterdir()) == []
    ours.run(bundle).check()


@pytest.mark.parametrize("name", ["proc", "sys", "dev"])
def test_a_kernel_folder_that_is_a_link_is_refused(ours, user, bundle, name):
    ours.run(bundle).check()
    replace_with_link(user, bundle.rootfs / name, "/tmp")
    assert f"/{name} is a symbolic link" in refusal(ours, bundle)


@pytest.mark.parametrize("target", ["/proc", "/proc/sys/kernel", "/proc/self/attr", "/sys/kernel"])
def test_a_link_cannot_put_a_volume_over_the_kernels_files(ours, user, bundle, target):
    bundle.mount("/volume", user.mkdir("fake"), "rbind")
    ours.run(bundle).check()
    replace_with_link(user, bundle.rootfs / "volume", target)
    assert "leads /volume into /proc or /sys" in refusal(ours, bundle)


def test_a_fake_proc_does_not_receive_the_runtimes_writes(ours, user, bundle):
    fake = user.write(bundle.rootfs / "proc/sys/kernel/msgmax", "untouched")
    bundle.config["mounts"][0]["destination"] = "/real"
    bundle.linux["sysctl"] = {"kernel.msgmax": "1234"}
    assert ours.run(bundle.shell("cat /real/sys/kernel/msgmax")).check().stdout == "1234\n"
    assert fake.read_text() == "untouched"


@pytest.mark.parametrize("target", ["/", "/proc/self/root/tmp", "/proc/self/cwd"])
def test_a_link_cannot_lead_a_volume_over_or_out_of_the_root(ours, user, bundle, target):
    bundle.mount("/volume", user.mkdir("fake"), "rbind")
    user.symlink(bundle.rootfs / "volume", target)
    assert "/volume" in refusal(ours, bundle)


def test_a_dev_that_is_a_link_gets_no_devices(ours, user, bundle):
    bundle.config["mounts"] = bundle.config["mounts"][:1]
    outside = user.mkdir("outside")
    replace_with_link(user, bundle.rootfs / "dev", outside)
    assert "/dev is a symbolic link" in refusal(ours, bundle)
    assert list(outside.iterdir()) == []


def test_a_dev_null_that_is_a_link_is_refused(ours, user, bundle):
    without_dev_tmpfs(bundle)
    user.symlink(bundle.rootfs / "dev/null", "/proc/sys/kernel/hostname")
    assert "/dev/null is a symbolic link" in refusal(ours, bundle)


def test_only_the_null_device_serves_as_a_mask(ours, user, bundle):
    bundle.linux["maskedPaths"] = ["/etc/passwd"]
    assert ours.run(bundle.shell("cat /etc/passwd")).check().stdout == ""
    bundle.mount("/dev/null", user.write("impostor"), "bind")
    assert "/dev/null is not the null device" in refusal(ours, bundle)


@root_only
def test_a_bound_device_can_be_used_but_not_changed(ours, user, bundle):
    stand_in = user.mkdir("/dev/shm/nodes") / "zero"
    os.mknod(stand_in, stat.S_IFCHR | 0o600, os.makedev(1, 5))
    kernel.bind(stand_in, "/dev/zero")
    bundle.linux["namespaces"].append({"type": "user"})
    for key in ("uidMappings", "gidMappings"):
        bundle.linux[key] = [{"containerID": 0, "hostID": 0, "size": 1}]
    ours.run(bundle.shell("echo text > /dev/zero && ! chmod 666 /dev/zero")).check()
    assert stat.S_IMODE(stand_in.stat().st_mode) == 0o600


def test_a_console_that_is_a_link_is_refused(ours, user, bundle):
    without_dev_tmpfs(bundle)
    bundle.process["terminal"] = True
    bundle.shell("test /dev/console -ef /proc/self/fd/0")
    master, terminal = os.openpty()
    with open(master), open(terminal):
        ours.run(bundle, stdin=terminal).check()
        (bundle.rootfs / "dev/console").unlink()
        user.symlink(bundle.rootfs / "dev/console", "/proc/sys/kernel/hostname")
        assert "/dev/console is a symbolic link" in ours.run(bundle, stdin=terminal).stderr


@pytest.mark.parametrize("without", [[], ["cgroup"], ["network"], ["cgroup", "network"]])
@pytest.mark.parametrize("cgroup_mount", [True, False])
def test_cgroups_are_read_only_whatever_the_namespaces(ours, bundle, without, cgroup_mount):
    kinds = {"cgroup", "network"} | {entry["type"] for entry in bundle.linux["namespaces"]}
    bundle.linux["namespaces"] = [{"type": kind} for kind in kinds - set(without)]
    bundle.config["mounts"] = [m for m in bundle.config["mounts"] if m["type"] != "cgroup"]
    bundle.mount("/sys", "/sys", "rbind", "ro")
    if cgroup_mount:
        bundle.mount("/sys/fs/cgroup", "cgroup", "ro", "nosuid", type="cgroup")
    table = ours.run(bundle.shell("grep ' - cgroup' /proc/self/mountinfo")).check().stdout
    assert {line.split()[5][:2] for line in table.splitlines()} == {"ro"}


@root_only
def test_cgroups_are_writable_and_the_containers_own_when_asked(ours, bundle):
    if {"type": "cgroup"} not in bundle.linux["namespaces"]:
        bundle.linux["namespaces"].append({"type": "cgroup"})
    bundle.linux["resources"]["pids"] = {"limit": 37}
    next(m for m in bundle.config["mounts"] if m["type"] == "cgroup")["options"].remove("ro")
    bundle.shell("cd /sys/fs/cgroup; cd pids 2>/dev/null; cat pids.max; mkdir own && rmdir own")
    assert ours.run(bundle).check().stdout == "37\n"


@pytest.mark.parametrize("end", ["source", "destination"])
def test_exact_mounts_refuse_a_link_on_the_way(ours, user, bundle, end):
    bundle.config["annotations"] = {"io.sandlock.confinement": json.dumps({"exactMounts": True})}
    folders = {"source": user.mkdir("work"), "destination": user.mkdir(bundle.rootfs / "work")}
    bundle.mount("/work/cache", user.mkdir("work/cache"), "rbind")
    ours.run(bundle).check()

    folders[end].rename(folders[end].with_name("moved"))
    user.symlink(folders[end], "moved")
    message = refusal(ours, bundle)
    assert "symbolic link" in message and "/work/cache" in message


def test_exact_mounts_cover_a_link_itself(ours, user, bundle):
    bundle.config["annotations"] = {"io.sandlock.confinement": json.dumps({"exactMounts": True})}
    user.symlink(bundle.rootfs / "covered", "/etc/passwd")
    bundle.mount("/covered", user.write("cover", "cover\n"), "bind")
    bundle.mount("/pinned", user.symlink("link", "/etc/group"), "bind")
    bundle.shell("cat /covered; readlink /pinned; grep -c root /etc/passwd")
    assert ours.run(bundle).check().stdout.split() == ["cover", "/etc/group", "1"]
