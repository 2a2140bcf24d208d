# SPDX-License-Identifier: GPL-2.0-or-later
"""Adds up the results of `make check`: summary.py DIRECTORY STEP...

A step leaves its exit status in STEP.exit and JUnit XML in STEP.xml or STEP.*.xml. A step that
reports no test, or that exits badly without reporting a failure, counts as one failed test.
"""

import sys
from collections import Counter
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

# An outcome, and what to say about it.
Result = tuple[str, str]


def read_report(report: Path) -> Iterator[Result]:
    try:
        cases = ElementTree.parse(report).iter("testcase")
    except ElementTree.ParseError as error:
        yield "failed", f"{report.name}: {error}"
        return
    for case in cases:
        marks = {mark.tag: mark.get("message") or mark.text or "" for mark in case}
        outcome = ("failed" if marks.keys() & {"failure", "error"}
                   else "skipped" if "skipped" in marks else "passed")
        why = marks.get("failure") or marks.get("error") or marks.get("skipped") or ""
        yield outcome, f"{case.get('name')}: {' '.join(why.split())[:300]}"


def read_step(directory: Path, step: str) -> list[Result]:
    reports = [*directory.glob(f"{step}.xml"), *directory.glob(f"{step}.*.xml")]
    results = [result for report in sorted(reports) for result in read_report(report)]
    exit_file = directory / f"{step}.exit"
    status = exit_file.read_text().strip() if exit_file.exists() else "unknown"
    if not results:
        return [("failed", f"no results, exit status {status}")]
    if status != "0" and all(outcome != "failed" for outcome, _ in results):
        results.append(("failed", f"exit status {status}"))
    return results


def main(directory: str, *steps: str) -> int:
    totals: Counter[str] = Counter()
    for step in steps:
        for outcome, text in read_step(Path(directory), step):
            totals[outcome] += 1
            if outcome != "passed":
                print(f"{outcome.upper()} {step}: {text}")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
