"""Leaving through the caller's proxy, from a host that reaches nothing else."""

import contextlib
import json
from pathlib import Path

import pytest

from harness import ROOT, SANDLOCK, rootless_only, wait_until
from harness.jobs import installed
from harness.network import (
    MIRROR,
    NAMES,
    OTHER,
    OTHER6,
    ROUTER,
    assert_reaches,
    bound,
    ip,
    python,
    reach,
    rules,
)
from harness.site import SECRET, http_profile

URL = f"http://ann:p%61ss@{ROUTER}:3128"
PROXY = {"HTTPS_PROXY": URL, "HTTP_PROXY": URL}


@pytest.fixture(autouse=True)
def proxy(internet):
    """Only it knows the names. Gives a function for the requests that it got."""
    internet.serve_web()
    log = internet.folder / "proxy.log"
    lines = ["Port 3128", "BasicAuth ann pass", *(f"ConnectPort {n}" for n in (443, 80, 7))]
    config = ROOT.write(internet.folder / "proxy.conf", "\n".join([*lines, f'LogFile "{log}"\n']))
    hosts = "".join(f"{NAMES[name][0]} {name}\n" for name in NAMES) + f"{MIRROR} mirror.test\n"
    private = 'mount --bind "$0" /etc/hosts && exec "$@"'
    with internet.far_side():
        internet.start(
            *("unshare", "--mount", "sh", "-c", private, ROOT.write(internet.folder / "h", hosts)),
            *(installed("tinyproxy"), "-d", "-c", config),
        )
    wait_until(lambda: log.exists() and "Accepting" in log.read_text(), "the proxy")
    internet.set_names({"inward.test": ["127.0.0.1"], "mirror.test": [MIRROR]})
    ip("route delete default", "route delete ::/0", f"route add {MIRROR} via {ROUTER}")
    return lambda: {
        " ".join(line.split("): ")[1].split()[:2])
        for line in log.read_text().splitlines()
        if "Request (" in line
    }


def test_allowed_connections_leave_through_it_with_no_setting(entry_point, internet, proxy):
    script = """env | grep -i proxy
        for url in http://registry.test https://registry.test https://other.test; do
            curl -sfk $url/hello $url/hello || echo no; done
        curl -sf -H 'Host: other.test' http://registry.test/hello || echo no; "$@" """
    command = ["sh", "-c", script, "sh", *reach(("tcp", "registry.test", 7))]
    result = entry_point.run(rules(allow=["registry.test"]), *command, env=PROXY)
    assert result.check().stdout.split() == ["hello"] * 4 + ["no", "no", "ok"]
    assert proxy() == {
        "GET http://registry.test/hello",
        "CONNECT registry.test:443",
        "CONNECT registry.test:7",
    }


@rootless_only
def test_no_proxy_and_localhost_are_reached_directly(user, internet, proxy):
    internet.echo("127.0.0.1", 7)
    profile = rules(allow=["*.test", "localhost:7", OTHER])
    tries = [("tcp", host, 7) for host in ("mirror.test", "localhost", OTHER)]

    def run(*command):
        variables = {**PROXY, "NO_PROXY": "x,.mirror.test"}
        return user.sandlock("run", "-p", profile, "--", *command, env=variables)

    assert_reaches(run, dict.fromkeys(tries, True))
    assert proxy() == {f"CONNECT {OTHER}:7"}


@rootless_only
def test_it_opens_neither_a_denied_address_nor_the_host_by_a_name(user, proxy):
    def run(profile):
        return lambda *command: user.sandlock("run", "-p", profile, "--", *command, env=PROXY)

    tries = [("tcp", name, 7) for name in ("mirror.test", "other.test", "inward.test")]
    assert_reaches(run(rules(deny=[OTHER])), dict(zip(tries, [True, False, False], strict=True)))
    assert proxy() == {f"CONNECT {MIRROR}:7"}
    assert_reaches(run(rules(allow=["*"])), dict(zip(tries, [True, True, False], strict=True)))

    request = ["curl", "-sf", "-H", "Host: other.test", f"http://{MIRROR}/hello"]
    run(rules(allow=[MIRROR]))(*request).check()
    assert f"GET http://{MIRROR}/hello" in proxy()


@rootless_only
def test_its_refusal_is_named_and_its_password_is_nowhere(user):
    report = user.home / "report.json"
    flags = ["-p", rules(allow=["registry.test"]), "--report", report, "--explain"]
    result = user.sandlock("run", *flags, "--", *reach(("tcp", "registry.test", 9)), env=PROXY)
    assert result.stdout == "ECONNREFUSED\n" and "the proxy answered 403" in result.stderr
    assert "403" in json.loads(report.read_text())["blocked"][0]["cause"]

    other_kind = {"HTTPS_PROXY": URL.replace("http", "socks5")}
    refusal = user.sandlock("run", *flags, "--", "true", env=other_kind).check(125).stderr
    assert "HTTPS_PROXY is not of the form" in refusal
    assert "ann:" not in result.stderr + refusal + Path(report).read_text()


