# SPDX-License-Identifier: GPL-2.0-or-later
"""Clients that take turns at an agent, and what their fetches cost it."""

import random
import subprocess
import tempfile
from contextlib import contextmanager
from typing import Callable, Iterator, NamedTuple, Sequence

from bench.measure import TOOLS, interleave, medians
from harness import programs
from harness.host import cpu_ns, read_calls
from harness.stack import Stack
from harness.wait import wait_until

# libpcp reads a PDU's header and its body apart.
_READS_PER_PDU = 2
# As in client.c.
_REQUEST_MAX = 16000


class Cost(NamedTuple):
    """CPU and reads are per fetch. The rest are for one turn of all clients but pmlogger."""
    cpu_us: float
    latency_us: float
    longest_us: float
    reads: float
    values: float


class Request(NamedTuple):
    names: list[str]
    values: int


def shuffled(names: Sequence[str]) -> list[str]:
    """For a client in pmlogger's place, which asks in the order of a hash table.

    What is too much for one request must be logged as several groups, each of whole subtrees.
    """
    groups = [names[first:first + _REQUEST_MAX] for first in range(0, len(names), _REQUEST_MAX)]
    return [name for group in groups for name in random.Random(0).sample(group, len(group))]


class Clients:
    """One for each list of names. They stay connected, so that connecting is in no figure."""

    def __init__(self, stack: Stack, *requests: Sequence[str], instance: str | None = None,
                 relay: bool = False) -> None:
        self.stack = stack
        self.pid = stack.agent_pid
        self.relay_socket = stack.root / "run/relay.socket"
        self.turns = 0
        self._count = len(requests) + relay
        self._values: int | None = None
        files = []
        for names in requests:
            with tempfile.NamedTemporaryFile("w", dir=stack.root, delete=False) as file:
                file.writelines(f"{name}\n" for name in names)
            files.append(file.name)
        self._process = stack.spawn(
            [TOOLS / "client", *(["-i", instance] if instance else []),
             *(["-r", self.relay_socket] if relay else []), stack.socket, *files],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._answer()

    def expect(self, values: int) -> "Clients":
        """Waits for so many values in a turn. From then on, any other number is an error."""
        wait_until(lambda: self.fetch(1).values == values, f"{values} values in a turn")
        self._values = values
        return self

    def fetch(self, turns: int, period_us: int = 0) -> Cost:
        cost = self._ask(f"fetch {turns} {period_us}", turns * self._count)
        assert self._values in (None, cost.values), f"{cost.values} values, not {self._values}"
        self.turns += turns
        # pmcd sends a profile ahead of a fetch whenever the client has changed.
        pdus = 2 if self._count > 1 else 1
        return cost._replace(reads=cost.reads - pdus * _READS_PER_PDU)

    def describe(self, count: int) -> Cost:
        return self._ask(f"describe {count} 0", count)

    def close(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()

    def _answer(self) -> list[str]:
        assert self._process.stdout
        words: list[str] = self._process.stdout.readline().split()
        assert words, f"the client ended\n{self.stack.log}"
        return words

    def _ask(self, command: str, requests: int) -> Cost:
        cpu, reads = cpu_ns(self.pid), read_calls(self.pid)
        print(command, file=self._process.stdin, flush=True)
        latency, longest, values = map(int, self._answer())
        return Cost((cpu_ns(self.pid) - cpu) / requests / 1e3, latency / 1e3, longest / 1e3,
                    (read_calls(self.pid) - reads) / requests, values)


@contextmanager
def with_pmlogger(stack: Stack, logged: Request, second: Request) -> Iterator[Clients]:
    """pmlogger and a second client in turn. In the end, the archive must hold every value."""
    Clients(stack, second.names).expect(second.values).close()
    clients = Clients(stack, second.names, relay=True)
    archive = stack.root / "log/pmlogger/archive"
    config, log = archive.with_suffix(".config"), archive.with_suffix(".log")
    # The interval is so short that pmlogger always has a request waiting for its turn.
    config.write_text("\n".join(["log mandatory on 1 msec {", *logged.names, "}", ""]))
    logger = stack.spawn(
        ["pmlogger", "-h", f"unix:{clients.relay_socket}", "-c", config, "-l", log, archive],
        env=stack.env | {"PMCD_REQUEST_TIMEOUT": "3600"})

    def logged_values(check: bool) -> list[int]:
        lines = stack.run(TOOLS / "count_values", archive, check=check).stdout.split()
        return list(map(int, lines))

    def is_sampling() -> bool:
        clients.fetch(10)
        return len(logged_values(check=False)) > 1

    try:
        # pmlogger begins with fetches of pmcd's own metrics, and with the metadata.
        clients.expect(second.values)
        wait_until(is_sampling, "pmlogger's first samples")
        clients.turns = 0
        yield clients
    finally:
        clients.close()
        programs.stop(logger)
    samples = logged_values(check=True)
    assert len(samples) > clients.turns and set(samples) == {logged.values}, (
        f"pmlogger had {clients.turns} turns at {logged.values} values, and logged "
        f"{len(samples)} samples of {set(samples)}\n{log.read_text()}")


def median_costs(rounds: int, trials: Sequence[Callable[[], Cost]]) -> list[Cost]:
    return [Cost(*medians(costs)) for costs in interleave(rounds, trials)]
