# SPDX-License-Identifier: GPL-2.0-or-later
"""Our agent, the stock one and the floor, with the same events and the requests made of them."""

from contextlib import contextmanager, ExitStack
from typing import Iterator, Sequence

from bench.clients import Clients, Request, shuffled, with_pmlogger
from bench.measure import TOOLS
from harness.host import CPUS
from harness.machine import format_cpus
from harness.metrics import ACTIVE, dutycycle, states, value
from harness.programs import ROOT
from harness.stack import Stack
from harness.wait import wait_until

AGENTS = ["ours", "stock", "floor"]
# Software events by number. The first is in memory; for the second the kernel reads a clock.
KINDS = {"major-faults": 6, "cpu-clock": 0}
# The os bundle's outputs and their events.
OUTPUTS = {"context_switches": "context-switches", "migrations": "cpu-migrations",
           "page_faults": "page-faults", "major_faults": "major-faults"}


def event_names(events: int) -> list[str]:
    """Of so many events in all, those that are not the bundle's."""
    # Of one length, because the stock agent matches names by prefix.
    return [f"soft.ev{number:04}" for number in range(events - len(OUTPUTS))]


def both_metrics(events: Sequence[str]) -> list[str]:
    return [metric(event) for event in events for metric in (value, dutycycle)]


def two_requests(events: Sequence[str]) -> tuple[list[str], list[str]]:
    """As pmlogger and a dashboard ask: 3 values for each counter, and 2 of perfevent.active."""
    return shuffled([ACTIVE, *both_metrics(events)]), [ACTIVE, *map(value, events)]


def new_stack(agent: str, events: int, cpus: list[int] = CPUS, kind: str = "cpu-clock") -> Stack:
    """Counts the os bundle, and events of one kind that differ in a field the kernel ignores."""
    if agent == "floor":
        return Stack(None, program=TOOLS / "floor",
                     options=["-e", events - len(OUTPUTS), "-k", KINDS[kind]])
    terms = {name: f"config={KINDS[kind]:#x},config1={tag:#x}"
             for tag, name in enumerate(event_names(events), start=1)}
    machine = [f"cpus {format_cpus(cpus)}", "[software] type=1"]
    if agent == "stock":
        # It takes no terms, so it is given a described PMU with an alias for each event.
        machine += ["[soft] type=1", "format/event = config:0-7", "format/tag = config1:0-31"]
        machine += [f"events/{name.removeprefix('soft.')} = "
                    + text.replace("config=", "event=").replace("config1=", "tag=")
                    for name, text in terms.items()]
        lines = [*terms, *(f"software.{event}" for event in OUTPUTS.values())]
    else:
        lines = [*(f"software/{text},name={name}/" for name, text in terms.items()),
                 "[bundles]", "os"]
    return Stack("\n".join(["[dynamic]", *lines, ""]), stock=agent == "stock",
                 machine="\n".join(machine))


def _request(singular: list[str], per_cpu: list[str]) -> Request:
    return Request(singular + per_cpu, len(singular) + len(per_cpu) * len(CPUS))


def site_requests(agent: str, events: int) -> tuple[Request, Request]:
    """pmlogger's and a dashboard's. Stock has no bundles: it gives their events, and no totals."""
    names = event_names(events)
    if agent == "stock":
        outputs = [value(f"software.{event.replace('-', '_')}") for event in OUTPUTS.values()]
        singular = [ACTIVE]
    else:
        outputs = [f"perfevent.bundle.os.{output}" for output in OUTPUTS]
        singular = [ACTIVE, "perfevent.bundle.active",
                    *(f"perfevent.bundle.os.total.{output}" for output in OUTPUTS)]
    return (_request(singular, both_metrics(names) + outputs),
            _request([ACTIVE], outputs + [value(name) for name in names]))


def served(stack: Stack, names: list[str]) -> Request:
    """These metrics, with as many values as our agent has once every event counts."""
    # The events of cgroups are offline where no preset matches any.
    wait_until(lambda: set(states(stack.client).values()) - {"refused", "offline"} == {"counting"},
               "every event to count")
    return Request(names, sum(map(len, stack.client.fetch_all(names).values())))


def pmlogconf_request(stack: Stack) -> Request:
    """All that the shipped pmlogconf groups choose to log from our agent."""
    (stack.root / "var/config/pmlogconf").mkdir()
    (stack.root / "var/config/pmlogconf/perfevent").symlink_to(ROOT / "config/pmlogconf")
    stack.run("pmlogconf", "-c", "-h", stack.host, "logger.conf")
    return served(stack, [name for line in (stack.root / "logger.conf").read_text().splitlines()
                          if line.startswith("\tperfevent.")
                          for name in stack.client.names(line.strip())])


@contextmanager
def site(agent: str, events: int, kind: str) -> Iterator[Clients]:
    with new_stack(agent, events, kind=kind) as stack:
        with with_pmlogger(stack, *site_requests(agent, events)) as clients:
            yield clients


@contextmanager
def side_by_side(events: int, kind: str) -> Iterator[list[Clients]]:
    with ExitStack() as running:
        yield [running.enter_context(site(agent, events, kind)) for agent in AGENTS]
