# SPDX-License-Identifier: GPL-2.0-or-later
"""The pmlogconf groups, through pmlogconf and pmlogger."""

import re

import pytest

from e2e.scripted import describe, steady_stack
from harness.client import Client
from harness.programs import ROOT

pytestmark = pytest.mark.once

EVENTS = "[dynamic]\nsoftware.cpu-clock\n"
FORMULAS = "[bundles]\nipc\n[metrics]\ncpi = cycles / instructions\ncpi.threshold = cpi > 1\n"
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


def test_formulas_are_logged_as_totals_and_the_rest_is_on_offer(new_stack):
    stack = steady_stack(new_stack, FORMULAS, describe("sapphire-rapids"),
                         {"cycles": 2, "instructions": 3}).start()
    states = dict(re.findall(r"^#\+ perfevent/(\S+?):(\w):", configure(stack), re.MULTILINE))
    assert states.items() >= {"metrics": "y", "ratios": "y", "metric-instances": "n",
                              "metric-events": "n"}.items()
    stack.run("pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1", "-s", "3",
              "-l", "log/pmlogger.log", "log/archive")
    logged = set(Client(stack.root / "log/archive").names())
    formulas = {name for subtree in ["metric", "ratio", "formula"]
                for name in stack.client.names(f"perfevent.{subtree}")
                if not name.endswith(".active")}
    assert "perfevent.formula.threshold.metric.total.cpi" in logged
    assert formulas & logged == {name for name in formulas
                                 if ".metric.total." in name or ".ratio." in name}
    offered = [line.strip() for group in (ROOT / "config/pmlogconf").iterdir()
               for line in group.read_text().splitlines() if line.startswith("\t")]
    assert formulas <= {name for subtree in offered for name in stack.client.names(subtree)}


def test_the_groups_stay_out_while_the_stock_agent_runs(start):
    assert "\tperfevent." not in configure(start(EVENTS, stock=True))
