# SPDX-License-Identifier: GPL-2.0-or-later
"""What an agent spends on a client's requests, as the kernel and the client see it."""

import os
import re
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, NamedTuple, Sequence, TypeVar

from harness.host import process_status
from harness.metrics import ACTIVE
from harness.programs import BUILD
from harness.stack import Stack
from harness.wait import wait_until

TOOLS = BUILD / "qa/bench"

# libpcp reads a request's header and its body apart.
_READS_PER_REQUEST = 2

T = TypeVar("T")


def _schedstat(pid: int, column: int) -> int:
    return sum(int(file.read_text().split()[column])
               for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def cpu_ns(pid: int) -> int:
    return _schedstat(pid, 0)


def wakeups(pid: int) -> int:
    return _schedstat(pid, 2)


def read_calls(pid: int) -> int:
    return int(re.findall(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[0])


def resident_mb(pid: int) -> float:
    return int(process_status(pid)["VmRSS"][0]) * 1024 / 1e6


class Cost(NamedTuple):
    """Of one request."""
    cpu_us: float
    latency_us: float
    longest_us: float
    reads: float
    values: float


class Fetcher:
    """A C client that stays connected to a stack, so that connecting is in no figure."""

    def __init__(self, stack: Stack, names: Sequence[str], instance: str | None = None) -> None:
        self.stack = stack
        self.pid = stack.agent_pid
        with tempfile.NamedTemporaryFile("w", dir=stack.root, delete=False) as file:
            file.writelines(f"{name}\n" for name in names)
        self._client = stack.spawn(
            [TOOLS / "client", stack.host, file.name, *([instance] if instance else [])],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._values: int | None = None

    def expect(self, values: int) -> "Fetcher":
        """Waits for so many values in a fetch. From then on, any other number is an error."""
        wait_until(lambda: self.fetch(1).values == values, f"{values} values in a fetch")
        self._values = values
        return self

    def fetch(self, count: int, period_us: int = 0) -> Cost:
        cost = self._ask("fetch", count, period_us)
        assert self._values in (None, cost.values), f"{cost.values} values, not {self._values}"
        return cost

    def describe(self, count: int) -> Cost:
        return self._ask("describe", count, 0)

    def _ask(self, verb: str, count: int, period_us: int) -> Cost:
        assert self._client.stdout
        cpu, reads = cpu_ns(self.pid), read_calls(self.pid)
        print(verb, count, period_us, file=self._client.stdin, flush=True)
        reply = self._client.stdout.readline().split()
        assert reply, f"the client ended\n{self.stack.log}"
        latency, longest, values = map(int, reply)
        return Cost((cpu_ns(self.pid) - cpu) / count / 1e3, latency / 1e3, longest / 1e3,
                    (read_calls(self.pid) - reads) / count - _READS_PER_REQUEST, values)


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


def median_costs(rounds: int, trials: Sequence[Callable[[], Cost]]) -> list[Cost]:
    return [Cost(*medians(costs)) for costs in interleave(rounds, trials)]
