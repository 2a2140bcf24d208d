# SPDX-License-Identifier: GPL-2.0-or-later
"""What each live command costs, on a usual input and on ten times that, beside its peers."""

import json
import math
import resource
import shutil
import subprocess
import threading
import time
from contextlib import contextmanager, ExitStack
from functools import partial
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from bench.cgroup_counting import EVENTS, METRICS, Tasks, config, methods, with_cgroup_tree
from bench.fetching import LINEAR
from bench.measure import TOOLS, await_counters, medians
from bench.report import Report
from bench.scale import CORE_EVENTS, SIMULATED_AGENT, Size
from harness.cgroups import CgroupTree
from harness.client import Values
from harness.host import cpu_ns
from harness.metrics import STATUS, states
from harness.programs import ROOT
from harness.stack import Stack
from harness.summary import write_archive
from harness.wait import wait_until
from oracle.tables import CPUS, PERF, TABLES, complete, perf_environment

TOOL = "pcp-perfevent"
# For the commands that count by themselves, on a described machine.
SIMULATED_TOOL = TOOLS / "simulated_tool"
# The usual sizes.
XEON_CPUS, ALIASES, CGROUPS, HOLDERS = 112, 1700, 300, 3
ROUNDS = 3
INTERVAL = 0.2
SAMPLE = ["-t", INTERVAL]
# As pcp-perfevent(1) gives them.
STATUS_WAIT, COMPARE_WAIT = 0.25, 0.5
UNNOTICED_MS = 200
TOPDOWN = "[bundles]\nos\nipc\n[metrics]\nTopdownL1\nTopdownL2\nTopdownL3 optional\n"
PERF_STAT = [PERF, "stat", "-a", "-e"]


class Cost(NamedTuple):
    tool_ms: float      # of CPU time, with that of the programs that it runs
    agent_ms: float     # with pmcd's
    wall_ms: float      # less the waits that it is asked for


UNMEASURED = Cost(math.nan, math.nan, math.nan)
# By the commands' labels. That of a peer is indented.
Costs = dict[str, Cost]


def _children_ms() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (usage.ru_utime + usage.ru_stime) * 1e3


