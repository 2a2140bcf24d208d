# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs pcp perfevent topdown, and writes archives of trees for it."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Sequence

import cpmapi
from pcp import pmi

from harness.programs import BUILD, run
from harness.summary import START

MARK = "<== over threshold"
KINDS = ["value", "threshold", "dutycycle", "interval"]
SLOTS = {"slots": 100, "topdown-retiring": 20, "topdown-bad-spec": 4, "topdown-fe-bound": 31,
         "topdown-be-bound": 45, "topdown-mem-bound": 40, "topdown-fetch-lat": 9,
         "topdown-heavy-ops": 2, "topdown-br-mispredict": 5, "int_misc.uop_dropping": 1}

Done = subprocess.CompletedProcess[str]


@dataclass
class Node:
    name: str
    level: int | None
    parent: str | None
    # By instance if a dict, and by sample if a list. Otherwise each later sample is 1 higher.
    value: float | dict[str, float] | list[float]
    threshold: float | None = None
    units: str | None = "%"
    help: str = ""
    dutycycle: float = 1
    prefix: str = "metric.total"

    def metric(self, kind: str) -> str:
        return f"perfevent.{'' if kind == 'value' else f'formula.{kind}.'}{self.prefix}.{self.name}"

    def values(self, sample: int = 0) -> dict[str, float]:
        if isinstance(self.value, list):
            return {"": self.value[sample]}
        first = self.value if isinstance(self.value, dict) else {"": self.value}
        return {instance: value + sample for instance, value in first.items()}

    def facts(self, kind: str, sample: int) -> dict[str, float]:
        if kind == "interval":
            return {"": 10}
        return {instance: {"value": value, "dutycycle": self.dutycycle,
                           "threshold": int(value > (self.threshold or 0))}[kind]
                for instance, value in self.values(sample).items()}


def _declare(log: Any, nodes: list[Node], kinds: set[str]) -> None:
    indoms: dict[tuple[str, ...], Any] = {("",): cpmapi.PM_INDOM_NULL}
    for item, node in enumerate(nodes):
        instances = tuple(node.values())
        if instances not in indoms:
            indoms[instances] = log.pmiInDom(127, len(indoms))
            for number, instance in enumerate(instances):
                log.pmiAddInstance(indoms[instances], instance, number)
        for kind in kinds:
            if kind != "threshold" or node.threshold is not None:
                log.pmiAddMetric(
                    node.metric(kind), log.pmiID(127, KINDS.index(kind), item),
                    cpmapi.PM_TYPE_U32 if kind == "threshold" else cpmapi.PM_TYPE_DOUBLE,
                    cpmapi.PM_INDOM_NULL if kind == "interval" else indoms[instances],
                    cpmapi.PM_SEM_INSTANT, log.pmiUnits(0, 0, 0, 0, 0, 0))
        pmid = log.pmiID(127, 0, item)
        for label in "level", "parent", "units":
            if (content := getattr(node, label)) is not None:
                log.pmiPutLabel(cpmapi.PM_LABEL_ITEM, pmid, 0, label, str(content))
        if node.help:
            log.pmiPutText(cpmapi.PM_TEXT_PMID, cpmapi.PM_TEXT_HELP, pmid, node.help)


def write_tree(path: Path, nodes: list[Node],
               samplings: Sequence[tuple[float, Iterable[str]]] = ((0, KINDS),)) -> Path:
    """Each sampling is its second, and the kinds that get a record each."""
    log = pmi.pmiLogImport(str(path))
    log.pmiSetHostname("db1")
    log.pmiSetTimezone("EST+5")
    _declare(log, nodes, {kind for _, kinds in samplings for kind in kinds})
    for sample, (second, kinds) in enumerate(samplings):
        for record, kind in enumerate(kinds):
            facts = [(node.metric(kind), instance, str(fact)) for node in nodes
                     if kind != "threshold" or node.threshold is not None
                     for instance, fact in node.facts(kind, sample).items()]
            for fact in facts:
                log.pmiPutValue(*fact)
            if facts:
                log.pmiWrite(*divmod(round((START + second) * 1e6) + 3000 * record, 10**6))
    log.pmiEnd()
    return path


def topdown(archive: Path, *options: Any, status: int = 0) -> Done:
    done = run([BUILD / "pcp-perfevent", "topdown", "-a", archive, *options],
               env=os.environ | {"TZ": "UTC"}, check=False)
    assert done.returncode == status, done.stderr
    return done


def refusal(archive: Path, *options: Any, status: int = 1) -> str:
    done = topdown(archive, *options, status=status)
    assert done.stdout == ""
    return done.stderr


def rows(report: str) -> list[str]:
    """The lines below the first heading, with the padding after each name taken out."""
    return [re.sub(r"(?<=\S)  +", " ", line) for line in report.splitlines()[4:] if line]


def prose(report: str) -> str:
    return " ".join(report.split())


def objects(output: str) -> list[Any]:
    """What --json printed for each sample."""
    return [json.loads(text) for text in re.findall(r"^\{.*?^\}", output, re.MULTILINE | re.DOTALL)]


def shares(tree: Any) -> dict[str, Any]:
    return {node["name"]: node["value"] for node in tree["nodes"]}
