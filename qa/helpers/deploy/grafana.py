# SPDX-License-Identifier: GPL-2.0-or-later
"""Sends a dashboard's queries as its data source would, and gives the frames that result.

The data sources are modelled here. The transformations are Grafana's own.
"""

import hashlib
import json
import os
import re
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Container

from deploy.downloads import node_modules
from deploy.prometheus import Prometheus
from deploy.proxy import Proxy, ProxyError
from harness.logger import Logger
from harness.programs import PCP, ROOT, run
from harness.stack import Stack

Json = dict[str, Any]
Samples = dict[str | None, dict[float, Any]]    # instance name, then seconds
Shown = dict[str, Any]                          # legend to value

KINDS = ["live", "live-old-pcp", "history", "prometheus"]
HAS_GUARDS = tuple(map(int, re.findall(r"\d+", PCP["PCP_VERSION"]))) >= (6, 2, 2)
PLACEHOLDERS = ["perfevent.status.paused", "perfevent.status.config.file"]


@cache
def _generated(kind: str) -> str:
    return run([sys.executable, ROOT / "config/grafana/generate.py", kind]).stdout


def dashboard(kind: str) -> Json:
    return dict(json.loads(_generated(kind)))


def panels(model: Json, closed: bool = True) -> dict[str, Json]:
    """A dashboard's panels, by "ROW: TITLE", with or without those of its closed rows."""
    found, row = {}, ""
    for item in model["panels"]:
        if item["type"] == "row":
            row = item["title"]
        for panel in [item] if item["type"] != "row" else item["panels"] if closed else []:
            found[f"{row}: {panel['title']}"] = panel
    return found


def interpolate(text: str, variables: dict[str, str]) -> str:
    return re.sub(r"\$(\w+)|\$\{(\w+)\}",
                  lambda match: variables.get(match[1] or match[2], match[0]), text)


def frame(fields: list[tuple[str, str, Any]]) -> Json:
    """One moment's frame, from each field's name, legend and value."""
    return {"fields": [{"name": "Time", "type": "time", "values": [0]}, *(
        {"name": name, "type": "string" if isinstance(value, str) else "number", "values": [value],
         "config": {"displayNameFromDS": legend}} for name, legend, value in fields)]}


def pcp_frame(target: Json, metric: str, semantics: str, units: str, samples: Samples) -> Json:
    """Each instance's last value, or for a counter its rate over all the samples."""
    fields = []
    for instance, values in samples.items():
        first, last = min(values), max(values)
        value = values[last]
        if semantics == "counter" and target["options"]["rateConversion"]:
            if first == last:
                continue
            value = (value - values[first]) / (last - first)
            if units == "nanosec" and target["options"]["timeUtilizationConversion"]:
                value /= 1e9
        legend = target["legendFormat"]
        if target["format"] == "metrics_table":
            legend = "$instance " + legend
        fields.append((f"{metric}[{instance}]" if instance else metric,
                       legend.replace("$instance", instance or "$instance"), value))
    return frame(fields)


def metrics_table(frames: list[Json]) -> Json:
    """What Vector makes of a table's queries: a row for each instance, and a column for each."""
    columns: dict[str, Shown] = defaultdict(dict)
    for label, value in _lines(frames).items():
        instance, legend = label.rsplit(" ", 1)
        columns[legend][instance] = value
    instances = list(dict.fromkeys(name for column in columns.values() for name in column))
    return {"fields": [{"name": "instance", "type": "string", "values": instances}, *(
        {"name": f"metric{number}", "config": {"displayNameFromDS": legend},
         "type": "string" if isinstance(next(iter(column.values())), str) else "number",
         "values": [column.get(name) for name in instances]}
        for number, (legend, column) in enumerate(columns.items()))]}


def _lines(frames: list[Json], hidden: Container[str] = ()) -> Shown:
    return {field["config"]["displayNameFromDS"]: field["values"][-1] for each in frames
            for field in each["fields"] if field["type"] != "time" and field["name"] not in hidden}


