# SPDX-License-Identifier: GPL-2.0-or-later
"""Changing the config under running clients."""

import os
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from harness import metrics
from harness.client import Client, PcpError
from harness.host import CPU_NAMES, CPUS, open_counters, open_files, process_status
from harness.logger import Logger
from harness.metrics import ACTIVE, STATUS, value, wait_for_rise
from harness.programs import PCP
from harness.wait import DEADLINE_SECONDS, wait_until

RELOAD = "perfevent.control.reload"
RELOADS = f"{STATUS}.reloads"
CLOCK = value("software.cpu_clock")
HANDOVER_NS = 1_000_000
OLD = "[dynamic]\nsoftware.page-faults\nsoftware.cpu-clock\n"
NEW = "[dynamic]\nsoftware.task-clock\nsoftware.cpu-clock\nsoftware.context-switches 0\n"


@pytest.mark.parametrize("ask", [
    lambda stack: stack.signal_agent(signal.SIGHUP),
    lambda stack: stack.run("pmstore", RELOAD, "1"),
    lambda stack: stack.run("pcp-perfevent", "reload"),
], ids=["sighup", "pmstore", "pcp-perfevent"])
def test_running_clients_carry_on_and_the_logger_finds_new_events(start, ask):
    stack = start(OLD)
    output = stack.root / "pmval.out"
    with output.open("w") as file:
        pmval = stack.spawn(["stdbuf", "-oL", "pmval", "-r", "-t", "0.05", CLOCK],
                            stdout=file, stderr=file)

    def pmval_samples():
        return [int(line.split()[0]) for line in output.read_text().splitlines(True)
                if line.endswith("\n") and line.split() and line.split()[0].isdigit()]

    logger = Logger(stack, [metrics.HWCOUNTERS, ACTIVE])
    logger.wait_for(value("software.page_faults"))
    wait_until(pmval_samples, "pmval to start")
    stack.write_config(NEW)
    ask(stack)
    logger.wait_for(value("software.task_clock"))
    seen = len(pmval_samples())
    wait_until(lambda: len(pmval_samples()) > seen, "pmval to carry on")
    logger.stop()

    assert metrics.events(stack.client) == [
        "software.context_switches", "software.cpu_clock", "software.task_clock"]
    assert pmval.poll() is None and "pmval:" not in output.read_text()
    for series in pmval_samples(), [sample["cpu0"] for sample in logger.samples(CLOCK)]:
        assert series == sorted(set(series))
    assert {None: 0} not in logger.samples(ACTIVE)


def test_an_unchanged_event_has_no_step_in_its_total(start):
    stack = start(OLD)
    for config in [NEW, OLD] * 10:
        born, first, began = time.monotonic_ns(), stack.client.fetch(CLOCK), time.monotonic_ns()
        time.sleep(0.02)
        stack.reload(config)
        time.sleep(0.02)
        ended, last, dead = time.monotonic_ns(), stack.client.fetch(CLOCK), time.monotonic_ns()
        for cpu in CPU_NAMES:
            assert ended - began - HANDOVER_NS <= last[cpu] - first[cpu] <= (dead - born) * 1.01


def test_an_event_that_leaves_and_returns_does_not_fall(start):
    stack = start(OLD)
    time.sleep(0.2)
    before = stack.client.fetch(CLOCK)
    stack.reload("[dynamic]\nsoftware.page-faults\n")
    stack.reload(OLD)
    after = stack.client.fetch(CLOCK)
    assert all(after[cpu] >= before[cpu] for cpu in CPU_NAMES)


@pytest.mark.parametrize("spoil", [
    lambda file: file.unlink(),
    lambda file: file.chmod(0),
    lambda file: (file.unlink(), file.mkdir()),
    lambda file: (file.unlink(), os.mkfifo(file)),
    lambda file: file.write_bytes(NEW.encode("utf-16")),
], ids=["missing", "forbidden", "directory", "fifo", "utf-16"])
def test_an_unreadable_file_leaves_the_running_plan_alone(start, spoil):
    stack = start(OLD)
    spoil(stack.config_file)
    stack.signal_agent(signal.SIGHUP)
    wait_until(lambda: stack.client.value(f"{STATUS}.config.errors"), "the error")
    assert any(str(stack.config_file) in problem for problem in metrics.problems(stack.client))
    assert metrics.events(stack.client) == ["software.cpu_clock", "software.page_faults"]
    assert list(wait_for_rise(stack.client, CLOCK)) == CPU_NAMES


