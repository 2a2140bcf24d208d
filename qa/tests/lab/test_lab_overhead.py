# SPDX-License-Identifier: GPL-2.0-or-later
"""[agent] max_overhead where reading a counter is slow, as it is when that traps to a hypervisor.

Emulation slows the BPF program a hundredfold, so the reads here are as much slower than real ones.
"""

import sys

import pytest

from harness import metrics, programs
from harness.metrics import STATUS
from harness.wait import wait_until
from lab import cgroups, hardware, rates

READ_US = 1000
CPU = 1
SPENT, SHED = f"{STATUS}.attribution.time", f"{STATUS}.attribution.shed"
COVERAGE = f"{STATUS}.cgroup.coverage"
CYCLES = "perfevent.cgroup.cycles.value"
SWITCHES = "perfevent.cgroup.software.context_switches.value"
# Each sleep is a switch to the idle task and one back.
SLEEPER = "import time\nwhile True: time.sleep(0.001)"


def reads():
    return sum(hardware.tally("register_reads"))


def await_switches(client, unit, count):
    wanted = client.fetch(SWITCHES)[unit] + count
    wait_until(lambda: client.fetch(SWITCHES).get(unit, 0) >= wanted, f"{count} switches")


@pytest.mark.machines("sapphire-rapids-vm")
def test_slow_reads_are_measured_and_shed_and_come_back(start, tree):
    def config(max_overhead):
        tree.max_overhead = max_overhead
        return tree.config(events="cycles instructions software.context-switches")

    tree.make("unit")
    unit = tree.instance("unit")
    stack = start(config("100%"))
    client = stack.client
    hardware.set_parameter("read_us", READ_US)
    load = stack.spawn(["taskset", "-c", CPU, sys.executable, "-I", "-S", "-c", SLEEPER])
    try:
        (tree.root / "unit/cgroup.procs").write_text(str(load.pid))
        # At first the program blames the host for timings that are far above its usual ones.
        await_switches(client, unit, 1500)
        spent, read = client.value(SPENT), reads()
        await_switches(client, unit, 1000)
        assert client.value(SPENT) - spent == pytest.approx((reads() - read) * READ_US * 1e3,
                                                            rel=0.25)
        assert not client.value(SHED) and client.fetch(COVERAGE) == {unit: 1}

        stack.reload(config("10%"))
        wait_until(lambda: sorted(client.value(SHED).split()) == ["cycles", "instructions"],
                   "the hardware events to be shed")
        assert any("max_overhead" in problem for problem in metrics.problems(client))
        read = reads()
        await_switches(client, unit, 500)
        assert reads() == read
        assert client.fetch(CYCLES) == {} and client.fetch(COVERAGE)[unit] < 1
    finally:
        programs.stop(load)

    hardware.set_parameter("read_us", 0)
    wait_until(lambda: hardware.pass_time(1) or not client.value(SHED), "the events to come back")
    before = client.fetch(CYCLES)[unit]
    seconds = cgroups.work(tree.root / "unit", CPU)
    assert client.fetch(CYCLES)[unit] - before == pytest.approx(
        seconds * rates.core(rates.CYCLES)[f"cpu{CPU}"], rel=0.01)
    assert not metrics.problems(client)
