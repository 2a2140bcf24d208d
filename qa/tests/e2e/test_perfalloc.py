# SPDX-License-Identifier: GPL-2.0-or-later
"""Handing the counters to a job, with our perfalloc and with the stock one."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import metrics, programs
from harness.host import CPU_NAMES, CPUS
from harness.logger import Logger
from harness.metrics import ACTIVE, STATUS, value, wait_for_rise
from harness.programs import BUILD, STOCK
from harness.wait import DEADLINE_SECONDS, wait_until

CONFIG = "[dynamic]\nsoftware.cpu-clock\n"
CLOCK = value("software.cpu_clock")
OURS = BUILD / "perfalloc"


def wait_for_pause(stack, paused):
    wait_until(lambda: stack.client.value(f"{STATUS}.paused") == paused, f"paused to be {paused}")


@pytest.mark.parametrize("program", [OURS, STOCK / "perfalloc"], ids=["ours", "stock"])
def test_counters_stand_still_while_any_user_holds_the_lock(start, program):
    stack = start(CONFIG)
    client = stack.client
    before = client.fetch(CLOCK)
    copy = shutil.copy(program, stack.root)
    first, second = (stack.spawn([copy], user="nobody") for _ in range(2))
    wait_until(lambda: Path("/proc/locks").read_text().count(
        f":{stack.lock_file.stat().st_ino} 0 0") == 2, "both to hold the lock")
    wait_for_pause(stack, 1)
    paused = client.fetch(CLOCK)

    programs.stop(first)
    time.sleep(0.2)
    assert client.fetch(CLOCK) == paused
    assert [client.value(ACTIVE), client.value(ACTIVE)] == [0, 0]
    assert metrics.states(client) == {"software.cpu_clock": "paused"}

    since = time.monotonic_ns()
    second.kill()
    after = wait_for_rise(client, CLOCK)
    resumed_for = time.monotonic_ns() - since
    for cpu in CPU_NAMES:
        assert before[cpu] <= paused[cpu] < after[cpu] <= paused[cpu] + resumed_for * 1.01


def test_every_client_learns_of_a_pause_once_and_none_falsely(start):
    stack = start(CONFIG)
    clients = [stack.new_client() for _ in range(3)]
    assert [client.value(ACTIVE) for client in clients] == [len(CPUS)] * 3
    stack.run(OURS, "true")
    wait_for_pause(stack, 0)

    clients.pop()   # pmcd gives its number to the next client
    for client in clients:
        client.fetch(CLOCK)
        assert [client.value(ACTIVE) for _ in range(3)] == [0, len(CPUS), len(CPUS)]
    del client
    assert [stack.new_client().value(ACTIVE) for _ in range(3)] == [len(CPUS)] * 3


def test_a_logger_cannot_miss_a_pause(start):
    stack = start(CONFIG)
    logger = Logger(stack, [ACTIVE], interval="200 msec")
    logger.wait_for(ACTIVE, 1)
    stack.run(OURS, "true")
    wait_for_pause(stack, 0)
    logger.wait_for(ACTIVE, 3)
    active = [sample[None] for sample in logger.samples(ACTIVE)]
    assert active[0] == active[-1] == len(CPUS) and 0 in active


def test_opening_the_lock_file_is_not_a_pause(start):
    stack = start(CONFIG)
    assert stack.client.value(ACTIVE) == len(CPUS)
    with stack.lock_file.open():
        wait_for_rise(stack.client, CLOCK)
        assert stack.client.value(ACTIVE) == len(CPUS)
    assert stack.client.value(ACTIVE) == len(CPUS)


def test_the_command_runs_only_once_the_agent_has_let_go(start):
    stack = start(CONFIG)
    with stack.agent_stopped():
        job = stack.spawn([OURS, "touch", "tmp/ran"])
        with pytest.raises(subprocess.TimeoutExpired):
            job.wait(0.3)
        assert not (stack.root / "tmp/ran").exists()
    assert job.wait() == 0 and (stack.root / "tmp/ran").exists()


@pytest.mark.parametrize("command, status, output", [
    (["printf", "%s|", "-v", "-d", "a b", ""], 0, "-v|-d|a b||"),
    (["-D", "sh", "-c", "exit 42"], 42, ""),
    (["sh", "-c", "kill -TERM $$"], 128 + signal.SIGTERM, ""),
    (["no-such-command"], 127, ""),
    (["pmprobe", "-v", ACTIVE], 0, f"{ACTIVE} 1 0\n"),
])
def test_arguments_and_exit_status_pass_through(start, command, status, output):
    done = start(CONFIG).run("sh", "-c", '"$@"; exit', "sh", OURS, *command, check=False)
    assert (done.returncode, done.stdout) == (status, output)


def test_in_the_background_it_returns_with_the_counters_free(start):
    stack = start(CONFIG)
    release = stack.root / "tmp/release"
    os.mkfifo(release)
    job = ["timeout", DEADLINE_SECONDS, "cat", release]
    assert stack.spawn([OURS, "-d", "-f", stack.lock_file, *job]).wait() == 0
    assert stack.client.value(f"{STATUS}.paused") == 1
    release.write_text("")
    wait_for_pause(stack, 0)


def test_a_pause_outlasts_a_reload_and_a_restart(start):
    stack = start(CONFIG)
    job = stack.spawn([OURS])
    wait_for_pause(stack, 1)
    stack.reload(CONFIG + "software.task-clock\n")
    assert set(metrics.states(stack.client).values()) == {"paused"}
    stack.restart_agent()
    assert stack.new_client().value(ACTIVE) == 0
    programs.stop(job)
    assert list(wait_for_rise(stack.new_client(), value("software.task_clock"))) == CPU_NAMES


def test_a_job_still_runs_when_the_agent_is_down(start):
    stack = start(CONFIG)
    stack.stop()
    assert stack.run(OURS, "echo", "ran").stdout == "ran\n"


def test_a_missing_lock_file_is_named(tmp_path):
    done = programs.run([OURS, "-f", tmp_path / "none", "echo", "ran"], check=False)
    assert done.returncode != 0 and done.stdout == "" and str(tmp_path / "none") in done.stderr
