# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent check."""

import json
import re
import shutil
from pathlib import Path

import pytest

from e2e.scripted import describe, preloading
from harness.programs import BUILD, PCP

GOOD = "[dynamic]\npage-faults\ncontext-switches\n"


def check(new_stack, config, machine):
    stack = new_stack(config, machine=describe(machine), software=False)
    return stack.run("pcp-perfevent", "check", "-n").stdout


def section(report, title):
    return re.search(rf"^{title}:\n((?:  .*\n)*)", report, re.MULTILINE)[1]


def test_check_foretells_what_the_agent_serves(start):
    stack = start(GOOD + "[bundles]\nos\n")
    report = stack.run("pcp-perfevent", "check").stdout
    served = stack.client.names("perfevent.bundle") + stack.client.names("perfevent.hwcounters")
    assert sorted(re.findall(r"perfevent\.\S+", section(report, "Metrics"))) == [
        name for name in served if not name.endswith((".dutycycle", ".active"))]
    opened = stack.client.value("perfevent.status.descriptors.open")
    assert f"Descriptors: {opened} for events" in report
    assert "Not verified" not in report
    assert report.endswith("0 errors, 0 warnings\n")


def test_every_problem_is_shown_and_errors_fail(new_stack):
    stack = new_stack(GOOD)
    file = stack.root / "other.conf"
    file.write_text("[dynamic]\npage-fualts\ncpu-clock\n[bundles]\ntopdwon\n")
    done = stack.run("pcp-perfevent", "check", file, check=False)
    assert done.returncode == 1
    assert re.search(rf"error: {file}:2: .*'page-faults'", done.stdout)
    assert re.search(rf"error: {file}:5: .*'topdown'", done.stdout)
    assert section(done.stdout, "Metrics").split()[0] == "perfevent.hwcounters.cpu_clock.value"


def test_a_missing_file_fails(new_stack):
    done = new_stack(GOOD).run("pcp-perfevent", "check", "absent.conf", check=False)
    assert done.returncode == 1
    assert re.search("absent.conf: the file does not exist", done.stdout)


def test_groups_show_their_counters_and_the_added_slots_leader(new_stack):
    report = check(new_stack, "[dynamic]\ncpu_core/topdown-retiring/\ncpu_atom/topdown-retiring/\n"
                              "branches\n", "alder-lake")
    lines = [line.split() for line in section(report, "Groups").splitlines()]
    groups = {" ".join(head): members for head, members in zip(lines[::2], lines[1::2])}
    assert groups == {
        "cpu_core on cpu0-3: 1 general, 1 fixed, 1 pseudo; may not fit in one group":
            ["slots", "cpu_core.topdown_retiring", "branches"],
        "cpu_atom on cpu4-7: 2 general; may not fit in one group":
            ["cpu_atom.topdown_retiring", "branches"]}
    assert "Not verified" in report


FORMULAS = """[metrics]
ipc = instructions / cycles
ipc.threshold = ipc < 1
cpi = cycles / (instructions + cpu@event=0xc0@ + cpu@instructions@)
ipc, cpi
faults = page\\-faults / cs
"""


def test_a_formula_is_listed_once_and_each_line_has_its_cost(new_stack):
    report = check(new_stack, FORMULAS, "sapphire-rapids")
    assert re.findall(r"perfevent\.(\S+)", section(report, "Metrics")) == [
        "metric.cpi", "metric.faults", "metric.ipc",
        "metric.total.cpi", "metric.total.faults", "metric.total.ipc"]
    assert section(report, r"Cost of \[metrics\]").splitlines() == [
        "  line 2: 1 formula, 2 events, at least 1 group; duty cycle not known in a dry run",
        "  line 4: 1 formula, 2 events, at least 1 group; duty cycle not known in a dry run",
        "  line 5: adds no formula",
        "  line 6: 1 formula, 2 events, 1 group; expected duty cycle 100%"]


def test_formulas_that_share_an_event_give_its_encoding_once(new_stack):
    stack = new_stack("[metrics]\nboth\na = cs / faults\nb = cs * faults\n"
                      "a.group = both\nb.group = both\n")
    report = stack.run("pcp-perfevent", "check", "-v").stdout
    assert re.findall(r"(\S+) line=(\d+)", section(report, "Encodings")) == [
        ("cs", "2"), ("faults", "2")]
    assert "  line 2: 2 formulas, 2 events, 1 group; expected duty cycle 100%\n" in report


def test_an_event_that_fails_is_not_reported_again_for_its_formulas(new_stack):
    stack = new_stack("[bundles]\nipc\n[metrics]\na = branches / 2\nb = branches / 3\n",
                      machine=describe("sapphire-rapids"), software=False)
    # Without a script, every read of this kernel gives nonsense.
    report = stack.run("pcp-perfevent", "check", env=stack.env | preloading()).stdout
    assert sorted(re.findall(r"^warning: \S+ (\S+): ", report, re.MULTILINE)) == [
        "bundle.ipc.cycles", "bundle.ipc.instructions", "formula.event.branches"]


