# SPDX-License-Identifier: GPL-2.0-or-later
"""Our perf_event_attr against perf stat's, where a real kernel decides what perf ends up with."""

import os

import pytest

from e2e.perf_syntax import assert_same_as_perf, core_spellings

TRACEPOINTS = ["sched:sched_switch", "sched:sched_wakeup:k", "syscalls:sys_enter_openat"]
UNCORE = ["uncore_imc/cas_count_read/", "uncore_upi_1/event=2,umask=0xf/", "power/energy-pkg/",
          "uncore_iio/event=0x83,umask=4,ch_mask=0xff,fc_mask=7/"]
HYBRID = ["cycles", "instructions:u", "LLC-load-misses", "cpu_core/LLC-loads/", "cpu_core/r3c/",
          "cpu_atom/r3c,name=EVENT/", "cpu_atom/topdown-retiring/"]


def test_xeon():
    assert_same_as_perf(core_spellings() + TRACEPOINTS + UNCORE, dict(os.environ))


@pytest.mark.machines("alder-lake")
def test_hybrid():
    assert_same_as_perf(HYBRID, dict(os.environ))
