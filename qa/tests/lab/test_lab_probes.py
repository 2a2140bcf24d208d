# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel gives a removed probe's id to the next, which the agent must not count in its name."""

import os
from pathlib import Path

import pytest

from harness import metrics

TRACING = Path("/sys/kernel/tracing")


def define(text):
    # Python's append mode seeks, which this file refuses.
    file = os.open(TRACING / "kprobe_events", os.O_WRONLY | os.O_APPEND)
    try:
        os.write(file, f"{text}\n".encode())
    finally:
        os.close(file)


def id_of(probe):
    return (TRACING / f"events/lab/{probe}/id").read_text()


@pytest.fixture
def probes():
    for name in "kept", "moved":
        define(f"p:lab/{name} ksys_sync")
    yield
    (TRACING / "kprobe_events").write_text("")


def test_a_reload_takes_only_the_ids_that_still_hold(probes, start):
    stack = start("[dynamic]\ncs\n")
    old = id_of("moved")
    for text in "-:lab/moved", "p:lab/new ksys_sync", "p:lab/moved ksys_sync":
        define(text)
    assert id_of("new") == old
    stack.reload("[dynamic]\nlab:kept\nlab:moved\nlab:*\n")
    os.sync()
    assert {event: sum(values.values())
            for event, values in metrics.counts(stack.client).items()} == {"lab_kept": 1}
    found = metrics.problems_by_line(stack.client)
    assert "restart pmcd" in found[3] and "leaves out lab:moved, lab:new" in found[4]
