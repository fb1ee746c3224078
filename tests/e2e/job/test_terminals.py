"""Jobs in a real terminal. Most tests also run with no sandbox, which is what they must match."""

import os
import shlex
import signal
from pathlib import Path

import pytest

from harness import assert_no_leaks, leaks, wait_until
from harness.jobs import PYTHON, installed, job
from harness.terminal import Terminal

CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH = "\x03", "\x04", "\x1a", "\x1c"
SHELLS = {"bash": ["bash", "--norc", "--noediting", "-i"], "dash": ["dash", "-i"]}
each_shell = pytest.mark.parametrize("name", SHELLS)


class Shell(Terminal):
    def __init__(self, user, name="bash"):
        super().__init__(user, *SHELLS[name], env={"PS1": "outer> ", "HISTFILE": ""})
        self.prompt()

    def prompt(self, name="outer"):
        return self.expect(rf"(?s)^(.*?){name}> ")[1]

    def status(self):
        self.type("echo status=$?\n")
        status = int(self.expect(r"status=(\d+)")[1])
        self.prompt()
        return status


@pytest.fixture
def shell(user):
    with Shell(user) as terminal:
        yield terminal


@pytest.fixture(params=["job", "landlock", "bare"])
def line(request):
    """Makes a command line for a shell."""
    flags = ["--isolation=landlock"] if request.param == "landlock" else []
    return lambda *argv: shlex.join(argv if request.param == "bare" else job(*argv, flags=flags))


def python(*statements):
    return PYTHON, "-uc", "; ".join(["import os, signal, sys, time", *statements])


def pid_of(start):
    [pid] = [pid for pid, command in leaks.processes().items() if command.startswith(start)]
    return pid


def is_stopped(pid):
    return "\nState:\tT" in Path(f"/proc/{pid}/status").read_text()


# Each says "up", which the echo of its command line does not.
UP = "print('u' + 'p')"
SLEEPER = ("sh", "-c", 'echo u""p; exec sleep 60')
PARROT = ("sh", "-c", 'echo u""p; while read -r word; do echo "<$word>"; done')


@pytest.mark.parametrize(("key", "status"), [(CTRL_C, 130), (CTRL_BACKSLASH, 131)])
@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_a_key_ends_the_program(shell, line, key, status, redirection):
    shell.type(f"ulimit -c 0; {line(*SLEEPER)} {redirection}\n")
    shell.expect("up\n")
    shell.type(key)
    shell.prompt()
    assert shell.status() == status


@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_ctrl_c_reaches_each_process_once(shell, line, redirection):
    counter = python(
        "signal.pthread_sigmask(signal.SIG_BLOCK, [2])",
        "child = os.fork()",
        f"child and {UP}",
        "signal.sigwait([2])",
        "again = signal.sigtimedwait([2], 0.2)",
        "child and os.wait()",
        "print('again:', again)",
    )
    shell.type(f"{line(*counter)} {redirection}\n")
    shell.expect("up\n")
    shell.type(CTRL_C)
    assert shell.prompt().count("again: None") == 2


def test_ctrl_c_reaches_a_program_that_made_its_own_group(shell, line):
    shell.type(line("timeout", "60", *SLEEPER) + "\n")
    shell.expect("up\n")
    shell.type(CTRL_C)
    shell.prompt()
    assert shell.status() == 130


@each_shell
def test_ctrl_z_stops_the_program_and_fg_continues_it(user, line, name):
    with Shell(user, name) as shell:
        shell.type(line(*PARROT) + "\n")
        shell.expect("up\n")
        for word in ("one", "two"):
            shell.type(CTRL_Z)
            assert "Stopped" in shell.prompt()
            assert shell.status() == 128 + signal.SIGTSTP
            shell.type(f"fg\n{word}\n")
            shell.expect(f"<{word}>")
        shell.type(CTRL_D)
        shell.prompt()
        assert shell.status() == 0


def test_a_program_that_ignores_ctrl_z_goes_on(shell, line):
    shell.type(line("sh", "-c", f"trap '' TSTP; {PARROT[2]}") + "\n")
    shell.expect("up\n")
    shell.type(f"{CTRL_Z}word\n")
    assert "Stopped" not in shell.expect("<word>").string


