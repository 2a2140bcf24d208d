# SPDX-License-Identifier: GPL-2.0-or-later
"""Every panel of both dashboards, replayed through pmproxy and Valkey or Redis.

Site bundles stand in for the hardware ones: each output is a multiple of cpu-clock, so its rate
is known on any machine. The lab replays the shipped bundles on its emulated PMUs.
"""

import os
import re

import pytest
from pytest import approx

from deploy.grafana import Live, dashboard, panels, record_dashboards
from deploy.proxy import Proxy, ProxyError
from harness.host import CPU_NAMES
from harness.metrics import STATUS
from harness.programs import ROOT
from harness.stack import Stack

pytestmark = [pytest.mark.once,
              pytest.mark.skipif(os.geteuid() != 0, reason="counting on every CPU needs root")]

MULTIPLES = {
    "ipc": ("count", {"instructions": 3, "cycles": 2}),
    "branch": ("count", {"branches": 20, "misses": 1}),
    "topdown": ("count", {"slots": 10, "issued_slots": 5, "retiring": 4, "bad_speculation": 1,
                          "frontend_bound": 2, "backend_bound": 3}),
    "memory": ("bytes", {"read": 7, "write": 5}),
    "pcie": ("bytes", {"device_read": 1, "device_write": 2, "cpu_read": 3, "cpu_write": 4}),
    "power": ("joules", {"package": 0.00000005}),
    "os": ("count", {"context_switches": 0.000001}),
}
CONFIG = ("[bundles]\n" + "\n".join(MULTIPLES) + "\n[dynamic]\nsoftware.cpu-clock\nnonsense\n"
          "[cgroups]\nmatch = /\nevents = cpu-clock/name=cycles/ cpu-clock/name=instructions/\n")
GIGA, ALL = 1e9, 1e9 * len(CPU_NAMES)


def per_cpu(rate, suffix=""):
    return {cpu + suffix: rate for cpu in CPU_NAMES}


LEVELS = {
    "Overview: Instructions per cycle": {"IPC": 1.5},
    "Overview: Topdown": {"retiring": 0.4, "bad speculation": 0.1, "front end bound": 0.2,
                          "back end bound": 0.3},
    "Overview: Branches mispredicted": {"mispredicted": 0.05},
    "CPUs: Instructions per cycle": per_cpu(1.5),
    "Cgroups: Instructions per cycle": {"/": 1},
    "Any event: Duty cycle of $event since it was opened": per_cpu(1),
    "Counter health: Configuration": {"errors": 1, "warnings": 0},
}
RATES = {
    "Overview: Memory": {"read": 7 * ALL, "write": 5 * ALL},
    "Overview: PCIe": {"read by devices": ALL, "written by devices": 2 * ALL,
                       "read by CPUs": 3 * ALL, "written by CPUs": 4 * ALL},
    "Overview: Package power": {"packages": 50 * len(CPU_NAMES)},
    "CPUs: Instructions": per_cpu(3 * GIGA),
    "CPUs: Unhalted cycles": per_cpu(2 * GIGA),
    "CPUs: Context switches": per_cpu(1000),
    "Chips: Memory": per_cpu(7 * GIGA, " read") | per_cpu(5 * GIGA, " write"),
    "Chips: PCIe traffic started by devices": per_cpu(GIGA, " read") | per_cpu(2 * GIGA, " write"),
    "Chips: Package power": per_cpu(50),
    "Cgroups: Instructions": {"/": ALL},
    "Cgroups: Cycles": {"/": ALL},
    "Any event: $event": per_cpu(GIGA),
    "Counter health: Duty cycle of each group": {f"software/{cpu}/0": 1 for cpu in CPU_NAMES},
}


@pytest.fixture(scope="module")
def sources():
    stack = Stack(CONFIG)
    bundles = stack.config_file.with_name("bundles")
    bundles.mkdir()
    for name, (unit, outputs) in MULTIPLES.items():
        (bundles / f"{name}.conf").write_text("\n".join([
            "[bundle]", "about = A stand-in", "[outputs]",
            *(f"{output} = {unit} A multiple of cpu-clock" for output in outputs), "[variant any]",
            *(f"{output} = {factor:.8f} * cpu-clock" for output, factor in outputs.items()), ""]))
    with stack:
        live, history = record_dashboards(stack, 4, event="software.cpu_clock")
        yield {"live": live, "history": history}


@pytest.mark.parametrize("kind, title", [
    (kind, title) for kind in ("live", "history") for title in panels(dashboard(kind))])
def test_panel(sources, kind, title):
    source = sources[kind]
    client, shown = source.proxy.stack.client, source.show(title)
    if title == "Counter health: State of each event":
        mapping, = source.panels[title]["fieldConfig"]["defaults"]["mappings"]
        assert {event: mapping["options"][str(int(code))]["text"]
                for event, code in shown.items()} == client.fetch(f"{STATUS}.event.state")
        assert shown["software.cpu_clock"] == 0
    elif title == "Counter health: Events by state":
        states = list(client.fetch(f"{STATUS}.event.state").values())
        assert shown == {state: states.count(state) for state in shown}
        assert shown["counting"] > 0
    elif title == "Counter health: Reasons":
        assert shown["software.cpu_clock state"] == "counting"
    elif title == "Counter health: Problems in the configuration":
        assert ["nonsense" in problem for problem in shown.values()] == [True]
    elif title in LEVELS:
        assert shown == approx(LEVELS[title], rel=0.1)
    else:
        assert shown == approx(RATES[title], rel=0.1)


def test_every_state_in_the_help_text_has_its_name_on_the_dashboard():
    entry = (ROOT / "pmda/help").read_text().split(f"@ {STATUS}.event.code")[1].split("@")[0]
    panel = panels(dashboard("live"))["Counter health: State of each event"]
    mapping, = panel["fieldConfig"]["defaults"]["mappings"]
    assert {code: shown["text"] for code, shown in mapping["options"].items()} == dict(
        re.findall(r"(\d+) (\w+)", entry))


@pytest.mark.parametrize("kind", ["live", "history"])
def test_the_event_menu_offers_the_configured_events(sources, kind):
    assert "software.cpu_clock" in sources[kind].choices("event")
    assert not [name for name in sources[kind].choices("event") if name.startswith("bundle.")]


def test_live_panels_without_their_bundles_do_not_spoil_the_others(start):
    live = Live(Proxy(start("[dynamic]\nsoftware.cpu-clock\n")), event="software.cpu_clock")
    live.poll()
    assert live.show("Any event: Duty cycle of $event since it was opened") == approx(per_cpu(1))
    for title in "Overview: Topdown", "Overview: Memory":
        with pytest.raises(ProxyError):
            live.show(title)
