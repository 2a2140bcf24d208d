# SPDX-License-Identifier: GPL-2.0-or-later
"""The configs that the agent is given, and the operations during which its calls fail."""

import fcntl
import json
import subprocess
import sys

from faults.counters import CLOCK, CONFIG, EXPECTED, CounterChecker, Expected
from harness import metrics, programs
from harness.cgroups import CgroupTree
from harness.host import CPUS
from harness.software_machine import BOTH
from harness.stack import Stack
from harness.wait import wait_until

CGROUP_CLOCK = "perfevent.cgroup.soft.clock.value"


class Setup:
    """A stack whose events are all named through sysfs."""

    config = CONFIG
    addition = "[dynamic]\nsoft.ev10\n"     # what a reload adds
    expected: Expected = EXPECTED

    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.checker = CounterChecker(stack, self.expected)

    def reset(self) -> None:
        """Leaves the stack stopped, and as if the agent had never run."""
        self.stack.stop()
        self.stack.write_config(self.config)
        self.set_online_cpus("0-1")
        for file in self.stack.state_file, self.stack.totals_file, self.stack.log_file:
            file.unlink(missing_ok=True)
        self.checker = CounterChecker(self.stack, self.expected)

    def set_online_cpus(self, cpus: str) -> None:
        online = self.stack.sysfs / "devices/system/cpu/online"
        online.with_suffix(".new").write_text(cpus + "\n")
        online.with_suffix(".new").rename(online)


class LibpfmSetup(Setup):
    """A static section, for the one PMU that libpfm finds on every machine."""

    config = "[perf]\nPERF_COUNT_SW_CPU_CLOCK\n"
    addition = "PERF_COUNT_SW_PAGE_FAULTS:u\n"
    expected = {metrics.value("PERF_COUNT_SW_CPU_CLOCK"): (BOTH, 1.0)}


class TablesSetup(Setup):
    """A name from a vendor's table. If its ConfigCode were lost, it would count nothing."""

    config = "[agent]\ntables = tables\n[dynamic]\nvendor.clock\n"
    addition = "soft/vendor.clock,tag=1/\n"
    expected = {metrics.value("vendor.clock"): (BOTH, 1.0)}

    def __init__(self, stack: Stack) -> None:
        super().__init__(stack)
        stack.env["PERF_CPUID"] = "0x00800200"
        tables = stack.config_file.with_name("tables") / "powerpc"
        (tables / "ten").mkdir(parents=True)
        (tables / "mapfile.csv").write_text("0x00800200,1,ten,core\n")
        (tables / "ten/soft.json").write_text(json.dumps(
            [{"EventName": "vendor.clock", "Unit": "soft", "ConfigCode": "0", "EventCode": "9"}]))


class CgroupSetup(Setup):
    """A cgroup named service, and any below it, on the host; with BPF, processes too."""

    addition = "events = soft.ev10\n"

    def __init__(self, stack: Stack, tree: CgroupTree) -> None:
        self.tree = tree
        service = tree.instance("service")
        processes = "[processes]\nevents = soft.clock\n" if tree.method == "bpf" else ""
        self.config = (f"[agent]\ncgroup_method = {tree.method}\n[dynamic]\nsoft.clock\n{processes}"
                       f"[cgroups]\nmatch = {service} {service}/*\nlinger = 0\n"
                       "events = soft.clock\n")
        self.expected = {CLOCK: (BOTH, 1.0), CGROUP_CLOCK: ([service], len(CPUS))}
        super().__init__(stack)
        tree.make("service")
        # A cgroup's clock advances only while one of its tasks runs. This one wakes every 10 ms.
        self._task = subprocess.Popen(
            [sys.executable, "-Sc", "import time\nwhile True: time.sleep(0.01)"])
        self.move_task("service")

    def move_task(self, cgroup: str) -> None:
        (self.tree.root / cgroup / "cgroup.procs").write_text(str(self._task.pid))

    def close(self) -> None:
        programs.stop(self._task)


def start_up(setup: Setup) -> None:
    setup.stack.start()
    setup.checker.check()


def reload(setup: Setup) -> None:
    for config in setup.config + setup.addition, setup.config:
        setup.stack.reload(config)
        setup.checker.check()


def requests(setup: Setup) -> None:
    client = setup.stack.new_client()
    client.profile(CLOCK, [1])
    client.fetch_all([CLOCK, f"{metrics.STATUS}.event.state"])
    client.labels(CLOCK)
    client.instance_labels(CLOCK)
    client.help(CLOCK, long=True)
    del client      # pmcd tells the agent that the context has ended
    setup.checker.check()


def pause(setup: Setup) -> None:
    client = setup.stack.client
    with setup.stack.lock_file.open() as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)
        wait_until(lambda: bool(client.value(f"{metrics.STATUS}.paused")), "the pause")
        setup.checker.check()
    wait_until(lambda: not client.value(f"{metrics.STATUS}.paused"), "the pause to end")


def hotplug(setup: Setup) -> None:
    for cpus, instances in ("0", ["cpu0"]), ("0-1", BOTH):
        setup.set_online_cpus(cpus)
        wait_until(lambda: list(setup.stack.client.fetch(CLOCK)) == instances, f"CPUs {cpus}")
        setup.checker.check()


def add_and_remove_cgroup(setup: CgroupSetup) -> None:
    client, job = setup.stack.client, setup.tree.instance("service/job")
    setup.tree.make("service/job")
    try:
        setup.move_task("service/job")
        wait_until(lambda: client.fetch(CGROUP_CLOCK).get(job, 0) > 0 or metrics.problems(client),
                   "the new cgroup to be counted, or a problem to be reported")
        setup.checker.check()
    finally:
        setup.move_task("service")
        (setup.tree.root / "service/job").rmdir()
    wait_until(lambda: job not in client.fetch(CGROUP_CLOCK) or metrics.problems(client),
               "the cgroup to go, or a problem to be reported")
