"""The verified account, rule by rule: docs/reference/account.md."""

import json
import os
from pathlib import Path

import pytest

from harness import INSTALLED, SANDLOCK, Bundle, kernel
from harness.users import replace_entries, user_namespace

REFUSED = 77
GETENT = Path("/usr/bin/getent")
PROFILE = "/etc/sandlock/profiles/plain.toml"
CHECK = [SANDLOCK, "check", PROFILE]
SYSTEM_FOLDERS = "/ /bin /boot /dev /etc /lib /lib64 /proc /run /sbin /snug /sys /tmp /usr /var"


@pytest.fixture(autouse=True)
def plain_profile(fresh_machine):
    Path(PROFILE).write_text("[program]\nclean_env = true\n")


def assert_account(result, user, source="getent", home=None):
    output = result.check().stdout
    assert user.name in output and str(home or user.home) in output and source in output


def assert_refused(result, *causes):
    message = result.check(REFUSED).stderr
    assert all(str(cause) in message for cause in causes), message


def entry(user, home=None):
    return f"{user.name}:x:{user.uid}:{user.gid}::{user.home if home is None else home}:/bin/sh"


def set_home(user, home):
    replace_entries(Path("/etc/passwd"), [entry(user, home)])


# The home, and HOME


def test_check_prints_the_account_its_home_and_the_source(user):
    assert_account(user.run(*CHECK), user)


def test_the_real_uid_decides(root, alice):
    assert_account(root.run("setpriv", f"--ruid={alice.uid}", *CHECK, env={"HOME": None}), alice)


@pytest.mark.parametrize("home", [None, "", "{}/", "/{}/.", "{}/../alice", "{}/link"])
def test_home_may_be_unset_or_the_same_folder_by_another_spelling(alice, home):
    alice.symlink("link", alice.home)
    result = alice.run(*CHECK, env={"HOME": home and home.format(alice.home)})
    assert_account(result, alice)
    assert "link" not in result.stdout


@pytest.mark.parametrize("home", ["/etc", ".", "/srv/people/b/bob", "/nowhere"])
def test_any_other_home_is_refused_with_both_paths_and_both_ways_out(user, home):
    result = user.run(*CHECK, env={"HOME": home})
    assert_refused(result, f"HOME is {home},", f"unset HOME, or set it to {user.home}")


@pytest.mark.parametrize("command", [["check"], ["convert"], ["run", "-p"]], ids=" ".join)
def test_the_account_is_verified_before_a_profile_is_read(alice, command):
    result = alice.sandlock(*command, alice.write("bad.toml", "]["), env={"HOME": "/etc"})
    assert_refused(result, "HOME is /etc")


def test_a_plain_bundle_needs_no_account(ours, bundle, user):
    bundle.shell("echo ran").save()
    result = ours("run", "--bundle", bundle.path, bundle.id, env={"HOME": "/etc"})
    assert result.check().stdout == "ran\n"


def test_no_system_folder_can_be_a_home(alice):
    for home in [*SYSTEM_FOLDERS.split(), "/etc/", "//usr/.", "/var/lib/.."]:
        set_home(alice, home)
        assert_refused(alice.run(*CHECK, env={"HOME": None}), home, "system folder")


@pytest.mark.parametrize(
    ("home", "cause"),
    [
        ("", "not an absolute path"),
        ("home/alice", "not an absolute path"),
        ("/srv/home/alice/link", "leads to the system folder /etc"),
        ("/nowhere/../etc", "cannot be resolved"),
    ],
)
def test_a_home_that_is_relative_or_leads_to_a_system_folder_is_refused(alice, home, cause):
    alice.symlink("link", "/etc")
    set_home(alice, home)
    assert_refused(alice.run(*CHECK, env={"HOME": None}), cause)


@pytest.mark.parametrize("home", ["/var/lib/jenkins", "/tmp/ci", "/nonexistent"])
def test_a_home_may_be_below_a_system_folder_and_need_not_exist(alice, home):
    set_home(alice, home)
    assert_account(alice.run(*CHECK, env={"HOME": home}), alice, home=home)


