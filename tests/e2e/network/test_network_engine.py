"""[network] under real podman. All traffic stays in namespaces that the tests make."""

import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from test_names import CASES, CLIENT

from harness import ALICE, IMAGE, INSTALLED, ROOT, SANDLOCK, SCRATCH, Podman, leaks, wait_until
from harness.engine import link_to_us
from harness.entry_points import profile_text
from harness.network import (
    HOST,
    METADATA,
    MIRROR,
    OTHER,
    REGISTRY,
    assert_reaches,
    assert_real_clients_reach_only_the_registry,
    helpers,
    make_tun_usable,
    python,
    reach,
)
from harness.podman import busybox_folder
from harness.site import SECRET

ONLY_THE_REGISTRY = {
    ("tcp", "registry.test", 7): True,
    ("udp", REGISTRY, 7): True,
    ("tcp", "registry.test", 9): False,
    ("tcp", OTHER, 7): False,
    ("udp", OTHER, 7): False,
    ("lookup", "other.test", 0): False,
}


@pytest.fixture(autouse=True)
def image(internet):
    """The image runs the host's programs, and asks a resolver that a container can reach."""
    for name in ("lib", "lib64"):
        (busybox_folder() / name).symlink_to(f"usr/{name}")
    make_tun_usable()
    Path("/etc/resolv.conf").write_text(f"nameserver {HOST}\n")


def store_profile(name, **network):
    Path(f"/etc/sandlock/profiles/{name}.toml").write_text(profile_text(network=network))


@dataclass
class Engine:
    podman: Podman
    hooked: bool

    def flags(self, network):
        store_profile("test", **network)
        rootless = "slirp4netns" if self.podman.name == "podman4" else "pasta"
        return [
            *("--annotation", "io.sandlock.profile=test", "--cap-drop", "NET_RAW,MKNOD"),
            *("--network", "bridge" if self.podman.user.is_root else rootless),
            *(f"--volume={path}:{path}:ro" for path in ("/usr", INSTALLED, SCRATCH / "internet")),
        ]

    def runner(self, *flags, **network):
        words = ["run", "--rm", *self.flags(network), *flags, IMAGE]
        return lambda *command: self.podman(*words, *command)

    def start(self, *flags, command=("sleep", 600), **network):
        self.podman("run", "-d", "--name=c", *self.flags(network), *flags, IMAGE, *command).check()
        return lambda *command: self.podman("exec", "c", *command)


def engines(*cases):
    return pytest.mark.parametrize("engine", cases, indirect=True, ids="-".join)


@pytest.fixture
def engine(request):
    name, user, way = request.param
    podman = Podman(name, {"root": ROOT, "alice": ALICE}[user])
    if way == "hook":
        podman.use("stock", hooks_dir=[f"{INSTALLED}/share/containers/oci/hooks.d"])
    return Engine(podman, way == "hook")


AS_ROOT, ROOTLESS = ("podman4", "root", "runtime"), ("podman5", "alice", "runtime")
BEHIND_THE_HOOK = ("podman5", "root", "hook"), ("podman4", "alice", "hook")


@engines(AS_ROOT, ROOTLESS, *BEHIND_THE_HOOK)
def test_a_container_and_its_exec_reach_only_what_is_allowed(engine, internet):
    assert_reaches(engine.runner(), dict.fromkeys(ONLY_THE_REGISTRY, True))
    assert_reaches(engine.runner(allow=["registry.test:7"]), ONLY_THE_REGISTRY)

    internet.set_names({"registry.test": [REGISTRY], "other.test": [OTHER]})
    execute = engine.start(allow=["registry.test:7,443"])
    assert_reaches(execute, ONLY_THE_REGISTRY)
    assert internet.queries() == {"registry.test"}
    assert_real_clients_reach_only_the_registry(execute, internet)
    engine.podman("rm", "--force", "--time=0", "c").check()
    wait_until(lambda: "sandlock-network" not in str(leaks.processes()), "the helper to end")


