# SPDX-License-Identifier: GPL-2.0-or-later
"""Holding an agent's counters against their true rates."""

import time
from dataclasses import dataclass
from typing import Any, Mapping

from harness.client import Client, Values
from harness.stack import Stack
from harness.wait import DEADLINE_SECONDS
from lab.rates import Rates

TOLERANCE = 0.02
# A total is served while it awaits its group's turn, for up to 120 ms and two rotations.
LAG_SECONDS = 0.15


def value(event: str) -> str:
    return f"perfevent.hwcounters.{event}.value"


def values(rates: Mapping[str, Rates]) -> dict[str, Rates]:
    return {value(event): truth for event, truth in rates.items()}


@dataclass
class Sample:
    """Values read at some moment between two times."""
    earliest: float
    latest: float
    values: dict[str, Values]


class Meter:
    """Every sample checks that no total has fallen, or risen faster than its true rate allows.

    A step may also make up for what earlier steps lacked, up to LAG_SECONDS of counts.
    """

    def __init__(self, stack: Stack, truth: Mapping[str, Rates]) -> None:
        self.truth = dict(truth)
        self._client: Client = stack.new_client()
        self._risen: dict[tuple[str, Any], tuple[float, float, float]] = {}
        self._span = (0.0, 0.0)
        self._is_stock = stack.stock
        fetch = self._client.context.pmFetch

        # Only the fetch itself is timed, and not the lookups around it.
        def timed_fetch(pmids: Any) -> Any:
            before = time.monotonic()
            result = fetch(pmids)
            self._span = (before, time.monotonic())
            return result
        self._client.context.pmFetch = timed_fetch

    def sample(self) -> Sample:
        found = self._client.fetch_all(list(self.truth))
        sample = Sample(*self._span, found)
        for name, totals in found.items():
            for instance in totals.keys() & self.truth[name].keys():
                self._check_step(name, instance, sample)
        return sample

    def assert_true_rates(self, tolerance: float = TOLERANCE) -> None:
        """Waits for an interval in which exactly the true instances count at their true rates."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        samples: list[Sample] = []
        faults: list[str] = []
        wrong_intervals = 0
        while time.monotonic() < deadline and wrong_intervals < 4:
            last = self.sample()
            if faults := self._wrong_instances(last):
                samples.clear()
            elif first := self._timed_well_against(last, samples, tolerance):
                if not (faults := self._wrong_rates(first, last, tolerance)):
                    return
                wrong_intervals += 1
                samples = [last]
            else:
                faults = ["no interval could be timed well enough"]
                samples.append(last)
            # Stock loses an interval so short that an event had no turn in it.
            time.sleep(0.25 * (len(samples) != 1 or self._is_stock))
        raise AssertionError("\n".join(faults))

    @staticmethod
    def _timed_well_against(last: Sample, samples: list[Sample], tolerance: float) -> Sample | None:
        """Timing may use up half the tolerance, however loaded the host is."""
        for first in samples:
            shortest, longest = last.earliest - first.latest, last.latest - first.earliest
            if longest < shortest * (1 + tolerance):
                return first
        return None

    def _wrong_instances(self, sample: Sample) -> list[str]:
        return [f"{name} has {list(totals)}, not {list(self.truth[name])}"
                for name, totals in sample.values.items() if set(totals) != set(self.truth[name])]

    def _wrong_rates(self, first: Sample, last: Sample, tolerance: float) -> list[str]:
        seconds = (last.earliest + last.latest - first.earliest - first.latest) / 2
        found = [(name, instance, rate,
                  (last.values[name][instance] - first.values[name][instance]) / seconds)
                 for name, rates in self.truth.items() for instance, rate in rates.items()]
        return [f"{name}[{instance}] counts {counted:.5g} a second, not {rate:.5g}"
                for name, instance, rate, counted in found if abs(counted / rate - 1) > tolerance]

    def _check_step(self, name: str, instance: Any, sample: Sample) -> None:
        # A group that missed its turn is made up for later, so a step is timed from the last rise.
        total = sample.values[name][instance]
        before, since, behind = self._risen.setdefault((name, instance),
                                                       (total, sample.earliest - 1, 0))
        rate, seconds = self.truth[name][instance], sample.latest - since + behind
        most = rate * seconds * (1 + TOLERANCE)
        assert 0 <= total - before <= most, (
            f"{name}[{instance}] went from {before} to {total}; it could rise by {most:.0f}")
        if total > before:
            behind = min(max(seconds - (total - before) / rate, 0), LAG_SECONDS)
            self._risen[name, instance] = (total, sample.earliest, behind)


def assert_counts(stack: Stack, rates: Mapping[str, Rates]) -> Meter:
    """The named events of perfevent.hwcounters count at these rates."""
    meter = Meter(stack, values(rates))
    meter.assert_true_rates()
    return meter
