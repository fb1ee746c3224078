"""What one build stores, the next one opens; what a later one stores is left alone."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path
from string import Template

import pytest
from file_operations import describe

from harness import (
    INSTALLED,
    SANDLOCK,
    SCRATCH,
    SOURCE,
    Runtime,
    assert_no_leaks,
    probe,
    root_only,
    rootless_only,
    wait_until,
)
from harness.entry_points import profile_text
from harness.jobs import installed, job, workspaces
from harness.leaks import processes
from harness.workdirs import finish, kill

WORKSPACES = ".local/state/sandlock-oci/workspaces"


def sample(name, version=1, **values):
    return Template((SOURCE / f"tests/fixtures/format{version}" / name).read_text()).substitute(
        values
    )


@pytest.fixture
def previous(user):
    """Another build, installed elsewhere: E2E_PREVIOUS, or else one that is linked differently."""
    prefix = SCRATCH / "previous"
    named = os.environ.get("E2E_PREVIOUS")
    helpers, build_files = "libexec/sandlock-oci", shutil.ignore_patterns(".*")
    shutil.copytree(Path(named or INSTALLED, helpers), prefix / helpers, ignore=build_files)
    (prefix / "bin").mkdir()
    runtime = Runtime("sandlock", user)
    runtime.path = prefix / "bin/sandlock-oci"
    shutil.copy(Path(named, "bin/sandlock-oci") if named else probe("one_wall"), runtime.path)
    assert runtime.path.read_bytes() != SANDLOCK.read_bytes()
    return runtime


@pytest.fixture(params=["replaced", "removed"])
def upgrade(request, previous, ours):
    """Makes `ours` the only build there is: in the place of `previous`, or at its own path."""

    def replace():
        prefix = previous.path.parents[1]
        for file in [path for path in prefix.rglob("*") if path.is_file()]:
            draft = shutil.copy(INSTALLED / file.relative_to(prefix), f"{file}.new")
            os.rename(draft, file)
        ours.path = previous.path

    return replace if request.param == "replaced" else lambda: shutil.rmtree(SCRATCH / "previous")


@pytest.fixture
def confined(bundle):
    """A bundle whose profile shows it /bin, and not its /secret."""
    profile = profile_text(read=["/bin"], limits={"open_files": 77})
    Path("/etc/sandlock/profiles/sample.toml").write_text(profile)
    bundle.user.write(bundle.rootfs / "secret")
    bundle.config["annotations"] = {"io.sandlock.profile": "sample"}
    return bundle.shell("echo started; exec sleep 600")


def assert_is_entered_and_confined(runtime, name):
    script = "ulimit -n; ls /bin/sh /secret; unshare -U true"
    result = runtime("exec", name, "sh", "-c", script).check(1)
    assert result.stdout == "77\n/bin/sh\n"
    assert "Operation not permitted" in result.stderr


def test_the_next_build_lists_enters_and_deletes_a_container(previous, upgrade, ours, confined):
    pid = previous.start(confined)
    before = previous("inspect", confined.id).check().stdout
    upgrade()

    [listed] = json.loads(ours("list", "--format=json").check().stdout)
    assert (listed["id"], listed["status"], listed["pid"]) == (confined.id, "running", pid)
    assert ours("inspect", confined.id).check().stdout == before
    assert_is_entered_and_confined(ours, confined.id)
    ours("delete", "--force", confined.id).check()
    assert_no_leaks()


def test_the_next_build_starts_a_created_container(previous, upgrade, ours, confined):
    previous.create(confined).check()
    upgrade()
    ours("start", confined.id).check()
    wait_until(lambda: ours.output(confined) == "started\n", "the program's output")
    ours("delete", "--force", confined.id).check()
    assert_no_leaks()


BEFORE = "mkdir -p d/e m; for f in d/e/f m/n t x h; do echo old $f >$f; done"
WORK = """mv m moved; rm -r d; echo new >d; rm t; mkdir -p t/s; echo new >t/u; ln t/u v
          echo new >>x; ln -s x l; rm h"""


def leave_workspace(previous, workdir, state):
    """Has the previous build do WORK there, and stop in that state."""
    user, flags = previous.user, ["--workdir", workdir, "--cwd", workdir, "--on-error=keep"]
    script = f"{WORK}; echo done; read -r line || :"
    command = [previous.path, *job("sh", "-ec", script, flags=[*flags, "--on-exit=keep"])[1:]]
    child = user.popen(*command, stdin=subprocess.PIPE)
    assert child.stdout.readline() == "done\n", child.stderr.read()
    if state == "interrupted":
        kill(child)
    else:
        finish(child, 0)
    [name] = workspaces(user)
    if state == "half-committed":
        calls = "?renameat,renameat2"
        strace = [installed("strace"), "-e", f"inject={calls}:signal=KILL:when=5"]
        user.run(*strace, previous.path, "workspace", "commit", name).check(-signal.SIGKILL)
    return name


@pytest.mark.parametrize("action", ["commit", "drop"])
@pytest.mark.parametrize("state", ["kept", "interrupted", "half-committed"])
def test_the_next_build_lists_commits_and_drops_a_workspace(previous, user, state, action):
    workdir, bare = user.mkdir("app"), user.mkdir("bare")
    user.run("sh", "-ec", BEFORE, cwd=workdir).check()
    user.run("sh", "-ec", f"{BEFORE}; {WORK}", cwd=bare).check()
    before = describe(workdir)
    name = leave_workspace(previous, workdir, state)
    listed = previous("workspace", "list", name).check().stdout
    shutil.rmtree(SCRATCH / "previous")

    assert workspaces(user) == {name: (state, str(workdir))}
    assert user.sandlock("workspace", "list", name).check().stdout == listed
    force = ["--force"] if (state, action) == ("half-committed", "drop") else []
    user.sandlock("workspace", action, *force, name).check()
    assert workspaces(user) == {}
    if action == "commit":
        assert describe(workdir, times=False) == describe(bare, times=False)
    elif not force:
        assert describe(workdir) == before
    assert not list(workdir.glob(".sandlock-*"))


@root_only
def test_a_container_of_format_1_opens_whole(ours, confined):
    """The sample takes the place of a living container's record."""
    confined.linux["resources"] = {"pids": {"limit": 50}}
    pid = ours.start(confined)
    record = Path("/run/sandlock-oci", confined.id, "record")
    cgroup = json.loads(record.read_text().splitlines()[1].removeprefix("plan "))["cgroup"]
    member = cgroup["members"][0]
    text = sample(
        "container-record",
        id=confined.id,
        bundle=confined.path,
        pid=pid,
        boot=Path("/proc/sys/kernel/random/boot_id").read_text().strip(),
        start=Path(f"/proc/{pid}/stat").read_text().split()[21],
        unified=json.dumps(cgroup["unified"]),
        **member,
    )
    record.write_text(text)

    plan = json.loads(text.splitlines()[1].removeprefix("plan "))
    shown = {
        key: plan[key] for key in ("id", "bundle", "rootfs", "created", "owner", "annotations")
    }
    assert ours.state(confined).items() >= (shown | {"status": "running", "pid": pid}).items()
    assert "open_files = 77" in ours("inspect", "--toml", confined.id).check().stdout
    assert json.loads(ours("ps", "--format=json", confined.id).check().stdout) == [pid]
    assert "MADE_BY=0.1.0" in ours("exec", confined.id, "env").check().stdout
    assert_is_entered_and_confined(ours, confined.id)

    ours("delete", "--force", confined.id).check()
    assert Path("/tmp/poststop").exists()
    assert not Path(member["hierarchy"] + member["path"]).exists()
    assert not record.parent.exists()


