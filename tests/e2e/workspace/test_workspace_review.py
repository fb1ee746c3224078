"""Patches, commits of some paths, jobs on top of a workspace, and what git does in one."""

import os
import signal

import pytest
from file_operations import describe

from harness import SANDLOCK, rootless_only
from harness.jobs import installed, workspaces
from harness.terminal import Terminal
from harness.workdirs import KEEP, Project, finish, make_project

CHANGES = r"""echo more >>file; chmod +x file; rm other; mkdir other; printf 'no end' >other/a
    rm -r folder; ln -s file folder; mkdir -p new/deep; printf '\0\1\2' >new/deep/binary
    echo x >"new/$(printf 'odd \n\377"name')"; touch new/empty; echo '* -diff' >.gitattributes"""


@pytest.fixture
def project(user):
    return make_project(user)


def workspace(project, verb, *arguments):
    [name] = workspaces(project.user)
    return project.user.sandlock("workspace", verb, name, *arguments)


def contents(path):
    def content(file):
        if file.is_symlink():
            return os.readlink(file)
        return file.is_file() and (file.read_bytes(), file.stat().st_mode & 0o100)

    return {file.relative_to(path): content(file) for file in path.rglob("*")}


def test_git_applies_the_patch_and_gets_what_a_commit_gives(project, user):
    copy = user.home / "copy"
    user.run("cp", "-a", project.path, copy).check()
    project.run(CHANGES, *KEEP).check()
    user.run("git", "apply", input=workspace(project, "diff").check().stdout, cwd=copy).check()
    summary = workspace(project, "diff", "--stat", "file").check().stdout
    assert summary.split()[:4] == ["file", "|", "1", "+"] and "1 file changed" in summary
    workspace(project, "commit").check()
    assert contents(copy) == contents(project.path)


def test_a_patch_leaves_out_git_and_cannot_drive_a_terminal(project, user):
    project.run(r"git init -q; printf '\033[2J\ta\n' >file", *KEEP).check()
    result = workspace(project, "diff").check()
    assert "in .git" in result.stderr and result.stdout.count("diff --git") == 1
    with Terminal(user, SANDLOCK, "workspace", "diff", *workspaces(user)) as terminal:
        assert "\x1b" in result.stdout and "\x1b" not in terminal.expect("2J\ta").string


def test_paths_are_committed_one_by_one_to_the_same_end(project, user):
    bare = Project(user, user.home / "copy")
    user.run("cp", "-a", project.path, bare.path).check()
    bare.on_host(CHANGES)
    project.run(CHANGES, *KEEP).check()

    assert "no change to nothing" in workspace(project, "commit", "file", "nothing").check(1).stderr
    workspace(project, "commit", "new/deep/binary", "folder/inner").check()
    assert (os.listdir(project.path / "new"), project.text("file")) == (["deep"], "old\n")
    assert "binary" not in workspace(project, "list").check().stdout
    workspace(project, "commit", project.path / "file", "./other/a").check()
    workspace(project, "commit").check()
    assert contents(project.path) == contents(bare.path) and not workspaces(user)


def test_an_empty_or_ambiguous_path_commits_nothing(project, user):
    project.run("echo job >file; echo job >folder/file", *KEEP).check()
    assert "is empty" in workspace(project, "commit", "").check(1).stderr
    command, folder = ["workspace", "commit", *workspaces(user)], project.path / "folder"
    for path in (".", "file"):
        assert f"write {folder}" in user.sandlock(*command, path, cwd=folder).check(1).stderr
    user.sandlock(*command, folder, cwd=folder).check()
    assert (project.text("file"), project.text("folder/file")) == ("old\n", "job\n")


def test_a_conflict_stops_only_a_commit_of_its_own_path(project):
    project.run("echo job >file; echo job >other", *KEEP).check()
    project.on_host("echo host >other")
    assert "and the same paths" in workspace(project, "commit", "other").check(1).stderr
    workspace(project, "commit", "file").check()
    assert "other changed on the host" in workspace(project, "commit").check(1).stderr
    assert (project.text("file"), project.text("other")) == ("job\n", "host\n")


@pytest.mark.parametrize(("call", "count"), [("renameat", 1), ("renameat2", 1), ("renameat2", 2)])
def test_an_interrupted_commit_of_some_paths_is_finished_with_the_same(project, user, call, count):
    project.run("for f in file other folder/inner; do echo job >$f; done", *KEEP).check()
    fault = [installed("strace"), "-e", f"inject=?{call},renameat2:signal=KILL:when={count}"]
    command = [SANDLOCK, "workspace", "commit", *workspaces(user), "file", "other"]
    user.run(*fault, *command).check(-signal.SIGKILL)
    if next(iter(workspaces(user).values()))[0] == "half-committed":
        workspace(project, "commit").check()
    else:
        user.run(*command).check()
    assert project.text("file") + project.text("other") == "job\njob\n"
    assert project.text("folder/inner") == "old\n"
    assert workspace(project, "list").check().stdout == "modified folder/inner\n"


