# SPDX-License-Identifier: GPL-2.0-or-later
"""The bundles that take their events from the tables, against those tables' own metrics."""

import re

import pytest

from e2e.scripted import pass_round, problems, seeded_stack
from harness.programs import VIEWS
from oracle.tables import (NEWEST_TABLES, TABLES, check, complete, environment, needs_newest_tables,
                           needs_tables)

pytestmark = [needs_tables, pytest.mark.once]

OLD = pytest.param(TABLES, id="6.12")
NEW = pytest.param(NEWEST_TABLES, id="newest", marks=needs_newest_tables)

GFLOPS = {"flops.gflops": "tma_info_system_gflops"}
LATENCY = {"latency.read": "llc_demand_data_read_miss_latency"}
ZEN = {"flops.gflops": "fp_ret_sse_avx_ops.all / duration_time / 1e9",
       "latency.read": "l3_read_miss_latency"}
ARM = "(fp_fixed_ops_spec + {} * fp_scale_ops_spec) / duration_time / 1e9"
POWER = ("(pm_1flop_cmpl + 2 * pm_2flop_cmpl + 4 * pm_4flop_cmpl + 8 * pm_8flop_cmpl)"
         " / duration_time / 1e9")
# Granite Rapids' table leaves out half precision, which Sapphire Rapids' counts.
WITH_HALF = "tma_info_system_gflops + ({}) / duration_time / 1e9".format(" + ".join(
    f"{factor} * fp_arith_inst_retired2.{name}_half" for factor, name in [
        (1, "scalar"), (2, "complex_scalar"), (8, "128b_packed"), (16, "256b_packed"),
        (32, "512b_packed")]))
ZEN6_TOPDOWN = {f"topdown.{ours}": theirs or ours for ours, theirs in {
    "frontend_bound": "", "backend_bound": "", "smt_contention": "",
    "fetch_latency": "frontend_bound_by_latency", "memory_bound": "backend_bound_by_memory",
    "core_bound": "backend_bound_by_cpu", "heavy_operations": "retiring_from_microcode"}.items()}
V1 = "devices/system/cpu/cpu{0..7}/regs/identification/midr_el1 = 0x00000000411fd401"

# The described machine, changes to it, the CPU's id if it is another's, and the expected ratios.
EVERY_LINUX = {
    "skylake": ("skylake-sp", "", "GenuineIntel-6-5E-3", GFLOPS),
    "skylake-sp": ("skylake-sp", "", "", GFLOPS | {
        "latency.read": "llc_data_read_demand_plus_prefetch_miss_latency"}),
    "ice-lake-sp": ("sapphire-rapids", "", "GenuineIntel-6-6A-6", GFLOPS | LATENCY),
    "sapphire-rapids": ("sapphire-rapids", "", "", GFLOPS | LATENCY),
    "sierra-forest": ("clearwater-forest", "", "GenuineIntel-6-AF-3", GFLOPS | LATENCY),
    "meteor-lake": ("panther-lake", "", "GenuineIntel-6-AA-4", GFLOPS),
    "zen4": ("zen4", "", "", ZEN),
    "power10": ("power10", "", "", {"flops.gflops": POWER}),
    "neoverse-v1": ("neoverse-v2", V1, "", {"flops.gflops": ARM.format(2)}),
    "neoverse-v2": ("neoverse-v2", "", "", {"flops.gflops": ARM.format(1)}),
}
NEWEST_LINUX = {
    "granite-rapids": ("granite-rapids", "", "", {"flops.gflops": WITH_HALF} | LATENCY),
    "clearwater-forest": ("clearwater-forest", "", "", LATENCY),
    "lunar-lake": ("panther-lake", "", "GenuineIntel-6-BD-1", GFLOPS),
    "zen6": ("zen6", "", "", ZEN),
    "neoverse-v3": ("neoverse-v3", "", "", {
        "flops.gflops": "fp_ops_per_cycle * CPU_CYCLES / duration_time / 1e9"}),
}


