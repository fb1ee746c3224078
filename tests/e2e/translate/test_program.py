"""[program], the limits that are plain process attributes, flags, and what is refused."""

import os
import resource

import pytest

from harness import assert_no_leaks
from harness.entry_points import SYSTEM, write_profile

two_entry_points = pytest.mark.parametrize("entry_point", ["job", "crun-debian"], indirect=True)


def environment(result):
    return dict(line.split("=", 1) for line in result.check().stdout.splitlines())


def test_a_run_that_goes_well_prints_nothing_and_leaves_nothing(job):
    result = job.run(write_profile(read=["."]), "sh", "-c", "cat; echo err >&2; exit 3", input="in")
    assert (result.returncode, result.stdout, result.stderr) == (3, "in", "err\n")
    assert_no_leaks()


def test_a_command_after_the_dashes_replaces_the_profiles(user):
    profile = write_profile(program={"exec": "echo", "args": ["${HOME}", "$1"]})
    assert user.sandlock("run", "-p", profile).check().stdout == "${HOME} $1\n"
    assert user.sandlock("run", "-p", profile, "--", "echo", "-r").check().stdout == "-r\n"
    assert "no command" in user.sandlock("run", "-p", write_profile()).check(125).stderr


def test_a_missing_or_unexecutable_program_has_its_own_status(job, user):
    profile = write_profile(read=["."])
    assert "no-such" in job.run(profile, "no-such").check(127).stderr
    job.run(profile, user.write("text")).check(126)
    assert_no_leaks()


def test_the_job_has_its_own_namespaces_and_no_privileges(entry_point):
    kinds = ["pid", "mnt", "ipc", "uts", "cgroup", "net"]
    links = [f"/proc/self/ns/{kind}" for kind in kinds]
    inside = entry_point.run(write_profile(), "readlink", *links).check().stdout.split()
    assert len(inside) == len(kinds)
    assert set(inside).isdisjoint(map(os.readlink, links))

    status = entry_point.run(write_profile(), "cat", "/proc/self/status").check().stdout
    fields = dict(line.split(":\t", 1) for line in status.splitlines())
    assert {fields[f"Cap{kind}"] for kind in ("Inh", "Prm", "Eff", "Bnd", "Amb")} == {"0" * 16}
    assert fields["NoNewPrivs"] == "1"


def test_a_job_keeps_the_accounts_name_ids_and_home(job, user):
    result = job.run(write_profile(), "sh", "-c", "id -u; id -g; id -un; cat /etc/passwd").check()
    entry = f"{user.name}:x:{user.uid}:{user.gid}::{user.home}:/bin/sh"
    assert result.stdout.splitlines() == [str(user.uid), str(user.gid), user.name, entry]


@two_entry_points
def test_uid_and_gid_are_what_is_seen_and_gain_nothing(entry_point, user):
    profile = write_profile(write=[user.mkdir("ws")], program={"uid": 1234, "gid": 567})
    result = entry_point.run(profile, "sh", "-c", f"id -u; id -g; touch {user.home}/ws/new").check()
    assert result.stdout == "1234\n567\n"
    status = (user.home / "ws/new").stat()
    assert (status.st_uid, status.st_gid) == (user.uid, user.gid)


def test_the_job_starts_in_the_callers_folder_where_that_is_granted(job, user):
    ws = user.mkdir("ws/sub")
    result = job.run(write_profile(read=["${HOME}/ws"]), "pwd", cwd=ws).check()
    assert (result.stdout, result.stderr) == (f"{ws}\n", "")
    result = job.run(write_profile(read=["${HOME}/ws"]), "pwd").check()
    assert result.stdout == "/\n"
    assert f"{user.home} is not granted" in result.stderr


def test_cwd_must_be_visible(job, user):
    ws = user.mkdir("ws")
    program = {"cwd": "${HOME}/ws"}
    assert job.run(write_profile(read=[ws], program=program), "pwd").check().stdout == f"{ws}\n"
    assert "program.cwd" in job.run(write_profile(program=program), "pwd").check(125).stderr


@two_entry_points
def test_open_files_only_lowers_the_limit(entry_point):
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    for asked, expected in ((64, 64), (soft + 1, soft)):
        profile = write_profile(limits={"open_files": asked})
        result = entry_point.run(profile, "sh", "-c", "ulimit -Sn; ulimit -Hn").check()
        assert result.stdout.split() == [str(expected)] * 2


