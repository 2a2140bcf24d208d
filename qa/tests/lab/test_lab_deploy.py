# SPDX-License-Identifier: GPL-2.0-or-later
"""The dashboards and the pmie rules, with the shipped bundles on the guest's PMUs."""

from pytest import approx

from deploy.grafana import record_dashboards
from deploy.pmie import alarms
from harness.wait import wait_until
from lab import rates
from lab.hardware import counters_taken

CONFIG = ("[bundles]\nipc\nbranch\ntopdown\nmemory\npcie\npower\n[dynamic]\ncycles\n"
          "[cgroups]\nmatch = /\nevents = cycles instructions\n")
# Each socket has two PMUs of each uncore type.
UNCORE_PMUS = [(socket, index) for socket in (0, 1) for index in (0, 1)]


def uncore_total(config):
    return sum(rates.box_rate(rates.weight(config), *pmu) for pmu in UNCORE_PMUS)


def pcie_total(event, umask):
    return 4 * uncore_total(rates.iio_config(event, umask, 0xff))


DROPPED = rates.core(rates.DROPPED)["cpu0"] / rates.core(rates.SLOTS)["cpu0"]
EXPECTED = {
    "Overview: Instructions per cycle": {"IPC": 1.5},
    "Topdown: Level 1": {"retiring": 0.4, "bad speculation": 0.1 + DROPPED,
                         "front end bound": 0.2 - DROPPED, "back end bound": 0.3},
    "Misses: Branches": {"mispredicted": 0.1},
    "Overview: Memory traffic": {
        "traffic": 64 * (uncore_total(rates.CAS_READ) + uncore_total(rates.CAS_WRITE))},
    "Chips: PCIe": {"read by devices": pcie_total(0x83, 4),
                    "read by CPUs": pcie_total(0x83, 0x80),
                    "written by devices": pcie_total(0x83, 1),
                    "written by CPUs": pcie_total(0xc0, 1)},
    "Chips: Package power": {"socket0": 93.1, "socket1": 116.4},
    "Cgroups: Cycles": {"/": sum(rates.core(rates.CYCLES).values())},
    "Cgroups: Instructions per cycle": {"/": 1.5},
    "Any event: $event": rates.core(rates.CYCLES),
}


def test_both_dashboards_show_a_xeons_true_rates(start):
    for source in record_dashboards(start(CONFIG), 4, event="cycles"):
        for title, expected in EXPECTED.items():
            assert source.series(title) == approx(expected, rel=0.1), (source.model["title"], title)


def test_a_starved_event_raises_an_alarm(start):
    stack = start("[dynamic]\nbranches\nsoftware.cpu-clock\n")
    with counters_taken(8):
        assert wait_until(lambda: alarms(stack), "an alarm") == {"branches"}
