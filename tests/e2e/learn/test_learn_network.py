"""`learn` and the network. All traffic stays in namespaces that the tests make."""

import socket
from pathlib import Path

import pytest

from harness import SANDLOCK, wait_until
from harness.jobs import PYTHON
from harness.learning import learn, merge
from harness.network import HOST, MIRROR, OTHER, OTHER6, add_address, ip, small_internet

ECHO = """if True:
    import socket, sys
    for target in sys.argv[1:]:
        kind, host, port = target.split()
        if kind == "tcp":
            client = socket.create_connection((host, int(port)), 5)
            client.send(b"echo")
        else:
            client = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
            client.settimeout(5)
            client.sendto(b"echo", (host, int(port)))
        assert client.recv(4) == b"echo"
"""


@pytest.fixture(autouse=True)
def internet():
    with small_internet() as made:
        made.echo("127.0.0.1", 5432)
        yield made


def echo(*targets):
    return PYTHON, "-I", "-c", ECHO, *targets


def test_destinations_are_written_by_name_where_one_was_used(user):
    with Path("/etc/hosts").open("a") as hosts:
        hosts.write(f"{MIRROR} mirror.test # a comment\n")
    named = ["tcp registry.test 7", "tcp mirror.test 7", "tcp localhost 5432"]
    learned = learn(user, *echo(*named, f"udp {OTHER} 9", f"tcp {OTHER6} 9"))
    assert learned.get("network", "allow") == [
        "tcp://registry.test:7",
        "tcp://mirror.test:7",
        "tcp://localhost:5432",
        f"udp://{OTHER}:9",
        f"tcp://[{OTHER6}]:9",
    ]
    learned.run().check()
    learned.run(*echo("tcp registry.test 9")).check(1)


def test_a_name_that_a_thread_looked_up_is_known_to_the_whole_command(alice):
    script = "require('net').connect(7, 'registry.test', function () { this.destroy() })"
    learned = learn(alice, "node", "-e", script)
    assert learned.get("network", "allow") == ["tcp://registry.test:7"]
    learned.run().check()


def test_a_command_that_talks_only_to_itself_gets_no_network(alice):
    script = """if True:
        import socket
        for port in (0, 8000):
            server = socket.create_server(("127.0.0.1", port))
            socket.create_connection(server.getsockname())
        socket.socket().connect_ex(("127.0.0.1", 1))"""
    learned = learn(alice, PYTHON, "-I", "-c", script)
    assert "[network]" not in learned.file.read_text()
    learned.run().check()


def test_a_loopback_address_that_no_job_reaches_is_reported(alice, internet):
    internet.echo("127.0.1.1", 7)
    with Path("/etc/hosts").open("a") as hosts:
        hosts.write("127.0.1.1 laptop\n")
    learned = learn(alice, *echo("tcp laptop 7", "tcp localhost 5432"))
    assert learned.get("network", "allow") == ["tcp://localhost:5432"]
    assert "tcp://127.0.1.1:7: of the host's loopback" in learned.result.stderr
    learned.run(*echo("tcp localhost 5432")).check()


@pytest.mark.parametrize("allow", [[], ["*"], ["128.0.0.0/1"]])
def test_an_address_that_must_be_named_is_written_as_itself(alice, internet, allow):
    printer = "169.254.7.7"
    with internet.far_side():
        ip(add_address(printer, "lo"))
        internet.echo(printer, 7)
    with Path("/etc/hosts").open("a") as hosts:
        hosts.write(f"{printer} printer.test\n")
    profile = alice.write("p.toml", f"[network]\nallow = {allow}\n")
    command = echo("tcp printer.test 7")
    for _ in range(2):
        merged = merge(alice, profile, *command)
        assert merged.get("network", "allow") == [*allow, f"tcp://{printer}:7"]
    merged.run(*echo(f"tcp {printer} 7")).check()


def test_a_server_gets_its_port(alice):
    def is_served():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", 8000)) == 0

    script = "import socket; socket.create_server(('', 8000)).accept()"
    with alice.popen(SANDLOCK, "learn", "--", PYTHON, "-I", "-c", script) as child:
        wait_until(is_served, "the server")
        assert "allow_bind = [8000]" in child.communicate()[0]


