"""sandlock-init by itself, where Landlock has no mounts to help it, and as a container's pid 1."""

import ctypes
import json
import os
import shutil
import socket
import subprocess

import pytest

from harness import INSTALLED, scaled
from harness.jobs import PYTHON

INIT = INSTALLED / "libexec/sandlock-oci/sandlock-init"
LANDLOCK_ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
SYSTEM = ["/usr", "/etc"]


def needs_landlock(abi):
    return pytest.mark.skipif(abi > LANDLOCK_ABI, reason=f"needs Landlock ABI {abi}")


def init(user, confinement, *command):
    return [INIT, user.write("confinement.json", json.dumps(confinement)), "--", *command]


def layer(user, read=(), write=(), closed=(), sockets=()):
    lists = {"read": [*SYSTEM, *read], "write": write, "except": closed, "sockets": sockets}
    return {key: [str(user.home / path) for path in paths] for key, paths in lists.items()}


def allowed(user, *scripts, layers=None, **rules):
    """Those of the scripts that succeed."""
    loop = 'for script; do sh -c "$script" >&2 && echo "$script"; done; true'
    confinement = {"fileRules": layers or [layer(user, **rules)]}
    return (
        user.run(*init(user, confinement, "sh", "-c", loop, "sh", *scripts))
        .check()
        .stdout.splitlines()
    )


def denial(*names):
    rule = {"names": names, "action": "SCMP_ACT_ERRNO"}
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}


@needs_landlock(2)
def test_only_the_grants_can_be_read_and_written(user):
    for name in ("r/f", "w/f", "other/f", "single"):
        user.write(name)
    good = [
        "cat r/f",
        "cat single",
        "ls / other",
        "echo >w/f",
        "mkdir w/d",
        "ln w/f w/d/f",
        "rm w/f",
    ]
    bad = ["cat other/f", "echo >r/f", "echo >single", "rm r/f", "mkdir d", "ln r/f w/g"]
    assert allowed(user, *good, *bad, read=["r", "single", "missing/f"], write=["w"]) == good


@needs_landlock(3)
def test_a_read_grant_cannot_be_truncated(user):
    scripts = [f"perl -e 'truncate(q({user.write(name)}), 0) or die'" for name in ("w", "r")]
    assert allowed(user, *scripts, read=["r", "/dev/null"], write=["w"]) == scripts[:1]


@needs_landlock(2)
def test_write_does_not_include_device_nodes(root):
    scripts = ["mkfifo fifo", "mknod null c 1 3"]
    assert allowed(root, *scripts, write=["."]) == scripts[:1]
    root.run("sh", "-c", scripts[1]).check()


@needs_landlock(2)
def test_a_granted_device_takes_ioctls(user):
    script = f"{PYTHON} -c 'import os; os.openpty()'"
    assert allowed(user, script, write=["/dev/ptmx", "/dev/pts"]) == [script]


@needs_landlock(2)
def test_a_path_must_pass_every_layer(user):
    scripts = [f"cat {user.write(name)}" for name in ("both", "first", "second")]
    layers = [layer(user, read=["both", "first"]), layer(user, read=["both", "second"])]
    assert allowed(user, *scripts, layers=layers) == scripts[:1]


@needs_landlock(2)
def test_links_are_followed_on_the_way_but_not_at_the_end_or_in_proc(user):
    user.write("real/f")
    user.symlink("link", "real")
    user.symlink("cwd", "/proc/self/cwd")
    user.symlink("loop", "loop")
    assert allowed(user, "cat real/f", read=["link/f"])
    refused = ["link", "link/", "loop/f", "cwd/real", "/proc/self/root", "/proc/self/cwd/real"]
    assert not allowed(user, "cat real/f", read=refused)


@needs_landlock(2)
def test_an_exception_stays_closed_when_the_host_makes_or_replaces_it(user):
    for name in ("t/open", "t/a/open", "t/a/old", "t/a-b/open"):
        user.write(name, f"{name}\n")
    user.symlink("t/link", "a")
    rules = layer(
        user, read=["t", "t/a/old"], closed=["t/new/f", "t/a/old", "t/a/old/x", "t/a/new"]
    )
    script = "echo; read -r go; cat t/open t/a/* t/a-b/* t/new/f t/link/old"
    process = user.popen(
        *init(user, {"fileRules": [rules]}, "sh", "-c", script), stdin=subprocess.PIPE
    )
    process.stdout.readline()
    (user.home / "t/a/old").unlink()
    for name in ("t/a/old", "t/a/new", "t/new/f", "t/a-b/later"):
        user.write(name, f"{name}\n")
    output = process.communicate(timeout=scaled(20))[0]
    assert output.split() == ["t/open", "t/a/open", "t/a-b/later", "t/a-b/open"]


