# SPDX-License-Identifier: GPL-2.0-or-later
"""A pmlogger that records from a private stack."""

from harness import programs
from harness.client import Client, PcpError, Values
from harness.stack import Stack
from harness.wait import wait_until


class Logger:
    """Starts recording at once. The archive is self.archive, under the stack's root."""

    def __init__(self, stack: Stack, metrics: list[str], name: str = "archive",
                 interval: str = "50 msec", version: int | None = None,
                 host: str | None = None) -> None:
        self.archive = stack.root / "log/pmlogger" / name
        self.log_file = self.archive.with_suffix(".log")
        config = self.archive.with_suffix(".config")
        config.write_text(f"log mandatory on {interval} {{ {' '.join(metrics)} }}\n")
        self.process = stack.spawn(
            ["pmlogger", *(["-V", version] if version else []), "-h", host or stack.host,
             "-c", config, "-l", self.log_file, self.archive])

    def samples(self, metric: str) -> list[Values]:
        """The samples of a metric that have values, as far as they have been written."""
        try:
            return [values for values in Client(self.archive).records(metric) if values]
        except PcpError:
            if self.process.poll() is not None:
                raise
            return []

    def wait_for(self, metric: str, count: int = 3) -> None:
        """Waits until the archive holds count more samples of the metric than it does now."""
        def written() -> int:
            assert self.process.poll() is None, f"pmlogger ended\n{self.log_file.read_text()}"
            return len(self.samples(metric))
        wanted = written() + count
        wait_until(lambda: written() >= wanted, f"{wanted} samples of {metric}")

    def stop(self) -> None:
        programs.stop(self.process)
