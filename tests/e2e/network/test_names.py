"""A rule for a name opens that host alone. All traffic stays in namespaces that the tests make."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

from harness import ALICE, SOURCE, kernel, rootless_only
from harness.entry_points import write_profile
from harness.network import (
    HOST,
    MIRROR,
    OTHER,
    REGISTRY,
    REGISTRY6,
    assert_reaches,
    ip,
    python,
    reach,
    rules,
    start_paused,
    through,
)

PAUSE = ("pause", "-", 0)

CLIENT = """
import socket, ssl, sys, time
def connect(port):
    client = socket.create_connection((sys.argv[1], port), 20)
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return client
def send(client, data, step):
    for at in range(0, len(data), step):
        client.sendall(data[at : at + step])
        time.sleep(0.0002)
def request(host):
    return f"GET /hello HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n".encode()
def answer(client):
    text = b""
    while not text.endswith(b"hello\\n"):
        text += client.recv(999) or sys.exit("closed")
def http(*hosts, step=999):
    client = connect(80)
    for host in hosts:
        send(client, request(host), step)
        answer(client)
def tls(name, step=9999, version=ssl.TLSVersion.TLSv1_3):
    context = ssl._create_unverified_context()
    context.maximum_version = version
    client, received, sent = connect(443), ssl.MemoryBIO(), ssl.MemoryBIO()
    session = context.wrap_bio(received, sent, server_hostname=name)
    while not session.version():
        try:
            session.do_handshake()
        except ssl.SSLWantReadError:
            send(client, sent.read(), step)
            received.write(client.recv(9999) or sys.exit("closed"))
def raw(data, port=80):
    client = connect(port)
    client.sendall(data)
    client.recv(999) or sys.exit("closed")
socket.getaddrinfo("registry.test", 0)
for case in sys.argv[2:]:
    try:
        print(eval(case) or "ok")
    except ConnectionError:
        print("reset")
