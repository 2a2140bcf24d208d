# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tables' metrics should be on a described machine with seeded counts.

perf says how each event is encoded, and sysfs where it counts. Nothing here asks the agent.
"""

import re
from dataclasses import dataclass, replace
from functools import cache
from math import prod
from pathlib import Path
from typing import Callable, Iterable

from e2e.perf_syntax import SLOTS, Attribute, perf_attributes
from e2e.scripted import ROUND_SECONDS, seeded_count
from harness.client import Values
from harness.machine import PMUS, parse_cpus
from oracle.formulas import Formulas, Metric, Number
from oracle.tables import PERF

TSC_GHZ = 2.1
_ANY_THREAD = 1 << 21
_GENERIC, _CACHE, _RAW = 0, 3, 4
_SCOPES = ["cpu", "core", "socket"]
# The names that a core PMU may have for the generic events, by their codes.
GENERIC_ALIASES = {0: ["cpu-cycles", "cpu_cycles"], 1: ["instructions", "inst_retired"],
                   4: ["branch-instructions"], 5: ["branch-misses", "br_mis_pred"],
                   7: ["stalled-cycles-frontend", "stall_frontend"], 8: ["stall_backend"]}


@dataclass
class Counter:
    attribute: dict[str, int]
    cpu: int
    scope: str
    number: int | None  # what "?" stands for


@dataclass(frozen=True)
class Place:
    """What is behind one value."""
    cpus: frozenset[int]
    number: int | None = None


def own_code(kind: int, config: int, core: Path) -> tuple[int, int]:
    """The core PMU's own type and code for a generic event. Any other stays as it is."""
    for name in GENERIC_ALIASES.get(config & 0xffffffff, []) if kind == _GENERIC else []:
        if (alias := core / "events" / name).exists():
            return (int((core / "type").read_text()),
                    int(alias.read_text().removeprefix("event="), 0))
    return kind, config


def _spelling(event: str) -> str:
    """What to ask perf for, given the deliberate differences of test_tables_oracle.py."""
    # The table means the unit mask 1, which perf loses by ORing it with the event's own 7.
    event = event.replace("RS.EMPTY,umask=1", "event=0xa5,umask=1")
    event = event.replace("OCR.DEMAND_RFO.L3_MISS/offcore_rsp",
                          "cpu/event=0x2a,umask=1,offcore_rsp")
    # Skylake-SP's driver would drop a filter that is in the lower half.
    event = re.sub(r"(config1=0x\w{5,8})/", r"\g<1>00000000/", event)
    return {"TSC": "msr/tsc/", "CPU_CYCLES": "cycles"}.get(event, event)


