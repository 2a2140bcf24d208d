# SPDX-License-Identifier: GPL-2.0-or-later
"""The rule for config errors. The lab starves a counter for the other one."""

import pytest

from deploy.pmie import alarms

pytestmark = pytest.mark.once

GOOD = "[dynamic]\nsoftware.cpu-clock\n"


def test_config_errors_raise_an_alarm_and_a_good_config_none(start):
    stack = start(GOOD + "nonsense\nmore.nonsense\n")
    assert alarms(stack) == {"2errors"}
    stack.reload(GOOD)
    assert alarms(stack) == set()
