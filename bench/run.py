"""Times the installed build beside crun, runc and bubblewrap. Started by `make bench`."""

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/e2e"))

import feature_rows  # noqa: F401 (it adds its rows)
import network_rows  # noqa: F401
from harness import RUNTIMES, cgroups, machine
from measure import OURS, Race
from rows import BWRAP, PEERS, ROWS

PROGRAMS = [RUNTIMES[PEERS["crun"]], RUNTIMES[PEERS["runc"]], BWRAP]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of: {' '.join(ROWS)}")
    parser.add_argument("--effort", type=float, default=1, help="a factor for the number of rounds")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the medians here")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row named {min(unknown)}; there are: {' '.join(ROWS)}")
    if missing := [program for program in PROGRAMS if not program.exists()]:
        parser.error(f"{missing[0]} is missing: run scripts/install-packages test")
    return arguments


def print_conditions() -> None:
    print(
        f"Linux {platform.release()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f},",
        end="",
    )
    print(f" cgroup {'v2' if cgroups.IS_V2 else 'v1'}")
    versions = [subprocess.check_output([path, "--version"], text=True) for path in PROGRAMS]
    print(", ".join(version.splitlines()[0] for version in versions))
    print("Medians of interleaved rounds. A ratio is the peer's figure divided by ours.")


def print_result(race: Race, medians: dict[str, float]) -> None:
    print(f"\n{race.title}")
    for contender, median in medians.items():
        line = f"  {contender:<13}{median:10.2f} {race.unit}"
        ratio = median / medians[OURS]
        if contender != OURS:
            line += f"{ratio:8.2f}x"
        if target := race.targets.get(contender):
            line += f"   target {target:g}x: {'met' if ratio >= target else 'MISSED'}"
        print(line, flush=True)


def main() -> None:
    arguments = parse_arguments()
    print_conditions()
    results = {}
    with machine.installation() as installed:
        for name in arguments.rows or ROWS:
            with machine.fresh_machine(installed):
                cgroups.hide_unified()  # from every contender, so that all see the same host
                for race in ROWS[name]():
                    results[race.title] = race.medians(arguments.effort)
                    print_result(race, results[race.title])
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
