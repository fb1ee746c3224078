"""[http], against nginx in a namespace of the tests' own."""

import hashlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, SANDLOCK, leaks, root_only, rootless_only, wait_until
from harness.network import OTHER, REGISTRY, REGISTRY6, assert_reaches, bound, python, replace
from harness.site import SYSTEM_ROOTS, http_profile

VERSIONS = {
    "plain": ["http://registry.test"],
    "tls": ["--http1.1", "https://registry.test"],
    "http2": ["--http2", "https://registry.test"],
}
each_version = pytest.mark.parametrize("version", VERSIONS.values(), ids=VERSIONS)

STATUSES = """for request; do
    curl -s --path-as-is -o /dev/null -w '%{http_code} ' $request || true; done"""


def statuses(user, profile, *requests, **options):
    """Each request is some words for curl."""
    result = user.sandlock(
        "run", "-p", profile, "--", "sh", "-fc", STATUSES, "sh", *requests, **options
    )
    return [int(status) for status in result.check().stdout.split()]


def test_rules_hold_behind_each_way_in(entry_point, site):
    profile = http_profile("GET registry.test/*", http={"deny": ["* */admin/*"]})
    requests = [
        f"{flags} {' '.join(version)}{path}"
        for version in VERSIONS.values()
        for flags, path in (("", "/a"), ("-XPUT", "/a"), ("", "/admin"))
    ]
    result = entry_point.run(profile, "sh", "-fc", STATUSES, "sh", *requests)
    assert result.check().stdout.split() == ["200", "403", "403"] * 3
    seen = [(each["path"], each["protocol"]) for each in site.seen()]
    assert seen == [("/a", "HTTP/1.1"), ("/a", "HTTP/1.1"), ("/a", "HTTP/2.0")]


@rootless_only
def test_an_allow_rule_opens_its_host_on_the_ports_and_nothing_else(user, site):
    urls = ["https://a.cdn.test", "https://six.test", "http://a.cdn.test", "http://a.cdn.test:8080"]
    urls += [
        "https://a.cdn.test:8443",
        "https://cdn.test",
        f"http://{OTHER}",
        f"http://[{REGISTRY6}]",
    ]
    hosts = ["* *.cdn.test", "GET six.test", f"GET {OTHER}", f"GET [{REGISTRY6}]"]
    assert statuses(user, http_profile(*hosts), *urls) == [200, 200, 200, 0, 0, 0, 200, 200]
    profile = http_profile("* a.cdn.test:8443", http={"ports": [8080, 8443]})
    assert statuses(user, profile, *urls[:5]) == [0, 0, 0, 0, 200]
    assert statuses(user, http_profile(http={"deny": ["PUT *"], "ports": [80]}), urls[2]) == [0]
    with_ca = {"http_inject_ca": [SYSTEM_ROOTS]}
    for config, status in (({}, 0), (with_ca, 200)):
        profile = http_profile("GET a.cdn.test", http={"ports": [80]}, config=config)
        assert statuses(user, profile, urls[0]) == [status]


@rootless_only
def test_the_rules_bind_each_host_that_a_network_rule_opens(user, site):
    urls = ["https://other.test/a", "https://other.test/admin", f"http://{OTHER}/admin"]
    urls += ["http://other.test:8080/admin"]
    for allow in (["*"], ["other.test", OTHER]):
        keys = {"network": {"allow": allow}, "http": {"deny": ["* */admin/*"]}}
        assert statuses(user, http_profile(**keys), *urls) == [200, 403, 403, 200]
        assert statuses(user, http_profile("GET cdn.test", **keys), *urls) == [403, 403, 403, 200]
    profile = http_profile(network={"allow": ["*"]}, http={"deny": ["* other.test/admin/*"]})
    assert statuses(user, profile, *urls) == [200, 403, 403, 200]


