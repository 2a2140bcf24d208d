# SPDX-License-Identifier: GPL-2.0-or-later
"""A described Xeon with pods, whose events have known rates, and what each panel must show of it.

The shipped bundles count it. CPU n counts n + 1 times as much as CPU 0, and so does every cgroup.
"""

from typing import Callable

from deploy.grafana import Shown
from e2e.scripted import describe, steady_stack
from harness.cgroups import WITH_OWN_LOGS, CgroupTree
from harness.stack import Stack

# In a microsecond, on CPU 0
RATES = {
    "cpu/cpu-cycles/": 200, "cpu/instructions/": 300, "cycles": 200, "instructions": 300,
    "cpu/branch-instructions/": 80, "cpu/branch-misses/": 4, "branches": 80, "branch-misses": 4,
    "cpu/cache-references/": 12, "cpu/cache-misses/": 3,
    "cpu/event=0x51,umask=0x01/": 30, "cpu/event=0x25,umask=0x1f/": 15,
    "dTLB-load-misses": 5, "dTLB-store-misses": 1, "iTLB-load-misses": 9,
    "cpu/topdown-retiring/": 400, "cpu/topdown-bad-spec/": 90, "cpu/topdown-fe-bound/": 210,
    "cpu/topdown-be-bound/": 300, "cpu/topdown-heavy-ops/": 50, "cpu/topdown-br-mispredict/": 80,
    "cpu/topdown-fetch-lat/": 150, "cpu/topdown-mem-bound/": 210, "cpu/event=0xad,umask=0x10/": 10,
    "msr/aperf/": 150, "msr/mperf/": 100, "msr/tsc/": 400,
    "power/energy-pkg/": round(20 * 2**32 / 1e6),
    "uncore_imc/event=0x05,umask=0xcf/": 7, "uncore_imc/event=0x05,umask=0xf0/": 2,
    "uncore_upi/event=0x02,umask=0x0f/": 9,
    "uncore_iio/event=0x83,umask=0x04,fc_mask=7,ch_mask=0xff/": 1,
    "uncore_iio/event=0x83,umask=0x01,fc_mask=7,ch_mask=0xff/": 2,
    "uncore_iio/event=0x83,umask=0x80,fc_mask=7,ch_mask=0xff/": 3,
    "uncore_iio/event=0xc0,umask=0x01,fc_mask=7,ch_mask=0xff/": 4,
    "software.context-switches": 6, "software.cpu-migrations": 1, "software.page-faults": 8,
    "software.major-faults": 2,
}
CONFIG = r"""[bundles]
os
ipc
branch
cache
tlb
topdown
frequency
memory
pcie
upi
power optional
[dynamic]
software.page-faults
nonsense
[metrics]
missed = branch\-misses / branches
missed.about = Share of branches that were mispredicted
missed.unit = 100%
missed.group = TopdownL2;bad_speculation_group
[agent]
cgroup_method = events
"""
EVENT = "software.page_faults"
BIG_POD, SMALL_POD = (f"{digit * 8}-0000-0000-0000-{digit * 12}" for digit in "ab")
# The big pod is counted as its two containers, and the small one both whole and as its container.
CGROUPS = [f"kubepods/pod{BIG_POD}/{'1' * 64}", f"kubepods/pod{BIG_POD}/{'2' * 64}",
           f"kubepods/pod{SMALL_POD}", f"kubepods/pod{SMALL_POD}/{'3' * 64}"]
MEGA = 1e6
CPUS = {f"cpu{cpu}": cpu + 1 for cpu in range(8)}
ALL = sum(CPUS.values()) * MEGA
SOCKETS = {0: CPUS["cpu0"], 1: CPUS["cpu4"]}      # by the CPU that reads the socket's counters


def xeon_stack(new_stack: Callable[..., Stack], tree: CgroupTree, events: str) -> Stack:
    tree.make(*CGROUPS)
    matches = "".join(f"match = {tree.instance(name)}\n" for name in CGROUPS)
    stack = steady_stack(new_stack, f"{CONFIG}[cgroups]\n{matches}events = {events}\n",
                         describe("sapphire-rapids"), RATES)
    stack.wrapper = [*WITH_OWN_LOGS, *stack.wrapper]
    (links := stack.root / "logs/containers").mkdir(parents=True)
    (links / f"db-0_shop_main-{'1' * 64}.log").symlink_to(
        f"/var/log/pods/shop_db-0_{BIG_POD}/main/0.log")
    return stack.start()


def _by_cpu(rate: float) -> Shown:
    return {cpu: rate * factor for cpu, factor in CPUS.items()}


def _by_box(name: str, boxes: int, rate: float, suffix: str = "") -> Shown:
    return {f"{name}{socket}/{box}{suffix}": rate * factor * MEGA
            for socket, factor in SOCKETS.items() for box in range(boxes)}


