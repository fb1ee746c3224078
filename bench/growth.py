"""Counts the instructions for each kind of input, at a usual size and at 10 and 100 times it.

Run it with the program as its argument. It needs valgrind, and fails if a cost grows faster than
its input.
"""

import argparse
import contextlib
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

USUAL = 20
FACTORS = (1, 10, 100)
# An entry may cost this much more in the last step than in the first: sorting is n log n.
SLACK = 1.5

Command = list[str]
Maker = Callable[[int], Command]


def folders(count: int) -> list[str]:
    paths = [Path(f"tree/{number}").absolute() for number in range(count)]
    for path in paths:
        path.mkdir(parents=True, exist_ok=True)
    return [str(path) for path in paths]


def save_profile(*lines: str, **lists: Iterable[Any]) -> str:
    keys = [f"{key.replace('_', '.', 1)} = {json.dumps(list(lists[key]))}" for key in lists]
    Path("p.toml").write_text("\n".join([*lines, *keys]))
    return "p.toml"


def profile(*lines: str, **lists: Iterable[Any]) -> Command:
    return ["convert", save_profile(*lines, **lists), "--", "true"]


def patterns(count: int) -> list[str]:
    return [f"{path}/*.key" for path in folders(count)]


def parent(number: int) -> str:
    path = Path(f"parent{number}.toml").absolute()
    path.write_text(f"program.env.A{number} = 'b'")
    return str(path)


def denied(grant: str, paths: Iterable[str]) -> Command:
    return profile(**{f"filesystem_{grant}": [str(Path("tree").absolute())]}, filesystem_deny=paths)


def config(process: Any = None, linux: Any = None, **top: Any) -> Command:
    Path("rootfs").mkdir(exist_ok=True)
    document = {
        "ociVersion": "1.3.0",
        "root": {"path": "rootfs"},
        "process": {"args": ["true"], "cwd": "/"} | (process or {}),
        "linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}]} | (linux or {}),
        **top,
    }
    document["mounts"] = [{"destination": "/dev", "type": "tmpfs"}, *top.get("mounts", [])]
    Path("base.json").write_text(json.dumps(document))
    return ["convert", save_profile(filesystem_read=["/"]), "--base", "base.json"]


def binds(sources: list[str], places: Iterable[str]) -> Command:
    pairs = zip(sources, places, strict=True)
    return config(mounts=[{"destination": b, "type": "bind", "source": a} for a, b in pairs])


def seccomp(count: int) -> Command:
    rules = [
        {
            "names": ["ioctl"],
            "action": "SCMP_ACT_LOG",
            "args": [{"index": 1, "value": number, "op": "SCMP_CMP_EQ"}],
        }
        for number in range(count)
    ]
    return config(linux={"seccomp": {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}})


def numbered(pattern: str, count: int) -> list[str]:
    return [pattern.format(number, *divmod(number, 256)) for number in range(count)]


# Where the limit on input is low, a kind has a tenth of the entries.
KINDS: dict[str, Maker] = {
    "read": lambda n: profile(filesystem_read=folders(n)),
    "read_if_present": lambda n: profile(filesystem_read_if_present=folders(n)),
    "cache": lambda n: profile(filesystem_cache=folders(n)),
    "write": lambda n: profile(filesystem_write=folders(n)),
    "deny, in a read grant": lambda n: denied("read", folders(n)),
    "deny, in a write grant": lambda n: denied("write", folders(n)),
    "deny, in /proc": lambda n: denied("read", numbered("/proc/a{}", n)),
    "read and deny": lambda n: profile(
        filesystem_read=folders(n), filesystem_deny=[f"{path}/a" for path in folders(n)]
    ),
    "mount": lambda n: profile(filesystem_mount=[f"/m{path}:{path}" for path in folders(n)]),
    "env keys": lambda n: profile(*numbered("program.env.A{} = 'b'", n)),
    "pass_env": lambda n: ["check", save_profile(program_pass_env=numbered("A{}", n))],
    "network names": lambda n: profile(network_allow=numbered("*.a{}.test:443", n)),
    "http rules": lambda n: profile(http_allow=numbered("GET a{0}.test/{0}/*", n)),
    "deny, by pattern": lambda n: denied("write", patterns(n // 10)),
    "extends": lambda n: profile(extends=[parent(number) for number in range(n // 10)]),
    "network addresses": lambda n: profile(network_allow=numbered("10.0.{1}.{2}:443", n)),
    "network ports": lambda n: profile(network_allow_bind=range(2000, 2000 + n)),
    "syscalls": lambda n: profile(syscalls_extra_deny=["chroot", "debug"] * (n // 2)),
    "cpu_cores": lambda n: profile(limits_cpu_cores=[0] * n),
    "config mounts": lambda n: binds(folders(n), numbered("/m/{}", n)),
    "config mounts, two on each": lambda n: binds(folders(n), numbered("/m/{}", n // 2) * 2),
    "config env": lambda n: config(process={"env": numbered("A{}=b", n)}),
    "config annotations": lambda n: config(annotations=dict.fromkeys(numbered("a{}", n), "b")),
    "config masked paths": lambda n: config(linux={"maskedPaths": numbered("/m/{}", n)}),
    "config seccomp rules": lambda n: seccomp(n // 10),
}


def instructions(program: Path, command: Command) -> int:
    counter = ["valgrind", "--tool=callgrind", "--callgrind-out-file=counts.%p"]
    with subprocess.Popen(
        [*counter, program, *command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as child:
        said = child.communicate()[1]
    if child.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{said}")
    return int(re.findall(rf"=={child.pid}== Collected : (\d+)", said)[0])


def measure(program: Path, name: str) -> bool:
    usual, tenfold, hundredfold = (instructions(program, KINDS[name](USUAL * f)) for f in FACTORS)
    first, last = (tenfold - usual) / (9 * USUAL), (hundredfold - tenfold) / (90 * USUAL)
    millions = " | ".join(f"{count / 1e6:.1f}" for count in (usual, tenfold, hundredfold))
    print(f"| {name} | {millions} | {last / first:.2f} |", flush=True)
    return last <= SLACK * first


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    arguments = parser.parse_args()
    program = arguments.program.resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        linear = [measure(program, name) for name in arguments.kinds]
    sys.exit(not all(linear))
