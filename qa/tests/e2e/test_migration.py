# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent rewrite, on archives that the stock agent wrote."""

import pytest

from harness.client import Client
from harness.logger import Logger
from harness.software_machine import needs_two_cpus
from harness.wait import wait_until

pytestmark = needs_two_cpus

CONFIG = """\
[perf]
perf::cpu-clock
perf::task-clock
perf::context-switches 1
[both:derived]
perf::cpu-clock
perf::task-clock
"""
CLOCK = "perfevent.hwcounters.perf__cpu_clock.value"
SWITCHES = "perfevent.hwcounters.perf__context_switches.value"
BOTH = "perfevent.derived.both.value"


def record(stack):
    wait_until(lambda: stack.client.value("perfevent.active") > 0, "counting to begin")
    logger = Logger(stack, ["perfevent"])
    logger.wait_for(CLOCK)
    logger.stop()
    return logger.archive


def samples(archive, metric):
    return [values for values in Client(archive).records(metric) if values]


def write_rules(ours, *archives):
    (ours.root / "rules").write_text(ours.run("pcp-perfevent", "rewrite", *archives).stdout)


def assert_merges_after(passes, stock, ours, metrics):
    old, new = record(stock), record(ours)
    history = {metric: samples(old, metric) + samples(new, metric) for metric in metrics}
    assert ours.run("pmlogextract", old, new, "refused", check=False).returncode != 0

    write_rules(ours, old)
    # pmlogger_daily applies the rules to our archives as well.
    for archive in [old, new] * passes:
        ours.run("pmlogrewrite", "-iq", "-c", "rules", archive)
    ours.run("pmlogextract", old, new, "merged")
    merged = ours.root / "merged"
    for metric in metrics:
        assert samples(merged, metric) == history[metric]
        assert Client(merged).desc(metric) == ours.client.desc(metric)
        assert Client(merged).instances(metric) == ours.client.instances(metric)


def test_a_stock_archive_merges_with_ours_and_keeps_every_value(start):
    assert_merges_after(1, start(CONFIG, stock=True), start(CONFIG), [CLOCK, SWITCHES, BOTH])


def test_instances_that_trade_ids_keep_their_values(start):
    # Stock lists a `node` event's CPUs in the order of the nodes.
    machine = ("cpus 0-1 sockets=2\ndevices/system/node/node0/cpulist = 1\n"
               "devices/system/node/node1/cpulist = 0\n")
    config = "[perf]\nperf::cpu-clock node\n"
    stock = start(config, stock=True, machine=machine)
    assert stock.client.instances(CLOCK) == {0: "cpu1", 1: "cpu0"}
    assert_merges_after(2, stock, start(config, machine=machine), [CLOCK])


def test_an_archive_of_another_config_is_refused_and_left_as_it_was(start):
    swapped = CONFIG.replace("perf::context-switches 1\n", "").replace(
        "[perf]\n", "[perf]\nperf::context-switches 1\n")
    first, second = record(start(CONFIG, stock=True)), record(start(swapped, stock=True))
    ours = start(CONFIG)

    refused = ours.run("pcp-perfevent", "rewrite", first, second, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "different events or CPUs" in refused.stderr

    before = samples(second, SWITCHES)
    write_rules(ours, first)
    assert ours.run("pmlogrewrite", "-iq", "-c", "rules", second, check=False).returncode != 0
    assert samples(second, SWITCHES) == before


@pytest.mark.parametrize("stock, arguments, complaint", [
    (False, ["no-such-archive"], "no-such-archive: "),
    (True, ["no-such-archive"], "agent"),
    (False, [], "ARCHIVE"),
])
def test_without_an_archive_or_our_agent_there_are_no_rules(start, stock, arguments, complaint):
    done = start(CONFIG, stock=stock).run("pcp-perfevent", "rewrite", *arguments, check=False)
    assert done.returncode != 0 and done.stdout == ""
    assert complaint in done.stderr
