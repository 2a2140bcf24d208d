# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs programs on a described machine, with scripted_kernel.c in place of perf events."""

import os
import re
import tempfile
from functools import cache
from pathlib import Path
from typing import Callable

from harness.client import Values
from harness.machine import MACHINES
from harness.programs import run
from harness.stack import Stack

# By an event's type and config: what it counts on CPU 0. CPU n counts n + 1 times as much.
Counts = dict[tuple[int, int], int]

ROUND_SECONDS = 1000

ALL_MACHINES = sorted(file.stem for file in MACHINES.glob("*.machine"))


@cache
def _built() -> "tempfile.TemporaryDirectory[str]":
    directory = tempfile.TemporaryDirectory(prefix="perfevent-qa.")
    run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", f"{directory.name}/kernel.so",
         Path(__file__).with_name("scripted_kernel.c")])
    return directory


def preloading() -> dict[str, str]:
    """The variables under which every event opens."""
    return {"LD_PRELOAD": f"{_built().name}/kernel.so",
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def describe(machine: str, changes: str = "") -> str:
    return f"{(MACHINES / f'{machine}.machine').read_text()}[/]\n{changes}"


def scripted_stack(new_stack: Callable[..., Stack], config: str, description: str,
                   counts: Counts) -> Stack:
    """A stack, not yet started, whose kernel knows only the given events."""
    stack = new_stack(config, machine=description, software=False)
    script = stack.root / "counts"
    script.write_text("".join(f"{kind} {code} {count}\n" for (kind, code), count in counts.items()))
    variables = preloading() | {"SCRIPTED_COUNTS": str(script),
                                "SCRIPTED_START": str(stack.root / "started")}
    stack.wrapper = ["env", *(f"{name}={value}" for name, value in variables.items())]
    return stack


def steady_stack(new_stack: Callable[..., Stack], config: str, description: str,
                 rates: dict[str, int]) -> Stack:
    """A stack, not yet started, whose events count all the time. The others stay at zero.

    The rates are those of CPU 0 in a microsecond, by the events' names as under [dynamic].
    """
    stack = scripted_stack(new_stack, "\n".join(["[dynamic]", *rates, ""]), description, {})
    report = stack.run("pcp-perfevent", "check", "-nv", stack.config_file).stdout
    by_line = dict(enumerate(rates.values(), start=2))
    (stack.root / "counts").write_text("".join(
        f"{kind} {code} {by_line[int(line)]}\n"
        for line, kind, code in re.findall(r" line=(\d+) .* type=(\d+) config=(\w+)", report)))
    (stack.root / "started").touch()
    stack.write_config(config)
    stack.wrapper.append("SCRIPTED_STEADY=1")
    return stack


def seeded_stack(new_stack: Callable[..., Stack], config: str, description: str,
                 env: dict[str, str]) -> Stack:
    """A stack, not yet started, on which every event opens, and counts only in pass_round()."""
    stack = new_stack(config, machine=description, software=False, env=env)
    variables = preloading() | {"SCRIPTED_ROUNDS": str(stack.root / "rounds")}
    stack.wrapper = ["env", *(f"{name}={value}" for name, value in variables.items())]
    return stack


def pass_round(stack: Stack) -> int:
    """Returns its number."""
    with (stack.root / "rounds").open("ab") as rounds:
        rounds.write(b".")
        return rounds.tell()


def seeded_count(attribute: dict[str, int], cpu: int, round_number: int) -> int:
    """One in 32 is zero, and the others are of many sizes."""
    fields = "type config config1 config2 exclude_user exclude_kernel".split()
    bits = 0
    for word in [*(attribute.get(field, 0) for field in fields), cpu, round_number, 0]:
        bits = ((bits ^ word) * 0x9e3779b97f4a7c15 + 1) % 2**64
        bits ^= bits >> 29
    return bits >> (24 + bits // 32 % 8) if bits % 32 else 0


def count(stack: Stack, prefix: str = "perfevent.bundle") -> dict[str, Values]:
    """Lets the events count, and gives the metrics below the prefix by the rest of their names."""
    (stack.root / "started").touch()
    names = [name for name in stack.client.names(prefix) if name != f"{prefix}.active"]
    fetched = stack.client.fetch_all(names) if names else {}
    return {name.removeprefix(f"{prefix}."): values for name, values in fetched.items()}


def problems(stack: Stack) -> list[str]:
    return list(stack.client.fetch("perfevent.status.config.problem").values())
