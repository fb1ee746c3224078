"""A commit gives the tree that the job saw, whatever the job did and wherever it is killed."""

import itertools
import json
import os
import signal
from pathlib import Path

import file_operations
import pytest
from file_operations import describe

from harness import ALICE, ROOT, SANDLOCK, kernel, new_id
from harness.jobs import PYTHON, installed, job, workspaces

PROGRAM = Path(file_operations.__file__).read_text()
POWERLESS = ["setpriv", "--bounding-set=-all"]  # as a job is
SEEDS = range(int(os.environ.get("E2E_SEEDS", "3")))


def operate(seed, count):
    return [PYTHON, "-ISc", PROGRAM, seed, count]


def without(fact, tree):
    return {path: facts | {fact: None} for path, facts in tree.items()}


def storage_flags(user, storage):
    if storage == "disk":
        if not kernel.is_at_least(6, 6):
            pytest.skip("limits.disk needs Linux 6.6")
        return ["--max-disk", "10M"]
    if storage == "elsewhere":  # on another mount, so that files are copied and not linked
        folder = user.mkdir("storage")
        kernel.bind(folder, folder)
        return ["--fs-storage", folder]
    return []


@pytest.mark.parametrize("storage", ["default", "elsewhere", "disk"])
def test_random_operations_are_committed_as_the_job_saw_them(user, storage):
    flags = storage_flags(user, storage)
    for seed in (f"{storage}{number}" for number in SEEDS):
        workdir, twin = user.mkdir(seed), user.home / f"{seed}-bare"
        user.run(*operate(f"before {seed}", 150), cwd=workdir).check()
        user.run("cp", "-a", workdir, twin).check()

        command = job(*operate(seed, 40), flags=["--workdir", workdir, "--cwd", workdir, *flags])
        seen = json.loads(user.run(*command).check().stdout)
        tree, story = describe(workdir), "\n".join([seed, *seen["log"]])
        assert without("names", tree) == without("names", seen["tree"]), story
        # A rootless overlay does not always show that two names are one file.
        for path, facts in seen["tree"].items():
            assert set(facts.get("names", [])) <= set(tree[path].get("names", [])), story
        if user.is_root:
            assert tree == seen["tree"], story
            bare = json.loads(user.run(*POWERLESS, *operate(seed, 40), cwd=twin).check().stdout)
            assert seen["log"] == bare["log"]
            assert without("time", seen["tree"]) == without("time", bare["tree"])
    assert workspaces(user) == {}


BEFORE = "mkdir -p d/e m; for f in d/e/f m/n t x h; do echo old $f >$f; done; ln h h2"
WORK = """mv m moved; rm -r d; echo new >d; rm t; mkdir t; echo new >t/u; ln t/u v
          echo new >>x; echo new >>h; ln -s x l; chmod 500 t"""
CHANGING_CALLS = ["mknodat", "mkdirat", "linkat", "renameat", "unlinkat", "chmod", "syncfs"]


def contents(tree):
    return {path: (facts["mode"][:-4], facts.get("content")) for path, facts in tree.items()}


@pytest.mark.parametrize(
    ("user", "storage"), [(ROOT, "default"), (ALICE, "elsewhere")], indirect=["user"]
)
@pytest.mark.parametrize("call", CHANGING_CALLS)
def test_a_commit_that_is_killed_at_any_call_loses_nothing(user, call, storage):
    flags = storage_flags(user, storage)
    calls = {"renameat": "?renameat,renameat2", "chmod": "?chmod,fchmodat"}.get(call, call)

    def attempt(*wrapper):
        workdir = user.mkdir(new_id())
        user.run("sh", "-ec", BEFORE, cwd=workdir).check()
        old = describe(workdir, times=False)
        grants = ["--workdir", workdir, "--cwd", workdir, *flags]
        result = user.run(*wrapper, *job("sh", "-ec", f"{WORK}; echo done", flags=grants))
        return workdir, old, result

    strace = [installed("strace"), "-o", user.home / "trace", "-e", f"trace={calls}"]
    workdir, old, result = attempt()
    result.check()
    new = describe(workdir, times=False)
    finished = 0
    for count in itertools.count(1):
        workdir, old, result = attempt(*strace, "-e", f"inject={calls}:signal=KILL:when={count}")
        if result.returncode != -signal.SIGKILL:
            result.check()
            break
        if "done" not in result.stdout:
            assert describe(workdir, times=False) == old
            continue

        for path, now in contents(describe(workdir)).items():
            versions = (contents(old).get(path), contents(new).get(path))
            assert now in versions or path.startswith(".sandlock-commit-"), (count, path)
        left = workspaces(user)
        for name, (state, _) in left.items():
            if state == "half-committed":
                user.sandlock("workspace", "drop", name).check(1)
            else:
                tree = describe(workdir, times=False)
                assert contents(old).items() <= contents(tree).items()
            user.run(SANDLOCK, "workspace", "commit", name).check()
            finished += 1
        assert describe(workdir, times=False) == new, count
        if not left:
            break  # the rest is clearing up, which the next job finishes
    assert finished
    workdir, _, _ = attempt()
    assert describe(workdir, times=False) == new
    assert list(user.home.glob(".local/state/sandlock-oci/workspaces/*")) == []