@rootless_only
def test_no_other_protocol_passes_on_those_ports(user, internet):
    tries = {(kind, "registry.test", port): port == 9 for kind in ("tcp", "udp") for port in (7, 9)}
    profile = http_profile(network={"allow": ["*"]}, http={"deny": ["PUT *"], "ports": [7]})
    del tries["tcp", "registry.test", 7]
    assert_reaches(lambda *command: user.sandlock("run", "-p", profile, "--", *command), tries)
    assert b"400 " in exchange(user, profile, b"SSH-2.0-x\r\n", port=7)


@rootless_only
@each_version
def test_a_request_must_be_for_the_host_and_port_of_its_connection(user, site, version):
    profile = http_profile("GET registry.test", "* neighbour.test", "* other.test")
    url = " ".join(version)
    hosts = ["REGISTRY.test.", "other.test", "registry.test:81", REGISTRY]
    assert statuses(user, profile, *(f"-HHost:{host} {url}" for host in hosts)) == [200, *[421] * 3]
    assert {each["host"] for each in site.seen()} == {"registry.test"}


@rootless_only
@each_version
def test_a_refusal_names_the_rule_in_its_answer_the_notes_and_the_report(user, site, version):
    profile = http_profile("GET registry.test", http={"deny": ["* */admin/*"]})
    report, url = user.home / "report.json", version[-1]
    requests = [*version[:-1], "-sd", "x" * 100_000, f"{url}/v1/a?key=1", f"{url}/admin/"]
    flags = ["-p", profile, "--report", report, "--explain"]
    result = user.sandlock("run", *flags, "--", "curl", *requests).check()
    lines = [
        f'blocked POST {url}/v1/a; to allow it, add "POST registry.test/v1/a" to http.allow',
        f'blocked POST {url}/admin/: http.deny has "* */admin/*"',
    ]
    assert all(line in result.stdout and line in result.stderr for line in lines), result
    assert json.loads(report.read_text())["blocked"][0] == {
        "destination": f"POST {url}/v1/a",
        "rule": "POST registry.test/v1/a",
        "request": True,
        "count": 1,
    }
    assert not site.seen()


@rootless_only
def test_an_audit_prints_the_http_rules_that_were_lacking(user, site):
    urls = [f"https://{end}" for end in ("cdn.test/a/b/1", "cdn.test/a/c", "other.test/one")]
    profile = http_profile("GET registry.test", http={"deny": ["* */admin/*"]})
    command = ["curl", "-s", *urls, "https://cdn.test/admin"]
    result = user.sandlock("run", "-p", profile, "--net-audit", "--", *command).check()
    assert result.stdout.startswith("served\n" * 3 + "sandlock-oci: blocked")
    needed = result.stderr.split("these rules:\n")[1]
    assert needed == '[http]\nallow = [\n  "GET cdn.test/a/*",\n  "GET other.test/one",\n]\n'
    more = user.write("more.toml", needed)
    assert user.sandlock("run", "-p", profile, "-p", more, "--", *command).stdout == result.stdout


EXCHANGE = """if True:
    import socket, sys
    client = socket.create_connection(("registry.test", int(sys.argv[1])))
    client.sendall(eval(sys.stdin.read()))
    while piece := client.recv(9999):
        sys.stdout.buffer.write(piece)"""


def exchange(user, profile, data, port=80):
    command = python(EXCHANGE, port)
    return user.sandlock("run", "-p", profile, "--", *command, input=repr(data)).stdout.encode()


HEAD = b"POST /a HTTP/1.1\r\nHost: registry.test\r\nConnection: close\r\n"
DOUBTFUL = {
    "two lengths": HEAD + b"Content-Length: 0\r\nContent-Length: 0\r\n\r\n",
    "a length beside chunks": HEAD + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n",
    "another coding": HEAD + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "bare line feeds": (HEAD + b"\r\n").replace(b"\r", b""),
    "a folded field": HEAD + b"A: b\r\n c\r\n\r\n",
    "a space before the colon": HEAD + b"Content-Length : 0\r\n\r\n",
    "two hosts": HEAD + b"Host: registry.test\r\n\r\n",
    "a tunnel": b"CONNECT registry.test:80 HTTP/1.1\r\nHost: registry.test\r\n\r\n",
    "a method in lower case": HEAD.replace(b"POST", b"post") + b"\r\n",
}


