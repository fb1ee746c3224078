"""A system call of the set-up fails, or the launcher is killed at it; and leftover jobs."""

import os
import random
import re
import signal
import subprocess

import pytest

from harness import SANDLOCK, assert_no_leaks, probe, root_only
from harness.entry_points import try_command, write_profile

# Of the several hundred calls, how many each test tries.
CASES = int(os.environ.get("E2E_FAULT_CASES", "20"))

# A fault may have /etc bound entry by entry, a cgroup left out that holds no limit, or the host's
# ssh settings shown in place of their copies.
SHOW_POLICY = """
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp)' /proc/self/status
cat /proc/self/limits
cut -d' ' -f5,6 /proc/self/mountinfo | grep -vE '^(/etc|/sys/fs/cgroup/|.*/ssh_config)[^ ]* ro,'
ls /proc/self/fd /dev
"""


def outer_namespaces_shown():
    outer = " ".join(
        f"-e '{os.readlink(f'/proc/thread-self/ns/{n}')}'" for n in ("mnt", "pid", "ipc")
    )
    return f"ls -l /proc/self/ns | grep -cF {outer}\n"


def check_outcome(result, expected, mode):
    if result.returncode == 0:
        # Doing without a capability that cannot be had is what the spec asks for.
        assert result.stdout == expected or "cannot grant" in result.stderr
        return
    assert expected.startswith(result.stdout)
    assert mode == "kill" or re.search(r"^(?!fault)\S", result.stderr, re.MULTILINE), "no message"


def suffer_faults(user, mode, command, clear_up):
    """The program runs just as without the fault, or not at all, and `clear_up` leaves nothing."""

    def run(process, call):
        return user.run(probe("fault"), mode, process, call, SANDLOCK, *command, timeout=20)

    run(0, 0).check()  # The first run fills the cache of filters.
    sound = run(0, 0).check()
    counts = [int(count) for count in sound.stderr.splitlines()[-1].split()[1:]]
    places = [(i + 1, call + 1) for i, count in enumerate(counts) for call in range(count)]
    assert len(places) > 200 and "Seccomp:\t2" in sound.stdout

    problems = []
    for place in random.Random(4).sample(places, min(CASES, len(places))):
        try:
            result = run(*place)
            check_outcome(result, sound.stdout, mode)
            clear_up()
            assert_no_leaks()
        except AssertionError as problem:
            problems.append(f"process and call {place}: {result.stderr}{problem}")
        except subprocess.TimeoutExpired as hang:
            problems.append(f"process and call {place}: hangs after {hang.stderr}")
            break
    assert not problems, "\n\n".join(problems)


@pytest.mark.parametrize("mode", ["fail", "kill"])
def test_no_fault_starts_a_job_with_less_than_its_policy_or_outlasts_the_next_job(user, mode):
    work = user.mkdir("work")
    secret, notes = user.write("work/secret", "x"), user.write("notes", "x")
    profile = write_profile(
        read=[notes], write=[work], deny=[secret, work / "absent"], limits={"open_files": 64}
    )
    attempts = try_command(("read", secret), ("write", notes), ("write", "/proc/self/comm"))
    script = SHOW_POLICY + outer_namespaces_shown() + " ".join(map(str, attempts))

    def next_job():
        user.sandlock("run", "-p", profile, "--", "true").check()
        assert os.listdir(work) == ["secret"]

    suffer_faults(user, mode, ["run", "-p", profile, "--", "sh", "-c", script], next_job)


@pytest.mark.parametrize("mode", ["fail", "kill"])
def test_no_fault_starts_a_container_with_less_than_its_config_or_outlasts_delete(
    ours, bundle, user, mode
):
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW"}
    script = f"grep -cE ':(devices|pids):.*{bundle.id}' /proc/self/cgroup; hostname"
    if user.is_root:
        bundle.linux["resources"]["pids"] = {"limit": 50}
    bundle.shell(SHOW_POLICY + outer_namespaces_shown() + script).save()
    command = ["run", "--bundle", bundle.path, bundle.id]
    suffer_faults(user, mode, command, lambda: ours("delete", "--force", bundle.id).check())


@root_only
def test_a_lack_of_memory_is_named_wherever_it_strikes(ours, bundle, user):
    bundle.config["annotations"] = {"long": "\n" * 400_000}
    words = [SANDLOCK, "run", "--bundle", bundle.shell("true").save(), bundle.id]
    for kilobytes in range(1024, 65536, 256):
        result = user.run("prlimit", f"--data={kilobytes * 1024}", *words)
        if result.returncode == 0:
            break
        assert result.returncode > 0 and "memory" in result.stderr, (kilobytes, result)
        ours("delete", "--force", bundle.id).check()
    assert kilobytes > 1024 and result.returncode == 0


def waiting_job(user, **options):
    command = ["run", "-p", write_profile(), "--", "sh", "-c", "echo ready; read line"]
    launcher = user.popen(SANDLOCK, *command, stdin=subprocess.PIPE, **options)
    assert launcher.stdout.readline() == "ready\n"
    return launcher


def test_the_next_job_clears_only_jobs_whose_launcher_has_gone(ours, bundle, user):
    ours.run(bundle, "--keep").check()
    with waiting_job(user) as living:
        kept = ours("list", "-q").check().stdout
        with waiting_job(user) as doomed:
            doomed.send_signal(signal.SIGKILL)
        assert len(ours("list", "-q").check().stdout.split()) == 3
        user.sandlock("run", "-p", write_profile(), "--", "true").check()
        assert ours("list", "-q").check().stdout == kept
        living.communicate("\n")
    assert living.returncode == 0


def test_a_job_can_be_entered_but_its_environment_is_not_stored(ours, user):
    with waiting_job(user, env={"TOKEN": "hunter2"}) as launcher:
        name = ours("list", "-q").check().stdout.strip()
        shown = (
            ours("exec", name, "sh", "-c", "env; grep Seccomp: /proc/self/status").check().stdout
        )
        assert "hunter2" not in shown and "Seccomp:\t2" in shown
        launcher.communicate("\n")


def test_a_jobs_init_cannot_be_stopped_by_mistake(ours, user):
    with waiting_job(user) as launcher:
        name = ours("list", "-q").check().stdout.strip()
        assert "send TSTP" in ours("kill", name, "STOP").check(1).stderr
        ours("kill", name, "TERM").check()
        assert launcher.wait() == 128 + signal.SIGTERM
