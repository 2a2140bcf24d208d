# SPDX-License-Identifier: GPL-2.0-or-later
"""What fetches, idling and starting cost on this host's kernel."""

import time
from contextlib import ExitStack
from functools import partial
from statistics import median

from bench.agents import AGENTS, KINDS, both_metrics, event_names, new_stack, side_by_side
from bench.measure import Cost, Fetcher, await_counters, median_costs, resident_mb, wakeups
from bench.report import Report
from harness.host import CPUS
from harness.metrics import value

ROUNDS = 31
FETCHES = 60
IDLE_SECONDS = 3
# Thousands of events on every CPU of a large host would pass the usual limit on open files.
TWO_CPUS = CPUS[:2]


def compare(report: Report, events: int, kind: str, rounds: int, fetches: int) -> list[Cost]:
    with side_by_side(events, kind=kind) as fetchers:
        costs = median_costs(rounds, [partial(each.fetch, fetches) for each in fetchers])
    report.table(f"{events} {kind} events on {len(CPUS)} CPUs, per fetch", AGENTS)
    report.row("agent CPU, us", (cost.cpu_us for cost in costs))
    report.row("client's latency, us", (cost.latency_us for cost in costs))
    report.row("reads of counters", (cost.reads for cost in costs))
    return costs


def fetch(report: Report) -> None:
    for kind in KINDS:
        ours, stock, floor = compare(report, 256, kind, ROUNDS, FETCHES)
        report.at_least(f"256 {kind}, stock's CPU over ours", stock.cpu_us / ours.cpu_us, 20)
        report.at_most(f"256 {kind}, our CPU over the floor's", ours.cpu_us / floor.cpu_us, 1.3)
        report.at_least(f"256 {kind}, stock's latency over ours",
                        stock.latency_us / ours.latency_us, 7)
        ours, stock, _ = compare(report, 16, kind, ROUNDS, 3 * FETCHES)
        report.at_least(f"16 {kind}, stock's CPU over ours", stock.cpu_us / ours.cpu_us, 3)


def single(report: Report) -> None:
    cases = [("ours", 600), ("ours", 6000), ("stock", 600)]
    names = [value(event_names(600)[300])]
    with ExitStack() as running:
        fetchers = [Fetcher(running.enter_context(new_stack(*case, TWO_CPUS)), names)
                    .expect(len(TWO_CPUS)) for case in cases]
        # The stock agent's turns are short, since it reads everything.
        costs = median_costs(ROUNDS, [partial(each.fetch, 10 if each.stack.stock else 3 * FETCHES)
                                      for each in fetchers])
    report.table("One metric among many events, per fetch",
                 (f"{agent}, {events:,}" for agent, events in cases))
    report.row("agent CPU, us", (cost.cpu_us for cost in costs))
    report.row("reads of counters", (cost.reads for cost in costs))
    report.at_most("one metric, CPU among 6,000 events over that among 600",
                   costs[1].cpu_us / costs[0].cpu_us, 1.1)


def _memory_with_libpfm(agent: str) -> float:
    stack = new_stack(agent, 256)
    stack.write_config("[perf]\nperf::alignment-faults\n" + stack.config_file.read_text())
    with stack:
        Fetcher(stack, both_metrics(event_names(256))).expect(512 * len(CPUS)).fetch(FETCHES)
        return resident_mb(stack.agent_pid)


def idle(report: Report) -> None:
    with side_by_side(256) as fetchers:
        for each in fetchers:
            each.fetch(FETCHES)
        time.sleep(1)
        before = [wakeups(each.pid) for each in fetchers]
        time.sleep(IDLE_SECONDS)
        woken = [(wakeups(each.pid) - then) / IDLE_SECONDS for each, then in zip(fetchers, before)]
        memory = [resident_mb(each.pid) for each in fetchers]
    report.table(f"256 events on {len(CPUS)} CPUs, idle", AGENTS)
    report.row("wake-ups a second", woken)
    report.row("resident memory, MB", memory)
    report.row("with one of libpfm's events too, MB", map(_memory_with_libpfm, AGENTS[:2]))
    report.at_most("wake-ups a second while nobody fetches", woken[0], 0)
    report.at_most("our resident memory over stock's", memory[0] / memory[1], 1)


def _seconds_to_start(events: int) -> float:
    stack = new_stack("ours", events, TWO_CPUS)
    began = time.monotonic()
    with stack:
        await_counters(stack, events * len(TWO_CPUS))
        return time.monotonic() - began


def start(report: Report) -> None:
    sizes = [600, 6000]
    seconds = [median(_seconds_to_start(events) for _ in range(3)) for events in sizes]
    report.table(f"Start-up on {len(TWO_CPUS)} CPUs", (f"{events:,} events" for events in sizes))
    report.row("from starting pmcd until all count, s", seconds)
    report.at_most("seconds to start with 6,000 events", seconds[1], 3)
