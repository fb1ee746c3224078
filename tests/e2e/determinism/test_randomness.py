"""determinism.random_seed."""

import pytest

from harness import IMAGE
from harness.entry_points import write_profile
from harness.jobs import PYTHON, installed, job
from harness.places import PEERS

SOURCES = """import ctypes, hashlib, os, random, threading, uuid
libc = ctypes.CDLL(None)
libc.getauxval.restype = ctypes.c_void_p
print(random.random())
print(os.urandom(9).hex())
print(list({str(n) for n in range(20)}))
print(ctypes.string_at(libc.getauxval(25), 16).hex())
device = os.open("/dev/urandom", os.O_RDONLY)
print(hashlib.md5(os.read(device, 5 << 20)[-99:]).hexdigest())
print(os.pread(os.open("/dev/random", os.O_RDONLY), 9, 0).hex())
parts = [bytearray(3), bytearray(9)]
os.readv(os.dup(device), parts)
print(parts[1].hex())
name = open("/proc/sys/kernel/random/uuid").read()
assert uuid.UUID(name.strip()).version == 4 and len(name) == 37
print(name, end="")
thread = threading.Thread(target=lambda: print(os.read(device, 9).hex()))
thread.start(); thread.join()
libc.prctl(4, int(os.environ.get("DUMPABLE", 1)))
print(os.read(device, 9).hex())
"""
SHELL = """shuf -i 1-999999999 -n 1; mktemp; mktemp -d; mktemp /tmp/XXXXXX
    busybox cat /dev/urandom | head -c 9 | od -An -tx1
    head -c 9 </dev/urandom | od -An -tx1"""
GO = """package main
func main() {
    all := map[int]bool{}
    for n := 0; n < 30; n++ { all[n] = true }
    for n := range all { print(n, " ") }
}
"""
# Each b waits for its a, and the a's end in an order that the file `delays` decides.
MAKEFILE = """all: b1 b2 b3 b4
\t@true
a%:
\t@sleep $$(sed -n $*p delays)
b%: a%
\t@echo $@ $$(shuf -i 1-999999999 -n 1) $$(mktemp)
"""


def assert_repeats(run, times=10):
    """`run` takes a seed. Each line of its output must depend on that, and on nothing else."""
    first = run(0)
    for _ in range(times - 1):
        assert run(0).splitlines() == first.splitlines()
    lines, others = first.splitlines(), run(2**64 - 1).splitlines()
    assert lines and len(set(lines + others)) == 2 * len(lines)


def seeded(seed, **keys):
    return write_profile(determinism={"random_seed": str(seed) if seed else 0}, **keys)


def test_each_source_repeats(entry_point):
    script = f"{PYTHON} -c '{SOURCES}' && {SHELL}"
    assert_repeats(
        lambda seed: entry_point.run(seeded(seed), "sh", "-ec", script).check().stdout,
        times=10 if entry_point.name == "job" else 2,
    )


def test_a_process_that_is_not_dumpable_is_followed_or_ends_the_job(entry_point):
    def run(seed):
        return entry_point.run(seeded(seed), "env", "DUMPABLE=0", PYTHON, "-uc", SOURCES)

    if entry_point.name == "job":
        assert_repeats(lambda seed: run(seed).check().stdout, times=2)
    else:
        result = run(0).check(137)
        assert "not dumpable" in result.stderr and len(result.stdout.splitlines()) == 9


def test_mktemp_repeats_however_its_first_name_came_about(alice):
    command = job("mktemp", "/tmp/XXXXXX", flags=["--random-seed=1"])
    assert len({alice.run(*command).check().stdout for _ in range(100)}) == 1


def test_without_a_seed_nothing_repeats(alice):
    command = job(PYTHON, "-c", SOURCES, flags=["--time-start=0", "--deterministic-dirs"])
    first, second = (alice.run(*command).check().stdout.splitlines() for _ in range(2))
    assert not set(first) & set(second)


def test_jobs_of_make_repeat_in_whatever_order_they_start(alice):
    project = alice.write("project/Makefile", MAKEFILE).parent
    delays = ["0", "0.03", "0.06", "0.09"]

    def run(seed):
        delays.append(delays.pop(0))
        alice.write(project / "delays", "\n".join(delays) + "\n")
        words = ["run", "-p", "c", f"--random-seed={seed}", "--", installed("make"), "-j4"]
        return "".join(sorted(alice.sandlock(*words, cwd=project).check().stdout.splitlines(True)))

    assert_repeats(run)


def test_processes_side_by_side_have_streams_of_their_own(alice):
    script = "for n in $(seq 20); do echo $n $(shuf -i 1-999999999 -n 1) & done"
    script += " | sort -n | cut -d' ' -f2"
    assert_repeats(
        lambda seed: alice.run(*job("sh", "-c", script, flags=[f"--random-seed={seed}"])).stdout
    )


def test_the_order_of_a_map_in_go_depends_only_on_the_seed_and_its_threads(alice):
    go = PEERS / "go/bin/go"  # before 1.22, Go mixes in the processor's cycle counter
    if not go.exists():
        pytest.skip("needs Go 1.22 or later: scripts/install-packages test (needs micromamba)")
    source = alice.write("project/order.go", GO)
    alice.run(go, "build", source, cwd=source.parent, env={"CGO_ENABLED": "0"}).check()
    program = source.with_suffix("")

    def run(seed):
        return alice.run(*job(program, flags=["-r", program, f"--random-seed={seed}"])).stderr

    # The runtime draws a number for each thread that it starts, and timing decides how many.
    orders, others = ({run(seed) for _ in range(20)} for seed in (0, 1))
    assert len(orders) <= 8 and not orders & others


def test_a_container_repeats_too(engine):
    script = "head -c 9 /dev/urandom | od -An -tx1; cat /proc/sys/kernel/random/uuid"
    if engine.way != "hook":
        script += "; su nobody -c 'head -c 9 /dev/random | od -An -tx1'"

    def run(seed):
        keys = {"random_seed": str(seed)}
        return engine.run("--rm", IMAGE, "sh", "-ec", script, determinism=keys).check().stdout

    assert_repeats(run, times=2)
