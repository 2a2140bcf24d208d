# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped bundles and the default config, against the true rates."""

import re

import pytest

from harness.default_config import DEFAULT_CONFIG
from lab import rates
from lab.agent import states
from lab.hardware import edit_sysfs
from lab.meter import Meter
from lab.rates import box_rate, core, iio_config, topdown, weight


def outputs(**bundles):
    """Each output by instance, and its machine total."""
    return {f"perfevent.bundle.{bundle}.{prefix}{output}": truth
            for bundle, found in bundles.items() for output, by_instance in found.items()
            for prefix, truth in [("", by_instance), ("total.", {None: sum(by_instance.values())})]}


def boxes(kind, factor, config, count=2):
    return {f"{kind}{socket}/{box}": factor * box_rate(weight(config), socket, box)
            for socket in (0, 1) for box in range(count)}


def moved(read, write):
    return outputs(memory={"read": read, "write": write,
                           "traffic": {unit: read[unit] + write[unit] for unit in read}})


def memory(read, write, channels):
    return moved(boxes("iMC", 64, read, channels), boxes("iMC", 64, write, channels))


def watts(domain, sockets=2):
    return {f"socket{socket}": rates.watts(domain, socket) for socket in range(sockets)}


def controllers(config):
    """AMD's are numbered across the sockets."""
    return {f"UMC{socket}/{2 * socket + box}": 64 * box_rate(weight(config), socket, box)
            for socket in (0, 1) for box in (0, 1)}


def subchannels(config):
    first, second = boxes("iMC", 64, config), boxes("iMC", 64, config + 1)
    return {box: first[box] + second[box] for box in first}


SUBCHANNELS = moved(subchannels(rates.CAS_READ), subchannels(rates.CAS_WRITE))


def less(whole, part):
    return {instance: whole[instance] - part[instance] for instance in part}


def chips(factor, first_offset):
    return {f"chip{chip}": factor * sum(rates.hv_24x7(first_offset + 0x10 * controller, chip)
                                        for controller in range(4)) for chip in range(4)}


IPC = {"instructions": core(rates.INSTRUCTIONS), "cycles": core(rates.CYCLES)}
AMD_IPC = {"instructions": core(rates.INSTRUCTIONS), "cycles": core(rates.AMD_CYCLES)}
XEON = outputs(ipc=IPC, branch={"misses": core(rates.BRANCH_MISSES)},
               cache={"llc_misses": core(rates.CACHE_MISSES)})
XEON_POWER = outputs(power={"package": watts("pkg"), "dram": watts("ram")})
LEVEL_1 = outputs(topdown={"slots": core(rates.SLOTS),
                           "frontend_bound": less(topdown("fe-bound"), core(rates.DROPPED))})
ICE_LAKE_LEVEL_1 = LEVEL_1 | outputs(topdown={
    "frontend_bound": less(topdown("fe-bound"), core(rates.ICE_LAKE_DROPPED)),
    "backend_bound": less(topdown("be-bound"), core(rates.ICE_LAKE_CLEARS, share=-5))})
LEVEL_2 = outputs(topdown={"core_bound": less(topdown("be-bound"), topdown("mem-bound"))})
CLIENT = outputs(ipc=IPC, power={"package": watts("pkg", 1), "cores": watts("cores", 1)})
EPYC = outputs(ipc=AMD_IPC, branch={"misses": core(rates.AMD_BRANCH_MISSES)},
               power={"package": watts("pkg")})
DEFAULT_OUTPUTS = {
    "skylake-sp": XEON | XEON_POWER | memory(0x304, 0xc04, 6),
    "ice-lake-sp": XEON | XEON_POWER | ICE_LAKE_LEVEL_1 | memory(0xf04, 0x3004, 12),
    "sapphire-rapids": XEON | XEON_POWER | LEVEL_1 | LEVEL_2 | memory(
        rates.CAS_READ, rates.CAS_WRITE, 2),
    "granite-rapids": XEON | LEVEL_1 | LEVEL_2 | SUBCHANNELS,
    "alder-lake": CLIENT,
    "zen3": EPYC,
    "zen4": EPYC | moved(controllers(rates.UMC_READ), controllers(rates.UMC_WRITE)),
    "powervm": moved(chips(128 * 4096, 0x100), chips(64 * 4096, 0x108)),
}


@pytest.mark.machines(*DEFAULT_OUTPUTS)
def test_default_config_counts_without_multiplexing_or_errors(start, machine):
    stack = start(DEFAULT_CONFIG)
    Meter(stack, DEFAULT_OUTPUTS[machine]).assert_true_rates()
    assert stack.client.value("perfevent.status.config.errors") == 0
    assert stack.client.value("perfevent.status.config.warnings") == 0
    # The one exception is Zen 3's fabric, which has more channels than counters.
    assert {name for name, state in states(stack).items()
            if state not in ("counting", "refused", "dead", "offline")} == (
        {"bundle.memory.traffic"} if machine == "zen3" else set())
    times = stack.client.fetch_all(["perfevent.group.enabled", "perfevent.group.running"])
    assert [group for group, enabled in times["perfevent.group.enabled"].items()
            if enabled != times["perfevent.group.running"][group]
            and not group.startswith("amd_df/")] == []


