# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent compare."""

import re

import pytest

from e2e.scripted import steady_stack
from oracle.tables import complete, needs_tables

CONFIG = "[perf]\nperf::cs\n[dynamic]\ncpu-clock\nsoftware.page-faults 0\n"
# Answers perf's control protocol, and reports a count that no half second can hold.
WRONG_PERF = r"""#!/bin/bash
eval "fds=\${$#}"; fds=${fds#fd:}
trap 'printf "1e15\t\tx\t1\t100.00\n" >&2; exit' INT
while :; do read -rt 0.05 -u "${fds%,*}" _ && echo ack >&"${fds#*,}"; done
"""


# Has the metrics that $KNOWN names, and prints the file $ANSWERS. It cannot count tma_lcp.
METRIC_PERF = r"""#!/bin/bash
[ "$1" = list ] && exec echo "$KNOWN"
[ "$2" = -h ] && exec echo --metric-no-threshold
[ "$2" = -vv ] && exec echo "$DEFAULTS"
echo "$* $PERF_CPUID" >>runs
[[ $* == *tma_lcp* ]] && exit 1
eval "fds=\${$#}"; fds=${fds#fd:}
answers=$ANSWERS; [[ $* =~ cputype=([a-z]+) ]] && answers+=.${BASH_REMATCH[1]}
trap 'cat "$answers" >&2; exit' INT
while :; do read -rt 0.05 -u "${fds%,*}" _ && echo ack >&"${fds#*,}"; done
"""


def outcomes(report):
    return dict(re.findall(r"^(\S+) +\d+ +\d+ +(\w+)", report, re.MULTILINE))


def test_our_counts_agree_with_perf_s(new_stack):
    report = new_stack(CONFIG).run("pcp-perfevent", "compare").stdout
    assert outcomes(report) == dict.fromkeys(
        ["perf__cs", "cpu_clock", "software.page_faults"], "agree")


def test_cgroup_sections_are_left_out(tree, method, new_stack):
    tree.make("a")
    stack = new_stack(tree.config(extra="metrics = rate\n[metrics]\nrate = cs / duration_time"))
    report = stack.run("pcp-perfevent", "compare").stdout
    assert outcomes(report) == dict.fromkeys(["software.cpu_clock", "cs"], "agree")
    assert "2 agree, 0 differ, 0 not compared" in report


def test_a_line_that_cannot_be_counted_is_no_pass(new_stack):
    done = new_stack("[dynamic]\ncs\ncyles\n").run("pcp-perfevent", "compare", check=False)
    assert done.returncode == 1
    assert "perfevent.conf:3: unknown event 'cyles'" in done.stdout
    assert "1 agree, 0 differ, 1 not compared" in done.stdout


@pytest.mark.parametrize("perf, expected", [
    (WRONG_PERF, "0 agree, 1 differ, 0 not compared"),
    ("#!/bin/sh\nexit 1\n", "0 agree, 0 differ, 1 not compared"),
], ids=["another count", "no count"])
def test_anything_else_fails(new_stack, perf, expected):
    stack = new_stack("[dynamic]\ncpu-clock\n")
    (stack.root / "perf").write_text(perf)
    (stack.root / "perf").chmod(0o755)
    done = stack.run("pcp-perfevent", "compare", check=False,
                     env=stack.env | {"PATH": f"{stack.root}:{stack.env['PATH']}"})
    assert done.returncode == 1
    assert expected in done.stdout


def test_the_events_of_ones_own_formulas_are_compared_once(new_stack):
    stack = new_stack("[metrics]\na = cpu\\-clock / 2\nb = a + cpu\\-clock\n")
    report = stack.run("pcp-perfevent", "compare").stdout
    assert outcomes(report) == {"cpu_clock": "agree"}
    assert "1 agree, 0 differ, 0 not compared" in report


def compare_metrics(new_stack, machine, rates, known, answers, unknown="", defaults=""):
    """What is said of each metric, and the options of each run of perf."""
    stack = steady_stack(new_stack, f"[metrics]\n{known} {unknown}\n", complete(machine), rates)
    (stack.root / "perf").write_text(METRIC_PERF)
    (stack.root / "perf").chmod(0o755)
    for suffix, text in answers.items():
        (stack.root / f"answers{suffix}").write_text(text)
    report = stack.run(*stack.wrapper, "pcp-perfevent", "compare", check=False, env=stack.env | {
        "PATH": f"{stack.root}:{stack.env['PATH']}", "KNOWN": known, "ANSWERS": "answers",
        "DEFAULTS": defaults}).stdout
    return (dict(re.findall(r"^metric\.(?:total\.)?(\S+) .*?((?:agree|DIFFER|not compared).*)",
                            report, re.MULTILINE)), (stack.root / "runs").read_text().splitlines())


RATES = {"cpu_clk_unhalted.thread": 1000, "inst_retired.any": 1504, "icache_data.stalls": 300,
         "icache_tag.stalls": 300, "memory_activity.stalls_l2_miss": 50}