def slow_to_reload(new_stack, seconds):
    """With pmcd's own patience. A reload waits that long to open the config, as for a disk."""
    stack = new_stack(OLD, patient=False)
    stack.wrapper = ["strace", "-o", "log/strace", "-P", stack.config_file, "-e", "trace=openat",
                     "-e", f"inject=openat:delay_enter={seconds}s:when=2+"]
    return stack.start()


@pytest.mark.once
@pytest.mark.parametrize("readable", [True, False])
def test_a_reload_that_outlasts_pmcds_patience_keeps_the_agent(new_stack, readable):
    stack = slow_to_reload(new_stack, 6)
    pid = stack.agent_pid
    stack.write_config(NEW if readable else NEW.encode("utf-16"))
    reload = stack.spawn(["pcp-perfevent", "reload"], stdout=PIPE, stderr=PIPE, text=True)
    assert "waiting" in reload.stderr.readline()
    assert "busy with a slow reload" in stack.run("pcp-perfevent", "status", check=False).stderr
    output, complaint = reload.communicate(timeout=DEADLINE_SECONDS)
    if readable:
        assert (reload.returncode, output) == (
            0, f"Reloaded {stack.config_file}: 0 errors, 0 warnings\n"), complaint
    else:
        assert reload.returncode == 1 and "counting goes on as before" in complaint
    assert ("software.task_clock" in metrics.events(stack.client)) == readable
    assert stack.agent_pid == pid
    assert min(stack.client.fetch(CLOCK).values()) > 6e9


@pytest.mark.once
def test_no_client_inherits_from_root_who_left_during_a_slow_reload(new_stack):
    stack = slow_to_reload(new_stack, 5)
    assert stack.client.names()
    assert "Try again" in stack.run("pmstore", "-h", stack.host, RELOAD, 1, check=False).stdout
    wait_until(lambda: not stack.run("pminfo", "-h", stack.host, RELOADS, check=False).returncode,
               "the reload")
    for remote in [Client(f"127.0.0.1:{stack.port}") for _ in range(3)]:
        with pytest.raises(PcpError, match="permission"):
            remote.store(RELOAD, 0)


@pytest.mark.once
def test_a_slow_reload_by_sighup_keeps_the_agent_and_knows_who_came_meanwhile(new_stack):
    stack = slow_to_reload(new_stack, 6)
    pid, early = stack.agent_pid, stack.client.context
    early.pmDelProfile(desc := early.pmLookupDescs(clock := early.pmLookupName(CLOCK))[0], None)
    early.pmAddProfile(desc, [CPUS[-1]])
    stack.write_config(NEW)
    stack.signal_agent(signal.SIGHUP)
    assert "busy with a slow reload" in stack.run("pcp-perfevent", "status", check=False).stderr
    late = stack.new_client()

    def values_for_the_early_client():
        result = early.pmFetch(clock)
        count = result.contents.get_numval(0)
        early.pmFreeResult(result)
        return max(count, 0)

    # pmcd sent its profile during the reload, and does not send it again.
    assert wait_until(values_for_the_early_client, "the reload") == 1
    assert "software.task_clock" in metrics.events(late)
    assert stack.agent_pid == pid and min(late.fetch(CLOCK).values()) > 6e9
    late.store(RELOAD, 0)   # only root may


@pytest.mark.once
def test_a_reload_says_so_if_pmcd_has_dropped_the_agent(new_stack):
    stack = slow_to_reload(new_stack, 2)
    stack.run("pmstore", "pmcd.control.timeout", "1")
    done = stack.run("pcp-perfevent", "reload", check=False)
    assert done.returncode == 1 and "totals are lost" in done.stderr


