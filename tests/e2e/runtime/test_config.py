"""What a config says of the process and its namespaces, and the configs that are refused."""

import json
import os
import resource
import shutil
import socket
from pathlib import Path

import pytest

from harness import SHARED, Bundle, assert_no_leaks, kernel, new_id, root_only, rootless_only

KILL, NET_BIND_SERVICE = 1 << 5, 1 << 10
KEEP_GROUPS = "run.oci.keep_original_groups"


def status_of(ours, bundle):
    bundle.process["args"] = ["cat", "/proc/self/status"]
    lines = ours.run(bundle).check().stdout.splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def output_of(ours, bundle, script):
    return ours.run(bundle.shell(script)).check().stdout.split()


def namespace(bundle, kind, path=None):
    others = [entry for entry in bundle.linux["namespaces"] if entry["type"] != kind]
    bundle.linux["namespaces"] = [*others, {"type": kind, "path": path}]


def map_many_ids(bundle):
    user = bundle.user
    ranges = [{"containerID": 1, "hostID": user.first_subid or 200000, "size": 2000}]
    for key, own in (("uidMappings", user.uid), ("gidMappings", user.gid)):
        bundle.linux[key] = [{"containerID": 0, "hostID": own or 199999, "size": 1}, *ranges]
    namespace(bundle, "user")


def test_the_process_has_the_configs_user_groups_and_umask(ours, bundle):
    map_many_ids(bundle)
    bundle.process["user"] = {"uid": 1000, "gid": 1001, "additionalGids": [5, 7], "umask": 0o27}
    status = status_of(ours, bundle)
    assert (status["Uid"], status["Gid"]) == (["1000"] * 4, ["1001"] * 4)
    assert (status["Groups"], status["Umask"]) == (["5", "7"], ["0027"])


@root_only
def test_the_callers_groups_are_dropped(ours, bundle):
    result = ours.run(bundle.shell("id -G"), extra_groups=[44, 45])
    assert result.check().stdout == "0\n"


@root_only
@pytest.mark.parametrize(("value", "groups"), [("1", "0 44 45\n"), ("0", "0 7\n")])
def test_the_callers_groups_are_kept_where_podman_asks(ours, bundle, value, groups):
    bundle.config["annotations"] = {KEEP_GROUPS: value}
    bundle.process["user"]["additionalGids"] = [7]
    caller = {"extra_groups": [44, 45]}
    assert ours.run(bundle.shell("id -G"), **caller).check().stdout == groups
    ours.start(bundle.shell("exec sleep 600"))
    assert ours("exec", bundle.id, "id", "-G", **caller).check().stdout == groups
    assert (KEEP_GROUPS in ours("exec", "-g", "8", bundle.id, "true").stderr) == (value == "1")


def test_a_profile_refuses_to_keep_the_callers_groups(ours, bundle, user):
    user.write(".config/sandlock/profiles/plain.toml")
    command = ["--profile=plain", "run", "-b", bundle.path, bundle.id]
    ours(*command).check()
    bundle.config["annotations"] = {KEEP_GROUPS: "1"}
    bundle.save()
    assert "keep-groups" in ours(*command).check(1).stderr


def test_ids_beyond_ones_own_need_a_subordinate_range(bob):
    bundle = Bundle(bob)
    map_many_ids(bundle)
    assert "/etc/subuid" in bob.sandlock("run", "-b", bundle.save(), bundle.id).check(1).stderr
    assert_no_leaks()


@root_only
@pytest.mark.parametrize("no_new_privileges", [False, True])
def test_a_user_has_just_the_ambient_capabilities_also_under_a_filter(
    ours, bundle, no_new_privileges
):
    both = ["CAP_KILL", "CAP_NET_BIND_SERVICE"]
    sets = dict.fromkeys(("bounding", "permitted", "effective", "inheritable"), both)
    bundle.process["capabilities"] = {**sets, "ambient": ["CAP_KILL"]}
    bundle.process.update(user={"uid": 1000, "gid": 1000}, noNewPrivileges=no_new_privileges)
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    status = status_of(ours, bundle)
    found = [int(status[f"Cap{name}"][0], 16) for name in ("Bnd", "Inh", "Prm", "Eff", "Amb")]
    assert found == [KILL | NET_BIND_SERVICE] * 2 + [KILL] * 3
    assert (status["NoNewPrivs"], status["Seccomp"]) == ([str(int(no_new_privileges))], ["2"])