def test_a_uid_without_an_account_is_refused(root):
    result = root.run("setpriv", "--reuid=4999", *CHECK)
    assert_refused(result, "uid 4999 is not in the account database")


# getent


def replace_getent(owner, mode=0o755, program=GETENT):
    copy = owner.write("getent", Path(program).read_bytes(), mode)
    kernel.bind(copy, GETENT)
    return copy


def overlay(folder):
    """Makes a folder of the machine safe to change."""
    for name in ("upper", "work"):
        Path("/tmp", name).mkdir()
    kernel.mount("overlay", folder, f"lowerdir={folder},upperdir=/tmp/upper,workdir=/tmp/work")


def test_a_getent_first_on_the_path_is_never_run(alice):
    script = f"#!/bin/sh\n: > {alice.home}/ran\necho '{entry(alice, '/forged')}'\n"
    environment = {"PATH": f"{alice.write('bin/getent', script, 0o755).parent}:/usr/bin"}

    assert_account(alice.run(*CHECK, env=environment), alice)
    assert not (alice.home / "ran").exists()
    assert "/forged" in alice.run("getent", "passwd", env=environment).check().stdout


def test_getent_gets_none_of_the_environment(alice):
    environment = {"LD_DEBUG": "libs"}
    assert alice.run(*CHECK, env=environment).check().stderr == ""
    assert "libc" in alice.run(GETENT, "passwd", "0", env=environment).stderr


@pytest.mark.parametrize("owner", [4101, 65534])
def test_a_getent_that_is_not_roots_is_refused(root, alice, owner):
    copy = replace_getent(root)
    assert_account(alice.run(*CHECK), alice)
    os.chown(copy, owner, 0)
    assert_refused(alice.run(*CHECK), f"/usr/bin/getent belongs to uid {owner}")


@pytest.mark.parametrize("mode", [0o775, 0o757])
def test_a_getent_that_others_can_write_is_refused(root, alice, mode):
    replace_getent(root, mode)
    assert_refused(alice.run(*CHECK), "can write to /usr/bin/getent")


@pytest.mark.parametrize(("owner", "mode"), [(4101, 0o755), (0, 0o775), (0, 0o1777)])
def test_a_getent_in_a_folder_that_others_can_change_is_refused(alice, owner, mode):
    overlay("/usr/bin")
    assert_account(alice.run(*CHECK), alice)
    os.chown("/usr/bin", owner, 0)
    os.chmod("/usr/bin", mode)
    assert_refused(alice.run(*CHECK), "getent is not trusted", "/usr/bin")


def test_a_link_to_getent_and_the_folders_behind_it_must_be_roots(root, alice):
    copy = root.write("tools/getent", GETENT.read_bytes(), 0o755)
    overlay("/usr/bin")
    GETENT.unlink()
    GETENT.symlink_to(f"../..{copy}")
    assert_account(alice.run(*CHECK), alice)

    alice.own(GETENT)
    assert_refused(alice.run(*CHECK), "/usr/bin/getent belongs to uid 4101")
    root.own(GETENT)
    alice.own(copy.parent)
    assert_refused(alice.run(*CHECK), "tools belongs to uid 4101")


@pytest.mark.parametrize(
    ("program", "cause"),
    [("true", "not in the account database"), ("false", "status 1"), ("echo", "fields")],
)
def test_a_getent_that_gives_no_entry_is_refused(root, alice, program, cause):
    replace_getent(root, program=f"/usr/bin/{program}")
    assert_refused(alice.run(*CHECK), cause)


def test_the_lookup_works_with_sigchld_ignored(alice):
    assert_account(alice.run("env", "--ignore-signal=CHLD", *CHECK), alice)


@pytest.mark.parametrize("closed", ["<&-", ">&-", "<&- >&-", "<&- >&- 2>&-"])
def test_the_lookup_works_with_standard_streams_closed(alice, closed):
    # The wrong profile, with its status of 1, is read only once the account is verified.
    command = [SANDLOCK, "check", alice.write("bad.toml", "][")]
    alice.run("sh", "-c", f'exec "$@" {closed}', "sh", *command).check(1)


