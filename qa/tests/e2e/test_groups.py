# SPDX-License-Identifier: GPL-2.0-or-later
"""Groups, the reads that a fetch costs, and descriptors."""

import re

import pytest

from harness import metrics, trace
from harness.host import await_sleep, open_counters
from harness.metrics import ACTIVE, STATUS, value
from harness.software_machine import BOTH, MACHINE, needs_two_cpus

pytestmark = needs_two_cpus

TAGGED = [value(f"soft.tagged_tag_{n}") for n in range(8)]
CHIPS = [value(f"hv_24x7.PM_PB_CYC_chip_{n}") for n in range(4)]
CONFIG = "[dynamic]\nsoft.tagged tag:0-7\nhv_24x7.PM_PB_CYC\n"


@pytest.mark.parametrize("names, profile, cpus_read", [
    (TAGGED, None, [0, 1]),
    (TAGGED[:1], None, [0, 1]),
    (TAGGED, [1], [1]),
    (CHIPS, None, [0]),
    (TAGGED + CHIPS + [metrics.dutycycle("soft.tagged_tag_0")], None, [0, 0, 1]),
    (["perfevent.version"], None, []),
], ids=["group", "member", "profile", "chips", "everything", "no-counter"])
def test_a_fetch_reads_each_group_that_it_needs_once(start, names, profile, cpus_read):
    stack = start(CONFIG, machine=MACHINE, **trace.TRACED)
    if profile:
        stack.client.profile(names[0], profile)
        assert list(stack.client.fetch(names[0])) == ["cpu1"]

    def fetch():
        stack.client.fetch_all(names)
    fetch()
    assert trace.cpus_read(stack, fetch) == cpus_read
    assert not re.search("openat|perf_event_open", trace.calls_during(stack, fetch))


def test_group_metrics_describe_the_groups(start):
    client = start(CONFIG, machine=MACHINE).client
    assert client.fetch("perfevent.group.size") == {
        "soft/cpu0/0": 8, "soft/cpu1/0": 8, "hv_24x7/cpu0/0": 4}
    assert "PM_PB_CYC_chip_3" in client.fetch("perfevent.group.members")["hv_24x7/cpu0/0"]
    metrics.wait_for_rise(client, "perfevent.group.running")
    times = client.fetch_all(["perfevent.group.enabled", "perfevent.group.running"])
    assert times["perfevent.group.enabled"] == times["perfevent.group.running"]


def test_hv_24x7_groups_fit_one_hypervisor_call(start):
    client = start("[dynamic]\nhv_24x7.CPM_VCPU domain:3 vcpu:0 lpar:1-200\n",
                   machine=MACHINE).client
    sizes = client.fetch("perfevent.group.size").values()
    assert (sum(sizes), len(sizes)) == (200, 4) and max(sizes) <= 64


def test_identical_encodings_are_opened_once(start):
    stack = start("[dynamic]\nsoft.ev1\nsoft.tagged tag:1\nsoft/tag=1,name=THIRD/\n",
                  machine=MACHINE)
    first, second, third = metrics.counts(stack.client).values()
    assert first == second == third and list(first) == BOTH
    assert open_counters(stack.agent_pid) == stack.client.value(f"{STATUS}.descriptors.open") == 2


def test_the_open_files_limit_is_raised(start):
    stack = start("[dynamic]\nsoft.tagged tag:0-199\n", machine=MACHINE,
                  wrapper=["prlimit", "--nofile=64:1024"])
    assert open_counters(stack.agent_pid) == stack.client.value(ACTIVE) == 400
    assert stack.client.value(f"{STATUS}.config.errors") == 0


def test_past_the_hard_limit_what_fits_is_served_and_the_need_is_stated(start):
    stack = start("[dynamic]\nsoft.tagged tag:0-199\n", machine=MACHINE,
                  wrapper=["prlimit", "--nofile=64:64"])
    client = stack.client
    served = sum(map(len, metrics.event_instances(client).values()))
    assert 16 <= served == open_counters(stack.agent_pid) == client.value(ACTIVE) < 64
    needed = client.value(f"{STATUS}.descriptors.needed")
    assert needed >= 400 and client.value(f"{STATUS}.descriptors.limit") <= 64
    assert str(needed) in stack.log and len(stack.log.splitlines()) < 20

    stack.reload("[dynamic]\nsoft.ev1\n")
    assert metrics.event_instances(client) == {"soft.ev1": BOTH}


def test_nothing_is_opened_or_read_outside_the_allowed_cpus(start):
    stack = start(CONFIG + "soft.page-faults 0\n[agent]\ncpus = 1\n", machine=MACHINE,
                  **trace.TRACED)
    instances = metrics.event_instances(stack.client)
    assert instances["soft.tagged_tag_0"] == ["cpu1"]
    assert not any("cpu0" in cpus for cpus in instances.values())
    assert {call["cpu"] for call in trace.opens(stack)} == {1}
    assert 4 in metrics.problems_by_line(stack.client)


def test_an_agent_pinned_to_one_cpu_counts_them_all(start):
    client = start(CONFIG, machine=MACHINE, wrapper=["taskset", "-c", "0"]).client
    assert list(metrics.wait_for_rise(client, TAGGED[0])) == BOTH


def test_the_agent_sleeps_while_nobody_fetches(start):
    """BPF is left to the lab, since here other tests' moves between cgroups wake the agent."""
    stack = start(CONFIG + "[cgroups]\nmatch = /nonesuch/*\nevents = cpu-clock\n"
                           "[agent]\ncgroup_method = events\n")
    stack.run("perfalloc", "true")
    await_sleep(stack.agent_pid)
