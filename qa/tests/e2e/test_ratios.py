# SPDX-License-Identifier: GPL-2.0-or-later
"""The derived metrics and pmrep views, over an archive whose counters grow by known amounts."""

import configparser
import csv
import json
import os
import re
import shutil

import cpmapi
import pytest
from pcp import pmi

from deploy.proxy import Proxy
from e2e.platforms import PLATFORMS
from e2e.scripted import count, describe, scripted_stack
from harness.logger import Logger
from harness.programs import DERIVED, HAS_NOVALUE, PCP, ROOT, run

pytestmark = pytest.mark.once

VIEWS = ROOT / "config/pmrep/perfevent.conf"
SECONDS = 2
MIB = 1 << 20

TRAFFIC = {"device_read": (2 * MIB, 4 * MIB), "device_write": (6 * MIB, 8 * MIB),
           "cpu_read": (10 * MIB, 12 * MIB), "cpu_write": (14 * MIB, 16 * MIB)}

# How much each output grows on the instances "a" and "b".
GROWTH = {
    "ipc": {"instructions": (6e9, 1e9), "cycles": (2e9, 4e9)},
    "branch": {"instructions": (4000, 1000), "branches": (800, 200), "misses": (8, 42)},
    "cache": {"instructions": (4000, 1000), "l1d_misses": (80, 70), "l2_misses": (40, 20),
              "llc_references": (32, 8), "llc_misses": (4, 6)},
    "tlb": {"instructions": (4000, 1000), "data_misses": (12, 8), "instruction_misses": (4, 2)},
    # "a" is an x86 core. "b" is an Arm core: 800 operations in 1600 slots, and no level 2.
    "topdown": {"slots": (1000, 4000), "issued_slots": (400, 1600), "retiring": (300, 700),
                "bad_speculation": (100, 100), "frontend_bound": (200, 400),
                "backend_bound": (350, 2000), "smt_contention": (50,), "level2_slots": (1000,),
                "heavy_operations": (60,), "light_operations": (240,),
                "branch_mispredicts": (90,), "machine_clears": (10,), "fetch_latency": (120,),
                "fetch_bandwidth": (80,), "memory_bound": (280,), "core_bound": (70,),
                "flushes": (10, 40), "mispredict_flushes": (9, 21), "execution_stalls": (200,),
                "load_stalls": (150,)},
    "power": {"package": (200, 300), "cores": (120, 180), "gpu": (2, 4), "dram": (30, 50),
              "platform": (700, 0)},
    "frequency": {"actual_cycles": (3e9, 2e9), "nominal_cycles": (2e9, 3e9),
                  "elapsed_cycles": (4e9, 4e9)},
    "memory": {"read": (20 * MIB, 40 * MIB), "write": (2 * MIB, 6 * MIB),
               "traffic": (22 * MIB, 46 * MIB)},
    "upi": {"transmit": (20 * MIB, 40 * MIB), "receive": (2 * MIB, 6 * MIB)},
    "pcie": TRAFFIC,
    "pcie_ports": TRAFFIC,
    "os": {"context_switches": (20, 40), "migrations": (2, 4), "page_faults": (60, 80)},
}
CGROUP_GROWTH = {"instructions": (900, 100), "cycles": (600, 400),
                 "ipc.instructions": (500, 300), "ipc.cycles": (250, 400)}

# On "a", on "b" and machine-wide.
RATIOS = {
    "ipc.ipc": (3, 0.25, 7 / 6),
    "ipc.ghz": (1, 2, 1.5),
    "branch.miss_rate": (0.01, 0.21, 0.05),
    "branch.mpki": (2, 42, 10),
    "cache.l1d_mpki": (20, 70, 30),
    "cache.l2_mpki": (10, 20, 12),
    "cache.llc_mpki": (1, 6, 2),
    "cache.llc_miss_rate": (0.125, 0.75, 0.25),
    "tlb.data_mpki": (3, 8, 4),
    "tlb.instruction_mpki": (1, 2, 1.2),
    "topdown.retiring": (0.3, 0.35, 1 / 3),
    "topdown.bad_speculation": (0.1, 0.05, 1 / 15),
    "topdown.frontend_bound": (0.2, 0.1, 0.12),
    "topdown.backend_bound": (0.35, 0.5, 0.47),
    "topdown.smt_contention": (0.05, None, 0.01),
    "topdown.heavy_operations": (0.06, None, 0.06),
    "topdown.light_operations": (0.24, None, 0.24),
    "topdown.branch_mispredicts": (0.09, None, 0.09),
    "topdown.machine_clears": (0.01, None, 0.01),
    "topdown.fetch_latency": (0.12, None, 0.12),
    "topdown.fetch_bandwidth": (0.08, None, 0.08),
    "topdown.memory_bound": (0.28, None, 0.28),
    "topdown.core_bound": (0.07, None, 0.07),
    "topdown.load_stall_share": (0.75, None, 0.75),
    "topdown.mispredict_flush_share": (0.9, 0.525, 0.6),
    "power.package_watts": (100, 150, 250),
    "power.cores_watts": (60, 90, 150),
    "power.gpu_watts": (1, 2, 3),
    "power.dram_watts": (15, 25, 40),
    "power.platform_watts": (350, 0, 350),
    "frequency.ghz": (3, 4 / 3, 2),
    "frequency.busy": (0.5, 0.75, 0.625),
}
CGROUP_RATIOS = {"cgroup.ipc": (1.5, 0.25), "cgroup.bundle.ipc": (2, 0.75)}

