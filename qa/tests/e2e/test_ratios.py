# SPDX-License-Identifier: GPL-2.0-or-later
"""The derived metrics and pmrep views, over counters that grow by known amounts."""

import configparser
import csv
import json
import os
import re
import shutil
from itertools import groupby

import cpmapi
import pytest
from pcp import pmi

from deploy.proxy import Proxy
from e2e.platforms import PLATFORMS
from e2e.scripted import describe, scripted_stack, steady_stack
from harness.logger import Logger
from harness.programs import BUILD, DERIVED, HAS_NOVALUE, PCP, ROOT, VIEWS, run, stop
from harness.wait import wait_until

pytestmark = pytest.mark.once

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

LEVEL1 = "retiring|bad speculation|frontend|backend|other thread"
DEVICES = "device read|device write|CPU read|CPU write"
# The headings of each view, and its last line less the time.
LAST_LINES = {
    "perfevent": ("IPC|avg GHz|branch miss|branch MPKI|mem read|mem write|mem total|watts|switches|"
                  "faults", "1.167 1.500 0.050 10.000 30.0 4.0 34.0 250.0 30 70"),
    "perfevent-cpu": ("CPU|IPC|avg GHz|busy GHz|busy|branch miss|branch MPKI|switches|migrations|"
                      "faults", "b 0.250 2.000 1.333 0.750 0.210 42.000 20 2 40"),
    "perfevent-topdown": (LEVEL1, "0.333 0.067 0.120 0.470 0.010"),
    "perfevent-topdown2": ("heavy ops|light ops|mispredicts|clears|fetch latency|fetch bandwidth|"
                           "memory|core", "0.060 0.240 0.090 0.010 0.120 0.080 0.280 0.070"),
    "perfevent-topdown-cpu": (f"CPU|{LEVEL1}", "b 0.350 0.050 0.100 0.500 ~"),
    "perfevent-cache": ("L1D MPKI|L2 MPKI|LLC MPKI|LLC miss|dTLB MPKI|iTLB MPKI",
                        "30.000 12.000 2.000 0.250 4.000 1.200"),
    "perfevent-memory": ("unit|read|write|total", "b 20.0 3.0 23.0"),
    "perfevent-pcie": (f"stack|{DEVICES}", "b 2.0 4.0 6.0 8.0"),
    "perfevent-pcie-ports": (f"port|{DEVICES}", "b 2.0 4.0 6.0 8.0"),
    "perfevent-upi": ("link|transmit|receive", "b 20.0 3.0"),
    "perfevent-power": ("socket|package watts|core watts|GPU watts|DRAM watts|platform watts",
                        "b 150.0 90.0 2.0 25.0 ~"),
    "perfevent-cgroup": ("cgroup|IPC|IPC", "b 0.750 0.250"),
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


def last_table(report):
    """The last headings, and the cells of each line below them, less its time."""
    heading, _, *lines = re.split(r"\n\n|N/A\n(?= )", report)[-1].splitlines()
    return "|".join(re.split(r"  +", heading.strip())), [line.split()[1:] for line in lines]


def view(stack, name, *source):
    done = stack.run("pmrep", "-c", VIEWS, *(source or ["-s", "2", "-t", "0.05"]), f":{name}")
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize("name", re.findall(
    r"^view (\S+)", (ROOT / "config/packaging/views.in").read_text(), re.MULTILINE))
def test_view_of_an_archive_that_has_only_counters(archive, name):
    headings, rows = last_table(replay(archive, "pmrep", "-t", SECONDS, "-c", VIEWS, f":{name}"))
    assert (headings, " ".join(rows[-1])) == LAST_LINES[name]


def steady(new_stack, machine, bundles):
    stack = scripted_stack(new_stack, "\n".join(["[bundles]", *bundles, ""]), describe(machine),
                           PLATFORMS[machine].counts)
    (stack.root / "started").touch()
    stack.wrapper.append("SCRIPTED_STEADY=1")
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    return stack.start()


@pytest.mark.parametrize("machine, name, expected", [
    ("power10", "perfevent-topdown", {"retiring": 300 / 1000, "frontend": 150 / 1000,
                                      "backend": 550 / 1000}),
    ("zen4", "perfevent-topdown2", {
        "heavy ops": 200 / 6000, "light ops": 1500 / 6000, "mispredicts": 300 / 6000 * 11 / 15,
        "clears": 300 / 6000 * 4 / 15, "fetch latency": 600 / 6000, "fetch bandwidth": 300 / 6000,
        "memory": 2500 / 6000 * 400 / 500, "core": 2500 / 6000 * 100 / 500})])
def test_topdown_views_show_a_variants_own_formulas(new_stack, machine, name, expected):
    headings, rows = last_table(view(steady(new_stack, machine, ["topdown"]), name))
    assert dict(zip(headings.split("|"), map(float, rows[-1]), strict=True)) == pytest.approx(
        expected, abs=0.01)


def test_views_of_whatever_pmlogger_recorded_have_no_ratio_in_a_pause(new_stack):
    stack = steady(new_stack, "zen4", ["ipc"])
    cycles, ipc = "perfevent.bundle.ipc.total.cycles", "perfevent.ratio.ipc.total.ipc"
    loggers = [
        Logger(stack, [f"perfevent.{tree}" for tree in trees], name="-".join(trees))
        for trees in (["bundle", "ratio"], ["bundle"], ["ratio", "active"])]

    def record(*metrics):
        for logger, metric in zip(loggers, metrics):
            logger.wait_for(metric)

    record(ipc, cycles, ipc)
    holder = stack.spawn([BUILD / "perfalloc"])
    wait_until(lambda: stack.client.value("perfevent.status.paused"), "the pause")
    record(cycles, cycles, "perfevent.active")
    stop(holder)
    record(ipc, cycles, ipc)
    for logger in loggers:
        logger.stop()
        report = view(stack, "perfevent", "-a", logger.archive)
        assert last_table(report)[0] == "IPC|avg GHz"
        cells = re.findall(r"^\d\S+ +(\S+)", report, re.MULTILINE)
        shown = [cell if cell == "N/A" else round(float(cell), 1) for cell in cells]
        assert [cell for cell, _ in groupby(shown)][:4] == ["N/A", 1.5, "N/A", 1.5]
    headings, rows = last_table(view(stack, "perfevent-cpu", "-a", loggers[0].archive))
    assert headings == "CPU|IPC|avg GHz"
    assert {row[0] for row in rows} - {"N/A"} == {f"cpu{number}" for number in range(8)}


def test_a_view_without_its_metrics_says_what_to_enable(new_stack):
    stack = new_stack("[dynamic]\nsoftware.page-faults\n").start()
    logger = Logger(stack, ["perfevent.hwcounters"])
    logger.wait_for("perfevent.hwcounters.software.page_faults.value")
    logger.stop()
    for name, bundles in ("perfevent", "os and ipc"), ("perfevent-memory", "memory"):
        for source in [], ["-a", logger.archive]:
            assert f"it needs {bundles} under [bundles]" in view(stack, name, *source)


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
    assert last_table(view(stack, "perfevent"))[0] == "switches|faults"


def test_the_cgroup_view_shows_new_pods_apart_and_no_idle_one(tree, new_stack):
    pod = ("kubepods-besteffort.slice/kubepods-besteffort-pod" + "0" * 35 + "{}.slice").format
    tree.make(pod("a"))
    stack = new_stack(tree.config("*/*", "faults/name=cycles/ faults/name=instructions/")).start()
    report = stack.root / "report"
    with report.open("w") as output:
        stack.spawn(["pmrep", "-c", VIEWS, "-t", "0.05", ":perfevent-cgroup"], stdout=output,
                    env=stack.env | {"PYTHONUNBUFFERED": "1"})
    wait_until(report.read_text, "pmrep's first line")
    tree.make(pod("b"), pod("c"))

    def rows():
        for name in pod("b"), pod("c"):
            run(["sh", "-c", 'echo $$ >"$0" && exec true', tree.root / name / "cgroup.procs"])
        return dict(re.findall(r" (/\S+) +(\S+)\n", report.read_text()))

    wait_until(lambda: len(rows()) >= 2, "both pods")
    assert rows() == {tree.instance(pod("b")): "1.000", tree.instance(pod("c")): "1.000"}


def test_pmproxy_serves_a_ratio_beside_absent_ones(new_stack):
    stack = steady_stack(new_stack, "[bundles]\nipc\n", describe("zen4"),
                         {"cpu/instructions/": 1500, "cpu/cpu-cycles/": 1000})
    shutil.copy(DERIVED, stack.root / "var/config/derived")
    proxy = Proxy(stack.start())
    scraped = proxy.text("/metrics")
    assert "perfevent_bundle_ipc_total_cycles" in scraped
    assert "perfratio_topdown" not in scraped

    name = "perfratio.ipc.total.ipc"
    context = json.loads(proxy.text("/pmapi/fetch", names=name, polltimeout=600))["context"]
    reply = json.loads(proxy.text("/pmapi/fetch", names=name, context=context))
    assert reply["values"][0]["instances"][0]["value"] == 1.5


def generate(*bundles):
    return run(["awk", "-f", ROOT / "config/packaging/ratios.awk", *bundles], check=False)


def test_the_derived_metrics_are_those_of_the_bundles():
    committed = (ROOT / "config/derived/perfevent.conf").read_text()
    generated = generate(*sorted((ROOT / "config/bundles").glob("*.conf")))
    assert (generated.stdout, generated.stderr) == (committed, ""), "run `make ratios`"


def test_the_views_are_those_of_their_source():
    generated = run(["awk", "-f", "packaging/views.awk", "derived/perfevent.conf",
                     "packaging/views.in"], cwd=ROOT / "config")
    committed = (ROOT / "config/pmrep/perfevent.conf").read_text()
    assert generated.stdout == committed, "run `make ratios`"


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
