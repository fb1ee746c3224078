"""A private view of this machine, with the programs installed, that is thrown away after use."""

import contextlib
import fcntl
import os
import shutil
import signal
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from . import cgroups, kernel, leaks
from .places import BUILD, INSTALLED, SCRATCH, SHARED, SOURCE, STAGE
from .users import ALICE, create_accounts

# What stays in view, even below a folder that is replaced.
KEPT = [SOURCE, BUILD, SHARED, Path("/run/systemd"), Path("/run/dbus")]
KEPT += [ALICE.runtime_dir / "bus", ALICE.runtime_dir / "systemd"]


@contextlib.contextmanager
def disk_folder() -> Iterator[Path]:
    """Not on tmpfs, which lacks features that users' files have."""
    folder = tempfile.mkdtemp(prefix="sandlock-e2e-", dir="/var/tmp")
    try:
        yield Path(folder)
    finally:
        subprocess.run(["rm", "-rf", "--one-file-system", folder], check=True)


def install(destination: Path) -> Path:
    command = ["make", "-s", "install-for-tests", f"DESTDIR={destination}", f"prefix={INSTALLED}"]
    with open(BUILD / "config.status") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two makes must not build in one tree
        subprocess.run(command, cwd=BUILD, check=True, stdout=subprocess.DEVNULL)
    return destination / INSTALLED.relative_to("/")


@contextlib.contextmanager
def installation() -> Iterator[Path]:
    """What lasts for a whole run. Gives the installed tree, for fresh_machine."""
    os.umask(0o022)
    # Programs inherit what is ignored or blocked, and a shell starts `pytest &` ignoring Ctrl-C.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `timeout` lets us clear up
    with disk_folder() as folder, cgroups.private_tree():
        named = os.environ.get("E2E_INSTALLED")
        yield Path(named).resolve() if named else install(folder)


def make_changes_private(target: str, layers: Path) -> None:
    kernel.mount("tmpfs", layers)
    (layers / "upper").mkdir()
    (layers / "work").mkdir()
    options = f"lowerdir={target},upperdir={layers}/upper,workdir={layers}/work"
    kernel.mount("overlay", target, options)
    kernel.unmount(layers)


def make_null_device_private(layers: Path) -> None:
    """crun and runc give their input to the container's user, even when it is /dev/null."""
    kernel.mount("tmpfs", layers)
    os.mknod(layers / "null", stat.S_IFCHR, os.makedev(1, 3))
    (layers / "null").chmod(0o666)
    kernel.bind(layers / "null", "/dev/null")
    kernel.unmount(layers)


def lay_out(folder: Path, installed: Path) -> None:
    stage, layers = folder / "stage", folder / "layers"
    for path in (stage, stage / INSTALLED.name, stage / SCRATCH.name, layers):
        path.mkdir()
    kernel.bind(installed, stage / INSTALLED.name)

    with kernel.keeping(KEPT):
        make_changes_private("/etc", layers)
        make_changes_private("/var/lib", layers)
        make_null_device_private(layers)
        kernel.bind(stage, STAGE)
        kernel.mount("tmpfs", "/run", "mode=755")
        kernel.mount("tmpfs", "/tmp")
        kernel.mount("tmpfs", "/dev/shm")

    shutil.rmtree("/etc/sandlock", ignore_errors=True)
    Path("/etc/sandlock/profiles").mkdir(parents=True)


@contextlib.contextmanager
def fresh_machine(installed: Path) -> Iterator[None]:
    """What lasts for one test: a mount namespace with its own /etc, /run, /tmp and accounts."""
    with disk_folder() as folder, contextlib.ExitStack() as undo:
        undo.callback(leaks.clear)
        undo.enter_context(kernel.new_namespace("mnt"))
        lay_out(folder, installed)
        create_accounts()
        leaks.start_watching()
        yield
