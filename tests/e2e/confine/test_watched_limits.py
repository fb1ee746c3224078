"""limits.processes and limits.memory. root gets a memory cgroup; bob has only the init's watch."""

import subprocess
from pathlib import Path

import pytest

from harness import BOB, ROOT, assert_no_leaks, leaks, root_only, scaled
from harness.jobs import PYTHON, installed, job, shared_memory_alone  # noqa: F401

pytestmark = pytest.mark.usefixtures("shared_memory_alone")
watched_only = pytest.mark.parametrize("user", [BOB], indirect=True)
HAS_SWAP = len(Path("/proc/swaps").read_text().splitlines()) > 1
PRELUDE = """
import ctypes, mmap, os, resource, subprocess, threading, time
M = 1 << 20
libc = ctypes.CDLL(None)
def fill(fd, size):
    for _ in range(size):
        os.write(fd, bytes(M))
    return fd
def touch(memory):
    memory[::4096] = b"x" * (len(memory) // 4096)
    return memory
def create(path):
    return os.open(path, os.O_RDWR | os.O_CREAT)
def fork(count):
    for _ in range(count):
        if os.fork() == 0:
            return True
def segment(size):
    libc.shmat.restype = ctypes.c_void_p
    address = libc.shmat(libc.shmget(0, size * M, 0o600), None, 0)
    ctypes.memset(address, 1, size * M)
    libc.shmdt(ctypes.c_void_p(address))
def outlive_first_thread(work):
    threading.Thread(target=lambda: (work(), time.sleep(LINGER), os._exit(0))).start()
    libc.pthread_exit(None)
"""


@pytest.fixture(params=[ROOT, BOB])
def user(request):
    return request.param


def python(code, *flags, linger=0.4):
    """`code`, and then a wait that is long enough for the init to have looked."""
    return job(PYTHON, "-c", f"LINGER = {linger}{PRELUDE}{code}\ntime.sleep(LINGER)", flags=flags)


def assert_ended(user, code, key, *flags):
    result = user.run(*python(code, *flags, linger=scaled(10))).check(137)
    assert key in result.stderr and len(result.stderr.splitlines()) == 1
    assert_no_leaks()
    return result.stderr


def test_eight_processes_are_ended_under_a_limit_of_four(user):
    assert "limit of 4" in assert_ended(user, "fork(7)", "limits.processes", "-P", "4")
    assert user.run(*python("fork(7)", "-P", "8")).check().stderr == ""


def test_threads_and_zombies_are_not_processes(user):
    code = """
for _ in range(20):
    os.waitid(os.P_PID, os.fork() or os._exit(0), os.WEXITED | os.WNOWAIT)
for _ in range(20):
    threading.Thread(target=time.sleep, args=[LINGER]).start()
"""
    user.run(*python(code, "-P", "2")).check()


def test_a_process_whose_first_thread_has_ended_still_counts(user):
    assert_ended(user, "fork(7) and outlive_first_thread(int)", "limits.processes", "-P", "4")


def test_thousands_of_pipelines_run_under_the_limit(user):
    script = "for i in $(seq 2000); do echo | : | : || exit; done"
    assert user.run(*job("sh", "-c", script, flags=["-P", "4"])).check().stderr == ""


ATTEMPTS_ON_THE_INIT = [
    "os.setpriority(os.PRIO_PROCESS, 1, 19)",
    "os.setpriority(os.PRIO_PGRP, 0, 19)",
    "os.sched_setscheduler(1, os.SCHED_IDLE, os.sched_param(0))",
    "os.sched_setaffinity(1, os.sched_getaffinity(0))",
    "resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0))",
]


def test_the_job_cannot_slow_the_init_that_watches_it(user):
    for attempt in ATTEMPTS_ON_THE_INIT:
        assert "PermissionError" in user.run(*python(attempt, "-P", "4")).check(1).stderr
    on_itself = [a.replace("(1,", "(0,").replace(" 1,", " 0,") for a in ATTEMPTS_ON_THE_INIT]
    code = "\n".join(attempt for attempt in on_itself if "PGRP" not in attempt)
    user.run(*python(code, "-P", "4", linger=0)).check()


def test_a_flood_of_signals_and_a_full_pipe_do_not_hold_up_the_watch(user):
    script = (
        "trap '' USR1; yes >&2 & for i in 1 2 3 4; do while :; do kill -USR1 0; done & done; wait"
    )
    process = user.popen(*job("sh", "-c", script, flags=["-P", "4"]), stderr=subprocess.STDOUT)
    assert "limits.processes" in process.communicate(timeout=scaled(20))[0][-200:]


