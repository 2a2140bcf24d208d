# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs pcp perfevent topdown in the guest."""

import json
from contextlib import contextmanager
from typing import Any, Iterator

from harness.host import process_status
from harness.jobs import NO_SHEDDING
from harness.programs import run, stop
from harness.stack import Stack
from harness.wait import wait_until
from lab import cgroups
from oracle.tables import PERF

CONFIG = f"[agent]\n{NO_SHEDDING}[bundles]\ntopdown\n"
CGROUP = "/lab-it's busy"


def trees(stack: Stack, *options: Any) -> Any:
    done = stack.run("pcp-perfevent", "topdown", "--json", "-t", "1", *options)
    return json.loads(done.stdout)["trees"]


def assert_perf_takes(command: str) -> None:
    run(["sh", "-c", command.replace("perf record", f"{PERF} record --dry-run")])


@contextmanager
def spinning(stack: Stack, cpu: int) -> Iterator[int]:
    """Gives the pid of a process that keeps the CPU busy from inside CGROUP."""
    (cgroup := cgroups.ROOT / CGROUP.lstrip("/")).mkdir()
    process = stack.spawn(["taskset", "-c", cpu, "sh", "-c", "while :; do :; done"])
    try:
        (cgroup / "cgroup.procs").write_text(str(process.pid))
        # --drill --pid chooses by the name that the process has when the command starts.
        wait_until(lambda: process_status(process.pid)["Name"] == ["sh"], "the exec")
        yield process.pid
    finally:
        stop(process)
        cgroup.rmdir()
