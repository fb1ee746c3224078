"""However a request spells its path and its host, nginx never serves one that the rules deny."""

import json
import os
import random

import pytest

from harness import rootless_only
from harness.network import REGISTRY, python
from harness.site import SECRET, http_profile

CASES = int(os.environ.get("E2E_SPELLINGS", "1500"))

PARTS = ["pub", "pub", "pub", "admin", "keys", "a", "", ".", "..", "..", "...", "ADMIN", "admin."]
MARKS = [
    ";",
    ";x",
    "%00",
    "%",
    "%zz",
    "\\",
    "#",
    "?",
    "?/",
    " ",
    "\t",
    "%20",
    "%0d%0a",
    "%3f",
    "%23",
]
SLASHES = ["/"] * 9 + ["//", "%2f", "%2F", "%5c", "%252f", "/./", "\\"]
HOSTS = [
    "REGISTRY.test",
    "registry.test.",
    "registry.test:443",
    "registry.test:0443",
    "registry.test:80",
]
HOSTS += [
    "neighbour.test",
    "registry.test@neighbour.test",
    "neighbour.test#registry.test",
    REGISTRY,
]
HOSTS += [
    "registry.test,neighbour.test",
    "registry.test..",
    "registry.%74est",
    "registry.test:443:1",
    "",
]

CLIENT = """if True:
    import json, socket, ssl, sys
    import h2.config, h2.connection, h2.events
    context = ssl.create_default_context()
    context.set_alpn_protocols([sys.argv[1]])
    lax = h2.config.H2Configuration(validate_outbound_headers=False,
                                    normalize_outbound_headers=False)

    def ask_first(link, method, target, hosts):
        fields = "".join(f"Host: {host}\\r\\n" for host in hosts)
        link.sendall(f"{method} {target} HTTP/1.1\\r\\n{fields}\\r\\n".encode())
        return b" 200 " in link.recv(9999)[:20]

    def ask_second(link, method, target, hosts):
        number = session.get_next_available_stream_id()
        fields = [(":method", method), (":scheme", "https"), (":path", target)]
        fields += zip([":authority", "host"], hosts)
        session.send_headers(number, fields, end_stream=True)
        link.sendall(session.data_to_send())
        while data := link.recv(9999):
            for event in session.receive_data(data):
                if isinstance(event, h2.events.StreamEnded) and event.stream_id == number:
                    return True
                if isinstance(event, (h2.events.StreamReset, h2.events.ConnectionTerminated)):
                    return False

    link = None
    for case in json.load(sys.stdin):
        if not link:
            plain = socket.create_connection(("registry.test", 443))
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            link = context.wrap_socket(plain, server_hostname="registry.test")
            session = h2.connection.H2Connection(lax)
            session.initiate_connection()
        if not (ask_second if sys.argv[1] == "h2" else ask_first)(link, *case):
            link = link.close()"""


def spell(chance, part):
    letters = (f"%{ord(letter):02x}" if chance.random() < 0.12 else letter for letter in part)
    text = "".join(letters)
    if chance.random() < 0.04:
        text = text.replace("%", "%25")
    return text + (chance.choice(MARKS) if chance.random() < 0.06 else "")


def random_request(chance):
    parts = ["pub"] * chance.randrange(2) + chance.choices(PARTS, k=chance.randrange(1, 5))
    target = "".join(chance.choice(SLASHES) + spell(chance, part) for part in parts)
    hosts = [chance.choice(HOSTS) if chance.random() < 0.2 else "registry.test"]
    if chance.random() < 0.05:
        hosts.append(chance.choice(HOSTS))
    if chance.random() < 0.08:
        target = f"https://{chance.choice([*hosts, *HOSTS])}{target}"
    return chance.choice(["GET"] * 9 + ["get", "PUT"]), target, hosts


@rootless_only
@pytest.mark.parametrize("protocol", ["http/1.1", "h2"])
def test_no_spelling_reaches_what_is_denied(user, site, protocol):
    chance = random.Random(protocol)
    cases = [random_request(chance) for _ in range(CASES)]
    profile = http_profile(
        "GET registry.test/pub/*",
        "* neighbour.test/other",
        http={"deny": ["* */pub/admin/*", "GET registry.test/pub/keys"]},
        auth=["* registry.test/pub/a/* bearer"],
    )
    options = {"input": json.dumps(cases), "env": {"TOKEN": SECRET}, "timeout": 60 + CASES / 50}
    user.sandlock("run", "-p", profile, "--", *python(CLIENT, protocol), **options).check()
    seen = site.seen()
    for each in seen:
        path = each["path"]
        assert (each["method"], each["host"]) == ("GET", "registry.test"), each
        assert path.startswith("/pub/") and path.rstrip("/") != "/pub/keys", each
        assert not f"{path}/".startswith("/pub/admin/"), each
        assert bool(each["authorization"]) == path.startswith("/pub/a/"), each
    assert len(seen) > CASES / 20 and any(each["authorization"] for each in seen)
