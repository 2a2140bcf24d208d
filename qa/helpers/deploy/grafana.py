# SPDX-License-Identifier: GPL-2.0-or-later
"""Replays a dashboard's queries through pmproxy as grafana-pcp's two data sources send them.

What Grafana does in the browser (variables, rates, transformations) is modelled here.
"""

import hashlib
import json
import operator
import re
import sys
import time
from collections import defaultdict
from string import Template
from typing import Any

from deploy.proxy import Proxy, ProxyError
from harness.logger import Logger
from harness.programs import ROOT, run
from harness.stack import Stack

Json = dict[str, Any]
Samples = dict[str | None, dict[float, Any]]    # instance name, then seconds
Shown = dict[str, Any]                          # legend to value

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def dashboard(kind: str) -> Json:
    return dict(json.loads(run([sys.executable, ROOT / "config/grafana/generate.py", kind]).stdout))


def panels(model: Json) -> dict[str, Json]:
    """A dashboard's panels, by "ROW: TITLE"."""
    found, row = {}, ""
    for item in model["panels"]:
        if item["type"] == "row":
            row = item["title"]
        else:
            found[f"{row}: {item['title']}"] = item
    return found


def plotted(target: Json, semantics: str, units: str, samples: Samples) -> Shown:
    """Each instance's last value, or for a counter its rate over all the samples."""
    shown = {}
    for instance, values in samples.items():
        first, last = min(values), max(values)
        value = values[last]
        if semantics == "counter" and target["options"]["rateConversion"]:
            value = (value - values[first]) / (last - first)
            if units == "nanosec" and target["options"]["timeUtilizationConversion"]:
                value /= 1e9
        legend = target["legendFormat"]
        if target["format"] == "metrics_table":
            legend = "$instance " + legend
        shown[legend.replace("$instance", instance or "$instance")] = value
    return shown


def transformed(panel: Json, shown: Shown) -> Shown:
    for step in panel["transformations"]:
        options = step["options"]
        if step["id"] == "calculateField":
            binary = options["binary"]
            shown[options["alias"]] = OPERATORS[binary["operator"]](
                shown[binary["left"]], shown[binary["right"]])
        elif step["id"] == "filterFieldsByName":
            for name in options["exclude"]["names"]:
                del shown[name]
        else:
            assert step["id"] == "joinByField"
    return shown


class Source:
    """A dashboard with its data source."""

    kind: str

    def __init__(self, proxy: Proxy, **variables: str) -> None:
        self.proxy = proxy
        self.variables = variables
        self.model = dashboard(self.kind)
        self.panels = panels(self.model)

    def choices(self, variable: str) -> list[str]:
        """What the variable's menu offers."""
        definition, = [item for item in self.model["templating"]["list"]
                       if item["name"] == variable]
        pattern = definition["regex"].strip("/") or "(.*)"
        return sorted(match[1] for text in self.find(definition["query"])
                      if (match := re.search(pattern, text)))

    def show(self, title: str) -> Shown:
        panel = self.panels[title]
        shown: Shown = {}
        for target in panel["targets"]:
            shown |= plotted(target, *self.query(self.expression(target)))
        return transformed(panel, shown)

    def expression(self, target: Json) -> str:
        return Template(target["expr"]).substitute(self.variables)

    def find(self, query: str) -> list[str]:
        raise NotImplementedError

    def query(self, expression: str) -> tuple[str, str, Samples]:
        """The semantics, units and samples of one target."""
        raise NotImplementedError


