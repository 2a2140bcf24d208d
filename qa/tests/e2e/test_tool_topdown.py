# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent topdown, over archives that are written here and against the agent."""

import os
import re
from dataclasses import dataclass, replace

import cpmapi
import pytest
from pcp import pmi

from harness.programs import BUILD, run

START = 1_000_000_000     # 2001-09-09 01:46:40 UTC
MARK = "<== over threshold"
KINDS = ["value", "threshold", "dutycycle", "interval"]


@dataclass
class Node:
    name: str
    level: int | None
    parent: str | None
    # By instance if a dict. None is no value. Each later sample is 1 higher.
    value: float | dict[str, float | None] | None
    threshold: float | None = None
    units: str | None = "%"
    help: str = ""
    dutycycle: float = 1
    prefix: str = "metric.total"

    def metric(self, kind):
        return f"perfevent.{'' if kind == 'value' else f'formula.{kind}.'}{self.prefix}.{self.name}"

    def values(self):
        return self.value if isinstance(self.value, dict) else {"": self.value}

    def facts(self, kind, sample):
        if kind == "interval":
            return {"": 10}
        return {instance: {"value": value + sample, "dutycycle": self.dutycycle,
                           "threshold": int(value + sample > (self.threshold or 0))}[kind]
                for instance, value in self.values().items() if value is not None}


def declare(log, nodes, kinds):
    indoms = {("",): cpmapi.PM_INDOM_NULL}
    for item, node in enumerate(nodes):
        instances = tuple(node.values())
        if instances not in indoms:
            indoms[instances] = log.pmiInDom(127, len(indoms))
            for number, instance in enumerate(instances):
                log.pmiAddInstance(indoms[instances], instance, number)
        for kind in kinds:
            if kind != "threshold" or node.threshold is not None:
                log.pmiAddMetric(
                    node.metric(kind), log.pmiID(127, KINDS.index(kind), item),
                    cpmapi.PM_TYPE_U32 if kind == "threshold" else cpmapi.PM_TYPE_DOUBLE,
                    cpmapi.PM_INDOM_NULL if kind == "interval" else indoms[instances],
                    cpmapi.PM_SEM_INSTANT, log.pmiUnits(0, 0, 0, 0, 0, 0))
        pmid = log.pmiID(127, 0, item)
        for label in "level", "parent", "units":
            if (content := getattr(node, label)) is not None:
                log.pmiPutLabel(cpmapi.PM_LABEL_ITEM, pmid, 0, label, str(content))
        if node.help:
            log.pmiPutText(cpmapi.PM_TEXT_PMID, cpmapi.PM_TEXT_HELP, pmid, node.help)


@pytest.fixture
def write(tmp_path):
    """Writes an archive. Each sampling is its second, and the kinds that get a record each."""
    def write_archive(nodes, samplings=((0, KINDS),), name="archive"):
        log = pmi.pmiLogImport(str(tmp_path / name))
        log.pmiSetHostname("db1")
        log.pmiSetTimezone("EST+5")
        declare(log, nodes, {kind for _, kinds in samplings for kind in kinds})
        for sample, (second, kinds) in enumerate(samplings):
            for record, kind in enumerate(kinds):
                facts = [(node.metric(kind), instance, str(fact)) for node in nodes
                         if kind != "threshold" or node.threshold is not None
                         for instance, fact in node.facts(kind, sample).items()]
                for fact in facts:
                    log.pmiPutValue(*fact)
                if facts:
                    log.pmiWrite(*divmod(round((START + second) * 1e6) + 3000 * record, 10**6))
        log.pmiEnd()
        return tmp_path / name
    return write_archive


def topdown(archive, *options, status=0):
    done = run([BUILD / "pcp-perfevent", "topdown", "-a", archive, *options],
               env=os.environ | {"TZ": "UTC"}, check=False)
    assert done.returncode == status, done.stderr
    return done


def refusal(archive, *options, status=1):
    done = topdown(archive, *options, status=status)
    assert done.stdout == ""
    return done.stderr


def rows(report):
    """The lines below the first heading, with the padding after each name taken out."""
    return [re.sub(r"(?<=\S)  +", " ", line) for line in report.splitlines()[4:] if line]


def prose(report):
    return " ".join(report.split())


DRAM = ("Loads that wait for memory\nLoads that wait for memory. Better caching can improve the "
        "latency, and so can placing a thread near its memory.\n\nFormula: a / b")
