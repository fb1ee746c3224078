"""A small internet. The test's thread is the "host", in a namespace that leads nowhere else."""

import contextlib
import functools
import os
import resource
import socket
import stat
import subprocess
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from . import kernel, leaks
from .entry_points import write_profile
from .places import SANDLOCK, SCRATCH, probe
from .users import ROOT, Result, User, Word
from .waiting import wait_until

HOST, HOST6 = "198.51.100.2", "2001:db8:1::2"
ROUTER, ROUTER6 = "198.51.100.1", "2001:db8:1::1"
REGISTRY, REGISTRY6 = "203.0.113.10", "2001:db8:2::10"
MIRROR = "203.0.113.11"
OTHER, OTHER6 = "203.0.113.20", "2001:db8:2::20"
METADATA, METADATA6 = "169.254.169.254", "fd00:ec2::254"  # stand-ins
OTHER_NAT64 = f"64:ff9b::{OTHER}"
DEAD = "203.0.113.99"
ECHO_PORTS = [7, 9]  # TCP and UDP, on each address above but DEAD
SERVERS = [REGISTRY, REGISTRY6, MIRROR, OTHER, OTHER6, OTHER_NAT64, METADATA, METADATA6]

NAMES = {
    "registry.test": [REGISTRY, REGISTRY6],
    "other.test": [OTHER, OTHER6],
    "several.test": [REGISTRY, MIRROR, DEAD],
    "rebound.test": ["127.0.0.1", METADATA, f"64:ff9b::{METADATA}", MIRROR],
    "inward.test": ["127.0.0.1"],
    "own.test": [HOST],
    # Other sites at the registry's address.
    **{name: [REGISTRY, REGISTRY6] for name in ("neighbour.test", "a.cdn.test", "x.y.cdn.test")},
    "cdn.test": [REGISTRY],
    "six.test": [REGISTRY6],
    "large.test": [f"203.0.113.{last}" for last in range(100, 200)],  # too large for UDP
}

NGINX = """daemon off; master_process off; user root; pid {folder}/nginx.pid; error_log stderr;
events {{ worker_connections 12000; }}
http {{
    log_format hosts $host; access_log {folder}/hosts.log hosts; sendfile on;
    ssl_protocols TLSv1.2 TLSv1.3; ssl_ecdh_curve P-256; client_max_body_size 0;
    server {{
        listen 80 backlog=4096; listen 443 ssl; listen 8443 ssl;
        listen [::]:80; listen [::]:443 ssl; listen [::]:8443 ssl;
        ssl_certificate {folder}/tls.pem; ssl_certificate_key {folder}/tls.pem;
        root {folder}/www; autoindex on;
    }}
}}
"""


def ip(*commands: str) -> None:
    ROOT.run("ip", "-batch", "-", input="".join(f"{line}\n" for line in commands)).check()


def add_address(address: str, device: str) -> str:
    return f"address add {address} dev {device}" + (" nodad" if ":" in address else "")


