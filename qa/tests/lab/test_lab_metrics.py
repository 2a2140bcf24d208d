# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables' metrics on the real drivers, against perf stat -M and the true rates."""

import json
import os
import re
from statistics import mean

import pytest

from harness.wait import wait_until
from lab import cgroups, hardware, perf, rates
from lab.agent import general, groups
from oracle.formulas import metrics_in
from oracle.tables import CPUS, NEWEST_TABLES, needs_newest_tables, needs_tables

pytestmark = needs_tables

TURNS = 80


def take_turns(turns=TURNS):
    """Going to each CPU in turn waits until it has finished changing groups."""
    allowed = os.sched_getaffinity(0)
    for _ in range(turns):
        hardware.pass_time(1)
        for cpus in [*({cpu} for cpu in allowed), allowed]:
            os.sched_setaffinity(0, cpus)


@pytest.fixture
def slow_turns():
    """If the clock moved on while the emulator changed groups, one would get another's time."""
    hardware.set_turn_length(1000)


def measure(stack, names):
    """Over one interval, by the names below perfevent.

    Trial opens are so slow here that the agent may regroup after a fetch, which costs an interval.
    """
    names = [f"perfevent.{name}" for name in names]
    stack.client.fetch_all(names)
    for _ in range(5):
        take_turns()
        if all(found := list(stack.client.fetch_all(names).values())):
            break
    return found


def agreed_duty_cycle(stack, machine, levels, perfs):
    """Checks the totals against perf's, and gives the least duty cycle behind them."""
    assert stack.client.value("perfevent.status.config.errors") == 0
    # Neither perf nor the agent has a value for it on a machine without persistent memory.
    names = sorted({metric.name for metric in metrics_in(CPUS[machine].directories)
                    if set(metric.groups) & set(levels)} - {"tma_pmm_bound"})
    found = measure(stack, [f"{subtree}.total.{name}" for name in names
                            for subtree in ("metric", "formula.dutycycle.metric")])
    assert {name: values.get(None) for name, values in zip(names, found[::2])} == pytest.approx(
        {name: perfs[name] for name in names}, rel=0.002, abs=0.1)
    return min(values[None] for values in found[1::2])


def test_topdown_agrees_with_perf_in_one_group_and_multiplexed(start, machine, slow_turns):
    levels = ["TopdownL1", "TopdownL2", "TopdownL3"]
    hardware.stop_watchdog()
    perfs = perf.metrics(levels, take_turns)
    stack = start(f"[metrics]\n{levels[0]}\n")
    assert agreed_duty_cycle(stack, machine, levels[:1], perfs) > 0.99
    stack.reload("\n".join(["[metrics]", *levels, ""]))
    assert agreed_duty_cycle(stack, machine, levels, perfs) < 0.6


def at_two_intervals(stack, names):
    """By the names below perfevent: the values over 20 seconds, and over a minute."""
    stack.client.fetch_all([f"perfevent.{name}" for name in names])
    for seconds in 20, 60:
        take_turns(seconds)
        found = stack.client.fetch_all([f"perfevent.{name}" for name in names])
        yield dict(zip(names, found.values()))


@pytest.mark.machines("powervm")
def test_power10s_bandwidth_adds_up_and_its_frequency_does_not_at_any_interval(start):
    stack = start("[metrics]\nMemory_RD_BW_Chip, PowerBUS_Frequency\n",
                  env={"PERF_CPUID": CPUS["power10"].cpuid})
    scale = {metric.name: metric.scale for metric in metrics_in("powerpc/power10")}
    offset = int(re.search(r"offset=(\w+)", (hardware.PMUS / "hv_24x7/events/PM_PAU_CYC")
                           .read_text())[1], 0)
    bandwidth = {f"chip{chip}": scale["Memory_RD_BW_Chip"] * sum(
        rates.hv_24x7(0x100 + 0x10 * controller, chip) for controller in range(4))
        for chip in range(4)}
    frequency = {f"chip{chip}": scale["PowerBUS_Frequency"] * rates.hv_24x7(offset, chip)
                 for chip in range(4)}
    assert len(set(bandwidth.values())) > 1
    truth = {"metric.Memory_RD_BW_Chip": bandwidth, "metric.PowerBUS_Frequency": frequency,
             "metric.total.Memory_RD_BW_Chip": {None: sum(bandwidth.values())},
             "metric.total.PowerBUS_Frequency": {None: mean(frequency.values())}}
    for found in at_two_intervals(stack, truth):
        assert found == {name: pytest.approx(values, rel=0.005) for name, values in truth.items()}


