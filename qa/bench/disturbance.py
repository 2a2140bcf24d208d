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

from bench.agents import event_names, new_stack, two_requests
from bench.clients import Clients
from bench.measure import TOOLS, interleave, medians, pinned
from bench.report import Report
from harness import programs
from harness.host import CPUS
from harness.wait import wait_until

EVENTS = 256
ROUNDS = 9
PERIOD_MS = 10
FETCHES = 30
SPIN_MS = FETCHES * PERIOD_MS
AGENT_CPU, LOOP_CPU = CPUS[0], CPUS[-1]


class Disturbance(NamedTuple):
    fetches: float
    interrupts: float
    preemptions: float
    lost_us: float


def _interrupts() -> int:
    counts = re.findall(r":([\d ]+) Function call interrupts", Path("/proc/interrupts").read_text())
    return int(counts[0].split()[CPUS.index(LOOP_CPU)])


def _beside_a_loop(work: Callable[[], float]) -> Disturbance:
    """The work lasts as long as the loop, and returns its number of fetches."""
    before = _interrupts()
    with subprocess.Popen([TOOLS / "spin", str(SPIN_MS)], stdout=subprocess.PIPE,
                          preexec_fn=lambda: os.sched_setaffinity(0, {LOOP_CPU})) as loop:
        fetches = work()
        lost_ns, preemptions = map(int, loop.communicate()[0].split())
    return Disturbance(fetches, _interrupts() - before, preemptions, lost_ns / 1e3)


def _sleep() -> float:
    time.sleep(SPIN_MS / 1e3)
    return 0


def _fetch(clients: Clients) -> float:
    clients.fetch(FETCHES // 2, PERIOD_MS * 1000)
    return FETCHES


def _perf_stat(grouped: bool) -> Disturbance:
    events = ",".join(f"software/config=0,config1={tag}/" for tag in range(EVENTS))
    with tempfile.NamedTemporaryFile() as output:
        def intervals() -> float:
            return Path(output.name).read_bytes().count(b"software/") / EVENTS

        def watch() -> float:
            before = intervals()
            _sleep()
            return intervals() - before

        perf = subprocess.Popen(["perf", "stat", "-a", "-x,", "-I", str(PERIOD_MS), "-o",
                                 output.name, "-e", f"{{{events}}}" if grouped else events])
        try:
            wait_until(intervals, "perf's first interval")
            return _beside_a_loop(watch)
        finally:
            programs.stop(perf)


def disturbance(report: Report) -> None:
    if AGENT_CPU == LOOP_CPU:
        report.skip("disturbance", "it needs two CPUs")
        return
    names = event_names(EVENTS)
    requests = two_requests(names)
    with pinned(AGENT_CPU), new_stack("ours", EVENTS) as our_stack, \
            new_stack("stock", EVENTS) as stock_stack:
        ours, stock = (Clients(stack, *requests).expect(3 * len(names) * len(CPUS) + 2)
                       for stack in (our_stack, stock_stack))
        one_cpu = Clients(our_stack, *requests, instance=f"cpu{AGENT_CPU}")
        one_cpu.expect(3 * len(names) + 2)
        trials = {
            "nobody fetches": partial(_beside_a_loop, _sleep),
            "ours": partial(_beside_a_loop, partial(_fetch, ours)),
            f"ours, asked for cpu{AGENT_CPU} only":
                partial(_beside_a_loop, partial(_fetch, one_cpu)),
            "stock": partial(_beside_a_loop, partial(_fetch, stock)),
            "perf stat -I": partial(_perf_stat, grouped=False),
            "perf stat -I, one group": partial(_perf_stat, grouped=True),
        }
        results = [Disturbance(*medians(each))
                   for each in interleave(ROUNDS, list(trials.values()))]
    report.table(f"A busy loop on cpu{LOOP_CPU}, {EVENTS} events every {PERIOD_MS} ms",
                 ["fetches/s", "time lost, %", "us/fetch", "IPIs/fetch", "preemptions"])
    baseline = results[0]
    for label, result in zip(trials, results):
        added = [result.lost_us - baseline.lost_us, result.interrupts - baseline.interrupts,
                 result.preemptions - baseline.preemptions]
        report.row(label, [result.fetches * 1e3 / SPIN_MS, result.lost_us / SPIN_MS / 10,
                           *(amount / result.fetches for amount in added if result.fetches)])
