"""[network] in jobs and converted bundles. All traffic stays in namespaces that the tests make."""

import contextlib
import json
import os
import resource
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import (
    ALICE,
    INSTALLED,
    SANDLOCK,
    SCRATCH,
    Runtime,
    kernel,
    probe,
    root_only,
    rootless_only,
    scaled,
    wait_until,
)
from harness.entry_points import write_profile
from harness.network import (
    DEAD,
    HOST,
    HOST6,
    METADATA,
    METADATA6,
    MIRROR,
    NAMES,
    OTHER,
    OTHER6,
    OTHER_NAT64,
    REGISTRY,
    REGISTRY6,
    assert_reaches,
    assert_real_clients_reach_only_the_registry,
    bound,
    helpers,
    ip,
    reach,
    rules,
    start_paused,
    through,
)

PYTHON = "/usr/bin/python3"
PAUSE = ("pause", "-", 0)


def from_host(*actions):
    return ALICE.run(*reach(*actions)).check().stdout.splitlines()


def inspect(user, name):
    return json.loads(user.sandlock("inspect", name).check().stdout)


def test_every_entry_point_reaches_what_is_allowed_and_nothing_else(entry_point):
    allow = ["registry.test:7", f"udp://{MIRROR}:9", f"icmp://{REGISTRY}", f"icmp://{REGISTRY6}"]
    expected = {
        ("tcp", "registry.test", 7): True,
        ("udp", "registry.test", 7): True,
        ("tcp", REGISTRY6, 7): True,
        ("udp", REGISTRY6, 7): True,
        ("udp", MIRROR, 9): True,
        ("ping", REGISTRY, 0): True,
        ("ping", REGISTRY6, 0): True,
        ("tcp", "registry.test", 9): False,
        ("udp", "registry.test", 9): False,
        ("tcp", MIRROR, 9): False,
        ("ping", MIRROR, 0): False,
        ("tcp", "other.test", 7): False,
        ("tcp", OTHER, 7): False,
        ("tcp", OTHER6, 7): False,
        ("udp", OTHER6, 7): False,
    }
    assert set(from_host(*expected)) == {"ok"}
    assert_reaches(through(entry_point, rules(allow=allow)), expected)


@pytest.mark.parametrize("entry_point", ["job", "crun-conda"], indirect=True)
def test_curl_git_node_and_python_reach_the_allowed_host_and_port_alone(entry_point, internet):
    profile = write_profile(read=[internet.folder], network={"allow": ["registry.test:443"]})
    assert_real_clients_reach_only_the_registry(through(entry_point, profile), internet)


def test_a_denied_address_is_denied_in_every_family_protocol_and_spelling(job):
    spellings = [OTHER, f"::ffff:{OTHER}", "0xcb007114", "3405803796", OTHER_NAT64, OTHER6]
    tries = [(way, host, 7) for way in ("tcp", "udp") for host in spellings]
    tries += [("ping", OTHER, 0), ("ping", OTHER6, 0), ("tcp", "other.test", 7)]
    assert_reaches(through(job, rules(deny=[MIRROR])), dict.fromkeys(tries, True))
    denying = rules(deny=[f"::ffff:{OTHER}", "2001:DB8:2:0::20/124"])
    assert_reaches(
        through(job, denying), {**dict.fromkeys(tries, False), ("tcp", "registry.test", 7): True}
    )


@rootless_only
def test_deny_wins_over_names_and_overlapping_ranges(job):
    profile = rules(
        allow=["203.0.113.0/24", "203.0.113.0/28:7", "other.test", "tcp://[2001:db8::/32]:7"],
        deny=[f"{OTHER}/31:9", f"udp://{MIRROR}"],
    )
    expected = {
        ("tcp", OTHER, 7): True,
        ("tcp", OTHER, 9): False,
        ("tcp", MIRROR, 9): True,
        ("udp", MIRROR, 7): False,
        ("tcp", REGISTRY6, 7): True,
        ("tcp", REGISTRY6, 9): False,
        ("ping", REGISTRY, 0): False,
    }
    assert_reaches(through(job, profile), expected)


