# SPDX-License-Identifier: GPL-2.0-or-later
"""What the vendors' event tables cost, on described machines with the simulated kernel."""

import re
import time
from functools import partial

from bench.measure import await_counters, interleave, medians, resident_mb
from bench.report import Report
from bench.scale import SIMULATED_AGENT
from harness.programs import BUILD, ROOT
from harness.stack import Stack
from oracle.tables import TABLES, complete, records

EVENTS, ROUNDS, CPUS = 100, 15, 8
# Skylake-SP's description with Cascade Lake's id has the largest tables of all.
MACHINES = {"Sapphire Rapids": ("sapphire-rapids", "GenuineIntel-6-8F-8", "sapphirerapids", "spr"),
            "Cascade Lake": ("skylake-sp", "GenuineIntel-6-55-7", "cascadelakex", "clx")}


def _stack(title: str, config: str) -> Stack:
    machine, cpuid, _, libpfm_pmu = MACHINES[title]
    return Stack(config, machine=complete(machine), software=False, program=SIMULATED_AGENT, env={
        "PERFEVENT_TABLES": str(TABLES), "PERF_CPUID": cpuid, "LIBPFM_FORCE_PMU": libpfm_pmu})


def _configs(title: str) -> list[str]:
    """The same events by name, and as raw codes."""
    core = [record for record in records(f"x86/{MACHINES[title][2]}")
            if not {"Unit", "MSRIndex"} & set(record) and "EventCode" in record]
    by_name = "\n".join(["[dynamic]", *(record["name"] for record in core[:EVENTS])])
    stack = _stack(title, by_name)
    try:
        report = stack.run(BUILD / "pcp-perfevent", "check", "-nv", stack.config_file).stdout
    finally:
        stack.close()
    return [by_name, "\n".join(["[dynamic]", *(
        f"cpu/config={code},name={name}/"
        for name, code in re.findall(r"^  (\S+) line=.* config=(\w+)", report, re.MULTILINE))])]


def _start(title: str, config: str) -> list[float]:
    stack = _stack(title, config)
    began = time.monotonic()
    with stack:
        await_counters(stack, EVENTS * CPUS)
        return [time.monotonic() - began, resident_mb(stack.agent_pid)]


def _files_read(config: str) -> int:
    stack = _stack("Sapphire Rapids", config)
    stack.config_file.with_name("bundles").symlink_to(ROOT / "config/bundles")
    stack.wrapper = ["strace", "-o", "log/strace", "-e", "trace=openat"]
    with stack:
        return (stack.root / "log/strace").read_text().count(str(TABLES))


def tables(report: Report) -> None:
    if not TABLES.is_dir():
        report.skip("tables", "it needs Linux 6.12's source")
        return
    for title in MACHINES:
        named, raw = map(medians, interleave(
            ROUNDS, [partial(_start, title, config) for config in _configs(title)]))
        report.table(f"{EVENTS} core events of {title} on {CPUS} CPUs", ["by name", "raw codes"])
        report.row("from starting pmcd until all count, s", [named[0], raw[0]])
        report.row("resident memory, MB", [named[1], raw[1]])
        report.at_most(f"seconds to start with {title}'s names", named[0], 0.3)
        report.at_most(f"MB that {title}'s names keep over raw codes", named[1] - raw[1], 1)
    report.at_most("files of the tables that the default config opens",
                   _files_read((ROOT / "config/perfevent.conf").read_text()), 0)