INTEL = [
    Node("tma_retiring", 1, None, 20, 70),
    Node("tma_l10_bound", 3, "tma_memory_bound", None, 5),
    Node("tma_l2_bound", 3, "tma_memory_bound", 6, 5),
    Node("tma_dram_bound", 3, "tma_memory_bound", 30.04, 10, help=DRAM, dutycycle=0.25),
    Node("tma_memory_bound", 2, "tma_backend_bound", 45, 20, help="Waits\nFor loads.\n\nUnit: %"),
    Node("tma_core_bound", 2, "tma_backend_bound", 0, 10),
    Node("tma_backend_bound", 1, None, 45, 20),
    Node("tma_bad_speculation", 1, None, 5, 15),
    Node("tma_frontend_bound", 1, None, 30, 15),
    Node("tma_info_thread_ipc", None, None, 1.5, 1, units=None),
]
BUNDLE = [Node(name, level, parent, value, units=None, prefix="ratio.topdown.total")
          for name, level, parent, value in [
              ("retiring", 1, None, 0.4), ("light_operations", 2, "retiring", 0.39),
              ("backend_bound", 1, None, 0.6), ("core_bound", 2, "backend_bound", 0.25),
              ("memory_bound", 2, "backend_bound", 0.35)]]
ONE = [Node("a", 1, None, 10, 11.5)]
EVERY_10_SECONDS = [(second, KINDS) for second in range(0, 50, 10)]


def test_the_tree_is_ordered_marked_and_explained(write):
    done = topdown(write(INTEL + BUNDLE))
    assert done.stderr == ""
    assert done.stdout == """\
Host:     db1, all CPUs
Time:     2001-09-09 01:46:40
Interval: 10.00 s, least duty cycle 25%

tma_frontend_bound      30.0%  <== over threshold
tma_bad_speculation      5.0%
tma_backend_bound       45.0%  <== over threshold
  tma_core_bound         0.0%
  tma_memory_bound      45.0%  <== over threshold
    tma_dram_bound      30.0%  <== over threshold
    tma_l2_bound         6.0%  <== over threshold
    tma_l10_bound    no value
tma_retiring            20.0%

The deepest node over its threshold is tma_dram_bound (30.0%):
  Loads that wait for memory. Better caching can improve the latency, and so
  can placing a thread near its memory.
"""


def test_a_level_limits_the_tree_and_the_explanation(write):
    report = topdown(write(INTEL), "-l", "2").stdout
    assert "dram" not in report and "least duty cycle 100%" in report
    assert prose(report).endswith("is tma_memory_bound (45.0%): Waits. For loads.")


def test_nothing_is_explained_if_no_threshold_is_crossed(write):
    assert rows(topdown(write(ONE)).stdout) == ["a 10.0%", "No node is over its threshold."]


def test_the_bundle_serves_without_a_tree_of_metrics(write):
    report = topdown(write(INTEL[-1:] + BUNDLE, [(0, ["value"])])).stdout
    assert "Interval: unknown, least duty cycle unknown" in report
    assert rows(report)[:5] == ["backend_bound 60.0%", "  core_bound 25.0%", "  memory_bound 35.0%",
                                "retiring 40.0%", "  light_operations 39.0%"]
    assert prose(report).endswith("No thresholds were logged with this sample. "
                                  "The path of the largest shares ends at memory_bound (35.0%).")


def test_nodes_without_a_parent_stand_apart(write):
    archive = write([Node("top", 1, None, 1, units="percent of slots"),
                     Node("flat", 2, None, 2, units="%slots"), Node("lost", 2, "gone", 3),
                     Node("below", 3, "lost", 4.25, units="MB"), Node("loop", 3, "loop", 5)])
    assert rows(topdown(archive).stdout)[:8] == [
        "top 1.0%", "Level 2:", "flat 2.0%", "Level 2, under gone:", "lost 3.0%",
        "  below 4.25 MB", "Level 3, under loop:", "loop 5.0%"]


def test_each_core_type_has_its_own_tree(write):
    report = topdown(write([
        Node("backend_bound", 1, None, {"cpu_core": 50, "cpu_atom": 8}, 10),
        Node("memory_bound", 2, "backend_bound", {"cpu_core": 40}, 10),
        Node("resource_bound", 2, "backend_bound", {"cpu_atom": 7}, 10),
        Node("own", 1, None, 3)])).stdout
    core, atom = re.split(r"\n(?=Host:)", report)
    assert "all CPUs of cpu_core" in core and "all CPUs of cpu_atom" in atom
    assert rows(core)[:-1] == [f"backend_bound 50.0% {MARK}", f"  memory_bound 40.0% {MARK}",
                               "own 3.0% (all core types)"]
    assert rows(atom)[:-1] == ["backend_bound 8.0%", "  resource_bound 7.0%",
                               "own 3.0% (all core types)"]


