"""`learn`: what a profile gets from a run, and what it never gets."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from harness import SANDLOCK, assert_no_leaks, probe, wait_until
from harness.entry_points import try_command
from harness.jobs import PYTHON
from harness.learning import learn
from harness.terminal import Terminal


def in_home(paths):
    return [path for path in paths if path.startswith("${HOME}")]


def test_a_static_program_gets_what_it_used_and_no_more(user):
    wanted, other = user.write("data/wanted", "yes"), user.write("data/other", "no")
    log, out = user.write("logs/log"), user.mkdir("out")
    actions = [("read", wanted), ("write", log), ("create", out / "new"), ("read", "/absent")]
    learned = learn(user, *try_command(*actions))
    assert "UNCONFINED" in learned.result.stderr
    assert sorted(learned.read) == ["${HOME}/data/wanted", str(probe("try"))]
    assert learned.write == ["${HOME}/logs/log", "${HOME}/out"]

    (out / "new").unlink()
    assert learned.run().check().stdout == learned.result.stdout
    assert learned.run(*try_command(("read", other))).stdout == "ENOENT\n"
    assert_no_leaks()


def test_interpreters_loaders_and_links_on_the_way_are_granted(user):
    inner = user.write("tools/inner", '#!/bin/sh\necho "ran $1"\n', 0o755)
    user.symlink("links/inner", inner)
    user.write("app/outer", f"#! {user.home}/links/inner\n", 0o755)
    learned = learn(user, "./outer", cwd=user.home / "app")
    assert learned.run(cwd=user.home / "app").check().stdout == "ran ./outer\n"
    assert not {"/usr", "/usr/bin", "/bin", "/lib", "/usr/lib"} & set(learned.read)


def test_threads_and_what_they_execute_are_watched(alice):
    alice.write("one", "1"), alice.write("two", "2")
    script = """if True:
        import os, threading
        def work():
            print(open(os.path.expanduser("~/one")).read(), flush=True)
            os.execv("/bin/cat", ["cat", os.path.expanduser("~/two")])
        threading.Thread(target=work).start()"""
    learned = learn(alice, PYTHON, "-I", "-c", script)
    assert in_home(learned.read) == ["${HOME}/one", "${HOME}/two"]
    assert learned.run().check().stdout == "1\n2"


def test_a_link_in_the_checkout_keeps_its_target_granted(alice):
    target = alice.write("elsewhere/config", "linked")
    app = alice.symlink("app/config", target).parent
    alice.write("app/sub/file")
    for script in ("cat config sub/file", "cat config; touch made"):
        assert learn(alice, "sh", "-c", script, cwd=app).run(cwd=app).check().stdout == "linked"


def test_a_home_behind_a_link_is_still_written_as_home(alice):
    real = alice.home.with_name("real-alice")
    alice.write("app/file", "content")
    alice.home.rename(real)
    alice.home.symlink_to(real)
    learned = learn(alice, "sh", "-c", "cat ~/app/file", cwd=real)
    assert "real-alice" not in learned.file.read_text()
    assert learned.run().check().stdout == "content"


def test_names_that_differ_from_run_to_run_are_left_out(alice):
    app = alice.mkdir("app")
    script = """d=$(mktemp -d); echo x >$d/f; cat $d/f
        mktemp -p . >/dev/null; mktemp -p /dev/shm >&2
        head -qc0 /proc/$$/status /proc/self/maps /etc/mtab; echo y >>/dev/stderr; rm -r $d"""
    Path("/etc/mtab").unlink(missing_ok=True)
    Path("/etc/mtab").symlink_to("../proc/self/mounts")
    with open(alice.write("log"), "w") as log:
        learned = learn(alice, "sh", "-ec", script, cwd=app, stderr=log)
        assert learned.run(cwd=app, stderr=log).check().stdout == learned.result.stdout
    assert learned.write == ["."]
    assert not [path for path in learned.read if path.startswith(("/tmp", "/proc", "/dev"))]
    assert "left /dev/shm/tmp." in (alice.home / "log").read_text()


def test_input_in_tmp_is_granted_by_name(alice):
    alice.write("/tmp/data/input", "given")
    learned = learn(alice, "sh", "-c", "ls /tmp >/dev/null; cat /tmp/data/input")
    assert [path for path in learned.read if path.startswith("/tmp")] == ["/tmp/data/input"]
    assert learned.run().check().stdout == "given"


@pytest.mark.parametrize("flags", [(), ("--collapse=2",)])
def test_the_root_the_home_and_keys_are_reported_and_never_granted(user, flags):
    keys = [user.write(f"{folder}/key") for folder in (".ssh", ".aws", ".kube", "dots/gnupg")]
    user.symlink(".gnupg", "dots/gnupg")
    notes = [user.write(name) for name in ("a", "b", "c", "dots/a", "dots/b")]
    user.write("unrelated")
    script = 'ls -la / ~ ~/.. ~/.ssh >/dev/null; cat "$@"'
    learned = learn(user, "sh", "-c", script, "sh", *keys, *notes, flags=flags)
    assert in_home(learned.read) == [f"${{HOME}}/{note.relative_to(user.home)}" for note in notes]
    assert not {"/", str(user.home.parent), "/srv"} & set(learned.read)
    for path in ("/", user.home, *keys):
        assert f"does not let the command read {path}: " in learned.result.stderr


TOKEN_FILES = [
    ".netrc",
    ".npmrc",
    ".git-credentials",
    ".docker/config.json",
    ".config/gh/hosts.yml",
    ".cargo/credentials.toml",
    ".m2/settings.xml",
    ".cache/huggingface/token",
    "moved/kube.yaml",
]


@pytest.mark.parametrize("flags", [(), ("--collapse=2",)])
def test_files_that_commonly_hold_tokens_are_reported_and_never_granted(alice, flags):
    tokens = [alice.write(name, "token") for name in TOKEN_FILES]
    beside = [alice.write(token.with_name(name), "plain") for token in tokens[:4] for name in "ab"]
    beside += [alice.write(f".cache/huggingface/hub/{name}", "plain") for name in "ab"]
    command = try_command(*(("read", file) for file in tokens + beside))
    learned = learn(alice, *command, flags=flags, env={"KUBECONFIG": f"/absent:{tokens[-1]}"})
    for token in tokens:
        assert f"does not let the command read {token}: it holds keys" in learned.result.stderr
    expected = ["ENOENT"] * len(tokens) + ["ok plain"] * len(beside)
    assert learned.run().check().stdout.splitlines() == expected


def test_a_projects_env_file_is_denied_inside_the_grant_of_its_folder(alice):
    app = alice.write("app/.env", "token").parent
    alice.write("app/.env.example", "plain")
    command = try_command(("create", "made"), ("read", ".env"), ("read", ".env.example"))
    learned = learn(alice, *command, cwd=app)
    assert f"{app}/.env: it holds keys" in learned.result.stderr
    (app / "made").unlink()
    assert learned.run(cwd=app).check().stdout.splitlines() == ["ok", "EACCES", "ok plain"]


@pytest.mark.parametrize(
    "name, text, is_secret",
    [
        (".env.production", "A=1", True),
        ("services/api/.env", "A=1", True),
        (".npmrc", "//example.com/:_authToken=abc", True),
        ("web/.npmrc", "_password = abc", True),
        (".npmrc", "//example.com/:_authToken=${TOKEN}", False),
        (".npmrc", "save-exact=true", False),
        ("services/.env.local.sample", "A=1", False),
        ("node_modules/dotenv/.env", "A=1", False),
    ],
)
def test_a_projects_keys_are_denied_at_any_depth(alice, name, text, is_secret):
    alice.write(f"app/{name}", text)
    app = alice.mkdir("app")
    learned = learn(alice, *try_command(("create", "made"), ("read", name)), cwd=app)
    (app / "made").unlink()
    read = "EACCES" if is_secret else f"ok {text}"
    assert learned.run(cwd=app).check().stdout.splitlines() == ["ok", read]


def test_a_learned_profile_runs_in_the_checkout_that_it_is_started_from(alice):
    first, second = alice.mkdir("first"), alice.mkdir("/srv/second")
    for checkout in (first, second):
        alice.write(checkout / "build", "#!/bin/sh\ncat src/name >out/name\n", 0o755)
        alice.write(checkout / "src/name", checkout.name)
        alice.mkdir(checkout / "out")
    learned = learn(alice, first / "build", cwd=first)
    (first / "out/name").unlink()
    learned.run(cwd=second).check()
    assert (second / "out/name").read_text() == "second"
    assert not (first / "out/name").exists()


def test_a_profile_that_was_learned_in_a_project_does_not_grant_the_home(alice):
    learned = learn(alice, "touch", "made", cwd=alice.mkdir("app"))
    assert "holds your whole home" in learned.run(cwd=alice.home).check(125).stderr
    assert not (alice.home / "made").exists()


def test_a_file_that_exists_is_replaced_only_by_force(alice):
    file, ran = alice.write("Makefile", "all:\n"), alice.home / "ran"
    for name in (file, alice.symlink("link", file)):
        assert "--force" in alice.sandlock("learn", "-o", name, "--", "touch", ran).check(1).stderr
    assert (file.read_text(), ran.exists()) == ("all:\n", False)
    alice.sandlock("learn", "--force", "-o", file, "--", "true").check()
    assert tomllib.loads(file.read_text())["program"]["exec"] == "true"


def test_a_file_that_appears_during_the_run_is_kept_and_the_profile_is_printed(alice):
    result = alice.sandlock("learn", "-o", "out", "--", "sh", "-c", "echo mine >out").check(1)
    assert (alice.home / "out").read_text() == "mine\n"
    assert 'exec = "sh"' in result.stderr


def test_what_is_made_directly_in_the_home_is_granted_by_name_or_in_a_private_home(alice):
    script = "mkdir -p ~/.tool; echo x >~/.tool/state; echo y >>~/.history; rm $(mktemp -p ~)"
    learned = learn(alice, "sh", "-ec", script)
    assert learned.write == ["${HOME}/.history", "${HOME}/.tool"]
    assert f"cannot create {alice.home}/.history" in learned.result.stderr
    assert f"a private home for files such as {alice.home}/tmp." in learned.result.stderr
    shutil.rmtree(alice.home / ".tool")
    learned.run("sh", "-ec", script).check()
    assert (alice.home / ".tool/state").exists()


def test_a_cache_is_granted_whole_since_its_names_come_and_go(alice):
    cached, fresh = alice.write(".cache/one/3f/9a1c"), alice.mkdir(".cache/two/77") / "e0b2"
    learned = learn(alice, *try_command(("read", cached), ("create", fresh)))
    assert (in_home(learned.read), learned.write) == (
        ["${HOME}/.cache/one"],
        ["${HOME}/.cache/two"],
    )


def test_the_folder_that_the_user_came_from_is_not_granted(alice):
    learned = learn(alice, "bash", "-c", ":", env={"OLDPWD": alice.mkdir("private")})
    assert in_home(learned.read) == []


def test_a_rename_between_two_folders_gets_one_grant_for_both(alice):
    source, target = alice.mkdir("app/stage") / "file", alice.mkdir("app/dist") / "file"
    learned = learn(alice, *try_command(("create", source), ("rename", source, target)))
    assert learned.write == ["${HOME}/app"]
    assert learned.run().check().stdout == "ok\nok\n"


def test_calls_that_fail_ask_for_nothing(alice):
    full = alice.write("app/full/file").parent
    closed = alice.write("closed", mode=0)
    actions = [("read", closed), ("create", "/usr/new"), ("remove", full), ("write", "/etc/hosts")]
    learned = learn(alice, *try_command(*actions, ("mkdir", full.parent), ("read", full / "file")))
    assert learned.write == []
    assert sorted(learned.read) == ["${HOME}/app/full/file", str(probe("try"))]


def test_collapse_folds_from_n_entries_but_not_into_etc(alice):
    files = [
        alice.write(f"{name}/{n}")
        for name, count in (("four", 4), ("three", 3))
        for n in range(count)
    ]
    system = [Path(f"/etc/learn-{n}") for n in range(5)]
    for file in system:
        file.touch()
    command = try_command(*(("read", file) for file in files + system))

    learned = learn(alice, *command, flags=("--collapse",))
    assert in_home(learned.read) == ["${HOME}/four", *(f"${{HOME}}/three/{n}" for n in range(3))]
    assert set(map(str, system)) < set(learned.read)
    assert learned.run().check().stdout == learned.result.stdout
    for flags in (("--collapse=3",), ("--collapse", "--collapse-prefix", "three")):
        assert in_home(learn(alice, *command, flags=flags).read) == [
            "${HOME}/four",
            "${HOME}/three",
        ]


def test_collapse_folds_a_tree_of_packages_but_not_a_folder_of_strangers(alice):
    folders = (".config", "tool/modules")
    files = [alice.write(f"{folder}/{n}/main") for folder in folders for n in range(4)]
    learned = learn(alice, *try_command(*(("read", file) for file in files)), flags=("--collapse",))
    settings = [f"${{HOME}}/.config/{n}/main" for n in range(4)]
    assert in_home(learned.read) == [*settings, "${HOME}/tool/modules"]


@pytest.mark.parametrize("prefix", ["/", "/etc", "/sys/kernel", "/run", "/tmp", ".", "..", ".ssh"])
def test_a_prefix_that_would_grant_too_much_is_refused_before_the_run(alice, prefix):
    alice.mkdir(".ssh")
    result = alice.sandlock("learn", "--collapse-prefix", prefix, "--", "touch", "ran").check(2)
    assert "nothing is folded into" in result.stderr
    assert not (alice.home / "ran").exists()


@pytest.mark.parametrize("name", ["a$b", "${HOME}", "line\nbreak", 'q"\\\x1b[2J', "żółć"])
def test_odd_names_round_trip(alice, name):
    learned = learn(alice, *try_command(("read", alice.write(f"data/{name}", "content"))))
    assert in_home(learned.read) == ["${HOME}/data/" + name.replace("$", "$$")]
    assert learned.run().check().stdout == "ok content\n"


def test_a_name_that_is_not_utf8_gets_a_message(alice):
    learned = learn(alice, *try_command(("read", alice.write(os.fsdecode(b"data/caf\xe9")))))
    assert "data/caf\\xe9: a profile holds only UTF-8" in learned.result.stderr
    assert learned.read == [str(probe("try"))]


def test_no_value_from_the_environment_is_written(alice):
    learned = learn(alice, "echo", "Bearer s3cr3t-token", env={"TOKEN": "s3cr3t-token"})
    assert "s3cr3t" not in learned.file.read_text()
    assert "holds the value of $TOKEN" in learned.result.stderr


def test_limits_leave_headroom_over_what_was_used(user):
    script = """if True:
        import subprocess, threading
        held, files = bytearray(b"x") * (150 << 20), [open("/dev/null") for _ in range(600)]
        done = threading.Event()
        for _ in range(30):
            threading.Thread(target=done.wait).start()
        for child in [subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(9)]:
            child.communicate()
        done.set()"""
    learned = learn(user, PYTHON, "-I", "-c", script)
    assert 12 <= learned.get("limits", "processes") <= 24
    assert 300 <= int(learned.get("limits", "memory").rstrip("M")) <= 900
    assert learned.get("limits", "open_files") >= 1200
    learned.run().check()


def test_a_command_that_raises_its_limit_on_open_files_still_can(alice):
    def usual_limits():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 2048))

    script = "ulimit -Sn 2048 && exec 1500</dev/null"
    learned = learn(alice, "bash", "-c", script, as_root=usual_limits)
    assert "must not have limits.open_files" in learned.result.stderr
    learned.run(as_root=usual_limits).check()
    assert learn(alice, "true", as_root=usual_limits).get("limits", "open_files") == 256


def test_system_call_groups_are_added_and_the_rest_is_reported(alice):
    learned = learn(alice, *try_command(("call", "shmctl"), ("call", "swapoff")))
    assert learned.get("syscalls", "extra_allow") == ["sysv_ipc"]
    assert "call swapoff: no profile can allow it" in learned.result.stderr
    assert learned.run().check().stdout.split()[0] == learned.result.stdout.split()[0]


def test_a_socket_of_the_host_is_granted_by_name(alice):
    path = alice.mkdir("run") / "server"
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        alice.own(path)
        learned = learn(alice, *try_command(("connect", path)))
        assert learned.write == ["${HOME}/run/server"]
        assert learned.run().check().stdout == "ok\n"


@pytest.mark.parametrize("name", ["run/docker.sock", "run/named-by-variable"])
def test_the_socket_of_an_engine_or_an_agent_is_reported_and_never_granted(alice, name):
    path = alice.mkdir("run").parent / name
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(path))
        server.listen()
        alice.own(path)
        env = {"SSH_AUTH_SOCK": alice.home / "run/named-by-variable"}
        learned = learn(alice, *try_command(("connect", path)), env=env)
    assert (learned.result.stdout, learned.write) == ("ok\n", [])
    assert f"does not let the command connect to {path}" in learned.result.stderr


def test_a_folder_of_the_home_is_not_granted_for_a_look_at_it(alice):
    folder = alice.write("Documents/diary").parent
    learned = learn(alice, "test", "-d", folder)
    assert in_home(learned.read) == []
    assert f"does not let the command find {folder}" in learned.result.stderr


def test_a_look_inside_a_folder_that_is_granted_anyway_gets_no_warning(alice):
    inner = alice.mkdir("out/inner")
    learned = learn(alice, "sh", "-c", f"test -d {inner} && touch out/new")
    assert "does not let" not in learned.result.stderr


def test_a_dangling_link_is_kept_and_the_profile_is_written_behind_it(alice):
    real = alice.mkdir("dotfiles") / "p.toml"
    links = [
        alice.symlink("p.toml", "links/next"),
        alice.symlink("links/next", "../dotfiles/p.toml"),
    ]
    alice.sandlock("learn", "-o", "p.toml", "--", "true", cwd=alice.home).check()
    assert all(link.is_symlink() for link in links)
    assert tomllib.loads(real.read_text())["program"]["exec"] == "true"

    astray, ran = alice.symlink("astray.toml", "absent/p.toml"), alice.home / "ran"
    alice.sandlock("learn", "-o", astray, "--", "touch", ran).check(1)
    assert astray.is_symlink()
    assert not ran.exists()


def test_a_descriptor_of_a_file_without_a_name_is_written_to(alice):
    script = """exec 3>log 4<log; rm log; echo "# first" >&3
        "$0" learn -o /dev/fd/3 -- true; cat <&4"""
    folder = alice.mkdir("app")
    text = alice.run("sh", "-ec", script, SANDLOCK, cwd=folder).check().stdout
    assert text.startswith("# first\n")
    assert tomllib.loads(text)["program"]["exec"] == "true"
    assert not list(folder.iterdir())


def test_a_log_behind_standard_output_is_added_to(alice):
    log = alice.write("log", "# first\n")
    alice.run("sh", "-c", '"$0" learn -o /dev/stdout -- true >>"$1"', SANDLOCK, log).check()
    assert log.read_text().startswith("# first\n")
    assert tomllib.loads(log.read_text())["program"]["exec"] == "true"


def test_the_profile_is_written_when_nobody_reads_the_warnings(alice):
    file = alice.home / "p.toml"
    command = [SANDLOCK, "learn", "-o", file, "--", "sh", "-c", "read -r line; exit 3"]
    with alice.popen(*command, stdin=subprocess.PIPE) as child:
        assert "UNCONFINED" in child.stderr.readline()
        child.stderr.close()
    assert child.returncode == 3
    assert tomllib.loads(file.read_text())["program"]["exec"] == "sh"


def test_without_a_file_standard_output_is_the_profile_alone(alice):
    result = alice.sandlock("learn", "--", "sh", "-c", "cat; exit 3", input="noise").check(3)
    assert tomllib.loads(result.stdout)["program"]["exec"] == "sh"
    assert "noise" in result.stderr
    assert "ended with status 3" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--", "absent"], 127, "not found"),
        (["--", "./script"], 127, "interpreter"),
        (["--", "/etc/passwd"], 126, "permission denied"),
        ([], 2, "expected -- COMMAND"),
        (["--collapse=1", "--", "touch", "ran"], 2, "from 2 to"),
        (["-o", "a", "--merge", "b", "--", "touch", "ran"], 2, "only one"),
        (["-o", "/usr/p.toml", "--", "touch", "ran"], 1, "write /usr/p.toml"),
        (["-o", ".", "--", "touch", "ran"], 1, "is not a file"),
        (["--merge", "absent.toml", "--", "touch", "ran"], 1, "use -o"),
        (["--merge", "script", "--", "touch", "ran"], 1, "script:2:"),
    ],
)
def test_mistakes_get_one_message_and_no_profile(alice, arguments, status, message):
    alice.write("script", "#!/absent\nno toml\n", 0o755)
    result = alice.sandlock("learn", *arguments).check(status)
    assert message in result.stderr
    assert result.stdout == ""
    assert not (alice.home / "ran").exists()


def test_the_account_is_verified_before_the_run(alice):
    alice.sandlock("learn", "--", "touch", "ran", env={"HOME": "/etc"}).check(77)
    assert not (alice.home / "ran").exists()


def test_a_timeout_ends_the_command_and_keeps_what_was_learned(alice):
    alice.write("file")
    result = alice.sandlock("learn", "-t", 1, "--", "sh", "-c", "cat file; sleep 60").check(124)
    assert '"${HOME}/file"' in result.stdout
    assert_no_leaks()


def test_what_the_command_leaves_running_is_ended(alice):
    script = "setsid sh -c ': >up; exec sleep 60' & until [ -e up ]; do :; done"
    assert "ended 1 process" in learn(alice, "sh", "-c", script).result.stderr
    assert_no_leaks()


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_to_learn_reaches_the_command(alice, sent, status):
    with alice.popen(SANDLOCK, "learn", "--", "sh", "-c", "touch up; exec sleep 60") as child:
        wait_until((alice.home / "up").exists, "the command runs")
        child.send_signal(sent)
        child.communicate()
    assert child.returncode == status


def test_job_control_works_on_a_terminal(alice):
    with Terminal(alice, "bash", "--norc", "-i", env={"PS1": "ready> "}) as terminal:
        terminal.type("sandlock-oci learn -o p.toml -- sed -u s/in/out/\n")
        terminal.expect("UNCONFINED")
        terminal.type("in1\n")
        terminal.expect("out1")
        terminal.type("\x1a")
        terminal.expect(r"Stopped[\s\S]*ready> ")
        terminal.type("fg\n")
        terminal.expect("s/in/out/")
        terminal.type("in2\n")
        terminal.expect("out2")
        terminal.type("\x03")
        terminal.expect(r"status 130[\s\S]*ready> ")
    assert "sed" in (alice.home / "p.toml").read_text()


def test_being_watched_interrupts_no_call(alice):
    script = """if True:
        import ctypes, os, select, signal, time
        libc = ctypes.CDLL(None)
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
        print({libc.close(libc.open(b"/etc/hosts", 0)) for _ in range(3000)})
        signal.setitimer(signal.ITIMER_REAL, 0)
        if os.uname().machine == "x86_64":
            if os.fork() == 0:
                time.sleep(0.05)
                os._exit(0)
            poll = select.epoll()
            assert libc.epoll_wait(poll.fileno(), ctypes.create_string_buffer(16), 1, 300) == 0"""
    assert learn(alice, PYTHON, "-I", "-c", script).result.stdout == "{0}\n"


@pytest.mark.parametrize("target", ["/dev/stdout", "/dev/null"])
def test_a_link_to_a_standard_device_is_kept(alice, target):
    link = alice.symlink(alice.mkdir("logs") / "out", target)
    command = ("sh", "-c", f"(echo line >{link} && echo written) | cat")
    learned = learn(alice, *command)
    assert learned.run(*command).check().stdout.endswith("written\n")