def in_new_root(user, *options, passwd=None):
    """Runs `check` on a tmpfs root made by bubblewrap, with `passwd` as a file of that tmpfs."""
    command = ["bwrap", "--perms", "644", "--file", "0", "/etc/passwd"]
    command += ["--bind", "/proc", "/proc", "--dev-bind", "/dev", "/dev"]
    for path in (INSTALLED, PROFILE, "/lib", "/lib64"):
        command += ["--ro-bind-try", path, path]
    text = f"{passwd or entry(user)}\n"
    return user.run(*command, *options, *CHECK, input=text, env={"HOME": None})


def test_getent_may_be_in_bin_and_nowhere_else(root):
    assert_account(in_new_root(root, "--ro-bind", GETENT, "/bin/getent"), root)
    assert_refused(in_new_root(root, "--ro-bind", GETENT, "/sbin/getent"), "there is no /usr/bin/")


# The choice of source


def test_a_container_with_several_ranges_asks_getent(root, alice):
    with user_namespace(root, "0 0 1\n4101 4101 1\n") as enter:
        result = root.run(*enter, "--setuid=4101", "--setgid=4101", *CHECK, env={"HOME": None})
    assert_account(result, alice)


def test_the_root_of_a_namespace_of_one_uid_cannot_supply_its_own_getent(alice):
    own_getent = alice.write("getent", GETENT.read_bytes(), 0o755)
    options = ["--unshare-user", "--uid", "0", "--gid", "0", "--ro-bind", own_getent, GETENT]
    result = in_new_root(alice, *options, passwd="forged:x:0:0::/etc/ssh:/bin/sh")
    assert_refused(result, "not the one generated for a job")


def test_a_container_with_one_range_asks_getent(root):
    with user_namespace(root, "0 0 65536\n") as enter:
        assert_account(root.run(*enter, *CHECK), root)
        root.run(*enter, SANDLOCK, "run", "-p", "system", "--", "true").check()


def test_a_range_whose_root_does_not_own_getent_is_refused(root):
    with user_namespace(root, "0 200000 65536\n") as enter:
        assert_refused(root.run(*enter, *CHECK), "getent is not trusted")


def test_a_namespace_with_no_map_is_refused(alice):
    assert_refused(alice.run("unshare", "--user", *CHECK), "maps no uid")


# Inside a job

JOB = ["run", "-r", "/usr", "-r", "/bin", "-r", "/lib", "-r", "/lib64", "-r", "/etc"]
JOB += ["-r", INSTALLED, "--cwd", "/"]


@pytest.mark.parametrize("options", [[], ["--user", "0:0"]], ids=["own ids", "as uid 0"])
def test_a_job_inside_a_job_gets_the_generated_account(alice, options):
    assert_account(alice.sandlock(*JOB, *options, "--", *CHECK), alice, "enclosing job")


def test_a_job_of_roots_has_no_user_namespace_and_asks_getent(root):
    assert_account(root.sandlock(*JOB, "--", *CHECK), root)


def test_a_job_is_refused_another_home_too(alice):
    assert_refused(alice.sandlock(*JOB, "--env", "HOME=/etc", "--", *CHECK), "HOME is /etc")


