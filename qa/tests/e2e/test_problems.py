# SPDX-License-Identifier: GPL-2.0-or-later
"""Nothing is silent and nothing is fatal."""

import pytest

from harness import metrics
from harness.metrics import ACTIVE, STATUS, event_instances
from harness.software_machine import BOTH, MACHINE, needs_two_cpus

pytestmark = needs_two_cpus


@pytest.mark.parametrize("section, line, words", [
    ("dynamic", "soft.page-fautls", ["page-fautls", "page-faults"]),
    ("dynamic", "sfot.clock", ["sfot", "soft"]),
    ("dynamic", "software.cpu-clokc", ["cpu-clock"]),
    ("dynamic", "soft/evnet=1/", ["evnet", "event"]),
    ("dynamic", "soft/event=0x100/", ["event"]),
    ("dynamic", "soft/event=1", ["/"]),
    ("dynamic", "soft.clock 99", ["99"]),
    ("dynamic", "soft.clock 1-0", ["1-0"]),
    ("dynamic", "soft.clock nodes", ["nodes"]),
    ("dynamic", "soft.absent", ["ENOENT"]),
    ("dynamic", "soft.tagged", ["tag"]),
    ("dynamic", "hv_24x7.PM_PB_CYC chip:256", ["chip", "256"]),
    ("dynamic", "hv_24x7.PM_PB_CYC chip:0-4000000000", ["chip"]),
    ("dynamic", "hv_24x7.PM_PB_CYC chip:x", ["chip"]),
    ("dynamic", "hv_24x7.CPM_INST core:1", ["domain"]),
    ("dynamic", "soft/clock,name=soft.ev1/", ["soft.ev1"]),
    ("dynamic", "soft/clock,name=soft.ev1.value/", ["soft.ev1"]),
    ("dynamic", "soft/clock,name=perf__cs/", ["perf__cs"]),
    ("dynamic", "%s%n\"\\", ["%s%n\"\\"]),
    ("dynamic", "= ]", []),
    ("perf", "NO_SUCH_EVENT", ["NO_SUCH_EVENT"]),
    ("perf", "perf::cpu-clock:nonesuch", ["nonesuch"]),
    ("perf", "RAW:mine", ["rawcode"]),
    ("perf", "RAW:mine rawcode=0xzz", ["0xzz"]),
    ("perf", "RAPL:THERMAL_SPEC", ["powercap"]),
])
def test_a_bad_line_costs_only_itself(start, section, line, words):
    lines = ["[perf]", "perf::cs", "perf::faults", "[dynamic]", "soft.ev1", "soft.ev10"]
    position = lines.index(f"[{section}]") + 2
    lines.insert(position, line)
    stack = start("\n".join(lines), machine=MACHINE)
    client = stack.client

    assert event_instances(client) == dict.fromkeys(
        ["perf__cs", "perf__faults", "soft.ev1", "soft.ev10"], BOTH)
    (number, text), = metrics.problems_by_line(client).items()
    assert number == position + 1
    assert [word for word in words if word not in text] == [], text
    assert stack.log.count(f"{stack.config_file}:{number}: {text}") == 1
    assert client.value(f"{STATUS}.config.errors") == 1


@pytest.mark.parametrize("config, line", [
    ("soft.ev10\n[dynamic]\nsoft.ev1\n", 1),
    ("[unclosed\n[dynamic]\nsoft.ev1\n", 1),
    ("[dynamic]\nsoft.first\nsoft.ev1\n", 2),
    ("[dynamic]\nsoft.ev1\n[bundles]\nnonesuch\n", 4),
    ("[dynamic]\nsoft.ev1\n[agent]\ncups = 0\n", 4),
    ("[dynamic]\nsoft.ev1\n[agent]\ncpus = many\n", 4),
])
def test_a_mistake_in_the_structure_costs_only_its_line(start, config, line):
    client = start(config, machine=MACHINE).client
    assert event_instances(client) == {"soft.ev1": BOTH}
    assert list(metrics.problems_by_line(client)) == [line]


@pytest.mark.parametrize("config", [
    None, "", "# only a comment\n", "[dynamic]\n", "[nonesuch]\nEVENT\n", "EVENT_A\nEVENT_B",
    "[perf]\nEVENT_A\nEVENT_B\n", "[dynamic]\nsoftware.cpu-clock\n".encode("utf-16"),
    bytes(range(256)) * 16, "[dynamic]\n" + "x" * 8_000_000,
], ids=["missing", "empty", "comment", "no-events", "no-match", "no-header", "all-unknown",
        "utf-16", "binary", "huge-line"])
def test_without_a_usable_config_the_agent_answers_and_says_why(start, config):
    stack = start(config)
    assert stack.client.value(ACTIVE) == 0
    assert metrics.events(stack.client) == []
    problems = metrics.problems(stack.client)
    assert problems and all(problem in stack.log for problem in problems)
    assert any(problem.startswith(str(stack.config_file)) for problem in problems)
    assert len(stack.log) < 4000
    stack.run("pminfo", "-f", "perfevent")


def test_a_refused_event_is_in_the_status_with_its_reason(start):
    client = start("[dynamic]\nsoft.ev1\nsoft.absent\nsoft.nonesuch optional\n",
                   machine=MACHINE).client
    states = metrics.states(client)
    assert (states["soft.ev1"], states["soft.absent"]) == ("counting", "refused")
    assert client.fetch(f"{STATUS}.event.code")["soft.absent"] == 7
    assert "ENOENT" in client.fetch(f"{STATUS}.event.reason")["soft.absent"]
    assert client.value(f"{STATUS}.events.counting") == 1
    assert client.value(f"{STATUS}.config.errors") == 1


def test_thousands_of_bad_lines_do_not_flood_the_log(start):
    bad = "".join(f"soft.nonesuch{n}\n" for n in range(3000))
    stack = start(f"[dynamic]\n{bad}soft.ev1\n", machine=MACHINE)
    assert event_instances(stack.client) == {"soft.ev1": BOTH}
    assert stack.client.value(f"{STATUS}.config.errors") == 3000
    assert len(stack.log.splitlines()) < 1100
