# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent job, on the kernel's own cgroups, live and from what pmlogger logged."""

import json
import os
import signal
import time

import pytest

from deploy import xeon
from e2e.scripted import describe, steady_stack
from harness.job_report import run_job, runs_of
from harness.logger import Logger
from harness.programs import BUILD, run
from harness.tracefs import WITH_TRACEFS
from harness.wait import wait_until

CALLS = "syscalls_sys_enter_getppid"
EVENTS = "syscalls:sys_enter_getppid cpu-clock"
FORMULA = ("metrics = calls_per_us calls_per_s\n[metrics]\n"
           "calls_per_us = 1000 * syscalls:sys_enter_getppid / cpu\\-clock\n"
           "calls_per_s = syscalls:sys_enter_getppid / #cpu_time")
RUNS_APART = 8
bpf_only = pytest.mark.parametrize("method", ["bpf"], indirect=True)


def work(cgroup, calls):
    """A process that joins the cgroup, and makes that many calls there."""
    if not (child := os.fork()):
        try:
            (cgroup / "cgroup.procs").write_text("0")
            for _ in range(calls):
                os.getppid()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def whole_job(cgroup, calls):
    """Returns the times between which it ran."""
    before = time.time()
    cgroup.mkdir()
    work(cgroup, calls)
    cgroup.rmdir()
    return before, time.time()


@pytest.fixture
def stack(tree, method, start):
    return start(tree.config(events=EVENTS, extra=FORMULA), wrapper=WITH_TRACEFS)


def live(stack, *words):
    return runs_of("-h", stack.host, *words)


def calls_of(runs):
    return [(each["totals"][CALLS], each["whole"]) for each in runs]


def log_more(logger):
    logger.wait_for("perfevent.status.fetches", 2)


@bpf_only
def test_a_finished_job_has_its_totals_times_and_ratios(tree, stack):
    before, after = whole_job(tree.root / "job_4182", 700)
    whole_job(tree.root / "job_41820", 5)
    job, = live(stack, "4182")
    assert job["cgroup"] == tree.instance("job_4182")
    assert (job["totals"][CALLS], job["whole"], job["reason"]) == (700, True, None)
    assert before - 0.002 <= job["start"] <= job["end"] <= after + 0.002
    assert job["ratios"]["metric.calls_per_us"] == pytest.approx(7e5 / job["totals"]["cpu_clock"])
    assert job["units"]["cpu_clock"] == "ns"

    text = run_job("-h", stack.host, "4182").stdout
    assert "Whole:  yes\n" in text and [CALLS, "700"] in map(str.split, text.splitlines())
    assert "counts no cgroup of '418'" in run_job("-h", stack.host, "418", status=1).stderr


@pytest.mark.once
def test_a_job_has_its_clock_speed_with_the_ipc_bundle_alone(tree, new_stack):
    tree.make("job_9")
    tree.method = "events"
    stack = steady_stack(new_stack, tree.config(events="ipc"), describe("sapphire-rapids"),
                         xeon.RATES).start()
    job, = live(stack, "9")
    # The CPUs run 200, 400, and so on up to 1,600 cycles in a microsecond.
    assert job["ratios"] == pytest.approx({"ipc.ipc": 1.5, "ipc.ghz": 0.9}, rel=0.1)


def test_a_job_that_ran_before_it_was_counted_is_not_whole(tree, method, start):
    tree.make("web.service")
    work(tree.root / "web.service", 100)
    stack = start(tree.config(events=EVENTS), wrapper=WITH_TRACEFS)
    work(tree.root / "web.service", 30)
    service, = live(stack, "web")
    assert (service["totals"][CALLS], service["whole"]) == (30, False)
    assert service["start"] is None and service["end"] is None and 0 < service["coverage"] < 1


def test_a_requeued_jobs_runs_are_apart_live_in_the_archive_and_after_a_restart(tree, stack):
    job, logger = tree.root / "job_7", Logger(stack, ["perfevent"])
    log_more(logger)
    for number, calls in enumerate([300, 500, 20], 1):
        job.mkdir()
        wait_until(lambda: stack.client.value("perfevent.status.cgroups.counted"), "the job")
        log_more(logger)
        work(job, calls)
        job.rmdir()
        wait_until(lambda: stack.client.fetch("perfevent.status.cgroup.end_time"), "its end")
        assert calls_of(live(stack, "7")) == [(300, True), (500, True), (20, True)][:number]
    log_more(logger)
    logger.stop()
    first, second, _ = runs = runs_of("-a", logger.archive.parent, "7")
    assert calls_of(runs) == [(300, True), (500, True), (20, True)]
    assert first["start"] < first["end"] <= second["start"] < second["end"]

    stack.restart_agent()
    kept = ["name", "start", "end", "totals", "ratios", "whole"]
    assert [[each[key] for key in kept] for each in live(stack, "7")] == [
        [each[key] for key in kept] for each in runs]


