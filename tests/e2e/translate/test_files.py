"""What a job can do with files: grants, denials, links, and the host changing things meanwhile."""

import os
import socket
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from harness import (
    INSTALLED,
    ROOT,
    SANDLOCK,
    SCRATCH,
    assert_no_leaks,
    cgroups,
    kernel,
    probe,
    root_only,
    rootless_only,
)
from harness.entry_points import EntryPoint, is_refusal, profile_text, try_command, write_profile

# Tests that would only repeat themselves under each stock runtime take one.
two_entry_points = pytest.mark.parametrize("entry_point", ["job", "crun-debian"], indirect=True)


@pytest.fixture
def ws(user):
    user.write("ws/file", "text")
    user.write(".ssh/id", "key")
    return user.home / "ws"


def refused(answers):
    return [is_refusal(answer) for answer in answers]


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def listening(user, path):
    server = socket.socket(socket.AF_UNIX)
    server.bind(str(user.mkdir(Path(path).parent) / Path(path).name))
    user.own(user.home / path)
    server.listen(16)
    return closing(server)


def test_a_job_sees_its_grants_and_nothing_else(job, user, ws):
    profile = user.write("p.toml", profile_text(read=[probe("try")], write=[ws]))
    assert job.attempt(
        profile,
        ("list", "/"),
        ("list", "/etc"),
        ("list", "/tmp"),
        ("list", "/dev/shm"),
        ("list", user.home),
        ("list", "/dev"),
    ) == [
        "ok dev etc proc srv tmp var",
        "ok group hosts passwd",
        "ok",
        "ok",
        "ok ws",
        "ok core fd full null ptmx pts random shm stderr stdin stdout tty urandom zero",
    ]


def test_a_write_outside_a_write_grant_fails_and_lands_nowhere(job, user, ws):
    places = ["/", "/dev", "/etc", "/usr", user.home, ws, "/tmp", "/dev/shm"]
    answers = job.attempt(write_profile(write=[ws]), *(("create", f"{p}/new") for p in places))
    assert refused(answers) == [True] * 5 + [False] * 3
    assert (ws / "new").exists()
    assert not Path("/tmp/new").exists()


@two_entry_points
def test_the_more_specific_grant_wins_and_write_wins_a_tie(entry_point, user, ws):
    for name in ("ws/ro/a", "ws/ro/rw/a", "tie/a"):
        user.write(name)
    profile = write_profile(read=["ws/ro", "tie"], write=["ws/ro/rw", "ws", "tie"])
    answers = entry_point.attempt(
        profile, *(("write", user.home / p) for p in ("ws/file", "ws/ro/a", "ws/ro/rw/a", "tie/a"))
    )
    assert answers == ["ok", "EROFS", "ok", "ok"]


def test_files_move_freely_between_a_write_grant_and_one_inside_it(job, user, ws):
    user.mkdir("ws/cache")
    answers = job.attempt(
        write_profile(write=[ws, ws / "cache"]), ("rename", ws / "file", ws / "cache/file")
    )
    assert answers == ["ok"]


def test_a_missing_grant_is_an_error_with_its_place(user):
    profile = user.write("p.toml", '[filesystem]\nread = ["/lib32", "/usr",\n  "/no/such"]\n')
    result = user.sandlock("run", "-p", profile, "--", "true").check(125)
    assert result.stderr.startswith(f"{profile}:3:3: filesystem.read: /no/such: No such file")


def test_a_grant_of_tmp_is_the_hosts_and_one_of_the_root_is_not(job, user):
    user.write("/tmp/host", "host's")
    action = ("read", "/tmp/host")
    assert job.attempt(write_profile(read=["/tmp"]), action) == ["ok host's"]
    assert job.attempt(write_profile(read=["/tmp/host"]), action) == ["ok host's"]
    assert job.attempt(write_profile(read=["/"]), action) == ["ENOENT"]


@two_entry_points
def test_a_grant_of_the_root_keeps_proc_and_dev_the_jobs_own(entry_point, user, ws):
    answers = entry_point.attempt(
        write_profile(read=["/", "/proc/self/maps", "/dev"]),
        ("read", ws / "file"),
        ("write", ws / "file"),
        ("type", f"/proc/{os.getpid()}"),
        ("type", "/dev/kmsg"),
    )
    assert answers == ["ok text", "EROFS", "ENOENT", "ENOENT"]


# Denials


def test_a_denied_file_gives_an_error_for_reading_and_writing(entry_point, user, ws):
    secret = user.write("ws/.env", "secret")
    actions = [("read", secret), ("write", secret), ("truncate", secret), ("chmod", secret, "0600")]
    assert (
        refused(entry_point.attempt(write_profile(write=[ws], deny=[secret]), *actions))
        == [True] * 4
    )
    assert secret.read_text() == "secret"
    assert entry_point.attempt(write_profile(write=[ws], deny=[secret]), ("type", secret)) == [
        "ok s" if entry_point.name == "job" else "ok c"
    ]
    assert refused(entry_point.attempt(write_profile(write=[ws]), *actions)) == [False] * 4


