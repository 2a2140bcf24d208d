# SPDX-License-Identifier: GPL-2.0-or-later
"""What counting by cgroup adds to a context switch: by each method, and by perf's BPF mode."""

import subprocess
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain
from statistics import quantiles
from typing import Callable, ContextManager, Iterator, NamedTuple

from bench.cgroup_counting import (EVENTS, PERF_BPF, PROCESSES, agent, config, methods, perf_stat,
                                   with_cgroup_tree)
from bench.measure import TOOLS, interleave, pinned
from bench.report import Report
from harness.cgroups import CgroupTree
from harness.host import CPUS
from harness.stack import Stack

NAMES = [f"counted{number}" for number in range(100)]
ROUNDS, TRIES = 20, 8
NOTHING, NO_CGROUPS, PERF = "nothing", "no cgroups", "perf, BPF"


class Switches(NamedTuple):
    """Nanoseconds, as pingpong prints them."""
    no_switch: float
    within: float       # one counted cgroup
    between: float      # two counted cgroups
    others: float       # between two cgroups that are not counted


@contextmanager
def _pingpong(tree: CgroupTree, one: str, other: str) -> Iterator[Callable[[], list[float]]]:
    """The same processes serve every round, since their layout in memory affects their speed."""
    def times() -> list[float]:
        assert process.stdout
        print(file=process.stdin, flush=True)
        return list(map(float, process.stdout.readline().split()))

    with pinned(CPUS[-1]):
        process = subprocess.Popen([TOOLS / "pingpong", tree.root / one, tree.root / other],
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    try:
        yield times
    finally:
        process.communicate()


def _ways_of_counting(tree: CgroupTree) -> dict[str, Callable[[], ContextManager[object]]]:
    def ours(method: str, more: str = "") -> ContextManager[object]:
        return agent(Stack(config(tree, method) + more), method, len(EVENTS) * len(NAMES) + 1)

    ways: dict[str, Callable[[], ContextManager[object]]] = {
        method: partial(ours, method) for method in methods()}
    if "bpf" in ways:
        ways["processes"] = partial(ours, "bpf", PROCESSES)
        ways["threads"] = partial(ours, "bpf", f"{PROCESSES}threads = yes\n")
        ways[PERF] = partial(perf_stat, PERF_BPF, tree, NAMES)
    ways[NO_CGROUPS] = partial(Stack, "\n".join(["[dynamic]", *EVENTS, ""]))
    ways[NOTHING] = nullcontext
    return ways


def _undisturbed(tries: list[Switches]) -> Switches:
    """In multiples of no_switch, since a virtual CPU's speed changes by the second.

    The multiples hold only for small changes, so the slower half of the tries is left out. Other
    users' counters can only add to a switch, so of the rest the lower quartile is taken.
    """
    faster = sorted(tries)[:len(tries) // 2]
    multiples = [[ns / each.no_switch for ns in each] for each in faster]
    return Switches(*(quantiles(column)[0] for column in zip(*multiples)))


@with_cgroup_tree
def switches(report: Report, tree: CgroupTree) -> None:
    def trial(way: Callable[[], ContextManager[object]]) -> list[Switches]:
        with way():
            return [Switches._make([*counted(), others()[-1]]) for _ in range(TRIES)]

    tree.make("other0", "other1", *NAMES)
    ways = _ways_of_counting(tree)
    with _pingpong(tree, *NAMES[:2]) as counted, _pingpong(tree, "other0", "other1") as others:
        # One at a time, because each would slow the others' switches.
        results = interleave(ROUNDS, [partial(trial, way) for way in ways.values()])
    tries = {name: list(chain(*rounds)) for name, rounds in zip(ways, results)}
    ns = quantiles(each.no_switch for each in tries[NOTHING])[0]
    bare = _undisturbed(tries.pop(NOTHING))
    added = {name: Switches(*(ns * (slow - fast) for slow, fast in zip(_undisturbed(each), bare)))
             for name, each in tries.items()}
    report.table(f"ns added to a switch of {bare.between * ns:,.0f}, {len(EVENTS)} events", added)
    report.row("within a counted cgroup", [round(each.within) for each in added.values()])
    report.row("between two counted cgroups", [round(each.between) for each in added.values()])
    report.row("between two other cgroups", [round(each.others) for each in added.values()])
    if "bpf" in added:
        perf = added[PERF].between
        report.at_most("between cgroups, as a share of what perf adds there",
                       added["bpf"].between / perf, 0.5)
        report.at_most("within a cgroup, as a share of the same", added["bpf"].within / perf, 0.25)
        for name in "processes", "threads":
            report.at_most(f"any switch, with {name} too, as a share of the same",
                           max(added[name]) / perf, 0.6)
