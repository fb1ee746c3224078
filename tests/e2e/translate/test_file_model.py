"""Random trees and profiles: a real job agrees with a small model of docs/reference/profiles.md.

The model shares nothing with the translator. E2E_MODEL_CASES=10000 runs the full count.
"""

import os
import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harness import ALICE, ROOT, probe
from harness.entry_points import EntryPoint, is_refusal, profile_text

CASES = int(os.environ.get("E2E_MODEL_CASES", "240"))
SHARES = 4
NAMES = ["a", "b", "c"]


class Case:
    def __init__(self, seed, user, top):
        self.random, self.user, self.top = random.Random(seed), user, top
        self.folders, self.files, self.links = [user.mkdir(top)], [], []
        for _ in range(self.random.randint(4, 14)):
            self.grow()
        there = self.folders + self.files + self.links
        there += [link / name for link in self.links for name in NAMES if (link / name).exists()]
        self.missing = [self.pick(self.folders) / name for name in ("x", "y", "x/z")]
        self.missing += [self.pick(self.links) / "x"] if self.links else []
        self.read, self.write = (self.some([p for p in there if p.exists()], 3) for _ in range(2))
        self.deny = self.some(there + self.missing, 3)

    def pick(self, paths):
        return self.random.choice(paths)

    def some(self, paths, most):
        return [self.pick(paths) for _ in range(self.random.randint(0, most))]

    def grow(self):
        path = self.pick(self.folders) / self.pick(NAMES)
        kind = self.random.random()
        if os.path.lexists(path):
            return
        if kind < 0.5:
            self.folders.append(self.user.mkdir(path))
        elif kind < 0.8:
            self.files.append(self.user.write(path, f"#{len(self.files)}"))
        else:
            target = self.pick([*self.folders, *self.files, *self.links, path.with_name("gone")])
            relative = os.path.relpath(target, path.parent)
            self.links.append(self.user.symlink(path, self.pick([target, relative])))


def links_on_the_way(path):
    """Each link that opening `path` follows, by its own link-free path."""
    found = []
    for prefix in [*reversed(path.parents), path]:
        link = prefix.parent.resolve() / prefix.name
        if link.is_symlink():
            found += [link, *links_on_the_way(link.parent / os.readlink(link))]
    return found


def ends_of(path):
    """What `path` names and, while that is a link, what the link names."""
    end = path.resolve() if path.name == ".." else path.parent.resolve() / path.name
    return [end, *(ends_of(end.parent / os.readlink(end)) if end.is_symlink() else [])]


def access_by(grants, path):
    """The most specific grant wins, and write on a tie: 0 for none, 1 to read, 2 to write."""
    covering = [(len(p.parts), level) for p, level in grants if path.is_relative_to(p)]
    return max(covering, default=(0, 0))[1]


class Model:
    def __init__(self, case):
        self.written = [(p, 1) for p in case.read] + [(p, 2) for p in case.write]
        self.grants = [(path.resolve(), level) for path, level in self.written]
        self.denied = [end for path in case.deny for end in ends_of(path)]

    def crosses_a_planted_link(self, path):
        writable = [granted for granted, level in self.grants if level == 2]
        return any(link.is_relative_to(w) for link in links_on_the_way(path) for w in writable)

    def is_refused(self):
        suspects = [grant for grant in self.written if self.crosses_a_planted_link(grant[0])]
        trusted = [(p.resolve(), level) for p, level in self.written if (p, level) not in suspects]
        return any(access_by(trusted, path.resolve()) < level for path, level in suspects)

    def is_denied(self, path):
        return any(path.is_relative_to(denied) for denied in self.denied)

    def access(self, path):
        return 0 if self.is_denied(path) else access_by(self.grants, path)


def expectations(case, model):
    """Each action, and whether it must work."""
    for file in case.files:
        yield ("read", file), model.access(file) >= 1
        yield ("write", file), model.access(file) == 2
    for path in [folder / "new" for folder in case.folders] + [p.resolve() for p in case.deny]:
        if path.parent.is_dir() and not os.path.lexists(path):
            works = model.access(path) == 2
            if not works or not any(denied.is_relative_to(path) for denied in model.denied):
                yield ("create", path), works
    # A grant can be used by the name that the profile gives it.
    for path, _ in model.written:
        if path.is_file() and not any(map(model.is_denied, links_on_the_way(path))):
            yield ("read", path), model.access(path.resolve()) >= 1


def escapes(case):
    """Moves everything that will move, then reads and writes each file wherever it may be now."""
    paths = case.random.sample(case.folders + case.files, k=min(3, len(case.folders)))
    for number, path in enumerate(paths):
        moved = case.pick([path.parent, *case.folders]) / f"moved{number}"
        yield "link", path, f"{moved}.link"
        yield "read", f"{moved}.link"
        yield "rename", path, moved
        for file in case.files:
            if file.is_relative_to(path):
                yield "read", moved / file.relative_to(path)
                yield "write", moved / file.relative_to(path)
    for link in case.links:
        yield "read", link
        yield "write", link


def run_case(seed, user, tally):
    top = Path("/tmp/tree") if seed % 5 == 0 else user.home / "tree"
    case = Case(seed, user, top)
    model = Model(case)
    text = profile_text(read=[probe("try"), *case.read], write=case.write, deny=case.deny)
    context = f"seed {seed}\n{text}" + "".join(
        f"{p} -> {os.readlink(p) if p.is_symlink() else ''}\n" for p in sorted(top.rglob("*"))
    )
    expected = list(expectations(case, model))
    if top.is_relative_to("/tmp"):  # where nothing is granted, the job's own /tmp takes new files
        expected = [(a, works) for a, works in expected if a[0] != "create" or works]
    access = {file: (model.access(file), file.read_text()) for file in case.files}
    refused = model.is_refused()
    actions = [action for action, _ in expected] + list(escapes(case))

    words = [word for action in actions for word in action]
    result = EntryPoint("job", user).run(user.write("p.toml", text), probe("try"), *words, cwd="/")
    assert result.returncode == (125 if refused else 0), context + result.stderr
    tally["refused" if refused else "ran"] += 1
    if refused:
        assert "could have planted" in result.stderr, context + result.stderr
    else:
        answers = result.stdout.splitlines()
        for (action, works), answer in zip(expected, answers, strict=False):
            assert is_refusal(answer) != works, f"{context}{action}: {answer}"
            tally[action[0], works] += 1
        for file, (level, content) in access.items():
            assert level == 2 or file.read_text() == content, f"{context}{file} was changed"
            seen = content in (answer.removeprefix("ok ").rstrip("+") for answer in answers)
            assert level > 0 or not seen, f"{context}{file} was read"
    assert not [path for path in top.rglob("*") if not path.is_symlink() and path.is_socket()], (
        context
    )
    shutil.rmtree(top)


@pytest.mark.parametrize("share", range(SHARES))
def test_a_job_agrees_with_the_model(share):
    tally = Counter()
    for seed in range(share, CASES, SHARES):
        run_case(seed, ROOT if share == 0 else ALICE, tally)
    outcomes = [(verb, works) for verb in ("read", "write", "create") for works in (True, False)]
    assert all(tally[outcome] for outcome in outcomes), tally
