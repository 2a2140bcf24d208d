# SPDX-License-Identifier: GPL-2.0-or-later
"""The module is a fair witness: perf and the stock agent see in it what they see in hardware."""

import errno
import time
from contextlib import ExitStack

import pytest

from harness.programs import run
from harness.wait import wait_until
from lab import hardware, rates
from lab.agent import reads_per_fetch
from lab.hardware import RAW, Counter, become, counters_taken
from lab.meter import assert_counts, value


def perf_rates(events):
    """Counts per second of running time, by event and CPU."""
    report = run(["perf", "stat", "-aA", "-x;", "--no-scale", "--no-merge", "-e", events, "true"])
    found = {}
    for line in report.stderr.splitlines():
        cpu, count, _, event, running = line.split(";")[:5]
        found.setdefault(event, {})[cpu.lower()] = float(count) / int(running) * 1e9
    return found


@pytest.fixture
def group():
    with ExitStack() as opened:
        def open_group(kind, configs, cpu=1):
            leader = opened.enter_context(Counter(kind, configs[0], cpu))
            for config in configs[1:]:
                opened.enter_context(Counter(kind, config, cpu, leader))
            return leader
        yield open_group


@pytest.mark.parametrize("machine, truth", [
    ("xeon", {"cycles": rates.core(rates.CYCLES),
              "instructions:u": rates.core(rates.INSTRUCTIONS, share=0.75),
              "LLC-load-misses": rates.core(0x22a),
              "cpu/mem-loads/": rates.core(0x1cd, config1=3),
              "uncore_imc_1/event=5,umask=0xcf/": rates.uncore(rates.CAS_READ, 1),
              "uncore_iio_0/event=0x83,umask=4,ch_mask=2,fc_mask=7/":
                  rates.uncore(rates.iio_config(0x83, 4, 2), 0)}),
    ("hybrid", {"cpu_core/cycles/": rates.core(rates.CYCLES, [0, 1]),
                "cpu_atom/LLC-loads/": rates.core(0x12a, [2, 3])}),
])
def test_perf_sees_the_true_rates(machine, truth):
    become(machine)
    assert perf_rates(",".join(truth)) == {
        event: pytest.approx(by_cpu, rel=1e-3) for event, by_cpu in truth.items()}


def test_stock_agent_sees_the_true_rates(start):
    become("xeon")
    stack = start("[spr]\nINSTRUCTIONS_RETIRED\n[dynamic]\nuncore_imc_1.cas_count_read\n",
                  stock=True)
    assert_counts(stack, {"INSTRUCTIONS_RETIRED": rates.core(rates.INSTRUCTIONS),
                          "uncore_imc_1.cas_count_read": rates.uncore(rates.CAS_READ, 1)})
    # It reads every event, one at a time, whatever is asked for.
    assert reads_per_fetch(stack, [value("INSTRUCTIONS_RETIRED")]) == [2, 1, 2, 1]


def test_groups_are_checked_as_on_x86(group):
    become("xeon")
    general = list(range(0xb1, 0xb9))
    iio = hardware.pmu_type("uncore_iio_0")
    for kind, configs in [
            (RAW, [rates.SLOTS, *rates.TOPDOWN.values(), rates.CYCLES, *general, 0xb9]),
            (RAW, [0xb1, 0x11, 0x12, 0x13, 0x14, 0x15]),
            (RAW, [rates.CYCLES, rates.SLOTS, rates.TOPDOWN["retiring"]]),
            (iio, [0x183, 0x1c0, 0x483, 0x283])]:
        group(kind, configs[:-1])
        with pytest.raises(OSError) as refusal:
            group(kind, configs)
        assert refusal.value.errno == errno.EINVAL


def test_a_full_group_opens_beside_a_pinned_event_and_never_runs(group):
    become("core", counters=4)
    with counters_taken(1):
        leader = group(RAW, [0xb1, 0xb2, 0xb3, 0xb4])
        before = leader.read()
        time.sleep(0.05)
        after = leader.read()
        assert after[0] > before[0] and after[1:] == before[1:]
    wait_until(lambda: leader.read()[1] > after[1], "the group to run")


def test_hypervisor_reads_are_batched_limited_and_can_fail(group):
    become("power")
    kind = hardware.pmu_type("hv_24x7")
    configs = [2 | core << 16 | 0x20 << 32 for core in range(128)]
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
