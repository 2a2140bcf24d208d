# SPDX-License-Identifier: GPL-2.0-or-later
"""What the counters count in some samples, as the machine does a scenario's work."""

from typing import Callable

import numpy as np

from incidents.archive_format import Array
from incidents.scenario import Scenario, Workload

NOMINAL_HZ, SLOTS, LINE_BYTES = 2.4e9, 6, 64
FULL = 0.98               # the most of a socket's time that work can take

Counts = dict[str, Array]


class Hardware:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self.machine = scenario, scenario.machine
        self.random = np.random.default_rng([scenario.options.seed, 1])
        # On a full machine turbo fades, and threads share their cores.
        self.turbo_loss, self.sharing = self.random.uniform(0, 0.08), self.random.uniform(0, 0.1)
        self.cpu_bias = self.random.normal(0, 0.7, self.machine.cpus)

    def by_workload(self, samples: range, workloads: list[Workload]) -> Counts:
        """The increases in each sample and workload."""
        def gather(series: Callable[[Workload], Array], elsewhere: float) -> Array:
            table = np.full((len(samples), len(workloads)), float(elsewhere))
            for column, each in enumerate(workloads):
                part = series(each)[max(samples.start - each.first, 0):samples.stop - each.first]
                table[max(each.first - samples.start, 0):, column][:len(part)] = part
            return table

        ipc, mpki, sensitivity = np.array([(w.ipc, w.mpki, w.sensitivity) for w in workloads]).T
        sockets = np.array([each.sockets for each in workloads])
        demand = gather(lambda each: each.demand, 0)
        load = np.minimum(demand.sum(axis=1, keepdims=True) / self.machine.cpus, 1)
        pressure = self.scenario.pressure[samples] @ sockets.T * sensitivity
        slowdown = gather(lambda each: each.cpi_factor, 1) * (1 + pressure)
        slowdown *= 1 + self.sharing * load
        speed = self.scenario.frequency[samples, None] * (1 - self.turbo_loss * load)
        speed *= self.random.normal(1, 0.004, speed.shape)
        cpus = demand * slowdown / speed
        excess = cpus @ sockets * self.machine.sockets / self.machine.cpus / FULL
        cpus /= np.maximum((excess[:, None, :] * (sockets > 0)).max(axis=2), 1)
        seconds = cpus * self.scenario.options.interval
        cycles = seconds * speed * 1.25 * NOMINAL_HZ
        instructions = cycles * ipc / slowdown
        misses = instructions * mpki / 1000 * gather(lambda each: each.mpki_factor, 1)
        misses *= 1 + 1.5 * pressure
        return {"cpu_clock": seconds * 1e9, "cycles": cycles, "instructions": instructions,
                "llc_misses": misses, "page_faults": seconds * 3000,
                "memory_stalls": np.minimum(misses * 150 / np.maximum(cycles, 1), 0.9) * cycles}

    def by_cpu(self, by_socket: Counts) -> Counts:
        """The scheduler spreads a socket's work unevenly, though never beyond a CPU's time."""
        interval, count = self.scenario.options.interval, len(by_socket["cycles"])
        shape = (count, self.machine.sockets, self.machine.cpus // self.machine.sockets)
        busy = by_socket["cpu_clock"][:, :, None] / 1e9 / interval / shape[2]
        leaning = np.tanh(self.random.normal(self.cpu_bias, 0.5, (count, self.machine.cpus)))
        leaning = leaning.reshape(shape) - leaning.reshape(shape).mean(axis=2, keepdims=True)
        shares = (busy + 0.45 * np.minimum(busy, 1 - busy) * leaning) / busy / shape[2]
        own = {name: (values[:, :, None] * shares).reshape(count, -1)
               for name, values in by_socket.items()}
        seconds, instructions = own["cpu_clock"] / 1e9, own["instructions"]
        elapsed = np.full(seconds.shape, interval * NOMINAL_HZ)
        return own | _topdown(own) | {
            "actual_cycles": own["cycles"], "nominal_cycles": seconds * NOMINAL_HZ,
            "elapsed_cycles": elapsed, "branches": 0.19 * instructions,
            "misses": 0.003 * instructions, "context_switches": 4000 * seconds + 90 * interval,
            "migrations": 150 * seconds, "major_faults": self.random.poisson(0.2 * seconds)}

    def uncore(self, by_socket: Counts) -> Counts:
        """By socket. Prefetches add to the reads, and devices to the writes."""
        interval, cpus = self.scenario.options.interval, self.machine.cpus / self.machine.sockets
        noise = self.random.normal(1, 0.015, (3, *by_socket["cycles"].shape))
        read = by_socket["llc_misses"] * LINE_BYTES * 1.6 * noise[0]
        write = (0.35 * read + 4e6 * cpus * interval) * noise[1]
        active = by_socket["cycles"] / NOMINAL_HZ
        active *= (by_socket["cycles"] / by_socket["cpu_clock"] * 1e9 / NOMINAL_HZ) ** 1.2
        return {"read": read, "write": write, "traffic": read + write,
                "package": ((20 + 1.2 * cpus) * interval + 2 * active) * noise[2],
                "dram": 6 * interval + 0.4e-9 * (read + write)}


def _topdown(counts: Counts) -> Counts:
    slots, instructions = SLOTS * counts["cycles"], counts["instructions"]
    retiring, bad = 1.1 * instructions, 0.25 * instructions
    stalled = slots - retiring - bad
    memory = stalled * (0.2 + 0.6 * counts["memory_stalls"] / counts["cycles"])
    frontend = np.minimum(0.7 * instructions, 0.6 * (stalled - memory))
    return {"slots": slots, "level2_slots": slots, "issued_slots": retiring + bad,
            "retiring": retiring, "bad_speculation": bad, "frontend_bound": frontend,
            "backend_bound": stalled - frontend, "memory_bound": memory,
            "core_bound": stalled - frontend - memory,
            "heavy_operations": 0.12 * retiring, "light_operations": 0.88 * retiring,
            "branch_mispredicts": 0.9 * bad, "machine_clears": 0.1 * bad,
            "fetch_latency": 0.6 * frontend, "fetch_bandwidth": 0.4 * frontend}
