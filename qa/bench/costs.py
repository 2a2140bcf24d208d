# SPDX-License-Identifier: GPL-2.0-or-later
"""What idling and starting cost on this host's kernel."""

import time
from statistics import median

from bench.agents import AGENTS, new_stack, side_by_side, site_requests
from bench.clients import with_pmlogger
from bench.measure import TWO_CPUS, await_counters, resident_mb
from bench.report import Report
from harness.host import CPUS, wakeups

IDLE_SECONDS = 3


def _memory_with_libpfm(agent: str) -> float:
    stack = new_stack(agent, 256)
    stack.write_config("[perf]\nperf::alignment-faults\n" + stack.config_file.read_text())
    with stack, with_pmlogger(stack, *site_requests(agent, 256)):
        return resident_mb(stack.agent_pid)


def idle(report: Report) -> None:
    with side_by_side(256, "cpu-clock") as agents:
        time.sleep(1)
        before = [wakeups(each.pid) for each in agents]
        time.sleep(IDLE_SECONDS)
        woken = [(wakeups(each.pid) - then) / IDLE_SECONDS for each, then in zip(agents, before)]
        memory = [resident_mb(each.pid) for each in agents]
    report.table(f"256 events on {len(CPUS)} CPUs, idle", AGENTS)
    report.row("wake-ups a second", woken)
    report.row("resident memory, MB", memory)
    report.row("with one of libpfm's events too, MB", map(_memory_with_libpfm, AGENTS[:2]))
    report.at_most("wake-ups a second while nobody fetches", woken[0], 0)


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
