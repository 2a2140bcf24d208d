# SPDX-License-Identifier: GPL-2.0-or-later
"""A seeded host: its services and jobs, the work that each has to do, and what goes wrong when."""

import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from incidents.archive_format import Array
from incidents.template import Machine
from incidents.truth import BUSIER, DAY, HOUR, KINDS, MINUTE

MONDAY = 1793574000       # 2026-11-02 00:00 in the archives' zone
ROTATION = 10 * MINUTE    # when pmlogger_daily begins a day's archive
LINGER = 2 * MINUTE
DISRUPTIONS = {"restart": (0, 0), "pause": (5 * MINUTE, 40 * MINUTE), "gap": (10 * MINUTE, HOUR)}
SERVICES = ["postgresql", "nginx", "shop/web-0", "redis-server", "shop/checkout-7d9f8b6c5d-x2k4q",
            "search/indexer-1", "kafka", "memcached", "shop/web-1", "containerd", "rsyslog",
            "systemd-journald", "ssh", "chrony", "pmlogger", "pmcd", "dbus", "cron"]


class Options(NamedTuple):
    seed: int = 0
    days: float = 1
    interval: float = 60
    machine: Machine = Machine()
    cgroups: int = 30
    incidents: tuple[str, ...] = ()       # types from KINDS, or "any"
    disruptions: tuple[str, ...] = ()
    host: str = "db1"
    jobs_an_hour: float = 0               # short ones; 0 for 1 to 5


@dataclass(eq=False)
class Workload:
    """A cgroup with one main process. The arrays begin at the sample `first`."""
    path: str | None          # None for the kernel's own work
    name: str | None
    command: str
    pid: int
    born: float | None
    ended: float | None
    first: int
    demand: Array             # CPUs that its work takes at its usual speed
    ipc: float
    mpki: float
    cpi_factor: Array
    mpki_factor: Array
    sockets: Array            # its share on each
    sensitivity: float        # to a neighbour's pressure on the cache and memory
    totals: dict[str, float] = field(default_factory=dict)


