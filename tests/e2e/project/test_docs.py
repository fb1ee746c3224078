"""The README and docs/ are true: their commands run, their profiles hold and their links lead.

docs/reference/commands.md has the examples of --help. An example is a block of sh, console, make
or yaml, or a command between backquotes that fills a cell of a table.
"""

import json
import re
import tomllib
from pathlib import Path

import jsonschema
import pytest

from harness import (
    ALICE,
    IMAGE,
    ROOT,
    SANDLOCK,
    SOURCE,
    Bundle,
    Podman,
    Runtime,
    cgroups,
    kernel,
    new_id,
)
from harness.containerd import Ctr
from harness.jobs import installed
from harness.network import ip

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*/*.md"))]
# Their links are checked, but their examples are not run.
OTHER_PAGES = [SOURCE / "CHANGELOG.md", SOURCE / "bench/README.md"]
OTHER_PAGES += sorted(SOURCE.glob("tests/*/README.md"))
BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```\n")
PATH_IN_TREE = r"`((?:src|docs|tests|scripts|schemas|man|bench)/[\w./-]*)`"

# Lines that are not run here, and why.
NOT_RUN = {
    r"sudo (apt|dpkg) ": "installs packages on this machine",
    r"sudo apparmor_parser ": "loads a profile into this machine's kernel",
    r"\./(quickstart|test)\.sh": "builds this tree and runs these tests; .ci/run runs it",
    r"\./autogen\.sh|\./configure|(sudo )?make( check| install)?( +#.*)?$|dpkg-buildpackage ": (
        "builds or installs this tree; scripts/check-release runs it"
    ),
    r"(sudo )?make (bench|fuzz|check-)|(sudo )?(bench|scripts|tests)/": "takes minutes",
    r"(sandlock-oci|sudo podman container) (checkpoint|restore) ": (
        "needs a kernel that suits CRIU; runtime/test_checkpoint.py runs it"
    ),
    r"(sudo )?docker ": "needs a daemon; policy/test_docker.py runs it",
    r"kubectl ": "needs a cluster; tests/kubernetes runs it",
}

# What a reader puts in place of these words.
PLACEHOLDERS = {
    r"\bIMAGE NEW-ID\b": f"{IMAGE}:latest new true",
    r"\bIMAGE\b": f"{IMAGE} true",
    r"\bPROFILE\b": "build",
    r"\bCOMMAND\b": "make",
    r"\bNEW-ID\b": "new",
    r"\bID\b": "server",
    r"\b3fa9c01b\b": "$(sandlock-oci workspace list | awk 'NR == 2 { print $1 }')",
}

AWAIT_JOB = "until sandlock-oci list | grep -q running; do kill -0 $!; sleep 0.05; done"


def blocks(page: Path, language: str) -> list[str]:
    return [text for kind, text in BLOCK.findall(page.read_text()) if kind == language]


def prose(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def scripts(page: Path) -> list[tuple[str, str]]:
    """Each example as a shell script, with the output that the page shows."""
    found = [(text, "") for text in blocks(page, "sh")]
    for text in blocks(page, "console"):
        typed = re.findall(r"(?m)^\$ (.*\n)", text)
        found.append(("".join(typed), re.sub(r"(?m)^\$ .*\n", "", text)))
    for text in blocks(page, "yaml"):
        found += [(line, "") for line in re.findall(r"- (?:run: )?(sandlock-oci .*)", text)]
    for text in blocks(page, "make"):
        found.append((f"make -j2 -B -f - <<'END'\n{text}END\n", ""))
    for row in re.findall(r"(?m)^\|.*", prose(page)):
        found += [
            (line, "") for line in re.findall(r"\| `((?:sandlock-oci|podman) [^`]+)` \|", row)
        ]
    return found


def examples() -> list:
    cases = []
    for page in PAGES:
        for script, output in scripts(page):
            lines = [line for line in script.splitlines() if not line.startswith("#")]
            lines = [line for line in lines if not any(re.match(p, line) for p in NOT_RUN)]
            if lines:
                cases.append(pytest.param(lines, output, id=f"{page.name}: {lines[0][:60]}"))
    return cases


def make_project(user) -> Path:
    """The folder and the profiles of which the pages speak."""
    project = user.mkdir("src/app")
    for folder in (project, project / "sub"):
        user.write(folder / "Makefile", "all check doc:\n\techo made >$@.out\n")
    user.write(project / "migrate", "#!/bin/sh\necho migrated >data\n", 0o755)
    user.write(project / ".env", "TOKEN=1\n")
    user.write(".gitconfig", "[user]\nname = Ann\nemail = ann@example.com\n")
    user.run("git", "init", "--quiet", project).check()

    build = blocks(SOURCE / "docs/guides/first-profile.md", "toml")[0]
    server = build.replace('"make"', '"sleep"').replace('"-j4"', '"600"')
    named = {
        "build": build,
        "web": blocks(SOURCE / "docs/guides/containers.md", "toml")[0],
        "server": server + "[network]\nallow_bind = [8080]\n",
    }
    user.write(project / "build.toml", build)
    for name, text in named.items():
        user.write(f".config/sandlock/profiles/{name}.toml", text)
    return project


def set_scene(script: str) -> tuple[str, dict]:
    """Provides what the script takes for granted. Gives the script and the options to run it."""
    has_container = re.search(r"(?m)^(?!podman|ctr).* web\b", script) and "create" not in script
    user = ROOT if has_container or script.startswith("ctr") else ALICE  # for a cgroup
    project = make_project(user)
    options = {"user": user, "cwd": project}

    if "-o build.toml" in script:
        (project / "build.toml").unlink()
    if re.search(r"--bundle box|<box/", script):
        user.symlink(project / "box", Bundle(user, "true").path)
    if has_container:
        bundle = Bundle(user, "sleep", "600")
        bundle.id = "web"
        Runtime("sandlock", user).start(bundle)
    if re.search(r"inspect.* server", script):
        script = f"sandlock-oci run -p server --name server &\n{script}"
    if "podman" in script:
        kernel.mount("tmpfs", "/usr/local/bin", "mode=755")
        Path("/usr/local/bin/sandlock-oci@web").symlink_to(SANDLOCK)
        options["env"] = Podman("podman4", user).environment
    if script.startswith("ctr"):
        Ctr("sandlock")
        script = script.replace("ctr run", f"ctr run --cgroup=/{new_id()}")
    if "crun " in script:
        options["as_root"] = cgroups.hide_unified
    for program in re.findall(r"\b(jq|crun)\b", script):
        installed(program)
    return script.replace(" &\n", f" &\n{AWAIT_JOB}\n"), options


@pytest.mark.parametrize(("lines", "shown"), examples())
def test_an_example_runs(lines, shown, tmp_path):
    script = "".join(f"{line}\n" for line in lines)
    for word, value in PLACEHOLDERS.items():
        script = re.sub(word, value, script)
    log = tmp_path / "log"

    with kernel.new_namespace("net"), log.open("w") as file:
        ip("link set lo up")
        script, options = set_scene(script)
        # To a file, since what is left running would hold a pipe open.
        result = options.pop("user").run(
            "bash",
            "-euo",
            "pipefail",
            "-c",
            script,
            input="exit\n",
            stdout=file,
            stderr=file,
            **options,
        )
    assert result.returncode == 0, f"{script}\n{log.read_text()}"
    assert re.search(re.sub(r"\d+", r"\\d+", re.escape(shown)), log.read_text())


def test_each_kind_of_example_is_found():
    found = "\n".join(script for page in PAGES for script, _ in scripts(page))
    for sample in ("$ sandlock-oci", "- run:"):
        assert sample not in found
    for sample in ("--preserve-fds 2", "--isolation=landlock -p c", "| jq", "inspect ID", "pause"):
        assert sample in found


def test_each_toml_block_is_a_profile_that_can_be_run(alice):
    project = make_project(alice)
    schema = json.loads((SOURCE / "schemas/profile.schema.json").read_text())
    profiles = [text for page in PAGES for text in blocks(page, "toml")]
    assert profiles
    with open("/etc/hosts", "a") as hosts:  # so that no name is asked of the network
        for name in re.findall(r'[" ]([a-z.]+\.[a-z]+)(?::\d+)?["/]', "".join(profiles)):
            hosts.write(f"192.0.2.1 {name}\n")
    for text in profiles:
        # A schema sees a TOML date as text.
        jsonschema.validate(json.loads(json.dumps(tomllib.loads(text), default=str)), schema)
        alice.sandlock("check", "-", input=text, cwd=project).check()


def test_the_report_that_is_shown_follows_its_schema():
    (report,) = blocks(SOURCE / "docs/reference/jobs.md", "json")
    schema = json.loads((SOURCE / "schemas/report.schema.json").read_text())
    jsonschema.validate(json.loads(report), schema)


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_each_link_and_each_path_in_this_tree_leads_somewhere():
    broken = []
    for page in PAGES + OTHER_PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page}: {link}")
        paths = re.findall(PATH_IN_TREE, prose(page))
        broken += [f"{page}: {path}" for path in paths if not (SOURCE / path).exists()]
    assert not broken


def test_the_readme_lists_each_page():
    listed = re.findall(r"(?m)^\| \[[^]]+\]\((docs/.*?)\)", prose(PAGES[0]))
    assert sorted(SOURCE / path for path in listed) == PAGES[1:]
