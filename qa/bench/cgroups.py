# SPDX-License-Identifier: GPL-2.0-or-later
"""What counting 1,000 cgroups costs: with BPF, with the kernel's events, and with perf."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from bench.clients import Clients, shuffled
from bench.measure import TOOLS, interleave, medians, pinned, resident_mb
from bench.report import Report
from bench.scale import SIMULATED_AGENT, simulated_calls
from harness import programs
from harness.cgroups import CgroupTree, usable_mount, why_no_bpf
from harness.host import CPUS, cpu_ns, read_calls
from harness.machine import format_cpus
from harness.metrics import ACTIVE, STATUS
from harness.programs import BUILD, run
from harness.stack import Stack
from harness.wait import wait_until

CGROUPS = 1000
BUSY = 100          # of them, which run between any two fetches
LARGE_CPUS = 192
EVENTS = ["page-faults", "minor-faults", "major-faults", "context-switches"]
# Without duty cycles, which a cgroup does not have until one of its tasks has run.
REQUEST = shuffled([ACTIVE, *(f"perfevent.cgroup.software.{event.replace('-', '_')}.value"
                              for event in EVENTS)])
VALUES = len(EVENTS) * CGROUPS + 1
ROUNDS = 4
FETCHES = 40
PERF_INTERVALS, PERF_INTERVAL_MS = 8, 200
TRIPS, TRIES = 1000, 12
CHURN_PER_SECOND, CHURN_SECONDS = 10, 5


class Figures(NamedTuple):
    cpu_us: float
    reads: float
    descriptors: float
    resident_mb: float
    maps_mb: float
    events_mb: float


class Switches(NamedTuple):
    """A virtual CPU's speed changes by the second, so each is set against the first kind."""
    within_ns: float    # one counted cgroup
    counted: float      # between two counted cgroups, as a multiple of that
    others: float       # between two other cgroups, likewise


Trial = tuple[Figures, list[Switches]]


LABELS = ["CPU per fetch, us", "read calls per fetch", "descriptors", "resident memory, MB",
          "kernel memory in BPF maps, MB", "kernel memory in perf_event structs, MB"]


class Tasks:
    """One in each of the busy cgroups. They sleep until they are woken."""

    def __init__(self, tree: CgroupTree, running: ExitStack) -> None:
        self._tasks = [running.enter_context(subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0))
            for _ in range(BUSY)]
        for number, task in enumerate(self._tasks):
            os.sched_setaffinity(task.pid, {CPUS[number % len(CPUS)]})
            self.move(number, tree.root / f"counted{number * CGROUPS // BUSY}")

    def move(self, number: int, cgroup: Path) -> None:
        (cgroup / "cgroup.procs").write_text(str(self._tasks[number].pid))

    def wake(self) -> None:
        for task in self._tasks:
            assert task.stdin and task.stdout
            task.stdin.write(b".")
            task.stdout.read(1)


def _config(tree: CgroupTree, method: str) -> str:
    tree.method = method
    return tree.config("counted*", " ".join(f"software.{event}" for event in EVENTS),
                       extra=f"max_cgroups = {2 * CGROUPS}" if method == "events" else "")


@contextmanager
def _agent(stack: Stack, method: str) -> Iterator[Clients]:
    with stack:
        assert stack.client.value(f"{STATUS}.cgroups.method") == method, stack.log
        yield Clients(stack, REQUEST).expect(VALUES)


def _switches(tree: CgroupTree) -> list[Switches]:
    def switch_ns(one: str, other: str) -> float:
        return float(run([TOOLS / "pingpong", TRIPS, tree.root / one, tree.root / other]).stdout)

    def measure() -> Switches:
        counted = switch_ns("counted0", "counted1")
        within = switch_ns("counted0", "counted0")
        return Switches(within, counted / within, switch_ns("other0", "other1") / within)

    with pinned(CPUS[-1]):
        return [measure() for _ in range(TRIES)]


def _typical(trials: list[Trial]) -> Switches:
    """At the CPU's best speed."""
    tries = [each for _, switches in trials for each in switches]
    return Switches(*medians(tries))._replace(within_ns=min(each.within_ns for each in tries))


def _maps_mb(pid: int) -> float:
    infos = [file.read_text() for file in Path(f"/proc/{pid}/fdinfo").iterdir()]
    # A map can have several descriptors.
    sizes = {found[2]: int(found[1]) for info in infos
             if (found := re.search(r"memlock:\s*(\d+)\nmap_id:\s*(\d+)", info))}
    return sum(sizes.values()) / 1e6


