# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent survives failures of sysfs, the disk, pmcd and its clients."""

import itertools
import json
import os
import resource
import shutil
import signal
import subprocess

import pytest

from faults.injection import EVERY_FAULT, KILL, Injector, Kind
from faults.counters import CLOCK, CONFIG, CounterChecker, clock_stack
from harness import metrics
from harness.host import open_files
from harness.programs import is_running
from harness.software_machine import needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

DAMAGES = {
    "missing": lambda file: None,
    "empty": lambda file: file.write_bytes(b""),
    "nonsense": lambda file: file.write_bytes(b"-1,\xff=?:99999999999999999999\n"),
    "directory": lambda file: file.mkdir(),
    "fifo": os.mkfifo,
}
# Real machines may lack these files, so their loss is not a problem to report.
OPTIONAL = {"ev1.scale", "modalias", "physical_package_id"}
# The short form damages only these.
ESSENTIAL = {"online", "type", "cpumask", "event", "clock"}


@pytest.mark.parametrize("damage", DAMAGES.values(), ids=DAMAGES)
def test_a_sysfs_file_may_go_bad_and_come_back(new_stack, damage):
    stack = clock_stack(new_stack).start()
    checker = CounterChecker(stack)
    checker.await_counting()
    files = [file for file in sorted(stack.sysfs.rglob("*")) if file.is_file()
             and (file.name not in OPTIONAL if EVERY_FAULT else file.name in ESSENTIAL)]
    assert files
    for file in files:
        content = file.read_bytes()
        file.unlink()
        damage(file)
        stack.reload()
        # An empty cpumask is what a PMU shows while its CPUs are offline.
        wait_until(lambda: checker.check() or metrics.problems(stack.client)
                   or "offline" in metrics.states(stack.client).values(),
                   f"counting, or a reported problem, without {file}")
        shutil.rmtree(file) if file.is_dir() else file.unlink(missing_ok=True)
        file.write_bytes(content)
        stack.reload()
        checker.await_counting()
        assert metrics.problems(stack.client) == []


@pytest.mark.parametrize("late", [".", "devices"], ids=["all", "cpus"])
def test_sysfs_may_appear_after_the_agent_has_started(new_stack, late):
    stack = clock_stack(new_stack)
    aside = (stack.sysfs / late).rename(stack.root / "aside")
    assert "cpu/online" in "".join(metrics.problems(stack.start().client))
    aside.rename(stack.sysfs / late)
    CounterChecker(stack).await_counting()
    assert metrics.problems(stack.client) == []


def test_counting_goes_on_while_no_file_can_be_opened(new_stack):
    stack = clock_stack(new_stack).start()
    checker = CounterChecker(stack)
    checker.await_counting()
    limit = ["prlimit", "--pid", stack.agent_pid]
    as_agent = {"user": "pcp", "group": "pcp"}
    stack.run(*limit, "--nofile=5:", **as_agent)
    stack.reload(CONFIG + "[dynamic]\nsoft.ev10\n")
    assert "Too many open files" in "".join(metrics.problems(stack.client))
    checker.await_counting()

    stack.run(*limit, f"--nofile={resource.getrlimit(resource.RLIMIT_NOFILE)[0]}:", **as_agent)
    stack.reload()
    checker.await_counting()
    assert "soft.ev10" in metrics.events(stack.client)


def test_a_full_disk_under_the_log_stops_nothing(new_stack):
    stack = clock_stack(new_stack)
    (disk := stack.root / "disk").mkdir()
    stack.options = ["-l", disk / "perfevent.log"]
    stack.wrapper = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64k tmpfs "$0" && '
                     '! cat /dev/zero >"$0/filler" 2>/dev/null && exec "$@"', disk]
    checker = CounterChecker(stack.start())
    checker.await_counting()
    stack.reload(CONFIG + "[dynamic]\nsoft.nonesuch\n")
    assert "nonesuch" in "".join(metrics.problems(stack.client))
    checker.await_counting()
    assert os.path.getsize(f"/proc/{stack.agent_pid}/fd/2") == 0


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_the_agent_ends_with_pmcd_and_returns_with_the_same_ids(new_stack, how):
    stack = clock_stack(new_stack).start()
    desc, pid = stack.client.desc(CLOCK), stack.agent_pid
    stack.pmcd.send_signal(how)
    wait_until(lambda: not is_running(pid), "the agent to notice that pmcd has gone")
    stack.stop()
    stack.socket.unlink(missing_ok=True)
    CounterChecker(stack.start()).await_counting()
    assert stack.client.desc(CLOCK) == desc and metrics.problems(stack.client) == []


def test_clients_may_vanish_in_the_middle_of_their_fetches(new_stack):
    stack = clock_stack(new_stack).start()
    checker = CounterChecker(stack)
    checker.await_counting()
    files = sorted(open_files(stack.agent_pid))
    for _ in range(10):
        fetches = stack.client.value(f"{metrics.STATUS}.fetches")
        client = stack.spawn(["pmval", "-h", stack.host, "-t", "0.0001", "-i", "cpu1", CLOCK],
                             stdout=subprocess.DEVNULL)
        own_fetches = itertools.count(1)
        wait_until(lambda: stack.client.value(f"{metrics.STATUS}.fetches")
                   > fetches + next(own_fetches), "the client to fetch")
        client.kill()
        checker.await_counting()
    assert sorted(open_files(stack.agent_pid)) == files


def test_a_problem_that_keeps_returning_cannot_flood_the_log(new_stack):
    stack = clock_stack(new_stack).start()
    for turn in range(20):
        stack.reload(CONFIG + "[dynamic]\n" + "".join(f"soft/bad{turn}={n}/\n" for n in range(500)))
    assert stack.client.value(f"{metrics.STATUS}.config.errors") == 500
    assert len(stack.log.splitlines()) < 1300 and "too many messages" in stack.log


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_status_prints_no_zeros_for_an_agent_that_dies_meanwhile(new_stack, share):
    stack = clock_stack(new_stack)
    injector = Injector(stack)
    CounterChecker(stack.start()).await_counting()
    injector.arm(Kind.ALLOCATE)
    whole = json.loads(stack.run("pcp-perfevent", "status", "--json").stdout)
    injector.arm(Kind.ALLOCATE, int(share * injector.disarm()) + 1, KILL)
    done = stack.run("pcp-perfevent", "status", "--json", check=False)
    injector.disarm()
    if done.returncode:
        assert not done.stdout and "answer" in done.stderr
    else:
        assert json.loads(done.stdout) == whole
