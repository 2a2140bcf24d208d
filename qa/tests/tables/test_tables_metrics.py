# SPDX-License-Identifier: GPL-2.0-or-later
"""The tables' metrics through the agent, against oracle/expected.py and against perf."""

import re

import pytest

from e2e.scripted import describe, pass_round, problems, seeded_stack
from oracle.cases import PERFS_TOPOLOGY, TSX_AND_PMEM, Case, catalog, intel, metrics_of
from oracle.expected import Expected
from oracle.formulas import metrics_in
from oracle.tables import (CPUS, TABLES, Cpu, check, complete, environment, needs_tables,
                           perf_environment, perf_metric_attributes, perf_refuses)

pytestmark = needs_tables

AGENT_ENV = {"PERFEVENT_TABLES": str(TABLES), "LIBPFM_FORCE_PMU": "none"}

# Made when needed, since some read the tables.
CASES = {
    "sapphire-rapids": lambda: Case(CPUS["sapphire-rapids"], complete(
        "sapphire-rapids", intel(143, 8, "0,2,4,6", "1,6", "0,4", "2,6") + TSX_AND_PMEM)),
    "zen4": lambda: Case(CPUS["zen4"], complete("zen4")),
    "power10": lambda: Case(CPUS["power10"], complete("power10", catalog("powerpc/power10"))),
    "neoverse-v2": lambda: Case(CPUS["neoverse-v2"], complete("neoverse-v2")),
    "skylake-sp": lambda: Case(CPUS["skylake-sp"], complete(
        "skylake-sp", intel(85, 4, "0,2,4,6", "3,6,7", "0,4", "2,3,6,7"))),
    "skylake-sp-without-smt": lambda: Case(CPUS["skylake-sp"], complete(
        "skylake-sp", intel(85, 4, "0-7", "3,6,7", "0,4", "2,3,6,7")
        + "cpus 0-7 sockets=2 threads=1")),
    # Linux 6.12 gives it no C7 or C9 package state, and calls the arbiter's cmask "threshold".
    "alder-lake": lambda: Case(
        CPUS["alder-lake"],
        complete("alder-lake", intel(151, 2, "0,2,4-7", "1,6,7", "0", "2,3,6,8,10")),
        "C[79]_Pkg_Residency|tma_info_system_mem_parallel_reads",
        "cstate_pkg/c[79]-|UNC_ARB_DAT_OCCUPANCY.RD/cmask",
        "has no (event 'c[79]-residency'|term 'cmask')"),
    # The nest's counters belong to the hypervisor.
    "power9": lambda: Case(
        Cpu("0x004e0202", "powerpc/power9", 11),
        describe("power9", "proc/cpuinfo = revision : 2.2 (pvr 004e 0202)\n[hv_24x7]\n"
                 "events/CPM_CS_32MHZ_CYC = domain=?,offset=0x20,core=?,lpar=0x0"),
        "mcs(01|23)-(read|write)|powerbus_freq|Memory-bandwidth-MCS", "nest_", "no PMU 'nest_"),
}


def parent_of(metric):
    return next((group.removesuffix("_group") for group in metric.groups
                 if re.fullmatch(r"tma_[a-z]\w+_group", group)), None)


def expected_values(expected, metrics, missing, round_number):
    """By the name below perfevent. Each core type adds its own instances."""
    found = {}
    for metric in metrics:
        texts = {"metric": metric.formula}
        if metric.threshold and not expected.events(metric, metric.threshold) & missing:
            texts["formula.threshold.metric"] = metric.threshold
        for subtree, text in texts.items():
            for total, values in zip(("", "total."), expected.values(metric, text, round_number)):
                found.setdefault(f"perfevent.{subtree}.{total}{metric.served_name}", {}).update({
                    instance: value * metric.scale if subtree == "metric" else int(bool(value))
                    for instance, value in values.items()})
    return found


@pytest.mark.parametrize("machine", [
    pytest.param(machine, marks=[] if machine == "alder-lake" else pytest.mark.once)
    for machine in CASES])
def test_every_metric_agrees_with_an_independent_evaluation(new_stack, tmp_path, machine):
    assert_values_agree(new_stack, tmp_path, CASES[machine]())


def fetch_in_parts(stack, names):
    """libpcp miscounts the names of a look-up that needs several messages."""
    return {name: values for first in range(0, len(names), 500)
            for name, values in stack.client.fetch_all(names[first:first + 500]).items()}


