# SPDX-License-Identifier: GPL-2.0-or-later
"""What perf stat counts in the guest, over an exactly known amount of work."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Callable, Iterable, Iterator

from lab import hardware
from lab.rates import Rates
from oracle.tables import PERF


@dataclass
class Result:
    """By event and CPU, in the alias's unit if it has one, and scaled if multiplexed."""
    counts: dict[str, Rates] = field(default_factory=dict)
    work: float = 0

    def rates(self) -> dict[str, Rates]:
        """For each second of work, as rates.py has them."""
        return {event: {cpu: count / self.work for cpu, count in by_cpu.items()}
                for event, by_cpu in self.counts.items()}


@contextmanager
def stat(events: Iterable[str], load: int = 100) -> Iterator[Result]:
    """Counts while the block runs. Nothing counts as perf starts and stops: the load is then 0."""
    result = Result()
    hardware.set_parameter("load", 0)
    with subprocess.Popen(["perf", "stat", "-aA", "-x;", "--no-merge", "-e", ",".join(events),
                           "sh", "-c", "echo; read _; :"], text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as perf:
        assert perf.stdout and perf.stdout.readline(), perf.communicate()[1]
        before = hardware.work()
        hardware.set_parameter("load", load)
        yield result
        hardware.set_parameter("load", 0)
        result.work = hardware.work() - before
        report = perf.communicate("\n")[1]
    hardware.set_parameter("load", 100)
    for line in report.splitlines():
        if line.startswith("CPU"):
            cpu, count, _, event = line.split(";")[:4]
            if not count.startswith("<not"):
                result.counts.setdefault(event, {})[cpu.lower()] = float(count)


def metrics(groups: Iterable[str], work: Callable[[], None]) -> dict[str, float]:
    """The percentages that the perf of the tables' own Linux prints for the whole machine."""
    with subprocess.Popen([str(PERF), "stat", "-a", "-j", "--metric-no-threshold", "-M",
                           ",".join(groups), "sh", "-c", "echo; read _; :"], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as perf:
        assert perf.stdout and perf.stdout.readline(), perf.communicate()[1]
        work()
        report = perf.communicate("\n")[1]
    return {name: float(number) for number, name in
            re.findall(r'"metric-value" : "([^"]+)", "metric-unit" : "% +(\w+)"', report)}
