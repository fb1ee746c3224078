"""`extra_allow = ["namespaces"]`: other sandboxes run inside, and uncover nothing."""

import subprocess

import pytest

from harness import ROOT, SANDLOCK, scaled
from harness.entry_points import write_profile
from harness.jobs import PYTHON, installed

NESTS = {"extra_allow": ["namespaces"]}
BARE = (
    "--ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 --symlink usr/bin /bin"
)


@pytest.fixture
def app(alice):
    for name in ("svc/.env", "kept", "plain", "../ro/key"):
        alice.write(f"app/{name}", "secret" if name != "plain" else "plain")
    return alice.home / "app"


def run(alice, app, script, syscalls=NESTS):
    read = ["kept", "../ro"]
    profile = write_profile(
        write=["."], read=read, deny=["svc/.env", "../ro/key"], syscalls=syscalls
    )
    return alice.sandlock("run", "-p", profile, "--", "sh", "-c", script, cwd=app)


def test_bubblewrap_runs_only_where_the_group_is_allowed(alice, app):
    mounts = f"{BARE} --proc /proc --dev /dev --bind . /w"
    script = f"{installed('bwrap')} --unshare-all {mounts} cat /w/plain"
    assert run(alice, app, script).check().stdout == "plain"
    run(alice, app, script, {}).check(1)


@pytest.mark.parametrize(
    "attack",
    [
        "umount svc/.env; umount -l svc/.env; umount -l ../ro; cat svc/.env ../ro/key",
        "mkdir /tmp/a; mount --bind svc /tmp/a; cat /tmp/a/.env",
        "mkdir /tmp/a; mount --bind ../ro /tmp/a; cat /tmp/a/key",
        "mkdir /tmp/a /tmp/b; mount -t overlay o -o lowerdir=svc:/tmp/b /tmp/a; cat /tmp/a/.env",
        "touch /tmp/a; mount --move svc/.env /tmp/a; cat svc/.env",
        "mount -o remount,bind,rw kept; echo x >kept",
        "umount -l /; cat /..$PWD/svc/.env $PWD/svc/.env",
    ],
)
def test_the_root_of_an_inner_namespace_uncovers_nothing(alice, app, attack):
    result = run(
        alice, app, f"unshare -Urm sh -c 'mount -t tmpfs t /dev/shm && cat plain; {attack}'"
    )
    assert result.stdout == "plain", result.stderr
    assert (app / "kept").read_text() == "secret"


RENAME = """
import errno, os
for old in "svc/.env", "svc", "kept", "plain":
    try:
        os.rename(old, "moved", src_dir_fd=3, dst_dir_fd=3)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
"""


def test_a_namespace_without_the_mounts_cannot_rename_what_they_cover(alice, app):
    """The kernel guards only the mount points of the caller's own namespace."""
    script = f"{installed('bwrap')} --unshare-user {BARE} {PYTHON} -c '{RENAME}' 3<."
    assert run(alice, app, script).check().stdout.split() == ["EBUSY", "EBUSY", "EBUSY", "ok"]


def test_any_replacement_of_a_denied_file_ends_the_job(alice, app):
    """A new mount would not reach the inner namespaces."""
    profile = write_profile(write=["."], deny=["svc/.env"], syscalls=NESTS)
    command = [SANDLOCK, "run", "-p", profile, "--", "sh", "-c", "echo; read _"]
    with alice.popen(*command, cwd=app, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        alice.write(app / "next").rename(app / "svc/.env")
        assert job.wait(scaled(10)) == 125


def test_it_is_refused_by_name_where_it_cannot_be_held(alice):
    profile = write_profile(syscalls=NESTS)
    for user, command in (
        (ROOT, ["run", "-p"]),
        (alice, ["convert"]),
        (alice, ["run", "--isolation=landlock", "-p"]),
    ):
        errors = user.sandlock(*command, profile, "--", "true").stderr
        assert "syscalls.extra_allow: namespaces cannot be allowed" in errors