@root_only
def test_a_created_container_has_given_back_the_capability_that_loaded_its_filter(ours, bundle):
    bundle.process.update(noNewPrivileges=False, capabilities=None)
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    ours.create(bundle).check()
    status = Path(f"/proc/{ours.state(bundle)['pid']}/status").read_text()
    assert f"CapPrm:\t{0:016x}" in status and "Seccomp:\t2" in status


def test_an_unknown_capability_is_a_warning(ours, bundle):
    bundle.process["capabilities"]["bounding"].append("CAP_FUTURE")
    assert (
        "warning: process.capabilities: cannot grant CAP_FUTURE" in ours.run(bundle).check().stderr
    )


def test_limits_and_priorities_are_set(ours, bundle):
    bundle.process.update(
        rlimits=[{"type": "RLIMIT_NOFILE", "soft": 20, "hard": 30}],
        oomScoreAdj=321,
        scheduler={"policy": "SCHED_BATCH", "nice": 7},
        ioPriority={"class": "IOPRIO_CLASS_BE", "priority": 6},
    )
    script = "ulimit -Sn; ulimit -Hn; cat /proc/1/oom_score_adj; cut -d' ' -f19,41 /proc/1/stat"
    assert output_of(ours, bundle, f"{script}; ionice -p 1") == (
        f"20 30 321 7 {os.SCHED_BATCH} best-effort: prio 6".split()
    )


def test_the_callers_oom_score_stays_unless_one_is_given(ours, bundle, user):
    bundle.shell("cat /proc/self/oom_score_adj").save()
    command = ["choom", "-n", "444", "--", ours.path, "run", "-b", bundle.path, bundle.id]
    assert user.run(*command).check().stdout == "444\n"


@rootless_only
def test_a_limit_above_the_callers_is_refused_with_the_most_that_can_be_had(ours, bundle):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 20, "hard": most + 1}]
    assert f"at most {most}" in ours.run(bundle).check(1).stderr


def test_the_personality_is_set(ours, bundle):
    bundle.linux["personality"] = {"domain": "LINUX32"}
    assert output_of(ours, bundle, "cat /proc/self/personality") == ["00000008"]


def test_the_memory_policy_is_set(ours, bundle):
    if not Path("/proc/self/numa_maps").exists():
        pytest.skip("this kernel is built without NUMA")
    bundle.linux["memoryPolicy"] = {"mode": "MPOL_INTERLEAVE", "nodes": "0"}
    assert output_of(ours, bundle, "cat /proc/self/numa_maps")[1] == "interleave:0"


def test_home_comes_from_the_containers_passwd_unless_it_is_given(ours, bundle):
    assert output_of(ours, bundle, "echo $HOME") == ["/root"]
    (bundle.rootfs / "etc/passwd").unlink()
    os.mkfifo(bundle.rootfs / "etc/passwd")
    assert output_of(ours, bundle, "echo $HOME") == ["/"]
    bundle.process.update(env=["HOME=/first", "A=1", "HOME=/last"], args=["env"])
    assert ours.run(bundle).check().stdout == "A=1\nHOME=/last\n"


def test_a_missing_working_directory_is_made(ours, bundle):
    bundle.process["cwd"] = "/new/folder"
    assert output_of(ours, bundle, "pwd") == ["/new/folder"]


@root_only
def test_a_user_can_open_the_output_pipe_by_name(ours, bundle):
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    assert output_of(ours, bundle, "echo hi > /dev/stdout") == ["hi"]


@pytest.mark.parametrize(
    ("program", "status", "words"),
    [
        ("nosuch", 127, "executable file not found in $PATH"),
        ("/no/such", 127, "no such file or directory"),
        ("/etc/passwd", 126, "permission denied"),
        ("/etc", 126, "permission denied"),
    ],
)
def test_create_tells_a_missing_program_from_one_that_cannot_be_executed(
    ours, bundle, program, status, words
):
    bundle.process["args"] = [program]
    assert words in ours.create(bundle).check(status).stderr
    assert_no_leaks()


