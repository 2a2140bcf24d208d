# SPDX-License-Identifier: GPL-2.0-or-later
"""The values that the agents serve in some samples, for each metric of a template."""

import re
import zlib
from typing import Any

import cpmapi
import numpy as np

from incidents.archive_format import Array, Column
from incidents.hardware import Counts, Hardware
from incidents.scenario import Workload
from incidents.template import Template

STATUS = "perfevent.status"
SINGLE = [-1]
REST, TOP_PROCESSES, MAIN_PROCESS_SHARE = 2147483646, 20, 0.93
PAUSED_CODE = 4
# What the counters hold at the first sample, in samples
HEAD_START = 1000
EVENTS = {"INSTRUCTIONS_RETIRED": "instructions", "UNHALTED_REFERENCE_CYCLES": "cycles"}
SOFTWARE = ("cpu_clock", "page_faults")
# Shares of the busy time
MODES = {"user": 0.8, "vuser": 0.8, "sys": 0.17, "intr": 0.03, "irq.soft": 0.03}
ROW_RATIOS = {"ipc": ("instructions", "cycles", 1), "ghz": ("cycles", "cpu_clock", 1),
              "llc_mpki": ("llc_misses", "instructions", 1000)}


def _cgroup_id(workload: Workload) -> int:
    return zlib.crc32(str(workload.path).encode()) >> 1


class Rows:
    """Cgroups or processes. Totals are kept with the workload, since they outlast a chunk."""

    def __init__(self, kind: str, workloads: list[Workload], instances: dict[int, str],
                 increases: Counts, samples: "Samples") -> None:
        self.kind, self.workloads, self.instances = kind, workloads, instances
        self.increases, self.samples = increases, samples
        numbers = np.array(samples.numbers)[:, None]
        firsts = np.array([each.first for each in workloads])
        self.alive = (numbers >= firsts) & (numbers < firsts + [len(w.demand) for w in workloads])

    def column(self, name: str) -> tuple[Array, list[str]]:
        *_, before, last = name.split(".")
        values, texts = np.zeros(self.alive.shape), []
        if ".ratio." in name:
            top, bottom, factor = ROW_RATIOS[last]
            values = factor * self.increases[top] / self.increases[bottom]
            values[~self.samples.has_interval] = np.nan
            if "dutycycle" in name:
                values = values * 0 + 1
        elif last in ("value", "dutycycle"):
            values = self._total(name, before) if last == "value" else values + 1
            if before not in SOFTWARE:
                values[self.samples.paused] = np.nan
        elif last in ("command", "cgroup", "name"):
            field = "path" if last == "cgroup" else last
            texts = [(getattr(each, field) or "") if each.path else "" for each in self.workloads]
            values += [index if text else np.nan for index, text in enumerate(texts)]
        else:
            values += self._status(last)
        return np.where(self.alive, values, np.nan), texts

    def _status(self, name: str) -> Any:
        if name == "coverage":
            whole = self._total(f"{self.kind} time", "cpu_clock")
            return self._total(f"{self.kind} counted", "cpu_clock", pauses=True) / whole
        if name == "end_time":
            ends = np.array([each.ended for each in self.workloads], float)
            return np.where(self.samples.times[:, None] >= ends, ends, np.nan)
        if name == "start_time":
            return np.array([each.born for each in self.workloads], float)
        if name in ("pid", "uid"):
            return [(each.pid if name == "pid" else 0) if each.path else np.nan
                    for each in self.workloads]
        return np.nan

    def _total(self, key: str, count: str, pauses: bool = False) -> Array:
        increases = self.increases[count]
        start = [each.totals.get(key, 0 if each.born else HEAD_START * first)
                 for each, first in zip(self.workloads, increases[0])]
        if pauses or count not in SOFTWARE:
            increases = increases * self.samples.counting[:, None]
        totals = start + np.cumsum(increases.round(), axis=0)
        for each, total in zip(self.workloads, totals[-1]):
            each.totals[key] = total
        return np.array(totals.round())


