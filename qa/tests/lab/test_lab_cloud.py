# SPDX-License-Identifier: GPL-2.0-or-later
"""Virtual machines whose PMU is partial: no slots counter, few counters, and filtered events."""

import json
import re

import pytest
from pytest import approx

from harness.default_config import DEFAULT_CONFIG
from harness.programs import ROOT
from harness.wait import wait_until
from lab import cgroups, hardware, rates
from lab.agent import await_state, reason, states
from lab.meter import Meter
from oracle.tables import needs_tables

pytestmark = pytest.mark.machines("sapphire-rapids-vm")

SLOTS, BACKEND, FRONTEND, RETIRING = 0x1a4, 0x2a4, 0x19c, 0x2c2


def share(code):
    return rates.core(code)["cpu0"] / rates.core(SLOTS)["cpu0"]


DROPPED, CLEARS = ((share(rates.ICE_LAKE_DROPPED), share(rates.ICE_LAKE_CLEARS))
                   if hardware.MACHINE == "ice-lake-vm" else (share(rates.DROPPED), 0))
SHARES = {"retiring": share(RETIRING), "frontend_bound": share(FRONTEND) - DROPPED,
          "backend_bound": share(BACKEND) + 5 * CLEARS}
SHARES["bad_speculation"] = 1 - sum(SHARES.values())


def fetch(stack, *names):
    return list(stack.client.fetch_all([f"perfevent.{name}" for name in names]).values())


def assert_true_shares(stack):
    names = [f"ratio.topdown.total.{name}" for name in SHARES]

    def after_some_turns():
        """On four counters the events take turns, which the tests make a second long."""
        fetch(stack, *names)
        hardware.pass_time(20)
        return all(values := fetch(stack, *names)) and values

    after_some_turns()
    found = wait_until(after_some_turns, "the shares")
    assert dict(zip(SHARES, (total[None] for total in found))) == approx(SHARES, abs=0.002)


def machine_lines(report):
    return re.match(r"Machine: +(.*\n(?: +.*\n)*)", report)[1]


@pytest.mark.machines("ice-lake-vm")
def test_the_default_config_has_topdown_where_the_counters_suffice(start):
    hardware.stop_watchdog()
    stack = start(DEFAULT_CONFIG)
    assert_true_shares(stack)
    assert set(states(stack).values()) - {"offline"} == {"counting", "refused"}
    report = stack.run("pcp-perfevent", "status").stdout
    assert re.fullmatch(r"a VM with 8 general counters\n +no slots counter[^;]*\n"
                        r" +no uncore .*\n +no RAPL .*\n", machine_lines(report))
    assert "all is well" not in report
    tree = stack.run("pcp-perfevent", "topdown", "-t", "0.2").stdout
    assert re.search(r"backend_bound +71\.7", tree), tree
    view = stack.run("pmrep", "-c", ROOT / "config/pmrep/perfevent.conf", "-s2", "-t0.2",
                     ":perfevent-topdown").stdout
    assert view.split()[-4:] == ["0.133", "0.090", "0.060", "0.717"]


@pytest.mark.machines("ice-lake-vm")
def test_an_older_kernel_lists_a_slots_counter_that_is_not_there(start):
    hardware.stop_watchdog()
    aliases = hardware.edit_sysfs("cpu") / "events"
    (aliases / "slots").write_text("event=0x00,umask=0x4")
    for name in "retiring", "bad-spec", "fe-bound", "be-bound":
        (aliases / f"topdown-{name}").write_text(f"event=0,umask={rates.TOPDOWN[name] >> 8:#x}")
    assert_true_shares(start(DEFAULT_CONFIG))


def test_with_too_few_counters_each_tool_names_the_line_and_it_works(start):
    hardware.set_turn_length(1000)
    stack = start(DEFAULT_CONFIG)
    assert set(states(stack).values()) - {"offline"} == {"counting", "refused"}
    report = stack.run("pcp-perfevent", "status", "-h", f"127.0.0.1:{stack.port}").stdout
    check = stack.run("pcp-perfevent", "check", stack.config_file).stdout
    assert machine_lines(report) == machine_lines(check)
    assert "a VM with 4 general counters" in report
    for text in report, stack.run("pcp-perfevent", "topdown", check=False).stderr:
        assert 'add the line "topdown"' in text

    stack.reload(DEFAULT_CONFIG + "[bundles]\ntopdown\n")
    assert_true_shares(stack)
    assert 'add the line "topdown"' not in stack.run("pcp-perfevent", "status", "-v").stdout


