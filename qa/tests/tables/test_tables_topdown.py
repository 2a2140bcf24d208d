# SPDX-License-Identifier: GPL-2.0-or-later
"""The topdown bundle's shares are those of the tables' metrics, over the same counts."""

import pytest

from e2e.scripted import problems, steady_stack
from harness.logger import Logger
from harness.summary import summary
from harness.wait import wait_until
from oracle.tables import NEWEST_TABLES, complete, needs_newest_tables

pytestmark = [needs_newest_tables, pytest.mark.once]

LEVEL_1 = ["retiring", "bad_speculation", "frontend_bound", "backend_bound"]
LEVEL_2 = ["heavy_operations", "light_operations", "branch_mispredicts", "machine_clears",
           "fetch_latency", "fetch_bandwidth", "memory_bound", "core_bound"]
SLOTS = {"slots": 1000, "topdown-retiring": 400, "topdown-bad-spec": 100, "topdown-fe-bound": 200,
         "topdown-be-bound": 300, "int_misc.uop_dropping": 30}
SLOTS_2 = SLOTS | {"topdown-heavy-ops": 50, "topdown-br-mispredict": 80, "topdown-fetch-lat": 140,
                   "topdown-mem-bound": 210}
ARM = {"cpu_cycles": 1000, "armv8_pmuv3_0/cpu_cycles/": 1000,
       "op_retired": 1700, "op_spec": 1900, "stall_slot": 3000,
       "stall_slot_frontend": 1400, "stall_slot_backend": 1600, "br_mis_pred": 11}
FLUSH = {"stall_frontend_flush": 40}


def intel(machine, model, rates, names):
    """A hybrid CPU's events are those of its performance cores."""
    if machine in ("alder-lake", "panther-lake"):
        rates = {f"cpu_core/{event}/": rate for event, rate in rates.items()}
    return complete(machine, "devices/system/cpu/modalias = "
                    f"cpu:type:x86,ven0000fam0006mod{model:04X}:feature:,0000"
                    ), rates, {name: f"tma_{name}" for name in names}


def arm(midr, slots, rates):
    return complete("neoverse-v2", f"""
        devices/system/cpu/cpu{{0..7}}/regs/identification/midr_el1 = {midr:#018x}
        [armv8_pmuv3_0]
        caps/slots = {slots}"""), ARM | rates, dict(zip(LEVEL_1, LEVEL_1))


CPUS = {
    "ice-lake-sp": intel("sapphire-rapids", 0x6a, SLOTS | {"int_misc.clears_count": 4}, LEVEL_1),
    "sapphire-rapids": intel("sapphire-rapids", 0x8f, SLOTS_2, LEVEL_1 + LEVEL_2),
    "granite-rapids": intel("sapphire-rapids", 0xad, SLOTS_2, LEVEL_1 + LEVEL_2),
    "alder-lake": intel("alder-lake", 0x97, SLOTS_2, LEVEL_1 + LEVEL_2),
    "meteor-lake": intel("alder-lake", 0xaa, SLOTS_2, LEVEL_1 + LEVEL_2),
    "lunar-lake": intel("panther-lake", 0xbd, SLOTS_2, LEVEL_1 + LEVEL_2),
    "neoverse-v1": arm(0x411fd401, 8, {}),
    "neoverse-n2-r0p0": arm(0x410fd490, 5, {}),
    "neoverse-n2-r0p3": arm(0x410fd493, 5, {}),
    "neoverse-v2": arm(0x410fd4f0, 8, {}),
    "neoverse-n3": arm(0x410fd8e0, 5, FLUSH),
    "neoverse-v3": arm(0x410fd830, 10, FLUSH),
    "tegra-410": arm(0x4e0f0100, 10, {"cpu_slot": 5000,
                                      "stall_slot_frontend_without_mispred": 1100}),
}


def counting(new_stack, cpu):
    description, rates, metrics = CPUS[cpu]
    env = {"PERFEVENT_TABLES": str(NEWEST_TABLES), "LIBPFM_FORCE_PMU": "none"}
    config = "\n".join(["[bundles]", "topdown", "[metrics]", *metrics.values(), ""])
    stack = steady_stack(lambda *words, **options: new_stack(*words, env=env, **options), config,
                         description, rates).start()
    assert stack.client.value("perfevent.status.config.errors") == 0, problems(stack)
    return stack, metrics


@pytest.mark.parametrize("cpu", CPUS)
def test_each_share_is_the_tables(new_stack, cpu):
    stack, metrics = counting(new_stack, cpu)
    for ratio, metric in metrics.items():
        names = [f"perfevent.ratio.topdown.{ratio}", f"perfevent.metric.{metric}"]

        def on_first_cpu(names=names):
            found = [values.get("cpu0") for values in stack.client.fetch_all(names).values()]
            return None not in found and found

        ours, percentage = wait_until(on_first_cpu, ratio)
        assert 100 * ours == pytest.approx(percentage, abs=0.01), ratio


def test_summary_has_the_recovery_from_the_counters_alone(new_stack):
    stack, _ = counting(new_stack, "neoverse-v2")
    logger = Logger(stack, ["perfevent.bundle.topdown.total"])
    logger.wait_for("perfevent.bundle.topdown.total.slots")
    logger.stop()
    assert summary(logger.archive)["ratio.topdown.total.bad_speculation", None][
        "value"] == pytest.approx(200 / 1900 * 5000 / 8000 + 4 * 11 / 1000, rel=1e-3)
