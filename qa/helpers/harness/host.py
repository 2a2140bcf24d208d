# SPDX-License-Identifier: GPL-2.0-or-later
"""Facts about the machine that runs the tests, and about its processes."""

import os
import re
import time
from pathlib import Path

from harness.machine import parse_cpus
from harness.wait import wait_until

CPUS = parse_cpus(Path("/sys/devices/system/cpu/online").read_text())
CPU_NAMES = [f"cpu{cpu}" for cpu in CPUS]
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def process_status(pid: int) -> dict[str, list[str]]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: rest.split() for key, _, rest in (line.partition(":") for line in lines)}


def await_sleep(pid: int) -> None:
    def slept() -> bool:
        before = process_status(pid)["voluntary_ctxt_switches"]
        time.sleep(1.2)
        status = process_status(pid)
        return status["voluntary_ctxt_switches"] == before and status["State"][0] == "S"
    wait_until(slept, "a second without a wake-up")


def _schedstat(pid: int, column: int) -> int:
    return sum(int(file.read_text().split()[column])
               for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def cpu_ns(pid: int) -> int:
    return _schedstat(pid, 0)


def wakeups(pid: int) -> int:
    return _schedstat(pid, 2)


def read_calls(pid: int) -> int:
    return int(re.findall(r"syscr: (\d+)", Path(f"/proc/{pid}/io").read_text())[0])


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
