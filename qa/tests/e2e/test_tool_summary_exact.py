# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent summary on archives whose times and counts are known exactly."""

import csv
import io
import random
import re

import pytest

from e2e.scripted import ROUND_SECONDS, pass_round, seeded_stack
from harness.programs import run
from harness.summary import MARK, START, rows_of, run_summary, summary, write_archive
from oracle.tables import TABLES, complete, needs_tables

IPC, GHZ = ("ratio.ipc.total.ipc", None), ("ratio.ipc.total.ghz", None)
CLOCK = "hwcounters.cpu_clock.value"


def ipc(cpus):
    """A record of the bundle, from each CPU's instructions and cycles."""
    record = {"active": {None: 4}}
    for index, name in enumerate(["instructions", "cycles"]):
        record[f"bundle.ipc.{name}"] = {cpu: counts[index] for cpu, counts in cpus.items()}
        record[f"bundle.ipc.total.{name}"] = {None: sum(counts[index] for counts in cpus.values())}
    return record


def one_cpu(*samples):
    return [(10 * index, sample and ipc({"cpu0": sample})) for index, sample in enumerate(samples)]


@pytest.mark.parametrize("seed", range(5))
def test_a_seeded_day_with_every_kind_of_break(tmp_path, seed):
    dice = random.Random(seed)
    totals, true, second, fetches = [0, 0], [0, 0, 0], 0, 0
    for part in "cab":
        records = []
        for _ in range(100):
            events = ["restart", "pause", "gap", *["unmarked restart"] * (fetches > 0)]
            event = dice.choice(events + [""] * 16)
            step, more = dice.randint(5, 60), [dice.getrandbits(dice.randint(8, 40)) for _ in "ic"]
            if event in ("restart", "gap") and records:
                records.append((second, MARK))
            if "restart" in event:
                totals, fetches = [0, 0], -1
            second, fetches = second + step, fetches + 1
            totals = [total + increase for total, increase in zip(totals, more)]
            if not event and records:
                true = [old + new for old, new in zip(true, [*more, step])]
            records.append((second, ipc({"cpu0": totals}) | {
                "active": {None: 0 if event == "pause" else 4}, "status.fetches": {None: fetches}}))
        write_archive(tmp_path / part, records)
    rows = summary(tmp_path)
    assert rows[IPC]["value"] == true[0] / true[1]
    assert rows[IPC]["seconds"] == pytest.approx(true[2])
    assert rows[GHZ]["value"] == pytest.approx(true[1] / true[2] / 1e9)
    assert rows["bundle.ipc.total.cycles", None]["count"] == true[1]
    assert summary(",".join(str(tmp_path / part) for part in "abca")) == rows


def test_a_fall_of_one_counter_is_a_restart_of_all(tmp_path):
    rows = summary(write_archive(tmp_path / "a", one_cpu((0, 0), (20, 10), (900, 5), (920, 15))))
    assert rows["bundle.ipc.total.instructions", None]["count"] == 40
    assert (rows[IPC]["value"], rows[IPC]["measured"]) == (2, pytest.approx(2 / 3))


def test_a_counter_that_wraps(tmp_path):
    counts = [2**63 - 12, 2**63 - 5, 2, 9]
    archive = write_archive(tmp_path / "a", [(second, {CLOCK: {"cpu0": count}})
                                             for second, count in enumerate(counts)])
    assert summary(archive, "-b", "instance")[CLOCK, "cpu0"]["count"] == 21


def test_a_pause_that_only_the_counters_show(tmp_path):
    counts = [0, 10, 14, 14, 14, 17, 27]
    archive = write_archive(tmp_path / "a", [(10 * index, {CLOCK: {"cpu0": count}})
                                             for index, count in enumerate(counts)])
    row = summary(archive, "-b", "instance")[CLOCK, "cpu0"]
    assert (row["value"], row["seconds"]) == (1, 20)


def test_a_count_that_is_the_same_after_a_restart_is_no_pause(tmp_path):
    counts = [0, 10, 20, MARK, 20, 30, 40]
    archive = write_archive(tmp_path / "a", [
        (10 * index, MARK if count is MARK else {CLOCK: {"cpu0": count}})
        for index, count in enumerate(counts)])
    assert summary(archive, "-b", "instance")[CLOCK, "cpu0"]["count"] == 40


@pytest.mark.parametrize("name, values", [
    ("pmcd.pmlogger.archive", ["a", "a", "b", "b"]), ("status.reloads", [0, 1, 3, 3])])
