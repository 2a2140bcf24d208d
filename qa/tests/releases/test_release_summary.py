# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent summary reads what pmlogger logged from each release."""

import pytest

from e2e.scripted import describe, steady_stack
from harness.logger import Logger
from harness.summary import summary
from releases.builds import CURRENT

pytestmark = pytest.mark.once

CYCLES = "perfevent.bundle.ipc.total.cycles"


def log(build, stack, name, awaited):
    build.start(stack)
    logger = Logger(stack, ["perfevent"], name=name)
    logger.wait_for(awaited, 5)
    logger.stop()
    return logger


def test_ipc_is_exact_before_and_across_an_upgrade(release, new_stack):
    stack = steady_stack(new_stack, "[dynamic]\ncs\n[bundles]\nipc\n", describe("skylake-sp"),
                         {"cpu/instructions/": 3000, "cpu/cpu-cycles/": 2000})
    loggers = [log(release, stack, "old", CYCLES), log(CURRENT, stack, "new", CYCLES)]
    for source, read in (loggers[0].archive, loggers[:1]), (loggers[0].archive.parent, loggers):
        rows = summary(source)
        ipc = rows["ratio.ipc.total.ipc", None]
        assert (ipc["value"], ipc["method"]) == (pytest.approx(1.5, rel=0.02), "exact")
        assert rows["ratio.ipc.total.ghz", None]["method"] == "exact"
        assert rows["bundle.ipc.total.cycles", None]["count"] == sum(
            samples[-1][None] - samples[0][None]
            for samples in (logger.samples(CYCLES) for logger in read))
    assert summary(source, "-b", "instance")["ratio.ipc.ghz", "cpu0"]["value"] == pytest.approx(
        2, rel=0.2)


def test_the_variant_is_found_from_the_help_text(release, new_stack):
    rates = {f"cpu/event={terms}/": rate for terms, rate in {
        "0x76": 1000, "0xc1": 1200, "0xaa,umask=7": 1500, "0x1a0,umask=1": 1500,
        "0x1a0,umask=0x1e": 3000}.items()}
    stack = steady_stack(new_stack, "[dynamic]\ncs\n[bundles]\ntopdown\n", describe("zen4"), rates)
    rows = summary(log(release, stack, "old", "perfevent.bundle.topdown.total.slots").archive)
    for name, share in {"retiring": 0.2, "bad_speculation": 0.05, "backend_bound": 0.5}.items():
        row = rows[f"ratio.topdown.total.{name}", None]
        assert (row["value"], row["method"]) == (pytest.approx(share, rel=0.02), "exact")


def test_a_releases_metrics_are_exact_or_not_passed_off_as_right(formula_release, new_stack):
    stack = new_stack("[dynamic]\ncs\n[metrics]\nrate = cs / duration_time\ncount = cs\n"
                      "each = page\\-faults / duration_time / rate\neach.unit = 100%\neach:u\n"
                      "per_cpu = cs / duration_time / #num_cpus_online\n")
    logger = log(formula_release, stack, "old", "perfevent.metric.total.rate")
    switches, faults = (
        {cpu: samples[-1][cpu] - samples[0][cpu] for cpu in samples[0]}
        for samples in (logger.samples(f"perfevent.formula.event.{event}.value")
                        for event in ("cs", "page_faults")))
    rows = summary(logger.archive) | summary(logger.archive, "-b", "instance")
    for key, truth in {
            ("metric.total.each", None): 100 * sum(faults.values()) / sum(switches.values()),
            ("metric.each", "cpu0"): 100 * faults["cpu0"] / switches["cpu0"]}.items():
        assert (rows[key]["value"], rows[key]["method"]) == (pytest.approx(truth), "exact")
    for name in "count", "per_cpu":
        assert rows[f"metric.total.{name}", None]["method"] == "unchecked"
    assert rows["metric.total.each_u", None]["method"] != "exact"
