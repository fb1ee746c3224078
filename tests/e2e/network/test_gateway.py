"""The gateway as a carrier, and under strain. All traffic stays in the tests' own namespaces."""

import hashlib
import random
import resource
import socket
from pathlib import Path

import pytest

from harness import ROOT, SANDLOCK, rootless_only
from harness.network import (
    DEAD,
    OTHER,
    REGISTRY,
    bound,
    helpers,
    ip,
    python,
    reach,
    rules,
    start_paused,
)

PAUSE = ("pause", "-", 0)


def test_connect_answers_as_it_would_outside(job, internet):
    ip("route add unreachable 203.0.113.77")
    places = [(DEAD, 7), ("six.test", 70), ("127.0.0.1", 70), ("203.0.113.77", 7)]
    script = """if True:
        import errno, socket, sys
        for host, port in eval(sys.argv[1]):
            family, *_, address = socket.getaddrinfo(host, port)[0]
            print(errno.errorcode[socket.socket(family).connect_ex(address)])"""
    profile = rules(allow=["203.0.113.0/24", "six.test", "localhost:70"])
    inside = job.run(profile, *python(script, places)).stdout
    assert inside == job.user.run(*python(script, places)).stdout
    assert inside.split() == ["ECONNREFUSED"] * 3 + ["EHOSTUNREACH"]
    datagrams = reach(*(("udp", *place) for place in places))
    assert job.run(profile, *datagrams).stdout.split() == ["ECONNREFUSED"] * 4


@rootless_only
def test_a_server_may_speak_first_and_each_side_may_close_its_half(user, internet):
    script = """if True:
        import socket, sys
        client = socket.create_connection(("registry.test", 70))
        client.sendall(client.recv(99))
        client.shutdown(socket.SHUT_WR)
        print(client.makefile().read())"""
    with internet.far_side():
        server = bound(REGISTRY, 70)
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--", *python(script)]
    with server, user.popen(*command) as job:
        with server.accept()[0] as client, client.makefile() as stream:
            client.sendall(b"220 ready\r\n")
            client.sendall(stream.read().upper().encode())
        assert job.communicate()[0].split() == ["220", "READY"]


@rootless_only
def test_many_slow_readers_each_get_their_own_bytes(job, internet):
    """There are more of them than pipes."""
    internet.serve_web()
    data = random.Random(1).randbytes(12_000_000)
    ROOT.write(internet.folder / "www/large", data)
    script = """if True:
        import hashlib, time, urllib.request
        streams = [urllib.request.urlopen("http://registry.test/large") for _ in range(12)]
        time.sleep(0.2)
        print(*{hashlib.md5(stream.read()).hexdigest() for stream in reversed(streams)})"""
    result = job.run(rules(allow=["registry.test"]), *python(script)).check()
    assert result.stdout.split() == [hashlib.md5(data).hexdigest()]


@rootless_only
def test_a_job_has_its_own_ports_beside_those_that_it_reaches(job, internet):
    tries = [("serve", "0.0.0.0", 5000), ("tcp", "127.0.0.1", 5000), ("tcp", OTHER, 5000)]
    tries += [("tcp", "127.0.0.1", 1), ("tcp", "192.0.0.1", 1)]
    result = job.run(rules(allow=["*"]), *reach(*tries))
    assert result.stdout.split() == ["ok", "ok", *["ECONNREFUSED"] * 3]


def test_six_hundred_ports_each_way(user, internet):
    internet.echo("127.0.0.1", 2599)
    outward = ",".join(map(str, range(2000, 2600)))
    profile = rules(allow=[f"localhost:{outward}"], allow_bind=list(range(3000, 3600)))
    actions = [("tcp", "127.0.0.1", 2599), ("serve", "127.0.0.1", 3599), PAUSE]
    with start_paused(user, profile, *actions) as job:
        assert ROOT.run(*reach(("tcp", "127.0.0.1", 3599))).stdout == "ok\n"
        job.communicate("\n")


MANY = """if True:
    import socket, sys
    address = socket.gethostbyname("registry.test")
    for _ in range(int(sys.argv[1])):
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.settimeout(20)
            client.sendto(b"x", (address, 7))
            client.recv(1)
    def get(client):
        client.sendall(b"GET /hello HTTP/1.1\\r\\nHost: registry.test\\r\\n\\r\\n")
        while (text := client.recv(999)) and not text.endswith(b"hello\\n"):
            pass
        return bool(text)
    clients = []
    try:
        for _ in range(int(sys.argv[2])):
            client = socket.create_connection((address, 80), 20)
            clients += [client] * get(client)
    except ConnectionError:
        pass
    print(len(clients), flush=True)
    sys.stdin.readline()
    assert all(map(get, clients))
    for client in clients:
        client.shutdown(socket.SHUT_WR)
        client.recv(1)  # The gateway has room again once it has passed the end on.
    assert get(socket.create_connection((address, 80), 20))"""


@rootless_only
@pytest.mark.parametrize(("connections", "all_fit"), [(400, True), (900, False)])
def test_with_few_descriptors_it_goes_on_or_says_why(user, internet, connections, all_fit):
    internet.serve_web()
    limit = ["prlimit", "--nofile=1024:1024"]
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--"]
    result = user.run(*limit, *command, *python(MANY, 1500, connections)).check()
    assert int(result.stdout) >= 400
    assert (int(result.stdout) == connections, "ulimit -Hn" not in result.stderr) == (all_fit,) * 2


