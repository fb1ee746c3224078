"""determinism.time_start."""

import datetime
import json
import re
import subprocess
from pathlib import Path

import pytest

from harness import IMAGE, SCRATCH, probe, scaled
from harness.entry_points import write_profile
from harness.jobs import PYTHON, installed, job

PAST, FUTURE = "2001-02-03T04:05:06Z", "2101-02-03T04:05:06Z"
instants = pytest.mark.parametrize("instant", [PAST, FUTURE])

GO = 'package main\nimport "time"\nfunc main() { println(time.Now().Year()) }\n'


def seconds_of(instant):
    return int(datetime.datetime.fromisoformat(instant).timestamp())


def profile_at(instant, **keys):
    return write_profile(determinism={"time_start": instant}, **keys)


def figures(result):
    return {name: int(n) for name, n in map(str.split, result.check().stdout.splitlines())}


@instants
def test_each_way_to_read_the_clock_shows_the_instant(entry_point, instant):
    grandchild = f"sh -c '{probe('clocks')}; true'; true"
    read = figures(entry_point.run(profile_at(instant), "sh", "-c", grandchild))
    assert len(read) >= 9
    for name, seconds in read.items():
        leap_seconds = 40 if "(11)" in name else 0
        assert 0 <= seconds - seconds_of(instant) <= scaled(5) + leap_seconds, name


@instants
def test_a_wait_for_a_deadline_lasts_as_long_as_outside(job, instant):
    waited = figures(job.run(profile_at(instant), probe("clocks"), "waits"))
    assert len(waited) == 16
    assert all(199 <= ms <= scaled(5000) for ms in waited.values()), waited


@pytest.mark.parametrize("wait", ["select.epoll().poll(0.5)", "signal.sigtimedwait([10], 0.5)"])
def test_ignored_signals_do_not_put_off_a_timeout(alice, wait):
    script = f"""import os, select, signal, time
if not os.fork():
    while True:
        time.sleep(0.05); os.kill(os.getppid(), signal.SIGWINCH)
start = time.monotonic(); {wait}; print(time.monotonic() - start)"""
    result = alice.run(*job(PYTHON, "-c", script, flags=["--time-start", PAST]), timeout=20)
    assert 0.5 <= float(result.check().stdout) < scaled(5)


def test_the_clock_runs_and_the_monotonic_one_is_the_hosts(alice):
    script = """import time
a = time.time_ns(), time.monotonic_ns(); time.sleep(1.1); b = time.monotonic_ns(), time.time_ns()
assert 1.1e9 <= b[0] - a[1] <= b[1] - a[0]
readings = [time.time_ns() for _ in range(300_000)]
assert readings == sorted(readings)
print(time.monotonic())"""
    outside = float(alice.run(PYTHON, "-c", "import time; print(time.monotonic())").stdout)
    inside = alice.run(*job(PYTHON, "-c", script, flags=["--time-start", PAST])).check().stdout
    assert 0 < float(inside) - outside < scaled(30)


@pytest.mark.parametrize(
    "command",
    [
        "date +%Y",
        "busybox date +%Y",
        "python3 -c 'import time; print(time.gmtime().tm_year)'",
        "node -p 'new Date().getFullYear()'",
        "go run year.go 2>&1",
        "java -XshowSettings:properties -Xlog:gc:stdout:time -version 2>/dev/null | cut -c2-5",
    ],
)
def test_real_programs_see_the_date(alice, command):
    installed(command.split()[0])
    project = alice.write("project/year.go", GO).parent
    words = ["run", "-p", "go", "-p", "java", "--time-start", PAST, "--", "sh", "-c"]
    assert alice.sandlock(*words, command, cwd=project, timeout=180).check().stdout == "2001\n"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("2001-02-03T04:05:06+05:30", "2001-02-02 22:35"),
        ("2001-02-03 04:05:06.5", "2001-02-03 04:05"),
        ("2001-02-03", "2001-02-03 00:00"),
        ("0", "1970-01-01 00:00"),
        ('"2261-12-31T23:00-00:30"', "2261-12-31 23:30"),
    ],
)
def test_an_instant_can_be_written_in_each_way(alice, value, shown):
    profile = alice.write("p.toml", f"extends = ['system']\ndeterminism.time_start = {value}\n")
    result = alice.sandlock("run", "-p", profile, "--", "date", "-u", "+%F %R", env={"TZ": "EST5"})
    assert result.check().stdout == shown + "\n"


@pytest.mark.skipif(
    not Path("/usr/lib/python3.11/test/test_time.py").exists(),
    reason="needs CPython's test suite (Debian: libpython3-testsuite)",
)
@pytest.mark.parametrize("suite", ["test_time", "test_os", "test_threading"])
def test_cpythons_tests_end_as_they_do_with_the_real_clock(alice, suite):
    def failures(*flags):
        command = job(PYTHON, "-m", "test", "-v", suite, flags=["--cwd", "/tmp", *flags])
        output = alice.run(*command, timeout=300).stdout
        counts = re.search(r"(?m)^Ran (\d+) tests", output)[1], output.count("... skipped")
        return counts, set(re.findall(r"(?m)^(?:FAIL|ERROR): (\w+)", output))

    counts, failed = failures()
    # These two compare a file's time with the clock, and files keep the real time.
    failed |= {"test_utime_current", "test_utime_current_old"} if suite == "test_os" else set()
    flags = ["--time-start", PAST, "--random-seed=1", "--deterministic-dirs"]
    assert failures(*flags) == (counts, failed)


def test_a_container_has_the_clock_too(engine):
    script = "date +%Y; su nobody -c 'date +%Y'" if engine.way != "hook" else "date +%Y; date +%Y"
    result = engine.run("--rm", IMAGE, "sh", "-c", script, determinism={"time_start": PAST})
    assert result.check().stdout == "2001\n2001\n"


def test_a_32_bit_program_ends_the_job(alice):
    if subprocess.check_output(["uname", "-m"], text=True) != "x86_64\n":
        pytest.skip("the program is for x86")
    # An ELF header, one segment, and exit(7).
    image = bytes.fromhex(
        "7f454c46010101000000000000000000 02000300 01000000 54800408 34000000 00000000 00000000"
        "3400 2000 0100 0000 0000 0000 01000000 00000000 00800408 00800408 60000000 60000000"
        "05000000 00100000 b801000000 bb07000000 cd80"
    )
    program = alice.write(SCRATCH / "old/program", image, 0o755)
    if alice.run(*job(program, flags=["-r", program])).returncode != 7:
        pytest.skip("this kernel runs no 32-bit program")
    flags = ["-r", program, "--time-start", PAST, "--report", alice.home / "report"]
    result = alice.run(*job("sh", "-c", f"{program}; echo went on", flags=flags)).check(137)
    assert "[determinism] cannot hold" in result.stderr and "32-bit" in result.stderr
    assert result.stdout == ""
    assert json.loads((alice.home / "report").read_text())["ending"] == "determinism"
