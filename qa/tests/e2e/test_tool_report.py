# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent report on archives whose times and counts are known exactly."""

import json
import os
import pty
import subprocess
from collections import Counter
from typing import NamedTuple

import pytest

from harness.programs import BUILD, run
from harness.summary import MARK, START, summary, write_archive

WEB, DB, HOG = (f"/system.slice/{name}.service" for name in ("web", "db", "hog"))
POD = "/kubepods.slice/kubepods-pod0123456{}_89ab_cdef_0123_456789abcdef.slice"
HZ = 2e9


class Work(NamedTuple):
    cpus: float
    ipc: float
    mpki: float = 1


USUAL = {WEB: Work(2, 1.5), DB: Work(1, 1)}


def records(minutes, step=60, first=0):
    """Each of the minutes has the cgroups' work, and maybe "ghz", "steal", "online" or "paused"."""
    totals, result = Counter(), []
    for index, given in enumerate([minutes[0], *minutes]):
        hz = given.get("ghz", HZ / 1e9) * 1e9
        record = {"active": {None: 0 if given.get("paused") else 4},
                  "status.online_cpus": {None: given.get("online", "0-7")}}
        increases = Counter({("kernel.all.cpu.sys", None): 0,
                             ("kernel.all.cpu.steal", None): given.get("steal", 0) * 1e3})
        for path, work in given.items():
            if not path.startswith("/"):
                continue
            cycles = work.cpus * hz
            counts = {"cpu_clock": work.cpus * 1e9, "ipc.cycles": cycles,
                      "ipc.instructions": cycles * work.ipc,
                      "cache.llc_misses": cycles * work.ipc * work.mpki / 1e3}
            increases.update({(f"cgroup.{name}.value", path): count
                              for name, count in counts.items()})
            record.setdefault("status.cgroup.start_time", {})[path] = totals.setdefault(
                ("born", path), START + first + step * (index - 0.99))
            if not any(path.startswith(f"{other}/") for other in given):
                increases.update({("kernel.all.cpu.user", None): work.cpus * 1e3,
                                  ("bundle.ipc.total.cycles", None): cycles,
                                  ("bundle.ipc.total.instructions", None): cycles * work.ipc})
        for (name, instance), increase in increases.items():
            totals[name, instance] += step * increase
            record.setdefault(name, {})[instance] = totals[name, instance]
        result.append((first + step * index, record))
    return result


def around(during, usual=USUAL, length=10):
    """An incident from minute 30 on."""
    return [usual] * 30 + [usual | during] * length + [usual] * 30


def run_report(*words, status=0):
    done = run([BUILD / "pcp-perfevent", "report", *words], env=os.environ | {"TZ": "UTC"},
               check=False)
    assert done.returncode == status, done.stderr
    return done


def report(archive, *words):
    return json.loads(run_report("--json", "-a", archive, *words).stdout)


@pytest.fixture
def findings(tmp_path):
    return lambda minutes: report(write_archive(tmp_path / "log", records(minutes)))["findings"]


def minutes_of(finding):
    return (finding["start"] - START) / 60, (finding["end"] - START) / 60


def instances(finding, key):
    return [row["instance"] for row in finding[key]]


def moved(finding):
    return {each["key"]: (each["usual"], each["value"]) for each in finding["moved"]}


def test_a_noisy_neighbour_is_named_before_its_victims_who_grow_more(tmp_path):
    during = {HOG: Work(0.75, 0.5, 60), WEB: Work(3, 1, 2), DB: Work(1.25, 0.8, 2)}
    archive = write_archive(tmp_path / "log", records(around(during)))
    [finding] = report(archive)["findings"]
    assert (minutes_of(finding), finding["kind"]) == ((30, 40), "busier and slower")
    assert instances(finding, "grew")[0] == HOG
    assert instances(finding, "suffered") == [WEB, DB]
    assert finding["relative_cpi"] == pytest.approx((2 * 1.5 + 1 * 1.25) / 3)
    assert moved(finding)["busy"] == pytest.approx((3, 5))
    ipc = summary(archive, "-S", "30min", "-T", "10min")["ratio.ipc.total.ipc", None]["value"]
    assert moved(finding)["ipc"] == pytest.approx((4 / 3, ipc))
    text = " ".join(run_report("-a", archive).stdout.split())
    assert "2001-09-09 02:17 to 02:27, 10 min: busier and slower (hog.service)" in text
    assert "The same work took 42% more cycles. hog.service grew from 0 to 0.75 CPUs" in text
    assert "IPC suffered most in web.service (1.50 to 1.00) and db.service (1.00 to 0.80)." in text
    assert "Not measured, or not logged: topdown, last-level misses, memory traffic" in text


