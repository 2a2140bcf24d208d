# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent top by process, against the agent."""

import json
import re
import subprocess

import pytest

from deploy.recipes import Recipe
from e2e.top import number, table
from harness import programs
from harness.cgroups import why_no_bpf
from harness.host import CPUS
from harness.jobs import NO_SHEDDING
from harness.logger import Logger
from harness.metrics import STATUS
from harness.wait import wait_until
from harness.workload import Workload

pytestmark = pytest.mark.skipif(bool(why_no_bpf()), reason="counting by process needs BPF")

PAGES = 30000


def test_it_lists_a_cgroups_processes_on_demand_with_nothing_configured(start, tree):
    tree.make("unit")
    stack = start(f"[dynamic]\nsoftware.cpu-clock\n[agent]\n{NO_SHEDDING}")
    shown = stack.spawn(["pcp-perfevent", "top", "--cgroup", tree.instance("unit"), "-t", 0.25,
                         "-s", 1000, "page_faults"], stdout=subprocess.PIPE, text=True)
    shown.stdout.readline()
    with Workload(cgroup=tree.root / "unit") as job:
        job.fault(PAGES, CPUS[0])
    counted, seconds = [], 0.25
    while not counted or counted[-1]:
        assert (line := shown.stdout.readline())
        if over := re.search(r"over (\S+) s", line):
            seconds = float(over[1])
        elif line.endswith("  unit\n"):
            rate, pid, user, *_ = line.split()
            assert (int(pid), user) == (job.pid, "root")
            counted.append(number(rate) * seconds)
    # Python takes some faults of its own.
    assert sum(counted) == pytest.approx(PAGES, rel=0.2)


def test_a_live_period_has_the_processes_on_demand_and_the_hosts_cpu_time(start, tree):
    tree.make("unit")
    stack = start(tree.config() + f"\n[agent]\n{NO_SHEDDING}", linux=True)
    busy = stack.spawn(["sh", "-c", "while :; do :; done"])
    (tree.root / "unit/cgroup.procs").write_text(str(busy.pid))
    [row] = json.loads(stack.run("pcp-perfevent", "top", "--json", "-T", "0.3", "--cgroup",
                                 tree.instance("unit"), "cpu_clock").stdout)["rows"]
    by_cgroup = json.loads(stack.run("pcp-perfevent", "top", "--json", "-T", "0.3").stdout)
    programs.stop(busy)
    assert (row["pid"], row["name"], row["uid"], row["partial"]) == (busy.pid, "sh", 0, False)
    assert 0 < row["values"]["cpu_clock"] < 110
    assert by_cgroup["machine"]["cpu_clock"] > by_cgroup["rest"]["cpu_clock"] >= 0


def test_it_says_why_it_cannot_have_processes(start):
    stack = start("[dynamic]\nsoftware.cpu-clock\n[agent]\ncgroup_method = events\n")
    for host, reason in (stack.host, "needs BPF"), (f"127.0.0.1:{stack.port}", "only root"):
        done = stack.run("pcp-perfevent", "top", "--processes", "-h", host, check=False)
        assert (done.returncode, done.stdout) == (1, "") and reason in done.stderr


def test_the_recipe_finds_the_process_now_and_in_the_archive(start, tree):
    recipe = Recipe("WHICH PROCESS")
    tree.make("postgresql.service")
    stack = start(recipe.config.replace("ipc cache", "page-faults") + f"[agent]\n{NO_SHEDDING}")
    logger = Logger(stack, ["perfevent.process", f"{STATUS}.process"], interval="200 msec")
    busy = stack.spawn(["sh", "-c", "while :; do :; done"])
    (tree.root / "postgresql.service/cgroup.procs").write_text(str(busy.pid))
    recipe.changes = {"llc_misses": "page_faults", "4182": str(busy.pid),
                      "/var/log/pcp/pmlogger/$(hostname)": str(logger.archive)}
    for _ in "processes", "threads":
        assert [row[1] for row in table(recipe.run_next(stack))] == [str(busy.pid)]
    recipe.changes["-S '@2027-01-02 16:20'"] = ""
    wait_until(lambda: f"{busy.pid:06} sh" in logger.samples(
        "perfevent.process.page_faults.value")[-1], "it to be logged")
    logger.stop()
    assert [row[1] for row in table(recipe.run_next(stack))] == [str(busy.pid)]
    assert recipe.is_done
    programs.stop(busy)
