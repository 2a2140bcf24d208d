# SPDX-License-Identifier: GPL-2.0-or-later
"""Every event of eight CPUs' tables, against the perf_event_attr that perf 6.12 builds for it."""

import pytest

from e2e.perf_syntax import assert_same_as_perf, our_attributes, perf_attributes
from oracle.tables import (CPUS, PERF, check, complete, environment, events_of, needs_tables,
                           perf_environment, perf_refuses)

pytestmark = [needs_tables, pytest.mark.once]

# Linux 6.12 has no PMU by these names, so neither perf nor the agent can count their events.
NO_DRIVER = {"sapphire-rapids": {"M2HBM", "MCHBM", "UBOX"}, "granite-rapids": {"MDF", "CHACMS"}}

# The deliberate differences are these two, and those of test_the_deliberate_differences_in_syntax.
# 1. perf refuses the I/O events whose UMask repeats their port masks. We keep the low byte.
OVERSIZED = {"sapphire-rapids": 68, "granite-rapids": 140}
# 2. We take "_" for "-", so these are the generic events, which Arm's driver gives the same codes.
GENERIC = {"neoverse-v2": {"cpu_cycles": 0, "bus_cycles": 6}}


@pytest.fixture
def described(tmp_path):
    """Gives the variables for the agent, and those under which perf sees the same machine."""
    def make(machine):
        ours = environment(complete(machine), tmp_path)
        return ours, ours | perf_environment(complete(machine), CPUS[machine], tmp_path / "perf")
    return make


def is_oversized(record):
    return record.get("Unit") == "IIO" and int(record.get("UMask", "0"), 0) > 0xff


@pytest.mark.parametrize("machine", CPUS)
def test_every_event_encodes_as_perf_encodes_it(described, machine):
    ours, perfs = described(machine)
    names = list(dict.fromkeys(
        record["name"] for record in events_of(machine)
        if record.get("Unit") not in NO_DRIVER.get(machine, ()) and not is_oversized(record)
        and record["name"] not in GENERIC.get(machine, ())))
    assert len(names) > 180
    # perf's time grows with the square of the number of its events.
    expected = [attributes for first in range(0, len(names), 250)
                for attributes in perf_attributes(names[first:first + 250], perfs, PERF)]
    assert {name: (found, wanted)
            for name, found, wanted in zip(names, our_attributes(names, ours), expected)
            if found != wanted or not found} == {}


@pytest.mark.parametrize("machine", NO_DRIVER)
def test_an_event_without_a_driver_is_refused_by_both(described, machine):
    ours, perfs = described(machine)
    records = [record for record in events_of(machine) if record.get("Unit") in NO_DRIVER[machine]]
    checked = check("\n".join(["[dynamic]", *(record["name"] for record in records)]), ours)
    assert len(checked.problems) == len(records) and not checked.metrics
    for record, problem in zip(records, checked.problems):
        assert f"PMU '{record['Unit'].lower()}', which this kernel does not list" in problem
    for name in {record["Unit"]: record["name"] for record in records}.values():
        assert perf_refuses(name, perfs)


@pytest.mark.parametrize("machine", OVERSIZED)
def test_an_oversized_umask_keeps_its_low_byte(described, machine):
    ours, perfs = described(machine)
    records = list(filter(is_oversized, events_of(machine)))
    assert len(records) == OVERSIZED[machine] and perf_refuses(records[0]["name"], perfs)
    spelled = [f"uncore_iio/event={record['EventCode']},umask={int(record['UMask'], 0) & 0xff},"
               f"ch_mask={record['PortMask']},fc_mask={record['FCMask']}/" for record in records]
    assert (our_attributes([record["name"] for record in records], ours)
            == perf_attributes(spelled, perfs, PERF))


def test_a_name_that_is_also_generic_stays_generic(described):
    ours, _ = described("neoverse-v2")
    for name, config in GENERIC["neoverse-v2"].items():
        [encoding] = check(f"[dynamic]\n{name}", ours).encodings(name)
        assert (encoding["type"], int(encoding["config"], 0)) == ("0", config)


@pytest.mark.parametrize("machine, spellings", {
    "skylake-sp": """
        INST_RETIRED.ANY Inst_Retired.Any:u mem_load_retired.l3_miss:uk mem_load_retired.l3_miss:k
        mem_load_retired.l3_miss:pp mem_load_retired.l3_miss:GH mem_load_retired.l3_hit:D
        cpu/uops_issued.any,cmask=1,inv/ cpu/cmask=2,UOPS_ISSUED.ANY/k uops_issued.any/cmask=3,edge/
        cpu/event=uops_retired.retire_slots/ uops_executed.thread/name=done/u l1d.replacement//
        cpu/l2_rqsts.miss,percore=1/ {idq.mite_uops,idq.dsb_uops}:u r1cd/config1=4/ 4:0x1a8 1:3
        uncore_imc/unc_m_cas_count.rd/ uncore_imc_3/unc_m_cas_count.wr/ imc/unc_m_act_count.wr/
        unc_m_rpq_occupancy/thresh=2/ cha/unc_cha_tor_inserts.ia_miss,config1=0x4043300000000/
        uncore_imc_[12]/unc_m_pre_count.rd/ *upi*/unc_upi_clockticks/ uncore_*/cas_count_read/
        cas_count_write/thresh=1/""",
    "sapphire-rapids": """
        uncore_type_0/unc_cha_clockticks/ uncore_type_0_1/event=0x35,umask=1/
        ocr.demand_data_rd.l3_miss:u frontend_retired.dsb_miss""",
    "alder-lake": """
        inst_retired.any:u cpu_atom/br_misp_retired.all_branches/ cpu_core/uops_issued.any,cmask=1/
        longest_lat_cache.miss/cmask=2/ imc_free_running/unc_mc1_rdcas_count_freerun/""",
    "zen4": "ex_ret_instr:u cpu/ex_ret_ops,cmask=2/ amd_umc/umc_cas_cmd.rd/ amd_umc_2/umc_mem_clk/",
    "power10": "PM_RUN_CYC:u cpu/pm_ld_ref_l1/k",
    "neoverse-v2": """
        smmuv3_pmcg/transaction/ arm_cmn/hnf_sf_hit/ armv8_pmuv3_0/ase_spec,long/ L2D_CACHE_RD:k
        arm_cmn_0/watchpoint_up,wp_dev_sel=0,wp_chn_sel=1,wp_grp=0,wp_val=5,wp_mask=0xff/""",
}.items(), ids=lambda value: "" if " " in value else value)
def test_spellings(described, machine, spellings):
    assert_same_as_perf(spellings.split(), described(machine)[1], PERF)


def test_the_deliberate_differences_in_syntax(described):
    ours, perfs = described("sapphire-rapids")

    def both(spelling, field):
        return [sorted(dict(attribute)[field] for attribute in found[0]) for found in
                (our_attributes([spelling], ours), perf_attributes([spelling], perfs, PERF))]

    # The user's term replaces the event's, where perf would OR the two.
    assert both("cpu/cycle_activity.stalls_total,cmask=1/", "config") == [[0x10004a3], [0x50004a3]]
    # A box's name is not taken for the start of another's.
    assert both("iio_1/event=1/", "type") == [[41], [41, 50, 51]]
