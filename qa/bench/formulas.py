# SPDX-License-Identifier: GPL-2.0-or-later
"""What Sapphire Rapids' topdown formulas add to a fetch of their counters, on described CPUs."""

from contextlib import ExitStack
from functools import partial
from itertools import accumulate

from bench.clients import Clients, median_costs, shuffled
from bench.report import Report
from bench.scale import SIMULATED_AGENT, reads_per_fetch
from harness.metrics import states
from harness.stack import Stack
from harness.wait import wait_until
from oracle.tables import TABLES, complete

CONFIG = "[metrics]\nTopdownL1\nTopdownL2\nTopdownL3\n"
REQUESTS = {"their counters alone": "perfevent.formula.event",
            "with values and totals": "perfevent.metric",
            "and thresholds": "perfevent.formula.threshold"}
# tma_pmm_bound is refused, as the machine has no persistent memory.
SETTLED = {"counting", "multiplexed", "refused"}
SIZES = [24, 48, 96, 192]
ROUNDS = 60
ADDED_MS_MAX = 2
# As elsewhere, a fifth more than in proportion still counts as linear.
LINEAR = 1.2 * SIZES[-1] / SIZES[0]


def _stack(cpus: int) -> Stack:
    machine = complete("sapphire-rapids", f"cpus 0-{cpus - 1} sockets=2 threads=2\n")
    return Stack(CONFIG, machine=machine, software=False, program=SIMULATED_AGENT, env={
        "BENCH_XEON": "1", "PERFEVENT_TABLES": str(TABLES), "LIBPFM_FORCE_PMU": "none"})


def _values(stack: Stack, names: list[str]) -> int:
    client = stack.client
    return sum(len(client.instances(name)) if client.desc(name).indom else 1 for name in names)


def _clients(stack: Stack) -> list[Clients]:
    """One for each of REQUESTS, which also fetches what the one before it does."""
    wait_until(lambda: set(states(stack.client).values()) <= SETTLED,
               "every event to count")
    parts = [[name for name in stack.client.names(root) if not name.endswith(("active", "cycle"))]
             for root in REQUESTS.values()]
    return [Clients(stack, shuffled(request)).expect(_values(stack, request))
            for request in accumulate(parts)]


def formulas(report: Report) -> None:
    if not TABLES.is_dir():
        report.skip("formulas", "it needs Linux 6.12's source")
        return
    with ExitStack() as running:
        stacks = [running.enter_context(_stack(cpus)) for cpus in SIZES]
        clients = [each for stack in stacks for each in _clients(stack)]
        costs = median_costs(ROUNDS, [partial(each.fetch, 2) for each in clients])
        # That is for two clients in turn.
        reads = [2 * reads_per_fetch(each) for each in clients]
        count = stacks[0].client.value("perfevent.metric.active")
    step = len(REQUESTS)
    report.table(f"Sapphire Rapids' {count} formulas through level 3",
                 [f"{cpus} CPUs" for cpus in SIZES])
    added = []
    for first, what in enumerate(REQUESTS):
        report.row(f"{what}: values", [cost.values for cost in costs[first::step]])
        report.row(f"{what}: group reads", reads[first::step])
        report.row(f"{what}: CPU per fetch, ms", [cost.cpu_us / 1e3 for cost in costs[first::step]])
        added.append([(cost.cpu_us - alone.cpu_us) / 1e3
                      for alone, cost in zip(costs[::step], costs[first::step])])
    report.row("added by the formulas, ms", added[1])
    report.row("added with the thresholds, ms", added[2])
    report.at_most(f"ms that formulas add on {SIZES[-1]} CPUs", added[1][-1], ADDED_MS_MAX)
    report.at_most(f"growth of that from {SIZES[0]} CPUs", added[1][-1] / added[1][0], LINEAR)