def test_a_merge_adds_only_destinations_that_no_rule_speaks_of(alice):
    written = '[network]\nallow = ["Registry.test:7,9"]\ndeny = ["203.0.113.20/30"]\n'
    profile = alice.write("p.toml", written)
    command = echo("tcp registry.test 7", f"tcp {OTHER} 7", f"tcp {MIRROR} 7")
    for _ in range(2):
        merged = merge(alice, profile, *command)
        assert merged.get("network", "allow") == ["Registry.test:7,9", f"tcp://{MIRROR}:7"]
        assert f"tcp://{OTHER}:7: network.deny denies it" in merged.result.stderr


def test_a_merge_adds_no_network_rule_where_http_allow_decides(alice):
    profile = alice.write("p.toml", '[http]\nallow = ["GET registry.test"]\nports = [7]\n')
    merged = merge(alice, profile, *echo("tcp registry.test 7", f"tcp {OTHER} 7", f"tcp {OTHER} 9"))
    assert merged.get("network", "allow") == [f"tcp://{OTHER}:9"]
    assert f"tcp://{OTHER}:7: it needs a rule in http.allow" in merged.result.stderr
    assert "registry.test:7:" not in merged.result.stderr


def test_a_merge_does_not_narrow_a_lone_deny(alice):
    profile = alice.write("p.toml", f'[network]\ndeny = ["{OTHER}"]\n')
    command = echo("tcp registry.test 7")
    merged = merge(alice, profile, *command)
    assert merged.get("network", "allow") == []
    merged.run(*command).check()


def test_a_merge_adds_to_an_empty_allow_beside_a_deny(alice):
    profile = alice.write("p.toml", f'[network]\nallow = []\ndeny = ["{OTHER}"]\n')
    command = echo("tcp registry.test 7")
    merged = merge(alice, profile, *command)
    assert merged.get("network", "allow") == ["tcp://registry.test:7"]
    merged.run(*command).check()


@pytest.mark.parametrize("wide", ["*", "198.51.100.0/24"])
def test_a_merge_names_the_host_which_a_range_leaves_out(alice, internet, wide):
    internet.echo(HOST, 7)
    profile = alice.write("p.toml", f'[network]\nallow = ["{wide}"]\n')
    command = echo(f"tcp {HOST} 7")
    for _ in range(2):
        merged = merge(alice, profile, *command)
        assert merged.get("network", "allow") == [wide, f"tcp://{HOST}:7"]
    merged.run(*command).check()


def test_a_merge_reports_the_host_which_a_lone_deny_leaves_out(alice, internet):
    internet.echo(HOST, 7)
    profile = alice.write("p.toml", f'[network]\ndeny = ["{OTHER}"]\n')
    merged = merge(alice, profile, *echo(f"tcp {HOST} 7"))
    assert f"tcp://{HOST}:7: an `allow` would close" in merged.result.stderr


@pytest.mark.parametrize(
    ("key", "rule", "added"),
    [
        ("allow", "[::1]:5432", []),
        ("deny", "[::1]:5432", []),
        ("allow", "[::/0]:5432", ["tcp://localhost:5432"]),
    ],
)
def test_a_merge_takes_a_rule_about_either_loopback_for_both(alice, key, rule, added):
    rules = {"allow": [], key: [rule]}
    text = "".join(f"{name} = {value}\n" for name, value in rules.items())
    command = echo("tcp 127.0.0.1 5432")
    merged = merge(alice, alice.write("p.toml", f"[network]\n{text}"), *command)
    assert merged.get("network", "allow") == rules["allow"] + added
    assert ("network.deny denies it" in merged.result.stderr) == (key == "deny")
    merged.run(*command).check(int(key == "deny"))


def test_of_the_names_on_a_line_of_the_hosts_file_the_one_that_was_used_is_written(alice, internet):
    internet.serve_web()
    Path("/etc/hosts").write_text(f"{MIRROR} one.test two.test two\n")
    settings = alice.write("settings", "url = https://two.test/hello\n")
    for command in (["curl", "-ksK", settings], echo("tcp two.test 7")):
        learned = learn(alice, *command)
        assert [rule.split(":")[1] for rule in learned.get("network", "allow")] == ["//two.test"]
        learned.run().check()
