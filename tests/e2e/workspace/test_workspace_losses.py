"""A commit loses nothing: of the host's, of the job's, or of another job's."""

import contextlib
import fcntl
import json
import mmap
import os
import shlex
import signal
import sqlite3
import struct
import subprocess
import time
from pathlib import Path

import pytest
from file_operations import describe

from harness import SANDLOCK, kernel, root_only, rootless_only, wait_until
from harness.jobs import PYTHON, installed, job, workspaces
from harness.leaks import processes
from harness.workdirs import KEEP, STORE, Project, finish, kill, make_project

CONFLICT = "changed on the host meanwhile"
RENAMES = "?renameat,renameat2"


@pytest.fixture
def project(user):
    return make_project(user)


@pytest.fixture
def plain(user):
    """With a name that flags can hold."""
    project = make_project(user)
    return Project(user, project.path.rename(user.home / "plain"))


def python(code):
    return shlex.join([PYTHON, "-Ic", code])


def in_memory():
    if not kernel.is_at_least(6, 6):
        pytest.skip("limits.disk needs Linux 6.6")
    return ["--max-disk", "10M"]


def states(user):
    return [state for state, _ in workspaces(user).values()]


def let_helpers_catch_up():
    def is_asleep(pid):
        return "\nState:\tS" in Path(f"/proc/{pid}/status").read_text()

    wait_until(lambda: all(map(is_asleep, processes())), "the job's processes to sleep")


def commit_with_fault(project, fault):
    [name] = workspaces(project.user)
    strace = [installed("strace"), "-e", f"trace={RENAMES}", "-e", f"inject={RENAMES}:{fault}"]
    return project.user.popen(*strace, SANDLOCK, "workspace", "commit", name)


