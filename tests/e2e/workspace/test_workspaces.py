"""The copy-on-write workdir: the fates of changes, the host's changes, and what stays denied."""

import fcntl
import json
import os
import shlex
import subprocess
import time

import pytest
from file_operations import describe

from harness import (
    SANDLOCK,
    Bundle,
    assert_no_leaks,
    kernel,
    probe,
    root_only,
    rootless_only,
    scaled,
)
from harness.entry_points import write_profile
from harness.jobs import PYTHON, job, workspaces
from harness.network import OTHER, REGISTRY, reach, small_internet
from harness.users import user_namespace
from harness.workdirs import KEEP, STORE, Project, finish, kill, make_project


@pytest.fixture
def project(user):
    return make_project(user)


CHANGES = "echo new >file; rm -r folder; mkdir made; ln -s file link"
LISTED = "modified file\ndeleted  folder/\ndeleted  folder/inner\nadded    link\nadded    made/\n"


def test_changes_reach_the_folder_only_when_the_job_succeeds(project):
    before = describe(project.path)
    child = project.start(CHANGES)
    assert describe(project.path) == before
    assert finish(child, 0) == ""
    assert project.names() == ["file", "link", "made", "other"]
    assert project.text("link") == "new\n"
    assert workspaces(project.user) == {}
    assert_no_leaks()


@root_only
def test_the_root_of_a_system_container_can_replace_a_folder(project):
    command = project.command("rm -r folder; mkdir folder; echo new >file")
    with user_namespace(project.user, "0 0 1\n1 1 65535\n") as enter:
        project.user.run(*enter, *command).check()
    assert project.text("file") == "new\n" and os.listdir(project.path / "folder") == []
    assert os.listxattr(project.path / "file") == os.listxattr(project.path / "folder") == []


@pytest.mark.parametrize(
    ("ending", "flags", "status"),
    [
        ("exit 3", [], 3),
        ("sleep 600", ["-t", int(scaled(2))], 124),
        ("true", ["--on-exit", "abort"], 0),
    ],
)
def test_an_abort_lists_the_changes_and_leaves_the_folder_untouched(project, ending, flags, status):
    before = describe(project.path), project.path.stat().st_ctime_ns
    result = project.run(f"{CHANGES}; {ending}", "--fs-deny", project.path / ".env", *flags)
    listed = [line[2:] for line in result.check(status).stderr.splitlines() if line[:2] == "  "]
    assert listed == LISTED.splitlines()
    assert (describe(project.path), project.path.stat().st_ctime_ns) == before
    assert os.listdir(project.user.home / STORE / "workspaces") == []


def test_on_error_may_commit(project):
    project.run("echo new >file; exit 3", "--on-error", "commit").check(3)
    assert project.text("file") == "new\n"


@pytest.mark.parametrize(("action", "text"), [("commit", "new\n"), ("drop", "old\n")])
def test_a_kept_workspace_is_listed_and_then_committed_or_dropped(project, action, text):
    errors = project.run(CHANGES, *KEEP).check().stderr
    [(name, row)] = workspaces(project.user).items()
    assert name in errors and "modified file" in errors
    assert row == ("kept", str(project.path))
    assert project.text("file") == "old\n"

    kernel.mount("tmpfs", "/run", "mode=755")  # all that a reboot takes
    assert project.workspace("list").check().stdout == LISTED
    saved = project.user.home / STORE / "workspaces" / name / "data/files/file"
    assert saved.read_text() == "new\n"
    project.workspace(action).check()
    assert project.text("file") == text
    assert (
        "there is no workspace" in project.user.sandlock("workspace", action, name).check(1).stderr
    )


def test_a_job_that_changes_nothing_leaves_nothing_to_keep(project):
    assert project.run("cat file >/dev/null; touch a; rm a", *KEEP).check().stderr == ""
    assert workspaces(project.user) == {}


