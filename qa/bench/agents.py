# SPDX-License-Identifier: GPL-2.0-or-later
"""Our agent, the stock one and the floor, counting distinct events on the software PMU."""

from contextlib import contextmanager, ExitStack
from typing import Iterator, Sequence

from bench.measure import TOOLS, Fetcher
from harness.host import CPUS
from harness.machine import format_cpus
from harness.metrics import dutycycle, value
from harness.stack import Stack

AGENTS = ["ours", "stock", "floor"]
# Software events by number. For the first the kernel reads a clock; the second is in memory.
KINDS = {"cpu-clock": 0, "major-faults": 6}


def event_names(count: int) -> list[str]:
    # Of one length, because the stock agent matches names by prefix.
    return [f"soft.ev{number:04}" for number in range(count)]


def both_metrics(events: Sequence[str]) -> list[str]:
    return [metric(event) for event in events for metric in (value, dutycycle)]


def new_stack(agent: str, events: int, cpus: list[int] = CPUS, kind: str = "cpu-clock") -> Stack:
    """The events are all of one kind. The kernel ignores config1, which keeps them distinct."""
    if agent == "floor":
        return Stack(None, program=TOOLS / "floor", options=["-e", events, "-k", KINDS[kind]])
    names = event_names(events)
    machine = [f"cpus {format_cpus(cpus)}", "[soft] type=1", "format/event = config:0-7",
               "format/tag = config1:0-31"]
    machine += [f"events/{name.removeprefix('soft.')} = event={KINDS[kind]:#x},tag={tag:#x}"
                for tag, name in enumerate(names)]
    return Stack("\n".join(["[dynamic]", *names, ""]), stock=agent == "stock",
                 machine="\n".join(machine))


@contextmanager
def side_by_side(events: int, agents: Sequence[str] = tuple(AGENTS),
                 kind: str = "cpu-clock") -> Iterator[list[Fetcher]]:
    """For each agent, a client of every event's value and dutycycle on every CPU."""
    names = both_metrics(event_names(events))
    with ExitStack() as running:
        yield [Fetcher(running.enter_context(new_stack(agent, events, kind=kind)), names)
               .expect(len(names) * len(CPUS)) for agent in agents]