@bpf_only
def test_runs_between_two_requests_are_apart_up_to_the_limit(tree, stack):
    counts = [10 + 100 * number for number in range(RUNS_APART + 2)]
    with stack.agent_stopped():
        spans = [whole_job(tree.root / "job_1", calls) for calls in counts[:RUNS_APART]]
        for calls in counts:
            whole_job(tree.root / "job_2", calls)
    runs = live(stack, "1")
    assert calls_of(runs) == [(calls, True) for calls in counts[:RUNS_APART]]
    assert {each["name"] for each in runs} == {"job 1"}
    for each, (before, after) in zip(runs, spans):
        assert before - 0.002 <= each["start"] <= each["end"] <= after + 0.002
        assert each["ratios"]["metric.calls_per_s"] == pytest.approx(
            1e6 * each["ratios"]["metric.calls_per_us"], rel=0.2)
    runs = live(stack, "2")
    assert calls_of(runs) == [(sum(counts[:3]), None), *((calls, True) for calls in counts[3:])]
    assert "3 runs together" in runs[0]["reason"]


@bpf_only
def test_a_service_that_restarts_between_two_samples_loses_no_work(tree, stack):
    service = tree.root / "db.service"
    service.mkdir()
    work(service, 5)
    logger = Logger(stack, ["perfevent"])
    log_more(logger)
    with stack.agent_stopped():
        work(service, 60)
        service.rmdir()
        whole_job(service, 700)
        whole_job(service, 8)
    log_more(logger)
    logger.stop()
    assert calls_of(runs_of("-a", logger.archive, "db")) == [(65, True), (700, True), (8, True)]


@bpf_only
def test_a_run_that_comes_after_the_last_has_gone(tree, method, start):
    stack = start(tree.config(events=EVENTS, extra="linger = 0s"),
                  wrapper=WITH_TRACEFS)
    logger = Logger(stack, ["perfevent"])
    for calls in 40, 90:
        log_more(logger)
        whole_job(tree.root / "job_3", calls)
        log_more(logger)
    logger.stop()
    assert calls_of(runs_of("-a", logger.archive, "3")) == [(40, True), (90, True)]


@bpf_only
def test_an_epilog_appends_the_job_of_its_environment(tree, stack):
    report = stack.root / "jobs.json"
    for name, variables in {"job_12": {"SLURM_JOB_ID": "12"},
                            "sEKNKTV3WPV500": {"SLURM_JOB_ID": "13",
                                               "SLURM_JOB_SLUID": "sEKNKTV3WPV500"}}.items():
        whole_job(tree.root / name, 60)
        before = report.read_text() if report.exists() else ""
        run_job("-h", stack.host, "--epilog", "--json", "-o", report, env=variables)
        added = json.loads(report.read_text().removeprefix(before))
        assert (added["id"], calls_of(added["runs"])) == (variables["SLURM_JOB_ID"], [(60, True)])
    assert "No space left" in run_job("-h", stack.host, "--epilog", "-o", "/dev/full", "12").stderr
    run_job("-h", stack.host, "-o", "/dev/full", "12", status=1)


@pytest.mark.parametrize("words", [[], ["--no-such-option"], ["-a", "/no/such/archive", "1"],
                                   ["-h", "unix:/no/such/socket", "1"], ["1", "2"]])
def test_nothing_fails_an_epilog(words):
    assert run_job("--epilog", *words).stderr
    assert run([BUILD / "pcp-perfevent", "job", *words], env={}, check=False).returncode


@pytest.mark.once
def test_an_epilog_does_not_wait_for_a_pmcd_that_hangs(start):
    stack = start("[dynamic]\ncpu-clock\n")
    stack.pmcd.send_signal(signal.SIGSTOP)
    try:
        assert "gave up" in run_job("--epilog", "-h", stack.host, "1",
                                    env={"PMCD_CONNECT_TIMEOUT": "600"}).stderr
    finally:
        stack.pmcd.send_signal(signal.SIGCONT)
