"""--help, the man pages, and what a mistyped command line is told."""

import re

import pytest

from harness import INSTALLED, SOURCE
from harness.jobs import installed

MAN = INSTALLED / "share/man"
FLAG = r"(?m)^ +(?:-\w, )?(--[a-z][\w-]*)"


def commands(user):
    listed = user.sandlock("--help").check().stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"(?m)^  (\w+)", listed)
    assert {"run", "create", "workspace"} < set(names)
    return names


def man(user, *page):
    environment = {"MANPATH": MAN, "MANWIDTH": "80", "MANROFFOPT": "-ww"}
    result = user.run(installed("man"), "--warnings", *page, env=environment).check()
    assert result.stderr == ""
    return result.stdout


def test_the_committed_reference_is_current(alice):
    printed = alice.sandlock("help", "--markdown").check().stdout
    page = SOURCE / "docs/reference/commands.md"
    assert printed == page.read_text(), "run `make update-commands`"


def test_each_command_has_help_with_an_example_of_itself(alice):
    for name in commands(alice):
        text = alice.sandlock(name, "--help").check().stdout
        assert text == alice.sandlock("help", name).check().stdout
        assert f"\nUsage: sandlock-oci {name}" in text
        assert f"sandlock-oci {name}" in text.split("\nExamples:\n")[1]
        assert max(map(len, text.splitlines())) <= 80, text


def test_the_help_of_run_has_the_flags_of_a_job_and_of_a_bundle(alice):
    flags = re.findall(FLAG, alice.sandlock("run", "-b", "box", "--help").check().stdout)
    assert {"--profile", "--fs-read", "--bundle", "--detach"} < set(flags)


def test_each_program_and_command_has_a_clean_man_page_with_its_flags(alice):
    pages = {f"sandlock-oci-{name}": [name] for name in commands(alice)}
    pages |= {program.name: [] for program in (INSTALLED / "bin").iterdir()}
    assert {page.stem for page in (MAN / "man1").iterdir()} == set(pages)
    overview = man(alice, "1", "sandlock-oci")
    for page, command in pages.items():
        text = man(alice, "1", page)
        assert re.search(rf"NAME\n +{page} - \w", text) and "EXAMPLES" in text
        assert not command or f"{page}(1)" in overview
        if page == "sandlock-step":  # it has the flags of `run`
            continue
        help_text = alice.sandlock(*command, "--help").check().stdout
        assert set(re.findall(FLAG, help_text)) <= set(re.findall(FLAG, text))


def test_the_man_page_of_profiles_has_every_key_and_no_markdown(alice):
    text = man(alice, "5", "sandlock-oci-profile")
    keys = re.findall(r"KEY\((\w+)\.(\w+),", (SOURCE / "src/profile/keys.c").read_text())
    assert len(keys) > 40
    for section, key in keys:
        assert re.search(rf"\b{key}\b", text), f"{section}.{key}"
    assert not re.search(r"`|\*\*\w|\]\(|\| ---", text)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("rnu", "did you mean run?"),
        ("help covnert", "did you mean convert?"),
        ("frobnicate", "see `sandlock-oci --help`"),
        ("profile shwo c", "did you mean show?"),
        ("profile show", "expected show NAME"),
        ("profile list c", 'unexpected argument "c"'),
        ("workspace", "expected list, diff, commit or drop"),
        ("workspace list --force", "--force is for commit and drop"),
        ("hook cleanup", 'expected precreate or poststart, found "cleanup"'),
        ("--rot /x list", "did you mean --root?"),
        ("list --root /x", "--root is a global flag; put it before `list`"),
        ("list --fromat=json", "unknown flag --fromat; did you mean --format?"),
        ("list --format xml", '--format: expected table or json, found "xml"'),
        ("delete -bogus x", "unknown flag -bogus; see `sandlock-oci delete --help`"),
        ("spec -rootless", "did you mean --rootless?"),
        ("run --porfile c", "did you mean --profile?"),
        ("run --memory 1G -- true", "did you mean --max-memory"),
        ("run --deny x -- true", "--fs-deny or --http-deny or --net-deny"),
        ("run --detach -p c", "--detach belongs to this command's other form"),
        ("run --status-fd 3 -- true", "--status-fd is not supported; use --report"),
        ("run -t 0 -- true", '--timeout: expected a whole number from 1 to 2147483647, found "0"'),
        ("run -p c -e true", "-e is not supported; write `-- sh -c COMMAND`"),
        ("run -p pyton", "did you mean python?"),
        ("learn --collapse 4 -- true", "write --collapse=4"),
        ("run -p", "a value must follow -p"),
    ],
)
def test_a_mistyped_line_is_told_what_was_meant(alice, line, advice):
    is_job = line.startswith("run") and (" -- " in line or " -p" in line)
    assert advice in alice.sandlock(*line.split()).check(125 if is_job else 2).stderr


def test_a_program_that_a_job_cannot_find_is_told_of_the_usual_grants(alice):
    message = alice.sandlock("run", "-r", "/etc", "--", "true").check(127).stderr
    grants = re.findall(r"/\w+", message.split("most programs need")[1])
    alice.sandlock("run", *(f"--fs-read={path}" for path in grants), "--", "true").check()
