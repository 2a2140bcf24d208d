# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent summary on the real kernel: live, and from what pmlogger wrote."""

import signal
import subprocess

import pytest

from e2e.scripted import describe, steady_stack
from harness.host import CPUS
from harness.logger import Logger
from harness.summary import rows_of, run_summary, summary
from harness.wait import wait_until
from harness.workload import Workload

CONFIG = r"""
[agent]
per = socket
[bundles]
os
[metrics]
busy = cpu\-clock / 1e9 / #cpu_time
busy.unit = 100%
cpus = cpu\-clock / 1e9 / duration_time
per_switch = page\-faults / cs
"""
FAULTS = "perfevent.bundle.os.total.page_faults"
# The records of one sampling are apart, and a loaded machine stamps them late.
CLOSE = 0.15


def log(stack, *metrics, **options):
    logger = Logger(stack, list(metrics or ["perfevent"]), interval="100 msec", **options)
    logger.wait_for(FAULTS)
    return logger


def test_a_period_is_the_formula_over_its_counters(start):
    logger = log(start(CONFIG))
    with Workload() as workload:
        workload.fault(20000, CPUS[0])
    logger.wait_for(FAULTS, 5)
    logger.stop()
    rows = summary(logger.archive)
    totals = [values[None] for values in logger.samples(FAULTS)]
    assert rows["bundle.os.total.page_faults", None]["count"] == totals[-1] - totals[0] > 20000
    assert {row["method"] for row in rows.values()} == {"exact"}
    busy = rows["metric.total.busy", None]
    assert (busy["value"], busy["unit"]) == (pytest.approx(100, rel=CLOSE), "%")
    events = summary(logger.archive, "perfevent.formula.event", "-b", "instance", "per_switch")
    for cpu in CPUS:
        faults, switches = (events[f"formula.event.{name}.value", f"cpu{cpu}"]["count"]
                            for name in ["page_faults", "cs"])
        assert events["metric.per_switch", f"cpu{cpu}"]["value"] == faults / switches
    sockets = summary(logger.archive, "-b", "socket", "cpus").values()
    assert {row["method"] for row in sockets} == {"exact"}
    assert sum(row["value"] for row in sockets) == pytest.approx(len(CPUS), rel=CLOSE)


def test_a_restart_is_left_out_though_the_counts_pass_their_old_values(start):
    stack = start(CONFIG)
    logger = log(stack, "perfevent.bundle")
    before = logger.samples(FAULTS)
    with Workload() as workload:
        logger.process.send_signal(signal.SIGSTOP)
        stack.restart_agent()
        workload.fault(int(before[-1][None]) + 100_000, CPUS[0])
        logger.process.send_signal(signal.SIGCONT)
    logger.wait_for(FAULTS, 4)
    logger.stop()
    totals = [values[None] for values in logger.samples(FAULTS)]
    steps = sorted(later - earlier for earlier, later in zip(totals, totals[1:]))
    assert steps[0] >= 0 and steps[-1] > 50_000
    row = summary(logger.archive)["bundle.os.total.page_faults", None]
    assert row["count"] == sum(steps[:-1]) and row["measured"] < 1, stack.run(
        "pmdumplog", logger.archive).stdout


@pytest.mark.parametrize("logged", [["perfevent"], ["perfevent.bundle", "perfevent.formula.event"]],
                         ids=["all", "counters"])
def test_a_pause_is_not_measured(start, logged):
    stack = start(CONFIG)
    logger = log(stack, *logged)
    logger.wait_for(FAULTS, 4)
    stack.run("perfalloc", "sleep", "1")
    logger.wait_for(FAULTS, 7)
    logger.stop()
    done = run_summary("--json", "-a", logger.archive, "perfevent.formula.event.cpu_clock")
    for row in rows_of(done.stdout).values():
        assert row["value"] == pytest.approx(1e9, rel=CLOSE)
        assert row["seconds"] / row["measured"] - row["seconds"] > 1
    assert ("log perfevent.active" in done.stderr) == (logged != ["perfevent"])


def test_a_formula_that_a_reload_redefines_is_a_mean_from_then_on(start):
    stack = start(CONFIG)
    logger = log(stack)
    logger.wait_for(FAULTS, 4)
    stack.reload(CONFIG.replace("cpus = ", "cpus = 1000 * "))
    logger.wait_for(FAULTS, 7)
    logger.stop()
    rows = summary(logger.archive)
    assert rows["metric.total.busy", None]["method"] == "exact"
    cpus = rows["metric.total.cpus", None]
    assert cpus["method"] == "mean" and 100 < cpus["value"] / len(CPUS) < 900


