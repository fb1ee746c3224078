"""The rules of test_files.py where paths are not the host's: in a chroot, and in a container."""

import socket
import subprocess
from contextlib import contextmanager

import pytest

from harness import SANDLOCK, Bundle, kernel, wait_until
from harness.entry_points import is_refusal, profile_text


class Root:
    """A busybox root whose /ws is the host's folder `ws`: a part of the chroot, or a volume."""

    def __init__(self, kind, user):
        self.kind, self.user = kind, user
        self.bundle = Bundle(user)
        self.bundle.add_probe("try")
        self.ws = user.mkdir(self.bundle.rootfs / "ws" if kind == "chroot" else "ws")
        if kind == "container":
            self.bundle.mount("/ws", self.ws, "rbind")
        self.write("file", "text")

    def write(self, name, text="secret"):
        return self.user.write(self.ws / name, text)

    def command(self, actions, keys):
        words = ["/bin/try", *(str(word) for action in actions for word in action)]
        keys = keys | {"read": ["/bin", *keys.get("read", [])]}
        if self.kind == "chroot":
            profile = self.user.write("p.toml", profile_text(**keys, chroot=self.bundle.rootfs))
            return [SANDLOCK, "run", "-p", profile, "--", *words]
        profile = self.user.write("p.toml", profile_text(**keys))
        self.bundle.process["args"] = words
        return [SANDLOCK, "--profile", profile, "run", "-b", self.bundle.save(), self.bundle.id]

    def run(self, *actions, **keys):
        return self.user.run(*self.command(actions, keys))

    def refused(self, *actions, **keys):
        return [is_refusal(line) for line in self.run(*actions, **keys).check().stdout.splitlines()]

    @contextmanager
    def paused(self, *actions, **keys):
        refusals = []
        command = self.command([("pause",), *actions], keys)
        with self.user.popen(*command, stdin=subprocess.PIPE) as child:
            assert child.stdout.readline() == "paused\n", child.stderr.read()
            yield refusals
            refusals.extend(map(is_refusal, child.communicate("\n")[0].splitlines()))


@pytest.fixture(params=["chroot", "container"])
def inside(request, user):
    return Root(request.param, user)


def test_a_denied_path_that_does_not_exist_cannot_be_made_and_leaves_nothing(inside):
    path = "/ws/.env"
    actions = [
        ("create", path),
        ("mkdir", path),
        ("symlink", "file", path),
        ("rename", "/ws/file", path),
    ]
    assert inside.refused(*actions, write=["/ws"], deny=[path, "/ws/new/.env"]) == [True] * 4
    wait_until(lambda: [p.name for p in inside.ws.iterdir()] == ["file"], "the placeholders to go")
    assert inside.refused(actions[0], write=["/ws"]) == [False]


def test_a_denied_file_cannot_be_opened_linked_or_moved_aside(inside):
    path = '/ws/app/a b,c:d"e\nf'
    inside.write(path.removeprefix("/ws/"))
    actions = [
        ("read", path),
        ("write", path),
        ("link", path, "/ws/app/linked"),
        ("rename", path, "/ws/app/moved"),
        ("rename", "/ws/app", "/ws/aside"),
    ]
    assert inside.refused(*actions, write=["/ws"], deny=[path]) == [True] * 5
    assert inside.refused(*actions, write=["/ws"]) == [False] * 5


@pytest.mark.parametrize("access", ["read", "write"])
def test_a_denied_link_and_its_target_are_both_denied(inside, user, access):
    inside.write("dotfiles/env")
    user.symlink(inside.ws / ".env", "/ws/dotfiles/env")
    actions = [("read", "/ws/.env"), ("read", "/ws/dotfiles/env")]
    assert inside.refused(*actions, **{access: ["/ws"]}, deny=["/ws/.env"]) == [True, True]
    assert inside.refused(*actions, **{access: ["/ws"]}) == [False, False]


def test_a_denial_wins_over_a_grant_inside_it_and_over_a_second_mount(inside):
    inside.write("private/inner/key")
    keys = {"write": ["/ws/private/inner", "/ws"], "mount": [f"/again:{inside.ws}"]}
    actions = [("read", f"{top}/private/inner/key") for top in ("/ws", "/again")]
    assert inside.refused(*actions, **keys, deny=["/ws/private"]) == [True, True]
    assert inside.refused(*actions, **keys) == [False, False]


def test_under_a_read_grant_a_file_stays_denied_when_the_host_replaces_it(inside):
    old = inside.write("old")
    actions = [("read", f"/ws/{name}") for name in ("old", "new", "file")]
    with inside.paused(*actions, read=["/ws"], deny=["/ws/old", "/ws/new"]) as refusals:
        inside.write("draft").replace(old)
        inside.write("new")
    assert refusals == [True, True, False]


def test_a_planted_link_is_refused_by_name(inside, user):
    keys = {"write": ["/ws", "/ws/cache"]}
    cache = user.mkdir(inside.ws / "cache")
    assert inside.refused(("create", "/ws/new"), **keys) == [False]
    cache.rmdir()
    user.symlink(cache, "/etc")
    result = inside.run(("create", "/ws/cache/new"), **keys)
    assert result.returncode and "/ws/cache is a link to /etc" in result.stderr


def test_a_file_system_below_a_read_grant_is_read_only_too(inside, user):
    kernel.mount("tmpfs", user.mkdir(inside.ws / "sub"))
    inside.write("sub/file")
    actions = [("read", "/ws/sub/file"), ("chmod", "/ws/sub/file", "0600")]
    assert inside.refused(*actions, read=["/ws"]) == [False, True]
    assert inside.refused(*actions, write=["/ws"]) == [False, False]


def test_a_socket_in_a_read_grant_cannot_be_reached(inside, user):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(inside.ws / "agent"))
        user.own(inside.ws / "agent")
        server.listen()
        assert inside.refused(("connect", "/ws/agent"), read=["/ws"]) == [True]
        assert inside.refused(("connect", "/ws/agent"), write=["/ws"]) == [False]
