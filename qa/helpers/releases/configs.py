# SPDX-License-Identifier: GPL-2.0-or-later
"""Configs as a user of the first release could have written them."""

from dataclasses import dataclass, field

from releases.builds import Build

# Not every described machine: one that is added later may show a fault of a release.
MACHINES = ["alder-lake", "big-little", "icelake-sp", "neoverse", "power10", "power9",
            "power9-baremetal", "sapphire-rapids", "skylake-sp", "sparse", "vm", "zen4"]


def all_bundles(release: Build) -> str:
    return "[bundles]\n" + "".join(f"{file.stem} optional\n" for file in release.bundle_files)


HOST = """
[perf]
PERF_COUNT_SW_CPU_CLOCK
perf::PERF_COUNT_SW_TASK_CLOCK cpu_rr
PERF_COUNT_SW_PAGE_FAULTS:u 0
PERF_COUNT_SW_CPU_MIGRATIONS node

[dynamic]
software.context-switches
software.page-faults 0
minor-faults:u, major-faults:k
software/config=0x2,name=faults/
{cpu-clock,task-clock}
msr/tsc/ optional

[switches:derived]
software.context-switches 0.5
PERF_COUNT_SW_CPU_CLOCK
"""


@dataclass(frozen=True)
class Case:
    machine: str
    config: str
    libpfm_pmu: str = "none"
    options: list[str] = field(default_factory=list)


_STATIC = """
[skl]
UNHALTED_REFERENCE_CYCLES

[icl icx]
INSTRUCTION_RETIRED
UNHALTED_CORE_CYCLES cpu
LONGEST_LAT_CACHE:MISS:u 0-3
LONGEST_LAT_CACHE:REFERENCES cpu_rr
BR_INST_RETIRED:ALL_BRANCHES cpu_rr
BR_MISP_RETIRED:ALL_BRANCHES node
MEM_LOAD_RETIRED:L3_MISS node_rr
RAW:foo rawcode=0x1234
RAPL:PACKAGE_ENERGY node
RAPL:DRAM_ENERGY node

[dynamic]
cpu.branch-misses
software.page-faults

[energy:derived]
RAPL:PACKAGE_ENERGY
RAPL:DRAM_ENERGY 0.5
"""

CASES = {
    "static-sections": Case("icelake-sp", _STATIC, "icl"),
    "old-names": Case("icelake-sp", _STATIC, "icl", ["-C"]),
    "perf-syntax": Case("icelake-sp", """
        [dynamic]
        cycles:u, instructions:k, branches:G, branch-misses:H
        cache-misses:D
        ref-cycles:pp
        LLC-load-misses
        r3c
        cpu/event=0x3c,edge,cmask=1/
        cpu/r4f2e,name=EVENT/
        uncore_imc/cas_count_read/
        uncore_imc_1/event=0x4,umask=0x3/
        power/energy-pkg/
    """),
    "explicit-groups": Case("sapphire-rapids", """
        [dynamic]
        {cycles,instructions}
        {branches,branch-misses}:u
        {cache-references,cache-misses}:W 0-1
        {cpu/slots/,cpu/topdown-retiring/,cpu/topdown-be-bound/}
    """),
    "hand-placement": Case("skylake-sp", """
        [dynamic]
        cpu.cpu-cycles 4
        cpu.instructions 0-2,5
        cpu.branch-misses 1
        cpu.branch-misses 6
        cpu.cache-misses node
        cpu.cache-references node_rr
        software.page-faults cpu_rr
        uncore_imc_0.cas_count_read 1
    """),
    "some-cpus": Case("icelake-sp", """
        [agent]
        cpus = 0-5
        [dynamic]
        cycles
        uncore_imc/cas_count_read/
        [bundles]
        ipc
    """),
    "derived-sections": Case("skylake-sp", """
        [dynamic]
        uncore_imc/cas_count_read/
        uncore_imc_0.cas_count_write
        cpu.cpu-cycles
        cpu.instructions
        cpu.absent optional
        [family:derived]
        uncore_imc/cas_count_read/ 64.0
        [scaled:derived]
        uncore_imc_0.cas_count_read perf_scale
        uncore_imc_0.cas_count_write perf_scale
        [either:derived]
        cpu.absent
        ||
        cpu.cpu-cycles 0.5
        cpu.instructions
    """),
    "sub-events": Case("power9", """
        [dynamic]
        hv_24x7.PM_PB_CYC 4 chip:0
        hv_24x7.PM_PB_CYC 13 chip:1
        hv_24x7.PM_MCS01_128B_RD_DISP_PORT01
        hv_24x7.HPM_PCYC domain:2 core:0-2
        [reads:derived]
        hv_24x7.PM_MCS01_128B_RD_DISP_PORT01
    """),
    "hybrid": Case("alder-lake", """
        [dynamic]
        cycles
        instructions:u 2-5
        cpu_core/LLC-loads/
        cpu_atom/event=0xc4/
        {branches,branch-misses}
    """),
}
