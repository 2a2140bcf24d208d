# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent job on archives whose times and counts are known exactly."""

import random

import pytest

from harness.job_report import run_job, runs_of
from harness.programs import run
from harness.summary import MARK, START, write_archive

JOB = "/system.slice/n1_slurmstepd.scope/job_42"
CONTAINER, UID = "106d14faf2e1" + "ab" * 26, "39556ef3-0a1b-4c2d-8e3f-0123456789ab"
POD = f"/kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice"


def sample(cycles, path=JOB, **status):
    """Twice as many instructions. Without a status it is as a release would have logged it."""
    status = {key: START + value if key in ("start_time", "end_time") else value
              for key, value in status.items()}
    values = {} if cycles is None else {"cgroup.ipc.cycles.value": cycles,
                                        "cgroup.ipc.instructions.value": 2 * cycles}
    values |= {f"status.cgroup.{key}": value for key, value in status.items()}
    others = ["cgroup.ipc.cycles.value", "cgroup.ipc.instructions.value"]
    record = {name: {"/other": 1} for name in others + ["status.cgroup.start_time"] * bool(status)}
    return record | {name: record.get(name, {}) | {path: value} for name, value in values.items()}


def brief(runs):
    return [(each["totals"].get("ipc.cycles"), each["start"] and each["start"] - START,
             each["end"] and each["end"] - START, each["whole"]) for each in runs]


def test_a_job_across_two_days_among_compressed_and_overlapping_archives(tmp_path):
    days = [[(0, sample(5, "/job_420"))],
            [(100, sample(10, start_time=95, coverage=1)),
             (110, sample(30, start_time=95, coverage=1))],
            [(120, sample(50, start_time=95, end_time=115, coverage=1))]]
    for name, records in zip("cbad", [*days, days[1] + days[2]]):
        write_archive(tmp_path / name, records)
    run(["xz", tmp_path / "b.meta", tmp_path / "b.0"])
    run(["gzip", tmp_path / "a.meta"])
    (tmp_path / "crashed.meta").touch()
    runs = runs_of("-a", tmp_path, "42")
    assert brief(runs) == [(50, 95, 115, True)]
    assert (runs[0]["ratios"], runs[0]["first_sample"]) == ({"ipc.ipc": 2}, START + 100)
    assert brief(runs_of("-a", tmp_path / "a", "42")) == [(50, 95, 115, True)]
    assert brief(runs_of("-a", tmp_path / "b.0.xz", "42")) == [(30, 95, None, False)]
    assert brief(runs_of("-a", tmp_path, "-T", "+12", "42")) == [(30, 95, None, False)]
    assert "Start:  2001-09-09 01:48:15\n" in run_job("-a", tmp_path, "42").stdout
    assert "Start:  2001-09-09 03:48:15\n" in run_job("-a", tmp_path, "-Z", "EET-2", "42").stdout


def test_only_the_archives_that_name_the_job_are_opened(tmp_path):
    write_archive(tmp_path / "wanted", [(0, sample(5))])
    write_archive(tmp_path / "other", [(9, sample(5, "/job_43"))])
    (tmp_path / "other.0").write_text("damaged")
    assert run_job("-a", tmp_path, "42").stderr == ""


@pytest.mark.parametrize("word, path", [
    ("42", JOB), ("job_42", JOB), (JOB, JOB),
    ("sEKNKTV3WPV500", "/slurmstepd.scope/sEKNKTV3WPV500"),
    ("cron", "/system.slice/cron.service"), ("cron.service", "/system.slice/cron.service"),
    ("106d14faf2e1", f"/machine.slice/libpod-{CONTAINER}.scope"),
    (CONTAINER, f"/docker/{CONTAINER}"), (UID, POD), ("pod39556ef3", POD)])
def test_it_finds_the_cgroup_and_none_of_its_lookalikes(tmp_path, word, path):
    lookalikes = [f"{path}/step_0", "/job_421", "/system.slice/anacron.service", "/cron.slice",
                  f"/machine.slice/libpod-conmon-{CONTAINER}.scope", f"/docker/42{'0' * 62}"]
    archive = write_archive(tmp_path / "a", [
        (0, {"cgroup.ipc.cycles.value": dict.fromkeys([*lookalikes, path], 1)})])
    assert [each["cgroup"] for each in runs_of("-a", archive, word)] == [path]


def test_a_pause_and_a_crash_do_not_begin_another_run(tmp_path):
    archive = write_archive(tmp_path / "a", [
        (10, sample(100, start_time=5, coverage=1)), (20, sample(None, start_time=5, coverage=0.7)),
        (20, MARK), (30, sample(90, start_time=5, coverage=0.6)),
        (40, sample(150, start_time=5, end_time=35, coverage=0.75))])
    runs = runs_of("-a", archive, "42")
    assert brief(runs) == [(150, 5, 35, False)] and "75.00%" in runs[0]["reason"]
    assert "has no last value" in runs_of("-a", write_archive(tmp_path / "b", [
        (10, sample(100, start_time=5, coverage=1)),
        (20, sample(None, start_time=5, end_time=15, coverage=1))]), "42")[0]["reason"]


