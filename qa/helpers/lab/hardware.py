# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's simulated hardware (kernel/), as the tests control and watch it.

set_parameter() takes these, and each test starts with them reset:

load            percent of the rates in rates.py at which everything counts, energy included. With
                8640000, a second holds a day's counts. To make a day pass, see pass_time().
stall           percent of retiring slots that are back-end bound instead, from Ice Lake on
halted          a bit for each CPU whose core counts nothing
speed, ipc      the cores' clock rate and IPC, in percent
traffic         percent of their rates at which the first socket's boxes count, on a Xeon
guest_percent   on AMD, how much of the work is done in virtual machines; not reset
watts           what the first package or die draws at a load of 100
platform_watts  the same for energy-psys, which is dead at 0
failing         1: every hypervisor call fails
dropped         the number of a chip, core or virtual CPU for which hv_24x7 gets no result
head_start      what the hypervisor's counters held at boot. A change is a migration's leap.
privileged      0: the partition may not collect performance information
call_us         how long a hypervisor call takes
read_us         how long a driver's read of a CPU's register takes, as where that traps
stale_cgroup_clock
                1: a rotation does not update the cgroups' clocks, as in Linux 6.2 to 7.2

A test's duration, as pytest reports it, is by the guest's clock.
"""

import ctypes
import os
import shutil
import struct
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Iterable, Iterator

from harness.programs import run

IN_GUEST = Path("/run/lab/machine").exists()
MACHINE = Path("/run/lab/machine").read_text().strip() if IN_GUEST else None
CPUS = range(os.sysconf("SC_NPROCESSORS_CONF"))
HEAD_START = 1 << 44
PMUS = Path("/sys/bus/event_source/devices")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
_WATCHDOG = Path("/proc/sys/kernel/nmi_watchdog")
PARAMETERS = Path("/sys/module/lab/parameters")
_CONTROLS = {"load": 100, "swing": 0, "stall": 0, "watts": 93, "platform_watts": 0, "failing": 0,
             "dropped": -1, "call_us": 0, "privileged": 1, "head_start": HEAD_START,
             "read_us": 0, "stale_cgroup_clock": 0, "opens": 0, "reads": 0, "calls": 0,
             "halted": 0, "speed": 100, "ipc": 100, "traffic": 100}
_UNTIL_RESET = ExitStack()

SOFTWARE, RAW = 1, 4
_NO_EVENT = 2**32 - 1
_PINNED = 1 << 2
_BOTH_TIMES_AND_GROUP = 0b1011
_PID_IS_CGROUP = 1 << 2
_PERF_EVENT_OPEN = 298
_LIBC = ctypes.CDLL(None, use_errno=True)


def set_parameter(name: str, value: int) -> None:
    (PARAMETERS / name).write_text(str(value))


def filter_events(*codes: int) -> None:
    """As a hypervisor may: until the test ends, these core events open and do not count."""
    (PARAMETERS / "filtered").write_text(",".join(map(str, codes or [_NO_EVENT])))
    _UNTIL_RESET.callback(set_parameter, "filtered", _NO_EVENT)


def reset() -> None:
    """Puts every control back as it was at boot, and clears the tallies."""
    _UNTIL_RESET.close()
    for name, value in _CONTROLS.items():
        set_parameter(name, value)


def pass_time(seconds: float, step: float = 1) -> None:
    """Moves the guest's clock forward, for the kernel, the counters and every program alike.

    Timers fire, and what they wake runs, after each step. So a step should be well below the period
    of any timer that matters, and multiplexed groups take turns a step long. A step takes about a
    millisecond.
    """
    with (PARAMETERS / "skip").open("wb", buffering=0) as skip:
        for _ in range(round(seconds / step)):
            skip.write(b"%d" % (step * 1e9))


def work() -> float:
    """Seconds of work since boot. Any event's true count is its rate in rates.py times this."""
    return int((PARAMETERS / "work").read_text()) / 1e9


def vary_load(swing: int, period: float) -> None:
    """From now on every rate is swing percent above its mean for half a period, then below."""
    set_parameter("half_period_us", round(period * 5e5))
    set_parameter("swing", swing)


def set_smt(enabled: bool) -> None:
    Path("/sys/devices/system/cpu/smt/control").write_text("on" if enabled else "off")
    _UNTIL_RESET.callback(Path("/sys/devices/system/cpu/smt/control").write_text, "on")


def tally(name: str) -> list[int]:
    """By CPU: opens, reads and hypervisor calls so far, or the events now held on counters.

    Since boot: the drivers' register_reads and register_writes, and restarts of a whole core PMU.
    """
    return [int(line) for line in (PARAMETERS / name).read_text().split()]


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
    """Holds counters with pinned events, as other users may. By default, general ones."""
    with ExitStack() as held:
        for cpu in cpus:
            for _ in range(count):
                counter = held.enter_context(Counter(pmu_type(pmu), config, cpu, pinned=True))
                assert os.read(counter.fd, 4096), "the pinned event did not get a counter"
        yield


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


def edit_sysfs(pmu: str) -> Path:
    """Covers a PMU's directory with a copy until the test ends, and returns it.

    Editing the copy stands in for another kernel's driver: other aliases, or no cpumask.
    """
    real = (PMUS / pmu).resolve()
    copy = _UNTIL_RESET.enter_context(tempfile.TemporaryDirectory())
    shutil.copytree(real, copy, symlinks=True, dirs_exist_ok=True,
                    ignore=shutil.ignore_patterns("power", "catalog"))
    run(["mount", "--bind", copy, real])
    _UNTIL_RESET.callback(run, ["umount", "--lazy", real])
    return real


def stop_watchdog() -> None:
    """Frees the counter that the NMI watchdog holds on each CPU, until the test ends."""
    _WATCHDOG.write_text("0")
    _UNTIL_RESET.callback(_WATCHDOG.write_text, "1")


def set_turn_length(milliseconds: int, pmu: str = "cpu") -> None:
    """How long multiplexed groups count at a time, until the test ends."""
    file = PMUS / pmu / "perf_event_mux_interval_ms"
    _UNTIL_RESET.callback(file.write_text, file.read_text())
    file.write_text(str(milliseconds))
