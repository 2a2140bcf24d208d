# SPDX-License-Identifier: GPL-2.0-or-later
"""No reload, bundle edit or cgroup change stops a pmlogger, or misnames a value in its archive."""

import itertools
import os
import time

import pytest

from harness import archives, metrics
from harness.client import PcpError
from harness.logger import Logger
from harness.metrics import STATUS, value
from harness.software_machine import MACHINE, needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

SOAK_SECONDS = float(os.environ.get("SOAK_SECONDS", 0))
RELOADS = f"{STATUS}.reloads"
CONFIG = "[dynamic]\nsoft.clock\n[bundles]\nown\n"
TIME = "perfevent.bundle.own.time"
TOTAL = "perfevent.bundle.own.total.time"
CGROUP_CLOCK = "perfevent.cgroup.software.cpu_clock.value"


def write_bundle(stack, instance="cpu{cpu}", unit="count", factor=1):
    file = stack.root / "etc/pcp/perfevent/bundles/own.conf"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"[outputs]\ntime = {unit} Time\n[variant any]\ninstance = {instance}\n"
                    f"time = {factor} * soft.clock\n")


def start_with_bundle(new_stack, config=CONFIG, **bundle):
    stack = new_stack(config, machine=MACHINE)
    write_bundle(stack, **bundle)
    return stack.start()


def test_what_a_reload_removes_still_answers_a_client_that_is_half_way(start):
    stack = start("[dynamic]\nsoft.clock\nsoft.page-faults 1\n", machine=MACHINE)
    name = value("soft.page_faults")
    context = stack.new_client().context
    pmids = context.pmLookupName(name)
    desc = context.pmLookupDesc(pmids[0])
    context.pmFetch(pmids)
    # pmlogger does this much for a new metric, before it deals with the result.
    context.pmLookupName(name)
    context.pmGetInDom(desc)

    stack.reload("[dynamic]\nsoft.clock\n")
    # The lookups that pmlogger makes after a fetch. It exits if one fails.
    assert context.pmGetInDom(desc) == ([1], ["cpu1"])
    assert context.pmLookupDesc(pmids[0]).contents.indom == desc.contents.indom
    assert context.pmNameID(pmids[0]) == name

    assert context.pmFetch(pmids).contents.get_numval(0) <= 0
    assert not any(context.pmGetInDom(desc))
    stack.restart_agent()
    assert not any(stack.new_client().context.pmGetInDom(desc))
    desc.contents.indom += 1
    with pytest.raises(PcpError, match="instance domain"):
        context.pmGetInDom(desc)


@pytest.mark.parametrize("edit", [{"instance": "socket{socket}"}, {"unit": "bytes"}], ids=str)
def test_an_edit_that_would_change_a_descriptor_is_refused(new_stack, edit):
    stack = start_with_bundle(new_stack)
    desc, before = stack.client.desc(TIME), metrics.wait_for_rise(stack.client, TOTAL)[None]
    write_bundle(stack, **edit, factor=1e9)
    for _ in range(2):
        stack.reload()
        assert stack.client.names("perfevent.bundle") == ["perfevent.bundle.active"]
        assert metrics.states(stack.client)["bundle.own.time"] == "refused"
        assert "give it another name" in metrics.problems_by_line(stack.client)[4]

    write_bundle(stack)
    stack.reload()
    assert stack.client.desc(TIME) == desc
    # Nothing that was counted with the large factor has been added.
    assert before <= stack.client.value(TOTAL) <= sum(
        stack.client.fetch(value("soft.clock")).values())

    write_bundle(stack, **edit)
    stack.restart_agent()
    assert metrics.states(stack.new_client())["bundle.own.time"] == "refused"


def test_a_cgroups_event_cannot_become_a_bundles_output(tree, new_stack):
    tree.make("unit")
    stack = start_with_bundle(new_stack, tree.config(events="soft/clock,name=own.time/"))
    assert stack.client.desc("perfevent.cgroup.own.time.value").type == "64"
    stack.reload(tree.config(events="own"))
    assert metrics.states(stack.client)["cgroup.own.time"] == "refused"


@pytest.mark.parametrize("first, second", [("a", "a.value"), ("a.value", "a")])
def test_a_metric_cannot_become_a_subtree_or_the_reverse(start, first, second):
    stack = start(f"[dynamic]\nsoft/clock,name={first}/\n", machine=MACHINE)
    stack.reload(f"[dynamic]\nsoft/clock,name={second}/\nsoft.ev1\n")
    assert metrics.events(stack.client) == ["soft.ev1"]
    assert "give it another name" in metrics.problems_by_line(stack.client)[2]


def test_a_bundles_instance_keeps_its_id_and_no_other_gets_it(new_stack):
    stack = start_with_bundle(new_stack, instance="socket{socket}")
    names = stack.client.instances(TIME)
    assert names == {0: "socket0", 1: "socket1"}
    for prefix, apply in [("chip", stack.reload), ("die", stack.restart_agent),
                          ("socket", stack.reload), ("chip", stack.restart_agent)]:
        write_bundle(stack, instance=prefix + "{socket}")
        apply()
        names |= {number: name for number, name in stack.new_client().instances(TIME).items()
                  if names.setdefault(number, name) == name}
    assert sorted(names.values()) == ["chip0", "chip1", "die0", "die1", "socket0", "socket1"]


