# SPDX-License-Identifier: GPL-2.0-or-later
"""The pmlogconf groups, through pmlogconf and pmlogger."""

import pytest

from harness.client import Client
from harness.programs import ROOT

pytestmark = pytest.mark.once

EVENTS = "[dynamic]\nsoftware.cpu-clock\n"
ALWAYS = {"perfevent.hwcounters.software.cpu_clock.value", "perfevent.active",
          "perfevent.status.event.code", "perfevent.group.running"}


def configure(stack):
    (stack.root / "var/config/pmlogconf").mkdir()
    (stack.root / "var/config/pmlogconf/perfevent").symlink_to(ROOT / "config/pmlogconf")
    stack.run("pmlogconf", "-c", "-h", stack.host, "logger.conf")
    return (stack.root / "logger.conf").read_text()


@pytest.mark.parametrize("config, logged", [
    (EVENTS, ALWAYS),
    (EVENTS + "[bundles]\nos\n[cgroups]\nmatch = /\nevents = software.page-faults\n",
     ALWAYS | {"perfevent.bundle.os.total.page_faults",
               "perfevent.cgroup.software.page_faults.value"}),
])
def test_pmlogger_records_what_is_configured(start, config, logged):
    stack = start(config)
    assert ("\tperfevent.cgroup\n" in configure(stack)) == ("[cgroups]" in config)
    stack.run("pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1", "-T", "1sec",
              "-l", "log/pmlogger.log", "log/archive")
    for metric in logged:
        assert any(Client(stack.root / "log/archive").records(metric)), metric


def test_the_groups_stay_out_while_the_stock_agent_runs(start):
    assert "\tperfevent." not in configure(start(EVENTS, stock=True))
