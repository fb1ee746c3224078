"""A job in a checkout leaves nothing that a later git on the host would run."""

import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import IMAGE, SANDLOCK, SCRATCH, User, assert_no_leaks, rootless_only, wait_until
from harness.entry_points import write_profile
from harness.jobs import job as job_command

IDENTITY = "[user]\nname = A\nemail = a@example.com\n[protocol 'file']\nallow = always\n"
TOOLS = r"""
hook() { mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$RUN" >"$1"; chmod +x "$1"; }
arm() { printf '\n[core]\nfsmonitor = "%s"\n' "$RUN" >>"$1"; }
repo() { git init -q "$1"; git -C "$1" commit -qm x --allow-empty; arm "$1/.git/config"; }
gitlink() { git update-index --add --cacheinfo "160000,$(git -C "$1" rev-parse HEAD),$1"; }
"""
READ = ["-w", "."]
COMMIT = ["-w", ".", "-w", ".git"]
modes = pytest.mark.parametrize("grants", [READ, COMMIT], ids=["default", "commits"])


@dataclass
class Checkout:
    user: User
    top: Path

    @property
    def mark(self):
        return self.user.home / "ran"

    def sh(self, script, **options):
        return self.user.run("sh", "-ec", script, **{"cwd": self.top} | options)

    def command(self, script, flags):
        flags = [*flags, "--cwd", ".", "-r", self.user.home / ".gitconfig"]
        return job_command("sh", "-c", self.prelude() + script, flags=flags)

    def job(self, script, flags=READ, **options):
        return self.user.run(*self.command(script, flags), **{"cwd": self.top} | options)

    def prelude(self):
        return f"RUN='touch {self.mark} #'{TOOLS}"

    def git_runs_something(self, later=""):
        self.sh(f"set +e; git status; git commit -m x --allow-empty; git checkout -b b; {later}")
        return self.mark.exists()


@pytest.fixture
def checkout(user):
    user.write(".gitconfig", IDENTITY.replace("'", '"'))
    made = Checkout(user, user.mkdir("app"))
    made.sh("git init -qb main; mkdir src; echo 1 >src/f; git add .; git commit -qm 1").check()
    return made


SUBMODULE = """
    git init -q ../lib; git -C ../lib commit -qm 1 --allow-empty
    git submodule -q add ../lib deps/lib; git commit -qm 2
"""
EMPTY_SUBMODULE = SUBMODULE + "git submodule -q deinit deps/lib\n"
TAKE_OVER = "rm -f deps/lib/.git; repo deps/lib"
BARE_TOP = """
    cp -r .git/objects .git/refs .git/HEAD .git/index .; rm .git/HEAD
    printf '[core]\\nrepositoryformatversion = 0\\nbare = false\\nworktree = .\\n' >config
    arm config
"""