def test_samples_alone_give_a_mean(start):
    logger = log(start(CONFIG), "perfevent.metric", FAULTS)
    logger.stop()
    row = summary(logger.archive)["metric.total.cpus", None]
    assert (row["value"], row["method"]) == (pytest.approx(len(CPUS), rel=CLOSE), "mean")
    assert "\nmean: the time-weighted mean" in run_summary("-a", logger.archive).stdout


@pytest.mark.parametrize("version", [2, 3])
def test_cgroups_that_come_and_go(start, tree, version):
    tree.make(*(f"idle{number}" for number in range(20)))
    stack = start(CONFIG + tree.config(events="page-faults", extra="metrics = per_switch, busy"))
    logger = log(stack, version=version)
    assert set(stack.client.fetch("perfevent.status.event.expected_dutycycle").values()) == {1}
    name = 'a "b",c'
    tree.make(name)
    counter = "perfevent.cgroup.page_faults.value"
    wait_until(lambda: tree.instance(name) in logger.samples(counter)[-1], "the new cgroup")
    (tree.root / "idle3").rmdir()
    with Workload(cgroup=tree.root / name) as workload:
        workload.fault(5000, CPUS[0])
    logger.wait_for(FAULTS)
    logger.stop()
    rows = summary(logger.archive, "-b", "cgroup")
    counts = [values[tree.instance(name)] for values in logger.samples(counter)
              if tree.instance(name) in values]
    own = {metric: row for (metric, path), row in rows.items() if path == tree.instance(name)}
    assert own["cgroup.page_faults.value"]["count"] == counts[-1] >= 5000
    assert own["cgroup.metric.per_switch"]["method"] == "exact"
    assert own["cgroup.metric.busy"]["method"] == "mean"
    assert rows["cgroup.metric.per_switch", tree.instance("idle0")]["value"] is None


@pytest.mark.parametrize("events", ["ipc", "cycles instructions"])
def test_a_cgroups_ipc_needs_only_the_cgroups_subtree(new_stack, events):
    stack = steady_stack(new_stack, f"[cgroups]\nmatch = /\nevents = {events}\n",
                         describe("sapphire-rapids"),
                         {"cpu/cpu-cycles/": 2000, "cpu/instructions/": 3000}).start()
    logger = Logger(stack, ["perfevent.cgroup", "perfevent.active"])
    logger.wait_for("perfevent.cgroup.ratio.ipc.ipc", 5)
    logger.stop()
    row = summary(logger.archive, "-b", "cgroup")["cgroup.ratio.ipc.ipc", "/"]
    assert (row["value"], row["method"]) == (pytest.approx(1.5, rel=CLOSE), "exact")


def test_live(start):
    stack = start(CONFIG)
    rows = rows_of(stack.run("pcp-perfevent", "summary", "--json", "-h", stack.host, "-t", "0.2",
                             "-T", "0.5").stdout)
    cpus = rows["metric.total.cpus", None]
    assert (cpus["method"], cpus["measured"]) == ("exact", pytest.approx(1))
    assert cpus["seconds"] > 0.4 and cpus["value"] == pytest.approx(len(CPUS), rel=CLOSE)
    assert stack.run("pcp-perfevent", "summary", "-T", "-5", check=False).returncode == 2


def start_live(stack, length):
    """Returns the command once it has taken some samples."""
    before = stack.client.value("perfevent.status.fetches")
    command = stack.spawn(["pcp-perfevent", "summary", "--json", "-h", stack.host, "-t", "0.05",
                           "-T", length, "cpus"], stdout=subprocess.PIPE)
    polls = iter(range(10**9))
    wait_until(lambda: stack.client.value("perfevent.status.fetches") - next(polls) > before + 5,
               "its first samples")
    return command


def test_an_interrupt_ends_the_period(start):
    command = start_live(start(CONFIG), "1hour")
    command.send_signal(signal.SIGINT)
    cpus = rows_of(command.communicate()[0])["metric.total.cpus", None]
    assert (command.returncode, cpus["measured"]) == (0, pytest.approx(1))
    assert cpus["value"] == pytest.approx(len(CPUS), rel=CLOSE)


def test_live_across_a_restart(start):
    stack = start(CONFIG)
    command = start_live(stack, "2")
    stack.restart_agent()
    cpus = rows_of(command.communicate()[0])["metric.total.cpus", None]
    assert cpus["measured"] < 1 and cpus["value"] == pytest.approx(len(CPUS), rel=CLOSE)
