# SPDX-License-Identifier: GPL-2.0-or-later
"""How the events method treats the host's kernel."""

import re

from harness import trace
from harness.host import CPUS, open_counters
from harness.wait import wait_until

PERF_EVENT_IOC_DISABLE = 0x2401


def test_no_cgroup_event_is_closed_while_it_is_enabled(tree, start):
    """Linux 6.12.23 to 6.12.92 would go on using the cgroup after it was freed."""
    tree.method = "events"
    tree.make("goes", "stays")
    stack = start(tree.config(), env=trace.TRACED["env"],
                  wrapper=[*trace.TRACED["wrapper"], "-e", "trace=perf_event_open,ioctl,close"])
    counters = open_counters(stack.agent_pid)
    (tree.root / "goes").rmdir()
    wait_until(lambda: open_counters(stack.agent_pid) < counters, "its events to be closed")
    stack.reload(tree.config(events="cs software.page-faults"))
    stack.stop()

    last_ioctl, closed = {}, []
    for line in trace.text(stack).splitlines():
        if call := re.match(r"perf_event_open\(\{.*\}, \d+.* = (\d+)", line):
            last_ioctl[int(call[1])] = None
        elif call := re.match(r"ioctl\((\w+), (\w+)", line):
            if (fd := int(call[1], 0)) in last_ioctl:
                last_ioctl[fd] = int(call[2], 0)
        elif (call := re.match(r"close\((\d+)", line)) and int(call[1]) in last_ioctl:
            closed.append(last_ioctl.pop(int(call[1])))
    assert closed == [PERF_EVENT_IOC_DISABLE] * 3 * 2 * len(CPUS) and not last_ioctl
