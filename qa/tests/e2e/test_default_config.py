# SPDX-License-Identifier: GPL-2.0-or-later
"""config/perfevent.conf on every described machine, and on this one."""

import re
from collections import Counter

import pytest

from e2e.platforms import PLATFORMS
from e2e.scripted import ALL_MACHINES, count, describe, preloading, problems, scripted_stack
from harness import metrics
from harness.programs import ROOT
from harness.software_machine import MACHINE, needs_two_cpus
from harness.wait import wait_until
from oracle.tables import complete, needs_tables

DEFAULT = (ROOT / "config/perfevent.conf").read_text()
EVERYWHERE = ["os", "ipc", "branch", "memory", "power"]
TOPDOWN_EVENTS = {"icelake-sp": 7, "sapphire-rapids": 10, "sapphire-rapids-vm": 5}


def assert_no_complaint(stack):
    assert stack.client.value("perfevent.status.config.errors") == 0, problems(stack)
    assert stack.client.value("perfevent.status.config.warnings") == 0, problems(stack)


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_described_machine(new_stack, machine):
    facts = PLATFORMS[machine].only(*EVERYWHERE, *["topdown"] * (machine in TOPDOWN_EVENTS))
    stack = scripted_stack(new_stack, DEFAULT, describe(machine), facts.counts).start()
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
    assert core_events == dict.fromkeys(facts.outputs["ipc.cycles"], 2 + branch + topdown)


@needs_two_cpus
def test_powervm_has_an_hv_24x7_metric_for_each_chip(start):
    stack = start(DEFAULT, machine=MACHINE)
    assert [event for event in metrics.events(stack.client) if event.startswith("hv_")] == [
        f"hv_24x7.PM_PB_CYC_chip_{chip}" for chip in range(4)]


def test_this_machine_shows_something(start):
    stack = start(DEFAULT)
    assert_no_complaint(stack)
    wait_until(lambda: stack.client.value("perfevent.bundle.os.total.context_switches") > 0,
               "a context switch")


@needs_tables
def test_the_examples_work_when_uncommented(new_stack):
    config = re.sub(r"^#(?=\S)(?!hv_24x7|sched:)", "", DEFAULT, flags=re.MULTILINE)
    assert config.count("\n#") < DEFAULT.count("\n#")
    stack = new_stack(config, machine=complete("sapphire-rapids"), software=False)
    stack.run("pcp-perfevent", "check", env=stack.env | preloading())
