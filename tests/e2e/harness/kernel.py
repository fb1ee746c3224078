"""The system calls that Python 3.11 lacks."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

CLONE_FS = 0x200
NAMESPACE_FLAGS = {"mnt": 0x20000, "cgroup": 0x2000000, "net": 0x40000000}
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
MNT_DETACH = 2

libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: str | Path | int) -> None:
    converted = [ctypes.c_long(a) if isinstance(a, int) else os.fsencode(a) for a in arguments]
    if getattr(libc, name)(*converted) < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}{arguments}: {os.strerror(code)}")


def mount(kind: str, target: str | Path, options: str = "") -> None:
    call("mount", kind, target, kind, 0, options)


def bind(source: str | Path, target: str | Path) -> None:
    call("mount", source, target, 0, MS_BIND | MS_REC, 0)


def unmount(target: str | Path) -> None:
    call("umount2", target, MNT_DETACH)


def unshare(kind: str) -> None:
    call("unshare", NAMESPACE_FLAGS[kind])
    if kind == "mnt":
        call("mount", 0, "/", 0, MS_REC | MS_PRIVATE, 0)


@contextlib.contextmanager
def new_namespace(kind: str) -> Iterator[None]:
    """Puts this thread, and what it starts, in a new "mnt", "cgroup" or "net" namespace."""
    with open(f"/proc/thread-self/ns/{kind}") as outer, contextlib.chdir("."):
        unshare(kind)
        try:
            yield
        finally:
            call("unshare", CLONE_FS)  # setns refuses a thread that shares its root with another
            call("setns", outer.fileno(), 0)


@contextlib.contextmanager
def keeping(paths: list[Path]) -> Iterator[None]:
    """Brings back those of the folders and sockets that the block covers with a mount."""
    held = {path: os.open(path, os.O_PATH) for path in sorted({*paths}) if path.exists()}
    yield
    for path, descriptor in held.items():
        if not (path.exists() and os.path.samestat(path.stat(), os.fstat(descriptor))):
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.path.isdir(descriptor):
                path.mkdir(exist_ok=True)
            else:
                path.touch()
            bind(f"/proc/self/fd/{descriptor}", path)
        os.close(descriptor)


def is_at_least(*version: int) -> bool:
    return tuple(map(int, os.uname().release.split(".")[:2])) >= version
