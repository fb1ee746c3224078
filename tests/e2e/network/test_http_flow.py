"""[http] with peers that are slow, answer early or stop reading."""

import os
import time

import pytest

from harness import ROOT, SANDLOCK, rootless_only
from harness.jobs import installed
from harness.network import bound, python
from harness.site import SECRET, http_profile

pytestmark = rootless_only


def local_job(*command: object) -> list:
    profile = http_profile("* localhost", http={"ports": [8000]})
    return [SANDLOCK, "run", "--explain", "-p", profile, "--", *command]


SLOW_READER = """if True:
    import sys, time, urllib.request
    answer, size = urllib.request.urlopen(sys.argv[1], timeout=30), 0
    while piece := answer.read(4_000_000):
        size += len(piece)
        time.sleep(0.03)
    print(size)"""


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_masked_body_reaches_a_slow_reader(user, site, scheme):
    ROOT.write(site.files / "files/big", os.urandom(40_000_000))
    profile = http_profile("GET registry.test", auth=["* registry.test bearer"])
    command = python(SLOW_READER, f"{scheme}://registry.test/files/big")
    result = user.sandlock("run", "-p", profile, "--", *command, env={"TOKEN": SECRET * 8})
    assert result.check().stdout == "40000000\n"


NODE_SERVER = """require("http2").createServer({maxSessionMemory: 999}).on("stream", stream => {
    stream.on("error", () => {});
    %s
}).on("sessionError", () => {}).listen(8000, "127.0.0.1", () => console.log("ready"))"""
NODE_CLIENT = """const session = require("http2").connect("http://127.0.0.1:8000",
                                                          {maxSessionMemory: 999});
session.on("connect", async () => {
    session.setLocalWindowSize(1 << 30);
    let size = 0;
    for (const stream of Array.from({length: 20}, () => session.request()).reverse())
        for await (const piece of stream) size += piece.length;
    console.log(size);
    session.close();
})"""


def serve_http2(internet, answer: str) -> None:
    server = internet.start(installed("node"), "-e", NODE_SERVER % answer)
    assert server.stdout.readline() == "ready\n"


def test_answers_that_are_not_read_hold_up_no_other_stream(user, internet):
    serve_http2(internet, "stream.end(Buffer.alloc(3e6))")
    assert user.run(*local_job("node", "-e", NODE_CLIENT)).check().stdout == "60000000\n"


# Each connection asks 100 times, with a window of 0 in which to answer.
NEVER_READS = """if True:
    import select, socket, h2.connection, h2.settings
    clients = []
    for _ in range(5):
        session = h2.connection.H2Connection()
        session.initiate_connection()
        session.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
        head = {":method": "GET", ":scheme": "http", ":authority": "localhost", ":path": "/"}
        for stream in range(1, 200, 2):
            session.send_headers(stream, head.items(), end_stream=True)
        clients.append(socket.create_connection(("127.0.0.1", 8000)))
        clients[-1].sendall(session.data_to_send())
    while select.select(clients, [], [])[0][0].recv(99999):
        pass"""


def test_a_job_that_reads_no_answer_cannot_fill_the_hosts_memory(user, internet):
    serve_http2(internet, "stream.end(globalThis.body ??= Buffer.alloc(2e6))")
    assert "256 MiB were waiting" in user.run(*local_job(*python(NEVER_READS))).stderr


def test_an_answers_fields_may_be_padded(user, internet):
    serve_http2(internet, "stream.respond({'x-a': 'b ', 'x-c': ' d'}); stream.end('ok')")
    command = local_job("curl", "-sS", "--http2-prior-knowledge", "localhost:8000")
    assert user.run(*command).check().stdout == "ok"


UPLOAD = """if True:
    import socket, sys
    client = socket.create_connection(("127.0.0.1", 8000), timeout=30)
    client.sendall(b"PUT / HTTP/1.1\\r\\nHost: localhost\\r\\nContent-Length: 3000000\\r\\n\\r\\n")
    if sys.argv[1] == "send":
        client.sendall(b"x" * 3000000)
    else:
        print(client.makefile().read().split()[1])"""


def test_a_server_that_answers_early_and_closes_is_seen_to_close(user):
    with bound("127.0.0.1", 8000) as server, user.popen(*local_job(*python(UPLOAD, "wait"))) as job:
        with server.accept()[0] as client:
            client.recv(999)
            client.sendall(b"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
        assert job.communicate()[0] == "413\n"


def test_a_slow_server_gets_all_that_the_job_sent_before_it_ended(user):
    with bound("127.0.0.1", 8000) as server, user.popen(*local_job(*python(UPLOAD, "send"))) as job:
        size = 0
        with server.accept()[0] as client:
            while piece := client.recv(99999):
                size += piece.count(b"x")
                time.sleep(0.002)
        job.communicate()
    assert size == 3000000