@pytest.mark.parametrize("during, kind, grew", [
    ({HOG: Work(3, 0.3)}, "busier", [HOG]),
    ({WEB: Work(5, 1.5)}, "busier", [WEB]),
    ({WEB: Work(4, 0.75)}, "slower", [WEB]),
    ({WEB: Work(2, 0.75)}, "slower", [WEB]),
    ({"ghz": 1, WEB: Work(4, 1.5), DB: Work(2, 1)}, "slower", []),
    ({"ghz": 1, WEB: Work(4, 1.5), DB: Work(2, 1), HOG: Work(0.2, 1)}, "slower", []),
    ({"steal": 3}, "slower", []),
    ({WEB: Work(0.01, 1.5)}, "quieter", []),
    ({HOG: Work(3, 1), f"{HOG}/worker": Work(2.9, 1)}, "busier", [f"{HOG}/worker"]),
], ids=["low-ipc-newcomer", "surge", "regression", "regression-without-more-cpu", "throttled",
        "throttled-beside-a-small-job", "stolen", "outage", "nested"])
def test_a_busier_host_is_told_from_a_slower_one(findings, during, kind, grew):
    [finding] = findings(around(during))
    assert (minutes_of(finding), finding["kind"]) == ((30, 40), kind)
    assert instances(finding, "grew") == grew


@pytest.mark.parametrize("old, new", [(POD.format(1), POD.format(2)), (WEB, HOG)])
def test_work_that_moves_to_another_cgroup_is_an_incident_only_if_it_slows(tmp_path, old, new):
    def moved_to(name, work):
        minutes = [{old: USUAL[WEB], DB: USUAL[DB]}] * 30 + [{new: work, DB: USUAL[DB]}] * 30
        return report(write_archive(tmp_path / name, records(minutes)))["findings"]

    assert moved_to("same", USUAL[WEB]) == []
    [finding] = moved_to("worse", Work(4, 0.75))
    assert (finding["kind"], instances(finding, "grew")) == ("slower", [new])


def test_incidents_that_overlap_keep_their_own_times(findings):
    hog, slow = {HOG: Work(3, 1)}, {"ghz": 1.5}
    found = findings([USUAL] * 30 + [USUAL | hog] * 20 + [USUAL | hog | slow] * 20
                     + [USUAL | slow] * 20 + [USUAL] * 30)
    assert [(minutes_of(each), each["kind"]) for each in found] == [
        ((30, 70), "busier"), ((50, 90), "slower")]


def test_a_clock_that_flaps_is_one_finding_and_a_frequent_job_is_routine(tmp_path):
    flaps = ([USUAL | {"ghz": 1}] * 3 + [USUAL] * 3) * 10
    hours = ([USUAL] * 25 + [USUAL | {HOG: Work(3, 1)}] * 5) * 6
    whole = report(write_archive(tmp_path / "log", records(hours + [USUAL] * 20 + flaps + hours)))
    assert [(minutes_of(each), each["kind"], len(each["times"])) for each in whole["findings"]] == [
        ((200, 257), "slower", 10)]
    assert [len(each["times"]) for each in whole["recurring"]] == [12]


def test_many_small_cgroups_are_named_together(findings):
    [finding] = findings(around({f"/build/{number}": Work(0.05, 1) for number in range(60)}))
    [sentence] = [text for text in finding["text"] if "60 small cgroups" in text]
    assert sentence.endswith("grew from 0 to 3.00 CPUs.")


def test_an_incident_can_be_cut_off_by_either_end_or_lie_within_another(findings):
    hog, slow = {HOG: Work(3, 1)}, {WEB: Work(2, 0.75)}
    found = findings([USUAL | {DB: Work(4, 1)}] * 8 + [USUAL] * 40 + around(hog, USUAL | slow))
    assert [(minutes_of(each), each["kind"], each["ongoing"]) for each in found] == [
        ((0, 8), "busier", False), ((48, 118), "slower", True), ((78, 88), "busier", False)]


