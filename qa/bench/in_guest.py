"""Runs in the lab's guest: many CPUs, and a core PMU whose groups have a limit."""

from bench.agents import both_metrics
from bench.costs import compare
from bench.measure import Fetcher
from bench.report import Report
from harness.host import CPUS
from harness.stack import Stack
from lab import hardware

AGENTS = ["ours", "stock"]


def _reads(fetcher: Fetcher) -> float:
    before = sum(hardware.tally("reads"))
    fetcher.fetch(1)
    return sum(hardware.tally("reads")) - before


def _core_reads(agent: str, events: int) -> float:
    names = [f"ev{number:02}" for number in range(events)]
    lines = [f"RAW:{name} rawcode={0x1b0 + number:#x}" for number, name in enumerate(names)]
    metrics = both_metrics([f"RAW_{name}" for name in names])
    with Stack("\n".join(["[perf]", *lines, ""]), stock=agent == "stock") as stack:
        return _reads(Fetcher(stack, metrics).expect(len(metrics) * len(CPUS)))


def core(report: Report) -> None:
    report.table(f"A core PMU on {len(CPUS)} CPUs, reads per fetch", [*AGENTS, "ratio"])
    for counters, events in [(8, 8), (8, 24), (4, 24)]:
        hardware.set_parameter("counters", counters)
        ours, stock = (_core_reads(agent, events) for agent in AGENTS)
        report.row(f"{events} events on {counters} general counters", [ours, stock, stock / ours])
        report.at_most("our reads per CPU", ours / len(CPUS), events / counters)


def main() -> None:
    print("An emulated machine: its counts are exact, and its times only compare with each other")
    report = Report()
    core(report)
    compare(report, events=16, rounds=5, fetches=3)
    report.summary()


main()
