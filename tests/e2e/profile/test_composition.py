"""`extends` and several -p."""

import os
import tomllib
from pathlib import Path

import pytest

from harness import IMAGE, rootless_only
from harness.engine import one_podman
from harness.entry_points import is_refusal, toml, try_command, write_profile

NAMED = ".config/sandlock/profiles"


def extending(user, name, *parents, text=""):
    return user.write(name, f"extends = {toml(list(parents))}\n{text}")


def resolved(user, *profiles):
    return tomllib.loads(user.sandlock("profile", "show", "--resolved", *profiles).check().stdout)


def test_lists_add_single_values_are_replaced_and_tables_merge(alice):
    alice.write(
        "team/base.toml",
        "program = {exec = 'make', args = ['-j4'], no_coredump = true, env = {A = '1', B = '1'}}\n"
        "filesystem.read = ['/usr', '${HOME}/a']\nlimits = {memory = '1G', processes = 9}\n",
    )
    own = "program = {exec = 'ls', no_coredump = false, env = {B = '2'}}\n"
    own += "filesystem.read = ['/etc']\nlimits.memory = '2G'\n"
    extending(alice, "team/own.toml", "base.toml", text=own)
    assert resolved(alice, "team/own.toml") == {
        "filesystem": {"read": ["/usr", "${HOME}/a", "/etc"]},
        "program": {"exec": "ls", "env": {"A": "1", "B": "2"}},
        "limits": {"memory": "2G", "processes": 9},
    }


def test_a_parent_of_two_counts_once_and_replaces_nothing_of_the_first(alice):
    alice.write("base.toml", "limits.processes = 1\nfilesystem.read = ['/usr']")
    extending(alice, "a.toml", "base.toml", text="limits.processes = 2")
    extending(alice, "b.toml", "${HOME}/base.toml")
    assert resolved(alice, "a.toml", "b.toml") == {
        "filesystem": {"read": ["/usr"]},
        "limits": {"processes": 2},
    }


@pytest.mark.parametrize(
    ("first", "second", "allowed"),
    [
        ("deny = ['10.0.0.0/8']", "allow = ['localhost:5']", ["*", "icmp://*", "localhost:5"]),
        ("allow = ['localhost:5']", "deny = ['10.0.0.0/8']", ["localhost:5"]),
        ("deny = ['10.0.0.0/8']", "allow = []", []),
        ("", "deny = ['10.0.0.0/8']", None),
    ],
)
def test_a_network_rule_takes_nothing_from_another(alice, first, second, allowed):
    files = [alice.write(f"{i}.toml", f"[network]\n{x}") for i, x in enumerate((first, second))]
    assert resolved(alice, *files)["network"].get("allow") == allowed


def test_several_profiles_add_up_in_order_and_a_denial_always_holds(user):
    key, other = user.write("app/key", "k"), user.write("app/other", "o")
    strict = write_profile(deny=[key], program={"env": {"A": "1"}})
    wide = write_profile(write=[key.parent, key], program={"env": {"A": "2"}})
    command = try_command(("read", key), ("read", other))
    for order in ((strict, wide), (wide, strict)):
        lines = user.sandlock("run", "-p", order[0], "-p", order[1], "--", *command).check().stdout
        assert is_refusal(lines) and lines.endswith("ok o\n")
    assert user.sandlock("run", "-p", wide, "--", *command).check().stdout == "ok k\nok o\n"
    for flags, value in (([], "2\n"), (["--env", "A=3"], "3\n")):
        result = user.sandlock("run", *flags, "-p", strict, "-p", wide, "--", "printenv", "A")
        assert result.check().stdout == value
    assert '"A=2"' in user.sandlock("convert", strict, "-p", wide, "--", "true").check().stdout


def test_each_file_of_the_chain_is_read_only(entry_point, user):
    parent = user.write("app/parent.toml", write_profile(write=["."]).read_text())
    child = extending(user, "child.toml", "app/parent.toml")
    actions = [("write", parent), ("remove", parent), ("create", "made")]
    assert entry_point.attempt(child, *actions, cwd=parent.parent) == ["EROFS", "EBUSY", "ok"]