def test_without_privilege_check_says_what_it_could_not_verify(new_stack):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 0:
        pytest.skip("this kernel lets everyone count")
    stack = new_stack(GOOD)
    program = shutil.copy(BUILD / "pcp-perfevent", stack.root)
    report = stack.run(program, "check", user=PCP["PCP_USER"]).stdout
    assert "perfevent.hwcounters.page_faults.value" in section(report, "Metrics")
    assert "Not verified without the privilege" in report


def test_check_shows_the_method_and_each_layout_of_cgroups(tree, method, new_stack):
    tree.make("a1", "a2", "a3", "b")
    stack = new_stack(tree.config("a*", "page-faults", extra=(
        f"[other:cgroups]\nmatch = {tree.instance('b')} {tree.instance('a3')}\nevents = cs")))
    report = stack.run("pcp-perfevent", "check").stdout
    assert f"  4 counted, 0 left out\n  method {method}, as " in section(report, "Cgroups")
    layouts = {(count, frozenset(re.findall(r"/(\w+)(?:,|$)", paths)), frozenset(names.split()))
               for count, paths, names in re.findall(r"(\d+) cgroups? \((.*)\).*\n(.*)",
                                                     section(report, "Groups"))}
    if method == "bpf":
        assert section(report, "Cgroups").endswith("below:\n    page_faults cs\n")
        assert not layouts
    else:
        assert "attributed" not in report
        assert layouts == {(str(len(cgroups)), frozenset(cgroups), frozenset(events))
                           for cgroups, events in [(["a1", "a2"], ["page_faults"]), (["b"], ["cs"]),
                                                   (["a3"], ["page_faults", "cs"])]}


def test_json_says_what_the_text_says(tree, new_stack):
    tree.make("a", "b")
    stack = new_stack(tree.config("*", "page-faults", extra=(
        "[dynamic]\ncs\npage-fualts\n[metrics]\nmine = minor\\-faults / duration_time\n")))
    text = stack.run("pcp-perfevent", "check", "-v", check=False).stdout
    done = stack.run("pcp-perfevent", "check", "-v", "--json", check=False)
    report = json.loads(done.stdout)
    assert (done.returncode, report["ok"], report["verified"]) == (1, False, True)
    assert [each["name"] for each in report["metrics"]] == re.findall(
        r"perfevent\.\S+", section(text, "Metrics"))
    assert report["encodings"] == [line.strip() for line in section(text, "Encodings").splitlines()]
    assert [" ".join(group["events"]) for group in report["groups"]] == re.findall(
        r"^    (.*)", section(text, "Groups"), re.MULTILINE)
    assert [(cost["formulas"], cost["expected_duty_cycle"]) for cost in report["costs"]] == [(1, 1)]
    assert f"2 counted, 0 left out\n  method {report['cgroups']['method']}, " in text
    assert f"{report['descriptors']['needed']} needed in all" in text
    assert text.endswith("".join(f"{each['severity']}: {each['text']}\n"
                                 for each in report["problems"]) + "1 error, 0 warnings\n")


def test_json_of_a_dry_run_gives_no_duty_cycle_that_it_cannot_know(new_stack):
    stack = new_stack("[dynamic]\ncycles\n", machine=describe("sapphire-rapids"), software=False)
    report = json.loads(stack.run("pcp-perfevent", "check", "-n", "--json").stdout)
    assert (report["ok"], report["verified"], report["cgroups"]) == (True, False, None)
    assert [group["expected_duty_cycle"] for group in report["groups"]] == [None]


def test_json_stays_valid_with_a_path_that_is_not_utf8(new_stack):
    stack = new_stack(GOOD)
    file = stack.root / 'a"\n\udcff.conf'
    file.write_text(GOOD)
    report = json.loads(stack.run("pcp-perfevent", "check", "--json", file).stdout)
    assert report["config"] == f'{stack.root}/a"\n?.conf'


@pytest.mark.parametrize("arguments", [[], ["lsit"], ["check", "-x"], ["list", "a", "b"],
                                       ["reload", "--json"]])
def test_misuse_shows_the_usage(new_stack, arguments):
    done = new_stack(GOOD).run("pcp-perfevent", *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Usage: pcp perfevent" in done.stderr


@pytest.mark.parametrize("formula, cause", [
    ("2", "it names none of the bundle's outputs"),
    ("bad + n", "the formulas form a cycle, bad -> bad"),
    ("1 / 0", "it can never have a value")])
def test_a_faulty_ratio_is_an_error_and_one_without_its_output_is_not(new_stack, formula, cause):
    stack = new_stack("[bundles]\nown\n")
    (bundles := stack.config_file.parent / "bundles").mkdir()
    (bundles / "own.conf").write_text(
        f"[outputs]\nn = count\nm = count\n[ratios]\ngood = n / n\nlacking = n / m\n"
        f"bad = {formula}\n[variant any]\nn = cpu-clock\n")
    result = stack.run("pcp-perfevent", "check", stack.config_file, check=False)
    assert f"error: {bundles}/own.conf:7: bad: {cause}" in result.stdout
    assert "perfevent.ratio.own.good" in result.stdout and "1 error, 0 warnings" in result.stdout
    assert result.returncode == 1
