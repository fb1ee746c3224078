"""--timeout and --report."""

import json
import os
import signal

import pytest

from harness import INSTALLED, assert_no_leaks, leaks, rootless_only, scaled, wait_until
from harness.jobs import PYTHON, job, shared_memory_alone  # noqa: F401

SCHEMA = INSTALLED / "share/sandlock-oci/schemas/report.schema.json"
SOON = ["-t", int(scaled(2))]


def reported(user, *command, flags=()):
    """Runs a job, and returns its report once that is known to fit the schema and the status."""
    file = user.home / "report.json"
    result = user.run(*job(*command, flags=["--report", file, *flags]))
    report = json.loads(file.read_bytes())
    pytest.importorskip("jsonschema").validate(report, json.loads(SCHEMA.read_text()))
    result.check(report["status"])
    assert (report["message"] or "") in result.stderr
    return report


def test_a_timeout_asks_the_whole_job_to_end(user):
    script = """trap 'wait; echo parent; exit 0' TERM
                (trap 'echo child' TERM; sleep 60 & wait) & wait"""
    result = user.run(*job("sh", "-c", script, flags=SOON))
    assert result.check(124).stdout == "child\nparent\n"
    assert "raise --timeout" in result.stderr
    assert_no_leaks()


@rootless_only
def test_a_job_that_ignores_the_timeout_is_killed(user):
    report = reported(user, "sh", "-c", "trap '' TERM; setsid sleep 60 & sleep 60", flags=SOON)
    assert (report["status"], report["ending"], report["signal"]) == (
        124,
        "timeout",
        signal.SIGKILL,
    )
    assert_no_leaks()


@rootless_only
@pytest.mark.parametrize("value", ["0", "-1", "1.5", "soon", "99999999999"])
def test_a_bad_timeout_is_refused(user, value):
    assert "--timeout" in user.run(*job("true", flags=["--timeout", value])).check(125).stderr


HOG = [PYTHON, "-c", "import time; kept = b'x' * (200 << 20); time.sleep(60)"]
CROWD = ["sh", "-c", "for i in 1 2 3 4 5 6; do sleep 60 & done; wait"]


@pytest.mark.parametrize(
    ("command", "flags", "status", "ending"),
    [
        (["true"], ["-t", 60], 0, "exit"),
        (["sh", "-c", "exit 124"], ["-t", 60], 124, "exit"),
        (["sh", "-c", "exit 139"], [], 139, "exit"),
        (["sh", "-c", "kill -USR1 $$"], [], 128 + signal.SIGUSR1, "signal"),
        (["sh", "-c", "kill -STOP $$"], SOON, 124, "timeout"),
        (HOG, ["-m", "50M"], 137, "memory"),
        (CROWD, ["-P", 3], 137, "processes"),
        (["no-such-program"], [], 127, "setup"),
        (["true"], ["-r", "/no/such/grant"], 125, "setup"),
        (["true"], ["-p", "no-such-profile"], 125, "setup"),
    ],
)
def test_the_report_says_why_the_job_ended(user, command, flags, status, ending):
    report = reported(user, *command, flags=flags)
    assert (report["status"], report["ending"]) == (status, ending)
    assert (report["message"] is None) == (ending in ("exit", "signal"))
    assert report["workspace"] is None


@pytest.mark.parametrize("flags", [[], ["-m", "1G"]])
def test_the_report_has_time_and_peak_memory(user, flags):
    program = "import time; kept = b'x' * (64 << 20); time.sleep(0.2)"
    report = reported(user, PYTHON, "-c", program, flags=flags)
    assert 64 << 20 < report["memory"]["peak_bytes"] < 256 << 20
    assert report["time"]["elapsed_ms"] >= 200
    assert report["time"]["user_ms"] + report["time"]["system_ms"] > 0


@pytest.mark.parametrize(
    ("action", "fate"), [("commit", "committed"), ("abort", "aborted"), ("keep", "kept")]
)
def test_the_report_lists_the_changed_files_even_from_inside_the_workdir(user, action, fate):
    user.write("old")
    script = r"""cd; rm old; mkdir d; touch 'd/a "b' "$(printf 'z\377')" """
    flags = ["--workdir", user.home, "--on-exit", action]
    workspace = reported(user, "sh", "-ec", script, flags=flags)["workspace"]
    assert (workspace["workdir"], workspace["fate"]) == (str(user.home), fate)
    assert [tuple(change.values()) for change in workspace["changes"]] == [
        ("d", "added", "folder"),
        ('d/a "b', "added", "file"),
        ("old", "deleted", "file"),
        ("z\\xff", "added", "file"),
    ]


