"""A container's mounts and devices, as the OCI config asks for them."""

import os
import stat

import pytest

from harness import Runtime, assert_no_leaks, kernel, root_only, rootless_only

MS_RDONLY, MS_NOSUID, MS_REMOUNT, MS_SHARED = 0x1, 0x2, 0x20, 0x100000
MS_NOATIME, MS_NODIRATIME, MS_STRICTATIME = 0x400, 0x800, 0x1000000


def mount_table(text):
    """The flags, and the file system's options, of the topmost mount at each place."""
    rows = (line.split() for line in text.splitlines())
    return {row[4]: {*row[5].split(","), *row[-1].split(",")[1:]} for row in rows}


def mounts_of(runtime, bundle):
    return mount_table(runtime.run(bundle.shell("cat /proc/self/mountinfo")).check().stdout)


def host_mount_points():
    with open("/proc/thread-self/mountinfo") as table:
        return [line.split()[4] for line in table]


def host_tmpfs(user, path, flags=0):
    folder = user.mkdir(path)
    kernel.mount("tmpfs", folder, f"uid={user.uid},gid={user.gid},mode=755")
    if flags:
        kernel.call("mount", 0, folder, 0, flags, 0)
    return folder


def grant_mounting(bundle):
    for capabilities in bundle.process["capabilities"].values():
        capabilities.append("CAP_SYS_ADMIN")


def map_to_subordinate_ids(bundle):
    bundle.linux["namespaces"].append({"type": "user"})
    for key in ("uidMappings", "gidMappings"):
        bundle.linux[key] = [{"containerID": 0, "hostID": 200000, "size": 65536}]


def test_the_stock_bundle_has_the_mounts_and_devices_that_runc_gives_it(ours, user, bundle):
    runc = Runtime("runc-debian", user)
    flags = {"ro", "rw", "nosuid", "nodev", "noexec"}

    def summary(runtime):
        table = mounts_of(runtime, bundle)
        return {p: o & flags for p, o in table.items() if not p.startswith("/sys/fs/cgroup")}

    # runc leaves these writable.
    expected = summary(runc)
    for point, found in expected.items():
        if point in bundle.linux["maskedPaths"] or point.startswith("/sys/"):
            expected[point] = found - {"rw"} | {"ro"}
    assert summary(ours) == expected
    bundle.shell("cd /dev; stat -c '%N %F %a %t:%T' $(ls | grep -v core) pts/ptmx")
    assert ours.run(bundle).check().stdout == runc.run(bundle).check().stdout
    assert_no_leaks()


def test_options_become_flags_and_parameters(ours, bundle):
    options = ["nosuid", "nodev", "noexec", "noatime", "nosymfollow", "sync", "size=1024k"]
    bundle.mount("/a", "tmpfs", *options, "ro", type="tmpfs")
    bundle.mount("/a/b", "tmpfs", "size=8k,mode=700", "nodev", type="tmpfs")
    table = mounts_of(ours, bundle)
    assert table["/a"] >= {*options, "ro"}
    assert table["/a/b"] >= {"rw", "nodev", "size=8k", "mode=700"}


def test_each_flag_that_the_spec_requires_is_set_and_its_opposite_clears_it(ours, bundle):
    opposites = {
        "ro": "rw", "nosuid": "suid", "nodev": "dev", "noexec": "exec", "sync": "async",
        "noatime": "atime", "nodiratime": "diratime", "lazytime": "nolazytime",
    }  # fmt: skip
    idle = ["defaults", "iversion", "noiversion", "loud", "silent", "norelatime"]
    shown = {(flag,): {flag} for flag in [*opposites, "dirsync"]}
    shown |= {pair: set() for pair in opposites.items()}
    shown |= {(option,): set() for option in idle}
    shown |= {("strictatime", "nostrictatime"): set(), ("noatime", "relatime"): set()}
    for options in [*shown, ("strictatime",)]:
        bundle.mount("/" + "-".join(options), "tmpfs", *options, type="tmpfs")
    table = mounts_of(ours, bundle)
    for options, flags in shown.items():
        found = table["/" + "-".join(options)]
        assert found & {*opposites, "dirsync"} == flags
        assert ("relatime" in found) == ("noatime" not in flags)
    assert not table["/strictatime"] & {"relatime", "noatime"}


