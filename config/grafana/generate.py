# SPDX-License-Identifier: GPL-2.0-or-later
"""generate.py live|history: prints the grafana-pcp dashboard that panels.ini describes."""

import ast
import json
import re
import sys
from configparser import ConfigParser, SectionProxy
from itertools import count, groupby
from pathlib import Path
from string import ascii_uppercase
from typing import Any

Json = dict[str, Any]
Series = list[tuple[str, str]]      # expression, legend

HERE = Path(__file__).parent
FORMULAS = dict(re.findall(r"^([\w.]+) = (.+)$",
                           (HERE.parent / "derived/perfevent.conf").read_text(), re.MULTILINE))
PLUGINS = {"live": "performancecopilot-vector-datasource",
           "history": "performancecopilot-valkey-datasource"}
OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
# In the order of perfevent.status.event.code
STATES = {"counting": "green", "multiplexed": "yellow", "starved": "red", "failing": "dark-red",
          "paused": "blue", "offline": "gray", "opening": "light-blue", "refused": "purple",
          "dead": "dark-purple"}
PANEL_TYPES = {"lines": "timeseries", "stacked": "timeseries", "states": "state-timeline",
               "table": "table"}
GRID_WIDTH, PANEL_HEIGHT = 24, 8


def source(kind: str) -> Json:
    return {"type": PLUGINS[kind], "uid": "${datasource}"}


def in_browser(ratios: Series) -> tuple[Series, list[Json]]:
    """The counters that ratios need, and transformations that work the ratios out.

    pmproxy 6.0 crashes when /series/values is asked for an expression, even rate(x).
    """
    counters: dict[str, None] = {}
    steps: dict[str, Json] = {}

    def field(node: ast.expr, alias: str = "") -> str:
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "delta":
            counters[name := ast.unparse(node.args[0])] = None
            return name
        if not isinstance(node, ast.BinOp):
            raise ValueError(f"Grafana cannot work out {ast.unparse(node)}")
        binary = {"left": field(node.left), "operator": OPERATORS[type(node.op)],
                  "right": field(node.right)}
        alias = alias or f"step {len(steps)}"
        steps[alias] = {"id": "calculateField",
                        "options": {"mode": "binary", "binary": binary, "alias": alias}}
        return alias

    shown = [field(ast.parse(formula, mode="eval").body, legend) for formula, legend in ratios]
    hidden = [name for name in [*counters, *steps] if name not in shown]
    return [(name, name) for name in counters], [
        {"id": "joinByField", "options": {"mode": "outer"}}, *steps.values(),
        {"id": "filterFieldsByName", "options": {"exclude": {"names": hidden}}}]


def field_defaults(style: str, unit: str) -> Json:
    if style == "states":
        return {"mappings": [{"type": "value", "options": {
            str(code): {"text": state, "color": color}
            for code, (state, color) in enumerate(STATES.items())}}]}
    if style == "table":
        return {}
    stacking = {"stacking": {"mode": "normal"}, "fillOpacity": 60} if style == "stacked" else {}
    return {"unit": unit, "min": 0, "custom": {"showPoints": "never", **stacking}}


def panel(kind: str, title: str, described: SectionProxy) -> Json:
    style = described.get("style", "lines")
    lines = [line.split(maxsplit=1) for line in described["series"].splitlines()]
    series = [(FORMULAS.get(name, name), legend) for name, legend in lines]
    transformations: list[Json] = []
    if kind == "history" and lines[0][0] in FORMULAS:
        series, transformations = in_browser(series)
    targets = [{"refId": letter, "datasource": source(kind), "legendFormat": legend,
                "format": "metrics_table" if style == "table" else "time_series",
                "options": {"rateConversion": True, "timeUtilizationConversion": True}}
               | ({"expr": expression, "hostspec": "$hostspec"} if kind == "live"
                  else {"expr": expression + '{hostname == "$host"}'})
               for letter, (expression, legend) in zip(ascii_uppercase, series)]
    return {"type": PANEL_TYPES[style], "title": title, "datasource": source(kind),
            "targets": targets, "transformations": transformations, "options": {},
            "fieldConfig": {"defaults": field_defaults(style, described.get("unit", "short")),
                            "overrides": []}}


def panels(kind: str) -> list[Json]:
    description = ConfigParser(interpolation=None)
    description.read_string((HERE / "panels.ini").read_text())
    sections = [name for name in description.sections()
                if description[name].get("only", kind) == kind]
    laid_out: list[Json] = []
    top = 0
    for row, group in groupby(sections, key=lambda name: name.partition(": ")[0]):
        names = list(group)
        laid_out.append({"type": "row", "title": row, "collapsed": False, "panels": [],
                         "gridPos": {"x": 0, "y": top, "w": GRID_WIDTH, "h": 1}})
        columns = 3 if len(names) % 3 == 0 else 2
        width = GRID_WIDTH // columns
        for place, name in enumerate(names):
            laid_out.append(panel(kind, name.partition(": ")[2], description[name]) | {
                "gridPos": {"x": place % columns * width, "w": width, "h": PANEL_HEIGHT,
                            "y": top + 1 + place // columns * PANEL_HEIGHT}})
        top = laid_out[-1]["gridPos"]["y"] + PANEL_HEIGHT
    return [item | {"id": number} for item, number in zip(laid_out, count(1))]


def variables(kind: str) -> list[Json]:
    def query(name: str, text: str, pattern: str = "") -> Json:
        return {"type": "query", "name": name, "datasource": source(kind), "query": text,
                "regex": pattern, "refresh": 1, "sort": 1}

    chooser = {"type": "datasource", "name": "datasource", "query": PLUGINS[kind]}
    if kind == "live":
        return [chooser, {"type": "textbox", "name": "hostspec", "query": ""},
                query("event", "perfevent.status.event.name",
                      r"/^(?!bundle\.|cgroup\.|derived\.)(.+)$/")]
    return [chooser, query("host", "label_values(hostname)"),
            query("event", "metrics(perfevent.hwcounters.*.value)",
                  r"/^perfevent\.hwcounters\.(.+)\.value$/")]


def dashboard(kind: str) -> Json:
    live = kind == "live"
    return {"uid": f"pcp-perfevent-{kind}", "title": f"PCP perfevent: {kind}",
            "tags": ["pcp", "perfevent"], "schemaVersion": 36, "editable": True,
            "graphTooltip": 1, "refresh": "5s" if live else "1m",
            "time": {"from": "now-5m" if live else "now-6h", "to": "now"},
            "templating": {"list": variables(kind)}, "panels": panels(kind)}


if __name__ == "__main__":
    if sys.argv[1:] not in [[kind] for kind in PLUGINS]:
        sys.exit(__doc__)
    print(json.dumps(dashboard(sys.argv[1]), indent=2))