@needs_landlock(9)
def test_only_listed_sockets_and_the_programs_own_can_be_reached(user):
    def connect(path, first=""):
        return f"{PYTHON} -c 'from socket import *; {first}socket(AF_UNIX).connect(\"{path}\")'"

    servers = {name: socket.socket(socket.AF_UNIX) for name in ("a/s", "b/s", "b/deep/s", "a/t")}
    for name, server in servers.items():
        user.mkdir(os.path.dirname(name))
        server.bind(str(user.home / name))
        server.listen()
        user.own(user.home / name)
    own = connect("own", 's = socket(AF_UNIX); s.bind("own"); s.listen(); ')
    scripts = [own, *map(connect, servers)]
    assert allowed(user, *scripts, write=["."], sockets=["a/s", "b"]) == scripts[:3]
    for server in servers.values():
        server.close()


def test_without_landlock_rules_are_skipped_but_an_exception_is_refused(user):
    def run(**rules):
        blinder = user.write(
            "blind.json", json.dumps({"filters": [denial("landlock_create_ruleset")]})
        )
        inner = init(user, {"fileRules": [layer(user, **rules)]}, "cat", user.write("f"))
        return user.run(INIT, blinder, "--", *inner)

    run().check()
    assert "needs Landlock" in run(closed=["/etc/x"]).check(125).stderr


def test_filters_are_stacked(user):
    confinement = {"filters": [denial("mkdir", "mkdirat"), denial("uname"), denial("openat2")]}
    script = "mkdir d || echo first; uname || echo second"
    assert user.run(*init(user, confinement, "sh", "-c", script)).stdout == "first\nsecond\n"
    assert user.run(*init(user, {}, "sh", "-c", script)).stdout == "Linux\n"


def test_cores_and_huge_pages_are_set(user):
    core = max(os.sched_getaffinity(0))
    status = user.run(
        *init(user, {"cpus": [core], "noHugePages": True}, "cat", "/proc/self/status")
    )
    assert f"Cpus_allowed_list:\t{core}\n" in status.check().stdout
    assert "THP_enabled:\t0" in status.stdout
    refusal = user.run(*init(user, {"cpus": [core, 1023]}, "true")).check(125)
    assert "limits.cpu_cores" in refusal.stderr


@pytest.mark.parametrize(
    ("confinement", "command", "status", "message"),
    [
        ({}, [], 125, "usage"),
        ({"network": 1}, ["true"], 125, "confinement.json: network"),
        ({"filters": [{}]}, ["true"], 125, "filters[0].defaultAction"),
        ({"init": True}, ["true"], 125, "pid namespace"),
        ({}, ["/etc/passwd"], 126, "/etc/passwd"),
        ({}, ["no-such-program"], 127, "no-such-program"),
    ],
)
def test_failures_have_their_own_status(alice, confinement, command, status, message):
    assert message in alice.run(*init(alice, confinement, *command)).check(status).stderr


def put_in_front(bundle, confinement, script):
    shutil.copy(INIT, bundle.rootfs / "bin")
    bundle.user.write(bundle.rootfs / "confinement.json", json.dumps(confinement))
    bundle.process["args"] = ["sandlock-init", "/confinement.json", "--", "sh", "-c", script]
    return bundle


def test_it_is_an_init_under_every_runtime(runtime, bundle):
    confinement = {"init": True, "processes": 2, "fileRules": [{"read": ["/bin", "/dev/null"]}]}
    script = "echo $$ $PPID; cat /etc/passwd; sleep 60 & sleep 60 & wait"
    result = runtime.run(put_in_front(bundle, confinement, script)).check(137)
    assert result.stdout.split()[1:] == ["1"]
    assert "Permission denied" in result.stderr and "limits.processes" in result.stderr


def test_an_engines_signal_reaches_the_program(runtime, bundle):
    runtime.run(bundle).check()  # skips a runtime that cannot work here
    put_in_front(bundle, {"init": True}, "echo up; exec sleep 60")
    process = runtime.popen("run", "--bundle", bundle.save(), bundle.id)
    assert process.stdout.readline() == "up\n"
    runtime.wait_for(bundle, "running")
    runtime("kill", bundle.id, "TERM").check()
    process.communicate(timeout=scaled(20))
    assert process.returncode == 143