"""

CASES = {
    "http('registry.test', 'Registry.Test.:80')": True,
    "http('registry.test', step=1)": True,
    "tls('registry.test')": True,
    "tls('registry.test', step=7)": True,
    "tls('registry.test', version=ssl.TLSVersion.TLSv1_2)": True,
    "http('neighbour.test')": False,
    "http('neighbour.test', step=1)": False,
    "http('registry.test', 'neighbour.test')": False,
    "tls('neighbour.test')": False,
    "tls('neighbour.test', step=1)": False,
    "tls(None)": False,
    "raw(b'GET /hello\\r\\n')": False,
    "raw(b'GET /hello HTTP/1.0\\r\\n\\r\\n')": False,
    "raw(b'GET /hello HTTP/1.1\\nHost: neighbour.test\\n\\n')": False,
    "raw(request('registry.test').replace(b'/hello', b'http://neighbour.test/hello'))": False,
}


@pytest.mark.parametrize("address", [REGISTRY, REGISTRY6])
def test_another_site_at_the_address_is_refused(entry_point, internet, address):
    internet.serve_web()

    def answers(*allow):
        result = entry_point.run(rules(allow=list(allow)), *python(CLIENT, address, *CASES))
        return dict(zip(CASES, result.check().stdout.split(), strict=True))

    expected = {case: "ok" if works else "reset" for case, works in CASES.items()}
    assert answers("registry.test:80,443") == expected
    assert internet.served() == {"registry.test"}
    assert set(answers("registry.test", address).values()) == {"ok"}


@rootless_only
def test_the_name_in_a_second_client_hello_is_checked_too(job, internet):
    """The server takes only P-256, so it asks for one."""
    internet.serve_web()
    script = """if True:
        import socket, ssl, sys
        client, received, sent = socket.create_connection(("registry.test", 443)), *(
            ssl.MemoryBIO(), ssl.MemoryBIO())
        context = ssl._create_unverified_context()
        session = context.wrap_bio(received, sent, server_hostname="registry.test")
        for name in (b"registry.test", sys.argv[1].encode()):
            try:
                session.do_handshake()
            except ssl.SSLWantReadError:
                hello = sent.read()
                assert b"registry.test" in hello
                client.sendall(hello.replace(b"registry.test", name))
                received.write(client.recv(9999))"""
    profile = rules(allow=["registry.test"])
    job.run(profile, *python(script, "registry.test")).check()
    result = job.run(profile, *python(script, "elsewher.test")).check(1)
    assert "ConnectionResetError" in result.stderr and "tcp://elsewher.test:443" in result.stderr


def test_a_wildcard_opens_the_names_below_it_less_those_that_are_denied(entry_point, internet):
    internet.serve_web()
    run = through(
        entry_point, rules(allow=["*.cdn.test:80", "registry.test:80"], deny=["a.cdn.test"])
    )
    names = ["x.y.cdn.test", "X.Y.cdn.test.", "a.cdn.test", "cdn.test", "neighbour.test"]
    assert_reaches(run, {("lookup", name, 0): name in names[:2] for name in names})
    cases = [f"http({name!r})" for name in names]
    assert run(*python(CLIENT, REGISTRY, *cases)).stdout.split() == ["ok"] * 2 + ["reset"] * 3
    assert internet.queries() == {"x.y.cdn.test", "registry.test"}


@rootless_only
def test_a_name_cannot_be_denied_beside_a_rule_for_any_address(job):
    for profile in (rules(deny=["a.test"]), rules(allow=[":443"], deny=["*.a.test"])):
        assert "would get round that" in job.run(profile, "true").check(125).stderr


@rootless_only
def test_a_name_is_looked_up_when_it_is_used_and_one_that_is_down_stops_nothing(job, internet):
    profile = rules(allow=["nowhere.test", "other.test", "registry.test"])
    assert_reaches(through(job, profile), {("tcp", "registry.test", 7): True})
    assert internet.queries() == {"registry.test"}
    assert "nowhere.test does not resolve" in ALICE.sandlock("check", profile).check().stderr


@rootless_only
def test_quic_needs_a_rule_that_says_udp(job, internet):
    with internet.far_side():
        internet.echo(REGISTRY, 443)
    for rule, works in (("registry.test", False), ("udp://registry.test:443", True)):
        assert_reaches(through(job, rules(allow=[rule])), {("udp", "registry.test", 443): works})


def test_names_go_on_resolving_when_the_host_saves_its_files_or_changes_its_resolver(user):
    def save(path, text):
        Path(f"{path}.new").write_text(text)
        os.replace(f"{path}.new", path)

    actions = [("tcp", "registry.test", 7), PAUSE, ("tcp", "other.test", 7), ("tcp", "late", 7)]
    with start_paused(user, rules(allow=["*.test", "late"]), *actions) as child:
        ip("route add prohibit 127.0.0.53 table local")
        save("/etc/resolv.conf", f"nameserver {HOST}\n")
        save("/etc/hosts", f"127.0.0.1 localhost\n{MIRROR} late\n")
        assert child.communicate("\n")[0] == "ok\nok\n"


@rootless_only
def test_a_name_of_the_hosts_file_opens_its_address_for_that_name(job, internet):
    internet.serve_web()
    Path("/etc/hosts").write_text(f"127.0.0.1 localhost\n{MIRROR} one.test two.test\n")
    run = through(job, rules(allow=["two.test"]))
    assert (
        run(
            *python(
                CLIENT.replace("registry", "two"),
                "two.test",
                "http('two.test')",
                "http('one.test')",
            )
        ).stdout
        == "ok\nreset\n"
    )


def report_of(user, profile, *command, flags=()):
    file = user.home / "report.json"
    result = user.sandlock("run", "-p", profile, "--report", file, *flags, "--", *command).check()
    report = json.loads(file.read_text())
    jsonschema.validate(report, json.loads((SOURCE / "schemas/report.schema.json").read_text()))
    return result, *(
        {e.pop("destination"): e for e in report[key]} for key in ("allowed", "blocked")
    )


def test_the_report_has_each_destination_by_name_with_counts_and_bytes(user, internet):
    internet.serve_web()
    actions = [("tcp", "six.test", 7)] * 2 + [("udp", "six.test", 7), ("tcp", "six.test", 9)]
    _, allowed, blocked = report_of(user, rules(allow=["six.test:7"]), *reach(*actions))
    assert allowed == {
        "tcp://six.test:7": {"count": 2, "sent_bytes": 32, "received_bytes": 32},
        "udp://six.test:7": {"count": 1, "sent_bytes": 16, "received_bytes": 16},
    }
    assert blocked == {"tcp://six.test:9": {"rule": "tcp://six.test:9", "count": 1}}

    command = python(CLIENT, REGISTRY, "tls('neighbour.test')", "tls(None)")
    _, allowed, blocked = report_of(user, rules(allow=["registry.test"]), *command)
    assert not allowed and blocked["tcp://neighbour.test:443"]["rule"] == "tcp://neighbour.test:443"
    assert blocked["tcp://registry.test:443"]["rule"] == f"tcp://{REGISTRY}:443"


@rootless_only
def test_the_report_keeps_what_a_connection_carried_before_it_was_refused(user, internet):
    internet.serve_web()
    command = python(CLIENT, REGISTRY, "http('registry.test', 'no name')")
    _, allowed, blocked = report_of(user, rules(allow=["registry.test"]), *command)
    assert blocked["tcp://registry.test:80"]["count"] == 1
    assert allowed["tcp://registry.test:80"]["sent_bytes"] == 44


def test_a_job_with_no_rule_has_a_record_and_explain_shows_it(user, internet):
    tries = [("tcp", OTHER, 7), ("lookup", "other.test", 0), ("tcp", "127.0.0.1", 5432)]
    result, allowed, blocked = report_of(user, rules(), *reach(*tries), flags=["--explain"])
    assert result.stdout.split() == ["ECONNREFUSED", "unknown", "ECONNREFUSED"]
    wanted = {f"tcp://{OTHER}:7", "other.test:443", "tcp://localhost:5432"}
    assert not allowed and {entry["rule"] for entry in blocked.values()} == wanted
    assert all(f'add "{rule}"' in result.stderr for rule in wanted) and not internet.queries()


def test_an_audit_lets_through_what_a_star_would_and_its_rules_then_do(user, internet):
    internet.serve_web()
    internet.echo(HOST, 7)
    script = '"$@"; curl -sf http://a.cdn.test/hello; curl -sf http://cdn.test/hello'
    tries = [("tcp", "other.test", 7), ("udp", MIRROR, 9), ("tcp", "registry.test", 9)]
    command = ["sh", "-c", script, "sh", *reach(*tries, ("tcp", HOST, 7), ("tcp", MIRROR, 7))]
    profile = rules(allow=["registry.test:9"], deny=[f"{MIRROR}:7"])
    result = user.sandlock("run", "-p", profile, "--net-audit", "--", *command).check()
    assert result.stdout.split() == ["ok"] * 3 + ["ECONNREFUSED"] * 2 + ["hello"] * 2
    lines = result.stderr[result.stderr.index("[network]") :]
    assert lines.split('"')[1::2] == [
        "tcp://a.cdn.test:80",
        "tcp://cdn.test:80",
        "tcp://other.test:7",
        f"udp://{MIRROR}:9",
    ]
    again = user.sandlock("run", "-p", profile, "-p", "-", "--", *command, input=lines)
    assert again.check().stdout == result.stdout


def test_no_rule_needs_pasta_or_a_tun_device(job, internet):
    kernel.mount("tmpfs", "/dev/net")
    for program in Path("/usr/bin").glob("past?*"):
        kernel.bind("/dev/null", program)
    internet.echo("127.0.0.1", 5432)
    tries = [("tcp", "registry.test", 7), ("udp", "localhost", 5432), ("udp", OTHER, 7)]
    profile = write_profile(network={"allow": ["registry.test", "localhost:5432", OTHER]})
    assert_reaches(through(job, profile), dict.fromkeys(tries, True))
