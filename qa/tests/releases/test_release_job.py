# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent job reads what pmlogger logged from each release."""

import pytest

from harness.job_report import runs_of
from harness.logger import Logger
from harness.programs import run

pytestmark = pytest.mark.once

FAULTS = "perfevent.cgroup.page_faults.value"


def test_a_jobs_totals_are_its_last_logged_ones_and_are_not_called_whole(release, tree, new_stack):
    tree.make("job_9")
    stack = new_stack(f"[cgroups]\nmatch = {tree.instance('*')}\nevents = page-faults\n")
    release.start(stack)
    logger = Logger(stack, ["perfevent"])
    run(["sh", "-c", f"echo 0 >{tree.root}/job_9/cgroup.procs; exec ls"])
    logger.wait_for(FAULTS)
    logger.stop()
    job, = runs_of("-a", logger.archive.parent, "9")
    assert job["totals"]["page_faults"] == logger.samples(FAULTS)[-1][tree.instance("job_9")] > 0
    assert (job["start"], job["end"], job["whole"]) == (None, None, None)
