"""Keeps the cgroups of one run apart from the machine's."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from . import kernel
from .places import RUN_TAG
from .waiting import wait_until

TOP = Path("/sys/fs/cgroup")
SIGNS = {"cgroup.controllers", "notify_on_release"}  # of a real cgroup, on v2 and on v1
IS_V2 = (TOP / "cgroup.controllers").exists()


def own_folders() -> dict[Path, Path]:
    """This process's cgroup in each hierarchy of a v1 or hybrid host."""
    folders = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        hierarchy = TOP / (controllers.removeprefix("name=") or "unified")
        if hierarchy.is_dir():
            folders[hierarchy] = hierarchy / path.lstrip("/")
    return folders


def descend(parent: Path, undo: contextlib.ExitStack) -> Path:
    child = parent / RUN_TAG
    child.mkdir()
    undo.callback(remove, child)
    if (child / "cpuset.mem_exclusive").exists():
        for name in ("cpuset.cpus", "cpuset.mems"):
            (child / name).write_text((parent / name).read_text())
    (child / "cgroup.procs").write_text("0")
    undo.callback((parent / "cgroup.procs").write_text, "0")
    return child


@contextlib.contextmanager
def private_tree() -> Iterator[None]:
    """Makes new cgroups beneath the caller's the roots of all that /sys/fs/cgroup shows.

    Whatever path a runtime or an engine then chooses lies beneath the caller's own. On v2 nothing
    is done: a cgroup with processes cannot hand controllers down, and systemd needs real paths.
    """
    with contextlib.ExitStack() as undo:
        if not IS_V2:
            roots = {top: descend(own, undo) for top, own in own_folders().items()}
            undo.enter_context(kernel.new_namespace("cgroup"))
            undo.enter_context(kernel.new_namespace("mnt"))
            replace_hierarchies(roots)
        yield


def replace_hierarchies(roots: dict[Path, Path]) -> None:
    aliases = {path: path.readlink() for path in TOP.iterdir() if path.is_symlink()}
    held = {top: os.open(root, os.O_PATH) for top, root in roots.items()}
    # The old mounts must go, not just be covered: runtimes find hierarchies in mountinfo.
    spare = Path("/mnt")
    kernel.mount("tmpfs", spare, "mode=755")
    for top, descriptor in held.items():
        (spare / top.name).mkdir()
        kernel.bind(f"/proc/self/fd/{descriptor}", spare / top.name)
        os.close(descriptor)
    for alias, target in aliases.items():
        (spare / alias.name).symlink_to(target)
    kernel.unmount(TOP)
    kernel.bind(spare, TOP)
    kernel.unmount(spare)


def is_hybrid() -> bool:
    return (TOP / "unified/cgroup.controllers").exists()


def hide_unified() -> None:
    """For the sake of crun, which refuses a hybrid host. Enters a new mount namespace."""
    if is_hybrid():
        kernel.unshare("mnt")
        kernel.unmount(TOP / "unified")
        kernel.mount("tmpfs", TOP / "unified", "mode=755")  # crun writes there all the same


def made_by_tests() -> list[Path]:
    """The cgroups of this run, parents first. On v2 they are known by their names alone."""
    folders = [Path(folder) for folder, _, files in os.walk(TOP) if SIGNS.intersection(files)]
    if IS_V2:
        return [folder for folder in folders if RUN_TAG in str(folder)]
    return [folder for folder in folders if TOP not in (folder, folder.parent)]


def thaw(folder: Path) -> None:
    if (state := folder / "freezer.state").exists():
        state.write_text("THAWED")


def remove(top: Path) -> None:
    def gone(folder: str) -> bool:
        with contextlib.suppress(OSError):  # busy while its last process exits
            os.rmdir(folder)
        return not os.path.exists(folder)

    for folder, _, _ in os.walk(top, topdown=False):
        wait_until(lambda folder=folder: gone(folder), f"the cgroup {folder} to empty")
