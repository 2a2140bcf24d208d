# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables' metrics on the real drivers, against perf stat -M and the true rates."""

import json
import os

import pytest

from harness.wait import wait_until
from lab import hardware, perf, rates
from lab.agent import general, groups
from oracle.formulas import metrics_in
from oracle.tables import CPUS, needs_tables

pytestmark = needs_tables

TURNS = 80


def take_turns():
    """Going to each CPU in turn waits until it has finished changing groups."""
    allowed = os.sched_getaffinity(0)
    for _ in range(TURNS):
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
    names = sorted({metric.name for metric in metrics_in(CPUS[machine].directories)
                    if set(metric.groups) & set(levels)})
    found = measure(stack, [f"{subtree}.total.{name}" for name in names
                            for subtree in ("metric", "formula.dutycycle.metric")])
    assert {name: values.get(None) for name, values in zip(names, found[::2])} == pytest.approx(
        {name: perfs[name] for name in names}, rel=0.002, abs=0.1)
    return min(values[None] for values in found[1::2])


def test_topdown_agrees_with_perf_in_one_group_and_multiplexed(start, machine, slow_turns):
    levels = ["TopdownL1", "TopdownL2", "TopdownL3"]
    hardware.stop_watchdog()
    # perf prints nothing for a formula that is 0 on a machine without persistent memory.
    perfs = {"tma_pmm_bound": 0} | perf.metrics(levels, take_turns)
    stack = start(f"[metrics]\n{levels[0]}\n")
    assert agreed_duty_cycle(stack, machine, levels[:1], perfs) > 0.99
    stack.reload("\n".join(["[metrics]", *levels, ""]))
    assert agreed_duty_cycle(stack, machine, levels, perfs) < 0.6


@pytest.mark.machines("powervm")
def test_a_formula_of_power10_gives_each_chips_true_value(start):
    stack = start("[metrics]\nMemory_RD_BW_Chip\n", env={"PERF_CPUID": CPUS["power10"].cpuid})
    [scale] = [metric.scale for metric in metrics_in("powerpc/power10")
               if metric.name == "Memory_RD_BW_Chip"]
    chips, total, interval = measure(stack, [f"{subtree}.Memory_RD_BW_Chip" for subtree in
                                             ("metric", "metric.total", "formula.interval.metric")])
    truth = {f"chip{chip}": scale * interval[None] * sum(
        rates.hv_24x7(0x100 + 0x10 * controller, chip) for controller in range(4))
        for chip in range(4)}
    assert len(set(truth.values())) > 1
    assert chips == pytest.approx(truth, rel=0.002)
    assert total[None] == pytest.approx(sum(truth.values()), rel=0.002)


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