@pytest.mark.machines("zen3")
def test_the_fabrics_eight_channels_take_turns(start):
    codes = [0x3807 | n % 4 << 6 | n // 4 << 32 for n in range(8)]
    stack = start("[bundles]\nmemory\n")
    Meter(stack, outputs(memory={"traffic": {
        f"socket{socket}": 64 * sum(box_rate(weight(code), socket) for code in codes)
        for socket in (0, 1)}})).assert_true_rates()
    assert states(stack)["bundle.memory.traffic"] == "multiplexed"
    assert ("\n1 multiplexed, with an expected duty cycle of 50%: bundle.memory.traffic\n"
            in stack.run("pcp-perfevent", "status").stdout)
    assert set(stack.client.fetch("perfevent.group.size").values()) == {4}
    assert stack.client.value("perfevent.status.config.warnings") == 0


@pytest.mark.machines("granite-rapids")
def test_memory_has_both_subchannels_where_an_older_kernel_names_one(start):
    for box in 0, 1:
        aliases = edit_sysfs(f"uncore_imc_{box}") / "events"
        for file in list(aliases.glob("cas_count_*_sch0*")):
            file.rename(aliases / file.name.replace("_sch0", ""))
        for file in list(aliases.glob("cas_count_*_sch1*")):
            file.unlink()
    Meter(start("[bundles]\nmemory\n"), SUBCHANNELS).assert_true_rates()


@pytest.mark.machines("sapphire-rapids", "granite-rapids")
def test_pcie(start, machine):
    """The driver keeps event 0x83 to two counters, so Sapphire Rapids' three take turns."""
    stack = start("[bundles]\npcie\n")
    events = {"device_read": (0x83, 4), "device_write": (0x83, 1), "cpu_write": (0xc0, 1)}
    if machine == "sapphire-rapids":
        events["cpu_read"] = (0x83, 0x80)
    Meter(stack, outputs(pcie={output: boxes("IIO", 4, iio_config(*event, 0xff))
                               for output, event in events.items()})).assert_true_rates()
    assert states(stack)["bundle.pcie.cpu_read"] == (
        "multiplexed" if "cpu_read" in events else "refused")


def test_cache_and_tlb(start):
    stack = start("[bundles]\ncache\ntlb\n")
    stores = core(0xe13)
    Meter(stack, outputs(
        cache={"l2_misses": core(0x1f25), "llc_misses": core(rates.CACHE_MISSES)},
        tlb={"data_misses": {cpu: rate + stores[cpu] for cpu, rate in core(0xe12).items()}},
    )).assert_true_rates()


@pytest.mark.machines("skylake-sp", "ice-lake-sp", "granite-rapids")
def test_upi(start):
    Meter(start("[bundles]\nupi\n"), outputs(
        upi={"transmit": boxes("UPI", 64 / 9, 0xf02), "receive": boxes("UPI", 64 / 9, 0xf03)},
    )).assert_true_rates()


@pytest.mark.machines("alder-lake")
def test_topdown_over_both_core_types(start):
    stack = start("[bundles]\ntopdown\n")
    Meter(stack, outputs(topdown={
        "retiring": topdown("retiring", [0, 1]) | core(0xc2, [2, 3]),
        "bad_speculation": less(topdown("bad-spec", [0, 1]),
                                core(rates.DROPPED, [0, 1], share=-1)) | {
            cpu: 5 * cycles - sum(core(code)[cpu] for code in (0xc2, 0x71, 0x74))
            for cpu, cycles in core(rates.CYCLES, [2, 3]).items()},
        "heavy_operations": topdown("heavy-ops", [0, 1])})).assert_true_rates()


@pytest.mark.machines("alder-lake")
def test_instruction_walks_over_both_core_types(start):
    Meter(start("[bundles]\ntlb\n"), outputs(
        tlb={"instruction_misses": core(0xe11, [0, 1]) | core(0xe85, [2, 3])})).assert_true_rates()


@pytest.mark.machines("zen3", "zen4")
def test_zen_cache(start):
    def sockets(*codes):
        return {f"socket{socket}": sum(sum(core(code, cpus).values()) for code in codes)
                for socket, cpus in enumerate([(0, 1), (2, 3)])}
    Meter(start("[bundles]\ncache\n"), outputs(cache={
        "l1d_misses": sockets(0xe860), "l2_misses": sockets(0x964, 0xff71, 0xff72)},
    )).assert_true_rates()


def test_atop_shows_ipc_from_the_default_config(start):
    stack = start(DEFAULT_CONFIG, linux=True)
    screen = stack.run("pcp-atop", "-L", "200", "1", "2").stdout
    shown = re.findall(r"^CPU .*\| ipc +([\d.]+) \|", screen, re.MULTILINE)
    assert shown and float(shown[-1]) == pytest.approx(1.5, abs=0.02), screen