def test_mending_the_file_clears_its_problems(start):
    stack = start(OLD + "software.task-clokc\n")
    assert list(metrics.problems_by_line(stack.client)) == [4]
    stack.reload(OLD + "software.task-clock\n")
    assert metrics.problems_by_line(stack.client) == {}
    assert set(metrics.states(stack.client).values()) == {"counting"}


def test_only_root_on_the_local_socket_may_reload(start):
    stack = start(OLD)
    stack.write_config(NEW)
    stack.run("pmstore", "-h", stack.host, RELOAD, "1")
    wait_until(lambda: stack.client.value(RELOADS) == 1, "root's reload")

    # These clients inherit the context number that root has just left.
    refused = stack.run("pmstore", "-h", stack.host, RELOAD, "1", user="nobody", check=False)
    assert refused.returncode != 0 and "permission" in (refused.stdout + refused.stderr).lower()
    with pytest.raises(PcpError, match="permission"):
        Client(f"127.0.0.1:{stack.port}").store(RELOAD, 1)
    with pytest.raises(PcpError, match="permission"):
        stack.client.store(ACTIVE, 1)
    assert stack.client.value(RELOADS) == 1


# Under a sanitizer, resident memory is mostly the sanitizer's own.
@pytest.mark.once
def test_a_thousand_reloads_leak_nothing(start):
    stack = start(OLD)
    configs = [NEW + "software.typo\n[sum:derived]\nsoftware.cpu-clock\n[bundles]\nos\n", OLD]

    def usage_after(reloads):
        for config in configs * (reloads // 2):
            stack.reload(config)
        pid = stack.agent_pid
        return len(open_files(pid)), open_counters(pid), int(process_status(pid)["RssAnon"][0])

    *descriptors, kilobytes = usage_after(100)
    *descriptors_later, kilobytes_later = usage_after(1000)
    assert descriptors_later == descriptors
    assert kilobytes_later - kilobytes < 256


def test_pmlogger_outlives_a_removed_metric_when_pmcd_starts_another_agent(start):
    stack = start(OLD)
    logger = Logger(stack, [metrics.HWCOUNTERS, ACTIVE])
    logger.wait_for(value("software.page_faults"))
    stack.reload(NEW)
    logger.wait_for(CLOCK)
    with open(stack.root / "etc/pcp/pmcd/pmcd.conf", "a") as conf:
        print(f"mmv 70 dso mmv_init {PCP['PCP_PMDASADM_DIR']}/mmv/pmda_mmv.so", file=conf)
    # pmcd abandons a request that the signal interrupts, and drops the agent when the reply comes.
    logger.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{logger.process.pid}/stat").read_text(), "it to stop")
    for _ in range(2):
        stack.client.value(ACTIVE)
    stack.pmcd.send_signal(signal.SIGHUP)
    logger.process.send_signal(signal.SIGCONT)
    wait_until(lambda: "Validating metrics" in logger.log_file.read_text(), "pmlogger to notice")
    logger.wait_for(CLOCK)
    assert "software.page_faults" not in metrics.events(stack.client)


@pytest.mark.parametrize("over_tcp", [False, True], ids=["local", "remote"])
def test_pmlogger_outlives_removed_metrics_when_the_agent_and_pmcd_restart(start, over_tcp):
    stack = start(OLD + "[bundles]\nos\n[metrics]\nrate = page\\-faults / duration_time\n")
    names = [metrics.HWCOUNTERS, "perfevent.bundle", "perfevent.ratio", "perfevent.metric",
             "perfevent.formula", ACTIVE]
    stack.env["PMCD_RECONNECT_TIMEOUT"] = "1"
    logger = Logger(stack, names, host=f"127.0.0.1:{stack.port}" if over_tcp else None)
    logger.wait_for(value("software.page_faults"))
    stack.reload(NEW)
    # pmlogger exits if the agent goes while it is looking up the new metrics.
    logger.wait_for(value("software.task_clock"))
    for count, restart in enumerate([stack.restart_agent, stack.restart_pmcd], 1):
        restart()
        wait_until(lambda: logger.log_file.read_text().count("Validating metrics") >= count,
                   "pmlogger to notice")
        logger.wait_for(CLOCK)
    assert "Unknown metric name" in stack.run(
        "pmval", "-s1", value("software.page_faults"), check=False).stderr
