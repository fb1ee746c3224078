"""Real software under the example profile of the README, for two accounts."""

import re
import shutil
import socket
from pathlib import Path

import pytest

from harness import ALICE, BOB, SOURCE, probe
from harness.entry_points import try_command

EXAMPLE = """
[program]
exec = "make"
args = ["-j4"]
clean_env = true
env = { CC = "gcc" }

[filesystem]
read  = ["/usr", "/lib", "/lib64", "/bin", "/etc"]
write = ["${HOME}/src/app"]
deny  = ["${HOME}/src/app/.env"]

[limits]
memory = "512M"
processes = 50
"""

CPYTHON_TESTS = """test_fcntl test_fileio test_glob test_mmap test_pathlib test_posixpath test_pty
    test_select test_tempfile test_thread test_wait4 test_zipimport"""


@pytest.fixture
def app(user):
    Path("/etc/sandlock/profiles").mkdir(parents=True, exist_ok=True)
    Path("/etc/sandlock/profiles/example.toml").write_text(EXAMPLE)
    return user.write("src/app/.env", "secret").parent


def in_job(user, app, *command, **options):
    return user.sandlock("run", "-p", "example", "--", *command, cwd=app, timeout=600, **options)


@pytest.mark.parametrize("user", [ALICE, BOB], indirect=True)
def test_one_profile_confines_each_account_to_its_own_work(user, app):
    other = (BOB if user is ALICE else ALICE).write("src/app/file", "theirs")
    secrets = [app / ".env", user.write(".ssh/id", "key"), user.write("notes", "notes"), other]
    program = user.write(app / "try", probe("try").read_bytes(), 0o755)
    with socket.create_server(("127.0.0.1", 0)) as server:
        actions = [*(("read", path) for path in secrets), ("loopback", server.getsockname()[1])]
        words = try_command(("create", app / "new"), *actions)[1:]
        outside = user.run(program, *words).check().stdout.splitlines()
        inside = in_job(user, app, program, *words).check().stdout.splitlines()
    assert [answer[:2] for answer in outside] == ["ok"] * 6
    assert inside == ["ok", "EACCES", "ENOENT", "ENOENT", "ENOENT", "ECONNREFUSED"]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a compiler")
@pytest.mark.parametrize("user", [ALICE], indirect=True)
def test_this_project_is_built_and_committed_inside_a_job(user, root, app):
    listed = root.run("git", "-c", "safe.directory=*", "-C", SOURCE, "ls-files", "-z")
    if listed.returncode != 0:
        pytest.skip("needs a git checkout of this project")
    for name in filter(None, listed.stdout.split("\0")):
        source = SOURCE / name
        user.write(app / name, source.read_bytes(), source.stat().st_mode & 0o777)

    in_job(user, app, "./autogen.sh").check()
    in_job(user, app, "./configure", "CFLAGS=-O0").check()
    user.sandlock("run", "-p", "example", cwd=app, timeout=600).check()
    assert "sandlock-oci" in user.run(app / "bin/sandlock-oci", "--version").check().stdout

    git = ("git", "-c", "user.name=Test", "-c", "user.email=test@example.com")
    in_job(user, app, "git", "init", "-q").check()
    for step in (["add", "-A"], ["commit", "-qm", "Built in a job"]):
        user.sandlock("run", "-p", "example", "-w", ".git", "--", *git, *step, cwd=app).check()
    committed = user.run("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=app).check().stdout
    assert "Makefile.am" in committed.split()
    assert ".env" not in committed.split()


@pytest.mark.skipif(
    not list(Path("/usr/lib").glob("python3*/test/test_pathlib.py")),
    reason="needs CPython's test suite (Debian: libpython3-testsuite)",
)
@pytest.mark.parametrize("user", [ALICE], indirect=True)
def test_cpythons_tests_give_the_same_results_inside_and_outside(user, app):
    def results(run):
        return re.findall(r"^(test\w+ \(.*\)).* \.\.\. (ok|skipped|FAIL|ERROR)", run.stdout, re.M)

    command = ("/usr/bin/python3", "-m", "test", "-v", *CPYTHON_TESTS.split())
    outside = user.run(*command, cwd=app, timeout=600)
    inside = in_job(user, app, *command)
    assert len(results(outside)) > 800
    assert set(results(inside)) ^ set(results(outside)) == set()
    assert inside.returncode == outside.returncode
