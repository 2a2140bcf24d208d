# SPDX-License-Identifier: GPL-2.0-or-later
"""What pmlogger records from the agent on a described machine, with the shipped config and groups.

A seeded archive takes its metrics, descriptors, instances, labels and help text from this.
"""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.cgroups import CgroupTree, usable_mount
from harness.client import Client, Values
from harness.machine import MACHINES
from harness.programs import BUILD, ROOT
from harness.stack import Stack
from incidents.archive_format import DESC, INDOM, Desc, parse_desc, parse_indom, read_metadata
from incidents.staged import shipped_config

MODELS = {"xeon": "sapphire-rapids", "power": "power10", "vm": "vm"}
PROCESSES = "[processes]\nevents = cpu-clock\nbundle = ipc optional\n"
LINUX = ("log advisory on default { kernel.all.cpu kernel.all.uptime }\n"
         "log advisory on once { hinv.ncpu }\n")


class Machine(NamedTuple):
    model: str = "xeon"
    cpus: int = 16
    sockets: int = 2          # on POWER, each has one chip
    uncore: bool = True       # the memory and power bundles
    processes: bool = False

    def description(self) -> str:
        firsts = ",".join(map(str, range(0, self.cpus, self.cpus // self.sockets)))
        changes = {
            "xeon": f"[{{power,uncore_imc_0,uncore_imc_1,uncore_imc_2,uncore_imc_3}}]\n"
                    f"cpumask = {firsts}",
            "power": f"[hv_24x7]\ninterface/sockets = {self.sockets}\ninterface/chipspersocket = 1",
            "vm": ""}
        text = (MACHINES / f"{MODELS[self.model]}.machine").read_text()
        cpus = f"[/]\ncpus 0-{self.cpus - 1} sockets={self.sockets} threads=2"
        return "\n".join([re.sub(r"(?m)^cpus .*", "", text), cpus, changes[self.model], ""])

    def config(self, tree: CgroupTree) -> str:
        text = shipped_config(tree)
        if not self.uncore:
            text = re.sub(r"(?m)^(memory|power) .*", "", text)
        return text + PROCESSES * self.processes


@dataclass
class Metric:
    desc: Desc
    instances: dict[int, str]
    values: Values            # the last that were logged
    help: str
    is_regular: bool          # logged in every sample


@dataclass
class Template:
    metadata: list[tuple[int, bytes]]
    metrics: dict[str, Metric]


def _read(archive: Path) -> Template:
    metadata = list(read_metadata(archive))
    descs = dict(parse_desc(body) for kind, body in metadata if kind == DESC)
    indoms = {parse_indom(body) for kind, body in metadata if kind == INDOM}
    names = [name for name in descs if not name.startswith("pmcd.")]
    client = Client(archive)
    values: dict[str, Values] = {name: {} for name in names}
    for record in client.all_records(names):
        values |= {name: found for name, found in record.items() if found}
    hourly = (ROOT / "config/pmlogconf/status-text").read_text().split()
    return Template(metadata, {name: Metric(
        descs[name], client.instances(name) if descs[name].indom in indoms else {}, values[name],
        client.help(name, long=True) if name.startswith("perfevent.ratio.") else "",
        name not in [*hourly, "hinv.ncpu"]) for name in names})


@cache
def record_template(machine: Machine) -> Template:
    """It needs root, for one real cgroup."""
    mount = usable_mount()
    assert mount, "a seeded archive needs a writable cgroup v2 hierarchy"
    tree = CgroupTree(mount)
    try:
        tree.make("a.service")
        variables = {"BENCH_CGROUPS": str(tree.root), "BENCH_CPUS": str(machine.cpus)}
        if machine.model == "xeon":
            variables["BENCH_XEON"] = "1"
        stack = Stack(machine.config(tree), machine=machine.description(), software=False,
                      linux=True, program=BUILD / "qa/bench/simulated_agent", env=variables)
        stack.config_file.with_name("bundles").symlink_to(ROOT / "config/bundles")
        with stack:
            (stack.root / "var/config/pmlogconf").mkdir()
            (stack.root / "var/config/pmlogconf/perfevent").symlink_to(ROOT / "config/pmlogconf")
            stack.run("pmlogconf", "-c", "-h", stack.host, "logger.conf")
            config = stack.root / "logger.conf"
            config.write_text(LINUX + config.read_text())
            stack.run("pmlogger", "-V", 2, "-h", stack.host, "-c", config, "-t", 0.1, "-s", 6,
                      "-l", "log/template.log", "template")
            return _read(stack.root / "template")
    finally:
        tree.remove()
