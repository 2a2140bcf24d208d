# SPDX-License-Identifier: GPL-2.0-or-later
"""A release's [metrics] and [cgroups] keep their metrics, saved ids, archives and JSON."""

import json
import re
from statistics import median

import pytest

from e2e.scripted import describe, seeded_stack, steady_stack
from harness.logger import Logger
from harness.metrics import problems
from oracle.tables import TABLES, complete, needs_tables
from releases.builds import CURRENT
from releases.compare import assert_kept, assert_same_metadata, metadata
from releases.upgrade import assert_archives_merge, assert_records_kept, assert_state_file_accepted

pytestmark = pytest.mark.once

OWN = r"""
[bundles]
os
[metrics]
faults = page\-faults / duration_time
faults.about = Page faults in a second
faults.unit = /s
faults.group = Memory; TopdownL1
faults.threshold = faults > 100000
busy = cpu\-clock / 1e9 / duration_time / #num_cpus_online
busy.unit = 100%
"""
CGROUP_FAULTS = "perfevent.cgroup.metric.faults"


@pytest.fixture
def host_config(tree):
    tree.make("one.service", "job_7", "with space")
    return OWN + tree.config(events="page-faults os", extra="metrics = faults, busy")


def described(new_stack, machine, line):
    # pmcd lists an empty perfevent.hwcounters as a broken metric.
    return seeded_stack(new_stack, f"[dynamic]\ncs\n[metrics]\n{line}\n", complete(machine),
                        {"LIBPFM_FORCE_PMU": "none", "PERFEVENT_TABLES": str(TABLES)})


def without_constant_zeros(old, client):
    """a6e4599 served 0 for a metric of something that the machine lacks, such as TSX."""
    refused = {name.removeprefix("metric.")
               for name, reason in client.fetch("perfevent.status.event.reason").items()
               if "lacks what it measures" in reason}
    kept = {(name, field): value for (name, field), value in old.items()
            if name.rpartition(".")[2] not in refused}
    # An instance domain goes with its last metric.
    indoms = {f"indom {value}" for (_, field), value in kept.items() if field == "indom"}
    return {(name, field): value for (name, field), value in kept.items()
            if name in indoms or not name.startswith("indom ")}


def upgrade(release, stack, starts=1):
    """Gives the saved ids, once this build has opened them and kept what the release served."""
    for _ in range(starts):
        release.start(stack)
    old, saved = metadata(stack.client), stack.state_file.read_text()
    errors = stack.client.value("perfevent.status.config.errors")
    client = CURRENT.start(stack).client
    assert_kept(without_constant_zeros(old, client), metadata(client))
    assert_state_file_accepted(stack)
    assert stack.client.value("perfevent.status.config.errors") <= errors, problems(stack.client)
    assert_records_kept(saved, stack)
    return saved


def test_formulas_and_cgroups_on_this_host(formula_release, new_stack, method, host_config):
    stack = new_stack(host_config)
    assert CGROUP_FAULTS in assert_same_metadata(formula_release, stack)
    stack.stop()
    stack.state_file.unlink()
    upgrade(formula_release, stack)


@pytest.mark.parametrize("starts", [1, 2])
@pytest.mark.parametrize("machine, line, key", [
    pytest.param("alder-lake", "TopdownL1", "formula:core types", marks=needs_tables),
    ("power10", r"own = hv_24x7@HPM_PCYC\,domain\=2\,core\=?@", "formula:hypervisor cores"),
], ids=["hybrid", "hypervisor"])
def test_saved_ids_with_a_space_in_a_name(formula_release, new_stack, machine, line, key, starts):
    """At its second start a6e4599 takes its own file for damaged, and writes it again."""
    stack = described(new_stack, machine, line)
    assert key in upgrade(formula_release, stack, starts)


@needs_tables
@pytest.mark.parametrize("machine", ["alder-lake", "sapphire-rapids", "zen4", "power10"])
def test_every_metric_of_the_tables(formula_release, new_stack, machine):
    stack = described(new_stack, machine, "all")
    assert upgrade(formula_release, stack).count(" perfevent.metric.total.") > 30


@pytest.mark.parametrize("state", ["kept", "lost"])
def test_archives_merge_and_top_reads_them(formula_release, new_stack, host_config, state):
    stack = new_stack(host_config)
    assert "perfevent.metric.total.busy" in assert_archives_merge(
        formula_release, stack, CGROUP_FAULTS, state)
    for archive in "log/pmlogger/before", "merged":
        assert "one.service" in stack.run("pcp-perfevent", "top", "-a", archive, "faults").stdout


@pytest.mark.parametrize("events", ["cycles instructions", "ipc"])
def test_top_has_a_cgroups_ipc_before_and_after_the_upgrade(formula_release, new_stack, events):
    stack = steady_stack(new_stack, f"[dynamic]\ncs\n[cgroups]\nmatch = /\nevents = {events}\n",
                         describe("sapphire-rapids"),
                         {"cycles": 2, "instructions": 3, "cpu/cpu-cycles/": 2,
                          "cpu/instructions/": 3})
    served = []
    for name, build in ("before", formula_release), ("after", CURRENT):
        served.append(metadata(build.start(stack).client))
        logger = Logger(stack, ["perfevent.cgroup", "perfevent.ratio"], name)
        logger.wait_for("perfevent.cgroup.active", 3)
        stack.stop()
    assert_kept(*served)
    assert [name for name, field in served[1] if field == "pmid" and name.endswith(".ipc")
            and ".formula." not in name] == ["perfevent.cgroup.ratio.ipc.ipc"]

    def cells(archive):
        report = stack.run("pcp-perfevent", "top", "-a", archive, "-s", "1000", "ipc").stdout
        return [float(cell) for cell in re.findall(r"^ *([\d.]+) +/$", report, re.MULTILINE)]

    stack.run("pmlogextract", "log/pmlogger/before", "log/pmlogger/after", "merged")
    before, after = cells("log/pmlogger/before"), cells("log/pmlogger/after")
    assert before and after and cells("merged") == before + after
    assert median(before) == pytest.approx(1.5, rel=0.2) == median(after)


def shape(value, path=""):
    """Each path in a JSON value, with the type that is found there."""
    if isinstance(value, dict):
        return set().union(*(shape(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        return set().union(*(shape(item, f"{path}[]") for item in value))
    if value is None:
        return set()
    return {(path, "float" if type(value) is int else type(value).__name__)}


def test_json_keeps_its_keys_and_their_types(formula_release, new_stack, host_config):
    stack = new_stack(host_config + "[dynamic]\nnonesuch\n")

    def shapes(build):
        build.start(stack)
        return {command: shape(json.loads(stack.run(
                    build.programs / "pcp-perfevent", *command.split(), "--json", check=False,
                    env=stack.env | {"PCP_HOST": stack.host}).stdout))
                for command in ("list", "check -v", "status")}

    old, new = shapes(formula_release), shapes(CURRENT)
    assert all(old.values())
    assert {command: old[command] - new[command] for command in old} == dict.fromkeys(old, set())