@rootless_only
def test_the_deny_flag_and_an_empty_allow_open_nothing(job):
    def with_flags(profile, *flags):
        return lambda *command: ALICE.sandlock("run", "-p", profile, *flags, "--", *command)

    tries = [("tcp", REGISTRY, 7), ("tcp", OTHER, 7)]
    for runner in (
        with_flags(rules(), "--net-deny", OTHER),
        through(job, rules(allow=[], deny=[OTHER])),
    ):
        assert_reaches(runner, dict.fromkeys(tries, False))
    both = with_flags(rules(), "--net-allow", "*", "--net-deny", OTHER)
    assert_reaches(both, dict(zip(tries, [True, False], strict=True)))


@rootless_only
def test_inspect_does_not_turn_the_deny_flag_into_a_lone_deny(job):
    with start_paused(ALICE, rules(), PAUSE, flags=["--name=a", "--net-deny", OTHER]) as child:
        again = ALICE.write("again.toml", ALICE.sandlock("inspect", "a", "--toml").check().stdout)
        child.communicate("\n")
    assert OTHER in again.read_text()
    assert_reaches(through(job, again), {("tcp", REGISTRY, 7): False})


@rootless_only
def test_the_allow_flag_adds_to_a_lone_deny(job, internet):
    internet.echo("127.0.0.1", 7)
    profile, flags = rules(deny=[OTHER]), ["--net-allow", "localhost:7", "--net-allow=other.test"]
    with start_paused(ALICE, profile, PAUSE, flags=["--name=a", *flags]) as child:
        again = ALICE.write("again.toml", ALICE.sandlock("inspect", "a", "--toml").check().stdout)
        child.communicate("\n")
    expected = {
        ("tcp", "127.0.0.1", 7): True,
        ("tcp", "registry.test", 7): True,
        ("ping", REGISTRY, 0): True,
        ("tcp", OTHER, 7): False,
    }
    assert_reaches(lambda *to: ALICE.sandlock("run", "-p", profile, *flags, "--", *to), expected)
    assert_reaches(through(job, again), expected)


@pytest.mark.parametrize("wide", [{"allow": ["*", ":7", "0.0.0.0/0", "::/0"]}, {"deny": [OTHER]}])
def test_wide_rules_leave_out_the_host_and_metadata(job, internet, wide):
    for address in ("127.0.0.1", "::1", HOST, HOST6):
        internet.echo(address, 7)
    places = ["127.0.0.1", "::1", HOST, HOST6, METADATA, METADATA6]
    tries = [(way, place, 7) for way in ("tcp", "udp") for place in places]
    assert set(from_host(*tries)) == {"ok"}
    closed = dict.fromkeys([*tries, ("bound", "127.0.0.1", 7), ("tcp", "192.0.0.1", 7)], False)
    assert_reaches(through(job, rules(**wide)), {**closed, ("bound", REGISTRY, 7): True})

    named = ["localhost:7", HOST, HOST6, "169.254.0.0/16:7", f"[{METADATA6}]:7"]
    assert_reaches(through(job, rules(allow=["*", *named])), dict.fromkeys(tries, True))


@rootless_only
def test_an_address_that_the_host_gets_later_is_left_out_too(user, internet):
    """The helper closes it when the kernel has told it, so the job tries until then."""
    script = f"""reach={probe("reach")}; $reach tcp {OTHER} 7; read line
        while answer=$($reach tcp 198.51.100.3 7); [ "$answer" = ok ]; do :; done; echo $answer"""
    command = [SANDLOCK, "run", "-p", rules(allow=["*"]), "--", "sh", "-c", script]
    with user.popen(*command, stdin=subprocess.PIPE) as child:
        assert child.stdout.readline() == "ok\n"
        ip("address add 198.51.100.3/24 dev uplink")
        internet.echo("198.51.100.3", 7)
        assert from_host(("tcp", "198.51.100.3", 7)) == ["ok"]
        assert child.communicate("\n", scaled(5))[0] == "ECONNREFUSED\n"


