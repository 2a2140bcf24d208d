# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables' metrics, read and worked out without the agent. Python's parser reads the formulas.

None stands for no value.
"""

import ast
import json
import operator
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Callable, Iterable

from harness.programs import ROOT
from oracle.tables import TABLES, Record

Number = float | None
# Gives an event's count or a literal, given "" and its name; or a function of a name, given both.
Term = Callable[[str, str], float]

_WORD = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)(e-?\d+)?(?![\w.]))|"
                   r"#?([\w.:?]|@[^@ ]*@|\\.)+")
_FUNCTIONS = "min max d_ratio aggr_nr source_count has_event strcmp_cpuid_str".split()
_OPERATORS: dict[object, Callable[[float, float], Number]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.Div: lambda a, b: a / b if b else None, ast.LShift: operator.lt, ast.RShift: operator.gt,
    ast.BitAnd: lambda a, b: bool(a and b), ast.BitOr: lambda a, b: bool(a or b),
    ast.BitXor: lambda a, b: bool(a) != bool(b), "min": min, "max": max,
    "d_ratio": operator.truediv}


@cache
def parse(text: str) -> ast.expr:
    """Names become strings. Python's shifts bind just as perf's comparisons do, and stand in."""
    def translate(word: re.Match[str]) -> str:
        if word["number"]:
            return repr(float(word[0]))
        if word[0] in ("if", "else", *_FUNCTIONS):
            return word[0]
        return repr(word[0].replace("@", "/").replace("\\", ""))
    python = _WORD.sub(translate, text).replace("<", "<<").replace(">", ">>")
    return ast.parse(python.strip(), mode="eval").body


@dataclass(frozen=True)
class Metric:
    name: str
    formula: str
    threshold: str | None
    scale_unit: str
    scale: float
    unit: str
    groups: tuple[str, ...]
    core: str | None    # the core type that it is for, on a hybrid CPU

    @property
    def served_name(self) -> str:
        return re.sub(r"\W", "_", self.name)


def _records(directory: Path) -> list[Record]:
    return [record | {"file": file.name} for file in sorted(directory.glob("*.json"))
            if not file.name.endswith("metricgroups.json")
            for record in json.loads(file.read_text())]


@cache
def _corrections() -> list[tuple[str, list[list[str]]]]:
    sections = re.split(r"^\[(.*)\]$", (ROOT / "config/corrections.conf").read_text(), flags=re.M)
    return [(names.lower(), re.findall(r"^(\w+) = (.*)", lines, re.M))
            for names, lines in zip(sections[1::2], sections[2::2])]


def _corrected(record: Record, directory: str) -> Record:
    formula = record["MetricExpr"]
    for names, lines in _corrections():
        settings = dict(lines)
        patterns = [re.sub(r"\\(.)", r"[\1]", value) for key, value in lines if key == "formula"]
        if (fnmatchcase(record["MetricName"].lower(), names)
                and directory.endswith(settings.get("tables", ""))
                and any(fnmatchcase(formula, pattern) for pattern in patterns)):
            served = f"{settings.get('start', '')} {settings['served']}"
            return record | {"MetricExpr": served.replace("{}", f"({formula})"),
                             "ScaleUnit": settings.get("unit", record.get("ScaleUnit", "1"))}
    return record


def _metric(record: Record) -> Metric:
    scale_unit = record.get("ScaleUnit", "1")
    scale = re.match(r"[\d.]+(e-?\d+)?", scale_unit)
    factor = scale[0] if scale else ""
    return Metric(record["MetricName"], record["MetricExpr"], record.get("MetricThreshold"),
                  scale_unit, float(factor or 1), scale_unit[len(factor):].strip(),
                  tuple(filter(None, record.get("MetricGroup", "").split(";"))),
                  record["Unit"] if record.get("Unit", "").startswith("cpu_") else None)


def _named_apart(records: Iterable[Record]) -> list[Record]:
    """A file's second formula of one name gets a suffix. Another file's is left out."""
    found: dict[tuple[str, str | None], Record] = {}
    for record in records:
        name, unit = record["MetricName"], record.get("Unit")
        first = found.setdefault((name, unit), record)
        if first["file"] == record["file"] and first["written"] != record["written"]:
            found[f"{name}_2", unit] = record | {"MetricName": f"{name}_2"}
    return list(found.values())


@cache
def metrics_in(directory: str, tables: Path = TABLES) -> list[Metric]:
    """With the agent's corrections, which test_tables_scaling.py judges."""
    standard = {record["MetricName"].lower(): record
                for record in _records(tables / directory.split("/")[0]) if "MetricName" in record}
    whole = [standard.get(record.get("ArchStdEvent", "").lower(), {}) | record
             for record in _records(tables / directory)]
    means = {f"{record['EventName']}:R": str(record["RetirementLatencyMean"])
             for record in whole if "RetirementLatencyMean" in record}

    def with_means(formula: str) -> str:
        return re.sub(r"[\w.]+:R\b", lambda name: means.get(name[0], name[0]), formula)
    corrected = [_corrected(record | {"written": record["MetricExpr"]}, directory)
                 for record in whole if "MetricExpr" in record]
    return [_metric(record | {"MetricExpr": with_means(record["MetricExpr"])})
            for record in _named_apart(corrected)]


