"""The six stages of a config's hooks."""

import json
import os

import pytest

from harness import SANDLOCK, assert_no_leaks

STAGES = ["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"]


def hook(script, **fields):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **fields}


def test_each_stage_runs_in_order_in_its_namespaces_with_the_state(ours, bundle, user):
    folder = user.mkdir("notes")
    bundle.mount(str(folder), folder, "bind")
    script = f"exec >>{folder}/log; echo $STAGE $(readlink /proc/self/ns/mnt) $(cat)"
    bundle.config["hooks"] = {
        stage: [hook(script, env=[f"STAGE={stage}", "PATH=/bin"])] for stage in STAGES
    }
    pid = ours.start(bundle.shell("exec sleep 600"))
    inside, outside = (os.readlink(f"/proc/{who}/ns/mnt") for who in (pid, "thread-self"))
    ours("delete", "--force", bundle.id).check()

    rows = [line.split(" ", 2) for line in (folder / "log").read_text().splitlines()]
    states = [json.loads(row[2]) for row in rows]
    assert [row[0] for row in rows] == STAGES
    assert [row[1] for row in rows] == [outside, outside, inside, inside, outside, outside]
    assert [state["pid"] for state in states] == [pid, pid, 1, 1, pid, 0]
    statuses = ["creating"] * 3 + ["created", "running", "stopped"]
    assert [state["status"] for state in states] == statuses
    assert {(state["id"], state["bundle"]) for state in states} == {(bundle.id, str(bundle.path))}


def test_hooks_run_as_listed_and_find_their_paths_on_either_side_of_the_pivot(ours, bundle, user):
    log = user.write("notes/log")
    bundle.mount(str(log.parent), log.parent, "bind")
    script = f"#!/bin/sh\necho $1 >>{log}\n"
    paths = dict.fromkeys(STAGES, user.write("only-outside", script, 0o755))
    user.write(bundle.rootfs / "only-inside", script, 0o755)
    paths["startContainer"] = "/only-inside"
    bundle.config["hooks"] = {
        stage: [{"path": str(path), "args": ["hook", f"{stage}{n}"]} for n in (1, 2)]
        for stage, path in paths.items()
    }

    def logged(stages):
        return log.read_text().split() == [f"{stage}{n}" for stage in stages for n in (1, 2)]

    ours.create(bundle.shell("exec sleep 600")).check()
    assert logged(STAGES[:3])
    ours("start", bundle.id).check()
    assert logged(STAGES[:5])
    ours("delete", "--force", bundle.id).check()
    assert logged(STAGES)


@pytest.mark.parametrize("stage", STAGES[:-1])
def test_a_failing_hook_ends_the_container_and_poststop_still_runs(ours, bundle, user, stage):
    done = user.home / "done"
    bundle.config["hooks"] = {stage: [hook("echo why >&2; exit 3")], "poststop": [hook(f">{done}")]}
    message = ours.run(bundle.shell("exec sleep 600")).check(1).stderr
    assert f"hooks.{stage}[0]" in message and "status 3" in message and "why" in message
    assert done.exists()
    assert_no_leaks()


def test_a_failing_start_hook_is_reported_by_start(ours, bundle):
    bundle.config["hooks"] = {"startContainer": [hook("exit 3")]}
    ours.create(bundle).check()
    assert "hooks.startContainer[0]" in ours("start", bundle.id).check(1).stderr
    assert_no_leaks()


def test_a_failing_poststop_hook_is_a_warning_and_the_next_still_runs(ours, bundle, user):
    bundle.config["hooks"] = {"poststop": [hook("exit 1"), hook(f">{user.home}/done")]}
    assert "warning: hooks.poststop[0]" in ours.run(bundle).check().stderr
    assert (user.home / "done").exists()


def test_a_hook_is_killed_at_its_timeout_with_its_children(ours, bundle):
    bundle.config["hooks"] = {"createRuntime": [hook("sleep 600 & sleep 600", timeout=1)]}
    assert "timeout of 1 s" in ours.run(bundle).check(1).stderr
    assert_no_leaks()


def test_a_hook_can_ask_for_the_state_and_open_the_containers_namespaces(ours, bundle, user):
    script = f"pid=$({SANDLOCK} state {bundle.id} | tr -d ' ,' | sed -n 's/^.pid.://p')"
    bundle.config["hooks"] = {"createRuntime": [hook(f"{script}; : </proc/$pid/ns/uts")]}
    ours.run(bundle).check()
