# SPDX-License-Identifier: GPL-2.0-or-later
"""The vendors' tables, read without the agent, and the described machines that they are for."""

import json
import os
import re
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from e2e.perf_syntax import without_probes
from e2e.scripted import preloading
from harness.machine import MACHINES, PMUS, tree_environment, write_tree
from harness.programs import BUILD, run

# `make check-newest` names another Linux's.
ORACLE = Path(os.environ.get("PERFEVENT_ORACLE", BUILD / "oracle")).absolute()
PERF = ORACLE / "perf"
TABLES = ORACLE / "linux/tools/perf/pmu-events/arch"
NEWEST_TABLES = BUILD / "oracle/newest"

needs_tables = pytest.mark.skipif(not TABLES.is_dir(), reason="needs Linux 6.12's source")
needs_newest_tables = pytest.mark.skipif(not NEWEST_TABLES.is_dir(),
                                         reason="the newest tables could not be fetched")

Record = dict[str, str]


@dataclass(frozen=True)
class Cpu:
    cpuid: str          # for perf; the agent finds it in the described machine
    directories: str
    first_uncore: int   # the lowest PMU type that takes no exclude bits


CPUS = {
    "skylake-sp": Cpu("GenuineIntel-6-55-4", "x86/skylakex", 8),
    "sapphire-rapids": Cpu("GenuineIntel-6-8F-8", "x86/sapphirerapids", 8),
    "granite-rapids": Cpu("GenuineIntel-6-AD-1", "x86/graniterapids", 8),
    "alder-lake": Cpu("GenuineIntel-6-97-2", "x86/alderlake", 11),
    "zen4": Cpu("AuthenticAMD-25-11-1", "x86/amdzen4", 8),
    "zen5": Cpu("AuthenticAMD-26-2-1", "x86/amdzen5", 8),
    "power10": Cpu("0x00800200", "powerpc/power10", 11),
    "neoverse-v2": Cpu("0x00000000410fd4f0", "arm64/arm/neoverse-n2-v2 arm64/arm/cmn/sys", 11),
}


def complete(machine: str, changes: str = "") -> str:
    return f"{(MACHINES / 'complete' / f'{machine}.machine').read_text()}[/]\n{changes}"


@cache
def records(directory: str) -> list[Record]:
    """The events of one directory, each with its name in lower case as "name"."""
    return [record | {"name": name.lower()}
            for file in sorted((TABLES / directory).glob("*.json"))
            if not file.name.endswith("metricgroups.json")
            for record in json.loads(file.read_text())
            if (name := record.get("EventName", record.get("ArchStdEvent")))
            and ("EventName" in record or name.isupper())]


def events_of(machine: str) -> list[Record]:
    return [record for directory in CPUS[machine].directories.split()
            for record in records(directory)]


def environment(description: str, root: Path) -> dict[str, str]:
    """Writes a machine. libpfm is kept from taking this host's CPU for it."""
    write_tree(description, root)
    return os.environ | tree_environment(root) | {"PERFEVENT_TABLES": str(TABLES),
                                                  "LIBPFM_FORCE_PMU": "none"}


def perf_environment(description: str, cpu: Cpu, root: Path) -> dict[str, str]:
    """Writes a machine, and gives the variables to add so that perf opens its events."""
    write_tree(description, root)
    # perf takes the online CPUs from the real machine, so every PMU must be on one of those.
    for cpus in (root / PMUS).glob("*/cpu*"):
        cpus.write_text("0\n")
    return preloading() | {"SYSFS_PATH": str(root), "PERF_CPUID": cpu.cpuid,
                           "SCRIPTED_FIRST_UNCORE": str(cpu.first_uncore)}


def perf_refuses(name: str, env: dict[str, str]) -> bool:
    return "event syntax error" in run([PERF, "stat", "-e", name, "true"], env, False).stderr


def _attribute(fields: dict[str, str]) -> tuple[int, ...]:
    return tuple(int(fields.get(name, "0"), 0)
                 for name in ("type", "config", "config1", "exclude_user", "exclude_kernel"))


def perf_metric_attributes(names: str, env: dict[str, str]) -> set[tuple[int, ...]]:
    """What `perf stat -M` opens, thresholds included. Nothing, if it refuses them."""
    report = run([PERF, "stat", "-vv", "-a", "-M", names, "true"], env, check=False).stderr
    field = re.compile(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(\w+)", re.MULTILINE)
    return {_attribute(dict(field.findall(block)))
            for block in without_probes(report).split("perf_event_attr:\n")[1:]
            if "sys_perf_event_open: pid -1 " in block}


@dataclass(frozen=True)
class Checked:
    """What `pcp perfevent check -nv` says of a config."""
    text: str

    @property
    def metrics(self) -> list[str]:
        return re.findall(r"^  perfevent\.(?:hwcounters\.)?(\S+)\.value ", self.text, re.MULTILINE)

    @property
    def problems(self) -> list[str]:
        return re.findall(r"^(?:note|warning|error): .*", self.text, re.MULTILINE)

    @property
    def attributes(self) -> set[tuple[int, ...]]:
        return {_attribute(dict(word.split("=") for word in line.split()))
                for line in re.findall(r"^  \S+ (line=.*)", self.text, re.MULTILINE)}

    def encodings(self, name: str) -> list[dict[str, str]]:
        return [dict(word.split("=") for word in line.split())
                for line in re.findall(rf"^  {re.escape(name)} (line=.*)", self.text, re.MULTILINE)]

    def codes(self, name: str) -> dict[str, int]:
        """By PMU."""
        return {fields["pmu"]: int(fields["config"], 0) for fields in self.encodings(name)}


def check(config: str, env: dict[str, str]) -> Checked:
    with tempfile.NamedTemporaryFile("w") as file:
        print(config, file=file, flush=True)
        return Checked(run([BUILD / "pcp-perfevent", "check", "-nv", file.name], env=env,
                           check=False).stdout)
