"""exec, and what holds for it as for the first process: terminals and the confinement."""

import fcntl
import json
import os
import pty
import signal
import socket
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import assert_no_leaks, root_only, wait_until

SHOW_CAPABILITIES = ["grep", "^Cap", "/proc/self/status"]


@pytest.fixture
def idle(bundle):
    return bundle.shell("exec sleep 600")


def confine(bundle, **confinement):
    bundle.config["annotations"] = {"io.sandlock.confinement": json.dumps(confinement)}


def process_file(bundle, *args, **fields):
    document = {"args": args, "cwd": "/", **fields}
    return bundle.user.write("process.json", json.dumps(document))


def capabilities(result):
    lines = result.check().stdout.splitlines()
    return {line[3:6]: int(line.split()[1], 16) for line in lines}


def read_until(descriptor, text):
    output = b""
    while text.encode() not in output:
        output += os.read(descriptor, 4096)
    return output.decode()


def test_exec_has_the_namespaces_cgroups_and_limits_of_the_first_process(ours, idle):
    idle.process["oomScoreAdj"] = 200
    ours.start(idle)
    script = "cd /proc/$1; for n in ns/*; do readlink $n; done; cat cgroup limits oom_score_adj"
    first, own = (ours("exec", idle.id, "sh", "-c", script, "-", p).check() for p in (1, "self"))
    assert first.stdout == own.stdout


def test_exec_passes_on_the_streams_and_the_status(ours, idle):
    ours.start(idle)
    assert ours("exec", idle.id, "sh", "-c", "cat; exit 4", input="in").check(4).stdout == "in"
    ours("exec", idle.id, "--", "sh", "-c", "kill -SEGV $$").check(139)
    assert "not found" in ours("exec", idle.id, "nosuch").check(127).stderr
    ours("exec", idle.id, "/etc/passwd").check(126)
    ours("exec", idle.id).check(2)


@root_only
def test_flags_change_the_user_the_folder_and_the_environment(ours, idle):
    ours.start(idle)
    flags = ["-u", "65534:7", "-g", "8", "--cwd", "/etc", "-e", "TERM=dumb"]
    result = ours("exec", *flags, idle.id, "sh", "-c", "id -u; id -G; pwd; echo $TERM $HOME")
    assert result.check().stdout == "65534\n7 8\n/etc\ndumb /\n"


def test_a_detached_exec_is_in_its_pid_file_and_ends_with_the_container(ours, idle, user):
    ours.start(idle)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = process_file(idle, "sleep", "601")
    ours("exec", "-d", "--pid-file", "pid", "-p", process, idle.id, **quiet).check()
    pid = (user.home / "pid").read_text()
    wait_until(lambda: Path(f"/proc/{pid}/cmdline").read_text() == "sleep\x00601\x00")
    ours("delete", "--force", idle.id).check()
    assert_no_leaks()


@root_only
def test_exec_can_wait_in_a_paused_container_until_it_is_resumed(ours, idle):
    ours.start(idle)
    ours("pause", idle.id).check()
    with ours.popen("exec", "--ignore-paused", idle.id, "echo", "ran") as waiting:
        wait_until(lambda: len(json.loads(ours("ps", "-f", "json", idle.id).stdout)) > 1)
        early = waiting.poll()
        ours("resume", idle.id).check()
        assert (early, waiting.stdout.read(), waiting.wait()) == (None, "ran\n", 0)


