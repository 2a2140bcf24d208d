# SPDX-License-Identifier: GPL-2.0-or-later
"""What only counting cgroups with BPF gives, on the host's own kernel."""

import mmap
import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import cgroups, metrics, trace
from harness.cgroups import assert_faults
from harness.host import CPUS, open_files, wakeups
from harness.jobs import NO_SHEDDING
from harness.metrics import STATUS, value
from harness.software_machine import needs_two_cpus
from harness.wait import wait_until
from harness.workload import Workload

FAULTS = "perfevent.cgroup.software.page_faults.value"
CLOCK = "perfevent.cgroup.software.cpu_clock.value"
PAGES = 5000
# Copying on write after a fork, and exiting.
STRAY_FAULTS = 400
CAP_SYS_ADMIN, CAP_PERFMON, CAP_BPF = 1 << 21, 1 << 38, 1 << 39

pytestmark = pytest.mark.parametrize("method", ["bpf"], indirect=True)


def touch(pages):
    with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_NOHUGEPAGE)
        for offset in range(0, len(memory), mmap.PAGESIZE):
            memory[offset] = 1


def run_job(cgroup, pages, pages_before=0):
    """Makes the cgroup, moves a new process there as it runs, and removes it at once."""
    cgroup.mkdir(parents=True)
    if not (child := os.fork()):
        try:
            procs = os.open(cgroup / "cgroup.procs", os.O_WRONLY)
            touch(pages_before or 1)
            os.write(procs, b"0")
            touch(pages)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    cgroup.rmdir()


def capabilities(stack):
    status = Path(f"/proc/{stack.agent_pid}/status").read_text()
    return int(re.search(r"CapPrm:\s*(\w+)", status)[1], 16)


def test_jobs_that_end_before_the_agent_can_look_are_counted_from_their_start(tree, method, start):
    stack = start(tree.config("**/job*"))
    client = stack.client
    with stack.agent_stopped():
        for n in range(10):
            run_job(tree.root / f"pod{n}/job{n}", PAGES, pages_before=PAGES)
            (tree.root / f"pod{n}").rmdir()
        run_job(tree.root / "job_twice", PAGES)
        run_job(tree.root / "job_twice", PAGES)
    counted = wait_until(lambda: client.fetch(FAULTS), "the jobs")
    assert_faults(client, counted.pop(tree.instance("job_twice")), 2 * PAGES, 2 * STRAY_FAULTS)
    assert set(counted) == {tree.instance(f"pod{n}/job{n}") for n in range(10)}
    for count in counted.values():
        assert_faults(client, count, PAGES, STRAY_FAULTS)


@needs_two_cpus
def test_a_task_that_is_moved_as_it_runs_leaves_its_past_behind(tree, method, start):
    tree.make("a", "b")
    stack = start(tree.config())
    client = stack.client
    spinner = stack.spawn(["taskset", "-c", CPUS[-1], "sh", "-c", "while :; do :; done"])
    for name in "ababab.":
        (tree.root / name / "cgroup.procs").write_text(str(spinner.pid))
        time.sleep(0.2 if name == "a" else 0.1)
    spinner.kill()
    spinner.wait()
    by_kernel = {tree.instance(name): 1000 * int(
        re.search(r"usage_usec (\d+)", (tree.root / name / "cpu.stat").read_text())[1])
        for name in "ab"}
    assert client.fetch(CLOCK) == pytest.approx(by_kernel, rel=0.1)


def test_the_root_has_the_whole_machine_and_each_cgroup_all_below_it(tree, method, start):
    tree.make("a/deep/er", "b")
    stack = start(tree.config("**", extra="match = / /*\n[dynamic]\nsoftware.page-faults"))
    names = [FAULTS, CLOCK, value("software.page_faults"), value("software.cpu_clock")]
    with Workload(cgroup=tree.root / "a/deep/er") as a, Workload(cgroup=tree.root / "b") as b:
        before = stack.client.fetch_all(names)
        for _ in range(5):
            a.fault(4 * PAGES, CPUS[0])
            b.fault(2 * PAGES, CPUS[-1])
            touch(PAGES)
        time.sleep(1)
        after = stack.client.fetch_all(names)
    rise = {name: {key: after[name][key] - before[name][key]
                   for key in after[name].keys() & before[name].keys()} for name in names}
    for ours, machine in zip(names[:2], names[2:]):
        assert rise[ours]["/"] == pytest.approx(sum(rise[machine].values()), rel=0.01)
    faults = rise[FAULTS]
    assert faults[f"/{tree.root.name}"] == faults[tree.instance("a")] + faults[tree.instance("b")]
    assert faults[tree.instance("a")] == faults[tree.instance("a/deep/er")]
    assert_faults(stack.client, faults[tree.instance("a")], 20 * PAGES)