class Scenario:
    def __init__(self, options: Options) -> None:
        self.options, self.machine = options, options.machine
        self.random = random = np.random.default_rng(options.seed)
        start = MONDAY + random.integers(7) * DAY + ROTATION + random.uniform(1, 20)
        count = round(options.days * DAY / options.interval)
        self.times = start + options.interval * np.arange(count) + random.uniform(0, 0.004, count)
        self.times = self.times.round(6)
        self.frequency = np.ones(count)
        self.pressure = np.zeros((count, self.machine.sockets))
        self.workloads: list[Workload] = []
        self.taken: list[tuple[float, float]] = []
        self._add_services()
        self._add_short_jobs()
        self.cron = self._add_cron()
        self.incidents = sorted((self._add_incident(kind) for kind in options.incidents),
                                key=lambda incident: float(incident["start"]))
        self.disruptions = {kind: self._free_period(random.uniform(*DISRUPTIONS[kind]))
                            for kind in options.disruptions}

    def truth(self) -> dict[str, Any]:
        return {"seed": self.options.seed, "machine": self.machine._asdict(),
                "interval": self.options.interval, "start": self.times[0], "end": self.times[-1],
                "incidents": self.incidents, "cron": self.cron, "disruptions": self.disruptions}

    def share(self, start: float, end: float) -> Array:
        """How much of each sample's interval lies in the period."""
        interval = self.options.interval
        inside = np.minimum(self.times, end) - np.maximum(self.times - interval, start)
        return np.array(np.clip(inside / interval, 0, 1))

    def _between(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale."""
        return float(np.exp(self.random.uniform(np.log(low), np.log(high))))

    def _drift(self, count: int, seconds: float) -> Array:
        """Noise of variance 1, whose correlation falls by e in so many seconds."""
        steps = seconds / self.options.interval
        kernel = np.exp(-np.arange(min(count, 4 * steps + 1)) / steps)
        white = self.random.standard_normal(count + len(kernel) - 1)
        return np.array(np.convolve(white, kernel / np.linalg.norm(kernel), "valid"))

    def _noise(self, count: int, slow: float, fast: float | Array) -> Array:
        """A factor near 1. Its fast part has heavy tails, and averages out in a long interval."""
        tails = np.clip(self.random.standard_t(4, count) / np.sqrt(2), -5, 5)
        averaging = min((MINUTE / self.options.interval) ** 0.25, 1.5)
        return np.array(np.exp(slow * self._drift(count, 20 * MINUTE) + fast * averaging * tails))

    def _add(self, name: str, demand: Array, born: float | None = None,
             ended: float | None = None) -> Workload:
        """The name's form tells a pod, a Slurm job and a service apart."""
        random = self.random
        path, known_as, command = f"/system.slice/{name}.service", None, name
        if "/" in name:
            uid = str(uuid.UUID(bytes=random.bytes(16), version=4)).replace("-", "_")
            path = f"/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid}.slice"
            known_as, command = name, name.split("/")[1].split("-")[0]
        elif name.startswith("job "):
            path = f"/system.slice/slurmstepd.scope/job_{name.split()[1]}"
            known_as, command = name, "python3"
        first = int(np.searchsorted(self.times, born or 0))
        last = int(np.searchsorted(self.times, (ended or np.inf) + LINGER))
        demand = demand[first:last + 1].copy()
        # A service that is nearly idle varies more, and runs on cold caches.
        idle = 1 / np.sqrt(1 + demand / 0.1)
        count, sockets = len(demand), self.machine.sockets
        mpki = self._between(0.3, 5)
        workload = Workload(
            path, known_as, command[:15], 1000 + 7 * len(self.workloads), born, ended, first,
            demand * self._noise(count, 0.06, 0.03 + 0.15 * idle),
            self._between(1.4, 3) / (1 + mpki / 8), mpki,
            self._noise(count, 0.02, 0.01 + 0.05 * idle) * (1 + 0.25 * idle),
            self._noise(count, 0.04, 0.03 + 0.08 * idle) * (1 + 0.5 * idle),
            np.full(sockets, 1 / sockets), random.uniform(0.6, 1.4))
        self.workloads.append(workload)
        return workload

    def _traffic(self) -> Array:
        """The daily cycle, which peaks near 1."""
        random, count = self.random, len(self.times)
        days, seconds = np.divmod(self.times - MONDAY, DAY)
        depth, trough = random.uniform(0.2, 0.8), random.uniform(3, 5) * HOUR
        angle = 2 * np.pi * (seconds - trough) / DAY
        daytime = np.sin(angle / 2) ** 2 * (1 + random.uniform(0, 0.2) * np.cos(3 * angle))
        is_weekend = (days - (seconds < trough)) % 7 >= 5
        daytime *= np.where(is_weekend, random.uniform(0.4, 0.8), 1)
        drift = 0.05 * self._drift(count, 6 * HOUR) + 0.03 * self._drift(count, 10 * MINUTE)
        return np.array((1 - depth + depth * daytime) * np.exp(drift))

    def _add_services(self) -> None:
        random, count, sockets = self.random, self.options.cgroups, self.machine.sockets
        names = [*random.permutation(SERVICES[:6]), *SERVICES[6:]]
        names += [f"tenant{n % 40}/api-{n}" if n % 2 else f"worker@{n}" for n in range(count)]
        weights = 1 / np.arange(1, count + 1) ** random.uniform(1.2, 1.8)
        weights *= random.uniform(0.25, 0.5) * self.machine.cpus / weights.sum()
        traffic = self._traffic()
        for rank, (name, weight) in enumerate(zip(names, weights)):
            follows = random.uniform(0.7, 1) if rank < 3 else random.random()
            service = self._add(str(name), weight * (follows * traffic + (1 - follows) * 0.7))
            if rank >= 2 and random.random() < 0.3:
                service.sockets = np.eye(sockets)[random.integers(sockets)]
        self.services = self.workloads[:]
        self._add("kworker", 0.01 * self.machine.cpus * (0.5 + traffic)).path = None

    def _add_job(self, name: str, start: float, end: float, cpus: float) -> Workload:
        return self._add(name, cpus * self.share(start, end), start, end)

    def _add_short_jobs(self) -> None:
        random = self.random
        rate = self.options.jobs_an_hour or random.uniform(1, 5)
        count = random.poisson(rate * self.options.days * DAY / HOUR)
        for start in np.sort(random.uniform(self.times[0], self.times[-1], count)):
            cpus = self._between(0.002, 0.06) * self.machine.cpus
            self._add_job(f"run-r{random.bytes(16).hex()}", start,
                          start + self._between(10, 4 * MINUTE), cpus).command = "sh"

    def _add_cron(self) -> list[dict[str, Any]]:
        random, runs = self.random, []
        at, length = random.integers(2, 10) * HOUR / 2, random.uniform(10, 45) * MINUTE
        cpus, ipc = random.uniform(0.1, 0.3) * self.machine.cpus, random.uniform(0.7, 2.4)
        for day in np.unique((self.times - MONDAY) // DAY):
            start = MONDAY + day * DAY + at + random.uniform(0, MINUTE)
            end = start + length * random.uniform(0.85, 1.15)
            if self.times[0] < start < self.times[-1]:
                job = self._add_job("backup", start, end, cpus * random.uniform(0.9, 1.1))
                job.ipc, job.mpki = ipc, 2
                runs.append({"start": start, "end": end, "culprit": job.path})
                self.taken.append((start, end))
        return runs

    def _free_period(self, length: float, to_the_end: bool = False) -> tuple[float, float]:
        """One that is well apart from the others."""
        margin = max(30 * MINUTE, 5 * self.options.interval)
        for _ in range(1000):
            start = self.random.uniform(self.times[0] + margin, self.times[-1] - margin - length)
            if to_the_end:
                start = self.times[-1] - length
            if all(start > end + margin or start + length + margin < begin
                   for begin, end in self.taken):
                self.taken.append((start, start + length))
                return start, start + length
            to_the_end = False
        raise ValueError("the incidents do not fit: ask for fewer, or for more days")

    def _types(self) -> list[str]:
        if self.machine.model == "vm":
            return [kind for kind in KINDS if KINDS[kind] == BUSIER]
        return [kind for kind in KINDS if kind != "socket" or self.machine.sockets > 1]

    def _add_incident(self, kind: str) -> dict[str, Any]:
        random = self.random
        if kind == "any":
            kind = str(random.choice(self._types()))
        longest = min(30 * MINUTE if kind == "job" else 4 * HOUR, self.options.days * DAY / 6)
        length = max(self._between(3 * MINUTE, longest), 3 * self.options.interval)
        start, end = self._free_period(length, kind == "regression" and random.random() < 0.3)
        size, culprit = getattr(self, f"_{kind}")(start, end)
        culprits = [culprit.path, f"{culprit.pid:06} {culprit.command}"] if culprit else []
        return {"type": kind, "start": start, "end": end, "size": size, "kinds": KINDS[kind],
                "culprits": culprits}

    # Each of these stages a type of incident, and gives its size in words and its culprit.

    def _some_service(self, first: int, last: int) -> Workload:
        return self.services[self.random.integers(first, last + 1) % len(self.services)]

    def _hog(self, start: float, end: float) -> tuple[str, Workload]:
        """A service that is usually small runs flat out."""
        service, share = self._some_service(3, 15), self.random.uniform(0.2, 0.45)
        inside = self.share(start, end)
        service.demand += share * self.machine.cpus * inside * self._noise(len(inside), 0.02, 0.02)
        service.cpi_factor = np.where(inside > 0, self._noise(len(inside), 0.02, 0.01),
                                      service.cpi_factor)
        service.sockets = np.full(self.machine.sockets, 1 / self.machine.sockets)
        return f"{share:.0%} of the CPUs", service

    def _job(self, start: float, end: float) -> tuple[str, Workload]:
        share = self.random.uniform(0.2, 0.45)
        name, cpus = f"job {4000 + len(self.workloads)} alice", share * self.machine.cpus
        return f"{share:.0%} of the CPUs", self._add_job(name, start, end, cpus)

    def _surge(self, start: float, end: float) -> tuple[str, Workload]:
        """One of the three main services takes most of it, and passes some on to the others."""
        share, inside = self.random.uniform(0.2, 0.4), self.share(start, end)
        extra = share * self.machine.cpus * inside * self._noise(len(inside), 0.05, 0.04)
        services = [self.services[rank] for rank in self.random.permutation(len(self.services[:3]))]
        for service, part in zip(services, (0.6, 0.25, 0.15)):
            service.demand += part * extra
            service.sockets = np.full(self.machine.sockets, 1 / self.machine.sockets)
        return f"{share:.0%} of the CPUs", services[0]

    def _streamer(self, start: float, end: float, sockets: Array) -> Workload:
        """A new pod that streams through memory."""
        cpus = self.random.uniform(0.05, 0.12) * self.machine.cpus
        pod = self._add_job(f"analytics/etl-{self.random.bytes(3).hex()}", start, end, cpus)
        pod.ipc, pod.mpki = self.random.uniform(0.4, 0.9), self.random.uniform(25, 60)
        pod.sockets, pod.sensitivity = sockets, 0
        return pod

    def _neighbour(self, start: float, end: float) -> tuple[str, Workload]:
        slowdown, inside = self.random.uniform(0.25, 0.8), self.share(start, end)
        self.pressure += (slowdown * inside * self._noise(len(inside), 0.08, 0.05))[:, None]
        everywhere = np.full(self.machine.sockets, 1 / self.machine.sockets)
        return f"others' CPI up {slowdown:.0%}", self._streamer(start, end, everywhere)

    def _socket(self, start: float, end: float) -> tuple[str, Workload]:
        slowdown, inside = self.random.uniform(0.5, 1.2), self.share(start, end)
        socket = self.random.integers(self.machine.sockets)
        self.pressure[:, socket] += slowdown * inside * self._noise(len(inside), 0.08, 0.05)
        return (f"CPI on socket {socket} up {slowdown:.0%}",
                self._streamer(start, end, np.eye(self.machine.sockets)[socket]))

    def _regression(self, start: float, end: float) -> tuple[str, Workload]:
        """After a deployment, one of the two main services needs more cycles for the same work."""
        service, slowdown = self._some_service(0, 1), self.random.uniform(0.4, 1.2)
        inside = self.share(start, end)
        service.cpi_factor *= 1 + slowdown * inside
        service.mpki_factor *= 1 + self.random.choice([0, 2]) * slowdown * inside
        return f"its CPI up {slowdown:.0%}", service

    def _throttle(self, start: float, end: float) -> tuple[str, None]:
        loss, inside = self.random.uniform(0.2, 0.45), self.share(start, end)
        self.frequency *= 1 - loss * inside * self._noise(len(inside), 0.05, 0.05)
        return f"frequency down {loss:.0%}", None
