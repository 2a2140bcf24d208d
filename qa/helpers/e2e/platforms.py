# SPDX-License-Identifier: GPL-2.0-or-later
"""What each platform's events count, and what its bundles must make of that.

The encodings are written out from the vendors' event lists, not read from the bundles.
"""

from dataclasses import dataclass
from typing import Iterable

import pytest

from e2e.scripted import Counts
from harness.client import Values

SOFTWARE, CACHE, RAW, MSR, RAPL = 1, 3, 4, 8, 9
DTLB_LOAD_MISS, DTLB_STORE_MISS, ITLB_MISS = 0x10003, 0x10103, 0x10004
JOULE = 1 << 32
# UNC_IIO_DATA_REQ_BY_CPU.MEM_READ and UNC_IIO_DATA_REQ_OF_CPU.CMPD.
IIO_READ_BY_CPU, IIO_COMPLETIONS = 0x4c0, 0x8083

# By instance name: how many times an event's listed count the instance has.
Weights = dict[str, int]
# By BUNDLE.OUTPUT and instance name.
Outputs = dict[str, dict[str, float]]


@dataclass(frozen=True)
class Facts:
    counts: Counts
    outputs: Outputs

    def __add__(self, other: "Facts") -> "Facts":
        return Facts(self.counts | other.counts,
                     {name: self.outputs.get(name, {}) | other.outputs.get(name, {})
                      for name in self.outputs | other.outputs})

    @property
    def bundles(self) -> list[str]:
        return sorted({name.split(".")[0] for name in self.outputs})

    def only(self, *bundles: str) -> "Facts":
        return Facts(self.counts, {name: values for name, values in self.outputs.items()
                                   if name.split(".")[0] in bundles})

    def without(self, *outputs: str) -> "Facts":
        return Facts(self.counts, {name: values for name, values in self.outputs.items()
                                   if name not in outputs})

    def check(self, served: dict[str, Values]) -> None:
        """Asserts that exactly these outputs and their totals were served."""
        expected: dict[str, Values] = dict(self.outputs)
        for name, values in self.outputs.items():
            expected[name.replace(".", ".total.")] = {None: sum(values.values())}
        assert set(served) == set(expected), set(served) ^ set(expected)
        for name, values in expected.items():
            assert served[name] == pytest.approx(values), f"{name}: {served[name]} != {values}"


def pmu(kind: int, counts: dict[int, int], boxes: int = 1) -> Facts:
    """Boxes have rising types, and box n counts n + 1 times as much."""
    return Facts({(kind + box, code): count * (box + 1)
                  for box in range(boxes) for code, count in counts.items()}, {})


def bundle(name: str, weights: Weights, **outputs: float) -> Facts:
    return Facts({}, {f"{name}.{output}": {instance: value * n for instance, n in weights.items()}
                      for output, value in outputs.items()})


def cpus(numbers: Iterable[int]) -> Weights:
    return {f"cpu{n}": n + 1 for n in numbers}


def units(prefix: str, boxes: int) -> Weights:
    """The boxes of two sockets, counted on CPUs 0 and 4."""
    return {f"{prefix}{socket}/{box}": (box + 1) * (cpu + 1)
            for socket, cpu in enumerate((0, 4)) for box in range(boxes)}


EIGHT, SIXTEEN = cpus(range(8)), cpus(range(16))
BIG, SMALL = cpus(range(4)), cpus(range(4, 8))
SOCKETS = {"socket0": 1, "socket1": 5}


def os_events(where: Weights) -> Facts:
    return (pmu(SOFTWARE, {3: 50, 4: 7, 2: 90, 6: 3})
            + bundle("os", where, context_switches=50, migrations=7, page_faults=90,
                     major_faults=3))


def basics(kind: int, where: Weights, instructions: int, cycles: int, branches: int,
           misses: int) -> Facts:
    """The bundles os, ipc and branch, given the codes of their events."""
    return (pmu(kind, {instructions: 1500, cycles: 1000, branches: 300, misses: 11})
            + os_events(where) + bundle("ipc", where, instructions=1500, cycles=1000)
            + bundle("branch", where, instructions=1500, branches=300, misses=11))


def frequency(where: Weights) -> Facts:
    return (pmu(MSR, {0: 2000, 1: 900, 2: 700})
            + bundle("frequency", where, elapsed_cycles=2000, actual_cycles=900,
                     nominal_cycles=700))


def package_energy(where: Weights) -> Facts:
    return pmu(RAPL, {2: 90 * JOULE}) + bundle("power", where, package=90)


