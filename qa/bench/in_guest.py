# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in the lab's guest: many CPUs, and a core PMU whose groups have a limit."""

from statistics import median

from bench.agents import both_metrics
from bench.clients import Clients
from bench.fetching import compare
from bench.report import Report
from harness.host import CPUS
from harness.stack import Stack
from harness.wait import wait_until
from lab import hardware

FETCHES = 7


def _reads(client: Clients, values: int) -> float:
    """Of the next fetch that has all its values. A busy host can stall the guest's rotation."""
    def attempt() -> int:
        before = sum(hardware.tally("reads"))
        whole = client.fetch(1).values == values
        return sum(hardware.tally("reads")) - before if whole else 0
    return wait_until(attempt, f"{values} values in a fetch")


def _core_reads(agent: str, events: int) -> list[float]:
    names = [f"ev{number:02}" for number in range(events)]
    lines = [f"RAW:{name} rawcode={0x1b0 + number:#x}" for number, name in enumerate(names)]
    metrics = both_metrics([f"RAW_{name}" for name in names])
    with Stack("\n".join(["[perf]", *lines, ""]), stock=agent == "stock") as stack:
        client = Clients(stack, metrics)
        return [_reads(client, len(metrics) * len(CPUS)) for _ in range(FETCHES)]


def core(report: Report) -> None:
    report.table(f"A core PMU on {len(CPUS)} CPUs, reads per fetch",
                 ["ours", "stock", "ratio", "ours at most"])
    for counters, events in [(4, 4)] if hardware.MACHINE == "skylake-sp" else [(8, 8), (8, 24)]:
        ours, stock = _core_reads("ours", events), median(_core_reads("stock", events))
        report.row(f"{events} events on {counters} general counters",
                   [median(ours), stock, stock / median(ours), max(ours)])
        report.at_most(f"{events} events on {counters} counters, our reads per CPU",
                       median(ours) / len(CPUS), events / counters)


def main() -> None:
    print("An emulated machine: its counts are exact, and its times only compare with each other")
    report = Report()
    core(report)
    compare(report, events=16, kind="cpu-clock", rounds=5, turns=2)
    report.summary()


main()
