# SPDX-License-Identifier: GPL-2.0-or-later
"""Described machines with all that the tables' metrics need, and what they still cannot count."""

import re
from dataclasses import dataclass
from pathlib import Path

from oracle.expected import TSC_GHZ
from oracle.formulas import Metric, metrics_in
from oracle.tables import TABLES, Cpu, complete


@dataclass
class Case:
    cpu: Cpu
    description: str
    refused: str = ""       # a pattern for the metrics that cannot be counted
    lacks: str = "^$"       # one for the events that they need and perf refuses too
    reason: str = ""


def intel(model: int, stepping: int, cores: str, core_states: str, packages: str,
          package_states: str) -> str:
    """What Intel's metrics need beside the PMUs of the tables' events."""
    cpuinfo = r"\n".join(["vendor_id : GenuineIntel", "cpu family : 6", f"model : {model}",
                          f"model name : Intel @ {TSC_GHZ}GHz", f"stepping : {stepping}"])
    return f"""
        proc/cpuinfo = {cpuinfo}
        [msr]
        events/smi = event=0x04
        [cstate_core] type=120
        cpumask = {cores}
        events/c{{{core_states}}}-residency = event={{}}
        [cstate_pkg] type=121
        cpumask = {packages}
        events/c{{{package_states}}}-residency = event={{}}
        [cstate_{{core,pkg}}]
        format/event = config:0-63
        [/]
    """


TSX_AND_PMEM = """
    firmware/acpi/tables/NFIT = NFIT
    [cpu]
    format/in_tx = config:32
    format/in_tx_cp = config:33
    events/cycles-t = event=0x3c,in_tx=1
    events/cycles-ct = event=0x3c,in_tx=1,in_tx_cp=1
    events/tx-start = event=0xc9,umask=0x1
"""

# Where perf looks for #smt_on and #core_wide.
PERFS_TOPOLOGY = """
    [/]
    devices/system/cpu/smt/active = 1
    devices/system/cpu/possible = 0-7
    devices/system/cpu/cpu{0..7}/topology/{core,package}_cpus_list = 0-7
"""


def catalog(directory: str, tables: Path = TABLES) -> str:
    """Firmware names hv_24x7's events, so these offsets are made up."""
    names = sorted({name for metric in metrics_in(directory, tables)
                    for name in re.findall(r"hv_24x7@(\w+)\\,chip", metric.formula)})
    return "[hv_24x7]\n" + "".join(
        f"events/{name} = domain=1,offset={0x1000 + 8 * number},chip=?,lpar=0x0\n"
        for number, name in enumerate(names))


def metrics_of(cpu: Cpu, tables: Path = TABLES) -> list[Metric]:
    """Its own, and those for every CPU whose names it does not use."""
    own = [metric for directory in cpu.directories.split()
           for metric in metrics_in(directory, tables)]
    names = {metric.name.lower() for metric in own}
    return own + [metric for metric in metrics_in("common/common", tables)
                  if metric.name.lower() not in names]


_IOMMU = """
    [amd_iommu_{0..1}] type=40
    cpumask = 0
    format/csource = config:0-7
    events/mem_iommu_tlb_pte_hit = csource=0x06
    events/mem_iommu_tlb_pte_mis = csource=0x07
    events/mem_iommu_tlb_pde_hit = csource=0x08
    events/mem_iommu_tlb_pde_mis = csource=0x09
    events/int_dte_hit = csource=0x0f
    events/int_dte_mis = csource=0x10
"""


def newest_cases(tables: Path) -> dict[str, Case]:
    """The CPUs that need Linux 7.2's tables."""
    return {
        # Its table has no mean for two latencies.
        "granite-rapids": Case(
            Cpu("GenuineIntel-6-AD-1", "x86/graniterapids", 8),
            complete("granite-rapids",
                     intel(173, 1, "0,2,4,6", "1,6", "0,4", "2,6") + TSX_AND_PMEM),
            r"tma_info_memory_tlb_\w+_stlb_miss_ret", ".*:R", "give no mean"),
        # Two of its generated metrics have Skylake's filters.
        "clearwater-forest": Case(
            Cpu("GenuineIntel-6-DD-1", "x86/clearwaterforest", 8),
            complete("clearwater-forest", intel(221, 1, "0-7", "1,6", "0,4", "2,6")),
            "lpm_miss_lat_(loc|rem)", ".*filter_opc0", "no term 'filter_opc0'"),
        "panther-lake": Case(Cpu("GenuineIntel-6-CC-2", "x86/pantherlake", 11), complete(
            "panther-lake", intel(204, 2, "0-7", "1,6,7", "0", "2,6,10"))),
        "zen5": Case(Cpu("AuthenticAMD-26-2-1", "x86/amdzen5", 8), complete("zen5", _IOMMU)),
        "zen6": Case(Cpu("AuthenticAMD-26-50-0", "x86/amdzen6", 8), complete("zen6", _IOMMU)),
        "power11": Case(Cpu("0x00820200", "powerpc/power10", 11),
                        complete("power11", catalog("powerpc/power10", tables))),
        "neoverse-v3": Case(Cpu("0x00000000410fd830", "arm64/arm/neoverse-v3", 11),
                            complete("neoverse-v3")),
    }
