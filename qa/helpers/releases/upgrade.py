# SPDX-License-Identifier: GPL-2.0-or-later
"""What must hold of a release's state file and archives once this build has taken over."""

import re
from pathlib import Path

from harness.client import Client, Values
from harness.logger import Logger
from harness.metrics import problems
from harness.stack import Stack
from releases.builds import CURRENT, Build


def assert_state_file_accepted(stack: Stack, earlier_problems: int | None = None) -> None:
    reported = problems(stack.client)
    assert earlier_problems is None or len(reported) <= earlier_problems, reported
    assert stack.state_file.name not in "".join([*reported, stack.log])


def assert_records_kept(saved: str, stack: Stack) -> None:
    """The state file begins with a release's records, in which a pin was written as a member."""
    def records(text: str) -> list[str]:
        return text.splitlines()[1:-1]

    now = stack.state_file.read_text()
    if now != saved:
        assert now.startswith("perfevent-ids 2\n")
        saved = re.sub(r"^member (?=.*:)", "pin ", saved, flags=re.MULTILINE)
    assert records(now)[:len(records(saved))] == records(saved)


def _samples(archive: Path, metric: str) -> list[Values]:
    if not Client(archive).names(metric):
        return []
    return [values for values in Client(archive).records(metric) if values]


def assert_archives_merge(release: Build, stack: Stack, awaited: str, state: str) -> list[str]:
    """Logs each build until a metric has values. Gives the names in the release's archive.

    The state file is "kept" or "lost" in between. The merged archive is "merged".
    """
    archives = []
    for name, build in ("before", release), ("after", CURRENT):
        logger = Logger(build.start(stack), ["perfevent"], name)
        logger.wait_for(awaited, 2)
        stack.stop()
        archives.append(logger.archive)
        if state == "lost":
            stack.state_file.unlink()
    stack.run("pmlogextract", *archives, "merged")

    names = Client(archives[0]).names()
    for metric in names:
        before, after = (_samples(archive, metric) for archive in archives)
        assert after or not before or metric.startswith("perfevent.status."), metric
        assert _samples(stack.root / "merged", metric) == before + after, metric
    return names
