# SPDX-License-Identifier: GPL-2.0-or-later
"""Every formula of every table means the same at any interval, and in any scope.

oracle/scale.c runs the agent's compiler and evaluator on made-up counts. What should add up is
judged here, from a metric's name and unit alone.
"""

import re
from dataclasses import dataclass
from math import isclose, isnan

import pytest

from e2e.scripted import describe
from harness.programs import BUILD, ROOT, run
from oracle.tables import NEWEST_TABLES, TABLES, environment, needs_newest_tables, needs_tables

pytestmark = [pytest.mark.once, needs_tables]

MACHINE = r"""
    proc/cpuinfo = model name : Intel @ 2GHz
    firmware/acpi/tables/NFIT = NFIT
    [cpu]
    caps/slots = 5
    [/]
"""

SIZE_UNIT = re.compile(r"%|percent|^ns$|Hz$|clocks$|per[ _](?!sec)|PKI|/(insn|cycle|swpf)")
SIZE_NAME = re.compile(r"latency|frequency|_freq$|utilization$|ratio|percent|(^|_)(ipc|cpi)(_|$)|"
                       r"^tma_(?!info)|_bottleneck_|_botlnk_", re.IGNORECASE)
SUM_UNIT = re.compile(r"^(Ki?B|Mi?B|Bytes|Watts|flops/s|CPUs)")
SUM_NAME = re.compile(r"_bw(_|$)|gflops|_power$|cpus_utilized", re.IGNORECASE)
# Bytes in a cycle; and a rate over the CPUs' own time, which for a cgroup has no idle part.
AVERAGES = re.compile(r"cpa_p\d_avg_bw|spec_utilization_mips")
OF_CPU_TIME = re.compile(r"(cs|migrations|page_faults)_per_second|(branch|cycles)_frequency|"
                         r"CPUs_utilized|lpm_(ilp_)?idle")
# These chips have one memory controller and one socket.
ONE_SOCKET = re.compile(r"freescale")


@dataclass
class Row:
    directory: str
    name: str
    kind: str
    unit: str
    scope: str
    correction: str
    base: float
    interval: float
    cpus: float
    sockets: float
    cgroup: float

    def factors(self) -> set[int]:
        """By which twice as many CPUs or sockets may multiply it."""
        if SIZE_UNIT.search(self.unit):
            return {1}
        if SUM_UNIT.search(self.unit):
            return {2}
        if AVERAGES.fullmatch(self.name):
            return {1, 2}
        if SIZE_NAME.search(self.name):
            return {1}
        return {2} if SUM_NAME.search(self.name) else {1, 2}


def is_multiple(value, base, factors):
    return isnan(value) and isnan(base) or any(
        isclose(value, factor * base, rel_tol=1e-7, abs_tol=1e-12) for factor in factors)


def scale(tables, tmp_path):
    """The rows and the refusals, with SMT on and off."""
    lines = []
    for threads in 1, 2:
        env = environment(describe("skylake-sp", f"{MACHINE}\ncpus 0-7 threads={threads}"),
                          tmp_path) | {"PERF_CPUID": "GenuineIntel-6-55-4"}
        for architecture in sorted(path for path in tables.iterdir() if path.name != "test"):
            directories = sorted({file.parent for file in architecture.glob("*/**/*.json")})
            done = run([BUILD / "oracle/scale", architecture, *directories], env)
            assert not done.stderr
            lines += [line.split("\t") for line in done.stdout.splitlines()]
    return ([Row(*fields[:6], *map(float, fields[6:])) for fields in lines if len(fields) > 4],
            [fields for fields in lines if len(fields) == 4])


@pytest.fixture(scope="module")
def scaled(tmp_path_factory):
    return {tables: scale(tables, tmp_path_factory.mktemp("machine"))
            for tables in (TABLES, NEWEST_TABLES) if tables.is_dir()}


def faults(rows):
    def is_wrong_in_total(row):
        if row.kind != "value" or ONE_SOCKET.search(row.directory):
            return False
        return not all(is_multiple(value, row.base, row.factors())
                       for value in [row.sockets] + [row.cpus] * (row.scope == "core"))
    checks = {
        "depends on the interval": lambda row: not is_multiple(row.interval, row.base, {1}),
        "has a total of the wrong size": is_wrong_in_total,
        "differs for a cgroup that does all the work": lambda row: (
            row.scope == "core" and not OF_CPU_TIME.fullmatch(row.name)
            and not is_multiple(row.cgroup, row.base, {1}))}
    return sorted({f"{row.name} [{row.unit}] of {row.directory.split('/')[-1]} {fault}"
                   for row in rows for fault, is_wrong in checks.items() if is_wrong(row)})


def test_each_formula_of_each_table_scales_as_it_should(scaled):
    for rows, refusals in scaled.values():
        assert len({(row.directory, row.name) for row in rows if row.base > 0}) > 5000
        assert faults(rows) == []
        assert [refusal for refusal in refusals if not re.search(
            "retirement latency|unknown event|never have a value", refusal[3])] == []


@needs_newest_tables
def test_each_correction_is_still_needed_by_some_table(scaled):
    reasons = re.findall(r"^why = (.*)", (ROOT / "config/corrections.conf").read_text(), re.M)
    assert {row.correction for rows, _ in scaled.values() for row in rows} == {"", *reasons}