@rootless_only
def test_a_request_of_doubtful_framing_is_never_passed_on(user, site):
    profile = http_profile("* registry.test")
    for name, request in DOUBTFUL.items():
        assert exchange(user, profile, request).startswith(b"HTTP/1.1 400 Refused"), name
    assert b"32 KiB" in exchange(user, profile, HEAD + b"A: " + b"a" * 40_000)
    assert not site.seen()
    assert b"served" in exchange(user, profile, HEAD + b"A: " + b"a" * 30_000 + b"\r\n\r\n")


@rootless_only
def test_each_request_on_a_connection_is_judged(user, site):
    get = b"GET /%s HTTP/1.1\r\nHost: registry.test\r\n%s\r\n"
    upgrade = b"Connection: Upgrade\r\nUpgrade: websocket\r\n"
    data = get % (b"a", b"") + get % (b"b", upgrade) + get % (b"admin", b"")
    profile = http_profile("GET registry.test", http={"deny": ["* */admin"]})
    answers = exchange(user, profile, data)
    assert (answers.count(b"served"), answers.count(b" 403 ")) == (2, 1)
    assert [each["path"] for each in site.seen()] == ["/a", "/b"]
    overrides = ["-HX-HTTP-Method-Override:" + method for method in ("GET", "DELETE")]
    assert statuses(user, profile, *(f"{o} http://registry.test" for o in overrides)) == [200, 403]


@rootless_only
@each_version
def test_bodies_pass_whole_in_both_directions(user, site, version):
    site.start_backend()
    data = os.urandom(9_000_001)
    ROOT.write(site.files / "files/big", data)
    *flags, url = version
    curl = f"curl -sf {' '.join(flags)}"
    script = f"""{curl} -O {url}/files/big; sha256sum <big | cut -c -64
        {curl} -T big {url}/app/sum; echo; {curl} -T - {url}/app/sum <big; echo
        {curl} -I {url}/files/big {url}/files/big | grep -ic 'length: 9000001'
        {curl} -r 5-8 {url}/files/big | wc -c"""
    report = user.home / "report.json"
    flags = ["-p", http_profile("* registry.test"), "--report", report]
    result = user.sandlock("run", *flags, "--", "sh", "-ec", script).check()
    assert result.stdout.split() == [hashlib.sha256(data).hexdigest()] * 3 + ["2", "4"]
    [use] = json.loads(report.read_text())["allowed"]
    assert (use["count"], use["sent_bytes"] // len(data), use["received_bytes"] // len(data)) == (
        5,
        2,
        1,
    )


def interceptor():
    [pid] = (pid for pid, line in leaks.processes().items() if line.startswith("sandlock-http"))
    return pid


def paused_job(user, profile, before, after="", **options):
    script = f"{before}; echo paused; read -r _; {after}"
    command = [SANDLOCK, "run", "-p", profile, "--", "sh", "-c", script]
    job = user.popen(*command, stdin=subprocess.PIPE, **options)
    assert job.stdout.readline() == "paused\n", job.communicate()
    return job


@rootless_only
@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_a_body_is_never_held_whole(user, site, flag):
    site.start_backend()
    with ROOT.write(site.files / "files/big").open("r+") as file:
        file.truncate(int(os.environ.get("E2E_BODY_MIB", "100")) << 20)
    curl = f"curl -sf {flag} https://registry.test"
    script = f"{curl}/files/big | (sleep 0.5; {curl}/app/sum -T - >/dev/null) || exit"
    with paused_job(user, http_profile("* registry.test"), script) as job:
        status = Path(f"/proc/{interceptor()}/status").read_text()
        job.communicate("\n")
    peak = int(status.split("VmHWM:")[1].split()[0])
    print(f"the interceptor's peak: {peak} KiB")
    assert peak < 30_000


