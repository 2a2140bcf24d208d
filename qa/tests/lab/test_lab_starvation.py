# SPDX-License-Identifier: GPL-2.0-or-later
"""Others hold counters that the agent's groups were planned for."""

import pytest

from harness.wait import wait_until
from lab import rates
from lab.agent import await_state, general, group_sizes, raw_config, raw_rates, reason, states
from lab.hardware import counters_taken, pass_time, set_parameter
from lab.meter import Meter, assert_counts, value, values

pytestmark = pytest.mark.machines("skylake-sp")


@pytest.mark.parametrize("events", [4, 6, 8])
def test_one_counter_taken_from_the_start(start, events):
    with counters_taken(1):
        stack = start(raw_config(general(events)))
        assert_counts(stack, raw_rates(general(events)))
        assert max(group_sizes(stack, "cpu/")) <= 3
        assert set(states(stack).values()) == {"multiplexed"}


def test_a_group_is_split_where_it_starves_and_merged_when_there_is_room(start):
    stack = start(raw_config(general(4)))
    meter = Meter(stack, values(raw_rates(general(4))))
    meter.sample()
    assert group_sizes(stack, "cpu/") == [4] * 4
    with counters_taken(2, cpus=[1]):
        wait_until(lambda: meter.sample() and max(group_sizes(stack, "cpu/cpu1/")) <= 2, "a split")
        meter.assert_true_rates()
        assert group_sizes(stack, "cpu/cpu2/") == [4]
    wait_until(lambda: meter.sample() and group_sizes(stack, "cpu/") == [4] * 4, "the merge")
    meter.assert_true_rates()
    assert set(states(stack).values()) == {"counting"}
    assert stack.client.value("perfevent.status.regroups") >= 2


def test_a_new_rate_is_scaled_by_the_present_duty_cycle(start):
    """Scaling the whole count by the whole running time is right only at a constant rate."""
    stack = start(raw_config(general(6)))
    assert_counts(stack, raw_rates(general(6)))
    pass_time(20, step=20)
    stack.client.fetch_all([value(event) for event in raw_rates(general(6))])
    set_parameter("load", 400)
    with counters_taken(1):
        assert_counts(stack, {f"RAW_e{code:x}": rates.core(code, share=4) for code in general(6)})


def test_the_watchdog_pushes_cycles_out_of_a_full_group(start):
    codes = [rates.CYCLES, *general(4)]
    stack = start(raw_config(codes))
    assert_counts(stack, raw_rates(codes))
    assert max(group_sizes(stack, "cpu/")) <= 4


def test_an_event_that_never_ran_has_no_value(start):
    with counters_taken(4):
        stack = start(raw_config([rates.INSTRUCTIONS, 0xb1]))
        await_state(stack, "RAW_eb1", "starved")
        meter = assert_counts(stack, {**raw_rates([rates.INSTRUCTIONS]), "RAW_eb1": {}})
        assert "counter" in reason(stack, "RAW_eb1")
        assert stack.client.value("perfevent.status.events.starved") == 1
    meter.truth[value("RAW_eb1")] = rates.core(0xb1)
    meter.assert_true_rates()


def test_beside_the_stock_agent_both_count_truly(start):
    ours, theirs = general(8)[:4], general(8)[4:]
    with counters_taken(1):
        stock = start(raw_config(theirs), stock=True)
        assert_counts(start(raw_config(ours)), raw_rates(ours))
        assert_counts(stock, raw_rates(theirs))


@pytest.mark.machines("sapphire-rapids")
def test_a_group_with_counters_to_spare_starves_for_one_in_particular(start):
    codes = [rates.CYCLES, 0x11, 0x12, 0x13, 0x14, *general(2)]
    with counters_taken(1, config=0x15):
        assert_counts(start(raw_config(codes)), raw_rates(codes))


def test_starved_braces_stay_whole_and_let_the_others_count(start):
    with counters_taken(1):
        stack = start("[dynamic]\n{rb1,rb2,rb3,rb4}\nrb5\n")
        await_state(stack, "rb1", "starved")
        assert_counts(stack, {"rb1": {}, "rb5": rates.core(0xb5)})
        assert group_sizes(stack, "cpu/cpu0/") == [1, 4]
