# SPDX-License-Identifier: GPL-2.0-or-later
"""CPUs leave and return under a running agent."""

from pathlib import Path
from pwd import getpwnam

import pytest

from harness.wait import wait_until
from lab import hardware, rates
from lab.agent import general, raw_config, raw_rates
from lab.hardware import set_online
from lab.meter import Meter, assert_counts, value, values

CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 21, 38, 39


@pytest.mark.machines("skylake-sp")
def test_a_cpu_leaves_and_returns(start):
    codes = general(6)
    stack = start(raw_config(codes))
    meter = Meter(stack, values(raw_rates(codes)))
    meter.sample()

    set_online(2, False)
    meter.truth = values(raw_rates(codes, [0, 1, 3]))
    meter.assert_true_rates()
    assert stack.client.instances(value("RAW_eb1")) == {0: "cpu0", 1: "cpu1", 3: "cpu3"}

    set_online(2, True)
    wait_until(lambda: hardware.tally("held")[2], "counting to resume with no fetch to prompt it")
    meter.truth = values(raw_rates(codes))
    meter.assert_true_rates()
    assert list(stack.client.instances(value("RAW_eb1"))) == [0, 1, 2, 3]


# A dead group of several shrinks, but a dead group of one only stands still.
@pytest.mark.parametrize("events", [1, 3])
def test_a_cpu_leaves_and_returns_while_the_agent_is_not_looking(start, events):
    stack = start(raw_config(general(events)))
    meter = Meter(stack, values(raw_rates(general(events))))
    meter.sample()
    with stack.agent_stopped():
        set_online(1, False)
        set_online(1, True)
    meter.assert_true_rates()


@pytest.mark.machines("alder-lake")
def test_a_hybrid_cpu_that_leaves_as_it_is_being_opened(start):
    """Its PMU then answers ENOENT, as it does for an event that it lacks."""
    stack = start("[dynamic]\ncycles\n")
    # The agent goes on believing in the CPU, as it does for a moment in a real race.
    with hardware.stale(*(f"/sys/{file}" for file in ["devices/system/cpu/online",
                                                      "bus/event_source/devices/cpu_atom/cpus"])):
        set_online(2, False)
        stack.reload("[dynamic]\ncycles\ncpu_atom/branches/\n")
    set_online(2, True)
    wait_until(lambda: value("cpu_atom.branches") in stack.client.names("perfevent.hwcounters"),
               "its name")
    assert_counts(stack, {"cycles": rates.core(rates.CYCLES),
                          "cpu_atom.branches": rates.core(rates.BRANCHES, [2, 3])})


def test_a_cpu_and_a_socket_that_were_offline_at_the_start(start):
    set_online(2, False)
    set_online(3, False)
    stack = start("[dynamic]\ncycles\nbranches 3\nuncore_imc_0.cas_count_read\n")
    assert list(stack.client.fetch(value("cycles"))) == ["cpu0", "cpu1"]
    set_online(2, True)
    set_online(3, True)
    wait_until(lambda: value("branches") in stack.client.names("perfevent.hwcounters"), "its name")
    assert_counts(stack, {"cycles": rates.core(rates.CYCLES),
                          "branches": rates.core(rates.BRANCHES, [3]),
                          "uncore_imc_0.cas_count_read": rates.uncore(rates.CAS_READ, 0)})


def test_a_migrated_uncore_event_keeps_its_instance(start):
    stack = start("[dynamic]\nuncore_imc_1.cas_count_read\nuncore_imc_1.cas_count_write\n")
    meter = Meter(stack, values({"uncore_imc_1.cas_count_read": rates.uncore(rates.CAS_READ, 1),
                                 "uncore_imc_1.cas_count_write": rates.uncore(rates.CAS_WRITE, 1)}))
    meter.sample()
    set_online(2, False)
    meter.assert_true_rates()
    assert hardware.tally("held") == [2, 0, 0, 2]

    # With the whole socket gone the events die, and have to be opened again.
    set_online(3, False)
    wait_until(lambda: all(list(totals) == ["cpu0"] for totals in meter.sample().values.values()),
               "the socket's values to go")
    set_online(3, True)
    set_online(2, True)
    meter.assert_true_rates()
    assert hardware.tally("held") == [2, 0, 0, 2]


@pytest.mark.parametrize("paranoid, user, capabilities",
                         [(2, "nobody", 1 << CAP_PERFMON | 1 << CAP_BPF),
                          (3, "pcp", 1 << CAP_SYS_ADMIN)], ids=["perfmon", "sys_admin"])
def test_reopening_as_an_ordinary_user(start, paranoid, user, capabilities):
    hardware.PARANOID.write_text(str(paranoid))
    stack = start("[dynamic]\ncycles\n", options=["-U", user])
    set_online(3, False)
    set_online(3, True)
    assert_counts(stack, {"cycles": rates.core(rates.CYCLES)})
    status = dict(line.split(":") for line in
                  Path(f"/proc/{stack.agent_pid}/status").read_text().splitlines())
    assert set(status["Uid"].split()) == {str(getpwnam(user).pw_uid)}
    assert int(status["CapEff"], 16) == int(status["CapPrm"], 16) == capabilities
