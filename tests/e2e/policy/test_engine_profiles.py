"""Profiles under real podman: by annotation, by link, and by the hook in front of crun."""

import json
import shutil

import pytest

from harness import IMAGE, SCRATCH, probe, root_only, wait_until
from harness.engine import ANNOTATION, link_to_us, one_podman, store_profile, ways
from harness.entry_points import is_refusal, profile_text
from harness.images import add_programs
from harness.podman import busybox_folder
from harness.survey import Survey

pytestmark = pytest.mark.usefixtures("probe_in_the_image")
own_runtime = ways("annotation")


def refused(answers):
    return [is_refusal(answer) for answer in answers]


def test_the_probe_gives_the_same_answers_under_an_engine(engine, user):
    survey = Survey(user)
    actions = survey.actions()
    keys = survey.keys | {"read": ["/bin", "/usr", *survey.keys["read"]]}
    volumes = [
        f"--volume={user.home / name}:{user.home / name}" for name in ("app", "docs", ".ssh")
    ]
    survey.compare(actions, engine.attempt(volumes, *actions, **keys))


@one_podman
def test_without_grants_the_view_stays_and_a_deny_follows_the_host_path(engine, user):
    user.write("work/.ssh/id", "key")
    user.write("work/notes", "notes")
    volume = [f"--volume={user.home}/work:/work"]
    actions = [
        ("read", "/work/notes"),
        ("create", "/new"),
        ("read", "/work/.ssh/id"),
        ("read", "/etc/group"),
        ("create", "/etc/missing"),
    ]
    deny = ["${HOME}/work/.ssh", "/etc/group", "/etc/missing"]
    assert refused(engine.attempt(volume, *actions, deny=deny)) == [False, False, True, True, True]
    assert refused(engine.attempt(volume, *actions)) == [False] * 5


@one_podman
def test_a_grant_does_not_widen_a_read_only_volume(engine, user):
    volume = f"--volume={user.mkdir('data')}:/data"
    keys = {"read": ["/bin"], "write": ["/data"]}
    assert engine.attempt([volume], ("create", "/data/a"), **keys) == ["ok"]
    assert engine.attempt([f"{volume}:ro"], ("create", "/data/b"), **keys) == ["EROFS"]


@one_podman
def test_a_profile_binds_exec_too(engine, user):
    user.write("work/.env", "secret")
    keys = {"read": ["/bin"], "write": ["/work"], "deny": ["/work/.env"]}
    keys["syscalls"] = {"extra_deny": ["getpriority"]}
    volume = f"--volume={user.home}/work:/work"
    engine.run("-d", "--name=c", volume, IMAGE, "sleep", "60", **keys).check()
    words = ["create", "/work/new", "read", "/work/.env", "create", "/new", "call", "getpriority"]
    answers = engine.podman("exec", "c", "try", *words, "call", "unshare").check().stdout
    assert refused(answers.splitlines()) == [False, True, True, True, True]
    engine.podman("rm", "--force", "--time=0", "c").check()


@one_podman
@own_runtime
def test_a_privileged_container_cannot_undo_its_profile(engine, user):
    user.write("work/.env", "secret")
    flags = ["--privileged", f"--volume={user.home}/work:/work"]
    script = "umount /work/.env; cat /work/.env; grep CapBnd /proc/self/status; find /dev -type b"
    engine.run("-d", "--name=c", *flags, IMAGE, "sleep", "60", deny=["/work/.env"]).check()
    for result in (
        engine.run("--rm", *flags, IMAGE, "sh", "-c", script, deny=["/work/.env"]),
        engine.podman("exec", "--privileged", "c", "sh", "-c", script),
    ):
        label, bounding = result.check().stdout.split()
        sys_admin, chown = 1 << 21, 1 << 0
        assert (label, int(bounding, 16) & (sys_admin | chown)) == ("CapBnd:", chown)
    assert "secret" in engine.podman("run", "--rm", *flags, IMAGE, "sh", "-c", script).stdout
    engine.podman("rm", "--force", "--time=0", "c").check()


