"""A descriptor lets a job read or write its file, and no more."""

import fcntl
import os
import resource
import select
import shlex
import signal
import stat
import subprocess

import pytest

from harness import assert_no_leaks, kernel, probe, root_only, rootless_only, scaled, wait_until
from harness.jobs import PYTHON, job
from harness.terminal import Terminal

ALTER = """
import os, sys
fd = int(sys.argv[1])
for target in fd, f"/dev/fd/{fd}":
    for change in (
        lambda: os.chmod(target, 0o777),
        lambda: os.chown(target, -1, os.getgid()),
        lambda: os.utime(target, (1, 1)),
        lambda: os.setxattr(target, "user.planted", b"x"),
    ):
        try:
            change()
        except OSError:
            pass
"""


def alter(number, *flags):
    return job(PYTHON, "-c", ALTER, number, flags=["--preserve-fds", "1", *flags])


def shell(user, script, argv):
    """Runs `script`, in which JOB stands for `argv`."""
    return user.run("sh", "-ec", script.replace("JOB", shlex.join(argv)))


def description(path):
    status = os.stat(path)
    return status.st_mode, status.st_gid, status.st_mtime_ns, os.listxattr(path)


@pytest.mark.parametrize("redirection", ["0<", "0<>", "1>>", "1<>", "2>>", "3<", "3>>"])
def test_a_files_metadata_can_be_changed_only_if_it_is_granted(user, redirection):
    file = user.write("data/file", "text", 0o600)
    os.chown(file, -1, 4999)
    before = description(file)
    for flags in ([], ["-r", file], ["--workdir", file.parent]):
        shell(user, f"JOB {redirection}{file}", alter(redirection[0], *flags)).check()
        assert description(file) == before
    shell(user, f"JOB {redirection}{file}", alter(redirection[0], "-w", file.parent)).check()
    assert description(file)[:3] == (stat.S_IFREG | 0o777, user.gid, 10**9)
    assert_no_leaks()


def test_streams_gain_no_access_without_landlock(user):
    source, log = user.write("source", "text\n"), user.write("log", "secret\n")
    argv = job("sh", "-c", "cat /dev/stderr; echo spoilt >/dev/stdin; cat")
    argv[0] = str(probe("one_wall"))
    result = shell(user, f"WITHOUT=landlock JOB <{source} 2>>{log}", argv)
    assert result.check().stdout == source.read_text() == "text\n"


def test_anothers_file_that_all_may_write_gets_no_attribute(alice, bob):
    file = bob.write("shared", "text", 0o666)
    shell(alice, f"JOB <{file}", alter(0)).check()
    assert os.listxattr(file) == []


def test_a_descriptor_that_only_names_a_file_cannot_change_it(user):
    file = user.write("file", mode=0o600)
    named = os.open(file, os.O_PATH)
    user.run(*alter(0), stdin=named).check()
    os.close(named)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


@root_only
@pytest.mark.parametrize("flags", [[], ["--user", "5:5"]])
@pytest.mark.parametrize("minor", [3, 5], ids=["null", "zero"])
def test_roots_job_cannot_change_a_device(user, minor, flags):
    kernel.mount("tmpfs", user.mkdir("dev"))
    node = user.home / "dev/node"
    os.mknod(node, stat.S_IFCHR | 0o600, os.makedev(1, minor))
    before = description(node)
    for number in range(4):
        shell(user, f"JOB {number}<>{node}", alter(number, *flags)).check()
    assert description(node) == before


def test_the_terminal_cannot_be_opened_to_others(user):
    script = 'chmod 666 /dev/stdin; read -r line; echo "got $line"; read -r line'
    with Terminal(user, *job("sh", "-c", script)) as terminal:
        terminal.type("text\n")
        terminal.expect("got text")
        assert not os.fstat(terminal.slave).st_mode & stat.S_IROTH


@rootless_only
def test_a_terminal_that_has_no_path_still_works(user):
    script = 'read -r line; exec "$@"'
    argv = job("sh", "-c", 'chmod 666 /dev/stdin; [ -t 0 ] && echo "<yes"">"; read -r line')
    with Terminal(user, "sh", "-c", script, "sh", *argv) as terminal:
        kernel.mount("devpts", "/dev/pts")
        terminal.type("\n")
        terminal.expect("<yes>")
        assert not os.fstat(terminal.slave).st_mode & stat.S_IROTH


