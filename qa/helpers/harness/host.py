# SPDX-License-Identifier: GPL-2.0-or-later
"""Facts about the machine that runs the tests, and about its processes."""

import os
from pathlib import Path

from harness.machine import parse_cpus

CPUS = parse_cpus(Path("/sys/devices/system/cpu/online").read_text())
CPU_NAMES = [f"cpu{cpu}" for cpu in CPUS]
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def process_status(pid: int) -> dict[str, list[str]]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: rest.split() for key, _, rest in (line.partition(":") for line in lines)}


def open_files(pid: int) -> list[str]:
    found = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            found.append(os.readlink(link))
        except FileNotFoundError:
            pass   # closed since it was listed
    return found


def open_counters(pid: int) -> int:
    return open_files(pid).count("anon_inode:[perf_event]")