def test_trouble_that_creeps_in_is_found_by_its_sudden_end(findings):
    ramp = [USUAL | {WEB: Work(2 + minute / 40, 1.5)} for minute in range(120)]
    [finding] = findings([USUAL] * 200 + ramp + [USUAL] * 100)
    assert 200 <= minutes_of(finding)[0] <= 240 and minutes_of(finding)[1] == 320
    assert instances(finding, "grew") == [WEB]


def test_no_step_is_seen_in_a_pause_a_restart_or_across_a_long_gap(tmp_path):
    paused = {"paused": True, WEB: Work(0, 1), DB: Work(0, 1)}
    evening = {WEB: Work(4, 1.5), DB: Work(2, 1)}
    write_archive(tmp_path / "a", records(around(paused)) + [(4201, MARK)]
                  + records([USUAL] * 20, first=4260))
    write_archive(tmp_path / "b", records([evening] * 30, first=36000))
    whole = report(tmp_path)
    assert whole["findings"] == []
    assert [(minutes_of(gap), "paused" in gap["reason"]) for gap in whole["gaps"]] == [
        ((30, 40), True), ((70, 71), False), ((91, 600), False)]
    assert "Nothing was measured in it." in report(tmp_path, "-S", "32min", "-T", "5min")["text"]


def test_metrics_need_not_be_logged_at_one_interval(tmp_path):
    minutes = around({HOG: Work(3, 1)})
    fine = records([minute for minute in minutes for _ in range(3)], step=20)
    mixed = [(second, {name: values for name, values in record.items()
                       if second % 60 == 0 or name.startswith("kernel.")})
             for second, record in fine]
    [finding] = report(write_archive(tmp_path / "log", mixed))["findings"]
    assert minutes_of(finding) == (30, 40)
    assert moved(finding)["busy"] == pytest.approx((3, 6))


def test_a_period_is_judged_by_what_lies_around_it(tmp_path):
    archive = write_archive(tmp_path / "log", records(around({HOG: Work(3, 1)})))
    [finding] = report(archive, "-S", "33min", "-T", "2min")["findings"]
    assert minutes_of(finding) == (30, 40)
    assert report(archive, "-S", "50min")["findings"] == []


def test_what_comes_each_night_is_listed_apart(tmp_path):
    day = [USUAL] * 96
    backup, hog = (USUAL | {path: Work(3, 1)} for path in ("/backup", HOG))
    quarters = (day[:8] + [backup] * 3 + day[11:]) * 3
    quarters[150:153] = [hog] * 3
    whole = report(write_archive(tmp_path / "log", records(quarters, step=900)))
    assert [instances(each, "grew") for each in whole["findings"]] == [[HOG]]
    [nightly] = whole["recurring"]
    assert (nightly["days"], len(nightly["times"]), instances(nightly, "grew")) == (
        3, 3, ["/backup"])


def test_a_stranger_at_the_nightly_hour_and_a_daily_slowdown_are_findings(tmp_path):
    day = [USUAL] * 8 + [USUAL | {"/backup": Work(3, 1)}] * 3 + [USUAL] * 85
    day[50:53] = [USUAL | {"ghz": 1}] * 3
    quarters = day * 4
    quarters[104:107] = [USUAL | {HOG: Work(3, 1)}] * 3
    whole = report(write_archive(tmp_path / "log", records(quarters, step=900)))
    assert [(each["kind"], instances(each, "grew"), each.get("days"))
            for each in whole["findings"]] == [("slower", [], 4), ("busier", [HOG], None)]
    assert [instances(each, "grew") for each in whole["recurring"]] == [["/backup"]]


def test_an_incident_that_held_up_the_logger_is_found(tmp_path):
    logged = records(around({HOG: Work(3, 1)}))
    whole = report(write_archive(tmp_path / "log", logged[:31] + logged[40:]))
    assert [minutes_of(each) for each in whole["findings"]] == [(30, 40)]
    assert "no sample was taken" in whole["not_measured"][-1]


def test_a_change_across_a_reboot_is_found(tmp_path):
    write_archive(tmp_path / "a", records([USUAL] * 40))
    write_archive(tmp_path / "b", records([USUAL | {"ghz": 1}] * 30, first=3600))
    [finding] = report(tmp_path)["findings"]
    assert (minutes_of(finding), finding["kind"]) == ((60, 90), "slower")


