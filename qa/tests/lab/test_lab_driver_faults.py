# SPDX-License-Identifier: GPL-2.0-or-later
"""Counts that the real drivers would get wrong, and events that they treat as one."""

import pytest
from pytest import approx

from harness.default_config import DEFAULT_CONFIG
from lab import hardware, rates
from lab.agent import group_sizes, reason
from lab.meter import Meter, assert_counts
from oracle.tables import needs_tables

TRANSMIT = 0xf02


def test_the_driver_does_take_every_upi_link_for_link_0():
    """If this fails the kernel has been mended, and machine/driver_faults.c should know."""
    hardware.set_parameter("load", 0)
    with hardware.Counter(hardware.pmu_type("uncore_upi_1"), TRANSMIT, 0) as link:
        began = hardware.work()
        hardware.set_parameter("load", 100)
        hardware.pass_time(1)
        hardware.set_parameter("load", 0)
        assert link.read()[2][0] / (hardware.work() - began) == approx(
            rates.uncore(TRANSMIT, 0)["cpu0"], rel=1e-3)


def test_only_upi_link_0_is_served_on_sapphire_rapids(start):
    stack = start("[bundles]\nupi\n[dynamic]\nuncore_upi_1/event=2,umask=0xf,name=second/\n")
    Meter(stack, {"perfevent.bundle.upi.total.transmit": {}, "perfevent.bundle.upi.transmit": {
        f"UPI{socket}/0": 64 / 9 * rates.box_rate(rates.weight(TRANSMIT), socket)
        for socket in (0, 1)}}).assert_true_rates()
    assert "registers of link 0" in reason(stack, "second")


@pytest.mark.machines("zen4")
def test_cgroups_generic_events_take_no_counter_beside_the_default_config(start):
    stack = start(DEFAULT_CONFIG
                  + "[dynamic]\nref-cycles\n[cgroups]\nmatch = /*\nevents = cycles instructions\n")
    assert stack.client.value("perfevent.status.cgroups.method") == "bpf"
    assert group_sizes(stack, "cpu/cpu1/") == [5]


@needs_tables
@pytest.mark.machines("zen4", "sapphire-rapids", "alder-lake")
def test_generic_names_aliases_and_the_tables_names_are_one_member(start, machine):
    in_table = "ex_ret_instr" if machine == "zen4" else "inst_retired.any"
    stack = start(f"[dynamic]\ninstructions\nrc0\ncpu.instructions\n{in_table}\n"
                  f"[metrics]\nx = instructions / {in_table}\n")
    assert_counts(stack, dict.fromkeys(["instructions", in_table], rates.core(rates.INSTRUCTIONS)))
    assert group_sizes(stack, "") == [1] * len(hardware.CPUS)
