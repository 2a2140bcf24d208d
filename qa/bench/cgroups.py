# SPDX-License-Identifier: GPL-2.0-or-later
"""What a fetch of 1,000 cgroups costs: with BPF, with the kernel's events, and with perf."""

import os
import re
from functools import partial
from pathlib import Path
from statistics import median
from typing import Callable, NamedTuple

import pytest

from bench.cgroup_counting import (EVENTS, PERF_BPF, PERF_EVENTS, Tasks, agent, config, methods,
                                   perf_stat, with_cgroup_tree)
from bench.clients import Clients
from bench.measure import interleave, medians, pinned, resident_mb
from bench.report import Report
from bench.scale import SIMULATED_AGENT, simulated_calls
from harness.cgroups import CgroupTree, why_no_bpf
from harness.host import CPUS, cpu_ns, read_calls
from harness.machine import format_cpus
from harness.metrics import STATUS
from harness.stack import Stack
from releases.builds import RELEASES, Build, build_release

CGROUPS = 1000
BUSY = 100          # of them, which run between any two fetches
LARGE_CPUS = 192
VALUES = len(EVENTS) * CGROUPS + 1
ROUNDS = 4
AGENT_FETCHES = 400
FETCHES = 40
PERF_INTERVALS = 8
NAMES = [f"counted{number}" for number in range(CGROUPS)]


class Figures(NamedTuple):
    cpu_us: float
    reads: float
    descriptors: float
    resident_mb: float
    maps_mb: float
    events_mb: float


LABELS = ["CPU per fetch, us", "read calls per fetch", "descriptors", "resident memory, MB",
          "kernel memory in BPF maps, MB", "kernel memory in perf_event structs, MB"]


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


def _ours(tree: CgroupTree, tasks: Tasks, method: str) -> Figures:
    with agent(Stack(config(tree, method, CGROUPS)), method, VALUES) as clients:
        # A cgroup's first run may cost more than its later ones.
        _fetch(clients, tasks)
        return _figures(clients.pid, partial(_fetch, clients, tasks))


def _perf(tree: CgroupTree, tasks: Tasks, command: list[str]) -> Figures:
    with perf_stat(command, tree, NAMES) as perf:
        def watch() -> int:
            first = perf.intervals()
            for _ in range(PERF_INTERVALS):
                tasks.wake()
                perf.await_interval()
            return perf.intervals() - first

        return _figures(perf.pid, watch)


def _side_by_side(report: Report, tree: CgroupTree, tasks: Tasks) -> None:
    trials: dict[str, Callable[[], Figures]] = {
        method: partial(_ours, tree, tasks, method) for method in methods()}
    trials["perf"] = partial(_perf, tree, tasks, PERF_EVENTS)
    if "bpf" in trials:
        trials["perf, BPF"] = partial(_perf, tree, tasks, PERF_BPF)
    results = {name: Figures(*medians(rounds))
               for name, rounds in zip(trials, interleave(ROUNDS, list(trials.values())))}
    report.table(f"{CGROUPS:,} cgroups, {BUSY} busy, {len(EVENTS)} events, {len(CPUS)} CPUs",
                 results)
    for label, *numbers in zip(LABELS, *results.values()):
        if any(numbers):
            report.row(label, numbers)
    if "bpf" in results:
        report.at_least("times less CPU per fetch with BPF",
                        results["events"].cpu_us / results["bpf"].cpu_us, 4)


def _beside_release(report: Report, tree: CgroupTree, tasks: Tasks, release: Build) -> None:
    """Both run at once, so that their turns can be short and close together."""
    def fetch_us(clients: Clients) -> float:
        tasks.wake()
        return clients.fetch(1).cpu_us

    text = config(tree, "bpf", CGROUPS)
    with pinned(CPUS[0]), agent(Stack(text), "bpf", VALUES) as ours, \
            agent(Stack(text, program=release.programs / "pmdaperfevent",
                        pmns=release.source / "pmda/pmns"), "bpf", VALUES) as released:
        pairs = list(zip(*interleave(AGENT_FETCHES,
                                     [partial(fetch_us, ours), partial(fetch_us, released)])))
    report.table("The same with BPF, beside the last release", ["ours", RELEASES[-1][:7]])
    report.row("CPU per fetch, us", medians(pairs))
    # Two copies of one agent differ by up to a twentieth.
    report.at_most("CPU per fetch, as a multiple of the release's",
                   median(new / old for new, old in pairs), 1.05)


def _large_machine(report: Report, tree: CgroupTree) -> None:
    machine = f"include linux\ncpus 0-{LARGE_CPUS - 1} sockets=2 threads=2\n"
    text = config(tree, "bpf", CGROUPS)
    simulated = Stack(text, machine=machine, software=False, program=SIMULATED_AGENT,
                      env={"BENCH_CGROUPS": str(tree.root), "BENCH_CPUS": str(LARGE_CPUS)})
    with agent(simulated, "bpf", VALUES) as clients:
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
    with agent(Stack(text, machine=machine + online), "bpf", VALUES) as clients:
        report.row("the real program's maps at that size, MB", [_maps_mb(clients.pid)])


@with_cgroup_tree
def cgroups(report: Report, tree: CgroupTree) -> None:
    tree.make(*NAMES)
    with Tasks([tree.root / name for name in NAMES[::CGROUPS // BUSY]]) as tasks:
        _side_by_side(report, tree, tasks)
        if not why_no_bpf():
            try:
                _beside_release(report, tree, tasks, build_release(RELEASES[-1], "-O2"))
            except pytest.skip.Exception as reason:
                report.skip("the last release", str(reason))
        _large_machine(report, tree)