def last_descendant(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return last_descendant(children[0]) if children else pid


@pytest.mark.parametrize(
    ("forged", "cause"),
    [("/tmp/passwd", "not on the tmpfs of the root"), ("{}/passwd", "not on a read-only tmpfs")],
    ids=["from the job's tmp", "from a grant"],
)
def test_a_forged_passwd_bound_over_the_generated_one_is_refused(root, alice, forged, cause):
    forged = forged.format(alice.home)
    script = (
        f"echo '{entry(alice, '/etc/ssh')}' > {forged}; echo; read _ < {alice.home}/go; exec \"$@\""
    )
    os.mkfifo(alice.home / "go")
    alice.own(alice.home / "go")
    command = [*JOB, "-w", alice.home, "--env", "HOME=", "--"]

    with alice.popen(SANDLOCK, *command, "sh", "-c", script, "sh", *CHECK) as job:
        try:
            assert job.stdout.readline() == "\n", job.stderr.read()
            # A job cannot mount, so root does it for the job.
            enter = ["nsenter", f"--target={last_descendant(job.pid)}", "--mount"]
            root.run(*enter, "mount", "-n", "--bind", "-o", "ro", forged, "/etc/passwd").check()
            (alice.home / "go").write_text("\n")
            assert job.wait(60) == REFUSED
            assert cause in job.stderr.read()
        finally:
            job.kill()


def test_a_passwd_on_a_writable_root_is_refused(alice):
    assert_account(in_new_root(alice, "--remount-ro", "/"), alice, "enclosing job")
    assert_refused(in_new_root(alice), "not on a read-only tmpfs")


@pytest.mark.parametrize(
    ("passwd", "cause"),
    [
        ("alice:x:4101:4101::/a:\nalice:x:4101:4101::/b:", "not exactly one line"),
        ("alice:x:4101:4101::/a", "6 fields"),
        ("alice:x:0:4101::/a:", "it is for 0:4101"),
        ("alice:x:4101:0::/a:", "it is for 4101:0"),
        ("alice:x:4101:4101::/etc:", "system folder"),
    ],
)
def test_a_jobs_passwd_must_be_one_sound_line_for_our_ids(alice, passwd, cause):
    assert_refused(in_new_root(alice, "--remount-ro", "/", passwd=passwd), cause)


def test_the_hosts_passwd_is_not_taken_for_a_jobs(alice):
    result = alice.run("unshare", "--map-current-user", *CHECK)
    assert_refused(result, "not a regular file of this user")


# Under a rootless engine

ENGINE_MAP = "0 4101 1\n1 1000000 65536\n"


def call_hook(root, alice, id_map, **variables):
    """Has the hook apply a profile of alice's, from where her podman would call it."""
    alice.write(".config/sandlock/profiles/hers.toml", "program.env.FROM = 'alice'")
    bundle = Bundle(alice)
    config = bundle.config | {"annotations": {"io.sandlock.profile": "hers"}}
    config["root"]["path"] = str(bundle.rootfs)
    folder = "userdata/run/userdata"  # podman's is the last of that name
    marker = {"source": str(alice.write(f"{folder}/.containerenv")), "options": ["bind"]}
    config["mounts"].append({"destination": "/run/.containerenv", "type": "bind", **marker})
    with user_namespace(root, id_map) as enter:
        command = [*enter, SANDLOCK, "hook", "precreate"]
        return root.run(*command, input=json.dumps(config), env=alice.environment | variables)


def test_a_rootless_engine_stands_for_the_account_that_it_maps_to_root(root, alice):
    assert "FROM=alice" in call_hook(root, alice, ENGINE_MAP).check().stdout


def test_under_a_rootless_engine_the_private_group_may_still_write(root, alice):
    alice.mkdir(".config").chmod(0o775)
    call_hook(root, alice, ENGINE_MAP).check()
    os.chown(alice.home / ".config", -1, alice.first_subid)
    assert "through its group" in call_hook(root, alice, ENGINE_MAP).check(1).stderr


def test_an_engine_with_one_uid_needs_podmans_word(root, alice):
    agreed = call_hook(root, alice, "0 4101 1\n", _CONTAINERS_ROOTLESS_UID=4101)
    assert "FROM=alice" in agreed.check().stdout
    call_hook(root, alice, "0 4101 1\n", _CONTAINERS_ROOTLESS_UID=4102).check(REFUSED)
    call_hook(root, alice, "0 4101 1\n").check(REFUSED)


def test_a_container_with_its_own_usr_is_no_rootless_engine(root, alice):
    overlay("/usr")
    alice.own(Path("/usr"))
    assert_refused(call_hook(root, alice, ENGINE_MAP), "/ belongs to uid 65534")


def test_under_a_rootless_engine_the_users_own_getent_is_refused(root, alice):
    replace_getent(alice)
    assert_refused(call_hook(root, alice, ENGINE_MAP), "getent is not trusted")


def test_a_users_command_does_not_get_the_engines_source(root):
    with user_namespace(root, ENGINE_MAP) as enter:
        assert_refused(root.run(*enter, *CHECK, env={"HOME": None}), "belongs to uid 65534")
