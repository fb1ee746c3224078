"""Time limits, stretched on slow machines."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def scaled(seconds: float) -> float:
    return seconds * float(os.environ.get("E2E_SLOWDOWN", "1"))


def wait_until(condition: Callable[[], T], what: str = "the condition", seconds: float = 20) -> T:
    """Returns the first true value of `condition`."""
    deadline = time.monotonic() + scaled(seconds)
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.01)
    return value
