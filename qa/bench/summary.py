# SPDX-License-Identifier: GPL-2.0-or-later
"""What pcp perfevent summary costs on a day with 1,000 cgroups, beside pmlogsummary."""

import ctypes
import struct
import tempfile
import zlib
from ctypes.util import find_library
from functools import partial
from pathlib import Path

import cpmapi
from pcp import pmi

from bench.measure import cpu_and_memory, interleave, medians
from bench.report import Report
from harness.programs import BUILD

CGROUPS, MINUTES, ROUNDS = 1000, 1440, 9
# What `events = ipc` under [cgroups] serves.
COUNTERS = ["ipc.instructions.value", "ipc.cycles.value"]
RATIOS = ["ratio.ipc.ipc", "ratio.ipc.ghz"]


def _write_day(path: Path) -> None:
    """It packs each pmResult itself, since pmiPutValue() would take many minutes."""
    log = pmi.pmiLogImport(str(path))
    indom = log.pmiInDom(127, 1)
    paths = [f"/system.slice/unit{number}.service" for number in range(CGROUPS)]
    ids = [zlib.crc32(name.encode()) >> 1 for name in paths]
    for name, number in zip(paths, ids):
        log.pmiAddInstance(indom, name, number)
    header = struct.pack("=I", cpmapi.PM_TYPE_DOUBLE << 24 | 12)
    blocks = ctypes.create_string_buffer(12 * CGROUPS)
    values = b"".join(struct.pack("iP", number, ctypes.addressof(blocks) + 12 * index)
                      for index, number in enumerate(ids))
    sets, library = [], ctypes.CDLL(find_library("pcp_import"))
    for item, name in enumerate(COUNTERS + RATIOS):
        semantics = cpmapi.PM_SEM_COUNTER if name in COUNTERS else cpmapi.PM_SEM_INSTANT
        log.pmiAddMetric(f"perfevent.cgroup.{name}", log.pmiID(127, 1, item), cpmapi.PM_TYPE_DOUBLE,
                         indom, semantics, log.pmiUnits(0, 0, 0, 0, 0, 0))
        sets.append(ctypes.create_string_buffer(
            struct.pack("Iii0P", 127 << 22 | 1 << 10 | item, CGROUPS, cpmapi.PM_VAL_DPTR) + values))
    for minute in range(MINUTES + 1):
        blocks.raw = b"".join(header + struct.pack("d", minute * number) for number in ids)
        result = struct.pack(f"lli{len(sets)}P", 10**9 + 60 * minute, 0, len(sets),
                             *map(ctypes.addressof, sets))
        assert library.pmiPutResult(result) >= 0
    log.pmiEnd()


def summary(report: Report) -> None:
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as directory:
        day = Path(directory) / "day"
        _write_day(day)
        ours = [BUILD / "pcp-perfevent", "summary", "-b", "cgroup", "-a", day]
        whole, hour, theirs = map(medians, interleave(ROUNDS, [
            partial(cpu_and_memory, *ours), partial(cpu_and_memory, *ours, "-T", "1hour"),
            partial(cpu_and_memory, "pmlogsummary", day, "perfevent.cgroup")]))
        size = day.with_suffix(".0").stat().st_size / 1e6
    report.table(f"A day of {CGROUPS:,} cgroups, {size:.0f} MB",
                 ["summary", "of an hour", "pmlogsummary"])
    report.row("CPU time, s", [whole[0], hour[0], theirs[0]])
    report.row("resident memory, MB", [whole[1], hour[1], theirs[1]])
    report.at_most("summary's time over pmlogsummary's", whole[0] / theirs[0], 2)
    report.at_most("MB that a day takes over an hour", whole[1] - hour[1], 1)
