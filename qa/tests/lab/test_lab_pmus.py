# SPDX-License-Identifier: GPL-2.0-or-later
"""Hybrid cores, topdown and uncore boxes, named in perf's words."""

import pytest

from lab import hardware, rates
from lab.agent import general, group_sizes, groups, states
from lab.meter import assert_counts

BIG, LITTLE = [0, 1], [2, 3]


@pytest.mark.machines("alder-lake")
def test_each_core_type_counts_on_its_own_pmu(start):
    """libpfm 4.13 does not know Alder Lake, so it is told of a server with the same big cores."""
    stack = start("[spr]\nINSTRUCTIONS_RETIRED\nperf::cycles\ninstructions\n"
                  "[dynamic]\nbranches:u\ncpu_core/LLC-loads/\ncpu_atom/r3c,name=EVENT/\n"
                  "cpu_core/topdown-retiring/\ncpu_atom/topdown-retiring/\n",
                  env={"LIBPFM_FORCE_PMU": "spr", "LIBPFM_ENCODE_INACTIVE": "1"})
    meter = assert_counts(stack, {
        "INSTRUCTIONS_RETIRED": rates.core(rates.INSTRUCTIONS, BIG),
        "instructions": rates.core(rates.INSTRUCTIONS),
        "perf__cycles": rates.core(rates.CYCLES),
        "branches_u": rates.core(rates.BRANCHES, share=0.75),
        "cpu_core.LLC_loads": rates.core(0x12a, BIG, config1=0x10001),
        "EVENT": rates.core(rates.CYCLES, LITTLE),
        "cpu_core.topdown_retiring": rates.topdown("retiring", BIG),
        "cpu_atom.topdown_retiring": rates.core(0xc2, LITTLE)})
    assert set(groups(stack)) == {"cpu_core/cpu0/0", "cpu_core/cpu1/0", "cpu_atom/cpu2/0",
                                  "cpu_atom/cpu3/0"}

    # The PMU's list of CPUs empties with them.
    for online in (False, True):
        for cpu in LITTLE:
            hardware.set_online(cpu, online)
        meter.sample()
    meter.assert_true_rates()


def test_pseudo_events_get_a_slots_leader_and_use_no_counter(start):
    stack = start("[dynamic]\ninstructions\n" + "".join(f"r{code:x}\n" for code in general(8)) +
                  "".join(f"cpu/topdown-{name}/\n" for name in rates.TOPDOWN))
    meter = assert_counts(stack, {
        "rb4": rates.core(0xb4),
        **{f"cpu.topdown_{name.replace('-', '_')}": rates.topdown(name)
           for name in rates.TOPDOWN}})
    assert group_sizes(stack, "cpu/cpu0/") == [1 + 8 + 8 + 1]
    assert set(states(stack).values()) == {"counting"}

    # Splitting the group must leave them with their leader.
    with hardware.counters_taken(1):
        meter.assert_true_rates()


def test_a_family_fans_out_to_its_numbered_boxes(start):
    stack = start("[dynamic]\nuncore_imc/event=0x05,umask=0xcf/\nuncore_imc/cas_count_write/\n"
                  "uncore_iio_free_running/ioclk/\n")
    truth = {f"{family}_{box}.{event}": rates.uncore(config, box) for box in (0, 1)
             for family, event, config in [
                 ("uncore_imc", "event_0x05_umask_0xcf", rates.CAS_READ),
                 ("uncore_imc", "cas_count_write", rates.CAS_WRITE),
                 ("uncore_iio_free_running", "ioclk", 0x340e)]}
    assert states(stack) == dict.fromkeys(truth, "counting")
    assert_counts(stack, truth)
    assert hardware.tally("held") == [6, 0, 6, 0]


def test_iio_groups_hold_two_events_of_each_kind(start):
    events = [(code, port) for code in (0x83, 0xc0) for port in (1, 2, 4, 8)]
    stack = start("[dynamic]\n" + "".join(
        f"uncore_iio_1/event={code},umask=4,ch_mask={port},fc_mask=7,name=e{code}_{port}/\n"
        for code, port in events))
    assert_counts(stack, {f"e{code}_{port}": rates.uncore(rates.iio_config(code, 4, port), 1)
                          for code, port in events})
    assert group_sizes(stack, "uncore_iio_1/") == [4] * 4


@pytest.mark.machines("skylake-sp", "ice-lake-sp", "alder-lake", "zen3", "zen4")
def test_compare_finds_perf_agreeing_on_each_machine(new_stack):
    stack = new_stack("[dynamic]\nmsr/aperf/\npower/energy-pkg/\ninstructions\n")
    assert "3 agree, 0 differ, 0 not compared" in stack.run("pcp-perfevent", "compare").stdout


def test_compare_finds_perf_agreeing_on_every_kind_of_pmu(new_stack):
    stack = new_stack("[dynamic]\ncycles\ntopdown-retiring\nuncore_imc_0.cas_count_read\n"
                      "power/energy-pkg/\n")
    assert "4 agree, 0 differ, 0 not compared" in stack.run("pcp-perfevent", "compare").stdout
