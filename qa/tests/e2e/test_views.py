# SPDX-License-Identifier: GPL-2.0-or-later
"""The pmrep views, live and on archives, over events that count at known rates."""

import csv
import re
from datetime import datetime
from itertools import groupby

import pytest

from e2e.platforms import PLATFORMS, RAPL
from e2e.scripted import describe, scripted_stack, seeded_stack, steady_stack
from harness.logger import Logger
from harness.programs import BUILD, VIEWS, run, stop
from harness.wait import wait_until

pytestmark = pytest.mark.once

LIVE = ["-s", "2", "-t", "0.1"]
IPC = "perfevent.ratio.ipc.total.ipc"


def steady(new_stack, machine, bundles):
    stack = scripted_stack(new_stack, "\n".join(["[bundles]", *bundles, ""]), describe(machine),
                           PLATFORMS[machine].counts)
    (stack.root / "started").touch()
    stack.wrapper.append("SCRIPTED_STEADY=1")
    return stack.start()


def view(stack, name, *options):
    done = stack.run("pmrep", "-c", VIEWS, *options, f":{name}")
    assert done.stderr == ""
    return done.stdout


def table(stack, name, *options):
    """Each line's cells by their headings. The headings must come first, and only once."""
    heading, *lines = view(stack, name, "-U", *options).splitlines()
    headings = re.split(r"  +", heading.strip())
    return [dict(zip(headings, re.split(r"  +", line)[1:], strict=True)) for line in lines]


def numbers(row):
    return {heading: float(cell) for heading, cell in row.items() if re.fullmatch(r"[\d.]+", cell)}


def regular_csv(stack, name, *options):
    heading, *lines = csv.reader(view(stack, name, "-o", "csv", *options).splitlines())
    assert lines and all(line[0] != heading[0] for line in lines)
    return [dict(zip(heading, line, strict=True)) for line in lines]


def test_every_column_names_a_metric(new_stack):
    served = set()
    domains = {1: "cores", 4: "gpu", 5: "psys"}
    aliases = "".join(f"events/energy-{name} = event={code}\n" for code, name in domains.items())
    for machine in "skylake-sp", "zen4":
        facts = PLATFORMS[machine]
        config = "\n".join(["[agent]", "per = core_type", "[bundles]", "os", *facts.bundles,
                            "[cgroups]", "match = /", "events = ipc cache os optional"])
        stack = scripted_stack(new_stack, config, describe(machine, f"[power]\n{aliases}"),
                               facts.counts | {(RAPL, code): 1 for code in domains})
        served |= set(stack.start().client.names())
    named = set(re.findall(r"^perfevent\.(?!hwcounters|ratio\.(?:flops|latency))\S+",
                           VIEWS.read_text(), re.MULTILINE))
    assert named - served == set()


@pytest.mark.parametrize("machine, name, expected", [
    ("power10", "perfevent", {"retiring": 0.3, "frontend": 0.15, "backend": 0.55}),
    ("power10", "perfevent-topdown", {"retiring": 0.3, "frontend": 0.15, "backend": 0.55}),
    ("zen4", "perfevent-topdown2", {
        "heavy ops": 200 / 6000, "light ops": 1500 / 6000, "mispredicts": 300 / 6000 * 11 / 15,
        "clears": 300 / 6000 * 4 / 15, "fetch latency": 600 / 6000, "fetch bandwidth": 300 / 6000,
        "memory": 2500 / 6000 * 400 / 500, "core": 2500 / 6000 * 100 / 500})])