@two_entry_points
def test_a_denied_file_cannot_be_linked_renamed_or_removed(entry_point, user, ws):
    secret = user.write("ws/.env", "secret")
    actions = [
        ("link", secret, ws / "linked"),
        ("rename", secret, ws / "moved"),
        ("rename", ws / "file", secret),
        ("remove", secret),
    ]
    assert (
        refused(entry_point.attempt(write_profile(write=[ws], deny=[secret]), *actions))
        == [True] * 4
    )
    assert refused(entry_point.attempt(write_profile(write=[ws]), *actions)) == [False] * 4


@pytest.mark.parametrize("name", [".env", "new/folders/.env"])
def test_a_denied_path_that_does_not_exist_cannot_be_made(job, ws, name):
    path = ws / name
    actions = [
        ("create", path),
        ("mkdir", path),
        ("symlink", "file", path),
        ("link", ws / "file", path),
        ("rename", ws / "file", path),
    ]
    assert refused(job.attempt(write_profile(write=[ws], deny=[path]), *actions)) == [True] * 5
    assert listing(ws) == ["file"]
    assert job.attempt(write_profile(write=[ws]), ("create", ws / ".env")) == ["ok"]


def test_what_a_job_puts_beside_a_placeholder_stays(job, ws):
    profile = write_profile(write=[ws], deny=[ws / "new/.env"])
    assert job.attempt(profile, ("create", ws / "new/other")) == ["ok"]
    assert listing(ws) == ["file", "new", "new/other"]


def test_a_file_in_the_way_of_a_denied_path_cannot_become_a_folder(job, ws):
    actions = [("write", ws / "file"), ("remove", ws / "file")]
    profile = write_profile(write=[ws], deny=[ws / "file/secret"])
    assert job.attempt(profile, *actions) == ["ok", "EBUSY"]
    assert job.attempt(write_profile(write=[ws]), *actions) == ["ok", "ok"]


def test_a_closed_folder_cannot_be_opened_to_reach_a_denied_file(job, user, ws):
    secret = user.write("ws/closed/secret", "secret")
    actions = [("chmod", secret.parent, "0700"), ("read", secret)]
    secret.parent.chmod(0)
    assert is_refusal(job.attempt(write_profile(write=[ws], deny=[secret]), *actions)[1])
    secret.parent.chmod(0)
    assert job.attempt(write_profile(write=[ws]), *actions) == ["ok", "ok secret"]


def test_more_denials_than_descriptors_are_refused_with_the_fix(user, ws):
    profile = write_profile(write=[ws], deny=[ws / f"{i}/.env" for i in range(80)])
    command = (SANDLOCK, "run", "-p", profile, "--", "true")
    assert "raise `ulimit -n`" in user.run("prlimit", "--nofile=64", *command).check(125).stderr
    assert listing(ws) == ["file"]
    user.run("prlimit", "--nofile=256", *command).check()


def test_git_does_not_see_a_placeholder(job, user, ws):
    user.run("git", "init", "-q", ws).check()
    status = ("git", "-C", ws, "status", "--porcelain")
    profile = write_profile(write=[ws], deny=[ws / ".env", ws / "deep/er/.env"])
    with job.paused(profile):
        assert (ws / ".env").exists()
        assert user.run(*status).check().stdout == "?? file\n"
    assert job.run(profile, *status).check().stdout == "?? file\n"


def test_a_placeholder_in_a_closed_folder_is_cleared_once_that_is_open(job, user, ws):
    folder = user.mkdir("ws/closed")
    profile = write_profile(write=[ws], deny=[folder / ".env"])
    assert job.attempt(profile, ("chmod", folder, "0")) == ["ok"]
    folder.chmod(0o700)
    job.run(write_profile(), "true").check()
    assert listing(ws) == ["closed", "file"]


def test_the_next_run_clears_the_placeholder_of_a_killed_one(job, user, ws):
    profile = write_profile(write=[ws], deny=[ws / "new/.env"])
    command = (SANDLOCK, "run", "-p", profile, "--", *try_command(("pause",)))
    with user.popen(*command, stdin=subprocess.PIPE) as launcher:
        assert launcher.stdout.readline() == "paused\n"
        launcher.kill()
        assert launcher.stdout.read() == ""
    assert listing(ws) == ["file", "new", "new/.env"]
    job.run(write_profile(), "true").check()
    assert listing(ws) == ["file"]
    assert_no_leaks()


@pytest.mark.parametrize("second_denies", ["new/.env", "new"])
def test_two_jobs_with_one_placeholder_do_not_expose_each_other(job, ws, second_denies):
    first = job.paused(write_profile(write=[ws], deny=[ws / "new/.env"]))
    first.__enter__()
    profile = write_profile(write=[ws], deny=[ws / second_denies])
    with job.paused(profile, ("mkdir", ws / "new"), ("create", ws / "new/.env")) as answers:
        first.__exit__(None, None, None)
    assert refused(answers) == [True, True]
    assert listing(ws) == ["file"]


def test_a_job_with_hundreds_of_placeholders_in_one_folder_keeps_each(job, ws):
    paths = [ws / f"{number:03}.env" for number in range(300)]
    first = job.paused(write_profile(write=[ws], deny=paths[::50]))
    first.__enter__()
    creations = [("create", path) for path in paths[::50]]
    with job.paused(write_profile(write=[ws], deny=paths), *creations) as answers:
        first.__exit__(None, None, None)
        assert all(path.exists() for path in paths)
    assert refused(answers) == [True] * 6
    assert listing(ws) == ["file"]


