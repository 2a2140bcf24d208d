# SPDX-License-Identifier: GPL-2.0-or-later
"""Waiting for a condition instead of for a time."""

import time
from typing import Callable, TypeVar

# Long enough for a loaded machine or an emulated one; only a failing test waits it out.
DEADLINE_SECONDS = 60

T = TypeVar("T")


def wait_until(condition: Callable[[], T], what: str,
               seconds: float = DEADLINE_SECONDS) -> T:
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value
