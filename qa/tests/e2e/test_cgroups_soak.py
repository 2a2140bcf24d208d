# SPDX-License-Identifier: GPL-2.0-or-later
"""Thousands of cgroups come and go on the host, among fetches, reloads and perfalloc."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness import metrics
from harness.cgroups import assert_faults
from harness.host import CPUS, open_files, process_status
from harness.metrics import STATUS
from harness.programs import BUILD, run
from harness.wait import wait_until
from harness.workload import Workload

FAULTS = "perfevent.cgroup.software.page_faults.value"
CLOCK = "perfevent.cgroup.software.cpu_clock.value"
# Three phases, each of which lasts for its share of the time and for this many jobs.
PHASE_SECONDS = float(os.environ.get("SOAK_SECONDS", "0")) / 3
PHASE_JOBS = {"bpf": 700, "events": 200}
PAGES = 500
MAX_CGROUPS = 40
# The agent keeps the names of so many removed cgroups for 5 minutes, for pmlogger.
REMOVED_MAX, REMOVED_KB = 65536, 0.45


class Churn:
    """One task goes from job to job, and another is moved to and fro as it runs."""

    def __init__(self, tree, worker, spinner):
        self._root, self._worker, self._spinner = tree.root / "all", worker, spinner
        self._jobs, self.done = PHASE_JOBS[tree.method], 0

    @contextmanager
    def running(self):
        """Gives a function that tells whether the phase has lasted long enough."""
        stop, jobs, end = threading.Event(), [0], time.monotonic() + PHASE_SECONDS
        with ThreadPoolExecutor(1) as pool:
            def churn():
                while not stop.is_set():
                    self._run_job(self.done)
                    self.done += 1
                    jobs[0] += 1
            thread = pool.submit(churn)
            try:
                yield lambda: thread.done() or (jobs[0] >= self._jobs and time.monotonic() > end)
            finally:
                stop.set()
            thread.result()

    def _move(self, task, name):
        (self._root / name / "cgroup.procs").write_text(str(task.pid))

    def _run_job(self, number):
        name = f"jobs/{number}" if number % 10 else "jobs/again"
        (self._root / name).mkdir()
        self._move(self._worker, name)
        self._worker.fault(5, CPUS[number % len(CPUS)])
        if number % 20 == 0:
            self._move(self._spinner, "ab"[number // 20 % 2])
        self._move(self._worker, "jobs")
        (self._root / name).rmdir()


class Watcher:
    """Each fetch checks that no counter has fallen, and with BPF that the parent is the sum."""

    def __init__(self, stack, tree):
        self._client, self._tree, self._last = stack.client, tree, {}
        self._parts = [tree.instance(f"all/{name}") for name in ("steady", "jobs", "a", "b")]

    def steady_faults(self):
        found = self._client.fetch_all([FAULTS, CLOCK])
        for name, values in found.items():
            last = self._last.get(name, {})
            assert {key: (last[key], values[key]) for key in last.keys() & values.keys()
                    if values[key] < last[key]} == {}, name
            assert len(values) <= (1 + 16) * MAX_CGROUPS
            # The kernel's events are read one after another, so they never quite add up.
            if self._tree.method == "bpf":
                assert values[self._tree.instance("all")] == sum(map(values.get, self._parts))
        self._last = found
        return found[FAULTS][self._parts[0]]


def disturb(stack, configs, steady, watcher, is_over):
    """The steady cgroup works only while every event is being counted, so its count is known."""
    client = stack.client
    for turn in itertools.count():
        before, true_before = watcher.steady_faults(), steady.faults_taken()
        stack.signal_agent(signal.SIGHUP)
        for cpu in CPUS[0], CPUS[-1]:
            steady.fault(PAGES, cpu)
            after, taken = watcher.steady_faults(), steady.faults_taken() - true_before
        if turn % 2:
            stack.run(BUILD / "perfalloc", "true")
            wait_until(lambda: not client.value(f"{STATUS}.paused"), "counting to go on")
        else:
            stack.reload(configs[turn // 2 % 2])
        assert_faults(client, after - before, taken, stray=0)
        if turn >= 3 and is_over():
            return


def kilobytes(stack):
    return int(process_status(stack.agent_pid)["RssAnon"][0])


def test_counts_stay_right_and_the_agent_small(tree, method, start):
    tree.make("all/steady", "all/jobs", "all/a", "all/b")
    configs = [tree.config("all/**", events, f"max_cgroups = {MAX_CGROUPS}") for events in (
        "software.page-faults software.cpu-clock cs", "software.page-faults software.cpu-clock")]
    stack = start(configs[1])
    client, watcher = stack.client, Watcher(stack, tree)
    assert client.value(f"{STATUS}.cgroups.method") == method
    files = len(open_files(stack.agent_pid))
    state_size = stack.state_file.stat().st_size
    spinner = stack.spawn(["nice", "-19", "sh", "-c", "while :; do :; done"])
    with Workload(cgroup=tree.root / "all/steady") as steady, \
            Workload(cgroup=tree.root / "all/jobs") as worker:
        churn = Churn(tree, worker, spinner)
        steady.fault(PAGES, CPUS[0])
        with churn.running() as is_over:
            disturb(stack, configs, steady, watcher, is_over)
        sizes, early_jobs = [kilobytes(stack)], churn.done

        stack.reload(configs[1])
        before, true_before = watcher.steady_faults(), steady.faults_taken()
        with churn.running() as is_over:
            steady.fault(PAGES, CPUS[0])
            wait_until(is_over, "the jobs", PHASE_SECONDS + 600)
        sizes.append(kilobytes(stack))
        wait_until(lambda: len(open_files(stack.agent_pid)) == files, "the jobs' descriptors to go")
        assert_faults(client, watcher.steady_faults() - before,
                      steady.faults_taken() - true_before, stray=0)

        with churn.running() as is_over:
            disturb(stack, configs, steady, watcher, is_over)
        sizes.append(kilobytes(stack))
    stack.reload(configs[1])
    wait_until(lambda: len(open_files(stack.agent_pid)) == files, "the jobs' descriptors to go")
    print(f"{method}: {sizes} kB after {churn.done} jobs, "
          f"{client.value(f'{STATUS}.cgroups.overflows')} overflows, "
          f"{client.value(f'{STATUS}.cgroups.skipped_switches')} skipped switches")
    assert client.value(f"{STATUS}.cgroups.method") == method
    assert [problem for problem in metrics.problems(client) if "has been full" not in problem] == []
    assert len(stack.log.splitlines()) < 20 + 10 * client.value(f"{STATUS}.reloads")
    assert stack.state_file.stat().st_size < 2 * state_size
    # The sanitizer keeps what is freed, and looks for leaks itself.
    if "libasan" not in run(["ldd", BUILD / "pmdaperfevent"]).stdout:
        removed_since = min(churn.done - early_jobs, REMOVED_MAX)
        assert max(sizes) < sizes[0] + 2048 + REMOVED_KB * removed_since
