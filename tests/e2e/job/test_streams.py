"""A descriptor lets a job read or write its file, and no more."""

import fcntl
import os
import select
import shlex
import stat
import subprocess

import pytest

from harness import assert_no_leaks, kernel, probe, root_only, rootless_only, scaled
from harness.jobs import PYTHON, installed, job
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


@pytest.mark.parametrize("redirection", ["0<", "3<"])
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


@pytest.mark.parametrize("redirection", ["0<>", "1>", "1<>", "2>>", "3>>", "3<>"])
def test_an_output_file_gets_its_permissions_back_unless_it_is_granted(user, redirection):
    file = user.write("data/file", "text", 0o600)
    for flags in ([], ["-r", file], ["--workdir", file.parent]):
        result = shell(user, f"JOB {redirection}{file}", alter(redirection[0], *flags)).check()
        assert "put back the permissions" in result.stderr + file.read_text()
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
    shell(user, f"JOB {redirection}{file}", alter(redirection[0], "-w", file.parent)).check()
    assert stat.S_IMODE(file.stat().st_mode) == 0o777


def test_programs_find_that_their_output_is_a_file(user):
    write = 'console.log("x".repeat(1e6)); process.exit(0)'
    shell(user, "JOB >out", job(installed("node"), "-e", write)).check()
    assert (user.home / "out").stat().st_size == 1_000_001
    itself = job("cat", user.home / "out", flags=["-r", user.home / "out"])
    assert "input file is output file" in shell(user, "JOB >>out", itself).check(1).stderr


def test_a_lock_on_an_output_keeps_others_out(user):
    lock = user.write("lock")
    argv = job("flock", "-n", "3", flags=["--preserve-fds", "1"])
    with open(lock) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        shell(user, "JOB 3>lock", argv).check(1)
    shell(user, "JOB 3>lock", argv).check()


def test_an_input_gains_no_access_without_landlock(user):
    source = user.write("source", "text\n")
    argv = job("sh", "-c", "echo spoilt >/dev/stdin; cat")
    argv[0] = str(probe("one_wall"))
    result = shell(user, f"WITHOUT=landlock JOB <{source}", argv)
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


def test_the_terminal_has_a_name_that_leads_to_it(user):
    script = 'chmod 666 "$(tty)"; read -r line <"$(tty)"; echo "$line at $(tty)" >"$(tty)"; read _'
    with Terminal(user, *job("sh", "-c", script)) as terminal:
        terminal.type("text\n")
        terminal.expect("text at /dev/console")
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


def test_a_folder_as_a_descriptor_is_refused(user):
    user.write("data/f")
    argv = job("echo", "ran", flags=["--preserve-fds", "1"])
    result = shell(user, "JOB 3<data", argv).check(125)
    assert (result.stdout, "folder" in result.stderr) == ("", True)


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


@pytest.mark.parametrize("redirection", ["0<", "1>>"])
def test_a_command_that_joins_a_job_cannot_change_a_files_mode_either(user, redirection):
    file = user.write("outside", "text")
    before = file.stat().st_mode
    words = [PYTHON, "-c", ALTER, redirection[0]]
    command = job("sh", "-c", "echo; read _", flags=["--name", "j"])
    with user.popen(*command, stdin=subprocess.PIPE) as running:
        running.stdout.readline()
        shell(user, f"JOB {redirection}{file}", ["sandlock-oci", "exec", "j", *words]).check()
        assert file.stat().st_mode == before
        shell(user, "JOB >log", ["sandlock-oci", "exec", "j", "/bin/echo", "out"]).check()
    assert (user.home / "log").read_text() == "out\n"
    shell(user, f"JOB {redirection}{file}", words).check()
    assert file.stat().st_mode != before
