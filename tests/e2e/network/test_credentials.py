"""[credentials]: a job uses a secret, and cannot read it."""

import base64
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from test_http_rules import statuses

from harness import ROOT, SANDLOCK, leaks, root_only, rootless_only
from harness.network import bound
from harness.site import DUMMY, SECRET, http_profile

TOKEN = {"TOKEN": SECRET}
BEARER = ["* registry.test bearer"]
over_tls = pytest.mark.parametrize("flag", ["--http1.1", "--http2"])

# The needle comes in two halves, so that it is in no command line either.
SEARCH = """all=$(env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/1/mem 2>&1
    grep -rsa '' /tmp /dev/.trust /dev/.sandlock/*.json /run "$HOME")
    case $all in *"$2$1"*) echo 1 ;; *) echo 0 ;; esac"""
HALVES = SECRET[9:], SECRET[:9]


def files_with_the_secret(*folders):
    return ROOT.run("grep", "-rlsF", "-Dskip", SECRET, *folders).stdout.split()


def test_a_request_gets_the_secret_and_the_job_finds_it_nowhere(entry_point, site):
    profile = http_profile("GET registry.test", auth=BEARER)
    ROOT.mkdir(site.files / "private")
    script = f'curl -sfo /dev/null https://registry.test/private/ && echo "$TOKEN"; {SEARCH}'
    result = entry_point.run(profile, "sh", "-c", script, "sh", *HALVES, env=TOKEN)
    dummy, found = result.stdout.split()
    assert dummy.startswith(DUMMY) and found == "0"
    assert site.seen()[0]["authorization"] == f"Bearer {SECRET}"
    assert files_with_the_secret(profile.parent) == [str(site.internet.folder / "nginx.conf")]


def test_it_is_in_no_state_command_line_report_or_other_process(user, site):
    report = user.home / "report.json"
    profile = http_profile(
        "GET registry.test",
        auth=["* registry.test query:key"],
        program={"clean_env": False},
        syscalls={"extra_allow": ["debug"]},
    )
    script = f"curl -so /dev/null https://registry.test; {SEARCH}; read -r _; curl -sXPUT https://registry.test"
    flags = ["-p", profile, "--name=a", "--report", report, "--explain"]
    command = [SANDLOCK, "run", *flags, "--", "sh", "-c", script, "sh", *HALVES]
    with user.popen(*command, stdin=subprocess.PIPE, env=TOKEN) as job:
        assert job.stdout.readline() == "0\n"
        shown = [user.sandlock("inspect", "a").check().stdout, *leaks.processes().values()]
        for pid, line in leaks.processes().items():
            if line.startswith(("sandlock-network", "sandlock-http")):
                shown.append(Path(f"/proc/{pid}/environ").read_text())
        assert int(Path(f"/proc/{job.pid}/coredump_filter").read_text(), 16) == 0
        assert not files_with_the_secret("/run", user.home)
        shown += job.communicate("\n")
    dry = user.sandlock("run", "--dry-run", "-p", profile, "--", "true", env=TOKEN).check()
    assert SECRET[:12] not in "".join([*shown, report.read_text(), dry.stdout, dry.stderr])
    assert "query:key token" in dry.stdout


@rootless_only
def test_a_variable_that_would_hand_the_job_the_secret_is_refused(user):
    profile = http_profile("GET registry.test", auth=BEARER)
    variables = {**TOKEN, "ALIAS": SECRET}
    for flag, name in ((f"--env=TOKEN={SECRET}", "TOKEN"), ("--env=ALIAS", "ALIAS")):
        result = user.sandlock("run", "-p", profile, flag, "--", "env", env=variables).check(125)
        assert f"the job's variable {name} would hold" in result.stderr
        assert SECRET not in result.stderr
    words = ["convert", profile, f"--env=TOKEN={SECRET}", "-o", "bundle", "--", "true"]
    assert "would hold" in user.sandlock(*words, env=variables).check(1).stderr
    for flag, value in (("--env=TOKEN", DUMMY), ("--env=TOKEN=sk-shaped", "sk-shaped")):
        words = ["run", "-p", profile, flag, "--", "printenv", "TOKEN"]
        assert user.sandlock(*words, env=variables).check().stdout == f"{value}\n"


LOGIN = base64.b64encode(f"ann:{SECRET}".encode()).decode()
SHAPES = {
    "bearer": ("authorization", f"Bearer {SECRET}"),
    "basic:ann": ("authorization", f"Basic {LOGIN}"),
    "header:X-Api-Key": ("key", SECRET),
    "apikey:x-api-key": ("key", SECRET),
    "query:key": ("target", "/echo?a=1&key=" + urllib.parse.quote(SECRET, safe="")),
}
OWN = {"authorization": "own", "key": "own", "target": "/echo?key=own&a=1"}