def transformed(inputs: list[tuple[Json, list[Json]]], variables: dict[str, str]) -> list[Shown]:
    """What each panel shows of its frames, in order, after Grafana's transformations."""
    jobs = [{"frames": frames, "transformations": json.loads(
        interpolate(json.dumps(panel["transformations"]), variables))} for panel, frames in inputs]
    results = json.loads(run(["node", Path(__file__).with_name("transform.js")],
                             env=os.environ | {"NODE_PATH": str(node_modules())},
                             input=json.dumps(jobs)).stdout)

    def rows(frames: list[Json]) -> Shown:
        """The second column by the first, of which a column of text comes first."""
        found: Shown = {}
        for each in frames:
            columns = sorted(each["fields"], key=lambda field: bool(field["type"] != "string"))
            if len(columns) > 1:
                found |= zip(columns[0]["values"], columns[1]["values"])
        return found

    return [rows(frames) if panel["type"] in ("bargauge", "table") else _lines(frames)
            for (panel, _), frames in zip(inputs, results, strict=True)]


class Source:
    """A dashboard with its data source. A panel that would be in error raises an exception."""

    def __init__(self, kind: str, variables: dict[str, str]) -> None:
        self.model = dashboard(kind)
        self.panels = panels(self.model)
        self.variables = {item["name"]: item["query"] for item in self.model["templating"]["list"]
                          if item["type"] == "textbox"} | variables

    def choices(self, variable: str) -> list[str]:
        """What the variable's menu offers."""
        definition, = [item for item in self.model["templating"]["list"]
                       if item["name"] == variable]
        pattern = definition["regex"].strip("/") or "(.*)"
        function, argument = interpolate(definition["query"], self.variables)[:-1].split("(", 1)
        return sorted(match[1] for text in self.find(function, argument)
                      if (match := re.search(pattern, text)))

    def frames(self, title: str) -> list[Json]:
        return [each for target in self.panels[title]["targets"]
                for each in self.query(target, interpolate(target["expr"], self.variables))]

    def series(self, title: str) -> Shown:
        """What the panel's queries give, before any transformation."""
        return _lines(self.frames(title), hidden=PLACEHOLDERS)

    def as_given(self, title: str) -> tuple[Json, list[Json]]:
        """The panel and its frames, for transformed()."""
        panel, frames = self.panels[title], self.frames(title)
        is_table = panel["targets"][0].get("format") == "metrics_table"
        return panel, [metrics_table(frames)] if is_table else frames

    def find(self, function: str, argument: str) -> list[str]:
        raise NotImplementedError

    def query(self, target: Json, expression: str) -> list[Json]:
        raise NotImplementedError


class Live(Source):
    """The Vector data source. Call poll() twice, some time apart, before looking at a panel."""

    def __init__(self, proxy: Proxy, kind: str, **variables: str) -> None:
        super().__init__(kind, variables)
        self.proxy = proxy
        targets = [target for panel in self.panels.values() for target in panel["targets"]]
        hostspec, = {interpolate(target["hostspec"], self.variables) for target in targets}
        self.context = proxy.get("/pmapi/context", hostspec=hostspec or proxy.stack.host,
                                 polltimeout=300)["context"]
        expressions = {interpolate(target["expr"], self.variables) for target in targets}
        self.names = {expression: self._register(expression) for expression in expressions}
        wanted = ",".join(self.names.values())
        self.metrics = {metric["name"]: metric
                        for metric in self._get("metric", names=wanted)["metrics"]
                        if "pmid" in metric}
        self.reply: Json = {}     # of the last poll, by name

    def poll(self) -> None:
        reply = self._get("fetch", names=",".join(self.metrics))
        self.reply = {item["name"]: item for item in reply["values"]}

    def query(self, target: Json, expression: str) -> list[Json]:
        name = self.names[expression]
        if name not in self.reply:
            raise ProxyError(f"no metric for {expression}")
        metric = self.metrics[name]
        assert metric["sem"] != "counter", "pmproxy's time stamps are not good enough for a rate"
        items = self.reply[name]["instances"]
        instances = {} if "indom" not in metric or not items else {
            item["instance"]: item["name"] for item in self._get("indom", name=name)["instances"]}
        samples: Samples = {instances.get(item["instance"]): {0: item["value"]} for item in items}
        return [pcp_frame(target, name, metric["sem"], metric["units"], samples)] if items else []

    def _register(self, expression: str) -> str:
        if re.fullmatch(r"[a-zA-Z]\w*(\.[a-zA-Z]\w+)*", expression):
            return expression
        name = "derived_" + hashlib.md5(expression.encode()).hexdigest()
        # A newer pmproxy refuses one whose metric is missing, which fails only its own panel.
        with suppress(ProxyError):
            self._get("derive", name=name, expr=expression)
        return name

    def _get(self, call: str, **query: str) -> Any:
        return self.proxy.get(f"/pmapi/{call}", context=self.context, **query)


