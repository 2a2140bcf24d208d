# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's drivers work on the simulated hardware: perf and the stock agent see the true counts."""

import errno
import time
from contextlib import ExitStack

import pytest

from harness.wait import wait_until
from lab import hardware, perf, rates
from lab.agent import general, reads_per_fetch
from lab.hardware import RAW, Counter, counters_taken
from lab.meter import assert_counts, value
from lab.rates import core, uncore


@pytest.fixture
def group():
    with ExitStack() as opened:
        def open_group(kind, configs, cpu=1):
            leader = opened.enter_context(Counter(kind, configs[0], cpu))
            for config in configs[1:]:
                opened.enter_context(Counter(kind, config, cpu, leader))
            return leader
        yield open_group


def energy(domain, cpus=rates.SOCKET_CPUS):
    return {f"power/energy-{domain}/": {f"cpu{cpu}": rates.watts(domain, place)
                                        for place, cpu in enumerate(cpus)}}


def pseudo_events(*names):
    return {"{cpu/slots/": core(rates.SLOTS),
            **{f"cpu/topdown-{name}/": rates.topdown(name) for name in names},
            "branches}": core(rates.BRANCHES)}


MSR = {"msr/aperf/": core(rates.CYCLES), "msr/mperf/": core(rates.REF_CYCLES)}
XEON = {"cycles": core(rates.CYCLES), "instructions:u": core(rates.INSTRUCTIONS, share=0.75),
        "cstate_pkg/c6-residency/": uncore(0x3f9, 0), **MSR}
UNCORE = {"uncore_imc_1/event=5,umask=0xcf/": uncore(rates.CAS_READ, 1),
          "uncore_iio_0/event=0x83,umask=4,ch_mask=2,fc_mask=7/":
              uncore(rates.iio_config(0x83, 4, 2), 0)}
EPYC = {"cycles": core(rates.AMD_CYCLES), "instructions:k": core(rates.INSTRUCTIONS, share=0.25),
        "cpu/event=0x1a0,umask=1/": core(0x1000001a0), "amd_l3/event=4,umask=0xff/":
        uncore(0xff04, 0), "amd_df/event=0x1f,umask=0x38/": uncore(0x381f, 0), **energy("pkg")}
TRUTH = {
    "skylake-sp": XEON | energy("pkg") | energy("ram") | {
        "uncore_imc_5/event=4,umask=3/": uncore(0x304, 5),
        "uncore_iio_2/event=0x83,umask=4,ch_mask=2,fc_mask=7/":
            uncore(0x483 | 2 << 36 | 7 << 44, 2)},
    "cascade-lake-ap": {"cycles": core(rates.CYCLES), **energy("pkg", [0, 2, 4, 6])},
    "ice-lake-sp": XEON | energy("ram") | pseudo_events("retiring", "bad-spec") | {
        "uncore_imc_7/event=4,umask=0xf/": uncore(0xf04, 7),
        "uncore_iio_4/event=0x83,umask=4,ch_mask=2,fc_mask=7/":
            uncore(rates.iio_config(0x83, 4, 2), 4)},
    "sapphire-rapids": XEON | UNCORE | energy("ram") | pseudo_events("be-bound", "mem-bound") | {
        "LLC-load-misses": core(0x12a, config1=0x3fbfc00001),
        "cpu/event=0xcd,umask=1,ldlat=3/": core(0x1cd, config1=3),
        "cstate_core/c6-residency/": core(0x3fd),
        "uncore_imc_free_running/dclk/": uncore(0x22b0, 0)},
    "granite-rapids": XEON | UNCORE | {"uncore_upi_1/event=2,umask=0xf/": uncore(0xf02, 1)},
    "alder-lake": MSR | energy("cores", [0]) | {
        "cpu_core/cycles/": core(rates.CYCLES, [0, 1]),
        "cpu_atom/LLC-loads/": core(0x1b7, [2, 3], config1=0x10001)},
    "zen3": EPYC,
    "zen4": EPYC | {"amd_umc_3/event=0xa,rdwrmask=2/":
                    {"cpu2": rates.box_rate(rates.weight(rates.UMC_WRITE), 1, 1)}},
    "powervm": {"hv_24x7/PM_PB_CYC,chip=3/": {"cpu0": rates.hv_24x7(0x80, 3)},
                "hv_24x7/CPM_CS_32MHZ_CYC,domain=2,core=9/": {"cpu0": rates.hv_24x7(0x20, 9, 2)},
                "hv_gpci/request=0x10,starting_index=2,length=8/":
                    {"cpu0": rates.hv_gpci(0x10, 2)}},
}


