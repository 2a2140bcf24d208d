# SPDX-License-Identifier: GPL-2.0-or-later
"""Each allocation, open, read, ioctl and bpf() fails in turn, in each of the agent's operations."""

import errno
import signal
from collections import Counter
from contextlib import closing

import pytest

from faults import operations
from faults.counters import CLOCK, CONFIG, clock_stack
from faults.injection import EVERY_FAULT, KILL, Injector, Kind
from faults.trial import NOT_REACHED, Trial
from harness import metrics
from harness.cgroups import why_no_bpf
from harness.client import PcpError
from harness.software_machine import needs_two_cpus

pytestmark = needs_two_cpus

# The short form fails this many calls of each kind.
SAMPLES = 3
# Allocations far outnumber the other calls, so the full form shares them among the workers.
ALLOCATION_SHARDS = 8 if EVERY_FAULT else 1

PLAIN = [Kind.ALLOCATE, Kind.OPEN, Kind.READ, Kind.IOCTL]

SWEEPS = [
    *((setup, operation, PLAIN) for setup in ("sysfs", "libpfm", "tables", "cgroups")
      for operation in (operations.start_up, operations.reload)),
    ("bpf", operations.reload, [Kind.IOCTL, Kind.BPF]),
    ("sysfs", operations.hotplug, PLAIN),
    ("cgroups", operations.add_and_remove_cgroup, [Kind.ALLOCATE, Kind.OPEN, Kind.READ]),
    ("sysfs", operations.requests, [Kind.ALLOCATE, Kind.READ]),
    ("sysfs", operations.pause, [Kind.ALLOCATE, Kind.READ, Kind.IOCTL]),
]
if EVERY_FAULT:
    SWEEPS += [
        ("bpf", operations.start_up, [*PLAIN, Kind.BPF]),
        ("bpf", operations.reload, [Kind.ALLOCATE, Kind.OPEN, Kind.READ]),
        ("bpf", operations.add_and_remove_cgroup, [Kind.ALLOCATE, Kind.BPF]),
        ("bpf", operations.pause, [Kind.OPEN, Kind.BPF]),
    ]


def cases():
    for setup, operation, kinds in SWEEPS:
        for kind in kinds:
            shards = ALLOCATION_SHARDS if kind == Kind.ALLOCATE else 1
            for shard in range(shards):
                name = f"{setup}-{operation.__name__}-{kind.name.lower()}"
                yield pytest.param(setup, operation, kind, slice(shard, None, shards),
                                   id=f"{name}-{shard}" if shards > 1 else name)


@pytest.fixture
def sysfs(new_stack):
    return operations.Setup(clock_stack(new_stack))


@pytest.fixture
def libpfm(new_stack):
    return operations.LibpfmSetup(clock_stack(new_stack))


@pytest.fixture
def tables(new_stack):
    return operations.TablesSetup(clock_stack(new_stack))


@pytest.fixture
def cgroups(tree, new_stack):
    tree.method = "events"
    with closing(operations.CgroupSetup(clock_stack(new_stack), tree)) as setup:
        yield setup


@pytest.fixture
def bpf(tree, new_stack):
    """The config asks for BPF by name, so that a run in which it is not used has a problem."""
    if reason := why_no_bpf():
        pytest.skip(reason)
    tree.method = "bpf"
    with closing(operations.CgroupSetup(clock_stack(new_stack), tree)) as setup:
        yield setup


def calls_to_fail(calls, shard):
    if EVERY_FAULT or calls <= SAMPLES:
        return range(1, calls + 1)[shard]
    return [calls * n // (SAMPLES + 1) + 1 for n in range(1, SAMPLES + 1)]


@pytest.mark.parametrize("setup, operation, kind, shard", list(cases()))
def test_no_failing_call_crashes_the_agent_or_falsifies_a_counter(
        request, setup, operation, kind, shard):
    trial = Trial(request.getfixturevalue(setup), operation, kind)
    calls = trial.count_calls()
    assert calls > 0, "the shim saw no such call"
    outcomes, failures = Counter(), []
    for nth in calls_to_fail(calls, shard):
        try:
            outcomes[trial.fail_call(nth)] += 1
        except (Exception, pytest.fail.Exception) as error:
            failures.append(f"call {nth} of {calls}: {type(error).__name__}: {error}\n"
                            + trial.stacks())
    print(f"{calls} calls: {dict(outcomes)}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
    assert outcomes[NOT_REACHED] < outcomes.total()


@pytest.mark.parametrize("error", [KILL, errno.ENOSPC], ids=["killed", "full"])
def test_saved_ids_survive_a_failure_at_each_step_of_saving(new_stack, error):
    stack = clock_stack(new_stack)
    injector = Injector(stack)
    desc = stack.start().client.desc(CLOCK)
    injector.arm(Kind.SAVE)
    stack.reload(CONFIG + "[dynamic]\nsoft.tagged tag:0\n")
    steps = injector.disarm()
    assert steps >= 4
    for step in range(1, steps + 1):
        saved = stack.state_file.read_bytes()
        injector.arm(Kind.SAVE, step, error)
        config = CONFIG + f"[dynamic]\nsoft.tagged tag:{step}\n"
        if error == KILL:
            with pytest.raises(PcpError):
                stack.reload(config)
            assert injector.exit_status() == 128 + signal.SIGKILL
        else:
            stack.reload(config)
            assert "No space left" in "".join(metrics.problems(stack.client))
        injector.disarm()
        assert stack.state_file.read_bytes() == saved
        if error == KILL:
            stack.stop()
            stack.start()
        else:
            stack.reload()
        assert stack.client.desc(CLOCK) == desc and metrics.problems(stack.client) == []
        assert f"tagged_tag_{step}.value" in stack.state_file.read_text()
        assert list(stack.state_file.parent.iterdir()) == [stack.state_file]
