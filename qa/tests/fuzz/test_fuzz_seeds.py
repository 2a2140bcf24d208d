# SPDX-License-Identifier: GPL-2.0-or-later
"""The fuzz targets' invariants hold of their seeds, which include every past finding."""

from pathlib import Path

import pytest

from harness.programs import BUILD, ROOT, run

SEEDS = Path(__file__).parent / "seeds"


@pytest.mark.parametrize("target", sorted(path.name for path in SEEDS.iterdir()))
def test_seeds_keep_the_invariants(target):
    seeds = sorted((SEEDS / target).iterdir())
    replayed = run([BUILD / f"qa/tests/fuzz/replay_{target}", *seeds], cwd=ROOT)
    assert replayed.stderr.splitlines() == [str(seed) for seed in seeds]
