"""Random file operations in the current folder, and a description of a tree.

As a program: file_operations.py SEED COUNT prints how each operation went, and the tree after them.
"""

import json
import os
import random
import shutil
import stat
import sys
from collections import defaultdict

NAMES = ["a", "b", "c", "d e", "f,g:h", "i\nj", "k\udcff"]


def paths_in(top):
    found = (
        os.path.join(folder, name)
        for folder, folders, files in os.walk(top)
        for name in folders + files
    )
    return sorted(found)


def describe(top, times=True):
    """Type, mode, owner, content, attributes, other names and, if asked for, the time of each."""
    tree, names = {}, defaultdict(list)
    for path in [top, *paths_in(top)]:
        status, name = os.lstat(path), os.path.relpath(path, top)
        facts = tree[name] = {"mode": oct(status.st_mode), "owner": status.st_uid}
        if stat.S_ISLNK(status.st_mode):
            facts["target"] = os.readlink(path)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            facts["attributes"] = {k: os.getxattr(path, k).hex() for k in os.listxattr(path)}
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                facts["content"] = file.read().hex()
        if not stat.S_ISDIR(status.st_mode):
            facts["names"] = names[status.st_dev, status.st_ino]
            facts["names"].append(name)
            if times:
                facts["time"] = status.st_mtime_ns
    return tree


def write(path, mode, data):
    with open(path, mode) as file:
        file.write(data)


def replace_folder(path):
    shutil.rmtree(path)
    os.mkdir(path)


def operate(chance):
    """Follows no link and opens no pipe, so it stays in the folder and never waits."""
    paths = paths_in(".")
    folders = [p for p in paths if stat.S_ISDIR(os.lstat(p).st_mode)]
    files = [p for p in paths if stat.S_ISREG(os.lstat(p).st_mode)]
    anything, folder, file = (chance.choice(each or ["none"]) for each in (paths, folders, files))
    new = os.path.join(chance.choice([".", *folders]), chance.choice(NAMES))
    data = chance.randbytes(chance.randrange(20))
    operations = [
        *[(write, new, "xb", data)] * 4,
        *[(os.mkdir, new)] * 3,
        *[(os.rename, anything, new)] * 2,
        (os.rename, folder, new),
        (write, file, "ab", data),
        (write, file, "r+b", data),
        (os.truncate, file, len(data)),
        (os.symlink, chance.choice(["..", "a", "/etc/passwd", "nowhere"]), new),
        (os.link, file, new),
        (os.mkfifo, new),
        (os.unlink, anything),
        (os.rmdir, folder),
        (shutil.rmtree, folder),
        (replace_folder, folder),
        (os.chmod, file, chance.choice([0o400, 0o600, 0o644, 0o755])),
        (os.chmod, chance.choice([".", folder]), chance.choice([0o700, 0o750, 0o755])),
        (os.utime, file, (1, chance.randrange(10**9))),
        (os.setxattr, chance.choice([file, folder]), "user.note", data),
    ]
    action, *arguments = chance.choice(operations)
    try:
        action(*arguments)
    except OSError as error:
        return f"{action.__name__}{arguments}: {error.strerror}"
    return f"{action.__name__}{arguments}"


if __name__ == "__main__":
    os.umask(0o022)
    generator = random.Random(sys.argv[1])
    log = [operate(generator) for _ in range(int(sys.argv[2]))]
    json.dump({"log": log, "tree": describe(".")}, sys.stdout)
