# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent report on seeded archives. `make bench BENCH=report` tries many more."""

import tempfile
from pathlib import Path

import pytest

from harness.programs import run
from harness.summary import summary
from incidents.generate import generate
from incidents.scenario import Options
from incidents.score import Score, run_report
from incidents.template import Machine

pytestmark = pytest.mark.usefixtures("tree")

XEON = Machine(cpus=8, processes=True)
DISRUPTIONS = ("restart", "pause", "gap")


@pytest.fixture
def directory():
    """pytest keeps the tmp_path of its last runs, and these archives are large."""
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as name:
        yield Path(name) / "db1"


def judge(directory, options, other_findings=0):
    truth = generate(directory, options)
    report, score = run_report(directory), Score()
    score.add(f"seed {options.seed}", truth, report)
    assert score.misses == []
    assert len(score.false_findings) <= other_findings, score.false_findings
    assert score.totals() == (len(options.incidents),) * 2
    return truth, report


@pytest.mark.once
def test_a_seeded_archive_is_sound_and_its_parts_add_up(directory):
    generate(directory, Options(1, 0.25, machine=XEON, cgroups=8, disruptions=DISRUPTIONS))
    for archive in directory.glob("*.meta"):
        done = run(["pmlogcheck", "-w", archive])
        assert done.stdout + done.stderr == ""
    rows = summary(directory, "perfevent.bundle.ipc", "perfevent.cgroup.ipc",
                   "perfevent.process.ipc")
    whole, *parts = (sum(row["count"] or 0 for (name, _), row in rows.items() if name == wanted)
                     for wanted in ["bundle.ipc.total.cycles", "bundle.ipc.cycles",
                                    "process.ipc.cycles.value", "cgroup.ipc.cycles.value"])
    # The kernel's own work is in no cgroup.
    assert parts == [pytest.approx(whole), pytest.approx(whole, rel=0.01),
                     pytest.approx(0.94 * whole, rel=0.05)]


def test_each_type_of_incident_is_found_among_restarts_pauses_and_gaps(directory):
    incidents = ("hog", "job", "surge", "neighbour", "socket", "regression", "throttle")
    options = Options(2, 2, machine=XEON, cgroups=8, incidents=incidents, disruptions=DISRUPTIONS)
    # One of this host's ordinary short jobs doubles the memory traffic for four minutes.
    truth, report = judge(directory, options, other_findings=1)
    for kind in "pause", "gap":
        assert pytest.approx(truth["disruptions"][kind], abs=120) in [
            (gap["start"], gap["end"]) for gap in report["gaps"]], kind


@pytest.mark.once
@pytest.mark.parametrize("machine, incidents", [
    (Machine("power", cpus=16, sockets=4), ("socket", "throttle")),
    (Machine("vm", cpus=4, sockets=1), ("hog", "job"))], ids=["power", "no PMU"])
def test_other_machines(directory, machine, incidents):
    judge(directory, Options(3, machine=machine, incidents=incidents))


@pytest.mark.once
def test_a_quiet_week_has_only_its_nightly_job(directory):
    truth, report = judge(directory, Options(4, 7, 120, XEON, cgroups=8))
    assert [each["grew"][0]["instance"] for each in report["recurring"]] == [
        truth["cron"][0]["culprit"]]
