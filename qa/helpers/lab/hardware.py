# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's hardware, as the tests bend and watch it."""

import ctypes
import os
import signal
import struct
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterable, Iterator

from harness.programs import ROOT, run

IN_GUEST = Path("/run/lab/labpmu.ko").exists()
CPUS = range(os.sysconf("SC_NPROCESSORS_CONF"))
PMUS = Path("/sys/bus/event_source/devices")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
_PARAMETERS = Path("/sys/module/labpmu/parameters")

SOFTWARE, RAW = 1, 4
_PINNED = 1 << 2
_BOTH_TIMES_AND_GROUP = 0b1011
_PID_IS_CGROUP = 1 << 2
_PERF_EVENT_OPEN = 298
_LIBC = ctypes.CDLL(None, use_errno=True)


def become(machine: str, **parameters: int) -> None:
    """Swaps in another machine's PMUs, with the tallies at zero. No event may be open."""
    run([ROOT / "qa/helpers/lab/become", machine, *(f"{key}={n}" for key, n in parameters.items())])


def set_parameter(name: str, value: int) -> None:
    (_PARAMETERS / name).write_text(str(value))


def tally(name: str) -> list[int]:
    """By CPU: opens, reads and hypervisor calls so far, or the events now held on counters."""
    return [int(line) for line in (_PARAMETERS / name).read_text().split()]


def set_online(cpu: int, online: bool) -> None:
    Path(f"/sys/devices/system/cpu/cpu{cpu}/online").write_text(str(int(online)))


def pmu_type(name: str) -> int:
    return int((PMUS / name / "type").read_text())


class Counter:
    """An event that a test opens for itself."""
    fd: int

    def __init__(self, kind: int, config: int, cpu: int, leader: "Counter | None" = None,
                 pinned: bool = False, config1: int = 0, cgroup: int = -1) -> None:
        attr = struct.pack("IIQ16xQQ8xQ", kind, 64, config, _BOTH_TIMES_AND_GROUP,
                           _PINNED if pinned else 0, config1)
        arguments = [cgroup, cpu, leader.fd if leader else -1, _PID_IS_CGROUP * (cgroup >= 0)]
        self.fd = _LIBC.syscall(_PERF_EVENT_OPEN, ctypes.create_string_buffer(attr),
                                *map(ctypes.c_long, arguments))
        if self.fd < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    def __enter__(self) -> "Counter":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.fd)

    def read(self) -> tuple[int, int, list[int]]:
        """The group's time enabled, time running and counts."""
        _, enabled, running, *counts = memoryview(os.read(self.fd, 4096)).cast("Q")
        return enabled, running, counts


@contextmanager
def counters_taken(count: int, cpus: Iterable[int] = CPUS, config: int = 0xb0,
                   pmu: str = "cpu") -> Iterator[None]:
    """Holds counters with pinned events, as the NMI watchdog does. By default, general ones."""
    with ExitStack() as held:
        for cpu in cpus:
            for _ in range(count):
                counter = held.enter_context(Counter(pmu_type(pmu), config, cpu, pinned=True))
                assert os.read(counter.fd, 4096), "the pinned event did not get a counter"
        yield


@contextmanager
def frozen(pid: int) -> Iterator[None]:
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextmanager
def stale(*files: str) -> Iterator[None]:
    """Keeps sysfs files saying what they say now."""
    with ExitStack() as covered:
        for file in files:
            copy = covered.enter_context(tempfile.NamedTemporaryFile())
            Path(copy.name).write_text(Path(file).read_text())
            os.chmod(copy.name, 0o444)
            run(["mount", "--bind", copy.name, file])
            covered.callback(run, ["umount", "--lazy", file])
        yield
