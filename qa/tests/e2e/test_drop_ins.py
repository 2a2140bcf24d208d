# SPDX-License-Identifier: GPL-2.0-or-later
"""The files for pcp-htop, pcp-dstat and pmchart, each in its real program."""

import re
import shlex
import shutil
import subprocess
import uuid
from configparser import RawConfigParser
from pathlib import Path

import cpmapi
import pytest
from pcp import pmi

from e2e.platforms import JOULE, PLATFORMS, RAPL
from e2e.scripted import describe, scripted_stack
from e2e.tmux import Tmux
from harness.cgroups import why_no_bpf
from harness.default_config import DEFAULT_CONFIG
from harness.jobs import NO_SHEDDING
from harness.programs import BUILD, PCP, ROOT, stop
from harness.summary import START

pytestmark = pytest.mark.once

CONFIG = ROOT / "config"
HTOP, DSTAT = (Path(PCP["PCP_BINADM_DIR"]) / name for name in ("pcp-htop", "pcp-dstat"))
needs_htop = pytest.mark.skipif(not HTOP.exists(), reason="pcp-htop is not installed")
# On the host's own kernel, these stand in for the hardware's bundles.
SOFTWARE_BUNDLES = {"ipc": {"ipc": 0.7}, "cache": {"llc_mpki": 12.5}, "branch": {"mpki": 3.2}}


def with_drop_ins(stack):
    for tool in "htop", "dstat":
        (stack.root / "etc/pcp" / tool).symlink_to(CONFIG / tool)
    (stack.root / "var/config/pmchart").symlink_to(CONFIG / "pmchart")
    stack.env["HOME"] = str(stack.root)
    return stack


