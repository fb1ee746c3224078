"""A job's exit status, signals, streams and init."""

import json
import os
import select
import shlex
import signal
import subprocess
import time

import pytest

from harness import INSTALLED, assert_no_leaks, kernel, leaks, probe, scaled
from harness.jobs import PYTHON, installed, job

CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
SIGNAL_STATES = {
    "plain": lambda: None,
    "ignored": lambda: [signal.signal(number, signal.SIG_IGN) for number in CATCHABLE],
    "blocked": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, CATCHABLE),
}
DAEMONS = "setsid sleep 600 & (trap '' TERM HUP; sleep 600) & echo up"


def sh(script, *flags):
    return job("sh", "-c", script, flags=flags)


def start(user, argv, **options):
    """Returns once the program has said "up"."""
    process = user.popen(*argv, **options)
    assert process.stdout.readline() == "up\n", process.stderr.read()
    return process


def finish(process):
    return process.communicate(timeout=scaled(20))[0]


@pytest.mark.parametrize("state", SIGNAL_STATES)
@pytest.mark.parametrize(
    ("script", "status"), [("exit 3", 3), ("kill -SEGV $$", 139), ("kill -TERM $$", 143)]
)
def test_the_status_is_the_programs_in_any_signal_state(user, state, script, status):
    assert user.run(*sh(script), as_root=SIGNAL_STATES[state]).check(status).stderr == ""


@pytest.mark.parametrize(("program", "status"), [("no-such-program", 127), ("/etc/passwd", 126)])
def test_a_program_that_cannot_start_has_its_own_status(user, program, status):
    assert program in user.run(*job(program)).check(status).stderr
    assert_no_leaks()


def test_daemons_end_with_the_program(user):
    process = start(user, sh(f"{DAEMONS}; read -r go"), stdin=subprocess.PIPE)
    assert len(leaks.processes()) >= 5
    assert finish(process) == ""
    assert leaks.leaks() == []


def test_killing_the_launcher_leaves_nothing(user):
    process = start(user, sh(f"{DAEMONS}; wait"))
    process.kill()
    assert finish(process) == ""
    user.run(*job("true")).check()
    assert_no_leaks()


def test_orphans_are_reaped(user):
    script = "pid=$(sh -c 'true & echo $!'); while [ -e /proc/$pid ]; do sleep 0.01; done"
    user.run(*sh(script), timeout=10).check()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_signal_reaches_the_program_once(user, send):
    numbers = [1, 2, 3, 10, 12, 13, 14, 15, 18, 28, 40]
    program = f"""if True:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, {numbers})
        print("up")
        for _ in {numbers}:
            print(signal.sigwaitinfo({numbers}).si_signo)
        print(signal.sigtimedwait({numbers}, 0.2))
    """
    process = start(user, job(PYTHON, "-uc", program), start_new_session=True)
    for number in numbers:
        send(process.pid, number)
        assert process.stdout.readline() == f"{number}\n"
    assert finish(process) == "None\n"


def test_a_signal_that_the_caller_ignores_is_not_passed_on(user):
    process = start(user, ["nohup", *sh("echo up; exec sleep 60")])
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGTERM)
    finish(process)
    assert process.returncode == 143


def test_a_stop_and_a_continue_reach_the_job(user):
    process = start(user, sh("echo up; exec cat"), stdin=subprocess.PIPE, process_group=0)
    process.send_signal(signal.SIGTSTP)
    assert os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status == signal.SIGTSTP
    print("word", file=process.stdin, flush=True)
    assert not select.select([process.stdout], [], [], 0.1)[0]
    process.send_signal(signal.SIGCONT)
    assert finish(process) == "word\n"


def test_a_continue_right_after_a_stop_is_not_lost(user):
    process = start(user, sh("echo up; exec cat"), stdin=subprocess.PIPE, process_group=0)
    for delay in range(200):
        os.kill(process.pid, signal.SIGTSTP)
        time.sleep(delay / 1e6)
        os.kill(process.pid, signal.SIGCONT)
    print("word", file=process.stdin, flush=True)
    assert finish(process) == "word\n"