def test_one_cpu(write):
    cpus = {"cpu0": 5, "cpu1": None, "cpu10": 30}
    archive = write([Node("a", 1, None, cpus, 20, prefix="metric"),
                     Node("b", 2, "a", {"cpu0": 2}, prefix="metric")])
    report = topdown(archive, "-C", "10").stdout
    assert report.startswith("Host:     db1, cpu10\n")
    assert rows(report)[:-1] == [f"a 30.0% {MARK}"]
    assert rows(topdown(archive, "-C", "cpu0").stdout)[:-1] == ["a 5.0%", "  b 2.0%"]
    assert "no values at 2001-09-09 01:46:40" in refusal(archive, "-C", "1")
    assert "has no cpu2; give -C one of cpu0, cpu1, cpu10" in refusal(archive, "-C", "2")
    assert "no totals; pick a CPU with -C" in refusal(archive)


def test_instances_that_are_cores(write):
    cores = Node("a", 1, None, {"socket0/core0": 5, "socket0/core1": 6}, prefix="metric")
    assert "not counted by CPU, and has no cpu1; give -C one of socket0/core0, socket0/core1" in (
        refusal(write([cores]), "-C", "1"))
    mixed = write([cores, Node("b", 2, "a", {"cpu0": 2}, prefix="metric")], name="mixed")
    assert rows(topdown(mixed, "-C", "socket0/core1").stdout)[:2] == [
        "a 6.0%", "  b no value (not counted at this scope)"]


@pytest.mark.parametrize("options, values", [
    ("", [14]), ("-s 2", [13, 14]), ("-s 9", [10, 11, 12, 13, 14]), ("-s 9 -t 20", [10, 12, 14]),
    ("-S 0", [10]), ("-S +11", [12]), ("-S @01:47:00", [12]), ("-S -15sec -s 9", [13, 14]),
    ("-S 5 -t 20 -s 2", [11, 13]), ("-S 5 -t 1 -s 3", [11, 12, 13]),
])
def test_which_samples_are_shown(write, options, values):
    done = topdown(write(ONE, EVERY_10_SECONDS), *options.split())
    assert done.stderr == ""
    assert re.findall(r"^a +(\d+)\.0%(.*)", done.stdout, re.MULTILINE) == [
        (str(value), f"  {MARK}" if value > ONE[0].threshold else "") for value in values]


@pytest.mark.parametrize("period", [0.05, 60])
@pytest.mark.parametrize("kinds", [KINDS, KINDS[::-1]])
def test_a_sample_has_its_own_records_and_no_others(write, period, kinds):
    logged = [kinds, ["value"], kinds, ["value"]]
    archive = write(ONE, [(sample * period, each) for sample, each in enumerate(logged)])
    reports = topdown(archive, "-s", "4").stdout.split("Host:")[1:]
    assert [(MARK in report, "No thresholds" in report, "unknown" in report)
            for report in reports] == [(False, False, False), (False, True, True),
                                       (True, False, False), (False, True, True)]


def test_a_time_that_no_sample_covers(write):
    archive = write(ONE, [(0, KINDS), (3600, KINDS)])
    done = topdown(archive, "-S", "10min")
    assert "no sample covers 2001-09-09 01:56:40" in done.stderr
    assert "Time:     2001-09-09 02:46:40" in done.stdout
    assert "runs from 2001-09-09 01:46:40 to 2001-09-09 02:46:40" in refusal(archive, "-S", "2hour")


def test_a_directory_of_archives(write):
    write(INTEL[-1:], name="first")
    write(INTEL[-1:] + ONE, [(100, KINDS), (110, KINDS)], name="second")
    directory = write(INTEL[-1:], [(200, KINDS)], name="third").parent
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
    assert re.findall(r"Time: +(.*)", report) == ["2001-09-08 20:46:50", "2001-09-08 20:47:10"]


def test_control_characters_do_not_reach_the_terminal(write):
    archive = write([Node("a", 2, "p\x9b", {"x\x1b[2J": 5}, units="u\x7f", help="Bell\x07\x1b[0m")])
    report = topdown(archive).stdout
    assert report.replace("\n", "").isprintable()
    assert all(text in report for text in ["of x?[2J", "under p??:", "5 u?", "Bell??[0m"])


@pytest.mark.parametrize("nodes, options, cure", [
    (INTEL[-1:], "", "no topdown tree; have pmlogger log perfevent.metric"),
    (INTEL, "-C 0", "only totals; leave out -C"),
    (INTEL[1:6], "-l 1", "no node down to level 1"),
    ([replace(ONE[0], prefix="metric")], "-C 0", "only for the machine; leave out -C"),
])
def test_it_says_why_there_is_no_tree(write, nodes, options, cure):
    assert cure in refusal(write(nodes), *options.split())


def test_wrong_options(write, tmp_path):
    archive = write(ONE)
    for option, value in [("-l", "0"), ("-s", "-1"), ("-t", "0"), ("-t", "soon"), ("-S", "@never")]:
        assert f"'{value}'" in refusal(archive, option, value, status=2)
    assert "two sources" in refusal(archive, "-h", f"unix:{tmp_path}/socket", status=2)
    assert "cannot read the archive" in refusal(tmp_path / "missing")