# The last line of each view, less its time.
LAST_LINES = {
    "perfevent": "1.167 1.500 0.050 10.000 30.0 4.0 250.0 30 70",
    "perfevent-cpu": "b 0.250 2.000 1.333 0.750 0.210 42.000 20 2 40",
    "perfevent-topdown": "0.333 0.067 0.120 0.470",
    "perfevent-topdown2": "0.060 0.240 0.090 0.010 0.120 0.080 0.280 0.070",
    "perfevent-topdown-cpu": "b 0.350 0.050 0.100 0.500",
    "perfevent-cache": "0.250 2.000 12.000 30.000 4.000 1.200",
    "perfevent-memory": "b 20.0 3.0 23.0",
    "perfevent-pcie": "b 2.0 4.0 6.0 8.0",
    "perfevent-pcie-ports": "b 2.0 4.0 6.0 8.0",
    "perfevent-upi": "b 20.0 3.0",
    "perfevent-power": "b 150.0 90.0 2.0 25.0 0.0",
    "perfevent-cgroup": "b 0.250 0.750",
}


def counters():
    """Each metric's name, instance domain, unit and growth; a bundle's file gives the unit."""
    for indom, (bundle, outputs) in enumerate(GROWTH.items()):
        declared = configparser.ConfigParser(strict=False)
        declared.read(ROOT / f"config/bundles/{bundle}.conf")
        for output, growth in outputs.items():
            unit = declared["outputs"][output].split()[0]
            yield f"bundle.{bundle}.{output}", indom, unit, dict(zip("ab", growth))
            yield f"bundle.{bundle}.total.{output}", None, unit, {"": sum(growth)}
    for event, growth in CGROUP_GROWTH.items():
        yield f"cgroup.{event}.value", len(GROWTH), "count", dict(zip("ab", growth))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("ratios") / "archive"
    log = pmi.pmiLogImport(str(path))
    for item, (name, indom, unit, _) in enumerate(counters()):
        log.pmiAddMetric(f"perfevent.{name}", log.pmiID(127, 9, item), cpmapi.PM_TYPE_DOUBLE,
                         cpmapi.PM_INDOM_NULL if indom is None else log.pmiInDom(127, indom),
                         cpmapi.PM_SEM_COUNTER,
                         log.pmiUnits(int(unit == "bytes"), 0, int(unit == "count"), 0, 0, 0))
    for indom in range(len(GROWTH) + 1):
        for number, instance in enumerate("ab"):
            log.pmiAddInstance(log.pmiInDom(127, indom), instance, number)
    for sample in range(2):
        for name, _, _, growth in counters():
            for instance, step in growth.items():
                # A large start shows a ratio of totals where one of increases is wanted.
                log.pmiPutValue(f"perfevent.{name}", instance, str(1e12 + sample * step))
        log.pmiWrite(1_000_000_000 + sample * SECONDS, 0)
    log.pmiEnd()
    return path


def replay(archive, tool, *arguments):
    env = os.environ | {"PCP_DERIVED_CONFIG": str(DERIVED),
                        "PATH": f"{PCP['PCP_BIN_DIR']}:{os.environ['PATH']}"}
    done = run([tool, "-a", archive, *arguments], env=env)
    assert done.stderr == ""
    return done.stdout


def test_every_ratio_has_the_value_worked_out_here(archive):
    expected = {}
    for name, (a, b, total) in RATIOS.items():
        expected |= {f"{name}-a": a, f"{name}-b": b, name.replace(".", ".total."): total}
    for name, (a, b) in CGROUP_RATIOS.items():
        expected |= {f"{name}-a": a, f"{name}-b": b}

    report = replay(archive, "pmrep", "-u", "-o", "csv", "-P", "9", "perfratio")
    last = list(csv.DictReader(report.splitlines()))[-1]
    del last["Time"]
    # PCP 7 writes a column's instance as "ipc[a]", and earlier ones as "ipc-a".
    last = {re.sub(r"\[(.)\]$", r"-\1", name): value for name, value in last.items()}
    assert {name.removeprefix("perfratio."): float(value) if value else None
            for name, value in last.items()} == pytest.approx(expected)


