# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters that wrap, saturate, lie or die, as the agent serves them from the real drivers."""

import os

import pytest
from pytest import approx

from harness.default_config import DEFAULT_CONFIG
from harness.metrics import value
from harness.wait import wait_until
from lab import hardware, rates
from lab.agent import await_state, reason, states
from lab.hardware import pass_time, set_parameter
from lab.meter import Meter, assert_counts

DAY = 86400
PACKAGE = "perfevent.bundle.power.package"


def rates_over(stack, name, work):
    """By instance, for each second of the work that the call lets pass."""
    def sample():
        set_parameter("load", 0)
        found = wait_until(lambda: stack.client.fetch(name), f"values of {name}"), hardware.work()
        set_parameter("load", 100)
        return found

    before, began = sample()
    work()
    after, ended = sample()
    return {instance: (after[instance] - before[instance]) / (ended - began) for instance in after}


def watts(first):
    return {f"socket{socket}": rates.watts("pkg", socket, first) for socket in (0, 1)}


@pytest.mark.machines("zen4", "sapphire-rapids")
def test_energy_at_500_watts_is_right_between_slow_fetches(start):
    set_parameter("watts", 500)
    stack = start("[bundles]\npower optional\n")
    hardware.vary_load(4, period=400)
    found = rates_over(stack, PACKAGE, lambda: pass_time(1500, step=5))
    assert found == approx(watts(500), rel=1e-4)


@pytest.mark.machines("zen4")
def test_energy_that_may_have_wrapped_while_the_agent_was_stopped_is_not_believed(start):
    set_parameter("watts", 500)
    stack = start("[bundles]\npower optional\n")

    def stop_for_a_while():
        with stack.agent_stopped():
            pass_time(300, step=5)
        stack.client.fetch(PACKAGE)
        pass_time(20, step=5)
    assert rates_over(stack, PACKAGE, stop_for_a_while) == approx(watts(500), rel=0.02)


@pytest.mark.machines("zen4")
def test_amds_uncore_stays_right_for_ten_days_of_counts_without_a_fetch(start):
    """At this load half a day is enough to fill a counter."""
    stack = start("[dynamic]\namd_umc_0/event=0xa,rdwrmask=1,name=umc/\n"
                  "amd_l3/event=4,umask=0xff,name=l3/\n")

    def ten_days():
        set_parameter("load", 2000)
        pass_time(DAY / 2, step=100)
    truth = rates.box_rate(rates.weight(rates.UMC_READ), 0)
    opens = hardware.tally("opens")[0]
    assert truth * 20 * DAY / 2 > 2**48
    assert rates_over(stack, value("umc"), ten_days) == approx({"cpu0": truth}, rel=1e-4)
    assert hardware.tally("opens")[0] > opens
    assert rates_over(stack, value("l3"), ten_days) == approx(rates.uncore(0xff04, 0), rel=1e-4)


def test_platform_energy_has_no_value_until_it_has_advanced(start):
    stack = start("[bundles]\npower optional\n")
    names = ["perfevent.bundle.power.platform", "perfevent.bundle.power.total.platform"]
    await_state(stack, "bundle.power.platform", "dead")
    assert stack.client.fetch_all(names) == dict.fromkeys(names, {})
    assert "never advanced" in reason(stack, "bundle.power.platform")
    set_parameter("platform_watts", 400)
    pass_time(1)
    assert rates_over(stack, names[0], lambda: pass_time(1000, step=10))["socket0"] == approx(
        400, rel=1e-3)


@pytest.mark.machines("cascade-lake-ap")
def test_each_die_is_read_on_itself_wherever_the_agent_runs(start):
    stack = start("[dynamic]\npower.energy-pkg\npower.energy-ram 3\n")
    for cpu in (1, 2):
        os.sched_setaffinity(stack.agent_pid, {cpu})
        found = rates_over(stack, value("power.energy_pkg"), lambda: pass_time(40, step=5))
        assert found == approx(
            {f"cpu{2 * die}": rates.watts("pkg", die) * 2**32 for die in range(4)}, rel=1e-3)
    assert set(states(stack).values()) == {"counting"}


@pytest.mark.machines("skylake-sp")
def test_topdown_slots_follow_a_switch_of_smt(start):
    stack = start("[bundles]\ntopdown\n")
    cores = {f"socket{core}/core0": 4 * rates.core(rates.CYCLES)[f"cpu{2 * core}"]
             for core in (0, 1)}
    Meter(stack, {"perfevent.bundle.topdown.slots": cores}).assert_true_rates()
    hardware.set_smt(False)
    Meter(stack, {"perfevent.bundle.topdown.slots": cores}).assert_true_rates()


@pytest.mark.machines("alder-lake-no-e-cores")
def test_a_hybrid_cpu_without_its_efficient_cores_has_one_core_type(start):
    stack = start(DEFAULT_CONFIG + "[dynamic]\ncpu/event=0xc4/\n")
    assert_counts(stack, {"cpu.event_0xc4": rates.core(rates.BRANCHES)})
    retiring = {"perfevent.bundle.topdown.retiring": rates.topdown("retiring")}
    Meter(stack, retiring).assert_true_rates()


def virtual_cpus(*numbers):
    return {f"hv_24x7.HPM_PCYC_domain_3_vcpu_{number}_lpar_7":
            {"cpu0": rates.hv_24x7(0x28, number, 3, lpar=7)} for number in numbers}


@pytest.mark.machines("powervm")
@pytest.mark.parametrize("dropped", [0, 2], ids=["the leader", "a sibling"])
def test_a_dropped_counter_silences_only_itself(start, dropped):
    stack = start("[dynamic]\nhv_24x7.HPM_PCYC domain:3 vcpu:0-3 lpar:7\n")
    dead, = virtual_cpus(dropped)
    meter = assert_counts(stack, virtual_cpus(0, 1, 2, 3))
    set_parameter("dropped", dropped)
    meter.truth[value(dead)] = {}
    meter.assert_true_rates()
    assert [event for event, state in states(stack).items() if state != "counting"] == [dead]
    assert "virtual CPU" in reason(stack, dead)
    set_parameter("dropped", -1)
    assert_counts(stack, virtual_cpus(0, 1, 2, 3))


@pytest.mark.machines("powervm")
@pytest.mark.parametrize("leap", [2**43, -2**43], ids=["forward", "back"])
def test_a_migration_leaves_no_leap(start, leap):
    stack = start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n")
    name = value("hv_24x7.PM_PB_CYC_chip_1")

    def migrate():
        pass_time(10)
        set_parameter("head_start", hardware.HEAD_START + leap)
        assert stack.client.fetch(name) == {}
        pass_time(100, step=10)
    assert rates_over(stack, name, migrate) == approx({"cpu0": rates.hv_24x7(0x80, 1)}, rel=0.02)


@pytest.mark.machines("powervm")
def test_chips_are_counted_once_on_a_kernel_without_the_cpumask(start):
    (hardware.edit_sysfs("hv_24x7") / "cpumask").unlink()
    stack = start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n")
    assert_counts(stack, {"hv_24x7.PM_PB_CYC_chip_1": {"cpu0": rates.hv_24x7(0x80, 1)}})
