"""`repository`, and the profile `agent`, which commits."""

import pytest

from harness import SANDLOCK, rootless_only
from harness.terminal import Terminal


def sh(user, folder, script):
    return user.run("sh", "-ec", script, cwd=user.home / folder).check().stdout


def job(user, name, folder, script):
    return user.sandlock("run", "-p", name, "--", "sh", "-ec", script, cwd=user.home / folder)


@pytest.fixture
def app(user):
    user.write(".gitconfig", "[user]\nname = Ann\nemail = ann@home\n[http]\nextraHeader = token\n")
    user.write("app/sub/a", "a\n")
    user.write("app/top", "top\n")
    sh(user, "app", "git init -q; git add .; git commit -qm first; git worktree add -q ../tree")
    return user.home / "app"


@pytest.mark.parametrize("folder", ["app", "app/sub", "tree", "tree/sub"])
def test_the_repository_is_read_and_only_an_agent_commits(user, app, folder):
    script = "git status -s; git log --format=%s; touch new; ! git add new"
    assert job(user, "c", folder, script).check().stdout == "first\n"
    job(user, "agent", folder, "git add -A; git commit -qam second; ! git config a.b c").check()
    assert (
        sh(user, folder, "git log -1 --format='%s %an %ae'; git status -s")
        == "second Ann ann@home\n"
    )
    assert sh(user, folder, "git show --format= --name-status | cut -f1") == "A\n"


@pytest.mark.parametrize("folder", ["app/sub", "tree"])
def test_no_commit_passes_a_workdir_unless_the_repository_is_named(user, app, folder):
    flags = ["run", "-p", "agent", "--workdir=.", "--on-exit=abort"]
    command = ["--", "sh", "-c", "git log --format=%s; git commit -q --allow-empty -m second"]
    result = user.sandlock(*flags, *command, cwd=user.home / folder).check(128)
    assert f"{app}/.git lies outside the workdir" in result.stderr
    assert result.stdout == sh(user, folder, "git log --format=%s") == "first\n"
    user.sandlock(*flags, "-w", app / ".git", *command, cwd=user.home / folder).check()
    assert sh(user, folder, "git log --format=%s") == "second\nfirst\n"


def test_a_submodule_is_read_from_inside(user, app):
    sh(
        user,
        ".",
        "git init -q super; cd super; git -c protocol.file.allow=always submodule -q add ../app",
    )
    assert job(user, "c", "super/app", "git log --format=%s").check().stdout == "first\n"


def test_a_planted_pointer_and_a_repository_of_the_home_are_not_followed(user, app):
    sh(user, ".", "git init -q")
    user.mkdir("plain")
    for name, target in (("a", app / ".git"), ("b", app / ".git/worktrees/tree")):
        user.write(f"{name}/.git", f"gitdir: {target}\n")
    for folder in ("plain", "a", "b"):
        for name in ("c", "agent"):
            job(user, name, folder, f"! cat {app}/.git/HEAD; test ! -e ~/.git").check()


@pytest.mark.parametrize("name", ["c", "agent"])
def test_pruning_worktrees_harms_nothing(user, app, name):
    job(user, name, "app", "git worktree prune || :").check()
    assert sh(user, "tree", "git log --format=%s") == "first\n"


def test_an_agent_commits_as_git_outside_would_and_gets_no_token(user, app):
    with open(user.home / ".gitconfig", "a") as config:
        for folder, name in (("~/app/", "work"), ("elsewhere/", "other")):
            config.write(f'[includeIf "gitdir:{folder}"]\npath = {name}\n')
            user.write(name, f"[user]\nemail = ann@{name}\n")
    result = job(user, "agent", "app", "git config user.email; ! git config http.extraheader")
    assert result.check().stdout == "ann@work\n"


def test_an_agent_cannot_open_secrets_at_any_depth_and_git_passes_over_them(user, app):
    secrets = [
        ".env",
        "sub/x y/.env.local",
        "sub/deep/er/tls.key",
        "sub/server.pem",
        *(f"sub/.env.{end}" for end in ("test", "temp", "export", "saml", "example.local")),
        "sub/support.pem",
    ]
    for name in [*secrets, "sub/.env.example", "sub/cacert.pem"]:
        user.write(app / name, f"{name}\n")
    script = 'for f in ../.env .env* *.pem */.env* */*/*.key; do cat "$f" || :; done'
    result = job(user, "agent", "app/sub", f"{script}; git add -A; git commit -qm more")
    assert result.check().stdout == "sub/.env.example\nsub/cacert.pem\n"
    assert sh(user, "app", "git show --format= --name-only") == result.stdout


def test_a_tracked_file_that_is_denied_is_named_and_never_recorded_as_deleted(user, app):
    sh(user, "app", "echo x >.env; git add .env; git commit -qm env; echo more >>top")
    result = job(user, "agent", "app", "git commit -qam a || git stash -q || git add -A || :")
    assert f"git tracks the denied {app}/.env" in result.check().stderr
    assert sh(user, "app", "git ls-files .env; git ls-tree --name-only HEAD .env") == ".env\n" * 2

    sh(user, "app", "git update-index --skip-worktree .env; echo again >>top")
    script = "git diff >/dev/null; git stash -q; git stash pop -q; git add -A; git commit -qam b"
    assert job(user, "agent", "app", script).check().stderr == ""
    assert sh(user, "app", "git show HEAD:.env") == "x\n"


@rootless_only
def test_an_interactive_shell_edits_builds_and_commits_and_keeps_its_home(user, app):
    start = f"cd {app}; exec {SANDLOCK} run -p agent -- bash --norc -i"
    with Terminal(user, "sh", "-c", start) as terminal:
        terminal.type("echo 'int main(void) { return 42; }' >b.c; sed -i s/42/43/ b.c; make -s b\n")
        terminal.type(
            "./b; echo status=$?; git add b.c; git commit -qm built; echo note >~/memory\n"
        )
        terminal.expect("status=43")
        terminal.type("echo $((6 * 7))-done; exit\n")
        terminal.expect("42-done")
    assert sh(user, "app", "git log -1 --format=%s") == "built\n"
    assert job(user, "agent", "tree", "cat ~/memory").check().stdout == "note\n"
    assert not (user.home / "memory").exists()
