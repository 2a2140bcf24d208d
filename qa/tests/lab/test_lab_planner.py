# SPDX-License-Identifier: GPL-2.0-or-later
"""The groups that the agent forms, on a PMU that has the last word on what fits."""

import pytest

from lab import hardware, rates
from lab.agent import (general, group_sizes, groups, raw_config, raw_rates, reads_per_fetch, reason,
                       states)
from lab.meter import assert_counts, value

FIXED = [rates.CYCLES, rates.INSTRUCTIONS, rates.REF_CYCLES]
FIRST_FOUR_COUNTERS = [0x11, 0x12, 0x13, 0x14, 0x15, 0x16]
FIRST_COUNTER = [0x04a4, 0x08a4, 0x00ce]


@pytest.mark.parametrize("codes, sizes", [
    pytest.param(general(4) + FIRST_FOUR_COUNTERS[:4] + FIXED, [11], id="every counter used"),
    pytest.param(general(15) + [*range(0xc8, 0xd0)], [7, 8, 8], id="balanced"),
    pytest.param(FIRST_FOUR_COUNTERS + general(2), [4, 4], id="counter masks"),
    pytest.param(general(3) + FIRST_COUNTER, [2, 2, 2], id="one counter for three"),
])
def test_fewest_groups_that_run(start, codes, sizes):
    hardware.stop_watchdog()
    stack = start(raw_config(codes))
    truth = raw_rates(codes)
    assert_counts(stack, truth)
    assert [group_sizes(stack, f"cpu/cpu{cpu}/") for cpu in hardware.CPUS] == [sizes] * 4
    assert set(states(stack).values()) == {"counting" if len(sizes) == 1 else "multiplexed"}
    assert reads_per_fetch(stack, [value(event) for event in truth]) == [len(sizes)] * 4
    assert reads_per_fetch(stack, [value(min(truth))]) == [1] * 4


@pytest.mark.machines("skylake-sp")
def test_trial_opens_are_made_once_per_kind_of_cpu(start):
    """The events fit, since a busy host can stall rotation, and a starved group is opened anew."""
    stack = start(raw_config(general(4)))
    assert group_sizes(stack, "cpu/cpu3/") == [4]
    *others, tried = sorted(hardware.tally("opens"))
    assert others == [4, 4, 4] and tried > 4


@pytest.mark.machines("skylake-sp")
def test_braces_are_never_split(start):
    stack = start("[dynamic]\n{rb1,rb2,rb3,rb4}\nrb5\n{rb6,rb7,rb8,rb9,rba}\n")
    assert_counts(stack, {f"r{code:x}": rates.core(code) for code in general(5)})
    alone, together = sorted(groups(stack, "cpu/cpu1/").values(), key=lambda group: group.size)
    assert (alone.members, together.size) == ("rb5", 4)
    assert {event for event, state in states(stack).items() if state == "refused"} == {
        "rb6", "rb7", "rb8", "rb9", "rba"}
    assert "fit" in reason(stack, "rb6")


def test_agent_cpus_keeps_every_open_and_read_off_the_others(start):
    stack = start("[agent]\ncpus = 0,2-3\n[dynamic]\ncycles\nuncore_imc_0.cas_count_read\n")
    hardware.set_online(1, False)
    hardware.set_online(1, True)
    assert_counts(stack, {"cycles": rates.core(rates.CYCLES, [0, 2, 3]),
                          "uncore_imc_0.cas_count_read": rates.uncore(rates.CAS_READ, 0)})
    assert hardware.tally("opens")[1] == hardware.tally("reads")[1] == 0


def test_agent_cpus_is_not_undone_by_a_driver_that_moves_events(start):
    stack = start("[agent]\ncpus = 0-1,3\n[dynamic]\ncycles\nuncore_imc_0.cas_count_read\n")
    stack.client.fetch_all(stack.client.names("perfevent.hwcounters"))
    opens, reads = hardware.tally("opens"), hardware.tally("reads")
    assert opens[2] == reads[2] == 0 < reads[3]