def test_a_failure_of_execve_itself_reaches_start_and_run(ours, bundle, user):
    user.write(bundle.rootfs / "bin/script", "#!/no/such/interpreter\n", 0o755)
    bundle.process["args"] = ["script"]
    assert "interpreter" in ours.run(bundle).check(127).stderr
    ours.create(bundle).check()
    assert "interpreter" in ours("start", bundle.id).check(127).stderr
    assert ours.state(bundle)["status"] == "stopped"


def test_names_sysctls_and_the_loopback_are_the_containers_own(ours, bundle):
    before = Path("/proc/sys/net/ipv4/ip_default_ttl").read_text(), socket.gethostname()
    namespace(bundle, "network")
    bundle.config.update(hostname="host", domainname="domain")
    bundle.linux["sysctl"] = {"net.ipv4.ip_default_ttl": "33", "net/ipv4/conf/lo/forwarding": "1"}
    files = "kernel/hostname kernel/domainname net/ipv4/ip_default_ttl net/ipv4/conf/lo/forwarding"
    found = output_of(ours, bundle, f"cd /proc/sys; cat {files}; ip -o link show lo")
    assert found[:4] == ["host", "domain", "33", "1"] and "UP" in found[6]
    assert (Path("/proc/sys/net/ipv4/ip_default_ttl").read_text(), socket.gethostname()) == before


def test_a_time_namespace_has_its_offsets(ours, bundle):
    if not Path("/proc/self/ns/time").exists():
        pytest.skip("this kernel is built without time namespaces")
    namespace(bundle, "time")
    bundle.linux["timeOffsets"] = {"boottime": {"secs": 900_000_000, "nanosecs": 5}}
    assert float(output_of(ours, bundle, "cat /proc/uptime")[0]) > 900_000_000


@root_only
@pytest.mark.parametrize("listed", [False, True])
def test_a_namespace_is_new_if_it_is_listed_and_otherwise_the_runtimes(ours, bundle, listed):
    names = {"pid": "pid", "network": "net", "ipc": "ipc", "uts": "uts", "cgroup": "cgroup"}
    bundle.linux["namespaces"] = [{"type": kind} for kind in ["mount", *(names if listed else ())]]
    del bundle.config["hostname"]
    script = "".join(f"readlink /proc/self/ns/{name};" for name in names.values())
    outside = {os.readlink(f"/proc/thread-self/ns/{name}") for name in names.values()}
    assert len(outside & set(output_of(ours, bundle, script))) == (0 if listed else len(names))


def test_namespaces_are_joined_by_path(ours, bundle, user):
    names = {"pid": "pid", "network": "net", "ipc": "ipc", "uts": "uts"}
    names |= {} if user.is_root else {"user": "user"}
    namespace(bundle, "network")
    pid = ours.start(bundle.shell("exec sleep 600"))
    guest = Bundle(user)
    for kind, name in names.items():
        namespace(guest, kind, f"/proc/{pid}/ns/{name}")
    script = "".join(f"readlink /proc/self/ns/{name};" for name in names.values())
    expected = [os.readlink(f"/proc/{pid}/ns/{name}") for name in names.values()]
    assert output_of(ours, guest, script) == expected


@root_only
def test_a_new_user_namespace_can_have_a_network_that_was_made_outside(ours, bundle, user):
    with kernel.new_namespace("net"):
        network = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    map_many_ids(bundle)
    namespace(bundle, "network", f"/proc/{os.getpid()}/fd/{network}")
    bundle.config["mounts"] = [m for m in bundle.config["mounts"] if "/sys" not in m["destination"]]
    found = output_of(ours, bundle, "readlink /proc/self/ns/net")
    assert found == [f"net:[{os.fstat(network).st_ino}]"]
    os.close(network)


@root_only
def test_a_path_to_the_wrong_or_the_hosts_namespace_is_refused(ours, bundle):
    namespace(bundle, "uts", "/proc/self/ns/ipc")
    assert "not a uts namespace" in ours.run(bundle).check(1).stderr
    namespace(bundle, "uts", "/proc/self/ns/uts")
    bundle.config["hostname"] = socket.gethostname()
    assert "the host's uts namespace" in ours.run(bundle).check(1).stderr
    del bundle.config["hostname"]
    ours.run(bundle).check()


