# SPDX-License-Identifier: GPL-2.0-or-later
"""The dashboards. test_prometheus.py has the queries of the one for Prometheus.

A test checks many panels, since each of pytest's workers would start a shared stack anew.
"""

import re
import subprocess
import time

import pytest
from pytest import approx

from deploy import xeon
from deploy.grafana import (HAS_GUARDS, KINDS, PLACEHOLDERS, Live, dashboard, frame, metrics_table,
                            panels, record_dashboards, shown, transformed)
from deploy.proxy import Proxy
from deploy.schema import schema_errors
from e2e.scripted import describe, steady_stack
from harness.cgroups import why_no_bpf
from harness.metrics import STATUS
from harness.programs import ROOT
from harness.wait import wait_until

pytestmark = pytest.mark.once


def test_every_panel_shows_a_xeons_known_values(tree, new_stack):
    stack = xeon.xeon_stack(new_stack, tree, "cycles instructions cache")
    history, *_ = sources = record_dashboards(stack, 3, event=xeon.EVENT)
    expected = xeon.expected(tree, lines_have_names=False) | xeon.health(stack)
    assert expected["Counter health: Configuration"]["errors"] == 1
    for source, in_the_end in zip(sources, shown(sources, "Cgroups")):
        for title in source.panels:
            found = in_the_end[title] if title in in_the_end else source.series(title)
            assert found == approx(expected[title], rel=0.1), (source.model["title"], title)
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


@pytest.mark.skipif(bool(why_no_bpf()), reason="only BPF counts processes")
def test_history_shows_a_busy_process_and_live_its_job(tree, start):
    stack = start(tree.config(extra="[processes]\nevents = cpu-clock\nmatch = yes"))
    tree.make("job_7/step_0/user/task_0", "idle")
    hog = stack.spawn(["yes"], stdout=subprocess.DEVNULL)
    (tree.root / "job_7/step_0/user/task_0/cgroup.procs").write_text(str(hog.pid))
    history, *lives = shown(record_dashboards(stack, 2, event="software.cpu_clock"),
                            "Processes", "Cgroups: Top $top by CPU", "Cgroups: CPU")
    for title in "Processes: Top $top by CPU time", "Processes: CPU time":
        assert 1e7 < history[title][f"{hog.pid:06} yes"] < 1.1e9 and "rest" not in history[title]
    for found in history, *lives:
        assert list(found["Cgroups: Top $top by CPU time"]) == ["job 7", tree.instance("idle")]
        assert 0.01 < found["Cgroups: CPU time"]["job_7"] < 1.1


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


def frames_for(kind, panel, values, names):
    """As the data source would give them, with the placeholders."""
    def fields(found, suffix=""):
        return [(f"metric[{name}]", name + suffix, value) for name, value in found.items()]

    if kind == "prometheus":
        return [frame([each]) for each in fields(values)]
    if panel["targets"][0]["format"] == "metrics_table":
        return [metrics_table([frame(fields(values, " value") + fields(names, " name"))])]
    if kind != "history":
        return [frame(fields(values))] if values else []
    queries = [("A", 1000, values)]
    if PLACEHOLDERS[1] in str(panel["targets"]):
        queries.append(("B", '"/etc/perfevent.conf"', names))
    return [frame(each) | {"refId": letter}
            for (letter, extra, found), placeholder in zip(queries, PLACEHOLDERS)
            for each in ([(placeholder, "$instance", extra)], fields(found)) if each]


def test_grafanas_transformations_rank_name_add_up_and_hide():
    cgroups = {"/b": 20, "/d": 0, "/a": 100, "/c": 30}
    boxes = {"iMC0/0": 1, "iMC0/1": 2, "iMC1/0": 10, "iMC1/1": 20, "chip2": 4}
    cases = []
    for kind in KINDS:
        # pmseries puts a text in quotes, but need not.
        names = {"/c": '"job 1"' if kind == "history" else "job 1", "/d": "web", "/gone": "job 2"}
        for title, panel in panels(dashboard(kind)).items():
            given, wanted = cgroups, cgroups
            if not panel["transformations"]:
                assert PLACEHOLDERS[0] not in str(panel["targets"]) and panel["type"] != "bargauge"
                continue
            if panel["type"] == "table":
                table = {"fields": [{"name": "instance", "values": ["ratio.ipc.ipc", "cycles"]},
                                    {"name": "state", "values": ["counting", "starved"]}]}
                cases += [(panel, [table], {"cycles": "starved"})] * (kind != "history")
                continue
            if "compared" in title:
                given, wanted = boxes, {"iMC1": 30, "chip2": 4, "iMC0": 3}
            elif "$top" in title:
                wanted = {"/d": 0, "/b": 20} if "Lowest" in title else {"/a": 100, "/c": 30}
            if "$top" in title and title.startswith("Cgroups") and kind != "prometheus":
                cases.append((panel, frames_for(kind, panel, given, names), {
                    names.get(path, path).strip('"'): value for path, value in wanted.items()}))
                cases.append((panel, frames_for(kind, panel, {}, names), {}))
            cases += [(panel, frames_for(kind, panel, given, {}), wanted),
                      (panel, frames_for(kind, panel, {}, {}), {})]
    results = transformed([(panel, frames) for panel, frames, _ in cases], {"top": "2"})
    for (panel, frames, wanted), result in zip(cases, results, strict=True):
        assert list(result.items()) == list(wanted.items()), (panel["title"], frames)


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
