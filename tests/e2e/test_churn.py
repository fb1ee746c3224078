"""Many containers at once, killed at random moments, leave nothing behind."""

import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from harness import Bundle, assert_no_leaks, new_id, scaled

AT_ONCE = 16


def lives(bundle, name):
    """The ways through the lifecycle, each as a list of commands."""
    create, start = ["create", "--bundle", bundle, name], ["start", name]
    delete, kill = ["delete", "--force", name], ["kill", name, "KILL"]
    return [
        [create],
        [create, delete],
        [create, start, kill, delete],
        [create, start, ["exec", "--detach", name, "sleep", "1000"], delete],
        [create, start, ["pause", name], delete],
        [["run", "--detach", "--bundle", bundle, name], kill],
    ]


class Churn:
    def __init__(self, ours):
        self.ours = ours
        self.daemons = Bundle(ours.user).shell("sleep 1000 & sleep 1000").save()
        self.brief = Bundle(ours.user).shell("sleep 1000 & true").save()
        self.durations = {}  # of each command, when it last ran to its end

    def start(self, command):
        # Containers would hold a pipe open.
        return self.ours.popen(*command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def finish(self, command):
        began = time.monotonic()
        status = self.start(command).wait(scaled(60))
        self.durations[command[0]] = time.monotonic() - began
        return status

    def interrupt(self, command, fraction):
        """Kills the runtime at that point of its usual time. True if it had not yet ended."""
        child = self.start(command)
        time.sleep(fraction * self.durations.get(command[0], 0.02))
        child.kill()
        return child.wait() == -9

    def live(self, seed):
        chance, name = random.Random(seed), new_id()
        commands = chance.choice(
            [*lives(self.daemons, name), [["run", "--bundle", self.brief, name]]]
        )
        *before, last = commands[: chance.randint(1, len(commands))]
        for command in before:
            refused = command[0] == "pause" and not self.ours.user.is_root  # it has no cgroup
            assert self.finish(command) == 0 or refused, f"seed {seed}: {command}"
        was_killed = self.interrupt(last, chance.random() ** 2)
        self.ours("delete", "--force", name).check()
        return was_killed


def test_containers_killed_at_random_leave_nothing_behind(ours, pytestconfig):
    count = pytestconfig.getoption("containers")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        killed = sum(pool.map(Churn(ours).live, range(count)))
    print(f"the runtime was killed at work in {killed} of {count} lives")
    assert killed > count / 20
    assert ours("list", "--quiet").check().stdout == ""
    assert_no_leaks()