@rootless_only
@over_tls
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_replaces_the_jobs_value_and_is_masked_in_an_echo(user, site, shape, flag):
    field, sent = SHAPES[shape]
    request = ["curl", "-si", "--compressed", flag, "-HAuthorization:own", "-HX-API-KEY:own"]
    for mode, expected in (("", {**OWN, field: sent}), ("add-only", OWN)):
        profile = http_profile("GET registry.test", auth=[f"GET registry.test/echo {shape} {mode}"])
        command = [*request, "https://registry.test" + OWN["target"]]
        shown = user.sandlock("run", "-p", profile, "--", *command, env=TOKEN).check().stdout
        [seen] = site.seen()
        assert {name: seen[name] for name in OWN} == expected
        assert SECRET[:8] not in shown and LOGIN[:12] not in shown
        assert (DUMMY in shown) == (not mode and field != "key")


@rootless_only
@over_tls
def test_a_secret_that_comes_back_letter_by_letter_is_masked(user, site, flag):
    site.start_backend()
    command = ["curl", "-sf", flag, "https://registry.test/app/letters"]
    profile = http_profile("GET registry.test", auth=BEARER)
    shown = user.sandlock("run", "-p", profile, "--", *command, env=TOKEN).check().stdout
    assert (
        len(shown) == len(f"Bearer {SECRET}") and shown.endswith(DUMMY[-1]) and SECRET not in shown
    )


@rootless_only
@over_tls
def test_it_goes_to_no_other_host_port_scheme_or_path_even_after_a_redirect(user, site, flag):
    elsewhere = ["https://neighbour.test/v1/", "https://other.test/v1/", "http://registry.test/v1/"]
    elsewhere += ["https://registry.test:8443/v1/", "https://registry.test/v1/../v2/"]
    auth = ["GET registry.test/v1/* bearer", "GET registry.test/away bearer"]
    profile = http_profile("* *", auth=auth, network={"allow": ["*"]})
    requests = [*elsewhere, "-XPUT https://registry.test/v1/", "https://registry.test/v1/"]
    requests += [f"--location-trusted https://registry.test/away?to={url}" for url in elsewhere]
    requests += ["-HHost:registry.test https://neighbour.test/v1/"]
    found = statuses(user, profile, *(f"{flag} {each}" for each in requests), env=TOKEN)
    assert found == [200] * (len(requests) - 1) + [421]
    got_it = {
        (e["method"], e["host"], e["port"], e["path"]) for e in site.seen() if e["authorization"]
    }
    assert got_it == {("GET", "registry.test", 443, path) for path in ("/v1/", "/away")}


@rootless_only
def test_a_request_without_tls_gets_it_only_on_localhost(user, site):
    profile = http_profile(
        "GET localhost",
        "GET registry.test",
        http={"ports": [80, 8000]},
        auth=[*BEARER, "* localhost:8000 bearer"],
    )
    command = ["curl", "-s", "http://registry.test", "http://127.0.0.1:8000"]
    with (
        bound("127.0.0.1", 8000) as server,
        user.popen(SANDLOCK, "run", "-p", profile, "--", *command, env=TOKEN) as job,
    ):
        with server.accept()[0] as client:
            assert f"Authorization: Bearer {SECRET}\r\n".encode() in client.recv(999)
            client.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + SECRET.encode())
        output, errors = job.communicate()
    assert output == f"served\n{DUMMY}" and "left out of a request without TLS" in errors
    assert site.seen()[0]["authorization"] == ""


@rootless_only
def test_the_first_rule_that_matches_applies(user, site):
    flags = ["--credential=a=env:A", "--credential=b=env:B", "-p", http_profile("GET *.test")]
    flags += ["--http-auth=* registry.test/b bearer b", "--http-auth=* *.test bearer a replace"]
    urls = ["https://registry.test/b", "https://registry.test/a", "https://cdn.test/b"]
    user.sandlock("run", *flags, "--", "curl", *urls, env={"A": "one", "B": "two"}).check()
    assert [each["authorization"][7:] for each in site.seen()] == ["two", "one", "one"]


