"""Flags that are given twice, and flags on top of a profile."""

import json

import pytest

from harness import SANDLOCK
from harness.entry_points import write_profile
from harness.jobs import job


@pytest.mark.parametrize(
    "flags",
    [
        "--profile-file a --profile-file b",
        "-m 64M --max-memory=1G",
        "-t 1 -t 60",
        "--isolation namespaces --isolation landlock",
        "--workdir a --workdir b",
        "--no-coredump --no-coredump=false",
        "--env A=1 --env B=1 --env A=2",
        "--fs-mount /a:/usr:ro --fs-mount /a:/etc",
    ],
)
def test_a_job_refuses_two_values_for_one_setting(alice, flags):
    result = alice.run(*job("echo", "ran", flags=flags.split()), cwd=alice.mkdir("app")).check(125)
    assert (result.stdout, "is given twice" in result.stderr) == ("", True)


@pytest.mark.parametrize(
    "words",
    [
        "convert c -o a -o b",
        "learn -o a -o b -- true",
        "learn --merge a --merge b -- true",
        "create --bundle a --bundle b id",
        "exec --user 1 --user 0 id true",
        "exec -e A=1 -e A=2 id true",
        "update --memory 1M --memory 1G id",
        "--profile c --profile node list",
    ],
)
def test_every_command_refuses_two_values_for_one_setting(alice, words):
    result = alice.sandlock(*words.split())
    assert result.returncode != 0
    assert "is given twice" in result.stderr


def test_a_repeat_of_the_same_value_and_further_entries_are_taken(alice):
    flags = "-m 64M -m 64M --env A=1 --env A=1 --env AB=2 --no-coredump --no-coredump=true"
    assert alice.run(*job("sh", "-c", "echo $A$AB", flags=flags.split())).check().stdout == "12\n"


def test_the_profile_flag_does_not_replace_the_profile_in_the_programs_name(alice):
    link = alice.symlink("sandlock-oci@c", SANDLOCK)
    assert "name only one" in alice.run(link, "--profile", "node", "list").check(2).stderr
    alice.run(link, "--profile", "c", "list").check()


def test_an_engines_own_global_flags_replace_those_of_its_user_with_a_warning(alice):
    mine, engines = alice.home / "mine", alice.home / "engines"
    words = ["--log", mine, "--log-format=text", "--log-format=json", "--log", engines]
    alice.sandlock(*words, "state", "absent").check(1)
    assert f"is replaced by the later --log {engines}" in mine.read_text()
    assert "absent" in json.loads(engines.read_text())["msg"]


def test_convert_does_not_take_a_flags_value_for_the_separator(alice):
    alice.sandlock("convert", "-o", "--", write_profile(program={"exec": "echo"})).check()
    config = json.loads((alice.home / "--/config.json").read_text())
    assert config["process"]["args"][-1] == "echo"


def test_a_read_flag_leaves_the_profiles_write_grant_of_the_same_folder(alice):
    app = alice.mkdir("app")
    alice.sandlock("run", "-p", write_profile(write=[app]), "-r", app, "--", "touch", app / "f")
    assert (app / "f").exists()
