# SPDX-License-Identifier: GPL-2.0-or-later
"""perfalloc really frees the counters."""

import fcntl
import time

import pytest

from harness.programs import BUILD, STOCK
from harness.wait import wait_until
from lab import hardware, rates
from lab.meter import Meter, assert_counts, value

CONFIG = "[dynamic]\ncycles\nbranches\nuncore_imc_0.cas_count_read\n"
TRUTH = {"cycles": rates.core(rates.CYCLES), "branches": rates.core(rates.BRANCHES),
         "uncore_imc_0.cas_count_read": rates.uncore(rates.CAS_READ, 0)}


def counters_are_free():
    return not any(hardware.tally("held"))


@pytest.fixture
def xeon(start):
    stack = start(CONFIG)
    wait_until(lambda: hardware.tally("held") == [3, 2, 3, 2], "the agent to take its counters")
    return stack


def test_the_command_finds_every_counter_free(xeon):
    for _ in range(3):
        held = xeon.run(BUILD / "perfalloc", "cat", "/sys/module/lab/parameters/held")
        assert held.stdout.split() == ["0"] * 4
    assert_counts(xeon, TRUTH)


def test_counters_stay_free_through_hotplug_and_reload(xeon):
    holder = xeon.spawn([STOCK / "perfalloc", "-f", xeon.lock_file])
    wait_until(counters_are_free, "the stock perfalloc to pause the agent")
    # The kernel turns disabled uncore events on as it moves them to another CPU.
    hardware.set_online(2, False)
    wait_until(counters_are_free, "the moved events to be turned off again")
    hardware.set_online(2, True)
    xeon.reload(CONFIG + "instructions\n")
    assert xeon.client.value("perfevent.active") == 0
    assert counters_are_free()
    holder.terminate()
    assert_counts(xeon, {**TRUTH, "instructions": rates.core(rates.INSTRUCTIONS)})


@pytest.mark.machines("powervm")
def test_a_pause_is_left_out_of_a_hypervisor_counter_that_ran_on(start):
    stack = start("[dynamic]\nhv_24x7.PM_PB_CYC chip:2\n")
    name, rate = value("hv_24x7.PM_PB_CYC_chip_2"), rates.hv_24x7(0x80, 2)
    meter = Meter(stack, {name: {"cpu0": rate}})
    with stack.lock_file.open() as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)
        wait_until(lambda: stack.client.value("perfevent.status.paused"), "the pause")
        paused = meter.sample().values
        time.sleep(1)
        assert meter.sample().values == paused
        released = time.monotonic()
    wait_until(lambda: meter.sample().values != paused, "counting to resume")
    last = meter.sample()
    assert last.values[name]["cpu0"] - paused[name]["cpu0"] <= rate * (last.latest - released)
