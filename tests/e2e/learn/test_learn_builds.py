"""Real builds: learned by one account, and then run with no edit by that one and by another."""

import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pytest

from harness import ALICE, BOB, User
from harness.jobs import PYTHON, rust_toolchain
from harness.learning import learn, merge
from harness.users import Result

SCREEN = 60  # lines


def needs(*programs: str) -> Callable[[], dict[str, str]]:
    def find() -> dict[str, str]:
        for program in programs:
            if not shutil.which(program, path=ALICE.environment["PATH"]):
                pytest.skip(f"needs {program}")
        return {}

    return find


def rust() -> dict[str, str]:
    return {"PATH": f"{rust_toolchain()}/bin:{ALICE.environment['PATH']}"}


@dataclass
class Build:
    toolchain: Callable[[], dict[str, str]]
    script: str
    files: dict[str, str]
    # A job cannot create anything directly in the home, so `learn` says that these must exist.
    home_folders: list[str] = field(default_factory=list)
    home_files: list[str] = field(default_factory=list)

    def check_out(self, user: User) -> Path:
        shutil.rmtree(user.home / "src/app", ignore_errors=True)
        for name, text in self.files.items():
            user.write(f"src/app/{name}", text)
        return user.home / "src/app"


MAKE = Build(
    needs("make", "cc", "ar", "awk"),
    "make -j3 check",
    {
        "Makefile": (
            "check: out/app\n\tout/app | tee out/log\n"
            "out/app: out/main.o out/libroot.a\n\t$(CC) -o $@ $^ -lm\n"
            "out/libroot.a: out/root.o\n\t$(AR) rcs $@ $^\n"
            "out/%.o: src/%.c out/word.h\n\t$(CC) -O1 -MMD -Iout -c -o $@ $<\n"
            "out/word.h: word\n\tmkdir -p out\n"
            '\tawk \'{ print "#define WORD \\"" $$0 "\\"" }\' $< >$@.new && mv $@.new $@\n'
        ),
        "word": "built\n",
        "src/root.c": "#include <math.h>\ndouble root(double x) { return sqrt(x); }\n",
        "src/main.c": '#include <stdio.h>\n#include "word.h"\ndouble root(double);\n'
        'int main(void) { printf(WORD " %g\\n", root(1764)); }\n',
    },
)

NPM = Build(
    needs("npm", "node"),
    "npm install --offline --no-audit --no-fund && npm test && npm pack --offline",
    {
        ".npmrc": "update-notifier=false\n",
        "package.json": json.dumps(
            {
                "name": "app",
                "version": "1.0.0",
                "scripts": {"test": "answer && node --test app.test.js"},
                "dependencies": {"answer": "file:answer"},
            }
        ),
        "answer/package.json": '{"name": "answer", "version": "1.0.0", "bin": "cli.js"}',
        "answer/index.js": "module.exports = 42;\n",
        "answer/cli.js": "#!/usr/bin/env node\nconsole.log('built', require('.'));\n",
        "app.test.js": "require('node:test')('answer', () => "
        "require('assert').equal(require('answer'), 42));\n",
    },
    [".npm"],
)

CARGO = Build(
    rust,
    "cargo run --offline && cargo test --offline",
    {
        "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n',
        "build.rs": 'fn main() { println!("cargo:rustc-env=WORD=built"); }\n',
        "src/main.rs": 'fn main() { println!("{} {}", env!("WORD"), 42); }\n'
        "#[test]\nfn runs() { main() }\n",
    },
    home_files=[".cargo/.package-cache", ".cargo/.package-cache-mutate"],
)

PYTHON_JOB = Build(
    needs("python3"),
    f"{PYTHON} -m venv --without-pip .venv && .venv/bin/python -m unittest discover -s tests -t .",
    {
        "app/__init__.py": "def double(x):\n    return 2 * x\n",
        "tests/__init__.py": "",
        "tests/test_app.py": """
import http.server, multiprocessing, sqlite3, tempfile, threading, unittest, urllib.request
import app

class App(unittest.TestCase):
    def test_all(self):
        with multiprocessing.Pool(2) as pool, tempfile.TemporaryDirectory() as folder:
            (answer,) = pool.map(app.double, [21])
            sqlite3.connect(folder + "/db").execute("create table t (x)")
        server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
        threading.Thread(target=server.handle_request).start()
        urllib.request.urlopen(f"http://localhost:{server.server_port}/app/").read()
        print("built", answer)
""",
    },
)

BUILDS = {"make": MAKE, "npm": NPM, "cargo": CARGO, "python": PYTHON_JOB}


def can_read(run: Callable[..., Result], file: Path) -> bool:
    return run("sh", "-c", f"read line <{file}; echo $line").check().stdout == "private\n"


@pytest.mark.parametrize("build", BUILDS.values(), ids=BUILDS)
def test_a_learned_build_runs_five_times_for_two_accounts(build):
    options = {"env": build.toolchain(), "timeout": 300}
    command = ("sh", "-ec", build.script)
    # The first run finds an empty home, and the second one that the tools have used.
    folded = learn(ALICE, *command, flags=("--collapse",), cwd=build.check_out(ALICE), **options)
    exact = learn(ALICE, *command, cwd=build.check_out(ALICE), **options)
    assert len(folded.file.read_text().splitlines()) <= SCREEN
    assert "does not let" not in exact.result.stderr
    assert not exact.get("network", "allow")

    for learned in (replace(exact, user=BOB), folded):
        user = learned.user
        for folder in build.home_folders:
            user.mkdir(folder)
        for file in build.home_files:
            user.write(file)
        secrets = [user.write("notes", "private"), user.write("src/other/notes", "private")]
        secrets.append(user.write(".cargo/credentials.toml", "private"))
        run = partial(learned.run, cwd=build.check_out(user))
        for _ in range(5):
            assert "built 42" in run(**options).check().stdout
        assert all(can_read(user.run, secret) for secret in secrets)
        assert not any(can_read(run, secret) for secret in secrets)
        assert run("sh", "-c", "echo >~/.cargo/config.toml").returncode != 0

    # malloc counts the cores only in a run in which many threads happen to be alive at once.
    by_chance = b'  "/sys/devices/system/cpu/online",\n'
    before = exact.file.read_bytes().replace(by_chance, b"")
    merge(ALICE, exact.file, *command, cwd=build.check_out(ALICE), **options)
    assert exact.file.read_bytes().replace(by_chance, b"") == before
