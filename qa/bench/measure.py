# SPDX-License-Identifier: GPL-2.0-or-later
"""What an agent has spent, as the kernel sees it, and rounds that even out a noisy host."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Sequence, TypeVar

from harness.host import CPUS, process_status
from harness.metrics import ACTIVE
from harness.programs import BUILD, ROOT
from harness.stack import Stack
from harness.wait import wait_until

# The agent may be from another build than the benchmark's own programs.
TOOLS = ROOT / os.environ.get("BENCH_BUILD", BUILD) / "qa/bench"
# Thousands of events on every CPU of a large host would pass the usual limit on open files.
TWO_CPUS = CPUS[:2]

T = TypeVar("T")


def resident_mb(pid: int) -> float:
    return int(process_status(pid)["VmRSS"][0]) * 1024 / 1e6


def cpu_and_memory(*command: str | Path) -> list[float]:
    """Seconds of CPU time, and the MB that were resident at most."""
    # A child inherits its parent's peak, so a small program is the parent.
    done = subprocess.run(["time", "-f", "%U %S %M", *command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.split()[-3:])
    return [user + system, kilobytes * 1024 / 1e6]


@contextmanager
def pinned(cpu: int) -> Iterator[None]:
    """Whatever is started meanwhile stays on this CPU."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def interleave(rounds: int, trials: Sequence[Callable[[], T]]) -> list[list[T]]:
    """Each trial's results. They take turns, and each round starts with a different one."""
    results: list[list[T]] = [[] for _ in trials]
    for first in range(rounds):
        for turn in range(len(trials)):
            index = (first + turn) % len(trials)
            results[index].append(trials[index]())
    return results


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    """Of each figure, over the rounds."""
    return [median(figures) for figures in zip(*rounds)]


def await_counters(stack: Stack, count: int) -> None:
    wait_until(lambda: bool(stack.client.value(ACTIVE) == count), f"{count} counters")
