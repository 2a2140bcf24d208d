# SPDX-License-Identifier: GPL-2.0-or-later
"""The per-port PCIe bundle, which needs many times the counters that a stack has."""

from lab.agent import states
from lab.meter import Meter
from lab.rates import box_rate, iio_config, weight

EVENTS = {"device_read": (0x83, 4), "device_write": (0x83, 1),
          "cpu_read": (0x83, 0x80), "cpu_write": (0xc0, 1)}


def test_every_port_takes_its_turn_and_is_scaled(start):
    stack = start("[bundles]\npcie_ports\n")
    Meter(stack, {
        f"perfevent.bundle.pcie_ports.{output}": {
            f"IIO{socket}/{box}/port{port}":
                4 * box_rate(weight(iio_config(*event, 1 << port)), socket, box)
            for socket in (0, 1) for box in (0, 1) for port in range(8)}
        for output, event in EVENTS.items()}).assert_true_rates(tolerance=0.1)
    assert set(states(stack).values()) == {"multiplexed"}
