# SPDX-License-Identifier: GPL-2.0-or-later
"""How well pcp perfevent report finds incidents, and what it costs."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.measure import TOOLS, cpu_and_memory, interleave, medians
from bench.report import Report
from harness.cgroups import CgroupTree, usable_mount
from harness.logger import Logger
from harness.programs import BUILD, ROOT, stop
from harness.stack import Stack
from incidents.generate import generate
from incidents.scenario import Options
from incidents.score import Score, run_report
from incidents.staged import logged_by_default, shipped_config
from incidents.trials import HELD_OUT, score_seeds
from incidents.truth import KINDS
from lab import guest

HOSTS, QUIET_WEEKS, LAB_SEEDS = 40, 20, 4
CGROUPS, ROUNDS = 1000, 5
QUIET_SECONDS, HOG_SECONDS = 30, 10


def _show(report: Report, title: str, score: Score) -> None:
    report.table(title, ["found", "of"])
    for kind, found in sorted(score.found.items()):
        report.row(kind, [sum(found), len(found)])
    report.row("all", score.totals())
    report.row("other findings", [len(score.false_findings)])
    for line in score.misses + score.false_findings:
        print(f"    {line}")
    right, staged = score.totals()
    report.at_least(f"{title}, found in 20", 20 * right / staged, 19)


def _seeded(report: Report) -> None:
    score = score_seeds(range(HELD_OUT, HELD_OUT + HOSTS), is_quiet=False)
    _show(report, "Seeded incidents", score)
    false = score_seeds(range(HELD_OUT, HELD_OUT + QUIET_WEEKS), is_quiet=True).false_findings
    for line in false:
        print(f"    {line}")
    report.at_most(f"false findings in {QUIET_WEEKS} quiet weeks", len(false), QUIET_WEEKS - 1)


def _in_the_lab(report: Report, directory: Path) -> None:
    try:
        files = guest.prepare_x86(TOOLS.parents[1])
    except guest.NoGuest as error:
        report.skip("incidents in the lab", str(error))
        return
    score = Score()
    for seed in range(HELD_OUT, HELD_OUT + LAB_SEEDS):
        command = ["env", f"PERFEVENT_BUILD={BUILD}", f"PYTHONPATH={ROOT}/qa/helpers",
                   sys.executable, "-m", "lab.stage", str(seed)]
        assert guest.run(files, command, directory, "sapphire-rapids") == 0, "the guest failed"
        archive = directory / f"lab-{seed}"
        score.add(archive.name, json.loads(archive.with_suffix(".json").read_text()),
                  run_report(archive))
    _show(report, "Incidents in the lab", score)


def _on_this_host(report: Report) -> None:
    tree, score = CgroupTree(str(usable_mount())), Score()
    try:
        tree.make("hog.service", "idle.service")
        with Stack(shipped_config(tree), linux=True) as stack:
            logger = Logger(stack, [*logged_by_default(), "kernel.all.cpu", "hinv.ncpu"],
                            interval="1 sec")
            time.sleep(QUIET_SECONDS)
            start = time.time()
            hog = subprocess.Popen(["sh", "-c", 'echo $$ >"$0"; while :; do :; done',
                                    tree.root / "hog.service/cgroup.procs"])
            try:
                time.sleep(HOG_SECONDS)
            finally:
                stop(hog)
            incident = {"type": "hog", "size": "one CPU", "start": start, "end": time.time(),
                        "kinds": KINDS["hog"], "culprits": [tree.instance("hog.service")]}
            time.sleep(QUIET_SECONDS)
            logger.stop()
            score.add("this host", {"interval": 1, "start": start, "end": time.time(), "cron": [],
                                    "incidents": [incident]}, run_report(logger.archive))
    finally:
        tree.remove()
    _show(report, "A hog on this host", score)


def _cached_cost(archive: Path, *command: str | Path) -> list[float]:
    """A day would stay in the page cache where a week does not, so each is read just before."""
    subprocess.run(["cat", *archive.iterdir()], stdout=subprocess.DEVNULL, check=True)
    return cpu_and_memory(*command, archive)


def _cost(report: Report, directory: Path) -> None:
    day, week = directory / "day", directory / "week"
    for archive, days in (day, 1), (week, 7):
        generate(archive, Options(HELD_OUT, days, cgroups=CGROUPS, incidents=("any",) * 3 * days))
    ours = [BUILD / "pcp-perfevent", "report", "-a"]
    of_day, of_week, theirs = map(medians, interleave(ROUNDS, [
        partial(_cached_cost, day, *ours), partial(_cached_cost, week, *ours),
        partial(_cached_cost, day, "pmlogsummary")]))
    size = sum(file.stat().st_size for file in day.iterdir()) / 1e6
    report.table(f"{CGROUPS:,} cgroups, {size:.0f} MB a day", ["a day", "a week", "pmlogsummary"])
    report.row("CPU time, s", [of_day[0], of_week[0], theirs[0]])
    report.row("resident memory, MB", [of_day[1], of_week[1], theirs[1]])
    report.at_most("a day's report over pmlogsummary's time", of_day[0] / theirs[0], 3)
    report.at_most("a week's report over a day's", of_week[0] / of_day[0], 8)


def report(results: Report) -> None:
    if not usable_mount():
        results.skip("report", "it needs a writable cgroup v2 hierarchy")
        return
    _seeded(results)
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as directory:
        _in_the_lab(results, Path(directory))
        _on_this_host(results)
        _cost(results, Path(directory))
