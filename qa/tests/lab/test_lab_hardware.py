# SPDX-License-Identifier: GPL-2.0-or-later
"""The simulated hardware is as awkward as the real, as perf and plain reads show."""

import errno
import os
import time

import pytest
from pytest import approx

from harness.host import cpu_ns, read_calls, wakeups
from lab import hardware, perf, rates
from lab.hardware import PMUS, RAW, Counter, pass_time, pmu_type, set_parameter

PACKAGE = "power/energy-pkg/"
DAY = 86400


def test_days_pass_for_programs_and_counters_alike():
    began = time.monotonic(), time.time()
    with perf.stat(["cycles", "r0400"]) as result:
        pass_time(3 * DAY, step=1800)
    assert (time.monotonic() - began[0], time.time() - began[1]) == approx((3 * DAY,) * 2, abs=120)
    assert min(result.counts["cycles"].values()) > 1 << 48
    assert result.rates() == {"cycles": approx(rates.core(rates.CYCLES), rel=1e-6),
                              "r0400": approx(rates.core(rates.SLOTS), rel=1e-6)}


@pytest.mark.machines("zen4")
def test_energy_at_500_watts_is_right_if_read_often():
    set_parameter("watts", 500)
    with Counter(pmu_type("power"), 2, 0) as package:
        before = hardware.work()
        for _ in range(20):
            pass_time(30, step=10)
            joules = package.read()[2][0] / 2**32
        assert joules == approx(500 * (hardware.work() - before), rel=0.01)


@pytest.mark.machines("zen4", "sapphire-rapids")
def test_energy_at_500_watts_outruns_the_drivers_timer():
    """The timer allows for 200 W, and more than half of the 32 bits is taken for a fall."""
    found = {}
    for watts in (150, 500):
        set_parameter("watts", watts)
        with perf.stat([PACKAGE]) as result:
            pass_time(1500, step=5)
        found[watts] = result.rates()[PACKAGE]["cpu0"]
    assert found[150] == approx(150, rel=1e-3)
    assert found[500] != approx(500, rel=0.2)


def test_platform_energy_is_listed_though_dead():
    found = []
    for watts in (0, 400):
        set_parameter("platform_watts", watts)
        with perf.stat(["power/energy-psys/"]) as result:
            pass_time(100, step=50)
        found.append(result.rates()["power/energy-psys/"]["cpu0"])
    assert found == [0, approx(400, rel=1e-3)]


@pytest.mark.machines("zen4")
def test_a_memory_controllers_counter_saturates():
    event = "amd_umc_0/event=0xa,rdwrmask=1/"
    days_to_fill = 2**48 / rates.box_rate(rates.weight(rates.UMC_READ), 0) / DAY
    found = []
    for fills in (0.2, 2, 3):
        with perf.stat([event]) as result:
            pass_time(fills * days_to_fill * DAY, step=days_to_fill * DAY / 10)
        found.append(result.counts[event]["cpu0"])
    assert found[0] == approx(0.2 * 2**48, rel=1e-3)
    assert found[1] == found[2]


def test_topdown_fractions_have_8_bits_and_restart_at_a_read():
    with (Counter(RAW, rates.SLOTS, 1) as slots,
          Counter(RAW, rates.TOPDOWN["retiring"], 1, slots),
          Counter(RAW, rates.TOPDOWN["heavy-ops"], 1, slots)):
        def shares(seconds):
            before = slots.read()[2]
            pass_time(seconds, step=seconds)
            total, *parts = (now - then for now, then in zip(slots.read()[2], before))
            return [255 * part / total for part in parts]

        # Heavy operations truly have 12.75.
        assert shares(1000) == approx([102, 13], abs=1e-3)
        # Had the fractions gone on from before, so short a change would not move them.
        set_parameter("stall", 50)
        assert shares(1) == approx([51, 13], abs=1e-3)


@pytest.mark.machines("skylake-sp")
def test_a_changing_load_misleads_multiplexed_counts():
    """Five events take turns on four counters, and one of them sits out a long idle spell."""
    truth = {f"r{code:x}": rates.core(code)["cpu0"] for code in range(0xb1, 0xb6)}
    with perf.stat(truth) as result:
        time.sleep(0.5)
        set_parameter("load", 0)
        pass_time(1000, step=1000)
    assert max(result.rates()[event]["cpu0"] / rate for event, rate in truth.items()) > 10


@pytest.mark.machines("skylake-sp")
def test_smt_changes_the_scale_of_slots():
    scale = PMUS / "cpu/events/topdown-total-slots.scale"
    assert scale.read_text().strip() == "2"
    hardware.set_smt(False)
    assert scale.read_text().strip() == "4"
    with perf.stat(["cpu/topdown-total-slots/"]) as result:
        pass_time(1)
    assert result.rates() == {
        "cpu/topdown-total-slots/": approx(rates.core(rates.CYCLES, [0, 2], share=4), rel=1e-3)}


@pytest.mark.machines("alder-lake-no-e-cores")
def test_a_pmu_without_cpus_is_still_listed():
    assert [(PMUS / pmu / "cpus").read_text().strip() for pmu in ("cpu_core", "cpu_atom")] == [
        "0-3", ""]


@pytest.mark.machines("granite-rapids")
def test_older_kernels_alias_names_one_subchannel_of_two():
    aliases = hardware.edit_sysfs("uncore_imc_0") / "events"
    (aliases / "cas_count_read_sch0").rename(aliases / "cas_count_read")
    events = {"uncore_imc_0/cas_count_read/": rates.CAS_READ,
              "uncore_imc_0/event=6,umask=0xcf/": rates.CAS_READ + 1}
    with perf.stat(events) as result:
        pass_time(1)
    assert result.rates() == {event: approx(rates.uncore(config, 0), rel=1e-6)
                              for event, config in events.items()}


def virtual_cpu(number, leader=None):
    return Counter(pmu_type("hv_24x7"), 3 | number << 16 | 0x28 << 32, 0, leader, config1=0xffff)


@pytest.mark.machines("powervm")
def test_one_dropped_counter_fails_its_whole_group():
    with virtual_cpu(0) as leader, virtual_cpu(1, leader), virtual_cpu(2) as other:
        set_parameter("dropped", 1)
        with pytest.raises(OSError) as failure:
            leader.read()
        assert failure.value.errno == errno.ENODATA
        assert other.read()[2][0] > 0
        with pytest.raises(OSError, match="Input/output"):
            virtual_cpu(1)


@pytest.mark.machines("powervm")
@pytest.mark.parametrize("control, value, leap", [
    ("head_start", hardware.HEAD_START + 2**42, 2**42), ("failing", 1, 2**64)],
    ids=["a migration", "a failed call"])
def test_perf_credits_the_hypervisors_leaps(control, value, leap):
    event = "hv_24x7/PM_PB_CYC,chip=1/"
    with perf.stat([event]) as result:
        set_parameter(control, value)
    assert result.counts[event]["cpu0"] == approx(leap, rel=0.01)


@pytest.mark.machines("powervm")
def test_a_partition_without_the_right_to_collect():
    set_parameter("privileged", 0)
    for pmu, config, config1, error in [("hv_24x7", 1 | 0x80 << 32, 0, errno.EACCES),
                                        ("hv_gpci", 0x10, 8 << 24, errno.EPERM)]:
        with pytest.raises(OSError) as refusal:
            Counter(pmu_type(pmu), config, 0, config1=config1)
        assert refusal.value.errno == error


def test_the_kernel_accounts_for_what_the_benchmark_measures():
    assert min(measure(os.getpid()) for measure in (cpu_ns, wakeups, read_calls)) > 0
