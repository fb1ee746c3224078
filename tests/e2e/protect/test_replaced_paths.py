"""A denial, a read grant and a generated file outlast the host's renames."""

import fcntl
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import IMAGE, assert_no_leaks, kernel, leaks, scaled, wait_until
from harness.engine import one_podman
from harness.entry_points import is_refusal, write_profile
from harness.jobs import PYTHON
from harness.jobs import job as job_command

DENY = ["-w", ".", "--fs-deny", "svc/.env"]


@pytest.fixture
def app(user):
    user.write("app/svc/.env", "old\n")
    return user.home / "app"


def watchers():
    def name(pid):
        try:
            return Path(f"/proc/{pid}/comm").read_text()
        except OSError:
            return ""

    return [pid for pid in leaks.processes() if name(pid) == "sandlock-watch\n"]


def is_covered(path):
    """Whether a watcher's namespace, which is its job's, has a mount there."""
    tables = (Path(f"/proc/{pid}/mountinfo").read_text() for pid in watchers())
    return any(f" {path} " in table for table in tables)


def await_cover(path):
    wait_until(lambda: is_covered(path), f"{path} to be covered")
    time.sleep(scaled(0.05))  # until then, the host's own use of it would count against the job


@contextmanager
def waiting(user, app, script, flags):
    """Holds a job before its script. Gives the launcher, which has `output` afterwards."""
    command = job_command("sh", "-c", f"echo; read _; {script}", flags=[*flags, "--cwd", app])
    with user.popen(*command, cwd=app, stdin=subprocess.PIPE) as launcher:
        assert launcher.stdout.readline() == "\n", launcher.stderr.read()
        wait_until(watchers)
        yield launcher
        launcher.output, launcher.errors = launcher.communicate("\n")


def on_host(user, app, script):
    user.run("sh", "-ec", script, cwd=app).check()


SAVES = {
    "sed": "sed -i s/old/new/ svc/.env",
    "rename": "echo new >next; mv next svc/.env",
    "backup": "mv svc/.env svc/.env~; echo new >svc/.env; rm svc/.env~",
    "backup-and-rename": f"""echo new >svc/n; {PYTHON} -c 'if 1:
        from os import rename; rename("svc/.env", "svc/.env~"); rename("svc/n", "svc/.env")'""",
}


@pytest.mark.parametrize("save", SAVES)
def test_a_denied_file_stays_closed_when_the_host_saves_it(user, app, save):
    with waiting(user, app, "cat svc/.env; echo x >svc/.env; rm svc/.env; :", DENY) as job:
        for _ in range(3):
            on_host(user, app, SAVES[save])
            await_cover(app / "svc/.env")
    assert (job.returncode, job.output) == (0, ""), job.errors
    assert (app / "svc/.env").read_text() == "new\n"
    assert_no_leaks()


@pytest.mark.parametrize("save", SAVES)
def test_a_read_grant_stays_read_only_and_shows_what_was_saved(user, app, save):
    script = "echo x >svc/.env; rm svc/.env; cat svc/.env"
    with waiting(user, app, script, ["-w", ".", "-r", "svc/.env"]) as job:
        on_host(user, app, SAVES[save])
        await_cover(app / "svc/.env")
    assert (job.returncode, job.output) == (0, "new\n"), job.errors


@pytest.mark.parametrize("grants", [["-r", ".git/config"], ["-w", ".git"]])
def test_gits_config_stays_read_only_when_the_host_sets_something(user, app, grants):
    on_host(user, app, "git init -q")
    script = "git config a.b job; echo '[a]b=job' >>.git/config; git config a.b"
    with waiting(user, app, script, ["-w", ".", *grants]) as job:
        on_host(user, app, "git config a.b host")
        await_cover(app / (".git/config" if "-w" in grants else ".git"))
        on_host(user, app, "git remote add origin ../x")  # which saves twice
        await_cover(app / (".git/config" if "-w" in grants else ".git"))
    assert (job.returncode, job.output) == (0, "host\n"), job.errors


def test_a_command_that_appears_in_a_saved_config_ends_a_job_that_may_commit(user, app):
    on_host(user, app, "git init -q")
    with waiting(user, app, ":", ["-w", ".", "-w", ".git"]) as job:
        on_host(user, app, "git config core.fsmonitor ./x")
        job.wait(scaled(10))
    assert job.returncode == 125 and "core.fsmonitor" in job.errors