def test_a_job_that_reads_an_open_database_loses_none_of_its_rows(project):
    path = project.path / "db"
    with contextlib.closing(sqlite3.connect(project.user.write(path), isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES (0)")
        query = "import sqlite3; print(*sqlite3.connect('db').execute('SELECT count(*) FROM t'))"
        result = project.run(python(query))
        db.executemany("INSERT INTO t VALUES (?)", [(n,) for n in range(100)])
        assert project.user.run("sh", "-c", python(query), cwd=project.path).stdout == "(101,)\n"
    assert result.check(125).stdout == "(1,)\n"
    assert "open for writing or locked" in result.stderr


@pytest.mark.parametrize(
    "script", [": >>file", "chmod 600 file", "touch -d 2001-01-01 file", "sed -i s/x/y/ file"]
)
def test_a_file_whose_content_did_not_change_is_not_replaced(project, script):
    with open(project.path / "file", "a") as log:
        seen = project.run(f"{script}; stat -c '%a %y' file").check().stdout
        assert project.user.run("stat", "-c", "%a %y", project.path / "file").stdout == seen
        log.write("host\n")
    assert project.text("file") == "old\nhost\n"


def test_a_file_that_was_only_opened_is_no_change(project):
    project.on_host("ln file ../outside")
    assert project.run(": >>file; : >>other", *KEEP).check().stderr == ""
    assert workspaces(project.user) == {}


@contextlib.contextmanager
def in_use(path, how):
    with open(path, "r+b" if how in ("open", "mapped") else "rb") as file:
        if how == "mapped":
            with mmap.mmap(file.fileno(), 0):
                file.close()
                yield
            return
        if how != "open":
            getattr(fcntl, how)(file, fcntl.LOCK_SH)
        yield


@pytest.mark.parametrize("script", ["echo job >folder/inner", "rm -r folder", "mv folder moved"])
def test_a_file_that_the_host_is_using_is_a_conflict_until_it_is_closed(project, script):
    before = describe(project.path)
    with in_use(project.path / "folder/inner", "open"):
        errors = project.run(f"{script}; echo job >file").check(125).stderr
    assert "folder/inner open for writing" in errors
    for how in ("mapped", "flock", "lockf"):
        with in_use(project.path / "folder/inner", how):
            assert "folder/inner open for writing" in project.workspace("commit").check(1).stderr
    assert describe(project.path) == before
    with open(project.path / "folder/inner"):  # a reader loses nothing
        project.workspace("commit").check()
    assert project.text("file") == "job\n"


@pytest.mark.parametrize("script", [":", "echo job >secrets/note"])
def test_a_placeholder_is_never_a_change(plain, script):
    plain.user.write("secrets/key", "precious\n")
    plain.user.write("secrets/other", "precious\n")
    child = plain.start(script, "--fs-deny", plain.path / "secrets/key")
    plain.on_host("mv ../secrets .; touch secrets/new")
    finish(child, 0)
    assert plain.text("secrets/key") == plain.text("secrets/other") == "precious\n"
    assert (plain.path / "secrets/note").exists() == (script != ":")


@pytest.mark.parametrize("on_host", [":", "chmod 700 . folder", "rm -r folder", "touch folder/key"])
def test_the_folders_above_a_placeholder_are_no_change_either(plain, on_host):
    child = plain.start(":", "--fs-deny", plain.path / "folder/key")
    plain.on_host(on_host)
    hosts = plain.user.run("find", plain.path, "-printf", "%p %m %T@ %C@\n").stdout
    finish(child, 0)
    assert plain.user.run("find", plain.path, "-printf", "%p %m %T@ %C@\n").stdout == hosts


@pytest.mark.parametrize("flags", [[], KEEP], ids=["at once", "kept"])
def test_two_jobs_that_make_one_folder_both_keep_their_files(project, flags):
    first = project.start("mkdir -p out/deep; echo 1 >out/one; echo 1 >out/deep/one")
    second = project.start("mkdir -p out/deep; echo 2 >out/two; echo 2 >out/deep/two", *flags)
    for child in (second, first) if flags else (first, second):
        finish(child, 0)
    if flags:
        project.workspace("commit").check()
    expected = [".", "deep", "deep/one", "deep/two", "one", "two"]
    assert sorted(describe(project.path / "out")) == expected


def test_a_folder_that_the_job_makes_joins_an_older_one_that_the_host_moves_in(project):
    project.user.write("out/deep/one", "1\n")
    child = project.start("mkdir -p out/deep; echo 2 >out/deep/two")
    project.on_host("mv ../out .")
    finish(child, 0)
    assert sorted(os.listdir(project.path / "out/deep")) == ["one", "two"]


UNSEEN = {
    "a removed folder": ("rm -r folder", "echo precious >folder/key"),
    "a folder made anew": ("rm -r folder; mkdir folder", "mv ../spare/key folder"),
    "a renamed folder": ("mv folder moved", "mv ../spare/key folder"),
    "a swapped folder": ("rm -r folder", "rm -r folder; mv ../spare folder; touch folder/x"),
    "a folder for a file": ("rm file", "rm file; mv ../spare file; touch file/x"),
}


@pytest.mark.parametrize("flags", [[], KEEP], ids=["at once", "kept"])
@pytest.mark.parametrize("case", UNSEEN)
def test_not_even_force_deletes_what_the_job_never_saw(project, case, flags):
    in_job, on_host = UNSEEN[case]
    project.user.write("spare/key", "precious\n")
    child = project.start(f"{in_job}; echo job >other", *flags)
    if flags:
        finish(child, 0)
    project.on_host(on_host)
    [key] = project.path.glob("*/key")
    if not flags:
        assert CONFLICT in finish(child, 125)
    project.workspace("commit", "--force").check()
    assert (key.read_text(), project.text("other")) == ("precious\n", "job\n")


@pytest.mark.parametrize(
    ("in_job", "on_host", "key"),
    [
        ("echo job >new", "mkdir new", "new/key"),
        ("echo job >folder/new", "rm -r folder", "folder"),
    ],
)
def test_force_puts_nothing_in_the_place_of_files_that_the_job_never_saw(
    project, in_job, on_host, key
):
    project.run(in_job, *KEEP).check()
    project.on_host(f"{on_host}; echo precious >{key}")
    assert "move those away" in project.workspace("commit", "--force").check(1).stderr
    project.on_host(f"mv {key} key")
    project.workspace("commit", "--force").check()
    assert (project.text(in_job.split(">")[1]), project.text("key")) == ("job\n", "precious\n")


@pytest.mark.parametrize("first", ["echo job >>folder/inner", "cat folder/inner >/dev/null"])
def test_a_folder_swapped_for_an_older_one_and_added_to_is_a_conflict(project, first):
    project.user.write("spare/inner", "precious\n")
    child = project.start(first, then="echo job >>folder/inner")
    project.on_host("mv folder aside; mv ../spare folder; touch folder/new")
    assert CONFLICT in finish(child, 125)
    assert project.text("folder/inner") == "precious\n"


def test_the_hosts_work_in_the_same_folders_is_no_conflict(project):
    project.on_host(
        "mkdir -p a/b/c; for f in a/b/c/one a/b/c/two a/b/c/three; do echo old >$f; done"
    )
    child = project.start(
        ":", then="sed -i s/old/job/ a/b/c/one; echo job >a/b/c/new; mv file moved"
    )
    project.on_host("touch x a/x a/b/x; sed -i s/old/host/ a/b/c/two; rm other")
    finish(child, 0)
    texts = [project.text(f"a/b/c/{name}") for name in ("one", "two", "three", "new")]
    assert texts == ["job\n", "host\n", "old\n", "job\n"]


@rootless_only
def test_without_inotify_doubt_counts_as_a_conflict(project):
    used_up = [installed("strace"), "-o", os.devnull, "-e", "inject=inotify_init1:error=EMFILE"]
    command = project.command("sed -i s/o/0/ file; echo paused; read -r line")
    project.user.run(*used_up, *command, input="\n").check()
    child = project.user.popen(*used_up, *command, stdin=subprocess.PIPE)
    assert child.stdout.readline() == "paused\n", child.stderr.read()
    project.on_host("rm file")
    assert CONFLICT in finish(child, 125)


@pytest.mark.parametrize("path", ["file", "folder/inner"])
@pytest.mark.parametrize("edit", ["sed -i s/old/job/ $f", "rm $f; echo job >$f", "echo job >>$f"])
def test_a_file_that_the_job_edits_and_the_host_removes_is_a_conflict(project, edit, path):
    project.on_host(f"ln {path} twin")  # so that a rootless overlay notes no origin
    child = project.start(f"f={path}; {edit}")
    let_helpers_catch_up()
    project.on_host(f"rm {path}")
    assert CONFLICT in finish(child, 125)
    assert not (project.path / path).exists()


def test_a_removal_after_the_launcher_was_killed_is_a_conflict_too(project):
    kill(project.start("sed -i s/old/job/ file", "--on-error", "keep"))
    project.on_host("rm file")
    assert CONFLICT in project.workspace("commit").check(1).stderr


def test_a_change_after_the_clock_was_set_back_is_a_conflict(project):
    """The machine's clock stays, and the record says what one that was an hour ahead would have."""
    kill(project.start("echo job >file", "--on-error", "keep"))
    [path] = project.user.home.glob(f"{STORE}/workspaces/*/record.json")
    record = json.loads(path.read_text())
    times = record.keys() & {"started", "prepared", "booted"}
    path.write_text(json.dumps(record | {key: record[key] + 3600 * 10**9 for key in times}))
    project.on_host("echo host >file")
    assert CONFLICT in project.workspace("commit").check(1).stderr


@pytest.mark.parametrize("memory", [False, True], ids=["disk", "memory"])
@pytest.mark.parametrize("script", ["echo job >folder/new", "echo job >folder/new; mv folder made"])
def test_a_folder_that_the_host_removes_takes_none_of_the_results_along(project, script, memory):
    child = project.start(f"{script}; echo job >file", *(in_memory() if memory else []))
    project.on_host("rm -r folder")
    if "mv" in script and not project.user.is_root:  # there, mv copied the folder
        finish(child, 0)
    else:
        assert CONFLICT in finish(child, 125)
        assert states(project.user) == ["kept"]
        project.workspace("commit", "--force").check()
    assert project.text("file") == next(project.path.glob("*/new")).read_text() == "job\n"


@pytest.mark.parametrize("what", ["attribute", "content of a linked file"])
def test_the_hosts_quiet_changes_to_a_kept_workspace_are_conflicts(project, what):
    project.on_host("ln file ../outside")
    project.run("echo job >file; chmod 700 folder", *KEEP).check()
    if what == "attribute":
        os.setxattr(project.path / "folder", "user.note", b"host")
    else:
        project.on_host("touch -r file ../time; echo OLD >file; touch -r ../time file")
    assert CONFLICT in project.workspace("commit").check(1).stderr


@pytest.mark.parametrize("on_host", ["echo host >>other", "echo host >new; mv new other"])
def test_a_write_just_before_the_replacement_is_kept(project, on_host):
    project.run("echo job >file; echo job >other", *KEEP).check()
    child = commit_with_fault(project, "delay_enter=1s:when=2")
    seen = ""
    while '"other"' not in seen:
        seen += os.read(child.stderr.fileno(), 4096).decode() or pytest.fail(seen)
    project.on_host(on_host)
    child.communicate()
    assert project.text("other").endswith("host\n")


@pytest.fixture
def small_disk(user, tmp_path):
    """An ext4 of its own, where folders take room."""
    image, path = tmp_path / "disk", user.mkdir("small")
    subprocess.run([installed("mkfs.ext4"), "-q", "-m0", "-b4096", image, "16M"], check=True)
    subprocess.run(["mount", "-o", "loop", image, path], check=True)
    project = Project(user, user.mkdir(user.own(path) / "app"))
    project.on_host("echo old >file; echo old >other")
    yield project
    kernel.unmount(path)


def test_a_disk_without_room_for_the_folders_changes_nothing(small_disk):
    project, filler = small_disk, small_disk.path.parent / "filler"
    room = os.statvfs(project.path)
    with open(filler, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, room.f_bavail * room.f_frsize - 100_000)
    before = describe(project.path)
    script = "echo new >file; mv other renamed; mkdir $(seq -f m%g 500)"
    assert "No space left" in project.run(script).check(125).stderr
    assert describe(project.path) == before
    assert states(project.user) == ["kept"]
    filler.unlink()
    project.workspace("commit").check()
    assert (len(project.names()), project.text("file")) == (502, "new\n")


def test_a_new_folder_is_taken_back_on_a_disk_that_has_filled_up(small_disk):
    project, filler = small_disk, small_disk.path.parent / "filler"
    project.run("mkdir -p made/inner; touch $(seq -f made/inner/%g 1000) next", *KEEP).check()
    before = describe(project.path, times=False)
    child = commit_with_fault(project, "error=ENOSPC:delay_enter=2s:when=2")
    wait_until((project.path / "made").exists, "the first rename")
    with open(filler, "wb", buffering=0) as file, pytest.raises(OSError, match="No space left"):
        while True:
            file.write(bytes(4096))
    errors = child.communicate()[1]
    assert "change ./next: No space left" in errors and "half committed" not in errors
    assert (describe(project.path, times=False), states(project.user)) == (before, ["kept"])
    filler.unlink()
    project.workspace("commit").check()
    assert len(os.listdir(project.path / "made/inner")) == 1000


@pytest.mark.parametrize("on_host", ["echo host >>made/inner/a", "echo host >made/inner/new"])
def test_what_the_host_writes_in_a_new_folder_is_not_taken_back(project, on_host):
    project.run("mkdir -p made/inner; touch made/inner/a made/inner/b next", *KEEP).check()
    child = commit_with_fault(project, "error=ENOSPC:delay_enter=1s:when=2")
    wait_until((project.path / "made").exists, "the first rename")
    project.on_host(on_host)
    assert "half committed" in child.communicate()[1]
    assert [path.read_text() for path in project.path.glob("made/inner/*")] == ["host\n"]


@pytest.mark.parametrize("inode_size, status", [(256, 0), (128, 125)])
def test_only_a_disk_that_counts_whole_seconds_doubts_the_second_of_the_start(
    user, tmp_path, inode_size, status
):
    """A coarse clock can date a folder on the second, on any disk."""
    image, path = tmp_path / "disk", user.mkdir("small")
    subprocess.run([installed("mkfs.ext4"), "-q", f"-I{inode_size}", image, "16M"], check=True)
    steps = ["mkdir app", "write /dev/null app/file", "sif app/file mode 0100644"]
    for name in ("app", "app/file"):
        steps += [f"sif {name} uid {user.uid}", f"sif {name} gid {user.gid}"]
    subprocess.run(["debugfs", "-wf-", image], input="\n".join(steps), text=True, check=True)
    subprocess.run(["mount", "-o", "loop,noatime", image, path], check=True)
    project = Project(user, path / "app")
    assert project.path.stat().st_ctime_ns % 10**9 == 0
    time.sleep(1.02 - time.time() % 1)
    second = int(time.time())
    (project.path / "file").write_text("old\n")
    result = project.run("echo new >file")
    kernel.unmount(path)
    if status and int(time.time()) != second:
        pytest.skip("the job did not start within the second")
    result.check(status)


def test_a_commit_that_fails_at_any_rename_is_taken_back(project):
    project.run("echo new >file; rm other; mkdir made; echo new >made/file", *KEEP).check()
    before = describe(project.path)
    for count in (1, 2):
        child = commit_with_fault(project, f"error=ENOSPC:when={count}")
        assert "No space left" in child.communicate()[1]
        assert (describe(project.path), states(project.user)) == (before, ["kept"])
    project.workspace("commit").check()
    assert project.names() == ["file", "folder", "made"]


def test_a_commit_needs_no_flags_of_rename(project):
    project.run("echo new >file; rm other; mkdir made", *KEEP).check()
    [name] = workspaces(project.user)
    if os.uname().machine != "x86_64":
        pytest.skip("only x86-64 has a system call of its own for a plain rename")
    as_nfs = [installed("strace"), "-e", "inject=renameat2:error=EINVAL"]
    project.user.run(*as_nfs, SANDLOCK, "workspace", "commit", name).check()
    assert (project.names(), project.text("file")) == (["file", "folder", "made"], "new\n")


def test_a_workdir_that_is_half_committed_is_refused(project):
    user = project.user
    project.run("echo 1 >file; echo 1 >other", *KEEP).check()
    running = project.start("echo 2 >folder/inner")
    [name] = (name for name, (state, _) in workspaces(user).items() if state == "kept")
    strace = [installed("strace"), "-e", f"inject={RENAMES}:signal=KILL:when=2"]
    user.run(*strace, SANDLOCK, "workspace", "commit", name).check(-signal.SIGKILL)

    for workdir in (project.path, project.path / "folder", user.home):
        errors = Project(user, workdir).run("echo ran").check(125).stderr
        assert f"half committed; finish that with `sandlock-oci workspace commit {name}`" in errors
    assert "half committed" in finish(running, 125)
    Project(user, user.mkdir("elsewhere")).run("true").check()
    user.sandlock("workspace", "commit", name).check()
    project.workspace("commit").check()
    assert project.run("cat file other folder/inner").check().stdout == "1\n1\n2\n"


def test_keep_holds_for_a_failure_too_unless_on_error_is_given(project):
    project.run("echo new >file; exit 1", *KEEP, "--on-error", "abort").check(1)
    assert states(project.user) == []
    project.run("echo new >file; exit 1", *KEEP).check(1)
    assert states(project.user) == ["kept"]


@rootless_only
@pytest.mark.parametrize("flag", ["--on-error=abort", "--on-error=keep", "--max-disk=1G"])
def test_a_key_that_protects_only_a_workdir_is_refused_without_one(user, flag):
    touch = ["touch", user.home / "made"]
    errors = user.run(*job(*touch, flags=["-w", user.home, flag])).check(125).stderr
    assert f"{flag.split('=')[0]}: without config.workdir" in errors
    assert not (user.home / "made").exists()
    user.run(*job(*touch, flags=["-w", user.home, "--on-error=commit"])).check()


def share_with(folder, other):
    """Gives it an access list and a default one, with an entry for that user."""
    entries = [(0x01, 7, -1), (0x02, 6, other.uid), (0x04, 5, -1), (0x10, 7, -1), (0x20, 5, -1)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    for kind in ("access", "default"):
        os.setxattr(folder, f"system.posix_acl_{kind}", value)


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize("shared", [".", "folder"])
def test_new_files_inherit_an_access_list_that_names_another_user(project, bob, shared, elsewhere):
    user, flags = project.user, []
    if elsewhere:  # on another mount, so that files are copied and not linked
        kernel.bind(user.mkdir("storage"), user.home / "storage")
        flags = ["--fs-storage", user.home / "storage"]
    bare = Project(user, user.home / "bare")
    user.run("cp", "-a", project.path, bare.path).check()
    for each in (project, bare):
        share_with(each.path / shared, bob)
    script = f"cd {shared}; echo new >new; mkdir -p a/b; echo new >a/b/c; chmod 750 . a"
    project.run(script, *flags).check()
    bare.on_host(script)
    assert describe(project.path, times=False) == describe(bare.path, times=False)


@rootless_only
def test_new_files_inherit_another_group_of_the_users(project):
    os.chown(project.path, -1, 7)
    project.path.chmod(0o2775)
    command = project.command("echo new >new; mkdir -p a/b; echo new >a/b/c; chmod 555 a/b")
    assert "would not inherit its group" in project.user.run(*command).check(125).stderr
    project.user.run(*command, extra_groups=[7]).check()
    assert {(project.path / name).stat().st_gid for name in ("new", "a", "a/b", "a/b/c")} == {7}
    assert (project.path / "a/b").stat().st_mode & 0o777 == 0o555


@rootless_only
def test_another_users_files_can_be_replaced_by_equal_ones(project, root):
    root.write(project.path / "roots", "same\n")
    root.mkdir(project.path / "empty")
    result = project.run("sed -i s/x/y/ roots 2>/dev/null; rmdir empty; mkdir empty")
    assert "empty is not yours to change" in result.check().stderr
    assert (project.path / "roots").stat().st_uid == project.user.uid


@rootless_only
def test_an_access_list_that_memory_cannot_hold_is_refused(project, bob):
    share_with(project.path, bob)
    assert "default access list" in project.run("touch new", *in_memory()).check(125).stderr


@root_only
def test_a_file_with_40000_names_is_committed(project):
    project.run(python("import os\nfor n in range(40000): os.link('file', f'folder/{n}')")).check()
    assert (project.path / "file").stat().st_nlink == 40001
    assert (project.path / "file").samefile(project.path / "folder/39999")


@pytest.mark.parametrize(
    "script",
    [
        "touch -d 2001-01-01 . folder",
        "touch -d 2099-01-01 . folder",
        "touch folder",
        "touch new folder/new; mkdir made; touch -d 2001-01-01 . folder made",
        "echo new >>file; echo new >>folder/inner",
    ],
)
def test_folders_get_the_times_that_the_job_left(project, script):
    times = "find . -type d -printf '%p %T@\\n' | sort"
    seen = project.run(f"{script}; {times}").check().stdout
    assert project.user.run("sh", "-c", times, cwd=project.path).stdout == seen


def test_a_listing_of_its_changes_stops_no_commit(project):
    project.run("for n in $(seq 3000); do : >a-name-that-is-long-enough-$n; done", *KEEP).check()
    [name] = workspaces(project.user)
    with project.user.popen(SANDLOCK, "workspace", "list", name) as pager:
        pager.stdout.read(1)  # the rest does not fit into the pipe
        project.workspace("commit").check()
        assert len(pager.stdout.readlines()) == 3000


@pytest.mark.parametrize("flags", [[], ["--max-disk", "10M"]], ids=["on-disk", "in-memory"])
@pytest.mark.parametrize("change", ["echo new >>", "rm", "sed -i s/old/new/"])
def test_the_hosts_work_in_the_folders_above_a_change_is_no_conflict(user, change, flags):
    top = user.mkdir("project")
    for name in "AB":
        user.write(top / "src/main/java/app" / name, "old\n")
    if user.run(*job("true", flags=["--workdir", top, *flags])).returncode:
        pytest.skip("limits.disk needs Linux 6.6")
    script = f"echo; read _; {change} src/main/java/app/A"
    command = job("sh", "-c", script, flags=["--workdir", top, "--cwd", top, *flags])
    with user.popen(*command, stdin=subprocess.PIPE) as running:
        running.stdout.readline()
        user.run("touch", "src/x", "src/main/y", cwd=top).check()
        assert running.communicate("\n")[1] == "" and running.returncode == 0
    left = user.run("cat", "A", cwd=top / "src/main/java/app").stdout
    assert left == {"e": "old\nnew\n", "r": "", "s": "new\n"}[change[0]]
