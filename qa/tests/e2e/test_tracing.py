# SPDX-License-Identifier: GPL-2.0-or-later
"""-D appl0 to appl2: resolving, planning and the groups' transitions."""

import fcntl
import re

import pytest

from harness.metrics import STATUS
from harness.software_machine import MACHINE, needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

CONFIG = "[dynamic]\n{soft.clock,soft.ev1} 1\nsoft.typo\n[bundles]\nipc optional\n"
EXPECTED = {
    "appl0": ["resolve: line 2: soft.clock is soft type 1 config 0x0, class free, on CPUs 1",
              "resolve: line 3: soft.typo is refused: soft has no event 'typo'",
              "resolve: bundle ipc: variant any needs core"],
    "appl1": ["plan: trial on cpu1 of soft.clock soft.ev1: fits",
              "plan: soft on cpu1 for the system runs 100% of the time: soft.clock soft.ev1"],
    "appl2": ["(soft.clock, 2 in all): stopped -> starting"],
}


def topics(text):
    return set(re.findall(r"Debug: (\w+):", text))


@pytest.mark.parametrize("option, topic", list(zip(EXPECTED, ["resolve", "plan", "group"])))
def test_each_option_traces_its_own_stage_in_the_agent_and_in_check(start, option, topic):
    stack = start(CONFIG, machine=MACHINE, options=["-D", option])
    checked = stack.run("pcp-perfevent", "check", "-D", option, check=False)
    for text in stack.log, checked.stderr:
        assert topics(text) == {topic}
        assert not [line for line in EXPECTED[option] if line not in text], text


def test_a_pause_shows_as_transitions(start):
    stack = start(CONFIG, machine=MACHINE, options=["-D", "appl2"])
    with stack.lock_file.open() as lock:
        fcntl.lockf(lock, fcntl.LOCK_SH, 1)
        wait_until(lambda: stack.client.value(f"{STATUS}.paused"), "the pause")
    wait_until(lambda: stack.log.count("-> counting") == 2, "counting to go on")
    assert re.findall(r"-> (\w+)", stack.log) == ["starting", "counting", "stopped",
                                                  "starting", "counting"]


def test_nothing_is_traced_by_default(start):
    assert topics(start(CONFIG, machine=MACHINE).log) == set()