def by_default(new_stack, machine):
    """The default config, on a machine whose first socket takes 20 W, and its memory 3 W."""
    energy = {(RAPL, 2): 20 * JOULE // 10**6, (RAPL, 3): 3 * JOULE // 10**6}
    stack = scripted_stack(new_stack, DEFAULT_CONFIG, describe(machine),
                           PLATFORMS[machine].counts | energy)
    (stack.root / "started").touch()
    stack.wrapper.append("SCRIPTED_STEADY=1")
    return with_drop_ins(stack)


def on_software_events(new_stack, config):
    stack = new_stack(config)
    (stack.config_file.parent / "bundles").mkdir()
    for bundle, ratios in SOFTWARE_BUNDLES.items():
        formulas = "".join(f"{name} = {value} * n / n\n" for name, value in ratios.items())
        (stack.config_file.parent / f"bundles/{bundle}.conf").write_text(
            f"[outputs]\nn = count\n[ratios]\n{formulas}[variant any]\nn = cpu-clock\n")
    return with_drop_ins(stack)


def sections(file):
    parser = RawConfigParser()
    parser.read(CONFIG / file)
    return parser.sections()


def dynamic(file):
    return [f"Dynamic({name})" for name in sections(file)]


def start_htop(terminal, stack, *screens, meters=("Blank",)):
    stack.linux = stack.proc = True
    stack.start()
    (stack.root / "htoprc").write_text("\n".join([
        "config_reader_min_version=3", "delay=3", "screen_tabs=1", "header_layout=two_50_50",
        f"column_meters_0={' '.join(meters)}", "column_meter_modes_0=" + "2 " * len(meters),
        "column_meters_1=Blank", "column_meter_modes_1=2",
        *(f"screen:Main={columns}" for columns in screens), ""]))
    terminal.resize(40, 160)
    variables = [f"{name}={stack.env[name]}" for name in ("PCP_DIR", "PCP_CONF", "HOME")]
    terminal.type(shlex.join(["exec", "env", *variables, f"HTOPRC={stack.root}/htoprc",
                              str(HTOP), f"--host={stack.host}"]))


@pytest.fixture
def terminal(tmp_path):
    with Tmux(tmp_path) as tmux:
        yield tmux


@needs_htop
def test_htop_meters_have_their_units_and_no_value_in_a_pause(new_stack, terminal):
    stack = by_default(new_stack, "sapphire-rapids")
    start_htop(terminal, stack, "PID", meters=dynamic("htop/meters/perfevent"))
    # Each second has 358 GiB of reads and 1.8e9 switches. A rate is only as exact as its times.
    terminal.wait_for("IPC: all CPUs: 1.50 avg GHz: 4.", "Clock: GHz: 11.", "busy: 35.00%",
                      "Topdown: ret: 40.00% spec: 10.00% front: 20.00% back: 30.00%\n",
                      "LLC: MPKI: 8.67", "Branches: MPKI: 7.33 missed: 3.67%",
                      "Memory: total: 4", "G/s read: 3", "G/s write: 1",
                      "Power: package: 1", "W DRAM: 1", "Kernel: switches: 1", "/s faults: 3")
    stack.spawn([BUILD / "perfalloc"])
    terminal.wait_for(*(f"{caption}: no data" for caption in
                        "IPC Clock Topdown LLC Branches Memory Power Kernel".split()))


@needs_htop
def test_htop_columns_have_a_counted_process_and_no_other(new_stack, terminal):
    if reason := why_no_bpf():
        pytest.skip(reason)
    command = f"qa{uuid.uuid4().hex[:8]}"
    stack = on_software_events(new_stack, f"[agent]\n{NO_SHEDDING}[processes]\nmatch = {command}\n"
                                          "events = ipc cache branch\n")
    for name in command, f"{command}-not":
        (stack.root / name).symlink_to(shutil.which("bash"))
    start_htop(terminal, stack, " ".join([*dynamic("htop/columns/perfevent"), "PID", "Command"]))
    counted, other = (
        stack.spawn([stack.root / name, "-c", "while :; do read -t 0.02; done"],
                    stdin=subprocess.PIPE) for name in (command, f"{command}-not"))
    terminal.wait_for("LLC/k")
    terminal.press("F4", command, "Enter")
    screen = terminal.wait_for(" 0.7", " 12.5", " 3.2", f"{other.pid} ")
    rows = {int(pid): cells for cells, pid in re.findall(r"^([^|\n]*?) *(\d+) /", screen, re.M)}
    assert [float(cell) for cell in rows[counted.pid].split()] == [0.7, 12.5, 3.2]
    assert re.fullmatch(r"( *(no data|N/A)){3}", rows[other.pid])


@needs_htop
def test_htop_screen_has_a_row_for_each_cgroup(tree, new_stack, terminal):
    if b"/screens/" not in HTOP.read_bytes():
        pytest.skip("this PCP's pcp-htop has no screens; make check-distros has one that does")
    tree.make("busy", "idle")
    stack = on_software_events(new_stack, tree.config(events="cpu-clock page-faults ipc cache"))
    start_htop(terminal, stack)
    worker = stack.spawn(["sh", "-c", "while :; do :; done"])
    (tree.root / "busy/cgroup.procs").write_text(str(worker.pid))
    tabs = re.findall(r"\[([\w/]+)\]", terminal.wait_for("[Perfevent]"))
    terminal.press(*["Tab"] * tabs.index("Perfevent"))
    screen = terminal.wait_for("LLC-MPKI", "0.70    12.50", "/busy", "/idle")
    stop(worker)
    rows = {name: cells.split() for cells, name in re.findall(r"(.*) \S+/(busy|idle)", screen)}
    assert rows["idle"] == ["0", "N/A", "N/A", "0"]
    assert 0.5 < float(rows["busy"][0]) < 500


# By a metric's name below perfevent: its value or rate, and what dstat shows of it, in order.
PLUGINS = {
    "ipc": {"ratio.ipc.total.ipc": (0.75, "0.750"), "ratio.ipc.total.ghz": (1.25, "1.250")},
    "frequency": {"ratio.frequency.total.ghz": (2.9, "2.90"),
                  "ratio.frequency.total.busy": (0.435, "43.5")},
    "topdown": {"ratio.topdown.total.retiring": (0.4, "40"),
                "ratio.topdown.total.bad_speculation": (0.1, "10"),
                "ratio.topdown.total.frontend_bound": (0.2, "20"),
                "ratio.topdown.total.backend_bound": (0.3, "30")},
    "stalls": {"ratio.topdown.total.frontend_bound": (0.2, "20"),
               "ratio.topdown.total.backend_bound": (0.3, "30")},
    "cache": {"ratio.cache.total.llc_mpki": (12.5, "12.50")},
    "branch": {"ratio.branch.total.mpki": (3.25, "3.250")},
    "memory": {"bundle.memory.total.read": (120 * 2**30, "120G"),
               "bundle.memory.total.write": (300 * 2**20, "300M")},
    "traffic": {"bundle.memory.total.traffic": (121 * 2**30, "121G")},
    "chips": {"bundle.memory.traffic": (512.5 * 2**20, "524800k : 1025.0M")},
    "power": {"ratio.power.total.package_watts": (245, "245")},
    "os": {"bundle.os.total.context_switches": (52_000, "52k"),
           "bundle.os.total.migrations": (800, "800"),
           "bundle.os.total.page_faults": (13_000_000, "13M"),
           "bundle.os.total.major_faults": (0, "0")},
}
PAUSED_SECONDS = (3, 4)


def write_paused_archive(path, client, figures):
    """Has the agent's own descriptors. Chip n has n + 1 times the figure."""
    log = pmi.pmiLogImport(str(path))
    chips = log.pmiInDom(127, 1)
    for chip in range(2):
        log.pmiAddInstance(chips, f"chip{chip}", chip)
    descs = {name: client.context.pmLookupDesc(client.context.pmLookupName(name)[0]).contents
             for name in [*figures, "perfevent.status.paused"]}
    has_chips = {name: bool(client.desc(name).indom) for name in descs}
    for name, desc in descs.items():
        log.pmiAddMetric(name, desc.pmid, desc.type,
                         chips if has_chips[name] else cpmapi.PM_INDOM_NULL, desc.sem, desc.units)
    counted = 0
    for second in range(7):
        is_paused = second in PAUSED_SECONDS
        counted += not is_paused
        log.pmiPutValue("perfevent.status.paused", "", str(int(is_paused)))
        for name, figure in {} if is_paused else figures.items():
            value = figure * (counted if descs[name].sem == cpmapi.PM_SEM_COUNTER else 1)
            for times, instance in enumerate(["chip0", "chip1"] if has_chips[name] else [""], 1):
                log.pmiPutValue(name, instance, str(value * times))
        log.pmiWrite(START + second, 0)
    log.pmiEnd()


@pytest.mark.skipif(not DSTAT.exists(), reason="pcp-dstat is not installed")
def test_dstat_plugins_have_their_units_and_no_value_in_a_pause(new_stack):
    stack = by_default(new_stack, "sapphire-rapids").start()
    plugins = sections("dstat/perfevent")
    assert plugins == [f"perfevent-{plugin}" for plugin in PLUGINS]
    write_paused_archive(stack.root / "archive", stack.client, {
        f"perfevent.{name}": figure for columns in PLUGINS.values()
        for name, (figure, _) in columns.items()})
    report = stack.run(DSTAT, "--epoch", *(f"--{plugin}" for plugin in plugins),
                       env=stack.env | {"PCP_ARCHIVE": str(stack.root / "archive")}).stdout
    rows = {int(time) - START: [cell.replace(":", " ").split() for cell in cells]
            for time, *cells in (line.split("|") for line in report.splitlines()[2:])}
    shown = [" ".join(text for _, text in columns.values()).replace(":", " ").split()
             for columns in PLUGINS.values()]
    assert rows[2] == rows[6] == shown
    assert not any(cell for second in PAUSED_SECONDS for cell in rows[second])


@pytest.mark.skipif(not shutil.which("pmchart"), reason="pmchart is not installed")
@pytest.mark.parametrize("machine, views", [
    ("sapphire-rapids", sorted(view.name for view in (CONFIG / "pmchart").iterdir())),
    ("power10", ["Perfevent", "Perfevent.Chips"])])
def test_pmchart_finds_every_plot_with_the_default_config(new_stack, machine, views):
    stack = by_default(new_stack, machine).start()

    def complaints(*views):
        # pmchart -C leaves its pmtime running, which ends with the PID namespace.
        done = stack.run("unshare", "--pid", "--fork", "pmchart", "-CC", "-h", stack.host,
                         *(word for view in views for word in ("-c", view)), check=False,
                         env=stack.env | {"QT_QPA_PLATFORM": "offscreen", "PCP_STDERR": ""})
        return done.returncode, re.findall(r".*(?:Error|Failed).*", done.stderr)

    assert complaints(*views) == (0, [])
    if machine == "power10":
        assert "package_watts" in str(complaints("Perfevent.Power"))