def assert_values_agree(new_stack, tmp_path, case, other_events=()):
    config = "\n".join(["[metrics]", "all", "[dynamic]", *other_events, ""])
    stack = seeded_stack(new_stack, config, case.description, AGENT_ENV).start()
    perfs = stack.env | perf_environment(case.description, case.cpu, tmp_path)
    expected = Expected(metrics_of(case.cpu), stack.sysfs)
    missing = {event for event in expected.all_events() if re.match(case.lacks, event)}
    expected.encode(expected.all_events() - missing | set(other_events), perfs)

    refused = [metric for metric in expected.metrics if expected.events(metric) & missing]
    assert refused == [metric for metric in expected.metrics
                       if re.fullmatch(case.refused, metric.name)]
    assert all(perf_refuses(event, perfs) for event in missing if not event.endswith(":R"))
    absent = refused + [metric for metric in expected.metrics
                        if metric not in refused and expected.measures_nothing(metric)]
    assert [problem for problem in problems(stack)
            if not re.search(f"{case.reason}|lacks what it measures".lstrip("|"), problem)] == []
    assert len(absent) == sum(1 + int(more or 0) for problem in problems(stack)
                              for more in re.findall(r":2: \w+(?: and (\d+) more)?: ", problem))

    counted = [metric for metric in expected.metrics if metric not in absent]
    names = [name for subtree in ("metric", "formula.threshold")
             for name in stack.client.names(f"perfevent.{subtree}") if not name.endswith(".active")]
    # A round is too long for RAPL's counters, which the agent then does not trust.
    of_energy = {metric.served_name for metric in counted
                 if any(event.startswith("power/") for event in expected.events(metric))}
    fetch_in_parts(stack, names)
    for _ in range(2):
        wanted = expected_values(expected, counted, missing, pass_round(stack))
        assert set(names) == set(wanted) and all(wanted.values())
        found = fetch_in_parts(stack, names)
        wrong = [f"{name} is {found[name]}, not {values}" for name, values in wanted.items()
                 if name.split(".")[-1] not in of_energy
                 and found[name] != pytest.approx(values, rel=1e-9, abs=0)]
        assert not wrong, "\n".join(wrong)


@pytest.mark.once
def test_every_formula_threshold_and_unit_of_every_table_parses(tmp_path):
    """As the user's own, so that no machine is needed."""
    directories = {str(file.parent.relative_to(TABLES)) for file in TABLES.glob("*/*/**/*.json")}
    metrics = [metric for directory in directories for metric in metrics_in(directory)]
    settings = sorted({setting for metric in metrics for setting in (
        f"threshold = {metric.formula}", f"threshold = {metric.threshold or 1}",
        f"unit = {metric.scale_unit}")})
    assert len(metrics) > 6000
    # Settings are parsed as they are read, and with no formula nothing is looked up. The last
    # shows that their errors are among those listed.
    lines = [f"f{number}.{setting}" for number, setting in enumerate([*settings, "threshold = +"])]
    found = check("\n".join(["[metrics]", *lines]), environment(describe("vm"), tmp_path)).problems
    [error] = [problem for problem in found if "has a setting but no formula" not in problem]
    assert f"f{len(settings)}.threshold: the formula needs" in error


@pytest.mark.once
@pytest.mark.parametrize("machine, names", {
    "sapphire-rapids": "TopdownL1 TopdownL2 tma_dtlb_load,tma_info_system_kernel_cpi "
                       "tma_info_system_mem_read_latency,tma_info_system_core_frequency",
    "skylake-sp": "TopdownL1 tma_memory_bound,memory_bandwidth_read",
    "alder-lake": "TopdownL1",
    "zen4": "PipelineL2,l3_read_miss_latency,umc_mem_bandwidth",
    "power10": "CPI",
    "neoverse-v2": "MPKI",
}.items(), ids=lambda value: value if value in CASES else "")
def test_a_choice_opens_the_events_that_perf_opens(tmp_path, machine, names):
    case = CASES[machine]()
    ours = environment(case.description, tmp_path)
    perfs = ours | perf_environment(case.description + PERFS_TOPOLOGY, case.cpu, tmp_path / "perf")
    for choice in names.split():
        checked = check(f"[metrics]\n{choice}\n", ours)
        assert checked.attributes == perf_metric_attributes(choice, perfs) != set(), choice


@pytest.mark.once
def test_skylake_s_request_filter_goes_in_the_half_that_the_driver_keeps(tmp_path):
    checked = check("[metrics]\nllc_data_read_mpi_demand_plus_prefetch\n",
                    environment(complete("skylake-sp"), tmp_path))
    assert {config1 for _, _, config1, *_ in checked.attributes} == {0, 0x12d40433 << 32}


@pytest.mark.once
def test_only_what_needs_a_sampled_latency_is_refused_for_one(tmp_path):
    """Meteor Lake has Alder Lake's core PMUs."""
    env = environment(complete("alder-lake"), tmp_path) | {"PERF_CPUID": "GenuineIntel-6-AA-4"}
    expected = Expected(metrics_in("x86/meteorlake"), tmp_path)
    sampled = {metric.name for metric in expected.metrics
               if any(event.endswith("/R") for event in expected.events(metric))}
    names = sorted({metric.served_name for metric in expected.metrics})
    refused = {found[1] for problem in check("\n".join(["[metrics]", *names]), env).problems
               if (found := re.search(r"^error: \S+ (\w+): .*/R is a retirement latency", problem))}
    assert refused == sampled != set()


@pytest.mark.once
def test_a_name_of_both_core_types_has_one_unit_and_the_labels_of_the_larger(new_stack):
    by_core = {core: {metric.name: metric for metric in metrics_in("x86/alderlake")
                      if metric.core == core} for core in ("cpu_core", "cpu_atom")}
    shared = [(metric, by_core["cpu_atom"][name]) for name, metric in by_core["cpu_core"].items()
              if name in by_core["cpu_atom"]]
    stack = seeded_stack(new_stack, "\n".join(["[metrics]", *(large.name for large, _ in shared)]),
                         complete("alder-lake"), AGENT_ENV).start()
    assert any(parent_of(large) != parent_of(small) for large, small in shared)
    for large, small in shared:
        labels = stack.client.labels(f"perfevent.metric.{large.name}")
        assert large.scale_unit == small.scale_unit
        assert (labels.get("units", ""), labels.get("parent")) == (large.unit, parent_of(large))