def test_a_pidfd_socket_gets_the_process_of_create_and_of_exec(ours, idle, user):
    def receive(server):
        with server.accept()[0] as connection:
            role, [pidfd], *_ = socket.recv_fds(connection, 100, 1)
        description = Path(f"/proc/self/fdinfo/{pidfd}").read_text()
        os.close(pidfd)
        assert f"\nPid:\t{(user.home / 'pid').read_text()}\n" in description
        return role

    path = user.home / "pidfds"
    flags = ["--pidfd-socket", path, "--pid-file", "pid"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        user.own(path)
        ours.start(idle, *flags)
        assert receive(server) == b"standard"
        ours("exec", "-d", *flags, idle.id, "sleep", "600", **quiet).check()
        assert receive(server) == b"setns"


def test_exec_gets_no_more_capabilities_than_it_is_given(ours, idle):
    ours.start(idle)
    first = capabilities(ours("exec", idle.id, "grep", "^Cap", "/proc/1/status"))
    assert capabilities(ours("exec", idle.id, *SHOW_CAPABILITIES)) == first
    unspoken = process_file(idle, *SHOW_CAPABILITIES)
    assert capabilities(ours("exec", "-p", unspoken, idle.id)) == first
    added = capabilities(ours("exec", "--cap", "CAP_CHOWN", idle.id, *SHOW_CAPABILITIES))
    assert (added["Eff"], added["Inh"]) == (first["Eff"] | 1, 0)


def test_exec_cannot_exceed_the_capabilities_and_limits_of_a_confined_container(ours, idle):
    confine(idle)
    ours.start(idle)
    first = capabilities(ours("exec", idle.id, *SHOW_CAPABILITIES))
    assert capabilities(ours("exec", "-c", "CAP_SYS_ADMIN", idle.id, *SHOW_CAPABILITIES)) == first
    higher = [{"type": "RLIMIT_NOFILE", "soft": 2000, "hard": 2000}]
    process = process_file(idle, "sh", "-c", "ulimit -n", rlimits=higher)
    assert ours("exec", "-p", process, idle.id).check().stdout == "1024\n"


@pytest.mark.parametrize(
    ("no_new_privileges", "init"), [(False, False), (True, False), (True, True)]
)
def test_filters_and_file_rules_bind_the_first_process_and_exec_alike(
    ours, bundle, no_new_privileges, init
):
    def denying(*names):
        rule = {"names": names, "action": "SCMP_ACT_ERRNO"}
        return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}

    attempts = ["cat /etc/group", "mkdir /dev/a", "ln -s a /dev/b"]
    script = "".join(f"{attempt} >/dev/null 2>&1; echo $?;" for attempt in attempts)
    bundle.process["noNewPrivileges"] = no_new_privileges
    assert ours.run(bundle.shell(script)).check().stdout.split() == ["0"] * 3

    bundle.linux["seccomp"] = denying("mkdir", "mkdirat")
    rules = [{"read": ["/bin"], "write": ["/dev"]}]
    confine(bundle, fileRules=rules, filters=[denying("symlink", "symlinkat")], init=init)
    assert ours.run(bundle).check().stdout.split() == ["1"] * 3
    ours.start(bundle.shell("exec sleep 600"))
    assert ours("exec", bundle.id, "sh", "-c", script).check().stdout.split() == ["1"] * 3


def test_below_an_init_the_programs_limits_and_exec_failure_are_still_its_own(ours, bundle, user):
    confine(bundle, init=True, processes=10)
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 3, "hard": 3}]
    assert ours.run(bundle.shell("echo $PPID; ulimit -n")).check().stdout == "1\n3\n"
    user.write(bundle.rootfs / "bin/garbage", "garbage", 0o755)
    bundle.process.update(args=["garbage"], rlimits=[])
    assert "exec format error" in ours.run(bundle).check(126).stderr


def test_exec_is_pinned_to_its_final_cpus(ours, idle):
    cpu = str(max(os.sched_getaffinity(0)))
    idle.process["execCPUAffinity"] = {"final": cpu}
    ours.start(idle)
    result = ours("exec", idle.id, "grep", "Cpus_allowed_list", "/proc/self/status")
    assert result.check().stdout.split()[1] == cpu


def test_a_console_socket_gets_the_terminal_of_create_and_of_exec(ours, bundle, user):
    def receive(server):
        with server.accept()[0] as connection:
            return socket.recv_fds(connection, 100, 1)[1][0]

    bundle.process.update(terminal=True, consoleSize={"height": 31, "width": 97})
    bundle.shell("stty size; [ /dev/console -ef /dev/stdin ] && tty; exec sleep 600")
    assert "--console-socket" in ours.create(bundle).check(1).stderr
    path = user.home / "console"
    with socket.create_server(str(path), family=socket.AF_UNIX) as server:
        user.own(path)
        ours.start(bundle, "--console-socket", path)
        first = receive(server)
        ours("exec", "-d", "-t", "--console-socket", path, bundle.id, "tty").check()
        second = receive(server)
    assert read_until(first, "/dev/pts/0\r\n") == "31 97\r\n/dev/pts/0\r\n"
    assert read_until(second, "\n") == "/dev/pts/1\r\n"
    os.close(first)
    os.close(second)


def test_in_the_foreground_keys_and_size_reach_the_terminal_and_ours_is_put_back(ours, bundle):
    def resize(rows):
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))

    master, terminal = pty.openpty()
    resize(24)
    modes = termios.tcgetattr(terminal)
    bundle.process["terminal"] = True
    bundle.shell(
        "trap 'stty size' WINCH; trap 'exit 9' INT; stty size; while :; do sleep .05; done"
    )
    streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
    with ours.popen("run", "-b", bundle.save(), bundle.id, **streams) as launcher:
        read_until(master, "24 80")
        resize(50)
        launcher.send_signal(signal.SIGWINCH)
        read_until(master, "50 80")
        os.write(master, b"\x03")
        assert launcher.wait() == 9
    assert termios.tcgetattr(terminal) == modes
    os.close(master)
    os.close(terminal)


def test_a_terminal_between_pipes_passes_on_all_output_and_the_end_of_input(ours, bundle):
    bundle.process["terminal"] = True
    result = ours.run(bundle.shell("seq 20000; wc -l"), input="a\nb\n").check()
    assert result.stdout.split()[-2:] == ["20000", "2"]