@root_only
def test_a_network_device_moves_in_with_its_addresses(ours, bundle, user):
    bundle.linux["netDevices"] = {"left": {"name": "eth%d"}}
    with kernel.new_namespace("net"):
        assert "no interface left" in ours.run(bundle).check(1).stderr
        user.run("ip", "link", "add", "left", "type", "veth", "peer", "name", "right").check()
        user.run("ip", "address", "add", "192.0.2.1/24", "dev", "left").check()
        shown = " ".join(output_of(ours, bundle, "ip address show eth0"))
    assert "192.0.2.1/24" in shown and ",UP" in shown


@root_only
def test_a_network_device_takes_a_free_name_and_stays_after_delete(ours, bundle, user):
    def ip(words):
        return user.run("ip", *words.split()).check().stdout

    with kernel.new_namespace("net"):
        ip("netns add kept")
        ip("link add left mtu 1300 type veth peer name eth0 netns kept")
        namespace(bundle, "network", "/run/netns/kept")
        bundle.linux["netDevices"] = {"left": {"name": "eth0"}}
        assert "has an interface eth0 already" in ours.run(bundle).check(1).stderr
        bundle.linux["netDevices"] = {"left": {"name": "eth%d"}}
        ours.run(bundle).check()
        assert "mtu 1300" in ip("-n kept link show eth1") and "left" not in ip("link")
        ip("netns delete kept")


def test_the_container_has_a_session_keyring_of_its_own_unless_told_otherwise(ours, bundle):
    def keyrings(*flags):
        bundle.linux["maskedPaths"] = []
        keys = ours.run(bundle.shell("cat /proc/keys"), *flags).check().stdout
        return {line.split()[0] for line in keys.splitlines() if "_ses:" in line}

    kept = keyrings("--no-new-keyring")
    assert keyrings() - kept


def test_no_pivot_gives_the_same_root(ours, bundle):
    bundle.shell("ls /")
    assert ours.run(bundle, "--no-pivot").check().stdout == ours.run(bundle).check().stdout


def test_the_seccomp_listener_goes_to_its_agent_with_the_state(ours, bundle, user):
    path = user.home / "agent"
    bundle.linux["seccomp"] = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "listenerPath": str(path),
        "listenerMetadata": "hello",
        "syscalls": [{"names": ["mknodat"], "action": "SCMP_ACT_NOTIFY"}],
    }
    with socket.create_server(str(path), family=socket.AF_UNIX) as agent:
        user.own(path)
        pid = ours.start(bundle.shell("exec sleep 600"))
        with agent.accept()[0] as connection:
            text, [listener], *_ = socket.recv_fds(connection, 4096, 1)
            assert connection.recv(1) == b""
    assert "seccomp notify" in os.readlink(f"/proc/self/fd/{listener}")
    os.close(listener)
    sent = json.loads(text)
    assert (sent["fds"], sent["pid"], sent["metadata"]) == (["seccompFd"], pid, "hello")
    assert sent["state"]["id"] == bundle.id
    ours("delete", "--force", bundle.id).check()
    assert "linux.seccomp.listenerPath" in ours.create(bundle).check(1).stderr


@root_only
@pytest.mark.parametrize(
    ("key", "enabled"),
    [
        ("apparmorProfile", "/sys/kernel/security/apparmor"),
        ("selinuxLabel", "/sys/fs/selinux/load"),
    ],
)
def test_a_label_that_nothing_would_enforce_is_refused(ours, bundle, key, enabled):
    bundle.process[key] = "no-such-label"
    message = ours.run(bundle).check(1).stderr
    assert key in message or (Path(enabled).exists() and "no-such-label" in message)
    bundle.process[key] = ""
    ours.run(bundle).check()


@pytest.fixture
def apparmor_profile(root):
    """The name of a loaded profile that allows all but reading /etc/passwd."""
    parser = shutil.which("apparmor_parser")
    if not parser or not Path("/sys/kernel/security/apparmor").exists():
        pytest.skip("needs AppArmor and apparmor_parser, as in the virtual machine")
    name = new_id()
    rules = "file, capability, signal, unix, network, deny /etc/passwd r,"
    file = root.write("apparmor", f"profile {name} flags=(attach_disconnected) {{ {rules} }}")
    root.run(parser, "--skip-cache", "--add", file).check()
    yield name
    root.run(parser, "--skip-cache", "--remove", file).check()


