# SPDX-License-Identifier: GPL-2.0-or-later
"""The numbers are the kernel's.

Other work runs beside these tests, so they compare nested intervals: what we count inside a
peer's interval cannot exceed its count, and what we count around it cannot fall short.
"""

import re
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import metrics
from harness.client import Client
from harness.host import CPU_NAMES, CPUS
from harness.logger import Logger
from harness.metrics import dutycycle, value, wait_for_rise
from harness.software_machine import BOTH, MACHINE, needs_two_cpus
from harness.workload import Workload
from lab.hardware import SOFTWARE, Counter

PAGES = 20_000
CLOCK = value("software.cpu_clock")
FAULTS = value("software.page_faults")
CONFIG = "[dynamic]\nsoftware.cpu-clock\nsoftware.page-faults\nsoftware.context-switches\n"


def test_page_faults_per_cpu_agree_with_perf_stat(start, tmp_path):
    client = start(CONFIG).client
    report = tmp_path / "perf"
    outside = client.fetch(FAULTS)
    with Workload(["perf", "stat", "-aA", "-x,", "-e", "page-faults", "-o", report, "--"]) as work:
        before = client.fetch(FAULTS)
        work.fault(PAGES, CPUS[-1])
        after = client.fetch(FAULTS)
    end = client.fetch(FAULTS)

    perf = dict(re.findall(r"^(cpu\d+),(\d+),", report.read_text().lower(), re.MULTILINE))
    assert after[CPU_NAMES[-1]] - before[CPU_NAMES[-1]] >= PAGES
    for cpu in CPU_NAMES:
        assert after[cpu] - before[cpu] <= int(perf[cpu]) <= end[cpu] - outside[cpu]


def test_context_switches_agree_with_proc_stat(start):
    client = start(CONFIG).client

    def ours():
        return sum(client.fetch(value("software.context_switches")).values())

    def kernels():
        return int(re.search(r"^ctxt (\d+)", Path("/proc/stat").read_text(), re.MULTILINE)[1])

    early, first, late = kernels(), ours(), kernels()
    for _ in range(1000):
        time.sleep(0.0001)
    early_end, last, late_end = kernels(), ours(), kernels()
    in_flight = len(CPUS)
    assert 1000 <= early_end - late <= last - first + in_flight
    assert last - first <= late_end - early + in_flight


def test_cpu_clock_follows_the_clock_from_the_first_fetch(start):
    """The peer is cpu-clock itself, since in a guest CLOCK_MONOTONIC has another source."""
    with ExitStack() as opened:
        peers = [opened.enter_context(Counter(SOFTWARE, 0, cpu)) for cpu in CPUS]

        def clocks():
            return dict(zip(CPU_NAMES, (peer.read()[2][0] for peer in peers)))

        born = clocks()
        client = start(CONFIG).client
        first, began = client.fetch(CLOCK), clocks()
        time.sleep(0.2)
        inside, last, around = clocks(), client.fetch(CLOCK), clocks()
    for cpu in CPU_NAMES:
        assert 0 <= first[cpu] <= began[cpu] - born[cpu]
        assert inside[cpu] - began[cpu] <= last[cpu] - first[cpu] <= around[cpu] - born[cpu]
    assert client.fetch(dutycycle("software.cpu_clock")) == dict.fromkeys(CPU_NAMES, 1.0)
    assert client.value(metrics.ACTIVE) == 3 * len(CPUS)


@needs_two_cpus
def test_each_chip_counts_its_own_event_on_its_own_cpu(start):
    config = "[dynamic]\nhv_24x7.PM_PB_CYC 0 chip:0\nhv_24x7.PM_PB_CYC 1 chip:2\n"
    client = start(config, machine=MACHINE).client
    clock, faults = "hv_24x7.PM_PB_CYC_chip_0", "hv_24x7.PM_PB_CYC_chip_2"
    assert client.names(metrics.HWCOUNTERS) == [
        dutycycle(clock), value(clock), dutycycle(faults), value(faults)]
    assert client.instances(value(clock)) == {0: "cpu0"}
    assert client.instances(value(faults)) == {1: "cpu1"}

    with Workload() as work:
        before = metrics.counts(client)
        work.fault(PAGES, 1)
        after = metrics.counts(client)
    nanoseconds = after[clock]["cpu0"] - before[clock]["cpu0"]
    assert PAGES <= after[faults]["cpu1"] - before[faults]["cpu1"] < nanoseconds / 100


