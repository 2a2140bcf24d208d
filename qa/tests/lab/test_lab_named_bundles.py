# SPDX-License-Identifier: GPL-2.0-or-later
"""flops and latency, whose events come from the tables, on the real drivers."""

import pytest

from lab import hardware, rates
from lab.meter import Meter
from lab.rates import box_rate, core, weight
from oracle.tables import needs_tables
from test_lab_metrics import measure

pytestmark = [needs_tables, pytest.mark.machines("sapphire-rapids", "zen4")]

# The operations that one count stands for, by the codes of the vendors' manuals.
FLOPS = {"sapphire-rapids": {0x03c7: 1, 0x04c7: 2, 0x18c7: 4, 0x60c7: 8, 0x80c7: 16,
                             0x01cf: 1, 0x02cf: 2, 0x04cf: 8, 0x08cf: 16, 0x10cf: 32},
         "zen4": {0x1f03: 1}}
CHA_CLOCK, CHA_INSERTS, CHA_OCCUPANCY = 0x01, 0xc817fe00000135, 0xc817fe00000136
L3_LATENCY, L3_REQUESTS = 0x3fac, 0x3fad


def ratios(stack, *names):
    return measure(stack, [f"ratio.{name}" for name in names])


def test_flops(start, machine):
    """Sapphire Rapids has more events than counters. Zen's one event takes a pair of them."""
    hardware.set_turn_length(1000)
    stack = start("[bundles]\nflops\n")
    truth = {cpu: sum(factor * core(code)[cpu] for code, factor in FLOPS[machine].items())
             for cpu in core(0)}
    cycles = core(rates.AMD_CYCLES if machine == "zen4" else rates.CYCLES)
    assert ratios(stack, "flops.gflops", "flops.total.gflops", "flops.total.per_cycle") == [
        pytest.approx(values, rel=0.02) for values in (
            {cpu: rate / 1e9 for cpu, rate in truth.items()}, {None: sum(truth.values()) / 1e9},
            {None: sum(truth.values()) / sum(cycles.values())})]
    assert stack.client.value("perfevent.status.config.warnings") == 0


def test_latency(start, machine):
    def counts(code, boxes):
        return {f"socket{socket}": sum(box_rate(weight(code), socket, box) for box in range(boxes))
                for socket in (0, 1)}
    if machine == "zen4":
        reads = counts(L3_REQUESTS, 1)
        truth = dict.fromkeys([*reads, None], 10 * weight(L3_LATENCY) / weight(L3_REQUESTS))
    else:
        reads = counts(CHA_INSERTS, 2)
        hertz = {socket: rate / 2 for socket, rate in counts(CHA_CLOCK, 2).items()}
        truth = {place: 1e9 * weight(CHA_OCCUPANCY) / weight(CHA_INSERTS) / rate
                 for place, rate in (hertz | {None: sum(hertz.values()) / 2}).items()}
    stack = start("[bundles]\nlatency\n")
    Meter(stack, {"perfevent.bundle.latency.reads": reads}).assert_true_rates()
    by_socket, total = ratios(stack, "latency.read", "latency.total.read")
    assert by_socket | total == pytest.approx(truth, rel=0.01)
    assert stack.client.value("perfevent.status.config.warnings") == 0