class Live(Source):
    """Call poll() twice, some time apart, and then show()."""

    kind = "live"

    def __init__(self, proxy: Proxy, **variables: str) -> None:
        super().__init__(proxy, **variables)
        self.context = proxy.get("/pmapi/context", hostspec=proxy.stack.host,
                                 polltimeout=300)["context"]
        expressions = {self.expression(target) for panel in self.panels.values()
                       for target in panel["targets"]}
        self.names = {expression: self._register(expression) for expression in expressions}
        wanted = ",".join(filter(None, self.names.values()))
        self.metrics = {metric["name"]: metric
                        for metric in self._get("metric", names=wanted)["metrics"]
                        if "pmid" in metric}
        self.polls: list[tuple[float, Json]] = []     # seconds, and the reply

    def poll(self) -> None:
        """Times the fetch itself, since pmproxy prints 43.0616 s as 43.616 in its reply."""
        fetches = []
        for _ in range(3):
            start = time.monotonic()
            reply = self._get("fetch", names=",".join(self.metrics))
            fetches.append((time.monotonic() - start, start, reply))
        # The quickest leaves the least doubt about when the counters were read.
        duration, start, reply = min(fetches, key=operator.itemgetter(0))
        self.polls.append((start + duration / 2, reply))

    def find(self, query: str) -> list[str]:
        return [item["value"] for item in self._get("fetch", names=query)["values"][0]["instances"]]

    def query(self, expression: str) -> tuple[str, str, Samples]:
        name = self.names[expression]
        if name not in self.metrics:
            raise ProxyError(f"no metric for {expression}")
        metric = self.metrics[name]
        instances = {} if "indom" not in metric else {
            item["instance"]: item["name"] for item in self._get("indom", name=name)["instances"]}
        samples: Samples = defaultdict(dict)
        for seconds, reply in self.polls:
            for values in reply["values"]:
                for item in values["instances"] if values["name"] == name else []:
                    samples[instances.get(item["instance"])][seconds] = item["value"]
        return metric["sem"], metric["units"], samples

    def _register(self, expression: str) -> str:
        if re.fullmatch(r"[a-zA-Z]\w*(\.[a-zA-Z]\w+)*", expression):
            return expression
        name = "derived_" + hashlib.md5(expression.encode()).hexdigest()
        try:
            self._get("derive", name=name, expr=expression)
        except ProxyError:
            return ""       # the plugin marks that panel and goes on with the rest
        return name

    def _get(self, call: str, **query: str) -> Any:
        return self.proxy.get(f"/pmapi/{call}", context=self.context, **query)


class History(Source):
    kind = "history"

    def find(self, query: str) -> list[str]:
        function, argument = query.rstrip(")").split("(")
        if function == "metrics":
            return list(self.proxy.get("/series/metrics", match=argument))
        assert function == "label_values"
        return list(self.proxy.get("/series/labels", names=argument)[argument])

    def query(self, expression: str) -> tuple[str, str, Samples]:
        series = ",".join(self.proxy.get("/series/query", expr=expression))
        if not series:
            raise ProxyError(f"no series for {expression}")
        desc, = self.proxy.get("/series/descs", series=series)
        instances = {} if desc["indom"] == "none" else {
            item["instance"]: item["name"]
            for item in self.proxy.get("/series/instances", series=series)}
        now = int(time.time())
        samples: Samples = defaultdict(dict)
        for item in self.proxy.get("/series/values", series=series, start=now - 3600,
                                   finish=now + 60, interval=1):
            samples[instances.get(item.get("instance"))][item["timestamp"] / 1000] = float(
                item["value"])
        return desc["semantics"], desc["units"], samples


def record_dashboards(stack: Stack, seconds: int, **variables: str) -> tuple[Live, History]:
    """Feeds both dashboards for some seconds. pmlogger records what the pmlogconf groups list."""
    logged = [line.strip() for group in (ROOT / "config/pmlogconf").iterdir()
              for line in group.read_text().splitlines() if line.startswith("\t")]
    proxy = Proxy(stack, history=True)
    logger = Logger(stack, logged, interval="1 sec")
    live = Live(proxy, **variables)
    logger.wait_for("perfevent.active", 1)
    live.poll()
    time.sleep(seconds)
    logger.wait_for("perfevent.active", 1)
    live.poll()
    logger.stop()
    proxy.load(logger.archive)
    history = History(proxy, **variables)
    history.variables["host"], = history.choices("host")
    return live, history
