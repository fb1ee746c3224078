"""Jobs under --isolation=landlock. A denial's control is the same action unconfined, or granted."""

import ctypes
import json
import os
import shlex
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import (
    IMAGE,
    INSTALLED,
    SANDLOCK,
    Podman,
    assert_no_leaks,
    leaks,
    probe,
    root_only,
    rootless_only,
    scaled,
    wait_until,
)
from harness.entry_points import is_refusal, try_command, write_profile
from harness.jobs import PYTHON, job

ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)
LANDLOCK = "--isolation=landlock"
DAEMONS = "setsid sleep 600 & (trap '' TERM HUP; setsid sleep 600 & sleep 600) & echo up"

pytestmark = pytest.mark.skipif(ABI < 2, reason="this kernel has no Landlock")


def landlocked(*command, flags=()):
    return job(*command, flags=[LANDLOCK, "-r", probe("try").parent, *flags])


def sh(script, *flags):
    return landlocked("sh", "-c", script, flags=flags)


def attempt(user, *actions, flags=(), **options):
    command = landlocked(*try_command(*actions), flags=flags)
    return user.run(*command, **options).check().stdout.splitlines()


def unconfined(user, *actions):
    return user.run(*try_command(*actions)).check().stdout.splitlines()


def start(user, argv, **options):
    process = user.popen(*argv, stdin=subprocess.PIPE, **options)
    assert process.stdout.readline() == "up\n", process.stderr.read()
    return process


def scratch_folders():
    return list(Path("/tmp").glob("sandlock-job-*"))


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86-64 has x32")
def test_an_x32_call_is_killed_only_without_namespaces(alice):
    x32_getpid = [PYTHON, "-c", "import ctypes; ctypes.CDLL(None).syscall(0x40000000 | 39)"]
    alice.run(*job(*x32_getpid)).check()
    alice.run(*landlocked(*x32_getpid)).check(128 + signal.SIGSYS)


def test_only_what_is_granted_is_read_listed_or_changed(user):
    def actions(name):
        file = user.write(f"{name}/file", "text")
        return [
            ("read", file),
            ("list", file.parent),
            ("write", file),
            ("truncate", file) if ABI >= 3 else ("create", file),
            ("create", file.parent / "new"),
            ("remove", file),
        ]

    shut, read, written = actions("shut"), actions("read"), actions("written")
    flags = ["-r", "read", "-w", "written"]
    assert attempt(user, *shut, flags=flags) == ["EACCES"] * 6
    assert attempt(user, *read, flags=flags) == ["ok text", "ok file", *["EACCES"] * 4]
    assert attempt(user, *written, flags=flags) == ["ok text", "ok file", *["ok"] * 4]


def test_no_kind_of_open_truncates_a_read_grant(user):
    file = user.write("read/file", "text")
    modes = [os.O_RDONLY | os.O_TRUNC, os.O_ACCMODE | os.O_TRUNC]
    opens = [("call", f"openat,0,{file},{mode}") for mode in modes]
    assert attempt(user, *opens, flags=["-r", "read"]) == ["EACCES"] * 2
    assert file.read_text() == "text"
    for action in opens:
        file.write_text("text")
        assert unconfined(user, action) == ["ok"]
        assert file.read_text() == ""


