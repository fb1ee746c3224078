"""Each profile in profiles/ builds and runs a small project with the real toolchain."""

import shutil
from pathlib import Path

import pytest

from harness import SOURCE, rootless_only
from harness.jobs import rust_toolchain

pytestmark = rootless_only

PROJECTS = {
    "c": (
        "gcc",
        {
            "main.c": '#include <stdio.h>\nint main(void) { puts("built"); }\n',
            "Makefile": "run: main\n\t./main\n",
        },
        "make -s -j4",
    ),
    "python": (
        "python3",
        {"test_it.py": "def test_it(tmp_path):\n    print('built', tmp_path.exists())\n"},
        "python3 -m pytest -qs",
    ),
    "node": (
        "npm",
        {
            "package.json": '{"name": "app", "version": "1.0.0", "scripts": {"test": "node t.js"},'
            ' "dependencies": {"word": "file:word"}}',
            "word/package.json": '{"name": "word", "version": "1.0.0"}',
            "word/index.js": "module.exports = 'built'",
            "t.js": "console.log(require('word'))",
        },
        "npm install --offline --no-audit && npm test",
    ),
    "rust": (
        "rustc",
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "0.1.0"\n',
            "src/main.rs": 'fn main() { println!("built"); }\n',
        },
        "cargo run --offline",
    ),
    "go": (
        "go",
        {
            "go.mod": "module app\n",
            "a_test.go": 'package app\nimport "testing"\n'
            'func TestA(*testing.T) { println("built") }',
        },
        "go test -v 2>&1",
    ),
    "java": (
        "javac",
        {
            "Main.java": "class Main { public static void main(String[] a) {"
            ' System.out.println("built"); } }'
        },
        "javac Main.java && jar cfe app.jar Main Main.class && java -jar app.jar",
    ),
}


def rust_flags():
    folder = rust_toolchain()
    return ["-r", folder, "--env", f"PATH={folder}/bin:/usr/bin:/bin"]


def test_each_ready_profile_has_a_project_here(user):
    assert {file.stem for file in (SOURCE / "profiles").iterdir()} == {*PROJECTS, "system", "agent"}


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
@pytest.mark.parametrize("name", PROJECTS)
def test_a_ready_profile_builds_its_project_and_keeps_the_home_closed(user, name, isolation):
    tool, files, script = PROJECTS[name]
    if not (shutil.which(tool) if name == "rust" else Path("/usr/bin", tool).exists()):
        pytest.skip(f"needs {tool}")
    for path, text in files.items():
        user.write(f"app/{path}", text)
    secret = user.write("secret", "hidden")
    flags = rust_flags() if name == "rust" else []
    flags += ["--isolation", isolation]

    command = ["sh", "-c", f"{script} && ! cat {secret}"]
    result = user.sandlock("run", "-p", name, *flags, "--", *command, cwd=user.home / "app")
    assert "built" in result.check().stdout


@pytest.mark.parametrize("command", [["run", "-p"], ["convert"]])
def test_a_ready_profile_is_refused_where_it_would_open_the_whole_home(user, command):
    for folder in (user.home, user.home.parent, "/"):
        result = user.sandlock(*command, "c", "--", "true", cwd=folder)
        assert result.returncode != 0 and "holds your whole home" in result.stderr
    user.sandlock(*command, "c", "--", "true", cwd=user.mkdir("app")).check()