@engines(AS_ROOT, ROOTLESS, ("podman4", "root", "hook"), ("podman5", "alice", "hook"))
def test_a_wide_rule_keeps_dns_but_not_the_host_where_the_network_comes_late(engine, internet):
    internet.echo("0.0.0.0", 7)
    as_root = engine.podman.user.is_root
    if as_root and engine.hooked and engine.podman.major_version >= 5:
        pytest.skip("under podman 5, the hook refuses --uidmap")
    late = "--uidmap=0:100000:65536" if as_root else "--userns=keep-id"
    guarded = [("tcp", METADATA, 7), *[("tcp", HOST, 7), ("tcp", "10.88.0.1", 7)] * as_root]
    expected = {("tcp", "other.test", 7): True, ("tcp", MIRROR, 7): False}
    expected |= dict.fromkeys(guarded, False)
    assert_reaches(engine.runner(late, allow=["*", "registry.test"], deny=[MIRROR]), expected)
    assert_reaches(engine.runner(late), dict.fromkeys(expected, True))


@engines(AS_ROOT)
def test_an_annotation_only_narrows_and_an_empty_allow_closes_all(engine):
    tries = [("tcp", address, 7) for address in (REGISTRY, MIRROR, OTHER)]
    assert_reaches(engine.runner(allow=[]), dict.fromkeys(tries, False))
    store_profile("outer", allow=["registry.test", MIRROR])
    link = SCRATCH / "sandlock-oci@outer"
    link.symlink_to(SANDLOCK)
    engine.podman.use(link)
    narrowed = engine.runner(allow=["registry.test", OTHER])
    assert_reaches(narrowed, dict(zip(tries, [True, False, False], strict=True)))


@engines(AS_ROOT)
def test_only_allowed_listening_ports_are_reachable(engine):
    servers = reach(*(("serve", "0.0.0.0", port) for port in (80, 81, 82)))
    command = ["sh", "-c", '"$@" && touch /ready && sleep 600', "sh", *servers]
    execute = engine.start("--ip=10.88.0.9", command=command, allow_bind=["80-81"], deny_bind=[81])
    wait_until(lambda: execute("test", "-e", "/ready").returncode == 0, "the servers")
    assert_reaches(ROOT.run, {("tcp", "10.88.0.9", port): port == 80 for port in (80, 81, 82)})
    assert_reaches(execute, {("tcp", "127.0.0.1", 82): True, ("tcp", REGISTRY, 7): False})


@engines(AS_ROOT, ROOTLESS)
def test_a_shared_network_is_refused(engine):
    store_profile("test", allow=[REGISTRY])
    engine.podman("run", "-d", "--name=first", IMAGE, "sleep", 600).check()
    engine.podman("pod", "create", "--name=pod", "--share=net").check()
    for sharing in ["--network=host", "--network=container:first", *["--pod=pod"] * engine.hooked]:
        flags = ["--annotation", "io.sandlock.profile=test", sharing]
        result = engine.podman("run", "--rm", *flags, IMAGE, "echo", "started")
        assert "shares its network" in result.stderr and result.stdout == ""


@engines(AS_ROOT, BEHIND_THE_HOOK[0])
def test_no_process_keeps_the_capability_for_packet_sockets(engine):
    store_profile("test", allow=[REGISTRY])
    flags = ["--annotation", "io.sandlock.profile=test", "--cap-add=NET_RAW"]
    result = engine.podman("run", "--rm", *flags, IMAGE, "grep", "CapBnd", "/proc/self/status")
    if engine.hooked:
        assert result.returncode != 0
        assert "CAP_NET_RAW" in Path("/run/sandlock-oci/.hook.log").read_text()
    else:
        assert not int(result.check().stdout.split()[1], 16) & 1 << 13


@engines(AS_ROOT, ROOTLESS, *BEHIND_THE_HOOK)
def test_another_site_at_the_address_is_refused(engine, internet):
    internet.serve_web()
    result = engine.runner(allow=["*.test"], deny=["neighbour.test"])(
        *python(CLIENT, REGISTRY, *CASES)
    )
    assert result.check().stdout.split() == ["ok" if works else "reset" for works in CASES.values()]


