# SPDX-License-Identifier: GPL-2.0-or-later
"""The true rates of the module's events, in counts a second (module/rate.c)."""

from typing import Iterable

from lab.hardware import CPUS

# By instance name; None for a metric without instances.
Rates = dict[str | None, float]

CYCLES, INSTRUCTIONS, REF_CYCLES, BRANCHES, BRANCH_MISSES = 0x3c, 0xc0, 0x300, 0xc4, 0xc5
CACHE_REFERENCES, CACHE_MISSES, SLOTS = 0x4f2e, 0x412e, 0x400
TOPDOWN = {name: 0x8000 + (n << 8) for n, name in enumerate(
    "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split())}
CAS_READ, CAS_WRITE = 0xcf05, 0xf005
PACKAGE_ENERGY, MEMORY_ENERGY = 25000, 4000
SOCKET_CPUS = (0, len(CPUS) // 2)

_CHOSEN = {CYCLES: 100, INSTRUCTIONS: 150, 0x100: 150, REF_CYCLES: 80, 0x13c: 80, BRANCHES: 30,
           BRANCH_MISSES: 3, CACHE_REFERENCES: 8, CACHE_MISSES: 2, SLOTS: 600,
           **dict(zip(TOPDOWN.values(), [240, 60, 120, 180, 30, 45, 75, 108]))}


def weight(config: int, config1: int = 0) -> int:
    return 10 + (config + config1) * 37 % 83


def rate(event_weight: int, place: int = 0) -> float:
    return event_weight * (16 + place) * 1e6


def core(config: int, cpus: Iterable[int] = CPUS, config1: int = 0, share: float = 1) -> Rates:
    """Share is 0.75 for an event limited to user mode, 0.25 for the kernel."""
    chosen = _CHOSEN.get(config, weight(config, config1))
    return {f"cpu{cpu}": share * rate(chosen, cpu) for cpu in cpus}


def box_rate(event_weight: int, socket: int, box: int = 0) -> float:
    return rate(event_weight, 4 * socket + box)


def uncore(config: int, box: int) -> Rates:
    return {f"cpu{cpu}": box_rate(weight(config), socket, box)
            for socket, cpu in enumerate(SOCKET_CPUS)}


def iio_config(event: int, umask: int, ch_mask: int) -> int:
    return event | umask << 8 | ch_mask << 36 | 7 << 48


def hv_24x7(offset: int, index: int, domain: int = 1, lpar: int = 0) -> float:
    """Index is the chip, core or virtual CPU."""
    return rate(weight(domain | index << 16 | offset << 32, lpar))


def hv_gpci(request: int, index: int) -> float:
    return rate(weight(request | index << 32, 8 << 16 | 8 << 24))
