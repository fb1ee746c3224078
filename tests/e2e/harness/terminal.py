"""A real pseudo-terminal with a program in it, to type at and read from."""

import fcntl
import os
import re
import select
import struct
import termios
import time

from .users import User, Word
from .waiting import scaled


class Terminal:
    """Starts `argv` as the leader of a session whose controlling terminal this is."""

    def __init__(self, user: User, *argv: Word, env: dict[str, Word | None] | None = None) -> None:
        self.master, self.slave = os.openpty()
        os.fchown(self.slave, user.uid, user.gid)
        self.resize(24, 200)
        self.unread = ""
        self.process = user.popen(
            *argv,
            env={"TERM": "dumb", **(env or {})},
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            start_new_session=True,
            as_root=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.master)
        os.close(self.slave)
        self.process.kill()
        self.process.wait()

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def expect(self, pattern: str, seconds: float = 20) -> re.Match:
        """Reads up to the end of the first match. The match's `string` has what came before."""
        deadline = time.monotonic() + scaled(seconds)
        while not (match := re.search(pattern, self.unread)):
            left = max(deadline - time.monotonic(), 0)
            ready = select.select([self.master], [], [], left)[0]
            assert ready, f"timed out waiting for {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.master, 65536).decode(errors="replace").replace("\r", "")
        self.unread = self.unread[match.end() :]
        return match

    def resize(self, rows: int, columns: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def foreground_group(self) -> int:
        return os.tcgetpgrp(self.master)

    def modes(self) -> list:
        return termios.tcgetattr(self.slave)
