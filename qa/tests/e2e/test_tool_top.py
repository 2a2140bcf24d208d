# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent top: live, and from archives.

Archives are written here only for what pmlogger and the agent cannot be made to give: exact times
and counts, gaps, and the cgroups of other hosts.
"""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from e2e.scripted import describe, steady_stack
from e2e.top import GAP, busy_host, headings, number, rows, table, top, write_archive
from harness.cgroups import assert_faults
from harness.host import CPUS
from harness.logger import Logger
from harness.summary import START, summary
from harness.workload import Workload

FAULTS = "perfevent.cgroup.software.page_faults.value"


@pytest.fixture
def write(tmp_path):
    """Each sample has values by a name below perfevent.cgroup, or of a status, or is a GAP."""
    def write_samples(*samples):
        return write_archive(tmp_path / "archive", *(
            sample and {name if name.startswith("status.") else f"cgroup.{name}": values
                        for name, values in sample.items()} for sample in samples))
    return write_samples


@contextmanager
def stopped(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def test_live_rates_add_up_to_the_faults_that_were_taken(tree, method, start):
    pages = {"few": 3000, "many": 30000}
    tree.make("idle", *pages)
    stack = start(tree.config())
    with Workload(cgroup=tree.root / "few") as few, Workload(cgroup=tree.root / "many") as many:
        process = stack.spawn(["pcp-perfevent", "top", "-t", "0.25", "-s", "1000", "page-faults"],
                              stdout=subprocess.PIPE, text=True)

        def sample():
            return "".join(process.stdout.readline() for _ in range(8))

        sample()
        few.fault(pages["few"], CPUS[0])
        many.fault(pages["many"], CPUS[-1])
        reports = [sample()]
        while number(rows(reports[-1])["many"][0]) or len(reports) < 2 or not any(
                number(rows(report)["many"][0]) for report in reports):
            reports.append(sample())
    for name, taken in pages.items():
        counted = sum(number(rows(report)[name][0]) * float(re.search(r"over (\S+) s", report)[1])
                      for report in reports)
        # The interval is shown to a hundredth of a second.
        assert_faults(stack.client, 1.03 * counted, taken, stray=0.08 * taken)
    for report in reports:
        rates = [number(cells[0]) for cells in rows(report).values()]
        assert rates == sorted(rates, reverse=True)
        assert rows(report)["idle"] == ["0"]


@pytest.mark.parametrize("method", ["bpf"], indirect=True)
def test_a_job_that_begins_and_ends_within_a_sample_ranks_first(tree, method, start):
    pages = 20000
    tree.make("service")
    stack = start(tree.config())
    logger = Logger(stack, ["perfevent.cgroup", "perfevent.status.cgroup"], interval="200 msec")
    live = stack.spawn(["pcp-perfevent", "top", "-t", "0.2", "-s", 1000, "page_faults"],
                       stdout=subprocess.PIPE, text=True)
    live.stdout.readline()
    logger.wait_for(FAULTS, 2)
    with Workload(cgroup=tree.root / "service") as work:
        with stopped(live), stopped(logger.process):
            work.fault(pages // 4, CPUS[0])
            tree.make("job")
            with Workload(cgroup=tree.root / "job") as job:
                job.fault(pages, CPUS[0])
            (tree.root / "job").rmdir()
        logger.wait_for(FAULTS, 2)
    logger.stop()
    printed = ""
    while " job" not in printed or not printed.endswith("\n\n"):
        printed += (line := live.stdout.readline())
        assert line
    logged = top(logger.archive, "-S", "+0", "-s", 1000, "page_faults").stdout
    total = stack.client.fetch(FAULTS)[tree.instance("job")]
    for reports in printed, logged:
        first = next(report for report in reports.split("\n\n") if " job" in report)
        assert list(rows(first)) == ["job", "service"], first
        counted = number(rows(first)["job"][0]) * float(re.search(r"over (\S+) s", first)[1])
        assert counted == pytest.approx(total, rel=0.1)
    row = summary(logger.archive, "-b", "cgroup")[
        "cgroup.software.page_faults.value", tree.instance("job")]
    assert (row["method"], row["count"]) == ("exact", total)


def test_without_a_terminal_it_prints_one_plain_sample_with_cpu_time_first(tree, start):
    tree.make("busy", "asleep")
    stack = start(tree.config())
    spinner = stack.spawn(["sh", "-c", "while :; do :; done"])
    (tree.root / "busy/cgroup.procs").write_text(str(spinner.pid))
    report = stack.run("pcp-perfevent", "top", "-t", "0.2", "-h", f"127.0.0.1:{stack.port}").stdout
    spinner.kill()
    spinner.wait()
    assert "\033" not in report
    assert headings(report) == ["cpu_clock", "page_faults"]
    assert report.splitlines()[3].split() == ["%CPU", "/s", "cgroup"]
    assert list(rows(report)) == ["busy", "asleep"]
    assert 1 < number(rows(report)["busy"][0]) < 100 * len(CPUS)


def test_pmloggers_archive_gives_the_rates_of_the_time_asked_for(tree, start):
    tree.make("early", "late")
    stack = start(tree.config(extra="metrics = per_ms\n[metrics]\n"
                                    "per_ms = 1e6 * page\\-faults / cpu\\-clock"))
    with Workload(cgroup=tree.root / "early") as early, Workload(cgroup=tree.root / "late") as late:
        logger = Logger(stack, ["perfevent.cgroup"], interval="100 msec")
        for workload in early, late:
            logger.wait_for(FAULTS, 2)
            workload.fault(5000, CPUS[0])
        logger.wait_for(FAULTS, 2)
        logger.stop()
    reports = top(logger.archive, "-S", "+0", "-s", 1000, "page_faults", "per_ms").stdout
    samples = [rows(report) for report in reports.split("\n\n")]
    assert len(samples) == len(logger.samples(FAULTS)) - 1
    leaders = [name for sample in samples for name, cells in list(sample.items())[:1]
               if number(cells[0]) > 1000]
    assert (leaders[0], leaders[-1]) == ("early", "late")
    assert any(number(cells[1]) > 0 for sample in samples for cells in sample.values()
               if cells[1] != "-")
    # Neither ran in the last interval, so the ratio has no value.
    assert rows(top(logger.archive, "page_faults", "per_ms").stdout) == {
        "early": ["0", "-"], "late": ["0", "-"]}


@pytest.mark.parametrize("events", ["ipc cache", "cycles instructions cache"])
def test_the_bundles_give_cycles_ipc_and_misses(new_stack, events):
    stack = steady_stack(new_stack, f"[cgroups]\nmatch = /\nevents = {events}\n",
                         describe("sapphire-rapids"),
                         {"cycles": 2, "instructions": 3, "cpu/cpu-cycles/": 2,
                          "cpu/instructions/": 3}).start()
    report = stack.run("pcp-perfevent", "top", "-t", "0.1").stdout
    assert headings(report)[:3] == ["cycles", "ipc", "llc_mpki"]
    assert number(rows(report)["/"][1]) == pytest.approx(1.5, rel=0.2)


def test_it_says_what_to_enable(start):
    stack = start("[dynamic]\npage-faults\n")
    logger = Logger(stack, ["perfevent.hwcounters"])
    logger.wait_for("perfevent.hwcounters.page_faults.value", 1)
    logger.stop()
    done = stack.run("pcp-perfevent", "top", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "add a [cgroups] section" in done.stderr
    assert "log perfevent.cgroup" in top(logger.archive, status=1).stderr


def test_what_is_missing_is_not_zero_and_comes_last_in_both_directions(write):
    archive = write({"cycles.value": {"/slow": 0, "/fast": 0, "/idle": 7, "/reset": 900},
                     "ratio.ipc.ipc": {"/idle": 1}},
                    {"cycles.value": {"/slow": 50, "/fast": 2e10, "/idle": 7, "/reset": 1,
                                      "/new": 9},
                     "ratio.ipc.ipc": {"/slow": 0.0004, "/fast": 1.5}})
    assert list(rows(top(archive).stdout).items()) == [
        ("fast", ["2.00G", "1.50"]), ("slow", ["5.00", "0.0004"]), ("idle", ["0", "-"]),
        ("new", ["-", "-"]), ("reset", ["-", "-"])]
    assert list(rows(top(archive, "-r", "cycles").stdout)) == [
        "idle", "slow", "fast", "new", "reset"]
    report = top(archive, "-r", "-n", 1, "ipc", "cycles").stdout
    assert rows(report) == {"slow": ["0.0004", "5.00"]}
    assert "1 of 5 cgroups by ipc, lowest first" in report


def test_a_rate_is_over_one_logged_interval_and_never_over_a_gap(write):
    archive = write(*(GAP if count is GAP else {"cycles.value": {"/a": count}}
                      for count in [0, 10, 30, 60, GAP, 9000, 9040]))

    def rates(*options):
        return [number(rows(report)["a"][0])
                for report in top(archive, *options).stdout.split("\n\n")]

    assert rates() == [4]
    assert rates("-S", "+0", "-s", 9) == [1, 2, 3, 4]
    assert rates("-S", "+10", "-t", 20, "-s", 2) == [2.5, 4]
    assert top(archive, "-S", "+35", status=1).stderr.endswith(
        "nothing was logged at 2001-09-09 01:47:15; the nearest samples are at "
        "2001-09-09 01:47:10 and 2001-09-09 01:47:30\n")
    assert "logged at '@01:00'; the logging runs" in top(archive, "-S", "@01:00", status=1).stderr
    done = top(archive, "-T", "60")
    assert rows(done.stdout) == {"a": ["2.50"]}
    assert done.stdout.startswith("db1 from 2001-09-09 01:46:40 to 2001-09-09 01:47:40, over 40.0")
    assert "only 40 s of the 100 s from" in top(archive, "-S", "+0", "-t", "100").stderr
    assert top(archive, "-S", "@01:46:55").stdout.startswith(
        "db1 at 2001-09-09 01:47:00, over 10.00 s\n")


def test_a_cgroup_that_is_made_in_an_interval_has_a_rate_for_it(write):
    earlier = {"/old": 0}
    later = {"/old": 1e9, "/job": 3.2e9, "/admitted": 9e9, "/before": 9e9, "/again": 9e9}
    archive = write(
        {"cpu_clock.value": earlier, "status.cgroup.coverage": {"/again": 1}},
        {"cpu_clock.value": later, "status.cgroup.coverage": {"/again": 1},
         "status.cgroup.start_time": {"/job": START + 6, "/admitted": START - 1,
                                      "/again": START + 5}})
    assert list(rows(top(archive).stdout).items()) == [
        ("job", ["32.00"]), ("old", ["10.00"]), ("admitted", ["-"]), ("again", ["-"]),
        ("before", ["-"])]


def test_it_marks_rows_whose_coverage_fell_and_says_what_is_not_counted(write):
    def sample(count, paused, shed, **coverage):
        return {"cycles.value": {f"/{name}": count for name in coverage},
                "status.cgroup.coverage": {f"/{name}": share for name, share in coverage.items()},
                "status.cgroup.start_time": {"/new": START + 1} if "new" in coverage else {},
                "status.paused": paused, "status.attribution.shed": shed}

    archive = write(sample(0, 0, "", whole=1, fell=1, rose=0.5),
                    sample(10, 1, "", whole=1, fell=0.9, rose=0.6, new=0.5),
                    sample(20, 0, "cycles", whole=1), sample(30, 0, "", whole=1))
    done = top(archive, "-S", "+10")
    assert list(rows(done.stdout)) == ["fell (partial)", "new (partial)", "rose", "whole"]
    assert "paused" in done.stderr and "shed" not in done.stderr
    assert "max_overhead: cycles\n" in top(archive, "-S", "+20").stderr
    assert top(archive).stderr == ""


def test_processes_and_threads_come_from_an_archive(tmp_path):
    archive = write_archive(tmp_path / "archive", *busy_host(2))

    def ids(*options):
        return [row[1] for row in table(top(archive, *options, "cycles").stdout)]

    report = top(archive, "--processes").stdout
    assert report.splitlines()[1] == "6 processes by cycles, highest first"
    assert report.splitlines()[3].split()[2:] == ["pid", "tid", "user", "command", "cgroup"]
    assert table(report) == [
        ["700", "4.00", "200", "201", "1000", "GC", "db.service.scope"],
        ["500", "1.00", "100", "-", "70", "postgres", "db.service"],
        ["300", "2.00", "101", "-", "70", "postgres", "db.service/workers"],
        ["90.00", "900", "-", "-", "-", "cc1", "(sum)", "-"],
        ["40.00", "3.00", "200", "200", "1000", "java", "db.service.scope"],
        ["60.00", "5.00", "-", "-", "-", "rest,", "and", "idle", "-"]]
    for cgroup in "/system.slice/db.service", "/system.slice/db.service/", "db.service":
        assert ids("--cgroup", cgroup) == ["100", "101"]
    assert ids("--cgroup=/") == ["200", "100", "101", "200"]
    assert ids("--pid", 200) == ["201", "200"]
    assert ids("--threads") == ["200", "-", "200", "-"]
    assert "no process was counted" in top(archive, "--cgroup", "/db.service", status=1).stderr
    assert "threads = yes" in top(archive, "--pid", 100, status=1).stderr
    assert "--pid cannot be 'x'" in top(archive, "--pid", "x", status=2).stderr
    assert "--cgroup is empty" in top(archive, "--cgroup=", status=2).stderr
    assert "no metric by process is called" in top(archive, "--processes", "x", status=2).stderr


def test_an_archive_without_processes_says_what_to_log(write):
    archive = write({"cycles.value": {"/a": 5}})
    assert "perfevent/processes" in top(archive, "--processes", status=1).stderr


def test_commands_stay_text_and_keep_the_columns_in_line(tmp_path):
    commands = {"\033[2J\n": "?[2J?", "a\u202eb": "a???b", "漢字": "漢字", "e\u0301": "e\u0301"}
    names = {f"{pid:06} x": command for pid, command in enumerate(commands, 1)}
    archive = write_archive(tmp_path / "archive", {
        "status.process.command": names, "status.process.cgroup": dict.fromkeys(names, "/end"),
        "status.process.pid": {name: int(name[:6]) for name in names},
        "process.metric.rank": {name: -int(name[:6]) for name in names}})
    report = top(archive, "--processes").stdout
    assert [row[3] for row in table(report)] == list(commands.values())
    assert len({len(line.replace("漢字", "wide").replace("\u0301", ""))
                for line in report.splitlines()[4:]}) == 1


def test_one_sample_of_a_counter_cannot_be_ranked(write):
    done = top(write({"cycles.value": {"/a": 5}}), status=1)
    assert rows(done.stdout) == {"a": ["-"]}
    assert "no cgroup has a value" in done.stderr


def test_metrics_have_short_names_and_their_own_units(write):
    names = ["ipc.cycles.value", "ipc.instructions.value", "cache.instructions.value",
             "cache.llc_misses.value", "task_clock_u.value", "io.read_bytes.value",
             "ipc.cycles.dutycycle", "tlb.llc_misses.value"]
    archive = write(*({name: {"/a": count} for name in names} for count in [0, 5e9]))
    assert headings(top(archive).stdout)[:4] == [
        "cycles", "task_clock_u", "instructions", "cache.llc_misses"]
    report = top(archive, "Task-Clock-u", "read_bytes", "perfevent.cgroup.ipc.instructions.value",
                 "cycles.dutycycle").stdout
    assert report.splitlines()[3].split() == ["%CPU", "bytes/s", "/s", "cgroup"]
    assert rows(report) == {"a": ["50.00", "500.00M", "500.00M", "5.00G"]}
    assert top(archive, "llc_misses", status=2).stderr.endswith(
        "give one of cache.llc_misses, tlb.llc_misses\n")
    assert top(archive, "cycles", "ipc", status=2).stderr.endswith(
        "'ipc'; give one of cache.instructions, cache.llc_misses, read_bytes, cycles, "
        "instructions, task_clock_u, tlb.llc_misses, or see why not with `pcp perfevent status`\n")
    assert "-n cannot be '0'" in top(archive, "-n", 0, status=2).stderr


def test_a_name_that_a_share_and_its_counter_have_means_the_share(write):
    archive = write(*({"topdown.backend_bound.value": {"/a": count},
                       "ratio.topdown.backend_bound": {"/a": 0.4},
                       "metric.tma_retiring": {"/a": 25}} for count in [0, 70]))
    assert rows(top(archive, "backend_bound", "topdown.backend_bound", "retiring").stdout) == {
        "a": ["0.40", "7.00", "25.00"]}


def test_a_period_ranks_by_all_the_work_in_it(write):
    """The job is the busier while it runs, and has gone by the end. The service's IPC varies."""
    def sample(index):
        job = {"/job": 9000 * min(index - 1, 1)} if 1 <= index <= 3 else {}
        cycles = {"/service": [0, 10, 20, 30, 40, 50, 20000][index]} | job
        return {"ipc.cycles.value": cycles,
                "ipc.instructions.value": {"/service": 1000 * index} | job,
                "ratio.ipc.ipc": {"/service": 100 if index < 6 else 0.05},
                "metric.own": {"/service": index},
                "status.cgroup.start_time": dict.fromkeys(job, START + 5),
                "status.cgroup.end_time": dict.fromkeys(job if index > 1 else {}, START + 20)}

    archive = write(*map(sample, range(7)))
    found = json.loads(top(archive, "--json", "-t", 60, "cycles", "ipc", "own").stdout)
    assert (found["start"], found["end"], found["seconds"]) == (START, START + 60, 60)
    assert [(row["cgroup"], row["ended"], row["values"]) for row in found["rows"]] == [
        ("/service", False, pytest.approx({"cycles": 20000 / 60, "ipc": 0.3, "own": 3.5})),
        ("/job", True, {"cycles": 150, "ipc": 1, "own": None})]
    assert found["notes"] == ["own is the mean of its samples, as the counters cannot give it"]
    assert found["columns"][0] == {
        "name": "cycles", "metric": "perfevent.cgroup.ipc.cycles.value", "unit": "/s"}


