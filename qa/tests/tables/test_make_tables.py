# SPDX-License-Identifier: GPL-2.0-or-later
"""make tables, from a kernel's tree and from its tarball."""

import shutil

import pytest

from harness.programs import ROOT, run

pytestmark = pytest.mark.once

ARCH = "tools/perf/pmu-events/arch"
KEPT = {"x86/mapfile.csv": f"{ARCH}/x86/mapfile.csv", "x86/a/b.json": f"{ARCH}/x86/a/b.json",
        "COPYING": "COPYING", "GPL-2.0": "LICENSES/preferred/GPL-2.0"}


@pytest.fixture
def tree(tmp_path):
    root = tmp_path / "linux 7.0"
    for path in [*KEPT.values(), f"{ARCH}/test/t.json", "drivers/x/COPYING"]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(path)
    return root


def make_tables(tmp_path, source, check=True):
    return run(["make", "-s", "-C", ROOT, "tables", f"B={tmp_path}/out", f"LINUX={source}"],
               check=check)


def contents(tmp_path):
    return {str(file.relative_to(tmp_path / "out/tables")): file.read_text()
            for file in (tmp_path / "out").rglob("*") if file.is_file()}


@pytest.mark.parametrize("archive", [None, "gztar", "xztar"])
def test_the_tables_and_their_licence_replace_older_ones(tmp_path, tree, archive):
    (tmp_path / "out/tables").mkdir(parents=True)
    (tmp_path / "out/tables/older").touch()
    make_tables(tmp_path, shutil.make_archive(tree, archive, tmp_path, tree.name) if archive
                else tree)
    assert contents(tmp_path) == KEPT


def test_a_wrong_source_is_named_and_the_old_tables_stay(tmp_path, tree):
    make_tables(tmp_path, tree)
    for source in tmp_path / "missing", tree / "drivers", tree / "COPYING":
        done = make_tables(tmp_path, source, check=False)
        assert done.returncode and f"{source} " in done.stderr and "LINUX=PATH" in done.stderr
        assert contents(tmp_path) == KEPT
