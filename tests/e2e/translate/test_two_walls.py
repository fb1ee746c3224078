"""Mounts and Landlock each hold the file rules alone. A test build takes one of them away."""

import pytest

from harness import SANDLOCK, probe
from harness.entry_points import is_refusal, try_command, write_profile


def refusals(user, program, without):
    notes, page, draft = (user.write(name, "text") for name in ("notes", "docs/page", "docs/draft"))
    profile = write_profile(read=[page.parent], write=[user.mkdir("ws")], deny=[draft])
    command = try_command(
        ("read", page),
        ("create", user.home / "ws/new"),
        ("read", notes),
        ("write", notes),
        ("read", draft),
        ("write", page),
        ("create", page.with_name("new")),
        ("mkdir", user.home / "new"),
        ("remove", page),
    )
    result = user.run(program, "run", "-p", profile, "--", *command, env={"WITHOUT": without})
    return [is_refusal(answer) for answer in result.check().stdout.splitlines()]


@pytest.mark.parametrize("without", ["mounts", "landlock"])
def test_either_wall_alone_denies_what_is_not_granted(user, without):
    assert refusals(user, probe("one_wall"), without) == [False] * 2 + [True] * 7


def test_with_neither_wall_nothing_is_denied(user):
    assert refusals(user, probe("one_wall"), "mounts landlock") == [False] * 9


def test_the_shipped_program_has_no_such_switch(user):
    assert refusals(user, SANDLOCK, "mounts landlock") == [False] * 2 + [True] * 7