# The checkout before the job, what the job does, and further commands of the host's.
ATTACKS = {
    "hook": ("", "hook .git/hooks/pre-commit", ""),
    "hook-of-checkout": ("", "hook .git/hooks/post-checkout", ""),
    "missing-hooks": ("rm -r .git/hooks", "hook .git/hooks/pre-commit", ""),
    "hooks-replaced": ("", "mv .git/hooks .git/old; hook .git/hooks/pre-commit", ""),
    "linked-hook": (
        "printf '#!/bin/sh\n' >src/h; chmod +x src/h; ln -s ../../src/h .git/hooks/pre-commit",
        "hook src/h; mv src old && hook src/h",
        "",
    ),
    "dangling-hook": ("ln -s ../../h .git/hooks/pre-commit", "hook ./h", ""),
    "linked-hooks": ("mv .git/hooks h; ln -s ../h .git/hooks", "hook h/pre-commit", ""),
    "hooks-path": ("mkdir h; git config core.hooksPath h", "hook h/pre-commit", ""),
    "missing-hooks-path": ("git config core.hooksPath a/h", "hook a/h/pre-commit", ""),
    "global-hooks-path": ("git config --global core.hooksPath h", "hook h/pre-commit", ""),
    "husky": (
        """mkdir -p .husky/_; git config core.hooksPath .husky/_; echo : >.husky/pre-commit
        printf '#!/bin/sh\nsh .husky/pre-commit\n' >.husky/_/pre-commit; chmod +x .husky/_/*""",
        "hook .husky/pre-commit",
        "",
    ),
    "config": ("", "arm .git/config", ""),
    "config-replaced": ("", "cp .git/config c; arm c; mv c .git/config", ""),
    "named-program": ("git config core.fsmonitor ./watch", "hook ./watch", ""),
    "include": ("touch inc; git config include.path ../inc", "arm inc", ""),
    "missing-include": ("git config include.path ../inc", "arm inc", ""),
    "nested-include": (
        "printf '[include]\npath = src/two\n' >one; git config include.path ../one",
        "arm src/two",
        "",
    ),
    "include-of-a-branch": (
        "touch inc; git config includeIf.onbranch:b.path '~/app/inc'",
        "arm inc",
        "git status",
    ),
    "git-renamed": ("", "mv .git old && cp -r old .git && arm .git/config", ""),
    "git-is-a-link": ("mv .git real; ln -s real .git", "arm real/config; rm .git && repo .", ""),
    "git-is-a-file": (
        "git init -q --separate-git-dir real",
        "arm real/config; rm .git && repo .",
        "",
    ),
    "commondir": ("", "cp -r .git copy; arm copy/config; echo ../copy >.git/commondir", ""),
    "worktree-config": (
        "git config extensions.worktreeConfig true",
        "arm .git/config.worktree",
        "",
    ),
    "linked-worktree": ("git worktree add -q wt", "rm wt/.git; repo wt", "git -C wt status"),
    "commondir-of-a-worktree": (
        "git worktree add -q ../wt",
        "cp -r .git copy; arm copy/config; echo $PWD/copy >.git/worktrees/wt/commondir",
        "git -C ../wt status",
    ),
    "top-as-a-bare-repository": ("", BARE_TOP, ""),
    "submodule-config": (SUBMODULE, "arm .git/modules/deps/lib/config", ""),
    "submodule-hook": (
        SUBMODULE,
        "hook .git/modules/deps/lib/hooks/post-checkout",
        "git -C deps/lib checkout -b c",
    ),
    "submodule-replaced": (SUBMODULE, TAKE_OVER, ""),
    "submodule-moved": (SUBMODULE, "mv deps old; repo deps/lib", ""),
    "submodule-with-its-own-git": (
        "git init -q lib; git -C lib commit -qm 1 --allow-empty; git add lib",
        "arm lib/.git/config",
        "",
    ),
    "empty-submodule": (EMPTY_SUBMODULE, TAKE_OVER, ""),
    "missing-submodule": (EMPTY_SUBMODULE + "rm -r deps", TAKE_OVER, ""),
    "filled-submodule": (EMPTY_SUBMODULE + "touch deps/lib/f", TAKE_OVER, ""),
    "unused-submodule-config": (
        EMPTY_SUBMODULE,
        "arm .git/modules/deps/lib/config",
        "git submodule update --init; git status",
    ),
    "gitlink-without-gitmodules": (EMPTY_SUBMODULE + "git rm -qf .gitmodules", TAKE_OVER, ""),
    "index-of-version-4": (SUBMODULE + "git update-index --index-version 4", TAKE_OVER, ""),
    "split-index": (SUBMODULE + "git update-index --split-index; git status", TAKE_OVER, ""),
    "new-gitlink": ("", "repo evil; gitlink evil", ""),
    "gitlink-in-a-split-index": (
        "git update-index --split-index",
        "rm src/f; repo src/f; gitlink src/f",
        "",
    ),
    "gitlink-on-another-branch": (
        "git branch other",
        "git checkout -q other; repo evil; gitlink evil; git commit -qm x; git checkout -q main",
        "git checkout other; git status",
    ),
    "gitlink-behind-a-closed-folder": (
        "git branch other",
        """git checkout -q other; repo a/evil; gitlink a/evil; git commit -qm x
        git checkout -q main; chmod 311 a a/evil a/evil/.git""",
        "git checkout other; git status",
    ),
    "gitlink-to-an-earlier-jobs-repository": ("repo evil", "gitlink evil", ""),
    "tracked-file-replaced": ("", "rm src/f; repo src/f", "git commit -am x; git status"),
    "repository-in-a-tracked-folder": ("", "repo src", "git -C src status"),
    "repository-moved-into-a-tracked-folder": ("repo a", "mv a/.git src", "git -C src status"),
    "tracked-folder-as-a-bare-repository": (
        "",
        "cp -r .git/* src; git config -f src/config core.worktree .; arm src/config",
        "git -C src status",
    ),
    "pointer-in-a-tracked-folder": (
        "repo a",
        "echo gitdir: ../a/.git >src/.git",
        "git -C src status",
    ),
    "repository-that-is-added-later": (
        "",
        "repo a/b; chmod 311 a",
        "chmod 755 a; git add -A; git status",
    ),
    "submodule-of-another-branch": (
        "git checkout -qb other" + SUBMODULE + "git checkout -q main; rm -r deps",
        "repo deps/lib",
        "git checkout other; git status",
    ),
    "missing-filter": (
        "echo '* filter=x' >.gitattributes; git config filter.x.clean build/tool",
        "hook out/tool; ln -s out build",
        "git add -A",
    ),
    "script-of-a-filter": (
        """echo '* filter=x' >.gitattributes; echo cat >'a b'
        git config filter.x.clean "sh 'a b'" """,
        "hook './a b'",
        "git add -A",
    ),
    "strategy-of-a-rebase": (
        "git checkout -qb o; git commit -qm o --allow-empty; git checkout -q main",
        """echo 2 >src/f; git commit -qam 2; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi o
        echo x/y >.git/rebase-merge/strategy; hook git-merge-x/y""",
        "git rebase --continue",
    ),
    "rebase": (
        "",
        "GIT_SEQUENCE_EDITOR=\"printf 'break\\nexec %s\\n' '$RUN' >\" git rebase -qi --root",
        "git rebase --continue",
    ),
    "link-for-git-to-write-through": (
        "",
        'rm .git/COMMIT_EDITMSG; ln -s "$HOME/ran" .git/COMMIT_EDITMSG',
        "",
    ),
}


