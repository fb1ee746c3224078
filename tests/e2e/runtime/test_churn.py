"""Many containers at once, killed at random moments, leave nothing behind."""

import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

from harness import Bundle, assert_no_leaks, new_id, scaled

AT_ONCE = 16
SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}  # containers hold pipes open


def choose_commands(chance, bundle, name):
    """Some way into the lifecycle."""
    create, start = ["create", "--bundle", bundle, name], ["start", name]
    delete = ["delete", "--force", name]
    return chance.choice(
        [
            [create],
            [create, start],
            [create, delete],
            [create, start, delete],
            [create, start, ["kill", name, "KILL"], delete],
            [create, start, ["exec", name, "sleep", "0.01"]],
            [create, start, ["pause", name]],
            [["run", "--detach", "--bundle", bundle, name]],
            [["run", "--bundle", bundle, name]],
        ]
    )


def live(ours, bundle, seed):
    """Returns whether the last command was still at work when it was killed."""
    chance, name = random.Random(seed), new_id()
    *before, last = choose_commands(chance, bundle, name)
    for command in before:
        ours(*command, **SILENT).check()
    delay = scaled(10 ** chance.uniform(-3.5, -1.3))  # 0.3 to 50 ms, the short ones more often
    killer = ["timeout", "--foreground", "--preserve-status", "--signal=KILL", f"{delay:f}"]
    status = ours.user.run(*killer, ours.path, *last, **SILENT).returncode
    ours("delete", "--force", name).check()
    return status == 128 + signal.SIGKILL


def test_containers_killed_at_random_leave_nothing_behind(ours, pytestconfig):
    count = pytestconfig.getoption("containers")
    bundle = Bundle(ours.user).shell("sleep 1000 & sleep 1000").save()
    with ThreadPoolExecutor(AT_ONCE) as pool:
        killed = sum(pool.map(lambda seed: live(ours, bundle, seed), range(count)))
    print(f"the runtime was killed at work in {killed} of {count} lives")
    assert killed > count / 10
    assert ours("list", "--quiet").check().stdout == ""
    assert_no_leaks()