def test_a_program_that_stops_itself_does_not_stop_the_launcher(user):
    script = "(until grep -q stopped /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$"
    user.run(*sh(script), start_new_session=True, timeout=10).check()


def test_kill_0_stays_inside_the_job(user):
    def caller_of(argv):
        script = f"trap 'echo caller' USR1; {shlex.join(argv)}; true"
        return user.run("sh", "-c", script, start_new_session=True).check().stdout

    script = "trap 'echo program' USR1; kill -USR1 0; sleep 0.1"
    assert caller_of(["sh", "-c", script]) == "program\ncaller\n"
    assert caller_of(sh(script)) == "program\n"


def test_the_job_cannot_end_its_init(user):
    script = "for name in TERM STOP KILL SEGV; do kill -$name 1; done; sleep 0.1; exit 3"
    user.run(*sh(script), timeout=10).check(3)


def test_pipes_pass_through_whole(user):
    data = bytes(range(256)) * 4096
    result = user.run(*sh("cat; echo oops >&2"), input=data, text=False).check()
    assert (result.stdout, result.stderr) == (data, b"oops\n")


def test_a_broken_pipe_ends_the_program(user):
    script = f"{shlex.join(job('yes'))} | head -1; echo ${{PIPESTATUS[0]}}"
    assert user.run("bash", "-c", script).check().stdout == "y\n141\n"


def test_a_reader_sees_the_end_when_the_program_closes_its_output(user):
    process = start(user, sh("echo up; exec sleep 60 >&-"))
    assert select.select([process.stdout], [], [], scaled(10))[0] and not process.stdout.read()
    assert process.poll() is None


def test_closed_streams_stay_closed(user):
    argv = sh("for fd in 0 1 2; do [ -e /proc/$$/fd/$fd ] && exit $((fd + 10)); done; exit 3")
    user.run("sh", "-c", f"{shlex.join(argv)} <&- >&- 2>&-").check(3)
    user.run("sh", "-c", f"{shlex.join(argv)} <&- >&-").check(12)


def test_streams_can_be_opened_again(user):
    source, copy = user.write("source", "text\n"), user.write("copy")
    command = shlex.join(sh("cat /dev/stdin >/dev/stdout"))
    user.run("sh", "-c", f"{command} <{source} >{copy}").check()
    assert copy.read_text() == "text\n"
    assert user.run("sh", "-c", f"echo text | {command} | cat").check().stdout == "text\n"


def test_streams_gain_no_access_by_being_opened_again(user):
    source, log = user.write("source", "text\n"), user.write("log", "secret\n")
    argv = ["sh", "-c", "cat /dev/stderr; echo spoilt >/dev/stdin"]
    redirections = f"<{source} 2>>{log}"
    assert user.run("sh", "-c", f"{shlex.join(job(*argv))} {redirections}").stdout == ""
    assert source.read_text() == "text\n"
    assert "secret" in user.run("sh", "-c", f"{shlex.join(argv)} {redirections}").stdout
    assert source.read_text() == "spoilt\n"


def test_other_descriptors_pass_only_when_asked_for(user):
    def descriptors(*flags):
        command = shlex.join(sh("ls /proc/$$/fd; true", *flags))
        return user.run("sh", "-c", f"{command} 3</etc/passwd 4</ 9</").check().stdout.split()

    assert descriptors() == ["0", "1", "2"]
    assert descriptors("--preserve-fds", "1") == ["0", "1", "2", "3"]


def test_makes_jobserver_can_be_passed(user):
    inner = user.write("src/inner.mk", "all:\n\t@echo $(MAKEFLAGS)\n")

    def make(*flags):
        command = shlex.join(
            job("make", "-sf", inner, flags=["-r", inner.parent, "--env", "MAKEFLAGS", *flags])
        )
        outer = user.write("outer.mk", f"all:\n\t+{command}\n")
        has_styles = "--jobserver-style" in user.run("make", "--help").stdout  # from 4.4
        return user.run("make", "-sj2", *["--jobserver-style=pipe"] * has_styles, "-f", outer)

    assert "jobserver unavailable" in make().check().stderr
    passed = make("--preserve-fds", "2").check()
    assert passed.stderr == "" and "--jobserver-auth=3,4" in passed.stdout