def test_jobs_of_two_accounts_do_not_expose_each_other(root, alice):
    ws = alice.mkdir("ws")
    ws.chmod(0o777)
    profile = write_profile(write=[ws], deny=[ws / ".env"])
    first = EntryPoint("job", alice).paused(profile)
    first.__enter__()
    with EntryPoint("job", root).paused(profile, ("create", ws / ".env")) as answers:
        first.__exit__(None, None, None)
    assert refused(answers) == [True]
    assert listing(ws) == []


def test_convert_refuses_a_denial_that_needs_a_placeholder(user, ws):
    profile = write_profile(write=[ws], deny=[ws / ".env"])
    result = user.sandlock("convert", profile, "-o", "bundle", "--", "true").check(1)
    assert f"filesystem.deny: {ws}/.env does not exist inside a write grant" in result.stderr
    assert not (user.home / "bundle").exists()
    user.write("ws/.env")
    user.sandlock("convert", profile, "-o", "bundle", "--", "true").check()


def test_folders_above_a_denied_path_cannot_be_moved_aside(entry_point, user, ws):
    hooks = user.write("ws/app/.git/hooks/pre-commit", "hook").parent
    actions = [
        ("rename", hooks, ws / "app/.git/old"),
        ("rename", ws / "app/.git", ws / "app/old"),
        ("rename", ws / "app", ws / "old"),
    ]
    profile = write_profile(write=[ws], deny=[hooks])
    assert entry_point.attempt(profile, *actions, ("create", ws / "app/.git/new")) == [
        *["EBUSY"] * 3,
        "ok",
    ]
    assert entry_point.attempt(write_profile(write=[ws]), *actions) == ["ok"] * 3


def test_a_denied_link_and_its_target_are_both_denied(job, user, ws):
    target = user.write("ws/dotfiles/env", "secret")
    link = user.symlink("ws/.env", "dotfiles/env")
    actions = [("read", link), ("read", target), ("remove", link)]
    assert refused(job.attempt(write_profile(write=[ws], deny=[link]), *actions)) == [True] * 3
    assert job.attempt(write_profile(write=[ws]), *actions) == ["ok secret", "ok secret", "ok"]


def test_a_link_on_the_way_to_a_denied_file_works_and_stays(job, user, ws):
    user.write("ws/real/secret", "secret")
    user.write("ws/real/open", "open")
    link = user.symlink("ws/config", "real")
    answers = job.attempt(
        write_profile(write=[ws], deny=[link / "secret"]),
        ("read", link / "open"),
        ("read", link / "secret"),
        ("read", ws / "real/secret"),
        ("remove", link),
    )
    assert refused(answers) == [False, True, True, True]


@two_entry_points
def test_a_denied_link_in_a_read_grant_is_denied_with_its_target(entry_point, user, ws):
    target = user.write("ws/dotfiles/env", "secret")
    link = user.symlink("ws/.env", "dotfiles/env")
    actions = [("read", link), ("read", target), ("read", ws / "file")]
    answers = entry_point.attempt(write_profile(read=[ws], deny=[link]), *actions)
    assert refused(answers) == [True, True, False]


@two_entry_points
def test_a_denied_file_is_denied_wherever_it_shows(entry_point, user, ws):
    secret = user.write("ws/.env", "secret")
    kernel.bind(ws, user.mkdir("alias"))
    keys = {
        "read": ["alias"],
        "write": [ws],
        "mount": [f"/work:{ws}", f"/one:{secret}:ro"],
    }
    actions = [("read", path) for path in (secret, user.home / "alias/.env", "/work/.env", "/one")]
    for denied in (secret, "/work/.env", "alias/.env"):
        assert (
            refused(entry_point.attempt(write_profile(**keys, deny=[denied]), *actions))
            == [True] * 4
        )
    assert entry_point.attempt(write_profile(**keys), *actions) == ["ok secret"] * 4


@pytest.mark.parametrize("denied", ["ws", "alias"])
def test_a_mount_that_another_has_covered_hides_no_name_of_a_denied_file(job, user, ws, denied):
    user.write("ws/sub/.env", "secret")
    kernel.mount("tmpfs", user.mkdir("alias/sub"))
    kernel.bind(ws, user.home / "alias")
    actions = [("read", user.home / name / "sub/.env") for name in ("ws", "alias")]
    profile = write_profile(read=["ws", "alias"], deny=[f"{denied}/sub/.env"])
    assert refused(job.attempt(profile, *actions)) == [True] * 2
    assert job.attempt(write_profile(read=["ws", "alias"]), *actions) == ["ok secret"] * 2


@two_entry_points
def test_deny_wins_over_a_grant_inside_it_and_check_says_so(entry_point, user, ws):
    inner = user.write("ws/private/inner/file", "secret")
    for grants in ([ws, inner.parent], [inner.parent, ws], [inner.parent]):
        profile = write_profile(write=grants, deny=[ws / "private"])
        assert refused(entry_point.attempt(profile, ("read", inner), ("write", inner))) == [
            True,
            True,
        ]
        report = user.sandlock("check", profile).check().stdout
        assert f"filesystem.write: {inner.parent} is denied, so this grant is dead" in report
    assert "dead" not in user.sandlock("check", write_profile(write=grants)).check().stdout