def test_intels_metrics_have_their_true_size_at_any_interval_and_in_any_scope(start, slow_turns):
    ghz, hit = "tma_info_system_core_frequency", "tma_l3_hit_latency"
    cycles = rates.core(rates.CYCLES)
    stack = start(f"[agent]\nper = socket\n[metrics]\n{ghz} {hit} tma_info_thread_clks\n"
                  "[cgroups]\nmatch = /none\nevents = cs\n")
    for found in at_two_intervals(stack, [
            f"{scope}.{name}" for scope in ("metric", "metric.total", "by.socket.metric")
            for name in (ghz, hit, "tma_info_thread_clks")]):
        assert found["metric.tma_info_thread_clks"] == pytest.approx(cycles, rel=0.01)
        assert found["metric.total.tma_info_thread_clks"][None] == pytest.approx(
            sum(cycles.values()), rel=0.01)
        for name in ghz, hit:
            size = mean(found[f"metric.{name}"].values())
            assert [*found[f"metric.total.{name}"].values(),
                    *found[f"by.socket.metric.{name}"].values()] == [
                pytest.approx(size, rel=0.01)] * 3

    names = ["perfevent.cgroup.ratio.ipc.ghz", f"perfevent.cgroup.metric.{ghz}"]
    (cgroup := cgroups.ROOT / "lab-scope").mkdir()
    try:
        for method in "bpf", "events":
            stack.reload(f"[agent]\ncgroup_method = {method}\n[cgroups]\nmatch = /{cgroup.name}\n"
                         f"events = ipc\nmetrics = {ghz}\n")
            assert stack.client.value("perfevent.status.cgroups.method") == method
            stack.client.fetch_all(names)
            cgroups.work(cgroup, 1)
            hardware.pass_time(10)
            assert [values[f"/{cgroup.name}"] for values in stack.client.fetch_all(names).values()
                    ] == pytest.approx([cycles["cpu1"] / 1e9, found[f"metric.{ghz}"]["cpu1"]],
                                       rel=0.02)
    finally:
        cgroup.rmdir()


@needs_newest_tables
def test_the_newest_tables_power_is_in_watts(start):
    name = "tma_info_system_power"
    stack = start(f"[agent]\ntables = {NEWEST_TABLES}\n[metrics]\n{name}\n")
    watts = {f"socket{socket}": rates.watts("pkg", socket) + rates.watts("ram", socket)
             for socket in range(2)}
    for found in at_two_intervals(stack, [f"metric.{name}"]):
        assert found[f"metric.{name}"] == pytest.approx(watts, rel=0.01)


@pytest.mark.machines("skylake-sp")
def test_a_constraint_keeps_a_formula_from_getting_a_group_of_its_own(new_stack, slow_turns):
    """Each pair of formulas has one event in common, and needs it twice to have a group each."""
    constraints = ["", "NO_GROUP_EVENTS", "NO_GROUP_EVENTS_NMI", "NO_GROUP_EVENTS_SMT"]
    codes = iter([*general(15), *range(0xe1, 0xef)])
    common, table, truth = {}, [], {}
    for constraint in constraints:
        common[constraint] = divisor = next(codes)
        for _ in range(2):
            terms, name = [next(codes) for _ in range(3)], f"f{len(table)}"
            truth[f"metric.total.{name}"] = sum(map(rates.weight, terms)) / rates.weight(divisor)
            table.append({"MetricName": name, "MetricConstraint": constraint,
                          "MetricExpr": "(r{:x} + r{:x} + r{:x}) / r{:x}".format(*terms, divisor)})
    stack = new_stack("[metrics]\nall\n")
    stack.env["PERFEVENT_TABLES"] = str(stack.root / "tables")
    (stack.root / "tables/x86/model").mkdir(parents=True)
    (stack.root / "tables/x86/model/metrics.json").write_text(json.dumps(table))
    (stack.root / "tables/x86/mapfile.csv").write_text("GenuineIntel-6-55,v1,model,core\n")

    def copies():
        members = [name for group in groups(stack, "cpu/cpu0/").values()
                   for name in group.members.split()]
        return {constraint: members.count(f"r{code:x}") for constraint, code in common.items()}

    def assert_grouped(*wanted):
        counts = {constraint: 2 if constraint in wanted else 1 for constraint in constraints}
        wait_until(lambda: copies() == counts, f"the copies to be {counts}")
        assert [values.get(None) for values in measure(stack, truth)] == pytest.approx(
            list(truth.values()), rel=0.01)

    stack.start()
    assert_grouped("")
    hardware.stop_watchdog()
    hardware.set_smt(False)
    stack.reload()
    assert_grouped("", "NO_GROUP_EVENTS_NMI", "NO_GROUP_EVENTS_SMT")


def test_no_value_spans_hotplug_and_the_next_is_right(start):
    stack = start("[metrics]\nipc = instructions / cycles\n"
                  "each = cycles / duration_time / #num_cpus_online\n")
    names = [f"perfevent.metric.{name}" for name in ("ipc", "each", "total.each")]

    def next_interval():
        hardware.pass_time(100, 10)
        return list(stack.client.fetch_all(names).values())

    def truth(cpus):
        cycles, instructions = rates.core(rates.CYCLES, cpus), rates.core(rates.INSTRUCTIONS, cpus)
        return [pytest.approx(values, 0.01) for values in (
            {cpu: instructions[cpu] / cycles[cpu] for cpu in cycles}, cycles,
            {None: sum(cycles.values()) / len(cpus)})]

    def plug(cpus, *changes):
        """The load before the change would show in a value that spanned it."""
        hardware.set_parameter("load", 10)
        hardware.pass_time(100, 10)
        hardware.set_parameter("load", 100)
        with stack.agent_stopped():
            for online in changes:
                hardware.set_online(2, online)
        wait_until(lambda: stack.client.value("perfevent.active") == 2 * len(cpus), "regrouping")

    assert next_interval() == truth(hardware.CPUS)
    plug(hardware.CPUS, False, True)
    assert next_interval() == [{}, {}, {}]
    assert next_interval() == truth(hardware.CPUS)
    # With other CPUs the counters are others, and a client starts afresh, as a new one would.
    for cpus, online in ([0, 1, 3], False), (hardware.CPUS, True):
        plug(cpus, online)
        assert next_interval() in ([{}, {}, {}], truth(cpus))
        assert next_interval() == truth(cpus)
