# SPDX-License-Identifier: GPL-2.0-or-later
"""A local user cannot make the agent write, block or spin."""

import os
import shutil
import subprocess
import time

import cpmapi
import pytest

from faults.counters import CLOCK, CONFIG, CounterChecker, clock_stack
from harness import metrics
from harness.client import PcpError
from harness.host import process_status
from harness.software_machine import needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

CONTENT = "not the agent's to change\n"
# What another user could leave at one of the agent's paths.
FILE_TYPES = {
    "symlink": lambda path, target: path.symlink_to(target),
    "dangling": lambda path, target: path.symlink_to(target.with_name("made")),
    "hardlink": lambda path, target: path.hardlink_to(target),
    "fifo": lambda path, target: os.mkfifo(path),
    "directory": lambda path, target: path.mkdir(),
}


def as_nobody(stack, script):
    """Starts a script that has the lock file's path, and returns once it has printed a line."""
    prologue = "import fcntl, os, signal, sys\npath = sys.argv[1]\n"
    child = stack.spawn(["/usr/bin/python3", "-uc", prologue + script, stack.lock_file],
                        user="nobody", stdout=subprocess.PIPE)
    assert child.stdout.readline()
    return child


@pytest.mark.parametrize("make_file", FILE_TYPES.values(), ids=FILE_TYPES)
def test_a_root_agent_neither_follows_links_nor_blocks_at_its_paths(new_stack, make_file):
    stack = clock_stack(new_stack)
    stack.options = ["-U", "root"]
    (elsewhere := stack.root / "elsewhere").mkdir()
    (target := elsewhere / "target").write_text(CONTENT)
    for suffix in ".new", ".damaged":
        make_file(stack.state_file.with_name(stack.state_file.name + suffix), target)
    make_file(stack.lock_file, target)
    stack.state_file.write_text("damaged\n")
    CounterChecker(stack.start()).await_counting()

    stack.stop()
    stack.state_file.unlink()
    make_file(stack.state_file, target)
    CounterChecker(stack.start()).await_counting()
    assert str(stack.state_file) in "".join(metrics.problems(stack.client))
    assert list(elsewhere.iterdir()) == [target] and target.read_text() == CONTENT


def test_a_huge_state_file_is_left_unread(new_stack):
    stack = clock_stack(new_stack)
    with stack.state_file.open("w") as file:
        file.truncate(1 << 40)
    CounterChecker(stack.start()).await_counting()
    assert "File too large" in "".join(metrics.problems(stack.client))


def test_locks_that_are_not_a_request_for_the_counters_hold_nothing_up(new_stack):
    stack = clock_stack(new_stack).start()
    as_nobody(stack, "file = open(path)\nfcntl.flock(file, fcntl.LOCK_EX)\n"
                     "fcntl.lockf(file, fcntl.LOCK_SH, 0, 1)\nprint()\nsignal.pause()")
    CounterChecker(stack).await_counting()
    stack.restart_agent()
    CounterChecker(stack).await_counting()


def test_a_lease_on_the_lock_file_does_not_hold_up_the_start(new_stack):
    stack = clock_stack(new_stack)
    stack.patient = False
    stack.lock_file.touch()
    shutil.chown(stack.lock_file, "nobody")
    as_nobody(stack, "signal.signal(signal.SIGIO, signal.SIG_IGN)\nfile = open(path)\n"
                     "fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)\nprint()\nsignal.pause()")
    CounterChecker(stack.start()).await_counting()
    assert str(stack.lock_file) in "".join(metrics.problems(stack.client))


def test_wakeups_are_bounded_however_fast_the_lock_is_taken(new_stack):
    def wakeups():
        return int(process_status(stack.agent_pid)["voluntary_ctxt_switches"][0])

    stack = clock_stack(new_stack).start()
    checker = CounterChecker(stack)
    checker.await_counting()
    log, began, before = stack.log, time.monotonic(), wakeups()
    child = as_nobody(stack, "for n in range(50000):\n with open(path) as file:\n"
                             "  fcntl.lockf(file, fcntl.LOCK_SH, 1)\nprint()")
    child.wait()
    # The agent tests the lock at most every 20 ms. A slow machine only raises this bound.
    assert wakeups() - before < 20 + 200 * (time.monotonic() - began)
    checker.await_counting()
    added = stack.log.removeprefix(log).splitlines()
    assert all("Info: paused for" in line or "Info: counting again" in line for line in added)
    assert len(added) < 2 + 100 * (time.monotonic() - began)


def test_refused_stores_leave_no_trace(new_stack):
    stack = clock_stack(new_stack).start()
    log, saved = stack.log, stack.state_file.stat()
    stack.write_config(CONFIG + "[dynamic]\nsoft.ev10\n")
    for name, value in [("perfevent.control.reload", 1), (CLOCK, 0),
                        (f"{metrics.STATUS}.config.file", stack.root / "other.conf")]:
        refused = stack.run("pmstore", "-h", stack.host, name, value, user="nobody", check=False)
        assert "permission" in (refused.stdout + refused.stderr).lower()
    assert "soft.ev10" not in metrics.events(stack.client)
    assert (stack.log, stack.state_file.stat().st_mtime_ns) == (log, saved.st_mtime_ns)


def test_a_fetch_of_gigabytes_is_refused(new_stack):
    stack = clock_stack(new_stack)
    stack.write_config(CONFIG + "[dynamic]\n" + "".join(f"soft/bad={n}/\n" for n in range(1000)))
    context = stack.start().client.context
    pmid = context.pmLookupName(f"{metrics.STATUS}.config.problem")
    with pytest.raises(PcpError) as refusal:
        result = context.pmFetch((pmid._type_ * 15000)(*[pmid[0]] * 15000))
        raise PcpError(result.contents.get_numval(0))
    assert refusal.value.args[0] == cpmapi.PM_ERR_TOOBIG
    wait_until(CounterChecker(stack).check, "the counters to rise")