def test_the_order_of_the_lists_changes_nothing(user, ws):
    for name in ("a/b/c", "a/d", "e"):
        user.mkdir(ws / name)
    keys = {"read": ["ws/a", "ws/e"], "write": ["ws", "ws/a/b"], "deny": ["ws/a/b/c", "ws/a/d"]}
    backwards = {key: paths[::-1] for key, paths in reversed(keys.items())}
    first, second = (
        user.sandlock("convert", write_profile(**each), "--", "true").check().stdout
        for each in (keys, backwards)
    )
    assert first == second


@two_entry_points
@pytest.mark.parametrize("folder", ["ro", "/tmp/ro", "ws/ro"])
def test_under_a_read_grant_a_file_stays_denied_when_the_host_replaces_it(
    entry_point, user, ws, folder
):
    folder = user.home / folder
    old, new, other = folder / "sub/old", folder / "sub/new", user.write(folder / "other", "open")
    user.write(old, "secret")
    profile = write_profile(read=[folder], write=[ws], deny=[old, new])
    with entry_point.paused(profile, ("read", old), ("read", new), ("read", other)) as answers:
        user.write(folder / "draft", "secret").replace(old)
        user.write(new, "secret")
    assert refused(answers) == [True, True, False]


def test_the_deepest_path_is_followed_and_a_longer_one_is_refused(user, ws):
    deep = ("a" * 31 + "/") * 119
    user.sandlock("check", write_profile(write=[ws], deny=[ws / deep])).check()
    user.symlink("ws/link", deep)
    result = user.sandlock("check", write_profile(read=[ws], deny=[ws / "link" / deep])).check(1)
    assert "filesystem.deny: it leads to a name that is too long" in result.stderr


@two_entry_points
def test_a_denial_below_a_folder_that_cannot_be_listed_leaves_its_neighbours_open(
    entry_point, user, ws
):
    user.home.parent.chmod(0o711)
    actions = [("read", ws / "file"), ("read", user.home / ".ssh/id")]
    assert refused(entry_point.attempt(write_profile(read=["/"], deny=[".ssh"]), *actions)) == [
        False,
        True,
    ]


def test_a_denied_entry_of_proc_shows_nothing(job):
    action = ("read", "/proc/version")
    assert job.attempt(write_profile(), action)[0].startswith("ok Linux")
    assert job.attempt(write_profile(deny=["/proc/version"]), action) == ["ok"]


@pytest.mark.parametrize("name", ["self/maps", "net", "mounts"])
def test_an_entry_of_proc_that_each_process_has_cannot_be_denied(user, name):
    result = user.sandlock("check", write_profile(deny=[f"/proc/{name}"])).check(1)
    assert "differs for each process" in result.stderr


# Links


@pytest.mark.parametrize(
    "keys",
    [{"write": ["${HOME}/ws", "${HOME}/ws/cache"]}, {"read": ["."], "write": ["cache"]}],
    ids=["by an earlier job", "by a checkout"],
)
def test_a_planted_link_is_refused_by_name(job, user, ws, keys):
    cwd = ws if "read" in keys else "/"
    user.mkdir("ws/cache")
    job.run(write_profile(**keys), "true", cwd=cwd).check()
    (ws / "cache").rmdir()
    user.symlink("ws/cache", user.home / ".ssh")
    result = job.run(write_profile(**keys), "true", cwd=cwd).check(125)
    assert f"{ws}/cache is a link to {user.home}/.ssh" in result.stderr


@pytest.mark.parametrize("key", ["mount", "chroot"])
def test_a_planted_link_is_refused_as_a_source_too(job, user, ws, key):
    user.symlink("ws/data", user.home / ".ssh")
    keys = {"mount": ["/data:data"]} if key == "mount" else {"chroot": "data"}
    assert (
        f"{ws}/data is a link" in job.run(write_profile(**keys), "true", cwd=ws).check(125).stderr
    )


def test_a_link_in_a_checkout_may_lead_to_what_is_granted_anyway(job, user, ws):
    user.mkdir("ws/out")
    user.symlink("ws/build", "out")
    profile = write_profile(write=[".", "build"])
    assert job.attempt(profile, ("create", "build/new"), cwd=ws) == ["ok"]
    job.run(write_profile(read=["."], write=["build"]), "true", cwd=ws).check(125)


@pytest.mark.parametrize("target", ["/tmp/host", "/dev/shm/host", "/dev/other"])
def test_a_planted_link_cannot_lead_to_what_a_grant_of_the_root_leaves_out(
    job, user, ws, gpus, target
):
    user.write("/tmp/host")
    user.write("/dev/shm/host")
    user.symlink("ws/data", target)
    for keys in ({"read": ["/", "data"]}, {"read": ["/"], "mount": ["/data:data:ro"]}):
        result = job.run(write_profile(**keys), "true", cwd=ws).check(125)
        assert f"{ws}/data is a link" in result.stderr
    assert job.attempt(write_profile(read=["/", "data", target]), ("read", "data"), cwd=ws) == [
        "ok"
    ]


