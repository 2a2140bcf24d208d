# SPDX-License-Identifier: GPL-2.0-or-later
"""Counters per cgroup, on a subtree of the host's own cgroup v2 hierarchy."""

import re
import signal
import time

import pytest

from harness import metrics, programs, trace
from harness.cgroups import assert_faults
from harness.host import CPU_NAMES, CPUS, open_counters, open_files
from harness.logger import Logger
from harness.metrics import STATUS, value, wait_for_rise
from harness.programs import BUILD
from harness.software_machine import MACHINE, needs_two_cpus
from harness.summary import summary
from harness.wait import wait_until
from harness.workload import Workload

FAULTS = "perfevent.cgroup.software.page_faults.value"
CLOCK = "perfevent.cgroup.software.cpu_clock.value"
PAGES = 5000
STRAY_FAULTS = 50


def wait_for_cgroups(client, tree, *names):
    wanted = {tree.instance(name) for name in names}
    wait_until(lambda: set(client.instances(FAULTS).values()) == wanted, f"exactly {wanted}")


def test_each_cgroup_gets_its_own_faults_as_perf_stat_counts_them(tree, method, start, tmp_path):
    tree.make("busy/child", "other")
    client = start(tree.config()).client
    busy, other = tree.instance("busy"), tree.instance("other")
    report = tmp_path / "perf"
    perf = ["perf", "stat", "-a", "-x,", "-e", "page-faults", "--for-each-cgroup", busy[1:],
            "-o", report]
    assert client.value(f"{STATUS}.cgroups.method") == method
    with Workload(cgroup=tree.root / "busy/child") as work, \
            Workload(cgroup=tree.root / "other") as other_work:
        before = client.fetch(FAULTS)
        with Workload([*perf, "--"]):
            work.fault(PAGES, CPUS[0])
            work.fault(PAGES, CPUS[-1])
            other_work.fault(PAGES, CPUS[0])
        after = client.fetch(FAULTS)

    counted = after[busy] - before.get(busy, 0)
    assert_faults(client, counted, 2 * PAGES)
    assert_faults(client, after[other] - before.get(other, 0), PAGES)
    by_perf = int(re.search(r"^(\d+),,page-faults", report.read_text(), re.MULTILINE)[1])
    assert_faults(client, counted, by_perf - STRAY_FAULTS, stray=2 * STRAY_FAULTS)
    assert client.fetch(FAULTS.replace("value", "dutycycle"))[busy] == pytest.approx(1, abs=0.01)
    assert client.desc(FAULTS).indom == client.desc(CLOCK).indom


def test_cgroups_are_followed_without_a_fetch_and_keep_their_ids(tree, start):
    tree.method = "events"
    tree.make("a/stays")
    stack = start(tree.config("*/*", extra="linger = 0"))
    client = stack.client
    ids, files = client.instances(FAULTS), len(open_files(stack.agent_pid))
    counters = open_counters(stack.agent_pid)

    tree.make("0/new")
    wait_until(lambda: open_counters(stack.agent_pid) == counters + 2 * len(CPUS), "new counters")
    with Workload(cgroup=tree.root / "0/new") as work:
        work.fault(PAGES, CPUS[0])
    assert_faults(client, client.fetch(FAULTS)[tree.instance("0/new")], PAGES)
    assert ids.items() < client.instances(FAULTS).items()

    (tree.root / "0/new").rmdir()
    wait_until(lambda: len(open_files(stack.agent_pid)) == files, "its descriptors to be closed")
    assert client.fetch(FAULTS)[tree.instance("0/new")] >= PAGES
    assert client.fetch(FAULTS).keys() == set(ids.values())
    tree.make("0/another")
    stack.restart_agent()
    assert ids.items() < stack.new_client().instances(FAULTS).items()


def test_a_cgroup_made_again_under_its_name_counts_again(tree, method, start):
    tree.make("unit")
    stack = start(tree.config())
    unit = tree.instance("unit")
    with Workload(cgroup=tree.root / "unit") as work:
        work.fault(PAGES, CPUS[0])
    (tree.root / "unit").rmdir()
    tree.make("unit")
    with Workload(cgroup=tree.root / "unit") as work:
        def counts():
            before = stack.client.fetch(FAULTS).get(unit, 0)
            work.fault(100, CPUS[0])
            return stack.client.fetch(FAULTS).get(unit, 0) - before in range(100, 200)
        wait_until(counts, "the new cgroup's faults")


