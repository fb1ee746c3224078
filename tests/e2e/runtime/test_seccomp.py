"""linux.seccomp, on the real kernel."""

import json
import signal
import socket
from pathlib import Path

import pytest

from harness import assert_no_leaks, root_only, scaled

MKDIR = ["mkdir", "mkdirat"]


def restrict(bundle, **rule):
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [rule]}
    return bundle


@pytest.mark.parametrize(
    "rule, status, message",
    [
        ({"action": "SCMP_ACT_LOG"}, 0, ""),
        ({"action": "SCMP_ACT_ERRNO"}, 1, "Operation not permitted"),
        ({"action": "SCMP_ACT_ERRNO", "errnoRet": 28}, 1, "No space left"),
        ({"action": "SCMP_ACT_TRACE"}, 1, "Function not implemented"),
        ({"action": "SCMP_ACT_TRAP"}, 128 + signal.SIGSYS, ""),
        ({"action": "SCMP_ACT_KILL"}, 128 + signal.SIGSYS, ""),
        ({"action": "SCMP_ACT_KILL_PROCESS"}, 128 + signal.SIGSYS, ""),
    ],
)
def test_each_action_has_its_effect(ours, bundle, rule, status, message):
    restrict(bundle, names=MKDIR, **rule).shell("/bin/mkdir /dev/shm/new; exit $?")
    assert message in ours.run(bundle).check(status).stderr


@root_only
def test_conditions_on_one_argument_mean_what_they_do_to_other_runtimes(runtime, bundle):
    signals = [{"index": 1, "value": n, "op": "SCMP_CMP_EQ"} for n in (10, 12)]
    restrict(bundle, names=["kill"], action="SCMP_ACT_ERRNO", args=signals)
    bundle.shell("for n in 10 12 18; do kill -$n 1; echo $?; done")
    assert runtime.run(bundle).check().stdout.split() == ["1", "1", "0"]


def test_a_denial_of_an_unknown_call_is_refused_only_in_a_confined_container(ours, bundle):
    restrict(bundle, names=["mkdri"], action="SCMP_ACT_ERRNO")
    for status, annotations in ((0, {}), (1, {"io.sandlock.confinement": "{}"})):
        bundle.config["annotations"] = annotations
        assert "linux.seccomp.syscalls[0].names[0]" in ours.run(bundle).check(status).stderr
    assert_no_leaks()


def test_a_damaged_cache_changes_nothing(ours, bundle):
    restrict(bundle, names=MKDIR, action="SCMP_ACT_ERRNO").shell("mkdir /dev/shm/new")
    ours.run(bundle).check(1)
    [entry] = Path("/run").rglob("filter-*")
    intact = entry.read_bytes()
    deny, allow = bytes.fromhex("01000500"), bytes.fromhex("0000ff7f")
    entry.write_bytes(allow.join(intact.rsplit(deny, 1)))
    assert "Operation not permitted" in ours.run(bundle).check(1).stderr
    assert entry.read_bytes() == intact


def test_a_listener_is_handed_the_notifications(ours, user, bundle):
    path = user.home / "listener"
    restrict(bundle, names=MKDIR, action="SCMP_ACT_NOTIFY").shell("mkdir /dev/shm/new")
    bundle.linux["seccomp"] |= {"listenerPath": str(path), "listenerMetadata": "note"}
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(user.home / "listener"))
        user.own(path)
        server.listen()
        server.settimeout(scaled(10))
        ours.start(bundle)
        with server.accept()[0] as connection:
            text, [listener], *_ = socket.recv_fds(connection, 65536, 1)
    assert json.loads(text)["metadata"] == "note"
    assert ours.state(bundle)["status"] == "running"
    socket.close(listener)
    ours.wait_for(bundle, "stopped")
    assert "Function not implemented" in ours.output(bundle)
