# SPDX-License-Identifier: GPL-2.0-or-later
"""A Prometheus on loopback that scrapes a private stack through its pmproxy."""

import json
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple, Sequence
from urllib.parse import urlencode

from deploy.proxy import Proxy
from harness.stack import free_port
from harness.wait import DEADLINE_SECONDS, wait_until

JOB = "pcp"


class Sample(NamedTuple):
    labels: dict[str, str]
    value: float


class PrometheusError(Exception):
    pass


class Prometheus:
    """Returns after the first scrape, which must succeed. It is stopped with the stack."""

    def __init__(self, proxy: Proxy, names: str = "perfevent", interval: str = "1s",
                 rule_files: Sequence[Path] = ()) -> None:
        stack = proxy.stack
        self.port = free_port()
        self.log_file = stack.root / "log/prometheus.log"
        # JSON is YAML too.
        (stack.root / "etc/prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(file) for file in rule_files],
            "scrape_configs": [{
                "job_name": JOB, "params": {"names": [names], "hostspec": [stack.host]},
                "static_configs": [{"targets": [f"127.0.0.1:{proxy.port}"]}]}]}))
        with self.log_file.open("w") as log:
            self._process = stack.spawn(
                ["prometheus", "--config.file=etc/prometheus.yml",
                 f"--web.listen-address=127.0.0.1:{self.port}",
                 "--storage.tsdb.path=tmp/prometheus"], stdout=log, stderr=log)
        wait_until(self._has_scraped, "Prometheus's first scrape")

    def get(self, endpoint: str, **query: Any) -> Any:
        """The data that /api/v1/ENDPOINT answers with."""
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

    def _has_scraped(self) -> bool:
        assert self._process.poll() is None, f"Prometheus ended\n{self.log_file.read_text()}"
        try:
            targets = self.get("targets")["activeTargets"]
        except (ConnectionError, PrometheusError):
            return False
        for target in targets:
            # On a busy machine a scrape can outlast a short interval, and the next one will do.
            error = target["lastError"]
            assert not error or "deadline exceeded" in error, error
        return any(target["health"] == "up" for target in targets)