@pytest.mark.parametrize("access", ["-w", "--workdir"])
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("ln -s ~/precious/report.json out/report.json", 0),
        ("mkfifo out/report.json", 0),
        ("mv out aside; mkdir out; echo forged >out/report.json", 0),
        ("rmdir out; ln -s ~/precious out", 125),
    ],
)
def test_a_job_cannot_lead_the_report_elsewhere(user, access, script, status):
    precious, work = user.write("precious/report.json", "mine"), user.mkdir("work/out").parent
    flags = [access, work, "--cwd", work, "--report", "out/report.json"]
    user.run(*job("sh", "-ec", script, flags=flags), cwd=work).check(status)
    if status == 0:
        assert json.loads((work / "out/report.json").read_text())["ending"] == "exit"
    else:
        assert "planted" in user.run(*job("true", flags=flags), cwd=work).check(125).stderr
    assert precious.read_text() == "mine"
    assert os.listdir(precious.parent) == ["report.json"]


@pytest.mark.parametrize("file", ["missing/report.json", ".", "/dev/stdout"])
def test_a_report_that_cannot_be_written_stops_the_job_before_it_runs(user, file):
    result = user.run(*job("echo", "ran", flags=["--report", file])).check(125)
    assert (result.stdout, f"--report {file}" in result.stderr) == ("", True)


@rootless_only
def test_a_report_replaces_an_earlier_report_and_no_other_file(user):
    file = user.write("Makefile", "all:\n")
    result = user.run(*job("echo", "ran", flags=["--report", file])).check(125)
    assert (result.stdout, file.read_text()) == ("", "all:\n")
    user.write("report.json")
    assert [reported(user, program)["status"] for program in ("false", "true")] == [1, 0]


HOLDER = f"{PYTHON} -c \"import time; kept = b'x' * (85 << 20); print(flush=True); time.sleep(60)\""


@pytest.mark.parametrize(
    ("script", "flags", "ending"),
    [
        (f"{HOLDER}; :", SOON, "timeout"),
        (f"{HOLDER}; :", [*SOON, "--isolation=landlock"], "timeout"),
        (f"{HOLDER} | (read -r line; sleep 60 & sleep 60 & wait)", ["-P", 4], "processes"),
        (f"mkfifo /tmp/up; {HOLDER} >/tmp/up & read -r line </tmp/up", [], "exit"),
        (f"{HOLDER}; :", ["-m", "86M"], "memory"),
        ("head -c 99M /dev/zero >/tmp/f; sleep 60", ["-m", "86M"], "memory"),
    ],
    ids=["timeout", "landlock", "processes", "left running", "memory", "files"],
)
@pytest.mark.usefixtures("shared_memory_alone")
def test_the_peak_includes_what_was_running_when_the_job_ended(bob, script, flags, ending):
    report = reported(bob, "sh", "-c", script, flags=flags)
    assert report["ending"] == ending
    assert 85 << 20 < report["memory"]["peak_bytes"] < 128 << 20


def test_a_watched_job_reports_the_peak_of_all_its_processes(bob):
    program = "import os, time; os.fork(); kept = b'x' * (40 << 20); time.sleep(0.8)"
    memory = reported(bob, PYTHON, "-c", program, flags=["-m", "200M"])["memory"]
    assert memory["of"] == "job"
    assert 80 << 20 < memory["peak_bytes"] < 110 << 20


@rootless_only
def test_a_killed_launcher_leaves_no_earlier_report(user):
    reported(user, "true")
    file = user.home / "report.json"
    with user.popen(*job("sh", "-c", "echo; sleep 60", flags=["--report", file])) as child:
        child.stdout.readline()
        child.kill()
    assert not file.exists()


@rootless_only
def test_the_time_is_up_for_a_job_whose_launcher_is_stopped(user):
    def is_running():
        return "sandlock-init" in leaks.processes().values()

    with user.popen(*job("sleep", "60", flags=SOON)) as child:
        wait_until(is_running, "the job runs")
        child.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: not is_running(), "the job has ended")
        finally:
            child.send_signal(signal.SIGCONT)
        assert child.wait() == 124