def _perf_event_bytes() -> int:
    """0 if the kernel does not tell."""
    file = Path("/sys/kernel/slab/perf_event/slab_size")
    return int(file.read_text()) if file.exists() else 0


def _figures(pid: int, fetch: Callable[[], int]) -> Figures:
    """Of a process that counts. `fetch` has it read the counts, and says how many times."""
    cpu, reads = cpu_ns(pid), read_calls(pid)
    fetches = fetch()
    cpu, reads = cpu_ns(pid) - cpu, read_calls(pid) - reads
    files = [os.readlink(link) for link in Path(f"/proc/{pid}/fd").iterdir()]
    return Figures(cpu / fetches / 1e3, reads / fetches, len(files), resident_mb(pid),
                   _maps_mb(pid),
                   files.count("anon_inode:[perf_event]") * _perf_event_bytes() / 1e6)


def _fetch(clients: Clients, tasks: Tasks) -> int:
    for _ in range(FETCHES):
        tasks.wake()
        clients.fetch(1)
    return FETCHES


def _ours(tree: CgroupTree, tasks: Tasks, method: str) -> Trial:
    with _agent(Stack(_config(tree, method)), method) as clients:
        # The first time that a cgroup runs, it is announced to the agent.
        _fetch(clients, tasks)
        return _figures(clients.pid, partial(_fetch, clients, tasks)), _switches(tree)


def _perf(tree: CgroupTree, tasks: Tasks, command: list[str]) -> Trial:
    names = ",".join(tree.instance(f"counted{number}")[1:] for number in range(CGROUPS))
    with tempfile.NamedTemporaryFile() as output:
        lines = 0

        def intervals() -> int:
            nonlocal lines
            assert perf.poll() is None, "perf has ended"
            lines += output.read().count(b"\n")
            return lines // (len(EVENTS) * CGROUPS)

        def await_interval() -> None:
            before = intervals()
            wait_until(lambda: intervals() > before, "perf's next interval")

        def watch() -> int:
            first = intervals()
            for _ in range(PERF_INTERVALS):
                tasks.wake()
                await_interval()
            return intervals() - first

        # A group takes one read, as ours does. With BPF, perf takes no groups.
        events = ",".join(EVENTS) if "--bpf-counters" in command else f"{{{','.join(EVENTS)}}}"
        perf = subprocess.Popen([*command, "-a", "-x,", "-I", str(PERF_INTERVAL_MS), "-o",
                                 output.name, "-e", events, "--for-each-cgroup", names])
        try:
            await_interval()
            return _figures(perf.pid, watch), _switches(tree)
        finally:
            programs.stop(perf)


def _perf_with_bpf() -> list[str] | None:
    for perf in "perf", str(BUILD / "oracle/perf"):
        command = [perf, "stat", "--bpf-counters"]
        trial = [*command, "-a", "-e", EVENTS[0], "--for-each-cgroup", "/", "true"]
        if run(trial, check=False).returncode == 0:
            return command
    return None


def _report_switches(report: Report, plain: Switches, counting: dict[str, Switches]) -> None:
    # One scale for all, since a shared host may have been slow in every round of one method.
    best_ns = min(each.within_ns for each in [*counting.values(), plain])
    added = {name: (each.counted - plain.counted) * best_ns for name, each in counting.items()}
    report.table("A context switch, ns", [*counting, "no counting"])
    report.row("within one counted cgroup",
               [each.within_ns for each in [*counting.values(), plain]])
    report.row("added to that between two counted cgroups", added.values())
    report.row("added to that between two other cgroups",
               [(each.others - plain.others) * best_ns for each in counting.values()])
    if "bpf" in added:
        report.at_most("BPF's share of what events add to a switch between cgroups",
                       added["bpf"] / added["events"], 0.7)