def test_a_denial_holds_inside_a_read_grant(user):
    key, env, plain = (user.write(f"tree/{name}", "x") for name in ("a/keys/key", "b/.env", "b/ok"))
    late = plain.parent / "late"
    actions = [("read", key), ("list", key.parent), ("read", env), ("read", late)]
    denials = [word for path in (key.parent, env, late) for word in ("--fs-deny", path)]
    command = try_command(("pause",), *actions, ("read", plain), ("list", plain.parent))
    with user.popen(
        *landlocked(*command, flags=["-r", "tree", *denials]), stdin=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == "paused\n", process.stderr.read()
        user.write(late, "x")
        answers = process.communicate("\n")[0].splitlines()
    assert answers == [*["EACCES"] * 4, "ok x", "ok .env late ok"]
    assert not any(map(is_refusal, attempt(user, *actions, flags=["-r", "tree"])))


def test_a_grant_of_the_root_leaves_out_tmp_dev_and_the_state(user):
    user.run(*job("true")).check()
    state = Path("/run" if user.is_root else user.runtime_dir) / "sandlock-oci"
    actions = [("read", user.write(path, "x")) for path in ("/tmp/x", "/dev/shm/x", state / ".x")]
    actions += [("list", state), ("read", user.write("file", "x"))]
    assert attempt(user, *actions, flags=["-r", "/"]) == [*["EACCES"] * 4, "ok x"]
    assert not any(map(is_refusal, unconfined(user, *actions)))


def test_a_planted_link_is_refused(user):
    user.symlink("work/out", user.mkdir("private"))
    result = user.run(*landlocked("true", flags=["-w", "work", "-w", "work/out"])).check(125)
    assert "could have planted" in result.stderr


@root_only
def test_root_has_no_capability_and_none_of_its_secrets(user, alice):
    theirs = alice.write("file", "x", 0o600)
    actions = [("read", theirs), ("read", "/etc/shadow"), ("chmod", user.write("sh"), "04755")]
    assert attempt(user, *actions, flags=["-r", theirs]) == ["EACCES", "EACCES", "EPERM"]
    assert not any(map(is_refusal, unconfined(user, *actions)))
    sets = user.run(*sh("grep ^Cap /proc/self/status")).check().stdout.split()[1::2]
    assert set(sets) == {"0" * 16}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-w", "work", "--fs-deny", "work/.env"], ["--fs-deny", "work/.env is denied"]),
        (["-w", "work", "-r", "work/sub"], ["--fs-read", "work/sub is inside"]),
        (["-w", "work", "-p", "work/ci.toml"], ["ci.toml is a place for profiles", "move it"]),
        (["-w", "."], ["sandlock", "grant only"]),
        (["-w", INSTALLED], ["sandlock-oci is a place for profiles"]),
        (["--fs-deny", "/proc/cpuinfo"], ["--fs-deny", "/proc"]),
        (["--fs-mount", "/data:work"], ["--fs-mount"]),
        (["--chroot", "work"], ["--chroot"]),
        (["--user", "1:1"], ["--user"]),
        (["-m", "1G"], ["--max-memory"]),
        (["-c", "50"], ["--cpu"]),
        (["--net-allow", "127.0.0.1:1"], ["--net-allow"]),
        (["--open-ports", "*", "--net-deny-bind", "8080"], ["--net-deny-bind", "--open-ports"]),
        (["--workdir", "work"], ["--workdir"]),
        (["--extra-allow-syscall", "sysv_ipc"], ["sysv_ipc"]),
        (["--name", "mine"], ["--name"]),
        (["--explain"], ["--explain"]),
    ],
)
@rootless_only
def test_what_cannot_be_held_is_refused_by_name(user, flags, words):
    user.mkdir("work/sub")
    user.write("work/ci.toml")
    result = user.run(*landlocked("echo", "ran", flags=flags))
    assert result.returncode in (2, 125)
    assert result.stdout == ""
    assert all(word in result.stderr for word in [*words, LANDLOCK]), result.stderr


def test_the_temporary_folder_is_new_private_and_removed(user):
    user.write("/tmp/hosts", "x")
    script = """
        stat -c %a "$TMPDIR"; ls -A "$TMPDIR"; echo "${CACHE#"$TMPDIR"}"
        cat /tmp/hosts || touch /tmp/new || echo shut
        mkdir -p "$TMPDIR/a/b" && touch "$TMPDIR/a/b/c" && ln -s "$HOME" "$TMPDIR/a/home"
        chmod 0 "$TMPDIR/a/b" "$TMPDIR/a" "$TMPDIR"
    """
    kept = user.write("kept")
    result = user.run(*sh(script, "--env", "CACHE=/tmp/cache")).check()
    assert result.stdout == "700\n/cache\nshut\n"
    assert scratch_folders() == []
    assert kept.exists()


def test_the_temporary_folder_is_made_in_the_callers(user):
    inside = user.run(*sh('echo "$TMPDIR"'), env={"TMPDIR": user.mkdir("tmp")}).check().stdout
    assert Path(inside).parent == user.home / "tmp"
    assert "set TMPDIR" in user.run(*sh("true"), env={"TMPDIR": "/missing"}).check(125).stderr
    assert_no_leaks()


