# SPDX-License-Identifier: GPL-2.0-or-later
"""Per-chip events on chosen CPUs of a larger machine."""

import pytest

from lab import hardware, rates
from lab.meter import assert_counts


@pytest.mark.machines("powervm")
def test_two_chips_count_on_cpus_4_and_13(start):
    stack = start("[dynamic]\nhv_24x7.PM_PB_CYC 4 chip:0\nhv_24x7.PM_PB_CYC 13 chip:1\n")
    assert stack.client.names("perfevent.hwcounters") == [
        f"perfevent.hwcounters.hv_24x7.PM_PB_CYC_chip_{chip}.{leaf}"
        for chip in (0, 1) for leaf in ("dutycycle", "value")]
    assert_counts(stack, {"hv_24x7.PM_PB_CYC_chip_0": {"cpu4": rates.hv_24x7(0x80, 0)},
                          "hv_24x7.PM_PB_CYC_chip_1": {"cpu13": rates.hv_24x7(0x80, 1)}})
    assert [cpu for cpu, reads in enumerate(hardware.tally("reads")) if reads] == [4, 13]
