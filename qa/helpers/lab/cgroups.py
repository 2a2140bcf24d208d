# SPDX-License-Identifier: GPL-2.0-or-later
"""Cgroups in the guest, with a workload whose CPU time is measured apart from the agent."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from harness.programs import run
from harness.wait import wait_until
from lab.hardware import PARAMETERS, SOFTWARE, Counter

ROOT = Path("/sys/fs/cgroup")
_CPU_CLOCK = 0
_BTF = "/sys/kernel/btf"


def work(cgroup: Path, cpu: int, steps: int = 200) -> float:
    """Keeps one CPU busy from inside the cgroup, and returns for how many seconds.

    The task moves the clock on by 0.1 s at each step. A busy host can stop the guest for tens of
    milliseconds in mid-switch, and the kernel's clock and BPF then give that time to different
    cgroups, so the work must be long beside it.
    """
    script = (f"echo; read -r n; exec >{PARAMETERS}/skip; "
              "while [ $((n -= 1)) -ge 0 ]; do echo 100000000; done")
    directory = os.open(cgroup, os.O_RDONLY)
    try:
        with Counter(SOFTWARE, _CPU_CLOCK, cpu, cgroup=directory) as clock:
            with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, text=True) as shell:
                assert shell.stdout and shell.stdout.readline()
                os.sched_setaffinity(shell.pid, {cpu})
                (cgroup / "cgroup.procs").write_text(str(shell.pid))
                shell.communicate(f"{steps}\n")
            return clock.read()[2][0] / 1e9
    finally:
        os.close(directory)


def _perf_event_hierarchy() -> tuple[int, int]:
    """Its number, which is 0 for v2, and how many cgroups it has, dying ones included."""
    [fields] = [line.split() for line in Path("/proc/cgroups").read_text().splitlines()
                if line.startswith("perf_event")]
    return int(fields[1]), int(fields[2])


@contextmanager
def v1() -> Iterator[Path]:
    """Takes the perf_event controller from v2, which stays mounted, for a hierarchy of its own."""
    root = Path("/run/lab/perf_event")
    root.mkdir(exist_ok=True)
    run(["mount", "-t", "cgroup", "-o", "perf_event", "cgroup", root])
    try:
        yield root
    finally:
        for directory, _, _ in os.walk(root, topdown=False):
            if Path(directory) != root:
                os.rmdir(directory)
        # A hierarchy that is unmounted with a dying cgroup in it keeps its controller.
        wait_until(lambda: _perf_event_hierarchy()[1] == 1, "v1's cgroups to be freed")
        run(["umount", root])
        wait_until(lambda: _perf_event_hierarchy()[0] == 0, "the controller to return to v2")


@contextmanager
def without_btf() -> Iterator[None]:
    """Hides the kernel's types from programs, as if it had been built without them."""
    run(["mount", "-t", "tmpfs", "none", _BTF])
    try:
        yield
    finally:
        run(["umount", _BTF])
