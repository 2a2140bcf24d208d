# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent check, and status."""

import re
import shutil
from pathlib import Path

import pytest

from e2e.scripted import describe, preloading
from harness.programs import BUILD, PCP
from harness.wait import wait_until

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
        "  line 4: 1 formula, 3 events, at least 1 group; duty cycle not known in a dry run",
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


def test_status_shows_what_counts_and_why_the_rest_does_not(start):
    stack = start(GOOD + "software/config=0x7777/\npage-fualts\n")
    report = stack.run("pcp-perfevent", "status").stdout
    assert f"Config:      {stack.config_file}\n" in report
    assert f"Counters:    {stack.client.value('perfevent.active')} active\n" in report
    assert re.search(r"^page_faults +counting$", report, re.MULTILINE)
    assert re.search(r"^software.config_0x7777 +refused: \w", report, re.MULTILINE)
    assert re.search(rf"{stack.config_file}:5: .*'page-faults'", report)
    assert stack.run("pcp-perfevent", "status", "-h", f"127.0.0.1:{stack.port}").stdout == report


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


def test_status_shows_how_cgroups_are_counted_and_how_many_have_finished(tree, method, start):
    tree.make("stays", "goes")
    stack = start(tree.config())
    (tree.root / "goes").rmdir()
    wait_until(lambda: stack.client.value("perfevent.status.cgroups.finished"), "it to finish")
    reason = stack.client.value("perfevent.status.cgroups.reason")
    assert (f"Cgroups:     1 counted, 0 left out, 1 finished; method {method}, as {reason}\n"
            in stack.run("pcp-perfevent", "status").stdout)
    stack.reload(GOOD)
    assert "Cgroups:" not in stack.run("pcp-perfevent", "status").stdout


def test_status_shows_a_pause(start):
    report = start(GOOD).run("perfalloc", "pcp-perfevent", "status").stdout
    assert "paused by perfalloc" in report
    assert re.search(r"^page_faults +paused", report, re.MULTILINE)


def test_status_without_pmcd_fails(start):
    stack = start(GOOD)
    stack.stop()
    done = stack.run("pcp-perfevent", "status", "-h", stack.host, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pmcd" in done.stderr


@pytest.mark.parametrize("arguments", [[], ["lsit"], ["check", "-x"], ["list", "a", "b"]])
def test_misuse_shows_the_usage(new_stack, arguments):
    done = new_stack(GOOD).run("pcp-perfevent", *arguments, check=False)
    assert (done.returncode, done.stdout) == (2, "")
    assert "Usage: pcp perfevent" in done.stderr