@needs_tables
def test_metrics_are_judged_by_what_perf_can_print(new_stack):
    said, runs = compare_metrics(
        new_stack, "sapphire-rapids", RATES,
        "cpi tma_info_thread_ipc tma_icache_misses tma_itlb_misses tma_l2_bound "
        "tma_info_inst_mix_ipcall tma_info_inst_mix_ipload", {"": """
     1504   INST_RETIRED.ANY       #     1.50 tma_info_thread_ipc
                                   #      0.7 per_instr  cpi
                                   #      nan tma_info_inst_mix_ipcall
                                   #     4.00 tma_info_inst_mix_ipload
      300   ICACHE_DATA.STALLS     #     30.2 %  tma_icache_misses
                                   #     99.0 %  tma_fetch_latency
      300   ICACHE_TAG.STALLS      #     31.0 %  tma_itlb_misses
       50   STALLS_L2_MISS         #     -5.0 %  tma_l2_bound
"""}, unknown="tma_dsb_switches")
    assert said == {
        "cpi": "agree", "tma_info_thread_ipc": "agree", "tma_icache_misses": "agree",
        "tma_itlb_misses": "DIFFER", "tma_l2_bound": "agree", "tma_info_inst_mix_ipcall": "agree",
        "tma_info_inst_mix_ipload": "not compared: it divided by zero, which perf's formula can "
                                    "hide",
        "tma_dsb_switches": "not compared: this perf lacks it; install one as new as the tables"}
    assert len(runs) == 1 and " -a --metric-no-threshold -M " in runs[0]


@needs_tables
def test_multiplexing_widens_the_bounds_and_one_bad_metric_spoils_no_other(new_stack):
    said, _ = compare_metrics(
        new_stack, "sapphire-rapids", RATES, "tma_icache_misses tma_itlb_misses tma_lcp", {"": """
      300   ICACHE_DATA.STALLS     #     32.0 %  tma_icache_misses        (49.98%)
      300   ICACHE_TAG.STALLS      #     34.0 %  tma_itlb_misses          (50.02%)
"""})
    assert said == {
        "tma_icache_misses": "agree (multiplexed)", "tma_itlb_misses": "DIFFER (multiplexed)",
        "tma_lcp": "not compared: perf cannot count it; try perf stat -a -M tma_lcp"}


@needs_tables
@pytest.mark.parametrize("defaults, guests, name", [
    ("  exclude_guest  1", "yes", "cpi:GH"), ("  exclude_guest  1", "no", "cpi"),
    ("", "yes", "cpi"), ("", "no", "cpi:H")])
def test_perf_is_made_to_treat_guests_as_we_do(new_stack, defaults, guests, name):
    said, runs = compare_metrics(
        new_stack, "sapphire-rapids", RATES, "cpi", {"": f" 1 a # 0.7 per_instr  {name}\n"},
        unknown=f"\n[agent]\nguests = {guests}", defaults=defaults)
    assert said == {"cpi": "agree"} and f" -M {name} " in runs[0]


@needs_tables
def test_perf_gets_the_cpuid_that_the_config_chose(new_stack):
    said, runs = compare_metrics(
        new_stack, "sapphire-rapids", RATES, "cpi", {"": " 1 a # 0.7 per_instr  cpi\n"},
        unknown="\n[agent]\ncpuid = GenuineIntel-6-CF-2")
    assert said == {"cpi": "agree"} and runs[0].endswith(" GenuineIntel-6-CF-2")


@needs_tables
def test_each_core_type_is_compared_by_itself(new_stack):
    said, _ = compare_metrics(
        new_stack, "alder-lake",
        {"cpu_atom/cpu_clk_unhalted.core/": 100, "cpu_atom/topdown_be_bound.all/": 60,
         "cpu_core/topdown-be-bound/": 45, "cpu_core/topdown-retiring/": 55}, "tma_backend_bound",
        {".atom": " 1 a # 12.0 %  tma_backend_bound\n",
         ".core": " 1 a # 45.0 %  tma_backend_bound\n"})
    assert said == {"tma_backend_bound[cpu_atom]": "agree", "tma_backend_bound[cpu_core]": "agree"}


@needs_tables
def test_each_chip_is_compared_with_its_own_line(new_stack):
    name = "PowerBUS_Frequency"
    said, _ = compare_metrics(
        new_stack, "power10", {"hv_24x7/PM_PAU_CYC,chip=1/": 2000}, name,
        {"": "".join(f" 1 a # {value} GHz  {name}_{chip}\n"
                     for chip, value in [(2, "7.0"), (1, "0.0"), (0, "0.0")])})
    assert said == {f"{name}[chip0]": "agree", f"{name}[chip1]": "DIFFER",
                    f"{name}[chip2]": "DIFFER",
                    f"{name}[chip3]": "not compared: perf printed no value for it"}


@needs_tables
def test_a_name_that_perf_cuts_short_is_found(new_stack):
    name = "llc_data_read_demand_plus_prefetch_miss_latency_for_local_requests"
    said, _ = compare_metrics(new_stack, "skylake-sp", {"cycles": 1}, name,
                              {"": f" 1 a #  nan {f'ns  {name}'[:63]}\n"})
    assert said == {name: "agree"}
