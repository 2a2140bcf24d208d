# SPDX-License-Identifier: GPL-2.0-or-later
"""A config with every kind of metric, all fed by cpu-clock, and a check on their values."""

import time
from typing import Any, Callable

import pytest

from harness import metrics
from harness.client import Values
from harness.software_machine import BOTH, MACHINE
from harness.stack import Stack
from harness.wait import wait_until

CONFIG = """
[dynamic]
soft.clock
hv_24x7.PM_PB_CYC chip:0
[half:derived]
soft.clock 0.5
[bundles]
sockets
"""
_MACHINE = MACHINE + """
devices/system/cpu/modalias = cpu:type:power10:feature:
devices/system/cpu/cpu1/topology/physical_package_id = 7
[soft]
events/ev1.scale = 0.25
"""
_BUNDLE = """
[outputs]
time = nanoseconds
[variant right]
model = power10
instance = socket{socket}
time = scale * soft/ev1/
[variant wrong]
time = 1000 * soft/ev1/
"""

CLOCK = metrics.value("soft.clock")
# For each metric: its instances, and the most that one can gain in a nanosecond.
Expected = dict[str, tuple[list[Any], float]]
EXPECTED: Expected = {
    CLOCK: (BOTH, 1.0),
    metrics.value("hv_24x7.PM_PB_CYC_chip_0"): (["cpu0"], 1.0),
    "perfevent.derived.half.value": (BOTH, 0.5),
    "perfevent.bundle.sockets.time": (["socket0", "socket7"], 0.25),
    "perfevent.bundle.sockets.total.time": ([None], 0.5),
}
# cpu-clock and CLOCK_MONOTONIC do not run at quite the same rate.
_MARGIN, _SLACK_NS = 1.01, 5e6
# After a failed read, a total is served for up to this long while the gap awaits its estimate.
_LAG_NS = 150e6


def clock_stack(new_stack: Callable[..., Stack]) -> Stack:
    """A stack with CONFIG, not yet started."""
    stack = new_stack(CONFIG, machine=_MACHINE)
    (bundles := stack.config_file.parent / "bundles").mkdir()
    (bundles / "sockets.conf").write_text(_BUNDLE)
    return stack


class CounterChecker:
    """Compares each fetch with the last. Make a new one when the agent restarts."""

    def __init__(self, stack: Stack, expected: Expected = EXPECTED) -> None:
        self._stack = stack
        self._expected = expected
        self._seen: dict[tuple[str, Any], tuple[float, int, float]] = {}

    def fetch(self) -> dict[str, Values]:
        """Those of the counters that are in the namespace. It raises if the agent has gone."""
        client = self._stack.client
        names = [name for name in client.names() if name in self._expected]
        fetched = client.fetch_all([metrics.ACTIVE, *names])
        return {name: fetched[name] for name in names}

    def check(self) -> bool:
        """Fails if a counter fell or ran ahead. True if all are there and have risen."""
        before = time.monotonic_ns()
        fetched = self.fetch()
        after = time.monotonic_ns()
        risen = set()
        for name, values in fetched.items():
            for instance, value in values.items():
                old, then, behind = self._seen.get((name, instance), (value, before, 0))
                rate, elapsed = self._expected[name][1], after - then + behind
                if not 0 <= value - old <= (elapsed * _MARGIN + _SLACK_NS) * rate:
                    pytest.fail(f"{name}[{instance}] went from {old} to {value}")
                behind = min(max(elapsed - (value - old) / rate, 0), _LAG_NS)
                self._seen[name, instance] = value, before, behind
                if value > old:
                    risen.add((name, instance))
        return risen == {(name, instance) for name, (instances, _) in self._expected.items()
                         for instance in instances}

    def await_counting(self) -> None:
        wait_until(self.check, "every counter to rise")

    def await_recovery(self) -> None:
        """Every counter must rise: at once, or after a reload if a problem is reported."""
        wait_until(lambda: self.check() or metrics.problems(self._stack.client),
                   "every counter to rise, or a problem to be reported")
        if metrics.problems(self._stack.client):
            self._stack.reload()
        self.await_counting()
