# SPDX-License-Identifier: GPL-2.0-or-later
"""A cgroup's totals outlast the agent, and say what they have missed. cpu.stat is the truth."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time

import pytest

from deploy.pmie import alarms
from harness import metrics, programs
from harness.cgroups import assert_faults
from harness.host import CPUS, await_sleep
from harness.metrics import STATUS
from harness.programs import BUILD
from harness.wait import wait_until
from harness.workload import Workload

FAULTS = "perfevent.cgroup.software.page_faults.value"
CLOCK = "perfevent.cgroup.software.cpu_clock.value"
COVERAGE, START, END = (f"{STATUS}.cgroup.{name}"
                        for name in ("coverage", "start_time", "end_time"))
SHED = f"{STATUS}.attribution.shed"
PAGES = 20000
STRAY = 50

PINGPONG = """
import os, sys
ping, pong = os.pipe(), os.pipe()
first = os.fork()
with open(sys.argv[1 if first else 2] + "/cgroup.procs", "w") as procs:
    procs.write("0")
(reading, unused), (_, writing) = (pong, ping) if first else (ping, pong)
os.close(unused)
if first:
    os.write(writing, b".")
while os.read(reading, 1):
    os.write(writing, b".")
"""

SPIN_THEN_FAULT = f"""
import mmap, select
print(flush=True)
while not select.select([0], [], [], 0)[0]:
    pass
memory = mmap.mmap(-1, {PAGES} * mmap.PAGESIZE, mmap.MAP_PRIVATE)
memory.madvise(mmap.MADV_NOHUGEPAGE)
for offset in range(0, len(memory), mmap.PAGESIZE):
    memory[offset] = 1
"""

only_bpf = pytest.mark.parametrize("method", ["bpf"], indirect=True)


def status(stack):
    return json.loads(stack.run("pcp-perfevent", "status", "--json").stdout)


def usage_ns(tree, name):
    text = (tree.root / name / "cpu.stat").read_text()
    return 1000 * int(re.search(r"usage_usec (\d+)", text)[1])


def test_totals_and_finished_jobs_outlast_a_restart(tree, method, start):
    tree.make("service", "job")
    stack = start(tree.config())
    service, job = tree.instance("service"), tree.instance("job")
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    (tree.root / "job").rmdir()
    with Workload(cgroup=tree.root / "service") as work:
        work.fault(PAGES, CPUS[0])
        # After its reply it may wait for a CPU, with a little still to do.
        await_sleep(work.pid)
        stack.restart_agent()
        client = stack.new_client()
        client.fetch(FAULTS)
        work.fault(PAGES, CPUS[0])
        after = client.fetch_all([FAULTS, COVERAGE, END])
    assert_faults(client, after[FAULTS][job], PAGES, STRAY)
    assert_faults(client, after[FAULTS][service], 2 * PAGES, STRAY)
    assert after[COVERAGE] == {job: 1, service: 1}
    assert after[END] == {job: pytest.approx(time.time(), abs=60)}


def test_work_while_the_agent_is_down_shows_in_coverage(tree, method, start):
    tree.make("service", "job")
    stack = start(tree.config())
    service, job = tree.instance("service"), tree.instance("job")
    with Workload(cgroup=tree.root / "service") as work:
        work.fault(PAGES, CPUS[0])
        with stack.agent_down():
            seen_ns = usage_ns(tree, "service")
            work.fault(2 * PAGES, CPUS[0])
            (tree.root / "job").rmdir()
            missed_ns = usage_ns(tree, "service") - seen_ns
        after = stack.new_client().fetch_all([FAULTS, CLOCK, COVERAGE, END])
    assert_faults(stack.new_client(), after[FAULTS][service], PAGES, STRAY)
    counted_ns = after[CLOCK][service]
    # What the job did before it was removed cannot be known.
    assert after[COVERAGE] == {service: pytest.approx(counted_ns / (counted_ns + missed_ns),
                                                      abs=0.02)}
    assert after[END].keys() == {job}


@only_bpf
@pytest.mark.once
def test_a_crash_loses_ten_seconds_at_most(tree, method, start):
    tree.make("job")
    stack = start(tree.config())
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    (tree.root / "job").rmdir()
    wait_until(stack.totals_file.exists, "the first save")
    with stack.agent_down(signal.SIGKILL), stack.totals_file.open("a") as torn:
        torn.write("row 1 2 3\nnonsense\nrow 9 0 0 0 0 0 0 0 5 5 5 5 5 5 " + tree.instance("x"))
    client = stack.new_client()
    counts = client.fetch(FAULTS)
    assert counts.keys() == {tree.instance("job")}
    assert_faults(client, counts[tree.instance("job")], PAGES, STRAY)


def test_totals_from_before_a_reboot_are_not_used(tree, method, start):
    tree.make("service")
    stack = start(tree.config())
    with Workload(cgroup=tree.root / "service") as work:
        work.fault(PAGES, CPUS[0])
    with stack.agent_down():
        saved = stack.totals_file.read_text()
        stack.totals_file.write_text(re.sub(r"^(perfevent-totals 1) \S+", r"\1 another", saved))
    assert stack.new_client().fetch_all([FAULTS, COVERAGE]) == {
        FAULTS: {tree.instance("service"): 0}, COVERAGE: {tree.instance("service"): 0}}


def test_the_first_format_of_the_totals_is_read(tree, method, start):
    stack = start(tree.config())
    job = tree.instance("a job")
    with stack.agent_down():
        boot = stack.totals_file.read_text().split()[2]
        stack.totals_file.write_text(f"""perfevent-totals 1 {boot}
