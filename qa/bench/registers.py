# SPDX-License-Identifier: GPL-2.0-or-later
"""What Linux's own drivers do to the PMU at a switch, on the lab's simulated registers."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.cgroup_counting import PERF_BPF, perf_stat
from bench.measure import TOOLS, pinned
from bench.report import Report
from harness.cgroups import CgroupTree, why_no_bpf
from harness.metrics import STATUS
from harness.programs import BUILD, ROOT
from harness.stack import Stack
from lab import cgroups, guest, hardware

_LEVEL_1 = ["retiring", "bad-spec", "fe-bound", "be-bound"]
_LEVEL_2 = ["heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"]
# Each bundle's events, as perf is given them.
BUNDLES = {"ipc": "instructions,cycles",
           "topdown": f"{{slots,{','.join(f'topdown-{name}' for name in _LEVEL_1 + _LEVEL_2)}}}"}
MACHINES = {"zen4": ["ipc"], "sapphire-rapids": ["ipc", "topdown"]}
TALLIES = {"register_reads": "register reads", "register_writes": "register writes",
           "restarts": "restarts of the PMU"}
NAMES = ["one", "other"]
CPU = 1
# For each line of its input, pingpong makes so many switches to and from each of its partners.
SWITCHES = 2 * 15 * 13

# By way of counting: the tallies for a switch within a cgroup, then for one between cgroups.
Results = dict[str, list[list[float]]]


def _tallies(tree: CgroupTree, one: str, other: str) -> list[int]:
    """For one line of input. Starting and ending are left out."""
    def now() -> list[int]:
        assert pingpong.stdout
        print(file=pingpong.stdin, flush=True)
        pingpong.stdout.readline()
        return [hardware.tally(name)[CPU] for name in TALLIES]

    with pinned(CPU):
        pingpong = subprocess.Popen([TOOLS / "pingpong", tree.root / one, tree.root / other],
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    with pinned(0), pingpong:
        before = now()
        return [after - earlier for earlier, after in zip(before, now())]


def _per_switch(tree: CgroupTree) -> list[list[float]]:
    within = [total / 2 for total in _tallies(tree, "one", "one")]
    between = [total - half for total, half in zip(_tallies(tree, *NAMES), within)]
    return [[round(total / SWITCHES, 1) for total in each] for each in (within, between)]


def _measure(tree: CgroupTree, bundle: str) -> Results:
    results = {}
    for tree.method in "bpf", "events":
        with Stack(f"[bundles]\n{bundle}\n{tree.config(events=bundle)}") as stack:
            assert stack.client.value(f"{STATUS}.cgroups.method") == tree.method, stack.log
            results[tree.method] = _per_switch(tree)
    with perf_stat(PERF_BPF, tree, NAMES, BUNDLES[bundle]):
        results["perf, BPF"] = _per_switch(tree)
    return results


def _in_guest() -> None:
    hardware.stop_watchdog()
    tree = CgroupTree(str(cgroups.ROOT))
    tree.make(*NAMES)
    results = {bundle: _measure(tree, bundle) for bundle in MACHINES[str(hardware.MACHINE)]}
    Path(guest.RESULTS, "registers.json").write_text(json.dumps(results))


def _from_guest(files: Path, machine: str) -> dict[str, Results]:
    command = ["env", f"PERFEVENT_BUILD={BUILD}", f"BENCH_BUILD={TOOLS.parents[1]}",
               f"PYTHONPATH={ROOT}/qa/helpers:{ROOT}/qa", sys.executable, "-m", __name__]
    with tempfile.TemporaryDirectory() as directory:
        assert guest.run(files, command, Path(directory), machine) == 0, f"{machine} failed"
        results: dict[str, Results] = json.loads(Path(directory, "registers.json").read_text())
    return results


def registers(report: Report) -> None:
    try:
        if reason := why_no_bpf():
            raise guest.NoGuest(reason)
        files = guest.prepare_x86(TOOLS.parents[1])
    except guest.NoGuest as error:
        report.skip("registers", str(error))
        return
    for machine in MACHINES:
        for bundle, results in _from_guest(files, machine).items():
            report.table(f"A switch between cgroups: {bundle} on {machine}", results)
            for row, label in enumerate(TALLIES.values()):
                report.row(label, [between[row] for _, between in results.values()])
            report.row("reads and writes at one within a cgroup",
                       [reads + writes for (reads, writes, _), _ in results.values()])
            _, (_, _, restarts) = results["bpf"]
            report.at_most(f"restarts for {bundle} on {machine}", round(restarts),
                           1 if bundle == "topdown" else 0)


if __name__ == "__main__":
    _in_guest()