@rootless_only
def test_the_hosts_abstract_sockets_stay_out_of_reach(job):
    script = "import socket; print(socket.socket(socket.AF_UNIX).connect_ex('\\0agent'))"
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind("\0agent")
        agent.listen()
        assert ALICE.run(PYTHON, "-c", script).stdout == "0\n"
        assert job.run(rules(allow=["*", "localhost"]), PYTHON, "-c", script).stdout == "111\n"


def test_localhost_reaches_that_port_of_the_host_and_no_other(job, internet):
    internet.echo("127.0.0.1", 5432, 5433, 5434)
    internet.echo("::1", 5435)
    expected = {
        ("tcp", "localhost", 5432): True,
        ("udp", "127.0.0.1", 5432): True,
        ("tcp", "127.0.0.1", 5435): True,
        ("tcp", "127.0.0.1", 5433): False,
        ("udp", "127.0.0.1", 5433): False,
        ("tcp", "127.0.0.1", 5434): False,
        ("tcp", REGISTRY, 7): False,
    }
    listed = rules(allow=["localhost:5432,5434,5435"], deny=["*:5434"])
    assert_reaches(through(job, listed), expected)
    assert_reaches(through(job, rules(allow=["localhost"], deny=["127.0.0.1:5433,5434"])), expected)


@rootless_only
def test_a_host_with_no_route_out_still_serves_its_own_ports(job, internet):
    with kernel.new_namespace("net"):
        ip("link set lo up")
        internet.echo("127.0.0.1", 5432)
        tries = [("tcp", "127.0.0.1", 5432), ("udp", "127.0.0.1", 5432)]
        assert_reaches(through(job, rules(allow=["localhost:5432"])), dict.fromkeys(tries, True))


@rootless_only
def test_a_name_has_all_its_addresses_even_without_a_grant_of_etc(user):
    grants = [word for path in ("/usr", "/lib", "/lib64", INSTALLED) for word in ("-r", path)]
    tries = [("lookup", "several.test", 0), ("tcp", "several.test", 7), ("tcp", MIRROR, 7)]
    result = user.sandlock("run", *grants, "--net-allow", "Several.Test.", "--", *reach(*tries))
    lookup, *connections = result.check().stdout.splitlines()
    assert set(lookup.split()) == {"ok", REGISTRY, MIRROR, DEAD}
    assert connections == ["ok", "ok"]


def test_rules_that_only_name_hosts_let_no_dns_query_out(job, internet):
    tries = [("lookup", "secret.other.test", 0), ("udp", HOST, 53), ("tcp", HOST, 53)]
    expected = {**dict.fromkeys(tries, False), ("tcp", "registry.test", 7): True}
    assert_reaches(through(job, rules(allow=["registry.test"])), expected)
    assert internet.queries() == {"registry.test"}
    job.run(rules(allow=[":7"]), *reach(tries[0])).check()
    assert "secret.other.test" in internet.queries()


@rootless_only
def test_dns_works_through_the_hosts_loopback_where_any_address_is_allowed(job):
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.53\nsearch test\n")
    tries = [("tcp", "other", 7), ("lookup", "large.test", 0), ("tcp", "other.test", 9)]
    short, large, closed = job.run(rules(allow=["tcp://:7"]), *reach(*tries)).stdout.splitlines()
    assert (short, closed) == ("ok", "ECONNREFUSED")
    assert set(large.split()) == {"ok", *NAMES["large.test"]}
    assert_reaches(through(job, rules(deny=["*:53"])), {("lookup", "other.test", 0): False})