@root_only
def test_a_planted_link_does_not_grant_a_secret_by_name(job, user, ws):
    user.write("/etc/shadow", "secret")
    user.symlink("ws/data", "/etc/shadow")
    actions = [("read", "/etc/shadow"), ("read", "/data")]
    keys = {"read": ["data"], "mount": ["/data:data:ro"]}
    assert refused(job.attempt(write_profile(**keys), *actions, cwd=ws)) == [True, True]
    keys["read"].append("/etc/shadow")
    assert job.attempt(write_profile(**keys), *actions, cwd=ws) == ["ok secret"] * 2


def test_a_planted_link_does_not_hand_over_a_socket(job, user, ws):
    agent = Path("/tmp/ssh-1234/agent")
    user.symlink("ws/build", agent.parent)
    keys = {"write": ["/tmp", "build"], "mount": ["/out:build"]}
    with listening(user, agent):
        assert refused(job.attempt(write_profile(**keys), ("connect", agent), cwd=ws)) == [True]
        keys["write"].append(agent.parent)
        assert job.attempt(write_profile(**keys), ("connect", agent), cwd=ws) == ["ok"]


def test_a_home_of_dotfile_links_can_be_granted(job, user):
    user.write("dotfiles/gitconfig", "text")
    user.symlink(".gitconfig", "dotfiles/gitconfig")
    user.symlink(".config", user.mkdir("dotfiles/config"))
    user.symlink(".history", "/dev/null")
    profile = write_profile(write=["${HOME}", "${HOME}/.history"], read=["${HOME}/.gitconfig"])
    actions = [("create", ".config/new"), ("write", ".history"), ("read", ".gitconfig")]
    assert job.attempt(profile, *actions, ("write", ".gitconfig")) == [
        "ok",
        "ok",
        "ok text",
        "EROFS",
    ]


def test_an_earlier_bundle_is_not_fooled_by_a_planted_link(runtime, user, ws):
    user.mkdir("ws/a/cache")
    user.mkdir("ws/b/docs")
    profile = write_profile(write=[ws, ws / "a/cache"], read=[ws / "b/docs"])
    actions = [
        ("read", ws / "a/cache/id"),
        ("remove", ws / "a/cache"),
        ("symlink", user.home / ".ssh", ws / "a/cache"),
        ("remove", ws / "b/docs"),
        ("rename", ws / "b", ws / "aside"),
    ]
    bundle = EntryPoint(runtime.name, user).convert(profile, *try_command(*actions))
    for _ in range(2):
        answers = runtime.run(bundle).check().stdout.splitlines()
        assert answers == ["ENOENT", "ok", "ok", "EBUSY", "EBUSY"]


@two_entry_points
def test_links_on_the_way_to_a_grant_are_made_again(entry_point, user):
    user.write("/run/resolver/real.conf", "nameserver")
    user.symlink("/run/resolver/stub.conf", "../resolver/real.conf")
    Path("/etc/resolv.conf").unlink(missing_ok=True)
    Path("/etc/resolv.conf").symlink_to("../run/resolver/stub.conf")
    user.write("/tmp/real/file", "text")
    user.symlink("/tmp/link", "real")
    profile = write_profile(read=["/etc/resolv.conf", "/tmp/link/file"])
    answers = entry_point.attempt(profile, ("read", "/etc/resolv.conf"), ("read", "/tmp/link/file"))
    assert answers == ["ok nameserver", "ok text"]
    assert entry_point.run(profile, "/bin/sh", "-c", "echo ran").check().stdout == "ran\n"


def test_a_home_behind_a_link_works(job, user, ws):
    real = user.home.rename(user.home.with_name("real"))
    user.home.symlink_to(real.name)
    profile = write_profile(write=["${HOME}/ws"], deny=["${HOME}/ws/file"])
    answers = job.attempt(profile, ("create", ws / "new"), ("read", ws / "file"), cwd=ws)
    assert refused(answers) == [False, True]
    assert (real / "ws/new").exists()


# Mounts, sockets and devices


def test_a_file_system_below_a_read_grant_is_read_only_too(entry_point, user, ws):
    kernel.mount("tmpfs", user.mkdir("ws/sub mount"))
    inner = user.write("ws/sub mount/file", "inner")
    # chmod is the proof of a read-only mount, as Landlock does not cover it.
    actions = [("read", inner), ("chmod", inner, "0600"), ("write", inner)]
    assert entry_point.attempt(write_profile(read=[ws]), *actions) == ["ok inner", "EROFS", "EROFS"]
    assert entry_point.attempt(write_profile(write=[ws]), *actions) == ["ok inner", "ok", "ok"]


@rootless_only
def test_a_closed_folder_below_a_read_grant_stays_closed(entry_point, user, ws):
    own, roots = user.mkdir("ws/own"), user.mkdir("ws/roots")
    kernel.mount("tmpfs", own, f"mode=0,uid={user.uid},gid={user.gid}")
    kernel.mount("tmpfs", roots, "mode=700")
    actions = [("chmod", own, "0777"), ("chmod", roots, "0777"), ("create", roots / "new")]
    assert refused(entry_point.attempt(write_profile(read=[ws]), *actions)) == [True] * 3
    assert entry_point.attempt(write_profile(write=[ws]), actions[0]) == ["ok"]