class Samples:
    """A restart may come only before the first of them."""

    def __init__(self, hardware: Hardware, template: Template, numbers: range,
                 totals: dict[str, Array], restarts: bool) -> None:
        self.scenario = scenario = hardware.scenario
        self.template, self.numbers = template, numbers
        self.totals, self.restarts = totals, restarts
        self.times = scenario.times[numbers]
        pause = scenario.disruptions.get("pause", (0, 0))
        self.paused = (self.times > pause[0]) & (self.times <= pause[1])
        self.pause_seconds = np.where(self.paused, self.times - pause[0], 0)
        self.counting = 1 - scenario.share(*pause)[numbers].round(3)
        self.has_interval = self.counting == 1
        self.has_interval[0] &= not restarts
        workloads = [each for each in scenario.workloads
                     if each.first < numbers.stop and each.first + len(each.demand) > numbers.start]
        counts = hardware.by_workload(numbers, workloads)
        sockets = np.array([each.sockets for each in workloads])
        by_socket = {name: values @ sockets for name, values in counts.items()}
        self.by_cpu, self.by_socket = hardware.by_cpu(by_socket), hardware.uncore(by_socket)
        self.rows = {"cgroup": self._cgroups(workloads, counts),
                     "process": self._processes(workloads, counts)}

    def _cgroups(self, workloads: list[Workload], counts: Counts) -> Rows:
        chosen = [index for index, each in enumerate(workloads) if each.path]
        own = [workloads[index] for index in chosen]
        return Rows("cgroup", own, {_cgroup_id(each): str(each.path) for each in own},
                    {name: values[:, chosen] for name, values in counts.items()}, self)

    def _processes(self, workloads: list[Workload], counts: Counts) -> Rows:
        """The rest comes last, and keeps its totals with the kernel's workload."""
        small = set(self.scenario.services[TOP_PROCESSES:])
        chosen = [index for index, each in enumerate(workloads) if each.path and each not in small]
        own = [workloads[index] for index in chosen]
        increases = {}
        for name, values in counts.items():
            main = values[:, chosen] * MAIN_PROCESS_SHARE
            whole = values.sum(axis=1)
            if name == "cpu_clock":
                whole[:] = self.scenario.options.interval * self.scenario.machine.cpus * 1e9
            increases[name] = np.column_stack([main, whole - main.sum(axis=1)])
        names = {each.pid: f"{each.pid:06} {each.command}" for each in own} | {REST: "rest"}
        kernel = next(each for each in workloads if not each.path)
        return Rows("process", [*own, kernel], names, increases, self)

    def changing_indoms(self) -> list[tuple[int, dict[int, str], Array]]:
        """Each with all its instances in these samples, and when they are served."""
        cgroups, processes = self.rows.values()
        named = [index for index, each in enumerate(cgroups.workloads) if each.name]
        names = {_cgroup_id(each): f"{_cgroup_id(each)} {each.name}"
                 for each in cgroups.workloads if each.name}
        found = {"cgroup.named": (names, cgroups.alive[:, named]),
                 "cgroup.coverage": (cgroups.instances, cgroups.alive),
                 "process.coverage": (processes.instances, processes.alive)}
        return [(self.template.metrics[f"{STATUS}.{name}"].desc.indom, *each)
                for name, each in found.items() if f"{STATUS}.{name}" in self.template.metrics]

    def column(self, name: str) -> Column:
        desc = self.template.metrics[name].desc
        if name == f"{STATUS}.cgroup.named":
            _, names, alive = self.changing_indoms()[0]
            return Column(desc, list(names), np.where(alive, 1, np.nan))
        kind = re.search(r"\.(cgroup|process)\.", name.replace("cgroups.name", "cgroup.name"))
        if kind and desc.indom != cpmapi.PM_INDOM_NULL & 0xffffffff:
            rows = self.rows[kind[1]]
            return Column(desc, list(rows.instances), *rows.column(name))
        return self._machine_column(name)

    def _machine_column(self, name: str) -> Column:
        metric = self.template.metrics[name]
        ids = list(metric.instances) or SINGLE
        logged = [metric.values.get(metric.instances.get(number)) for number in ids]
        texts = []
        if metric.desc.type == cpmapi.PM_TYPE_STRING:
            texts = [text or "" for text in logged]
            logged = [None if text is None else index for index, text in enumerate(logged)]
        values = np.zeros((len(self.times), len(ids))) + np.array(logged, float)
        if name == "kernel.all.uptime":
            booted = self.scenario.times[0] - HEAD_START * self.scenario.options.interval
            values = (self.times - booted)[:, None]
        elif name.startswith("kernel."):
            values = self._total(name, self._cpu_time(name.removeprefix("kernel.all.cpu.")))
        elif name == "hinv.ncpu":
            values[:] = self.scenario.machine.cpus
        else:
            values = self._served(name.removeprefix("perfevent."), values)
        return Column(metric.desc, ids, values, texts)

    def _served(self, name: str, logged: Array) -> Array:
        interval, paused = self.scenario.options.interval, self.paused[:, None]
        is_counter = self.template.metrics[f"perfevent.{name}"].desc.semantics \
            == cpmapi.PM_SEM_COUNTER
        if is_counter and name.startswith(("bundle.", "hwcounters.")):
            totals = self._total(name, self._increases(name) * self.counting[:, None])
            return np.where(paused & name.startswith("bundle."), np.nan, totals)
        if name.startswith("group."):
            return self._total(name, np.ones_like(logged) * interval * 1e9 * self.counting[:, None])
        if is_counter:
            return self._total(name, np.sign(logged))
        if name.startswith(("ratio.", "formula.")) and name != "ratio.active":
            return np.where(self.has_interval[:, None], self._formula(name, logged), np.nan)
        if name == "active":
            return np.where(self.counting[:, None] < 1, 0, logged)
        in_a_pause: dict[str, Any] = {
            "status.paused": 1, "status.events.counting": 0,
            "status.pause.duration": self.pause_seconds[:, None],
            "status.event.code": np.where(logged == 0, PAUSED_CODE, logged)}
        cgroups = self.rows["cgroup"].alive.sum(axis=1, keepdims=True)
        usual = cgroups if name == "status.cgroups.counted" else logged
        return np.where(paused, in_a_pause.get(name, usual), usual)

    def _total(self, name: str, increases: Array) -> Array:
        totals = self.totals.get(name, HEAD_START * increases[0]) + np.cumsum(increases, axis=0)
        if self.restarts and not name.startswith("kernel."):
            totals -= totals[0] - increases[0] / 2
        self.totals[name] = totals[-1]
        return np.array(totals if ".power." in name else totals.round())

    def _cpu_time(self, mode: str) -> Array:
        busy = self.by_cpu["cpu_clock"].sum(axis=1, keepdims=True) / 1e6
        whole = self.scenario.options.interval * self.scenario.machine.cpus * 1000
        return np.array(whole - busy if mode == "idle" else busy * MODES.get(mode, 0))

    def _increases(self, name: str) -> Array:
        """Of a bundle's output or an event, by its name after "perfevent."."""
        count = name.removesuffix(".value").split(".")[-1]
        count = EVENTS.get(count, count)
        if ".total." in name:
            return np.array((self.by_cpu | self.by_socket)[count].sum(axis=1, keepdims=True))
        instances = self.template.metrics[f"perfevent.{name}"].instances
        if count in self.by_cpu:
            return np.array(self.by_cpu[count][:, list(instances)])
        sockets = [int(re.findall(r"\d+", unit)[0]) for unit in instances.values()]
        return np.array(self.by_socket[count][:, sockets] / np.bincount(sockets)[sockets])

    def _formula(self, name: str, logged: Array) -> Any:
        if name.startswith("formula.dutycycle."):
            return np.ones_like(logged)
        if name.startswith("formula.interval."):
            return np.full_like(logged, self.scenario.options.interval)
        ratio = name.removeprefix("formula.threshold.")
        text = self.template.metrics[f"perfevent.{ratio}"].help
        if ratio != name:
            family = ratio.rpartition(".")[0]
            limits = re.findall(r"(\w+) > ([\d.]+)", re.findall("Its threshold is (.*)", text)[0])
            return np.all([self._formula(f"{family}.{each}", logged) > float(limit)
                           for each, limit in limits], axis=0)
        # The program in the help text is Python too, but for its names.
        program = re.sub(r"bundle[.\w]+", r"count('\g<0>')", re.findall("\nvalue = (.*)", text)[0])
        interval = self.scenario.options.interval
        cpus = self.scenario.machine.cpus if ".total." in name else 1
        return eval(program.replace("#", ""), {"count": self._increases, "duration_time": interval,
                                               "cpu_time": interval * cpus})