@rootless_only
def test_a_name_opens_neither_the_loopback_nor_metadata(job, internet):
    internet.echo("127.0.0.1", 7)
    expected = {
        ("tcp", "127.0.0.1", 7): False,
        ("tcp", METADATA, 7): False,
        ("tcp", MIRROR, 7): True,
    }
    assert_reaches(through(job, rules(allow=["rebound.test"])), expected)
    found = job.run(rules(allow=["rebound.test"]), *reach(("lookup", "rebound.test", 0)))
    assert found.stdout == f"ok {MIRROR}\n"
    internet.echo(HOST, 7)
    closed = dict.fromkeys([("tcp", "inward.test", 7), ("tcp", "own.test", 7)], False)
    assert from_host(*closed) == ["ok", "ok"]
    assert_reaches(through(job, rules(allow=["inward.test", "*.test"])), closed)
    warning = ALICE.sandlock("check", rules(allow=["inward.test"])).check().stderr
    assert "inward.test resolves to 127.0.0.1" in warning


@rootless_only
def test_a_long_job_follows_a_name_that_moves(user, internet):
    script = f"""reach={probe("reach")}; $reach tcp registry.test 7 tcp {MIRROR} 7; read line
        $reach lookup registry.test 0 tcp registry.test 7"""
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test:7"]), "--", "sh", "-c", script]
    with user.popen(*command, stdin=subprocess.PIPE) as child:
        assert [child.stdout.readline() for _ in range(2)] == ["ok\n", "ECONNREFUSED\n"]
        internet.set_names({"registry.test": [MIRROR]})
        assert child.communicate("\n", scaled(30))[0] == f"ok {MIRROR}\nok\n"


@rootless_only
def test_a_failed_job_says_what_was_blocked_and_each_rule_then_works(user):
    tries = [("tcp", "registry.test", 9), ("udp", OTHER6, 7), ("ping", MIRROR, 0)]
    tries += [("lookup", "other.test", 0), ("tcp", OTHER, 7)]
    profile = rules(allow=["registry.test:7"], deny=[OTHER])
    command = ["--", "sh", "-c", '"$@"; exit $0']

    report = user.home / "report.json"
    failing = ["--report", report, *command, 3, *reach(*tries)]
    said = user.sandlock("run", "-p", profile, *failing).check(3).stderr
    suggested = {line.split('"')[1] for line in said.splitlines() if '"' in line}
    assert suggested == {
        "tcp://registry.test:9",
        f"udp://[{OTHER6}]:7",
        f"icmp://{MIRROR}",
        "other.test:443",
    }
    assert f"blocked tcp://{OTHER}:7, which network.deny covers" in said
    blocked = json.loads(report.read_text())["blocked"]
    assert {entry.get("rule") for entry in blocked} == {*suggested, None}

    flags = [word for rule in suggested for word in ("--net-allow", rule)]
    result = user.sandlock("run", "-p", profile, *flags, *command, 0, *reach(*tries)).check()
    assert [line[:2] for line in result.stdout.splitlines()] == ["ok"] * 4 + ["EC"]
    assert result.stderr == ""


@root_only
def test_a_job_can_change_neither_its_filter_nor_its_names(job):
    script = f"""ip link set lo down || echo link; echo x >>/etc/hosts || echo hosts
        iptables-nft -A OUTPUT -j ACCEPT || echo filter
        {probe("reach")} tcp {OTHER} 7 tcp registry.test 7"""
    result = job.run(rules(allow=["registry.test"]), "sh", "-c", script)
    assert result.stdout.split() == ["link", "hosts", "filter", "ECONNREFUSED", "ok"]


@pytest.mark.parametrize("beside", ["ids", "workdir", "chroot"])
def test_rules_hold_beside_keys_that_change_the_namespaces(job, beside):
    folder = job.user.mkdir("folder")
    shown = [f"{path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", INSTALLED)]
    keys = {
        "ids": {"program": {"uid": 7, "gid": 8}},
        "workdir": {"config": {"workdir": folder}},
        "chroot": {"chroot": folder, "mount": shown},
    }
    profile = write_profile(network={"allow": ["registry.test"]}, **keys[beside])
    expected = {("tcp", "registry.test", 7): True, ("tcp", OTHER, 7): False}
    assert_reaches(through(job, profile), expected)


