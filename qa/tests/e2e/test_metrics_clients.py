# SPDX-License-Identifier: GPL-2.0-or-later
"""Formulas, as an archive keeps them. test_prometheus.py has them as Prometheus gets them."""

import pytest

from e2e.scripted import describe, steady_stack
from harness.client import Client
from harness.logger import Logger

pytestmark = pytest.mark.once

RATES = {"cpu/branch-instructions/": 800, "cpu/branch-misses/": 20}
MISSED = pytest.approx(100 * 20 / 800)
CONFIG = r"""[metrics]
missed = branch\-misses / branches
missed.about = Share of branches that were mispredicted
missed.unit = 100%
missed.group = TopdownL2;bad_speculation_group
missed.threshold = missed > 0.02
[bundles]
branch
"""
LABELS = {"group": "TopdownL2;bad_speculation_group", "parent": "bad_speculation", "level": 2,
          "units": "%"}
CPUS = [f"cpu{cpu}" for cpu in range(8)]


@pytest.fixture
def stack(new_stack):
    return steady_stack(new_stack, CONFIG, describe("sapphire-rapids"), RATES).start()


def test_an_archive_keeps_values_help_and_labels(stack):
    logger = Logger(stack, ["perfevent.metric", "perfevent.formula"])
    logger.wait_for("perfevent.metric.missed")
    logger.stop()
    assert logger.samples("perfevent.metric.missed")[-1] == dict.fromkeys(CPUS, MISSED)
    assert logger.samples("perfevent.metric.total.missed")[-1] == {None: MISSED}
    assert logger.samples("perfevent.formula.threshold.metric.total.missed")[-1] == {None: 1}
    archive = Client(logger.archive)
    # libpcp shows only the labels that were logged before the record that it is at.
    list(archive.records("perfevent.metric.missed"))
    for name in "perfevent.metric.missed", "perfevent.metric.total.missed":
        assert archive.labels(name).items() >= LABELS.items()
        assert archive.help(name).startswith("Share of branches that were mispredicted")
        assert r"branch\-misses / branches" in archive.help(name, long=True)
        assert archive.desc(name) == stack.client.desc(name)
