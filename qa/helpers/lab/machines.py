# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab's machines. Linux's drivers, perf and libpfm all go by the CPU model that QEMU reports.

Each x86 machine has the core, msr and RAPL drivers, with the NMI watchdog on a counter. Intel's add
cstate, and AMD's their uncore. The Xeons, but for Cascade Lake, have IIO, IMC and UPI boxes,
and from Sapphire Rapids on CHA boxes. The others that the driver lists stay at 0.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    cpu: str
    topology: str = "sockets=2"
    options: str = ""
    cpus: int = 4


def _intel(model: int, stepping: int = 0) -> str:
    return f"vendor=GenuineIntel,family=6,model={model},stepping={stepping}"


def _amd(model: int) -> str:
    return f"vendor=AuthenticAMD,family=25,model={model},stepping=1"


_NO_UNCORE = "initcall_blacklist=intel_uncore_init"

DEFAULT = "sapphire-rapids"
MACHINES = {
    # Four general counters. CPUs 0 and 1 are the threads of one core, and 2 and 3 of the other.
    "skylake-sp": Machine(_intel(0x55, 4), "sockets=2,threads=2"),
    # A Xeon 9200: two dies in each package.
    "cascade-lake-ap": Machine(_intel(0x55, 7), "sockets=2,dies=2", _NO_UNCORE, cpus=8),
    "ice-lake-sp": Machine(_intel(0x6a)),
    "sapphire-rapids": Machine(_intel(0x8f)),
    # Linux 6.12 has no RAPL for it.
    "granite-rapids": Machine(_intel(0xad)),
    # Guests, as of a cloud: no slots counter, APERF, cstate, uncore or RAPL.
    "sapphire-rapids-vm": Machine(_intel(0x8f), "sockets=1", "lab.guest_counters=4", cpus=2),
    "ice-lake-vm": Machine(_intel(0x6a), "sockets=1", "lab.guest_counters=8", cpus=2),
    "alder-lake": Machine(_intel(0x97), "sockets=1", f"{_NO_UNCORE} lab.efficiency_cores=2"),
    "alder-lake-no-e-cores": Machine(_intel(0x97), "sockets=1", _NO_UNCORE),
    "zen3": Machine(_amd(0x01)),
    "zen4": Machine(_amd(0x11)),
    # hv_24x7 and hv_gpci on four chips of 40 cores, and no core PMU.
    "powervm": Machine(_intel(0x8f), options="lab.powervm=1", cpus=16),
}
