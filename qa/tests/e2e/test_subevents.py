# SPDX-License-Identifier: GPL-2.0-or-later
"""Aliases with ? parameters, and the bits that reach the kernel."""

import pytest

from harness import metrics, trace
from harness.software_machine import MACHINE, needs_two_cpus

pytestmark = needs_two_cpus


def encodings(stack):
    return {(call["config"], call["config1"], call["config2"]) for call in trace.opens(stack)}


def chips(*numbers):
    return {f"hv_24x7.PM_PB_CYC_chip_{chip}": (chip, 0x80_0000_0001, 0) for chip in numbers}


@pytest.mark.parametrize("line, expected", [
    ("hv_24x7.PM_PB_CYC chip:1", chips(1)),
    ("hv_24x7.PM_PB_CYC chip:1\nhv_24x7.PM_PB_CYC chip:3", chips(1, 3)),
    ("hv_24x7.PM_PB_CYC chip:0-1,3", chips(0, 1, 3)),
    ("hv_24x7.PM_PB_CYC", chips(0, 1, 2, 3)),
    ("hv_24x7.PM_PB_CYC2 chip:1", {"hv_24x7.PM_PB_CYC2_chip_1": (1, 0x88_0000_0001, 0)}),
    ("hv_24x7.CPM_INST core:3 domain:2 lpar:9",
     {"hv_24x7.CPM_INST_domain_2_core_3": (3, 0x90_0000_0002, 0)}),
    ("hv_24x7.CPM_INST core:0 domain:3 lpar:4",
     {"hv_24x7.CPM_INST_domain_3_core_0_lpar_4": (0, 0x90_0000_0003, 4)}),
    ("hv_24x7.CPM_INST domain:2",
     {f"hv_24x7.CPM_INST_domain_2_core_{n}": (n, 0x90_0000_0002, 0) for n in range(4)}),
    ("hv_24x7.CPM_VCPU lpar:7 vcpu:1 domain:4",
     {"hv_24x7.CPM_VCPU_domain_4_vcpu_1_lpar_7": (1, 0x98_0000_0004, 7)}),
    ("hv_gpci.entitled partition_id:4", {"hv_gpci.entitled_partition_id_4": (0, 0x4_0000_0020, 0)}),
    ("hv_gpci.links hw_chip_id:1", {"hv_gpci.links_hw_chip_id_1": (0, 0x1_0000_0050, 0)}),
    ("soft.tagged 0 tag:1\nsoft.tagged 0 tag:10",
     {"soft.tagged_tag_1": (0, 1, 0), "soft.tagged_tag_10": (0, 10, 0)}),
])
def test_parameters_fill_their_terms_and_name_the_metric(start, line, expected):
    stack = start(f"[dynamic]\n{line}\n", machine=MACHINE, **trace.TRACED)
    assert metrics.event_instances(stack.client) == dict.fromkeys(expected, ["cpu0"])
    assert encodings(stack) == set(expected.values())


def test_terms_are_encoded_through_the_format_files(start):
    stack = start("[dynamic]\nodd.split\nodd.decimal\nodd.flag\n", machine=MACHINE + """
        [odd] type=1
        format/event = config:0-7,32-35
        format/edge = config:18
        format/ldlat = config1:0-15
        events/split = event=0x1c0
        events/decimal = event=0xcd,ldlat=30
        events/flag = event=0x3c,edge
    """, **trace.TRACED)
    assert encodings(stack) == {(0x1_0000_00c0, 0, 0), (0xcd, 30, 0), (0x4_003c, 0, 0)}


def test_a_raw_code_is_opened_as_written(start):
    stack = start("[perf]\nRAW:mine rawcode=0x1234\n", machine=MACHINE, **trace.TRACED)
    assert {(call["type"], call["config"]) for call in trace.opens(stack)} == {(4, 0x1234)}
    assert list(metrics.states(stack.client)) == ["RAW_mine"]


def test_a_package_wide_event_is_opened_once_with_nothing_excluded(start):
    stack = start("[dynamic]\nhv_24x7.PM_PB_CYC chip:0\n", machine=MACHINE, **trace.TRACED)
    calls = trace.opens(stack)
    assert {call["cpu"] for call in calls} == {0}
    assert not any(on for call in calls for key, on in call.items() if key.startswith("exclude_"))


@pytest.mark.parametrize("options", ["cpu chip:0", "chip:0 core:1"], ids=["every-cpu", "no-such"])
def test_an_option_that_cannot_apply_is_warned_about(start, options):
    client = start(f"[dynamic]\nhv_24x7.PM_PB_CYC {options}\n", machine=MACHINE).client
    assert metrics.event_instances(client) == {"hv_24x7.PM_PB_CYC_chip_0": ["cpu0"]}
    assert list(metrics.problems_by_line(client)) == [2]
    assert client.value("perfevent.status.config.warnings") == 1


def test_parameters_are_labels(start):
    client = start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1,3\nhv_24x7.CPM_INST core:2 domain:2\ncs\n",
                   machine=MACHINE).client
    common = client.labels(metrics.value("cs")).items()

    def own(metric):
        return dict(client.labels(metric).items() - common)

    assert own(metrics.value("hv_24x7.PM_PB_CYC_chip_1")) == {"chip": 1}
    assert own(metrics.dutycycle("hv_24x7.PM_PB_CYC_chip_3")) == {"chip": 3}
    assert own(metrics.value("hv_24x7.CPM_INST_domain_2_core_2")) == {"domain": 2, "core": 2}
