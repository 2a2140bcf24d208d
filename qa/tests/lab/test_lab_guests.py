# SPDX-License-Identifier: GPL-2.0-or-later
"""The work of virtual machines, which AMD's counters tell from the host's by two bits."""

from pathlib import Path

import pytest

from harness.wait import wait_until
from lab import hardware, rates
from lab.meter import Meter, assert_counts, values
from oracle.tables import PERF, needs_tables

pytestmark = pytest.mark.machines("zen4")

KVM = Path("/sys/module/kvm_amd")
ALL, HOST, GUESTS = 1, 0.25, 0.75
CONFIG = ("[perf]\nRAW:stock rawcode=0xc3\n[bundles]\nipc\n"
          "[dynamic]\nbranches\ninstructions:H\n")


@pytest.fixture(autouse=True)
def guests_do_most_of_the_work(machine):
    hardware.set_parameter("guest_percent", round(100 * GUESTS))
    yield
    hardware.set_parameter("guest_percent", 0)
    (KVM / "parameters/enable_mediated_pmu").write_text("N")


def assert_shares(stack, in_general, in_static_section):
    Meter(stack, {"perfevent.bundle.ipc.cycles": rates.core(rates.AMD_CYCLES, share=in_general)}
          | values({"branches": rates.core(rates.AMD_BRANCHES, share=in_general),
                    "instructions_H": rates.core(rates.INSTRUCTIONS, share=HOST),
                    "RAW_stock": rates.core(rates.AMD_BRANCH_MISSES, share=in_static_section)})
          ).assert_true_rates()


def test_guests_are_counted_or_left_out_as_asked(start):
    assert_shares(start(CONFIG), ALL, HOST)
    stack = start(CONFIG + "[agent]\nguests = no\n")
    assert_shares(stack, HOST, HOST)
    stack.reload("[dynamic]\ncycles:G\n")
    assert_counts(stack, {"cycles_G": rates.core(rates.AMD_CYCLES, share=GUESTS)})


def test_the_agent_gives_way_when_kvm_is_loaded_with_its_mediated_pmu(start):
    """Linux 6.12 has no mediated PMU, so only the module's parameter and its uevent are there."""
    stack = start(CONFIG)
    opens = hardware.tally("opens")
    (KVM / "parameters/enable_mediated_pmu").write_text("Y")
    (KVM / "uevent").write_text("add")
    wait_until(lambda: hardware.tally("opens") != opens, "the events to be reopened, unasked")
    assert_shares(stack, HOST, HOST)
    status = stack.run("pcp-perfevent", "status", check=False).stdout
    assert "guests' work cannot be counted" in status and "all is well" not in status


@needs_tables
@pytest.mark.parametrize("perf, guests", [("installed", "yes"), ("6.12", "yes"), ("6.12", "no")])
def test_compare_has_perf_count_the_same_work(new_stack, perf, guests):
    """The installed perf may have no metrics for Zen 4."""
    metric = "[metrics]\nmacro_ops_retired\n" if perf == "6.12" else ""
    stack = new_stack(f"[agent]\nguests = {guests}\n"
                      f"[dynamic]\nbranches\ncpu/event=0xc3/u\n{metric}")
    env = stack.env | ({"PATH": f"{PERF.parent}:{stack.env['PATH']}"} if metric else {})
    report = stack.run("pcp-perfevent", "compare", stack.config_file, check=False, env=env).stdout
    assert report.endswith(f"{3 if metric else 2} agree, 0 differ, 0 not compared\n"), report
