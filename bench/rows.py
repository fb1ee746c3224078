"""The work that is timed. Each row gets a fresh machine from the test harness, and yields races."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import (
    ALICE,
    IMAGE,
    ROOT,
    RUNTIMES,
    SANDLOCK,
    SOURCE,
    Bundle,
    Podman,
    Runtime,
    kernel,
    probe,
)
from harness.jobs import job as job_command
from harness.places import RUN_TAG
from harness.users import Word
from measure import OURS, Race

PEERS = {OURS: "sandlock", "crun": "crun-conda", "runc": "runc-conda"}
BWRAP = Path("/usr/bin/bwrap")
SYSTEM = [Path(name) for name in ("/usr", "/bin", "/lib", "/lib64", "/etc") if Path(name).exists()]
NEW_ID = RUN_TAG + "{}"

ROWS: dict[str, Callable[[], Iterator[Race]]] = {}


def row(races: Callable[[], Iterator[Race]]) -> Callable[[], Iterator[Race]]:
    ROWS[races.__name__.strip("_")] = races
    return races


def on_each_runtime(*commands: list[Word]) -> dict[str, list[Word]]:
    return {
        name: [word for command in commands for word in (";", RUNTIMES[runtime], *command)][1:]
        for name, runtime in PEERS.items()
    }


def stock_run() -> dict[str, list[Word]]:
    return on_each_runtime(["run", "--bundle", Bundle(ROOT).path, NEW_ID])


@row
def run() -> Iterator[Race]:
    yield Race("run, stock bundle, 30 ms apart", stock_run(), {"crun": 4})


@row
def burst() -> Iterator[Race]:
    yield Race("run, back to back", stock_run(), {"crun": 2}, rounds=10, turns=30)
    yield Race("run, 8 at a time", stock_run(), {"crun": 3}, rounds=10, turns=10, workers=8)


def podman_seccomp_rules() -> dict:
    podman = Podman("podman5", ROOT, "crun-conda")
    podman("create", "--name=c", IMAGE, "true").check()
    podman("init", "c").check()
    config = Path(podman("inspect", "--format={{.OCIConfigPath}}", "c").check().stdout.strip())
    rules = json.loads(config.read_text())["linux"]["seccomp"]
    podman("rm", "--force", "c").check()
    return rules


@row
def lifecycle() -> Iterator[Race]:
    bundle = Bundle(ROOT)
    bundle.linux["seccomp"] = podman_seccomp_rules()
    steps = [["create", "--bundle", bundle.save()], ["start"], ["delete", "--force"]]
    warm = on_each_runtime(*([*step, NEW_ID] for step in steps))
    yield Race("create + start + delete, podman's seccomp rules", warm, {"crun": 3}, rounds=50)
    # Compiled filters are cached in the state folder, so a new folder is a cold start.
    cold = on_each_runtime(*(["--root", "/run/cold{}", *step, NEW_ID] for step in steps))
    yield Race("the same, with no cached filter", cold, {"crun": 3}, rounds=20)


@row
def exec_() -> Iterator[Race]:
    commands = {}
    for name, runtime in PEERS.items():
        bundle = Bundle(ROOT, "sleep", "3600")
        Runtime(runtime, ROOT).start(bundle)
        commands[name] = [RUNTIMES[runtime], "exec", bundle.id, "true"]
    yield Race("exec into a running container", commands, {"crun": 2})


def write_profile(read: list[Path]) -> Path:
    paths = json.dumps([str(path) for path in SYSTEM + read], indent=2)
    text = f'[filesystem]\nread = {paths}\nwrite = ["${{HOME}}/work"]\n'
    ALICE.mkdir("work")
    return ALICE.write(f"work-{len(read)}.toml", text)


def in_job(read: list[Path], *command: Word) -> list[Word]:
    return [SANDLOCK, "run", "-p", write_profile(read), "--cwd", "work", "--", *command]


def in_bubblewrap(read: list[Path], *command: Word) -> list[Word]:
    work = ALICE.mkdir("work")
    words = [BWRAP, "--unshare-all", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    for path in SYSTEM + read:
        link = path.is_symlink()
        words += ["--symlink", path.readlink(), path] if link else ["--ro-bind", path, path]
    return [*words, "--bind", work, work, "--chdir", work, *command]


@row
def job() -> Iterator[Race]:
    commands = {OURS: in_job([], "true"), "bwrap": in_bubblewrap([], "true")}
    yield Race("run -p of true, as an ordinary user", commands, {"bwrap": 1.15}, ALICE)


@row
def podman() -> Iterator[Race]:
    for user in (ROOT, ALICE):
        engine = Podman("podman5", user)
        commands = {
            name: [engine.path, "--runtime", RUNTIMES[runtime], "run", "--rm", IMAGE, "true"]
            for name, runtime in PEERS.items()
        }
        title = f"podman run --rm, {'as root' if user.is_root else 'rootless'}"
        yield Race(title, commands, {"crun": 1}, user, rounds=30, env=engine.environment)


@row
def memory() -> Iterator[Race]:
    yield Race("peak memory of run", stock_run(), {"crun": 1.5}, rounds=11, unit="MB")


def against_bare(title: str, script: str, rounds: int) -> Race:
    command = ["/bin/sh", "-ec", f"cd ~/work; {script}"]
    around = {OURS: in_job([probe("timer")]), "bare": [], "empty filter": [probe("allow_all")]}
    commands = dict.fromkeys(around, command)
    return Race(f"{title}, inside a job", commands, {"bare": 0.98}, ALICE, rounds, around=around)


def write_programs() -> list[str]:
    names = [f"timer{number}" for number in range(10)]
    for name in names:
        ALICE.write(f"work/{name}.c", (SOURCE / "bench/timer.c").read_text())
    return names


@row
def learn() -> Iterator[Race]:
    build = ["/usr/bin/make", "-sB", "-C", "work", "CFLAGS=-D_GNU_SOURCE", *write_programs()]
    commands = {
        OURS: [SANDLOCK, "learn", "--", *build],
        "strace": ["/usr/bin/strace", "-f", "-o", "/dev/null", *build],
        "bare": build,
    }
    title = "time that watching adds to a build"
    yield Race(title, commands, {"strace": 2}, ALICE, rounds=11, baseline="bare")


@row
def compile_() -> Iterator[Race]:
    write_programs()
    yield against_bare("a compile", "gcc -c -O2 -D_GNU_SOURCE *.c", 21)


@row
def find() -> Iterator[Race]:
    for number in range(100_000):
        (ALICE.mkdir(f"work/{number // 100}") / str(number)).touch()
    yield against_bare("find over 100,000 files", "find . -size +1", 31)


@row
def workdir() -> Iterator[Race]:
    for user in (ROOT, ALICE):
        commands = {}
        for name, count in ((OURS, 100_000), ("ten files", 10)):
            for number in range(count):
                (user.mkdir(f"{count}/{number // 100}") / str(number)).touch()
            commands[name] = job_command("true", flags=["--workdir", user.home / str(count)])
        title = f"run --workdir on 100,000 files, {'as root' if user.is_root else 'rootless'}"
        yield Race(title, commands, {"ten files": 0.95}, user)


REDIS = """redis-server --save '' --bind 127.0.0.1 &
until redis-cli ping 2>/dev/null; do sleep 0.001; done
redis-benchmark -q -n 50000 -t set,get
redis-cli shutdown nosave; wait
"""


@row
def redis() -> Iterator[Race]:
    with kernel.new_namespace("net"):
        ROOT.run("ip", "link", "set", "lo", "up").check()
        yield against_bare("Redis under redis-benchmark", REDIS, 11)


@row
def grants() -> Iterator[Race]:
    for count, rounds in ((10, 21), (1000, 5), (10_000, 3)):
        read = [ALICE.mkdir(f"grants/{number}") for number in range(count)]
        profile = write_profile(read)
        for command in (["convert", profile, "--", "true"], ["check", profile]):
            title = f"{command[0]}, {count:,} grants"
            yield Race(title, {OURS: [SANDLOCK, *command]}, {}, ALICE, rounds)
        commands = {OURS: in_job(read, "true")}
        if count < 3000:  # bubblewrap takes at most 9,000 arguments
            commands["bwrap"] = in_bubblewrap(read, "true")
        targets = {"bwrap": 2.0} if count == 1000 else {}
        yield Race(f"run -p, {count:,} grants", commands, targets, ALICE, rounds)


@row
def systemd() -> Iterator[Race]:
    """conda-forge's crun is built without systemd, so the peer is Debian's."""
    if not Path("/run/systemd/system").exists():
        print("\nThe row systemd is skipped: systemd does not run here; use tests/vm/run")
        return
    words = ["--systemd-cgroup", "run", "--bundle", Bundle(ROOT).path, NEW_ID]
    commands = {OURS: [SANDLOCK, *words], "crun": [RUNTIMES["crun-debian"], *words]}
    yield Race("run, cgroup v2 through systemd", commands, {"crun": 1}, rounds=30)


@row
def mounts() -> Iterator[Race]:
    for number in range(2000):
        kernel.mount("tmpfs", ROOT.mkdir(f"/run/mounts/{number}"))
    yield Race("run, on a host with 2,000 mounts", stock_run(), rounds=15)
    commands = {OURS: in_job([], "true"), "bwrap": in_bubblewrap([], "true")}
    yield Race("run -p, on a host with 2,000 mounts", commands, {}, ALICE, rounds=15)


@row
def commands() -> Iterator[Race]:
    """The other OCI commands, with 100 containers in each runtime's store."""
    bundle = Bundle(ROOT, "sleep", "3600")
    for name, runtime in PEERS.items():
        for number in range(100):
            bundle.id = f"{RUN_TAG}{name}{number}"
            Runtime(runtime, ROOT).start(bundle)
    steps = {
        "state": [["state", None]],
        "kill": [["kill", None, "CONT"]],
        "ps": [["ps", "--format=json", None]],
        "pause + resume": [["pause", None], ["resume", None]],
        "update": [["update", "--memory=100000000", None]],
        "list of 100": [["list"]],
    }
    for title, calls in steps.items():
        contenders = {
            name: on_each_runtime(*([w or f"{RUN_TAG}{name}0" for w in c] for c in calls))[name]
            for name in PEERS
        }
        yield Race(title, contenders, rounds=15)