@pytest.mark.machines(*TRUTH)
def test_perf_sees_the_true_counts_under_a_changing_load(machine):
    hardware.vary_load(80, period=7)
    with perf.stat(TRUTH[machine]) as result:
        hardware.pass_time(60)
    assert result.rates() == {event.strip("{}"): pytest.approx(by_cpu, rel=1e-4)
                              for event, by_cpu in TRUTH[machine].items()}


@pytest.mark.machines("skylake-sp", "ice-lake-sp", "sapphire-rapids", "alder-lake", "zen3", "zen4")
def test_the_watchdog_holds_a_counter(group, machine):
    """On Intel it has the fixed counter for cycles, and on AMD one of the six."""
    codes = {"skylake-sp": [rates.CYCLES, *general(4)], "zen3": general(6), "zen4": general(6)}
    leader = group(RAW, codes.get(machine, [rates.CYCLES, *general(8)]))
    before = leader.read()
    hardware.pass_time(1, step=0.1)
    assert leader.read()[1:] == before[1:]
    hardware.stop_watchdog()
    wait_until(lambda: leader.read()[1] > before[1], "the group to run")


def test_stock_agent_sees_the_true_rates(start):
    stack = start("[spr]\nINSTRUCTIONS_RETIRED\n[dynamic]\nuncore_imc_1.cas_count_read\n",
                  stock=True)
    assert_counts(stack, {"INSTRUCTIONS_RETIRED": rates.core(rates.INSTRUCTIONS),
                          "uncore_imc_1.cas_count_read": rates.uncore(rates.CAS_READ, 1)})
    # It reads every event, one at a time, whatever is asked for.
    assert reads_per_fetch(stack, [value("INSTRUCTIONS_RETIRED")]) == [2, 1, 2, 1]


def test_groups_that_cannot_fit_are_refused(group):
    iio = hardware.pmu_type("uncore_iio_0")
    for kind, configs in [
            (RAW, [rates.SLOTS, *rates.TOPDOWN.values(), rates.CYCLES, *general(9)]),
            (RAW, [0xb1, 0x11, 0x12, 0x13, 0x14, 0x15]),
            (RAW, [rates.CYCLES, rates.SLOTS, rates.TOPDOWN["retiring"]]),
            (iio, [0x183, 0x1c0, 0x483, 0x283])]:
        group(kind, configs[:-1])
        with pytest.raises(OSError) as refusal:
            group(kind, configs)
        assert refusal.value.errno == errno.EINVAL


@pytest.mark.machines("skylake-sp")
def test_a_full_group_opens_beside_a_pinned_event_and_never_runs(group):
    with counters_taken(1):
        leader = group(RAW, [0xb1, 0xb2, 0xb3, 0xb4])
        before = leader.read()
        time.sleep(0.05)
        after = leader.read()
        assert after[0] > before[0] and after[1:] == before[1:]
    wait_until(lambda: leader.read()[1] > after[1], "the group to run")


@pytest.mark.machines("powervm")
def test_hypervisor_reads_are_batched_limited_and_can_fail(group):
    kind = hardware.pmu_type("hv_24x7")
    configs = [1 | 8 * counter << 32 for counter in range(128)]
    leader = group(kind, configs[:127], 0)
    calls = hardware.tally("calls")[0]
    assert len(leader.read()[2]) == 127
    assert (hardware.tally("calls")[0], hardware.tally("reads")[0]) == (calls + 1, 1)
    with pytest.raises(OSError, match="Invalid"):
        group(kind, configs, 0).read()

    with Counter(hardware.pmu_type("hv_gpci"), 0x10, 0, config1=8 << 24) as unbatched:
        hardware.set_parameter("failing", 1)
        assert unbatched.read()[2][0] >= 1 << 63
        with pytest.raises(OSError, match="Input/output"):
            leader.read()