def _cost(stack: Stack, *command: object, wait: float = 0, rounds: int = ROUNDS,
          env: dict[str, str] | None = None) -> Cost:
    def agent_ms() -> float:
        return (cpu_ns(stack.agent_pid) + cpu_ns(stack.pmcd.pid)) / 1e6

    def trial() -> Cost:
        tool, agent, began = _children_ms(), agent_ms(), time.monotonic()
        done = subprocess.run(list(map(str, command)), env=stack.env | (env or {}), cwd=stack.root,
                              stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        wall_ms = (time.monotonic() - began - wait) * 1e3
        assert done.returncode == 0, f"{command}: {done.stderr}"
        return Cost(_children_ms() - tool, agent_ms() - agent, wall_ms)
    return Cost(*medians([trial() for _ in range(rounds)]))


def _sample_cost(stack: Stack, *words: object) -> Cost:
    return _cost(stack, TOOL, *words, *SAMPLE, wait=INTERVAL)


def _tasks_cost(stack: Stack, *words: object) -> Cost:
    """Of a command that has the agent load another BPF program."""
    cost = _cost(stack, TOOL, *words, *SAMPLE, wait=INTERVAL, rounds=1)
    # The agent would go back to its usual program during a later command.
    stack.reload()
    return cost


def _pmrep_cost(stack: Stack, *metrics: str) -> Cost:
    return _cost(stack, "pmrep", "-s", 2, *SAMPLE, *metrics, wait=INTERVAL, rounds=1)


def _control_costs(stack: Stack) -> Costs:
    return {"status": _cost(stack, TOOL, "status"),
            "  pminfo -f perfevent.status": _cost(stack, "pminfo", "-f", "perfevent.status"),
            "check -n": _cost(stack, SIMULATED_TOOL, "check", "-n"),
            "check": _cost(stack, SIMULATED_TOOL, "check", rounds=1),
            "reload": _cost(stack, TOOL, "reload"),
            "perfalloc true": _cost(stack, "perfalloc", "true", rounds=1)}


def _xeon(cpus: int, text: str, tables: Path = TABLES) -> Stack:
    machine = complete("sapphire-rapids", f"cpus 0-{cpus - 1} sockets=2 threads=2\n")
    stack = Stack(text, machine=machine, software=False, program=SIMULATED_AGENT, env={
        "BENCH_XEON": "1", "PERFEVENT_TABLES": str(tables), "LIBPFM_FORCE_PMU": "none"})
    stack.config_file.with_name("bundles").symlink_to(ROOT / "config/bundles")
    return stack


def _cpus(times: int) -> Costs:
    with _xeon(times * XEON_CPUS, TOPDOWN) as stack:
        wait_until(lambda: "opening" not in states(stack.client).values(), "every event to count")
        return {"topdown": _sample_cost(stack, "topdown"),
                "  pmrep perfevent.metric.total": _pmrep_cost(stack, "perfevent.metric.total"),
                "topdown -C 5": _sample_cost(stack, "topdown", "-C", 5),
                "topdown -C socket1": _sample_cost(stack, "topdown", "-C", "socket1"),
                "topdown --drill": _cost(stack, SIMULATED_TOOL, "topdown", "--drill", "-t", 0.01),
                "summary": _sample_cost(stack, "summary"),
                **_control_costs(stack)}


def _stock_archive(path: Path, cpus: int) -> Path:
    counts: Values = {f"cpu{cpu}": 1 for cpu in range(cpus)}
    return write_archive(path, [(0, {f"hwcounters.{event}.value": counts
                                     for event in CORE_EVENTS})])


def _aliases(times: int) -> Costs:
    size = Size(cpus=32, catalogue=times * ALIASES, configured=times * ALIASES // 20)
    with size.stack() as stack:
        await_counters(stack, size.counters())
        return {"list, without tables": _cost(stack, TOOL, "list"),
                "  perf list": _cost(stack, PERF, "list", rounds=1,
                                     env={"SYSFS_PATH": str(stack.sysfs)}),
                **_control_costs(stack)}


def _archived_cpus(times: int) -> Costs:
    with Size(cpus=32, catalogue=1, configured=0).stack() as stack:
        archive = _stock_archive(stack.root / "stock", times * XEON_CPUS)
        return {"rewrite": _cost(stack, TOOL, "rewrite", archive)}


def _multiply_tables(tables: Path, times: int) -> None:
    """Writes Sapphire Rapids' tables with each event and metric under so many names."""
    model = CPUS["sapphire-rapids"].directories
    shutil.copytree(TABLES / model, tables / model)
    shutil.copy(TABLES / "x86/mapfile.csv", tables / "x86")
    for file in (tables / model).glob("*.json"):
        if isinstance(records := json.loads(file.read_text()), list):
            file.write_text(json.dumps(records + [
                record | {key: f"{record[key]}_{copy}"} for copy in range(1, times)
                for record in records for key in ("EventName", "MetricName") if key in record]))


def _tables(times: int) -> Costs:
    stack = _xeon(8, "[bundles]\nos\n")
    stack.env["PERFEVENT_TABLES"] = str(stack.root / "tables")
    _multiply_tables(stack.root / "tables", times)
    with stack:
        costs = {"list": _cost(stack, TOOL, "list"),
                 "list --json": _cost(stack, TOOL, "list", "--json", rounds=1),
                 "list l3_miss": _cost(stack, TOOL, "list", "l3_miss")}
        # perf's tables are compiled in, so it has only the usual size.
        if times == 1:
            costs["  perf list"] = _cost(stack, PERF, "list", env=perf_environment(
                complete("sapphire-rapids"), CPUS["sapphire-rapids"], stack.root / "perf"))
        return costs


@contextmanager
def _repeated(action: Callable[[], None], seconds: float) -> Iterator[None]:
    def repeat() -> None:
        while not ended.wait(seconds):
            action()

    ended, thread = threading.Event(), threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _wake_all(parent: Path) -> None:
    """A process must run to freeze, so this wakes all of those below a cgroup at once."""
    for state in "10":
        (parent / "cgroup.freeze").write_text(state)


def _rows(tree: CgroupTree, times: int) -> Costs:
    """Each cgroup has one process."""
    names = [f"{times}/counted{number}.service" for number in range(times * CGROUPS)]
    tree.make(*names)
    first, *others = [tree.root / name for name in names]
    text = config(tree, "bpf", len(names), parent=f"{times}/") + (
        f"[cgroups]\nmatch = {tree.instance(f'{times}/counted*')}\nmetrics = busy\n"
        "[metrics]\nbusy = cs / (cs + faults)\nbusy.group = TopdownL1\n")
    with Stack(text, linux=True) as stack, ExitStack() as running:
        # This connects first, since libpcp aborts on a descriptor above 1,023.
        assert stack.client.value(f"{STATUS}.cgroups.method") == "bpf", stack.log
        subject = running.enter_context(Tasks([first]))
        running.enter_context(Tasks(others))
        costs = {"top": _sample_cost(stack, "top"),
                 "top --json": _sample_cost(stack, "top", "--json"),
                 "  pmrep": _pmrep_cost(stack, *METRICS)}
        # For ten times as many, the list is longer than Linux lets one argument be.
        if times == 1:
            costs["  perf stat --for-each-cgroup"] = _cost(
                stack, *PERF_STAT, ",".join(EVENTS), "--for-each-cgroup",
                ",".join(tree.instance(name)[1:] for name in names), "true")
        # Only a process that runs gets a row.
        with _repeated(partial(_wake_all, first.parent), INTERVAL / 2):
            costs["top --processes"] = _tasks_cost(stack, "top", "--processes")
            costs["top --threads"] = _tasks_cost(stack, "top", "--threads")
        costs["  top -b"] = _cost(stack, "top", "-b", "-n", 2, "-d", INTERVAL, wait=INTERVAL,
                                  rounds=1)
        with _repeated(subject.wake, INTERVAL / 20):
            pid = (first / "cgroup.procs").read_text().strip()
            costs["topdown --cgroup"] = _sample_cost(stack, "topdown", "--cgroup", names[0])
            costs["topdown --pid"] = _tasks_cost(stack, "topdown", "--pid", pid)
        costs |= {"summary -b cgroup": _sample_cost(stack, "summary", "-b", "cgroup"),
                  "job": _cost(stack, TOOL, "job", tree.instance(names[0])),
                  "status": _cost(stack, TOOL, "status", wait=STATUS_WAIT),
                  "reload": _cost(stack, TOOL, "reload")}
    return costs


def _compared_events(times: int) -> Costs:
    events = [f"software/config=6,config1={tag},name=ev{tag}/" for tag in range(times)]
    with Stack("\n".join(["[dynamic]", *events, ""])) as stack:
        return {"compare": _cost(stack, TOOL, "compare", wait=times * COMPARE_WAIT, rounds=1),
                "  perf stat": _cost(stack, *PERF_STAT, ",".join(events), "true")}


def _holders(times: int) -> Costs:
    with Stack("[bundles]\nos\n") as stack:
        holders = [stack.spawn(["perfalloc", "-n", "bench"]) for _ in range(times * HOLDERS)]
        wait_until(lambda: stack.run("perfalloc", "-l").stdout.count("\n") == len(holders),
                   "the holders")
        return {"perfalloc -l": _cost(stack, "perfalloc", "-l"),
                "perfalloc -r": _cost(stack, "perfalloc", "-r", "bench", rounds=1)}


@with_cgroup_tree
def commands(report: Report, tree: CgroupTree) -> None:
    if not TABLES.is_dir():
        report.skip("commands", "it needs Linux 6.12's source")
        return
    # Each of the processes takes two pipes.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    inputs: dict[str, Callable[[int], Costs]] = {
        f"{XEON_CPUS} CPUs with topdown level 3": _cpus,
        f"{ALIASES:,} aliases, {ALIASES // 20} of them counted": _aliases,
        "Sapphire Rapids' tables": _tables,
        f"A stock archive of {XEON_CPUS} CPUs": _archived_cpus,
        "1 event": _compared_events,
        f"{HOLDERS} holders": _holders}
    if "bpf" in methods():
        inputs[f"{CGROUPS} cgroups and processes"] = partial(_rows, tree)
    report.table("Commands, ms: usual, and ten times that",
                 ["tool CPU", "agent CPU", "wall", "tool CPU", "agent CPU", "wall", "CPU ratio"])
    slowest = steepest = 0.0
    for title, measure in inputs.items():
        usual, large = measure(1), measure(10)
        report.row(title, [])
        for label, small in usual.items():
            big = large.get(label, UNMEASURED)
            ratio = (big.tool_ms + big.agent_ms) / (small.tool_ms + small.agent_ms)
            report.row(f"  {label}", [*small, *big, ratio])
            if not label.startswith(" "):
                slowest = max(slowest, small.wall_ms)
                steepest = max(steepest, ratio)
    report.at_most("ms for the slowest command on a usual input", slowest, UNNOTICED_MS)
    report.at_most("the steepest growth of a command's CPU time", steepest, LINEAR)
