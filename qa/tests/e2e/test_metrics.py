# SPDX-License-Identifier: GPL-2.0-or-later
"""Formulas over the kernel's own software events, through a real pmcd."""

import re
import time

import pytest

from harness import programs
from harness.host import CPUS
from harness.metrics import STATUS
from harness.programs import BUILD
from harness.wait import wait_until
from harness.workload import Workload

CONFIG = r"""
[metrics]
pages = page\-faults
pages.about = Page faults, in "pages"
pages.group = Memory; TopdownL2; busy_group
pages.threshold = pages > 50000
kib = pages * 4
kib.unit = KiB
elapsed = cpu\-clock / 1e9 / duration_time / #num_cpus_online   # a comment
elapsed.unit = 100%
"""
PAGES = "perfevent.metric.pages"
ELAPSED = "perfevent.metric.total.elapsed"


def about(kind, name):
    return name.replace("perfevent.", f"perfevent.formula.{kind}.")


def test_each_client_gets_the_work_since_its_own_last_fetch(start):
    stack = start(CONFIG)
    slow, fast = stack.new_client(), stack.new_client()
    counter = "perfevent.formula.event.page_faults.value"
    names = [PAGES, "perfevent.metric.kib", about("threshold", PAGES), counter]
    cpu = f"cpu{CPUS[0]}"
    with Workload() as workload:
        first = slow.fetch_all(names)
        before = fast.fetch_all(names)
        for _ in range(3):
            workload.fault(20000, CPUS[0])
            now = fast.fetch_all(names)
            assert 20000 <= now[PAGES][cpu] == now[counter][cpu] - before[counter][cpu]
            assert now[about("threshold", PAGES)][cpu] == (now[PAGES][cpu] > 50000)
            before = now
        last = slow.fetch_all(names)
    assert 60000 <= last[PAGES][cpu] == last[counter][cpu] - first[counter][cpu]
    assert last["perfevent.metric.kib"][cpu] == 4 * last[PAGES][cpu]
    assert last[about("threshold", PAGES)][cpu] == 1


def test_pminfo_gets_a_value_and_leaves_nothing_behind(start):
    stack = start(CONFIG)
    held = f"{STATUS}.baselines.size"
    time.sleep(1)
    for _ in range(3):
        shown = stack.run("pminfo", "-h", stack.host, "-f", ELAPSED, about("interval", ELAPSED))
        share, seconds = map(float, re.findall(r"value (\S+)", shown.stdout))
        assert share == pytest.approx(100, rel=0.02) and seconds >= 1
    before = stack.client.value(held)
    client = stack.new_client()
    client.fetch(PAGES)
    wait_until(lambda: stack.client.value(held) > before, "the client to have a baseline")
    del client
    wait_until(lambda: stack.client.value(held) <= before, "its baseline to be freed")


def test_descriptors_labels_and_help(start):
    client = start(CONFIG).client
    desc = client.desc("perfevent.metric.kib")
    assert (desc.type, desc.semantics, desc.units) == ("double", "instant", "Kbyte")
    assert client.desc(about("interval", PAGES)).units == "sec"
    assert client.desc(ELAPSED).indom is None
    assert client.labels(PAGES).items() >= {
        "group": "Memory;TopdownL2;busy_group", "level": 2, "parent": "busy"}.items()
    assert client.labels(ELAPSED)["units"] == "%"
    assert client.help(PAGES) == 'Page faults, in "pages"'
    assert "pages > 50000" in client.help(PAGES, long=True)
    assert client.value("perfevent.metric.active") == 3
    assert all(client.help(name) for name in client.names("perfevent.formula"))


def test_an_interval_with_a_pause_has_no_value(start):
    stack = start(f"{CONFIG}[agent]\nwindow = 1s\n")
    client = stack.client
    assert client.fetch(ELAPSED)
    holder = stack.spawn([BUILD / "perfalloc"])
    wait_until(lambda: client.value(f"{STATUS}.paused") == 1, "the pause")
    assert not stack.new_client().fetch(ELAPSED)
    programs.stop(holder)
    wait_until(lambda: stack.new_client().fetch(ELAPSED), "counting to go on")
    assert not client.fetch(ELAPSED)
    time.sleep(0.2)
    assert client.value(ELAPSED) == pytest.approx(100, rel=0.02)


def test_a_section_as_people_type_it(start):
    typed = ("\ufeff[ Metrics ]\r\n  Pages = 'page\\-faults'  ; quoted\r\nPAGES.unit = faults\r\n"
             "pages\r\npages:u , pages:k\r\nnone = no_such_event   optional\r\n")
    client = start(typed).client
    assert client.names("perfevent.metric.total") == [
        f"perfevent.metric.total.Pages{suffix}" for suffix in ["", "_k", "_u"]]
    assert client.value(f"{STATUS}.config.errors") == 0