def test_a_token_in_the_callers_environment_is_found_nowhere(user):
    script = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/1/task/1/environ; echo; env"
    token = {"TOKEN": "hunter2"}
    assert "hunter2" in user.run(*sh(script, "--env", "TOKEN"), env=token).stdout
    assert "hunter2" not in user.run(*sh(script), env=token).stdout

    process = start(user, sh("echo up; cat", "--env", "TOKEN"), env=token, stdin=subprocess.PIPE)
    assert leaks.state()
    user.run("grep", "-rls", "hunter2", *{state.parent for state in leaks.state()}).check(1)
    finish(process)


def test_the_init_shows_nothing_of_the_launcher(user):
    flags = ["--extra-allow-syscall", "debug"]
    assert user.run(*job("cat", "/proc/1/cmdline")).check().stdout.rstrip("\0") == "sandlock-init"
    for name in ("environ", "maps", "exe", "fd/2", "mem"):
        user.run(*sh(f"true </proc/self/{name}", *flags), stderr=subprocess.DEVNULL).check()
        assert "denied" in user.run(*sh(f"true </proc/1/{name}", *flags)).check(2).stderr


def test_debuggers_work_only_with_the_debug_group_and_never_on_the_init(user):
    debug = ["--extra-allow-syscall", "debug"]
    strace = ["strace", "-e", "trace=exit_group", "true"]
    gdb = [installed("gdb"), "-nx", "-batch", "-ex", "run", "/bin/true"]
    assert "exit_group(0)" in user.run(*job(*strace, flags=debug)).check().stderr
    assert "exited normally" in user.run(*job(*gdb, flags=debug)).check().stdout
    assert "not permitted" in user.run(*job(*strace)).check(1).stderr
    assert "not permitted" in user.run(*job("strace", "-p", "1", flags=debug)).check(1).stderr


def test_address_sanitizer_finds_leaks_with_the_debug_group(user):
    def report(*flags):
        return user.run(*job(probe("leak"), flags=["-r", probe("leak"), *flags])).stderr

    assert "detected memory leaks" in report("--extra-allow-syscall", "debug", "-m", "64M")
    assert "detected memory leaks" not in report()


def test_blocked_user_namespaces_are_named_with_the_fix(alice):
    new_user = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": 1 << 28, "valueTwo": 1 << 28}
    rules = [
        {"names": ["clone3", "unshare"], "action": "SCMP_ACT_ERRNO"},
        {"names": ["clone"], "action": "SCMP_ACT_ERRNO", "args": [new_user]},
    ]
    blocker = json.dumps({"filters": [{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}]})
    init = INSTALLED / "libexec/sandlock-oci/sandlock-init"
    result = alice.run(init, alice.write("blocker.json", blocker), "--", *job("true")).check(125)
    assert "apparmor_restrict_unprivileged_userns" in result.stderr
    assert_no_leaks()


def test_a_partly_masked_proc_is_named_with_the_fix(alice):
    alice.run(*job("true")).check()
    kernel.bind("/dev/null", "/proc/uptime")
    assert "unmask=ALL" in alice.run(*job("true")).check(125).stderr


def test_programs_talk_to_themselves_without_a_network(user):
    program = """if True:
        import asyncio
        async def main():
            server = await asyncio.start_server(lambda _, out: out.write(b"hi\\n"), "127.0.0.1")
            reader, _ = await asyncio.open_connection(*server.sockets[0].getsockname())
            print(await asyncio.to_thread(bytes.decode, await reader.readline()), end="")
        asyncio.run(main())
    """
    assert user.run(*job(PYTHON, "-c", program)).check().stdout == "hi\n"


def test_node_falls_back_from_io_uring_and_clone3(user):
    program = "fs.promises.stat('/etc').then(() => console.log(`${child_process.execSync('id')}`))"
    result = user.run(*job(installed("node"), "-e", program), env={"UV_USE_IO_URING": "1"})
    assert result.check().stdout.startswith(f"uid={user.uid}")
