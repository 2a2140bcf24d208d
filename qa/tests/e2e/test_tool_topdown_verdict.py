# SPDX-License-Identifier: GPL-2.0-or-later
"""What pcp perfevent topdown draws from a tree's values, and how it adds them up."""

import json
import random
import re
import shlex

import cpmapi
import pytest
from pcp import pmi

from e2e.topdown import (KINDS, MARK, Node, objects, prose, refusal, rows, shares, topdown,
                         write_tree)
from harness.summary import START, summary

# The level, parent and threshold of some of Intel's nodes.
TREE = {"frontend_bound": (1, None, 15), "bad_speculation": (1, None, 15),
        "backend_bound": (1, None, 20), "retiring": (1, None, 30),
        "fetch_latency": (2, "frontend_bound", 10), "heavy_operations": (2, "retiring", 10),
        "memory_bound": (2, "backend_bound", 20), "core_bound": (2, "backend_bound", 10),
        "l3_bound": (3, "memory_bound", 5), "dram_bound": (3, "memory_bound", 10),
        "mem_latency": (4, "dram_bound", 10)}


def nodes(**values):
    return [Node(f"tma_{name}", TREE[name][0], TREE[name][1] and f"tma_{TREE[name][1]}", value,
                 TREE[name][2]) for name, value in values.items()]


@pytest.mark.parametrize("values, verdict, path, mismeasured", [
    (dict(frontend_bound=20, fetch_latency=12.5, backend_bound=30, memory_bound=18, retiring=25),
     "bottleneck", "backend_bound", ""),
    (dict(frontend_bound=16, retiring=70, heavy_operations=40), "bottleneck", "frontend_bound", ""),
    (dict(frontend_bound=10, retiring=70, heavy_operations=40),
     "retiring", "retiring heavy_operations", ""),
    (dict(backend_bound=10, memory_bound=8, l3_bound=7), "none", "", ""),
    (dict(backend_bound=60, memory_bound=50, l3_bound=604, dram_bound=12, mem_latency=-47),
     "bottleneck", "backend_bound memory_bound dram_bound", "l3_bound mem_latency"),
    (dict(backend_bound=60, memory_bound=50, dram_bound=604, mem_latency=40),
     "bottleneck", "backend_bound memory_bound", "dram_bound"),
    (dict(backend_bound=30, memory_bound=77, core_bound=-47),
     "bottleneck", "backend_bound", "core_bound memory_bound"),
    (dict(frontend_bound=20, bad_speculation=-47, backend_bound=97, retiring=30),
     "mismeasured", "", "bad_speculation"),
    (dict(frontend_bound=70, backend_bound=80), "mismeasured", "", "backend_bound frontend_bound"),
    (dict(bad_speculation=-0.4, backend_bound=100.4), "bottleneck", "backend_bound", ""),
    (dict(bad_speculation=-3, backend_bound=50), "bottleneck", "backend_bound", "bad_speculation"),
])
def test_the_verdict(tmp_path, values, verdict, path, mismeasured):
    archive = write_tree(tmp_path / "archive", nodes(**values))
    [tree] = json.loads(topdown(archive, "--json").stdout)["trees"]
    assert (tree["verdict"], tree["path"]) == (verdict, [f"tma_{name}" for name in path.split()])
    report = topdown(archive).stdout
    assert sorted(re.findall(r"tma_(\w+) +\S+  \(mismeasured\)$", report, re.MULTILINE)
                  ) == mismeasured.split()
    assert ("perf record" in report) == bool(path)
    assert " > ".join(f"tma_{name} ({values[name]:.1f}%)" for name in path.split()) in prose(report)


def test_no_path_has_an_impossible_share_or_passes_a_larger_loss(tmp_path):
    choose, samples = random.Random(26), 300

    def share():
        return choose.uniform(-60, 700) if choose.random() < 0.05 else choose.uniform(0, 36)

    archive = write_tree(
        tmp_path / "archive", nodes(**{name: [share() for _ in range(samples)] for name in TREE}),
        [(second, KINDS[:2]) for second in range(0, 10 * samples, 10)])
    trees = [each["trees"][0] for each in objects(topdown(archive, "--json", "-s", samples).stdout)]
    assert len(trees) == samples and max(len(tree["path"]) for tree in trees) == 4
    for tree in trees:
        by_name = {node["name"]: node for node in tree["nodes"]}
        flagged = [node for node in tree["nodes"] if node["over_threshold"]]
        losses = [node for node in flagged if node["name"] != "tma_retiring"]
        assert all(node["mismeasured"] for node in tree["nodes"] if not -1 <= node["value"] <= 101)
        assert not any(node["mismeasured"] for node in flagged)
        for parent, name in zip([None, *tree["path"]], tree["path"]):
            rivals = [node["value"] for node in losses if node["parent"] == parent]
            assert by_name[name] in flagged and by_name[name]["parent"] == parent
            assert by_name[name]["value"] == max(rivals) if rivals else name == "tma_retiring"


def test_the_other_threads_slots_are_no_loss(tmp_path):
    archive = write_tree(tmp_path / "archive", [
        Node("smt_contention", 1, None, 45), Node("retiring", 1, None, 30),
        Node("bad_speculation", 1, None, 15), Node("backend_bound", 1, None, 10)])
    assert prose(topdown(archive).stdout).endswith(
        "The largest loss: bad_speculation (15.0%) To find the code: "
        "perf record -g -e branch-misses -a -- sleep 10")