def test_a_job_that_ends_after_bg_leaves_the_terminal_with_the_shell(shell, line):
    shell.type(line(*SLEEPER) + "\n")
    shell.expect("up\n")
    launcher = int(Path(f"/proc/{shell.process.pid}/task/{shell.process.pid}/children").read_text())
    shell.type(CTRL_Z)
    shell.prompt()
    shell.type("bg\n")
    wait_until(lambda: not is_stopped(launcher), "bg")
    shell.type("kill %1; wait %1; echo waited=$?\n")
    shell.expect("waited=143")
    assert shell.foreground_group() == shell.process.pid


def test_a_background_job_that_reads_is_stopped_until_fg(shell, line):
    shell.type(f"{line(*PARROT)} & wait %1; echo waited=$?\n")
    shell.expect(f"waited={128 + signal.SIGTTIN}")
    shell.type("fg\nword\n")
    shell.expect("<word>")


def test_an_orphaned_job_that_reads_gets_an_error(shell, line):
    reader = ("sh", "-c", "read orphaned; cat /dev/tty")
    shell.type(f"mkfifo gate; ({line(*reader)} <>gate &); echo >gate\n")
    shell.expect("Input/output error")


@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_a_resize_reaches_the_program(shell, line, redirection):
    watcher = python(
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])",
        UP,
        "signal.sigwait([signal.SIGWINCH])",
        "print(os.get_terminal_size(1))",
    )
    shell.type(f"{line(*watcher)} {redirection}\n")
    shell.expect("up\n")
    shell.resize(33, 111)
    shell.expect("columns=111, lines=33")


def test_the_program_starts_in_the_foreground(shell, line):
    shell.type(line(*python("print('foreground:', os.tcgetpgrp(0) == os.getpgrp())")) + "\n")
    assert shell.expect(r"foreground: (True|False)")[1] == "True"


@each_shell
def test_an_interactive_shell_has_job_control(shell, line, name):
    shell.type(line("env", "PS1=in${x}ner> ", *SHELLS[name]) + "\n")
    assert "job control" not in shell.prompt("inner")
    shell.type(shlex.join(PARROT) + "\n")
    shell.expect("up\n")
    shell.type(CTRL_Z)
    assert "Stopped" in shell.prompt("inner")
    shell.type("fg\nword\n")
    shell.expect("<word>")
    shell.type(CTRL_C)
    shell.prompt("inner")
    shell.type("exit 5\n")
    shell.prompt()
    assert shell.status() == 5


def test_an_interactive_shell_can_be_suspended(shell, line):
    shell.type(line("env", "PS1=in${x}ner> ", *SHELLS["bash"]) + "\n")
    shell.prompt("inner")
    shell.type("suspend\n")
    assert "Stopped" in shell.prompt()
    shell.type("fg\n")
    shell.prompt("inner")
    shell.type("exit 5\n")
    shell.prompt()
    assert shell.status() == 5


def test_a_pager_keeps_the_terminal(shell, line):
    shell.type(f"{line('seq', '1000000')} | TERM=vt100 {installed('less')}\n")
    shell.expect("\n23\n")
    shell.type(" ")
    shell.expect("\n46\n")
    shell.type("q")
    assert "Stopped" not in shell.prompt()
    assert shell.status() == 0


@pytest.mark.parametrize(
    "reader", [shlex.join, lambda argv: shlex.join(job(*argv))], ids=["pager", "job"]
)
def test_the_parts_of_a_pipeline_take_turns_at_the_terminal(shell, line, reader):
    asker = ("sh", "-c", 'read -r word; echo "$word"; exec sleep 60')
    pager = 'read -r a; echo "<$a>"; read -r b </dev/tty; echo "<$b>"; cat'
    shell.type(f"{line(*asker)} | {reader(['sh', '-c', pager])}\nfirst\n")
    shell.expect("<first>")
    shell.type("second\n")
    shell.expect("<second>")
    shell.type(CTRL_C)
    assert "Stopped" not in shell.prompt()


def test_ctrl_z_stops_a_whole_pipeline(shell, line):
    shell.type(f"{line(*PARROT)} | cat\nfirst\n")
    shell.expect("<first>")
    shell.type(CTRL_Z)
    assert "Stopped" in shell.prompt()
    shell.type("fg\nword\n")
    shell.expect("<word>")


