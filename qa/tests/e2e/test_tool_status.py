# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent status."""

import json
import re

from e2e.platforms import PLATFORMS
from e2e.scripted import scripted_stack, seeded_stack
from harness.logger import Logger
from harness.wait import wait_until
from oracle.tables import complete, needs_tables

GOOD = "[dynamic]\npage-faults\ncontext-switches\n"
SKIPPED = "nonesuch/a/ optional\nnonesuch/b/ optional\n"


def below_the_machine(report):
    """What this host lacks comes first."""
    return report[report.index("Status:"):]


def test_optional_lines_that_are_skipped_are_folded_and_no_concern(start):
    stack = start(GOOD + SKIPPED)
    report = stack.run("pcp-perfevent", "status").stdout
    lacks = stack.client.value("perfevent.status.lacks")
    verdict = "counting what this machine can" if lacks else "all is well"
    assert below_the_machine(report).startswith(
        f"Status:      {verdict}\nEvents:      2 counting, 2 skipped\n")
    assert "\n2 counting: page_faults, context_switches\n2 skipped: " in report
    assert "note:" not in report
    assert stack.run("pcp-perfevent", "status", "-v").stdout.count("note:") == 2
    assert stack.run("pcp-perfevent", "reload").stdout.startswith(
        "note: optional lines are skipped; `pcp perfevent status -v` says why\nReloaded ")


def test_an_error_comes_first_and_its_reason_is_given_once(start):
    report = start(GOOD + "page-fualts\n").run("pcp-perfevent", "status").stdout
    assert below_the_machine(report).startswith("Status:      1 error in the config\n"
                                                "Events:      2 counting, 1 refused\n")
    assert report.count("'page-faults'") == 1


@needs_tables
def test_a_line_with_many_problems_hides_no_other_lines(new_stack):
    stack = seeded_stack(new_stack, "[metrics]\nall\n[dynamic]\npage-fualts\n", complete("power10"),
                         {"LIBPFM_FORCE_PMU": "none"}).start()
    warnings = stack.client.value("perfevent.status.config.warnings")
    report = stack.run("pcp-perfevent", "status").stdout
    assert len(report.splitlines()) < 25 < warnings
    assert f"warning: {stack.config_file}:2: and {warnings - 3} more, which -v gives\n" in report
    assert f"error: {stack.config_file}:4: " in report
    assert stack.run("pcp-perfevent", "status", "-v").stdout.count("\nwarning: ") == warnings


@needs_tables
def test_a_state_with_many_reasons_takes_few_lines_and_loses_no_event(new_stack):
    # This kernel refuses all but the bundles' events.
    stack = scripted_stack(new_stack, "[metrics]\nall\n", complete("zen4"),
                           PLATFORMS["zen4"].counts)
    stack.env["LIBPFM_FORCE_PMU"] = "none"
    report = stack.start().run("pcp-perfevent", "status").stdout
    folds = [int(count) for count in re.findall(r"^(\d+) refused: ", report, re.MULTILINE)]
    assert len(folds) == 4 and "    for other reasons, which -v gives\n" in report
    assert re.search(rf"^Events: .*\b{sum(folds)} refused", report, re.MULTILINE)


def test_all_is_not_well_if_nothing_counts(start):
    report = start("[dynamic]\n" + SKIPPED).run("pcp-perfevent", "status").stdout
    assert below_the_machine(report).startswith("Status:      nothing is counting")


def test_json_has_each_event_and_problem(start):
    stack = start(GOOD + "nonesuch/a/ optional\npage-fualts\n")
    found = json.loads(stack.run("pcp-perfevent", "status", "--json").stdout)
    assert (found["ok"], found["concerns"]) == (False, ["1 error in the config"])
    assert (found["config"], found["section"]) == (str(stack.config_file), None)
    assert found["descriptors"]["open"] == stack.client.value("perfevent.status.descriptors.open")
    assert [(each["state"], each["expected_duty_cycle"]) for each in found["events"]] == [
        ("counting", 1), ("counting", 1), ("skipped", None), ("refused", None)]
    assert {each["name"]: each["reason"] or "" for each in found["events"]} == stack.client.fetch(
        "perfevent.status.event.reason")
    assert sorted(each["severity"] for each in found["problems"]) == ["error", "note"]


def test_on_request_each_event_has_a_line(start):
    stack = start(GOOD + "software/config=0x7777/\npage-fualts\n")
    report = stack.run("pcp-perfevent", "status", "-v").stdout
    assert f"Config:      {stack.config_file}\n" in report
    assert f"Counters:    {stack.client.value('perfevent.active')} active\n" in report
    assert re.search(r"^page_faults +counting$", report, re.MULTILINE)
    assert re.search(r"^software.config_0x7777 +refused: \w", report, re.MULTILINE)
    assert re.search(rf"{stack.config_file}:5: .*'page-faults'", report)
    remote = stack.run("pcp-perfevent", "status", "-v", "-h", f"127.0.0.1:{stack.port}")
    assert remote.stdout == report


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


def test_status_shows_a_pause_and_who_holds_the_counters(start):
    stack = start(GOOD)
    report = stack.run("perfalloc", "pcp-perfevent", "status", "-v").stdout
    assert re.search(r"Status: +paused by perfalloc\nEvents: +2 paused\nHeld by: +pid \d+", report)
    assert re.search(r"^page_faults +paused", report, re.MULTILINE)
    found = json.loads(stack.run("perfalloc", "pcp-perfevent", "status", "--json").stdout)
    assert (found["ok"], found["paused"], found["active"]) == (False, True, 0)
    assert "status --json" in found["holders"][0]


def test_status_without_pmcd_fails(start):
    stack = start(GOOD)
    stack.stop()
    done = stack.run("pcp-perfevent", "status", "-h", stack.host, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert "pmcd" in done.stderr


def test_it_says_whether_a_pmlogger_records_the_agent(start):
    stack = start(GOOD)

    def logged():
        return re.search("\nLogged: +(.*)", stack.run("pcp-perfevent", "status").stdout)[1]

    assert logged().startswith("no, as no pmlogger is connected; ")
    other = Logger(stack, ["pmcd.pid"], "other")
    other.wait_for("pmcd.pid", 1)
    assert logged().startswith("no, as pmlogger's config leaves the agent out; ")
    ours = Logger(stack, ["perfevent.hwcounters"])
    ours.wait_for("perfevent.hwcounters.page_faults.value", 1)
    assert logged() == f"in {ours.archive}"
    assert json.loads(stack.run("pcp-perfevent", "status", "--json").stdout)["logged"] == {
        "state": "yes", "archives": [str(ours.archive)], "reason": None}
    # As for a pmlogger on another host.
    ours.archive.with_suffix(".meta").unlink()
    assert logged().startswith("not known, as a pmlogger is connected, ")