def test_cgroups_that_come_and_go_do_not_make_an_events_total_fall(tree, start):
    tree.make("stays")
    others = "page-faults minor-faults major-faults cs migrations task-clock faults:u faults:k"
    whole = tree.config(events=f"software.cpu-clock {others}") + "[dynamic]\ntask-clock\n"
    stack = start(whole)
    stack.run("sh", "-c", f"echo $$ >{tree.root}/stays/cgroup.procs; env true")
    names = [value("task_clock"), CGROUP_CLOCK]
    time.sleep(1)
    before = stack.client.fetch_all(names)

    stack.reload(tree.config(events=others))
    for batch in range(3):
        jobs = [f"job{batch}-{n}" for n in range(100)]
        tree.make(*jobs)
        wait_until(lambda: stack.client.value(f"{STATUS}.cgroups.counted") == 101, "the jobs")
        for job in jobs:
            (tree.root / job).rmdir()
        wait_until(lambda: stack.client.value(f"{STATUS}.cgroups.counted") == 1, "their end")
    stack.reload(whole)
    wait_until(lambda: all(stack.client.fetch_all(names).values()), "values")
    for metric, values in stack.client.fetch_all(names).items():
        assert all(0 < then <= values[instance] for instance, then in before[metric].items())


def soak_config(tree, step):
    lines = ["soft.page-faults 1", "soft.ev1 0", f"soft.tagged tag:{step % 50}", "soft.ev10"]
    return "\n".join([
        tree.config(extra="linger = 0"), "[dynamic]", "soft.clock", *lines[step % 3:][:2],
        "[bundles]", "own", *["os", "[sum:derived]", "soft.clock"] * (step % 2), ""])


def soak_bundle(step):
    """One edit in five must be refused."""
    if step % 5 == 4:
        return {"instance": "cpu{cpu}"} if step % 2 else {"instance": "x{socket}", "unit": "bytes"}
    return {"instance": f"edit{step % 7}-{{socket}}"}


def disturb(stack, tree, loggers, steps):
    """Each step is one reload, so status.reloads tells which files were in force."""
    end = time.monotonic() + SOAK_SECONDS / 2
    for count, step in enumerate(steps):
        write_bundle(stack, **soak_bundle(step))
        # After every third step no cgroup is left.
        if step % 3:
            tree.make(f"job{step}")
        else:
            for job in tree.root.glob("job*"):
                job.rmdir()
        stack.reload(soak_config(tree, step))
        time.sleep(0.01 * (step % 4))
        assert all(logger.process.poll() is None for logger in loggers), [
            logger.log_file.read_text() for logger in loggers]
        if count >= 30 and time.monotonic() > end and step % 15 == 1:
            return


def assert_rightly_named(records, tree):
    highest, step = {}, None
    for record in records:
        last_step, step = step, record[RELOADS][None]
        if TIME in record:
            assert step % 5 != 4
            assert set(record[TIME]) <= {f"edit{step % 7}-{socket}" for socket in (0, 1)}
        # A job that has finished is in one more sample.
        for job in record.get(CGROUP_CLOCK, []):
            assert (last_step or 0) - 2 <= int(job.removeprefix(tree.instance("job"))) <= step + 2
        assert list(record.get(value("soft.page_faults"), ["cpu1"])) == ["cpu1"]
        assert list(record.get(value("soft.ev1"), ["cpu0"])) == ["cpu0"]
        for metric, values in record.items():
            if metric.endswith(".value") or metric.startswith("perfevent.bundle.o"):
                for instance, now in values.items():
                    assert now >= highest.get((metric, instance), 0), (metric, instance)
                    highest[metric, instance] = now
    assert {TIME, CGROUP_CLOCK, value("soft.ev1"), "perfevent.derived.sum.value"} <= {
        metric for metric, _ in highest}


def test_soak(tree, new_stack):
    stack = start_with_bundle(new_stack, soak_config(tree, 0), **soak_bundle(0))
    subtrees = [f"perfevent.{name}"
                for name in ("hwcounters", "derived", "bundle", "cgroup", "group", "status")]
    steps, days = itertools.count(1), []
    for day in "first", "second":
        loggers = [Logger(stack, subtrees, f"{day}{version}", "10 msec", version)
                   for version in archives.VERSIONS]
        for logger in loggers:
            logger.wait_for(RELOADS, 1)
        disturb(stack, tree, loggers, steps)
        for logger in loggers:
            logger.wait_for(TIME)
            logger.wait_for(CGROUP_CLOCK)
            logger.stop()
        days.append(loggers)

    for version, first, second in zip(archives.VERSIONS, *days):
        records = archives.read_all(first.archive) + archives.read_all(second.archive)
        assert_rightly_named(records, tree)
        # As pmlogger_daily does.
        for logger in first, second:
            stack.run("pmlogrewrite", logger.archive, f"{logger.archive}-rewritten")
        stack.run("pmlogextract", f"{first.archive}-rewritten", f"{second.archive}-rewritten",
                  f"merged{version}")
        assert archives.read_all(stack.root / f"merged{version}") == records
        stack.run("pmlogcheck", f"merged{version}")
