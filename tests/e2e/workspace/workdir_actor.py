"""File operations of a job or of the host, which say what they wrote and what they destroyed.

Each write is a line that occurs once, a token. As a program, this reads an operation a line, and
prints each outcome. It imports little, since it is started thousands of times.
"""

import os
import stat
import sys


def tokens_at(path):
    """The tokens of each file at or below `path`, by path. A folder or a link has none."""
    try:
        mode = os.lstat(path).st_mode
        found = {path: []}
        if stat.S_ISREG(mode):
            with open(path) as file:
                found[path] = file.read().split()
        for name in os.listdir(path) if stat.S_ISDIR(mode) else []:
            found |= tokens_at(f"{path}/{name}")
    except OSError:
        return {}
    return found


class Actor:
    def __init__(self):
        self.held = []
        self.wrote, self.destroyed, self.removed = [], [], []

    def perform(self, name, *arguments):
        """Returns the errno or 0, the tokens written and destroyed, and the paths removed."""
        self.wrote, self.destroyed, self.removed = [], [], []
        linked = [fd for fd in self.held if os.fstat(fd).st_nlink]
        try:
            getattr(self, name)(*arguments)
            code = 0
        except OSError as error:
            code = error.errno
        # What it writes to a file that it has removed itself is not expected anywhere.
        for fd in linked:
            if fd in self.held and not os.fstat(fd).st_nlink:
                self.held.remove(fd)
                os.close(fd)
        return code, self.wrote, self.destroyed, self.removed

    def put(self, path, flags, token):
        fd = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
        os.write(fd, f"{token}\n".encode())
        os.close(fd)
        self.wrote.append(token)

    def make(self, path, token):
        self.put(path, os.O_CREAT | os.O_EXCL, token)

    def append(self, path, token):
        self.put(path, os.O_APPEND, token)

    def overwrite(self, path, token):
        old = tokens_at(path).get(path, [])
        self.put(path, os.O_TRUNC, token)
        self.destroyed += old

    def save(self, path, token):
        """As an editor does."""
        os.close(os.open(path, os.O_RDONLY | os.O_NOFOLLOW))
        with open(path) as old:
            text = old.read()
        with open(f"{path}~", "x") as new:
            new.write(f"{text}{token}\n")
        os.rename(f"{path}~", path)
        self.wrote.append(token)

    def look(self, path):
        tokens_at(path)

    def mkdir(self, path):
        os.mkdir(path, 0o755)

    def symlink(self, path):
        os.symlink("nowhere", path)

    def link(self, old, new):
        os.link(old, new, follow_symlinks=False)

    def rename(self, old, new):
        moved, replaced = tokens_at(old), tokens_at(new).get(new, [])
        os.rename(old, new)
        self.destroyed += replaced
        self.removed += moved

    def remove(self, path):
        for each, tokens in sorted(tokens_at(path).items(), reverse=True):
            (os.rmdir if stat.S_ISDIR(os.lstat(each).st_mode) else os.unlink)(each)
            self.destroyed += tokens
            self.removed.append(each)

    def renew(self, path):
        self.remove(path)
        self.mkdir(path)

    def chmod(self, path, mode):
        os.chmod(path, mode)

    def date(self, path, seconds):
        os.utime(path, (seconds, seconds), follow_symlinks=False)

    def hold(self, path):
        self.held.append(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW))

    def write_held(self, token):
        for number, fd in enumerate(self.held):
            os.write(fd, f"{token}.{number}\n".encode())
            self.wrote.append(f"{token}.{number}")

    def release(self):
        while self.held:
            os.close(self.held.pop())


if __name__ == "__main__":
    os.umask(0o022)
    actor = Actor()
    print("ready", flush=True)
    for line in sys.stdin:
        print(actor.perform(*eval(line)), flush=True)