def test_the_profile_in_use_stays_read_only(user, app):
    user.write("app/p.toml", "# old\n")
    with waiting(user, app, "echo '# job' >p.toml; cat p.toml", ["-p", "p.toml", "-w", "."]) as job:
        time.sleep(scaled(0.1))
        on_host(user, app, "sed -i s/old/new/ p.toml")
        await_cover(app / "p.toml")
    assert (job.returncode, job.output) == (0, "# new\n"), job.errors


def test_a_generated_file_outlasts_a_new_account(user, app):
    with waiting(user, app, "cut -d: -f1 /etc/passwd", ["-r", "."]) as job:
        subprocess.run(["sed", "-i", "$a x:x:7:7::/:/bin/sh", "/etc/passwd"], check=True)
        await_cover("/etc/passwd")
    assert (job.returncode, job.output) == (0, f"{user.name}\n"), job.errors


def test_a_denied_file_that_the_host_removes_cannot_be_made_by_the_job(user, app):
    with waiting(user, app, "echo x >svc/.env; :", DENY) as job:
        on_host(user, app, "rm svc/.env")
        await_cover(app / "svc/.env")
    assert job.returncode == 0 and "svc/.env" in job.errors
    assert os.listdir(app / "svc") == []


def test_the_host_can_write_that_file_again_later(user, app):
    with waiting(user, app, "cat svc/.env; :", DENY) as job:
        on_host(user, app, "rm svc/.env")
        await_cover(app / "svc/.env")
        on_host(user, app, "echo new >svc/.env")
    assert (job.returncode, job.output) == (0, ""), job.errors
    assert (app / "svc/.env").read_text() == "new\n"


def test_a_folder_that_the_host_makes_anew_is_held_again(user, app):
    with waiting(user, app, "mv svc other; echo x >svc/.env; touch svc/made", DENY) as job:
        on_host(user, app, "rm -r svc; mkdir svc")
        await_cover(app / "svc/.env")
    assert job.returncode == 0, job.errors
    assert os.listdir(app / "svc") == ["made"]


@pytest.mark.parametrize(
    ("change", "flags"),
    [
        ("cp -r svc next; mv svc old; mv next svc", DENY),
        ("cp -r svc next; mv svc old; mv next svc", ["-w", ".", "--fs-deny", "svc"]),
        ("cp -r svc next; mv svc old; mv next svc", ["-w", ".", "-r", "svc"]),
        ("echo new >real; ln -sfn ../real svc/.env", DENY),
        ("echo new >real; ln -f real svc/.env", DENY),
        ("mv svc old; ln -s old svc", DENY),
        ("ln -sfn . link", ["-w", ".", "-r", "link"]),
    ],
)
def test_what_cannot_be_covered_in_time_ends_the_job(user, app, change, flags):
    on_host(user, app, "ln -s svc link")
    with waiting(user, app, "echo went on", [*flags, "--report", "report.json"]) as job:
        on_host(user, app, change)
        job.wait(scaled(10))
    assert (job.returncode, job.output) == (125, "") and "was replaced outside it" in job.errors
    assert json.loads((app / "report.json").read_text())["ending"] == "protection"
    assert_no_leaks()


def test_the_watcher_goes_on_while_the_launcher_is_stopped(user, app):
    with waiting(user, app, "cat svc/.env; :", DENY) as job:
        job.send_signal(signal.SIGSTOP)
        on_host(user, app, SAVES["sed"])
        await_cover(app / "svc/.env")
        job.send_signal(signal.SIGCONT)
    assert (job.returncode, job.output) == (0, ""), job.errors


def test_a_job_does_not_outlive_its_watcher(user, app):
    with waiting(user, app, "echo went on", DENY) as job:
        os.kill(*watchers(), signal.SIGKILL)
        job.wait(scaled(10))
    assert (job.returncode, job.output) == (125, "") and "watcher was killed" in job.errors


@pytest.mark.parametrize(
    "use",
    [
        "cat svc/.env",
        "echo x >>svc/.env",
        "mv svc/.env stolen",
        "rm svc/.env",
        "echo x >mine; mv mine svc/.env",
        "ln svc/.env second",
        "chmod 666 svc/.env",
        f"{PYTHON} -c 'import os; os.open(\"svc/.env\", os.O_PATH); print(flush=True); input()'",
    ],
)
def test_any_use_before_the_new_cover_ends_the_job(user, app, use):
    with waiting(user, app, f"{use}; echo; read _; :", DENY) as job:
        (watcher,) = watchers()
        os.kill(watcher, signal.SIGSTOP)
        on_host(user, app, SAVES["sed"])
        job.stdin.write("\n")
        job.stdin.flush()
        job.stdout.readline()
        os.kill(watcher, signal.SIGCONT)
        job.wait(scaled(10))
    assert job.returncode == 125 and f"{app}/svc/.env was replaced" in job.errors


