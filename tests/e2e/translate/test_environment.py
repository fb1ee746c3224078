"""Which of the caller's variables a job gets, and where their values must not show."""

import subprocess
from pathlib import Path

import pytest

from harness import SANDLOCK, SCRATCH
from harness.entry_points import write_profile

NAMES = ["LOGNAME", "TERM", "COLORTERM", "NO_COLOR", "LANGUAGE", "LC_ALL", "LC_TIME", "TZ", "CI"]
HARMLESS = dict.fromkeys(NAMES, "x")
SECRETS = {"TOKEN": "hunter2", "GITHUB_SHA": "abc", "GITHUB_TOKEN": "hunter3", "CIPHER": "aes"}


def environment(user, *flags, **program):
    profile = write_profile(program=program)
    result = user.sandlock("run", "-p", profile, *flags, "--", "env", env=HARMLESS | SECRETS)
    return dict(line.split("=", 1) for line in result.check().stdout.splitlines())


def secrets(user, *flags, **program):
    return {k: v for k, v in environment(user, *flags, **program).items() if k in SECRETS}


@pytest.mark.parametrize("program", [{}, {"clean_env": True}])
def test_a_job_gets_only_the_harmless_variables(user, program):
    usual = {name: user.environment[name] for name in ("PATH", "HOME", "USER", "LANG")}
    assert environment(user, **program) == usual | HARMLESS


def test_a_job_with_only_landlock_gets_no_token_either(user):
    assert secrets(user, "--isolation=landlock") == {}
    assert secrets(user, "--isolation=landlock", "--env", "TOKEN") == {"TOKEN": "hunter2"}


def test_names_and_prefixes_are_passed_on(user):
    assert set(secrets(user, pass_env=["TOKEN", "UNSET"])) == {"TOKEN"}
    assert set(secrets(user, pass_env=["GITHUB_*"])) == {"GITHUB_SHA", "GITHUB_TOKEN"}
    assert set(secrets(user, "--env", "CIPHER", pass_env=["TOKEN"])) == {"CIPHER", "TOKEN"}
    assert secrets(user, "--pass-env", "*") == SECRETS
    assert "UNSET" not in environment(user, "--env", "UNSET")


def test_a_value_that_is_set_wins_over_one_that_is_passed(user):
    assert secrets(user, pass_env=["TOKEN"], env={"TOKEN": "${HOME}"}) == {"TOKEN": "${HOME}"}


def test_a_profile_or_a_flag_can_pass_everything(user):
    assert secrets(user, clean_env=False) == SECRETS
    assert secrets(user, "--clean-env=false", clean_env=True) == SECRETS
    assert secrets(user, "--clean-env", clean_env=False) == {}
    wrong = user.sandlock("run", "--clean-env=no", "--", "true").check(125)
    assert "expected true or false" in wrong.stderr


@pytest.mark.parametrize("pattern", ["", "A*B", "*_TOKEN", "A?", "$TOKEN", "A,B", "A=hunter2"])
def test_what_is_no_name_or_prefix_is_refused_with_its_line(alice, pattern):
    profile = write_profile(program={"pass_env": [pattern]})
    message = alice.sandlock("run", "-p", profile, "--", "true").check(125).stderr
    assert f"{profile}:2:" in message and "program.pass_env" in message
    assert "hunter2" not in message


@pytest.mark.parametrize("flag", ["--dry-run", "--explain"])
def test_withheld_variables_are_named_without_their_values(alice, flag):
    profile = write_profile(program={"pass_env": ["GITHUB_*"], "env": {"CIPHER": "set"}})
    result = alice.sandlock("run", "-p", profile, flag, "--", "true", env=SECRETS).check()
    output = result.stdout + result.stderr
    assert " TOKEN XDG_RUNTIME_DIR\n" in output
    assert "hunter" not in output and "GITHUB" not in output and "CIPHER" not in output


def test_a_passed_value_is_in_no_command_line_record_or_report(user):
    report = user.mkdir(SCRATCH / "out") / "report.json"
    flags = ["--name", "j", "--report", report, "--env", "TOKEN", "--workdir", user.mkdir("ws")]
    script = 'echo "$TOKEN"; touch ws/f; read _'
    argv = ["run", "-p", write_profile(), *flags, "--on-exit", "keep", "--cwd", user.home]
    with user.popen(
        SANDLOCK, *argv, "--", "sh", "-c", script, env=SECRETS, stdin=subprocess.PIPE
    ) as job:
        assert job.stdout.readline() == "hunter2\n"
        shown = user.sandlock("inspect", "j", "--toml").check().stdout
        assert 'pass_env = ["TOKEN"]' in shown
        shown += user.sandlock("inspect", "j").check().stdout
        shown += Path(f"/proc/{job.pid}/cmdline").read_text()
        stored = user.run("grep", "-rsl", "hunter2", "/run/sandlock-oci", user.runtime_dir).stdout
        shown += job.communicate("\n")[1]
    stored += user.run("grep", "-rsl", "hunter2", user.home, report).stdout
    assert "hunter2" not in shown and not stored


def test_a_job_that_passes_everything_can_be_run_again_from_inspect(alice):
    argv = ["run", "-p", write_profile(), "--name", "j", "--clean-env=false", "--"]
    with alice.popen(SANDLOCK, *argv, "sh", "-c", "echo; read _", stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        assert "clean_env = false" in alice.sandlock("inspect", "j", "--toml").check().stdout


def test_no_value_of_the_callers_is_saved_in_a_bundle(alice):
    def convert(**program):
        return alice.sandlock("convert", write_profile(program=program), "--", "x", env=SECRETS)

    refusal = convert(pass_env=["TOKEN"])
    assert refusal.returncode and "program.pass_env" in refusal.stderr and not refusal.stdout
    everything = convert(clean_env=False).check()
    assert "hunter2" not in everything.stdout and "clean all the same" in everything.stderr
