"""What the tests' nginx cannot serve itself. Run as a program, with the site's folder."""

import asyncio
import concurrent.futures
import hashlib
import http.server
import subprocess
import sys
import threading
from pathlib import Path

import grpc
import websockets.legacy.server  # the same in versions 10 and 15

FOLDER = Path(sys.argv[1])
go_on = threading.Semaphore(0)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def pieces(self):
        left = int(self.headers.get("Content-Length", 0))
        while left:
            yield (piece := self.rfile.read(min(left, 1 << 20)))
            left -= len(piece)
        while "Transfer-Encoding" in self.headers:
            size = int(self.rfile.readline(), 16)
            yield self.rfile.read(size + 2)[:size]
            if not size:
                return

    def send_chunks(self, chunks, kind="text/plain"):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def events(self):
        """Each is sent only once the client has said that it has the one before."""
        for number in range(3):
            yield b"data: %d\n\n" % number
            go_on.acquire(timeout=60)

    def git(self):
        path, _, query = self.path.removeprefix("/app").partition("?")
        variables = {"GIT_PROJECT_ROOT": FOLDER / "www", "GIT_HTTP_EXPORT_ALL": "1"}
        variables |= {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
        variables |= {"CONTENT_TYPE": self.headers.get("Content-Type", ""), "REMOTE_USER": "a"}
        body = b"".join(self.pieces())
        output = subprocess.check_output(["git", "http-backend"], input=body, env=variables)
        head, _, body = output.partition(b"\r\n\r\n")
        self.send_chunks([body], head.decode().split("Content-Type: ")[1].split()[0])

    def answer(self):
        if ".git/" in self.path:
            self.git()
        elif self.path == "/app/events":
            self.send_chunks(self.events(), "text/event-stream")
        elif self.path == "/app/next":
            go_on.release()
            self.send_chunks([])
        elif self.path == "/app/letters":
            self.send_chunks(bytes([letter]) for letter in self.headers["Authorization"].encode())
        else:
            digest = hashlib.sha256()
            for piece in self.pieces():
                digest.update(piece)
            self.send_chunks([digest.hexdigest().encode()])

    do_GET = do_POST = do_PUT = answer  # noqa: N815


async def echo_messages(socket):
    await socket.send(socket.request_headers.get("Authorization", "nothing"))
    async for message in socket:
        await socket.send(message)


def echo_calls(requests, context):
    context.set_trailing_metadata([("seen", dict(context.invocation_metadata())["authorization"])])
    yield from requests


async def main():
    calls = grpc.server(concurrent.futures.ThreadPoolExecutor(2))
    methods = {"Echo": grpc.stream_stream_rpc_method_handler(echo_calls)}
    methods["Drop"] = methods["Echo"]
    calls.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("grpc.Test", methods)])
    calls.add_insecure_port("127.0.0.1:9003")
    calls.start()
    plain = http.server.ThreadingHTTPServer(("127.0.0.1", 9001), Handler)
    threading.Thread(target=plain.serve_forever).start()
    async with websockets.legacy.server.serve(echo_messages, "127.0.0.1", 9002):
        print("ready", flush=True)
        await asyncio.Future()


asyncio.run(main())
