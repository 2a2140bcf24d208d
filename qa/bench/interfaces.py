# SPDX-License-Identifier: GPL-2.0-or-later
"""What PCP's own clients cost: on a usual machine, on one ten times its size, and beside peers."""

import re
import time
from itertools import count, islice
from math import nan
from pathlib import Path
from typing import Callable, Iterable, NamedTuple

from bench.agents import new_stack, pmlogconf_request
from bench.cgroup_counting import METRICS, PROCESSES, config, with_cgroup_tree
from bench.measure import await_counters
from bench.pcp_clients import Meter, Spent
from bench.report import Report, figure
from bench.scale import SIMULATED_AGENT
from deploy.prometheus import CONFIG as PROMETHEUS_CONFIG
from harness.cgroups import CgroupTree, why_no_bpf
from harness.host import CPUS, cpu_ns
from harness.metrics import HWCOUNTERS, states
from harness.programs import ROOT, VIEWS
from harness.stack import Stack
from harness.wait import wait_until
from incidents.staged import shipped_config
from oracle.tables import TABLES, complete


class Size(NamedTuple):
    cpus: int
    cgroups: int


SIZES = [Size(40, 130), Size(400, 1300)]
RICHER = """\
[agent]
per = socket
[metrics]
TopdownL1
TopdownL2
[cgroups]
metrics = TopdownL1
[processes]
events = cpu-clock
bundle = ipc
"""
EVENTS = 256
ROWS = SIZES[-1].cgroups
REPLACED = ROWS // 100
LINUX_METRICS = [f"network.interface.in.{name}" for name in ["bytes", "packets", "errors", "drops"]]


def _cgroup_names(numbers: Iterable[int]) -> list[str]:
    return [f"counted-application-{number}.service" for number in numbers]


def _scraped_names() -> str:
    listed, = re.findall(r'names:\s+- "(.*?)"', PROMETHEUS_CONFIG.read_text(), re.DOTALL)
    return re.sub(r"\\\s+", "", listed)


def _described(text: str, tree: CgroupTree, cpus: int) -> Stack:
    machine = complete("sapphire-rapids", f"cpus 0-{cpus - 1} sockets=2 threads=2\n")
    env = {"BENCH_XEON": "1", "BENCH_CGROUPS": str(tree.root), "BENCH_CPUS": str(cpus),
           "PERFEVENT_TABLES": str(TABLES), "LIBPFM_FORCE_PMU": "none"}
    # A reload reads the tables again, and they are in root's cache.
    stack = Stack(text, machine=machine, software=False, program=SIMULATED_AGENT, env=env,
                  options=["-U", "root"])
    for file in (stack.sysfs / "bus/event_source/devices").glob("*/cpumask"):
        file.write_text(f"0,{cpus // 2}\n")
    stack.config_file.with_name("bundles").symlink_to(ROOT / "config/bundles")
    return stack


def _start(stack: Stack) -> Spent:
    """Until every event counts."""
    with stack.agent_down():
        began = time.monotonic()
    wait_until(lambda: "opening" not in states(stack.client).values(), "every event to open")
    return Spent((time.monotonic() - began) * 1e3, cpu_ns(stack.agent_pid) / 1e6, nan, nan)


def _every_client(stack: Stack) -> tuple[int, dict[str, Spent]]:
    """Also gives the number of values in pmlogger's sample."""
    start = _start(stack)
    values = pmlogconf_request(stack).values
    meter = Meter(stack)
    return values, {
        "start": start,
        "reload": meter.run("pmstore", "perfevent.control.reload", 1),
        "pminfo perfevent": meter.run("pminfo", "perfevent"),
        "pminfo -fdtl perfevent": meter.run("pminfo", "-fdtl", "perfevent"),
        "pmval, a ratio by cgroup": meter.run("pmval", "-s", 1, "perfevent.cgroup.ratio.ipc.ipc"),
        "pmrep :perfevent-cgroup, two samples": meter.run(
            "pmrep", "-c", VIEWS, "-s", 2, "-t", 0.01, ":perfevent-cgroup"),
        "pmlogger's start": meter.logger_start("logger.conf"),
        "its later samples": meter.logger_sample("logger.conf"),
        "Prometheus' scrape": meter.scrape(_scraped_names()),
        "the live dashboard's load, with all rows open": meter.call(meter.open_dashboard),
        "its refresh": meter.call(meter.open_dashboard().poll),
    }


