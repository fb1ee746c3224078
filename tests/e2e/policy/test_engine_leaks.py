"""What an engine, its `exec` or its `update` could take from a profile without a word."""

import json
import os
import platform
import shutil
from signal import SIGCHLD

import pytest

from harness import IMAGE, kernel, probe, root_only, rootless_only
from harness.engine import ANNOTATION, HOOKS, link_to_us, one_podman, store_profile, ways
from harness.entry_points import is_refusal
from harness.podman import busybox_folder

CONFINEMENT = "io.sandlock.confinement"
CLONE_NEWUSER = 0x10000000
IS_X86 = platform.machine() == "x86_64"
either_way = ways("annotation", "hook")


@one_podman
@either_way
@pytest.mark.parametrize("place", ["/tmp", "/tmp/out"])
def test_writes_to_a_volume_in_tmp_arrive_or_fail(engine, user, place):
    folder = user.mkdir("out")
    flags = [f"--volume={folder}:{place}"]
    actions = [("mkdir", place), ("create", f"{place}/a")]
    assert engine.attempt(flags, *actions, read=["/bin"]) == ["EEXIST", "EROFS"]
    assert engine.attempt(flags, *actions, write=["/"]) == ["EEXIST", "ok"]
    assert engine.attempt(flags, *actions, read=["/bin"], write=[place]) == ["EEXIST", "ok"]
    assert (folder / "a").read_text() == "++"


@one_podman
@either_way
def test_a_file_in_tmp_that_is_not_granted_cannot_be_made_afresh(engine, user):
    flags = [f"--volume={user.write('log')}:/tmp/log"]
    actions = [("create", "/tmp/log"), ("create", "/tmp/other")]
    assert engine.attempt(flags, *actions, read=["/bin"]) == ["ENXIO", "ok"]


@one_podman
@ways("annotation", "link", "hook")
@root_only
@pytest.mark.parametrize(
    "key", ["io.sandlock.profile/web", "io.sandlock.profil", "io.sandlock.network.allow"]
)
def test_an_annotation_of_ours_that_would_do_nothing_is_refused(engine, key):
    store_profile("test")
    result = engine.podman("run", "--rm", f"--annotation={key}=test", IMAGE, "true")
    assert f"annotations.{key}: " in engine.reason(result)


@one_podman
@either_way
@root_only
def test_a_confinement_annotation_holds_or_is_refused(engine):
    def annotation(**document):
        pair = f"{CONFINEMENT}={json.dumps(document)}"
        if engine.podman.major_version < 5:  # which reads the flag as CSV
            pair = '"{}"'.format(pair.replace('"', '""'))
        return f"--annotation={pair}"

    flags = [annotation(fileRules=[{"read": ["/"]}])]
    assert engine.attempt([], ("create", "/new")) == ["ok"]
    assert engine.attempt(flags, ("create", "/new")) == ["EACCES"]

    alone = engine.podman("run", "--rm", *flags, IMAGE, "try", "create", "/new")
    if engine.way == "hook":
        assert "crun and runc would ignore it" in engine.reason(alone)
    else:
        assert alone.check().stdout == "EACCES\n"
    pinned = annotation(cpus=[min(os.sched_getaffinity(0))])
    assert engine.run("--rm", pinned, IMAGE, "nproc").check().stdout == "1\n"


@root_only
@one_podman
def test_a_build_is_confined_in_the_way_that_check_gives(probe_in_the_image, podman, user):
    def advice():
        output = user.sandlock("check", env=podman.environment).stdout
        return next(line for line in output.splitlines() if "image builds" in line)

    def build(*flags):
        return podman("build", "--no-cache", *flags, context).check().stdout

    context = user.write("app/Containerfile", f"FROM {IMAGE}\nRUN try read /etc/group\n").parent
    store_profile("test", deny=["/etc/group"])
    link = link_to_us("test")
    assert advice().startswith("no")
    assert advice().endswith("--runtime /PATH/sandlock-oci@PROFILE")
    assert "ok root" in build(f"--annotation={ANNOTATION}=test")
    assert "ENXIO" in build("--runtime", link)
    podman.use(link)
    assert advice().startswith("yes")
    assert "ENXIO" in build()


def serve(engine, *flags, image=IMAGE, **keys):
    """Starts a container, and gives a function that runs `podman exec` in it."""
    result = engine.run(
        "-d", "--replace", "--stop-timeout=0", "--name=c", *flags, image, "sleep", "600", **keys
    )
    assert result.returncode == 0, engine.reason(result)
    return lambda *words, flags=(): engine.podman("exec", *flags, "c", *words).check().stdout


@pytest.fixture
def setuid_volume(engine, user):
    """An image, a volume and a mount below it, each with a setuid program and a file of root's."""
    volume = user.mkdir("volume")
    kernel.mount("tmpfs", user.mkdir("volume/below"))
    for folder in (volume, volume / "below"):
        user.write(folder / "setuid", probe("try").read_bytes()).chmod(0o4755)
        user.write(folder / "secret", "secret", 0o600)
    for name in ("setuid", "secret"):
        shutil.copy(volume / name, busybox_folder())
    engine.podman.import_image("setuid", busybox_folder())
    return f"--volume={volume}:/volume"


