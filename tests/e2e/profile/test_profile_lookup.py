"""Finding a profile by path, on standard input and by name: docs/reference/account.md."""

import os
import shutil
import struct
from pathlib import Path

import pytest

from harness import INSTALLED, SCRATCH, kernel
from harness.users import replace_entries

OWN = ".config/sandlock/profiles"
SYSTEM = Path("/etc/sandlock/profiles")


def found(user, profile, **options):
    """The file that `check` says it has read."""
    last_line = user.sandlock("check", profile, **options).check().stdout.splitlines()[-1]
    return Path(last_line.removesuffix(": ok"))


def refusal(user, profile):
    return user.sandlock("check", profile).check(1).stderr


@pytest.fixture
def own(alice):
    return alice.write(f"{OWN}/p.toml")


def test_a_name_is_sought_at_home_then_in_etc_then_among_the_installed(root, alice, own):
    share = INSTALLED / "share/sandlock-oci"
    kernel.mount("tmpfs", share, "mode=755")
    installed = root.write(share / "profiles/p.toml")
    system = root.write(SYSTEM / "p.toml")

    for file in (own, system, installed):
        assert found(alice, "p") == file
        file.unlink()
    message = refusal(alice, "p")
    assert all(str(file.parent) in message for file in (own, system, installed))


def test_the_home_of_the_lookup_is_the_verified_one(alice, own):
    assert found(alice, "p", env={"HOME": None}) == own


def test_an_absolute_xdg_config_home_replaces_dot_config(alice, own):
    xdg = alice.write("xdg/sandlock/profiles/p.toml")
    assert found(alice, "p", env={"XDG_CONFIG_HOME": alice.home / "xdg"}) == xdg
    assert found(alice, "p", env={"XDG_CONFIG_HOME": "xdg"}) == own
    assert found(alice, "p", env={"XDG_CONFIG_HOME": ""}) == own
    alice.sandlock("check", "p", env={"XDG_CONFIG_HOME": "/nowhere"}).check(1)


def test_a_slash_or_the_suffix_makes_a_path_and_a_dash_is_standard_input(alice, own):
    bare = alice.write("p")
    suffixed = alice.write("p.toml")
    assert found(alice, "p") == own
    assert found(alice, "./p") == bare
    assert found(alice, "p.toml") == suffixed
    assert found(alice, "-", input="") == Path("-")
    assert "<stdin>:1:1: " in alice.sandlock("check", "-", input="]").check(1).stderr


def test_a_profile_given_by_path_may_be_anyones(alice, bob):
    his = bob.write("p.toml", mode=0o666)
    assert found(alice, his) == his


@pytest.mark.parametrize("part", [f"{OWN}/p.toml", OWN, ".config", "."])
def test_the_file_and_each_folder_must_belong_to_the_account_or_root(root, alice, bob, own, part):
    root.own(alice.home / part)
    assert found(alice, "p") == own
    bob.own(alice.home / part)
    assert f"{alice.home / part} belongs to uid {bob.uid}" in refusal(alice, "p")


@pytest.mark.parametrize("part", [f"{OWN}/p.toml", OWN, "."])
def test_what_anyone_can_write_is_refused_and_no_later_profile_is_used(root, alice, own, part):
    root.write(SYSTEM / "p.toml")
    (alice.home / part).chmod(0o757)
    assert f"anyone can write to {alice.home / part};" in refusal(alice, "p")


def test_a_loose_folder_without_the_profile_is_passed_over(root, alice):
    root.write(SYSTEM / "p.toml")
    alice.mkdir(OWN).chmod(0o777)
    assert found(alice, "p") == SYSTEM / "p.toml"


def test_a_folder_that_cannot_be_searched_is_not_passed_over(root, alice):
    root.write(SYSTEM / "p.toml")
    alice.mkdir(OWN).chmod(0)
    assert "Permission denied" in refusal(alice, "p")


def test_a_sticky_folder_may_be_open_to_all_but_a_sticky_file_may_not(alice, own):
    own.parent.chmod(0o1777)
    assert found(alice, "p") == own
    own.chmod(0o1666)
    assert "anyone can write" in refusal(alice, "p")


def test_a_link_and_the_way_to_its_target_are_checked(alice, bob):
    target = alice.write("dotfiles/p.toml")
    link = alice.symlink(f"{OWN}/p.toml", "../../../dotfiles/p.toml")
    assert found(alice, "p") == link

    bob.own(link)
    assert f"{link} belongs to uid {bob.uid}" in refusal(alice, "p")
    alice.own(link)
    target.parent.chmod(0o777)
    assert "dotfiles;" in refusal(alice, "p")


def test_what_is_no_regular_file_is_refused_without_waiting(alice):
    os.mkfifo(alice.mkdir(OWN) / "pipe.toml")
    alice.symlink(f"{OWN}/loop.toml", "loop.toml")
    assert "not a regular file" in refusal(alice, "pipe")
    assert "Too many levels of symbolic links" in refusal(alice, "loop")


def let_bob_write(file):
    """What `setfacl -m user:bob:rw` stores."""
    entries = [(0x01, 6, -1), (0x02, 6, 4102), (0x04, 4, -1), (0x10, 6, -1), (0x20, 4, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    os.setxattr(file, "system.posix_acl_access", acl)


SHARINGS = {
    "another group": lambda file: os.chown(file, -1, 4202),
    "a second member": lambda _: replace_entries(Path("/etc/group"), ["alice:x:4101:alice,bob"]),
    "another name": lambda _: replace_entries(Path("/etc/group"), ["staff:x:4101:"]),
    "bob's primary": lambda _: replace_entries(Path("/etc/passwd"), ["bob:x:4102:4101::/b:"]),
    "an access control list": let_bob_write,
}


@pytest.mark.parametrize("sharing", SHARINGS)
def test_a_group_may_write_only_while_it_is_the_users_alone(alice, own, sharing):
    own.chmod(0o664)
    assert found(alice, "p") == own
    SHARINGS[sharing](own)
    assert f"others can write to {own} through its group" in refusal(alice, "p")


def test_endless_input_is_refused_at_the_limit(alice):
    assert "larger than the limit" in refusal(alice, "/dev/zero")


def test_a_ready_profile_needs_no_trusted_folder_unless_it_was_changed(alice):
    prefix = Path(shutil.copytree(INSTALLED, SCRATCH / "prefix", symlinks=True))
    for folder in ("bin", "share", "share/sandlock-oci/profiles"):
        (prefix / folder).chmod(0o777)
    ready, project = prefix / "share/sandlock-oci/profiles", alice.mkdir("project")

    def run(name):
        words = ["run", "-p", name, "--net-allow=localhost:9", "--", "true"]
        return alice.run(prefix / "bin/sandlock-oci", *words, cwd=project)

    run("c").check()
    shutil.copy(ready / "agent.toml", ready / "c.toml")
    assert "chmod go-w" in run("c").check(125).stderr
    with open(ready / "system.toml", "a") as file:
        file.write("# more\n")
    assert "system.toml" in run("python").check(125).stderr
    for folder in ("share", "share/sandlock-oci/profiles"):
        (prefix / folder).chmod(0o755)
    run("python").check()
