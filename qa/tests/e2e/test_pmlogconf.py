# SPDX-License-Identifier: GPL-2.0-or-later
"""The pmlogconf groups, through pmlogconf and pmlogger."""

import re
from contextlib import suppress

import pytest

from e2e.scripted import describe, steady_stack
from harness.client import Client, PcpError
from harness.programs import ROOT
from harness.wait import wait_until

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


def offered(stack, groups="*"):
    subtrees = [line.strip() for group in (ROOT / "config/pmlogconf").glob(groups)
                for line in group.read_text().splitlines() if line.startswith("\t")]
    return {name for name in stack.client.names() for subtree in subtrees
            if f"{name}.".startswith(f"{subtree}.")}


def start_logger(stack):
    """Returns what gives a metric's samples so far."""
    stack.spawn(["pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1",
                 "-l", "log/pmlogger.log", "log/archive"])

    def logged(metric):
        with suppress(PcpError):
            return [values for values in Client(stack.root / "log/archive").records(metric)
                    if values]
        return []

    wait_until(lambda: logged("perfevent.active"), "pmlogger's first sample")
    return logged


@pytest.mark.parametrize("config, logged", [
    (EVENTS, ALWAYS),
    (EVENTS + "[bundles]\nos\n[cgroups]\nmatch = /\nevents = software.page-faults\n",
     ALWAYS | {"perfevent.bundle.os.total.page_faults",
               "perfevent.cgroup.software.page_faults.value"}),
])
def test_pmlogger_records_what_is_configured(start, config, logged):
    stack = start(config)
    configure(stack)
    stack.run("pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1", "-T", "1sec",
              "-l", "log/pmlogger.log", "log/archive")
    for metric in logged:
        assert any(Client(stack.root / "log/archive").records(metric)), metric


def test_formulas_are_logged_as_totals_and_the_rest_is_on_offer(new_stack):
    stack = steady_stack(new_stack, FORMULAS, describe("sapphire-rapids"),
                         {"cpu/cpu-cycles/": 2, "cpu/instructions/": 3}).start()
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
    assert formulas <= offered(stack)


def test_what_a_reload_adds_is_logged(tree, start):
    stack = start(EVENTS)
    configure(stack)
    logged = start_logger(stack)
    stack.write_config(tree.config() + EVENTS + "[bundles]\nos\n[agent]\nper = socket\n"
                       "[metrics]\nbusy = cpu\\-clock / duration_time\n")
    stack.run("pcp-perfevent", "reload")
    for metric in "metric.total.busy", "by.socket.metric.busy", "bundle.os.total.page_faults":
        wait_until(lambda: logged(f"perfevent.{metric}"), metric)
    tree.make("late")
    samples = wait_until(lambda: logged("perfevent.cgroup.software.page_faults.value"), "a count")
    assert list(samples[0]) == [tree.instance("late")]


def test_the_status_is_logged_whole_and_its_texts_seldom(start):
    stack = start(EVENTS)
    configure(stack)
    logged = start_logger(stack)
    wait_until(lambda: len(logged("perfevent.status.event.code")) > 3, "some samples")
    assert len(logged("perfevent.status.event.state")) == 1
    # What is served on demand to one client is not for a logger.
    assert {name for name in stack.client.names("perfevent.status")
            if ".task." not in name} <= offered(stack)
    assert not offered(stack, "status") & offered(stack, "status-text")


def test_formulas_by_cgroup_are_logged_with_their_companions(new_stack):
    config = ("[cgroups]\nmatch = /\nevents = cycles instructions\nmetrics = cpi\n"
              + FORMULAS.removeprefix("[bundles]\nipc\n"))
    stack = steady_stack(new_stack, config, describe("sapphire-rapids"),
                         {"cpu/cpu-cycles/": 2, "cpu/instructions/": 3}).start()
    configure(stack)
    stack.run("pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1", "-s", "3",
              "-l", "log/pmlogger.log", "log/archive")
    logged = set(Client(stack.root / "log/archive").names())
    served = {name for name in stack.client.names() if ".cgroup." in name}
    assert logged >= {"perfevent.cgroup.ratio.ipc.ipc",
                      "perfevent.formula.threshold.cgroup.metric.cpi"}
    assert served - logged == set(stack.client.names("perfevent.formula.cgroup.event"))
    assert served <= offered(stack)
    values = list(Client(stack.root / "log/archive").records("perfevent.cgroup.metric.cpi"))
    assert values[-1] == pytest.approx({"/": 2 / 3}, rel=0.2)


def test_the_groups_stay_out_while_the_stock_agent_runs(start):
    assert "\tperfevent." not in configure(start(EVENTS, stock=True))