def test_the_hosts_terminals_and_shared_memory_need_a_grant(user):
    script = "import os; os.openpty(); open('/dev/shm/new', 'w')"
    for grants, status in ([], 1), (["/dev/pts"], 1), (["/dev/pts", "/dev/shm"], 0):
        flags = [word for path in grants for word in ("-w", path)]
        result = user.run(*landlocked(PYTHON, "-c", script, flags=flags)).check(status)
        assert all(f"{path} that is granted is the host's" in result.stderr for path in grants)


def test_the_environment_of_other_processes_is_closed(user):
    script = "echo up; read -r pids; for p in $pids; do cat /proc/$p/environ; done; env"
    with user.popen("sleep", "600", env={"TOKEN": "secret"}) as other:
        process = start(user, sh(script, "--clean-env"), env={"TOKEN": "secret"})
        pids = list(leaks.processes())
        assert "secret" in user.run("cat", f"/proc/{other.pid}/environ").stdout
        output, errors = process.communicate(" ".join(map(str, pids)) + "\n")
        other.kill()
    assert "secret" not in output
    assert errors.count("Permission denied") == len(pids) - 1 == 4


def test_other_processes_cannot_be_steered(user):
    with user.popen("sleep", "600") as other:
        commands = [
            ["prlimit", "--core=0:0", "--pid", other.pid],
            ["renice", "-n", "19", "-p", other.pid],
            ["taskset", "-p", "1", other.pid],
            *([["sh", "-c", f"kill -CONT {other.pid}"]] if ABI >= 6 else []),
        ]
        for command in commands:
            assert "not permitted" in user.run(*landlocked(*command)).check(1).stderr
            user.run(*command).check()
        other.kill()
    user.run(*sh("ulimit -c 0 && nice taskset 1 true")).check()


def test_the_network_and_the_hosts_sockets_are_out_of_reach(user):
    path = user.mkdir("sockets") / "agent"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(path))
        unix.listen()
        user.own(path)
        actions = [("loopback", tcp.getsockname()[1]), ("connect", path)]
        actions += [("call", f"socket,{family},2") for family in (2, 16)]
        assert unconfined(user, *actions) == ["ok"] * 4
        assert all(map(is_refusal, attempt(user, *actions, flags=["-r", path.parent])))
        granted = attempt(user, ("connect", path), flags=["-w", path])
        assert granted == ["ok" if ABI >= 9 else "EAFNOSUPPORT"]


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("import multiprocessing as m; m.Pool(2).map(abs, [1])", ["-w", "/dev/shm"]),
        ("import os; os.openpty()", ["-w", "/dev/pts"]),
        (
            "from socket import *; s = create_server(('127.0.0.1', 0))\n"
            "create_connection(s.getsockname())",
            ["--open-ports", "*"],
        ),
    ],
)
def test_a_failure_names_the_flag_that_everyday_tests_need(user, script, flags):
    note = user.run(*landlocked(PYTHON, "-c", script)).check(1).stderr.splitlines()[-1]
    assert flags[0] in note and flags[1].strip("*") in note
    user.run(*landlocked(PYTHON, "-c", script, flags=flags)).check()


def test_open_ports_opens_tcp_on_those_ports_and_nothing_else(user):
    script = """if True:
        import sys
        from socket import *
        opened, closed = [("127.0.0.1", int(port)) for port in sys.argv[1:]]
        for action in (
            lambda: create_connection(opened),
            lambda: create_connection(closed),
            lambda: socket().bind(("127.0.0.2", closed[1])),
            lambda: socket().sendto(b"x", MSG_FASTOPEN, closed),
            lambda: socket(type=SOCK_DGRAM),
            lambda: socket(AF_NETLINK, SOCK_RAW),
        ):
            try:
                action(); print("ok")
            except OSError:
                print("refused")"""
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = [str(server.getsockname()[1]) for server in (one, two)]
        assert user.run(PYTHON, "-c", script, *ports).stdout.split() == ["ok"] * 6
        result = user.run(
            *landlocked(PYTHON, "-c", script, *ports, flags=["--open-ports", ports[0]])
        )
    if ABI < 4:
        assert "cannot tell ports apart" in result.check(125).stderr
    else:
        assert result.check().stdout.split() == ["ok"] + ["refused"] * 5
    assert "only for" in user.run(*job("true", flags=["--open-ports=1"])).stderr