def bound(address: str, port: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
    server = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind((address, port))
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def echo_on(server: socket.socket) -> None:
    with contextlib.suppress(OSError, TypeError):  # once it is shut down
        while server.type == socket.SOCK_DGRAM:
            server.sendto(*server.recvfrom(2048))
        while True:
            with server.accept()[0] as client, contextlib.suppress(ConnectionError):
                client.sendall(client.recv(2048))


@functools.cache
def key_and_certificate() -> str:
    names = ",".join(f"DNS:{name}" for name in NAMES)
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout - -subj"
    return (
        ROOT.run(*command.split(), "/CN=test", "-addext", f"subjectAltName={names}").check().stdout
    )


@dataclass
class Internet:
    folder: Path
    undo: contextlib.ExitStack
    outside: int = -1  # the namespace of the servers
    dns: subprocess.Popen | None = None

    @property
    def certificate(self) -> Path:
        return self.folder / "tls.pem"

    @contextlib.contextmanager
    def far_side(self) -> Iterator[None]:
        with open("/proc/thread-self/ns/net") as host:
            kernel.call("setns", self.outside, 0)
            try:
                yield
            finally:
                kernel.call("setns", host.fileno(), 0)

    def start(self, *command: str | Path, user: User = ROOT) -> subprocess.Popen:
        server = self.undo.enter_context(user.popen(*command))
        self.undo.callback(server.kill)
        return server

    def echo(self, address: str, *ports: int) -> None:
        """Serves TCP and UDP, on whichever side the caller is."""
        for port in ports:
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                server = self.undo.enter_context(bound(address, port, kind))
                thread = threading.Thread(target=echo_on, args=[server])
                thread.start()
                self.undo.callback(thread.join)
                self.undo.callback(kernel.libc.shutdown, server.fileno(), socket.SHUT_RDWR)

    def serve_web(self) -> None:
        """Each server has /hello on the ports 80, 443 and 8443."""
        ROOT.write(self.certificate, key_and_certificate())
        ROOT.write(self.folder / "www/hello", "hello\n")
        config = ROOT.write(self.folder / "nginx.conf", NGINX.format(folder=self.folder))
        # Without a master process, nginx does not raise its own limit.
        limit = f"--nofile={resource.getrlimit(resource.RLIMIT_NOFILE)[1]}"
        with self.far_side():
            self.start("prlimit", limit, "nginx", "-e", "stderr", "-c", config)
        wait_until((self.folder / "nginx.pid").exists, "nginx")

    def served(self) -> set[str]:
        """The hosts that the web servers were asked for."""
        return set((self.folder / "hosts.log").read_text().split())

    def set_names(self, names: dict[str, list[str]]) -> None:
        """Starts the DNS server anew: on the host's 127.0.0.53, and on its own address."""
        if self.dns:
            self.dns.kill()
            self.dns.wait()
        lines = "".join(f"{address} {name}\n" for name in names for address in names[name])
        log = ROOT.write(self.folder / "dns.log")
        self.dns = self.start(
            *("dnsmasq", "--keep-in-foreground", "--conf-file=/dev/null"),
            *("--no-resolv", "--no-hosts", "--local=/#/"),
            *("--bind-interfaces", f"--listen-address=127.0.0.53,{HOST}", "--log-queries"),
            *("--user=root", "--group=root", "--pid-file="),
            f"--addn-hosts={ROOT.write(self.folder / 'names', lines)}",
            f"--log-facility={log}",
        )
        wait_until(lambda: " read " in log.read_text(), "dnsmasq")

    def queries(self) -> set[str]:
        """The names that the DNS server was asked for."""
        lines = (self.folder / "dns.log").read_text().splitlines()
        return {line.split()[-3] for line in lines if " query[" in line}


def replace(path: str, text: str) -> None:
    Path(path).unlink(missing_ok=True)
    Path(path).write_text(text)


def make_tun_usable() -> None:
    kernel.mount("tmpfs", "/dev/net")
    os.mknod("/dev/net/tun", stat.S_IFCHR, os.makedev(10, 200))
    Path("/dev/net/tun").chmod(0o666)


def connect_sides(internet: Internet) -> None:
    far = f"/proc/{os.getpid()}/fd/{internet.outside}"
    Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
    ip(f"link add uplink type veth peer name downlink netns {far}", "link set lo up")
    with internet.far_side():
        ip(
            "link set lo up",
            "link set downlink up",
            add_address(f"{ROUTER}/24", "downlink"),
            add_address(f"{ROUTER6}/64", "downlink"),
            *(add_address(address, "lo") for address in [*SERVERS, DEAD]),
        )
        for address in SERVERS:
            internet.echo(address, *ECHO_PORTS)
    ip(
        "link set uplink up",
        add_address(f"{HOST}/24", "uplink"),
        add_address(f"{HOST6}/64", "uplink"),
        f"route add default via {ROUTER}",
        f"route add default via {ROUTER6}",
    )
    # podman's pasta offers no IPv6 without a link-local address, which can take a second.
    wait_until(lambda: "\nfe80" in "\n" + Path("/proc/thread-self/net/if_inet6").read_text())


@contextlib.contextmanager
def small_internet() -> Iterator[Internet]:
    """To be entered within fresh_machine."""
    with contextlib.ExitStack() as undo:
        internet = Internet(ROOT.mkdir(SCRATCH / "internet"), undo)
        with kernel.new_namespace("net"):
            Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
            internet.outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        undo.callback(os.close, internet.outside)
        undo.enter_context(kernel.new_namespace("net"))
        connect_sides(internet)
        Path("/proc/sys/net/ipv4/ping_group_range").write_text("0 2147483647")
        replace("/etc/resolv.conf", "nameserver 127.0.0.53\n")
        replace("/etc/hosts", "127.0.0.1 localhost\n::1 localhost\n")
        internet.set_names(NAMES)
        yield internet


Runner = Callable[..., Result]

# How a blocked attempt ends. A time limit is none of these: it must fail at once.
BLOCKED = {"ECONNREFUSED", "EPERM", "EACCES", "ENETUNREACH", "unknown"}


def reach(*actions: tuple[Word, ...]) -> list[Word]:
    return [probe("reach"), *(word for action in actions for word in action)]


def python(script: str, *arguments: object) -> list[Word]:
    return ["/usr/bin/python3", "-c", script, *map(str, arguments)]


def rules(**keys: object) -> Path:
    return write_profile(network=keys, program={"cwd": "/"})


def through(entry_point, profile: Path) -> Runner:
    return lambda *command: entry_point.run(profile, *command)


def start_paused(user: User, profile: Path, *actions, flags=(), **options) -> subprocess.Popen:
    """Starts a job, and reads its answers up to the first pause. All must be "ok"."""
    command = [SANDLOCK, "run", "-p", profile, *flags, "--", *reach(*actions)]
    child = user.popen(*command, stdin=subprocess.PIPE, **options)
    for action in actions:
        expected = "paused\n" if action[0] == "pause" else "ok\n"
        assert child.stdout.readline() == expected, (action, child.communicate())
        if action[0] == "pause":
            break
    return child


def helpers() -> dict[str, int]:
    """The helper and its gateway, by their names."""
    pids = (pid for pid, line in leaks.processes().items() if line.startswith("sandlock-network"))
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return {Path(f"/proc/{pid}/comm").read_text()[9:13]: pid for pid in pids}
    return helpers()


def assert_reaches(run: Runner, expected: dict[tuple[Word, ...], bool]) -> None:
    __tracebackhide__ = True
    lines = run(*reach(*expected)).check().stdout.splitlines()
    answers = [line.startswith("ok") or (line not in BLOCKED and line) for line in lines]
    results = zip(expected.items(), answers, lines, strict=True)
    wrong = {action: line for (action, wanted), answer, line in results if answer != wanted}
    assert not wrong, f"wrong answers: {wrong}"


CLIENTS = """export SSL_CERT_FILE=$0 GIT_SSL_CAINFO=$0 NODE_EXTRA_CA_CERTS=$0; cd /tmp
try() { if "$@" >/dev/null 2>&1; then printf 'yes '; else printf 'no '; fi; }
for url; do
    try curl --fail --cacert "$0" "$url/hello"
    try git ls-remote "$url/repository"
    try node -e 'require("https").get(process.argv[1], r => r.resume())' "$url/hello"
    try python3 -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1])' "$url/hello"
    echo
done"""


def assert_real_clients_reach_only_the_registry(run: Runner, internet: Internet) -> None:
    """`run` allows registry.test:443, and shows the system's programs and the internet's folder."""
    internet.serve_web()
    ROOT.write(internet.folder / "www/repository/info/refs", f"{'1' * 40}\trefs/heads/main\n")
    ROOT.write(internet.folder / "www/repository/HEAD", "ref: refs/heads/main\n")
    urls = ["https://registry.test", "https://registry.test:8443", "https://other.test"]
    for url in urls[1:]:
        ROOT.run("curl", "--fail", "--cacert", internet.certificate, f"{url}/hello").check()
    lines = run("sh", "-c", CLIENTS, internet.certificate, *urls).check().stdout.splitlines()
    assert lines == ["yes " * 4, "no " * 4, "no " * 4]
