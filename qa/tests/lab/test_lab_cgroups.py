# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters per cgroup, on a PMU with too few counters and CPUs that come and go."""

import pytest

from harness.wait import wait_until
from lab import cgroups, rates
from lab.agent import general, raw_config, raw_rates, states
from lab.hardware import counters_taken, set_online
from lab.meter import assert_counts

EVENTS = {"cycles": rates.CYCLES, "rb7": 0xb7, "rb8": 0xb8, "rb9": 0xb9}
CONFIG = f"[cgroups]\nmatch = /lab-*\nevents = {' '.join(EVENTS)}\n"


@pytest.fixture
def busy():
    """A cgroup for the workload, beside one that stays idle."""
    made = [cgroups.ROOT / name for name in ("lab-busy", "lab-idle")]
    for cgroup in made:
        cgroup.mkdir()
    yield made[0]
    for cgroup in made:
        cgroup.rmdir()


def totals(stack, leaf="value", cgroup="/lab-busy"):
    found = stack.client.fetch_all([f"perfevent.cgroup.{event}.{leaf}" for event in EVENTS])
    return {event: by_cgroup.get(cgroup, 0) for event, by_cgroup in zip(EVENTS, found.values())}


def assert_work_is_counted(stack, cgroup, cpu):
    before = totals(stack)
    seconds = cgroups.work(cgroup, cpu)
    counted = {event: total - before[event] for event, total in totals(stack).items()}
    assert counted == {
        event: pytest.approx(seconds * rates.core(config)[f"cpu{cpu}"], rel=0.02)
        for event, config in EVENTS.items()}


@pytest.mark.machines("skylake-sp")
def test_cgroups_share_the_counters_with_system_wide_events(start, busy):
    stack = start(raw_config(general(3)) + CONFIG)
    assert_work_is_counted(stack, busy, 1)
    assert_work_is_counted(stack, busy, 3)
    assert 0.1 < totals(stack, "dutycycle")["rb7"] < 0.9
    assert_counts(stack, raw_rates(general(3)))
    assert not any(totals(stack, cgroup="/lab-idle").values())
    assert set(states(stack).values()) <= {"counting", "multiplexed"}


@pytest.mark.machines("skylake-sp")
def test_a_cgroup_whose_group_starves_is_split(start, busy):
    with counters_taken(2):
        stack = start(CONFIG)
        wait_until(lambda: cgroups.work(busy, 1) and all(totals(stack).values()), "a split")
        cgroups.work(busy, 1)
        assert_work_is_counted(stack, busy, 1)


@pytest.mark.machines("alder-lake")
def test_cgroup_totals_survive_hotplug(start, busy):
    stack = start(CONFIG)
    assert_work_is_counted(stack, busy, 2)
    before = totals(stack)
    set_online(2, False)
    assert totals(stack) == before
    set_online(2, True)
    wait_until(lambda: cgroups.work(busy, 2, rounds=1) and totals(stack) != before, "reopening")
    assert_work_is_counted(stack, busy, 2)
    assert_work_is_counted(stack, busy, 0)


def test_departed_cgroups_leave_no_watch_behind(start, busy):
    """Some kernels keep a watch on a removed cgroup until its owner gives it up."""
    stack = start("[cgroups]\nmatch = /lab-busy/*/*\nevents = software.page-faults\n")

    def watches():
        # A descriptor may close while they are being read.
        return stack.run("sh", "-c", f"cat /proc/{stack.agent_pid}/fdinfo/*",
                         check=False).stdout.count("inotify wd:")

    before = watches()
    pods = [busy / f"pod{n}" for n in range(5)]
    for pod in pods:
        pod.mkdir()
    wait_until(lambda: watches() == before + len(pods), "the pods to be watched")
    for pod in pods:
        pod.rmdir()
    wait_until(lambda: watches() == before, "the watches to be given up")
