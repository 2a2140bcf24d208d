# SPDX-License-Identifier: GPL-2.0-or-later
"""What the sections on cgroups share: the agent and perf at the same work, and tasks to count."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import IO, Callable, Iterator, Sequence

from bench.clients import Clients, shuffled
from bench.measure import TOOLS
from bench.report import Report
from harness import programs
from harness.cgroups import CgroupTree, usable_mount, why_no_bpf
from harness.host import CPUS
from harness.metrics import ACTIVE, STATUS
from harness.stack import Stack
from harness.wait import wait_until

EVENTS = ["page-faults", "minor-faults", "major-faults", "context-switches"]
METRICS = [f"perfevent.cgroup.software.{event.replace('-', '_')}.value" for event in EVENTS]
# Without duty cycles, which a cgroup does not have until one of its tasks has run.
REQUEST = shuffled([ACTIVE, *METRICS])
PROCESSES = f"[processes]\nevents = {' '.join(f'software.{event}' for event in EVENTS)}\n"
PERF_EVENTS = [str(TOOLS / "peer/perf"), "stat"]
PERF_BPF = [*PERF_EVENTS, "--bpf-counters"]
PERF_INTERVAL_MS = 200


def with_cgroup_tree(section: Callable[[Report, CgroupTree], None]) -> Callable[[Report], None]:
    """Gives a section a cgroup to make others in, or skips it."""
    @wraps(section)
    def wrapped(report: Report) -> None:
        if not (mount := usable_mount()):
            report.skip(section.__name__, "there is no writable cgroup v2 with perf_event")
            return
        if reason := why_no_bpf():
            report.skip(f"{section.__name__} with BPF", reason)
        tree = CgroupTree(mount)
        try:
            section(report, tree)
        finally:
            tree.remove()
    return wrapped


def methods() -> list[str]:
    return ["events"] if why_no_bpf() else ["bpf", "events"]


def config(tree: CgroupTree, method: str, max_cgroups: int | None = None, parent: str = "") -> str:
    """Counts the tree's cgroups whose names begin with "counted"."""
    tree.method = method
    return tree.config(f"{parent}counted*", " ".join(f"software.{event}" for event in EVENTS),
                       extra=f"max_cgroups = {max_cgroups}" if max_cgroups else "")


@contextmanager
def agent(stack: Stack, method: str, values: int) -> Iterator[Clients]:
    with stack:
        assert stack.client.value(f"{STATUS}.cgroups.method") == method, stack.log
        yield Clients(stack, REQUEST).expect(values)


class Perf:
    def __init__(self, process: "subprocess.Popen[bytes]", output: IO[bytes], values: int) -> None:
        self.pid = process.pid
        self._process, self._output = process, output
        self._lines, self._lines_per_interval = 0, values

    def intervals(self) -> int:
        assert self._process.poll() is None, "perf has ended"
        self._lines += self._output.read().count(b"\n")
        return self._lines // self._lines_per_interval

    def await_interval(self) -> None:
        before = self.intervals()
        wait_until(lambda: self.intervals() > before, "perf's next interval")


@contextmanager
def perf_stat(command: list[str], tree: CgroupTree, names: Sequence[str],
              events: str = ",".join(EVENTS)) -> Iterator[Perf]:
    # A group takes one read, as ours does. With BPF, perf reads each event apart in any case.
    if command != PERF_BPF:
        events = f"{{{events}}}"
    cgroups = ",".join(tree.instance(name)[1:] for name in names)
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen([*command, "-a", "-x,", "-I", str(PERF_INTERVAL_MS), "-o",
                                    output.name, "-e", events, "--for-each-cgroup", cgroups])
        try:
            perf = Perf(process, output, len(events.split(",")) * len(names))
            perf.await_interval()
            yield perf
        finally:
            programs.stop(process)


class Tasks:
    """One in each of the cgroups. They sleep until they are woken."""

    def __init__(self, cgroups: Sequence[Path]) -> None:
        self._tasks = [subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        bufsize=0) for _ in cgroups]
        for number, (task, cgroup) in enumerate(zip(self._tasks, cgroups)):
            os.sched_setaffinity(task.pid, {CPUS[number % len(CPUS)]})
            (cgroup / "cgroup.procs").write_text(str(task.pid))

    def __enter__(self) -> "Tasks":
        return self

    def __exit__(self, *_: object) -> None:
        for task in self._tasks:
            task.communicate()

    def wake(self) -> None:
        for task in self._tasks:
            assert task.stdin and task.stdout
            task.stdin.write(b".")
            task.stdout.read(1)
