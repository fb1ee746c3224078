"""Rows for single features of jobs and containers."""

import contextlib
import shutil
import subprocess
from collections.abc import Iterator

from harness import ALICE, ROOT, RUNTIMES, SANDLOCK, SOURCE, Bundle, Runtime, probe
from harness.cluster import PROGRAMS, Cluster
from harness.jobs import PYTHON, job
from harness.users import Word
from measure import OURS, Race
from rows import NEW_ID, row, write_programs

ALL_THREE = ["--time-start=2001-02-03", "--random-seed=1", "--deterministic-dirs"]
WRITE_FILES = """import os
for folder in range(100):
    os.makedirs(f"{os.sys.argv[1]}/{folder}")
    for number in range(100):
        with open(f"{os.sys.argv[1]}/{folder}/{number}", "w") as file:
            file.write("x" * 100)"""


def timed_inside(*flags: Word) -> list[Word]:
    return job(flags=["-r", probe("timer").parent, "-w", ALICE.mkdir("work"), *flags])


@row
def determinism() -> Iterator[Race]:
    around = {OURS: timed_inside(*ALL_THREE), "bare": []}
    faked = {"libfaketime": ["faketime", "2001-02-03"]} if shutil.which("faketime") else {}
    reads = dict.fromkeys(around | faked, [probe("read_clock")])
    yield Race("10 million clock reads", reads, {"libfaketime": 1}, ALICE, 7, around=around | faked)

    write_programs()
    scripts = {
        "a compile": ("gcc -c -O2 -D_GNU_SOURCE *.c", {"bare": 0.9}),
        "listing /usr/include": ("find /usr/include", {}),
        "100,000 reads of one byte": ("dd if=/dev/zero bs=1 count=100000 2>&1", {}),
    }
    for title, (script, targets) in scripts.items():
        commands = dict.fromkeys(around, ["/bin/sh", "-ec", f"cd ~/work; {script} >/dev/null"])
        yield Race(f"{title}, with all three keys", commands, targets, ALICE, 15, around=around)
    commands = {OURS: job("true", flags=ALL_THREE), "without": job("true")}
    yield Race("start, with all three keys", commands, {}, ALICE)


@row
def commit() -> Iterator[Race]:
    for user in (ROOT, ALICE):
        work = user.mkdir("work")
        write = [PYTHON, "-c", WRITE_FILES, f"{work}/{{}}"]
        commands = {
            OURS: job(*write, flags=["--workdir", work]),
            "abort": job(*write, flags=["--workdir", work, "--on-exit=abort"]),
            "bare + sync": [*write, ";", "/usr/bin/sync", "--file-system", work],
            "bare": write,
        }
        title = f"writing and committing 10,000 files, {'as root' if user.is_root else 'rootless'}"
        yield Race(title, commands, {"bare + sync": 0.5}, user, rounds=7, syncs=True)


@row
def profiles() -> Iterator[Race]:
    work = ALICE.mkdir("work")
    names = {OURS: "c", "system": "system", "python": "python", "node": "node", "agent": "agent"}
    start = ["/usr/bin/env", "-C", work, SANDLOCK, "run", "-p"]
    commands = {title: [*start, name, "--", "true"] for title, name in names.items()}
    yield Race("run -p c of true, and other ready profiles", commands, {}, ALICE)

    for number in range(100_000):
        (ALICE.mkdir(f"work/{number // 100}") / str(number)).touch()
    flags = ["-w", work, "--cwd", work]
    plain = job("true", flags=flags)
    commands = {
        OURS: job("true", flags=[*flags, "--fs-deny=**/.env"]),
        "find": [*plain, ";", "/usr/bin/find", work, "-name", ".env"],
        "plain": plain,
    }
    title = "time that a pattern adds over 100,000 files"
    yield Race(title, commands, {"find": 1}, ALICE, rounds=15, baseline="plain")


@row
def denials() -> Iterator[Race]:
    for count in (200, 2000, 20_000):
        work = ALICE.mkdir(f"work{count}")
        names = [ALICE.write(work / str(number)).name for number in range(count)]
        profile = ALICE.write(f"{count}.toml", f"[filesystem]\nwrite = ['.']\ndeny = {names}\n")
        words = ["/usr/bin/env", "-C", work, *job("true", flags=["-p", profile, "--cwd", work])]
        yield Race(f"run -p, {count:,} denials in a write grant", {OURS: words}, {}, ALICE, 3)


@row
def checkpoint() -> Iterator[Race]:
    if (
        not shutil.which("criu")
        or subprocess.run(["criu", "check"], capture_output=True).returncode
    ):
        print("\nThe row checkpoint is skipped: `criu check` fails here; use tests/vm/run")
        return
    commands = {}
    for name, runtime in ((OURS, "sandlock"), ("runc", "runc-conda")):
        bundle = Bundle(ROOT, "sleep", "3600")
        Runtime(runtime, ROOT).start(bundle, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        place = ["--image-path", bundle.path / NEW_ID]
        restore = ["restore", "--detach", "--bundle", bundle.path, *place, bundle.id]
        save = ["checkpoint", *place, bundle.id]
        commands[name] = [RUNTIMES[runtime], *save, ";", RUNTIMES[runtime], *restore]
    yield Race("checkpoint and restore", commands, {"runc": 1}, rounds=7)


@row
def pod() -> Iterator[Race]:
    if not (PROGRAMS / "kubelet").exists():
        print("\nThe row pod is skipped: run scripts/install-packages vm cluster")
        return
    with contextlib.ExitStack() as undo:
        cluster = Cluster(ROOT.mkdir("cluster"), undo)
        cluster.bring_up()
        cluster.kubectl("apply", "-f", SOURCE / "hooks/runtimeclass.yaml.in")
        kubectl = [PROGRAMS / "kubectl", "--kubeconfig", cluster.kubeconfig]
        start = [*kubectl, "run", "p{}", "--image=busybox:stable", "--image-pull-policy=Never"]
        wait = ["--", "sleep", "3600", ";", *kubectl, "wait", "--for=condition=Ready", "pod/p{}"]
        ours = '--overrides={"spec": {"runtimeClassName": "sandlock"}}'
        commands = {OURS: [*start, ours, *wait], "runc": [*start, *wait]}
        yield Race(
            "a pod's start under the kubelet", commands, {"runc": 1}, rounds=7, pause_ms=2000
        )
