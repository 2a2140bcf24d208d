# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent list."""

import json
import re

import pytest

from e2e.platforms import PLATFORMS
from e2e.scripted import ALL_MACHINES, describe
from oracle.tables import complete, needs_tables


def listed(stack, *pattern):
    """Each line's description, by the part before its comment."""
    lines = stack.run("pcp-perfevent", "list", *pattern).stdout.splitlines()
    return {line.partition("#")[0].strip(): line.partition("# ")[2] for line in lines
            if line and not line.startswith("#")}


def described(new_stack, machine):
    stack = new_stack("", machine=describe(machine), software=False)
    # libpfm would otherwise add the events of the real CPU.
    stack.env["LIBPFM_FORCE_PMU"] = "none"
    return stack


def assert_pasteable(stack, lines):
    stack.write_config("".join(f"{line}\n" for line in lines))
    report = stack.run("pcp-perfevent", "check", "-nv").stdout
    served = {int(number) for number in re.findall(r" line=(\d+) ", report)}
    # Those under [metrics] may add nothing to the lines above them, and have a test of their own.
    served |= {int(number) for number in re.findall(r"^  line (\d+): ", report, re.MULTILINE)}
    assert [line for number, line in enumerate(lines, 1)
            if number not in served and not re.match(r"$|\[", line)] == []


@pytest.mark.parametrize("machine", ALL_MACHINES)
def test_the_whole_list_can_be_pasted(new_stack, machine):
    stack = described(new_stack, machine)
    lines = stack.run("pcp-perfevent", "list").stdout.splitlines()
    assert_pasteable(stack, lines)
    bundles = [line.split()[0] for line in lines[1:lines.index("")]]
    without_tables = [name for name in bundles if name not in ("flops", "latency")]
    assert without_tables == sorted(PLATFORMS[machine].bundles + ["atop"] * (machine != "vm"))


def metrics_chosen(stack, name):
    stack.write_config(f"[metrics]\n{name}\n")
    return re.findall(r"^  perfevent\.metric\.total\.(\S+)",
                      stack.run("pcp-perfevent", "check", "-n").stdout, re.MULTILINE)


@needs_tables
@pytest.mark.parametrize("machine, group", [("alder-lake", "TopdownL2"), ("power10", "CPI")])
def test_the_metrics_and_groups_are_those_that_would_be_served(new_stack, machine, group):
    stack = new_stack("", machine=complete(machine), software=False,
                      env={"LIBPFM_FORCE_PMU": "none"})
    section = stack.run("pcp-perfevent", "list").stdout.split("[metrics]\n")[1].split("\n\n")[0]
    groups = dict(re.findall(r"^(\S+) +# Group of (\d+) metric", section, re.MULTILINE))
    metrics = re.findall(r"^(\S+) +# (?!Group of )\S", section, re.MULTILINE)
    assert sorted(metrics) == metrics_chosen(stack, "all")
    members = metrics_chosen(stack, group)
    assert int(groups[group]) == len(members)
    assert set(listed(stack, group.lower())) >= {"[metrics]", group, *members}


@needs_tables
def test_metrics_are_searched_like_the_rest(new_stack):
    stack = described(new_stack, "sapphire-rapids")
    assert listed(stack, "tma_info_thread_ip?") == {
        "[metrics]": "", "tma_info_thread_ipc": "Instructions Per Cycle (per Logical Processor)"}
    # This description has no cstate PMU.
    assert stack.run("pcp-perfevent", "list", "C6_Core_Residency", check=False).returncode == 1


@needs_tables
def test_names_that_match_come_before_descriptions_that_do(new_stack):
    stack = described(new_stack, "sapphire-rapids")
    report = stack.run("pcp-perfevent", "list", "latency").stdout
    names, descriptions = (re.findall(r"^(\S+) +#", part, re.MULTILINE)
                           for part in report.split("\n# These match only by their descriptions."))
    assert names and all("latency" in name.lower() for name in names)
    assert "tma_core_bound" in descriptions and "latency" not in " ".join(descriptions).lower()
    assert_pasteable(stack, [line for line in report.splitlines() if not line.startswith("#")])


def test_libpfm_names_can_be_pasted(new_stack):
    stack = described(new_stack, "sapphire-rapids")
    stack.env["LIBPFM_FORCE_PMU"] = "spr"
    lines = stack.run("pcp-perfevent", "list", "spr::*").stdout.splitlines()
    assert len(lines) > 100
    assert_pasteable(stack, lines)


def test_this_machines_list_can_be_pasted(new_stack):
    stack = new_stack("")
    lines = stack.run("pcp-perfevent", "list").stdout.splitlines()
    # Thousands of events on every CPU could pass the limit on descriptors.
    step = len(lines) // 100 + 1
    assert_pasteable(stack, [line for number, line in enumerate(lines)
                             if number % step == 0 or line.startswith("[")])


def test_a_family_is_listed_once(new_stack):
    found = listed(described(new_stack, "skylake-sp"), "CAS_COUNT")
    assert list(found) == ["[dynamic]", "uncore_imc/cas_count_read/", "uncore_imc/cas_count_write/"]
    assert "6 boxes" in found["uncore_imc/cas_count_read/"]


def test_descriptions_are_shown_and_searched(new_stack):
    stack = described(new_stack, "power9")
    assert listed(stack, "processor bus") == {
        "[dynamic]": "", "hv_24x7/PM_PB_CYC/": "Cycles of the processor bus"}
    assert listed(stack, "mem*") == {
        "[bundles]": "", "memory": "Memory bandwidth of each controller or chip"}


def test_a_machine_without_counters_offers_no_hardware_event(new_stack):
    found = listed(described(new_stack, "vm"))
    assert {"page-faults", "msr/tsc/"} <= set(found)
    assert not {"cycles", "LLC-loads"} & set(found)


def test_no_match_is_a_failure(new_stack):
    done = described(new_stack, "vm").run("pcp-perfevent", "list", "nothing-like-it", check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "nothing-like-it" in done.stderr


def test_json_has_the_same_lines_with_their_sections(new_stack):
    stack = described(new_stack, "sapphire-rapids")
    found = json.loads(stack.run("pcp-perfevent", "list", "--json", "branch").stdout)
    assert [each["line"] for each in found] == [
        line for line in listed(stack, "branch") if not line.startswith("[")]
    assert (found[0]["section"], found[-1]["section"]) == ("bundles", "dynamic")
    assert all("branch" in (each["line"] + each["description"]).lower()
               for each in found if each["section"] == "dynamic")
    nothing = stack.run("pcp-perfevent", "list", "--json", "nonesuch", check=False)
    assert (nothing.returncode, json.loads(nothing.stdout)) == (1, [])


@pytest.mark.parametrize("word", ["--json", "faults", "--help"])
def test_output_that_cannot_be_written_is_a_failure(new_stack, word):
    done = new_stack("").run("sh", "-c", f"pcp-perfevent list {word} >/dev/full", check=False)
    assert done.returncode == 1 and "cannot write" in done.stderr
