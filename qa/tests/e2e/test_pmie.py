# SPDX-License-Identifier: GPL-2.0-or-later
"""The rules for config errors and long pauses. The lab starves a counter for the third."""

import pytest

from deploy.pmie import alarms
from harness.metrics import STATUS
from harness.programs import BUILD
from harness.wait import wait_until

pytestmark = pytest.mark.once

GOOD = "[dynamic]\nsoftware.cpu-clock\n"


def test_config_errors_raise_an_alarm_and_a_good_config_none(start):
    stack = start(GOOD + "nonsense\nmore.nonsense\n")
    assert alarms(stack) == {"2errors"}
    stack.reload(GOOD)
    assert alarms(stack) == set()


def test_a_long_pause_raises_an_alarm(start):
    """The helper's threshold is 1.8 seconds."""
    stack = start(GOOD)
    stack.spawn([BUILD / "perfalloc"])
    wait_until(lambda: stack.client.value(f"{STATUS}.pause.duration") >= 2, "a long pause")
    found = alarms(stack)
    assert found and all(int(alarm.removesuffix("sec")) >= 2 for alarm in found)