@pytest.fixture(params=[1, 2], ids="format {}".format)
def kept_sample(request, user):
    """The folder of the sample workspace, whose workdir is ~/app."""
    file, inner = (user.write(f"app/{name}", "old\n") for name in ("file", "folder/inner"))
    facts = {"workdir": file.parent, "inode": file.parent.stat().st_ino}
    facts |= {"folder": inner.parent.stat().st_ino, "version": request.param}
    for path in (file, inner):
        os.utime(path, (1700000000.5, 1700000000.5))
        facts |= {path.name: path.stat().st_ino, f"{path.name}_ctime": path.stat().st_ctime_ns}

    folder = user.mkdir(f"{WORKSPACES}/5f2e0e7c")
    changes = sample("workspace-changes", **facts).replace("|", "\0").replace("\n", "\0")
    user.write(folder / "changes", changes, 0o600)
    user.write(folder / "record.json", sample("workspace-record.json", **facts), 0o600)
    user.write(folder / "wanted", "", 0o600)
    user.write(folder / "data/files/file", "new\n")
    user.write(folder / "data/files/made/file", "deep\n")
    user.symlink(folder / "data/files/link", "file")
    for private in (folder / "data", folder, *folder.parents[:2]):
        private.chmod(0o700)
    return folder


@rootless_only
def test_a_workspace_of_each_format_opens_whole(user, kept_sample):
    app, name = user.home / "app", kept_sample.name
    row = user.sandlock("workspace", "list").check().stdout.splitlines()[1]
    assert row.split() == [name, "kept", "2027-01-02T05:04:40Z", str(app)]
    assert user.sandlock("workspace", "list", name).check().stdout.splitlines() == [
        "modified file",
        "deleted  folder/",
        "deleted  folder/inner",
        "added    link",
        "added    made/",
        "added    made/file",
    ]
    saved = describe(kept_sample / "data/files", times=False)
    user.sandlock("workspace", "commit", name).check()
    assert describe(app, times=False) == saved
    assert workspaces(user) == {}