def test_nothing_is_lost_when_cgroups_outrun_the_agent(tree, method, start):
    """Their notices come to more than the program can keep for an agent that is stopped."""
    tree.make("idle", "unit/gone")
    stack = start(tree.config(extra=f"match = {tree.instance('unit/gone')}"))
    client, unit = stack.client, tree.instance("unit")
    with Workload(cgroup=tree.root / "unit") as work:
        before = client.fetch(FAULTS)[unit]
        with stack.agent_stopped():
            for _ in range(7000):
                (tree.root / "unit/brief").mkdir()
                (tree.root / "unit/brief").rmdir()
            (tree.root / "unit/gone").rmdir()
            tree.make("unit/unknown", "late")
            (tree.root / "unit/unknown/cgroup.procs").write_text(str(work.pid))
            work.fault(PAGES, CPUS[0])
        assert_faults(client, client.fetch(FAULTS)[unit] - before, PAGES)
    assert client.value(f"{STATUS}.cgroups.overflows") > 0
    wait_until(lambda: client.fetch(FAULTS).get(tree.instance("late")) == 0, "the missed birth")
    assert client.fetch(f"{STATUS}.cgroup.end_time").keys() == {tree.instance("unit/gone")}


def test_a_full_table_is_reported_and_harms_no_counted_cgroup(tree, method, start):
    crowd = [f"all/{'counted' if n % 2 else 'other'}/{n}" for n in range(1200)]
    tree.make(*crowd)
    stack = start("".join(
        f"[{name.split('/')[-1]}:cgroups]\nmatch = {tree.instance(name)}\nmax_cgroups = 1\n"
        "events = software.page-faults\n" for name in ("all", "all/counted", "late"))
        + f"[agent]\n{NO_SHEDDING}")
    client, overflows = stack.client, f"{STATUS}.cgroups.overflows"
    with Workload(cgroup=tree.root / "all") as work:
        before = client.fetch(FAULTS)
        with stack.agent_stopped():
            for name in crowd:
                (tree.root / name / "cgroup.procs").write_text(str(work.pid))
                work.fault(10, CPUS[0])
            tree.make("late")
            (tree.root / "late/cgroup.procs").write_text(str(work.pid))
            work.fault(PAGES, CPUS[0])
        wait_until(lambda: tree.instance("late") in client.fetch(FAULTS), "a slot to be freed")
        work.fault(PAGES, CPUS[0])
        rise = {name: count - before.get(name, 0) for name, count in client.fetch(FAULTS).items()}
    assert_faults(client, rise[tree.instance("late")], PAGES)
    assert 0.1 < client.fetch(f"{STATUS}.cgroup.coverage")[tree.instance("late")] < 0.9
    assert_faults(client, rise[tree.instance("all")], 10 * len(crowd), lost=30)
    assert_faults(client, rise[tree.instance("all/counted")], 5 * len(crowd), lost=30)
    assert client.value(overflows) > 0
    wait_until(lambda: any("table of 1030 cgroups has been full" in problem
                           for problem in metrics.problems(client)), "the report")