@needs_two_cpus
@pytest.mark.parametrize("terms, weights", [
    ("soft.ev1\nsoft.ev10", (1, 1)),
    ("soft.ev1 cpu 0.5\nsoft.ev10 cpu 2e1", (0.5, 20)),
    ("soft.ev1 cpu perf_scale", (0.25, 0)),
    ("soft.ev1\nsoft.nonesuch\n  ||\nsoft.ev10 cpu 3.0\n||\nsoft.ev1", (0, 3)),
])
def test_derived_events_are_weighted_sums(start, terms, weights):
    client = start(f"[dynamic]\nsoft.ev1\nsoft.ev10\n[sum:derived]\n{terms}\n",
                   machine=MACHINE + "[soft]\nevents/ev1.scale = 2.5e-1").client
    total = "perfevent.derived.sum.value"
    wait_for_rise(client, total)
    got = client.fetch_all([total, value("soft.ev1"), value("soft.ev10")])
    assert got[total] == pytest.approx({
        cpu: weights[0] * got[value("soft.ev1")][cpu] + weights[1] * got[value("soft.ev10")][cpu]
        for cpu in BOTH})
    assert client.value("perfevent.derived.active") == 1


@needs_two_cpus
def test_rapl_names_are_served_in_millijoules_and_milliwatts(start):
    machine = MACHINE + """
        class/powercap/intel-rapl:{0,1}/name = package-{}
        class/powercap/intel-rapl:{0,1}/constraint_0_name = long_term
        class/powercap/intel-rapl:{0,1}/constraint_0_max_power_uw = 9{}000000
        [power] type=1
        cpumask = 0-1
        format/event = config:0-7
        events/energy-pkg = event=0
        events/energy-pkg.scale = 1e-6
        events/energy-pkg.unit = Joules
    """
    client = start("[perf]\nRAPL:PACKAGE_ENERGY node\nRAPL:THERMAL_SPEC node\n"
                   "RAPL:MINIMUM_POWER node\nRAPL:DRAM_ENERGY node\n"
                   "[dynamic]\npower.energy-pkg\n", machine=machine).client
    wait_for_rise(client, value("RAPL_PACKAGE_ENERGY"))
    got = metrics.counts(client)
    assert got["RAPL_PACKAGE_ENERGY"] == pytest.approx(
        {cpu: got["power.energy_pkg"][cpu] / 1000 for cpu in BOTH}, abs=1)
    assert got["RAPL_THERMAL_SPEC"] == {"cpu0": 90_000, "cpu1": 91_000}
    assert set(metrics.problems_by_line(client)) == {4, 5}


def test_a_tracepoint_counts_what_its_software_event_counts(start):
    if "tracefs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no tracefs")
    mount = 'mountpoint -q "$0" || mount -t tracefs tracefs "$0"; exec "$@"'
    client = start("[dynamic]\nsched:sched_switch\ncontext-switches\n",
                   wrapper=["unshare", "--mount", "sh", "-c", mount, "/sys/kernel/tracing"]).client

    def total(event):
        return sum(client.fetch(value(event)).values())

    early, first = total("context_switches"), total("sched_sched_switch")
    for _ in range(200):
        time.sleep(0.0001)
    last, late = total("sched_sched_switch"), total("context_switches")
    assert 200 <= last - first <= late - early + len(CPUS)


def test_an_archive_holds_the_live_values(start):
    stack = start(CONFIG)
    before = stack.client.fetch(CLOCK)
    logger = Logger(stack, ["perfevent"])
    logger.wait_for(CLOCK)
    logger.stop()

    series = [before, *logger.samples(CLOCK), stack.client.fetch(CLOCK)]
    for cpu in CPU_NAMES:
        counts = [sample[cpu] for sample in series]
        assert counts == sorted(set(counts))
    assert Client(logger.archive).desc(CLOCK) == stack.client.desc(CLOCK)
    assert set(logger.samples("perfevent.status.event.state")[-1].values()) == {"counting"}
    assert stack.run("pmlogcheck", "-w", logger.archive).stderr == ""


def test_pmval_prints_a_rate_for_each_cpu(start):
    output = start(CONFIG).run("pmval", "-s", "2", "-t", "0.1", "-f", "0", "-w", "14", CLOCK).stdout
    header, *rates = output.split("\n\n")[-1].splitlines()
    assert header.split() == CPU_NAMES
    assert len(rates[-1].split()) == len(CPUS)
    assert all(float(rate) > 0 for rate in rates[-1].split())