class Formulas:
    """The metrics of one core type. `constant` need not know of events."""

    def __init__(self, metrics: Iterable[Metric], core: str | None, constant: Term) -> None:
        self._by_name = {metric.name.lower(): metric for metric in metrics
                         if metric.core in (None, core)}
        self._constant = constant
        self._terms: dict[ast.expr, frozenset[str]] = {}

    def events(self, text: str) -> frozenset[str]:
        """Without those of a branch that the machine rules out."""
        return self._terms_of(parse(text)) - {"duration_time"}

    def evaluator(self, term: Term) -> Callable[[str], Number]:
        value_of = self._evaluator(term)
        return lambda text: value_of(parse(text))

    def _evaluator(self, term: Term) -> Callable[[ast.expr], Number]:
        @cache
        def value_of(node: ast.expr) -> Number:
            match node:
                case ast.Constant("NaN"):
                    return None
                case ast.Constant(str(name)):
                    metric = self._by_name.get(name.lower())
                    return value_of(parse(metric.formula)) if metric else term("", name)
                case ast.Constant(float(number)):
                    return number
                case ast.UnaryOp(ast.USub(), operand):
                    return _apply(ast.Sub, 0, value_of(operand))
                case ast.BinOp(left, sign, right):
                    return _apply(type(sign), value_of(left), value_of(right))
                case ast.Call(ast.Name(function), [left, right]):
                    return _apply(function, value_of(left), value_of(right))
                case ast.Call(ast.Name(function), [ast.Constant(name)]):
                    return term(function, name)
                case ast.IfExp(test, body, orelse):
                    condition = value_of(test)
                    return None if condition is None else value_of(body if condition else orelse)
            raise ValueError(ast.dump(node))
        return value_of

    def _terms_of(self, node: ast.expr) -> frozenset[str]:
        if node not in self._terms:
            self._terms[node] = frozenset(self._find_terms(node))
        return self._terms[node]

    def _find_terms(self, node: ast.expr) -> Iterable[str]:
        match node:
            case ast.Constant("NaN"):
                return []
            case ast.Constant("#cpu_time"):
                return ["duration_time"]
            case ast.Constant(str(name)) if not name.startswith("#"):
                metric = self._by_name.get(name.lower())
                return self._terms_of(parse(metric.formula)) if metric else [name]
            case ast.Call(_, [_]):
                return []
            case ast.IfExp(test, body, orelse) if not self._terms_of(test):
                holds = self._evaluator(self._constant)(test)
                return self._terms_of(body if holds else orelse)
        return [term for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)
                for term in self._terms_of(child)]


def _apply(sign: object, a: Number, b: Number) -> Number:
    """One known argument is enough where the other can make no difference."""
    if sign is ast.BitAnd and 0 in (a, b) or sign == "d_ratio" and b == 0:
        return 0
    if sign is ast.BitOr and (a or b):
        return 1
    return None if a is None or b is None else _OPERATORS[sign](a, b)
