# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tables' metrics should be on a described machine with seeded counts.

perf says how each event is encoded, and sysfs where it counts. Nothing here asks the agent.
"""

from dataclasses import dataclass
from functools import cache
from math import prod
from pathlib import Path
from typing import Callable, Iterable

from e2e.perf_syntax import Attribute, perf_attributes
from e2e.scripted import ROUND_SECONDS, seeded_count
from harness.client import Values
from harness.machine import PMUS, parse_cpus
from oracle.formulas import Formulas, Metric, Number
from oracle.tables import PERF

TSC_GHZ = 2.1
_ANY_THREAD = 1 << 21
_GENERIC, _RAW = 0, 4
_SCOPES = ["cpu", "core", "socket"]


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


def _spelling(event: str) -> str:
    """What to ask perf for, given the deliberate differences of test_tables_oracle.py."""
    # The table means the unit mask 1, which perf loses by ORing it with the event's own 7.
    event = event.replace("RS.EMPTY,umask=1", "event=0xa5,umask=1")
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
                      for core in {metric.core for metric in metrics} | {None}}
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
            self._counters.setdefault(event, []).extend(
                counter for fields in attributes
                for counter in self._counters_of(
                    self._opened(dict(fields), written), event, number))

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
        return self._pmus.get(config >> 32 or _RAW if kind == _GENERIC else kind, Path("cpu"))

    def _opened(self, attribute: dict[str, int], written: set[Attribute]) -> dict[str, int]:
        """Generic cycles share the counter of the PMU's own code, if that is counted too."""
        alias = self._pmu_of(attribute) / "events/cpu-cycles"
        if "type" in attribute or attribute.get("config", 0) & 0xffffffff or not alias.exists():
            return attribute
        own = attribute | {"type": int((alias.parents[1] / "type").read_text()),
                           "config": int(alias.read_text().removeprefix("event="), 0)}
        return own if frozenset(own.items()) in written else attribute

    def _counters_of(self, attribute: dict[str, int], event: str,
                     number: int | None) -> list[Counter]:
        config, pmu = attribute.get("config", 0), self._pmu_of(attribute)
        if number is not None:
            scope = "chip" if "chip=?" in event else "hypervisor core"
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
        if not scopes:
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
            return any((self._sysfs / PMUS).glob(f"*/events/{name}"))
        if function == "strcmp_cpuid_str":
            midr = int(self._read("devices/system/cpu/cpu0/regs/identification/midr_el1"), 0)
            # Another variant or revision of the same part would need more thought.
            assert (midr ^ int(name, 0)) & 0xff0ffff0
            return False
        if name == "#slots":
            return int(next((self._sysfs / PMUS).glob("*/caps/slots")).read_text(), 0)
        return {"#smt_on": len(set(self._position.values())) < len(self._online),
                "#has_pmem": (self._sysfs / "firmware/acpi/tables/NFIT").exists(),
                "#core_wide": True, "#system_tsc_freq": TSC_GHZ * 1e9}[name.lower()]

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
