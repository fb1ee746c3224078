"""create, start, kill, delete and the commands around them."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    SANDLOCK,
    Bundle,
    assert_no_leaks,
    root_only,
    rootless_only,
    validate,
    wait_until,
)


def sleeping(bundle):
    return bundle.shell("exec sleep 600")


def state_root(user):
    return (Path("/run") if user.is_root else user.runtime_dir) / "sandlock-oci"


def test_run_passes_on_the_streams_and_the_status_and_leaves_nothing(ours, bundle):
    result = ours.run(bundle.shell("cat; echo err >&2; exit 3"), input="in\n").check(3)
    assert (result.stdout, result.stderr) == ("in\n", "err\n")
    assert_no_leaks()


def test_a_container_goes_from_created_through_running_to_stopped(ours, bundle, user):
    bundle.config["annotations"] = {"a.b": 'c "d"\n'}
    pid_file = user.home / "pid"
    ours.create(bundle.shell("echo started; exec sleep 600"), "--pid-file", pid_file).check()
    state = ours.state(bundle)
    assert (state["status"], state["id"]) == ("created", bundle.id)
    assert (state["bundle"], state["pid"]) == (str(bundle.path), int(pid_file.read_text()))
    assert state["annotations"] == bundle.config["annotations"]
    assert ours.output(bundle) == ""

    ours("start", bundle.id).check()
    assert ours.state(bundle)["status"] == "running"
    wait_until(lambda: ours.output(bundle) == "started\n")
    ours("kill", bundle.id, "KILL").check()
    ours.wait_for(bundle, "stopped")
    ours("delete", bundle.id).check()
    assert "does not exist" in ours("state", bundle.id).check(1).stderr
    assert_no_leaks()


def test_state_and_features_follow_the_schemas(ours, bundle):
    ours.start(sleeping(bundle))
    validate(ours.state(bundle), "state")
    features = json.loads(ours("features").check().stdout)
    validate(features, "features")
    assert "CAP_SYS_ADMIN" in features["linux"]["capabilities"]
    assert features["linux"]["intelRdt"] == {"enabled": False}


def test_a_config_changed_after_create_has_no_effect(ours, bundle):
    ours.create(bundle.shell("echo first")).check()
    bundle.shell("echo second").save()
    ours("start", bundle.id).check()
    ours.wait_for(bundle, "stopped")
    assert ours.output(bundle) == "first\n"


def test_commands_in_the_wrong_state_fail_and_change_nothing(ours, bundle):
    def refused(status, *commands):
        before = ours.state(bundle)
        for command, *rest in commands:
            result = ours(command, bundle.id, *rest)
            assert status in result.check(255 if command == "exec" else 1).stderr
        assert "already exists" in ours.run(bundle).check(1).stderr
        assert ours.state(bundle) == before

    ours.create(sleeping(bundle)).check()
    refused("created", ["delete"], ["resume"])
    ours("start", bundle.id).check()
    refused("running", ["start"], ["delete"], ["resume"])
    ours("kill", bundle.id, "9").check()
    ours.wait_for(bundle, "stopped")
    refused("stopped", ["start"], ["kill"], ["pause"], ["exec", "true"], ["update", "--memory=1G"])


def test_only_one_of_several_starts_at_once_succeeds(ours, bundle):
    ours.create(sleeping(bundle)).check()
    starts = [ours.popen("start", bundle.id) for _ in range(4)]
    for start in starts:
        start.communicate()
    assert sorted(start.returncode for start in starts) == [0, 1, 1, 1]


@pytest.mark.parametrize("started", [False, True])
def test_delete_with_force_ends_a_container_and_succeeds_once_it_is_gone(ours, bundle, started):
    ours.start(sleeping(bundle)) if started else ours.create(bundle).check()
    ours("delete", "--force", bundle.id).check()
    assert_no_leaks()
    ours("delete", "--force", bundle.id).check()
    ours("delete", bundle.id).check(1)


def test_delete_with_force_clears_up_after_a_runtime_killed_at_any_moment(ours, bundle):
    chance = random.Random(7)
    sleeping(bundle).save()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    for command in ["create", "run"] * 20:
        launcher = ours.popen(command, "--bundle", bundle.path, bundle.id, **quiet)
        time.sleep(chance.uniform(0, 0.006))
        launcher.kill()
        launcher.wait()
        ours("delete", "--force", bundle.id).check()
    assert_no_leaks()


@pytest.mark.parametrize(
    "spoil",
    [
        lambda bundle: bundle.mount("/mnt", "/no/such/source", "bind"),
        lambda bundle: bundle.process.update(cwd="/etc/passwd"),
        lambda bundle: bundle.config.update(hooks={"createRuntime": [{"path": "/bin/false"}]}),
    ],
)
def test_a_failure_half_way_through_create_leaves_nothing(ours, bundle, spoil):
    spoil(bundle)
    assert ours.create(bundle).check(1).stderr.count("\n") == 1
    assert_no_leaks()


@root_only
def test_a_recycled_pid_is_never_signalled(ours, bundle, user):
    pid = ours.start(sleeping(bundle))
    time.sleep(0.02)  # Start times count in hundredths of a second.
    with user.popen("sleep", "600") as bystander:
        record = state_root(user) / bundle.id / "record"
        record.write_text(record.read_text().replace(f'"pid":{pid},', f'"pid":{bystander.pid},'))
        assert ours.state(bundle)["status"] == "stopped"
        ours("kill", bundle.id, "KILL").check(1)
        ours("delete", "--force", bundle.id).check()
        assert bystander.poll() is None
        bystander.kill()


@root_only
def test_a_torn_last_line_of_the_record_is_ignored_and_another_format_is_refused(ours, bundle):
    ours.start(sleeping(bundle))
    record = state_root(ours.user) / bundle.id / "record"
    record.write_text(record.read_text() + 'status "crea')
    assert ours.state(bundle)["status"] == "running"
    record.write_text(record.read_text().replace("format 1", "format 2"))
    assert "format" in ours("state", bundle.id).check(1).stderr


@root_only
@pytest.mark.parametrize("name", ["USR1", "SIGUSR1", "usr1", "10"])
def test_kill_takes_a_signal_by_name_or_number(ours, bundle, name):
    ours.start(bundle.shell("trap 'echo got; exit' USR1; echo ready; sleep 600 & wait"))
    wait_until(lambda: ours.output(bundle))
    ours("kill", bundle.id, "NOSUCH").check(2)
    ours("kill", bundle.id, name).check()
    wait_until(lambda: ours.output(bundle) == "ready\ngot\n")


def test_a_signal_to_run_goes_to_the_program(ours, bundle):
    bundle.shell("trap 'exit 7' TERM; echo ready; sleep 600 & wait")
    with ours.popen("run", "--bundle", bundle.save(), bundle.id) as launcher:
        assert launcher.stdout.readline() == "ready\n"
        launcher.send_signal(signal.SIGTERM)
        assert launcher.wait() == 7
    assert_no_leaks()


def test_run_gets_the_status_though_its_caller_ignores_children(ours, bundle, user):
    ignore = lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # noqa: E731
    bundle.shell("grep -E 'Sig(Ign|Blk)' /proc/self/status; exit 5").save()
    result = user.sandlock("run", "-b", bundle.path, bundle.id, as_root=ignore).check(5)
    assert result.stdout.split()[1] == "0" * 16


def test_run_can_detach_or_keep_the_container(ours, bundle):
    ours.run(bundle, "--keep").check()
    assert ours.state(bundle)["status"] == "stopped"
    ours("delete", bundle.id).check()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    ours.run(sleeping(bundle), "--detach", **quiet).check()
    assert ours.state(bundle)["status"] == "running"


@root_only
def test_ps_pause_resume_and_kill_all_reach_every_process(ours, bundle):
    pid = ours.start(bundle.shell("sleep 601 & sleep 602 & wait"))
    wait_until(lambda: "sleep 602" in ours("ps", bundle.id).check().stdout)
    pids = json.loads(ours("ps", "--format", "json", bundle.id).check().stdout)
    assert len(pids) == 3 and pid in pids

    ours("pause", bundle.id).check()
    assert ours.state(bundle)["status"] == "paused"
    assert "paused" in ours("exec", bundle.id, "true").check(255).stderr
    ours("resume", bundle.id).check()
    assert ours.state(bundle)["status"] == "running"
    ours("kill", "--all", bundle.id, "TERM").check()  # pid 1 ignores it, but its children end
    ours.wait_for(bundle, "stopped")


@root_only
def test_a_paused_container_can_be_killed(ours, bundle):
    ours.start(sleeping(bundle))
    ours("pause", bundle.id).check()
    ours("kill", bundle.id, "KILL").check()
    ours.wait_for(bundle, "stopped")


@root_only
def test_update_changes_the_limits_that_events_reports(ours, bundle):
    def limits():
        data = json.loads(ours("events", "--stats", bundle.id).check().stdout)["data"]
        return data["pids"]["limit"], data["memory"]["usage"]["limit"]

    ours.start(sleeping(bundle))
    ours("update", "--pids-limit", "17", "--memory", "64M", bundle.id).check()
    assert limits() == (17, 64 << 20)
    ours("update", "--resources=-", bundle.id, input='{"pids": {"limit": 9}}').check()
    assert limits() == (9, 64 << 20)
    ours("update", "--memory", "lots", bundle.id).check(2)


@root_only
def test_events_go_on_until_the_container_ends(ours, bundle):
    ours.start(sleeping(bundle))
    with ours.popen("events", "--interval", "10ms", bundle.id) as events:
        assert [json.loads(events.stdout.readline())["type"] for _ in range(2)] == ["stats"] * 2
        ours("kill", bundle.id, "KILL").check()
        events.communicate()
    assert events.returncode == 0


@root_only
def test_events_reports_each_kill_for_memory(ours, bundle):
    bundle.linux["resources"]["memory"] = {"limit": 16 << 20, "swap": 16 << 20}
    ours.start(sleeping(bundle))
    with ours.popen("events", "--interval", "1h", bundle.id) as events:
        assert json.loads(events.stdout.readline())["type"] == "stats"
        for _ in range(2):
            ours(
                "exec", bundle.id, "dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=1"
            ).check(137)
        ours("kill", bundle.id, "KILL").check()
        assert list(map(json.loads, events.stdout)) == [{"type": "oom", "id": bundle.id}] * 2


def test_list_shows_each_container(ours, bundle, user):
    assert ours("list", "--format", "json").check().stdout == "[]\n"
    other = Bundle(user)
    ours.start(sleeping(bundle))
    ours.create(other).check()
    expected = {bundle.id: "running", other.id: "created"}
    listed = json.loads(ours("list", "--format", "json").check().stdout)
    assert {state["id"]: state["status"] for state in listed} == expected
    rows = [line.split() for line in ours("list").check().stdout.splitlines()[1:]]
    assert {row[0]: row[2] for row in rows} == expected
    assert ours("list", "-q").check().stdout.split() == sorted(expected)


def test_the_config_that_spec_writes_runs_and_is_not_overwritten(runtime, bundle, user):
    file = bundle.path / "config.json"
    flags = ["--bundle", bundle.path] + ["--rootless"] * (not user.is_root)
    assert "exists" in user.sandlock("spec", *flags).check(1).stderr
    file.unlink()
    user.sandlock("spec", *flags).check()
    config = json.loads(file.read_text())
    validate(config, "config")
    config["process"].update(terminal=False, args=["hostname"])
    file.write_text(json.dumps(config))
    assert runtime.run(bundle.path).check().stdout == "sandlock\n"


@root_only
@pytest.mark.parametrize("name", ["", ".seccomp", "..", "a/b", "a b", "x" * 256])
def test_an_id_that_is_no_plain_name_is_refused(ours, bundle, name):
    assert "not a container id" in ours("create", "-b", bundle.path, name).check(2).stderr
    ours("delete", "--force", name).check(2)


@root_only
def test_roots_state_is_found_whatever_the_environment(ours, bundle):
    ours.create(bundle, env={"XDG_RUNTIME_DIR": "/run/user/0"}).check()
    ours("state", bundle.id, env={"XDG_RUNTIME_DIR": "", "HOME": None}).check()
    ours("--root", "/run/other/place", "state", bundle.id).check(1)


@rootless_only
def test_a_user_has_one_state_folder_inside_and_outside_a_user_namespace(ours, bundle, user):
    for env in ({}, {"XDG_RUNTIME_DIR": ""}):
        ours.create(bundle, env=env).check()
        inside = user.run("unshare", "-r", SANDLOCK, "list", "-q", env=env)
        assert inside.check().stdout == f"{bundle.id}\n"
        ours("delete", "--force", bundle.id, env=env).check()


@rootless_only
def test_a_state_folder_in_tmp_that_another_user_made_is_refused(ours, bob, user):
    planted = bob.mkdir(f"/tmp/sandlock-oci-{user.uid}")
    assert str(planted) in ours("list", env={"XDG_RUNTIME_DIR": None}).check(1).stderr
    planted.rmdir()
    bob.symlink(planted, user.home)
    ours("list", env={"XDG_RUNTIME_DIR": None}).check(1)
    planted.unlink()
    ours("list", env={"XDG_RUNTIME_DIR": None}).check()


@root_only
def test_an_error_goes_to_the_json_log_and_cannot_drive_a_terminal(ours, tmp_path):
    log = tmp_path / "log.json"
    result = ours("--log", log, "--log-format", "json", "create", "-b", "/no\x1b[2J", "x").check(1)
    entry = json.loads(log.read_text())
    assert entry["level"] == "error" and "/no\\x1b[2J/config.json" in entry["msg"]
    assert result.stderr == f"sandlock-oci: {entry['msg']}\n"


@root_only
@pytest.mark.parametrize(
    "arguments", [[], ["nosuch"], ["state"], ["state", "a", "b"], ["kill", "--nosuch", "a"]]
)
def test_a_wrong_call_exits_2_and_points_to_help(ours, arguments):
    assert "--help" in ours(*arguments).check(2).stderr


@root_only
@pytest.mark.parametrize("command", ["state", "create", "start", "kill", "delete"])
def test_each_operation_needs_an_id(ours, command):
    assert "ID" in ours(command).check(2).stderr


def test_only_the_containers_readiness_reaches_the_service_manager(ours, bundle, user):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(str(user.home / "notify"))
    manager.settimeout(10)
    user.own(user.home / "notify")
    bundle.shell(f"{bundle.add_probe('notify')} MAINPID=1 $'STATUS=up\\nREADY=1'; exec sleep 600")
    with manager:
        pid = ours.start(bundle, env={"NOTIFY_SOCKET": user.home / "notify"})
        assert manager.recv(100).decode() == f"MAINPID={pid}\nREADY=1\n"
    ours("delete", "--force", bundle.id).check()
    assert_no_leaks()


def test_activation_sockets_go_to_the_program(bundle, user):
    bundle.shell("echo $LISTEN_PID $LISTEN_FDS $LISTEN_FDNAMES; cat <&3").save()
    script = 'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec "$@" 3<&0'
    command = ["sh", "-c", script, "-", SANDLOCK, "run", "-b", bundle.path, bundle.id]
    assert user.run(*command, input="hello").check().stdout == "1 1 web\nhello"


def test_closed_standard_streams_stay_closed_for_the_program(bundle, user):
    bundle.shell("test -e /proc/1/fd/0 || test -e /proc/1/fd/2 || echo closed").save()
    close = lambda: (os.close(0), os.close(2))  # noqa: E731
    result = user.sandlock("run", "-b", bundle.path, bundle.id, as_root=close)
    assert result.check().stdout == "closed\n"