@engines(AS_ROOT, BEHIND_THE_HOOK[0])
def test_names_are_those_of_the_containers_network(engine, internet):
    """The host's resolver knows none of them."""
    internet.echo("0.0.0.0", 7)
    server = [
        "sh",
        "-c",
        '"$@" && touch /ready && sleep 600',
        "sh",
        *reach(("serve", "0.0.0.0", 7)),
    ]
    execute = engine.start("--ip=10.88.0.9", command=server)
    wait_until(lambda: execute("test", "-e", "/ready").returncode == 0, "the server")
    internet.set_names({"db.dns.podman": ["10.88.0.9"], "cache.dns.podman": ["10.88.0.9"]})
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.99\n")

    flags = [f"--dns={HOST}", "--dns-search=dns.podman", f"--add-host=added:{OTHER}"]
    run = engine.runner(*flags, allow=["db:7", "host.containers.internal:7", "added:7"])
    expected = {("tcp", name, 7): True for name in ("db", "host.containers.internal", "added")}
    assert_reaches(run, {**expected, ("tcp", "cache", 7): False, ("tcp", "db", 9): False})
    assert internet.queries() == {"db.dns.podman"}
    for file in ("/etc/hosts", "/etc/resolv.conf"):
        assert "Read-only" in run("sh", "-c", f"echo {MIRROR} added >>{file}").stderr


@engines(AS_ROOT, ROOTLESS)
def test_a_restarted_container_keeps_its_rules_and_a_dead_gateway_opens_nothing(engine):
    execute = engine.start(allow=["registry.test:7", MIRROR])
    engine.podman("restart", "--time=0", "c").check()
    bound = {("bound", MIRROR, 7): True, ("bound", OTHER, 7): False}
    assert_reaches(execute, {**ONLY_THE_REGISTRY, **bound, ("ping", OTHER, 0): False})
    os.kill(helpers()["gate"], signal.SIGKILL)
    wait_until(lambda: not helpers(), "the helpers to end")
    assert_reaches(execute, {("tcp", REGISTRY, 7): False, ("tcp", OTHER, 7): False})
    assert "the network gateway died" in engine.podman("logs", "c").stderr


def run_under(engine, *command, flags=(), **keys):
    words = ["run", "--rm", *engine.flags({}), *flags, IMAGE, *command]
    Path("/etc/sandlock/profiles/test.toml").write_text(profile_text(**keys))
    return engine.podman(*words)


REQUESTS = """for request in "$@"; do curl -so /dev/null -w '%{http_code} ' $request; done; true"""


@engines(AS_ROOT, ROOTLESS, *BEHIND_THE_HOOK)
def test_http_rules_bind_a_container(engine, site):
    requests = ["https://registry.test", "-XPUT https://registry.test", f"http://{OTHER}/admin"]
    command = ["sh", "-c", REQUESTS, "sh", *requests, f"http://{OTHER}"]
    allowing = run_under(engine, *command, http={"allow": ["GET registry.test"]})
    assert allowing.check().stdout == "200 403 000 000 "
    denying = run_under(engine, *command, http={"deny": ["* */admin"]})
    assert denying.check().stdout == "200 200 403 200 "


@engines(AS_ROOT, ROOTLESS)
def test_a_credential_needs_a_profile_that_no_image_can_name(engine, site):
    secret = engine.podman.user.write("keys/token", SECRET, 0o600)
    keys = {
        "http": {"allow": ["GET registry.test"]},
        "credentials": {"a": {"from": f"file:{secret}", "auth": ["* registry.test bearer"]}},
    }
    assert "may only narrow" in run_under(engine, "true", **keys).stderr

    Path("/etc/sandlock/profiles/own.toml").write_text(profile_text(**keys))
    engine.podman.use(link_to_us("own"))
    maps = ["--uidmap=0:200000:2000"] if engine.podman.user.is_root else []
    execute = engine.start(f"--volume={secret.parent}:/keys", "--user=1000", *maps)
    assert execute("curl", "-sf", "https://registry.test").check().stdout == "served\n"
    assert site.seen()[0]["authorization"] == f"Bearer {SECRET}"
    assert SECRET not in engine.podman("exec", "-u0", "c", "sh", "-c", "cat /keys/*; env").stdout
    assert SECRET not in engine.podman("inspect", "c").check().stdout


