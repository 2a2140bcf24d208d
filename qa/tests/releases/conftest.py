# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs each test of this folder against every pinned release."""

import pytest

from releases.builds import RELEASES, Build, build_release


@pytest.fixture(scope="session", params=RELEASES, ids=[commit[:7] for commit in RELEASES])
def release(request: pytest.FixtureRequest) -> Build:
    return build_release(request.param)