def test_a_break_without_a_mark(tmp_path, name, values):
    records = [(second, record | {name: {None: value}}) for (second, record), value in
               zip(one_cpu((0, 0), (20, 10), (900, 15), (920, 25)), values)]
    row = summary(write_archive(tmp_path / "a", records))[IPC]
    assert (row["value"], row["seconds"]) == (2, 20)


def test_overlapping_archives_give_each_metric_once(tmp_path):
    write_archive(tmp_path / "a", one_cpu((0, 0), (20, 10), (40, 20)))
    write_archive(tmp_path / "b", [(second, record | {CLOCK: {"cpu0": second}}) for second, record
                                   in one_cpu((0, 0), (20, 10), (40, 20), (60, 30))[1:]])
    rows = summary(tmp_path, "-b", "instance")
    assert rows["bundle.ipc.cycles", "cpu0"]["count"] == 30
    assert rows[CLOCK, "cpu0"]["count"] == 20


def test_a_job_that_worked_before_its_first_sample(tmp_path):
    name = "cgroup.page_faults.value"
    rows = summary(write_archive(tmp_path / "a", [
        (0, {name: {"/old": 5}}), (10, {name: {"/old": 5, "/short": 9, "/long": 9, "/late": 0}}),
        (20, {name: {"/old": 5, "/short": 9, "/long": 29, "/late": 30}})]), "-b", "cgroup")
    found = {path: (row["value"], row["count"], row["method"]) for (_, path), row in rows.items()}
    assert found == {
        "/old": (0, 0, "exact"), "/short": (None, None, "partial"), "/long": (2, None, "partial"),
        "/late": (3, 30, "exact")}


@pytest.mark.parametrize("kind", ["cgroup", "process"])
def test_a_first_interval_counts_unless_work_is_missing(tmp_path, kind):
    def record(**rows):
        """From each row's cycles, start time and coverage."""
        names = [f"{kind}.ipc.cycles.value", f"status.{kind}.start_time", f"status.{kind}.coverage"]
        return {name: {row: each[place] for row, each in rows.items() if each[place] is not None}
                for place, name in enumerate(names)} | {
            f"{kind}.ipc.instructions.value": {row: 2 * each[0] for row, each in rows.items()
                                               if each[0] is not None}}

    later = {"job": (320, START + 6, 1), "admitted": (90, START - 5, 1),
             "born_shed": (50, START + 1, 0.5), "remade": (900, START + 2, 1)}
    rows = summary(write_archive(tmp_path / "a", [
        (0, record(shed=(0, None, 1), remade=(None, None, 1))),
        (10, record(shed=(10, None, 0.8), **later)),
        (20, record(shed=(40, None, 0.9), **later))]), "-b", kind)
    assert {row: (each["value"], each["count"], each["method"]) for (name, row), each
            in rows.items() if name.endswith("cycles.value")} == {
        "job": (16, 320, "exact"), "admitted": (None, None, "partial"),
        "born_shed": (2.5, None, "partial"), "remade": (None, None, "partial"),
        "shed": (2, None, "partial")}
    assert rows[f"{kind}.ratio.ipc.ipc", "job"]["value"] == 2


def test_level_2_of_a_hybrid_cpu_has_no_total(tmp_path):
    names = [f"bundle.topdown.total.{name}" for name in [
        "slots", "frontend_bound", "level2_slots", "heavy_operations"]]
    archive = write_archive(
        tmp_path / "a", [(step, {name: {None: step * count} for name, count in
                                 zip(names, [100, 20, 50, 15])}) for step in range(2)],
        dict.fromkeys(names, "Counted as the bundle's variant hybrid does."))
    assert {name: row["value"] for (name, _), row in summary(archive, "ratio").items()} == {
        "ratio.topdown.total.frontend_bound": 0.2}


def test_hotplug(tmp_path):
    records = [(10 * index, ipc({"cpu0": (index, 2e10 * index), "cpu1": (own, 2e10 * own)}))
               for index, own in enumerate([0, 1, 1.5, 1.5, 1.5, 2, 3])]
    for _, record in records[2:5]:
        del record["bundle.ipc.instructions"]["cpu1"], record["bundle.ipc.cycles"]["cpu1"]
    archive = write_archive(tmp_path / "a", records)
    ghz = summary(archive)[GHZ]
    assert (ghz["value"], ghz["seconds"]) == (2, 40)
    assert {cpu: (row["value"], row["seconds"]) for (_, cpu), row in
            summary(archive, "-b", "instance", "ghz").items()} == {"cpu0": (2, 60), "cpu1": (2, 20)}


