# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent topdown --drill on described machines. The lab has it on the real drivers."""

import json
import signal
import subprocess

import pytest

from e2e.scripted import steady_stack
from e2e.topdown import SLOTS, shares
from harness.wait import wait_until
from oracle.tables import complete, needs_tables

pytestmark = needs_tables

DRAM = {"cpu_clk_unhalted.thread": 100, "memory_activity.stalls_l1d_miss": 40,
        "memory_activity.stalls_l2_miss": 38, "memory_activity.stalls_l3_miss": 30,
        "exe_activity.bound_on_loads": 40}


def command(stack, *options):
    return [*stack.wrapper, "pcp-perfevent", "topdown", "--drill", "-t", "0.02", *options]


def trees(stack, *options):
    return json.loads(stack.run(*command(stack, "--json", *options)).stdout)["trees"]


def test_it_counts_only_what_is_under_the_bottleneck(new_stack):
    stack = steady_stack(new_stack, "", complete("sapphire-rapids"), SLOTS | DRAM)
    files = {file: file.stat().st_mtime_ns for file in stack.root.rglob("*") if file.is_file()}
    [tree] = trees(stack)
    assert tree["path"] == ["tma_backend_bound", "tma_memory_bound", "tma_dram_bound"]
    assert {node["parent"] for node in tree["nodes"]} == {None, *tree["path"]}
    assert shares(tree)["tma_dram_bound"] == pytest.approx(30, abs=1)
    assert tree["record"] == "perf record -g -e mem_load_retired.l3_miss:P -a -- sleep 10"
    assert files == {file: file.stat().st_mtime_ns for file in stack.root.rglob("*")
                     if file.is_file()}

    [tree] = trees(stack, "-C", "socket1", "-l", "2")
    assert (tree["cpus"], tree["path"]) == ("4-7", ["tma_backend_bound", "tma_memory_bound"])
    for options, error in [(["-C", "9"], "CPU 9 is not online"), (["--pid", 2**30], "no process"),
                           (["--cgroup", "/no/such"], "no cgroup"), (["-s", 2], "leave out -S")]:
        assert error in stack.run(*command(stack, *options), check=False).stderr
    stack.lock_file.touch()
    assert "perfalloc holds" in stack.run("perfalloc", *command(stack), check=False).stderr

    stack.env["PERFEVENT_TABLES"] = str(stack.root / "none")
    found = json.loads(stack.run(*command(stack, "--json")).stdout)
    assert found["trees"][0]["path"] == ["backend_bound", "memory_bound"]
    assert "deeper levels need the vendor's tables" in found["notes"][0]

    process = stack.spawn(command(stack, "-t", "600"), stderr=subprocess.PIPE, text=True)
    # The scripted kernel's events are descriptors of /dev/zero.
    wait_until(lambda: "/dev/zero" in stack.run("ls", "-l", f"/proc/{process.pid}/fd",
                                                check=False).stdout, "it to count")
    process.send_signal(signal.SIGTERM)
    assert "interrupted" in process.communicate()[1] and process.returncode == 1


def test_each_core_type_goes_its_own_way(new_stack):
    stack = steady_stack(
        new_stack, "", complete("alder-lake"),
        {f"cpu_core/{name}/": rate for name, rate in (SLOTS | DRAM).items()} | {
            "cpu_atom/cpu_clk_unhalted.core/": 100, "cpu_atom/topdown_retiring.all/": 200,
            "cpu_atom/topdown_fe_bound.all/": 300, "cpu_atom/topdown_fe_bound.itlb/": 150,
            "cpu_atom/topdown_fe_bound.frontend_latency/": 200})
    paths = {"cpu_core": ["tma_backend_bound", "tma_memory_bound", "tma_dram_bound"],
             "cpu_atom": ["tma_frontend_bound", "tma_ifetch_latency", "tma_itlb_misses"]}
    found = {tree["core_type"]: tree for tree in trees(stack)}
    assert {name: tree["path"] for name, tree in found.items()} == paths
    assert " -e cpu_core/mem_load_retired.l3_miss/P " in found["cpu_core"]["record"]
    assert [tree["path"] for tree in trees(stack, "-C", "cpu_atom")] == [paths["cpu_atom"]]


@pytest.mark.parametrize("machine, rates, path, event", [
    ("neoverse-v2", {"cpu_cycles": 100, "stall_slot": 400, "stall_slot_backend": 320,
                     "stall_slot_frontend": 80, "op_spec": 10, "op_retired": 6},
     ["backend_bound"], "cycles"),
    ("zen4", {"ls_not_halted_cyc": 100, "de_no_dispatch_per_slot.backend_stalls": 300,
              "ex_ret_ops": 120, "de_src_op_disp.all": 150, "ex_no_retire.not_complete": 10,
              "ex_no_retire.load_not_complete": 8},
     ["backend_bound", "backend_bound_memory"], "cache-misses")], ids=["neoverse-v2", "zen4"])
def test_amd_and_arm_have_no_thresholds_or_events_to_sample(new_stack, machine, rates, path, event):
    [tree] = trees(steady_stack(new_stack, "", complete(machine), rates))
    assert (tree["verdict"], tree["path"]) == ("largest_loss", path)
    assert tree["record"] == f"perf record -g -e {event} -a -- sleep 10"