def intel_core(kind: int, where: Weights, hybrid: bool = False, atom: bool = False) -> Facts:
    extended = kind << 32 if hybrid else 0
    itlb_walks = pmu(kind, {0xe85: 2}) if atom else pmu(CACHE, {extended | ITLB_MISS: 2})
    return (basics(kind, where, 0xc0, 0x3c, 0xc4, 0xc5) + frequency(where)
            + pmu(kind, {0x4f2e: 40, 0x412e: 13})
            + bundle("cache", where, instructions=1500, llc_references=40, llc_misses=13)
            + pmu(CACHE, {extended | DTLB_LOAD_MISS: 5, extended | DTLB_STORE_MISS: 3})
            + itlb_walks
            + bundle("tlb", where, instructions=1500, data_misses=8, instruction_misses=2))


def level1(kind: int, where: Weights, codes: tuple[int, ...]) -> Facts:
    return (pmu(kind, dict(zip(codes, (1600, 400, 800, 1200))))
            + bundle("topdown", where, slots=4000, issued_slots=2000, retiring=1600,
                     bad_speculation=400, frontend_bound=800, backend_bound=1200))


def gracemont_topdown(kind: int, where: Weights) -> Facts:
    """Bad speculation is what the other three leave of five slots a cycle."""
    return (pmu(kind, {0x3c: 1000, 0xc2: 1600, 0x71: 800, 0x74: 1900})
            + bundle("topdown", where, slots=5000, issued_slots=2300, retiring=1600,
                     bad_speculation=700, frontend_bound=800, backend_bound=1900))


def slots_level1(where: Weights) -> Facts:
    # The slots counter differs from the sum of its parts by their rounding.
    return pmu(RAW, {0x400: 4003}) + level1(RAW, where, (0x8000, 0x8100, 0x8200, 0x8300))


def icelake_level1(where: Weights) -> Facts:
    """With 30 dropped operations and 4 clears."""
    return slots_level1(where) + pmu(RAW, {
        0x100d: 30, 0x104010d: 4, 0x8100: 400 - 30 + 20, 0x8200: 800 + 30, 0x8300: 1200 - 20})


def general_level1(where: Weights) -> Facts:
    """Bad speculation is what the other three leave of TOPDOWN.SLOTS_P."""
    return (pmu(RAW, {0x1a4: 4000, 0x2c2: 1600, 0x19c: 800 + 30, 0x2a4: 1200, 0x10ad: 30})
            + bundle("topdown", where, slots=4000, issued_slots=2000, retiring=1600,
                     bad_speculation=400, frontend_bound=800, backend_bound=1200))


def slots_level2(where: Weights, dropped: int = 30) -> Facts:
    """The hardware counts dropped operations as the front end's latency."""
    return (slots_level1(where) + pmu(RAW, {0x10ad: dropped} if dropped else {})
            + pmu(RAW, {0x8100: 400 - dropped, 0x8200: 800 + dropped, 0x8400: 100, 0x8500: 350,
                        0x8600: 500 + dropped, 0x8700: 950})
            + bundle("topdown", where, level2_slots=4000, heavy_operations=100,
                     light_operations=1500, branch_mispredicts=350, machine_clears=50,
                     fetch_latency=500, fetch_bandwidth=300, memory_bound=950, core_bound=250))


def moved(where: Weights, read: int, write: int) -> Facts:
    return bundle("memory", where, read=read, write=write, traffic=read + write)


def memory(kind: int, boxes: int, read: int, write: int, where: Weights) -> Facts:
    return pmu(kind, {read: 100, write: 30}, boxes) + moved(where, read=6400, write=1920)


def xeon_core(where: Weights, l2_lines_in: int) -> Facts:
    return (intel_core(RAW, where) + pmu(RAW, {0x151: 70, l2_lines_in: 55})
            + bundle("cache", where, l1d_misses=70, l2_misses=55))


def upi() -> Facts:
    return (pmu(30, {0xf02: 90, 0xf03: 45}, boxes=3)
            + bundle("upi", units("UPI", 3), transmit=640, receive=320))


def xeon(l2_lines_in: int) -> Facts:
    return (xeon_core(EIGHT, l2_lines_in) + package_energy(SOCKETS) + pmu(RAPL, {3: 12 * JOULE})
            + bundle("power", SOCKETS, dram=12) + upi())