@one_podman
@ways("hook")
def test_the_hook_refuses_what_it_cannot_hold_and_logs_why(engine, user):
    volume = f"--volume={user.mkdir('work')}:/work"
    assert "could undo the profile" in engine.reason(engine.run("--privileged", IMAGE, "true"))
    missing = engine.run(volume, IMAGE, "true", deny=["/work/.env"])
    assert "/work/.env does not exist" in engine.reason(missing)
    other_filter = engine.run("--annotation=run.oci.seccomp_bpf_data=", IMAGE, "true")
    assert "crun would not hold the profile" in engine.reason(other_filter)
    engine.podman("run", "--rm", "--privileged", IMAGE, "true").check()


@one_podman
@own_runtime
def test_a_placeholder_in_a_volume_ends_with_the_container(engine, user):
    work = user.mkdir("work")
    volume = f"--volume={work}:/work"
    engine.run("-d", "--name=c", volume, IMAGE, "sleep", "60", deny=["/work/new/.env"]).check()
    user.sandlock("run", "-r", probe("try"), "--", probe("try"), cwd="/").check()
    answers = engine.podman("exec", "c", "try", "create", "/work/new/.env").check().stdout
    assert is_refusal(answers)
    engine.podman("rm", "--force", "--time=0", "c").check()
    wait_until(lambda: not list(work.iterdir()), "the placeholder to go")


@one_podman
def test_the_lower_of_two_limits_holds(engine):
    for ours, expected in ((64, "64\n"), (2000, "1024\n")):
        result = engine.run("--rm", IMAGE, "sh", "-c", "ulimit -Hn", limits={"open_files": ours})
        assert result.check().stdout == expected
    script = "for i in 1 2 3 4 5 6 7 8; do sleep 2 & done; wait"
    engine.run("--rm", IMAGE, "sh", "-c", script, limits={"processes": 20}).check()
    result = engine.run("--rm", IMAGE, "sh", "-c", script, limits={"processes": 4}).check(137)
    assert "limits.processes" in result.stderr


@one_podman
@ways("annotation", "hook")
def test_an_annotation_only_names_a_stored_profile_that_narrows(engine, user):
    secret = user.write(".ssh/id", "key")
    store_profile("opens", mount=[f"/keys:{secret.parent}"])
    planted = user.write("planted.toml", profile_text(mount=[f"/keys:{secret.parent}"]))
    for name, reason in (("opens", "filesystem.mount"), (planted, "name"), ("no-such", "no-such")):
        flags = ["--rm", "--annotation", f"{ANNOTATION}={name}"]
        assert reason in engine.reason(engine.podman("run", *flags, IMAGE, "cat", "/keys/id"))

    engine.podman.use(link_to_us("opens"))
    assert engine.podman("run", "--rm", IMAGE, "cat", "/keys/id").check().stdout == "key"


@one_podman
def test_an_images_own_annotation_cannot_reach_a_host_path(podman, user):
    secret = user.write(".ssh/id", "key")
    store_profile("opens", mount=[f"/keys:{secret.parent}"])
    store_profile("grants", read=["/bin", secret.parent])
    forged = json.dumps({"fileRules": [{"read": ["/"], "write": [str(secret.parent)]}]})
    opens, grants = (
        podman.build_annotated(name, f"{ANNOTATION}={name}", f"io.sandlock.confinement={forged}")
        for name in ("opens", "grants")
    )
    assert "may only narrow" in podman("run", "--rm", *opens, "cat", "/keys/id").stderr
    answers = podman("run", "--rm", *grants, "try", "read", secret, "create", "/new").check()
    assert answers.stdout == "ENOENT\nEROFS\n"


@one_podman
def test_an_annotation_narrows_the_links_profile_further(podman, user):
    user.write("data/a", "a")
    user.write("data/b", "b")
    store_profile("wide", read=["/bin", "/etc"], mount=["/data:${HOME}/data"], deny=["/data/b"])
    store_profile("narrow", read=["/bin", "/data"], write=["/etc", "/sys"])
    podman.use(link_to_us("wide"))
    command = [IMAGE, "try", "read", "/data/a", "write", "/data/a", "read", "/data/b"]
    command += ["write", "/etc/group", "list", "/sys"]
    wide = podman("run", "--rm", *command).check().stdout.splitlines()
    narrow = podman("run", "--rm", "--annotation", f"{ANNOTATION}=narrow", *command).check()
    assert refused(wide) == [False, False, True, True, True]
    assert refused(narrow.stdout.splitlines()) == [False, True, True, True, True]


