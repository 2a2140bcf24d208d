# SPDX-License-Identifier: GPL-2.0-or-later
"""Running pcp perfevent summary, and writing archives with exact times and counts for it."""

import json
import os
from pathlib import Path
from typing import Any

import cpmapi
from pcp import pmi

from harness.client import Values
from harness.programs import BUILD, run

START = 1_000_000_000     # 2001-09-09 01:46:40 UTC
MARK = None

# By a metric's name after "perfevent.". The instance of a single value is None.
Record = dict[str, Values]
Rows = dict[tuple[str, str | None], dict[str, Any]]


def run_summary(*words: Any, status: int = 0) -> Any:
    done = run([BUILD / "pcp-perfevent", "summary", *words], env=os.environ | {"TZ": "UTC"},
               check=False)
    assert done.returncode == status, done.stderr
    return done


def rows_of(output: str) -> Rows:
    return {(row["metric"].removeprefix("perfevent."), row["instance"]): row
            for row in json.loads(output)["values"]}


def summary(archive: Path | str, *words: Any, status: int = 0) -> Rows:
    return rows_of(run_summary("--json", "-a", archive, *words, status=status).stdout)


def _whole_name(name: str) -> str:
    return name if name.startswith(("pmcd.", "kernel.")) else f"perfevent.{name}"


def _descriptor(name: str) -> tuple[int, int]:
    if name.endswith(("online_cpus", "pmlogger.archive", ".shed", ".command", "process.cgroup")):
        return cpmapi.PM_TYPE_STRING, cpmapi.PM_SEM_INSTANT
    if name == "kernel.all.uptime":
        return cpmapi.PM_TYPE_DOUBLE, cpmapi.PM_SEM_INSTANT
    if name.endswith((".value", ".fetches", ".reloads")):
        return cpmapi.PM_TYPE_64, cpmapi.PM_SEM_COUNTER
    is_counter = ("bundle." in name or "kernel." in name) and not name.endswith(".active")
    return cpmapi.PM_TYPE_DOUBLE, cpmapi.PM_SEM_COUNTER if is_counter else cpmapi.PM_SEM_INSTANT


def write_archive(path: Path, records: list[tuple[float, Record | None]],
                  helps: dict[str, str] | None = None, host: str = "db1",
                  version: int | None = None) -> Path:
    """Each record has its second after START. Ids go by first appearance, so archives differ."""
    log = pmi.pmiLogImport(str(path))
    log.pmiSetHostname(host)
    if version:
        log.pmiSetVersion(version)
    instances: dict[str, dict[Any, None]] = {}
    for _, record in records:
        for name, values in (record or {}).items():
            instances.setdefault(name, {}).update(dict.fromkeys(values))
    for kind_of_row in "process.", "cgroup.":
        names = [name for name in instances if name.removeprefix("status.").startswith(kind_of_row)]
        instances |= dict.fromkeys(names, {row: None for name in names for row in instances[name]})
    indoms: dict[tuple[Any, ...], Any] = {(None,): cpmapi.PM_INDOM_NULL}
    for item, (name, own) in enumerate(instances.items()):
        if (key := tuple(own) or (None,)) not in indoms:
            indoms[key] = log.pmiInDom(127, len(indoms))
            for number, instance in enumerate(key):
                log.pmiAddInstance(indoms[key], instance, number)
        pmid = log.pmiID(127, *divmod(item, 1024))
        kind, semantics = _descriptor(name)
        log.pmiAddMetric(_whole_name(name), pmid, kind, indoms[key], semantics,
                         log.pmiUnits(int(name.endswith("_bytes.value")), 0, 0, 0, 0, 0))
        if helps and name in helps:
            log.pmiPutText(cpmapi.PM_TEXT_PMID, cpmapi.PM_TEXT_HELP, pmid, helps[name])
    for second, record in records:
        if record is MARK:
            log.pmiPutMark()
            continue
        for name, values in record.items():
            for instance, value in values.items():
                log.pmiPutValue(_whole_name(name), instance or "",
                                str(int(value) if name.endswith(".value") else value))
        log.pmiWrite(*divmod(round((START + second) * 1e6), 10**6))
    log.pmiEnd()
    return path
