# SPDX-License-Identifier: GPL-2.0-or-later
"""What counting by process costs the agent on a machine with many processes, and many new ones."""

import subprocess
import time

from bench.cgroup_counting import EVENTS, METRICS, PROCESSES
from bench.clients import Clients
from bench.measure import TOOLS, resident_mb
from bench.report import Report
from harness.cgroups import why_no_bpf
from harness.host import cpu_ns
from harness.stack import Stack

SLEEPERS, FORKS_PER_SECOND = 20_000, 1000
FETCHES, FETCH_SECONDS = 6, 10


def processes(report: Report) -> None:
    if reason := why_no_bpf():
        report.skip("processes", reason)
        return
    with Stack(PROCESSES) as stack, \
            subprocess.Popen([TOOLS / "forks", str(SLEEPERS), str(FORKS_PER_SECOND)],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as forks:
        assert forks.stdout and forks.stdout.readline()
        cpu, began, memory = cpu_ns(stack.agent_pid), time.monotonic(), []
        clients = Clients(stack, [name.replace(".cgroup.", ".process.") for name in METRICS])
        for _ in range(FETCHES):
            time.sleep(FETCH_SECONDS)
            assert clients.fetch(1).values > len(EVENTS), stack.log
            memory.append(resident_mb(stack.agent_pid))
        seconds = time.monotonic() - began
        percent = (cpu_ns(stack.agent_pid) - cpu) / seconds / 1e7
        rate = int(forks.communicate()[0]) / seconds
    report.table(f"{SLEEPERS:,} processes, {rate:,.0f} forks a second, after",
                 [f"{FETCH_SECONDS * fetch} s" for fetch in range(1, FETCHES + 1)])
    report.row("resident memory, MB", memory)
    report.at_least("forks a second that the machine managed", rate, 0.95 * FORKS_PER_SECOND)
    report.at_most("agent CPU with many processes, % of one", percent, 2)
    report.at_most("its memory at the end, as a multiple of that halfway",
                   memory[-1] / memory[FETCHES // 2 - 1], 1.05)
