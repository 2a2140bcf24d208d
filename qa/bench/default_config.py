# SPDX-License-Identifier: GPL-2.0-or-later
"""What the shipped config costs, when pmlogger logs it with the shipped pmlogconf groups."""

from contextlib import ExitStack
from functools import partial

from bench.agents import new_stack, pmlogconf_request, served
from bench.clients import median_costs, with_pmlogger
from bench.measure import resident_mb
from bench.report import Report
from bench.scale import SIMULATED_AGENT, reads_per_fetch
from harness.host import CPUS
from harness.machine import MACHINES
from harness.metrics import ACTIVE, HWCOUNTERS
from harness.programs import ROOT
from harness.stack import Stack

ROUNDS = 15
SERVER_CPUS = 192


def _server(config: str) -> Stack:
    """AMD's cores have six counters, as the simulated kernel's do."""
    machine = (MACHINES / "zen4.machine").read_text() + f"""
        cpus 0-{SERVER_CPUS - 1} sockets=2 threads=2
        [{{power,amd_df,amd_l3}}]
        cpumask = 0,{SERVER_CPUS // 2}
        [amd_umc_{{2..3}}]
        cpumask = {SERVER_CPUS // 2}
    """
    stack = Stack(config, machine=machine, software=False, program=SIMULATED_AGENT)
    stack.config_file.with_name("bundles").symlink_to(ROOT / "config/bundles")
    return stack


def _dashboard_names(stack: Stack) -> list[str]:
    return [ACTIVE, *(name for name in stack.client.names("perfevent.bundle")
                      if ".total." not in name and not name.endswith(".active")),
            *(name for name in stack.client.names(HWCOUNTERS) if name.endswith(".value"))]


def _archive_mb_a_day(stack: Stack) -> float:
    """At a sample a minute. The hourly texts are in the first records of each archive."""
    def size(records: int) -> int:
        stack.run("pmlogger", "-h", stack.host, "-c", "logger.conf", "-t", "0.1", "-s", records,
                  "-l", "log/size.log", f"size-{records}")
        return (stack.root / f"size-{records}.0").stat().st_size

    short, long = size(4), size(24)
    sample = (long - short) / 20
    return (24 * 60 * sample + 24 * (short - 3 * sample)) / 1e6


def default(report: Report) -> None:
    config = (ROOT / "config/perfevent.conf").read_text()
    # The last column shows what perfevent.status and perfevent.group add to the fetch section's.
    makers = {"this host": partial(Stack, config), "server": partial(_server, config),
              "256 events": partial(new_stack, "ours", 256, kind="major-faults")}
    with ExitStack() as running:
        stacks = [running.enter_context(make()) for make in makers.values()]
        logged = [pmlogconf_request(stack) for stack in stacks]
        second = [served(stack, _dashboard_names(stack)) for stack in stacks]
        archives = [_archive_mb_a_day(stack) for stack in stacks]
        counters = [stack.client.value(ACTIVE) for stack in stacks]
        sites = [running.enter_context(with_pmlogger(*each))
                 for each in zip(stacks, logged, second)]
        warm = median_costs(ROUNDS, [partial(each.fetch, 20) for each in sites])
        cold = median_costs(ROUNDS, [partial(each.fetch, 1, 100_000) for each in sites])
        reads = [reads_per_fetch(each) if each.stack.program else cost.reads
                 for each, cost in zip(sites, warm)]
        memory = [resident_mb(each.pid) for each in sites]
    report.table("The default config, with every pmlogconf group", makers)
    report.row("CPUs (the server's kernel is simulated)", [len(CPUS), SERVER_CPUS, len(CPUS)])
    report.row("counters", counters)
    report.row("values in pmlogger's sample", (request.values for request in logged))
    report.row("values in the second client's", (request.values for request in second))
    report.row("reads of counters per fetch", reads)
    report.row("agent CPU per fetch, back to back, us", (cost.cpu_us for cost in warm))
    report.row("agent CPU per fetch, 100 ms apart, us", (cost.cpu_us for cost in cold))
    report.row("archive, MB a day", archives)
    report.row("resident memory, MB", memory)