def pcie(fc_mask: int, ports: int, cpu_read: int, stacks: list[str],
         buses: dict[str, str]) -> Facts:
    """Both PCIe bundles. Port n counts n + 1 times as much as a whole stack."""
    def traffic(name: str, ch_mask: int, times: int, port: str) -> Facts:
        masks = fc_mask | ch_mask << 36
        where = {}
        for unit, weight in units("IIO", len(stacks)).items():
            stack = stacks[int(unit.split("/")[1])]
            words = [unit + port, stack and f"({stack})", buses.get(unit, "")]
            where[" ".join(filter(None, words))] = weight * times
        words_moved = {0x483: 10, 0x183: 20, cpu_read: 3, 0x1c0: 7}
        return (pmu(40, {masks | code: n * times for code, n in words_moved.items()}, len(stacks))
                + bundle(name, where, device_read=40, device_write=80, cpu_read=12, cpu_write=28))
    return sum((traffic("pcie_ports", 1 << n, n + 1, f"/port{n}") for n in range(ports)),
               traffic("pcie", (1 << ports) - 1, 1, ""))


def icelake_pcie(stacks: str) -> Facts:
    """For the six boxes of the icelake-sp machine."""
    return pcie(7 << 48, 8, IIO_COMPLETIONS, stacks.split(" "), {
        "IIO0/0": "0000:16", "IIO1/0": "0000:97", "IIO0/1": "0000:30", "IIO1/1": "0000:b0",
        "IIO0/5": "0000:00", "IIO1/5": "0000:80"})


def zen_topdown(width: int) -> Facts:
    frontend = 0x1000001a0
    restarts = {6: 0x96, 8: 0x19f}[width]
    return (pmu(RAW, {0x76: 1000, 0xc1: 1700, 0x7aa: 2000, frontend: 900, 0x100001ea0: 2500,
                      0x1000060a0: 600, frontend | width << 24: 100, 0x1000000c2: 200,
                      0xc3: 11, restarts: 4, 0x2d6: 500, 0xa2d6: 400})
            + bundle("topdown", EIGHT, slots=1000 * width, issued_slots=2000, retiring=1700,
                     bad_speculation=300, frontend_bound=900, backend_bound=2500,
                     smt_contention=600, level2_slots=1000 * width, fetch_latency=100 * width,
                     fetch_bandwidth=900 - 100 * width, heavy_operations=200, light_operations=1500,
                     flushes=15, mispredict_flushes=11, execution_stalls=500, load_stalls=400))


def zen_cache(generation: int, where: Weights) -> Facts:
    """AMD's l2_cache_accesses_from_l1_dc_misses and all_l2_cache_misses."""
    data_cache, prefetchers = {2: (0xc8, 0xff), 4: (0xe8, 0xff), 5: (0xe0, 0x1f)}[generation]
    return (pmu(RAW, {0xc0: 1500, data_cache << 8 | 0x60: 70, 0x964: 30,
                      prefetchers << 8 | 0x71: 20, prefetchers << 8 | 0x72: 5})
            + bundle("cache", where, instructions=1500, l1d_misses=70, l2_misses=55))


def zen_cache_with_l3(generation: int) -> Facts:
    return (zen_cache(generation, {"socket0": 1 + 2 + 3 + 4, "socket1": 5 + 6 + 7 + 8})
            + pmu(11, {0xff04: 40, 0x104: 13})
            + bundle("cache", {"socket0": 1 + 3, "socket1": 5 + 7}, llc_references=40,
                     llc_misses=13))