@one_podman
def test_an_init_a_terminal_another_user_and_a_restart_work_under_a_profile(engine):
    flags = ["--name=c", "--init", "--tty", "--user=65534", "--read-only", "--workdir=/etc"]
    result = engine.run(*flags, IMAGE, "sh", "-c", "id -un; pwd; tty", read=["/bin"])
    assert result.returncode == 0, engine.reason(result)
    assert result.stdout.split() == ["nobody", "/etc", "/dev/pts/0"]
    assert engine.podman("start", "--attach", "c").check().stdout == result.stdout


def debian_image(podman, name, *programs):
    """busybox, and Debian's programs with the libraries that they load."""
    root = SCRATCH / name
    shutil.copytree(busybox_folder(), root, symlinks=True)
    add_programs(root, *programs)
    podman.import_image(name, root)


@one_podman
def test_redis_serves_requests_under_a_profile(engine, user):
    debian_image(engine.podman, "redis", "/usr/bin/redis-server", "/usr/bin/redis-cli")
    data = user.mkdir("data")
    keys = {"read": ["/usr", "/bin", "/lib", "/lib64"], "write": ["/data"]}
    keys["limits"] = {"processes": 8, "memory": "256M"}
    flags = ["-d", "--name=c", f"--volume={data}:/data", "--workdir=/data"]
    engine.run(*flags, "redis", "/usr/bin/redis-server", **keys).check()

    def ask(*words):
        return engine.podman("exec", "c", "/usr/bin/redis-cli", *words).stdout.strip()

    wait_until(lambda: ask("ping") == "PONG", "Redis to answer")
    assert (ask("set", "key", "value"), ask("get", "key")) == ("OK", "value")
    ask("bgsave")
    wait_until((data / "dump.rdb").exists, "the dump")
    engine.podman("stop", "c").check()
    assert engine.podman("wait", "c").check().stdout == "0\n"


@one_podman
def test_nginx_serves_requests_under_a_profile(engine, user):
    debian_image(engine.podman, "nginx", "/usr/sbin/nginx")
    temporary = "".join(
        f"{kind}_temp_path /tmp/{kind};"
        for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    user.write(
        "site/nginx.conf",
        "daemon off; pid /tmp/pid; user nobody nogroup; events {}"
        f"http {{ access_log off; {temporary} server {{ listen 80; root /site; }} }}",
    )
    user.write("site/index.html", "hello")
    user.write("site/.env", "secret")
    keys = {"read": ["/usr", "/bin", "/lib", "/lib64", "/site"], "deny": ["/site/.env"]}
    command = ["/usr/sbin/nginx", "-e", "stderr", "-c", "/site/nginx.conf"]
    engine.run(
        "-d", "--name=c", f"--volume={user.home}/site:/site", "nginx", *command, **keys
    ).check()

    def get(path):
        return engine.podman("exec", "c", "wget", "-qO-", f"http://127.0.0.1/{path}")

    wait_until(lambda: get("index.html").stdout == "hello", "nginx to answer")
    assert (get(".env").returncode, get(".env").stdout) == (1, "")
    engine.podman("rm", "--force", "--time=0", "c").check()


@root_only
@ways("annotation", "hook")
def test_a_profile_holds_in_a_user_namespace_or_is_refused(engine):
    words = ["--rm", "--uidmap=0:2000000:65536", IMAGE, "try", "read", "/etc/passwd"]
    result = engine.run(*words, "read", "/etc/group", read=["/bin"], deny=["/etc/group"])
    if engine.way == "hook" and engine.podman.major_version >= 5:
        assert "keeps the container's root from a hook" in engine.reason(result)
    else:
        assert refused(result.check().stdout.splitlines()) == [False, True]
