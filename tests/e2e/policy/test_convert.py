"""`convert`, and one probe through every entry point."""

import json
import socket

import pytest

from harness import Bundle, probe, root_only, validate
from harness.entry_points import EntryPoint, profile_text, write_profile
from harness.survey import Survey


def test_the_probe_gives_the_same_answers_through_every_entry_point(entry_point, user):
    survey = Survey(user)
    profile = write_profile(**survey.keys)
    with socket.create_server(("127.0.0.1", 0)) as server:
        actions = survey.actions(server.getsockname()[1])
        survey.compare(actions, entry_point.attempt(profile, *actions))


def test_the_config_is_valid_indented_and_the_same_each_time(user):
    survey = Survey(user)
    limits = {"memory": "64M", "processes": 8, "open_files": 64}
    command = ("convert", write_profile(**survey.keys, limits=limits), "--", "true")
    text = user.sandlock(*command).check().stdout
    assert text.startswith('{\n  "ociVersion"')
    assert user.sandlock(*command).check().stdout == text
    user.sandlock(*command[:2], "-o", "bundle", *command[2:]).check()
    assert (user.home / "bundle/config.json").read_text() == text
    validate(json.loads(text), "config")


def test_no_more_than_five_variables_of_the_caller_are_written(user):
    profile = write_profile(program={"exec": "env", "env": {"CC": "gcc"}})
    user.sandlock("convert", profile, "-o", "bundle", env={"TOKEN": "hunter2", "TERM": "x"}).check()
    config = json.loads((user.home / "bundle/config.json").read_text())
    names = {entry.split("=")[0] for entry in config["process"]["env"]}
    assert names == {"PATH", "HOME", "USER", "TERM", "LANG", "CC"}
    assert user.run("grep", "-rs", "hunter2", "bundle").stdout == ""


def test_a_bundle_can_be_written_again_and_moved(ours, user):
    for word in ("first", "second"):
        profile = write_profile(deny=["/usr/share"])
        user.sandlock("convert", profile, "-o", "bundle", "--", "echo", word).check()
    moved = (user.home / "bundle").rename(user.home / "moved")
    assert ours.run(moved).check().stdout == "second\n"


def test_someone_elses_config_is_not_replaced(user):
    config = user.write("bundle/config.json", "{}")
    result = user.sandlock("convert", write_profile(), "-o", "bundle", "--", "true").check(1)
    assert "convert did not write" in result.stderr
    assert [path.name for path in config.parent.iterdir()] == ["config.json"]
    assert config.read_text() == "{}"


def test_someone_elses_folder_is_not_replaced_beside_a_config_of_ours(user):
    profile = write_profile(program={"exec": "true"})
    user.write("project/config.json", user.sandlock("convert", profile).check().stdout)
    notes = user.write("project/sandlock/notes", "mine")
    result = user.sandlock("convert", profile, "-o", "project").check(1)
    assert "convert did not write" in result.stderr
    assert notes.read_text() == "mine"


def test_a_command_must_follow_the_dashes(user):
    assert "after `--`" in user.sandlock("convert", write_profile(), "true").check(2).stderr


def test_a_base_config_is_confined_and_keeps_the_rest(runtime, user):
    survey = Survey(user)
    actions = survey.actions()
    base = Bundle(user, "/bin/try", *(str(word) for action in actions for word in action))
    user.write(base.rootfs / "bin/try", probe("try").read_bytes(), 0o755)
    base.mount(str(user.home), user.home, "rbind")
    base.config["x-unknown"] = {"big": 2**64 - 1}
    base.config["annotations"] = {"other": "kept"}
    profile = user.write("p.toml", profile_text(**survey.keys | {"read": ["/bin", "${HOME}/docs"]}))
    user.sandlock("convert", profile, "--base", base.save() / "config.json", "-o", "out").check()

    config = json.loads((user.home / "out/config.json").read_text())
    assert config["x-unknown"] == {"big": 2**64 - 1}
    assert config["annotations"]["other"] == "kept"
    answers = runtime.run(user.home / "out").check().stdout.splitlines()
    survey.compare(actions, answers)


def test_a_wrong_base_config_is_named_by_its_json_path(user):
    base = Bundle(user)
    base.config["mounts"][1]["options"] = "ro"
    profile = user.write("p.toml")
    result = user.sandlock("convert", profile, "--base", base.save() / "config.json").check(1)
    assert "mounts[1].options: must be an array" in result.stderr


@pytest.mark.parametrize("path", ["mounts", "process.rlimits", "linux.namespaces", "linux.devices"])
def test_a_null_in_a_list_of_a_base_config_is_named(root, path):
    base = Bundle(root)
    section, _, key = path.rpartition(".")
    base.config.get(section, base.config)[key] = [None]
    result = root.sandlock("convert", write_profile(), "--base", base.save() / "config.json")
    assert f"{path}[0]: is required" in result.check(1).stderr


def test_a_write_grant_that_the_bundle_makes_read_only_is_named(user):
    ws = user.mkdir("ws")
    command = ("convert", write_profile(write=[ws]), "-o")
    assert user.sandlock(*command, ws / "bundle", "--", "true", cwd=ws).check().stderr == ""
    result = user.sandlock(*command, ".", "--", "true", cwd=ws).check()
    assert f"filesystem.write: {ws} stays read-only" in result.stderr


def test_a_link_to_the_profile_folder_is_refused_with_the_grant_that_holds_it(user):
    user.symlink(".config", user.mkdir("dotfiles"))
    result = user.sandlock("convert", write_profile(write=["${HOME}"]), "--", "true").check(1)
    assert f"filesystem.write: {user.home}/.config leads to profiles" in result.stderr


def test_a_bundle_holds_its_limits_under_each_stock_runtime(stock_runtime, user):
    entry_point = EntryPoint(stock_runtime.name, user)
    profile = write_profile(limits={"memory": "32M", "processes": 4})
    fill = ("dd", "if=/dev/zero", "of=/dev/null", "count=200")
    entry_point.run(profile, *fill, "bs=1M").check()
    assert "limits.memory" in entry_point.run(profile, *fill, "bs=100M").check(137).stderr
    assert entry_point.run(profile, "sh", "-c", "kill -KILL $$").check(137).stderr == ""
    crowd = entry_point.run(
        profile, "sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sleep 9 & done; wait"
    )
    assert "limits.processes" in crowd.check(137).stderr


@root_only
def test_a_bundle_that_leans_on_landlock_does_not_start_without_it(ours, user):
    bundle = Bundle(user, "true")
    profile = user.write("p.toml", profile_text(read=["/bin", "/sys/class"]))

    def run():
        base = bundle.save() / "config.json"
        user.sandlock("convert", profile, "--base", base, "-o", user.home / "out").check()
        return ours.run(user.home / "out")

    run().check()
    rule = {"names": ["landlock_create_ruleset"], "action": "SCMP_ACT_ERRNO"}
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    assert "need Landlock ABI" in run().check(125).stderr


@pytest.mark.parametrize("command", [["run", "-p"], ["convert"]])
def test_the_global_profile_adds_to_that_of_the_command(alice, command):
    first, second = (write_profile(program={"env": {name: "set"}}) for name in ("ONE", "TWO"))
    shown = alice.sandlock("--profile", second, *command, first, "--", "env").check().stdout
    assert "ONE=set" in shown and "TWO=set" in shown