@rootless_only
@pytest.mark.parametrize("wanted", [True, False])
def test_a_workspace_of_a_later_format_is_refused_by_name_and_left_whole(user, kept_sample, wanted):
    (kept_sample / "record.json").write_text('{"version": 3, "workdir": ["a new shape"]}')
    if not wanted:  # in a known format, the next job would clear it
        (kept_sample / "wanted").unlink()
    before = describe(kept_sample), describe(user.home / "app")

    user.run(*job("true", flags=["--workdir", user.mkdir("other")])).check()
    assert "format 3" in user.sandlock("workspace", "list").check().stderr
    for words in (["list"], ["commit"], ["commit", "--force"], ["drop"], ["drop", "--force"]):
        assert "format 3" in user.sandlock("workspace", *words, kept_sample.name).check(1).stderr
    assert (describe(kept_sample), describe(user.home / "app")) == before


@root_only
@pytest.mark.parametrize("of_a_job", [True, False])
def test_a_container_of_a_later_format_is_refused_by_name_and_left_whole(ours, bundle, of_a_job):
    pid = ours.start(bundle.shell("exec sleep 600"))
    record = Path("/run/sandlock-oci", bundle.id, "record")
    known = record.read_text()
    record.write_text(known.replace("format 1", "format 2"))
    if of_a_job:  # in format 1, the next job would clear it
        record.parent.chmod(0o1700)
    before = record.read_text(), sorted(record.parent.iterdir())

    ours.user.run(*job("true")).check()
    assert "format 2" in ours("list").check().stderr
    for command in ("state", "start", "kill", "pause", "ps", "inspect", "delete", "delete --force"):
        assert "format 2" in ours(*command.split(), bundle.id).check(1).stderr
    assert "format 2" in ours("exec", bundle.id, "true").check(255).stderr
    assert "already exists" in ours.create(bundle).check(1).stderr
    assert (record.read_text(), sorted(record.parent.iterdir())) == before
    assert pid in processes()

    record.write_text(known)
    ours("delete", "--force", bundle.id).check()
    assert_no_leaks()