@two_entry_points
def test_a_socket_is_reached_only_where_a_write_grant_names_it_or_its_folder(entry_point, user):
    agent = Path("/tmp/ssh-1234/agent")
    with listening(user, agent):
        for keys, reached in (
            ({"read": [agent.parent]}, False),
            ({"read": [agent]}, False),
            ({"write": ["/tmp"]}, False),
            ({"write": ["/tmp", agent.parent]}, True),
            ({"write": [agent.parent]}, True),
            ({"write": [agent]}, True),
        ):
            answers = entry_point.attempt(write_profile(**keys), ("connect", agent))
            assert refused(answers) == [not reached], keys


@two_entry_points
def test_mount_shows_a_host_folder_somewhere_else(entry_point, user, ws):
    profile = write_profile(
        mount=["/work:${HOME}/ws", "/usr/new/docs:${HOME}/ws:ro", "/etc/motto:ws/file:ro"]
    )
    answers = entry_point.attempt(
        profile,
        ("create", "/work/new"),
        ("read", "/usr/new/docs/new"),
        ("write", "/usr/new/docs/new"),
        ("read", "/etc/motto"),
        ("type", "/usr/bin/env"),
        ("type", ws),
    )
    assert answers == ["ok", "ok +", "EROFS", "ok text", "ok -", "ENOENT"]
    assert not Path("/usr/new").exists()


@two_entry_points
def test_mount_is_found_by_its_name_where_the_host_has_a_link_on_the_way(entry_point, user, ws):
    user.mkdir("disk/cache")
    user.symlink(user.home / "cache", "disk/cache")
    shown = user.home / "cache/ws"
    answers = entry_point.attempt(
        write_profile(mount=[f"{shown}:{ws}:ro"]),
        ("read", shown / "file"),
        ("write", shown / "file"),
    )
    assert answers == ["ok text", "EROFS"]


@two_entry_points
def test_a_grant_beside_a_denial_holds_in_a_folder_that_cannot_be_listed(entry_point, user, ws):
    for name in ("public", "secret"):
        user.write(ws / "closed" / name, name)
    public, secret = ws / "closed/public", ws / "closed/secret"
    (ws / "closed").chmod(0o311)
    try:
        profile = write_profile(read=[ws, public], deny=[secret])
        answers = entry_point.attempt(profile, ("read", public), ("read", secret))
    finally:
        (ws / "closed").chmod(0o755)
    assert answers[0] == "ok public"
    assert is_refusal(answers[1])


def test_a_mount_point_in_a_write_grant_is_gone_afterwards(job, user, ws):
    profile = write_profile(write=[ws], mount=[f"{ws}/deep/keys:{user.home}/.ssh:ro"])
    assert job.attempt(profile, ("read", ws / "deep/keys/id")) == ["ok key"]
    assert listing(ws) == ["file"]


@two_entry_points
def test_chroot_takes_the_place_of_the_hosts_root(entry_point, user, ws):
    jail = SCRATCH / "jail"
    user.write(jail / "bin/try", probe("try").read_bytes(), 0o755)
    user.write(jail / "data/file", "jailed")
    user.write(jail / "data/secret", "secret")
    user.write(jail / "other", "not granted")
    user.symlink(jail / "escape", "../../../../../../data")
    user.symlink(jail / "data/out", user.home / ".ssh/id")
    keys = {
        "chroot": jail,
        "read": ["/bin", "/usr", "/escape"],
        "deny": ["/data/secret", "${HOME}/.ssh"],
        "mount": ["/work:${HOME}"],
    }
    paths = [
        "/escape/file",
        "/work/ws/file",
        "/data/secret",
        "/data/out",
        "/other",
        "/work/.ssh/id",
    ]
    words = [word for path in paths for word in ("read", path)]
    profile = user.write(SCRATCH / "p.toml", profile_text(**keys))
    answers = entry_point.run(profile, "/bin/try", *words, cwd="/").check().stdout.splitlines()
    assert answers[:2] == ["ok jailed", "ok text"]
    assert refused(answers[2:]) == [True] * 4

    user.write(profile, profile_text(**keys | {"read": ["/bin", "${HOME}/ws"]}))
    assert "No such file" in user.sandlock("check", profile).check(1).stderr


def test_a_denial_in_a_chroot_spares_the_chroot_below_the_hosts_path_of_that_name(job, user, ws):
    user.write("jail/try", probe("try").read_bytes(), 0o755)
    user.write(f"jail/{ws}/file")
    keys = {"chroot": "jail", "read": ["/"], "mount": ["/work:ws"]}
    words = ["/try", "read", ws / "file", "read", "/work/file"]
    for deny in ([], ["${HOME}"]):
        profile = user.write("p.toml", profile_text(**keys, deny=deny))
        assert refused(job.run(profile, *words).check().stdout.splitlines()) == [bool(deny)] * 2


@pytest.fixture
def gpus():
    """Stand-ins with the numbers of /dev/zero, on a /dev of this test's own."""
    nodes = {"null": 3, "zero": 5, "full": 7, "random": 8, "urandom": 9}
    nodes |= dict.fromkeys(("nvidia0", "nvidia1", "nvidiactl", "other"), 5)
    kernel.mount("tmpfs", "/dev")
    os.mkdir("/dev/shm")
    for name, number in [*((n, os.makedev(1, m)) for n, m in nodes.items()), ("tty", 5 << 8)]:
        os.mknod(f"/dev/{name}", 0o20000, number)
        os.chmod(f"/dev/{name}", 0o666)


