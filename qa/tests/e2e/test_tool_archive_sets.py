# SPDX-License-Identifier: GPL-2.0-or-later
"""The tools on several of pmlogger's archives at once."""

import json
import os

import pytest

from harness.archives import VERSIONS
from harness.logger import Logger
from harness.programs import BUILD, run
from harness.summary import run_summary, summary, write_archive

CONFIG = "[dynamic]\ncs\n[cgroups]\nmatch = /\nevents = cs {}\n"
DAY, HOUR = 86400, 3600
CYCLES = "cgroup.ipc.cycles.value"


@pytest.mark.usefixtures("tree")
def test_top_knows_the_names_of_every_archive(start, tmp_path):
    # libpcp leaks its name table when it goes from one archive to the next.
    (leaks := tmp_path / "leaks").write_text("leak:__pmFixPMNSHashTab\n")
    stack = start(CONFIG.format(""))
    archives = []
    for name, event in ("a", ""), ("b", "cpu-clock"), ("c", "page-faults"):
        stack.reload(CONFIG.format(event))
        logger = Logger(stack, ["perfevent.cgroup"], name=name)
        logger.wait_for("perfevent.cgroup.cs.value")
        logger.stop()
        archives.append(logger.archive)
    env = stack.env | {"LSAN_OPTIONS": f"suppressions={leaks}:print_suppressions=0"}
    for source in archives[0].parent, ",".join(map(str, archives)):
        for words in ["page_faults"], ["cpu_clock", "-S", "0"]:
            report = stack.run("pcp-perfevent", "top", "-a", source, *words, env=env).stdout
            assert f"1 cgroup by {words[0]}" in report and "  -  " not in report


def write_days(directory, count, version=2):
    """A sample every 3 hours. On day N the rate is N + 1. Odd days have another metric first."""
    for day in range(count):
        other = {"cgroup.cs.value": {"/a": 0}} if day % 2 else {}
        write_archive(directory / f"day{day}", [
            (day * DAY + second, other | {CYCLES: {"/a": (day + 1) * second}})
            for second in range(0, DAY, 3 * HOUR)], version=version)


def top_rates(*words):
    done = run([BUILD / "pcp-perfevent", "top", "--json", "cycles", *words])
    assert done.stderr == ""
    samples = json.loads("[" + done.stdout.replace("}\n{", "},{") + "]")
    return [rate for each in samples for rate in each["rows"][0]["values"].values()]


@pytest.mark.parametrize("version", VERSIONS)
def test_days_far_from_the_time_are_not_opened(tmp_path, version):
    write_days(tmp_path, 5, version)
    run(["xz", tmp_path / "day0.0", tmp_path / "day2.0"])
    for day in 0, 3:
        (tmp_path / f"day{day}.meta").write_text("damaged")
    period = ["-S", "+54hours", "-T", "+6hours"]
    assert "cannot" not in run_summary("-a", tmp_path, "-b", "cgroup", *period).stderr
    assert summary(tmp_path, "-b", "cgroup", *period)[CYCLES, "/a"]["value"] == 3
    assert top_rates("-a", tmp_path, *period) == top_rates("-a", tmp_path, *period[:2]) == [3]
    assert top_rates("-a", tmp_path) == [5]


def test_top_goes_on_into_other_days_where_the_pmids_differ(tmp_path):
    write_days(tmp_path, 6)
    every_rate = [day + 1 for day in range(6) for _ in range(7)]
    assert top_rates("-a", tmp_path, "-S", "+3hours", "-s", 99) == every_rate
    assert top_rates("-a", tmp_path, "-s", 99) == every_rate


def test_top_warns_once_of_a_damaged_day_and_goes_on(tmp_path):
    write_days(tmp_path, 4)
    (tmp_path / "day2.meta").write_text("damaged")
    done = run([BUILD / "pcp-perfevent", "top", "-a", tmp_path, "-S", "+3hours", "-s", 99])
    assert done.stderr.count("cannot read the archive") == 1
    assert done.stdout.count("db1 at") == 3 * 7


@pytest.mark.parametrize("is_compressed", [False, True])
def test_the_records_after_the_last_entry_of_an_index_are_read(tmp_path, is_compressed):
    """As after a crash. While pmlogger runs, another may begin an archive beside it."""
    write_days(tmp_path, 2)
    label_and_entry = 132 + 20
    os.truncate(tmp_path / "day0.index", label_and_entry)
    if is_compressed:
        run(["xz", tmp_path / "day0.0"])
    else:
        write_archive(tmp_path / "beside", [(HOUR, {CYCLES: {"/b": 0}})])
    rows = summary(tmp_path, "-b", "cgroup", "-S", "+12hours", "-T", "+6hours")
    assert rows[CYCLES, "/a"]["count"] == 6 * HOUR
