# SPDX-License-Identifier: GPL-2.0-or-later
"""What the agent asks of the kernel, as strace sees it: Stack(config, **TRACED)."""

import re
from typing import Any, Callable

from harness.stack import Stack

TRACED: dict[str, Any] = {
    "wrapper": ["strace", "-o", "log/strace", "-y", "-v", "-X", "raw", "-e", "raw=ioctl",
                "-e", "trace=perf_event_open,read,ioctl,openat"],
    "env": {"ASAN_OPTIONS": "detect_leaks=0"},   # the leak checker needs ptrace itself
}

_OPEN = re.compile(r"perf_event_open\(\{(.*)\}, -?\d+[^,]*, (-?\d+), (-?\d+)[^=]*= (-?\d+)")
_READ = re.compile(r"^read\((\d+)<anon_inode:\[perf_event\]>", re.MULTILINE)


def text(stack: Stack) -> str:
    return (stack.root / "log/strace").read_text()


def opens(stack: Stack) -> list[dict[str, int]]:
    """Each perf_event_open: the attribute's fields, and cpu, leader and fd."""
    return [{key: int(number, 0) for key, number in re.findall(r"(\w+)=(0x\w+|\d+)", attribute)}
            | {"cpu": int(cpu), "leader": int(leader), "fd": int(fd)}
            for attribute, cpu, leader, fd in _OPEN.findall(text(stack))]


def calls_during(stack: Stack, action: Callable[[], object]) -> str:
    seen = len(text(stack))
    action()
    return text(stack)[seen:]


def cpus_read(stack: Stack, action: Callable[[], object]) -> list[int]:
    """The CPU of each counter read that the action causes, sorted."""
    reads = _READ.findall(calls_during(stack, action))
    cpu_of = {call["fd"]: call["cpu"] for call in opens(stack)}
    return sorted(cpu_of[int(fd)] for fd in reads)
