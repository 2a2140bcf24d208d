# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped bundles and the default config, against the true rates."""

import re

import pytest

from harness.programs import ROOT
from lab import rates
from lab.agent import states
from lab.hardware import become
from lab.meter import Meter
from lab.rates import TOPDOWN, box_rate, core, iio_config, weight

DEFAULT_CONFIG = (ROOT / "config/perfevent.conf").read_text()


def outputs(**bundles):
    """Each output by instance, and its machine total."""
    return {f"perfevent.bundle.{bundle}.{prefix}{output}": truth
            for bundle, found in bundles.items() for output, by_instance in found.items()
            for prefix, truth in [("", by_instance), ("total.", {None: sum(by_instance.values())})]}


def boxes(kind, factor, config):
    return {f"{kind}{socket}/{box}": factor * box_rate(weight(config), socket, box)
            for socket in (0, 1) for box in (0, 1)}


def watts(energy):
    return {f"socket{socket}": box_rate(energy, socket) / 2**32 for socket in (0, 1)}


def less(whole, part):
    return {instance: whole[instance] - part[instance] for instance in part}


def chips(factor, first_offset):
    return {f"chip{chip}": factor * sum(rates.hv_24x7(first_offset + 0x10 * controller, chip)
                                        for controller in range(4)) for chip in range(4)}


IPC = {"instructions": core(rates.INSTRUCTIONS), "cycles": core(rates.CYCLES)}
DEFAULT_OUTPUTS = {
    "xeon": outputs(
        ipc=IPC, branch={"misses": core(rates.BRANCH_MISSES)},
        memory={"read": boxes("iMC", 64, rates.CAS_READ),
                "write": boxes("iMC", 64, rates.CAS_WRITE)},
        power={"package": watts(rates.PACKAGE_ENERGY), "dram": watts(rates.MEMORY_ENERGY)},
        topdown={"slots": core(rates.SLOTS), "frontend_bound": core(TOPDOWN["fe-bound"]),
                 "core_bound": less(core(TOPDOWN["be-bound"]), core(TOPDOWN["mem-bound"]))}),
    "hybrid": outputs(ipc=IPC, power={"package": watts(rates.PACKAGE_ENERGY)}),
    "power": outputs(memory={"read": chips(128 * 4096, 0x100), "write": chips(64 * 4096, 0x108)}),
}


@pytest.mark.parametrize("machine", DEFAULT_OUTPUTS)
def test_default_config_counts_without_multiplexing_or_errors(start, machine):
    become(machine)
    stack = start(DEFAULT_CONFIG)
    Meter(stack, DEFAULT_OUTPUTS[machine]).assert_true_rates()
    assert stack.client.value("perfevent.status.config.errors") == 0
    assert stack.client.value("perfevent.status.config.warnings") == 0
    assert set(states(stack).values()) <= {"counting", "refused"}
    times = stack.client.fetch_all(["perfevent.group.enabled", "perfevent.group.running"])
    assert times["perfevent.group.enabled"] == times["perfevent.group.running"]


def test_the_other_xeon_bundles(start):
    become("xeon")
    stack = start("[bundles]\npcie\nupi\ncache\ntlb\n")
    stores = core(0xe13)
    Meter(stack, outputs(
        pcie={"device_read": boxes("IIO", 4, iio_config(0x83, 4, 0xff)),
              "device_write": boxes("IIO", 4, iio_config(0x83, 1, 0xff)),
              "cpu_read": boxes("IIO", 4, iio_config(0xc0, 4, 0xff)),
              "cpu_write": boxes("IIO", 4, iio_config(0xc0, 1, 0xff))},
        upi={"transmit": boxes("UPI", 64 / 9, 0xf02), "receive": boxes("UPI", 64 / 9, 0xf03)},
        cache={"l2_misses": core(0x1f25), "llc_misses": core(rates.CACHE_MISSES)},
        tlb={"data_misses": {cpu: rate + stores[cpu] for cpu, rate in core(0xe12).items()}},
    )).assert_true_rates()


def test_topdown_over_both_core_types(start):
    become("hybrid")
    stack = start("[bundles]\ntopdown\n")
    Meter(stack, outputs(topdown={
        "retiring": core(TOPDOWN["retiring"], [0, 1]) | core(0xc2, [2, 3]),
        "heavy_operations": core(TOPDOWN["heavy-ops"], [0, 1])})).assert_true_rates()


def test_atop_shows_ipc_from_the_default_config(start):
    become("xeon")
    stack = start(DEFAULT_CONFIG, linux=True)
    screen = stack.run("pcp-atop", "-L", "200", "1", "2").stdout
    # It divides by reference cycles: 150 / 80.
    shown = re.findall(r"^CPU .*\| ipc +([\d.]+) \|", screen, re.MULTILINE)
    assert shown and float(shown[-1]) == pytest.approx(1.875, abs=0.02), screen
