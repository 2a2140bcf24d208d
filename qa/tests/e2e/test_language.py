# SPDX-License-Identifier: GPL-2.0-or-later
"""The config language: how a file may be written, and where its events count."""

import re

import pytest

from harness import metrics
from harness.machine import write_tree
from harness.metrics import STATUS, event_instances
from harness.software_machine import BOTH, MACHINE, needs_two_cpus

pytestmark = needs_two_cpus

STATIC = "[nonesuch perf]\nperf::cpu-clock node\nperf::cs 1\n"
DYNAMIC = "[dynamic]\nsoft.page-faults\nhv_24x7.PM_PB_CYC 1 chip:0\n"
DERIVED = "[sum:derived]\nperf::cpu-clock node 2\n"
PLAIN = STATIC + DYNAMIC + DERIVED

SPELLINGS = {
    "plain": PLAIN,
    "bom": "\ufeff" + PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "indented": "  " + PLAIN.replace("\n", "\n\t "),
    "tabs": PLAIN.replace(" ", "\t\t"),
    "trailing-space": PLAIN.replace("\n", " \t\n"),
    "trailing-comments": PLAIN.replace("\n", " # soft.ev1 = [x]: y\n"),
    "comment-lines": PLAIN.replace("\n", "\n\n# soft.ev1\n; soft.ev10\n"),
    "long-comment": PLAIN.replace("\nsoft", "\n# " + "soft.ev1 " * 400 + "\nsoft"),
    "long-header": PLAIN.replace("nonesuch", " ".join(f"nonesuch{n}" for n in range(60))),
    "comma": PLAIN.replace("nonesuch perf", "nonesuch,perf"),
    "quoted": PLAIN.replace("nonesuch perf", '"none such", "perf"'),
    "keyword-case": re.sub("dynamic|derived|node|chip", lambda word: word[0].upper(), PLAIN),
    "as-pminfo-shows": PLAIN.replace("page-faults", "page_faults"),
    "duplicates": "".join(line * (1 if line[0] == "[" else 2)
                          for line in (STATIC + DYNAMIC).splitlines(True)) + DERIVED,
    "empty-headers": "[]\n[]\n" + PLAIN.replace("\nperf::cs", "\n[]\nperf::cs"),
    "no-final-newline": PLAIN.rstrip(),
    "dynamic-first": DYNAMIC + STATIC + DERIVED,
    "derived-first": DERIVED + DYNAMIC + STATIC,
    "dynamic-twice": "[dynamic]\nsoft.page-faults\n" + PLAIN.replace("soft.page-faults\n", ""),
    "later-match-unused": PLAIN + "[perf]\nperf::task-clock\n",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_the_way_a_file_is_written_changes_nothing(start, spelling):
    client = start(SPELLINGS[spelling], machine=MACHINE).client
    assert event_instances(client) == {
        "perf__cpu_clock": BOTH, "perf__cs": ["cpu1"], "soft.page_faults": BOTH,
        "hv_24x7.PM_PB_CYC_chip_0": ["cpu1"]}
    assert list(client.fetch("perfevent.derived.sum.value")) == BOTH
    assert client.value(f"{STATUS}.config.errors") == 0


@pytest.mark.parametrize("lines, expected", [
    ("soft.ev10", {"soft.ev10": BOTH}),
    ("soft.ev1 0\nsoft.ev10 1\nsoft.ev100 0-1",
     {"soft.ev1": ["cpu0"], "soft.ev10": ["cpu1"], "soft.ev100": BOTH}),
    ("soft.ev1 1\nsoft.ev1 0", {"soft.ev1": BOTH}),
    ("soft.ev1 1,0", {"soft.ev1": BOTH}),
    ("soft.ev1 cpu_rr\nsoft.ev10 cpu_rr\nsoft.ev100 cpu_rr",
     {"soft.ev1": ["cpu0"], "soft.ev10": ["cpu1"], "soft.ev100": ["cpu0"]}),
    ("soft/event=0,tag=7/ 1\nsoft/clock,name=TICKS/\npage-faults:u",
     {"soft.event_0_tag_7": ["cpu1"], "TICKS": BOTH, "page_faults_u": BOTH}),
    ("bare/event=2/", {"bare.event_2": BOTH}),
    ("cpu_atom/clock/", {"cpu_atom.clock": ["cpu1"]}),
])
def test_events_are_named_and_placed_as_written(start, lines, expected):
    client = start(f"[dynamic]\n{lines}\n", machine=MACHINE + """
        [bare] type=1
        format/event = config:0-7
        [cpu_atom] type=1
        cpus = 1
        format/event = config:0-7
        events/clock = event=0
    """).client
    assert event_instances(client) == expected
    assert metrics.problems_by_line(client) == {}


def test_node_options_choose_one_cpu_of_each_node(new_stack):
    stack = new_stack("[perf]\nperf::cs node\nperf::cpu-clock node_rr\nperf::task-clock node_rr\n",
                      machine="cpus 0-1")
    # As in stock, the turns are counted from the end of the section.
    assert event_instances(stack.start().client) == {
        "perf__cs": ["cpu0"], "perf__cpu_clock": ["cpu1"], "perf__task_clock": ["cpu0"]}


def test_a_cpu_number_is_not_a_position_in_the_online_list(new_stack):
    stack = new_stack("[dynamic]\nsoft.ev1\nsoft.ev10 1\n", machine=MACHINE)
    write_tree("devices/system/cpu/online = 1", stack.sysfs)
    client = stack.start().client
    assert event_instances(client) == {"soft.ev1": ["cpu1"], "soft.ev10": ["cpu1"]}
    assert client.instances(metrics.value("soft.ev1")) == {1: "cpu1"}


def test_hundreds_of_lines_in_one_section_all_count(start):
    lines = "".join(f"soft.tagged tag:{n}\n" for n in range(500))
    client = start(f"[dynamic]\n{lines}", machine=MACHINE).client
    assert event_instances(client) == {f"soft.tagged_tag_{n}": BOTH for n in range(500)}


def test_the_first_section_that_libpfm_matches_is_used_and_the_log_says_so(start):
    stack = start("[skx]\nUNHALTED_CORE_CYCLES\n[icl]\nINSTRUCTIONS_RETIRED\nINSTRUCTION_RETIRED\n"
                  "[icx icl]\nUNHALTED_REFERENCE_CYCLES\n[dynamic]\nsoftware.cpu-clock\n",
                  env={"LIBPFM_FORCE_PMU": "icl"})
    assert set(metrics.states(stack.client)) == {
        "INSTRUCTIONS_RETIRED", "INSTRUCTION_RETIRED", "software.cpu_clock"}
    assert "icl" in stack.client.value(f"{STATUS}.config.section")
    assert "icx icl" in stack.log
    assert len(stack.log.splitlines()) < 15


def test_other_events_count_on_a_cpu_that_libpfm_does_not_know(start):
    client = start("[icl]\nINSTRUCTIONS_RETIRED\n[dynamic]\nsoft.ev1\ncpu-clock\n",
                   machine=MACHINE, env={"LIBPFM_FORCE_PMU": "nonesuch"}).client
    assert event_instances(client) == {"soft.ev1": BOTH, "cpu_clock": BOTH}
