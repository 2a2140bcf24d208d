# SPDX-License-Identifier: GPL-2.0-or-later
"""Clients see what the stock agent shows them for the same config."""

import re

import pytest

from harness import metrics
from harness.host import CPUS
from harness.metrics import ACTIVE, value
from harness.software_machine import MACHINE, needs_two_cpus
from harness.wait import wait_until

ON_THE_HOST = """
[nonesuch]
perf::alignment-faults
["perf" other]
perf::cpu-clock
perf::task-clock cpu
perf::cs cpu_rr
perf::faults cpu_rr
perf::minor-faults node
perf::major-faults node_rr
PERF_COUNT_SW_CPU_MIGRATIONS:u 0
[perf]
perf::emulation-faults
[half:derived]
perf::cpu-clock cpu 0.5
[dynamic]
software.page-faults
"""

ON_POWER = """
[perf]
perf::cpu-clock
[dynamic]
hv_24x7.PM_PB_CYC chip:1
hv_24x7.CPM_INST core:3 domain:2 lpar:1
hv_24x7.CPM_INST core:0 domain:3 lpar:4
hv_gpci.entitled partition_id:4
soft.page-faults
"""


def instance_label_names(client, metric):
    """Only the names, because stock's cpu label is the instance's position."""
    return [list(labels) for labels in client.instance_labels(metric).values()]


def interface(stack):
    """What a client sees of the stock subtrees, less the events that stock lists in vain."""
    client = stack.client
    wait_until(lambda: client.value(ACTIVE), "the counters to start")
    seen = {"active": client.value(ACTIVE), "derived": client.value("perfevent.derived.active")}
    names = client.names(metrics.HWCOUNTERS) + client.names("perfevent.derived")
    for name, values in client.fetch_all(names + [ACTIVE, "perfevent.version"]).items():
        desc = client.desc(name)
        if values:
            seen[name] = (desc.type, desc.semantics, desc.units, list(values),
                          metrics.labels_but_parameters(client, name),
                          instance_label_names(client, name) if desc.indom else desc.pmid)
    return seen


@pytest.mark.parametrize("config, setup", [
    (ON_THE_HOST, {}),
    (ON_THE_HOST, {"options": ["-C"]}),
    pytest.param(ON_POWER, {"machine": MACHINE}, marks=needs_two_cpus),
], ids=["host", "host-C", "power"])
def test_names_descriptors_instances_and_labels_match(start, config, setup):
    stock = interface(start(config, stock=True, **setup))
    assert len(stock) > 10
    assert interface(start(config, **setup)) == stock


@needs_two_cpus
def test_an_instance_id_and_its_label_are_the_cpu_number(start):
    client = start("[dynamic]\nsoftware.cpu-clock 1\n").client
    assert client.instances(value("software.cpu_clock")) == {1: "cpu1"}
    assert client.instance_labels(value("software.cpu_clock")) == {"cpu1": {"cpu": 1}}


def test_only_events_on_their_default_cpus_share_an_instance_domain(start):
    stack = start("[perf]\nperf::cs\n[dynamic]\nsoftware.cpu-clock\nsoftware.task-clock 0\n")
    indom = {event: stack.client.desc(value(event)).indom for event in metrics.events(stack.client)}
    assert indom["perf__cs"] == indom["software.cpu_clock"] != indom["software.task_clock"]
    assert list(stack.client.instances(value("perf__cs"))) == CPUS


@needs_two_cpus
def test_every_metric_has_help_and_the_whole_tree_can_be_fetched(start):
    stack = start(ON_POWER + "hv_24x7.PM_PB_CYC chip:0\n[sum:derived]\nperf::cpu-clock\n",
                  machine=MACHINE)
    client = stack.client
    names = client.names()
    assert len({client.desc(name).pmid for name in names}) == len(names)
    assert [name for name in names if not client.help(name) or not client.help(name, True)] == []
    assert "Cycles of the processor bus" in client.help(value("hv_24x7.PM_PB_CYC_chip_0"), True)
    assert "PERF_COUNT_SW_CPU_CLOCK" in client.help(value("perf__cpu_clock"), True)
    assert [client.context.pmNameID(pmid) for pmid in client.context.pmLookupName(names)] == names
    listing = stack.run("pminfo", "-dfltT", "perfevent")
    assert not re.search("Error|pmLookup", listing.stdout + listing.stderr)
