# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs programs on a described machine, with scripted_kernel.c in place of perf events."""

import os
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


def count(stack: Stack, prefix: str = "perfevent.bundle") -> dict[str, Values]:
    """Lets the events count, and gives the metrics below the prefix by the rest of their names."""
    (stack.root / "started").touch()
    names = [name for name in stack.client.names(prefix) if name != f"{prefix}.active"]
    fetched = stack.client.fetch_all(names) if names else {}
    return {name.removeprefix(f"{prefix}."): values for name, values in fetched.items()}


def problems(stack: Stack) -> list[str]:
    return list(stack.client.fetch("perfevent.status.config.problem").values())
