# SPDX-License-Identifier: GPL-2.0-or-later
"""Tracepoints of the real kernel: filters, wildcards, and adding one after dropping privilege."""

import os
import time
from pathlib import Path

from harness import metrics
from harness.host import CPUS
from harness.metrics import value
from harness.tracefs import WITH_TRACEFS, needs_tracefs
from harness.wait import wait_until

pytestmark = needs_tracefs

NAME = f"qa{os.getpid()}"


def total(stack, event):
    return sum(stack.client.fetch(value(event)).values())


def rename_this_thread(names):
    own = Path("/proc/thread-self/comm")
    before = own.read_text().strip()
    for name in [*names, before]:
        own.write_text(name)


def test_a_filter_counts_exactly_what_it_matches(start):
    stack = start(f"""
        [dynamic]
        task:task_rename filter='newcomm == "{NAME}a"'
        task:task_rename/filter='newcomm ~ "{NAME}?"',name=both/
        task:task_rename --filter 'no_such_field == 1'
        task:task_rename
    """, wrapper=WITH_TRACEFS)
    rename_this_thread([f"{NAME}a", f"{NAME}b", f"{NAME}b"] * 7)
    assert total(stack, f"task_task_rename_newcomm_eq_{NAME}a") == 7
    assert total(stack, "both") == 21
    assert total(stack, "task_task_rename") >= 22
    [(line, problem)] = metrics.problems_by_line(stack.client).items()
    assert line == 5 and "check the filter against the fields" in problem


def test_a_reload_adds_tracepoints(start):
    stack = start("[dynamic]\ncs\n", wrapper=WITH_TRACEFS)
    stack.reload(f"""
        [dynamic]
        sched:sched_wak*
        task:task_rename/filter='newcomm == "{NAME}"',name=renamed/
        sched:sched_swich
    """)
    rename_this_thread([NAME] * 3)
    time.sleep(0.001)
    assert total(stack, "renamed") == 3
    assert total(stack, "sched_sched_waking") > 0
    assert {"sched_sched_wakeup", "sched_sched_wakeup_new"} < set(metrics.events(stack.client))
    [(line, problem)] = metrics.problems_by_line(stack.client).items()
    assert line == 5 and "did you mean 'sched:sched_switch'?" in problem


def test_removed_tracepoints_are_all_closed_in_the_end(start):
    """The kernel takes long over each, so that is done between requests."""
    stack = start("[dynamic]\ncs\n", wrapper=WITH_TRACEFS)

    def descriptors():
        return len(list(Path(f"/proc/{stack.agent_pid}/fd").iterdir()))

    before = descriptors()
    stack.reload("[dynamic]\ncs\nsched:sched_process_*\n")
    added = len(metrics.events(stack.client)) - 1
    assert added > 3 and descriptors() == before + added * len(CPUS)
    stack.reload("[dynamic]\ncs\n")
    wait_until(lambda: descriptors() == before, "the tracepoints to be closed")


def test_compare_gives_perf_the_filter(new_stack):
    stack = new_stack("[dynamic]\nsched:sched_switch filter='prev_pid == -1'\n")
    done = stack.run(*WITH_TRACEFS, "pcp-perfevent", "compare", stack.config_file)
    assert done.stdout.splitlines()[2].split()[1:] == ["0", "0", "agree"]
