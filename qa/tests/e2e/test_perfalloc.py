# SPDX-License-Identifier: GPL-2.0-or-later
"""Handing the counters to a job, with our perfalloc and with the stock one."""

import os
import re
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

    wait_until(lambda: any(f"pid {holder.pid} of nobody since " in stack.log
                           for holder in (first, second)), "a holder to be logged")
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
    assert int(stack.run(OURS, "-d", "-f", stack.lock_file, *job).stdout) > 1
    assert stack.client.value(f"{STATUS}.paused") == 1
    release.write_text("")
    wait_for_pause(stack, 0)


@pytest.fixture
def held(start):
    """A stack, whose detached holders are released whatever becomes of the test."""
    stack = start(CONFIG)
    yield stack
    for pid in re.findall(r"^pid (\d+)", stack.run(OURS, "-l").stdout, re.MULTILINE):
        stack.run(OURS, "-r", pid, check=False)


def test_a_detached_holder_is_named_and_released_by_name_or_pid(held):
    began = time.time()
    first, second = (int(held.run(OURS, "-d", "-n", name).stdout) for name in ["job1", "job\x1b2"])
    holders = f"{STATUS}.pause.holders"
    wait_until(lambda: held.client.value(holders).count("pid ") == 2, "both holders")
    line = re.search(rf"^pid {first} of root since (.*): perfalloc -d -n job1$",
                     held.client.value(holders), re.MULTILINE)
    assert time.mktime(time.strptime(line[1], "%Y-%m-%d %H:%M:%S")) == pytest.approx(began, abs=2)
    assert f"paused for {line[0]}" in held.log and "\x1b" not in held.log
    assert held.run(OURS, "-l").stdout == held.client.value(holders) + "\n"

    held.run(OURS, "-r", "job1")
    assert re.findall(r"^pid (\d+)", held.run(OURS, "-l").stdout, re.MULTILINE) == [str(second)]
    assert held.client.value(f"{STATUS}.paused") == 1
    held.run(OURS, "-r", second)
    wait_for_pause(held, 0)
    assert held.client.fetch_all([holders, f"{STATUS}.pause.duration"]) == {
        holders: {None: ""}, f"{STATUS}.pause.duration": {None: 0}}
    assert "counting again, after a pause of" in held.log


def test_only_its_user_and_root_may_release_a_holder(held):
    copy = shutil.copy(OURS, held.root)
    held.run(copy, "-d", "-n", "mine", user="daemon")
    refused = held.run(copy, "-r", "mine", user="nobody", check=False)
    assert refused.returncode == 1 and "only its own user or root" in refused.stderr
    assert held.client.value(f"{STATUS}.paused") == 1
    held.run(copy, "-r", "mine", user="daemon")
    wait_for_pause(held, 0)


def test_a_release_leaves_the_command_running_and_stock_alone(start):
    stack = start(CONFIG)
    job = stack.spawn([OURS, "-n", "job", "cat"], stdin=subprocess.PIPE)
    wait_for_pause(stack, 1)
    stack.run(OURS, "-r", "job")
    wait_for_pause(stack, 0)
    assert job.poll() is None
    job.communicate()
    assert job.returncode == 0
    stock = stack.spawn([STOCK / "perfalloc"])
    wait_for_pause(stack, 1)
    refused = stack.run(OURS, "-r", stock.pid, check=False)
    assert refused.returncode == 1 and "kill it" in refused.stderr and stock.poll() is None


@pytest.mark.parametrize("options, message", [
    (["-r", "nobody"], "no holder has the name nobody"), (["-r", "1"], "no holder has the pid 1"),
    (["-n", "42"], "write -n job42"), (["-n", "x" * 65], "1 to 64 bytes"),
    (["-l", "true"], "take no command")])
def test_a_wrong_request_is_refused(tmp_path, options, message):
    (tmp_path / "lock").touch()
    done = programs.run([OURS, "-f", tmp_path / "lock", *options], check=False)
    assert done.returncode == 1 and message in done.stderr


def test_a_pause_outlasts_a_reload_and_a_restart(start):
    stack = start(CONFIG)
    job = stack.spawn([OURS])
    wait_for_pause(stack, 1)
    stack.reload(CONFIG + "software.task-clock\n")
    assert set(metrics.states(stack.client).values()) == {"paused"}
    wait_until(lambda: stack.client.value(f"{STATUS}.pause.duration") >= 2, "two seconds")
    stack.restart_agent()
    assert stack.new_client().value(ACTIVE) == 0
    assert stack.new_client().value(f"{STATUS}.pause.duration") >= 2
    programs.stop(job)
    assert list(wait_for_rise(stack.new_client(), value("software.task_clock"))) == CPU_NAMES


def test_a_job_still_runs_when_the_agent_is_down(start):
    stack = start(CONFIG)
    stack.stop()
    assert stack.run(OURS, "echo", "ran").stdout == "ran\n"


@pytest.mark.parametrize("rule, others_may", [("restrict", False), ("stock", True)])
def test_a_deleted_lock_file_is_made_again_with_installs_rule(new_stack, rule, others_may):
    stack = new_stack(CONFIG)
    (record := stack.root / "var/config/perfevent-ng").mkdir()
    (record / "pause-rule").write_text(f"{rule}\n")
    stack.lock_file.unlink(missing_ok=True)
    stack.start()
    copy = shutil.copy(OURS, stack.root)
    assert (stack.run(copy, "true", user="nobody", check=False).returncode == 0) == others_may
    assert stack.run(copy, "pmprobe", "-v", ACTIVE).stdout == f"{ACTIVE} 1 0\n"


def test_a_missing_lock_file_is_named(tmp_path):
    done = programs.run([OURS, "-f", tmp_path / "none", "echo", "ran"], check=False)
    assert done.returncode != 0 and done.stdout == "" and str(tmp_path / "none") in done.stderr
