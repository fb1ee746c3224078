"""The shell that action.yml provides, under a simulated runner."""

import re
import shlex

import pytest

from harness import SOURCE, rootless_only
from harness.places import PEERS

pytestmark = rootless_only

GUIDE = (SOURCE / "docs/guides/ci.md").read_text()
WORKFLOWS = [text for text in re.findall(r"(?ms)^```yaml\n(.*?)^```", GUIDE) if "runs-on" in text]


def step(user, shell, script):
    """Runs it as the runner does, and gives the files by which a step talks to the runner too."""
    temp = user.mkdir("work/_temp")
    names = ["OUTPUT", "STEP_SUMMARY", "ENV", "PATH", "STATE"]
    files = {name: user.write(temp / "_runner_file_commands" / name) for name in names}
    variables = {f"GITHUB_{name}": path for name, path in files.items()}
    variables |= {"GITHUB_SHA": "abc", "GITHUB_TOKEN": "secret", "ACTIONS_RUNTIME_TOKEN": "secret"}
    variables |= {"RUNNER_TEMP": temp, "HOME": "/github/home", "CI": "true"}
    command = shlex.split(shell.replace("{0}", str(user.write(temp / "script", script))))
    result = user.run(*command, env=variables, cwd=user.mkdir("work/app/app"))
    return result, {name: path.read_text() for name, path in files.items()}


def test_a_step_writes_its_output_and_summary_and_gets_no_token(user):
    script = "echo sha=$GITHUB_SHA >>$GITHUB_OUTPUT; echo ok >>$GITHUB_STEP_SUMMARY; touch out; env"
    result, files = step(user, "sandlock-step -p c {0}", script)
    assert "secret" not in result.check().stdout
    assert (files["OUTPUT"], files["STEP_SUMMARY"]) == ("sha=abc\n", "ok\n")
    assert (user.home / "work/app/app/out").exists()
    step(user, "sandlock-step -p c {0}", "false | cat; echo went on")[0].check(1)


@pytest.mark.parametrize("name", ["ENV", "PATH", "STATE"])
def test_a_step_cannot_reach_later_steps_even_with_a_grant_of_their_folder(user, name):
    script = f"echo a=b >>../../_temp/_runner_file_commands/{name}"
    for flags in ("", "-w ../../_temp"):
        result, files = step(user, f"sandlock-step -p c {flags} {{0}}", script)
        assert result.returncode == 1 and files[name] == ""
    assert step(user, "bash {0}", script)[1][name] == "a=b\n"


@pytest.mark.parametrize("workflow", WORKFLOWS, ids=range(len(WORKFLOWS)))
def test_the_guides_workflows_pass_actionlint(user, workflow):
    program = PEERS / "actionlint/bin/actionlint"
    if not program.exists():
        pytest.skip("actionlint is missing: scripts/install-packages test")
    user.run("git", "init", "-q", user.mkdir("app")).check()
    user.write("app/ours/action.yml", (SOURCE / "action.yml").read_text())
    user.write("app/.github/workflows/a.yml", re.sub(r"\S+/sandlock-oci@\S+", "./ours", workflow))
    user.run(program, cwd=user.home / "app").check()


def test_a_runner_under_the_guides_profile_leaves_nothing_for_the_next_job(user):
    [profile] = re.findall(r"(?ms)^```toml\n(.*?)^```", GUIDE)
    user.write(".config/sandlock/profiles/runner.toml", profile)
    cached = user.write(".npm/_cacache/package", "good\n")
    script = f"""#!/bin/sh -e
        echo $ACTIONS_RUNNER_INPUT_JITCONFIG; cat {cached}; test ! -e _work; test ! -e ~/.ssh
        mkdir _work; echo bad >{cached}; echo '# changed' >>run.sh"""
    runner = user.write("runner/run.sh", script, 0o755)
    user.write(".ssh/id_rsa")
    for _ in range(2):
        variables = {"ACTIONS_RUNNER_INPUT_JITCONFIG": "once"}
        result = user.sandlock("run", "-p", "runner", cwd=runner.parent, env=variables)
        assert (result.check().stdout, runner.read_text()) == ("once\ngood\n", script)
