# SPDX-License-Identifier: GPL-2.0-or-later
"""What each command that reads archives costs, beside PCP's own tools, as the input grows."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from bench.measure import cpu_and_memory, interleave, medians
from bench.report import Report
from harness.cgroups import usable_mount
from harness.programs import BUILD, Command, run
from incidents.generate import generate
from incidents.scenario import Options
from incidents.template import Machine
from incidents.trials import HELD_OUT

ROUNDS = 3
USUAL = Options(HELD_OUT, cgroups=100, incidents=("any",) * 3)
# The slowest to write come first.
HOSTS = {"10 days, xz": USUAL._replace(days=10), "1000 cgroups": USUAL._replace(cgroups=1000),
         "1440 jobs": USUAL._replace(jobs_an_hour=60),
         "160 CPUs": USUAL._replace(machine=Machine(cpus=160)), "usual": USUAL}
HOUR = ["-T", "+1hour"]


def _write(directory: Path, options: Options) -> None:
    """Compresses all but the last day, as pmlogger_daily does."""
    if directory.exists():
        return
    generate(directory, options)
    for day in sorted(directory.glob("*.meta"))[:-1]:
        run(["xz", "-0", "--block-size=10MiB", day, day.with_suffix(".0")], timeout=600)


def _commands(archives: Path, moment: list[str], page: Path) -> dict[str, Command]:
    def ours(command: str, *words: str | Path) -> Command:
        return [BUILD / "pcp-perfevent", command, "-a", archives, *words]

    return {
        "summary -b cgroup": ours("summary", "-b", "cgroup"),
        "report": ours("report"),
        "report --json --html": ours("report", "--json", "--html", page),
        "pmlogsummary": ["pmlogsummary", archives, "perfevent.cgroup"],
        "job, of a unit that always runs": ours("job", "ssh"),
        "job, of one that runs each night": ours("job", "backup"),
        "an hour: summary -b cgroup": ours("summary", "-b", "cgroup", *moment, *HOUR),
        "an hour: report": ours("report", *moment, *HOUR),
        "an hour: top": ours("top", *moment, *HOUR),
        "an hour: topdown": ours("topdown", *moment, *HOUR),
        "an hour: pmlogsummary": ["pmlogsummary", *moment, *HOUR, archives, "perfevent.cgroup"],
        "a sample: top": ours("top", *moment),
        "a sample: topdown": ours("topdown", *moment),
        "a sample: pmval": ["pmval", "-a", archives, *moment, "-t", "1min", "-s", "2",
                            "perfevent.cgroup.ipc.cycles.value"]}


def _measure(archives: Path, options: Options, page: Path) -> dict[str, list[float]]:
    """Seconds and MB for each command."""
    # Of several days, yesterday is the latest that is compressed.
    moment = ["-S", "-12hours" if options.days == 1 else "-36hours"]
    commands = _commands(archives, moment, page)
    trials = [partial(cpu_and_memory, *command) for command in commands.values()]
    # A command that takes seconds needs no median.
    rounds = ROUNDS if options.days == 1 else 1
    return dict(zip(commands, map(medians, interleave(rounds, trials))))


def _show(report: Report, costs: dict[str, dict[str, list[float]]]) -> None:
    report.table("CPU time on archives, s", costs)
    for command in costs["usual"]:
        report.row(command, [host[command][0] for host in costs.values()])
    for command in "summary -b cgroup", "report", "an hour: top", "a sample: top", "pmlogsummary":
        report.row(f"MB resident, {command}", [host[command][1] for host in costs.values()])
    for ours, peer, factor in [("summary -b cgroup", "pmlogsummary", 2),
                               ("report", "pmlogsummary", 3),
                               ("an hour: top", "an hour: pmlogsummary", 2),
                               ("a sample: top", "a sample: pmval", 2)]:
        # Nobody notices a tenth of a second, and time(1) counts in hundredths.
        worst = max(host[ours][0] / max(host[peer][0], 0.1) for host in costs.values())
        report.at_most(f"{ours} over {peer.split()[-1]}, at worst", worst, factor)


def reading(report: Report) -> None:
    """BENCH_ARCHIVES may name a directory in which the archives are kept for the next run."""
    if not usable_mount():
        report.skip("reading", "it needs a writable cgroup v2 hierarchy")
        return
    with tempfile.TemporaryDirectory(prefix="perfevent-qa.") as scratch:
        kept = Path(os.environ.get("BENCH_ARCHIVES", scratch))
        archives = {name: kept / name.replace(",", "").replace(" ", "-") for name in HOSTS}
        with ProcessPoolExecutor() as writers:
            list(writers.map(_write, archives.values(), HOSTS.values()))
        _show(report, {name: _measure(archives[name], HOSTS[name], Path(scratch) / "page.html")
                       for name in reversed(HOSTS)})
