# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fetch costs on this host's kernel, with pmlogger and a second client in turn."""

from contextlib import ExitStack
from functools import partial
from typing import Sequence

from bench.agents import AGENTS, event_names, new_stack, side_by_side, site
from bench.clients import Clients, Cost, median_costs
from bench.measure import TWO_CPUS
from bench.report import Report
from harness.host import CPUS
from harness.metrics import value

ROUNDS = 31
TURNS = 20
NEAR_THE_FLOOR = 1.3
LINEAR = 12
# Milliseconds between fetches, and the turns in a round.
SPACINGS = {0: TURNS, 10: 5, 100: 1}


def _tabulate(report: Report, title: str, costs: Sequence[Cost]) -> None:
    report.table(title, AGENTS)
    report.row("agent CPU per fetch, us", (cost.cpu_us for cost in costs))
    report.row("second client's latency, us", (cost.latency_us for cost in costs))
    report.row("reads of counters per fetch", (cost.reads for cost in costs))
    report.row("stock's CPU over this agent's", (costs[1].cpu_us / cost.cpu_us for cost in costs))


def compare(report: Report, events: int, kind: str, rounds: int, turns: int) -> list[Cost]:
    with side_by_side(events, kind) as agents:
        costs = median_costs(rounds, [partial(each.fetch, turns) for each in agents])
    _tabulate(report, f"{events} events ({kind}), {len(CPUS)} CPUs", costs)
    return costs


def fetch(report: Report) -> None:
    # A group holds 256 events, so 260 take a second read and interrupt on each CPU.
    for events, kind in [(256, "major-faults"), (260, "major-faults"), (256, "cpu-clock"),
                         (16, "major-faults")]:
        ours, _, floor = compare(report, events, kind, ROUNDS, TURNS)
        report.at_most(f"{events} {kind}, our CPU over the floor's",
                       ours.cpu_us / floor.cpu_us, NEAR_THE_FLOOR)


def spacing(report: Report) -> None:
    """A site's fetches are far apart, and find the processor's caches cold."""
    with side_by_side(256, "major-faults") as agents:
        costs = median_costs(21, [partial(each.fetch, turns, 1000 * ms)
                                  for ms, turns in SPACINGS.items() for each in agents])
    report.table("256 major-faults, agent CPU per fetch, us",
                 [*AGENTS, "ours/floor", "stock/ours", "stock/floor"])
    for row, ms in enumerate(SPACINGS):
        ours, stock, floor = (cost.cpu_us for cost in costs[row * len(AGENTS):][:len(AGENTS)])
        report.row(f"{ms} ms apart" if ms else "back to back",
                   [ours, stock, floor, ours / floor, stock / ours, stock / floor])
        report.at_most(f"{ms} ms apart, our CPU over the floor's", ours / floor, NEAR_THE_FLOOR)


def growth(report: Report) -> None:
    agents, sizes = ["ours", "floor"], [256, 2560]
    with ExitStack() as running:
        sites = [running.enter_context(site(agent, events, "major-faults"))
                 for agent in agents for events in sizes]
        costs = median_costs(ROUNDS, [partial(each.fetch, TURNS // 2) for each in sites])
    report.table("Ten times the major-faults, agent CPU per fetch, us",
                 [*(f"{events:,} events" for events in sizes), "ratio"])
    for agent, usual, large in zip(agents, costs[::2], costs[1::2]):
        report.row(agent, [usual.cpu_us, large.cpu_us, large.cpu_us / usual.cpu_us])
    report.at_most("ten times the events, growth in our CPU",
                   costs[1].cpu_us / costs[0].cpu_us, LINEAR)


def single(report: Report) -> None:
    """Two clients, such as pmval, each watch a metric of their own."""
    cases = [("ours", 600), ("ours", 6000), ("stock", 600)]
    requests = [[value(event)] for event in event_names(600)[100:301:200]]
    with ExitStack() as running:
        agents = [Clients(running.enter_context(new_stack(*case, TWO_CPUS)), *requests)
                  .expect(len(requests) * len(TWO_CPUS)) for case in cases]
        # The stock agent gets fewer turns, since it reads everything.
        costs = median_costs(ROUNDS, [partial(each.fetch, 5 if each.stack.stock else 90)
                                      for each in agents])
    report.table("One metric among many events, per fetch",
                 (f"{agent}, {events:,}" for agent, events in cases))
    report.row("agent CPU, us", (cost.cpu_us for cost in costs))
    report.row("reads of counters", (cost.reads for cost in costs))
    report.at_most("one metric, CPU among 6,000 events over that among 600",
                   costs[1].cpu_us / costs[0].cpu_us, 1.1)
