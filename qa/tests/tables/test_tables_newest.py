# SPDX-License-Identifier: GPL-2.0-or-later
"""The newest tables, as far as the agent is to blame. `make check-newest` goes through them all.

These name only metrics that Linux 7.2 has, so that one which a later Linux adds fails nothing.
"""

import pytest

from oracle.cases import newest_cases
from oracle.tables import NEWEST_TABLES, check, complete, environment, needs_newest_tables

pytestmark = [needs_newest_tables, pytest.mark.once]

COMMON = ["insn_per_cycle", "CPUs_utilized"]
CHOSEN = {
    "granite-rapids": "tma_l2_hit_latency tma_remote_cache tma_branch_mispredicts lpm_miss_lat_loc",
    "clearwater-forest": "llc_demand_data_read_miss_latency lpm_cycles_kernel",
    "panther-lake": "lpm_br_far_insn_between_branches lpm_cpu_power_pkg lpm_cycles_guest",
    "zen5": "frontend_bound iotlb_total_hit lpm_idle",
    "zen6": "backend_bound_by_memory umc_mem_bandwidth l3_read_miss_latency",
    "power11": "RUN_CPI Memory_RD_BW_Chip",
    "neoverse-v3": "backend_bound fp_ops_per_cycle",
}


def checked(tmp_path, description, lines):
    env = environment(description, tmp_path) | {"PERFEVENT_TABLES": str(NEWEST_TABLES)}
    return check("\n".join(["[metrics]", *lines]), env)


@pytest.mark.parametrize("machine", CHOSEN)
def test_metrics_of_each_new_kind_are_served(tmp_path, machine):
    names = CHOSEN[machine].split() + COMMON
    found = checked(tmp_path, newest_cases(NEWEST_TABLES)[machine].description, names)
    assert [problem for problem in found.problems if not problem.startswith("note")] == []
    assert [name for name in names if f"perfevent.metric.{name} " not in found.text] == []


def test_a_hybrid_cpu_counts_the_tsc_of_each_core_type(tmp_path):
    found = checked(tmp_path, complete("alder-lake"), ["tma_info_system_cpu_utilization"])
    assert found.problems == [] and found.codes("msr.tsc") == {"msr": 0}


def test_the_cycles_of_guests_kernel_and_users_are_counted_apart(tmp_path):
    found = checked(tmp_path, complete("zen6"), ["lpm_cycles_total"])
    excluded = {modifiers: {flag for flag in ("user", "kernel", "host", "guest")
                            for fields in found.encodings(f"cpu_cycles_{modifiers}")
                            if fields[f"exclude_{flag}"] == "1"}
                for modifiers in ("G", "kHh", "uH")}
    assert excluded == {"G": {"host"}, "kHh": {"user", "guest"}, "uH": {"kernel", "guest"}}


def test_neoverse_v3_is_served_under_the_id_that_the_manual_gives(tmp_path):
    v3 = complete("neoverse-v3",
                  "devices/system/cpu/cpu{0..7}/regs/identification/midr_el1 = 0x00000000410fd840")
    assert checked(tmp_path, v3, COMMON).problems == []
    assert checked(tmp_path, v3, ["backend_bound", "[agent]", "cpuid = 0x410fd830"]).problems == []