def test_a_named_pipe_keeps_its_mode_and_tells_of_its_end(user):
    fifo = user.home / "fifo"
    os.mkfifo(fifo, 0o600)
    user.own(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    fifo.write_text("text")
    code = f"{ALTER}\nimport select\nprint(os.read(0, 9), select.select([0], [], [], 5)[0])"
    assert user.run(*job(PYTHON, "-c", code, 0), stdin=reader).check().stdout == "b'text' [0]\n"

    with open(fifo, "w") as writer:
        child = user.popen(*job("sh", "-c", "echo out; exec sleep 60 >&-"), stdout=writer)
    for expected in (b"out\n", b""):
        assert select.select([reader], [], [], scaled(10))[0]
        assert os.read(reader, 9) == expected
    child.terminate()
    child.communicate()
    os.close(reader)
    assert stat.S_IMODE(fifo.stat().st_mode) == 0o600


@pytest.mark.parametrize(("redirection", "way_out"), [("3<data", "folder"), ("3<>data/f", "-w")])
def test_a_descriptor_that_cannot_be_confined_is_refused(user, redirection, way_out):
    user.write("data/f")
    argv = job("echo", "ran", flags=["--preserve-fds", "1"])
    result = shell(user, f"JOB {redirection}", argv).check(125)
    assert (result.stdout, way_out in result.stderr) == ("", True)


def test_a_shared_input_goes_on_where_the_job_left_it(user):
    user.write("lines", "1\n2\n3\n4\n")
    script = "read a; read b <&3; read c <&4; echo $a $b $c"
    argv = job("sh", "-c", script, flags=["--preserve-fds", "2"])
    result = shell(user, "{ read skipped; JOB 3<&0 4<lines; cat; } <lines", argv)
    assert result.check().stdout == "2 3 1\n4\n"


@rootless_only
def test_a_lock_on_an_input_is_held_while_the_job_runs(user):
    file = user.write("lock")
    with open(file) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        child = user.popen(*job("sh", "-c", "echo; exec sleep 60"), stdin=held)
    child.stdout.readline()
    with open(file) as again, pytest.raises(BlockingIOError):
        fcntl.flock(again, fcntl.LOCK_EX | fcntl.LOCK_NB)
    child.terminate()
    child.communicate()


def test_output_to_a_file_is_whole_and_in_order(user):
    argv = job("sh", "-c", "for i in $(seq 2000); do echo o$i; echo e$i >&2; done; seq 99999")
    shell(user, "{ echo first; JOB; echo last; } >log 2>&1", argv).check()
    lines = [f"{stream}{i}" for i in range(1, 2001) for stream in "oe"]
    expected = ["first", *lines, *map(str, range(1, 100000)), "last"]
    assert (user.home / "log").read_text().splitlines() == expected


@rootless_only
def test_a_job_cannot_erase_the_log_that_it_adds_to(user):
    log = user.write("log", "earlier\n")
    shell(user, "JOB >>log", job("sh", "-c", "echo new >/dev/stdout")).check()
    assert log.read_text() == "earlier\nnew\n"


@rootless_only
def test_output_that_cannot_be_written_fails_the_job(user):
    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    with open(user.write("log", bytes(1 << 20)), "a") as log:
        result = user.run(*job("echo", "lost"), stdout=log, as_root=small_files)
    assert "write the job's output" in result.check(125).stderr


@rootless_only
def test_output_arrives_while_the_launcher_is_stopped_and_after_it_is_killed(user):
    log = user.write("log")
    argv = job("sh", "-c", "echo up; read -r line; seq 50000; exec sleep 60")
    with open(log, "w") as file:
        child = user.popen(*argv, stdin=subprocess.PIPE, stdout=file)
    with child:
        wait_until(log.read_text, "the job runs")
        child.send_signal(signal.SIGSTOP)
        child.stdin.close()
        wait_until(lambda: log.read_text().endswith("\n50000\n"), "all is written")
        child.kill()


@pytest.mark.parametrize("redirection", ["0<", "1>>"])
def test_a_command_that_joins_a_job_cannot_change_a_files_metadata_either(user, redirection):
    file = user.write("outside", "text")
    before = description(file)
    words = [PYTHON, "-c", ALTER, redirection[0]]
    command = job("sh", "-c", "echo; read _", flags=["--name", "j"])
    with user.popen(*command, stdin=subprocess.PIPE) as running:
        running.stdout.readline()
        shell(user, f"JOB {redirection}{file}", ["sandlock-oci", "exec", "j", *words]).check()
        assert description(file) == before
        shell(user, "JOB >log", ["sandlock-oci", "exec", "j", "/bin/echo", "out"]).check()
    assert (user.home / "log").read_text() == "out\n"
    shell(user, f"JOB {redirection}{file}", words).check()
    assert description(file) != before
