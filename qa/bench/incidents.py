# SPDX-License-Identifier: GPL-2.0-or-later
"""How well pcp perfevent report finds incidents."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.measure import TOOLS
from bench.report import Report
from harness.cgroups import CgroupTree, usable_mount
from harness.logger import Logger
from harness.programs import BUILD, ROOT, stop
from harness.stack import Stack
from incidents.score import Score, run_report
from incidents.staged import logged_by_default, shipped_config
from incidents.trials import HELD_OUT, score_seeds
from incidents.truth import KINDS
from lab import guest

HOSTS, QUIET_WEEKS, LAB_SEEDS = 40, 20, 4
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


def report(results: Report) -> None:
    if not usable_mount():
        results.skip("report", "it needs a writable cgroup v2 hierarchy")
        return
    _seeded(results)
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as directory:
        _in_the_lab(results, Path(directory))
        _on_this_host(results)
