"""`home`, `read_if_present`, `cache`, `overlay`, and the private /var/tmp."""

import os

import pytest

from harness import kernel, rootless_only
from harness.entry_points import is_refusal, write_profile
from harness.jobs import job as job_command


def test_a_missing_path_is_skipped_only_where_the_profile_says_so(entry_point, user):
    paths = [user.write("there", "text"), user.home / "gone"]
    actions = [("read", paths[0]), ("write", paths[0])]
    assert entry_point.attempt(write_profile(read_if_present=paths), *actions) == [
        "ok text",
        "EROFS",
    ]
    assert "No such file" in user.sandlock("check", write_profile(read=paths)).check(1).stderr


def test_a_cache_is_made_and_keeps_what_is_written(entry_point, user):
    cache = user.home / ".cache/tool"
    profile = write_profile(cache=["${HOME}/.cache/tool"])
    user.sandlock("check", profile).check()
    user.sandlock("run", "-p", profile, "--dry-run", "--", "true").check()
    assert not cache.parent.exists()
    assert entry_point.attempt(profile, ("create", cache / "a")) == ["ok"]
    assert (cache.stat().st_mode & 0o777, os.listdir(cache)) == (0o700, ["a"])


@pytest.mark.parametrize("key", ["cache", "home"])
def test_no_folder_is_made_through_a_planted_link(job, user, key):
    app, outside = user.mkdir("app"), user.mkdir("outside")
    user.symlink("app/link", outside)
    profile = write_profile(write=["."], **{key: ["link/new"] if key == "cache" else "link/new"})
    assert "could have planted" in job.run(profile, "true", cwd=app).check(125).stderr
    assert os.listdir(outside) == []


@pytest.mark.parametrize("flag", ["fs-cache", "fs-overlay", "fs-read-if-present", "home"])
def test_a_path_that_the_shell_did_not_expand_is_neither_made_nor_skipped(alice, flag):
    app = alice.mkdir("app")
    for path in ("~/a", "$HOME/a"):
        result = alice.sandlock("run", "-p", "c", f"--{flag}={path}", "--", "true", cwd=app)
        assert f"{path} was not expanded" in result.check(125).stderr
    assert os.listdir(app) == []


def test_a_private_home_is_empty_writable_and_gone_and_grants_show_through(entry_point, user):
    user.write("secret")
    user.write("tools/bin/tool", "tool")
    app = user.mkdir("src/app")
    keys = {"read": ["${HOME}/tools/bin"], "write": ["."]}
    script = "ls -A ~; cat ~/tools/bin/tool; touch out; mkdir ~/.new && ! touch ~/tools/bin/x"
    result = entry_point.run(write_profile(home="private", **keys), "sh", "-c", script, cwd=app)
    assert result.check().stdout == "src\ntools\ntool"
    assert (app / "out").exists() and not (user.home / ".new").exists()
    assert entry_point.attempt(write_profile(**keys), ("create", user.home / "a"), cwd=app) == [
        "EROFS"
    ]


def test_a_kept_home_lasts_and_is_not_the_real_one(entry_point, user):
    user.write("dotfiles/rc", "settings")
    user.symlink(".config/rc", "../dotfiles/rc")
    profile = write_profile(home="${HOME}/homes/one", read=["${HOME}/.config/rc"])
    for expected in ("1\nsettings", "2\nsettings"):
        result = entry_point.run(profile, "sh", "-c", "echo >>~/n; wc -l <~/n; cat ~/.config/rc")
        assert result.check().stdout == expected
    assert (user.home / "homes/one/n").exists() and not (user.home / "n").exists()


@pytest.mark.parametrize("word", ["Private", "private.", "none"])
def test_a_mistaken_word_is_not_taken_for_a_kept_home(alice, word):
    result = alice.sandlock("check", write_profile(home=word))
    assert f'write "private", or ./{word}' in result.check(1).stderr


def test_a_write_grant_of_the_real_home_wins_over_a_private_one(job, user):
    assert job.attempt(write_profile(home="private", write=[user.home]), ("create", "a")) == ["ok"]
    assert (user.home / "a").exists()
    result = job.run(write_profile(home="./kept", write=[user.home]), "true")
    assert "the real home is granted too" in result.check(125).stderr


@rootless_only
def test_without_namespaces_a_private_home_is_a_folder_with_links(user):
    user.write("tools/bin/tool", "tool")
    flags = ["--isolation=landlock", "--home=private", "-r", user.home / "tools/bin"]
    script = "echo $HOME; touch ~/new && cat ~/tools/bin/tool"
    home, text = user.run(*job_command("sh", "-c", script, flags=flags)).check().stdout.split()
    assert text == "tool" and not os.path.exists(home) and not (user.home / "new").exists()