@root_only
@pytest.mark.parametrize("entry_point", ["runc-conda"], indirect=True)
def test_the_hook_loads_no_filter_into_the_hosts_network(entry_point):
    bundle = entry_point.convert(rules(allow=[REGISTRY]), "true")
    config = json.loads((bundle / "config.json").read_text())
    config["linux"]["namespaces"].remove({"type": "network"})
    del config["linux"]["sysctl"]
    (bundle / "config.json").write_text(json.dumps(config))
    assert (
        "shares the host's network"
        in Runtime(entry_point.name, entry_point.user).run(bundle).check(1).stderr
    )
    assert from_host(("tcp", OTHER, 7)) == ["ok"]


@rootless_only
def test_ten_thousand_rules_hold(job):
    many = [f"10.{number // 250}.{number % 250}.1:{number + 1}" for number in range(10_000)]
    expected = {("tcp", REGISTRY, 7): True, ("udp", MIRROR, 9): True, ("tcp", OTHER, 7): False}
    assert_reaches(through(job, rules(allow=[f"{REGISTRY}:7", *many, f"{MIRROR}:9"])), expected)


def test_a_server_is_reachable_on_its_allowed_ports_only(user, internet):
    servers = [("serve", "0.0.0.0", port) for port in (8000, 8001, 8002, 8003)]
    profile = rules(allow=["*"], allow_bind=[0, 8000, "8002-8003,8004"], deny_bind=[8003])
    with start_paused(user, profile, *servers, ("serve", "::1", 8004), PAUSE) as child:
        expected = {("tcp", "127.0.0.1", port): port % 2 == 0 for port in range(8000, 8005)}
        assert_reaches(
            ALICE.run, {**expected, ("tcp", "::1", 8000): True, ("tcp", HOST, 8000): False}
        )
        with internet.far_side():
            assert from_host(("tcp", HOST, 8000)) == ["ECONNREFUSED"]
        child.communicate("\n")


@rootless_only
def test_a_star_follows_the_servers_that_a_job_starts(user):
    servers = [("serve", "127.0.0.1", port) for port in (9001, 9000)]
    with start_paused(user, rules(allow_bind=["*"], deny_bind=[9001]), *servers, PAUSE) as child:
        wait_until(lambda: from_host(("tcp", "127.0.0.1", 9000)) == ["ok"], "the port")
        assert_reaches(ALICE.run, {("tcp", "127.0.0.1", 9001): False, ("tcp", HOST, 9000): False})
        child.communicate("\n")


def test_a_star_does_not_publish_the_jobs_resolver(user):
    profile = rules(allow=[REGISTRY], allow_bind=["*"], port_remap=True)
    servers = [("serve", "127.0.0.1", 9000), ("serve", "0.0.0.0", 9001), ("serve", "::1", 9002)]
    servers += [("serve", "::", 9003), ("serve", "::ffff:127.0.0.1", 9004)]
    with start_paused(user, profile, *servers, PAUSE, flags=["--name=star"]) as child:

        def published():
            return {entry["job"] for entry in inspect(user, "star")["ports"]}

        wanted = {port for _, _, port in servers}
        wait_until(lambda: wanted <= published(), "every port")
        assert published() == wanted
        child.communicate("\n")


def test_localhost_takes_no_port_for_a_server_that_it_cannot_reach(job, internet):
    internet.echo(HOST, 5432)
    internet.echo("127.0.0.1", 5433)
    expected = {("serve", "127.0.0.1", 5432): True, ("tcp", "127.0.0.1", 5433): True}
    assert_reaches(through(job, rules(allow=["localhost"])), expected)