def test_ratios_are_plain_numbers_with_help(archive):
    report = replay(archive, "pminfo", "-dt", "perfratio")
    ratios = 2 * len(RATIOS) + len(CGROUP_RATIOS)
    assert re.findall(r"Semantics: (.*)", report) == ["instant  Units: none"] * ratios
    assert len(re.findall(r"^perfratio\S+ \[.+\]$", report, re.MULTILINE)) == ratios


@pytest.mark.parametrize("view", re.findall(r"^\[(.+)\]", VIEWS.read_text(), re.MULTILINE))
def test_view(archive, view):
    report = replay(archive, "pmrep", "-u", "-c", VIEWS, f":{view}")
    assert report.splitlines()[-1].split()[1:] == LAST_LINES[view].split()


@pytest.mark.parametrize("machine", ["zen4", "big-little"])
def test_views_pass_over_what_a_machine_lacks(new_stack, machine):
    stack = scripted_stack(new_stack, "[bundles]\nos\nipc\ncache\npower\n", describe(machine),
                           PLATFORMS[machine].counts)
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    stack.start()
    for view, column in ("perfevent", "p.i.t.ipc"), ("perfevent-cache", "p.c.t.l2_mpki"):
        assert column in stack.run("pmrep", "-c", VIEWS, "-s", "1", f":{view}").stdout


def test_ratios_without_operands_disturb_nothing(new_stack):
    stack = new_stack("[bundles]\nos\n")
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    stack.start()
    logger = Logger(stack, ["perfevent"])
    logger.wait_for("perfevent.bundle.os.total.page_faults")
    logger.stop()
    assert "perfratio" not in logger.log_file.read_text()
    # Before novalue(), a listing of a whole archive names each derived metric that it lacks.
    for source in [], ["-a", logger.archive, *([] if HAS_NOVALUE else ["perfevent"])]:
        done = stack.run("pminfo", "-f", *source)
        assert done.stderr == ""
        assert "perfratio" not in re.sub(r"perfratio\S+\nNo value", "", done.stdout)

    view = stack.run("pmrep", "-c", VIEWS, "-s", "2", "-t", "0.1", ":perfevent")
    heading, *_, last = view.stdout.splitlines()
    shown = [column for column, cell in zip(heading.split(), last.split()[1:]) if cell != "N/A"]
    assert shown == ["switches", "faults"]


def test_views_by_instance_pass_over_absent_ratios(tree, new_stack):
    tree.make("unit")
    stack = new_stack(tree.config(events="faults/name=cycles/ cs/name=instructions/")
                      + "[bundles]\nos\n")
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    stack.start()
    for view, row, columns in ("cpu", "cpu0", 3), ("cgroup", tree.instance("unit"), 1):
        report = stack.run("pmrep", "-c", VIEWS, "-s", "1", f":perfevent-{view}").stdout
        cells, = [line.split()[2:] for line in report.splitlines() if row in line.split()]
        assert len(cells) == columns


def test_pmproxy_serves_a_ratio_beside_absent_ones(new_stack):
    stack = scripted_stack(new_stack, "[bundles]\nipc\n", describe("zen4"),
                           PLATFORMS["zen4"].counts)
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    proxy = Proxy(stack.start())
    scraped = proxy.text("/metrics")
    assert "perfevent_bundle_ipc_total_cycles" in scraped
    assert "perfratio_topdown" not in scraped

    name = "perfratio.ipc.total.ipc"
    context = json.loads(proxy.text("/pmapi/fetch", names=name, polltimeout=600))["context"]
    count(stack)
    reply = json.loads(proxy.text("/pmapi/fetch", names=name, context=context))
    assert reply["values"][0]["instances"][0]["value"] == 1.5


def generate(*bundles):
    return run(["awk", "-f", ROOT / "config/packaging/ratios.awk", *bundles], check=False)


def test_the_derived_metrics_are_those_of_the_bundles():
    committed = (ROOT / "config/derived/perfevent.conf").read_text()
    generated = generate(*sorted((ROOT / "config/bundles").glob("*.conf")))
    assert (generated.stdout, generated.stderr) == (committed, ""), "run `make ratios`"


@pytest.mark.parametrize("lines, complaint", [
    ("r = max(a, b)\nr.about = R", "cannot translate 'max'"),
    ("r = a / b / duration_time\nr.about = R", "cannot translate 'duration_time'"),
    ("r = a / b\nr.about = R\nr.unit = 100%", "factor"),
    ("r = a / b", "r has no .about")])
def test_a_ratio_that_pcp_would_get_wrong_is_not_generated(tmp_path, lines, complaint):
    file = tmp_path / "mine.conf"
    file.write_text(f"[outputs]\na = count A\nb = count B\n[ratios]\n{lines}\n[variant any]\n")
    done = generate(file)
    assert done.returncode == 1 and complaint in done.stderr