def test_an_interval_needs_all_of_a_formulas_counters(tmp_path):
    records = one_cpu((0, 0), (20, 10), (500, 20), (900, 30), (920, 40))
    del records[2][1]["bundle.ipc.total.cycles"]
    records[2][1]["bundle.ipc.cycles"] = {}
    assert summary(write_archive(tmp_path / "a", records))[IPC]["value"] == 2


def test_the_records_of_a_sampling_belong_together(tmp_path):
    records = [(second + index / 1000, {name: values}) for second, record in one_cpu(
        (0, 0), (30, 10), (40, 20)) for index, (name, values) in enumerate(record.items())]
    assert summary(write_archive(tmp_path / "a", records))[IPC]["value"] == 2


def test_a_mean_is_weighted_and_leaves_out_each_first_sample(tmp_path):
    name = "ratio.own.total.x"
    samples = [(0, 99), (10, 1), (40, 5), (40, MARK), (100, 99), (110, 4)]
    row = summary(write_archive(tmp_path / "a", [
        (second, value and {name: {None: value}}) for second, value in samples]))[name, None]
    assert (row["value"], row["method"], row["seconds"]) == (4, "mean", 50)


@pytest.mark.parametrize("window, value, measured", [
    ("-S 10 -T 20", 2.5, 1), ("-S @01:47:00", 3.5, 1), ("-T 15", 1, 2 / 3), ("-S 5 -T 20", 2, 0.5)])
def test_the_period(tmp_path, window, value, measured):
    archive = write_archive(tmp_path / "a", one_cpu((0, 0), (1, 1), (3, 2), (6, 3), (10, 4)))
    row = summary(archive, *window.split())[IPC]
    assert (row["value"], row["measured"]) == (value, pytest.approx(measured))


def test_the_table(tmp_path):
    archive = write_archive(tmp_path / "a", one_cpu((0, 0), (3e10, 2e10), MARK, (0, 0)))
    assert run_summary("-a", archive).stdout == """\
db1 from 2001-09-09 01:46:40 to 2001-09-09 01:47:10, 30.00 s

metric                            value  unit     count  measured  method
bundle.ipc.total.cycles               2G /s          20G    33.3%  exact
bundle.ipc.total.instructions         3G /s          30G    33.3%  exact
ratio.ipc.total.ghz                   2  GHz                33.3%  exact
ratio.ipc.total.ipc                 1.5                     33.3%  exact
"""


def test_paths_stay_text_and_an_absent_value_is_not_zero(tmp_path):
    odd = '/a,"b"\n\033[2J%s'
    archive = write_archive(tmp_path / "a", [
        (10 * step, {"cgroup.instructions.value": {odd: 3 * step, "/idle": 0},
                     "cgroup.cycles.value": {odd: 2 * step, "/idle": 0}}) for step in range(3)])
    words = ["-b", "cgroup", "ipc"]
    assert {path: row["value"] for (_, path), row in summary(archive, *words).items()} == {
        odd: 1.5, "/idle": None}
    table = csv.DictReader(io.StringIO(run_summary("--csv", "-a", archive, *words).stdout))
    assert {row["instance"]: (row["value"], row["count"], row["measured"]) for row in table} == {
        odd: ("1.5", "", "1.000000"), "/idle": ("", "", "1.000000")}
    lines = run_summary("-a", archive, *words).stdout.splitlines()
    assert lines[3].endswith('/a,"b"??[2J%s') and lines[4].split()[1] == "-"


@pytest.mark.parametrize("lines", [
    "value = #num_cores * bundle.ipc.total.cycles", "value = source_count(x)", "value = (",
    "t1 = t1 + t1\nvalue = t1", "instance a = 0", "value = 5", "value = active",
    "value = bundle.ipc.total.cycles\ninstance a = 0-99999999999"])
def test_a_damaged_program_leaves_the_mean(tmp_path, lines):
    name = "metric.total.x"
    records = [(second, record | {name: {None: 7}}) for second, record in one_cpu((0, 0), (1, 1))]
    text = ("X\n\nCompiled for pcp perfevent summary, over the increases of counters:\n"
            f"{lines}\nchecksum metric.x = 1")
    row = summary(write_archive(tmp_path / "a", records, {name: text}))[name, None]
    assert (row["value"], row["method"]) == (7, "mean")