@pytest.mark.parametrize("seed", range(5))
def test_long_runs_are_whole_though_their_middles_are_skipped(tmp_path, seed):
    chance, records, wanted = random.Random(seed), [], []
    for _ in range(chance.randint(1, 3)):
        start, cycles = 60 * len(records) - 7, 0
        for _ in range(chance.randint(1, 40)):
            cycles += chance.randrange(1000)
            records.append(sample(cycles, start_time=start, coverage=1))
        wanted.append((cycles + 5, start, 60 * len(records) - 9, True))
        records += [sample(cycles + 5, start_time=start, end_time=wanted[-1][2], coverage=1)] * 2
        gone = sample(None) | {"status.cgroup.start_time": {"/other": 1}}
        records += [gone] * chance.randrange(9)
    timed, midnight = [(60 * n, each) for n, each in enumerate(records)], len(records) // 2
    write_archive(tmp_path / "a", timed[:midnight])
    write_archive(tmp_path / "b", timed[midnight:])
    assert brief(runs_of("-a", tmp_path, "42")) == wanted


def since_boot(cycles, uptime):
    """Of a unit that began before the agent, and so has no start time."""
    record = sample(cycles, coverage=0.9)
    return record | ({"kernel.all.uptime": {None: uptime}} if uptime else {})


@pytest.mark.parametrize("has_uptime", [True, False])
@pytest.mark.parametrize("archives", [1, 8])
def test_a_reboot_among_the_skipped_samples_begins_a_run(tmp_path, has_uptime, archives):
    minutes = [*range(1, 26), *range(1, 56)]
    records = [(60 * n, since_boot(100 * minute, has_uptime and 60 * minute - 30))
               for n, minute in enumerate(minutes)]
    each = len(records) // archives
    for first in range(0, len(records), each):
        write_archive(tmp_path / f"day{first}", records[first:first + each])
    runs = runs_of("-a", tmp_path, "42")
    assert [(one["totals"]["ipc.cycles"], one["first_sample"] - START) for one in runs] == [
        (2500, 0), (5500, 1500)]


@pytest.mark.parametrize("has_start", [True, False])
def test_most_days_of_a_long_run_are_not_opened(tmp_path, has_start):
    for day in range(9):
        write_archive(tmp_path / f"day{day}", [
            (60 * n, sample(n, start_time=-5, coverage=1) if has_start
             else since_boot(n, 60 * n + 9))
            for n in range(3 * day, 3 * day + 3)])
    for day in 2, 4, 5, 6:
        (tmp_path / f"day{day}.0").write_text("damaged")
    assert run_job("-a", tmp_path, "42").stderr == ""
    assert [each["totals"]["ipc.cycles"] for each in runs_of("-a", tmp_path, "42")] == [26]


def test_the_days_before_the_time_of_s_are_not_searched(tmp_path):
    for day in range(4):
        write_archive(tmp_path / f"day{day}", [(86400 * day + n, sample(day)) for n in (0, 60)])
    (tmp_path / "day0.meta").write_text("damaged")
    for start in "-1day", "@2001-09-11 01:00":
        assert run_job("-a", tmp_path, "-S", start, "42").stderr == ""
        assert runs_of("-a", tmp_path, "-S", start, "42")[0]["last_sample"] == START + 259260


def test_the_clock_speed_is_over_the_jobs_cpu_time_if_the_cycles_cover_all_of_that(tmp_path):
    def ratios(coverage):
        archive = write_archive(tmp_path / f"covered-{100 * coverage:.0f}", [
            (10, sample(6e9, start_time=5, coverage=coverage, cpu_time=2e9))])
        return runs_of("-a", archive, "42")[0]["ratios"]

    assert ratios(1) == {"ipc.ipc": 2, "ipc.ghz": 3}
    assert ratios(0.5) == {"ipc.ipc": 2, "ipc.ghz": None}


def test_without_the_status_a_fall_or_an_absence_begins_a_run_and_none_is_called_whole(tmp_path):
    archive = write_archive(tmp_path / "a", [
        (10 * index, sample(cycles)) for index, cycles in enumerate([5, 20, None, 30, 40, 7])])
    assert brief(runs_of("-a", archive, "42")) == [
        (cycles, None, None, None) for cycles in (20, 40, 7)]


def test_multiplexed_totals_and_their_ratios_are_marked(tmp_path):
    archive = write_archive(tmp_path / "a", [
        (0, sample(10) | {"cgroup.ipc.cycles.dutycycle": {JOB: 0.5}})])
    assert runs_of("-a", archive, "42")[0]["estimates"] == ["ipc.cycles", "ipc.ipc"]


def test_two_hosts_are_not_mixed(tmp_path):
    for host in "ab":
        write_archive(tmp_path / host, [(0, sample(5))], host=host)
    assert "name those of one host" in run_job("-a", tmp_path, "42", status=1).stderr


def test_runs_in_different_cgroups_are_in_the_order_of_their_starts(tmp_path):
    later, earlier = (sample(cycles, f"/{scope}/job_42", start_time=start, coverage=1)
                      for cycles, scope, start in [(7, "a", 50), (5, "b", 20)])
    both = {name: values | earlier[name] for name, values in later.items()}
    write_archive(tmp_path / "a", [(60, both)])
    assert [each[:2] for each in brief(runs_of("-a", tmp_path, "42"))] == [(5, 20), (7, 50)]
