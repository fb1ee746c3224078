"""What an engine, its `exec` or its `update` could take from a profile without a word."""

import pytest

from harness.engine import one_podman, ways

either_way = ways("annotation", "hook")


@one_podman
@either_way
@pytest.mark.parametrize("place", ["/tmp", "/tmp/out"])
def test_writes_to_a_volume_in_tmp_arrive_or_fail(engine, user, place):
    folder = user.mkdir("out")
    flags = [f"--volume={folder}:{place}"]
    actions = [("mkdir", place), ("create", f"{place}/a")]
    assert engine.attempt(flags, *actions, read=["/bin"]) == ["EEXIST", "EROFS"]
    assert engine.attempt(flags, *actions, write=["/"]) == ["EEXIST", "ok"]
    assert engine.attempt(flags, *actions, read=["/bin"], write=[place]) == ["EEXIST", "ok"]
    assert (folder / "a").read_text() == "++"


@one_podman
@either_way
def test_a_file_in_tmp_that_is_not_granted_cannot_be_made_afresh(engine, user):
    flags = [f"--volume={user.write('log')}:/tmp/log"]
    actions = [("create", "/tmp/log"), ("create", "/tmp/other")]
    assert engine.attempt(flags, *actions, read=["/bin"]) == ["ENXIO", "ok"]
