# SPDX-License-Identifier: GPL-2.0-or-later
"""Our perf_event_attr against the one that the installed perf stat builds for the same spelling."""

import os
from pathlib import Path

import pytest

from e2e.perf_syntax import (assert_same_as_perf, core_spellings, pmu_spellings,
                             software_spellings)
from e2e.scripted import describe, preloading
from harness.machine import PMUS, tree_environment, write_tree


@pytest.fixture
def described(tmp_path):
    """Writes a machine, and gives the variables under which both programs take it for real."""
    def make(machine, first_uncore):
        write_tree(describe(machine), tmp_path)
        # perf takes the online CPUs from the real machine, so every PMU must be on one of those.
        on_cpu0 = tmp_path / "perf"
        write_tree(describe(machine), on_cpu0)
        for cpus in (on_cpu0 / PMUS).glob("*/cpu*"):
            cpus.write_text("0\n")
        return os.environ | preloading() | tree_environment(tmp_path) | {
            "SYSFS_PATH": str(on_cpu0), "SCRIPTED_FIRST_UNCORE": str(first_uncore)}
    return make


@pytest.mark.skipif(os.geteuid() != 0, reason="counting on every CPU needs root")
def test_this_machine():
    tsc = ["msr/tsc/"] if Path("/sys", PMUS, "msr").exists() else []
    assert_same_as_perf(software_spellings() + tsc, dict(os.environ))


def test_generic_names(described):
    spellings = core_spellings()
    assert len(spellings) > 250
    assert_same_as_perf(spellings, described("skylake-sp", 8))


@pytest.mark.parametrize("machine, first_uncore, pmus", [
    ("skylake-sp", 8, "cpu msr power uncore_imc_3 uncore_upi_1 uncore_iio_0"),
    ("sapphire-rapids", 8, "cpu uncore_imc_0 uncore_iio_10 uncore_imc_free_running_1"),
    ("alder-lake", 11, "cpu_core cpu_atom"),
    ("zen4", 8, "cpu amd_l3 amd_df amd_umc_2"),
    ("neoverse", 11, "armv8_pmuv3_0 arm_cmn_0"),
    ("power10", 11, "cpu hv_gpci"),
    ("power9-baremetal", 11, "cpu nest_mcs23_imc"),
])
def test_every_alias_and_term(described, tmp_path, machine, first_uncore, pmus):
    env = described(machine, first_uncore)
    assert_same_as_perf([spelling for pmu in pmus.split()
                         for spelling in pmu_spellings(tmp_path / PMUS, pmu)], env)


# Where a term is also in the alias, perf ORs the two values and we take the user's: 63 suits both.
@pytest.mark.parametrize("machine, first_uncore, spellings", [
    ("skylake-sp", 8, """
        cpu/event=0xa8,umask=1,cmask=10,inv,edge/ cpu/event=60/u cpu/event=0xc4,any/kH
        cpu/mem-loads,ldlat=63/ cpu/cpu-cycles,cmask=2/ cpu/INSTRUCTIONS/k cpu/r1a8/ cpu/r0x1a9/
        cpu/config=0x1234,config1=5,config2=6/ cpu/event=0xb7,umask=1,offcore_rsp=0x3fbc000001/
        cpu/event=0xc5,name=MISSES/ instructions/name=DONE/ cpu/event=0xc0,period=1000/
        topdown-slots-issued cas_count_write uncore_imc/cas_count_read/ imc_2/clockticks/
        uncore_iio/event=0x83,umask=4,ch_mask=1,fc_mask=7/
        {cycles,branches}:u {cache-misses:k,faults} {r1,r2:G}:k
        /cpu/event=0xc6/ //r4 /{r5,/cpu/event=6/}"""),
    ("alder-lake", 11, """
        cycles instructions:u LLC-load-misses r3c cpu_core/LLC-loads/ cpu_atom/dTLB-store-misses/
        cpu_core/r3c/ cpu_atom/r3c,name=EVENT/ cpu_atom/cycles/k cpu_core/branches/"""),
    ("power9", 11, """
        hv_24x7/PM_PB_CYC,chip=1/ hv_24x7/PM_PB_CYC2,chip=0/ hv_24x7/HPM_PCYC,domain=2,core=7/
        hv_24x7/VCPU_INST,domain=3,vcpu=2,lpar=0xffff/ hv_24x7/domain=1,offset=0x90,chip=1/
        hv_gpci/partition_hypervisor_queuing_times_time_waiting_for_entitlement,partition_id=4/"""),
], ids=["skylake-sp", "alder-lake", "power9"])
def test_spellings_of_several_parts(described, machine, first_uncore, spellings):
    assert_same_as_perf(spellings.split(), described(machine, first_uncore))