def test_a_job_that_ends_before_the_watcher_looks_is_judged_all_the_same(user, app):
    with waiting(user, app, "cat svc/.env", DENY) as job:
        (watcher,) = watchers()
        os.kill(watcher, signal.SIGSTOP)
        on_host(user, app, SAVES["sed"])
        job.stdin.write("\n")
        job.stdin.flush()
        assert job.stdout.read() == "new\n"
        os.kill(watcher, signal.SIGCONT)
    assert job.returncode == 125


@pytest.mark.parametrize(
    "save, status",
    [
        ("echo new >next; cat svc/.env; mv next svc/.env", 125),
        ("cat svc/.env; rm svc/.env", 125),
        ("sed -i s/old/new/ svc/.env", 0),
    ],
)
def test_an_open_of_the_old_file_just_before_it_goes_may_be_the_jobs(user, app, save, status):
    """The kernel drops the mount first, and only then takes the old file's name away."""
    with waiting(user, app, ":", DENY) as job:
        (watcher,) = watchers()
        os.kill(watcher, signal.SIGSTOP)
        on_host(user, app, save)
        os.kill(watcher, signal.SIGCONT)
    assert job.returncode == status, job.errors


def test_writes_to_other_names_do_not_excuse_that_open(user, app):
    others = "for n in $(seq 2000); do echo >svc/$n; done"
    with waiting(user, app, ":", DENY) as job:
        (watcher,) = watchers()
        os.kill(watcher, signal.SIGSTOP)
        on_host(user, app, f"echo new >svc/next; cat svc/.env; {others}; mv svc/next svc/.env")
        os.kill(watcher, signal.SIGCONT)
    assert job.returncode == 125, job.errors