def test_var_tmp_is_private_unless_it_is_granted(entry_point, user):
    kernel.mount("tmpfs", "/var/tmp")
    user.write("/var/tmp/hosts")
    actions = [("list", "/var/tmp"), ("create", "/var/tmp/made")]
    for read in ([], ["/var"]):
        listing, made = entry_point.attempt(write_profile(read=read), *actions)
        assert "hosts" not in listing and made == "ok"
    assert os.listdir("/var/tmp") == ["hosts"]
    assert "hosts" in entry_point.attempt(write_profile(write=["/var/tmp"]), *actions)[0]


@pytest.fixture
def cache(user):
    for name in ("old", "gone", "conf/token"):
        user.write(f"ca:c,he/{name}", f"{name}\n")
    return user.home / "ca:c,he"


def test_an_overlay_is_read_and_changed_and_its_changes_vanish(job, user, cache):
    script = "cd $0; echo more >>old; rm gone; mkdir new; echo new >new/a; cat old new/a; ls"
    result = job.run(write_profile(overlay=[cache]), "sh", "-ec", script, cache)
    assert result.check().stdout.split() == ["old", "more", "new", "conf", "new", "old"]
    assert sorted(os.listdir(cache)) == ["conf", "gone", "old"]
    assert (cache / "old").read_text() == "old\n"


def test_a_denial_holds_in_an_overlay_even_if_the_host_replaces_it(job, user, cache):
    denied = [cache / "conf/token", cache / "conf/later"]
    actions = [*(("read", path) for path in denied), ("list", "/.overlays")]
    with job.paused(write_profile(overlay=[cache], deny=denied), *actions) as answers:
        for path in denied:
            user.write(cache / "next", "new").rename(path)
    assert len(answers) == 3 and all(map(is_refusal, answers))
    assert job.attempt(write_profile(overlay=[cache]), actions[0]) == ["ok new"]


def test_a_later_write_grant_wins_over_an_overlay_and_an_earlier_one_does_not(user, cache):
    overlay, write = write_profile(overlay=[cache / "conf"]), write_profile(write=[cache])
    for name, profiles in (("kept", (overlay, write)), ("dropped", (write, overlay))):
        flags = ["-p", profiles[0], "-p", profiles[1]]
        user.sandlock("run", *flags, "--", "touch", cache / "conf" / name).check()
    assert sorted(os.listdir(cache / "conf")) == ["kept", "token"]


@pytest.mark.parametrize(("path", "message"), [(".", "would stay"), ("gone", "No such")])
def test_an_overlay_whose_changes_would_stay_is_refused(alice, path, message):
    command = ["run", "-p", "c", "--fs-overlay", path, "--", "true"]
    assert message in alice.sandlock(*command, cwd=alice.mkdir("app")).check(125).stderr


def test_a_resolved_profile_still_keeps_the_writes_of_a_later_cache(alice):
    cache, app = alice.mkdir(".npm/_cacache"), alice.mkdir("app")
    later = write_profile(cache=["${HOME}/.npm"])
    text = alice.sandlock("profile", "show", "--resolved", "node", later).check().stdout
    command = ["run", "-p", alice.write("sum.toml", text), "--", "touch", cache / "kept"]
    alice.sandlock(*command, cwd=app).check()
    assert os.listdir(cache) == ["kept"]


def test_a_missing_overlay_is_skipped_only_in_the_jobs_own_home(job):
    job.run(write_profile(overlay=["${HOME}/gone"], home="private"), "true").check()
    assert "No such" in job.run(write_profile(overlay=["${HOME}/gone"]), "true").check(125).stderr


def test_an_overlay_is_refused_by_name_where_it_cannot_be_had(user, cache):
    profile = write_profile(overlay=[cache])
    for command in (["convert"], ["run", "--isolation=landlock", "-p"]):
        assert "filesystem.overlay: only" in user.sandlock(*command, profile, "--", "true").stderr


@rootless_only
def test_what_is_written_to_an_overlay_counts_as_memory(job, cache):
    profile = write_profile(overlay=[cache], limits={"memory": "32M"})
    script = 'head -c "$1" /dev/zero >"$0/big"; sleep "$2"'
    job.run(profile, "sh", "-c", script, cache, "1M", 0).check()
    job.run(profile, "sh", "-c", script, cache, "200M", 30).check(137)
