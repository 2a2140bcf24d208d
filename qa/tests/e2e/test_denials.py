# SPDX-License-Identifier: GPL-2.0-or-later
"""A watch or socket that is denied, as by SELinux, is reported and made up for."""

import pytest

from harness import metrics
from harness.metrics import ACTIVE, STATUS, value
from harness.software_machine import BOTH, MACHINE, needs_two_cpus
from harness.wait import wait_until

FAULTS = "perfevent.cgroup.software.page_faults.value"


def denying(*calls):
    """Stack's options for an agent whose system calls of these names fail."""
    names = ",".join(calls)
    return {"wrapper": ["strace", "-o", "log/strace", "-e", f"trace={names}",
                        "-e", f"inject={names}:error=EACCES"],
            "env": {"ASAN_OPTIONS": "detect_leaks=0"}}   # the leak checker needs ptrace itself


def assert_warned(stack, cause):
    warning, = [text for text in metrics.problems(stack.client) if cause in text]
    assert "Permission denied" in warning and "SELinux" in warning
    assert warning in stack.log


@pytest.mark.parametrize("call", ["inotify_add_watch", "inotify_init1"])
def test_cgroups_are_found_by_fetching(tree, start, call):
    tree.method = "events"
    tree.make("old")
    stack = start(tree.config(extra="linger = 0"), **denying(call))
    assert_warned(stack, "cannot watch every cgroup")
    tree.make("new")
    (tree.root / "old").rmdir()
    wait_until(lambda: list(stack.client.fetch(FAULTS)) == [tree.instance("new")], "the new one")


def test_a_denial_that_comes_later_is_reported(tree, start):
    stack = start("[dynamic]\nsoftware.cpu-clock\n", **denying("inotify_add_watch"))
    tree.method = "events"
    stack.reload(tree.config())
    assert_warned(stack, "cannot watch every cgroup")


def test_perfalloc_pauses_the_agent_even_if_nobody_fetches(start):
    stack = start("[dynamic]\nsoftware.cpu-clock\n", **denying("inotify_add_watch"))
    assert_warned(stack, "cannot watch the lock file")
    assert stack.run("perfalloc", "pmprobe", "-v", ACTIVE).stdout == f"{ACTIVE} 1 0\n"
    wait_until(lambda: stack.client.value(f"{STATUS}.paused") == 0, "the pause to end")


@needs_two_cpus
@pytest.mark.parametrize("call", ["socket", "bind"])
def test_hotplug_is_found_by_fetching(start, call):
    # Without inotify, the agent cannot watch a described machine's list of CPUs either.
    stack = start("[dynamic]\nsoft.clock\n", machine=MACHINE, **denying(call, "inotify_add_watch"))
    assert_warned(stack, "cannot listen for CPU hotplug")
    for online, instances in ("0", ["cpu0"]), ("0-1", BOTH):
        (stack.sysfs / "devices/system/cpu/online").write_text(online + "\n")
        wait_until(lambda: list(stack.client.fetch(value("soft.clock"))) == instances,
                   f"values on CPUs {online}")
    assert list(metrics.wait_for_rise(stack.client, value("soft.clock"))) == BOTH
