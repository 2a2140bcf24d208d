# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs pcp perfevent top, and writes archives of cgroups and processes for it."""

import os
import subprocess
from pathlib import Path
from typing import Any

from harness import summary
from harness.programs import BUILD, run

STEP = 10
GAP = None

# By a metric's name below perfevent: its values by instance, or its only one.
Sample = dict[str, Any]


def rows(report: str) -> dict[str, list[str]]:
    """Each cgroup's name and its cells, in the order shown."""
    lines = report.splitlines()
    return {words[-1]: words[:-1] for line in lines[4:]
            if (words := line.split(maxsplit=len(lines[2].split())))}


def table(report: str) -> list[list[str]]:
    """The words of each row."""
    return [line.split() for line in report.splitlines()[4:]]


def headings(report: str) -> list[str]:
    return report.splitlines()[2].split()


def number(cell: str) -> float:
    return float(cell.replace("M", "e6").replace("G", "e9"))


def top(archive: Path, *options: Any, status: int = 0) -> "subprocess.CompletedProcess[str]":
    done = run([BUILD / "pcp-perfevent", "top", "-a", archive, *options],
               env=os.environ | {"TZ": "UTC", "LC_ALL": "C.UTF-8"}, check=False)
    assert done.returncode == status, done.stderr
    return done


def write_archive(path: Path, *samples: Sample | None,
                  helps: dict[str, str] | None = None) -> Path:
    """The samples are STEP seconds apart."""
    return summary.write_archive(path, [
        (STEP * index, sample and {name: values if isinstance(values, dict) else {None: values}
                                   for name, values in sample.items()})
        for index, sample in enumerate(samples)], helps)


# An instance's command, uid, cgroup, pid and tid, and what it counts in a second.
PROCESSES: dict[str, tuple[Any, ...]] = {
    "000100 postgres": ("postgres", 70, "/system.slice/db.service", 100, None, 500, 1),
    "000101 postgres": ("postgres", 70, "/system.slice/db.service/workers", 101, None, 300, 2),
    "000200/000200 java": ("java", 1000, "/system.slice/db.service.scope", 200, 200, 40, 3),
    "000200/000201 GC": ("GC", 1000, "/system.slice/db.service.scope", 200, 201, 700, 4),
    "sum3fa2c1 cc1": ("cc1", None, None, None, None, 90, 900),
    "rest": (None, None, None, None, None, 60, 5)}


def busy_host(samples: int) -> list[Sample]:
    """PROCESSES and their cgroups, each of which does as much more in each interval."""
    def sample(index: int) -> Sample:
        seconds = STEP * index * (index + 1) // 2
        facts = ["command", "uid", "cgroup", "pid", "tid"]
        return {f"status.process.{fact}": {name: each[place] for name, each in PROCESSES.items()
                                           if each[place]} for place, fact in enumerate(facts)} | {
            f"process.{event}.value": {name: seconds * each[place]
                                       for name, each in PROCESSES.items()}
            for place, event in ((-2, "cycles"), (-1, "page_faults"))} | {
            f"cgroup.{event}.value": {"/system.slice/db.service": seconds * first,
                                      "/system.slice/db.service.scope": seconds * second}
            for event, first, second in (("cycles", 800, 740), ("page_faults", 3, 7))}
    return [sample(index) for index in range(samples)]