def _side_by_side(report: Report, tree: CgroupTree, tasks: Tasks, methods: list[str]) -> None:
    """One at a time, because each would slow the others' switches."""
    trials: dict[str, Callable[[], Trial]] = {
        method: partial(_ours, tree, tasks, method) for method in methods}
    trials["perf"] = partial(_perf, tree, tasks, ["perf", "stat"])
    if command := _perf_with_bpf():
        trials["perf, BPF"] = partial(_perf, tree, tasks, command)
    else:
        report.skip("perf stat --bpf-counters", "neither perf here was built with BPF skeletons")

    def nothing_counts() -> Trial:
        return Figures(*[0] * len(LABELS)), _switches(tree)

    idle, *measured = interleave(ROUNDS, [nothing_counts, *trials.values()])
    results = {name: Figures(*medians([figures for figures, _ in rounds]))
               for name, rounds in zip(trials, measured)}
    report.table(f"{CGROUPS:,} cgroups, {BUSY} busy, {len(EVENTS)} events, {len(CPUS)} CPUs",
                 results)
    for label, *numbers in zip(LABELS, *results.values()):
        if any(numbers):
            report.row(label, numbers)
    if "bpf" in results:
        report.at_least("times less CPU per fetch with BPF",
                        results["events"].cpu_us / results["bpf"].cpu_us, 4)
    _report_switches(report, _typical(idle), dict(zip(trials, map(_typical, measured))))


def _churn_percent(tree: CgroupTree, tasks: Tasks, method: str) -> float:
    """Each new cgroup runs a task and lasts until the next. There is a fetch every second."""
    with _agent(Stack(_config(tree, method)), method) as steady:
        clients = Clients(steady.stack, REQUEST)
        jobs = [tree.root / f"counted_job{number}"
                for number in range(CHURN_PER_SECOND * CHURN_SECONDS)]
        cpu, began = cpu_ns(clients.pid), time.monotonic()
        for number, job in enumerate(jobs):
            job.mkdir()
            tasks.move(0, job)
            tasks.wake()
            if number:
                jobs[number - 1].rmdir()
            if number % CHURN_PER_SECOND == 0:
                clients.fetch(1)
            time.sleep(max(0, began + (number + 1) / CHURN_PER_SECOND - time.monotonic()))
        share = (cpu_ns(clients.pid) - cpu) / 1e9 / (time.monotonic() - began)
        tasks.move(0, tree.root / "counted0")
        jobs[-1].rmdir()
    return 100 * share


def _large_machine(report: Report, tree: CgroupTree) -> None:
    machine = f"include linux\ncpus 0-{LARGE_CPUS - 1} sockets=2 threads=2\n"
    config = _config(tree, "bpf")
    simulated = Stack(config, machine=machine, software=False, program=SIMULATED_AGENT,
                      env={"BENCH_CGROUPS": str(tree.root), "BENCH_CPUS": str(LARGE_CPUS)})
    with _agent(simulated, "bpf") as clients:
        def trial() -> list[float]:
            before = simulated_calls(simulated).flush_ns
            cost = clients.fetch(FETCHES)
            return [cost.cpu_us, (simulated_calls(simulated).flush_ns - before) / FETCHES / 1e3]
        cpu_us, simulation_us = medians([trial() for _ in range(3 * ROUNDS)])
        memory = resident_mb(clients.pid)
        descriptors = simulated.client.value(f"{STATUS}.descriptors.open")
    report.table(f"{CGROUPS:,} cgroups, all busy, {LARGE_CPUS} simulated CPUs", ["bpf"])
    report.row("CPU per fetch, without any interrupt, us", [cpu_us])
    report.row("of that, simulating the BPF program, us", [simulation_us])
    report.row("descriptors of events", [descriptors])
    report.row("resident memory, MB", [memory])
    if why_no_bpf():
        return
    # The maps are made for the CPUs that are present, whether they are online or not.
    online = f"devices/system/cpu/online = {format_cpus(CPUS[:LARGE_CPUS])}"
    with _agent(Stack(config, machine=machine + online), "bpf") as clients:
        report.row("the real program's maps at that size, MB", [_maps_mb(clients.pid)])


def cgroups(report: Report) -> None:
    if not (mount := usable_mount()):
        report.skip("cgroups", "there is no writable cgroup v2 hierarchy with perf_event")
        return
    if reason := why_no_bpf():
        report.skip("cgroups with BPF", reason)
    methods = ["events"] if reason else ["bpf", "events"]
    with ExitStack() as running:
        tree = CgroupTree(mount)
        running.callback(tree.remove)
        tree.make("other0", "other1", *(f"counted{number}" for number in range(CGROUPS)))
        tasks = Tasks(tree, running)
        _side_by_side(report, tree, tasks, methods)
        report.table(f"{CHURN_PER_SECOND} more come and go a second, with one fetch", methods)
        report.row("agent CPU, % of one", [_churn_percent(tree, tasks, each) for each in methods])
        _large_machine(report, tree)