@two_entry_points
def test_a_device_is_granted_by_its_name(entry_point, gpus):
    actions = [("read", "/dev/other"), ("write", "/dev/other")]
    assert entry_point.attempt(write_profile(read=["/dev"]), *actions) == ["ENOENT"] * 2
    assert entry_point.attempt(write_profile(read=["/dev/other"]), *actions) == ["ok", "EACCES"]
    assert entry_point.attempt(write_profile(write=["/dev/other"]), *actions) == ["ok", "ok"]


@two_entry_points
def test_gpu_devices_opens_just_those(entry_point, user, gpus):
    actions = [("write", f"/dev/{name}") for name in ("nvidia0", "nvidia1", "nvidiactl")]
    for limits, expected in (
        ({}, [True, True, True]),
        ({"gpu_devices": [1]}, [True, False, False]),
        ({"gpu_devices": []}, [False, False, False]),
    ):
        assert refused(entry_point.attempt(write_profile(limits=limits), *actions)) == expected
    profile = write_profile(limits={"gpu_devices": [1]})
    assert entry_point.run(profile, "printenv", "CUDA_VISIBLE_DEVICES").check().stdout == "0\n"
    missing = user.sandlock("check", write_profile(limits={"gpu_devices": [7]})).check(1)
    assert "limits.gpu_devices: this machine has no GPU 7" in missing.stderr


# Root


@root_only
@two_entry_points
def test_roots_secrets_are_denied_unless_granted_by_name(entry_point, user):
    secrets = [user.write(f"/etc/{name}", "secret") for name in ("shadow", "ssh/ssh_host_rsa_key")]
    public = user.write("/etc/ssh/ssh_host_rsa_key.pub", "public")
    actions = [("read", path) for path in (*secrets, public)]
    for keys in ({}, {"write": ["/etc"]}):
        assert refused(entry_point.attempt(write_profile(**keys), *actions)) == [True, True, False]
    assert refused(entry_point.attempt(write_profile(read=secrets), *actions)) == [False] * 3


def test_only_roots_job_is_kept_from_setting_setuid_and_setgid(job, user, ws):
    answers = job.attempt(
        write_profile(write=[ws]),
        ("chmod", ws / "file", "0755"),
        ("chmod", ws / "file", "04755"),
        ("chmod", ws / "file", "02755"),
        ("call", f"openat,0,{ws}/opened,{os.O_CREAT},04755"),
        ("call", f"mknodat,0,{ws}/made,0104755"),
        ("call", f"openat,0,{ws},{os.O_TMPFILE | os.O_WRONLY},02755"),
    )
    assert answers == ["ok"] + ["EPERM" if user.is_root else "ok"] * 5


@root_only
def test_a_mode_that_open_ignores_is_not_taken_for_setuid(entry_point, ws):
    """musl passes none, and so whatever the register held."""
    opens = [(ws / "file", os.O_RDONLY), (ws, os.O_DIRECTORY)]
    actions = [("call", f"openat,0,{path},{flags},-1") for path, flags in opens]
    assert entry_point.attempt(write_profile(write=[ws]), *actions) == ["ok", "ok"]


# A job cannot raise its own next run


@two_entry_points
def test_the_profile_in_use_and_the_profile_folders_stay_unwritable(entry_point, user, ws):
    text = write_profile(write=["${HOME}"]).read_text()
    profile = user.write("ws/ci/profile.toml", text)
    named = user.home / ".config/sandlock/profiles"
    answers = entry_point.attempt(
        profile,
        ("read", profile),
        ("create", ws / "ci/other"),
        ("create", user.home / ".config/other"),
        ("write", profile),
        ("rename", ws / "file", profile),
        ("rename", ws / "ci", ws / "aside"),
        ("create", named / "build.toml"),
        ("rename", named, named.with_name("aside")),
        ("rename", user.home / ".config", user.home / "aside"),
    )
    assert refused(answers) == [False] * 3 + [True] * 6


def test_the_state_folder_is_out_of_reach(job, user):
    state = Path("/run/sandlock-oci") if user.is_root else user.runtime_dir / "sandlock-oci"
    spare = Path(f"/tmp/sandlock-oci-{user.uid}")
    answers = job.attempt(
        write_profile(write=[state.parent, "/tmp"]),
        ("create", state.parent / "other"),
        ("list", state),
        ("create", state / "new"),
        ("rename", state, state.with_name("aside")),
        *([] if user.is_root else [("create", spare / "new")]),
    )
    assert refused(answers) == [False] + [True] * (len(answers) - 1)


def test_a_read_grant_does_not_show_the_state_folder(entry_point, user):
    state = Path("/run/sandlock-oci") if user.is_root else user.runtime_dir / "sandlock-oci"
    files = [user.write(state.with_name("other")), user.write(state / ".note")]
    state.chmod(0o700)
    answers = entry_point.attempt(write_profile(read=["/"]), *(("read", file) for file in files))
    assert refused(answers) == [False, True]


