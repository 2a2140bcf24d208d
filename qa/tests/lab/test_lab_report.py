# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent report on what pmlogger records from the real drivers."""

from incidents.score import Score, run_report
from lab.stage import Stage


def test_a_throttled_cpu_and_a_noisy_neighbour(tmp_path):
    with Stage(seed=1) as stage:
        truth = stage.record([(None, 14), ("throttle", 4), (None, 12), ("socket", 4), (None, 12)],
                             tmp_path / "archive")
    score = Score()
    score.add("lab", truth, run_report(tmp_path / "archive"))
    assert (score.misses, score.false_findings, score.totals()) == ([], [], (2, 2))
