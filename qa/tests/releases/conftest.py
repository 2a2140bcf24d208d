# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs each test of this folder against every pinned release."""

import pytest

from releases.builds import RELEASES, RELEASES_WITH_FORMULAS, Build, build_release


def abbreviated(commit: str) -> str:
    return commit[:7]


@pytest.fixture(scope="session", params=RELEASES, ids=abbreviated)
def release(request: pytest.FixtureRequest) -> Build:
    return build_release(request.param)


@pytest.fixture(scope="session", params=RELEASES_WITH_FORMULAS, ids=abbreviated)
def formula_release(request: pytest.FixtureRequest) -> Build:
    return build_release(request.param)