def test_a_blocked_lookup_is_listed_unless_it_is_a_reverse_one(alice):
    tries = [("lookup", name, 0) for name in ("www.arpa.test", "10.113.0.203.in-addr.arpa")]
    command = ["sh", "-c", '"$@"; exit 3', "sh", *reach(*tries)]
    said = alice.sandlock("run", "-p", rules(allow=[REGISTRY]), "--", *command).check(3).stderr
    assert "www.arpa.test:443" in said and "in-addr" not in said


def test_two_jobs_share_a_port_with_port_remap(user):
    profile, server = rules(allow_bind=[8080]), [("serve", "127.0.0.1", 8080), PAUSE]
    with start_paused(user, profile, *server, flags=["--name=first"]) as first:
        refusal = user.sandlock("run", "-p", profile, "--", "true").check(125).stderr
        assert refusal.startswith(f"{profile}:2:") and "8080" in refusal and "port_remap" in refusal

        with start_paused(
            user, profile, *server, flags=["--name=second", "--port-remap"]
        ) as second:
            assert inspect(user, "first")["ports"] == [{"job": 8080, "host": 8080}]
            [remapped] = inspect(user, "second")["ports"]
            tries = [("tcp", "127.0.0.1", port) for port in (8080, remapped["host"])]
            assert from_host(*tries) == ["ok", "ok"]
            first.communicate("\n")
            assert from_host(*tries) == ["ECONNREFUSED", "ok"]
            second.communicate("\n")


@rootless_only
@pytest.mark.parametrize("address", [OTHER, "127.0.0.1"])
def test_what_a_job_sends_just_before_it_exits_arrives(job, internet, address):
    size, received = 3_000_000, []
    with internet.far_side() if address == OTHER else contextlib.nullcontext():
        server = bound(address, 5000)

    def receive():
        with server.accept()[0] as client, client.makefile("rb") as stream:
            received.append(len(stream.read()))

    reader = threading.Thread(target=receive, daemon=True)
    reader.start()
    script = f"""import os, socket
socket.create_connection(("{address}", 5000)).sendall(bytes({size}))
os._exit(0)"""
    with server:
        job.run(rules(allow=[f"tcp://{address}:5000"]), PYTHON, "-c", script).check()
        reader.join(scaled(10))
    assert received == [size]


@root_only
def test_a_helper_out_of_descriptors_rests_and_then_serves_the_client(user):
    def ticks():
        return sum(map(int, Path(f"/proc/{helper}/stat").read_text().split()[13:15]))

    with start_paused(user, rules(allow_bind=[8080]), PAUSE) as child:
        helper = helpers()["netw"]
        limits = resource.prlimit(helper, resource.RLIMIT_NOFILE)
        resource.prlimit(helper, resource.RLIMIT_NOFILE, (3, limits[1]))
        with socket.create_connection(("127.0.0.1", 8080), scaled(5)) as client:
            before = ticks()
            time.sleep(1)
            spent = ticks() - before
            resource.prlimit(helper, resource.RLIMIT_NOFILE, limits)
            with pytest.raises(ConnectionResetError):  # as the job does not listen
                client.recv(1)
        child.communicate("\n")
    assert spent < 10


def test_a_slow_answer_over_ipv6_arrives_in_the_jobs_first_seconds(alice, internet):
    with internet.far_side():
        server = bound(REGISTRY6, 70)
    server.settimeout(scaled(30))
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test:70"]), "--"]
    with server, alice.popen(*command, *reach(("tcp", REGISTRY6, 70))) as job:
        with server.accept()[0] as client:
            asked = client.recv(100)
            time.sleep(1.5)
            client.sendall(asked)
        assert job.communicate()[0] == "ok\n"


def test_ipv6_works_through_an_uplink_with_no_link_local_address(user):
    """As a tunnel is."""
    ip("address flush dev uplink scope link")
    profile = rules(allow=[f"[{REGISTRY6}]:7"])
    expected = {("tcp", REGISTRY6, 7): True, ("udp", REGISTRY6, 7): True, ("tcp", OTHER6, 7): False}
    assert set(from_host(*expected)) == {"ok"}
    assert_reaches(lambda *command: user.sandlock("run", "-p", profile, "--", *command), expected)


