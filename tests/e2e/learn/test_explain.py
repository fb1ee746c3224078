"""`run --explain`: what a job was refused, and the lines that would allow it."""

import os
import tomllib

import pytest

from harness import assert_no_leaks, probe
from harness.entry_points import try_command, write_profile
from harness.jobs import PYTHON
from harness.learning import learn


def explain(user, profile, *command, flags=(), **options):
    return user.sandlock("run", "-p", profile, "--explain", *flags, "--", *command, **options)


def suggested(result):
    return tomllib.loads(
        result.stderr.partition("add to the profile:")[2].split("sandlock-oci:")[0]
    )


def as_flags(lines, user):
    files = lines.get("filesystem", {})
    flags = [f"--fs-{key}={path}" for key in files for path in files[key]]
    groups = lines.get("syscalls", {}).get("extra_allow", [])
    flags += [f"--extra-allow-syscall={group}" for group in groups]
    return [flag.replace("${HOME}", str(user.home)) for flag in flags]


def test_the_job_is_confined_as_usual_and_the_suggested_lines_allow_it(user):
    hidden, shown = user.write("data/hidden", "text"), user.write("shown/file")
    actions = [("read", hidden), ("write", shown), ("create", user.mkdir("out") / "new")]
    command = try_command(*actions, ("read", user.home / "absent"), ("call", "shmctl"))
    profile = write_profile(read=[shown.parent])

    result = explain(user, profile, *command).check()
    assert result.stdout == user.sandlock("run", "-p", profile, "--", *command).stdout
    assert result.stdout.split() == ["ENOENT", "EROFS", "ENOENT", "ENOENT", "EPERM"]
    assert f"  read    {hidden}\n" in result.stderr
    assert "  call    shmctl\n" in result.stderr
    assert "absent" not in result.stderr
    assert suggested(result) == {
        "filesystem": {
            "read": ["${HOME}/data/hidden"],
            "write": ["${HOME}/out", "${HOME}/shown/file"],
        },
        "syscalls": {"extra_allow": ["sysv_ipc"]},
    }

    allowed = explain(user, profile, *command, flags=as_flags(suggested(result), user)).check()
    assert allowed.stdout.splitlines() == ["ok text", "ok", "ok", "ENOENT", "EINVAL"]
    assert "refused no file and no system call" in allowed.stderr
    assert_no_leaks()


def test_what_may_not_be_allowed_is_listed_with_the_reason(alice):
    denied, key = alice.write("app/.env"), alice.write(".ssh/id")
    profile = write_profile(
        write=[denied.parent], deny=[denied], syscalls={"extra_deny": ["getppid"]}
    )
    actions = [("read", denied), ("read", key), ("call", "swapoff"), ("call", "getppid")]
    result = explain(alice, profile, *try_command(*actions, ("call", "clone3"))).check()
    assert f"{denied} (filesystem.deny denies it)" in result.stderr
    assert f"{key} (it holds keys)" in result.stderr
    assert "swapoff (no profile can allow it)" in result.stderr
    assert "getppid (syscalls.extra_deny denies it)" in result.stderr
    assert "clone3" not in result.stderr
    assert suggested(result) == {}


def test_children_threads_and_relative_paths_are_followed(alice):
    alice.write("data/a\x1b[2J")
    script = "import threading; threading.Thread(target=open, args=['../data/a\\x1b[2J']).start()"
    app = alice.mkdir("app")
    command = ("sh", "-c", '"$@" 2>/dev/null; exit 3', "sh", PYTHON, "-I", "-c", script)
    result = explain(alice, write_profile(read=[app]), *command, cwd=app).check(3)
    assert suggested(result) == {"filesystem": {"read": ["${HOME}/data/a\x1b[2J"]}}
    assert "\x1b" not in result.stderr


@pytest.mark.parametrize("granted", [[], ["-r", "/usr/bin/true"]])
def test_a_program_that_cannot_start_is_explained_down_to_its_loader(alice, granted):
    flags = list(granted)
    for _ in range(4):
        result = alice.sandlock("run", "--explain", *flags, "--", "/usr/bin/true")
        if result.returncode == 0:
            break
        flags += as_flags(suggested(result), alice)
    result.check()
    loaders_folder = "/lib64" if os.uname().machine == "x86_64" else "/lib"
    assert any(loaders_folder in flag for flag in flags)


def test_a_learned_profile_is_refused_nothing(alice):
    learned = learn(alice, PYTHON, "-I", "-c", "import json, ssl", cwd=alice.mkdir("app"))
    assert "refused no file" in explain(alice, learned.file).check().stderr


def test_a_job_that_times_out_is_explained_too(alice):
    command = ("sh", "-c", f"cat {alice.write('file')}; sleep 60")
    result = explain(alice, write_profile(), *command, flags=["-t", "1"]).check(124)
    assert suggested(result)["filesystem"]["read"] == ["${HOME}/file"]
    assert_no_leaks()


def test_another_root_is_refused_by_name(alice):
    result = explain(alice, write_profile(chroot="/"), probe("try")).check(125)
    assert "filesystem.chroot: --explain" in result.stderr
