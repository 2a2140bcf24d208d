# SPDX-License-Identifier: GPL-2.0-or-later
"""topdown --drill on each kind of machine. It takes minutes, so only make check-drill runs it."""

import pytest

from e2e.topdown import shares
from lab import hardware
from lab.topdown import CGROUP, CONFIG, assert_perf_takes, spinning, trees
from oracle.tables import needs_tables

pytestmark = needs_tables

# The path's first nodes, and their shares by the lab's rates.
INTEL = {"tma_backend_bound": 30, "tma_core_bound": 12}
PATHS = {"sapphire-rapids": INTEL, "alder-lake": INTEL,
         "skylake-sp": {"tma_backend_bound": 30, "tma_core_bound": 16},
         "zen4": {"backend_bound": 25}, "sapphire-rapids-vm": {"backend_bound": 70}}


def assert_path(tree, machine):
    path = PATHS[machine]
    assert tree["path"][:len(path)] == list(path)
    assert {name: shares(tree)[name] for name in path} == pytest.approx(path, abs=2)
    assert_perf_takes(tree["record"])


@pytest.mark.machines(*PATHS)
def test_the_machine_and_some_cpus(start, machine):
    stack = start(CONFIG)
    for options in [], ["-C", "0-1"]:
        by_type = {tree["core_type"]: tree for tree in trees(stack, "--drill", *options)}
        assert_path(by_type.get(None) or by_type["cpu_core"], machine)
        assert ("cpu_atom" in by_type) == (machine == "alder-lake" and not options)


@pytest.mark.machines("skylake-sp")
def test_half_a_core_has_all_of_level_1(start):
    [tree] = trees(start(CONFIG), "--drill", "-C", "1", "-l", "1")
    assert len(tree["nodes"]) == 4 and None not in shares(tree).values()


@pytest.mark.machines("sapphire-rapids", "zen4")
def test_a_cgroup_or_process_has_only_its_own_work(start, machine):
    stack = start(CONFIG)
    with spinning(stack, 1) as pid:
        for options in ["--pid", pid], ["--cgroup", CGROUP]:
            assert_path(trees(stack, "--drill", *options)[0], machine)
        stack.reload(f"{CONFIG}[agent]\ncgroup_method = events\n")
        assert_path(trees(stack, "--drill", "--cgroup", CGROUP)[0], machine)
    asleep = stack.spawn(["sleep", "600"])
    done = stack.run("pcp-perfevent", "topdown", "--drill", "--pid", asleep.pid, check=False)
    assert (done.returncode, done.stdout) == (1, "") and "it did not run" in done.stderr


def test_the_agents_own_trees_by_cgroup_and_process(start):
    stack = start(f"{CONFIG}[cgroups]\nmatch = /lab-*\nevents = topdown\n")
    hardware.set_parameter("stall", 50)
    with spinning(stack, 1) as pid:
        for options in ["--cgroup", CGROUP], ["--pid", pid]:
            [tree] = trees(stack, *options)
            assert shares(tree)["backend_bound"] == pytest.approx(50, abs=1)
