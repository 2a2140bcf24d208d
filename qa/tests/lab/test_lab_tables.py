# SPDX-License-Identifier: GPL-2.0-or-later
"""Names from the vendors' tables count on the real drivers. The guest's CPU chooses the tables."""

import pytest

from harness import metrics
from lab import rates
from lab.meter import assert_counts
from lab.rates import core, uncore
from oracle.tables import needs_tables

pytestmark = needs_tables


def boxes(config, count):
    return {cpu: sum(uncore(config, box)[cpu] for box in range(count)) for cpu in uncore(config, 0)}


TRUTH = {
    "skylake-sp": {
        "inst_retired.any": core(rates.INSTRUCTIONS),
        "mem_load_retired.l3_miss:u": core(0x20d1, share=0.75),
        "unc_m_cas_count.rd": boxes(0x304, 6),
        # libpfm's spelling, and libpfm's own box.
        "UNC_M_CAS_COUNT:WR": boxes(0xc04, 6),
        "skx_unc_imc2::UNC_M_CAS_COUNT:RD": uncore(0x304, 2)},
    "sapphire-rapids": {
        "topdown.bad_spec_slots": core(0x4a4),
        "ocr.demand_data_rd.l3_miss": core(0x12a, config1=0x3fbfc00001),
        "uncore_imc_1/unc_m_cas_count.rd/": uncore(rates.CAS_READ, 1)},
    "granite-rapids": {
        "cpu_clk_unhalted.ref_tsc": core(rates.REF_CYCLES),
        "uncore_iio_0/unc_iio_data_req_of_cpu.mem_read.part1/":
            uncore(rates.iio_config(0x83, 4, 2), 0)},
    "alder-lake": {
        "br_misp_retired.all_branches": core(rates.BRANCH_MISSES),
        "uops_executed.thread": core(0x1b1, [0, 1])},
    "zen3": {"l3_misses": uncore(0x104, 0), "ex_ret_instr": core(rates.INSTRUCTIONS)},
    "zen4": {"de_no_dispatch_per_slot.backend_stalls": core(0x100001ea0),
             "umc_cas_cmd.wr": boxes(rates.UMC_WRITE, 2)},
}


@pytest.mark.machines(*TRUTH)
def test_a_sample_of_names_counts_at_the_true_rates(start, machine):
    stack = start("\n".join(["[dynamic]", *TRUTH[machine], ""]))
    assert stack.client.value("perfevent.status.config.errors") == 0, metrics.problems(stack.client)
    assert_counts(stack, {line.rstrip("/").replace("/", ".").replace(":", "_"): truth
                          for line, truth in TRUTH[machine].items()})
    if machine == "skylake-sp":
        assert ["is the sum of 6 boxes" in note for note in metrics.problems(stack.client)] == [
            True, True]


@pytest.mark.machines("skylake-sp")
def test_a_sum_of_boxes_agrees_with_perf(new_stack):
    stack = new_stack("[dynamic]\nunc_m_cas_count.rd\n")
    assert "1 agree, 0 differ" in stack.run("pcp-perfevent", "compare", stack.config_file).stdout