def test_a_directory_with_a_compressed_and_an_empty_archive(tmp_path):
    archive = write_archive(tmp_path / "20010909", one_cpu((0, 0), (3, 2)))
    run(["xz", f"{archive}.0", f"{archive}.meta"])
    for suffix in "0", "meta", "index":
        (tmp_path / f"20010910.{suffix}").touch()
    done = run_summary("--json", "-a", tmp_path)
    assert rows_of(done.stdout)[IPC]["value"] == 1.5 and "20010910" in done.stderr


def test_refusals(tmp_path):
    archive = write_archive(tmp_path / "a", one_cpu((0, 0), (1, 1)))
    other = write_archive(tmp_path / "b", one_cpu((0, 0), (1, 1)), host="db2")
    (tmp_path / "empty").mkdir()
    for words, status, message in [
            (["nonesuch"], 1, "called 'nonesuch'"), (["-b", "cgroup"], 1, "formulas by cgroup"),
            (["-b", "rack"], 2, "'rack'"), (["--csv", "--json"], 2, "two formats"),
            (["-S", "1hour"], 1, "the logging runs from"), (["-T", "soon"], 2, "'soon'"),
            (["-S", "-1", "-T", "-2"], 2, "not after the start"),
            (["-T", "5"], 1, "nothing was measured"), (["-a", f"{archive},{other}"], 1, "one host"),
            (["-a", tmp_path / "none"], 1, "cannot read"), (["-b", "socket"], 1, "[agent] per"),
            (["-a", f"{archive},{tmp_path}/none"], 1, "cannot read"),
            (["-a", tmp_path / "empty"], 1, "holds no archive")]:
        assert message in run_summary("-a", archive, *words, status=status).stderr


def importable(text):
    """libpcp_import refuses a part of a name that begins with a digit, as in ld_blocks.4k_alias."""
    return re.sub(r"([a-z]\d*\.)(?=\d)", r"\1n", text.removeprefix("perfevent."))


def fetch(client, names):
    return {importable(name): values for first in range(0, len(names), 400)
            for name, values in client.fetch_all(names[first:first + 400]).items()}


@needs_tables
@pytest.mark.parametrize("machine", [
    "sapphire-rapids", "skylake-sp", "zen4", "alder-lake", "power10"])
def test_every_formula_is_what_the_agent_gives_for_the_whole_period(new_stack, tmp_path, machine):
    """The archive is a copy of what the agent serves, with the scripted kernel's times.

    The topdown bundle is left out: it has differences of events, which random counts would lower.
    """
    stack = seeded_stack(
        new_stack, "[agent]\nper = socket\n[dynamic]\ncs\n[bundles]\nipc\ncache optional\n"
        "memory optional\n[metrics]\nall\n", complete(machine),
        {"PERFEVENT_TABLES": str(TABLES)}).start()
    logger, whole = stack.new_client(), stack.new_client()
    formulas = [name for name in logger.names() if not name.endswith(".active") and
                not name.startswith("perfevent.formula.") and {"metric", "ratio"} & {
                    *name.split(".")[:-1]}]
    names = [*formulas, "perfevent.status.online_cpus", *(
        name for name in logger.names() if not name.endswith(".active") and (
            ".dutycycle." in name or name.endswith(".value") or ".bundle." in name))]
    pass_round(stack)
    fetch(whole, formulas)
    records = [(0, fetch(logger, names))]
    for step in 1, 2:
        pass_round(stack)
        records.append((step * ROUND_SECONDS, fetch(logger, names)))
    expected = {(name, instance): value for name, values in fetch(whole, formulas).items()
                for instance, value in values.items()}
    archive = write_archive(tmp_path / "a", records, {
        importable(name): importable(logger.help(name, long=True)) for name in formulas})
    rows = summary(archive, "perfevent.metric", "perfevent.ratio", "perfevent.by")
    exact = {key: rows[key]["value"] for key in expected if rows[key]["method"] == "exact"}
    assert not {key: (value, expected[key]) for key, value in exact.items()
                if value != pytest.approx(expected[key], rel=1e-6, abs=1e-6)}
    assert len(exact) >= 0.98 * len(expected) > 0, sorted(
        {name for name, _ in expected.keys() - exact.keys()})
