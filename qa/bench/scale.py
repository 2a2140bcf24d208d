# SPDX-License-Identifier: GPL-2.0-or-later
"""The whole agent on described POWER10 machines, with a simulated kernel that counts its calls."""

import signal
import struct
import time
from contextlib import ExitStack
from functools import partial
from statistics import median
from typing import NamedTuple

from bench.agents import both_metrics, two_requests
from bench.clients import Clients, median_costs
from bench.fetching import LINEAR
from bench.measure import await_counters, interleave, resident_mb
from bench.report import Report
from harness.host import cpu_ns
from harness.metrics import ACTIVE
from harness.programs import BUILD
from harness.stack import Stack
from harness.wait import wait_until

SIMULATED_AGENT = BUILD / "qa/bench/simulated_agent"
ROUNDS = 15
# Starting and reloading are timed less often, and vary more. Quadratic growth would be 100.
ROUGHLY_LINEAR = 15
CORE_EVENTS = [f"cpu.ev{number}" for number in range(12)]


class Size(NamedTuple):
    cpus: int = 192
    chips: int = 4
    catalogue: int = 1500     # hv_24x7 aliases
    configured: int = 15      # of those, each on every chip

    def events(self) -> list[str]:
        return CORE_EVENTS + [f"hv_24x7.PM_{alias}_chip_{chip}"
                              for alias in range(self.configured) for chip in range(self.chips)]

    def counters(self) -> int:
        return len(CORE_EVENTS) * self.cpus + self.configured * self.chips

    def stack(self, call_us: int = 0) -> Stack:
        machine = f"""
            include linux
            include powervm
            cpus 0-{self.cpus - 1} sockets={self.chips} threads=8
            devices/system/cpu/modalias = cpu:type:power10:feature:,0000
            [cpu] type=4
            format/event = config:0-59
            events/ev{{0..{len(CORE_EVENTS) - 1}}} = event=0x10{{}}
            [hv_24x7]
            interface/sockets = {self.chips}
            interface/chipspersocket = 1
            interface/coresperchip = 15
            events/PM_{{0..{self.catalogue - 1}}} = domain=1,offset=0x{{}}0,chip=?,lpar=0x0
        """
        lines = CORE_EVENTS + [f"hv_24x7.PM_{alias}" for alias in range(self.configured)]
        return Stack("\n".join(["[dynamic]", *lines, ""]), machine=machine, software=False,
                     program=SIMULATED_AGENT, env={"BENCH_CALL_US": str(call_us)},
                     patient=False)


LARGEST = Size(cpus=1920, chips=16, configured=1500)
GROWTHS = {
    "CPUs": (Size(cpus=192), Size(cpus=1920)),
    "aliases in sysfs": (Size(cpus=32, catalogue=1500), Size(cpus=32, catalogue=15000)),
    "aliases counted": (Size(32, 16, configured=150), Size(32, 16, configured=1500)),
}


class Figures(NamedTuple):
    counters: float
    opens: float
    reads: float
    start_ms: float
    reload_ms: float
    fetch_us: float
    memory_mb: float
    describe_us: float


LABELS = ["counters", "opens at start-up", "reads per fetch", "start-up CPU, ms", "reload CPU, ms",
          "CPU per fetch, us", "resident memory, MB", "CPU to describe a metric, us"]


class Calls(NamedTuple):
    opens: int
    reads: int
    flush_ns: int


def simulated_calls(stack: Stack) -> Calls:
    file = stack.root / "calls"
    size = file.stat().st_size
    stack.signal_agent(signal.SIGUSR1)
    words = wait_until(lambda: file.read_bytes()[size:], "the counts of calls")
    return Calls(*struct.unpack("QQQ", words))


def _start_ms(stack: Stack, size: Size) -> float:
    stack.restart_agent()
    await_counters(stack, size.counters())
    return cpu_ns(stack.agent_pid) / 1e6


def _reload_ms(stack: Stack) -> float:
    before = cpu_ns(stack.agent_pid)
    stack.reload()
    return (cpu_ns(stack.agent_pid) - before) / 1e6


def reads_per_fetch(clients: Clients) -> float:
    """Of two clients. The kernel's own count has none of the simulated reads."""
    before = simulated_calls(clients.stack).reads
    clients.fetch(1)
    return (simulated_calls(clients.stack).reads - before) / 2


def _measure(sizes: list[Size]) -> list[Figures]:
    with ExitStack() as running:
        stacks = [running.enter_context(size.stack()) for size in sizes]
        starts = interleave(3, [partial(_start_ms, *each) for each in zip(stacks, sizes)])
        opens = [simulated_calls(stack).opens for stack in stacks]
        clients = [Clients(stack, *two_requests(size.events())).expect(3 * size.counters() + 2)
                   for stack, size in zip(stacks, sizes)]
        fetches = median_costs(ROUNDS, [partial(each.fetch, 5) for each in clients])
        describes = median_costs(ROUNDS, [partial(each.describe, 100) for each in clients])
        reads = [reads_per_fetch(each) for each in clients]
        memory = [resident_mb(each.pid) for each in clients]
        reloads = interleave(3, [partial(_reload_ms, stack) for stack in stacks])
    return [Figures(size.counters(), opens[n], reads[n], median(starts[n]), median(reloads[n]),
                    fetches[n].cpu_us, memory[n], describes[n].cpu_us)
            for n, size in enumerate(sizes)]


def scale(report: Report) -> None:
    for what, sizes in GROWTHS.items():
        usual, large = _measure(list(sizes))
        ratios = Figures(*(big / small for small, big in zip(usual, large)))
        report.table(f"Described machine, ten times the {what}", ["usual", "ten times", "ratio"])
        for label, *numbers in zip(LABELS, usual, large, ratios):
            report.row(label, numbers)
        report.at_most(f"ten times the {what}, growth in a fetch", ratios.fetch_us, LINEAR)
        report.at_most(f"ten times the {what}, the steepest other growth",
                       max(ratios._replace(fetch_us=0)), ROUGHLY_LINEAR)
        report.at_most(f"ten times the {what}, growth in describing", ratios.describe_us, 2)
    report.table(f"Described machine, {LARGEST.cpus:,} CPUs and {LARGEST.configured:,} aliases",
                 ["ours"])
    for label, number in zip(LABELS, _measure([LARGEST])[0]):
        report.row(label, [number])


def slow(report: Report) -> None:
    """pmcd keeps its own limits here, so an agent that it dropped would end the section."""
    size = Size(cpus=384, configured=1500)
    stack = size.stack(call_us=1000)
    began = time.monotonic()
    with stack:
        replies = [time.monotonic() - began]
        active = Clients(stack, [ACTIVE])

        def all_are_open() -> bool:
            replies.append(active.fetch(1).longest_us / 1e6)
            return bool(stack.client.value(ACTIVE) == size.counters())
        wait_until(all_are_open, "every counter")
        opened = time.monotonic() - began
        everything = Clients(stack, both_metrics(size.events())).expect(2 * size.counters())
        replies.append(everything.fetch(1).longest_us / 1e6)
    report.table(f"Described machine, {size.counters():,} counters, 1 ms a call", ["seconds"])
    report.row("until the first reply", replies[:1])
    report.row("until all count", [opened])
    report.row("the longest reply meanwhile", [max(replies[1:-1])])
    report.row("a fetch of everything", replies[-1:])
    report.at_most("seconds for the longest reply, with slow calls", max(replies), 5)