REQUEST = b"GET / HTTP/1.1\r\nHost: registry.test\r\n\r\n"
UPGRADE = REQUEST[:-2] + b"Upgrade: websocket\r\n\r\n"


def bytes_at_the_proxy(user, *parts):
    """The job sends each part once the one before it has arrived."""
    script = """if True:
        import socket, sys
        client = socket.create_connection(("registry.test", 80))
        for part in eval(sys.argv[1]):
            client.sendall(part)
            client.recv(1)"""
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--", *python(script, parts)]
    variables, received = {"HTTP_PROXY": "http://ann:pass@127.0.0.1:3128"}, b""
    with bound("127.0.0.1", 3128) as server, user.popen(*command, env=variables) as job:
        with server.accept()[0] as client, contextlib.suppress(ConnectionError):
            while part := client.recv(999):
                received += part
                client.sendall(b".")
        job.communicate()
    return received


@rootless_only
def test_only_what_no_proxy_could_take_for_a_request_follows_an_upgrade(user):
    frame, old_request = b"\x81\x81abcde", b"get http://other.test/\r\n"
    assert frame in bytes_at_the_proxy(user, UPGRADE, frame)
    assert old_request not in bytes_at_the_proxy(user, UPGRADE, old_request)


@rootless_only
@pytest.mark.parametrize("first", [REQUEST, UPGRADE], ids=["plain", "upgrade"])
def test_its_password_is_not_sent_where_it_may_only_be_relaying(user, first):
    heads = bytes_at_the_proxy(user, first, REQUEST).split(b"\r\n\r\n")
    assert b"Proxy-Authorization" in heads[0] and b"Proxy-Authorization" not in heads[1]
    assert b"Connection: close" in heads[0]


@rootless_only
def test_a_request_cannot_lead_it_to_a_name_that_was_not_looked_up(user, proxy):
    for host, works in (("registry.test", True), ("inward.test", False)):
        request = ["curl", "-sf", "-H", f"Host: {host}", "http://registry.test/hello"]
        result = user.sandlock("run", "-p", rules(allow=["*.test"]), "--", *request, env=PROXY)
        assert (result.returncode == 0) == works
    assert proxy() == {"GET http://registry.test/hello"}


@rootless_only
def test_a_plain_request_may_be_for_an_address_of_ipv6(user):
    request = ["curl", "-sf", f"http://[{OTHER6}]/hello"]
    for rule, answer in ((OTHER6, "hello\n"), (OTHER, "")):
        result = user.sandlock("run", "-p", rules(allow=[rule]), "--", *request, env=PROXY)
        assert result.stdout == answer


@rootless_only
def test_a_plain_request_keeps_its_host_where_addresses_are_denied(user, internet, proxy):
    profile = rules(allow=["mirror.test"], deny=[OTHER])
    request = ["curl", "-sf", "http://mirror.test/hello"]
    assert user.sandlock("run", "-p", profile, "--", *request, env=PROXY).stdout == "hello\n"
    assert (proxy(), internet.served()) == ({f"CONNECT {MIRROR}:80"}, {"mirror.test"})


@rootless_only
@pytest.mark.parametrize("variable", PROXY)
def test_a_port_whose_variable_is_not_set_is_reached_directly(user, proxy, variable):
    request = ["curl", "-sfk", "http://mirror.test/hello", "https://mirror.test/hello"]
    flags = ["-p", rules(allow=["mirror.test"])]
    assert user.sandlock("run", *flags, "--", *request, env={variable: URL}).stdout == "hello\n" * 2
    assert proxy() == {
        "GET http://mirror.test/hello" if variable == "HTTP_PROXY" else "CONNECT mirror.test:443"
    }


@rootless_only
def test_http_rules_and_credentials_hold_through_it(user, internet, proxy):
    profile = http_profile("GET registry.test/hello", auth=["* registry.test query:key"])
    urls = [
        f"{scheme}://registry.test/{path}"
        for scheme in ("http", "https")
        for path in ("hello", "a")
    ]
    variables = {**PROXY, "TOKEN": SECRET, "SSL_CERT_FILE": internet.certificate}
    lines = user.sandlock("run", "-p", profile, "--", "curl", "-s", *urls, env=variables).stdout
    assert [line[:21] for line in lines.splitlines()] == ["hello", "sandlock-oci: blocked"] * 2
    assert proxy() == {"GET http://registry.test/hello", "CONNECT registry.test:443"}
