"""Runs libFuzzer targets one after the other, on seeds taken from this tree. `make fuzz` calls it.

A target's corpus and findings stay beside its program, so a later run goes on from there.
"""

import argparse
import ast
import contextlib
import hashlib
import json
import re
import resource
import ssl
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
STRING = r'"(?:[^"\\\n]|\\.)*"'
LONGEST_INPUT = 16384


def files(patterns):
    return [path for pattern in patterns.split() for path in sorted(SOURCE.glob(pattern))]


def literals(patterns):
    """The strings of some C files, with neighbours joined."""
    return [
        b"".join(
            part[1:-1].encode().decode("unicode_escape").encode("latin-1", "replace")
            for part in re.findall(STRING, group)
        )
        for path in files(patterns)
        for group in re.findall(rf"(?:{STRING}\s*)+", path.read_text().replace("'\"'", ""))
    ]


def profiles():
    shown = [
        block.encode()
        for page in files("README.md docs/*/*.md")
        for block in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
    ]
    tested = [
        node.value.encode(errors="replace")
        for path in files("tests/e2e/*/test_*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Constant) and re.search(r"^\[\w+]\n", str(node.value), re.MULTILINE)
    ]
    ready = [path.read_bytes() for path in files("profiles/*.toml")]
    return (
        ready
        + shown
        + tested
        + literals("tests/unit/format/toml_test.c tests/unit/profile/[pm][re]*_test.c")
    )


def json_parts():
    """The unit tests write JSON with single quotes, and often only some members of an object."""
    texts = [text.replace(b"'", b'"').lstrip(b", ") for text in literals("tests/unit/*/*_test.c")]
    return [text if text[:1] == b"{" else b"{%s}" % text for text in texts if b'":' in text]


def configs():
    example = json.loads((SOURCE / "tests/fuzz/config.json").read_text())
    least = {key: example[key] for key in ("ociVersion", "root")}
    process = {"args": ["sh"], "cwd": "/"}
    platform = {"namespaces": [{"type": "mount"}]}
    documents = [example]
    for text in json_parts():
        try:
            part = json.loads(text)
        except ValueError:
            continue
        inner = {"resources": part, "seccomp": part}
        documents.append(least | {"process": process | part, "linux": platform | inner} | part)
        documents.append(least | {"process": process, "linux": platform | part, "mounts": [part]})
    return [json.dumps(document, separators=(",", ":")).encode() for document in documents]


def translations():
    example = json.loads((SOURCE / "tests/fuzz/config.json").read_text())
    example["root"]["path"] = "/ro"
    for mount in example["mounts"][1:]:
        mount["source"] = "/ws/a"
    base = json.dumps(example, separators=(",", ":")).encode()
    every = (SOURCE / "tests/fuzz/keys").read_bytes()
    profiles = [every.split(b"\n\n")[0] + b"\n" + part for part in every.split(b"\n\n")]
    choices = [bytes([choice]) for choice in (0x00, 0x15, 0x5A, 0xE4, 0xF3, 0x2D)]
    return [a + b + c for a in choices for b in profiles for c in (b"", b"\0" + base)]


def records():
    return [path.read_bytes() for path in files("tests/fuzz/record tests/fixtures/*/container-*")]


def homes():
    cases = json.loads((SOURCE / "tests/fixtures/home_cases.json").read_text())
    return [case["written"].encode() for case in cases]


def mounts():
    entries = json.loads((SOURCE / "tests/fuzz/config.json").read_text())["mounts"]
    return [json.dumps(entry).encode() for entry in entries] + json_parts() + [b"/a:${HOME}/b:ro"]


def git_files():
    """The unit tests' configs, and an index in each form that git writes."""
    seeds = literals("tests/unit/git/git_test.c")
    with tempfile.TemporaryDirectory() as folder:
        gitlinks = [f"--cacheinfo=160000,{'1' * 40},deps/{name}".split("=") for name in "ab"]
        subprocess.run(["git", "init", "-q", folder], check=True)
        for words in (*gitlinks, ["--index-version=4"], ["--split-index"], gitlinks[0]):
            subprocess.run(["git", "-C", folder, "update-index", "--add", *words], check=True)
            seeds.append(Path(folder, ".git/index").read_bytes())
    return seeds


def packets():
    """A SYN, a datagram and a ping in each family."""
    bodies = {6: bytes(13) + b"\2" + bytes(6), 17: bytes(12), 1: b"\x08" + bytes(11)}
    bodies[58] = b"\x80" + bytes(11)
    seeds = []
    for number, body in bodies.items():
        seeds.append(struct.pack("!BxH5xB10x", 0x45, 20 + len(body), number) + body)
        seeds.append(struct.pack("!B3xHB33x", 0x60, len(body), number) + body)
    return seeds


def streams():
    """The unit tests' pieces, a real ClientHello, and requests with each kind of body."""
    sent = ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname="a.test")
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    hello, head = sent.read(), b"POST / HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n"
    return [
        *literals("tests/unit/network/inspector_test.c"),
        hello * 2,
        head % b"Upgrade: x" + hello,
        (head % b"Content-Length: 1" + b"x") * 2,
        (head % b"Transfer-Encoding: chunked" + b"1\r\nx\r\n0\r\n\r\n") * 2,
    ]