@needs_tables
def test_perfs_topdown_is_refused_in_favour_of_the_bundle(start):
    stack = start("[metrics]\nTopdownL1\n")
    problems = stack.client.fetch("perfevent.status.config.problem").values()
    assert problems and all("no slots counter" in text and "bundle topdown" in text
                            for text in problems), problems
    assert "TopdownL1" not in stack.run("pcp-perfevent", "topdown", check=False).stderr


def test_a_filtered_event_is_no_zero_and_counts_once_it_is_allowed(start):
    hardware.set_turn_length(1000)
    hardware.filter_events(BACKEND)
    stack = start("[bundles]\ntopdown\n[dynamic]\ncpu/event=0xa4,umask=2,name=mine/\n"
                  "[metrics]\nshare = r2a4 / r1a4\n")
    absent = ["bundle.topdown.backend_bound", "bundle.topdown.total.bad_speculation",
              "ratio.topdown.backend_bound", "ratio.topdown.total.bad_speculation",
              "metric.total.share"]
    assert not any(fetch(stack, *absent))
    hardware.pass_time(20)
    await_state(stack, "bundle.topdown.backend_bound", "dead")
    assert not any(fetch(stack, *absent))
    assert "hypervisor" in reason(stack, "metric.share")
    assert fetch(stack, "hwcounters.mine.value", "ratio.topdown.total.retiring") == [
        {"cpu0": 0, "cpu1": 0}, {None: approx(SHARES["retiring"], abs=0.002)}]
    assert "never advanced" in reason(stack, "mine")
    status = json.loads(stack.run("pcp-perfevent", "status", "--json").stdout)
    # Its five events do not fit on four counters together, and that is the only concern.
    assert all("different moments" in problem["text"] for problem in status["problems"]
               if problem["severity"] != "note"), status["problems"]
    assert len(status["concerns"]) == 1 and "bundle.topdown.backend_bound" in status["lacks"][-1]

    hardware.filter_events()
    assert_true_shares(stack)
    assert states(stack)["bundle.topdown.backend_bound"] in ("counting", "multiplexed")


def test_an_event_that_a_new_host_filters_has_no_value(start):
    stack = start("[bundles]\nbranch\n")
    names = "bundle.branch.misses", "bundle.branch.total.misses", "ratio.branch.total.mpki"
    wait_until(lambda: all(fetch(stack, *names)), "the misses")
    hardware.filter_events(rates.BRANCH_MISSES)
    fetch(stack, *names)
    hardware.pass_time(1.1)
    assert not any(fetch(stack, *names))
    assert "has stopped advancing" in reason(stack, "ratio.branch.mpki")
    hardware.filter_events()
    Meter(stack, {"perfevent.bundle.branch.misses": rates.core(rates.BRANCH_MISSES)}
          ).assert_true_rates()


def test_check_finds_that_even_cycles_and_instructions_are_dead(new_stack):
    hardware.filter_events(rates.CYCLES, rates.INSTRUCTIONS)
    stack = new_stack("[bundles]\nipc\n")
    report = stack.run("pcp-perfevent", "check", stack.config_file).stdout
    assert "does not advance: bundle.ipc.instructions, bundle.ipc.cycles" in machine_lines(report)


@pytest.mark.parametrize("how", ["bpf", "events"])
def test_a_filtered_event_has_no_value_by_cgroup(start, tree, how):
    tree.method = how
    tree.make("busy")
    hardware.filter_events(rates.BRANCH_MISSES)
    stack = start(tree.config(events="branch"))
    assert stack.client.value("perfevent.status.cgroups.method") == how
    names = "cgroup.branch.branches.value", "cgroup.branch.misses.value", "cgroup.ratio.branch.mpki"
    fetch(stack, *names)
    cgroups.work(tree.root / "busy", 1, steps=5)
    branches, misses, mpki = fetch(stack, *names)
    busy = max(branches, key=branches.get)
    assert branches[busy] > 0 and busy not in misses and busy not in mpki
    assert states(stack)["cgroup.branch.misses"] == "dead"

    hardware.filter_events()
    cgroups.work(tree.root / "busy", 1, steps=5)
    assert fetch(stack, names[1])[0][busy] > 0


@pytest.mark.machines("powervm")
def test_a_partition_without_the_right_to_collect_is_told_so_first(start):
    hardware.set_parameter("privileged", 0)
    stack = start(DEFAULT_CONFIG)
    report = stack.run("pcp-perfevent", "status").stdout
    assert re.match(r"Machine: +no right to read .* on the HMC", report)
    assert "all is well" not in report
    hardware.set_parameter("privileged", 1)
    stack.reload()
    assert "HMC" not in stack.run("pcp-perfevent", "status").stdout
