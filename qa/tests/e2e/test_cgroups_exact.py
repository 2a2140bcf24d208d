# SPDX-License-Identifier: GPL-2.0-or-later
"""Short jobs have exact counts, however they enter their cgroups.

`make check-kernels` runs this with thousands of jobs, on kernels that preempt.
"""

import os

import pytest

from harness.jobs import assert_jobs_are_exact
from harness.software_machine import needs_two_cpus
from harness.tracefs import needs_tracefs

JOBS = int(os.environ.get("EXACT_JOBS", 200))


@needs_tracefs
@pytest.mark.parametrize("method", ["bpf"], indirect=True)
@pytest.mark.parametrize("way", ["self", "asleep", pytest.param("running", marks=needs_two_cpus),
                                 "clone"])
def test_short_jobs_have_exact_counts_beside_busy_neighbours(tree, method, start, way):
    assert_jobs_are_exact(start, tree, [way], JOBS)
