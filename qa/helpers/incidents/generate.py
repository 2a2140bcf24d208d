# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes a scenario as pmlogger would: an archive for each day, and another after a gap."""

import time
from pathlib import Path
from typing import Any

import numpy as np

from incidents import archive_format
from incidents.archive_format import INDOM, Archive, Array, Column, pack_records
from incidents.hardware import Hardware
from incidents.samples import Samples
from incidents.scenario import MONDAY, ROTATION, Options, Scenario
from incidents.template import Template, record_template
from incidents.truth import DAY, HOUR, UTC_OFFSET, ZONE

CHUNK_SAMPLES, CHUNK_SECONDS = 240, 6 * HOUR
# pmlogger fetches each group of metrics on its own, one after the other.
LINUX_DELAY, HOURLY_DELAY = 0.002, 0.004

Records = list[tuple[float, bytes]]


def _pack(times: Array, columns: list[Column], chosen: Array) -> Records:
    if not chosen.any():
        return []
    return pack_records(times[chosen], [each._replace(values=each.values[chosen])
                                        for each in columns])


def _records(samples: Samples, is_first: bool, is_lean: bool) -> Records:
    """Odd seeds have the kernel's metrics in records of their own."""
    options, times = samples.scenario.options, samples.times
    regular, linux, hourly = [], [], []
    for name, metric in samples.template.metrics.items():
        if name == "hinv.ncpu" and not is_first:
            continue
        if is_lean and name.startswith(("perfevent.ratio.", "perfevent.formula.")):
            continue
        if not metric.is_regular:
            hourly.append(samples.column(name))
        elif name.startswith("kernel.") and options.seed % 2:
            linux.append(samples.column(name))
        else:
            regular.append(samples.column(name))
    on_the_hour = (times - samples.scenario.times[0] + 1) % HOUR < options.interval
    on_the_hour[0] |= is_first
    return (pack_records(times, regular) + _pack(times + HOURLY_DELAY, hourly, on_the_hour)
            + (pack_records(times + LINUX_DELAY, linux) if linux else []))


def _indoms(samples: Samples, logged: dict[int, set[int]]) -> Records:
    """pmlogger writes an instance domain again when it meets a new instance."""
    records = []
    for indom, instances, alive in samples.changing_indoms():
        ids = np.array(list(instances))
        for sample in [0, *1 + np.flatnonzero((alive[1:] > alive[:-1]).any(axis=1))]:
            served = {number: instances[number] for number in ids[alive[sample]].tolist()}
            if served.keys() - logged.get(indom, set()):
                logged[indom] = set(served)
                records.append(archive_format.indom_record(samples.times[sample], indom, served))
    return records


def _open(directory: Path, template: Template, samples: Samples) -> Archive:
    changing = {indom for indom, _, _ in samples.changing_indoms()}
    metadata = [(kind, body) for kind, body in template.metadata
                if kind != INDOM or archive_format.parse_indom(body) not in changing]
    name = time.strftime("%Y%m%d.%H.%M", time.gmtime(samples.times[0] + UTC_OFFSET))
    host = samples.scenario.options.host
    return Archive(directory / name, host, ZONE, samples.times[0], metadata)


def generate(directory: Path, options: Options, is_lean: bool = False) -> dict[str, Any]:
    """Makes the directory and returns the truth. A lean archive has no ratios of the machine."""
    template, scenario = record_template(options.machine), Scenario(options)
    hardware, times = Hardware(scenario), scenario.times
    gap, (restart, _) = (scenario.disruptions.get(kind, (0, 0)) for kind in ("gap", "restart"))
    is_logged = (times < gap[0]) | (times > gap[1])
    begins = np.diff((times - MONDAY - ROTATION) // DAY, prepend=-1) != 0
    begins |= np.diff(is_logged, prepend=True)
    restarts = np.diff(times > restart, prepend=times[0] > restart)
    chunk = max(min(CHUNK_SAMPLES, int(CHUNK_SECONDS / options.interval)), 1)
    cuts = np.flatnonzero(begins | restarts | (np.arange(len(times)) % chunk == 0)).tolist()
    directory.mkdir(parents=True)
    totals: dict[str, Array] = {}
    logged: dict[int, set[int]] = {}
    for first, stop in zip(cuts, [*cuts[1:], len(times)]):
        with np.errstate(invalid="ignore"):
            samples = Samples(hardware, template, range(first, stop), totals, restarts[first])
            records = _records(samples, begins[first], is_lean)
        if not is_logged[first]:
            continue
        if begins[first]:
            archive = _open(directory, template, samples)
            logged.clear()
        elif restarts[first]:
            records.append(archive_format.mark_record(times[first] - 0.001))
        archive.append(_indoms(samples, logged), records)
    return scenario.truth()