total cgroup.software.page_faults
total cgroup.software.cpu_clock
row 7 0 1700000000250 0 10 0 0 0 5 10 10 10 10 10 {job}
row 8 5 1700000000000 1700000001000 1 0 0 0 1 1 1 1 1 1 {tree.instance("gone")}
gone {tree.instance("gone")}
row 7 5 1700000000250 1700000060500 400 100 0 0 9007199254740993 400 100 - {job}
""")
    duty = FAULTS.replace("value", "dutycycle")
    assert stack.new_client().fetch_all([FAULTS, duty, CLOCK, COVERAGE, START, END]) == {
        FAULTS: {job: 2**53 + 1}, duty: {job: 0.25}, CLOCK: {}, COVERAGE: {job: 0.75},
        START: {job: 1700000000.25}, END: {job: 1700000060.5}}


def test_a_first_interval_is_a_rate_like_any_other(tree, method, start):
    cpus, pages = "perfevent.cgroup.metric.cpus", "perfevent.cgroup.metric.pages"
    tree.make("other")
    stack = start(tree.config(extra="metrics = cpus pages\n[metrics]\npages = faults\n"
                                    "cpus = cpu\\-clock / duration_time / 1e9"))
    client, job = stack.client, tree.instance("job")
    client.fetch_all([cpus, pages])
    began = time.time()
    tree.make("job")
    wait_until(lambda: job in client.fetch(FAULTS), "the job to be counted")
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    first = client.fetch_all([cpus, pages, FAULTS, START])
    assert first[pages][job] == first[FAULTS][job] >= PAGES
    assert 0 < first[cpus][job] <= 1
    assert began - 0.01 <= first[START][job] <= time.time()
    assert tree.instance("other") not in first[START]


def test_a_formula_over_software_events_goes_on_in_a_pause(tree, method, start):
    pages = "perfevent.cgroup.metric.pages"
    tree.make("unit")
    stack = start(tree.config(extra="metrics = pages\n[metrics]\npages = faults"))
    client = stack.client
    with Workload(cgroup=tree.root / "unit") as work:
        client.fetch(pages)
        stack.spawn([BUILD / "perfalloc"])
        wait_until(lambda: client.value(f"{STATUS}.paused"), "the pause")
        frozen = client.fetch(metrics.value("software.cpu_clock"))
        work.fault(PAGES, CPUS[0])
        assert_faults(client, client.fetch(pages)[tree.instance("unit")], PAGES)
        assert client.fetch(metrics.value("software.cpu_clock")) == frozen
    assert client.fetch(COVERAGE) == {tree.instance("unit"): 1}


def test_jobs_too_short_for_the_events_method_are_counted_as_dropped(tree, start):
    tree.method = "events"
    stack = start(tree.config("job*"))
    with stack.agent_stopped():
        for name in "job1", "job2", "other":
            tree.make(name)
            (tree.root / name).rmdir()
    wait_until(lambda: stack.client.value(f"{STATUS}.cgroups.dropped") == 2, "both to be counted")
    assert ", 2 dropped; " in stack.run("pcp-perfevent", "status").stdout
    assert (status(stack)["cgroups"]["dropped"], status(stack)["attribution"]) == (2, None)


@only_bpf
@pytest.mark.once
def test_events_are_shed_under_load_and_come_back(tree, method, start):
    tree.make("a", "b")
    tree.max_overhead = f"{1 / len(CPUS)}%"
    clocks = [f"{clock}-clock{modifier}" for clock in ("cpu", "task") for modifier in (":u", ":k")]
    stack = start(tree.config(events=" ".join(["software.page-faults", "software.cpu-clock",
                                               *clocks])))
    client, unit = stack.client, tree.instance("a")
    load = stack.spawn(["taskset", "-c", CPUS[-1], sys.executable, "-c", PINGPONG,
                        tree.root / "a", tree.root / "b"])
    # The clocks take several calls to read, and page faults one.
    assert "clock" in wait_until(lambda: client.value(SHED), "an event to be shed").split()[0]
    wait_until(lambda: any("max_overhead" in each for each in metrics.problems(client)),
               "a warning")
    assert "shed" in metrics.states(client).values()
    wait_until(lambda: client.fetch(COVERAGE)[unit] < 0.9, "coverage to fall")
    spent, began = client.value(f"{STATUS}.attribution.time"), time.monotonic()
    time.sleep(2)
    # An allowance of 1% of a CPU, and a burst of a second's worth before the agent wakes.
    assert client.value(f"{STATUS}.attribution.time") - spent < 1e7 * (time.monotonic() - began + 2)
    assert any("clock" in event for event in wait_until(lambda: alarms(stack), "pmie's alarm"))
    wait_until(lambda: re.search(r"^Shed: .*clock", stack.run("pcp-perfevent", "status").stdout,
                                 re.MULTILINE), "status to name them")
    found = wait_until(lambda: (each := status(stack))["attribution"]["shed"] and each, "its JSON")
    assert any(concern.endswith(" shed") for concern in found["concerns"])
    assert 0 <= found["attribution"]["overhead"] < 0.5 and found["attribution"]["seconds"] > 0
    wait_until(lambda: "max_overhead" in stack.run("pcp-perfevent", "top", "-t", "0.1",
                                                   check=False).stderr, "top to say so")
    programs.stop(load)
    wait_until(lambda: not client.value(SHED), "the events to come back")
    wait_until(lambda: not metrics.problems(client), "the warning to go")
    wait_until(lambda: not (tree.root / "b/cgroup.procs").read_text(), "the partner to end")
    with Workload(cgroup=tree.root / "a") as work:
        before = client.fetch(FAULTS)[unit]
        work.fault(PAGES, CPUS[0])
        assert_faults(client, client.fetch(FAULTS)[unit] - before, PAGES)


@only_bpf
@pytest.mark.once
def test_a_job_that_ran_while_all_was_shed_has_no_value(tree, method, start):
    tree.make("a", "b")
    tree.max_overhead = "0.001%"
    stack = start(tree.config())
    stack.spawn([sys.executable, "-c", PINGPONG, tree.root / "a", tree.root / "b"])
    wait_until(lambda: "page_faults" in stack.client.value(SHED), "the events to be shed")
    tree.make("job")
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    (tree.root / "job").rmdir()
    after = stack.client.fetch_all([FAULTS, END])
    assert tree.instance("job") in after[END].keys() - after[FAULTS].keys()


@only_bpf
def test_a_running_cgroup_counts_from_the_moment_that_it_gets_room(tree, method, start):
    stack = start(tree.config(extra="max_cgroups = 1"))
    os.sched_setaffinity(stack.agent_pid, {CPUS[-1]})
    tree.make("a", "b", "c")
    stack.client.fetch(FAULTS)
    busy = stack.spawn(["taskset", "-c", CPUS[0], sys.executable, "-c", SPIN_THEN_FAULT],
                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    busy.stdout.readline()
    (tree.root / "c/cgroup.procs").write_text(str(busy.pid))
    for name in "ab":
        (tree.root / name).rmdir()
    wait_until(lambda: tree.instance("c") in stack.client.fetch(FAULTS), "its admission")
    busy.communicate(b"\n")
    assert stack.client.fetch(FAULTS)[tree.instance("c")] >= PAGES * 0.99


@only_bpf
def test_cgroups_that_are_removed_while_the_program_loads_all_finish(tree, method, start):
    stack = start("[dynamic]\nsoftware.cpu-clock\n")
    names = [f"job{number}" for number in range(600)]
    tree.make(*names)

    def remove():
        for name in names:
            (tree.root / name).rmdir()
            time.sleep(0.001)
    remover = threading.Thread(target=remove)
    remover.start()
    stack.reload(tree.config())
    remover.join()
    found = stack.new_client().fetch_all([FAULTS, END])
    assert found[FAULTS].keys() <= found[END].keys()


def test_on_some_cpus_only_unwatched_work_leaves_no_coverage(tree, method, start):
    tree.make("earlier", "idle")
    with Workload(cgroup=tree.root / "earlier") as work:
        work.fault(PAGES, CPUS[-1])
    stack = start(tree.config() + f"cpus = {CPUS[0]}\n")
    assert stack.client.fetch(COVERAGE) == {tree.instance("idle"): 1}