def exchanges():
    """What a job and a server say in turns, in both versions of HTTP."""

    def frame(kind, flags, stream, body=b""):
        return struct.pack("!I", len(body))[1:] + struct.pack("!BBI", kind, flags, stream) + body

    def head(stream, flags, *fields):
        lines = (b"\0%c%s%c%s" % (len(name), name, len(value), value) for name, value in fields)
        return frame(1, flags | 4, stream, b"".join(lines))

    start = [(b":method", b"PUT"), (b":scheme", b"http"), (b":authority", b"a")]
    asked = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0)
    for stream, path in ((1, b"/b/c"), (3, b"/admin"), (5, b"/")):
        asked += head(stream, 0, *start, (b":path", path)) + frame(0, 0, stream, b"body")
    answer = frame(4, 0, 0) + head(1, 0, (b":status", b"100")) + head(1, 0, (b":status", b"200"))
    answer += frame(0, 0, 1, b"s3cret s3")
    ends = [frame(0, 1, 1), head(1, 1, (b"a", b"s3cret")), frame(3, 0, 1, bytes(4))]
    ends += [frame(7, 0, 0, bytes(8)), frame(8, 0, 1, b"\0\0\0\1")]
    turns = [(asked, answer, one, other) for one in ends for other in ends]
    request = b"GET /b/../c?k=1 HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n%s"
    bodies = [(b"Content-Length: 6", b"s3cret"), (b"Upgrade: websocket", b"s3cr")]
    bodies += [(b"Transfer-Encoding: chunked", b"3\r\ns3c\r\n3\r\nret\r\n0\r\nA: s3cret\r\n\r\n")]
    for field, body in bodies:
        for status in (101, 200):
            reply = b"HTTP/1.1 %d A\r\n%s\r\n\r\n%s" % (status, field, body)
            turns.append((request % (field, body.replace(b"3c", b"xx")), reply) * 2)
    return [b"\xff\xfe".join(each) for each in turns]


# For each target: its seeds, and the sources whose strings are its dictionary.
TARGETS = {
    "toml": (profiles, "src/format/toml*.c"),
    "home": (homes, "src/profile/expand.c"),
    "mount": (mounts, "src/oci/mount.c src/oci/namespaces.c src/profile/values.c"),
    "network_rule": (
        lambda: literals("tests/unit/profile/*_rule_test.c"),
        "src/profile/network*.c src/profile/http*.c src/profile/credential.c",
    ),
    "passwd": (lambda: literals("tests/unit/account/account_test.c"), "src/account/passwd.c"),
    "mountinfo": (lambda: literals("tests/unit/base/mountinfo_test.c"), "src/base/mountinfo.c"),
    "config": (configs, "src/oci/*.c src/cgroup/settings.c src/cgroup/device_rules.c"),
    "state": (records, "src/runtime/container.c"),
    "profile": (profiles, "src/profile/keys.c src/profile/values.c src/profile/expand.c"),
    "translate": (translations, "src/profile/keys.c src/translate/*.c tests/unit/made_up_host.c"),
    "dns": (lambda: literals("tests/unit/network/dns_test.c"), "src/network/dns.c"),
    "packet": (packets, "src/network/packet.c"),
    "stream": (streams, "src/network/http_head.c src/network/inspector.c"),
    "http": (exchanges, "src/network/http_head.c src/http/http?.c src/http/request.c"),
    "git": (git_files, "src/git/*.c"),
}


def prepare(name, folder):
    seeds, sources = TARGETS[name]
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for seed in seeds():
        (folder / "corpus" / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words = sorted({word for word in literals(sources) if 0 < len(word) <= 40})
    lines = ['"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in words]
    (folder / "dictionary").write_text("".join(lines))


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(program, seconds):
    folder = program.with_suffix(".work")
    prepare(program.name, folder)
    log = folder / "log"
    started, used = time.monotonic(), cpu_seconds()
    with log.open("w") as output:
        options = [f"-max_total_time={seconds}", f"-max_len={LONGEST_INPUT}", "-dict=dictionary"]
        command = [program.resolve(), *options, "-print_final_stats=1", "corpus"]
        failed = subprocess.run(command, cwd=folder, stderr=output, check=False).returncode != 0
    counts = re.findall(r"executed_units: (\d+)", log.read_text(errors="replace"))
    print(
        f"{program.name}: {time.monotonic() - started:.0f} s, {cpu_seconds() - used:.0f} s of CPU,",
        f"{counts[-1] if counts else 0} inputs,",
        f"a finding: see {log}" if failed else "no finding",
        flush=True,
    )
    return failed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, required=True, help="for each target")
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()
    sys.exit(any([run(program, arguments.seconds) for program in arguments.programs]))  # noqa: C419