def test_a_workspace_of_another_format_is_neither_read_nor_cleared(project):
    kill(project.start("echo new >file"))
    [record] = project.user.home.glob(f"{STORE}/workspaces/*/record.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 3}))
    project.run("true").check()
    for action in ("commit", "drop"):
        assert "format 3" in project.user.sandlock("workspace", action, record.parent.name).stderr
    assert record.exists()


@pytest.mark.parametrize("words", [[], ["commit"], ["nonsense", "1"], ["list", "--force"]])
@rootless_only
def test_a_wrong_workspace_command_is_a_usage_error(user, words):
    user.sandlock("workspace", *words).check(2)


def test_a_commit_waits_for_a_listing(project):
    project.run("echo new >file", *KEEP).check()
    [name] = workspaces(project.user)
    folder = os.open(project.user.home / STORE / "workspaces" / name, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_SH)  # as `workspace list` does for an instant
    child = project.user.popen(SANDLOCK, "workspace", "commit", name, stdin=subprocess.PIPE)
    time.sleep(0.5)
    os.close(folder)
    finish(child, 0)
    assert project.text("file") == "new\n"


def test_a_running_workspace_cannot_be_committed_or_dropped(project):
    child = project.start("echo new >file")
    assert [state for state, _ in workspaces(project.user).values()] == ["running"]
    for action in ("commit", "drop"):
        assert "running" in project.workspace(action).check(1).stderr
    project.run("true").check()
    finish(child, 0)
    assert project.text("file") == "new\n"


def test_a_killed_launcher_counts_as_a_failure(project):
    kill(project.start("echo lost >other"))
    deny = ["--fs-deny", project.path / "missing/.env"]
    kill(project.start("echo new >file", "--on-error", "keep", *deny))
    project.run("true").check()
    assert [state for state, _ in workspaces(project.user).values()] == ["interrupted"]
    assert project.workspace("list").check().stdout == "modified file\n"
    project.workspace("commit").check()
    assert (project.text("file"), project.text("other")) == ("new\n", "old\n")
    assert project.names() == ["file", "folder", "other"]


def test_after_a_restart_an_interrupted_workspace_is_checked_before_its_commit(project, tmp_path):
    kill(project.start("echo new >file", "--on-error", "keep"))
    (tmp_path / "boot_id").write_text("another boot\n")
    kernel.bind(tmp_path / "boot_id", "/proc/sys/kernel/random/boot_id")
    assert "may be incomplete; check them in" in project.workspace("commit").check(1).stderr
    assert project.text("file") == "old\n"
    project.workspace("commit").check()
    assert project.text("file") == "new\n"


CONFLICTS = {
    "both write": ("echo job >file", "echo host >file"),
    "the time is put back": ("echo job >file", "cp -p file t; echo OLD >file; touch -r t file"),
    "both add": ("echo job >new", "echo host >new"),
    "the job deletes": ("rm file", "echo host >>file"),
    "the host deletes": ("echo job >>file", "rm file"),
    "the host changes the mode": ("echo job >file", "chmod 600 file"),
    "the host adds to a deleted folder": ("rm -r folder", "echo host >folder/new"),
    "the host edits in a moved folder": ("mv folder moved", "echo host >folder/inner"),
    "the host swaps a folder": ("echo job >folder/inner", "mv folder aside; mv ../spare folder"),
    "the host leaves a link": ("echo job >folder/inner", "mv folder aside; ln -s ../spare folder"),
}


@pytest.mark.parametrize("moment", ["while it runs", "once it is kept"])
@pytest.mark.parametrize("case", CONFLICTS)
def test_no_change_of_the_host_is_overwritten(project, case, moment):
    in_job, on_host = CONFLICTS[case]
    spare = project.user.write("spare/inner", "spare\n")
    kept = moment == "once it is kept"
    child = project.start(f"{in_job}; echo job >other", *(KEEP if kept else []))
    if kept:
        finish(child, 0)
    project.on_host(on_host)
    hosts = describe(project.path)

    errors = project.workspace("commit").check(1).stderr if kept else finish(child, 125)
    assert "changed on the host meanwhile" in errors
    assert describe(project.path) == hosts

    project.workspace("commit", "--force").check()
    assert project.text("other") == "job\n"
    if ">" in in_job:
        assert project.text(in_job.split(">")[-1]).endswith("job\n")
    assert not spare.exists() or spare.read_text() == "spare\n"


def test_a_failed_commit_is_not_taken_for_a_job_inside_a_job(project):
    command = project.command("echo job > file; echo paused; read -r line")
    child = project.user.popen("setpriv", "--no-new-privs", *command, stdin=subprocess.PIPE)
    assert child.stdout.readline() == "paused\n", child.stderr.read()
    project.on_host("echo host > file")
    assert "inside another job" not in finish(child, 125)


def test_changes_to_different_files_all_stay(project):
    first = project.start("echo first >folder/first; echo first >file")
    second = project.start("echo second >folder/second; rm other")
    project.on_host("echo host >folder/inner; echo host >new")
    finish(first, 0)
    finish(second, 0)
    assert project.names() == ["file", "folder", "new"]
    texts = [project.text(f"folder/{name}") for name in ("first", "second", "inner")]
    assert texts == ["first\n", "second\n", "host\n"]


def test_a_folder_that_took_the_workdirs_place_gets_no_commit(project):
    project.run("echo new >added", *KEEP).check()
    project.path.rename(project.user.home / "aside")
    project.user.mkdir(project.path)
    assert "no longer the folder" in project.workspace("commit", "--force").check(1).stderr
    assert project.names() == []


def test_a_commit_follows_no_link_of_the_job(project):
    outside = project.user.write("outside/inner", "precious\n").parent
    project.user.symlink(project.path / "was-link", outside)
    before = describe(outside)
    script = f"""rm -r folder file was-link; ln -s {outside} folder; ln -s {outside}/inner file
                 mkdir -m 700 was-link; echo job >was-link/inner"""
    project.run(script).check()
    assert describe(outside) == before
    assert (project.path / "folder").readlink() == outside
    assert project.text("was-link/inner") == "job\n"


@pytest.mark.parametrize("fate", ["commit", "abort"])
def test_closed_and_read_only_folders_are_no_obstacle(project, fate):
    project.on_host("chmod 500 folder")
    script = """chmod 700 folder; rm folder/inner; chmod 500 folder
                mkdir -p a/b; echo x >a/b/c; chmod 0 a/b/c a/b a"""
    project.run(script, "--on-exit", fate).check()
    assert (project.path / "a/b/c").exists() == (fate == "commit")
    assert (project.path / "folder/inner").exists() == (fate == "abort")
    assert os.listdir(project.user.home / STORE / "workspaces") == []


def test_a_tree_deeper_than_a_path_is_kept_and_can_be_dropped(project):
    dig = f"{PYTHON} -c \"import os\nfor _ in range(300): os.mkdir(20 * 'd'); os.chdir(20 * 'd')\""
    assert "File name too long" in project.run(dig).check(125).stderr
    project.workspace("drop").check()
    project.run(dig, "--on-exit", "abort").check()
    assert os.listdir(project.user.home / STORE / "workspaces") == []
    assert project.names() == ["file", "folder", "other"]


@root_only
def test_every_name_of_a_changed_file_is_committed(project):
    project.on_host("ln file folder/twin; ln file ../outside")
    project.run("echo new >>file; rm file").check()
    assert project.text("folder/twin") == "old\nnew\n"
    assert project.text("../outside") == "old\n"


@rootless_only
def test_the_kernels_limits_on_a_rootless_overlay_are_as_documented(project):
    project.on_host("ln file twin")
    rename = f"{PYTHON} -c \"import os; os.rename('folder', 'moved')\""
    assert "Invalid cross-device link" in project.run(rename).check(1).stderr
    project.run("mv folder moved; echo new >>file").check()
    assert (project.text("moved/inner"), project.text("twin")) == ("old\n", "old\n")


def test_denials_and_read_grants_hold_and_no_placeholder_is_committed(project):
    project.path = project.path.rename(project.user.home / "no colon")
    attempts = [
        "cat folder/inner",
        "echo job >other",
        "rm other",
        "echo job >.env",
        "mkdir a/b/secret",
        "mv folder moved",
    ]
    script = "; ".join(f"({each}) >/dev/null 2>&1 && echo ok || echo no" for each in attempts)
    denied = ["folder/inner", ".env", "a/b/secret", "used/secret"]
    flags = [word for path in denied for word in ("--fs-deny", project.path / path)]
    flags += ["-r", project.path / "other"]
    flags += ["--fs-mount", f"{project.path}/point:{project.user.mkdir('mounted')}"]

    granted = project.run(f"mkdir -p a/b; {script}", "--on-exit", "abort").check()
    assert granted.stdout.split() == ["ok"] * len(attempts)
    result = project.run(f"{script}; rm -rf moved; echo job >used/new; touch point/x", *flags)
    assert result.check().stdout.split() == ["no"] * len(attempts)
    expected = [".", "file", "folder", "folder/inner", "other", "used", "used/new"]
    assert sorted(describe(project.path)) == expected
    assert (project.text("folder/inner"), project.text("other")) == ("old\n", "old\n")


def test_another_jobs_placeholder_is_left_alone(project):
    flags = ["-w", project.path, "--fs-deny", project.path / ".env"]
    command = job("sh", "-c", "echo paused; read -r line", flags=flags)
    other = project.user.popen(*command, stdin=subprocess.PIPE)
    assert other.stdout.readline() == "paused\n"
    project.run("rm .env file").check()
    assert project.names() == [".env", "folder", "other"]
    finish(other, 0)
    assert project.names() == ["folder", "other"]


def test_every_grant_that_shows_the_workdir_shows_the_copy(project):
    home = project.user.home
    flags = ["-w", home, "--fs-mount", f"/view:{project.path}/folder", "--on-exit", "abort"]
    script = "echo new >/view/inner; cat folder/inner; echo new >file; echo direct >../beside"
    assert project.run(script, *flags).check().stdout == "new\n"
    assert (project.text("file"), project.text("folder/inner")) == ("old\n", "old\n")
    assert (home / "beside").read_text() == "direct\n"


def test_the_home_can_be_the_workdir_and_its_guards_hold(user):
    profile = user.write("job.toml", write_profile(config={"workdir": "${HOME}"}).read_text())
    user.write("one")
    os.link(user.home / "one", user.home / "two")
    script = f"""echo new >one; echo x >>job.toml || echo no; ls {STORE} || echo no
                 touch .config/sandlock/profiles/x.toml || echo no"""
    result = user.sandlock("run", "-p", profile, "--", "sh", "-c", script)
    assert result.check().stdout.split() == ["no"] * 3
    assert sorted(os.listdir(user.home)) == [".local", "job.toml", "one", "two"]
    assert (user.home / "one").read_text() == "new\n"


@pytest.mark.parametrize("grant", ["-r", "-w"])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_no_job_reaches_the_stored_changes(project, grant, elsewhere):
    user = project.user
    storage = ["--fs-storage", user.mkdir("storage")] if elsewhere else []
    user.write("visible", "token-visible\n")
    search = f"grep -rhs token- {user.home}/.local {user.home}/storage {user.home}/visible || :"

    own = project.run(f"echo token-kept >file; {search}", grant, user.home, *storage, *KEEP)
    assert own.check().stdout == "token-visible\n"
    running = project.start("echo token-running >other", *storage)
    assert len(user.run("sh", "-c", search).stdout.split()) == 3
    assert user.run(*job("sh", "-c", search, flags=[grant, user.home])).stdout == "token-visible\n"
    finish(running, 0)
    project.workspace("drop").check()
    assert list(user.home.glob("storage/*/*")) == []


@pytest.mark.parametrize("elsewhere", [False, True])
def test_no_store_is_made_where_a_running_job_would_see_it(project, elsewhere):
    user, storage = project.user, project.user.mkdir("storage")
    flags = ["--fs-storage", storage] if elsewhere else []
    grant = ["-w", storage] if elsewhere else ["-r", user.home]

    def start(*grants):
        command = job("sh", "-c", "echo paused; read -r line", flags=grants)
        child = user.popen(*command, stdin=subprocess.PIPE)
        assert child.stdout.readline() == "paused\n"
        return child

    blind, seeing = start("-w", user.mkdir("other")), start(*grant, "--name", "early")
    assert "cannot be hidden from early" in project.run("true", *flags).check(125).stderr
    assert os.listdir(storage) == [] and not (user.home / STORE).exists()
    finish(seeing, 0)
    project.run("true", *flags).check()
    later = start(*grant)
    project.run("true", *flags).check()
    finish(later, 0)
    finish(blind, 0)


def test_the_disk_limit_is_felt_as_a_full_disk(project):
    fill = "head -c 3M /dev/zero >big"
    if not kernel.is_at_least(6, 6):
        assert "needs Linux 6.6" in project.run(fill, "--max-disk", "1M").check(125).stderr
        return
    assert "No space left" in project.run(fill, "--max-disk", "1M").check(1).stderr
    project.run(f"{fill}; truncate -s 100G sparse", "--max-disk", "4M", *KEEP).check()
    project.workspace("commit").check()
    assert (project.path / "big").stat().st_size == 3 << 20
    sparse = (project.path / "sparse").stat()
    assert (sparse.st_size, sparse.st_blocks) == (100 << 30, 0)


def test_links_that_the_job_made_are_committed_from_memory_too(project):
    if not kernel.is_at_least(6, 6):
        pytest.skip("limits.disk needs Linux 6.6")
    project.run("echo new >>file; ln file folder/twin", "--max-disk", "1M").check()
    assert (project.path / "file").samefile(project.path / "folder/twin")


def test_a_full_disk_stops_a_commit_before_it_changes_anything(user):
    path = user.mkdir("small")
    kernel.mount("tmpfs", path, f"size=1M,uid={user.uid},gid={user.gid},mode=755")
    project = Project(user, path)
    user.write(path / "file", "old\n")
    before = describe(path)
    assert "No space left" in project.run("rm file; head -c 2M /dev/zero >big").check(125).stderr
    assert describe(path) == before
    assert [state for state, _ in workspaces(user).values()] == ["kept"]


def test_changes_in_memory_that_cannot_be_saved_are_not_called_kept(project):
    if not kernel.is_at_least(6, 6):
        pytest.skip("limits.disk needs Linux 6.6")
    user, storage = project.user, project.user.mkdir("small")
    kernel.mount("tmpfs", storage, f"size=1M,uid={user.uid},gid={user.gid},mode=755")
    report = user.home / "report.json"
    flags = ["--max-disk", "4M", "--fs-storage", storage, "--report", report]
    errors = project.run("head -c 2M /dev/zero >big", *flags).check(125).stderr
    assert "No space left" in errors and "are lost" in errors
    assert json.loads(report.read_text())["workspace"]["fate"] == "aborted"
    assert not workspaces(user)
    project.run("head -c 2K /dev/zero >big", *flags).check()
    assert (project.path / "big").stat().st_size == 2048


def test_attributes_of_the_workdir_itself_are_committed(project):
    os.setxattr(project.path, "user.old", b"1")
    change = "import os; os.removexattr('.', 'user.old'); os.setxattr('.', 'user.new', b'2')"
    project.run(shlex.join([str(PYTHON), "-c", change])).check()
    assert os.listxattr(project.path) == ["user.new"]


@rootless_only
def test_a_workdir_keeps_a_group_that_the_job_cannot_see(project):
    os.chown(project.path, -1, 7)
    assert "discarded" not in project.run("true", "--on-exit", "abort").check().stderr
    project.run("chmod 700 .").check()
    assert (project.path.stat().st_gid, project.path.stat().st_mode & 0o777) == (7, 0o700)


def test_exec_and_another_uid_see_the_copy(project):
    child = project.start("echo new >file", "--name", "cow", "--user", "7:7")
    assert project.user.sandlock("exec", "cow", "/bin/cat", "file").check().stdout == "new\n"
    finish(child, 0)
    assert (project.path / "file").stat().st_uid == project.user.uid


def test_network_rules_hold_beside_a_workdir(project):
    tries = shlex.join(map(str, reach(("tcp", REGISTRY, 7), ("tcp", OTHER, 7))))
    flags = ["-r", probe("reach").parent, "--net-allow", "registry.test"]
    with small_internet():
        project.run(f"{tries} >file", *flags).check()
    assert project.text("file").split() == ["ok", "ECONNREFUSED"]


def test_an_explained_job_is_committed_too(project):
    secret = project.user.write("secret")
    errors = project.run(f"echo new >file; cat {secret} || :", "--explain").check().stderr
    assert errors.count("secret") > 1
    assert project.text("file") == "new\n"


def test_a_workdir_under_a_chroot_is_inside_it(user):
    root = Bundle(user).rootfs
    inside = user.mkdir(root / "work")
    flags = ["--chroot", root, "-r", "/", "--workdir", "/work", "--cwd", "/work"]
    for status, names in ((1, []), (0, ["made"])):
        user.sandlock("run", *flags, "--", "sh", "-c", f"touch made; exit {status}").check(status)
        assert os.listdir(inside) == names


def test_a_workdir_that_cannot_be_covered_whole_is_refused(project):
    alias = project.user.mkdir("alias")
    kernel.bind(project.path / "folder", alias)
    assert f"mounts it at {alias}" in project.run("true", "-w", alias).check(125).stderr
    project.run("true", "-r", alias).check()
    kernel.mount("tmpfs", project.path / "folder")
    assert "is mounted inside it" in project.run("true").check(125).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--workdir", "missing"], "make it first"),
        (["--workdir", "file"], "not a folder"),
        (["--workdir", "/dev/shm"], "not a folder of the host's"),
        (["--workdir", "planted"], "could have planted"),
        (["--workdir", ".", "--fs-storage", "planted"], "could have planted"),
        (["--workdir", ".", "--fs-storage", "missing"], "make it first"),
        (["--workdir", ".", "--fs-storage", "/var/lib/overlaid"], "config.fs_storage"),
        (["--on-exit", "abort"], "writes go straight to the host's files"),
    ],
)
def test_bad_settings_are_refused(project, flags, words):
    project.user.symlink(project.path / "planted", project.user.mkdir("elsewhere"))
    project.user.mkdir("/var/lib/overlaid")
    result = project.user.run(*job("true", flags=flags), cwd=project.path)
    assert words in result.check(125).stderr
    assert workspaces(project.user) == {}


@rootless_only
def test_a_dry_run_shows_the_workdir_and_makes_nothing(project):
    output = project.run("true", "--dry-run", *KEEP).check().stdout
    assert "on_exit keep, on_error keep" in output
    assert not (project.user.home / ".local").exists()


@root_only
@pytest.mark.parametrize("key", ["workdir", "fs_storage"])
def test_only_a_job_has_a_workdir(user, ours, bundle, key):
    profile = write_profile(config={key: "/etc"})
    user.write("/etc/sandlock/profiles/cow.toml", profile.read_text())
    bundle.config["annotations"] = {"io.sandlock.profile": "cow"}
    for result in (user.sandlock("convert", profile, "--", "true"), ours.run(bundle)):
        assert f"config.{key}: only `run`" in result.check(1).stderr
