"""What a profile may say, held alike by the program and by the schema for editors."""

import json
import tomllib

import jsonschema
import pytest

from harness import SOURCE

SCHEMA = json.loads((SOURCE / "schemas/profile.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
HOME_CASES = json.loads((SOURCE / "tests/fixtures/home_cases.json").read_text())
GOOD_CASES = [case for case in HOME_CASES if "expanded" in case]
BAD_CASES = [case for case in HOME_CASES if "error" in case]


def convert(user, profile):
    return user.sandlock("convert", "-", "--", "/bin/true", input=profile).check().stdout


def test_the_schema_is_a_valid_one():
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_the_schema_agrees_with_each_home_case():
    for case in HOME_CASES:
        path = case["written"]
        for section in ({"read": [path]}, {"mount": [f"{path}:/a"]}, {"mount": [f"/a:{path}:ro"]}):
            assert VALIDATOR.is_valid({"filesystem": section}) == (case in GOOD_CASES), section
        assert VALIDATOR.is_valid({"program": {"args": [path], "env": {"A": path}}})


def test_each_good_home_case_is_expanded(alice):
    for case in GOOD_CASES:
        profile = f"program.exec = {json.dumps(case['written'])}"
        config = json.loads(alice.sandlock("convert", "-", input=profile).check().stdout)
        expanded = case["expanded"].replace("<home>", str(alice.home))
        assert config["process"]["args"][-1] == expanded


def test_each_bad_home_case_is_refused_with_its_place_and_fix(alice):
    for case in BAD_CASES:
        alice.write("p.toml", f"[filesystem]\nread = [{json.dumps(case['written'])}]\n")
        message = alice.sandlock("check", "p.toml").check(1).stderr
        assert "p.toml:2:9: filesystem.read: " in message and case["error"] in message


def test_one_profile_grants_each_account_its_own_home(alice, bob):
    for user in (alice, bob):
        mounts = json.loads(convert(user, "filesystem.write = ['${HOME}']"))["mounts"]
        assert str(user.home) in [mount["destination"] for mount in mounts]


@pytest.mark.parametrize(
    "profile",
    [
        "[filesytem]",
        "fs_readable = ['/usr']",
        "filesystem.read = '/usr'",
        "filesystem.read = ['']",
        'filesystem.read = ["/a\\u0000"]',
        "filesystem.mount = ['/usr:ro']",
        "filesystem.mount = ['/usr::rw']",
        "filesystem.on_exit = 'later'",
        "program.uid = 0",
        "program.env.'A=B' = 'c'",
        "limits.cpu = 101",
        "limits.memory = '1.5G'",
        "limits.memory = '0M'",
        "network.allow_bind = [65536]",
    ],
)
def test_the_program_and_the_schema_refuse_the_same_mistakes(alice, profile):
    assert "p.toml:1:" in alice.sandlock("check", alice.write("p.toml", profile)).check(1).stderr
    assert not VALIDATOR.is_valid(tomllib.loads(profile))


def test_a_message_cannot_drive_the_terminal(alice):
    message = alice.sandlock("check", "-", input='"\\e[2J" = 1').check(1).stderr
    assert "\\x1b[2J" in message and "\x1b" not in message