@rootless_only
def test_many_requests_share_a_connection_or_have_their_own(user, site):
    script = """for version in --http2 --http1.1; do
        curl -s $version -Z --parallel-max 300 'https://registry.test/[1-600]' | grep -c served
    done"""
    result = user.sandlock("run", "-p", http_profile("GET registry.test"), "--", "sh", "-c", script)
    assert result.check().stdout.split() == ["600", "600"]


@rootless_only
@pytest.mark.parametrize("flag", ["--http1.1", "--http2"])
def test_a_server_whose_certificate_fails_gets_no_request(user, site, internet, flag):
    internet.set_names(
        {name: [REGISTRY] for name in ("registry.test", "unnamed.test", "other.test")}
    )

    def fetch(host):
        command = ["curl", "-s", flag, "-w", "%{http_code}", f"https://{host}"]
        return user.sandlock("run", "-p", http_profile("GET *"), "--", *command).check().stdout

    assert fetch("registry.test") == "served\n200" and site.seen()
    assert fetch("unnamed.test").endswith("certificate: hostname mismatch\n502")
    assert fetch(REGISTRY).endswith("certificate: IP address mismatch\n502")
    site.trust("")
    assert fetch("registry.test").endswith("certificate: self-signed certificate\n502")
    assert not site.seen()


@rootless_only
@pytest.mark.parametrize(
    "framing",
    [
        b"Content-Length: 9\r\n\r\nabc",
        b"Transfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n",
        b"\r\nabc",
    ],
    ids=["length", "chunks", "none"],
)
def test_an_answer_that_is_cut_short_does_not_pass_for_a_whole_one(user, framing):
    profile = http_profile("GET localhost", http={"ports": [8000]})
    command = [SANDLOCK, "run", "-p", profile, "--", "curl", "-s", "localhost:8000"]
    with bound("127.0.0.1", 8000) as server, user.popen(*command) as job:
        with server.accept()[0] as client:
            client.recv(999)
            client.sendall(b"HTTP/1.1 200 OK\r\n" + framing)
        job.communicate()
    assert (job.returncode == 0) == (framing == b"\r\nabc")


@rootless_only
def test_a_rule_for_localhost_holds_under_each_of_its_names(user, site, internet):
    replace("/etc/hosts", "127.0.0.1 localhost app.test\n::1 localhost\n")
    internet.start("/usr/bin/python3", "-m", "http.server", "-b127.0.0.1", "-d/etc", "8000")
    wait_until(lambda: ROOT.run("curl", "-sI", "localhost:8000").returncode == 0, "the server")
    profile = http_profile("GET localhost", http={"ports": [8000], "deny": ["* localhost/passwd"]})
    for path, status in (("hosts", 200), ("passwd", 403)):
        urls = [f"{host}:8000/{path}" for host in ("localhost", "127.0.0.1", "[::1]", "app.test")]
        assert statuses(user, profile, *urls) == [status] * 4


def test_the_interceptor_is_confined_and_its_death_opens_nothing(user, site):
    fetch = "curl -sf https://registry.test"
    profile = http_profile("GET registry.test")
    with paused_job(user, profile, f"{fetch} >/dev/null", f"{fetch} || echo closed") as job:
        status = Path(f"/proc/{interceptor()}/status").read_text()
        os.kill(interceptor(), signal.SIGKILL)
        output, errors = job.communicate("\n")
    assert all(line in status for line in ("CapEff:\t" + "0" * 16, "Seccomp:\t2", "NoNewPrivs:\t1"))
    assert output == "closed\n" and "sandlock-http died" in errors
    assert len(site.seen()) == 1


