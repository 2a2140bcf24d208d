# SPDX-License-Identifier: GPL-2.0-or-later
"""The true rates of the simulated events, in counts a second at a load of 100 (kernel/rate.c)."""

from typing import Iterable

from lab.hardware import CPUS, MACHINE

# By instance name; None for a metric without instances.
Rates = dict[str | None, float]

CYCLES, INSTRUCTIONS, REF_CYCLES, BRANCHES, BRANCH_MISSES = 0x3c, 0xc0, 0x300, 0xc4, 0xc5
CACHE_REFERENCES, CACHE_MISSES, SLOTS = 0x4f2e, 0x412e, 0x400
TOPDOWN = {name: 0x8000 + (n << 8) for n, name in enumerate(
    "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split())}
DROPPED, ICE_LAKE_DROPPED, ICE_LAKE_CLEARS = 0x10ad, 0x100d, 0x104010d
CAS_READ, CAS_WRITE = 0xcf05, 0xf005
AMD_CYCLES, AMD_BRANCHES, AMD_BRANCH_MISSES = 0x76, 0xc2, 0xc3
UMC_READ, UMC_WRITE = 0x10a, 0x20a
SOCKET_CPUS = (0, len(CPUS) // 2)

_INTEL = {CYCLES: 100, INSTRUCTIONS: 150, REF_CYCLES: 80, 0x13c: 80, BRANCHES: 30,
          BRANCH_MISSES: 3, CACHE_REFERENCES: 8, CACHE_MISSES: 2, SLOTS: 600,
          0x10e: 90, 0x2c2: 80, 0x19c: 40, 0x10d: 3, 0x1a4: 600, 0x2a4: 420,
          ICE_LAKE_DROPPED: 4, ICE_LAKE_CLEARS: 2,
          **dict(zip(TOPDOWN.values(), [240, 60, 120, 180, 30, 45, 75, 108]))}
_AMD = {AMD_CYCLES: 100, INSTRUCTIONS: 150, AMD_BRANCHES: 30, AMD_BRANCH_MISSES: 3,
        0x7aa: 300, 0xc1: 240, 0x1000001a0: 120, 0x100001ea0: 150, 0x1000060a0: 30}
_CHOSEN = _AMD if MACHINE in ("zen3", "zen4") else _INTEL
# The nearest that the hardware comes to those topdown shares, in 255ths of the slots.
_FRACTIONS = dict(zip(TOPDOWN, [102, 25, 51, 77, 13, 19, 32, 46]))
_ENERGY_SHARES = {"pkg": 1, "cores": 0.7, "ram": 0.16}


def weight(config: int, config1: int = 0) -> int:
    return 10 + (config + config1) * 37 % 83


def rate(event_weight: int, place: int = 0) -> float:
    return event_weight * (16 + place) * 1e6


def core(config: int, cpus: Iterable[int] = CPUS, config1: int = 0, share: float = 1) -> Rates:
    """Config1 is the offcore or latency register.

    Share is 0.75 for an event limited to user mode, 0.25 for the kernel.
    """
    chosen = _CHOSEN.get(config, weight(config, config1))
    return {f"cpu{cpu}": share * rate(chosen, cpu) for cpu in cpus}


def topdown(name: str, cpus: Iterable[int] = CPUS) -> Rates:
    """What a pseudo event can be read as. core(TOPDOWN[name]) is the truth behind it."""
    return core(SLOTS, cpus, share=_FRACTIONS[name] / 255)


def watts(domain: str, place: int, first: int = 93) -> float:
    """Place is the package, or on Intel the die. First is the watts parameter."""
    return first * _ENERGY_SHARES[domain] * (4 + place) / 4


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
    return rate(weight(request | index << 32))