def counted(new_stack, tables, machine, changes, cpuid, formulas):
    """For each ratio: its values and totals, and those of the formula that it should equal."""
    config = ["[bundles]", *{ratio.split(".")[0] for ratio in formulas}, "[metrics]",
              *(f"f{number} = {formula}" for number, formula in enumerate(formulas.values()))]
    stack = seeded_stack(new_stack, "\n".join([*config, ""]), complete(machine, changes), {
        "PERFEVENT_TABLES": str(tables), "PERF_CPUID": cpuid, "LIBPFM_FORCE_PMU": "none"}).start()
    assert stack.client.value("perfevent.status.config.errors") == 0, problems(stack)
    names = {ratio: [f"perfevent.ratio.{ratio}", f"perfevent.ratio.{ratio.replace('.', '.total.')}",
                     f"perfevent.metric.f{number}", f"perfevent.metric.total.f{number}"]
             for number, ratio in enumerate(formulas)}
    stack.client.fetch_all(sum(names.values(), []))
    pass_round(stack)
    found = stack.client.fetch_all(sum(names.values(), []))
    return {ratio: [found[name] for name in four] for ratio, four in names.items()}


def assert_equal(ratios):
    for ratio, (values, total, wanted, wanted_totals) in ratios.items():
        assert values == pytest.approx(wanted, rel=1e-9) and any(values.values()), ratio
        # On a hybrid CPU a table has a total for each core type.
        assert total == {None: pytest.approx(sum(wanted_totals.values()), rel=1e-9)}, ratio


@pytest.mark.parametrize("tables", [OLD, NEW])
@pytest.mark.parametrize("cpu", EVERY_LINUX)
def test_a_ratio_is_what_the_table_makes_of_the_same_counts(new_stack, cpu, tables):
    assert_equal(counted(new_stack, tables, *EVERY_LINUX[cpu]))


@needs_newest_tables
@pytest.mark.parametrize("cpu", NEWEST_LINUX)
def test_so_it_is_on_the_newest_cpus(new_stack, cpu):
    assert_equal(counted(new_stack, NEWEST_TABLES, *NEWEST_LINUX[cpu]))


@pytest.mark.parametrize("tables", [OLD, NEW])
def test_zen_6_opens_what_zen_5_does_for_topdown_and_memory(tmp_path, tables):
    """AMD gives the two the same codes. Zen 5's variants are tested in full."""
    def opened(machine):
        env = environment(complete(machine), tmp_path / machine) | {"PERFEVENT_TABLES": str(tables)}
        checked = check("[bundles]\ntopdown\nmemory\n", env)
        return checked.attributes, [text for text in checked.problems if "recovery_" not in text]
    assert opened("zen6") == opened("zen5") and len(opened("zen6")[0]) > 12


@needs_newest_tables
def test_zen_6_s_topdown_is_its_table_s(new_stack):
    formulas = {ratio: f"{formula} * ls_not_halted_cyc / cpu@cpu\\-cycles@"
                for ratio, formula in ZEN6_TOPDOWN.items()}
    for ratio, (values, _, wanted, _) in counted(new_stack, NEWEST_TABLES, "zen6", "", "",
                                                 formulas).items():
        # d_ratio() gives the table 0 where the bundle has no value.
        assert values == pytest.approx({cpu: wanted[cpu] for cpu in values}) != {}, ratio


@pytest.mark.parametrize("machine, bundle", [
    ("sapphire-rapids", "flops"), ("zen4", "latency"), ("zen6", "topdown"), ("zen6", "memory")])
def test_without_tables_the_bundle_is_refused_with_the_cure(tmp_path, machine, bundle):
    env = environment(complete(machine), tmp_path) | {"PERFEVENT_TABLES": str(tmp_path / "none")}
    [error] = [problem for problem in check(f"[bundles]\n{bundle}\n", env).problems
               if problem.startswith("error")]
    assert f"bundle {bundle} " in error and "`make tables`" in error


def test_the_views_show_every_column_and_nothing_is_warned_of(new_stack):
    stack = seeded_stack(new_stack, "[bundles]\nflops\nlatency\n", complete("sapphire-rapids"),
                         {"PERFEVENT_TABLES": str(TABLES)}).start()
    pass_round(stack)
    assert stack.client.value("perfevent.status.config.warnings") == 0
    for view, headings in ("flops", "GFLOPS +per cycle"), ("latency", "socket +read latency"):
        shown = stack.run("pmrep", "-c", VIEWS, "-s", "1", f":perfevent-{view}").stdout
        assert re.search(headings, shown) and "N/A" not in shown, shown


def test_flops_is_refused_where_a_core_type_cannot_count_them(tmp_path):
    [error] = check("[bundles]\nflops\n", environment(complete("alder-lake"), tmp_path)).problems
    assert "bundle flops has no variant for this machine" in error
