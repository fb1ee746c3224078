"""Patterns in `deny`."""

import random
import re

import pytest

from harness import rootless_only
from harness.entry_points import is_refusal, write_profile


def denied(user, folder, *patterns, **keys):
    profile = write_profile(deny=list(patterns), **(keys or {"write": ["."]}))
    lines = (
        user.sandlock("run", "-p", profile, "--dry-run", "--", "true", cwd=folder).check().stdout
    )
    return set(re.findall(f"(?m)^deny +{re.escape(str(folder))}/(.*)", lines))


@pytest.mark.parametrize("grant", ["read", "write"])
def test_a_pattern_closes_what_it_matches_at_any_depth(entry_point, user, grant):
    names = [".env", "a/b/.env", "a/.hidden.pem", "a/b/env", "a/x.pem.txt"]
    actions = [("read", user.write(f"app/{name}", "text")) for name in names]
    app = user.home / "app"
    profile = write_profile(deny=["**/.env", "**/*.pem"], **{grant: ["."]})
    answers = entry_point.attempt(profile, *actions, cwd=app)
    assert [is_refusal(answer) for answer in answers] == [True, True, True, False, False]
    assert (
        entry_point.attempt(write_profile(**{grant: ["."]}), *actions, cwd=app) == ["ok text"] * 5
    )


def as_regex(pattern):
    parts = [
        "(?:[^/]+/)*"
        if part == "**"
        else part.replace(".", r"\.").replace("?", "[^/]").replace("*", "[^/]*") + "/"
        for part in pattern.split("/")
    ]
    return "".join(parts) + ("[^/]+/" if pattern.endswith("**") else "")


@pytest.mark.parametrize("seed", range(10))
def test_the_matches_are_those_of_a_regular_expression(alice, seed):
    chance = random.Random(seed)
    app = alice.mkdir("app")
    for _ in range(30):
        folders = chance.choices(["a", "ab", ".b"], k=chance.randrange(4))
        alice.write(app.joinpath(*folders, chance.choice(["f", "f.x", ".x"])))
    paths = {str(path.relative_to(app)) for path in app.rglob("*")}
    words = ["**", "*", "a*", "?b", "[af]", "*.x", "a"]
    for _ in range(8):
        patterns = [
            "/".join([*chance.choices(words, k=chance.randrange(3)), chance.choice(words[:-1])])
            for _ in range(2)
        ]
        hits = {p for p in paths for x in patterns if re.fullmatch(as_regex(x), f"{p}/")}
        outermost = {p for p in hits if not any(p.startswith(f"{other}/") for other in hits)}
        assert denied(alice, app, *patterns) == outermost, patterns


@pytest.mark.parametrize("pattern", ["**/.env", "*.env", ".en[v]"])
def test_a_file_named_as_a_pattern_does_not_turn_it_off(alice, pattern):
    app = alice.write("app/.env").parent
    alice.write(app / pattern)
    assert denied(alice, app, pattern) == {".env", pattern}


def test_a_name_with_wildcards_is_denied_and_the_starting_folder_is_no_pattern(alice):
    app = alice.write("a[p]p/[id]").parent
    alice.write(app / "a**b")
    assert denied(alice, app, "a**b") == {"a**b"}
    alice.write(app / "x/.env")
    assert denied(alice, app, "[id]", "**/.env") == {"[id]", "x/.env"}
    alice.write(app / "[page]/a.key")
    assert denied(alice, app, "[page]/*.key") == {"[page]/a.key"}


def test_the_search_follows_no_link_and_stays_inside_the_grants(alice):
    app = alice.write("app/in/.env").parents[1]
    alice.write("outside/.env")
    alice.symlink("app/link", "../outside")
    alice.symlink("app/loop", ".")
    assert denied(alice, alice.home, "${HOME}/**/.env", write=[app]) == {"app/in/.env"}


@rootless_only
def test_a_folder_that_cannot_be_searched_is_closed(job, user):
    folder = user.write("app/closed/.env", "secret").parent
    folder.chmod(0)
    script = "chmod 700 closed; cat closed/.env"
    options = {"cwd": folder.parent}
    job.run(write_profile(write=["."], deny=["**/.env"]), "sh", "-c", script, **options).check(1)
    job.run(write_profile(write=["."]), "sh", "-c", script, **options).check()


def test_a_pattern_of_the_hosts_paths_holds_where_a_mount_shows_them(job, user):
    app = user.write("app/a/.env", "text").parents[1]
    keys = {"mount": [f"/work:{app}"]}
    for pattern in ("${HOME}/**/.env", "/work/**/.env"):
        assert is_refusal(
            *job.attempt(write_profile(deny=[pattern], **keys), ("read", "/work/a/.env"))
        )
    assert job.attempt(write_profile(**keys), ("read", "/work/a/.env")) == ["ok text"]


def test_too_many_matches_are_refused(alice):
    app = alice.mkdir("app")
    for number in range(10001):
        (app / f"{number}.key").touch()
    result = alice.sandlock("check", write_profile(write=["."], deny=["*.key"]), cwd=app)
    assert "limit of 10000 paths" in result.check(1).stderr
