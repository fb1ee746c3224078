"""limits.memory without a cgroup, where memory is outside the page tables of the job."""

import errno
import subprocess
import time
from pathlib import Path

import pytest

from harness import BOB, ROOT, SCRATCH, kernel
from harness.jobs import PYTHON, job, shared_memory_alone  # noqa: F401

pytestmark = pytest.mark.usefixtures("shared_memory_alone")

LIMIT = 64
FLAGS = ["-m", f"{LIMIT}M", "--extra-allow-syscall", "sysv_ipc"]

# Each way defines hold(), which takes a little more memory and returns how many bytes.
PRELUDE = """
import ctypes, fcntl, mmap, os, resource, socket, sys, threading, time
M = 1 << 20
libc = ctypes.CDLL(None, use_errno=True)
libc.mmap.restype = ctypes.c_void_p
kept = []
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
def stuff(fd, size=16384):
    os.set_blocking(fd, False)
    total = 0
    try:
        while True:
            total += os.write(fd, bytes(size))
    except BlockingIOError:
        return total
def pair(kind=socket.SOCK_STREAM, buffer=0, close=False):
    ours, theirs = socket.socketpair(type=kind)
    if buffer:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, buffer)
    kept.append(theirs if close else (ours, theirs))
    return stuff(ours.fileno())
def connection(family, address, accept):
    if not kept:
        kept.append(socket.create_server(address, family=family, backlog=4096))
    with socket.socket(family) as client:
        client.connect(kept[0].getsockname())
        if accept:
            kept.append(kept[0].accept())
        return stuff(client.fileno())
def datagrams():
    kept.append(socket.socket(type=socket.SOCK_DGRAM))
    kept[-1].bind(("127.0.0.1", 0))
    return sum(kept[0].sendto(bytes(60000), kept[-1].getsockname()) for _ in range(3))
def pipe():
    reader, writer = os.pipe()
    size = stuff(writer, 4096)
    os.close(writer)
    return size
def memfd():
    fd = os.memfd_create("m")
    os.write(fd, bytes(M))
    return fd
def in_transit():
    kept.append(socket.socketpair())
    fd = memfd()
    socket.send_fds(kept[-1][0], [b"x"], [fd])
    os.close(fd)
    return M
def mapped(size, fd=-1):
    flags = mmap.MAP_SHARED | (mmap.MAP_ANONYMOUS if fd < 0 else 0)
    address = libc.mmap(None, ctypes.c_size_t(size), 3, flags, fd, ctypes.c_long(0))
    ctypes.memset(address, 1, size)
    return address
def dropped():
    libc.madvise(ctypes.c_void_p(mapped(M)), ctypes.c_size_t(M), mmap.MADV_DONTNEED)
    return M
def cut():
    libc.munmap(ctypes.c_void_p(mapped(M) + mmap.PAGESIZE), ctypes.c_size_t(M - mmap.PAGESIZE))
    return M
def closed():
    fd = memfd()
    mapped(1, fd)
    os.close(fd)
    return M
def messages():
    text = ctypes.create_string_buffer(b"\\1", 8200)
    queue = libc.msgget(0, 0o600)
    return sum(8192 for _ in range(2) if libc.msgsnd(queue, text, 8192, 0) == 0)
def hide():
    libc.prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
def own_table():
    if not kept:
        kept.append(libc.syscall(436, 9999, 9999, 2))  # close_range with CLOSE_RANGE_UNSHARE
def work(goal):
    held = 0
    while held < goal * M:
        size = hold()
        held += size
        time.sleep(size / (400 * M))
    time.sleep(0.2)
    os._exit(0)
"""

WAYS = {
    "sockets": "pair()",
    "large sockets": "pair(buffer=2 * M)",
    "closed senders": "pair(buffer=2 * M, close=True)",
    "closed senders of datagrams": "pair(socket.SOCK_DGRAM, close=True)",
    "connections not accepted": "connection(socket.AF_UNIX, '/tmp/s', False)",
    "tcp": "connection(socket.AF_INET, ('127.0.0.1', 0), True)",
    "udp": "datagrams()",
    "pipes": "pipe()",
    "undumpable pipes": "hide() or pipe()",
    "undumpable memfd": "hide() or memfd() and M",
    "memfd of one thread": "own_table() or memfd() and M",
    "memfd in transit": "in_transit()",
    "memfd behind one page": "closed()",
    "MADV_DONTNEED": "dropped()",
    "undumpable MADV_DONTNEED": "hide() or dropped()",
    "munmap": "cut()",
    "message queues": "messages()",
    "semaphores": "libc.semget(0, 16384, 0o600) >= 0 and M",
}


def holding(way, mebibytes):
    code = f"""{PRELUDE}
hold = lambda: {way}
threading.Thread(target=work, args=[{mebibytes}]).start()"""
    return job(PYTHON, "-c", code, flags=FLAGS)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_job_is_ended_before_it_holds_twice_its_limit(way):
    assert "limits.memory" in BOB.run(*holding(way, 2 * LIMIT)).check(137).stderr
    assert BOB.run(*holding(way, LIMIT // 4)).check().stderr == ""


@pytest.mark.parametrize("way", ["tcp", "udp"])
def test_network_buffers_count_where_cgroup_v1_leaves_them_out(way):
    if not Path("/sys/fs/cgroup/memory/memory.limit_in_bytes").exists():
        pytest.skip("the memory controller is not on cgroup v1")
    assert "limits.memory" in ROOT.run(*holding(WAYS[way], 2 * LIMIT)).check(137).stderr
    ROOT.run(*holding(WAYS[way], LIMIT // 4)).check()


def test_idle_pipes_and_sockets_cost_little():
    code = f"""{PRELUDE}
server = socket.create_server(("127.0.0.1", 0), backlog=4096)
for _ in range(700):
    kept += os.pipe(), socket.socketpair()[0], socket.create_connection(server.getsockname())
time.sleep(0.3)"""
    BOB.run(*job(PYTHON, "-c", code, flags=FLAGS)).check()


def test_shared_memory_that_others_take_meanwhile_is_not_the_jobs():
    code = f"""{PRELUDE}
hide(); mapped(M); time.sleep(0.1); print(flush=True); input(); time.sleep(0.3)"""
    folder = SCRATCH / "memory"
    folder.mkdir()
    kernel.mount("tmpfs", folder)
    with BOB.popen(*job(PYTHON, "-c", code, flags=FLAGS), stdin=subprocess.PIPE) as child:
        child.stdout.readline()
        with open(folder / "file", "wb", buffering=0) as file:
            for _ in range(2 * LIMIT):
                file.write(bytes(1 << 20))
                time.sleep(0.002)
        assert child.communicate("\n") == ("", "")
    assert child.returncode == 0


def test_calls_whose_memory_cannot_be_seen_are_absent():
    code = f"{PRELUDE}\nlibc.vmsplice(-1, None, 0, 0); print(ctypes.get_errno())"
    assert int(BOB.run(*job(PYTHON, "-c", code, flags=FLAGS)).stdout) == errno.ENOSYS
    assert int(BOB.run(*job(PYTHON, "-c", code)).stdout) == errno.EBADF


def test_the_program_does_not_get_the_capability_with_which_it_is_measured():
    status = BOB.run(*job("grep", "^Cap", "/proc/self/status", flags=[*FLAGS, "--user", "0:0"]))
    assert {line.split()[1] for line in status.check().stdout.splitlines()} == {"0" * 16}
