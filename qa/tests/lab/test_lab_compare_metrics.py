# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent compare, with the perf whose tables the agent has."""

import re

from oracle.tables import PERF, needs_tables

pytestmark = needs_tables


def test_topdown_level_1_agrees_with_perf(new_stack):
    stack = new_stack("[metrics]\nTopdownL1\n")
    report = stack.run("pcp-perfevent", "compare", stack.config_file,
                       env=stack.env | {"PATH": f"{PERF.parent}:{stack.env['PATH']}"}).stdout
    shares = dict(re.findall(r"^metric\.total\.tma_(\w+) +\S+ +([\d.]+) +agree", report,
                             re.MULTILINE))
    assert set(shares) == {"frontend_bound", "bad_speculation", "backend_bound", "retiring"}
    assert abs(sum(map(float, shares.values())) - 100) < 0.5
    assert report.endswith("4 agree, 0 differ, 0 not compared\n")