@pytest.mark.parametrize("is_added", [True, False])
def test_a_reload_that_changes_what_is_counted_is_no_incident(tmp_path, is_added):
    logged = records([USUAL | {HOG: Work(3, 1)}] * 60)
    for second, record in logged:
        record["status.reloads"] = {None: int(second >= 1800)}
        if (second < 1800) == is_added:
            for values in record.values():
                values.pop(HOG, None)
    archive = write_archive(tmp_path / "log", logged)
    assert report(archive)["findings"] == []
    top = run([BUILD / "pcp-perfevent", "top", "-a", archive, "-T", "1hour"]).stdout
    assert "hog.service (partial)" in top


def test_cpus_that_go_offline_can_fill_the_rest(findings):
    [finding] = findings(around({"online": "0-1", WEB: Work(1.5, 1.5), DB: Work(0.5, 1)}))
    assert (finding["kind"], moved(finding)["cpus"]) == ("slower", (8, 2))
    assert finding["text"][0] == "All the CPUs were busy."


def test_two_periods_and_two_hosts_are_compared(tmp_path):
    slow = {WEB: Work(3, 1), DB: Work(1.5, 2 / 3)}
    db1 = write_archive(tmp_path / "db1", records([USUAL] * 10 + [slow] * 10))
    db2 = write_archive(tmp_path / "db2", records([USUAL] * 20), host="db2")
    for baseline in ["--baseline-finish", "10min"], ["--baseline", db2]:
        [finding] = report(db1, "-S", "10min", *baseline)["findings"]
        assert (finding["kind"], finding["relative_cpi"]) == ("slower", pytest.approx(1.5))
        assert moved(finding)["ipc"] == pytest.approx((4 / 3, 8 / 9))
    assert "IPC was 0.89, against 1.33." in finding["text"]
    assert report(db1, "-T", "10min", "--baseline", db2)["findings"] == []
    assert "overlaps" in run_report("-a", db1, "--baseline-start", "5min", status=2).stderr


def test_a_name_stays_text(tmp_path):
    path = "/evil\x1b[2J\u202e%s"
    archive = write_archive(tmp_path / "log", records(around({path: Work(3, 1)})))
    assert "busier (evil?[2J???%s)\n" in run_report("-a", archive).stdout
    assert instances(report(archive)["findings"][0], "grew") == [path]


def test_what_cannot_be_reported_on_says_why(tmp_path):
    linux = [(second, {"kernel.all.cpu.user": {None: second}}) for second in range(20)]
    assert "give -a" in run_report(status=2).stderr
    assert "no perfevent metrics" in run_report(
        "-a", write_archive(tmp_path / "linux", linux), status=1).stderr
    assert "no two samples" in run_report(
        "-a", write_archive(tmp_path / "paused", records([{"paused": True}] * 3)), status=1).stderr
    assert "too few samples" in run_report(
        "-a", write_archive(tmp_path / "short", records([USUAL] * 3))).stdout


def test_slow_reading_shows_its_progress_on_a_terminal_only(tmp_path):
    """libpcp runs xz for an .lzma file, and this xz takes its time."""
    archive = write_archive(tmp_path / "log", records([USUAL] * 10))
    run(["xz", "--format=lzma", f"{archive}.0"])
    (tmp_path / "xz").write_text('#!/bin/sh\nsleep 0.3\nexec /usr/bin/xz "$@"\n')
    (tmp_path / "xz").chmod(0o755)
    command = [BUILD / "pcp-perfevent", "report", "-a", archive]
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    screen, terminal = pty.openpty()
    subprocess.run(command, env=env, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    assert shown.startswith("Reading the archives:") and shown.endswith("  \r")
    assert run(command, env=env).stderr == ""


def test_the_hosts_clock_speed_in_top_leaves_out_idle_time_as_a_cgroups_does(tmp_path):
    record = {"cgroup.ratio.ipc.ghz": {"/web": 3}, "ratio.ipc.total.ghz": {None: 0.4},
              "ratio.frequency.total.ghz": {None: 2.9}}
    archive = write_archive(tmp_path / "log", [(second, record) for second in (0, 10, 20)])
    shown = run([BUILD / "pcp-perfevent", "top", "-a", archive, "-S", "15", "-s", "1", "ghz"])
    assert shown.stdout.split()[-2:] == ["2.90", "(host)"]
