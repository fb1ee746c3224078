"""Records what an engine shows its user, to compare one runtime with another."""

import contextlib
import difflib
import fcntl
import os
import struct
import termios
from collections.abc import Callable
from pathlib import Path

from . import kernel, leaks, machine
from .users import Word
from .waiting import scaled, wait_until

# Shell scripts that describe a container from the inside.
PROCESS = """
id; pwd; umask; env | grep -v ^HOSTNAME= | sort; ls /proc/self/fd
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp:|SigBlk)' /proc/self/status
grep -E 'open files|processes' /proc/self/limits
cat /proc/self/uid_map /proc/self/gid_map /proc/self/oom_score_adj
"""

# Cgroup mounts are left out: crun is not shown the host's unified hierarchy. So are the host's
# other mounts below a read-only /sys, which only crun leaves writable.
FILES = """
awk '$2 !~ "^/sys/(fs|kernel)/" { print $2, substr($4, 1, 2) }' /proc/self/mounts | sort -u
stat -c '%N %A %t:%T' /dev/* /dev/pts/*
"""

DIALOGUE = """
until [ "$(stty size 2>/dev/null)" = "33 99" ]; do sleep 0.05; done
tty; stat -c '%u %a' $(tty); echo $TERM >/dev/tty; printf 'name? '; read name; echo hello $name
exit 4
"""


class Transcript:
    """A base for an engine that can be called, and has `popen`."""

    notes: tuple[str, ...] = ()

    def note(self, *arguments: Word, status: int = 0, **options) -> str:
        output = self(*arguments, **options).check(status).stdout
        self.notes += (f"$ {arguments[0]} ... {arguments[-1]}", *output.splitlines())
        return output

    def note_dialogue(self, *arguments: Word) -> None:
        """Appends a command that asks a question, and answers it on a terminal of 33 by 99."""
        master, slave = os.openpty()
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 33, 99, 0, 0))
        os.set_blocking(master, False)
        screen = bytearray()

        def shows(text: bytes) -> bool:
            ended = child.poll() is not None
            with contextlib.suppress(BlockingIOError):
                screen.extend(os.read(master, 4096))
            assert text in screen or not ended, screen.decode()
            return text in screen

        with open(master), open(slave):
            streams = {"stdin": slave, "stdout": slave, "stderr": slave}
            child = self.popen(*arguments, "sh", "-c", DIALOGUE, **streams)
            wait_until(lambda: shows(b"name?"), "the prompt")
            os.write(master, b"world\n")
            wait_until(lambda: shows(b"hello world\r"), "the answer")
            assert child.wait(scaled(30)) == 4
        self.notes += tuple(screen.decode().split())


Play = Callable[[str], tuple[str, ...]]


def transcript_of(installed: Path, play: Play, runtime: str) -> list[str]:
    """Calls `play` with the runtime's name, on a fresh machine with no network."""
    with machine.fresh_machine(installed), kernel.new_namespace("net"):
        notes = play(runtime)
        wait_until(lambda: not leaks.state(), "the runtime's state to be removed")
        return "\n".join(notes).splitlines()


def assert_same_as_peer(installed: Path, play: Play, peer: str = "stock") -> None:
    expected = transcript_of(installed, play, peer)
    found = transcript_of(installed, play, "sandlock")
    assert found == expected, "\n".join(
        difflib.unified_diff(expected, found, peer, "sandlock-oci", lineterm="")
    )