@root_only
def test_each_propagation_option_is_set_on_the_mount_and_recursively(ours, user, bundle):
    volume = host_tmpfs(user, "volume", MS_SHARED)
    host_tmpfs(user, volume / "below", MS_SHARED)
    marks = {"private": "-", "slave": "master", "shared": "shared", "unbindable": "unbindable"}
    for option in marks:
        for name in (option, f"r{option}"):
            bundle.mount(f"/{name}", volume, "rbind", name)
    text = ours.run(bundle.shell("cat /proc/self/mountinfo")).check().stdout
    found = {row[4]: row[6].split(":")[0] for row in map(str.split, text.splitlines())}
    for option, mark in marks.items():
        assert [found[f"/{p}"] for p in (option, f"r{option}", f"r{option}/below")] == [mark] * 3
        assert found[f"/{option}/below"] == "master"


@pytest.mark.parametrize("readonly", [False, True])
def test_the_root_is_read_only_if_asked(ours, bundle, readonly):
    bundle.config["root"]["readonly"] = readonly
    assert ("Read-only" in ours.run(bundle.shell("touch /new")).stderr) == readonly
    assert (bundle.rootfs / "new").exists() != readonly


@pytest.mark.parametrize("option, below", [("ro", "rw"), ("rro", "ro")])
def test_only_a_recursive_option_reaches_submounts(ours, user, bundle, option, below):
    bundle.mount("/v", host_tmpfs(user, "volume/below").parent, "rbind", option)
    table = mounts_of(ours, bundle)
    assert "ro" in table["/v"] and below in table["/v/below"]


def test_a_bind_keeps_the_restrictions_of_its_source(ours, user, bundle):
    source = host_tmpfs(user, "volume", MS_REMOUNT | kernel.MS_BIND | MS_RDONLY | MS_NOSUID)
    bundle.mount("/v", source, "rbind", "nodev")
    bundle.mount("/rw", source, "rbind", "rw")
    table = mounts_of(ours, bundle)
    assert table["/v"] >= {"ro", "nosuid", "nodev"}
    assert table["/rw"] >= {"rw" if user.is_root else "ro", "nosuid"}


@rootless_only
def test_lifting_a_locked_flag_is_refused_with_the_reason(ours, user, bundle):
    bundle.mount(
        "/v", host_tmpfs(user, "v", MS_REMOUNT | kernel.MS_BIND | MS_NOSUID), "bind", "suid"
    )
    assert "cannot lift the host's" in ours.run(bundle).stderr


def test_a_relative_source_starts_at_the_bundle(ours, user, bundle):
    user.write(bundle.path / "note", "hello\n")
    bundle.mount("/new/folder/note", "note", "bind")
    assert ours.run(bundle.shell("cat /new/folder/note")).check().stdout == "hello\n"


def test_the_options_that_podman_passes_on_are_understood(ours, user, bundle):
    bundle.mount("/v", user.mkdir("volume"), "rbind", "nocopy")
    bundle.mount("/link", user.symlink("link", "elsewhere"), "bind", "copy-symlink")
    assert ours.run(bundle.shell("readlink /link")).check().stdout == "elsewhere\n"


def test_a_remount_changes_an_earlier_mount(ours, bundle):
    bundle.mount("/a", "tmpfs", "size=8k", type="tmpfs")
    bundle.mount("/a", "tmpfs", "remount", "size=16k", "noexec", type="tmpfs")
    assert mounts_of(ours, bundle)["/a"] >= {"size=16k", "noexec"}