@engines(AS_ROOT, ROOTLESS)
def test_a_pods_containers_share_one_gateway_and_one_ca(engine, site):
    podman = engine.podman
    flags = engine.flags({})
    network = [flags.pop(flags.index("--network") + i) for i in (1, 0)]
    podman("pod", "create", "--name=pod", "--network", network[0]).check()
    profile = Path("/etc/sandlock/profiles/test.toml")
    profile.write_text(profile_text(http={"allow": ["GET registry.test"]}))
    requests = ["https://registry.test", "-XPUT https://registry.test", f"http://{OTHER}"]
    run = ["run", "--rm", "--pod=pod", *flags, IMAGE, "sh", "-c", REQUESTS, "sh", *requests]
    for _ in range(2):
        assert podman(*run).check().stdout == "200 403 000 "
    assert sum(line.startswith("sandlock-http") for line in leaks.processes().values()) == 1

    profile.write_text(profile_text(http={"allow": ["* registry.test"]}))
    assert "bound by other rules" in podman(*run).stderr
    podman("pod", "restart", "pod").check()
    assert podman(*run).check().stdout == "200 200 000 "
    podman("pod", "rm", "--force", "--time=0", "pod").check()
    wait_until(lambda: "sandlock-network" not in str(leaks.processes()), "the helper to end")
    assert not list(Path("/run").glob("**/.pod-*"))


@engines(("podman5", "root", "runtime"), ("podman4", "alice", "runtime"))
def test_a_pods_gateway_keeps_no_conmon_of_a_container_that_has_ended(engine):
    podman = engine.podman
    flags = engine.flags({"allow": ["registry.test:7"]})
    network = [flags.pop(flags.index("--network") + i) for i in (1, 0)]
    podman("pod", "create", "--name=pod", "--network", network[0]).check()
    run = ["run", "--rm", "--pod=pod", *flags, IMAGE]
    assert_reaches(lambda *command: podman(*run, *command), ONLY_THE_REGISTRY)
    wait_until(lambda: str(leaks.processes()).count("bin/conmon ") == 1, "only the pause's conmon")
    podman("pod", "rm", "--force", "--time=0", "pod").check()
    wait_until(lambda: "sandlock-" not in str(leaks.processes()), "the pod's helpers to end")
    assert not list(Path("/run").glob("**/.pod-*"))


@engines(AS_ROOT, ROOTLESS)
def test_a_container_that_only_sees_a_pods_folder_has_no_hook_run_on_the_host(engine):
    podman = engine.podman
    flags = engine.flags({})
    podman("pod", "create", "--name=pod", "--network", flags[flags.index("--network") + 1]).check()
    podman("pod", "start", "pod").check()
    [folder] = Path("/run").glob("**/.pod-*")
    seen = podman.user.home / "seen"  # a hook makes the folder that it is told of
    volumes = [flag for flag in flags if flag.startswith("--volume")]
    hook = INSTALLED / "libexec/sandlock-oci/sandlock-network"
    words = [hook, json.dumps({"podFolder": str(seen), "check": True}), "[{}]"]
    result = podman(
        "run", "--rm", "--network=none", *volumes, f"--volume={folder}:{seen}:ro", IMAGE, *words
    )
    podman("pod", "rm", "--force", "--time=0", "pod").check()
    assert not seen.exists()
    assert "may write the pod's folder" in result.check(1).stderr


@engines(AS_ROOT, ROOTLESS)
def test_a_containers_destinations_are_learned_and_explained(engine, site):
    profile = engine.podman.user.mkdir(".config/sandlock/profiles") / "test.toml"
    flags = engine.flags({})
    fetch = ["run", "--rm", *flags[2:], IMAGE, "/bin/wget", "-qO/dev/null"]
    engine.podman(f"--runtime-flag=learn={profile}", *fetch, "http://registry.test/").check()
    assert 'allow = ["tcp://registry.test:80"]' in profile.read_text()
    fetch[2:2] = flags[:2]
    engine.podman(*fetch, "http://registry.test/").check()
    said = engine.podman("--runtime-flag=explain", *fetch, f"http://{OTHER}/").check(1).stderr
    assert f"blocked tcp://{OTHER}:80" in said
