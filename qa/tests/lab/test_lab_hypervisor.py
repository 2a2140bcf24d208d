# SPDX-License-Identifier: GPL-2.0-or-later
"""POWER's hypervisor counters: many of them, failing, and slow."""

import pytest

from harness.wait import wait_until
from lab import hardware, rates
from lab.agent import await_state, group_sizes, reason, states
from lab.hardware import set_parameter
from lab.meter import Meter, assert_counts, value, values

pytestmark = pytest.mark.machines("powervm")

DISPATCH = "hv_gpci.dispatch_timebase_by_processor_processor_time_in_timebase_cycles"


def core_rates(cores):
    return {f"hv_24x7.CPM_CS_32MHZ_CYC_domain_2_core_{core}":
            {"cpu0": rates.hv_24x7(0x20, core, domain=2)} for core in cores}


def test_every_core_and_chip_in_few_calls(start):
    stack = start("[dynamic]\nhv_24x7.CPM_CS_32MHZ_CYC domain:2\nhv_24x7.PM_PB_CYC\n"
                  "hv_24x7.HPM_PCYC domain:3 vcpu:5 lpar:7\nhv_24x7.PM_PAU_CYC chip:4\n")
    assert_counts(stack, {
        **core_rates([0, 63, 64, 159]),
        "hv_24x7.PM_PB_CYC_chip_3": {"cpu0": rates.hv_24x7(0x80, 3)},
        "hv_24x7.HPM_PCYC_domain_3_vcpu_5_lpar_7": {"cpu0": rates.hv_24x7(0x28, 5, 3, lpar=7)}})
    sizes = group_sizes(stack, "hv_24x7/")
    assert (len(sizes), sum(sizes)) == (3, 160 + 4 + 1)
    assert stack.client.value("perfevent.status.config.errors") == 1

    calls = sum(hardware.tally("calls"))
    stack.client.fetch("perfevent.group.running")
    assert sum(hardware.tally("calls")) == calls + 3


@pytest.mark.parametrize("line, event, rate", [
    ("hv_24x7.PM_PB_CYC chip:1", "hv_24x7.PM_PB_CYC_chip_1", rates.hv_24x7(0x80, 1)),
    (f"{DISPATCH} phys_processor_idx:3", f"{DISPATCH}_phys_processor_idx_3",
     rates.hv_gpci(0x10, 3)),
], ids=["an error", "a raw zero"])
def test_a_failed_call_never_becomes_a_number(start, line, event, rate):
    stack = start(f"[dynamic]\n{line}\n")
    meter = Meter(stack, values({event: {"cpu0": rate}}))
    assert meter.sample().values[value(event)]
    set_parameter("failing", 1)
    for _ in range(3):
        assert meter.sample().values == {value(event): {}}
    await_state(stack, event, "failing")
    assert reason(stack, event)
    assert stack.client.value("perfevent.status.read_errors") >= 3
    set_parameter("failing", 0)
    meter.assert_true_rates()
    assert states(stack) == {event: "counting"}


def test_a_call_that_fails_as_counting_resumes_leaves_no_leap(start):
    stack = start(f"[dynamic]\n{DISPATCH} phys_processor_idx:3\n")
    meter = Meter(stack, values({f"{DISPATCH}_phys_processor_idx_3":
                                 {"cpu0": rates.hv_gpci(0x10, 3)}}))
    meter.sample()
    stack.run("perfalloc", "sh", "-c", "echo 1 >/sys/module/lab/parameters/failing")
    wait_until(lambda: not stack.client.value("perfevent.status.paused"), "counting to resume")
    meter.sample()
    set_parameter("failing", 0)
    meter.assert_true_rates()


def test_slow_calls_never_get_the_agent_dropped(start):
    """Opening takes over 5 s and so does a full read, against pmcd's limits of 3 s and 5 s."""
    # The first start is a patient one, as the emulator has yet to translate the programs.
    stack = start("[dynamic]\nhv_24x7.CPM_CS_32MHZ_CYC 1-3 domain:2\n")
    stack.stop()
    set_parameter("call_us", 2_500)  # An open makes two calls.
    stack.patient = False
    stack.start()
    wait_until(lambda: stack.client.value("perfevent.active") == 480, "every event to open")

    set_parameter("call_us", 600_000)
    assert 0 < len(stack.client.fetch("perfevent.group.running")) < 9
    set_parameter("call_us", 0)
    assert len(stack.client.fetch("perfevent.group.running")) == 9
    assert stack.client.fetch("pmcd.agent.status")["perfevent"] == 0