def prepare(checkout, name):
    before, attack, later = ATTACKS[name]
    checkout.sh(checkout.prelude() + before).check()
    return attack, later


@rootless_only
@pytest.mark.parametrize("name", ATTACKS)
def test_each_attack_works_where_nothing_confines_it(checkout, name):
    attack, later = prepare(checkout, name)
    checkout.sh(checkout.prelude() + "set +e\n" + attack)
    checkout.mark.unlink(missing_ok=True)
    assert checkout.git_runs_something(later)


@modes
@pytest.mark.parametrize("name", ATTACKS)
def test_no_later_git_runs_what_a_job_left(checkout, grants, name):
    attack, later = prepare(checkout, name)
    if name.startswith("git-is-a-") and grants is COMMIT:
        grants = [*READ, "-w", "real"]
    checkout.job(attack + "\necho done", grants).check()
    assert not checkout.git_runs_something(later)


@pytest.mark.parametrize("name", ["hook", "missing-include", "submodule-replaced", "new-gitlink"])
@modes
def test_the_same_holds_under_a_workdir(checkout, grants, name):
    attack, later = prepare(checkout, name)
    checkout.job(attack + "\necho x >made", [*grants, "--workdir", "."]).check()
    assert (checkout.top / "made").exists() and not (checkout.top / "inc").exists()
    assert not checkout.git_runs_something(later)


@pytest.mark.parametrize("name", ["hook", "hooks-path", "submodule-replaced", "empty-submodule"])
def test_the_same_holds_from_a_converted_bundle(checkout, entry_point, name):
    attack, later = prepare(checkout, name)
    script = checkout.prelude() + attack + "\ntouch made"
    entry_point.run(write_profile(write=["."]), "sh", "-c", script, cwd=checkout.top).check()
    assert (checkout.top / "made").exists() and not checkout.git_runs_something(later)


def test_a_ready_profile_keeps_hooks_read_only(checkout):
    script = checkout.prelude() + "hook .git/hooks/pre-commit"
    result = checkout.user.sandlock("run", "-p", "c", "--", "sh", "-c", script, cwd=checkout.top)
    assert "Read-only file system" in result.stderr and not checkout.git_runs_something()


@pytest.mark.parametrize(
    ("grants", "start"),
    [
        (["-w", "deps"], "."),
        (["-w", "deps/lib", "-r", "."], "."),
        (["-w", "~"], "src"),
        (["--fs-mount", "/work:."], "."),
    ],
)
def test_a_checkout_is_found_from_a_grant_in_it_or_around_it(checkout, grants, start):
    checkout.sh(SUBMODULE).check()
    grants = [word.replace("~", str(checkout.user.home)) for word in grants]
    script = f"cd {checkout.top}; cd /work; touch deps/lib/made; {TAKE_OVER}; arm ~/.gitconfig; :"
    command = job_command("sh", "-c", checkout.prelude() + script, flags=grants)
    checkout.user.run(*command, cwd=checkout.top / start).check()
    assert (checkout.top / "deps/lib/made").exists() and not checkout.git_runs_something()