def test_descriptors_and_interrupts_do_not_depend_on_the_cgroups(tree, method, start):
    tree.make("first")
    stack = start(tree.config(), **trace.TRACED)
    client = stack.client
    files = len(open_files(stack.agent_pid))
    tree.make(*map(str, range(300)))
    wait_until(lambda: len(client.fetch(FAULTS)) == 301, "the new cgroups")
    assert len(open_files(stack.agent_pid)) == files
    assert trace.cpus_read(stack, lambda: client.fetch_all([FAULTS, CLOCK])) == []

    def reads_of_a_fetch():
        before = client.value(f"{STATUS}.reads")
        client.fetch_all([FAULTS, CLOCK])
        return client.value(f"{STATUS}.reads") - before
    # Other tests' cgroups make the agent read too.
    wait_until(lambda: reads_of_a_fetch() == len(CPUS), "a fetch that reads each CPU once")


@needs_two_cpus
def test_nothing_is_counted_on_a_cpu_that_is_left_out(tree, method, start):
    tree.make("unit")
    stack = start(tree.config() + f"cpus = {CPUS[0]}\n")
    with Workload(cgroup=tree.root / "unit") as work:
        before = stack.client.fetch(FAULTS)
        work.fault(PAGES, CPUS[-1])
        work.fault(PAGES, CPUS[0])
        after = stack.client.fetch(FAULTS)
    assert_faults(stack.client, after[tree.instance("unit")] - before[tree.instance("unit")], PAGES)
    assert stack.client.value(f"{STATUS}.descriptors.open") == 2


def test_a_crash_leaves_nothing_loaded(tree, method, start):
    stack = start(tree.config())
    info = "".join(path.read_text() for path in Path(f"/proc/{stack.agent_pid}/fdinfo").iterdir())
    ours = {(kind, int(number)) for kind, number in re.findall(r"^(map|prog)_id:\s*(\d+)", info,
                                                               re.MULTILINE)}
    assert len(ours) >= 9 and ours <= cgroups.loaded_bpf()
    stack.signal_agent(signal.SIGKILL)
    wait_until(lambda: not ours & cgroups.loaded_bpf(), "the kernel to free them")


def test_the_privilege_for_bpf_is_kept_unless_the_config_rules_bpf_out(tree, method, start):
    tree.make("unit")
    stack = start("[dynamic]\ncs\n")
    stack.reload(tree.config())
    assert stack.client.value(f"{STATUS}.cgroups.method") == "bpf"
    if capabilities(stack) == CAP_SYS_ADMIN:
        pytest.skip("kernel.perf_event_paranoid leaves nothing less than CAP_SYS_ADMIN")
    assert capabilities(stack) == CAP_PERFMON | CAP_BPF
    stack = start("[dynamic]\ncs\n[agent]\ncgroup_method = events\n")
    assert capabilities(stack) == CAP_PERFMON
    stack.reload(tree.config())
    assert stack.client.value(f"{STATUS}.cgroups.method") == "events"
    assert any("restart pmcd" in problem for problem in metrics.problems(stack.client))
    assert stack.client.fetch(FAULTS) == {tree.instance("unit"): 0}


def test_a_running_job_below_a_private_directory_is_counted(tree, method, start):
    tree.make("private/old")
    (tree.root / "private").chmod(0o700)
    stack = start(tree.config("private/*"))
    tree.make("private/new")
    for name in "private/old", "private/new":
        with Workload(cgroup=tree.root / name) as work:
            before = wait_until(lambda: stack.client.fetch(FAULTS), "a job")[tree.instance(name)]
            stack.reload(tree.config("private/*", extra=f"match = /{name}"))
            work.fault(PAGES, CPUS[0])
            assert_faults(stack.client, stack.client.fetch(FAULTS)[tree.instance(name)] - before,
                          PAGES)
    assert stack.client.value(f"{STATUS}.cgroups.finished") == 0


def test_moves_do_not_wake_the_agent(tree, method, start):
    tree.make("a", "b")
    stack = start(tree.config())
    threaded = stack.spawn([sys.executable, "-c", "import threading\n"
                            "threading.Thread(target=threading.Event().wait).start()\n"
                            "while True: pass"])
    before = wakeups(stack.agent_pid)
    for name in "ab" * 250 + ".":
        (tree.root / name / "cgroup.procs").write_text(str(threaded.pid))
    threaded.kill()
    threaded.wait()
    # Other tests' cgroups wake it now and then.
    assert wakeups(stack.agent_pid) - before < 250