def test_a_file_is_read_once_and_denied_to_the_job(entry_point, site):
    secret = entry_point.user.write("app/token", f"\ufeff{SECRET}\r\n")
    credentials = {"a": {"from": "file:${HOME}/app/token", "auth": BEARER}}
    profile = http_profile("GET registry.test", credentials=credentials, write=[secret.parent])
    script = f"curl -sf https://registry.test; ! cat {secret}; ! rm {secret}; touch {secret}.other"
    assert entry_point.run(profile, "sh", "-ec", script).check().stdout == "served\n"
    assert site.seen()[0]["authorization"] == f"Bearer {SECRET}"


DESCRIPTORS = ["fd:3 3< <(echo $0)", "fd:7 7<<<$0", "file:<(echo $0)"]
DESCRIPTORS += ["file:/proc/self/fd/11 11< <(echo $0)"]  # as zsh spells the one before


@pytest.mark.parametrize("source", DESCRIPTORS)
def test_a_descriptor_is_read_and_not_inherited(user, site, source):
    flags = f"-p {http_profile('GET registry.test')} --http-auth '* registry.test bearer a'"
    script = "curl -sf https://registry.test; ls /proc/$$/fd"
    command = f"exec {SANDLOCK} run {flags} --credential a={source} -- sh -c '{script}'"
    assert user.run("bash", "-c", command, SECRET).check().stdout.split() == ["served", *"012"]
    assert site.seen()[0]["authorization"] == f"Bearer {SECRET}"


@rootless_only
@over_tls
def test_a_secret_may_take_64_kib(user, site, flag):
    profile = http_profile("GET registry.test", auth=["* registry.test header:X-Api-Key"])
    longest = "a" * 65536
    assert statuses(user, profile, f"{flag} https://registry.test", env={"TOKEN": longest}) == [200]
    assert site.seen()[0]["key"] == longest


BAD_SOURCES = {
    "env:UNSET": "UNSET is not set",
    "env:EMPTY": "is empty",
    "env:LINES": "holds a line end",
    "env:LONG": "limit of 64 KiB",
    "env:SPACED": "ends with a space",
    "file:/dev/zero": "/dev/zero",
    "file:/missing": "/missing: No such file",
    "fd:9": "descriptor 9",
    "fd:0": "from 3 up",
    "file:/dev/stdin": "from 3 up",
    "hunter2": "expected where the secret is",
}


@rootless_only
def test_a_bad_source_is_refused_before_the_job_and_never_shown(user):
    variables = {"EMPTY": "\n", "LINES": "hunter2\nX: y", "LONG": "a" * 65537, "SPACED": "hunter2 "}
    flags = ["-p", http_profile("GET a.test"), "--http-auth", "* a.test bearer a"]
    for source, cause in BAD_SOURCES.items():
        words = ["run", *flags, "--credential", f"a={source}", "--", "echo", "ran"]
        result = user.sandlock(*words, env=variables).check(125)
        assert cause in result.stderr and "hunter2" not in result.stderr and not result.stdout


BAD_CREDENTIALS = {
    "a.from = 'env:A'": "no rule says where a goes",
    "a.auth = ['* a.test bearer']": "a has no source",
    "a = {from = 'env:A', auth = ['* * bearer']}": "every host",
    "a = {from = 'env:A', auth = ['* a.test token']}": "the shape is",
    "a = {from = 'env:A', auth = ['* a.test header:Host']}": "another field",
    "a = {from = 'env:A', auth = ['* a.test']}": "expected METHOD",
    "a = {from = 'file:~/a'}": "write ${HOME}",
    "a = {form = 'env:A'}": "did you mean from?",
    "from = 'env:A'": "write [credentials.NAME]",
    "a = {from = 'env:A', auth = ['* a.test bearer']}": "opens nothing",
}


@root_only
def test_a_credential_that_could_not_work_is_refused(user):
    for text, cause in BAD_CREDENTIALS.items():
        profile = user.write("p.toml", f"[credentials]\n{text}\n")
        errors = user.sandlock("check", profile).check(1).stderr
        assert cause in errors and "p.toml:2:" in errors, errors


@root_only
def test_a_descriptor_is_only_for_run_and_only_if_the_job_lacks_it(user):
    flags = [
        "-p",
        http_profile("GET a.test"),
        "--http-auth=* a.test bearer a",
        "--credential=a=fd:3",
    ]
    kept = user.sandlock("run", *flags, "--preserve-fds=1", "--", "true").check(125)
    assert "--preserve-fds gives the job" in kept.stderr
    credentials = {"a": {"from": "fd:3", "auth": ["* a.test bearer"]}}
    profile = http_profile("GET a.test", credentials=credentials)
    assert (
        "only `run`" in user.sandlock("convert", profile, "-o", "b", "--", "true").check(1).stderr
    )