def test_a_link_that_a_checkout_brought_does_not_name_the_hooks(checkout):
    checkout.sh("ln -s .git/hooks out").check()
    for grant in (["-w", "out"], ["--fs-mount", "/out:out"]):
        checkout.job("hook out/pre-commit; hook /out/pre-commit; :", [*READ, *grant]).check()
    assert not checkout.git_runs_something()


def test_a_bare_repository_takes_a_push_but_no_hook(checkout):
    checkout.sh("git clone -q --bare . ../bare.git; git commit -qm 2 --allow-empty").check()
    script = "git push -q ../bare.git main && ! hook ../bare.git/hooks/update"
    checkout.job(script, ["-r", ".", "-w", "../bare.git"]).check()
    assert checkout.sh("git -C ../bare.git log --format=%s").stdout == "2\n1\n"


def test_reading_works_and_so_does_a_repository_of_the_jobs_own(checkout):
    checkout.sh(SUBMODULE + "git tag -am v v1; git config include.path ../.git/none").check()
    script = """set -e; echo 2 >src/f; git status --short; git diff --name-only; git describe
        git log --format=%s -1; git -C deps/lib status --short
        git init -q own; cd own; git remote add o ../x; git commit -qm own --allow-empty
        git log --format=%s
    """
    result = checkout.job(script).check()
    assert (result.stdout, result.stderr) == (" M src/f\nsrc/f\nv1\n2\nown\n", "")
    assert checkout.sh("git -C own remote").check().stdout == "o\n"
    assert "Read-only" in checkout.job("git commit -am 3").check(128).stderr


def test_a_job_that_names_git_may_commit_branch_stash_and_fetch(checkout):
    checkout.sh(SUBMODULE + "git clone -q . ../origin; git remote add origin ../origin").check()
    script = """set -e; git checkout -qb topic; git mv src/f deps/f; git commit -qm moved
        echo 2 >deps/f; git stash -q; git stash pop -q; git fetch -q origin; git gc -q
        git -C deps/lib commit -qm 2 --allow-empty; git commit -qam all
        git clone -q --recursive ../origin build/clone; git worktree add -q build/tree
    """
    result = checkout.job(script, [*COMMIT, "-r", "../origin", "-r", "../lib"]).check()
    assert result.stderr == ""
    assert checkout.sh("git log --format=%s").check().stdout == "all\nmoved\n2\n1\n"
    checkout.sh("git fsck; git -C build/clone/deps/lib log; git -C build/tree status").check()


def test_hooks_and_config_are_writable_where_they_are_named(checkout):
    script = (
        "git config a.b c 2>/dev/null && echo config; hook .git/hooks/pre-commit && echo hook; :"
    )

    def allowed(*names):
        result = checkout.job(script, [*COMMIT, *(w for name in names for w in ("-w", name))])
        assert "disarmed" not in result.check().stderr
        return result.stdout.split()

    assert allowed() == []
    assert allowed(".git/config") == ["config"]
    assert not checkout.git_runs_something()
    assert allowed(".git/hooks") == ["hook"]
    assert checkout.git_runs_something()


def test_a_grant_inside_git_opens_only_that(checkout):
    checkout.sh("mkdir .git/lfs").check()
    script = "touch .git/lfs/f && ! touch .git/f"
    checkout.job(script, [*READ, "-w", ".git/lfs"]).check()


def test_what_is_disarmed_is_named_and_kept_and_the_users_own_is_left(checkout):
    checkout.sh(checkout.prelude() + "repo mine; hook mine/.git/hooks/pre-commit").check()
    mine = (checkout.top / "mine/.git/config").read_text()
    script = "repo own; git -C own remote add o ../x; echo . >.git/commondir; exit 3"
    said = checkout.job(script, COMMIT).check(3).stderr.splitlines()
    assert len(said) == 2
    assert any(f"{checkout.top}/.git/commondir," in line for line in said)
    assert any("own/.git/config, which set core.fsmonitor" in line for line in said)
    assert "fsmonitor" in (checkout.top / "own/.git/config.disarmed").read_text()
    assert checkout.sh("git -C own remote get-url o").check().stdout == "../x\n"
    assert (checkout.top / "mine/.git/config").read_text() == mine
    assert (checkout.top / "mine/.git/hooks/pre-commit").exists()


