# SPDX-License-Identifier: GPL-2.0-or-later
"""On a starved machine, loading the BPF program outlasts pmcd's 5 seconds."""

import pytest

from faults.injection import EVERY_FAULT
from harness.client import PcpError
from harness.wait import wait_until

pytestmark = [pytest.mark.once, pytest.mark.parametrize("method", ["bpf"], indirect=True)]

DEMAND = "perfevent.control.tasks"
LOADS = ["start", "demand", "end of demand"]


@pytest.mark.parametrize("slow", LOADS if EVERY_FAULT else ["demand"])
def test_pmcd_keeps_the_agent(tree, method, new_stack, slow):
    stack = new_stack(tree.config(), patient=False)
    stack.wrapper = ["strace", "-o", "log/strace", "-P", "/sys/kernel/btf/vmlinux",
                     "-e", "trace=openat",
                     "-e", f"inject=openat:delay_enter=6s:when={LOADS.index(slow) + 1}"]
    stack.start()
    pid = stack.agent_pid

    def has_tasks_after_asking(demand):
        try:
            stack.client.store(DEMAND, demand)
            return len(stack.client.names("perfevent.task")) > 1
        except PcpError as error:
            assert "Try again" in str(error)
            return None
    wait_until(lambda: has_tasks_after_asking(1), "processes to be counted")
    wait_until(lambda: has_tasks_after_asking(0) is False, "that to end")
    assert stack.agent_pid == pid
    assert (stack.root / "log/strace").read_text().count("vmlinux") == len(LOADS)
