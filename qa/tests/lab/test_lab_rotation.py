# SPDX-License-Identifier: GPL-2.0-or-later
"""Duty cycles beside stock's, and formulas whose terms take turns, on the real drivers."""

from contextlib import contextmanager

import pytest

from harness.metrics import dutycycle
from harness.wait import wait_until
from lab import hardware, rates
from lab.agent import general, group_sizes, groups, raw_config, raw_rates, reason

TURN_SECONDS = 10


@contextmanager
def long_turns():
    """Each step of the clock is one turn. With short ones, chance picks the group for a step."""
    hardware.set_turn_length(TURN_SECONDS * 1000)
    try:
        yield
    finally:
        hardware.reset()
        # A turn that has begun keeps its length.
        hardware.pass_time(TURN_SECONDS, step=TURN_SECONDS)


def lowest_duty_cycle(stack, codes):
    """Over a number of turns that 3, 5, 6 and 7 groups all divide."""
    hardware.pass_time(420 * TURN_SECONDS, step=TURN_SECONDS)
    found = stack.client.fetch_all([dutycycle(event) for event in raw_rates(codes)])
    return min(by_cpu["cpu1"] for by_cpu in found.values())


CASES = {
    "skylake-sp": [(general(5), 4 / 5, 5), (general(6), 2 / 3, 3),
                   ([rates.CYCLES, *general(5)], 2 / 3, 3)],
    # The watchdog has one of the six counters.
    "zen4": [(general(7), 5 / 7, 7)],
}


@pytest.mark.machines(*CASES)
@long_turns()
def test_the_duty_cycle_is_no_lower_than_stocks(start, machine):
    for codes, expected, reads in CASES[machine]:
        stock = start(raw_config(codes), stock=True)
        stocks = lowest_duty_cycle(stock, codes)
        stock.stop()
        stack = start(raw_config(codes))
        ours = lowest_duty_cycle(stack, codes)
        assert len(group_sizes(stack, "cpu/cpu1/")) == reads
        stack.stop()
        assert (ours, stocks) == pytest.approx((expected, expected), rel=0.01)


@pytest.mark.machines("skylake-sp")
def test_groups_are_planned_anew_when_fewer_of_them_run_at_once(start):
    stack = start(raw_config(general(6)))
    assert group_sizes(stack, "cpu/cpu1/") == [2, 2, 2]
    with hardware.counters_taken(1, cpus=[1]):
        def is_regrouped():
            hardware.pass_time(3, step=0.1)
            return group_sizes(stack, "cpu/cpu1/") == [3, 3]
        wait_until(is_regrouped, "two groups of three")
    assert group_sizes(stack, "cpu/cpu2/") == [2, 2, 2]


@pytest.mark.machines("skylake-sp")
def test_the_rotation_setting_lasts_as_long_as_its_line_and_the_agent(start):
    interval = hardware.PMUS / "cpu/perf_event_mux_interval_ms"
    original = int(interval.read_text())
    config = raw_config(general(6))
    stack = start(config + "[agent]\nrotation = 125ms\n")
    assert int(interval.read_text()) == 125
    stack.reload(config)
    assert int(interval.read_text()) == original
    assert f"their CPUs every {original} ms" in stack.run("pcp-perfevent", "check").stdout
    stack.reload(config + "[agent]\nrotation = 50ms\n")
    assert int(interval.read_text()) == 50
    stack.stop()
    assert int(interval.read_text()) == original


@pytest.mark.machines("zen4")
def test_a_formulas_terms_see_the_same_load(start):
    """Each turn has another load, so terms in different groups would be far apart."""
    names = [f"perfevent.bundle.{output}" for output in (
        "topdown.bad_speculation", "topdown.slots", "ipc.instructions", "ipc.cycles")]
    with long_turns():
        stack = start("[bundles]\nipc\nbranch\ntopdown\n")
        assert len(groups(stack, "cpu/cpu1/")) == 4
        hardware.vary_load(100, period=70)
        hardware.pass_time(10 * TURN_SECONDS, step=TURN_SECONDS)
        bad, slots, instructions, cycles = (
            by_cpu["cpu1"] for by_cpu in stack.client.fetch_all(names).values())
    assert (bad / slots, instructions / cycles) == pytest.approx((60 / 600, 1.5), rel=0.001)

    # Level 1 needs six counters, and the watchdog has one of them.
    assert "do not fit" in reason(stack, "bundle.topdown.smt_contention")
    assert "topdown.smt_contention are counted at" in stack.run("pcp-perfevent", "check").stdout