def test_a_socket_that_is_handed_in_makes_no_new_connection(user):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as handed:
        script = f"import socket; socket.socket(fileno=0).connect({server.getsockname()})"
        refused = user.run(*landlocked(PYTHON, "-c", script), stdin=handed).check(1)
        assert "PermissionError" in refused.stderr
        user.run(PYTHON, "-c", script, stdin=handed).check()


@pytest.mark.parametrize("address", ["\0sandlock-test-{}", "/tmp/datagrams-{}"])
def test_a_socket_pair_sends_to_no_socket_of_the_host(user, address):
    address = address.format(os.getpid())
    script = f"""if True:
        from socket import *
        for kind in SOCK_STREAM, SOCK_SEQPACKET: socketpair(type=kind)
        print("pairs", flush=True)
        socketpair(type=SOCK_DGRAM)[0].sendto(b"x", {address!r})"""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as server:
        server.bind(address)
        if address.startswith("/"):
            user.own(Path(address))
        assert user.run(*landlocked(PYTHON, "-c", script)).check(1).stdout == "pairs\n"
        user.run(PYTHON, "-c", script).check()


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["sh", "-c", "exit 3"], 3),
        (["sh", "-c", "kill -SEGV $$"], 139),
        (["sh", "-c", "kill -KILL 0"], 137),
        (["no-such-program"], 127),
        (["/etc/passwd"], 126),
    ],
)
def test_the_status_is_the_programs(user, command, status):
    user.run(*landlocked(*command)).check(status)
    assert scratch_folders() == []
    assert_no_leaks()


def test_a_program_that_is_not_granted_is_not_executed(user):
    program = user.write("bin/program", "#!/bin/sh\n", 0o755)
    assert "filesystem.read" in user.run(*landlocked(program)).check(126).stderr
    user.run(*landlocked(program, flags=["-r", program])).check()


def test_signals_and_preserved_descriptors_reach_the_program(user):
    script = "trap 'echo got >&3; exit 5' USR1; echo up; sleep 600 & wait"
    wrapper = ["sh", "-c", 'exec "$@" 3>log', "sh"]
    process = start(user, [*wrapper, *sh(script, "--preserve-fds", "1")])
    process.send_signal(signal.SIGUSR1)
    assert process.wait(scaled(20)) == 5
    assert (user.home / "log").read_text() == "got\n"


def test_daemons_are_gone_when_the_launcher_returns(user):
    process = start(user, sh(f"{DAEMONS}; read -r go"))
    wait_until(lambda: list(leaks.processes().values()).count("sleep 600") == 3)
    process.stdin.close()
    process.wait(scaled(20))
    assert leaks.leaks() == []


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_nothing_survives_a_sigkill_of_the_launcher(user, kill):
    process = start(user, sh(f"{DAEMONS}; sleep 600"), start_new_session=True)
    assert len(scratch_folders()) == 1
    kill(process.pid, signal.SIGKILL)
    process.communicate(timeout=scaled(20))
    assert_no_leaks()
    assert scratch_folders() == []


def test_the_program_dies_with_its_reaper(user):
    process = start(user, sh("echo up; exec sleep 600"))
    reaper = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    os.kill(int(reaper), signal.SIGKILL)
    assert process.wait(scaled(20)) == 137
    assert_no_leaks()


def test_a_process_that_keeps_changing_its_pid_is_caught(user):
    script = """if True:
        import os, time
        end = time.monotonic() + 20
        if os.fork(): time.sleep(0.3); os._exit(0)
        while time.monotonic() < end:
            if os.fork(): os._exit(0)
            os.setsid()
        print("survived")"""
    assert user.run(*landlocked(PYTHON, "-c", script)).check().stdout == ""
    assert_no_leaks()


def test_children_that_the_launcher_inherited_are_left_alone(user):
    user.run("sh", "-c", f"sleep 600 >&- 2>&- & exec {shlex.join(sh('sleep 500 &'))}").check()
    assert list(leaks.processes().values()) == ["sleep 600"]


def test_a_timeout_ends_the_job_and_is_reported(user):
    user.run(*sh(f"{DAEMONS}; sleep 600", "-t", "1", "--report", "report.json")).check(124)
    report = json.loads((user.home / "report.json").read_text())
    assert (report["ending"], report["signal"]) == ("timeout", signal.SIGTERM)
    assert_no_leaks()


@rootless_only
def test_a_timeout_kills_a_program_that_ignores_it(user):
    user.run(*sh("trap '' TERM; sleep 600", "-t", "1", "--report", "report.json")).check(124)
    assert json.loads((user.home / "report.json").read_text())["signal"] == signal.SIGKILL
    assert_no_leaks()


