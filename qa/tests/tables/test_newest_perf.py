# SPDX-License-Identifier: GPL-2.0-or-later
"""Every metric of the newest CPUs against the perf of the same Linux: `make check-newest`."""

import json
import os
import re

import pytest

from harness.machine import PMUS, write_tree
from oracle.cases import PERFS_TOPOLOGY, metrics_of, newest_cases
from oracle.expected import GENERIC_ALIASES, own_code
from oracle.tables import (ORACLE, TABLES, check, environment, perf_environment,
                           perf_metric_attributes)
from test_tables_metrics import assert_values_agree

if "PERFEVENT_ORACLE" not in os.environ:
    pytest.skip("slow, and a new Linux can change what it finds: make check-newest",
                allow_module_level=True)

CASES = newest_cases(TABLES)
SLOTS, HV_24X7, CHIP_BITS = 0x400, "hv_24x7", 0xffff0000
# perf prints 0 or nan for these.
NOT_MEASURED = "lacks what it measures|tables give no mean"
DELIBERATE = "|".join([
    r"lpm_br_taken_\w+",        # corrected, with other events
    # Corrected, where perf stops at the word PEBS.
    "tma_remote_(cache|mem)|tma_bottleneck_(memory_synchronization|other_bottlenecks)",
    r"lpm_br_cond_\w+",         # we also serve the second formula of the name
    "[DI]TLB_MISS_RATE",        # perf adds the metric that it has for every CPU
    # A formula's term replaces the event's own, where perf ORs the two.
    "tma_false_sharing|tma_bottleneck_(data_cache_memory_latency|memory_data_tlbs)",
    # A perf built for x86 knows no #slots, and takes #num_dies from this host.
    "backend_bound|retiring|UNCORE_FREQ"])


def comparable(attributes, sysfs, like=None):
    """Without what differs for no fault of either.

    perf now prefers a PMU's own code to a generic event, and shows topdown's leader. Built for x86
    it counts only the first of POWER's chips. It opens generic events on every core type, also
    where the metric's other events do not count, so only the PMUs of `like` are kept.
    """
    pmus = {int(file.read_text()): file.parent for file in (sysfs / PMUS).glob("*/type")}
    core = min(kind for kind, pmu in pmus.items() if re.match("cpu|armv", pmu.name))
    own = {(*own_code(kind, config, pmus.get(config >> 32, pmus[core])), *rest)
           for kind, config, *rest in attributes}
    idle = {kind for kind, pmu in pmus.items() if like and pmu.name.startswith("cpu_")
            and kind not in {attribute[0] for attribute in like}}
    return {(kind, config, *rest) for kind, config, *rest in own
            if (kind, config) != (core, SLOTS) and kind not in idle
            and not (kind in pmus and pmus[kind].name == HV_24X7 and config & CHIP_BITS)}


@pytest.mark.parametrize("machine", CASES)
def test_each_metric_opens_perfs_events_or_stops_perf_too(tmp_path, machine):
    case = CASES[machine]
    ours = environment(case.description, tmp_path)
    perfs = ours | perf_environment(case.description + PERFS_TOPOLOGY, case.cpu, tmp_path / "perf")
    names = {metric.name for metric in metrics_of(case.cpu)}
    names -= {f"{name}_2" for name in names}
    wrong, served = [], 0
    for name in sorted(names):
        checked = check(f"[metrics]\n{name}\n", ours)
        found = comparable(checked.attributes, tmp_path)
        wanted = comparable(perf_metric_attributes(name, perfs), tmp_path, found)
        refusals = [problem for problem in checked.problems if f": {name}: " in problem]
        if refusals:
            print(refusals[0])
            if wanted and not re.search(NOT_MEASURED, refusals[0]):
                wrong.append(f"perf counts {name}: {refusals}")
        elif found != wanted and not (found and re.fullmatch(DELIBERATE, name)):
            wrong.append(f"{name}: only ours {found - wanted}, only perf's {wanted - found}")
        served += not refusals
    print(f"{machine}: {served} of {len(names)} are served")
    assert served and not wrong, "\n".join(wrong)


@pytest.mark.parametrize("machine", CASES)
def test_every_metric_agrees_with_an_independent_evaluation(new_stack, tmp_path, machine):
    case = CASES[machine]
    # Beside these the agent opens a PMU's own code for a generic event, as perf now does anyway.
    write_tree(case.description, tmp_path)
    own_codes = [f"{alias.parents[1].name}/{name}/{modifiers}"
                 for name in sum(GENERIC_ALIASES.values(), [])
                 for alias in (tmp_path / PMUS).glob(f"*/events/{name}")
                 for modifiers in ("", "G", "kHh", "uH")]
    assert_values_agree(new_stack, tmp_path, case, own_codes)


def test_make_tables_makes_every_metric_that_perfs_build_does():
    def metrics(tables):
        return {str(file.relative_to(tables)): json.loads(file.read_text())
                for file in tables.rglob("*metrics.json") if "test" not in file.parts[-4:]}
    assert metrics(ORACLE / "made") == metrics(TABLES) != {}