def read_through_setuid(execute):
    return [
        execute(f"{top}/setuid", "read", f"{top}/secret", flags=["--user=65534"]).strip()
        for top in ("", "/volume", "/volume/below")
    ]


@root_only
@ways("hook")
@pytest.mark.parametrize(
    ("podman", "stock"),
    [
        ("podman4", "crun-debian"),
        ("podman4", "runc-debian"),
        ("podman5", "stock"),
        ("podman5", "runc-conda"),
    ],
    indirect=["podman"],
)
def test_exec_behind_the_hook_gains_nothing_from_setuid(engine, setuid_volume, stock):
    engine.podman.use(stock, hooks_dir=HOOKS)
    engine.podman(
        "run", "-d", "--stop-timeout=0", "--name=c", setuid_volume, "setuid", "sleep", "600"
    ).check()
    bare = read_through_setuid(
        lambda *words, flags: engine.podman("exec", *flags, "c", *words).stdout
    )
    assert bare == ["ok secret"] * 3
    for flags, keys in (([], {}), (["--read-only"], {}), ([], {"write": ["/"]})):
        execute = serve(engine, setuid_volume, *flags, image="setuid", **keys)
        assert read_through_setuid(execute) == ["EACCES"] * 3


@root_only
@one_podman
@ways("hook")
def test_a_volume_that_could_bring_setuid_programs_needs_no_new_privileges(engine, setuid_volume):
    volume = f"{setuid_volume}:rslave"
    assert "no-new-privileges" in engine.reason(engine.run(volume, IMAGE, "true"))
    execute = serve(engine, volume, "--security-opt=no-new-privileges", image="setuid")
    assert read_through_setuid(execute) == ["EACCES"] * 3


@one_podman
@ways("hook")
def test_our_runtime_runs_what_our_hook_wrote(engine):
    engine.podman.use("sandlock", hooks_dir=HOOKS)
    for keys in ({"read": ["/bin", "/etc"]}, {}):
        actions = [("read", "/etc/passwd"), ("read", "/etc/group")]
        answers = engine.attempt([], *actions, deny=["/etc/group"], **keys)
        assert [is_refusal(answer) for answer in answers] == [False, True]


@rootless_only
@either_way
@pytest.mark.parametrize("filter", ["podman's", "one that allows by default"])
def test_exec_gets_neither_a_namespace_nor_an_unusual_socket(engine, user, filter):
    rules = {
        "defaultAction": "SCMP_ACT_ALLOW",
        "architectures": ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"] * IS_X86,
        "syscalls": [{"names": ["acct"], "action": "SCMP_ACT_ERRNO"}],
    }
    flags = [f"--security-opt=seccomp={user.write('seccomp.json', json.dumps(rules))}"]
    execute = serve(engine, *flags * (filter != "podman's"))
    calls = [f"clone,{SIGCHLD}", "socket,1,1", "socket,2,1", "socket,16,3"]
    calls += [f"clone,{CLONE_NEWUSER | SIGCHLD}", "socket,17,3"]
    answers = execute("try", *(word for call in calls for word in ("call", call))).split()
    assert answers[:4] == ["ok"] * 4
    assert answers[4] in ("EPERM", "ENOSYS")
    assert answers[5] in ("EAFNOSUPPORT", "ENOSYS")  # the kernel's own answer is EPERM
    if IS_X86:
        assert execute("try", "call32", "102", "1") == "EAFNOSUPPORT\n"  # socketcall(SYS_SOCKET)


@one_podman
@ways("annotation")
def test_exec_has_the_profiles_environment(engine):
    flags = ["--env=TOKEN=secret", "--env=MODE=engine"]
    script = ("sh", "-c", "echo ${TOKEN-none} $MODE ${ASKED-none}")
    assert serve(engine, *flags)(*script) == "secret engine none\n"
    execute = serve(engine, *flags, program={"clean_env": True, "env": {"MODE": "profile"}})
    assert execute(*script, flags=["--env=ASKED=yes"]) == "none profile yes\n"


@root_only
@one_podman
@ways("hook")
def test_the_hook_refuses_a_rule_that_exec_would_pass_by(engine):
    clean = {"program": {"clean_env": True}}
    engine.run("--rm", IMAGE, "true", **clean).check()
    result = engine.run("--env=TOKEN=secret", IMAGE, "true", **clean)
    assert "clean_env withholds TOKEN" in engine.reason(result)
    result = engine.run(IMAGE, "true", read=["/bin", "/sys/class"])
    assert "only Landlock can open a part of /sys, and the engine's" in engine.reason(result)
    result = engine.run("--volume=/dev/zero:/zero", IMAGE, "true", read=["/bin", "/zero"])
    assert "only Landlock can keep read-only, and the engine's" in engine.reason(result)