def test_an_open_that_the_kernel_holds_up_is_still_the_jobs(user, app):
    with waiting(user, app, "cat svc/.env", DENY) as job:
        (watcher,) = watchers()
        os.kill(watcher, signal.SIGSTOP)
        with open(user.write("app/svc/next", "secret")) as new:
            fcntl.fcntl(new, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored
            fcntl.fcntl(new, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            os.rename(new.name, app / "svc/.env")
            job.stdin.write("\n")
            job.stdin.flush()
            wait_until(lambda: fcntl.fcntl(new, fcntl.F_GETLEASE) != fcntl.F_WRLCK, "the open")
            os.kill(watcher, signal.SIGCONT)
            await_cover(app / "svc/.env")
    assert job.returncode == 125 and "it was opened" in job.errors


SPIN = """
import os, select
print(flush=True)
while not select.select([0], [], [], 0)[0]:
    try:
        print(open("svc/.env").read(), flush=True)
        break
    except OSError:
        pass
"""


def test_a_job_that_spins_on_a_denied_file_never_reads_it_unnoticed(user, app):
    command = job_command(PYTHON, "-c", SPIN, flags=[*DENY, "--cwd", app])
    replaced = 0
    while replaced < 1000:
        with user.popen(*command, cwd=app, stdin=subprocess.PIPE) as job:
            job.stdout.readline()
            for pause in range(25):
                user.write("app/svc/next", "secret").rename(app / "svc/.env")
                replaced += 1
                time.sleep(pause % 3 / 1000)
            output, errors = job.communicate("\n")
        assert job.returncode == 125 or (job.returncode, output) == (0, ""), errors
        assert job.returncode == 0 or "was replaced outside it" in errors


def test_a_job_that_leaves_it_alone_outlasts_a_thousand_replacements(user, app):
    with waiting(user, app, "cat svc/.env; :", DENY) as job:
        for _ in range(1000):
            user.write("app/svc/next", "secret").rename(app / "svc/.env")
        await_cover(app / "svc/.env")
    assert (job.returncode, job.output) == (0, ""), job.errors


def test_under_a_workdir_there_is_no_gap(user, app):
    script = "echo; read _; cat svc/.env; :"
    command = job_command("sh", "-c", script, flags=[*DENY, "--workdir", ".", "--cwd", app])
    with user.popen(*command, cwd=app, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        on_host(user, app, "sed -i s/old/new/ svc/.env; cat svc/.env")
        assert job.communicate("\n")[0] == "" and job.returncode == 0


def test_a_converted_bundle_is_watched_too(entry_point, user, app):
    profile = write_profile(write=[app], deny=[app / "svc/.env"])
    with entry_point.paused(profile, ("read", app / "svc/.env")) as answers:
        await_cover(app / "svc/.env")
        on_host(user, app, SAVES["sed"])
        await_cover(app / "svc/.env")
    assert is_refusal(*answers)
    assert_no_leaks()


@one_podman
def test_a_volume_is_watched_too(engine, user, app):
    flags = ["-d", "--name=c", "-v", f"{app}:/work", IMAGE, "sleep", "600"]
    engine.run(*flags, deny=["/work/svc/.env"]).check()
    await_cover("/work/svc/.env")
    on_host(user, app, SAVES["sed"])
    await_cover("/work/svc/.env")
    result = engine.podman("exec", "c", "sh", "-c", "cat /work/svc/.env; ls -a /work/svc").check()
    assert result.stdout == ".\n..\n.env\n"
    on_host(user, app, "cp -r svc next; mv svc old; mv next svc")
    assert engine.podman("wait", "c").check().stdout == "137\n"
    assert "was replaced outside it" in engine.podman("logs", "c").stderr


def test_without_inotify_a_replacement_ends_the_job(user, app):
    command = job_command("sh", "-c", "echo; read _", flags=[*DENY, "--cwd", app])
    starved = ["strace", "-fo", "/dev/null", "-e", "inject=inotify_init1:error=EMFILE"]
    with user.popen(*starved, *command, cwd=app, stdin=subprocess.PIPE) as job:
        assert job.stdout.readline() == "\n", job.stderr.read()
        on_host(user, app, SAVES["sed"])
        assert job.wait(scaled(10)) == 125 and "cannot be told" in job.stderr.read()


def test_the_link_that_names_a_read_grant_is_held(job, user, app):
    on_host(user, app, "ln -s svc hooks")
    actions = [("remove", "hooks"), ("rename", "hooks", "other"), ("write", "hooks/.env")]
    held = job.attempt(write_profile(write=["."], read=["hooks"]), *actions, cwd=app)
    assert held == ["EBUSY", "EBUSY", "EROFS"]
    assert job.attempt(write_profile(write=["."]), actions[2], actions[1], cwd=app) == ["ok"] * 2


def test_a_read_grant_in_a_write_grant_holds_at_its_other_names(entry_point, app):
    actions = [("write", "/work/svc/.env"), ("create", "/work/made")]
    keys = {"write": [app], "mount": [f"/work:{app}"]}
    assert entry_point.attempt(write_profile(read=[app / "svc"], **keys), *actions) == [
        "EROFS",
        "ok",
    ]
    assert entry_point.attempt(write_profile(**keys), *actions) == ["ok", "ok"]


def test_a_folder_above_a_denial_is_held_and_takes_renames(entry_point, user, app):
    user.write("app/a", "")
    actions = [("rename", "a", "svc/a"), ("rename", "svc/a", "b"), ("rename", "svc", "other")]
    profile = write_profile(write=["."], deny=["svc/.env"])
    assert entry_point.attempt(profile, *actions, cwd=app) == ["ok", "ok", "EBUSY"]


def test_what_the_host_mounts_into_a_denied_folder_is_denied_at_its_other_name(
    entry_point, user, app
):
    kernel.bind(app / "svc", user.mkdir("private/keys"))
    kernel.bind("/usr", user.mkdir("private/usr"))

    def read(**keys):
        return entry_point.attempt(write_profile(**keys), ("read", app / "svc/.env"))

    assert read(read=[app]) == ["ok old"]
    assert is_refusal(*read(read=[app], deny=["private"]))
    assert is_refusal(*read(write=[app], deny=["private"]))
    assert read(read=[app / "svc"], deny=["private"]) == ["ok old"]


@pytest.mark.parametrize("flags", [DENY, ["-w", ".", "-r", "svc/.env"]])
def test_an_editor_that_takes_its_time_does_not_end_a_busy_job(user, app, flags):
    save = """if 1: import os, time; os.rename("svc/.env", "svc/.env~")
with open("svc/.env", "w") as new: time.sleep(0.002); new.write("x"); os.fchmod(new.fileno(), 0o600)
"""
    script = "echo; (while :; do :; done) & read _"
    command = job_command("sh", "-c", script, flags=[*flags, "--cwd", app])
    with user.popen(*command, cwd=app, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        user.run(PYTHON, "-c", save, cwd=app).check()
        await_cover(app / "svc/.env")
        assert job.communicate("\n") == ("", "") and job.returncode == 0
