# SPDX-License-Identifier: GPL-2.0-or-later
"""Measures what the agent costs. A missed target is reported, and is not an error."""

import argparse
import os
import platform
import re
import signal
from pathlib import Path

from bench import costs, fetching, incidents
from bench.archive import archive
from bench.cgroups import cgroups
from bench.commands import commands
from bench.default_config import default
from bench.disturbance import disturbance
from bench.formulas import formulas
from bench.interfaces import interfaces
from bench.jobs import jobs, new_cgroups
from bench.processes import processes
from bench.reading import reading
from bench.registers import registers
from bench.report import Report
from bench.scale import scale, slow
from bench.switches import switches
from bench.tables import tables
from harness.host import CPUS
from harness.programs import BUILD, PCP

SECTIONS = {section.__name__: section for section in [
    fetching.fetch, fetching.spacing, fetching.growth, fetching.single, default, costs.idle,
    costs.start, tables, disturbance, cgroups, switches, registers, new_cgroups, jobs, processes,
    scale, slow, formulas, commands, interfaces, reading, archive, incidents.report]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION",
                        help=f"{', '.join(SECTIONS)} (default: all)")
    chosen = parser.parse_args().sections or list(SECTIONS)
    if unknown := [name for name in chosen if name not in SECTIONS]:
        parser.error(f"no section is called {unknown[0]}; choose from {', '.join(SECTIONS)}")
    if os.geteuid():
        parser.error("counting on every CPU needs root")
    # As on Ctrl-C, so that every pmcd and pmlogger is stopped.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(CPUS)} CPUs, {models[0] if models else platform.machine()}, "
          f"Linux {platform.release()}, PCP {PCP['PCP_VERSION']}, load {os.getloadavg()[0]:.2f}")
    print(f"The agent in {BUILD}")
    report = Report()
    for name in chosen:
        SECTIONS[name](report)
    report.summary()


main()