def zen_fabric(channels: int, where: Weights) -> Facts:
    """The code of every channel counts, though the model may have fewer. Channel n counts 2^n."""
    codes = [0x3807 | n % 4 << 6 | n // 4 << 32 for n in range(8)]
    return (pmu(12, {code: 1 << n for n, code in enumerate(codes)})
            + bundle("memory", where, traffic=64 * ((1 << channels) - 1)))


def arm_core(kind: int, where: Weights, branches: int, misses: int) -> Facts:
    return (basics(kind, where, 0x08, 0x11, branches, misses) + pmu(kind, {0x03: 70, 0x17: 55})
            + bundle("cache", where, instructions=1500, l1d_misses=70, l2_misses=55))


def arm_topdown(stall_slot: int, stall_slot_frontend: int, issued: int, frontend: int) -> Facts:
    """For the neoverse machine, with eight slots a cycle."""
    return (pmu(10, {0x11: 1000, 0x3a: 1700, 0x3b: 1900, 0x3d: 4500, 0x3e: stall_slot_frontend,
                     0x3f: stall_slot})
            + bundle("topdown", EIGHT, slots=8000, issued_slots=issued, retiring=1700,
                     bad_speculation=200, frontend_bound=frontend, backend_bound=4500))


def neoverse_topdown(frontend: int, backend: int, excess: int = 0, code: int = 0x10) -> Facts:
    """Each of 11 flushes stalls each end for so many cycles. The excess is an erratum's."""
    return (arm_topdown(5900 + excess, 1400 + excess + 88 * frontend, issued=2100, frontend=1400)
            + pmu(10, {code: 11, 0x3d: 4500 + 88 * backend})
            + bundle("topdown", EIGHT, recovery_slots=88 * (frontend + backend)))


def ampere_topdown(tlb_stalls: int) -> Facts:
    """Its stall_slot plays no part, and its front-end events are 200 cycles too high."""
    return (arm_topdown(7777, 1600 + 8 * 200, issued=1900, frontend=1600)
            + pmu(10, {0x23: 125 + 200, 0xd20d: 300, tlb_stalls: 50, 0x120: 20, 0x22: 15})
            + bundle("topdown", EIGHT, level2_slots=8000, fetch_latency=8 * 125,
                     fetch_bandwidth=600, memory_bound=8 * 350, core_bound=1700, flushes=20,
                     mispredict_flushes=15))


def hip08_topdown() -> Facts:
    return (pmu(10, {0x11: 1000, 0x08: 1500, 0x1b: 1700, 0x2014: 900, 0x201d: 150, 0x7001: 340,
                     0x7004: 200, 0x7005: 30, 0x10: 12, 0x2013: 4})
            + bundle("topdown", EIGHT, slots=4000, issued_slots=1700, retiring=1500,
                     bad_speculation=200, frontend_bound=900, backend_bound=1400,
                     level2_slots=4000, fetch_latency=600, fetch_bandwidth=300, memory_bound=920,
                     core_bound=440, flushes=16, mispredict_flushes=12))


def power10_topdown() -> Facts:
    return (pmu(RAW, {0x600f4: 1000, 0x100f8: 150, 0x20004: 40, 0x30008: 420, 0x4c018: 90})
            + bundle("topdown", SIXTEEN, slots=1000, retiring=300, frontend_bound=150,
                     backend_bound=550))


def power_core(where: Weights, codes: tuple[int, ...], cache: dict[int, int]) -> Facts:
    return (basics(RAW, where, *codes) + pmu(RAW, cache | {0x300fe: 13, 0x300fc: 8, 0x400fc: 2})
            + bundle("cache", where, instructions=1500, l1d_misses=70, llc_references=40,
                     llc_misses=13)
            + bundle("tlb", where, instructions=1500, data_misses=8, instruction_misses=2))


def power9_core(where: Weights) -> Facts:
    return power_core(where, (0x02, 0x1e, 0x4d05e, 0x400f6),
                      {0x2c04e: 70, 0x4c042: 27}).without("branch.branches")


def hv_memory(chips: int, stride: int, read_bytes: int, write_bytes: int) -> Facts:
    """Four counters each way on each chip; they sum to 15 reads and 150 writes on chip 0."""
    counts = {(base + stride * n) << 32 | chip << 16 | 1: (times << n) * (chip + 1)
              for base, times in ((0x100, 1), (0x200, 10)) for n in range(4)
              for chip in range(chips)}
    return pmu(11, counts) + moved({f"chip{n}": n + 1 for n in range(chips)},
                                   read=15 * read_bytes, write=150 * write_bytes)


def skylake_topdown(cores: Weights) -> Facts:
    return (pmu(RAW, {0x20003c: 1000, 0x10e: 900, 0x2c2: 800, 0x19c: 300, 0x120010d: 25})
            + bundle("topdown", cores, slots=2000, issued_slots=950, retiring=800,
                     bad_speculation=150, frontend_bound=300, backend_bound=750))


ZEN_MEMORY = memory(20, 4, 0x10a, 0x20a, {"UMC0/0": 1, "UMC0/1": 2, "UMC1/2": 15, "UMC1/3": 20})
SPR_MEMORY = memory(20, 4, 0xcf05, 0xf005, units("iMC", 4))
SUBCHANNEL_MEMORY = (SPR_MEMORY + pmu(20, {0xcf06: 10, 0xf006: 1}, boxes=4)
                     + moved(units("iMC", 4), read=110 * 64, write=31 * 64))
XEON6_UNCORE = SUBCHANNEL_MEMORY + upi() + pcie(7 << 48, 8, IIO_READ_BY_CPU, [""] * 12, {}).without(
    "pcie.cpu_read", "pcie_ports.cpu_read")

# Everything that the shipped bundles give on each machine.
PLATFORMS = {
    "skylake-sp": (
        xeon(0x1ff1) + memory(20, 6, 0x304, 0xc04, units("iMC", 6))
        + skylake_topdown({"socket0/core0": 1 + 2, "socket0/core1": 3 + 4,
                           "socket1/core0": 5 + 6, "socket1/core1": 7 + 8})
        + pcie(7 << 44, 4, IIO_READ_BY_CPU, "CBDMA/DMI PCIe0 PCIe1 PCIe2 MCP0 MCP1".split(), {
            "IIO0/0": "0000:00", "IIO1/0": "0000:80", "IIO0/1": "0000:17", "IIO1/1": "0000:85",
            "IIO0/2": "0000:3a", "IIO1/2": "0000:ae", "IIO0/3": "0000:5d", "IIO1/3": "0000:d7"})),
    "icelake-sp": (
        xeon(0x1ff1) + memory(20, 4, 0xf04, 0x3004, units("iMC", 4)) + icelake_level1(EIGHT)
        + icelake_pcie("PCIe0 PCIe1 MCP PCIe2 PCIe3 CBDMA/DMI")),
    "sapphire-rapids": (
        xeon(0x1f25) + SPR_MEMORY + slots_level2(EIGHT)
        + pcie(7 << 48, 8, IIO_COMPLETIONS, [""] * 12, {})),
    "sapphire-rapids-vm": (
        xeon_core(EIGHT, 0x1f25).only("os", "ipc", "branch", "cache", "tlb")
        + general_level1(EIGHT)),
    "alder-lake": (
        intel_core(RAW, BIG, hybrid=True) + intel_core(10, SMALL, hybrid=True, atom=True)
        + slots_level2(BIG) + gracemont_topdown(10, SMALL)
        + memory(60, 2, 0x20ff, 0x30ff, {"iMC0/0": 1, "iMC0/1": 2})
        + package_energy({"socket0": 1}) + pmu(RAPL, {1: 60 * JOULE, 4: JOULE // 2, 5: 99 * JOULE})
        + bundle("power", {"socket0": 1}, cores=60, gpu=0.5, platform=99)),
    "zen4": (
        basics(RAW, EIGHT, 0xc0, 0x76, 0xc2, 0xc3) + frequency(EIGHT) + package_energy(SOCKETS)
        + zen_topdown(6) + zen_cache_with_l3(4) + ZEN_MEMORY
        + pmu(CACHE, {DTLB_LOAD_MISS: 8, ITLB_MISS: 2})
        + bundle("tlb", EIGHT, instructions=1500, data_misses=8, instruction_misses=2)),
    "neoverse": (
        arm_core(10, EIGHT, 0x21, 0x22) + pmu(10, {0x36: 40, 0x37: 13, 0x34: 8, 0x35: 2})
        + bundle("cache", EIGHT, llc_references=40, llc_misses=13)
        + bundle("tlb", EIGHT, instructions=1500, data_misses=8, instruction_misses=2)
        + neoverse_topdown(4, 0)),
    "big-little": arm_core(10, BIG, 0x12, 0x10) + arm_core(11, SMALL, 0x12, 0x10),
    "power9": power9_core(SIXTEEN) + hv_memory(2, 8, 256 * 64, 256 * 64),
    "power9-baremetal": (
        power9_core(EIGHT) + pmu(11, {0x118: 1, 0x120: 2, 0x128: 10, 0x130: 20})
        + pmu(12, {0x218: 4, 0x220: 8, 0x228: 40, 0x230: 80})
        + moved({"chip0": 1, "chip8": 5}, read=15 * 256 * 64, write=150 * 256 * 64)),
    "power10": (
        power_core(SIXTEEN, (0x500fa, 0x600f4, 0x2f04a, 0x3e098), {0x400f0: 70, 0x200fe: 40})
        + bundle("cache", SIXTEEN, l2_misses=40) + hv_memory(4, 16, 4096 * 128, 4096 * 64)
        + power10_topdown()),
    "sparse": (xeon_core(cpus([0, 1, 2, 3, 8, 9, 10, 11]), 0x1ff1)
               + package_energy({"socket0": 1, "socket1": 9})),
    "vm": os_events(EIGHT),
    "z16": (os_events(EIGHT) + pmu(10, {0: 1000, 1: 1500})
            + bundle("ipc", EIGHT, instructions=1500, cycles=1000)),
}
