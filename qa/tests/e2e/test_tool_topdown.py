# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent topdown, live and from pmlogger's archives.

Archives are written here only for what pmlogger and the agent cannot be made to give: exact times,
gaps, and hostile text.
"""

import json
import re
import shlex

import pytest

from e2e.scripted import steady_stack
from e2e.topdown import (KINDS, MARK, SLOTS, Node, objects, prose, refusal, rows, shares, topdown,
                         write_tree)
from harness.cgroups import why_no_bpf
from harness.jobs import NO_SHEDDING
from harness.logger import Logger
from harness.programs import BUILD, run, stop
from harness.summary import summary
from oracle.tables import CPUS, PERF, complete, needs_tables, perf_environment


@pytest.fixture
def write(tmp_path):
    return lambda *contents, name="archive": write_tree(tmp_path / name, *contents)


OTHER = [Node("ipc", None, None, 1.5, 1, units=None)]
ONE = [Node("a", 1, None, 10, 11.5, help="A\n\nIts threshold is a > 11.5")]
EVERY_10_SECONDS = [(second, KINDS) for second in range(0, 50, 10)]


@pytest.fixture
def agent(new_stack):
    """Starts the agent on a described machine, and has pmlogger record it for a moment."""
    def start_agent(machine, config, rates, logged=("metric", "ratio", "formula", "status")):
        stack = steady_stack(new_stack, config, complete(machine), rates).start()
        stack.archive = record(stack, logged)
        return stack
    return start_agent


def record(stack, subtrees):
    logger = Logger(stack, ["perfevent.active", *(f"perfevent.{name}" for name in subtrees)],
                    name="_".join(subtrees).replace(".", "_"))
    logger.wait_for("perfevent.active", 4)
    logger.stop()
    return logger.archive


def live(stack, *options, status=0):
    done = stack.run("pcp-perfevent", "topdown", "-t", "0.05", *options, check=False)
    assert done.returncode == status, done.stderr
    return done


def both(stack, *options):
    """The live report, whose trees must be those of the archive."""
    def trees(done):
        assert done.stderr == ""
        return re.findall(r"^Host:.*|^ *\w+  +(?:[-\d]|no value).*", done.stdout, re.MULTILINE)
    done = live(stack, *options)
    assert trees(done) == trees(topdown(stack.archive, *options))
    return done.stdout


@needs_tables
def test_the_tree_is_ordered_marked_and_explained(agent):
    stack = agent(
        "sapphire-rapids", "[bundles]\ntopdown\n[metrics]\nTopdownL1 TopdownL2 tma_l2_bound "
        "tma_store_bound tma_other_nukes tma_info_thread_ipc\n",
        SLOTS | {"cpu_clk_unhalted.thread": 100, "memory_activity.stalls_l1d_miss": 6,
                 "exe_activity.bound_on_stores": 30})
    report = both(stack)
    assert re.match(r"Host: .*, all CPUs\nTime: .*\nInterval: [\d.]+ s, least duty cycle 100%\n",
                    report)
    assert report.split("\n\n")[1] == """\
tma_frontend_bound           30.0%  <== over threshold
  tma_fetch_bandwidth        22.0%  <== over threshold
  tma_fetch_latency           8.0%
tma_bad_speculation           5.0%
  tma_branch_mispredicts      5.0%
  tma_machine_clears          0.0%
    tma_other_nukes       no value
tma_backend_bound            45.0%  <== over threshold
  tma_core_bound              5.0%
  tma_memory_bound           40.0%  <== over threshold
    tma_l2_bound              6.0%  <== over threshold
    tma_store_bound          30.0%  <== over threshold
