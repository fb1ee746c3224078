"""determinism.deterministic_dirs."""

import os
import random
import subprocess

import pytest

from harness import IMAGE, SCRATCH, kernel
from harness.entry_points import write_profile
from harness.jobs import PYTHON, job

ODD_NAMES = [b"\xff\xfe", b"caf\xe9", b"+first", b"B", b"a", "é".encode(), b"x" * 255]
SEEKING = """import ctypes, itertools, os, sys
class Entry(ctypes.Structure):
    _fields_ = [("head", ctypes.c_char * 19), ("name", ctypes.c_char * 256)]
libc = ctypes.CDLL(None)
libc.opendir.restype, libc.readdir.restype = ctypes.c_void_p, ctypes.POINTER(Entry)
libc.telldir.restype = ctypes.c_long
folder = ctypes.c_void_p(libc.opendir(sys.argv[1].encode()))
def take(count):
    entries = itertools.takewhile(bool, (libc.readdir(folder) for _ in range(count)))
    return [entry.contents.name for entry in entries]
first = take(2500)
place = libc.telldir(folder)
rest = take(9999)
assert first + rest == sorted(first + rest) and len(first + rest) == 5002
libc.seekdir(folder, ctypes.c_long(place))
assert take(9999) == rest and take(1) == []
os.mkdir(sys.argv[1] + "/!new")
libc.rewinddir(folder)
assert take(3) == [b"!new", b"+first", b"."]
assert [entry.name for entry in os.scandir(sys.argv[1]) if entry.is_dir()] == ["!new"]
for entry in os.scandir(sys.argv[1]):
    (os.rmdir if entry.is_dir() else os.unlink)(entry)
print(os.listdir(sys.argv[1]))
"""


def fill(folder, count):
    """Returns the names, which are made in a random order."""
    names = [*(b"%d" % number for number in range(count - len(ODD_NAMES))), *ODD_NAMES]
    random.Random(count).shuffle(names)
    for name in names:
        os.mknod(os.path.join(os.fsencode(folder), name), 0o644)
    return names


def sorting(**keys):
    return write_profile(determinism={"deterministic_dirs": True}, **keys)


@pytest.mark.parametrize("kind", ["disk", "tmpfs"])
def test_tar_and_find_list_a_large_folder_in_byte_order(alice, kind):
    folder = alice.mkdir(SCRATCH / "large")
    if kind == "tmpfs":
        kernel.mount("tmpfs", folder, "mode=755")
    expected = b"".join(b"./%s\n" % name for name in [b"", *sorted(fill(folder, 100_000))])
    for script in ("find ./", "tar -c . | tar -t --quoting-style=literal"):
        flags = ["-r", folder, "--cwd", folder, "--deterministic-dirs"]
        result = alice.run(*job("sh", "-c", script, flags=flags), text=False, timeout=120)
        assert result.stdout == expected
    assert subprocess.check_output(["find", "./"], cwd=folder) != expected


def test_seeking_rewinding_and_removing_while_listing_work(entry_point, user):
    folder = user.mkdir("folder")
    fill(folder, 5000)
    result = entry_point.run(sorting(write=[folder]), PYTHON, "-c", SEEKING, folder)
    assert result.check().stdout == "[]\n"


def test_the_kernels_folders_and_wrong_calls_behave(job):
    script = """import os
for folder in ("/proc", "/proc/self", "/proc/self/fd", "/dev", "/"):
    assert os.listdir(folder) == sorted(os.listdir(folder)) != []
os.mkdir("/tmp/gone"); gone = os.open("/tmp/gone", os.O_RDONLY); os.rmdir("/tmp/gone")
assert os.listdir(gone) == []
try:
    os.listdir(os.open("/", os.O_PATH))
except OSError as error:
    print(error.strerror)"""
    assert job.run(sorting(), PYTHON, "-c", script).check().stdout == "Bad file descriptor\n"


def test_many_small_listings_count_towards_the_limit(alice):
    script = """import os
os.mkdir("/tmp/empty")
for _ in range(20):
    for folder in [os.scandir("/tmp/empty") for _ in range(900)]:
        list(folder)
    if os.fork():
        os.wait(); break"""
    result = alice.run(*job(PYTHON, "-c", script, flags=["--deterministic-dirs"])).check(137)
    assert "more than 256 MiB" in result.stderr


def test_a_container_lists_in_order_too(engine):
    keys = {"deterministic_dirs": True}
    names = engine.run("--rm", IMAGE, "find", "/bin", determinism=keys).check().stdout.split()
    assert len(names) > 100 and names == sorted(names)
