# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent topdown on the real drivers, beside an agent that counts topdown too."""

import pytest

from e2e.topdown import shares
from harness.metrics import STATUS
from lab import hardware, rates
from lab.topdown import CONFIG, assert_perf_takes, trees
from oracle.tables import needs_tables

pytestmark = needs_tables

DIVIDER_ACTIVE = 0x10009b0


def test_a_drill_finds_the_true_shares_and_leaves_the_agent_as_it_was(start):
    stack = start(CONFIG)
    changes = [f"{STATUS}.{name}" for name in ("reloads", "regroups", "paused")]
    before = stack.client.fetch_all(changes), hardware.tally("held")
    [tree] = trees(stack, "--drill", "-l", 3)
    assert_perf_takes(tree["record"])
    assert tree["path"][:2] == ["tma_backend_bound", "tma_core_bound"] and len(tree["path"]) == 3
    assert [shares(tree)[f"tma_{name}"] for name in ("backend_bound", "core_bound", "divider")] == (
        pytest.approx([30, 12, rates.weight(DIVIDER_ACTIVE)], abs=1))
    assert (stack.client.fetch_all(changes), hardware.tally("held")) == before

    hardware.set_parameter("stall", 50)
    [tree] = trees(stack, "-C", "socket1")
    assert tree["cpus"] == "2-3" and min(node["duty_cycle"] for node in tree["nodes"]) > 0.95
    assert shares(tree)["backend_bound"] == pytest.approx(50, abs=1)
