"""`inspect`, `profile`, and `check` with no argument."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import IMAGE, INSTALLED, SANDLOCK, assert_no_leaks, kernel, rootless_only
from harness.entry_points import write_profile


@contextmanager
def running(user, *arguments, **options):
    argv = (SANDLOCK, "run", "--name", "it", *arguments)
    with user.popen(*argv, stdin=subprocess.PIPE, **options) as job:
        assert job.stdout.readline() == "ready\n", job.stderr.read()
        yield
        job.communicate("\n")


def test_inspect_gives_a_profile_that_reads_back_the_same(user):
    ws = user.write("ws/a$b/.env").parent.parent
    profile = write_profile(write=["${HOME}/ws"], limits={"memory": "64M"}, deny=["a$$b/.env"])
    flags = ["-p", profile, "-r", "a$b", "--env", "A=$1", "-P", "9"]
    command = ["--", "sh", "-c", "echo ready; read line"]
    with running(user, *flags, *command, cwd=ws):
        text = user.sandlock("inspect", "it", "--toml").check().stdout
        shown = json.loads(user.sandlock("inspect", "it").check().stdout)
    assert "${HOME}/ws" in text
    assert shown["status"] == "running"
    assert shown["profiles"][0]["limits"]["processes"] == 9
    assert shown["profiles"][0]["file"] == str(profile)

    again = user.write("/tmp/again.toml", text)
    with running(user, "-p", again, cwd="/"):
        assert user.sandlock("inspect", "it", "--toml").check().stdout == text
    original = user.sandlock("convert", *flags[1:], *command, cwd=ws).check().stdout
    assert user.sandlock("convert", again, cwd="/").check().stdout == original


def test_inspect_shows_a_containers_profile_or_that_it_has_none(ours, bundle, user):
    ours.create(bundle).check()
    assert json.loads(ours("inspect", bundle.id).check().stdout)["profiles"] == []
    assert "no profile" in ours("inspect", "--toml", bundle.id).check(1).stderr
    ours("delete", "--force", bundle.id).check()

    user.write(".config/sandlock/profiles/web.toml", 'filesystem.deny = ["etc/group"]')
    bundle.config["annotations"] = {"io.sandlock.profile": "web"}
    ours.create(bundle).check()
    assert '"/etc/group"' in ours("inspect", "--toml", bundle.id).check().stdout


def test_profiles_are_listed_shown_and_deleted_by_name(user, root):
    own = user.write(".config/sandlock/profiles/web.toml", "# mine\n")
    shared = root.write("/etc/sandlock/profiles/web.toml", "# ours\n")
    user.write(own.with_name("notes.txt"))

    def listed():
        rows = user.sandlock("profile", "list").check().stdout.splitlines()
        return {name: Path(path) for name, path in map(str.split, rows)}

    assert listed()["web"] == own
    assert listed()["c"].is_relative_to(INSTALLED)
    assert "notes" not in listed()
    assert user.sandlock("profile", "show", "web").check().stdout == "# mine\n"
    user.sandlock("profile", "delete", own).check(1)
    user.sandlock("profile", "delete", "web").check()
    assert listed()["web"] == shared
    assert "is shared" in user.sandlock("profile", "delete", "web").check(1).stderr
    user.sandlock("profile", "show").check(2)


def verdicts(result):
    rows = [line.split(maxsplit=2) for line in result.stdout.splitlines()[1:]]
    return {subject: (verdict, text) for verdict, subject, text in rows}


def test_check_says_what_this_machine_can_enforce(user):
    result = user.sandlock("check").check()
    assert result.stdout.startswith(f"account: {user.name}, home {user.home}")
    assert verdicts(result)["jobs"][0] == "yes"
    cpu = user.sandlock("check", write_profile(limits={"cpu": 50}))
    assert verdicts(result)["limits.cpu"][0] == ("yes" if cpu.returncode == 0 else "no")
    assert_no_leaks()


def test_check_reports_a_failed_lookup_and_goes_on(user):
    result = user.sandlock("check", env={"HOME": "/etc"}).check(77)
    assert "/etc" in result.stdout.splitlines()[0]
    assert verdicts(result)["jobs"][0] == "yes"


@rootless_only
def test_check_names_the_fix_where_jobs_cannot_run(user, root):
    root.run("mount", "--bind", "/dev/null", "/proc/version").check()
    verdict, text = verdicts(user.sandlock("check").check(1))["jobs"]
    assert verdict == "no"
    assert "masked" in text


def test_check_says_whether_podman_honours_the_annotation(user):
    settings = ".config/containers/containers.conf"
    assert "hooks_dir" in verdicts(user.sandlock("check").check())["podman"][1]
    for snippet, way in (("containers-hook.conf", "by the hook"), ("containers.conf", "as its")):
        user.write(settings, (INSTALLED / "share/sandlock-oci/engines" / snippet).read_text())
        verdict, text = verdicts(user.sandlock("check").check())["podman"]
        assert (verdict, text[: len(way)]) == ("yes", way)
    empty = user.sandlock("check", env={"XDG_CONFIG_HOME": ""})  # which podman takes for unset
    assert verdicts(empty.check())["podman"][0] == "yes"


OURS, CRUN = 'runtime = "sandlock-oci"', 'runtime = "crun"'
HOOKS = INSTALLED / "share/containers/oci/hooks.d"


def hide_vendor_settings():
    kernel.mount("tmpfs", "/usr/share/containers")
    return Path("/usr/share/containers")


@rootless_only
@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"own": OURS, "CONTAINERS_CONF": ""}, "no"),
        ({"own": CRUN, "CONTAINERS_CONF": OURS}, "yes"),
        ({"own": OURS, "CONTAINERS_CONF_OVERRIDE": CRUN}, "no"),
        ({"CONTAINERS_CONF": CRUN, "CONTAINERS_CONF_OVERRIDE": OURS}, "yes"),
        ({"etc": OURS}, "yes"),
        ({"vendor": OURS}, "no"),
        ({"etc": f'hooks_dir = ["{HOOKS}"]', "own": 'hooks_dir = ["/x"]'}, "no"),
        ({"etc": f'hooks_dir = ["{HOOKS}"]', "own": 'hooks_dir = ["/x", {append=true}]'}, "yes"),
        ({"etc": f'hooks_dir = ["{HOOKS}", {{append=true}}]', "own": 'hooks_dir = ["/x"]'}, "yes"),
    ],
)
def test_check_reads_podmans_settings_in_podmans_order(user, root, settings, verdict):
    files = {
        "vendor": hide_vendor_settings() / "containers.conf.d/a.conf",
        "etc": "/etc/containers/containers.conf.d/a.conf",
    }
    env = {}
    for place, line in settings.items():
        text = f"[engine]\n{line}\n"
        if place in files:
            root.write(files[place], text)
        elif place == "own":
            user.write(".config/containers/containers.conf", text)
        else:
            env[place] = user.write(place, text)
    assert verdicts(user.sandlock("check", env=env).check())["podman"][0] == verdict


def test_podman_and_check_find_the_hook_in_the_default_folder(podman, user, root):
    podman.use("stock")
    settings = podman.environment["CONTAINERS_CONF"]
    user.write(settings, settings.read_text().replace("hooks_dir = []\n", ""))
    seccomp = Path("/usr/share/containers/seccomp.json").read_text()
    vendor = hide_vendor_settings()
    root.write(vendor / "seccomp.json", seccomp)
    root.write(vendor / "oci/hooks.d/sandlock-oci.json", (HOOKS / "sandlock-oci.json").read_text())
    root.write("/etc/sandlock/profiles/few.toml", "[limits]\nopen_files = 77\n")
    podman("system", "migrate").check()  # for a rootless podman to see the new mount

    flags = ["--rm", "--annotation", "io.sandlock.profile=few"]
    assert podman("run", *flags, IMAGE, "sh", "-c", "ulimit -n").check().stdout == "77\n"
    checked = user.sandlock("check", env=podman.environment).check()
    assert verdicts(checked)["podman"] == ("yes", "by the hook")
