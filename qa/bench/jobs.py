# SPDX-License-Identifier: GPL-2.0-or-later
"""What cgroups that come and go cost the agent, and whether pmlogger gets every one."""

import itertools
import time
from contextlib import ExitStack
from functools import partial
from typing import Callable, Iterator, NamedTuple

from bench.cgroup_counting import (EVENTS, METRICS, REQUEST, agent, config, methods,
                                   with_cgroup_tree)
from bench.clients import Clients
from bench.measure import interleave, medians, resident_mb
from bench.report import Report
from harness.cgroups import CgroupTree
from harness.host import cpu_ns
from harness.jobs import jobs_program
from harness.logger import Logger
from harness.programs import run
from harness.stack import Stack

SIZES = [100, 10_000]
MAX_CGROUPS = 16_384
ROUNDS = 7
NEW, NEW_PER_SECOND = 20, 20
SETTLE_SECONDS = 0.3
JOBS_PER_SECOND, LOG_SECONDS = 100, 60


class NewCgroup(NamedTuple):
    """The agent's CPU time, in microseconds."""
    at_once: float
    next_fetch: float


def _new_cgroup_cost(clients: Clients, prefixes: Iterator[str]) -> NewCgroup:
    """The cgroups come one by one, so that the agent cannot share work between them."""
    time.sleep(SETTLE_SECONDS)
    usual_fetch = clients.fetch(1)
    before = cpu_ns(clients.pid)
    run([jobs_program(), "clone", next(prefixes), NEW, NEW_PER_SECOND])
    time.sleep(SETTLE_SECONDS)
    at_once = (cpu_ns(clients.pid) - before) / 1e3
    return NewCgroup(at_once / NEW, clients.fetch(1).cpu_us - usual_fetch.cpu_us)


@with_cgroup_tree
def new_cgroups(report: Report, tree: CgroupTree) -> None:
    if "bpf" not in methods():
        return

    def trial(size: int) -> Callable[[], NewCgroup]:
        tree.make(*(f"{size}/counted{number}" for number in range(size)))
        stack = Stack(config(tree, "bpf", MAX_CGROUPS, parent=f"{size}/"))
        running.enter_context(agent(stack, "bpf", len(EVENTS) * size + 1))
        prefixes = (f"{tree.root}/{size}/counted_new{turn}_" for turn in itertools.count())
        return partial(_new_cgroup_cost, Clients(stack, REQUEST), prefixes)

    with ExitStack() as running:
        few, many = (NewCgroup(*medians(rounds))
                     for rounds in interleave(ROUNDS, [trial(size) for size in SIZES]))
    report.table("Agent CPU for a new cgroup, us, among", [f"{size:,}" for size in SIZES])
    report.row("from its mkdir to after its rmdir", [few.at_once, many.at_once])
    report.row(f"added to the next fetch by {NEW} of them", [few.next_fetch, many.next_fetch])
    report.at_most(f"a new cgroup among {SIZES[1]:,}, as a multiple of one among {SIZES[0]}",
                   many.at_once / few.at_once, 1.25)


@with_cgroup_tree
def jobs(report: Report, tree: CgroupTree) -> None:
    """Every job begins and ends between two of pmlogger's samples. All settings are the default."""
    if "bpf" not in methods():
        return
    count = JOBS_PER_SECOND * (LOG_SECONDS - 2)
    tree.make("counted")
    tree.max_overhead = "0.5%"
    with Stack(config(tree, "bpf")) as stack:
        logger = Logger(stack, ["perfevent.cgroup"], interval=f"{LOG_SECONDS} sec")
        logger.wait_for(METRICS[0], 1)
        cpu, began = cpu_ns(stack.agent_pid), time.monotonic()
        run([jobs_program(), "clone", tree.root / "counted_job", count, JOBS_PER_SECOND],
            timeout=10 * LOG_SECONDS)
        seconds = time.monotonic() - began
        # On a busy machine the jobs take longer, and the last ones are in a later sample.
        time.sleep(-seconds % LOG_SECONDS + 2)
        percent = (cpu_ns(stack.agent_pid) - cpu) / seconds / 1e7
        memory = resident_mb(stack.agent_pid)
        logger.stop()
        logged = {name for sample in logger.samples(METRICS[0])
                  for name, faults in sample.items() if faults}
    report.table(f"{count:,} short jobs, and pmlogger every {LOG_SECONDS} s", ["bpf"])
    report.row("jobs a second", [count / seconds])
    report.row("resident memory, MB", [memory])
    report.at_most("agent CPU, % of one", percent, 1)
    report.at_most("jobs whose page faults are not in the archive", count - len(logged), 0)