def test_limits_count_the_job_alone(user):
    script = "for i in 1 2 3 4; do (setsid sleep 600 &); done; ulimit -n; sleep {}"
    roomy = user.run(*sh(script.format(0.5), "-P", "8", "--max-open-files", "50"))
    assert roomy.check().stdout == "50\n"
    assert "limits.processes" in user.run(*sh(script.format(600), "-P", "4")).check(137).stderr
    assert_no_leaks()


@pytest.mark.parametrize("seen", [INSTALLED, "/"], ids=["without /run", "with all"])
@pytest.mark.parametrize("outer", ["namespaces", "landlock"])
def test_a_job_runs_inside_a_job(user, outer, seen):
    user.run(*job("true")).check()
    mine, theirs = user.write("work/inner/file", "x"), user.write("work/file", "x")
    denied = [user.write("work/inner/.env"), user.mkdir("work/inner/hooks")]
    hidden = [f"--fs-deny={path}" for path in denied if outer == "namespaces"]
    outside = [f"--isolation={outer}", "-r", seen, "-w", user.home / "work", *hidden]
    actions = try_command(("write", mine), ("read", theirs))
    report = user.home / "work/report.json"
    inner = landlocked(*actions, flags=["-w", mine.parent, "--report", report])

    assert user.run(*job(*inner, flags=outside)).check().stdout == "ok\nEACCES\n"
    assert json.loads(report.read_text())["ending"] == "exit"
    assert user.run(*job(*actions, flags=outside)).check().stdout == "ok\nok x\n"
    assert LANDLOCK in user.run(*job(*job("true"), flags=outside)).check(125).stderr
    assert_no_leaks()


@root_only
def test_a_job_runs_inside_a_default_podman_container(user):
    """The volumes stand in for an image that holds getent and sandlock-oci."""
    podman = Podman("podman4", user, "crun-debian")
    profile = write_profile(write=["/work"])
    volumes = [f"-v{path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", INSTALLED, profile)]

    def inside(*arguments):
        prepare = ["sh", "-c", 'mkdir -p /work /root; echo x >/root/x; exec "$@"', "sh"]
        return podman("run", "--rm", "-w/", *volumes, IMAGE, *prepare, *arguments)

    run = [SANDLOCK, "run", "-p", profile]
    actions = try_command(("create", "/work/new"), ("read", "/root/x"), ("call", "socket,2,1"))
    assert inside(*actions).check().stdout == "ok\nok x\nok\n"
    confined = inside(*run, LANDLOCK, "--", *actions)
    assert confined.check().stdout == "ok\nEACCES\nEAFNOSUPPORT\n"
    assert LANDLOCK in inside(*run, "--", *actions).check(125).stderr
    assert f"yes no namespaces  run {LANDLOCK}" in inside(SANDLOCK, "check").check(1).stdout


def test_a_dry_run_shows_the_rules_and_makes_nothing(user):
    table = user.run(*landlocked("true", flags=["--dry-run"])).check().stdout
    rows = [line.split()[:2] for line in table.splitlines()]
    assert ["read", "/proc"] in rows
    assert ["write", "/dev/null"] in rows
    assert "write  /tmp/sandlock-job-" in table
    assert scratch_folders() == []


@pytest.mark.skipif(ABI < 4, reason="this kernel's Landlock cannot tell ports apart")
@pytest.mark.parametrize(
    ("given", "shown"), [("80,9000-9010", ["80", "9000-9010"]), ("1-65535", ["*"])]
)
def test_a_dry_run_shows_the_open_ports(user, given, shown):
    table = user.run(*landlocked("true", flags=["--dry-run", "--open-ports", given])).check().stdout
    rows = [line.split()[:2] for line in table.splitlines()]
    assert [row[1] for row in rows if row[:1] == ["listen"]] == shown
    assert [row[1] for row in rows if row[:1] == ["reach"]] == [f"*:{ports}" for ports in shown]


def test_the_apparmor_profile_names_the_installed_program():
    profile = (INSTALLED / "share/sandlock-oci/apparmor/sandlock-oci").read_text()
    assert f'profile sandlock-oci "{SANDLOCK}" flags=(unconfined) {{\n  userns,\n' in profile