def _on_described_machines(report: Report, tree: CgroupTree) -> None:
    configs = {"default": shipped_config(tree), "richer": shipped_config(tree) + RICHER}
    results: dict[str, list[tuple[int, dict[str, Spent]]]] = {name: [] for name in configs}
    for size in SIZES:
        tree.make(*(name for name in _cgroup_names(range(size.cgroups))
                    if not (tree.root / name).exists()))
        for name, text in configs.items():
            with _described(text, tree, size.cpus) as stack:
                results[name].append(_every_client(stack))
    cpus, cgroups = ("/".join(map(figure, numbers)) for numbers in zip(*SIZES))
    for name, ((few, usual), (many, large)) in results.items():
        report.table(f"The {name} config, {cpus} CPUs, {cgroups} cgroups",
                     ["wall, ms", "agent CPU", "pmcd CPU", "client CPU"])
        report.pairs("values that pmlogger logs", [(few, many)])
        for label in usual:
            report.pairs(label, zip(usual[label], large[label]))


def _per_value(meter: Meter, names: list[str],
               turn_over: Callable[[], None] | None = None) -> list[float]:
    """The number of values, and then the us of CPU that each costs all processes together."""
    stack = meter.stack
    leaves = [leaf for name in names for leaf in stack.client.names(name)]
    values = sum(map(len, stack.client.fetch_all(leaves).values()))
    (stack.root / "logger.conf").write_text(f"log mandatory on default {{ {' '.join(names)} }}\n")
    scraped = meter.proxy.text("/metrics", names=",".join(names))
    assert len(re.findall(r"(?m)^\w", scraped)) == values, "pmproxy does not get every value"
    costs = [meter.run("pminfo", "-fdtl", *names).cpu(), meter.scrape(",".join(names)).cpu(),
             meter.logger_start("logger.conf").cpu(), meter.logger_sample("logger.conf").cpu(),
             meter.logger_sample("logger.conf", turn_over).cpu() if turn_over else nan]
    return [values, *(1e3 * cost / values for cost in costs)]


def _events(agent: str) -> list[float]:
    with new_stack(agent, EVENTS) as stack:
        await_counters(stack, EVENTS * len(CPUS))
        return _per_value(Meter(stack), [HWCOUNTERS])


def _our_cgroups(tree: CgroupTree) -> list[float]:
    oldest = count()

    def turn_over() -> None:
        for number in islice(oldest, REPLACED):
            old, new = _cgroup_names([number, number + ROWS])
            (tree.root / old).rmdir()
            tree.make(new)

    with Stack(config(tree, "bpf") + PROCESSES) as stack:
        return _per_value(Meter(stack), METRICS, turn_over)


def _linux_agent() -> list[float]:
    """It serves a network interface for each of our cgroups, from a file in place of /proc's."""
    stack, oldest = Stack("", linux=True), count(step=REPLACED)
    stack.env["LINUX_STATSPATH"] = str(stack.root)
    devices = stack.root / "proc/net/dev"
    devices.parent.mkdir(parents=True)

    def turn_over() -> None:
        first = next(oldest)
        lines = [f"veth{number}:{' 123456' * 16}\n" for number in range(first, first + ROWS)]
        devices.with_suffix(".new").write_text("".join(["Inter-|\n face |\n", *lines]))
        devices.with_suffix(".new").rename(devices)

    turn_over()
    with stack:
        agents = Path(f"/proc/{stack.pmcd.pid}/task/{stack.pmcd.pid}/children").read_text().split()
        pid, = [pid for pid in agents if Path(f"/proc/{pid}/comm").read_text() == "pmdalinux\n"]
        return _per_value(Meter(stack, int(pid)), LINUX_METRICS, turn_over)


def _beside_peers(report: Report, tree: CgroupTree) -> None:
    columns = {"our events": _events("ours"), "stock's": _events("stock")}
    if not why_no_bpf():
        columns |= {"our cgroups": _our_cgroups(tree), "pmdalinux": _linux_agent()}
    report.table("This host: us of CPU a value, in all processes", columns)
    labels = ["values", "pminfo -fdtl", "a scrape", "pmlogger's start", "its later samples",
              f"with {REPLACED} of {ROWS:,} instances replaced in each"]
    for label, *numbers in zip(labels, *columns.values()):
        report.row(label, numbers)


@with_cgroup_tree
def interfaces(report: Report, tree: CgroupTree) -> None:
    if not TABLES.is_dir():
        report.skip("interfaces", "it needs Linux 6.12's source")
        return
    _on_described_machines(report, tree)
    _beside_peers(report, tree)