tma_retiring                 20.0%
  tma_heavy_operations        2.0%
  tma_light_operations       18.0%"""
    description = stack.client.help("perfevent.metric.tma_store_bound", long=True).splitlines()[1]
    for text in report, topdown(stack.archive).stdout:
        assert prose(text).endswith(
            "Bottleneck: tma_backend_bound (45.0%) > tma_memory_bound (40.0%) > tma_store_bound "
            f"(30.0%) {prose(description)} To find the code: "
            "perf record -g -e mem_inst_retired.all_stores:P -a -- sleep 10")
    shallow = both(stack, "-l", "2", "-C", "3")
    assert "tma_store_bound " not in shallow and "> tma_memory_bound (40.0%)\n" in shallow
    assert shallow.endswith(" -e topdown.backend_bound_slots -C 3 -- sleep 10\n")


@needs_tables
def test_the_bundle_serves_where_the_metrics_lack_level_1(agent):
    stack = agent("sapphire-rapids", "[bundles]\ntopdown\n[metrics]\ntma_store_bound\n",
                  SLOTS | {"cpu_clk_unhalted.thread": 100, "exe_activity.bound_on_stores": 1})
    assert rows(both(stack))[6:13] == [
        f"backend_bound 45.0% {MARK}", "  core_bound 5.0%", f"  memory_bound 40.0% {MARK}",
        "    tma_store_bound 1.0%", "retiring 20.0%", "  heavy_operations 2.0%",
        "  light_operations 18.0%"]


@needs_tables
def test_the_bundle_alone_and_an_archive_of_its_values_alone(agent):
    stack = agent("sapphire-rapids", "[bundles]\ntopdown\n", SLOTS, logged=["ratio"])
    verdict = "Bottleneck: backend_bound (45.0%) > memory_bound (40.0%)\n"
    assert verdict in live(stack).stdout
    report = topdown(stack.archive).stdout
    assert "Interval: unknown, least duty cycle unknown" in report
    assert rows(report)[:2] == [f"frontend_bound 30.0% {MARK}", f"  fetch_bandwidth 22.0% {MARK}"]
    assert verdict in report


@needs_tables
def test_a_cpu_is_shown_with_its_core_where_nodes_are_by_core(agent):
    stack = agent("skylake-sp", "[metrics]\ntma_frontend_bound tma_fetch_latency tma_lcp\n",
                  {"cpu_clk_unhalted.thread_any": 100, "cpu_clk_unhalted.thread": 100,
                   "idq_uops_not_delivered.core": 60, "decode.lcp": 7,
                   "idq_uops_not_delivered.cycles_0_uops_deliv.core": 10})
    for socket in live(stack, "-C", "socket1"), topdown(stack.archive, "-C", "socket1"):
        assert rows(socket.stdout)[0] == f"tma_frontend_bound 30.0% {MARK}"
    assert rows(live(stack, "-C", "1-2").stdout)[1:3] == [
        f"  tma_fetch_latency 20.0% {MARK} (all of their cores)", f"    tma_lcp 7.0% {MARK}"]
    levels = [f"tma_frontend_bound 30.0% {MARK}", f"  tma_fetch_latency 20.0% {MARK}"]
    assert rows(live(stack, "-C", "6").stdout)[:3] == [
        *(f"{row} (all of socket1/core1)" for row in levels), f"    tma_lcp 7.0% {MARK}"]
    assert rows(both(stack, "-C", "socket1/core1"))[:3] == [
        *levels, "    tma_lcp no value (not counted at this scope)"]
    cure = "give -C one of socket0/core0, socket0/core1, socket1/core0, socket1/core1\n"
    for done in (topdown(stack.archive, "-C", "6"),
                 live(stack, "-C", "6", "-h", f"127.0.0.1:{stack.port}")):
        assert "does not say where cpu6 is" in done.stderr and done.stderr.endswith(cure)
        assert "    tma_lcp 7.0%" in rows(done.stdout)
    assert refusal(stack.archive, "-C", "6", "-l", "1").endswith(cure)


@needs_tables
def test_each_core_type_has_its_own_tree_and_descriptions(agent):
    stack = agent(
        "alder-lake", "[metrics]\ntma_backend_bound tma_memory_bound tma_resource_bound\n"
        "own = cs / cs / 50\nown.group = TopdownL1\n",
        {f"cpu_core/{name}/": rate for name, rate in SLOTS.items()} | {
            "cpu_atom/cpu_clk_unhalted.core/": 100, "cpu_atom/topdown_be_bound.all/": 60, "cs": 1})
    trees = {re.search(r"all CPUs of (\w+)", tree)[1]: tree
             for tree in re.split(r"\n(?=Host:)", both(stack))}
    assert rows(trees["cpu_core"])[:4] == [
        f"tma_backend_bound 45.0% {MARK}", f"  tma_memory_bound 40.0% {MARK}",
        "own 2.0% (all core types)", "Not counted here: tma_resource_bound"]
    assert rows(trees["cpu_atom"])[:4] == [
        f"tma_backend_bound 12.0% {MARK}", "  tma_resource_bound 12.0%",
        "own 2.0% (all core types)", "Not counted here: tma_memory_bound"]
    assert "Not counted here: tma_memory_bound" in both(stack, "-C", "5")
    assert rows(both(stack, "-C", "cpu_atom"))[:4] == rows(trees["cpu_atom"])[:4]
    assert [(tree["title"], tree["cpus"], tree["path"], tree["record"]) for tree in json.loads(
        live(stack, "-C", "3-5", "--json").stdout)["trees"]] == [
        ("CPUs 3-5, cpu_core", "3", ["tma_backend_bound", "tma_memory_bound"],
         "perf record -g -e cpu_core/topdown.backend_bound_slots/ -C 3 -- sleep 10"),
        ("CPUs 3-5, cpu_atom", "4-5", ["tma_backend_bound"],
         "perf record -g -e cpu_atom/cycles/ -C 4-5 -- sleep 10")]
    core, atom = "This category represents", "Counts the total number of issue slots"
    assert re.findall(f"{core}|{atom}", "".join(
        live(stack, "-l", "1", *options).stdout for options in [["-C", "0"], ["-C", "5"]])) == [
            core, atom]
    for tree in re.split(r"\n(?=Host:)", both(stack, "-l", "1")):
        assert (core if "of cpu_core" in tree else atom) in tree


@needs_tables
@pytest.mark.parametrize("machine, groups, rates, tree", [
    ("zen4", "PipelineL1 backend_bound_group",
     {"ls_not_halted_cyc": 100, "de_no_dispatch_per_slot.backend_stalls": 300, "ex_ret_ops": 120,
      "de_src_op_disp.all": 150, "ex_no_retire.not_complete": 10,
      "ex_no_retire.load_not_complete": 8},
     ["frontend_bound 0.0%", "bad_speculation 5.0%", "backend_bound 50.0%",
      "  backend_bound_cpu 10.0%", "  backend_bound_memory 40.0%", "retiring 20.0%"]),
    ("neoverse-v2", "TopdownL1",
     {"cpu_cycles": 100, "stall_slot": 400, "stall_slot_backend": 320, "stall_slot_frontend": 80,
      "op_spec": 10, "op_retired": 6},
     ["frontend_bound 10.0%", "bad_speculation 20.0%", "backend_bound 40.0%", "retiring 30.0%"]),
], ids=["zen4", "neoverse-v2"])
def test_without_thresholds_the_largest_shares_lead(agent, machine, groups, rates, tree):
    report = both(agent(machine, f"[metrics]\n{groups}\n", rates))
    assert rows(report)[:len(tree)] == tree
    name, share = tree[-2].split()
    assert re.search(rf"The largest loss: (backend_bound \S+ > )?{name} \({share}\) \w",
                     prose(report))


# CPU n counts n + 1 in a microsecond.
OWN = """[metrics]
top = cs / duration_time / 1e8
top.group = TopdownL1
top.threshold = top > 0.5
flat = 0 - cs / cs / 1e6
flat.group = TopdownL2
lost = cs / cs * 0.03
lost.group = TopdownL2;gone_group
lost.unit = 100%slots
below = cs / cs * 4.25
below.group = TopdownL3;lost_group
below.unit = 1MB
loop = cs / cs / 20
loop.group = TopdownL3;loop_group
"""


def test_one_cpu_of_a_tree_of_ones_own_with_nodes_that_lack_a_parent(agent):
    stack = agent("sapphire-rapids", OWN, {"cs": 1})
    for cpu in "6", "cpu6":
        report = both(stack, "-C", cpu)
        assert re.match(r"Host: .*, cpu6\n", report)
        assert rows(report) == [
            "top 7.0%", "Level 2:", "flat 0.0%", "Level 2, under gone:", "lost 3.0%",
            "  below 4.25 MB", "Level 3, under loop:", "loop 5.0%",
            "No node is over its threshold."]
    assert rows(both(stack))[0] == "top 36.0%"
    assert "has no cpu8; give -C one of cpu0, cpu1, " in live(stack, "-C", "8", status=1).stderr


@needs_tables
def test_a_cgroup_a_socket_and_some_cpus_of_a_real_agent(tree, agent, tmp_path):
    tree.make("it's a $(b)")
    path = tree.instance("it's a $(b)")
    stack = agent("sapphire-rapids",
                  "[agent]\nper = node\ncgroup_method = events\n[bundles]\ntopdown\n"
                  f"[cgroups]\nmatch = {tree.instance('*')}\nmetrics = TopdownL1\n", SLOTS,
                  logged=["ratio", "bundle", "formula", "cgroup", "by"])
    for options in ["--cgroup", path], ["--cgroup", "it's a $(b)/", "-T", "0.2"]:
        for done in stack.run("pcp-perfevent", "topdown", "--json", *options), topdown(
                stack.archive, "--json", *options):
            [found] = json.loads(done.stdout)["trees"]
            assert shares(found)["tma_backend_bound"] == pytest.approx(45, abs=0.5)
            assert shlex.split(found["record"])[-6:] == ["-a", "-G", path, "--", "sleep", "10"]
    run(["sh", "-c", found["record"].replace("perf record", f"{PERF} record --dry-run")],
        perf_environment(complete("sapphire-rapids"), CPUS["sapphire-rapids"], tmp_path))
    assert "counts no cgroup 'other'" in live(stack, "--cgroup", "other", status=1).stderr
    assert "no topdown tree by process; add `events" in refusal(stack.archive, "--pid", "1")

    for cpus in "0-2", "node0":
        assert "> memory_bound (40.0%)\n" in both(stack, "-C", cpus)
    assert live(stack, "-C", "socket1").stdout.endswith(" -C 4-7 -- sleep 10\n")
    assert "it is not known which CPUs that is" in refusal(stack.archive, "-C", "socket1")
    assert "this machine has no socket2" in live(stack, "-C", "socket2", status=1).stderr
    assert len(objects(live(stack, "-T", "0.15", "--json").stdout)) == 3


@pytest.mark.skipif(bool(why_no_bpf()), reason="counting by process needs BPF")
def test_root_gets_any_processs_tree_from_what_the_cgroups_count(tree, start):
    stack = start(tree.config(
        extra="metrics = half\n[metrics]\nhalf = cpu\\-clock / cpu\\-clock / 2\n"
              f"half.group = TopdownL1\n[agent]\n{NO_SHEDDING}"))
    # A young process called sh would be summed with other tests' short shells.
    (stack.root / "spinner").symlink_to("/bin/sh")
    busy = stack.spawn([stack.root / "spinner", "-c", "while :; do :; done"])
    for period in "-t", "-T":
        report = stack.run("pcp-perfevent", "topdown", "--pid", busy.pid, period, "0.3").stdout
        assert f", process {busy.pid} spinner\n" in report and rows(report)[0] == "half 50.0%"
        assert report.endswith(f" -e cycles -p {busy.pid} -- sleep 10\n")
    stop(busy)


def test_it_says_why_there_is_no_tree(agent):
    stack = agent("sapphire-rapids", OWN.replace("TopdownL1", "Other"), {"cs": 1}, ["metric.total"])
    assert "no node down to level 1" in live(stack, "-l", "1", status=1).stderr
    assert "only totals; leave out -C" in refusal(stack.archive, "-C", "0")
    assert "no totals; pick a CPU with -C" in refusal(record(stack, ["metric.flat"]))
    assert "no topdown tree; have pmlogger log perfevent.metric" in refusal(
        record(stack, ["metric.total.top"]))
    paused = stack.run("perfalloc", "pcp-perfevent", "topdown", "-t", "0.05", check=False)
    assert paused.returncode == 1 and "as perfalloc had paused the agent" in paused.stderr
    stack.reload("[dynamic]\ncs\n")
    assert "serves no topdown tree; add topdown under" in live(stack, status=1).stderr


@pytest.mark.parametrize("options, values", [
    ("", [14]), ("-s 2", [13, 14]), ("-s 9", [10, 11, 12, 13, 14]), ("-s 9 -t 20", [11.5, 13.5]),
    ("-S 0", [10]), ("-S +11", [12]), ("-S @01:47:00", [12]), ("-S -15sec -s 9", [13, 14]),
    ("-S 5 -t 20 -s 2", [12, 13.5]), ("-S 5 -t 1 -s 3", [11, 12, 13]), ("-t 30", [13]),
    ("-T 30", [12]), ("-S 10 -T @01:47:10", [12.5]), ("-T 40 -t 10", [11, 12, 13, 14]),
])
def test_which_samples_are_shown(write, options, values):
    done = topdown(write(ONE, EVERY_10_SECONDS), *options.split())
    assert done.stderr == ""
    assert re.findall(r"^a +([\d.]+)%(.*)", done.stdout, re.MULTILINE) == [
        (f"{value:.1f}", f"  {MARK}" if value > ONE[0].threshold else "") for value in values]


@pytest.mark.parametrize("period", [0.05, 60])
@pytest.mark.parametrize("kinds", [KINDS, KINDS[::-1]])
def test_a_sample_has_its_own_records_and_no_others(write, period, kinds):
    logged = [kinds, ["value"], kinds, ["value"]]
    archive = write([Node("a", 1, None, 10, 11.5)],
                    [(sample * period, each) for sample, each in enumerate(logged)])
    reports = topdown(archive, "-s", "4").stdout.split("Host:")[1:]
    assert [(MARK in report, "no thresholds" in report, "unknown" in report)
            for report in reports] == [(False, False, False), (False, True, True),
                                       (True, False, False), (False, True, True)]


def test_a_time_that_no_sample_covers(write):
    archive = write(ONE, [(0, KINDS), (3600, KINDS)])
    absence = ("nothing was logged at 2001-09-09 01:56:40; the nearest samples are at "
               "2001-09-09 01:46:40 and 2001-09-09 02:46:40")
    assert absence in refusal(archive, "-S", "10min")
    assert absence in refusal(archive, "-S", "10min", "-T", "10min")
    done = topdown(archive, "-S", "10min", "-s", "2")
    assert absence in done.stderr and "Time:     2001-09-09 02:46:40" in done.stdout
    for time in "2hour", "-2hour", "@00:10", "@01:00", "@Sep 8 12:00", "@1999-01-01", "@2002-01-01":
        for period in [], ["-T", "10min"], ["-t", "10min"]:
            assert refusal(archive, "-S", time, *period).endswith(
                f"nothing was logged at '{time}'; the logging runs from 2001-09-09 01:46:40 to "
                "2001-09-09 02:46:40\n")


def test_a_period_that_begins_before_the_archive_ends_when_it_should(write):
    archive = write(ONE, EVERY_10_SECONDS)
    done = topdown(archive, "-S", "@01:46", "-T", "1min")
    assert "Time:     2001-09-09 01:46:40 to 2001-09-09 01:47:00\n" in done.stdout
    assert "only 20 s of the 60 s from 2001-09-09 01:46:00 were measured" in done.stderr
    assert summary(archive, "-S", "@01:46", "-T", "1min")["metric.total.a", None]["seconds"] == 20


def test_a_directory_of_archives(write, monkeypatch, tmp_path_factory):
    # libpcp leaks its name table when it goes from one archive to the next.
    (leaks := tmp_path_factory.mktemp("lsan") / "leaks").write_text("leak:__pmFixPMNSHashTab\n")
    monkeypatch.setenv("LSAN_OPTIONS", f"suppressions={leaks}:print_suppressions=0")
    write(OTHER, name="first")
    write(OTHER + ONE, [(100, KINDS), (110, KINDS)], name="second")
    directory = write(OTHER, [(200, KINDS)], name="third").parent
    assert rows(topdown(directory, "-S", "95").stdout)[0] == "a 10.0%"
    assert rows(topdown(directory).stdout)[0] == "a 11.0%"


def test_an_archive_that_a_crash_cut_short(write):
    archive = write(ONE, EVERY_10_SECONDS)
    volume = archive.with_suffix(".0")
    volume.write_bytes(volume.read_bytes()[:-10])
    assert rows(topdown(archive).stdout)[0] == f"a 14.0% {MARK}"


def test_pcp_passes_its_options_on(write):
    report = run(["pcp", "-z", "-a", write(ONE, EVERY_10_SECONDS), "-S", "@20:46:50", "-s", "2",
                  "-t", "20", BUILD / "pcp-perfevent", "topdown"]).stdout
    assert re.findall(r"Time: +(.*)", report) == ["2001-09-08 20:46:50 to 2001-09-08 20:47:10",
                                                  "2001-09-08 20:47:20"]


def test_the_commands_options_replace_those_of_pcp(write, tmp_path):
    report = run(["pcp", "-a", write(ONE, EVERY_10_SECONDS), "-s", "3", BUILD / "pcp-perfevent",
                  "topdown", "-a", tmp_path / "archive", "-z", "-S", "@20:46:50", "-s", "1"]).stdout
    assert re.findall(r"Time: +(.*)", report) == ["2001-09-08 20:46:50"]


def test_control_characters_do_not_reach_the_terminal(write):
    archive = write([Node("a", 2, "p\x9b", {"x\x1b[2J": 5}, units="u\x7f", help="Bell\x07\x1b[0m")])
    report = topdown(archive).stdout
    assert report.replace("\n", "").isprintable()
    assert all(text in report for text in ["of x?[2J", "under p??:", "5 u?", "Bell??[0m"])


def test_a_tree_without_instances_has_no_cpu(write):
    assert "only for the machine; leave out -C" in refusal(
        write([Node("a", 1, None, 10, prefix="metric")]), "-C", "0")


def test_wrong_options(write, tmp_path):
    archive = write(ONE)
    for option, value in [("-l", "0"), ("-s", "0"), ("-t", "0"), ("-S", "@never")]:
        assert f"'{value}'" in refusal(archive, option, value, status=2)
    assert "soon" in refusal(archive, "-t", "soon", status=2)
    for options in ["--drill"], ["--cgroup", "/a", "--pid", "1"], ["-C", "0", "--pid", "1"]:
        assert refusal(archive, *options, status=2).count("\n") == 1
    assert "'3-1' is not a list" in refusal(archive, "-C", "3-1", status=2)
    assert "two sources" in refusal(archive, "-h", f"unix:{tmp_path}/socket", status=2)
    assert "cannot read the archive" in refusal(tmp_path / "missing")
