# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters per cgroup, on a PMU with too few counters and CPUs that come and go.

Starting an agent is slow here, so most tests go from one method to the other by a reload.
"""

import os

import pytest

from harness import programs
from harness.host import await_sleep
from harness.jobs import NO_SHEDDING, assert_jobs_are_exact
from harness.metrics import STATUS
from harness.programs import BUILD
from harness.wait import wait_until
from lab import cgroups, hardware, rates
from lab.agent import general, raw_config, raw_rates, states
from lab.hardware import counters_taken, set_online
from lab.meter import assert_counts, value

EVENTS = {"cycles": rates.CYCLES, "rb7": 0xb7, "rb8": 0xb8, "rb9": 0xb9}
AGENT = f"[agent]\n{NO_SHEDDING}"
CONFIG = f"{AGENT}[cgroups]\nmatch = /lab-*\nevents = {' '.join(EVENTS)}\n"
BUSY, IDLE = "/lab-busy", "/lab-idle"


@pytest.fixture
def busy():
    """A cgroup for the workload, beside one that stays idle."""
    made = [cgroups.ROOT / name for name in ("lab-busy", "lab-idle")]
    for cgroup in made:
        cgroup.mkdir()
    yield made[0]
    for cgroup in made:
        cgroup.rmdir()


def method_of(stack):
    return stack.client.value(f"{STATUS}.cgroups.method")


def each_method(start, config):
    """Gives one stack twice, counting by each method in turn."""
    stack = start(config)
    assert method_of(stack) == "bpf"
    yield stack
    stack.reload(f"{config}[agent]\ncgroup_method = events\n")
    assert method_of(stack) == "events"
    yield stack


def totals(stack, leaf="value", cgroup=BUSY):
    found = stack.client.fetch_all([f"perfevent.cgroup.{event}.{leaf}" for event in EVENTS])
    return {event: by_cgroup.get(cgroup, 0) for event, by_cgroup in zip(EVENTS, found.values())}


def assert_work_is_counted(stack, cgroup, cpu):
    before = totals(stack)
    seconds = cgroups.work(cgroup, cpu)
    # If a save read the group just before the work ended, the time since may await its estimate.
    after = wait_until(lambda: all((found := totals(stack)).values()) and found, "values")
    counted = {event: total - before[event] for event, total in after.items()}
    assert counted == {
        event: pytest.approx(seconds * rates.core(config)[f"cpu{cpu}"], rel=0.01)
        for event, config in EVENTS.items()}, method_of(stack)


@pytest.mark.machines("skylake-sp")
def test_cgroups_take_turns_with_system_wide_events(start, busy):
    for stack in each_method(start, raw_config(general(3)) + CONFIG):
        assert_work_is_counted(stack, busy, 1)
        assert_work_is_counted(stack, busy, 3)
        assert 0.1 < totals(stack, "dutycycle")["rb7"] < 0.9
        assert not any(totals(stack, cgroup=IDLE).values())
        assert set(states(stack).values()) <= {"counting", "multiplexed"}
        await_sleep(stack.agent_pid)
    assert_counts(stack, raw_rates(general(3)))


@pytest.mark.machines("skylake-sp")
def test_processes_have_their_own_counts_of_multiplexed_events(start, busy):
    def cpu_seconds(cgroup, cpu):
        """By the scheduler's account, which includes the process's start, outside the cgroup."""
        before = os.times()
        cgroups.work(cgroup, cpu)
        after = os.times()
        return (after.children_user + after.children_system
                - before.children_user - before.children_system)

    client = start(f"{raw_config(general(3))}{AGENT}[processes]\nmatch = sh\n"
                   f"events = {' '.join(EVENTS)}\n").client
    ran = {f"/{cgroup.name}": (f"cpu{cpu}", cpu_seconds(cgroup, cpu))
           for cpu, cgroup in [(1, busy), (3, busy.with_name("lab-idle"))]}
    instances = {cgroup: instance for instance, cgroup
                 in client.fetch(f"{STATUS}.process.cgroup").items() if cgroup in ran}
    for event, config in EVENTS.items():
        counts = client.fetch(f"perfevent.process.{event}.value")
        assert {cgroup: counts[instance] for cgroup, instance in instances.items()} == {
            cgroup: pytest.approx(seconds * rates.core(config)[cpu], rel=0.02)
            for cgroup, (cpu, seconds) in ran.items()}, event
    assert 0.1 < client.fetch("perfevent.process.rb7.dutycycle")[instances[BUSY]] < 0.9


@pytest.mark.machines("skylake-sp")
def test_multiplexed_events_are_right_where_the_kernel_misreports_their_times(start, busy):
    hardware.set_parameter("stale_cgroup_clock", 1)
    stack = start(f"{raw_config(general(3))}{CONFIG}[agent]\ncgroup_method = events\n")
    for cpu in 1, 2, 3:
        assert_work_is_counted(stack, busy, cpu)
    assert 0.1 < totals(stack, "dutycycle")["rb7"] < 0.9


@pytest.mark.machines("skylake-sp")
def test_cgroup_v1_is_counted_by_either_method_but_by_bpf_only_with_btf(start):
    with cgroups.v1() as root:
        (step := root / "lab-busy/step").mkdir(parents=True)
        with cgroups.without_btf():
            stack = start(CONFIG)
        assert method_of(stack) == "events"
        assert "BTF" in stack.client.value(f"{STATUS}.cgroups.reason")
        assert_work_is_counted(stack, step, 1)
        stack.restart_agent()
        assert method_of(stack) == "bpf"
        assert_work_is_counted(stack, step, 2)

        with stack.agent_stopped():
            (job := root / "lab-job").mkdir()
            seconds = cgroups.work(job, 3)
            job.rmdir()
        assert wait_until(lambda: totals(stack, cgroup="/lab-job")["rb7"], "the job") == (
            pytest.approx(seconds * rates.core(0xb7)["cpu3"], rel=0.01))
        stack.stop()


@pytest.mark.machines("skylake-sp")
def test_bpf_takes_no_counters_and_the_top_level_adds_up_to_the_machine(start, busy):
    """The system-wide events leave no general counter free. The tests run in the root."""
    stack = start(f"[dynamic]\n{chr(10).join(EVENTS)}\n{CONFIG}match = /\n")
    assert method_of(stack) == "bpf"
    assert hardware.tally("held") == [len(EVENTS)] * len(hardware.CPUS)
    names = ["perfevent.cgroup.rb7.value", value("rb7")]
    before = stack.client.fetch_all(names)
    truth = {f"/{cgroup.name}": cgroups.work(cgroup, cpu) * rates.core(0xb7)[f"cpu{cpu}"]
             for cpu, cgroup in [(1, busy), (2, busy.with_name("lab-idle"))]}

    def rises():
        return [{key: total - before[name][key] for key, total in values.items()}
                for name, values in stack.client.fetch_all(names).items()]

    # One fetch reads the two at different moments, which matters less as the interval grows.
    hardware.pass_time(60, step=10)
    by_cgroup, by_cpu = rises()
    assert by_cgroup.pop("/") == pytest.approx(sum(by_cpu.values()), rel=0.01)
    assert by_cgroup == pytest.approx(truth, rel=0.01)
    assert set(totals(stack, "dutycycle").values()) == {1}
    assert set(states(stack).values()) == {"counting"}


@pytest.mark.machines("skylake-sp")
@pytest.mark.parametrize("how", ["bpf", "events"])
def test_a_cgroup_whose_group_starves_is_split(start, busy, how):
    with counters_taken(2):
        stack = start(f"{CONFIG}[agent]\ncgroup_method = {how}\n")
        assert method_of(stack) == how
        wait_until(lambda: cgroups.work(busy, 1, steps=5) and all(totals(stack).values()),
                   "a split")
        cgroups.work(busy, 1)
        assert_work_is_counted(stack, busy, 1)


@pytest.mark.machines("alder-lake")
def test_totals_on_both_core_types_survive_hotplug_and_perfalloc(start, busy):
    for stack in each_method(start, CONFIG):
        assert_work_is_counted(stack, busy, 2)
        before = totals(stack)
        set_online(2, False)
        wait_until(lambda: all(totals(stack).values()), "a plan without that CPU")
        assert totals(stack) == before
        set_online(2, True)
        wait_until(lambda: cgroups.work(busy, 2, steps=0)
                   and all(total > before[event] for event, total in totals(stack).items()),
                   "reopening")
        assert_work_is_counted(stack, busy, 2)

        before = totals(stack)
        holder = stack.spawn([BUILD / "perfalloc"])
        wait_until(lambda: stack.client.value(f"{STATUS}.paused"), "the pause")
        cgroups.work(busy, 0, steps=20)
        assert not any(hardware.tally("held"))
        assert stack.client.fetch("perfevent.cgroup.rb7.value") == {}
        programs.stop(holder)
        wait_until(lambda: not stack.client.value(f"{STATUS}.paused"), "counting to go on")
        assert wait_until(lambda: all(totals(stack).values()) and totals(stack), "values") == before
        assert stack.client.fetch(f"{STATUS}.cgroup.coverage")[BUSY] < 1
        assert_work_is_counted(stack, busy, 0)


def test_topdown_and_ipc_by_cgroup(start, busy):
    """Reading a pseudo event resets the hardware, which BPF does at every switch."""
    shares = {"retiring": "retiring", "bad_speculation": "bad-spec", "frontend_bound": "fe-bound",
              "backend_bound": "be-bound"}
    slots = rates.core(rates.SLOTS)["cpu1"]
    ipc = rates.core(rates.INSTRUCTIONS)["cpu1"] / rates.core(rates.CYCLES)["cpu1"]
    # The formulas take dropped uops from the front end, and so give them to bad speculation.
    dropped = rates.core(rates.DROPPED)["cpu1"]
    corrections = {"frontend_bound": -dropped, "bad_speculation": dropped}
    counts = {"perfevent.cgroup.topdown.slots.value": slots}
    ratios = {"perfevent.cgroup.ratio.ipc.ipc": pytest.approx(ipc, rel=0.01)}
    for name, event in shares.items():
        rate = rates.topdown(event)["cpu1"] + corrections.get(name, 0)
        counts[f"perfevent.cgroup.topdown.{name}.value"] = rate
        ratios[f"perfevent.cgroup.ratio.topdown.{name}"] = pytest.approx(rate / slots, abs=0.005)
        ratios[f"perfevent.cgroup.metric.tma_{name}"] = pytest.approx(100 * rate / slots, abs=0.5)
    hardware.stop_watchdog()
    for stack in each_method(start, f"{AGENT}[bundles]\ntopdown\n[cgroups]\nmatch = /lab-*\n"
                             "events = topdown cycles instructions\nmetrics = TopdownL1\n"):
        before = stack.client.fetch_all([*counts, *ratios])
        seconds = cgroups.work(busy, 1)
        after = stack.client.fetch_all([*counts, *ratios])
        assert {name: (after[name][BUSY] - before[name][BUSY]) / seconds
                for name in counts} == pytest.approx(counts, rel=0.01), method_of(stack)
        assert {name: after[name] for name in ratios} == {
            name: {BUSY: ratio} for name, ratio in ratios.items()}, method_of(stack)


@pytest.mark.machines("sapphire-rapids-vm")
def test_short_jobs_have_exact_counts_on_a_kernel_that_preempts(start, tree):
    assert_jobs_are_exact(start, tree, ["self", "asleep", "running", "clone"], 150)


def test_departed_cgroups_leave_no_watch_behind(start, busy):
    """Some kernels keep a watch on a removed cgroup until its owner gives it up."""
    stack = start("[cgroups]\nmatch = /lab-busy/*/*\nevents = software.page-faults\n"
                  "[agent]\ncgroup_method = events\n")

    def watches():
        # A descriptor may close while they are being read.
        return stack.run("sh", "-c", f"cat /proc/{stack.agent_pid}/fdinfo/*",
                         check=False).stdout.count("inotify wd:")

    before = watches()
    pods = [busy / f"pod{n}" for n in range(5)]
    for pod in pods:
        pod.mkdir()
    wait_until(lambda: watches() == before + len(pods), "the pods to be watched")
    for pod in pods:
        pod.rmdir()
    wait_until(lambda: watches() == before, "the watches to be given up")