class History(Source):
    """The Valkey data source."""

    def __init__(self, proxy: Proxy, **variables: str) -> None:
        super().__init__("history", variables)
        self.proxy = proxy
        self.variables["host"], = self.choices("host")

    def find(self, function: str, argument: str) -> list[str]:
        if function == "metrics":
            return list(self.proxy.get("/series/metrics", match=argument))
        assert function == "label_values"
        return list(self.proxy.get("/series/labels", names=argument)[argument])

    def query(self, target: Json, expression: str) -> list[Json]:
        found = self.proxy.get("/series/query", expr=expression)
        if not found:
            raise ProxyError(f"no series for {expression}")
        # Vector's frames have no refId.
        return [pcp_frame(target, *self._read(series)) | {"refId": target["refId"]}
                for series in found]

    def _read(self, series: str) -> tuple[str, str, str, Samples]:
        metric, = self.proxy.get("/series/metrics", series=series)
        desc, = self.proxy.get("/series/descs", series=series)
        instances = {} if desc["indom"] == "none" else {
            item["instance"]: item["name"]
            for item in self.proxy.get("/series/instances", series=series)}
        now = int(time.time())
        samples: Samples = defaultdict(dict)
        for item in self.proxy.get("/series/values", series=series, start=now - 3600,
                                   finish=now + 60, interval=1):
            name = instances.get(item.get("instance"), item.get("instance"))
            samples[name][item["timestamp"] / 1000] = (
                item["value"] if desc["type"] == "string" else float(item["value"]))
        return metric["name"], desc["semantics"], desc["units"], samples


class Scraped(Source):
    """The Prometheus data source, as of one moment."""

    def __init__(self, prometheus: Prometheus, **variables: str) -> None:
        windows = dict.fromkeys(["__range", "__rate_interval"], prometheus.rate_window)
        windows["__range_s"] = str(prometheus.rate_seconds)
        super().__init__("prometheus", windows | variables)
        self.prometheus = prometheus
        self.moment = time.time()

    def find(self, function: str, argument: str) -> list[str]:
        assert function == "label_values"
        selector, label = argument.rsplit(", ", 1)
        return list(self.prometheus.get(f"label/{label}/values", **{"match[]": selector}))

    def query(self, target: Json, expression: str) -> list[Json]:
        def legend(labels: dict[str, str]) -> str:
            return re.sub(r"\{\{(\w+)\}\}", lambda match: labels.get(match[1], ""),
                          target["legendFormat"])

        if target["instant"]:
            found = self.prometheus.get("query", query=expression, time=self.moment)
        else:
            found = self.prometheus.get("query_range", query=expression, start=self.moment,
                                        end=self.moment, step=1)
        return [frame([("Value", legend(series["metric"]),
                        float((series.get("value") or series["values"][-1])[1]))])
                for series in found["result"]]


def shown(sources: list[Source], *beginnings: str) -> list[dict[str, Shown]]:
    """For each dashboard, what the panels whose titles begin so show in the end."""
    titles = [[title for title in each.panels if title.startswith(beginnings)] for each in sources]
    results = iter(transformed([source.as_given(title) for source, own in zip(sources, titles)
                                for title in own], sources[0].variables))
    return [{title: next(results) for title in own} for own in titles]


def record_dashboards(stack: Stack, seconds: int, **variables: str) -> list[Source]:
    """Feeds the history dashboard, and then each live one that this PCP can serve.

    pmlogger records what the pmlogconf groups list.
    """
    logged = [line.strip() for group in (ROOT / "config/pmlogconf").iterdir()
              for line in group.read_text().splitlines() if line.startswith("\t")]
    proxy = Proxy(stack, history=True)
    logger = Logger(stack, logged, interval="1 sec")
    lives = [Live(proxy, kind, **variables)
             for kind in ["live-old-pcp", *(["live"] if HAS_GUARDS else [])]]
    logger.wait_for("perfevent.active", 1)
    for live in lives:
        live.poll()
    logger.wait_for("perfevent.active", seconds)
    for live in lives:
        live.poll()
    logger.stop()
    proxy.load(logger.archive)
    return [History(proxy, **variables), *lives]
