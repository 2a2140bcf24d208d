# SPDX-License-Identifier: GPL-2.0-or-later
"""The dashboards. test_prometheus.py has the queries of the one for Prometheus.

A test checks many panels, since each of pytest's workers would start a shared stack anew.
"""

import re
import time

import pytest
from pytest import approx

from deploy import xeon
from deploy.grafana import (HAS_GUARDS, KINDS, PLACEHOLDER, Live, dashboard, frame, panels,
                            record_dashboards, transformed)
from deploy.proxy import Proxy
from deploy.schema import schema_errors
from e2e.scripted import describe, steady_stack
from harness.metrics import STATUS
from harness.programs import ROOT
from harness.wait import wait_until

pytestmark = pytest.mark.once


def test_every_panel_shows_a_xeons_known_values(tree, new_stack):
    stack = xeon.xeon_stack(new_stack, tree, "cycles instructions cache")
    history, *lives = record_dashboards(stack, 3, event=xeon.EVENT)
    expected = xeon.expected(tree) | xeon.health(stack)
    assert expected["Counter health: Configuration"]["errors"] == 1
    for source in history, *lives:
        for title in source.panels:
            assert source.series(title) == approx(expected[title], rel=0.1), (
                source.model["title"], title)
    assert history.choices("event") == [xeon.EVENT]


def test_no_panel_is_in_error_with_the_default_config_and_no_pmu(new_stack):
    stack = steady_stack(new_stack, (ROOT / "config/perfevent.conf").read_text(), describe("vm"),
                         {"software.context-switches": 1}).start()
    for source in record_dashboards(stack, 3, event="software.context_switches"):
        for title, panel in panels(source.model, closed=False).items():
            if title.startswith(("Kernel", "Any event", "Counter health")):
                assert source.series(title), title
            else:
                assert source.series(title) == {}, title
                assert re.search(r"This needs .*under \[\w+\]", panel["description"]), title


def test_the_event_and_the_list_of_events_follow_the_hostspec(start):
    proxy = Proxy(start("[dynamic]\nsoftware.page-faults\n"))
    other = start("[dynamic]\nsoftware.cpu-clock\n")
    live = Live(proxy, "live-old-pcp", hostspec=other.host, event="software.cpu_clock")
    live.poll()
    assert live.series("Any event: Events of this host") == {"software.cpu_clock state": "counting"}
    assert set(live.series("Any event: Duty cycle of $event").values()) == {1}


@pytest.mark.parametrize("kind", ["live-old-pcp", *["live"] * HAS_GUARDS])
def test_a_live_panel_has_a_gap_where_there_is_no_value(new_stack, kind):
    stack = steady_stack(new_stack, "[bundles]\nipc\nos\n", describe("sapphire-rapids"),
                         xeon.RATES).start()
    live = Live(Proxy(stack), kind)
    live.poll()
    assert live.series("Kernel: Page faults") == {}
    time.sleep(0.2)
    live.poll()
    assert live.series("Overview: Instructions per cycle") == approx({"IPC": 1.5}, rel=0.1)
    stack.spawn(["perfalloc"])
    wait_until(lambda: stack.client.value(f"{STATUS}.paused"), "the pause")
    live.poll()
    assert live.series("Overview: Instructions per cycle") == {}


def test_grafanas_transformations_rank_add_up_and_hide():
    cgroups = {"/b": 20, "/d": 5, "/a": 100, "/c": 30}
    boxes = {"iMC0/0": 1, "iMC0/1": 2, "iMC1/0": 10, "iMC1/1": 20, "chip2": 4}
    cases = []
    for kind in KINDS:
        extra = [frame([(PLACEHOLDER, "$instance", 1000)])] if kind == "history" else []
        for title, panel in panels(dashboard(kind)).items():
            if not panel["transformations"]:
                assert PLACEHOLDER not in str(panel["targets"]) and panel["type"] != "bargauge"
                continue
            if panel["type"] == "table":
                table = {"fields": [{"name": "instance", "values": ["ratio.ipc.ipc", "cycles"]},
                                    {"name": "state", "values": ["counting", "starved"]}]}
                cases.append((panel, [table], {"cycles": "starved"}))
                continue
            if "compared" in title:
                given, shown = boxes, {"iMC1": 30, "chip2": 4, "iMC0": 3}
            else:
                given, shown = cgroups, {"/a": 100, "/c": 30} if "$top" in title else cgroups
            fields = [(f"metric[{name}]", name, value) for name, value in given.items()]
            # Prometheus gives each series a frame of its own.
            frames = [frame([each]) for each in fields] if kind == "prometheus" else [frame(fields)]
            cases += [(panel, extra + frames, shown), (panel, extra, {})]
    results = transformed([(panel, frames) for panel, frames, _ in cases], {"top": "2"})
    for (panel, _, shown), result in zip(cases, results, strict=True):
        assert list(result.items()) == list(shown.items()), panel["title"]


def test_the_dashboards_fit_grafanas_schema(tmp_path):
    spoilt = dashboard("live")
    panels(spoilt)["Topdown: Level 1"]["fieldConfig"]["defaults"]["custom"]["showPoints"] = "nevre"
    errors = schema_errors([*map(dashboard, KINDS), spoilt], tmp_path)
    assert ["nevre" in line for line in errors.splitlines()] == [True], errors


@pytest.mark.parametrize("kind", KINDS)
def test_every_panel_has_a_description_and_an_id_of_its_own(kind):
    found = panels(dashboard(kind)).values()
    assert all(panel["description"].endswith(".") for panel in found)
    assert len({panel["id"] for panel in found}) == len(found)


def test_every_state_in_the_help_text_has_its_name_on_the_dashboard():
    entry = (ROOT / "pmda/help").read_text().split(f"@ {STATUS}.event.code")[1].split("@")[0]
    panel = panels(dashboard("live"))["Counter health: State of each event"]
    mapping, = panel["fieldConfig"]["defaults"]["mappings"]
    assert {code: shown["text"] for code, shown in mapping["options"].items()} == dict(
        re.findall(r"(\d+) (\w+)", entry))