def test_a_named_profile_cannot_extend_what_others_could_write(alice, tmp_path):
    parent = write_profile()
    child = extending(alice, f"{NAMED}/own.toml", parent)
    alice.sandlock("check", "own").check()
    parent.chmod(0o666)
    errors = alice.sandlock("check", "own").check(1).stderr
    assert errors.startswith(f"{child}:1:12: extends: ") and str(parent) in errors
    alice.sandlock("check", child).check()


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("extends = ['a.toml']", "in a circle: a.toml > b.toml > c.toml > a.toml"),
        ("extends = ['gone.toml']", "gone.toml: No such file"),
        ("extends = ['pyton']", "did you mean python?"),
        ("extends = ['pipe.toml']", "pipe.toml is not a regular file"),
        ("extends = 'system'", "put brackets around it"),
        ("filesystem.extends = ['system']", "write extends at the top"),
        ("filesystem.deny = ['**.pem']", "** must stand alone"),
        ("filesystem.deny = ['*.[ch']", "a [ is not closed"),
        ("filesystem.deny = ['*/../a']", ".. cannot follow"),
        ("filesystem.deny = ['*.{a,b}']", "{a,b} is not expanded"),
        ("filesystem.read = [", "c.toml:1:"),
    ],
)
def test_a_mistake_in_a_parent_is_one_message_with_its_place_and_chain(alice, last, message):
    extending(alice, "a.toml", "b.toml")
    extending(alice, "b.toml", "c.toml")
    alice.write("c.toml", last)
    os.mkfifo(alice.home / "pipe.toml")
    [line] = alice.sandlock("check", "a.toml").check(1).stderr.splitlines()
    assert line.startswith(f"{alice.home}/c.toml:1:") and message in line
    assert "a.toml > b.toml > c.toml" in line


def test_a_chain_has_a_limit_of_depth(alice):
    alice.write("0.toml", "")
    for number in range(1, 18):
        extending(alice, f"{number}.toml", f"{number - 1}.toml", f"{number - 1}.toml")
    alice.sandlock("check", "16.toml").check()
    assert "limit of 16: 17.toml > 16.toml" in alice.sandlock("check", "17.toml").check(1).stderr


def test_all_refused_keys_are_named_at_once(alice):
    text = "config.fs_storage = '/srv'\nfilesystem.overlay = ['/usr']\nconfig.workdir = '.'"
    errors = alice.sandlock("convert", "-", "--", "true", input=text).check(1).stderr
    assert all(key in errors for key in ("fs_storage", "overlay", "config.workdir"))


def test_defer_is_taken_as_keep(alice):
    profile = alice.write("p.toml", "filesystem.on_exit = 'defer'")
    assert resolved(alice, profile) == {"filesystem": {"on_exit": "keep"}}


def test_check_says_that_a_variable_is_not_expanded(job, user):
    profile = write_profile(program={"env": {"X": "${HOME}/c"}})
    assert "X=${HOME}/c is taken literally" in user.sandlock("check", profile).check().stdout
    assert job.run(profile, "printenv", "X").check().stdout == "${HOME}/c\n"


@one_podman
@rootless_only
def test_a_container_gets_the_parents_rules_and_a_private_home(engine, user):
    parent = Path("/etc/sandlock/profiles/parent.toml")
    parent.write_text("[filesystem]\nread = ['/bin']\nhome = 'private'\ndeny = ['/work/**/*.key']")
    Path("/etc/sandlock/profiles/child.toml").write_text(
        "extends = ['parent']\nfilesystem.read_if_present = ['/work', '${HOME}/gone']"
    )
    user.write("app/a/b.key", "secret")
    user.write("app/a/c", "shown")
    script = "cat /work/a/*; echo made >~/file; cat ~/file"
    flags = ["--user=7", "-v", f"{user.home}/app:/work", "--annotation=io.sandlock.profile=child"]
    result = engine.run(*flags, IMAGE, "sh", "-c", script, syscalls={})
    assert result.check().stdout == "shownmade\n"
