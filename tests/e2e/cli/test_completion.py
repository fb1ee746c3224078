"""Completion, by pressing Tab in the real shells with the installed scripts."""

import shlex

import pytest

from harness import INSTALLED, Bundle, Runtime
from harness.jobs import installed, workspaces
from harness.terminal import Terminal

SHARE = INSTALLED / "share"
BASH_COMPLETION = "/usr/share/bash-completion/bash_completion"
# How each is started, and its start-up file. bash and fish find our script by XDG_DATA_DIRS.
SHELLS = {
    "bash": (["-i"], ".bashrc", f". {BASH_COMPLETION}"),
    "zsh": (
        ["-d", "-i"],
        ".zshrc",
        f"fpath+=({SHARE}/zsh/site-functions); bindkey -e; autoload compinit; compinit -uD",
    ),
    "fish": (["--private", "-i"], ".config/fish/config.fish", ""),
}

# What is typed after `sandlock-oci`, and what Tab makes of its last word.
CASES = {
    "conv": "convert",
    "--cgroup-manager dis": "disabled",
    "--debug --log-format json wor": "workspace",
    "help lea": "learn",
    "run --fs-wr": "--fs-write",
    "run --deta": "--detach",
    "run -p c --isolation=lan": "--isolation=landlock",
    "run --on-exit ke": "keep",
    "run -p min": "mine",
    "run -p pyt": "python",
    "run -p two": "two words",
    "run --profile=min": "--profile=mine",
    "run -p loc": "local.toml",
    "run --report=loc": "--report=local.toml",
    "run --workdir lo": "lodge/",
    "run --name web-": "web-",
    "run --env A=b --net-allow a:1 -- sandlock-oc": "sandlock-oci",
    "run -p c -- sandlock-oci vers": "version",
    "convert -o out min": "mine",
    "check c min": "mine",
    "profile sh": "show",
    "profile show min": "mine",
    "profile list min": "min",
    "state web-": "web-1",
    "create web-": "web-",
    "exec -t -u 0 web-": "web-1",
    "exec web-1 sandlock-oc": "sandlock-oci",
    "kill web-1 WIN": "WINCH",
    "--root elsewhere state web-": "web-",
}


@pytest.fixture
def cases(alice):
    for name in ("mine", "two words"):
        alice.write(f".config/sandlock/profiles/{name}.toml")
    alice.write("local.toml")
    alice.mkdir("lodge")
    alice.mkdir("python")
    bundle = Bundle(alice)
    bundle.id = "web-1"
    Runtime("sandlock", alice).create(bundle).check()
    keep = ["--workdir", ".", "--on-exit", "keep", "--", "touch", "new"]
    alice.sandlock("run", "-p", "c", *keep, cwd=alice.mkdir("work")).check()
    (workspace,) = workspaces(alice)
    return CASES | {f"workspace commit {workspace[:-1]}": workspace}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_flags_profiles_and_ids(alice, cases, shell):
    flags, startup_file, startup = SHELLS[shell]
    if shell == "bash" and alice.run("test", "-e", BASH_COMPLETION).returncode:
        pytest.skip("bash-completion is missing: scripts/install-packages test")
    alice.write(startup_file, startup + "\n")
    alice.mkdir(".local/share/fish/generated_completions")  # or fish reads every man page
    show = alice.write("show", '#!/bin/sh\nfor w; do :; done; echo "last=$w"\n', 0o755)

    completed = {}
    with Terminal(alice, installed(shell), *flags, env={"XDG_DATA_DIRS": SHARE}) as terminal:
        for typed in cases:
            # Ctrl-A goes to the start of the line, to make it the arguments of `show`.
            terminal.type(f"sandlock-oci {typed}\t\x01{show} \r")
            completed[typed] = terminal.expect(r"last=(.*)\n")[1]
    # zsh takes a folder's slash away again when the next key is not part of a path.
    assert completed == cases | ({"run --workdir lo": "lodge"} if shell == "zsh" else {})


@pytest.mark.parametrize(
    "line", ["''", "- ''", "-- ''", "nosuch ''", "run -", "run --=", "run -- a -- ''", "restore ''"]
)
def test_an_odd_line_gets_an_answer_and_no_message(alice, line):
    result = alice.sandlock("__complete", *shlex.split(line)).check()
    assert result.stdout.split()[0] in ("words", "command") and result.stderr == ""


def test_completing_carries_nothing_out(alice):
    profile = alice.write(".config/sandlock/profiles/mine.toml")
    answer = alice.sandlock("__complete", "--log", "log", "profile", "delete", "mine").check()
    assert answer.stdout == "words\nmine\tprofile\n"
    assert profile.exists() and not (alice.home / "log").exists()
