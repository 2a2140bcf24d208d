# SPDX-License-Identifier: GPL-2.0-or-later
"""perf takes the events that topdown suggests from the tables' descriptions."""

import json
import re

import pytest

from e2e.topdown import Node, objects, topdown, write_tree
from harness.programs import run
from oracle.tables import CPUS, PERF, TABLES, complete, events_of, needs_tables, perf_environment

pytestmark = [needs_tables, pytest.mark.once]


@pytest.mark.parametrize("machine", ["sapphire-rapids", "alder-lake"])
def test_perf_parses_every_suggestion(tmp_path, machine):
    """Each description is that of a node which is the largest loss in an archive."""
    descriptions = sorted({record["PublicDescription"]
                           for file in (TABLES / CPUS[machine].directories).glob("*metrics.json")
                           for record in json.loads(file.read_text())
                           if "Sample with" in record.get("PublicDescription", "")})
    instance = "cpu_core" if machine == "alder-lake" else ""
    commands = []
    for number, text in enumerate(descriptions):
        archive = write_tree(tmp_path / str(number),
                             [Node("a", 1, None, {instance: 50}, help=text)])
        commands += [objects(topdown(archive, "--json").stdout)[0]["trees"][0]["record"]]
    events = {event for command in commands for event in re.findall(r"-e (\S+)", command)}
    assert len(descriptions) > 40 and not events & {"cycles", "cpu_core/cycles/"}
    run([PERF, "record", "--dry-run", "-g", *(f"-e{event}" for event in events), "-a", "true"],
        perf_environment(complete(machine), CPUS[machine], tmp_path / "sys"))

    precise = {event["name"] for event in events_of(machine)
               if event.get("PEBS", "0") != "0" and event.get("Unit", "cpu_core") == "cpu_core"}
    marked = {re.search(r"\w+\.[\w.]+", event)[0]: event.endswith("P") for event in events}
    assert {name for name, is_marked in marked.items() if is_marked != (name in precise)} == set()