def test_a_period_of_processes_keeps_what_is_known_of_those_that_have_gone(tmp_path):
    samples = busy_host(4)
    for values in samples[-1].values():
        values.pop("000100 postgres", None)
    archive = write_archive(tmp_path / "archive", *samples)
    assert table(top(archive, "--cgroup", "db.service", "-T", 30, "cycles").stdout) == [
        ["600", "101", "70", "postgres", "db.service/workers"],
        ["500", "100", "70", "postgres", "db.service"]]


def test_cgroups_have_short_and_distinct_names(write):
    pod = "/kubepods.slice/kubepods-pod0a1b2c3d_1111_2222_3333_444455556666.slice"
    twins = [f"/docker/{'ab' * 31}{n:02}" for n in range(2)]
    names = {
        "/": "/",
        "/system.slice/sshd.service": "sshd.service",
        "/system.slice/udev.service/udev": "udev.service/udev",
        "/system.slice/dbus.service": "system.slice/dbus.service",
        "/user.slice/user@1000.service/dbus.service": "user@1000.service/dbus.service",
        r"/machine.slice/machine-qemu\x2d1\x2dweb.scope": "vm web",
        f"/system.slice/docker-{'12' * 32}.scope": "121212121212",
        pod: "pod0a1b2c3d",
        f"{pod}/cri-containerd-{'ef' * 32}.scope": "pod0a1b2c3d/efefefefefef",
        "/system.slice/slurmstepd.scope/job_42/step_0": "job_42/step_0",
        "/x": "/x",
        "/y/x": "y/x",
    } | dict(zip(twins, twins))
    paths = [*names, "/same\1", "/same\2"]
    archive = write({"metric.rank": {path: -place for place, path in enumerate(paths)}})
    *shown, one, other = rows(top(archive).stdout)
    assert shown == list(names.values())
    assert one != other and one.startswith("/same?")
    assert list(rows(top(archive, "-w").stdout))[:-2] == list(names)


def test_a_removed_metric_is_no_column_for_another_host(tree, new_stack):
    tree.make("a")
    stack = new_stack(tree.config(events="ipc"))
    stack.config_file.with_name("bundles").mkdir()
    stack.config_file.with_name("bundles").joinpath("ipc.conf").write_text(
        "[bundle]\nabout = x\n[outputs]\ncycles = count x\n[ratios]\nipc = cycles / cycles\n"
        "[variant any]\ncycles = page-faults\n")
    stack.start()

    def columns():
        return headings(stack.run("pcp-perfevent", "top", "-h", f"127.0.0.1:{stack.port}",
                                  "-t", "0.01").stdout)

    assert columns() == ["cycles", "ipc"]
    stack.reload(tree.config(events="cs"))
    assert columns() == ["cs"]