def test_odd_names_stay_intact(tree, start):
    names = ["a b", "a c", 'say "hi"', r"dev-disk\x2dby.mount", "it's", "100%s", "grüß", "[*]"]
    tree.make(*names)
    client = start(tree.config()).client
    assert set(client.instances(FAULTS).values()) == set(map(tree.instance, names))
    desc = client.context.pmLookupDesc(client.context.pmLookupName(FAULTS)[0])
    for number, name in client.instances(FAULTS).items():
        assert client.context.pmLookupInDom(desc, name) == number
        assert not name.isascii() or client.context.pmNameInDom(desc, number) == name


def test_an_idle_cgroup_is_not_starved(tree, method, start):
    tree.make("idle")
    client = start(tree.config()).client
    regroups = client.value(f"{STATUS}.regroups")
    for _ in range(5):
        time.sleep(0.25)
        assert client.fetch(FAULTS) == {tree.instance("idle"): 0}
    assert set(metrics.states(client).values()) == {"counting"}
    assert client.value(f"{STATUS}.regroups") == regroups


@pytest.mark.parametrize("how, limit", [("auto", "max_cgroups = 2"), ("events", "max_cgroups = 2"),
                                        ("events", f"max_descriptors = {4 * len(CPUS) + 1}")])
def test_past_a_limit_the_rest_are_left_out_until_there_is_room(tree, start, how, limit):
    tree.method = how
    tree.make("b", "c")
    client = start(tree.config(extra=limit)).client
    tree.make("a")
    wait_until(lambda: client.value(f"{STATUS}.cgroups.omitted") == 1, "one to be left out")
    assert client.value(f"{STATUS}.cgroups.counted") == 2
    wait_for_cgroups(client, tree, "b", "c")
    # The agent renews its problems only once in a while, however often cgroups come and go.
    wait_until(lambda: any(limit.split()[0] in each for each in metrics.problems(client)), "it")
    (tree.root / "b").rmdir()
    wait_for_cgroups(client, tree, "a", "b", "c")
    assert [client.value(f"{STATUS}.cgroups.{kind}")
            for kind in ("counted", "finished", "omitted")] == [2, 1, 0]


def test_cgroups_never_take_the_descriptors_of_system_wide_events(tree, start):
    tree.method = "events"
    tree.make(*map(str, range(60)))
    stack = start(tree.config(), wrapper=["prlimit", f"--nofile={64 + 8 * len(CPUS)}"])
    client = stack.client
    counted, omitted = (client.value(f"{STATUS}.cgroups.{kind}") for kind in ("counted", "omitted"))
    assert counted > 0 and omitted > 0 and counted + omitted == 60
    stack.reload(tree.config() + "[dynamic]\nsoftware.task-clock\ncs\nfaults\nminor-faults\n")
    assert list(metrics.event_instances(client).values()) == [CPU_NAMES] * 5


def test_a_fetch_makes_one_read_for_each_cgroup_and_cpu(tree, start):
    tree.method = "events"
    tree.make("a", "b", "c")
    stack = start(tree.config(), **trace.TRACED)
    client = stack.client
    # On a slow machine the agent answers while it still opens groups, and reads their baselines.
    wait_until(lambda: len(client.fetch(FAULTS)) == 3, "every group to be open")
    assert trace.cpus_read(stack, lambda: client.fetch_all([FAULTS, CLOCK])) == sorted(CPUS * 3)
    assert trace.cpus_read(stack, lambda: client.fetch(value("software.cpu_clock"))) == CPUS
    client.profile(FAULTS, list(client.instances(FAULTS))[:1])
    assert trace.cpus_read(stack, lambda: client.fetch(FAULTS)) == CPUS


