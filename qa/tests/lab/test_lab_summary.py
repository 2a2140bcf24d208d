# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent summary on the real drivers, across CPU hotplug."""

import pytest

from harness.logger import Logger
from harness.metrics import states
from harness.summary import rows_of, summary
from harness.wait import wait_until
from lab import hardware, rates

CYCLES = "perfevent.bundle.ipc.total.cycles"


def test_a_period_in_which_a_cpu_was_offline(start):
    stack = start("[bundles]\nipc\n[metrics]\nipc = instructions / cycles\n"
                  "each = cycles / duration_time / #num_cpus_online\n")
    logger = Logger(stack, [f"perfevent.{name}" for name in [
        "active", "bundle", "ratio", "metric", "formula", "status.online_cpus"]], interval="1 sec")
    logger.wait_for(CYCLES, 2)
    hardware.set_online(1, False)
    try:
        logger.wait_for(CYCLES, 3)
    finally:
        hardware.set_online(1, True)
    logger.wait_for(CYCLES, 3)
    logger.stop()
    cycles, instructions = rates.core(rates.CYCLES), rates.core(rates.INSTRUCTIONS)
    rows = summary(logger.archive, "perfevent.ratio", "perfevent.metric")
    for name in "ratio.ipc.total.ipc", "metric.total.ipc":
        assert (rows[name, None]["value"], rows[name, None]["method"]) == (
            pytest.approx(instructions["cpu0"] / cycles["cpu0"], rel=0.02), "exact")
    for cpu in "cpu0", "cpu1":
        assert rows["ratio.ipc.ghz", cpu]["value"] == pytest.approx(cycles[cpu] / 1e9, rel=0.05)
    assert rows["ratio.ipc.ghz", "cpu1"]["measured"] < rows["ratio.ipc.ghz", "cpu0"]["measured"] < 1
    ghz, each = rows["ratio.ipc.total.ghz", None], rows["metric.total.each", None]
    assert (ghz["method"], each["method"]) == ("exact", "mean")
    assert ghz["value"] == pytest.approx(each["value"] / 1e9, rel=0.05)


def test_multiplexed_values_are_estimates(start):
    events = "".join(f"cpu/event={code},name=e{code}/\n" for code in range(1, 13))
    stack = start(f"[agent]\nper = socket\n[dynamic]\ncs\n{events}[bundles]\nbranch\nos\n")
    wait_until(lambda: "opening" not in states(stack.client).values(), "every group's first turn")
    done = stack.run("pcp-perfevent", "summary", "--json", "-T", "3", "perfevent.hwcounters",
                     "perfevent.bundle", "perfevent.ratio", "perfevent.by")
    methods = {name: row["method"] for (name, _), row in rows_of(done.stdout).items()}
    assert methods["hwcounters.cs.value"] == methods["bundle.os.total.page_faults"] == "exact"
    for name in ["hwcounters.e1.value", "bundle.branch.total.misses", "ratio.branch.total.mpki",
                 "by.socket.bundle.branch.misses", "by.socket.ratio.branch.mpki"]:
        assert methods[name] == "estimate", name