def test_tmpcopyup_copies_the_folder_and_leaves_it_unchanged(ours, user, bundle):
    user.write(bundle.rootfs / "data/deep/file", "text\n", 0o751)
    user.symlink(bundle.rootfs / "data/link", user.write("secret"))
    (bundle.rootfs / "data").chmod(0o750)
    bundle.mount("/data", "tmpfs", "tmpcopyup", type="tmpfs")
    bundle.shell("cd /data; stat -c '%a %F' . deep/file link; cat deep/file; rm -r deep")
    lines = ours.run(bundle).check().stdout.splitlines()
    assert lines == ["750 directory", "751 regular file", "777 symbolic link", "text"]
    assert (bundle.rootfs / "data/deep/file").exists()


def test_an_overlay_may_have_more_layers_than_fsconfig_takes(ours, user, bundle):
    layers = [user.write(f"layers/{n:040}/{n}").parent for n in range(8)]
    bundle.mount("/o", "overlay", "lowerdir=" + ":".join(map(str, layers)), type="overlay")
    assert ours.run(bundle.shell("ls /o")).check().stdout.split() == list("01234567")


def test_a_mount_on_the_root_replaces_it(ours, user, bundle):
    other = type(bundle)(user).rootfs
    user.write(other / "mark")
    bundle.config["mounts"].insert(
        0, {"destination": "/", "source": str(other), "options": ["rbind"]}
    )
    ours.run(bundle.shell("test -e /mark -a -e /proc/self && ! touch /mark")).check()


@pytest.mark.parametrize(
    "source, options, kind, message",
    [
        ("tmpfs", ["size=lots"], "tmpfs", "Bad value for 'size'"),
        ("x", [], "nofs", "no such type of file system"),
        ("/absent", ["bind"], "bind", "open /absent: No such file"),
        ("/etc/passwd", ["bind"], "bind", "the source is a file, but the destination is a folder"),
    ],
)
def test_a_mount_that_fails_says_why_and_leaves_nothing(
    ours, bundle, source, options, kind, message
):
    bundle.mount("/tmp", source, *options, type=kind)
    result = ours.run(bundle)
    assert result.returncode != 0 and "/tmp" in result.stderr and message in result.stderr
    assert_no_leaks()


@rootless_only
def test_a_partly_masked_proc_is_named_as_the_cause(ours, bundle):
    ours.run(bundle).check()
    kernel.bind("/dev/null", "/proc/uptime")
    message = ours.run(bundle).stderr
    assert "masked" in message and "systempaths=unconfined" in message


@rootless_only
@pytest.mark.parametrize("flags", [MS_NOATIME, MS_STRICTATIME, MS_NODIRATIME])
def test_proc_is_mounted_whatever_the_atime_mode_of_the_hosts(ours, bundle, flags):
    kernel.call("mount", 0, "/proc", 0, MS_REMOUNT | kernel.MS_BIND | flags, 0)
    assert ours.run(bundle.shell("echo /proc/[0-9]*")).check().stdout == "/proc/1\n"


@rootless_only
def test_a_config_written_for_root_gets_sysfs_and_terminals_too(ours, root, bundle):
    bundle.config["mounts"] = type(bundle)(root).config["mounts"]
    table = mounts_of(ours, bundle)
    assert "ro" in table["/sys"] and "ptmxmode=666" in table["/dev/pts"]


def test_masked_and_read_only_paths_hold(ours, user, bundle):
    for name in ("file", "folder/file", "kept/file"):
        user.write(bundle.rootfs / name, "text\n")
    bundle.config["root"]["readonly"] = False
    bundle.shell(
        "cat /file; ls /folder; touch /folder/new && echo made; touch /kept/file && echo kept"
    )
    assert ours.run(bundle).stdout.split() == ["text", "file", "made", "kept"]

    bundle.linux["maskedPaths"] += ["/file", "/folder", "/absent"]
    bundle.linux["readonlyPaths"] += ["/kept", "/absent"]
    result = ours.run(bundle)
    assert result.stdout == "" and result.stderr.count("Read-only file system") == 2


