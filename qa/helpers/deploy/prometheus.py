# SPDX-License-Identifier: GPL-2.0-or-later
"""A Prometheus on loopback that runs the shipped config, and scrapes private stacks."""

import json
import math
import signal
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from typing import Any, NamedTuple
from urllib.parse import urlencode

from deploy.downloads import prometheus_program
from deploy.proxy import Proxy, ProxyError
from harness.programs import ROOT
from harness.stack import free_port
from harness.wait import DEADLINE_SECONDS, wait_until

CONFIG = ROOT / "config/prometheus/prometheus.yml"
RULES = ROOT / "config/prometheus/perfevent-rules.yml"
# Of a scrape, in seconds, however long its interval.
LONGEST_TIMEOUT = 10


class Sample(NamedTuple):
    labels: dict[str, str]
    value: float


class PrometheusError(Exception):
    pass


def _replaced(text: str, changes: dict[str, str]) -> str:
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def _scrape_seconds(proxy: Proxy, hostspec: str) -> float:
    start = time.monotonic()
    with suppress(ProxyError):
        proxy.text("/metrics", names="perfevent", hostspec=hostspec)
    return time.monotonic() - start


class Prometheus:
    """Scrapes each hostspec through the proxy, and is stopped with the proxy's stack.

    Only the targets, the intervals and the window of the recorded rates differ from what ships.
    The constants are the names and labels of series that are always 1.
    `renamed` replaces words in the rules and in queries.
    """

    def __init__(self, proxy: Proxy, hostspecs: dict[str, str],
                 constants: dict[str, dict[str, str]],
                 renamed: dict[str, str] | None = None) -> None:
        self._renamed = renamed or {}
        stack = proxy.stack
        self.port = free_port()
        self._home = home = stack.root / f"prometheus-{self.port}"
        home.mkdir()
        self.log_file = stack.root / f"log/{home.name}.log"
        # JSON is YAML too.
        self._targets = "\n      - ".join(json.dumps({
            "targets": [f"127.0.0.1:{proxy.port}"],
            "labels": {"instance": name, "__param_hostspec": hostspec}})
            for name, hostspec in hostspecs.items())
        # A scrape must end within its interval, so a busy machine gets a longer one.
        self._configure(
            math.ceil(2 * max(_scrape_seconds(proxy, each) for each in hostspecs.values())))
        (home / "constants.yml").write_text(json.dumps({"groups": [{
            "name": "constants", "rules": [
                {"record": name, "expr": "vector(1)", "labels": labels}
                for name, labels in constants.items()]}]}))
        with self.log_file.open("w") as log:
            self._process = stack.spawn(
                [prometheus_program("prometheus"), f"--config.file={home}/{CONFIG.name}",
                 f"--web.listen-address=127.0.0.1:{self.port}",
                 f"--storage.tsdb.path={home}/data"], stdout=log, stderr=log)
        wait_until(self._is_ready, "Prometheus to start")

    def get(self, endpoint: str, **query: Any) -> Any:
        """The data that /api/v1/ENDPOINT answers with."""
        for old, new in self._renamed.items() if "query" in query else ():
            query["query"] = query["query"].replace(old, new)
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE_SECONDS)) as server:
            server.request("GET", f"/api/v1/{endpoint}?{urlencode(query)}")
            reply = server.getresponse()
            body = reply.read().decode()
        if reply.status != 200:
            raise PrometheusError(f"{endpoint} {query}: {body}")
        return json.loads(body)["data"]

    def query(self, expression: str) -> list[Sample]:
        """The present value of each series of a PromQL expression."""
        return [Sample(series["metric"], float(series["value"][1]))
                for series in self.get("query", query=expression)["result"]]

    def keep_up(self) -> None:
        """Doubles the interval if a scrape has run out of time, as the machine has got busier."""
        if self._interval < LONGEST_TIMEOUT and any(
                "deadline exceeded" in target["lastError"]
                and target["scrapeInterval"] == f"{self._interval}s"
                for target in self.get("targets")["activeTargets"]):
            self._configure(min(2 * self._interval, LONGEST_TIMEOUT))
            self._process.send_signal(signal.SIGHUP)

    def _configure(self, interval: int) -> None:
        self._interval = interval
        self.rate_seconds = 2.5 * interval
        self.rate_window = f"{2500 * interval}ms"
        (self._home / CONFIG.name).write_text(_replaced(CONFIG.read_text(), {
            'targets: ["localhost:44322"]': self._targets,
            "scrape_interval: 30s": f"scrape_interval: {interval}s",
            "rule_files:": "global: {evaluation_interval: 1s}\nrule_files:\n  - constants.yml"}))
        (self._home / RULES.name).write_text(
            _replaced(RULES.read_text(), {
                "[5m]": f"[{self.rate_window}]", "offset 5m": f"offset {self.rate_window}",
                " 300\n": f" {self.rate_seconds}\n"} | self._renamed))

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, f"Prometheus ended\n{self.log_file.read_text()}"
        try:
            self.query("up")
        except (ConnectionError, PrometheusError):
            return False
        return True