def test_a_bundle_can_be_counted_per_cgroup(tree, method, new_stack):
    tree.make("unit")
    stack = new_stack(tree.config(events="touched"))
    bundles = stack.config_file.with_name("bundles")
    bundles.mkdir()
    (bundles / "touched.conf").write_text(
        "[bundle]\nabout = Memory touched\n[outputs]\nbytes = bytes Memory faulted in\n"
        "[ratios]\npages = bytes / 4096\n[variant any]\nbytes = 4096 * page-faults\n")
    stack.start()
    output, ratio = "perfevent.cgroup.touched.bytes.value", "perfevent.cgroup.ratio.touched.pages"
    with Workload(cgroup=tree.root / "unit") as work:
        before = stack.client.fetch_all([output, ratio])
        work.fault(PAGES, CPUS[0])
        after = stack.client.fetch_all([output, ratio])
    unit = tree.instance("unit")
    assert (after[output][unit] - before[output][unit]) / 4096 == after[ratio][unit]
    assert_faults(stack.client, after[ratio][unit], PAGES)


@needs_two_cpus
def test_a_package_wide_event_is_refused_with_the_reason(tree, start):
    tree.make("unit")
    config = tree.config(events="uncore_box.ticks software.page-faults")
    client = start(config, machine=MACHINE + """
        [uncore_box] type=1
        cpumask = 0
        format/event = config:0-7
        events/ticks = event=0
    """).client
    assert "cgroup" in metrics.problems_by_line(client)[5]
    assert [name for name in client.names("perfevent.cgroup") if "value" in name] == [FAULTS]
    assert wait_for_rise(client, value("software.cpu_clock"))


def test_any_depth_and_exclusions(tree, start):
    tree.make("a.scope", "x/b.scope", "x/y/c.scope", "x/y/crio-conmon-1.scope", "x/y/other")
    client = start(tree.config("**/*.scope", extra="exclude = **/crio-conmon-*")).client
    wait_for_cgroups(client, tree, "a.scope", "x/b.scope", "x/y/c.scope")
    tree.make("x/y/other/new/d.scope")
    wait_for_cgroups(client, tree, "a.scope", "x/b.scope", "x/y/c.scope", "x/y/other/new/d.scope")


def test_each_section_has_its_own_events_and_formulas(tree, method, start):
    tree.make("pod", "both", "job_7")
    client = start(f"""
        [agent]
        cgroup_method = {method}
        [metrics]
        pages = page\\-faults
        pages.threshold = pages > 1000
        [pods:cgroups]
        match = {tree.instance("pod")} {tree.instance("both")}
        events = software.page-faults software.cpu-clock
        [jobs:cgroups]
        match = {tree.instance("job_*")} {tree.instance("both")}
        events = software.page-faults
        metrics = pages
    """).client
    pod, both, job = map(tree.instance, ["pod", "both", "job_7"])
    pages = "perfevent.cgroup.metric.pages"
    over = "perfevent.formula.threshold.cgroup.metric.pages"
    with Workload(cgroup=tree.root / "both") as work:
        before = client.fetch_all([FAULTS, pages, over])
        work.fault(PAGES, CPUS[0])
        after = client.fetch_all([FAULTS, CLOCK, pages, over])
    counted = after[FAULTS][both] - before[FAULTS][both]
    assert_faults(client, counted, PAGES)
    assert (set(after[FAULTS]), set(after[CLOCK])) == ({pod, both, job}, {pod, both})
    assert (after[pages], after[over]) == ({both: counted, job: 0}, {both: 1, job: 0})


def test_a_finished_job_keeps_its_whole_count_for_a_while(tree, method, start):
    tree.make("job")
    stack = start(tree.config(extra="linger = 2s\nmetrics = pages\n[metrics]\npages = faults"))
    client, job = stack.client, tree.instance("job")
    pages = "perfevent.cgroup.metric.pages"
    counters = open_counters(stack.agent_pid)
    client.fetch(pages)
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    removed_at = time.monotonic()
    (tree.root / "job").rmdir()
    wait_until(lambda: client.value(f"{STATUS}.cgroups.finished") == 1, "the job to finish")
    last = client.fetch_all([FAULTS, pages])
    assert_faults(client, last[FAULTS][job], PAGES)
    assert last[pages][job] == last[FAULTS][job]
    assert (open_counters(stack.agent_pid) < counters) == (method == "events")
    wait_until(lambda: client.fetch(FAULTS) != last[FAULTS], "the job to go")
    assert client.fetch(FAULTS) == {} and time.monotonic() - removed_at >= 2


