# SPDX-License-Identifier: GPL-2.0-or-later
"""Scores pcp perfevent report on the seeds from FIRST to LAST, and prints each miss."""

import argparse
import json
import random
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from incidents.generate import generate
from incidents.scenario import DISRUPTIONS, Options
from incidents.score import Json, Score, run_report
from incidents.template import Machine

# The benchmark's seeds begin here. Tune the report only on those below.
HELD_OUT = 1000
MACHINES = [Machine(), Machine(cpus=8, processes=True), Machine("power", cpus=32, sockets=4),
            Machine(cpus=32, uncore=False), Machine("vm", cpus=4, sockets=1)]


def options_of(seed: int, is_quiet: bool) -> Options:
    """A quiet host has a week. Another has 3 to 6 incidents, in a day, three days or a week."""
    choices = random.Random(seed)
    days, interval = choices.choice([(1, 60), (1, 60), (1, 10), (3, 60), (7, 60), (7, 300)])
    options = Options(seed, days, interval, MACHINES[seed % len(MACHINES)],
                      cgroups=choices.choice([8, 30, 60]),
                      incidents=("any",) * (3 if days == 1 else 6),
                      disruptions=tuple(each for each in DISRUPTIONS if choices.random() < 0.3))
    return options._replace(days=7, interval=60, incidents=()) if is_quiet else options


def _truth_and_report(archive: Path, options: Options, is_kept: bool) -> tuple[Json, Json]:
    truth = archive.with_suffix(".json")
    if not truth.exists():
        truth.write_text(json.dumps(generate(archive, options)))
    report = run_report(archive)
    if not is_kept:
        shutil.rmtree(archive)
    return json.loads(truth.read_text()), report


def score_seeds(seeds: range, is_quiet: bool, kept: Path | None = None) -> Score:
    """Archives that are in the directory `kept` are used again."""
    score = Score()
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as scratch, \
            ProcessPoolExecutor() as workers:
        archives = [(kept or Path(scratch)) / f"{'quiet' if is_quiet else 'seed'}-{seed}"
                    for seed in seeds]
        outcomes = workers.map(partial(_truth_and_report, is_kept=kept is not None), archives,
                               [options_of(seed, is_quiet) for seed in seeds])
        for archive, (truth, report) in zip(archives, outcomes):
            score.add(str(archive) if kept else archive.name, truth, report)
    return score


def main() -> None:
    parser = argparse.ArgumentParser(prog="incidents.trials", description=__doc__)
    parser.add_argument("first", type=int, metavar="FIRST")
    parser.add_argument("last", type=int, metavar="LAST")
    parser.add_argument("--quiet", action="store_true", help="weeks without incidents")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the archives, for next time")
    given = parser.parse_args()
    seeds = range(given.first, given.last + 1)
    score = score_seeds(seeds, given.quiet, given.keep)
    print(*score.misses, *score.false_findings, sep="\n")
    for kind, found in sorted(score.found.items()):
        print(f"{kind:12}{sum(found)} of {len(found)}")
    print("{} of {} incidents found;".format(*score.totals()),
          f"{len(score.false_findings)} false findings in {len(seeds)} archives")


if __name__ == "__main__":
    main()
