"""`learn --merge`: adding to a profile that a person wrote."""

import os
import subprocess
import tomllib

from harness import SANDLOCK, probe
from harness.entry_points import try_command
from harness.jobs import PYTHON
from harness.learning import merge

WRITTEN = f"""# The nightly build.
[filesystem]
read = [
    "{probe("try").parent}",
    "${{HOME}}/.config",   # settings
    "docs",
]
deny = ["${{HOME}}/data/secret"]  # never

[limits]
memory = "1G"
"""


def test_a_merge_adds_what_is_missing_shows_it_and_keeps_the_rest(user):
    files = [user.write(name) for name in (".config/tool", "docs/page", "data/a$b")]
    profile = user.write("p.toml", WRITTEN, 0o640)
    command = try_command(*(("read", file) for file in files), ("write", user.write("log")))
    merged = merge(user, profile, *command)

    expected = WRITTEN.replace('"docs",\n', '"docs",\n    "${HOME}/data/a$$b",\n')
    expected = expected.replace("# never\n", '# never\nwrite = ["${HOME}/log"]\n')
    assert profile.read_text() == expected
    assert 'read = ["${HOME}/data/a$$b"]' in merged.result.stderr
    assert profile.stat().st_mode & 0o777 == 0o640
    assert merged.run(*command).check().stdout == merged.result.stdout


def test_a_second_merge_of_the_same_run_changes_no_byte(alice):
    app = alice.mkdir("app")
    profile = alice.write("profiles/p.toml", "")
    script = """mkdir -p build /tmp/stage ~/.tool; echo x >/tmp/log; cat /tmp/log >/tmp/stage/f
        mktemp -p build; ln -sf /etc/hosts build/link; cat build/link; date >~/.tool/last"""
    merge(alice, profile, "sh", "-ec", script, cwd=app).run("sh", "-ec", script, cwd=app).check()
    before = profile.read_bytes(), profile.stat().st_ino
    assert "nothing to add" in merge(alice, profile, "sh", "-ec", script, cwd=app).result.stderr
    assert (profile.read_bytes(), profile.stat().st_ino) == before


def test_the_directory_is_added_where_relative_paths_depend_on_it(alice):
    app, command = alice.write("app/file", "text").parent, try_command(("read", "file"))
    merged = merge(alice, alice.write("p.toml"), *command, cwd=app)
    assert merged.get("program", "cwd") == "."
    assert merged.run(*command, cwd=app).check().stdout == "ok text\n"


def test_a_profile_that_starts_in_one_folder_gets_no_relative_paths(alice):
    app, command = alice.write("app/file", "text").parent, try_command(("read", "file"))
    profile = alice.write("p.toml", '[program]\ncwd = "${HOME}/app"\n')
    assert merge(alice, profile, *command, cwd=app).run(*command).check().stdout == "ok text\n"


def test_eight_merges_at_once_lose_no_grant(alice):
    # A long profile keeps each merge between its reading and its writing for a while.
    profile = alice.write("p.toml", "# a comment\n" * 100_000)
    files = [alice.write(f"data/{n}") for n in range(8)]
    command = [SANDLOCK, "learn", "--merge", profile, "--", "sh", "-c", 'echo; cat "$0" -']
    children = [alice.popen(*command, file, stdin=subprocess.PIPE) for file in files]
    for child in children:
        child.stdout.readline()
    for child in children:
        child.stdin.close()
    for child in children:
        with child:
            assert child.wait() == 0
    granted = tomllib.loads(profile.read_text())["filesystem"]["read"]
    assert {f"${{HOME}}/data/{n}" for n in range(8)} <= set(granted)


def test_a_denial_is_reported_and_never_overridden(alice):
    secret = alice.write("data/secret/key", "key")
    alice.mkdir(".config"), alice.mkdir("docs")
    profile = alice.write("p.toml", WRITTEN + '[syscalls]\nextra_deny = ["sysv_ipc"]\n')
    actions = [("read", alice.symlink("alias", secret)), ("create", secret.parent / "new")]
    merged = merge(alice, profile, *try_command(*actions, ("call", "shmctl")))
    assert (len(merged.read), merged.write, merged.get("syscalls", "extra_allow")) == (3, [], [])
    assert f"{secret}: filesystem.deny denies it" in merged.result.stderr
    assert "shmctl: syscalls.extra_deny denies it" in merged.result.stderr


def test_a_write_below_a_read_grant_gets_its_own_entry(alice):
    written = '[filesystem]\nwrite = ["${HOME}/app"]\nread = ["${HOME}/app/src"]\n'
    command = try_command(("write", alice.write("app/src/version")))
    merged = merge(alice, alice.write("p.toml", written), *command)
    assert merged.write == ["${HOME}/app", "${HOME}/app/src/version"]
    assert merged.run(*command).check().stdout == "ok\n"


def test_only_limits_that_were_exceeded_are_raised(alice):
    profile = alice.write("p.toml", '[limits]\nmemory = "20M" # tight\nprocesses = 2\n')
    merge(alice, profile, PYTHON, "-I", "-c", "held = b'x' * (40 << 20)")
    assert profile.read_text().startswith('[limits]\nmemory = "128M" # tight\nprocesses = 2\n\n')


def test_the_file_is_replaced_whole_behind_its_link_and_for_its_owner(alice, root):
    real = alice.write("dotfiles/p.toml", "# mine\n")
    link = alice.symlink("p.toml", real)
    with open(real) as reader:
        merge(root, link, probe("try"))
        assert reader.read() == "# mine\n"
    assert link.is_symlink()
    assert real.stat().st_uid == alice.uid
    assert str(probe("try")) in real.read_text()
    assert list(real.parent.iterdir()) == [real]


def test_a_colleagues_file_keeps_its_group(alice, bob):
    profile = alice.write("p.toml", "# ours\n", 0o660)
    os.chown(profile, bob.uid, bob.gid)
    merge(alice, profile, probe("try"), extra_groups=[bob.gid])
    assert (profile.stat().st_gid, profile.stat().st_mode & 0o777) == (bob.gid, 0o660)


def test_an_edit_during_the_run_is_kept(alice):
    profile = alice.write("p.toml", "# before\n")
    merge(alice, profile, "sh", "-c", "echo '# meanwhile' >>p.toml")
    assert profile.read_text().startswith("# before\n# meanwhile\n")