@two_entry_points
def test_the_switches_reach_the_process(entry_point):
    script = "grep THP /proc/self/status; cat /proc/self/personality"
    on = write_profile(
        program={"no_huge_pages": True, "no_supervisor": True},
        determinism={"no_randomize_memory": True},
    )
    assert entry_point.run(on, "sh", "-c", script).check().stdout == "THP_enabled:\t0\n00040000\n"
    assert entry_point.attempt(on, ("call", "personality,0")) == ["EPERM"]
    off = entry_point.run(write_profile(), "sh", "-c", script).check().stdout.splitlines()
    assert off[1] == "00000000"


@two_entry_points
def test_core_dumps_are_switched_off(entry_point):
    if resource.getrlimit(resource.RLIMIT_CORE)[1] == 0:
        pytest.skip("core dumps are off already, as sudo may leave them")
    for switch in (True, False):
        profile = write_profile(program={"no_coredump": switch})
        assert (
            entry_point.run(profile, "sh", "-c", "ulimit -Hc").check().stdout == "0\n"
        ) == switch


@two_entry_points
def test_cores_are_pinned_and_stay_so(entry_point, user):
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("needs two cores")
    script = f"nproc; grep Cpus_allowed_list /proc/self/status; taskset -c {cores[0]} true"
    free = entry_point.run(write_profile(), "sh", "-c", script).check()
    assert free.stdout.split()[0] == str(len(cores))
    pinned = entry_point.run(
        write_profile(limits={"cpu_cores": cores[-1:]}), "sh", "-c", script
    ).check(1)
    assert pinned.stdout.split() == ["1", "Cpus_allowed_list:", str(cores[-1])]
    assert entry_point.run(write_profile(limits={"num_cpus": 1}), "nproc").check().stdout == "1\n"
    for limits in ({"cpu_cores": [1000]}, {"num_cpus": 1000}):
        result = user.sandlock("check", write_profile(limits=limits)).check(1)
        assert f"limits.{next(iter(limits))}" in result.stderr


def test_cpu_is_a_share_of_a_core_or_is_refused(job, user):
    spin = (
        "import time\n"
        "start, used = time.monotonic(), time.process_time()\n"
        "while time.monotonic() < start + 1: pass\n"
        "print((time.process_time() - used) / (time.monotonic() - start))"
    )
    result = job.run(write_profile(limits={"cpu": 10}), "python3", "-c", spin)
    if result.returncode == 125 and not user.is_root:
        assert "limits.cpu: needs a cgroup" in result.stderr
    else:
        assert float(result.check().stdout) < 0.2


def test_flags_add_to_lists_replace_values_and_are_literal(user):
    folder = user.mkdir("${HOME}")
    profile = write_profile(limits={"open_files": 50}, program={"env": {"A": "file"}})
    flags = ["-w", "${HOME}", "--max-open-files=60", "--env", "A=flag", "--cwd", folder]
    result = user.sandlock("run", "-p", profile, *flags, "--", "sh", "-c", "ulimit -n; echo $A >a")
    assert result.check().stdout == "60\n"
    assert (folder / "a").read_text() == "flag\n"


def test_grants_alone_make_a_job(user):
    grants = [word for path in SYSTEM for word in ("-r", path)]
    assert user.sandlock("run", *grants, "--", "echo", "hi", cwd="/").check().stdout == "hi\n"
    assert "--fs-read: /no/such" in user.sandlock("run", "-r", "/no/such", "ls").check(125).stderr


def test_a_dry_run_shows_the_plan_and_does_nothing(user):
    ws = user.mkdir("ws")
    profile = write_profile(write=[ws], deny=[ws / ".env"])
    result = user.sandlock("run", "-p", profile, "--dry-run", "--", "touch", ws / "new", cwd=ws)
    lines = [line.split() for line in result.check().stdout.splitlines()]
    assert lines[0][:4] == ["account:", f"{user.name},", "home", f"{user.home},"]
    for row in (["read", "/usr"], ["write", str(ws)], ["deny", f"{ws}/.env"]):
        assert row in lines
    assert list(ws.iterdir()) == []


def test_a_tmpdir_that_the_job_lacks_becomes_its_own_tmp(job, user):
    def folder_of_mktemp(tmpdir, **keys):
        profile = write_profile(program={"pass_env": ["TMPDIR"]}, **keys)
        result = job.run(profile, "mktemp", env={"TMPDIR": user.mkdir(tmpdir)})
        return os.path.dirname(result.check().stdout)

    assert folder_of_mktemp("/tmp/mine") == "/tmp"
    assert folder_of_mktemp("tmp", read=["${HOME}/tmp"]) == "/tmp"
    assert folder_of_mktemp("tmp", write=["${HOME}/tmp"]) == f"{user.home}/tmp"
