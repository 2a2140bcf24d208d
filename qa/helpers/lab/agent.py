# SPDX-License-Identifier: GPL-2.0-or-later
"""Configs for the lab's core PMU, and what the agent says of its own work."""

from dataclasses import dataclass
from typing import Iterable

from harness.stack import Stack
from harness.wait import wait_until
from lab import hardware, rates


def general(count: int) -> list[int]:
    """Codes of events that can use any general counter, and no fixed one."""
    return list(range(0xb1, 0xb1 + count))


def raw_config(codes: Iterable[int]) -> str:
    """A config that the stock agent understands too."""
    return "[perf]\n" + "".join(f"RAW:e{code:x} rawcode={code:#x}\n" for code in codes)


def raw_rates(codes: Iterable[int], cpus: Iterable[int] = hardware.CPUS) -> dict[str, rates.Rates]:
    return {f"RAW_e{code:x}": rates.core(code, cpus) for code in codes}


@dataclass
class Group:
    size: int
    members: str
    enabled: int
    running: int


def groups(stack: Stack, place: str = "") -> dict[str, Group]:
    """The groups whose names start with place, such as "cpu/cpu1/"."""
    columns = stack.client.fetch_all(
        [f"perfevent.group.{field}" for field in ("size", "members", "enabled", "running")])
    sizes, *_ = columns.values()
    return {name: Group(*(column.get(name, 0) for column in columns.values()))
            for name in sizes if str(name).startswith(place)}


def group_sizes(stack: Stack, place: str) -> list[int]:
    return sorted(group.size for group in groups(stack, place).values())


def states(stack: Stack) -> dict[str, str]:
    return stack.client.fetch("perfevent.status.event.state")


def reason(stack: Stack, event: str) -> str:
    return str(stack.client.fetch("perfevent.status.event.reason")[event])


def await_state(stack: Stack, event: str, state: str) -> None:
    wait_until(lambda: states(stack)[event] == state, f"{event} to be {state}")


def reads_per_fetch(stack: Stack, names: list[str]) -> list[int]:
    """By CPU, as the kernel saw them."""
    before = hardware.tally("reads")
    stack.client.fetch_all(names)
    return [now - then for now, then in zip(hardware.tally("reads"), before)]