def test_a_grant_on_a_mount_without_programs_is_read(entry_point, user, ws):
    kernel.mount("tmpfs", user.mkdir("ws/data"))
    file = user.write("ws/data/file", "text")
    ROOT.run("mount", "-o", "remount,bind,noexec,nosuid,nodev", file.parent).check()
    for grant in (file.parent, ws):
        answers = entry_point.attempt(write_profile(read=[grant]), ("read", file), ("write", file))
        assert refused(answers) == [False, True]


@pytest.mark.parametrize("outer", ["read", "write"])
def test_a_denial_below_a_file_leaves_the_file_readable(entry_point, user, ws, outer):
    file = user.write("ws/sub/file", "text")
    grants = {"read": [file.parent]}
    grants[outer] = [ws, *grants.get(outer, [])]
    assert entry_point.attempt(write_profile(**grants, deny=[file / "x"]), ("read", file)) == [
        "ok text"
    ]


def may_write(entry_point, profile, *files):
    script = 'for file; do if true >>"$file"; then echo yes; else echo no; fi; done'
    return entry_point.run(profile, "sh", "-c", script, "sh", *files).check().stdout.split()


@root_only
@pytest.mark.parametrize("grant", ["/", "/sys", "/sys/fs", "cgroup"])
def test_no_write_grant_opens_a_cgroup(entry_point, user, ws, grant):
    folder = next(iter(cgroups.own_folders().values()), cgroups.TOP)
    files = [folder / "cgroup.procs", ws / "file"]
    files[0].open("a").close()
    profile = write_profile(write=[folder if grant == "cgroup" else grant, ws])
    assert may_write(entry_point, profile, *files) == ["no", "yes"]


@root_only
def test_the_kernels_files_are_writable_only_by_a_grant_inside_them(entry_point, user, ws):
    kernel.mount("proc", user.mkdir("ws/host-proc"))
    files = [Path("/sys/devices/system/cpu/cpu0/uevent"), ws / "host-proc/sys/kernel/core_pattern"]
    assert may_write(entry_point, write_profile(write=["/sys", ws]), *files) == ["no", "no"]
    inner = write_profile(write=[file.parent for file in files])
    assert may_write(entry_point, inner, *files) == ["yes", "yes"]


def test_our_own_programs_stay_unwritable(user):
    copy = user.home / "install"
    user.run("cp", "-r", INSTALLED, copy).check()
    program, init = copy / "bin/sandlock-oci", copy / "libexec/sandlock-oci/sandlock-init"
    command = try_command(
        ("create", copy / "bin/other"),
        ("remove", program),
        ("write", init),
        ("create", init.with_name("new")),
        ("rename", copy / "bin", copy / "aside"),
    )
    result = user.run(program, "run", "-p", write_profile(write=[copy]), "--", *command).check()
    assert refused(result.stdout.splitlines()) == [False] + [True] * 4


def test_a_bundle_inside_a_write_grant_cannot_be_rewritten_by_its_job(runtime, user, ws):
    bundle = ws / "bundle"
    command = try_command(("write", ws / "file"), ("write", bundle / "config.json"))
    user.sandlock("convert", write_profile(write=[ws]), "-o", bundle, "--", *command).check()
    assert runtime.run(bundle).check().stdout == "ok\nEROFS\n"


# Names


def test_paths_stay_paths(entry_point, user):
    folder = user.mkdir("a b,c:d'e\"f\\g\nh\x1b[2J$x=ü日本")
    secret = user.write(folder / "s,ro\n", "secret")
    escaped = [str(path).replace("$", "$$") for path in (folder, secret)]
    profile = write_profile(write=escaped[:1], deny=escaped[1:])
    answers = entry_point.attempt(profile, ("create", folder / "new"), ("read", secret), cwd=folder)
    assert refused(answers) == [False, True]
    plan = user.sandlock("run", "-p", profile, "--dry-run", "--", "true").check().stdout
    assert "g\\x0ah\\x1b[2J$x=ü日本" in plan


def test_a_path_that_is_not_utf8_runs_but_does_not_convert(user):
    folder = user.mkdir(os.fsdecode(b"caf\xe9"))
    arguments = (write_profile(), "-w", folder, "--", *try_command(("create", folder / "new")))
    assert user.sandlock("run", "-p", *arguments).check().stdout == "ok\n"
    assert "is not UTF-8" in user.sandlock("convert", *arguments).check(1).stderr


def test_a_denial_with_braces_is_refused_unless_that_is_a_files_name(job, user, ws):
    name = "{a,b}.pem"
    profile = write_profile(write=[ws], deny=[ws / name, ws / "[id]/missing"])
    user.mkdir(ws / "[id]")
    assert "{a,b} is not expanded" in job.run(profile, "true").check(125).stderr
    actions = [
        ("read", user.write(ws / name)),
        ("write", ws / "[id]/missing"),
        ("read", ws / "file"),
    ]
    assert refused(job.attempt(profile, *actions)) == [True, True, False]


@pytest.mark.parametrize("path", ["~/.ssh", "$HOME/.ssh", "${HOME}/.ssh"])
def test_a_denial_that_the_shell_did_not_expand_is_refused(user, path):
    command = ["run", "-p", write_profile(read=["${HOME}"])]
    result = user.sandlock(*command, f"--fs-deny={path}", "--", "true")
    assert f"--fs-deny: {path} was not expanded" in result.check(125).stderr
    user.sandlock(*command, f"--fs-deny=./{path}", "--", "true").check()
