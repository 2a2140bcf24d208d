# SPDX-License-Identifier: GPL-2.0-or-later
"""config/perfevent.conf on every described machine, and on this one."""

import re
from collections import Counter

import pytest

from e2e.platforms import PLATFORMS, Facts
from e2e.scripted import ALL_MACHINES, count, describe, preloading, problems, scripted_stack
from harness import metrics
from harness.default_config import DEFAULT_CONFIG
from harness.software_machine import MACHINE, needs_two_cpus
from harness.wait import wait_until
from oracle.tables import complete, needs_tables

EVERYWHERE = ["os", "ipc", "branch", "memory", "power", "frequency"]
# The scripted kernel does not tell how many counters there are, so these fit on the fewest.
TOPDOWN_EVENTS = {"icelake-sp": 7, "sapphire-rapids": 10, "alder-lake": 10}
E_CORE_TOPDOWN_EVENTS = 3
LLC = ["cache.instructions", "cache.llc_misses"]


def assert_no_complaint(stack):
    assert stack.client.value("perfevent.status.config.errors") == 0, problems(stack)
    assert stack.client.value("perfevent.status.config.warnings") == 0, problems(stack)


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_described_machine(new_stack, machine):
    known = PLATFORMS[machine]
    facts = known.only(*EVERYWHERE, *["topdown"] * (machine in TOPDOWN_EVENTS))
    # Power10's branch misses need the same counter, and topdown takes the last of an E-core's.
    has_llc = "cache.llc_misses" in known.outputs and not machine.startswith(("power10", "alder"))
    if has_llc:
        facts += Facts({}, {name: known.outputs[name] for name in LLC})
    stack = scripted_stack(new_stack, DEFAULT_CONFIG, describe(machine), facts.counts).start()
    facts.check(count(stack))
    assert_no_complaint(stack)

    events = count(stack, "perfevent.hwcounters")
    assert events["software.context_switches.value"] == facts.outputs["os.context_switches"]
    assert events["software.page_faults.value"] == facts.outputs["os.page_faults"]
    if machine == "vm":
        assert "INSTRUCTIONS_RETIRED.value" not in events
        return
    assert events["INSTRUCTIONS_RETIRED.value"] == facts.outputs["ipc.instructions"]
    assert events["UNHALTED_REFERENCE_CYCLES.value"] == facts.outputs["ipc.cycles"]

    # Instructions, cycles and two branch events fit beside the NMI watchdog on all of these;
    # slots and its pseudo events take no general counter, and their corrections one or two.
    core_events = Counter()
    for group, size in stack.client.fetch("perfevent.group.size").items():
        if re.match("cpu|armv8", group):
            core_events[group.split("/")[1]] += size
    topdown = TOPDOWN_EVENTS.get(machine, 0)
    branch = len(facts.outputs.keys() & {"branch.branches", "branch.misses"})
    llc = has_llc and machine != "zen4"     # whose last level has a PMU of its own
    expected = dict.fromkeys(facts.outputs["ipc.cycles"], 2 + branch + topdown + llc)
    for group in stack.client.fetch("perfevent.group.size"):
        if group.startswith("cpu_atom/"):
            expected[group.split("/")[1]] = 2 + branch + E_CORE_TOPDOWN_EVENTS
    assert core_events == expected


@needs_two_cpus
def test_powervm_has_an_hv_24x7_metric_for_each_chip(start):
    stack = start(DEFAULT_CONFIG, machine=MACHINE)
    assert [event for event in metrics.events(stack.client) if event.startswith("hv_")] == [
        f"hv_24x7.PM_PB_CYC_chip_{chip}" for chip in range(4)]


def test_this_machine_shows_something(start):
    stack = start(DEFAULT_CONFIG)
    assert_no_complaint(stack)
    wait_until(lambda: stack.client.value("perfevent.bundle.os.total.context_switches") > 0,
               "a context switch")


@needs_tables
def test_the_examples_work_when_uncommented(new_stack):
    config = re.sub(r"^#(?=\S)(?!hv_24x7|sched:)", "", DEFAULT_CONFIG, flags=re.MULTILINE)
    assert config.count("\n#") < DEFAULT_CONFIG.count("\n#")
    stack = new_stack(config, machine=complete("sapphire-rapids"), software=False)
    stack.run("pcp-perfevent", "check", env=stack.env | preloading())
