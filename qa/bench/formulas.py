# SPDX-License-Identifier: GPL-2.0-or-later
"""What Sapphire Rapids' topdown formulas add to a fetch of their counters, on described CPUs."""

from contextlib import ExitStack
from functools import partial

from bench.clients import Clients, median_costs, shuffled
from bench.report import Report
from bench.scale import SIMULATED_AGENT, reads_per_fetch
from harness.metrics import states
from harness.stack import Stack
from harness.wait import wait_until
from oracle.tables import TABLES, complete

CONFIG = "[metrics]\nTopdownL1\nTopdownL2\nTopdownL3\n"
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
    """One fetches the counters, and the other those with every value, total and threshold."""
    wait_until(lambda: set(states(stack.client).values()) <= {"counting", "multiplexed"},
               "every event to count")
    names = stack.client.names
    counters = [name for name in names("perfevent.formula.event") if name.endswith(".value")]
    formulas = [name for name in names("perfevent.metric") + names("perfevent.formula.threshold")
                if not name.endswith(".active")]
    return [Clients(stack, shuffled(request)).expect(_values(stack, request))
            for request in [counters, counters + formulas]]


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
    added = [(both.cpu_us - alone.cpu_us) / 1e3 for alone, both in zip(costs[::2], costs[1::2])]
    report.table(f"Sapphire Rapids' {count} formulas through level 3",
                 [f"{cpus} CPUs" for cpus in SIZES])
    for first, what in enumerate(["their counters alone", "with the formulas"]):
        report.row(f"{what}: values", [cost.values for cost in costs[first::2]])
        report.row(f"{what}: group reads", reads[first::2])
        report.row(f"{what}: CPU per fetch, ms", [cost.cpu_us / 1e3 for cost in costs[first::2]])
    report.row("added, ms", added)
    report.row("added for each CPU, us", [1e3 * ms / cpus for ms, cpus in zip(added, SIZES)])
    report.at_most(f"ms that formulas add on {SIZES[-1]} CPUs", added[-1], ADDED_MS_MAX)
    report.at_most(f"growth of that from {SIZES[0]} CPUs", added[-1] / added[0], LINEAR)