def test_topdown_views_show_a_variants_own_formulas(new_stack, machine, name, expected):
    rows = table(steady(new_stack, machine, ["topdown"]), name, *LIVE)
    assert numbers(rows[-1]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("name, heading, rows", [
    ("perfevent-cache", "LLC MPKI", None), ("perfevent-topdown-cpu", "backend", "CPU"),
    ("perfevent-pcie", "CPU write", "stack"), ("perfevent-pcie-ports", "device read", "port"),
    ("perfevent-upi", "receive", "link"), ("perfevent-power", "DRAM watts", "socket")])
def test_a_views_table_and_csv_have_the_same_cells(new_stack, name, heading, rows):
    stack = steady(new_stack, "skylake-sp", PLATFORMS["skylake-sp"].bundles)
    last = {row.get(rows): row for row in table(stack, name, *LIVE)}.values()
    assert all(heading in numbers(row) for row in last)
    cells = list(regular_csv(stack, name, *LIVE)[-1].values())[1:]
    assert len([cell for cell in cells if cell]) == sum(len(numbers(row)) for row in last)


def test_a_virtual_machine_shows_level_1(new_stack):
    stack = seeded_stack(new_stack, "[bundles]\ntopdown\n", describe("sapphire-rapids-vm"), {})
    assert list(table(stack.start(), "perfevent-topdown", *LIVE)[-1]) == [
        "core type", "retiring", "bad speculation", "frontend", "backend"]


def test_a_hybrid_cpu_has_a_row_for_each_core_type(new_stack):
    stack = steady(new_stack, "alder-lake", ["topdown"])

    def columns_with_values(name):
        return {row["core type"]: len(numbers(row)) for row in table(stack, name, *LIVE)}

    assert columns_with_values("perfevent-topdown") == {"=": 4, "cpu_core": 4, "cpu_atom": 4}
    level2 = columns_with_values("perfevent-topdown2")
    assert {row: count for row, count in level2.items() if count} == {"cpu_core": 8}
    assert regular_csv(stack, "perfevent-topdown2", *LIVE)


def test_a_pause_has_no_values_and_the_csv_keeps_its_columns(new_stack):
    stack = steady(new_stack, "zen4", ["ipc", "os", "memory"])
    logger = Logger(stack, ["perfevent.bundle", "perfevent.ratio", "perfevent.active"])
    logger.wait_for(IPC)
    holder = stack.spawn([BUILD / "perfalloc"])
    wait_until(lambda: stack.client.value("perfevent.status.paused"), "the pause")
    assert not numbers(table(stack, "perfevent", *LIVE)[-1])
    assert not any(map(numbers, table(stack, "perfevent-memory", *LIVE)))
    logger.wait_for("perfevent.active")
    stop(holder)
    logger.wait_for(IPC)
    logger.stop()

    rows = table(stack, "perfevent", "-a", logger.archive)
    runs = [has_value for has_value, _ in groupby(row["IPC"] != "N/A" for row in rows)]
    assert runs[-3:] == [True, False, True]
    assert {round(numbers(row).get("IPC", 1.5), 1) for row in rows} == {1.5}
    assert [row[IPC] or "N/A" for row in regular_csv(stack, "perfevent", "-a", logger.archive)] == [
        row["IPC"] for row in rows]
    by_cpu = table(stack, "perfevent-cpu", "-a", logger.archive)
    assert {row["CPU"] for row in by_cpu} == {f"cpu{number}" for number in range(8)}
    assert regular_csv(stack, "perfevent-cpu", "-a", logger.archive)
    rates = [numbers(row).get("total") for row in
             table(stack, "perfevent-memory", "-a", logger.archive, "-t", "0.05")]
    assert any(rates) and 0 not in rates


def test_a_view_shows_the_bundles_that_there_are(new_stack):
    stack = new_stack("[bundles]\nos\n").start()
    logger = Logger(stack, ["perfevent"])
    logger.wait_for("perfevent.bundle.os.total.page_faults", 2)
    later = datetime.now().strftime("@%H:%M:%S.%f")
    logger.wait_for("perfevent.bundle.os.total.page_faults")
    logger.stop()
    for source in LIVE, ["-a", logger.archive], ["-a", logger.archive, "-S", later]:
        assert list(numbers(table(stack, "perfevent", *source)[-1])) == ["switches", "faults"]
        done = stack.run("pmrep", "-c", VIEWS, *source, ":perfevent-topdown", check=False)
        assert done.returncode == 1
        assert re.search("Not one known|All metrics are unknown", done.stderr)


def test_each_chip_has_a_heading(new_stack):
    chips = {f"hv_24x7.PM_PB_CYC chip:{chip}": 1 + chip for chip in range(2)}
    stack = steady_stack(new_stack, "[dynamic]\nhv_24x7.PM_PB_CYC\n", describe("power9"), chips)
    shown = numbers(table(stack.start(), "perfevent-chips", *LIVE)[-1])
    assert {chip: rate / shown["chip0"] for chip, rate in shown.items()} == pytest.approx(
        {f"chip{chip}": 1 + chip for chip in range(2)}, rel=0.1)


def test_the_cgroup_view_shows_new_pods_apart_and_no_idle_one(tree, new_stack):
    pod = ("kubepods-besteffort.slice/kubepods-besteffort-pod" + "0" * 35 + "{}.slice").format
    tree.make(pod("a"))
    stack = new_stack(tree.config("*/*", "ipc"))
    bundle = stack.config_file.parent / "bundles/ipc.conf"
    bundle.parent.mkdir()
    bundle.write_text("[outputs]\nn = count\n[ratios]\nipc = n / n\n[variant any]\nn = faults\n")
    stack.start()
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