@root_only
@pytest.mark.parametrize("init", [False, True])
def test_an_apparmor_profile_binds_the_program_and_exec(ours, bundle, apparmor_profile, init):
    script = "cat /proc/self/attr/current; cat /etc/passwd >/dev/null && echo read; true"
    bundle.config["annotations"] = {"io.sandlock.confinement": json.dumps({"init": init})}
    assert ours.run(bundle.shell(script)).check().stdout == "unconfined\nread\n"
    bundle.process["apparmorProfile"] = apparmor_profile
    confined = f"{apparmor_profile} (enforce)\n"
    assert ours.run(bundle).check().stdout == confined
    ours.start(bundle.shell("sleep 60"))
    assert ours("exec", bundle.id, "sh", "-c", script).check().stdout == confined


@root_only
def test_a_mount_label_needs_selinux(ours, bundle):
    if Path("/sys/fs/selinux/load").exists():
        pytest.skip("this machine has SELinux")
    bundle.linux["mountLabel"] = "system_u:object_r:container_file_t:s0"
    assert "linux.mountLabel" in ours.run(bundle).check(1).stderr


@root_only
@pytest.mark.parametrize(
    ("version", "status"),
    [("1.0.2-dev", 0), ("1.1.0-rc.3+a", 0), ("1.3", 1), ("1.x.0", 1), ("2.0.0", 1), (None, 1)],
)
def test_the_version_is_a_semantic_one_of_major_1(ours, bundle, version, status):
    bundle.config["ociVersion"] = version
    assert ("ociVersion" in ours.run(bundle).check(status).stderr) == bool(status)


@root_only
@pytest.mark.parametrize(
    ("field", "spoil"),
    [
        ("process", lambda bundle: bundle.config.pop("process")),
        ("process.args", lambda bundle: bundle.process.update(args=[])),
        ("process.cwd", lambda bundle: bundle.process.update(cwd="etc")),
        ("root.path", lambda bundle: bundle.config["root"].update(path="absent")),
        ("root.path", lambda bundle: bundle.config["root"].update(path="config.json")),
        ("mounts[7]", lambda bundle: bundle.mount("/v", "/etc", "bind", "idmap")),
    ],
)
def test_a_config_that_lacks_something_is_refused_by_that_field(ours, bundle, field, spoil):
    spoil(bundle)
    assert f" {field}: " in ours.create(bundle).check(1).stderr
    assert_no_leaks()


def test_null_and_unknown_fields_are_ignored(ours, bundle):
    bundle.config.update(hooks=None, annotations=None, future={"a": [1]})
    bundle.process.update(rlimits=None, user=None, scheduler=None, future=1)
    bundle.linux.update(seccomp=None, intelRdt=None, sysctl=None, future=True)
    assert ours.run(bundle).check().stderr == ""
    bundle.config["annotations"] = {"com.example.future": "", "org.opencontainers.future": "a"}
    assert ours.run(bundle).check().stderr == ""


@root_only
def test_an_unsupported_config_is_refused_before_anything_is_made(ours, bundle):
    bundle.linux["intelRdt"] = {"closID": "x"}
    assert "linux.intelRdt" in ours.create(bundle).check(1).stderr
    (bundle.path / "config.json").write_text('{"ociVersion": "1.0.2",\n "root": }')
    message = ours("create", "-b", bundle.path, bundle.id).check(1).stderr
    assert message.startswith(f"{bundle.path}/config.json:2:")
    assert_no_leaks()


@root_only
def test_the_specs_bad_configs_are_refused(ours, bundle):
    samples = sorted((SHARED / "runtime-spec/schema/test/config/bad").glob("*.json"))
    if not samples:
        pytest.skip(f"the samples of the OCI runtime-spec are not in {SHARED}")
    for sample in samples:
        assert ours("create", "-b", bundle.path, "--config", sample, bundle.id).check(1).stderr
    assert_no_leaks()
