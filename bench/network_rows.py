"""The rows for network rules and HTTP rules, against nginx in a private namespace."""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from harness import ALICE, ROOT, SANDLOCK, probe, wait_until
from harness.network import REGISTRY, make_tun_usable, small_internet
from harness.places import PEERS, SCRATCH
from harness.site import SECRET, SYSTEM_ROOTS, Site
from harness.users import Word
from measure import OURS, Race
from rows import row, write_profile

SRT = PEERS / "srt/node_modules/.bin/srt"
HAPROXY = Path("/usr/sbin/haproxy")
HAPROXY_CONFIG = """defaults
    mode http
    timeout connect 5s
    timeout client 60s
    timeout server 60s
frontend job
    bind 127.0.0.1:4443 ssl crt {certificate} alpn h2,http/1.1
    http-request deny unless METH_GET {{ hdr(host) registry.test }}
    default_backend site
backend site
    server site {address}:443 ssl verify required ca-file {roots} sni str(registry.test)
"""


def name_rules(count: int) -> Path:
    """The last allows the server."""
    names = [f"host{n}.example.test" for n in range(count - 1)] + ["registry.test"]
    text = f"{write_profile([probe('timer')]).read_text()}[network]\n"
    return ALICE.write(f"names-{count}.toml", f"{text}allow = {json.dumps(names[:count])}\n")


def sandbox_runtime(**network: object) -> dict[str, list[Word]]:
    """The start of its command line, if it is there."""
    settings = {
        "network": {"allowedDomains": ["registry.test"], "deniedDomains": [], **network},
        "filesystem": {"denyRead": [], "allowWrite": [], "denyWrite": []},
    }
    file = ALICE.write("srt.json", json.dumps(settings))
    return {"srt": [SRT, "--settings", file, "--"]} if SRT.exists() else {}


def network_peers() -> dict[str, list[Word]]:
    """Those that are there: an earlier build, and sandbox-runtime. Each starts a command line."""
    peers: dict[str, list[Word]] = {}
    if previous := os.environ.get("E2E_PREVIOUS"):
        copy = shutil.copytree(previous, SCRATCH / "previous", symlinks=True)
        peers["previous"] = [copy / "bin/sandlock-oci", "run", "-p", name_rules(1), "--"]
        make_tun_usable()
    return peers | sandbox_runtime()


@row
def network() -> Iterator[Race]:
    with small_internet() as internet:
        internet.serve_web()
        with open(internet.folder / "www/large", "wb") as large:
            large.truncate(1 << 30)
        counts = {OURS: 1, "1,000 rules": 1000, "no rule": 0}
        jobs = {name: [SANDLOCK, "run", "-p", name_rules(n), "--"] for name, n in counts.items()}
        jobs |= network_peers()
        commands = {name: [*words, "true"] for name, words in jobs.items()}
        yield Race("start-up with rules for names", commands, {}, ALICE, 60)

        # The timer runs inside, so that start-up does not count.
        del jobs["no rule"]
        for title, path, targets in (
            ("download 1 GiB", "large", {"bare": 0.85}),
            ("1,000 connections", "hello?[1-1000]", {"previous": 1}),
        ):
            curl = ["/usr/bin/curl", "-sf", "-HConnection: close", f"http://registry.test/{path}"]
            commands = {name: [*curl, "-o/dev/null"] for name in [*jobs, "bare"]}
            yield Race(title, commands, targets, ALICE, 21, around=jobs)


def http_job(*flags: str) -> list[Word]:
    return [SANDLOCK, "run", "-p", name_rules(0), "--http-allow=GET registry.test", *flags, "--"]


@row
def http() -> Iterator[Race]:
    with small_internet() as internet:
        roots = SYSTEM_ROOTS.read_text()
        site = Site(internet).start()
        site.trust(roots + SYSTEM_ROOTS.read_text())
        with ROOT.write(site.files / "files/large").open("wb") as large:
            large.truncate(1 << 30)
        names = {"certificate": internet.certificate, "address": REGISTRY, "roots": SYSTEM_ROOTS}
        config = ROOT.write("haproxy.cfg", HAPROXY_CONFIG.format(**names))
        secret = ["--credential=a=env:TOKEN", "--http-auth=* registry.test bearer a"]
        variables = {"TOKEN": SECRET, "NODE_EXTRA_CA_CERTS": SYSTEM_ROOTS}
        jobs = {OURS: http_job(), "credential": http_job(*secret)}
        jobs |= sandbox_runtime(tlsTerminate={})

        commands = {name: [*words, "true"] for name, words in jobs.items()}
        ways: dict[str, list[Word]] = {name: [] for name in [*jobs, "bare"]}
        if HAPROXY.exists():
            internet.certificate.chmod(0o644)
            checked = ALICE.write("haproxy.cfg", config.read_text())
            commands["HAProxy"] = [HAPROXY, "-c", "-q", "-f", checked]
            ways["HAProxy"] = ["--connect-to", "registry.test:443:127.0.0.1:4443"]
            internet.start(HAPROXY, "-db", "-f", config)
            wait_until(lambda: ROOT.run("curl", "-sk", "https://127.0.0.1:4443").stdout, "HAProxy")
        yield Race("start-up with HTTP rules", commands, {"HAProxy": 2}, ALICE, 40, env=variables)

        targets = {"HAProxy": 1, "srt": 5}
        for title, words in (
            ("1 GiB over HTTP/1.1", ["--http1.1", "https://registry.test/files/large"]),
            ("1 GiB over HTTP/2", ["https://registry.test/files/large"]),
            ("5,000 requests over HTTP/1.1", ["--http1.1", "https://registry.test/[1-5000]"]),
            ("5,000 requests over HTTP/2", ["https://registry.test/[1-5000]"]),
            (
                "50 TLS connections",
                ["--http1.1", "-HConnection: close", "https://registry.test/[1-50]"],
            ),
        ):
            curl = ["/usr/bin/curl", "-sfo/dev/null", *words]
            commands = {name: [*curl, *way] for name, way in ways.items()}
            yield Race(title, commands, targets, ALICE, 9, env=variables, around=jobs)
