"""What all three keys share: the init traces the job."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import IMAGE, SCRATCH, assert_no_leaks, leaks, root_only, scaled
from harness.engine import one_podman, store_profile, ways
from harness.entry_points import write_profile
from harness.jobs import PYTHON, installed, job

ALL = ["--time-start=2001-02-03T04:05:06Z", "--random-seed=1", "--deterministic-dirs"]
BUSY = "for n in 1 2 3; do dd if=/dev/zero of=/dev/null bs=1 & done"


def test_a_job_without_the_keys_is_not_traced(alice):
    def tracer(*flags):
        return alice.run(*job("grep", "TracerPid", "/proc/self/status", flags=flags)).stdout

    assert (tracer(), tracer(*ALL)) == ("TracerPid:\t0\n", "TracerPid:\t1\n")


@pytest.mark.parametrize("isolation", [[], ["--isolation=landlock"]])
def test_statuses_and_signals_pass_while_the_job_keeps_the_init_busy(user, isolation):
    flags = [*ALL, *isolation]
    user.run(*job("sh", "-c", "exit 3", flags=flags)).check(3)
    user.run(*job("sh", "-c", "kill -USR1 $$", flags=flags)).check(128 + signal.SIGUSR1)
    user.run(*job("/missing", flags=flags)).check(127)
    script = f"trap 'exit 4' WINCH TERM; {BUSY}; date +%Y; wait"
    child = user.popen(*job("sh", "-c", script, flags=flags))
    assert child.stdout.readline() == "2001\n"
    child.terminate()
    assert child.wait(scaled(30)) == 4
    assert_no_leaks()


def test_limits_and_the_timeout_hold(alice):
    def run(*flags):
        report = ["--report", alice.home / "report"]
        return alice.run(*job("sh", "-c", f"{BUSY}; wait", flags=[*ALL, *report, *flags]))

    assert "more processes" in run("--max-processes=2").check(137).stderr
    run("--timeout=1", "--max-memory=100M").check(124)
    assert_no_leaks()


def test_processes_that_are_killed_in_the_middle_of_calls_do_not_end_the_job(alice):
    script = """import os, signal, time
for n in range(400):
    if not (child := os.fork()):
        while True:
            os.urandom(1 << 16); os.listdir("/usr/bin")
            if n % 2:
                os.execv("/bin/sleep", ["sleep", "9"])
    time.sleep(n % 10 / 4000)
    os.kill(child, signal.SIGKILL); os.waitpid(child, 0)
print("done")"""
    assert alice.run(*job(PYTHON, "-c", script, flags=ALL)).check().stdout == "done\n"


def test_a_process_can_be_stopped_and_continued(alice):
    script = """import os, signal
if not (child := os.fork()):
    signal.raise_signal(signal.SIGSTOP); os._exit(5)
assert os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1])
os.kill(child, signal.SIGCONT)
print(os.WEXITSTATUS(os.waitpid(child, 0)[1]))"""
    assert alice.run(*job(PYTHON, "-c", script, flags=ALL)).check().stdout == "5\n"


@pytest.mark.parametrize("isolation", [[], ["--isolation=landlock"]])
def test_the_job_ends_with_its_init(alice, isolation):
    script = "date +%Y; read line; date +%Y"
    child = alice.popen(*job("sh", "-c", script, flags=[*ALL, *isolation]), stdin=subprocess.PIPE)
    assert child.stdout.readline() == "2001\n"
    (init,) = [pid for pid, line in leaks.processes().items() if line == "sandlock-init"]
    os.kill(init, signal.SIGKILL)
    assert child.wait(scaled(30)) == 137
    assert child.communicate("\n")[0] == ""


def test_a_program_that_cannot_be_read_ends_the_job(alice, root):
    program = root.write(SCRATCH / "closed/date", Path("/bin/date").read_bytes(), 0o711)
    result = alice.run(*job(program, flags=["-r", program, *ALL])).check(137)
    assert result.stdout == "" and "must be readable" in result.stderr


def test_a_debugger_is_refused_by_name(alice):
    def trace(*flags):
        command = [installed("strace"), "-o", "/dev/null", "true"]
        return alice.run(*job(*command, flags=["--extra-allow-syscall=debug", *flags]))

    trace().check()
    assert trace(*ALL).check(1).stderr.count("refused a debugger") == 1
    assert "only one tracer" in trace(*ALL, "--explain").check(125).stderr


def test_the_job_gains_nothing_by_its_inits_tracing(entry_point):
    script = """import ctypes
libc = ctypes.CDLL(None, use_errno=True)
print(libc.process_vm_readv(2, None, 0, None, 0, 0), ctypes.get_errno())
print([line for line in open("/proc/self/status") if "CapPrm" in line][0].split()[1])
open("/proc/1/environ")"""
    result = entry_point.run(write_profile(determinism={"random_seed": 1}), PYTHON, "-c", script)
    assert result.stdout.split() == ["-1", "1", "0" * 16] and "PermissionError" in result.stderr


def test_the_init_does_not_list_its_own_mappings_for_the_job(user):
    result = user.run(*job("ls", "/proc/1/map_files", flags=ALL))
    assert result.stdout == "" and "Permission denied" in result.stderr


@one_podman
@ways("annotation")
def test_exec_and_a_shared_pid_namespace_are_refused_by_name(engine):
    keys = {"determinism": {"random_seed": 1}}
    assert "pid namespace" in engine.reason(engine.run("--pid=host", IMAGE, "true", **keys))
    engine.run("--detach", "--name=c", IMAGE, "sleep", "600", **keys).check()
    assert "chosen clock, seed" in engine.podman("exec", "c", "true").stderr
    engine.podman("stop", "c").check()
    assert engine.podman("wait", "c").stdout == "143\n"


@root_only
def test_a_call_that_the_containers_filter_leaves_to_a_tracer_still_fails(ours, bundle):
    store_profile("seeded", determinism={"random_seed": 1})
    rule = {"names": ["rmdir", "unlinkat", "mkdir", "mkdirat"], "action": "SCMP_ACT_TRACE"}
    config = bundle.shell("mkdir /dev/shm/new; rmdir /missing").config
    config["linux"]["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    result = ours("--profile=seeded", "run", "--bundle", bundle.save(), bundle.id)
    assert result.check(1).stderr.count("Function not implemented") == 2


@root_only
def test_two_profiles_may_not_disagree(ours, bundle):
    store_profile("first", determinism={"time_start": 0})
    bundle.shell("date +%Y").config["annotations"] = {"io.sandlock.profile": "second"}

    def run(**keys):
        store_profile("second", determinism=keys)
        return ours("--profile=first", "run", "--bundle", bundle.save(), bundle.id)

    assert run(time_start="1970-01-01", random_seed=1).check().stdout == "1970\n"
    assert "second.toml:2:" in run(time_start=1).check(1).stderr


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('time_start = "2026-02-30T00:00:00Z"', "is not a time"),
        ("time_start = 12:00:00", "is not a time"),
        ("time_start = 1969-12-31T23:59:59Z", "1970 to 2261"),
        ('time_start = "99999999999999999999"', "1970 to 2261"),
        ("random_seed = -1", "from 0 to 18446744073709551615"),
        ('random_seed = "18446744073709551616"', "from 0 to 18446744073709551615"),
        ("random_seed = 1.5", "a whole number"),
    ],
)
def test_a_malformed_value_is_refused_with_its_line(alice, line, cause):
    profile = alice.write("p.toml", f"[determinism]\n{line}\n")
    said = alice.sandlock("run", "-p", profile, "--", "true").check(125).stderr
    assert said.startswith(f"{profile}:2:") and cause in said
