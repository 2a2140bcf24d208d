# SPDX-License-Identifier: GPL-2.0-or-later
"""What 100 fetches a second do to a busy loop on another CPU."""

import os
import re
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Callable, NamedTuple

from bench.agents import both_metrics, event_names, side_by_side
from bench.measure import TOOLS, Fetcher, interleave, medians, pinned
from bench.report import Report
from harness import programs
from harness.host import CPUS
from harness.wait import wait_until

EVENTS = 256
ROUNDS = 9
PERIOD_MS = 10
FETCHES = 30
SPIN_MS = FETCHES * PERIOD_MS
HOME, BUSY = CPUS[0], CPUS[-1]


class Harm(NamedTuple):
    fetches: float
    interrupts: float
    preemptions: float
    lost_us: float


def _interrupts() -> int:
    counts = re.findall(r":([\d ]+) Function call interrupts", Path("/proc/interrupts").read_text())
    return int(counts[0].split()[CPUS.index(BUSY)])


def _beside_a_loop(work: Callable[[], float]) -> Harm:
    """The work lasts as long as the loop, and returns its number of fetches."""
    before = _interrupts()
    with subprocess.Popen([TOOLS / "spin", str(SPIN_MS)], stdout=subprocess.PIPE,
                          preexec_fn=lambda: os.sched_setaffinity(0, {BUSY})) as loop:
        fetches = work()
        lost_ns, preemptions = map(int, loop.communicate()[0].split())
    return Harm(fetches, _interrupts() - before, preemptions, lost_ns / 1e3)


def _rest() -> float:
    time.sleep(SPIN_MS / 1e3)
    return 0


def _fetch(fetcher: Fetcher) -> float:
    fetcher.fetch(FETCHES, PERIOD_MS * 1000)
    return FETCHES


def _perf_stat(grouped: bool) -> Harm:
    events = ",".join(f"software/config=0,config1={tag}/" for tag in range(EVENTS))
    with tempfile.NamedTemporaryFile() as output:
        def intervals() -> float:
            return Path(output.name).read_bytes().count(b"software/") / EVENTS

        def watch() -> float:
            before = intervals()
            _rest()
            return intervals() - before

        perf = subprocess.Popen(["perf", "stat", "-a", "-x,", "-I", str(PERIOD_MS), "-o",
                                 output.name, "-e", f"{{{events}}}" if grouped else events])
        try:
            wait_until(intervals, "perf's first interval")
            return _beside_a_loop(watch)
        finally:
            programs.stop(perf)


def disturbance(report: Report) -> None:
    if HOME == BUSY:
        report.skip("disturbance", "it needs two CPUs")
        return
    names = both_metrics(event_names(EVENTS))
    with pinned(HOME), side_by_side(EVENTS, ["ours", "stock"]) as (ours, stock):
        narrow = Fetcher(ours.stack, names, f"cpu{HOME}").expect(len(names))
        trials = {
            "nobody fetches": partial(_beside_a_loop, _rest),
            "ours": partial(_beside_a_loop, partial(_fetch, ours)),
            f"ours, asked for cpu{HOME} only": partial(_beside_a_loop, partial(_fetch, narrow)),
            "stock": partial(_beside_a_loop, partial(_fetch, stock)),
            "perf stat -I": partial(_perf_stat, grouped=False),
            "perf stat -I, one group": partial(_perf_stat, grouped=True),
        }
        harms = [Harm(*medians(each)) for each in interleave(ROUNDS, list(trials.values()))]
    report.table(f"A busy loop on cpu{BUSY}, {EVENTS} events every {PERIOD_MS} ms",
                 ["fetches/s", "time lost, %", "us/fetch", "IPIs/fetch", "preemptions"])
    rest = harms[0]
    for label, harm in zip(trials, harms):
        added = [harm.lost_us - rest.lost_us, harm.interrupts - rest.interrupts,
                 harm.preemptions - rest.preemptions]
        report.row(label, [harm.fetches * 1e3 / SPIN_MS, harm.lost_us / SPIN_MS / 10,
                           *(amount / harm.fetches for amount in added if harm.fetches)])