@pytest.mark.parametrize("ending", ["exit", "launcher", "netw", "gate"])
def test_the_helpers_end_with_the_job_and_a_job_without_them_is_told(user, ending):
    actions = [("tcp", "registry.test", 7), PAUSE, ("tcp", REGISTRY, 7), ("udp", REGISTRY, 7)]
    with start_paused(user, rules(allow=["registry.test"], allow_bind=[8080]), *actions) as child:
        assert set(helpers()) == {"netw", "gate"}
        if ending != "exit":
            os.kill(child.pid if ending == "launcher" else helpers()[ending], signal.SIGKILL)
            wait_until(lambda: not helpers(), "the helpers to end")
        answers, errors = child.communicate("\n")
    if ending != "launcher":
        assert answers.split() == ["ok" if ending == "exit" else "ECONNREFUSED"] * 2
        assert ("the network gateway died" in errors) == (ending != "exit")
    user.sandlock("run", "-p", rules(allow_bind=[8080]), "--", "true").check()


@pytest.mark.parametrize("entry_point", ["crun-conda", "runc-debian"], indirect=True)
def test_the_helpers_end_with_a_converted_bundle(entry_point):
    assert_reaches(through(entry_point, rules(allow=[REGISTRY])), {("tcp", REGISTRY, 7): True})
    wait_until(lambda: not helpers(), "the helpers to end")


@rootless_only
def test_a_job_with_nothing_allowed_starts_no_helper(user):
    def programs(profile):
        log = user.write(SCRATCH / "trace")
        trace = ["strace", "-f", "-e", "trace=execve", "-o", log]
        user.run(*trace, SANDLOCK, "run", "-p", profile, "--", "true").check()
        return log.read_text()

    assert "sandlock-network" in programs(rules(allow_bind=[8080]))
    assert "sandlock-network" not in programs(rules(deny_bind=[80], port_remap=True))


@rootless_only
def test_a_converted_config_holds_names_and_no_addresses(user, internet):
    profile = rules(allow=["registry.test:443"])
    before = user.sandlock("convert", profile, "--", "true").check().stdout
    internet.set_names({"registry.test": [MIRROR]})
    assert user.sandlock("convert", profile, "--", "true").check().stdout == before


@rootless_only
@pytest.mark.parametrize(("command", "status"), [("run", 125), ("check", 1), ("convert", 1)])
def test_bad_input_is_explained_before_the_program_starts(user, command, status):
    def refusal(*allow):
        profile = rules(allow=list(allow))
        words = {"run": ["-p", profile, "--", "id"], "convert": [profile, "--", "id"]}
        result = user.sandlock(command, *words.get(command, [profile])).check(status)
        assert "uid=" not in result.stdout
        return result.stderr.replace(str(profile), "FILE")

    assert refusal("a:1", "a:0").startswith('FILE:2:17: network.allow: "a:0": "0" is no port')
    assert "as in *.example.com" in refusal("a*.test")
    assert "write localhost:PORT" in refusal("127.0.0.53:53")
    Path("/proc/sys/net/ipv4/ping_group_range").write_text("1 0")
    assert "ping_group_range" in refusal("icmp://*")


@pytest.mark.parametrize("entry_point", ["crun-conda", "runc-conda"], indirect=True)
def test_a_stock_runtime_shows_why_the_hook_failed(entry_point, internet):
    bundle = entry_point.convert(rules(allow_bind=[8080]), "echo", "started")
    internet.echo("127.0.0.1", 8080)
    result = Runtime(entry_point.name, entry_point.user).run(bundle)
    assert result.returncode != 0 and result.stdout == ""
    hidden = entry_point.name.startswith("crun") and not entry_point.user.is_root
    said = (bundle / "network.log").read_text() if hidden else result.stderr
    assert "listen on port 8080 of the host" in said
