# SPDX-License-Identifier: GPL-2.0-or-later
"""What cgroups that come and go cost the agent, and whether pmlogger gets every one."""

import subprocess
import time
from contextlib import ExitStack

from bench.cgroup_counting import (EVENTS, METRICS, REQUEST, agent, config, methods,
                                   with_cgroup_tree)
from bench.clients import Clients
from bench.measure import resident_mb
from bench.report import Report
from harness.cgroups import CgroupTree
from harness.host import cpu_ns
from harness.jobs import jobs_program
from harness.logger import Logger
from harness.programs import run
from harness.stack import Stack

SIZES = [100, 10_000]
MAX_CGROUPS = 16_384
NEW, NEW_SECONDS = 3000, 10
JOBS_PER_SECOND, LOG_SECONDS = 100, 60


@with_cgroup_tree
def new_cgroups(report: Report, tree: CgroupTree) -> None:
    """The two agents run at once, so that a change in the host's speed affects both."""
    if "bpf" not in methods():
        return

    def start(size: int) -> Clients:
        tree.make(*(f"{size}/counted{number}" for number in range(size)))
        stack = Stack(config(tree, "bpf", MAX_CGROUPS, parent=f"{size}/"))
        running.enter_context(agent(stack, "bpf", len(EVENTS) * size + 1))
        return Clients(stack, REQUEST)

    def cpu_us(count: int) -> list[float]:
        """Of a period with so many jobs for each agent, a save of its totals, and a fetch."""
        before = [cpu_ns(each.pid) for each in agents]
        jobs = [subprocess.Popen([jobs_program(), "clone", f"{tree.root}/{size}/counted_new",
                                  str(count), str(NEW // NEW_SECONDS)]) for size in SIZES]
        time.sleep(NEW_SECONDS)
        assert not any([each.wait() for each in jobs])
        for each in agents:
            each.fetch(1)
        return [(cpu_ns(each.pid) - earlier) / 1e3 for each, earlier in zip(agents, before)]

    with ExitStack() as running:
        agents = [start(size) for size in SIZES]
        # The first save is of every cgroup.
        cpu_us(0)
        quiet, busy = cpu_us(0), cpu_us(NEW)
    few, many = [(with_jobs - without) / NEW for without, with_jobs in zip(quiet, busy)]
    report.table("Agent CPU, us, among so many cgroups", [f"{size:,}" for size in SIZES])
    report.row(f"{NEW_SECONDS} s and a fetch, with no new one", quiet)
    report.row(f"added by each of {NEW:,} that come and go", [few, many])
    report.at_most(f"a new cgroup among {SIZES[1]:,}, as a multiple of one among {SIZES[0]}",
                   many / few, 1.25)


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