WAYS_TO_HOLD_MEMORY = {
    "private": "held = touch(bytearray(SIZE * M))",
    "shared": "held = touch(mmap.mmap(-1, SIZE * M))",
    "memfd": "fill(os.memfd_create('m'), SIZE)",
    "tmp": "os.close(fill(create('/tmp/f'), SIZE))",
    "shm": "fill(create('/dev/shm/f'), SIZE); os.unlink('/dev/shm/f')",
    "sysv": "segment(SIZE)",
    "undumpable": "libc.prctl(4, 0, 0, 0, 0); held = touch(bytearray(SIZE * M))",
    "headless": "outlive_first_thread(lambda: globals().update(held=touch(bytearray(SIZE * M))))",
}


@pytest.mark.parametrize("way", WAYS_TO_HOLD_MEMORY)
def test_a_job_over_its_memory_is_ended_with_the_cause(user, way):
    flags = ["-m", "64M", "--extra-allow-syscall", "sysv_ipc"]
    code = WAYS_TO_HOLD_MEMORY[way]
    assert_ended(user, code.replace("SIZE", "96"), "limits.memory", *flags)
    user.run(*python(code.replace("SIZE", "40"), *flags, linger=0.1)).check()


@pytest.mark.skipif(not HAS_SWAP, reason="this machine has no swap")
def test_memory_in_swap_counts(user):
    code = """
held = [mmap.mmap(-1, 8 * M, mmap.MAP_PRIVATE) for _ in range(12)]
for part in held:
    touch(part).madvise(21)  # MADV_PAGEOUT
"""
    assert_ended(user, code, "limits.memory", "-m", "64M")
    user.run(*python(code, "-m", "160M")).check()


@watched_only
def test_the_memory_of_all_processes_adds_up(user):
    assert_ended(user, "fork(3); held = touch(bytearray(24 * M))", "limits.memory", "-m", "64M")


@watched_only
@pytest.mark.parametrize(
    "code",
    [
        "held = touch(bytearray(36 * M))",
        "held = touch(mmap.mmap(-1, 36 * M))",
        "held = touch(mmap.mmap(fill(os.memfd_create('m'), 36), 0))",
        "held = touch(mmap.mmap(fill(create('/dev/shm/f'), 36), 0))",
    ],
)
def test_shared_pages_count_once(user, code):
    user.run(*python(f"{code}; fork(3); held[::4096]", "-m", "64M")).check()


@watched_only
def test_a_child_of_vfork_does_not_double_its_parent(user):
    code = """
held = touch(bytearray(40 * M))
os.mkfifo("/tmp/fifo")
subprocess.Popen(["sh", "-c", "sleep 0.4; : >/tmp/fifo"])
wait_for_writer = (os.POSIX_SPAWN_OPEN, 0, "/tmp/fifo", os.O_RDONLY, 0)
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[wait_for_writer])
"""
    user.run(*python(code, "-m", "64M", linger=0)).check()


@watched_only
def test_the_hosts_files_in_a_granted_tmp_do_not_count(user):
    user.write("/tmp/large", bytes(96 << 20))
    user.run(*python("", "-m", "64M", "-w", "/tmp", linger=0.1)).check()


@root_only
def test_memory_is_named_when_the_kernel_kills_a_child_and_the_program_goes_on(user):
    code = "fork(1) and touch(bytearray(96 * M)); os.wait()"
    assert "limits.memory" in user.run(*python(code, "-m", "64M", linger=0)).check().stderr


def test_address_space_does_not_count(user):
    code = "held = mmap.mmap(-1, 64 << 30, mmap.MAP_PRIVATE, 0)"
    user.run(*python(code, "-m", "64M", linger=0.1)).check()


@pytest.mark.parametrize(
    "command",
    [["node", "-e", "setTimeout(() => {}, 300)"], ["java", "-version"], ["runc", "--version"]],
    ids=["node", "java", "go"],
)
def test_runtimes_with_many_threads_start_under_small_limits(user, command):
    user.run(*job(installed(command[0]), *command[1:], flags=["-P", "4", "-m", "64M"])).check()


def test_an_init_without_limits_never_wakes(alice):
    def wakings(*flags):
        process = alice.popen(*job("sh", "-c", "echo; sleep 0.4; echo; sleep 60", flags=flags))
        counts = []
        for _ in range(2):
            process.stdout.readline()
            (init,) = (pid for pid, name in leaks.processes().items() if name == "sandlock-init")
            status = Path(f"/proc/{init}/status").read_text()
            counts.append(int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0]))
        process.terminate()
        process.communicate()
        return counts[1] - counts[0]

    assert wakings() <= 1  # it may not have gone to sleep yet
    assert wakings("-P", "4") >= 2