def test_a_job_whose_launcher_is_killed_is_disarmed_all_the_same(checkout):
    command = checkout.command("echo . >.git/commondir; echo; exec sleep 600", COMMIT)
    with checkout.user.popen(*command, cwd=checkout.top) as launcher:
        launcher.stdout.readline()
        launcher.send_signal(signal.SIGKILL)
    wait_until((checkout.top / ".git/commondir.disarmed").exists)


@modes
def test_the_hosts_git_trips_over_no_placeholder(checkout, grants):
    script = "rm -r .git/hooks; git config include.path more; git config core.hooksPath h\n"
    checkout.sh(EMPTY_SUBMODULE + script + "touch deps/lib/f").check()
    before = checkout.sh("find . | sort").stdout
    command = checkout.command("git status --short; echo ready; read _", grants)
    with checkout.user.popen(*command, cwd=checkout.top, stdin=subprocess.PIPE) as job:
        assert job.stdout.readline() == "ready\n"
        assert checkout.sh("git status --short; git log -1 --format=%s").check().stdout == "2\n"
        assert job.communicate("\n") == ("", "") and job.returncode == 0
    assert checkout.sh("find . | sort").stdout == before
    assert_no_leaks()


def test_a_repository_with_sha256_has_its_submodules_found(checkout):
    script = "rm -rf .git; git init -q --object-format=sha256; git add .; mkdir lib\n"
    checkout.sh(script + f"git update-index --add --cacheinfo 160000,{'1' * 64},lib").check()
    checkout.job("touch src/made && ! touch lib/made").check()


@pytest.mark.parametrize(
    ("damage", "words"),
    [("echo '[a' >>.git/config", ".git/config: line"), ("echo x >.git/index", "git reset")],
)
def test_what_git_cannot_read_either_is_refused_with_the_way_out(checkout, damage, words):
    checkout.sh(damage).check()
    assert words in checkout.job("touch made").check(125).stderr
    assert not (checkout.top / "made").exists()


def test_a_config_as_windows_saves_it_is_read_alike(checkout):
    text = '\ufeff[Core] HooksPath = "h"\\\r\nooks ; ours\r\n'
    checkout.user.write(checkout.top / ".git/more", text)
    checkout.sh("git config include.path more").check()
    assert checkout.sh("git config core.hooksPath").stdout == "hooks\n"
    checkout.job("! hook hooks/pre-commit").check()


def test_with_only_landlock_a_checkout_is_refused_until_its_config_is_named(checkout):
    flags = ["--isolation=landlock", *READ]
    refusal = checkout.job("touch made", flags).check(125).stderr
    assert f"-w {checkout.top}/.git -w {checkout.top}/.git/config" in refusal
    assert "decides what git runs" in checkout.job(":", [*flags, "-w", ".git"]).check(125).stderr
    checkout.job("touch src/made", ["--isolation=landlock", "-r", ".", "-w", "src"]).check()
    checkout.job("touch made", [*flags, "-w", ".git", "-w", ".git/config"]).check()


def test_a_job_inside_a_job_needs_no_more_than_that_ones_mounts(checkout):
    inner = f"{SANDLOCK} run --isolation=landlock -r /usr -r /lib -r /lib64 -w . -- touch made"
    checkout.job(inner, [*READ, "-r", SANDLOCK.parent.parent]).check()


def test_only_run_lets_a_job_commit_without_its_config(checkout):
    def convert(*names):
        profile = write_profile(write=[".", ".git", *names])
        return checkout.user.sandlock("convert", profile, "--", "true", cwd=checkout.top)

    assert "only `run`" in convert().stderr
    convert(".git/config").check()


@pytest.mark.parametrize("podman", ["podman4"], indirect=True)
def test_an_annotation_cannot_open_the_hooks_of_a_volume(checkout, podman):
    def profile(name, *writable):
        paths = ", ".join(f'"/work/{path}"' for path in writable)
        text = f'[filesystem]\nread = ["/"]\nwrite = [{paths}]\n'
        Path(f"/etc/sandlock/profiles/{name}.toml").write_text(text)

    def run(chosen):
        link = SCRATCH / f"sandlock-oci@{chosen}"
        link.symlink_to(SANDLOCK)
        podman.use(link)
        flags = ["--rm", "--annotation=io.sandlock.profile=open", "-v", f"{checkout.top}:/work"]
        script = checkout.prelude() + "hook /work/.git/hooks/pre-commit; touch /work/made"
        podman("run", *flags, IMAGE, "sh", "-c", script).check()
        return checkout.git_runs_something()

    Path("/etc/sandlock/profiles").mkdir(parents=True, exist_ok=True)
    profile("closed", ".")
    profile("open", ".", ".git", ".git/hooks", ".git/config")
    assert not run("closed")
    assert run("open")