@pytest.mark.parametrize("cgroup, words", [
    ("/a b/it's;$(x)`y`\\x2d", ["-G", "/a b/it's;$(x)`y`\\x2d"]),
    ("/a,b", ["--all-cgroups"]), ("/a\nb", ["--all-cgroups"])])
def test_names_stay_text_in_the_command(tmp_path, cgroup, words):
    archive = write_tree(tmp_path / "archive", [Node(
        "tma_backend_bound", 1, None, {cgroup: 50}, prefix="cgroup.metric",
        help="Stalls. Sample with: A.B_PS;C.D;$(x);E.F. Related metrics: g")])
    command = topdown(archive, "--cgroup", cgroup).stdout.splitlines()[-1]
    assert shlex.split(command) == [
        *"perf record -g -e a.b:P -e c.d -a".split(), *words, "--", "sleep", "10"]


def write_counted(path, scope, samples, has_counters=True):
    """Each sample has the slots and the stalled slots of each instance, for a minute."""
    log = pmi.pmiLogImport(str(path))
    log.pmiSetHostname("db1")
    instances, indom = list(samples[0]), log.pmiInDom(127, 1)
    for number, instance in enumerate(instances):
        log.pmiAddInstance(indom, instance, number)
    share, pid = f"perfevent.{scope}ratio.topdown.backend_bound", "perfevent.status.process.pid"
    counters = [f"{scope}topdown.{name}.value" if scope else f"bundle.topdown.{name}"
                for name in ("slots", "backend_bound")]
    for item, name in enumerate([share, pid, *(f"perfevent.{name}" for name in counters)]):
        if item < 2 or has_counters:
            log.pmiAddMetric(name, log.pmiID(127, 0, item), cpmapi.PM_TYPE_DOUBLE, indom,
                             cpmapi.PM_SEM_COUNTER if item > 1 else cpmapi.PM_SEM_INSTANT,
                             log.pmiUnits(0, 0, 0, 0, 0, 0))
    log.pmiPutLabel(cpmapi.PM_LABEL_ITEM, log.pmiID(127, 0, 0), 0, "level", "1")
    log.pmiPutText(cpmapi.PM_TEXT_PMID, cpmapi.PM_TEXT_HELP, log.pmiID(127, 0, 0),
                   "Stalls\n\nIts threshold is backend_bound > 0.2\n\nCompiled for pcp perfevent "
                   "summary, over the increases of counters:\n"
                   f"value = {counters[1]} / {counters[0]}\nchecksum x = 0")
    for minute, sample in enumerate(samples):
        for instance, (slots, stalled) in sample.items():
            log.pmiPutValue(share, instance, str(stalled / slots))
            if scope == "process.":
                log.pmiPutValue(pid, instance, instance[:6].lstrip("0"))
            for place, name in enumerate(counters if has_counters else []):
                log.pmiPutValue(f"perfevent.{name}", instance, str(sum(
                    earlier[instance][place] for earlier in samples[:minute + 1])))
        log.pmiWrite(START + 60 * minute, 4000)
    log.pmiEnd()
    return path


IDLE, BUSY = (100, 10), (9000, 5400)


@pytest.mark.parametrize("scope, instance, options", [
    ("", "cpu0", ["-C", "0"]), ("cgroup.", "/a/db.service", ["--cgroup", "db"]),
    ("process.", "000042 db", ["--pid", "42"])])
def test_a_period_is_the_formula_over_its_counters(tmp_path, scope, instance, options):
    samples = [{instance: BUSY if minute in (0, 4, 13) else IDLE} for minute in range(15)]
    archive = write_counted(tmp_path / "archive", scope, samples)
    truth = 100 * (5400 + 9 * 10) / (9000 + 9 * 100)
    for period in ["-t", "10min"], ["-T", "10min"], ["-T", "@01:57:40"]:
        found = json.loads(topdown(archive, *options, "-S", "@01:47:40", *period, "--json").stdout)
        [tree] = found["trees"]
        assert (round(found["start"]), tree["seconds"], tree["method"], tree["path"]) == (
            START + 60, 600, "exact", ["backend_bound"])
        assert shares(tree) == {"backend_bound": pytest.approx(truth)}
    assert summary(archive, "-S", "@01:47:40", "-T", "601", "perfevent.ratio" if not scope else
                   f"perfevent.{scope}ratio")[f"{scope}ratio.topdown.backend_bound", instance][
                       "value"] == pytest.approx(truth / 100)

    means = write_counted(tmp_path / "means", scope, samples, has_counters=False)
    report = topdown(means, *options, "-S", "@01:47:40", "-t", "10min").stdout
    assert rows(report)[0] == "backend_bound 15.0%" and "means of their samples" in report


def test_cpus_weigh_by_their_slots_and_their_shares_are_never_averaged(tmp_path):
    samples = [{"cpu0": IDLE, "cpu1": BUSY, "cpu2": (9000, 0)}] * 3
    archive = write_counted(tmp_path / "archive", "", samples)
    for period in [], ["-t", "2min"]:
        report = topdown(archive, "-C", "0-1", *period).stdout
        assert rows(report)[0] == f"backend_bound 59.5% {MARK}"
        assert report.startswith("Host:     db1, CPUs 0-1\n") and " -C 0-1 " in report
    assert "the tree has no cpu3" in refusal(archive, "-C", "1,3")
    assert "log perfevent.bundle" in refusal(
        write_counted(tmp_path / "means", "", samples, has_counters=False), "-C", "0-1")
