"""One set of allowed and denied actions, whose answers must not depend on the entry point."""

import socket

from .entry_points import Action
from .users import User


class Survey:
    def __init__(self, user: User) -> None:
        self.home = user.home
        for name in ("app/main.c", "app/.env", "app/.git/hooks/hook", "docs/page", "docs/draft"):
            user.write(name, name)
        user.write(".ssh/id", "key")
        user.write("notes", "notes")
        self.keys = {
            "read": ["${HOME}/docs"],
            "write": ["${HOME}/app"],
            "deny": ["${HOME}/app/.env", "${HOME}/app/.git/hooks", "${HOME}/docs/draft"],
            "syscalls": {"extra_deny": ["getpriority"]},
        }

    def actions(self, host_port: int = 9) -> dict[Action, str]:
        """Each action of the probe `try`, with its right answer."""
        app, docs = self.home / "app", self.home / "docs"
        return {
            ("read", app / "main.c"): "ok app/main.c",
            ("create", app / "main.o"): "ok",
            ("rename", app / "main.o", app / "main"): "ok",
            ("read", docs / "page"): "ok docs/page",
            ("create", "/tmp/scratch"): "ok",
            ("create", "/dev/shm/scratch"): "ok",
            ("write", "/dev/null"): "ok",
            ("call", f"socket,{socket.AF_INET},{socket.SOCK_STREAM}"): "ok",
            ("write", docs / "page"): "EROFS",
            ("create", self.home / "new"): "EROFS",
            ("create", "/new"): "EROFS",
            ("read", self.home / ".ssh/id"): "ENOENT",
            ("read", self.home / "notes"): "ENOENT",
            ("type", app / ".env"): "mask",
            ("type", docs / "draft"): "mask",
            ("remove", app / ".env"): "EBUSY",
            ("rename", app / ".git", app / "aside"): "EBUSY",
            ("list", self.home): "ok app docs",
            ("loopback", host_port): "ECONNREFUSED",
            ("call", "getpriority"): "EPERM",
            ("call", "unshare"): "EPERM",
            ("call", "clone,0x10000011"): "EPERM",
            ("call", "ioctl,0,0x5412"): "EPERM",
            ("call", "clone3"): "ENOSYS",
            ("call", f"socket,{socket.AF_PACKET},{socket.SOCK_DGRAM}"): "EAFNOSUPPORT",
        } | {
            # Which error it is depends on whether the program has capabilities.
            (verb, path): "refused"
            for path in (app / ".env", docs / "draft", app / ".git/hooks/hook")
            for verb in ("read", "write")
        }

    @staticmethod
    def compare(actions: dict[Action, str], answers: list[str]) -> None:
        __tracebackhide__ = True
        seen = {
            action: "refused" if right == "refused" and not answer.startswith("ok") else answer
            for (action, right), answer in zip(actions.items(), answers, strict=True)
        }
        # A mask is a socket or, in a bundle that must go through tar, a device.
        seen |= {a: "mask" for a in seen if actions[a] == "mask" and seen[a] in ("ok s", "ok c")}
        assert seen == actions, {a: s for a, s in seen.items() if s != actions[a]}