class Expected:
    def __init__(self, metrics: list[Metric], sysfs: Path) -> None:
        self.metrics = metrics
        self._counters: dict[str, list[Counter]] = {}
        self._sysfs = sysfs
        self._pmus = {int(file.read_text()): file.parent for file in (sysfs / PMUS).glob("*/type")}
        self._online = frozenset(parse_cpus(self._read("devices/system/cpu/online")))
        self._position = {cpu: tuple(self._read(f"devices/system/cpu/cpu{cpu}/topology/{name}")
                                     for name in ("physical_package_id", "core_id"))
                          for cpu in self._online}
        self._cpus = {core: self._cpus_of(sysfs / PMUS / core) if core else self._online
                      for core in [None, *(pmu.name for pmu in (sysfs / PMUS).glob("cpu_*"))]}
        self._formulas = {core: Formulas(metrics, core, self._constant) for core in self._cpus}
        self._with_smt = {core: Formulas(metrics, core, lambda function, name: (
            name.lower() == "#smt_on" or self._constant(function, name))) for core in self._cpus}
        self._evaluator = cache(self._new_evaluator)

    def events(self, metric: Metric, text: str | None = None) -> frozenset[str]:
        return self._formulas[metric.core].events(text or metric.formula)

    def measures_nothing(self, metric: Metric) -> bool:
        """As when the formula is 0 for lack of persistent memory."""
        formulas = self._with_smt[metric.core]
        return not formulas.events(metric.formula) and not any(
            self.values(metric, metric.formula, 1)[1].values())

    def all_events(self) -> set[str]:
        return {event for formulas in (self._formulas, self._with_smt) for metric in self.metrics
                for text in (metric.formula, metric.threshold) if text
                for event in formulas[metric.core].events(text)}

    def encode(self, events: Iterable[str], perf_env: dict[str, str]) -> None:
        asked = [(event, number) for event in sorted(events) for number in self._numbers(event)]
        spellings = [_spelling(event).replace("?", str(number)) for event, number in asked]
        # perf's time grows with the square of the number of its events.
        encoded = [attributes for first in range(0, len(asked), 250)
                   for attributes in perf_attributes(spellings[first:first + 250], perf_env, PERF)]
        written = {fields for attributes in encoded for fields in attributes}
        for (event, number), attributes in zip(asked, encoded):
            assert attributes, event
            # A newer perf shows the leader that it gives a topdown event.
            if len(attributes) > 1 and "topdown-" in event:
                attributes = attributes - {SLOTS}
            self._counters.setdefault(event, []).extend(
                counter for fields in attributes
                for counter in self._counters_of(
                    self._opened(dict(fields), written), event, number))
        self.metrics = list(map(self._on_its_core_type, self.metrics))

    def values(self, metric: Metric, text: str, round_number: int) -> tuple[Values, Values]:
        """Of its formula or its threshold: by instance, and in total."""
        def values_at(places: dict[str | None, Place]) -> Values:
            found = {name: self._evaluator(metric.core, place, round_number)(text)
                     for name, place in places.items()}
            return {name: value for name, value in found.items() if value is not None}
        return (values_at(self._places(metric, text)),
                values_at({metric.core: Place(self._cpus[metric.core])}))

    def _read(self, path: str) -> str:
        return (self._sysfs / path).read_text().strip()

    def _cpus_of(self, pmu: Path) -> frozenset[int]:
        lists = [parse_cpus(file.read_text()) for file in pmu.glob("cpu*")]
        return frozenset(lists[0]) if lists else self._online

    def _numbers(self, event: str) -> Iterable[int | None]:
        if "?" not in event:
            return [None]
        factors = ["sockets", "chipspersocket"] if "chip=?" in event else ["coresperchip"]
        return range(prod(int(self._read(f"{PMUS}/hv_24x7/interface/{name}")) for name in factors))

    def _pmu_of(self, attribute: dict[str, int]) -> Path:
        kind, config = attribute.get("type", _GENERIC), attribute.get("config", 0)
        only_core = next((self._sysfs / PMUS).glob("armv*"), Path("cpu"))
        return self._pmus.get(config >> 32 or _RAW if kind in (_GENERIC, _CACHE) else kind,
                              only_core)

    def _opened(self, attribute: dict[str, int], written: set[Attribute]) -> dict[str, int]:
        """A generic event shares the counter of the PMU's own code, if that is counted too."""
        kind, config = own_code(attribute.get("type", _GENERIC), attribute.get("config", 0),
                                self._pmu_of(attribute))
        own = attribute | {"type": kind, "config": config}
        return own if frozenset(own.items()) in written else attribute

    def _on_its_core_type(self, metric: Metric) -> Metric:
        """That of an event which only one type counts."""
        for event in self.events(metric) & self._counters.keys():
            pmus = {self._pmu_of(counter.attribute).name for counter in self._counters[event]}
            if len(pmus) == 1 and pmus <= self._cpus.keys():
                return replace(metric, core=pmus.pop())
        return metric

    def _counters_of(self, attribute: dict[str, int], event: str,
                     number: int | None) -> list[Counter]:
        config, pmu = attribute.get("config", 0), self._pmu_of(attribute)
        if number is not None:
            scope = "chip" if "chip=?" in event else "hypervisor core"
        elif pmu.name.startswith("amd_iommu"):
            scope = "machine"
        elif pmu.name == "cstate_core" or (pmu / "format/any").exists() and config & _ANY_THREAD:
            scope = "core"
        else:
            scope = "socket" if (pmu / "cpumask").exists() else "cpu"
        return [Counter(attribute, cpu, scope, number) for cpu in self._cpus_of(pmu)]

    def _places(self, metric: Metric, text: str) -> dict[str | None, Place]:
        """A metric's instances must not change with SMT, nor be finer for its threshold."""
        counters = [counter for formulas in (self._formulas, self._with_smt)
                    for written in (metric.formula, text)
                    for event in formulas[metric.core].events(written)
                    for counter in self._counters[event]]
        scopes = {counter.scope for counter in counters}
        cpus = self._cpus[metric.core]
        if not scopes or scopes == {"machine"}:
            return {"machine": Place(cpus)}
        if scopes in ({"chip"}, {"hypervisor core"}):
            return {f"{counter.scope.split()[-1]}{counter.number}": Place(cpus, counter.number)
                    for counter in counters}
        scope = max(scopes, key=_SCOPES.index)
        names = {cpu: {"cpu": f"cpu{cpu}", "core": f"socket{socket}/core{core}",
                       "socket": f"{metric.core or ''}/socket{socket}".lstrip("/")}[scope]
                 for cpu, (socket, core) in self._position.items() if cpu in cpus}
        return {name: Place(frozenset(cpu for cpu in cpus if names[cpu] == name))
                for name in names.values()}

    def _constant(self, function: str, name: str) -> float:
        if function == "has_event":
            pmu, alias = name.split("/")[:2] if "/" in name else ("*", name)
            return name.startswith("stalled-cycles-") or any(
                (self._sysfs / PMUS).glob(f"{pmu}*/events/{alias}"))
        if function == "strcmp_cpuid_str":
            midr = int(self._read("devices/system/cpu/cpu0/regs/identification/midr_el1"), 0)
            # Another variant or revision of the same part would need more thought.
            assert (midr ^ int(name, 0)) & 0xff0ffff0
            return False
        if name == "#slots":
            return int(next((self._sysfs / PMUS).glob("*/caps/slots")).read_text(), 0)
        return {"#smt_on": len(set(self._position.values())) < len(self._online),
                "#has_pmem": (self._sysfs / "firmware/acpi/tables/NFIT").exists(),
                "#core_wide": True, "#target_cpu": True,
                "#system_tsc_freq": TSC_GHZ * 1e9}[name.lower()]

    def _new_evaluator(self, core: str | None, place: Place,
                       round_number: int) -> Callable[[str], Number]:
        cores = {self._position[cpu] for cpu in place.cpus}
        sockets = {socket for socket, _ in cores}
        known = {"#num_cpus_online": len(place.cpus), "#num_cores": len(cores),
                 "#num_dies": len(sockets), "#num_packages": len(sockets),
                 "duration_time": 1, "#cpu_time": len(place.cpus)}

        def is_here(counter: Counter) -> bool:
            if counter.scope == "socket":
                return self._position[counter.cpu][0] in sockets
            if counter.number is not None:
                return place.number in (None, counter.number)
            return counter.cpu in place.cpus

        def term(function: str, name: str) -> float:
            if function == "source_count":
                return len({counter.attribute["type"] for counter in self._counters[name]})
            if function == "aggr_nr":
                return sum(map(is_here, self._counters[name]))
            if name in known:
                return known[name]
            if function or name.startswith("#"):
                return self._constant(function, name)
            return sum(seeded_count(counter.attribute, counter.cpu, round_number)
                       for counter in self._counters[name] if is_here(counter)) / ROUND_SECONDS
        return self._formulas[core].evaluator(term)
