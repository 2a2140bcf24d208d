# SPDX-License-Identifier: GPL-2.0-or-later
"""The jobs of perfevent-recipes(7), with its configs and commands, on the real drivers.

The noisy neighbour is in e2e/test_prometheus.py, since scrapes time out in an emulated guest.
"""

import os
import json
import re
import time
from pathlib import Path

import pytest
from pytest import approx

from deploy.recipes import Recipe
from harness.logger import Logger
from harness.metrics import STATUS
from harness.programs import ROOT, VIEWS
from harness.wait import wait_until
from lab import cgroups, hardware, rates

ARCHIVES = "/var/log/pcp/pmlogger/$(hostname)"
MIB = 2**20


@pytest.fixture
def make_cgroup():
    tops = set()

    def make(path):
        (cgroups.ROOT / path).mkdir(parents=True)
        tops.add(cgroups.ROOT / Path(path).parts[0])
        return cgroups.ROOT / path

    yield make
    for top in tops:
        for directory, _, _ in os.walk(top, topdown=False):
            os.rmdir(directory)


def record(stack, recipe, *groups):
    """Logs what the pmlogconf groups name, into a directory of archives as a host has."""
    logger = Logger(stack, [line.strip() for group in groups for line in
                            (ROOT / "config/pmlogconf" / group).read_text().splitlines()
                            if line.startswith("\t") and stack.run(
                                "pminfo", line.strip(), check=False).returncode == 0],
                    interval="1 sec")
    recipe.changes[ARCHIVES] = str(logger.archive.parent)
    return logger


def stamp(seconds):
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def numbers(line):
    return [float(word) for word in line.split() if re.fullmatch(r"[\d.]+", word)]


def test_why_the_host_was_slow(start, make_cgroup):
    recipe = Recipe("SLOW")
    guilty = make_cgroup("system.slice/system-backup.slice/backup@1.service")
    make_cgroup("system.slice/web.service")
    hardware.stop_watchdog()
    stack = start(recipe.config)
    logger = record(stack, recipe, "bundles", "ratios", "cgroups")
    logger.wait_for("perfevent.ratio.ipc.total.ipc", 2)
    began = time.time()
    cgroups.work(guilty, 1)
    ended = time.time()
    logger.wait_for("perfevent.ratio.ipc.total.ipc", 2)
    logger.stop()
    recipe.changes |= {"2027-01-02 16:15": stamp(began), "2027-01-02 16:25": stamp(ended + 1),
                       "2027-01-02 16:20": stamp((began + ended + 1) / 2)}

    traffic = 64 * sum(rates.box_rate(rates.weight(config), socket, box) for socket in (0, 1)
                       for box in (0, 1) for config in (rates.CAS_READ, rates.CAS_WRITE))
    view = stack.run("pmrep", "-c", VIEWS, "-a", logger.archive, ":perfevent").stdout
    assert any(approx(1.5, rel=0.02) in row and approx(traffic / MIB, rel=0.1) in row
               for row in map(numbers, view.splitlines()))
    assert re.match(r"\S+ from .*, sampled every ", recipe.run_next(stack))
    shares = dict(re.findall(r"^ *(\w+) +([\d.]+)%", recipe.run_next(stack), re.MULTILINE))
    assert float(shares["backend_bound"]) == approx(30, abs=1)
    assert "memory_bound" in shares
    assert re.search(r" 1\.\d\d +backup@1.service\n.* - +web.service\n", recipe.run_next(stack))
    ipc = re.search(r"\nratio.ipc.total.ipc +([\d.]+) .* exact\n", recipe.run_next(stack))
    assert float(ipc[1]) == approx(1.5, rel=0.02)
    assert recipe.is_done


def test_what_a_job_used_and_lending_it_the_counters(start, make_cgroup):
    recipe = Recipe("SLURM")
    make_cgroup("system.slice/slurmstepd.scope/job_1")
    stack = start(recipe.config)
    logger = record(stack, recipe, "cgroups")
    logger.wait_for("perfevent.cgroup.cycles.value", 1)
    step = make_cgroup("system.slice/slurmstepd.scope/job_4182/step_0")
    seconds = cgroups.work(step, 1)
    wait_until(lambda: stack.client.value(f"{STATUS}.cgroups.counted") == 2, "the job")
    step.rmdir()
    step.parent.rmdir()
    logger.wait_for("perfevent.cgroup.cycles.value", 2)
    logger.stop()

    used = [seconds * rate for rate in (1e9, rates.core(rates.CYCLES)["cpu1"],
                                        rates.core(rates.INSTRUCTIONS)["cpu1"])]
    record_file = stack.root / "jobs.json"
    recipe.changes |= {"/usr/bin/pcp": "pcp", "/var/log/perfevent-jobs.json": str(record_file)}
    live = recipe.run_next(stack)
    assert "Whole:  yes" in live and "ipc.ipc" in live
    assert recipe.run_next(stack).split("Whole:")[1] == live.split("Whole:")[1]
    recipe.run_next(stack, SLURM_JOB_ID="4182")
    totals = json.loads(record_file.read_text())["runs"][0]["totals"]
    assert [totals[name] for name in ("cpu_clock", "cycles", "instructions")] == approx(
        used, rel=0.02)
    assert recipe.is_done

    recipe = Recipe("SLURM", "perfalloc.1")
    job = {"SLURM_JOB_ID": "4183", "SLURM_JOB_COMMENT": "counters"}
    try:
        recipe.run_next(stack, **job)
        assert not any(hardware.tally("held"))
        assert "job4183" in stack.run("pcp-perfevent", "status").stdout
    finally:
        recipe.run_next(stack, **job)
    wait_until(lambda: all(hardware.tally("held")), "counting to go on")
    assert recipe.is_done


@pytest.mark.machines("powervm")
def test_whether_a_chips_memory_is_saturated(start):
    recipe = Recipe("POWER")
    shown = {match[1]: numbers(match[2])[0] for match in
             re.finditer(r"(chip\d) +([\d.]+ .*)", recipe.run_next(start(recipe.config)))}
    assert shown == approx({
        f"chip{chip}": 128 * 4096 / MIB * sum(rates.hv_24x7(0x100 + 0x10 * controller, chip)
                                              for controller in range(4))
        for chip in range(4)}, rel=0.1)
    assert recipe.is_done
