# SPDX-License-Identifier: GPL-2.0-or-later
"""Compares the findings of pcp perfevent report with the truth."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.programs import BUILD, run
from incidents.truth import DAY, UTC_OFFSET

Json = dict[str, Any]

# With fewer nights than this, a nightly job cannot be known from an incident.
NIGHTS = 3


def run_report(archive: Path, *words: Any) -> Json:
    found: Json = json.loads(run([BUILD / "pcp-perfevent", "report", "--json", "-a", archive,
                                  *words], timeout=600).stdout)
    return found


def _overlap(one: Json, other: Json) -> float:
    return float(min(one["end"], other["end"]) - max(one["start"], other["start"]))


def _period(event: Json) -> str:
    start = time.strftime("%m-%d %H:%M:%S CET", time.gmtime(event["start"] + UTC_OFFSET))
    return f"{start} for {(event['end'] - event['start']) / 60:.1f} min"


def _faults(incident: Json, finding: Json, interval: float) -> list[str]:
    """An edge lies inside a sample, and is right within one sample of that one's nearer end."""
    faults = []
    for edge in "start", "end":
        samples = (finding[edge] - incident[edge]) / interval
        if abs(samples) > 1.5:
            faults.append(f"its {edge} is off by {samples:+.1f} samples")
    blamed = [each["instance"] for each in finding["grew"][:1]]
    if not set(blamed) & set(incident["culprits"]) and (blamed or incident["culprits"]):
        faults.append(f"it blames {blamed or 'nobody'}, not {incident['culprits'][:1] or 'nobody'}")
    if finding["kind"] not in incident["kinds"]:
        faults.append(f"it is called {finding['kind']!r}, not {incident['kinds'][0]!r}")
    return faults


@dataclass
class Score:
    # By the type of incident: whether each was found, with the right times, culprit and kind.
    found: dict[str, list[bool]] = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    false_findings: list[str] = field(default_factory=list)

    def add(self, name: str, truth: Json, report: Json) -> None:
        """Any finding but an incident's best is false, so an incident that is split makes some."""
        others = list(report["findings"])
        for incident in truth["incidents"]:
            best = max(others, key=lambda finding: _overlap(finding, incident), default=None)
            faults = ["not found"]
            if best and _overlap(best, incident) > 0:
                others.remove(best)
                faults = _faults(incident, best, truth["interval"])
            self.found.setdefault(incident["type"], []).append(not faults)
            if faults:
                self.misses.append(f"{name}: {incident['type']} ({incident['size']}) at "
                                   f"{_period(incident)}: {'; '.join(faults)}")
        is_short = truth["end"] - truth["start"] < (NIGHTS - 0.5) * DAY
        for finding in others:
            is_nightly = any(_overlap(finding, night) > 0 for night in truth["cron"])
            if not (is_nightly and is_short):
                blamed = [each["name"] for each in finding["grew"][:1]]
                self.false_findings.append(
                    f"{name}: false {finding['kind']!r} at {_period(finding)}, blaming "
                    f"{blamed or 'nobody'}{', during the nightly job' * is_nightly}")

    def totals(self) -> tuple[int, int]:
        """How many incidents were found, and of how many."""
        return sum(map(sum, self.found.values())), sum(map(len, self.found.values()))