@rootless_only
def test_a_client_for_which_there_is_no_descriptor_is_not_left_waiting(user):
    script = """if True:
        import select, socket
        def is_reset():
            try:
                clients.append(socket.create_connection(("192.0.0.1", 53)))
            except ConnectionError:
                return True
        clients = []
        resets = [is_reset() for _ in range(120)]
        assert not resets[0] and (resets[-1] or select.select(clients[-1:], [], [], 10)[0])"""
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--", *python(script)]
    user.run("prlimit", "--nofile=128:128", *command).check()


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}


@rootless_only
def test_five_thousand_connections_hold_in_little_memory(user, internet):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 13000:
        pytest.skip("needs a hard limit of 13,000 descriptors")
    internet.serve_web()
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--"]
    limit = ["prlimit", "--nofile=13000"]
    with user.popen(*limit, *command, *python(MANY, 0, 5000), stdin=-1) as job:
        assert (job.stdout.readline() or job.stderr.read()) == "5000\n"
        assert sum(int(status_of(pid)["VmHWM"].split()[0]) for pid in helpers().values()) < 50_000
        job.communicate("\n")
    assert job.returncode == 0


def test_the_gateway_has_no_capability_and_none_of_the_callers_secrets(user):
    actions = [("tcp", "registry.test", 7), PAUSE]
    with start_paused(user, rules(allow=["registry.test"]), *actions, env={"T": "s3cret"}) as job:
        gateway = helpers()["gate"]
        status = status_of(gateway)
        assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
        assert b"s3cret" not in Path(f"/proc/{gateway}/environ").read_bytes()
        job.communicate("\n")


ENDLESS = {
    "head": (80, b"GET / HTTP/1.1\r\n", b"A: b\r\n"),
    "line": (80, b"GET /", b"a"),
    "hello": (443, b"\x16\3\1\0\4\1\0\x3f\0", b"\x16\3\1\0\1a"),
    "long hello": (443, b"\x16\3\1\xff\xff\1", b"a"),
    "query": (53, b"\xff\xff", b"a"),
    "queries": (53, b"", b"\0\x0c" + bytes(12)),
}


@rootless_only
@pytest.mark.parametrize("kind", ENDLESS)
def test_an_endless_message_closes_its_connection_and_no_other(job, internet, kind):
    internet.serve_web()
    script = """if True:
        import socket, sys
        port, start, more = eval(sys.argv[1])
        client = socket.create_connection(("192.0.0.1" if port == 53 else "registry.test", port))
        try:
            client.sendall(start)
            for _ in range(10_000):
                client.sendall(more * 1000)
        except ConnectionError:
            socket.create_connection(("registry.test", 7))
            print("closed")"""
    result = job.run(rules(allow=["registry.test"]), *python(script, ENDLESS[kind]))
    assert result.check().stdout == "closed\n" and not internet.served()


@rootless_only
def test_a_query_carries_nothing_of_the_jobs_but_the_name_and_the_type(user, internet):
    script = """if True:
        import socket
        client = socket.socket(type=socket.SOCK_DGRAM)
        question = b"\\x08ReGiStRy\\4test\\0\\0\\x10\\0\\1"
        client.sendto(b"id\\1\\0\\0\\1\\0\\0\\0\\0\\0\\1" + question + b"secret", ("192.0.0.1", 53))
        answer = client.recv(999)
        assert answer.startswith(b"id") and answer[12:] == question + b"record", answer"""
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.54\n")
    command = [SANDLOCK, "run", "-p", rules(allow=["registry.test"]), "--", *python(script)]
    with bound("127.0.0.54", 53, socket.SOCK_DGRAM) as server, user.popen(*command) as job:
        query, sender = server.recvfrom(999)
        assert query[12:] == b"\x08registry\4test\0\0\x10\0\1"
        server.sendto(query[:2] + b"\x81\x80" + query[4:] + b"record", sender)
        assert job.wait() == 0, job.communicate()


@rootless_only
def test_the_end_of_one_connection_is_not_taken_for_that_of_the_next(job, internet):
    """A query that waits for its answer keeps its socket, whose descriptor is used again."""
    internet.serve_web()
    script = """if True:
        import socket, struct, sys, time
        askers = [socket.create_connection(("192.0.0.1", 53)) for _ in range(2)]
        for asker in askers:
            asker.sendall(b"\\0\\x1bid\\1\\0\\0\\1" + bytes(6) + b"\\4slow\\4test\\0\\0\\1\\0\\1")
        time.sleep(0.2)
        for asker in askers:
            asker.shutdown(socket.SHUT_WR)
        time.sleep(0.2)
        client = socket.create_connection((sys.argv[1], 80))
        client.sendall(b"GET /hello HTTP/1.1\\r\\n")
        time.sleep(0.2)
        for asker in askers:
            asker.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            asker.close()
        time.sleep(0.2)
        client.sendall(b"Host: registry.test\\r\\n\\r\\n")
        assert b"200" in client.recv(99)"""
    Path("/etc/resolv.conf").write_text("nameserver 127.0.0.54\n")
    Path("/etc/hosts").write_text(f"{REGISTRY} registry.test\n")
    with bound("127.0.0.54", 53, socket.SOCK_DGRAM):
        job.run(rules(allow=["*.test"]), *python(script, REGISTRY)).check()