@pytest.mark.once
@pytest.mark.parametrize("method", ["bpf"], indirect=True)
def test_a_path_that_starts_from_0_between_two_samples_has_another_id(tree, method, start):
    stack = start(tree.config(extra="linger = 0"))
    logger, job = Logger(stack, ["perfevent"]), tree.instance("job")

    def run_job(pages):
        tree.make("job")
        with Workload(cgroup=tree.root / "job") as work:
            work.fault(pages, CPUS[0])
        return stack.client.fetch(FAULTS)[job], stack.client.instances(FAULTS)

    logger.wait_for(f"{STATUS}.fetches", 2)
    first_total, first_ids = run_job(100)
    logger.wait_for(FAULTS, 2)
    logger.process.send_signal(signal.SIGSTOP)
    try:
        late = stack.new_client()
        pmids = late.context.pmLookupName(FAULTS)
        indom = late.context.pmLookupDesc(pmids[0])
        (tree.root / "job").rmdir()
        late.context.pmFreeResult(late.context.pmFetch(pmids))
        second_total, second_ids = run_job(PAGES)
        assert second_ids.keys() != first_ids.keys()
        assert late.context.pmGetInDom(indom) == (list(first_ids), [job])
    finally:
        logger.process.send_signal(signal.SIGCONT)
    logger.wait_for(FAULTS, 2)
    logger.stop()
    assert not programs.run(["pmlogcheck", logger.archive]).stderr
    rows = summary(logger.archive, "-b", "cgroup")
    assert rows[FAULTS.removeprefix("perfevent."), job]["count"] == first_total + second_total


@pytest.mark.parametrize("method", ["bpf"], indirect=True)
def test_a_path_keeps_its_totals_through_a_run_that_finds_no_room(tree, method, start):
    tree.make("job")
    stack = start(tree.config(extra="max_cgroups = 1"))
    with Workload(cgroup=tree.root / "job") as work:
        work.fault(PAGES, CPUS[0])
    stack.reload(tree.config(events="software.page-faults cs", extra="max_cgroups = 1"))
    (tree.root / "job").rmdir()
    before = stack.client.fetch(FAULTS)[tree.instance("job")]
    with stack.agent_stopped():
        tree.make("served", "waiting", "job")
        (tree.root / "job").rmdir()
    assert stack.client.fetch(FAULTS)[tree.instance("job")] == before >= PAGES


def test_totals_go_on_through_a_pause_a_reload_and_a_change_of_method(tree, method, start):
    tree.make("unit")
    stack = start(tree.config())
    client, unit = stack.client, tree.instance("unit")
    with Workload(cgroup=tree.root / "unit") as work:
        before = client.fetch(FAULTS)[unit]
        work.fault(PAGES, CPUS[0])
        holder = stack.spawn([BUILD / "perfalloc"])
        wait_until(lambda: client.value(f"{STATUS}.paused"), "the pause")
        work.fault(PAGES, CPUS[0])
        programs.stop(holder)
        wait_until(lambda: not client.value(f"{STATUS}.paused"), "counting to go on")
        work.fault(PAGES, CPUS[-1])
        stack.reload(tree.config(events="cs software.page-faults"))
        work.fault(PAGES, CPUS[0])
        tree.method = "events"
        stack.reload(tree.config())
        work.fault(PAGES, CPUS[-1])
        assert_faults(client, client.fetch(FAULTS)[unit] - before, 5 * PAGES, lost=6)


def test_an_unreadable_cgroup_is_counted_once_it_may_be_read(tree, start):
    tree.method = "events"
    tree.make("open", "private")
    (tree.root / "private").chmod(0o700)
    client = start(tree.config()).client
    assert client.value(f"{STATUS}.cgroups.counted") == 1
    assert any("read the cgroup's directory" in problem for problem in metrics.problems(client))
    (tree.root / "private").chmod(0o755)
    wait_for_cgroups(client, tree, "open", "private")
    assert client.value(f"{STATUS}.cgroups.counted") == 2
    assert not metrics.problems(client)