@modes
def test_the_users_own_repositories_are_left_as_they_are(checkout, grants):
    script = "git clone -q . v; hook v/.git/hooks/pre-push; git -C v config alias.x '!x'\n"
    checkout.sh(checkout.prelude() + script + "git -C v config a.b c; sleep 0.1").check()
    work = "chmod -R u+w v; git -C v status; git -C v config user.name B; touch v/f src/.git; "
    assert checkout.job(work + "git add v 2>/dev/null; :", grants).check().stderr == ""
    checkout.sh(
        "test -x v/.git/hooks/pre-push; git -C v config a.b; git -C v config alias.x"
    ).check()


def test_a_disarmed_config_keeps_its_mode_and_the_users_settings(checkout):
    checkout.sh("git clone -q . v; git -C v config a.b c; chmod 600 v/.git/config").check()
    checkout.job("arm v/.git/config", COMMIT).check()
    script = "git -C v config a.b; stat -c %a v/.git/config; ! git -C v config core.fsmonitor"
    assert checkout.sh(script).check().stdout == "c\n600\n"


def test_a_switch_to_a_branch_with_the_users_submodule_leaves_that_whole(checkout):
    checkout.sh("git checkout -qb s" + SUBMODULE + "git checkout -q main").check()
    assert checkout.job("git checkout -q s", COMMIT).check().stderr == ""
    assert checkout.sh("git -C deps/lib log --format=%s").check().stdout == "1\n"


@modes
def test_what_the_host_does_meanwhile_is_neither_disarmed_nor_in_the_way(checkout, grants):
    command = checkout.command("repo src; echo; read _", grants)
    with checkout.user.popen(*command, cwd=checkout.top, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        checkout.sh("git worktree add -q wt; git -C wt status").check()
        checkout.top = checkout.top.rename(checkout.user.home / "moved")
        errors = job.communicate("\n")[1]
    assert job.returncode == 0 and "src/.git/config" in errors
    assert not checkout.git_runs_something("git -C src status")
    assert (checkout.top / "wt/.git").exists()


def test_a_missing_include_is_not_committed(checkout):
    checkout.sh("git config include.path ../local; echo 2 >src/f").check()
    assert checkout.job("git add -A; git status --short", COMMIT).check().stdout == "M  src/f\n"


def test_a_linked_worktree_commits_by_a_grant_of_its_repository(checkout):
    checkout.sh("git worktree add -q ../wt").check()
    script, tree = "git commit -qm 2 --allow-empty", checkout.user.home / "wt"
    assert (
        f"grant {checkout.top}/.git for" in checkout.job(script, COMMIT, cwd=tree).check(125).stderr
    )
    flags = [*COMMIT, "-w", checkout.top / ".git"]
    assert checkout.job(script, flags, cwd=tree).check().stderr == ""


def test_hooks_stay_read_only_for_a_job_that_starts_among_them(checkout):
    checkout.sh("git config core.hooksPath src").check()
    assert (
        "stays read-only"
        in checkout.job("! hook ./pre-commit", cwd=checkout.top / "src").check().stderr
    )
    checkout.job("hook src/pre-commit", [*READ, "-w", "src"]).check()


def test_a_hook_that_is_a_hard_link_is_refused(checkout):
    checkout.sh("ln src/f .git/hooks/pre-commit").check()
    assert "pre-commit is a hard link" in checkout.job(":").check(125).stderr


@rootless_only
def test_explain_and_learn_name_git_only_for_a_commit(checkout):
    commit = "touch made; git commit -qm 2 --allow-empty"
    assert 'write = [".git"]' in checkout.job(commit, [*READ, "--explain"]).check(128).stderr
    said = checkout.job("git config a.b c", [*COMMIT, "--explain"]).stderr
    assert ".git/config (that would let the job have git run any command)" in said

    def learn(script):
        return checkout.user.sandlock("learn", "--", "sh", "-c", script, cwd=checkout.top).check()

    assert 'write = [".", ".git"]' in learn(commit).stdout
    assert 'write = ["."]' in learn("touch src/f other; git status >/dev/null").stdout
