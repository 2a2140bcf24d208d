# SPDX-License-Identifier: GPL-2.0-or-later
"""Short jobs, each in a cgroup of its own, that make a known number of calls: see jobs.c."""

import os
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Callable

from harness import programs
from harness.cgroups import CgroupTree
from harness.host import CPUS
from harness.metrics import STATUS
from harness.programs import BUILD, run
from harness.stack import Stack
from harness.tracefs import WITH_TRACEFS

# For [agent]. Constant switching, or emulation, would have the agent shed events.
NO_SHEDDING = "max_overhead = 100%\n"
_CALLS = "perfevent.cgroup.syscalls_sys_enter_getppid.value"


@cache
def jobs_program() -> Path:
    """Built once and kept, since a guest would take many seconds to compile it."""
    source, program = Path(__file__).with_suffix(".c"), BUILD / "qa/helpers/harness/jobs"
    if not program.exists() or program.stat().st_mtime < source.stat().st_mtime:
        program.parent.mkdir(parents=True, exist_ok=True)
        # Tests run side by side.
        own = program.with_suffix(f".{os.getpid()}")
        run(["cc", "-D_GNU_SOURCE", "-O2", "-o", own, source])
        own.replace(program)
    return program


def assert_jobs_are_exact(start: Callable[..., Stack], tree: CgroupTree, ways: list[str],
                          count: int) -> None:
    """Busy tasks make the same call all the while: one in a counted cgroup, and one outside."""
    tree.make("neighbour")
    config = tree.config(events="syscalls:sys_enter_getppid", extra="linger = 3600s")
    client = start(config, wrapper=WITH_TRACEFS).client
    assert client.value(f"{STATUS}.cgroups.method") == "bpf"
    with ExitStack() as running:
        for cpu in CPUS[0], CPUS[1 % len(CPUS)]:
            neighbour = subprocess.Popen([jobs_program(), "neighbour", str(cpu)])
            running.callback(programs.stop, neighbour)
        (tree.root / "neighbour/cgroup.procs").write_text(str(neighbour.pid))
        for way in ways:
            run([jobs_program(), way, tree.root / way, count, 0], timeout=60 + count)
    counted = client.fetch(_CALLS)
    assert counted.pop(tree.instance("neighbour")) > 0
    made = {tree.instance(f"{way}{job}"): 100 + job % 10 for way in ways for job in range(count)}
    wrong = [f"{job}: {counted.get(job)} for {made.get(job)}" for job in sorted(made | counted)
             if counted.get(job) != made.get(job)]
    # Linux itself skips none; see assert_faults().
    assert len(wrong) <= client.value(f"{STATUS}.cgroups.skipped_switches"), (
        f"{len(wrong)} of {len(made)} jobs are miscounted: {wrong[:10]}")
