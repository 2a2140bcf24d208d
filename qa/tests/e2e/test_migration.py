# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent rewrite, on archives that the stock agent wrote."""

import re

import pytest

from harness import archives
from harness.client import Client
from harness.logger import Logger
from harness.programs import PCP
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


def record(stack, version=None):
    wait_until(lambda: stack.client.value("perfevent.active") > 0, "counting to begin")
    logger = Logger(stack, ["perfevent"], version=version)
    logger.wait_for(CLOCK)
    logger.stop()
    return logger.archive


def samples(archive, metric):
    return [values for values in Client(archive).records(metric) if values]


def write_rules(ours, archive):
    (ours.root / "rules").write_text(ours.run("pcp-perfevent", "rewrite", archive).stdout)


def assert_merges_after(passes, stock, ours, metrics, version):
    old, new = record(stock, version), record(ours, version)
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
    # That lists the instances of all times together. This shows them at each time.
    for listing in ours.run("pmdumplog", "-i", merged).stdout.split("InDom: "):
        if listing.startswith(ours.client.desc(metrics[0]).indom):
            names = re.findall(r'"(cpu\d+)"', listing)
            assert len({names.count(name) for name in ours.client.fetch(metrics[0])}) == 1


def assert_refused(ours, reason, *old):
    refused = ours.run("pcp-perfevent", "rewrite", *old, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert reason in refused.stderr


@pytest.mark.parametrize("version", archives.VERSIONS)
def test_a_stock_archive_merges_with_ours_and_keeps_every_value(start, version):
    assert_merges_after(1, start(CONFIG, stock=True), start(CONFIG), [CLOCK, SWITCHES, BOTH],
                        version)


@pytest.mark.parametrize("version", archives.VERSIONS)
def test_instances_that_trade_ids_keep_their_values_or_are_refused(start, version):
    # Stock lists a `node` event's CPUs in the order of the nodes.
    machine = ("cpus 0-1 sockets=2\ndevices/system/node/node0/cpulist = 1\n"
               "devices/system/node/node1/cpulist = 0\n")
    config = "[perf]\nperf::cpu-clock node\n"
    stock = start(config, stock=True, machine=machine)
    assert stock.client.instances(CLOCK) == {0: "cpu1", 1: "cpu0"}
    ours = start(config, machine=machine)
    if version == int(PCP["PCP_ARCHIVE_VERSION"]) == 2:
        assert_merges_after(2, stock, ours, [CLOCK], version)
    else:
        assert_refused(ours, "out of order", record(stock, version))


def test_events_on_different_cpus_are_not_put_in_one_instance_domain(start):
    ours = start(CONFIG.replace("switches 1", "switches"))
    assert_refused(ours, "now share their CPUs", record(start(CONFIG, stock=True)))


def test_an_archive_of_another_config_is_refused_and_left_as_it_was(start):
    swapped = CONFIG.replace("perf::context-switches 1\n", "").replace(
        "[perf]\n", "[perf]\nperf::context-switches 1\n")
    first, second = record(start(CONFIG, stock=True)), record(start(swapped, stock=True))
    ours = start(CONFIG)

    assert_refused(ours, "different events or CPUs", first, second)

    before = samples(second, SWITCHES)
    write_rules(ours, first)
    assert ours.run("pmlogrewrite", "-iq", "-c", "rules", second, check=False).returncode != 0
    assert samples(second, SWITCHES) == before


def test_our_own_archive_needs_no_rules_however_its_cgroups_changed(start, tree):
    """Install looks at every archive. PCP 6.0's libpcp can crash on such a one."""
    metric = "perfevent.cgroup.software.cpu_clock.value"
    tree.make(*(f"{kind}{n}" for kind in "ab" for n in range(20)))
    ours = start(tree.config("a*"))
    logger = Logger(ours, [metric], version=3)
    logger.wait_for(metric, 1)
    # pmlogger writes the small change as a difference, and the large one whole.
    for pattern in "a*[!0]", "b*":
        ours.reload(tree.config(pattern))
        logger.wait_for(metric, 2)
    logger.stop()
    assert len(Client(logger.archive).instances(metric)) == 40
    rules = ours.run("pcp-perfevent", "rewrite", logger.archive).stdout
    assert [line for line in rules.splitlines() if not line.startswith("#")] == []


@pytest.mark.parametrize("stock, arguments, complaint", [
    (False, ["no-such-archive"], "no-such-archive: "),
    (True, ["no-such-archive"], "agent"),
    (False, [], "ARCHIVE"),
])
def test_without_an_archive_or_our_agent_there_are_no_rules(start, stock, arguments, complaint):
    done = start(CONFIG, stock=stock).run("pcp-perfevent", "rewrite", *arguments, check=False)
    assert done.returncode != 0 and done.stdout == ""
    assert complaint in done.stderr