def test_a_listed_device_is_made_or_bound(ours, user, bundle):
    device = {"path": "/dev/full", "type": "c", "major": 1, "minor": 7, "fileMode": 0o640}
    bundle.linux["devices"] = [device, {"path": "/dev/sub/pipe", "type": "p"}]
    bundle.shell("stat -c '%F %t:%T %a' /dev/full /dev/sub/pipe")
    mode = 640 if user.is_root else 666
    assert ours.run(bundle).check().stdout == f"character special file 1:7 {mode}\nfifo 0:0 666\n"


def test_a_device_does_not_replace_another_file(ours, bundle):
    bundle.linux["devices"] = [{"path": "/etc/passwd", "type": "c", "major": 1, "minor": 3}]
    assert "another file is there" in ours.run(bundle).stderr
    assert stat.S_ISREG((bundle.rootfs / "etc/passwd").lstat().st_mode)


def test_a_bound_dev_must_have_the_listed_devices(ours, bundle):
    bundle.config["mounts"] = bundle.config["mounts"][:1]
    bundle.mount("/dev", "/dev", "rbind", "ro")
    bundle.linux["devices"] = [{"path": "/dev/zero", "type": "c", "major": 1, "minor": 5}]
    ours.run(bundle).check()
    for path in ("/dev/null", "/dev/absent"):
        bundle.linux["devices"][0]["path"] = path
        assert f"no such device at {path}" in ours.run(bundle).check(1).stderr


def test_a_root_without_a_tmpfs_on_dev_can_be_run_twice(ours, bundle):
    bundle.config["mounts"] = bundle.config["mounts"][:1]
    for _ in range(2):
        ours.run(bundle.shell("test -c /dev/null -a -c /dev/zero")).check()


def test_no_pivot_gives_the_same_mounts(ours, bundle):
    bundle.shell("cat /proc/self/mountinfo")
    pivoted, moved = (ours.run(bundle, *flags).check().stdout for flags in ([], ["--no-pivot"]))
    assert mount_table(moved) == mount_table(pivoted)
    assert_no_leaks()


@root_only
@pytest.mark.parametrize(
    "root_option, option, receives, sends",
    [
        ("", "rprivate", False, False),
        ("rslave", "rslave", True, False),
        ("", "rshared", True, False),
        ("shared", "rshared", True, True),
        ("rshared", "rslave", True, False),
    ],
)
def test_propagation_goes_only_where_it_was_asked_to(
    ours, user, bundle, root_option, option, receives, sends
):
    volume = host_tmpfs(user, "volume", MS_SHARED)
    for name in ("theirs", "ours"):
        user.mkdir(volume / name)
    bundle.linux["rootfsPropagation"] = root_option
    bundle.mount("/v", volume, "rbind", option)
    bundle.mount("/v/nested", "tmpfs", type="tmpfs")
    bundle.mount("/v/file", user.write("file"), "bind")
    bundle.linux["maskedPaths"].append(f"/v/{user.write(volume / 'masked').name}")
    grant_mounting(bundle)
    bundle.shell("mount -t tmpfs none /v/ours && ls /v/theirs")

    ours.create(bundle).check()
    user.write(host_tmpfs(user, volume / "theirs") / "arrived")
    ours("start", bundle.id).check()
    ours.wait_for(bundle, "stopped")

    assert ours.output(bundle) == "arrived\n" * receives
    inside = {os.path.basename(p) for p in host_mount_points() if p.startswith(f"{volume}/")}
    assert inside == ({"theirs", "ours"} if sends else {"theirs"})


@root_only
@pytest.mark.parametrize("propagation", ["", "shared", "rshared"])
def test_a_host_whose_mounts_are_shared_gets_none_of_the_containers(ours, bundle, propagation):
    kernel.call("mount", 0, "/", 0, MS_SHARED | kernel.MS_REC, 0)
    before = host_mount_points()
    bundle.linux["rootfsPropagation"] = propagation
    bundle.mount("/host", "/", "rbind", "rshared")
    ours.run(bundle).check()
    assert host_mount_points() == before


