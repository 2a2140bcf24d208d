# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups in the guest, with a workload whose CPU time is measured apart from the agent."""

import os
from pathlib import Path

from harness.programs import run
from lab.hardware import SOFTWARE, Counter

ROOT = Path("/sys/fs/cgroup")
_CPU_CLOCK = 0


def work(cgroup: Path, cpu: int, rounds: int = 6000) -> float:
    """Keeps one CPU busy from inside the cgroup, and returns for how many seconds."""
    script = 'echo $$ >"$0/cgroup.procs"; n=$1; while [ $((n -= 1)) -gt 0 ]; do :; done'
    directory = os.open(cgroup, os.O_RDONLY)
    try:
        with Counter(SOFTWARE, _CPU_CLOCK, cpu, cgroup=directory) as clock:
            run(["taskset", "-c", cpu, "sh", "-c", script, cgroup, rounds])
            return clock.read()[2][0] / 1e9
    finally:
        os.close(directory)
