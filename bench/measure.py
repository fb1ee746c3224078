"""Interleaved measurement of commands that do the same work."""

import os
import random
import statistics
from dataclasses import dataclass, field

from harness import ROOT, User, probe
from harness.users import Word

OURS = "sandlock-oci"


@dataclass
class Race:
    title: str
    commands: dict[str, list[Word]]  # by contender, in the words of timer.c
    targets: dict[str, float] = field(default_factory=dict)  # least ratio of peer to ours
    user: User = ROOT
    rounds: int = 100
    pause_ms: int = 30
    workers: int = 1
    turns: int = 1
    unit: str = "ms"  # for one turn; or "MB", of peak memory
    env: dict[str, Word] = field(default_factory=dict)
    baseline: str | None = None  # a contender whose figure is taken off the others'
    around: dict[str, list[Word]] = field(default_factory=dict)  # what runs a contender's timer
    syncs: bool = False  # first, so that no contender pays for what another wrote

    def sample(self, contender: str) -> float:
        if self.syncs:
            os.sync()
        plan = [self.pause_ms, self.workers, self.turns, *self.commands[contender]]
        timer = [*self.around.get(contender, []), probe("timer")]
        result = self.user.run(*timer, *plan, env=self.env, timeout=600).check()
        nanoseconds, kilobytes = map(int, result.stdout.split())
        if self.unit == "MB":
            return kilobytes / 1024
        return nanoseconds / 1e6 / (self.workers * self.turns)

    def medians(self, effort: float) -> dict[str, float]:
        """Each round has every contender once, in a new order, so that drift hits all alike."""
        order, shuffler = list(self.commands), random.Random(0)
        for contender in order:
            self.sample(contender)  # warms the caches
        samples: dict[str, list[float]] = {contender: [] for contender in order}
        for _ in range(max(1, round(self.rounds * effort))):
            shuffler.shuffle(order)
            for contender in order:
                samples[contender].append(self.sample(contender))
        medians = {contender: statistics.median(values) for contender, values in samples.items()}
        floor = medians.pop(self.baseline, 0)
        return {contender: median - floor for contender, median in medians.items()}
