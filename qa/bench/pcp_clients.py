# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs PCP's own programs against a stack, and says what each process spent on them."""

import resource
import time
from contextlib import suppress
from math import nan
from typing import Any, Callable, NamedTuple

from bench.measure import medians
from deploy.grafana import HAS_GUARDS, Live
from deploy.proxy import Proxy, ProxyError
from harness import programs
from harness.host import cpu_ns
from harness.stack import Stack
from harness.wait import wait_until

ROUNDS = 3
SAMPLES, SAMPLE_SECONDS = 5, 0.2
# A client below root that comes sooner gets the values that the agent holds, which cost less.
GAP_SECONDS = 0.11


class Spent(NamedTuple):
    """In ms. All but the first are CPU time."""
    wall: float
    agent: float
    pmcd: float
    client: float

    def cpu(self) -> float:
        return self.agent + self.pmcd + self.client


class Meter:
    def __init__(self, stack: Stack, agent_pid: int | None = None) -> None:
        self.stack = stack
        self.agent_pid = agent_pid or stack.agent_pid
        self.proxy = Proxy(stack)

    def call(self, action: Callable[[], Any]) -> Spent:
        """The client is pmproxy, or a program that the action runs to its end."""
        def once() -> list[float]:
            time.sleep(GAP_SECONDS)
            before = self._clocks(self.proxy.process.pid)
            action()
            return self._since(before, self.proxy.process.pid)
        return Spent(*medians([once() for _ in range(ROUNDS)]))

    def run(self, *command: Any) -> Spent:
        return self.call(lambda: self.stack.run(*command))

    def scrape(self, names: str) -> Spent:
        return self.call(lambda: self.proxy.text("/metrics", names=names))

    def open_dashboard(self) -> Live:
        live = Live(self.proxy, "live" if HAS_GUARDS else "live-old-pcp",
                    event="software.page_faults")
        live.poll()
        for title in live.panels:
            # Before PCP 6.2.2, the panel of a metric that the host lacks is in error.
            with suppress(ProxyError):
                live.frames(title)
        return live

    def logger_start(self, config: str) -> Spent:
        """Until its first sample is in the archive."""
        return self.call(lambda: self.stack.run(*self._logger(config), "-s", 1))

    def logger_sample(self, config: str, between: Callable[[], None] = lambda: None) -> Spent:
        """pmlogger keeps its own time, so there is no wall time."""
        command = self._logger(config)
        logger = self.stack.spawn([*command, "-t", SAMPLE_SECONDS])
        volume = self.stack.root / f"{command[-1]}.0"

        def size() -> int:
            assert logger.poll() is None, "pmlogger has ended"
            return volume.stat().st_size if volume.exists() else 0

        def await_samples(count: int) -> None:
            for _ in range(count):
                between()
                written = size()
                wait_until(lambda: size() > written, "pmlogger's next sample")
                time.sleep(SAMPLE_SECONDS / 2)

        def fetches() -> int:
            client = self.stack.client
            kinds = [name for name in client.names("pmcd.pdu_in") if name.endswith("fetch")]
            return sum(values[None] for values in client.fetch_all(kinds).values())

        await_samples(3)
        first, before = fetches(), self._clocks(logger.pid)
        await_samples(SAMPLES)
        spent = self._since(before, logger.pid)
        samples = fetches() - first - 1
        programs.stop(logger)
        return Spent(*(each / samples for each in spent))._replace(wall=nan)

    def _logger(self, config: str) -> list[Any]:
        return ["pmlogger", "-h", self.stack.host, "-c", config, "-l", "log/pmlogger.log",
                f"archive{time.monotonic_ns()}"]

    def _clocks(self, server: int) -> list[float]:
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        return [time.monotonic() * 1e3, cpu_ns(self.agent_pid) / 1e6,
                cpu_ns(self.stack.pmcd.pid) / 1e6,
                cpu_ns(server) / 1e6 + (ended.ru_utime + ended.ru_stime) * 1e3]

    def _since(self, before: list[float], server: int) -> list[float]:
        return [now - then for now, then in zip(self._clocks(server), before)]