def expected(tree: CgroupTree, lines_have_names: bool) -> dict[str, Shown]:
    """The series of the panels; for the cgroups, after the transformations."""
    cgroups = ["shop/db-0/main", *map(tree.instance, CGROUPS[1:])]
    lines = cgroups if lines_have_names else ["1" * 12, "2" * 12, "podbbbbbbbb", "3" * 12]
    sockets = sum(SOCKETS.values())
    pcie = 4 * 12 * sockets * MEGA
    return {
        "Overview: Instructions per cycle": {"IPC": 1.5},
        "Overview: Memory traffic": {"traffic": 64 * 9 * 4 * sockets * MEGA},
        "Overview: Package power": {"packages": 20 * sockets},
        "Topdown: Level 1": {"retiring": 0.4, "bad speculation": 0.1, "front end bound": 0.2,
                             "back end bound": 0.3},
        "Topdown: Stalls": {"front end bound": 0.2, "back end bound": 0.3},
        "Topdown: Level 2 of retiring": {"light operations": 0.35, "heavy operations": 0.05},
        "Topdown: Level 2 of bad speculation": {"branch mispredicts": 0.08, "machine clears": 0.02},
        "Topdown: Level 2 of front end bound": {"fetch latency": 0.14, "fetch bandwidth": 0.06},
        "Topdown: Level 2 of back end bound": {"memory bound": 0.21, "core bound": 0.09},
        "Misses: Level 1 data cache": {"per 1000 instructions": 100},
        "Misses: Level 2 cache": {"per 1000 instructions": 50},
        "Misses: Last-level cache": {"per 1000 instructions": 10},
        "Misses: Share of last-level requests": {"missed": 0.25},
        "Misses: TLBs": {"data": 20, "instructions": 30},
        "Misses: Branches": {"mispredicted": 0.05},
        "CPUs: Instructions per cycle": dict.fromkeys(CPUS, 1.5),
        "CPUs: Unhalted cycles": _by_cpu(0.2),
        "CPUs: Frequency": _by_cpu(0.6),
        "CPUs: Busy": dict.fromkeys(CPUS, 0.25),
        "Chips: Memory traffic compared": _by_box("iMC", 4, 64 * 9),
        "Chips: Memory traffic": _by_box("iMC", 4, 64 * 9),
        "Chips: Memory reads and writes": (_by_box("iMC", 4, 64 * 7, " read")
                                           | _by_box("iMC", 4, 64 * 2, " write")),
        "Chips: Package power": {f"socket{socket}": 20 * SOCKETS[socket] for socket in SOCKETS},
        "Chips: Links between sockets": _by_box("UPI", 3, 64),
        "Chips: PCIe": {"read by devices": pcie, "written by devices": 2 * pcie,
                        "read by CPUs": 3 * pcie, "written by CPUs": 4 * pcie},
        "Cgroups: Top $top by cycles": dict.fromkeys(cgroups, 200 * ALL),
        "Cgroups: Top $top by last-level misses": dict.fromkeys(cgroups, 3 * ALL),
        "Cgroups: Top $top by CPU time": dict.fromkeys(cgroups, len(CPUS)),
        "Cgroups: Lowest $top by coverage": dict.fromkeys(cgroups, 1),
        "Cgroups: CPU time": dict.fromkeys(lines, len(CPUS)),
        "Cgroups: Cycles": dict.fromkeys(lines, 200 * ALL),
        "Cgroups: Instructions per cycle": dict.fromkeys(lines, 1.5),
        "Cgroups: Names": {tree.instance(CGROUPS[0]): cgroups[0]},
        # These need BPF, which a described machine lacks.
        "Processes: Top $top by CPU time": {},
        "Processes: CPU time": {},
        "Processes: Instructions per cycle": {},
        "Counter health: Cost of counting by cgroup and process": {"BPF": 0},
        "Kernel: Scheduling": {"context switches": 6 * ALL, "migrations": ALL},
        "Kernel: Page faults": {"all": 8 * ALL, "major": 2 * ALL},
        "Any event: $event": _by_cpu(8 * MEGA),
        "Any event: Duty cycle of $event": dict.fromkeys(CPUS, 1),
    }


def health(stack: Stack) -> dict[str, Shown]:
    """The series of the panels on the agent's own state, from a client of its own."""
    def fetch(name: str) -> Shown:
        return {str(instance): value for instance, value in stack.client.fetch(name).items()}

    def column(name: str) -> Shown:
        return {f"{instance} {name.split('.')[-1]}": value
                for instance, value in fetch(f"perfevent.status.{name}").items()}

    def status(name: str) -> int:
        return int(stack.client.value(f"perfevent.status.{name}"))

    return {
        "Any event: Events of this host": column("event.state"),
        "Counter health: State of each event": fetch("perfevent.status.event.code"),
        "Counter health: Duty cycle of each group": dict.fromkeys(fetch("perfevent.group.size"), 1),
        "Counter health: Events by state": {
            state: status(f"events.{state}")
            for state in ("counting", "multiplexed", "starved", "failing", "refused", "shed")},
        "Counter health: Configuration": {
            "errors": status("config.errors"), "warnings": status("config.warnings"),
            "cgroups left out": status("cgroups.omitted")},
        "Counter health: Reasons": column("event.state") | column("event.reason"),
        "Counter health: Problems in the configuration": column("config.problem"),
    }