def test_ctrl_z_stops_a_pipeline_whose_job_reads_just_then(shell):
    reader = ("sh", "-c", "trap 'read -r word' TSTP; sleep 60 & echo u''p; wait")
    shell.type(f"{shlex.join(job(*reader))} | cat\n")
    shell.expect("up\n")
    shell.type(CTRL_Z)
    assert "Stopped" in shell.prompt()


@each_shell
@pytest.mark.parametrize("redirection", ["", "</dev/null"])
def test_ctrl_c_ends_the_script_that_started_the_job(user, shell, line, name, redirection):
    script = user.write("script", f"{line(*SLEEPER)} {redirection}\necho went on\n")
    shell.type(f"{name} {script}\n")
    shell.expect("up\n")
    shell.type(CTRL_C)
    assert "went on" not in shell.prompt()
    assert shell.status() == 130


def test_ctrl_c_ends_the_script_though_the_init_is_slower_than_the_program(user, shell):
    script = user.write("script", f"{shlex.join(job(*SLEEPER))}\necho went on\n")
    shell.type(f"bash {script}\n")
    shell.expect("up\n")
    init = pid_of("sandlock-init")
    program = Path(f"/proc/{init}/task/{init}/children").read_text().strip()
    os.kill(init, signal.SIGSTOP)
    wait_until(lambda: is_stopped(init))
    shell.type(CTRL_C)
    wait_until(lambda: "\nState:\tZ" in Path(f"/proc/{program}/status").read_text())
    os.kill(init, signal.SIGCONT)
    assert "went on" not in shell.prompt()
    assert shell.status() == 130


def test_a_script_is_stopped_with_its_job_and_gets_the_terminal_back(user, shell, line):
    script = user.write("script", f'{line(*PARROT)}\necho ask; read -r word; echo "[$word]"\n')
    shell.type(f"sh {script}\n")
    shell.expect("up\n")
    shell.type(CTRL_Z)
    assert "Stopped" in shell.prompt()
    # The shell waits only for the script, and the parrot could still take what is typed next.
    wait_until(lambda: is_stopped(pid_of("sh -c")))
    shell.type("fg\nfirst\n")
    shell.expect("<first>")
    shell.type(CTRL_D)
    shell.expect("ask\n")
    shell.type("second\n")
    shell.expect(r"\[second\]")


def test_ctrl_z_does_nothing_where_there_is_no_shell(user):
    with Terminal(user, *job(*PARROT)) as terminal:
        terminal.expect("up\n")
        terminal.type(f"{CTRL_Z}word\n")
        terminal.expect("<word>")
        terminal.type(CTRL_D)
        assert terminal.process.wait(20) == 0


def test_the_terminal_is_handed_back_as_it_was(user):
    vandal = ("sh", "-c", 'stty raw -echo; echo u""p; head -c1; kill -KILL $$')
    script = f"{shlex.join(job(*vandal))}; echo over; sleep 60"
    with Terminal(user, "sh", "-c", f"read -r go; {script}") as terminal:
        before = terminal.modes()
        terminal.type("\n")
        terminal.expect("up\n")
        assert terminal.modes() != before
        assert terminal.foreground_group() != terminal.process.pid
        terminal.type("x")
        terminal.expect("over")
        assert terminal.modes() == before
        assert terminal.foreground_group() == terminal.process.pid


def test_a_hangup_ends_the_job(user):
    with Shell(user) as shell:
        shell.type(shlex.join(job(*SLEEPER)) + "\n")
        shell.expect("up\n")
    assert_no_leaks()


def test_no_input_can_be_pushed_into_the_terminal(root):
    pusher = python("import fcntl, termios", "fcntl.ioctl(0, termios.TIOCSTI, b'#')")
    with Terminal(root, *pusher) as terminal:
        terminal.expect("^#")
    with Terminal(root, *job(*pusher)) as terminal:
        assert not terminal.expect("PermissionError").string.startswith("#")


def test_the_terminal_can_be_opened_again(shell, line):
    script = 'echo "<a"">" >/dev/stdout; echo "<b"">" >/dev/tty; stty size </dev/stdin'
    shell.type(line("sh", "-c", script) + "\n")
    shell.expect("<a>\n<b>\n24 200\n")