def on_top(project, script, *flags):
    return project.run(script, "--workspace", *workspaces(project.user), *flags)


def test_a_job_on_top_of_a_workspace_sees_its_changes_and_adds_its_own(project, user):
    first, second = f"{CHANGES}; ln file twin", "cat twin >seen; rm -r new/deep; echo 2 >>twin"
    bare = Project(user, user.home / "copy")
    user.run("cp", "-a", project.path, bare.path).check()
    bare.on_host(f"{first}; {second}")
    before = describe(project.path)

    project.run(first, *KEEP).check()
    kept = workspaces(user)
    on_top(project, "rm -r new", "--on-exit=abort").check()
    assert workspaces(user) == kept
    assert "has taken the place of" in on_top(project, second).check().stderr
    assert describe(project.path) == before
    workspace(project, "commit").check()
    assert contents(project.path) == contents(bare.path) and not workspaces(user)


def test_kept_changes_do_not_reach_the_host_through_a_later_jobs_folder(project):
    project.run("rm folder/inner; echo job >file", *KEEP).check()
    flag = f"--write-through={project.path}/folder"
    assert "commit that folder first" in on_top(project, ":", flag).check(125).stderr
    assert project.text("folder/inner") == "old\n"
    workspace(project, "commit", "folder").check()
    on_top(project, "cp file folder/result", flag).check()
    assert (project.text("folder/result"), project.text("file")) == ("job\n", "old\n")


def test_a_denial_covers_what_the_workspace_has_added(project):
    project.run("mkdir a; echo secret >a/.env; rm -r other folder", *KEEP).check()
    denials = [f"--fs-deny={project.path}/{name}" for name in ("**/.env", "other", "folder/inner")]
    assert on_top(project, "cat a/.env || :", *denials).check().stdout == ""
    on_top(project, "cat a/.env", "--on-exit=commit").check()
    assert (project.names(), project.text("a/.env")) == (["a", "file"], "secret\n")


def test_a_workspace_in_conflict_takes_no_job_and_stays(project, user):
    project.run("echo job >file", *KEEP).check()
    kept = workspaces(user)
    project.on_host("echo host >file")
    result = on_top(project, "echo ran").check(125)
    assert "file changed on the host" in result.stderr and result.stdout == ""
    assert workspaces(user) == kept


def test_the_summary_folds_git_and_dependencies(project):
    script = (
        "git init -q; mkdir -p a/node_modules/x; touch a/node_modules/x/1 a/node_modules/x/2 a/b"
    )
    lines = project.run(script, *KEEP).check().stderr.splitlines()[1:]
    assert [line.split()[1] for line in lines] == [".git/", "a/", "a/b", "a/node_modules/"]
    assert lines[-1].endswith("(3 inside)") and "x/2" in workspace(project, "list").check().stdout


def test_a_folder_that_writes_through_keeps_the_results_of_a_failure(project):
    flags = [
        "--write-through",
        project.path / "out/junit",
        "--fs-deny",
        project.path / "out/junit/no",
    ]
    project.run(
        "echo new >file; echo results >out/junit/a; ! touch out/junit/no/a; exit 1", *flags
    ).check(1)
    assert (project.text("file"), os.listdir(project.path / "out/junit")) == ("old\n", ["a"])
    project.run("echo new >file; echo more >>out/junit/a; touch out/b", *flags).check()
    assert (project.text("file"), project.text("out/junit/a")) == ("new\n", "results\nmore\n")


@pytest.mark.parametrize("when", ["meanwhile", "afterwards"])
@pytest.mark.parametrize(("host", "status"), [("git status", 0), ("touch new; git add new", 1)])
def test_the_hosts_git_status_is_no_conflict_and_its_git_add_is(project, when, host, status):
    project.on_host("git init -q; git add .")
    host = f"touch -d 2001-01-01 other; {host}"
    running = project.start("echo job >file; git add file", "-w", project.path / ".git", *KEEP)
    if when == "meanwhile":
        project.on_host(host)
    finish(running, 0)
    if when == "afterwards":
        project.on_host(host)
    workspace(project, "commit").check(status)
    project.on_host(f"git show :file | grep -x {'old' if status else 'job'}")


@rootless_only
def test_the_end_of_a_job_says_why_git_cannot_move_a_folder(project):
    project.on_host("git init -q; git add .")
    errors = project.run("git mv folder moved", "-w", project.path / ".git").check(128).stderr
    assert "only root rename a folder" in errors
    assert project.run("mv folder moved").check().stderr == ""
