# SPDX-License-Identifier: GPL-2.0-or-later
"""What counting in 100 cgroups costs a fetch, and every context switch."""

from functools import partial

from bench.clients import Clients, median_costs, shuffled
from bench.measure import TOOLS, medians, pinned, resident_mb
from bench.report import Report
from harness.cgroups import CgroupTree, usable_mount
from harness.host import CPUS
from harness.metrics import ACTIVE
from harness.programs import run
from harness.stack import Stack

CGROUPS = 100
EVENTS = ["page-faults", "minor-faults", "major-faults", "context-switches"]
ROUNDS = 7
TRIPS = 10000
PAIRS = {"within one counted cgroup": ("counted0", "counted0"),
         "between two counted cgroups": ("counted0", "counted1"),
         "between two other cgroups": ("other0", "other1")}


def _switch_ns(tree: CgroupTree) -> list[float]:
    with pinned(CPUS[-1]):
        return [float(run([TOOLS / "pingpong", TRIPS, *(tree.root / name for name in pair)]).stdout)
                for pair in PAIRS.values()]


def _measure(report: Report, tree: CgroupTree) -> None:
    config = tree.config("counted*", " ".join(f"software.{event}" for event in EVENTS))
    names = [f"perfevent.cgroup.software.{event.replace('-', '_')}.value" for event in EVENTS]
    # Without duty cycles, which a cgroup does not have until one of its tasks has run.
    logged = shuffled([ACTIVE, *names])
    without, counted = [], []
    for _ in range(ROUNDS):
        without.append(_switch_ns(tree))
        with Stack(config) as stack:
            Clients(stack, names).expect(len(EVENTS) * CGROUPS)
            counted.append(_switch_ns(tree))
    with Stack(config) as stack:
        clients = Clients(stack, logged, names).expect(2 * len(EVENTS) * CGROUPS + 1)
        cost, = median_costs(ROUNDS, [partial(clients.fetch, 50)])
        memory = resident_mb(clients.pid)

    report.table(f"{CGROUPS} cgroups with {len(EVENTS)} events on {len(CPUS)} CPUs", ["ours"])
    report.row("agent CPU per fetch, us", [cost.cpu_us])
    report.row("reads per fetch", [cost.reads])
    report.row("resident memory, MB", [memory])
    report.at_most("reads per cgroup and CPU", cost.reads / CGROUPS / len(CPUS), 1)
    report.table("A context switch, ns", ["no agent", "counting", "added"])
    for label, before, after in zip(PAIRS, medians(without), medians(counted)):
        report.row(label, [before, after, after - before])


def cgroups(report: Report) -> None:
    if not (mount := usable_mount()):
        report.skip("cgroups", "there is no writable cgroup v2 hierarchy with perf_event")
        return
    tree = CgroupTree(mount)
    try:
        tree.make("other0", "other1", *(f"counted{number}" for number in range(CGROUPS)))
        _measure(report, tree)
    finally:
        tree.remove()