def own_ca(user, kind):
    command = f"openssl req -x509 -newkey {kind} -nodes -keyout ca.key -out ca.pem -subj /CN=own"
    user.run(*command.split(), cwd=user.home).check()
    return user.home / "ca.pem", user.home / "ca.key"


@rootless_only
@pytest.mark.parametrize("kind", ["rsa:2048", "ed25519"])
def test_a_ca_of_ones_own_is_used_and_its_key_is_denied(user, site, kind):
    ca, key = own_ca(user, kind)
    flags = ["-p", http_profile("GET registry.test"), "-w", user.home, "--http-ca", ca]
    script = f"curl -sf --cacert {ca} https://registry.test; ! cat {key}; ! tee {ca} </dev/null"
    result = user.sandlock("run", *flags, "--http-key", key, "--", "sh", "-ec", script)
    assert result.check().stdout == "served\n" and ca.read_text()
    assert "give both" in user.sandlock("run", *flags, "--", "true").check(125).stderr
    wrong = user.sandlock("run", *flags, "--http-key", ca, "--", "true").check(125)
    assert "is not the key of" in wrong.stderr


def test_the_ca_is_added_to_the_named_files_in_the_jobs_view_only(entry_point, site):
    user = entry_point.user
    other = own_ca(user, "ed25519")[0].read_text()
    roots, out = user.write("app/roots.pem", other), user.home / "out.pem"
    config = {"http_inject_ca": [roots], "http_ca_out": out}
    profile = http_profile("GET registry.test", config=config, read=[roots.parent])
    script = f"""curl -sf --cacert {roots} https://registry.test
        env -i curl -sf https://registry.test; cat {roots}"""
    shown = entry_point.run(profile, "sh", "-ec", script).check().stdout
    assert shown == "served\n" * 2 + other + out.read_text()
    assert roots.read_text() == other and "PRIVATE" not in shown
    assert entry_point.run(profile, "cat", roots).check().stdout != shown[len("served\n") * 2 :]


@rootless_only
def test_a_program_that_lacks_the_ca_is_told_of_and_no_file_is_lost_to_it(user, site):
    run = ["run", "-p", http_profile("GET registry.test")]
    roots = own_ca(user, "ed25519")[0]
    command = ["-r", roots, "--", "curl", "--cacert", roots, "https://registry.test"]
    assert "config.http_inject_ca" in user.sandlock(*run, *command).check(60).stderr
    notes = user.write("notes", "mine")
    assert (
        "holds more" in user.sandlock(*run, "--http-ca-out", notes, "--", "true").check(125).stderr
    )
    assert notes.read_text() == "mine"
    missing = user.sandlock(*run, "--http-inject-ca", roots, "--", "true").check(125)
    assert f"config.http_inject_ca: open {roots} in the job's view" in missing.stderr


REFUSED = {
    "https://a.test/": "expected METHOD HOST",
    "GET https://a.test/": "has no scheme",
    "GET a.test/a?b=1": "would never match",
    "GET a.test/*/b": "only at the end",
    "GET a.test/a/..%2fb": "would never match",
    "GET,PUT a.test": "one word",
    "CONNECT a.test": "always refused",
    "GET a.*.test": "first labels",
    "GET a.test:8080": "add it to http.ports",
}


@root_only
def test_a_rule_that_could_never_match_is_an_error(user):
    for rule, cause in REFUSED.items():
        assert cause in user.sandlock("run", "--http-deny", rule, "--", "true").check(125).stderr
    idle = user.sandlock("run", "--http-ca-out", "a", "--", "true").check(125)
    assert "only with a rule" in idle.stderr
    weak = ["--isolation=landlock", "--http-allow", "GET a.test"]
    assert (
        "needs a network namespace" in user.sandlock("run", *weak, "--", "true").check(125).stderr
    )