@root_only
def test_a_user_namespace_gets_sources_that_only_the_launcher_can_reach(ours, user, bundle):
    ours.run(bundle).check()
    source = user.write("closed/note", "hello\n")
    user.write(bundle.rootfs / "note")
    for closed in (source.parent, bundle.path):
        closed.chmod(0o700)
    map_to_subordinate_ids(bundle)
    bundle.mount("/note", source, "bind")
    assert ours.run(bundle.shell("cat /note")).check().stdout == "hello\n"


@root_only
def test_a_mount_takes_its_own_id_mappings(ours, user, bundle):
    bundle.mount("/v", user.write("volume/file").parent, "rbind", "idmap")
    for key, shown in (("uidMappings", 7), ("gidMappings", 8)):
        bundle.config["mounts"][-1][key] = [{"containerID": 0, "hostID": shown, "size": 1}]
    result = ours.run(bundle.shell("stat -c %u:%g /v/file"))
    if "has no idmapped mounts" in result.stderr:
        pytest.skip("this kernel cannot idmap the file system that holds the tests' homes")
    assert result.check().stdout == "7:8\n"

    bundle.config["mounts"].pop()
    bundle.mount("/v", user.home / "volume", "rbind", "idmap=uids=5-50-2#0-7-1;gids=0-8-1")
    for runtime in (ours, Runtime("crun-debian", user)):
        assert runtime.run(bundle).check().stdout == "7:8\n"
    assert_no_leaks()


@root_only
@pytest.mark.parametrize(
    "option, owners", [("rw", "65534 65534"), ("idmap", "0 65534"), ("ridmap", "0 0")]
)
def test_a_mount_takes_the_containers_id_mappings(ours, user, bundle, option, owners):
    user.mkdir(bundle.rootfs / "v")
    map_to_subordinate_ids(bundle)
    bundle.mount("/v", host_tmpfs(user, "volume/below").parent, "rbind", option)
    result = ours.run(bundle.shell("echo $(stat -c %u /v /v/below)"))
    if "has no idmapped mounts" in result.stderr:
        pytest.skip("this kernel cannot idmap a tmpfs")
    assert result.check().stdout == owners + "\n"


def test_thousands_of_mounts_need_few_descriptors(ours, user, bundle):
    bundle.mount("/many", "tmpfs", type="tmpfs")
    source = user.mkdir("volume")
    for number in range(3000):
        bundle.mount(f"/many/{number}", source, "rbind", "ro", "rprivate")
    bundle.shell("ls /many | wc -l").process.pop("rlimits")
    command = ["prlimit", "--nofile=64", ours.path, "run", "--bundle", bundle.save(), bundle.id]
    assert user.run(*command).check().stdout == "3000\n"


def job_profile(user, extra=""):
    return user.write("p.toml", f'[filesystem]\nread = ["/usr", "/lib", "/lib64", "/bin"]\n{extra}')


def test_a_jobs_generated_files_share_one_read_only_file_system_with_its_root(user):
    script = "stat -c %d / /etc/passwd /tmp; cat /proc/self/mountinfo >&2"
    result = user.sandlock("run", "-p", job_profile(user), "--", "sh", "-c", script).check()
    root, passwd, tmp = result.stdout.split()
    assert root == passwd != tmp
    [row] = [line.split() for line in result.stderr.splitlines() if line.split()[4] == "/"]
    assert row[-1].startswith("ro")


def test_a_jobs_generated_files_do_not_show_through_a_bind_of_the_host(user):
    profile = job_profile(user, 'mount = ["/host:/:ro"]')
    command = ["cat", "/proc/self/mountinfo"]
    table = mount_table(user.sandlock("run", "-p", profile, "--", *command).check().stdout)
    assert "/host/srv" in table
    assert not [point for point in table if point.startswith("/host/proc/tty")]
