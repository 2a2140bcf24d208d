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


GENERATOR = "import sys; print(sys.argv[0].split('/')[-1], *sys.argv[1:-1], end='')"


def test_each_model_gets_the_metrics_of_its_vendor_s_script(tmp_path, tree):
    for vendor in "amd", "intel", "arm64":
        (tree / ARCH).with_name(f"{vendor}_metrics.py").write_text(GENERATOR)
    for model in "x86/amdzen6", "arm64/arm/v3", "arm64/arm/cmn", "arm64/ampere/one":
        (tree / ARCH / model).mkdir(parents=True)
    # As in a tree where perf was built.
    (tree / ARCH / "x86/a/extra-metrics.json").write_text("older")
    before = sorted(tree.rglob("*"))
    make_tables(tmp_path, tree)
    assert contents(tmp_path) == KEPT | {
        "x86/a/extra-metrics.json": "intel_metrics.py a",
        "x86/amdzen6/extra-metrics.json": "amd_metrics.py amdzen6",
        "arm64/arm/v3/extra-metrics.json": "arm64_metrics.py arm v3"}
    assert sorted(tree.rglob("*")) == before


def test_a_script_that_fails_is_named_and_the_old_tables_stay(tmp_path, tree):
    make_tables(tmp_path, tree)
    (tree / ARCH).with_name("intel_metrics.py").write_text("raise SystemExit(1)")
    done = make_tables(tmp_path, tree, check=False)
    assert done.returncode and "intel_metrics.py, which makes" in done.stderr
    assert contents(tmp_path) == KEPT


def test_a_wrong_source_is_named_and_the_old_tables_stay(tmp_path, tree):
    make_tables(tmp_path, tree)
    for source in tmp_path / "missing", tree / "drivers", tree / "COPYING":
        done = make_tables(tmp_path, source, check=False)
        assert done.returncode and f"{source} " in done.stderr and "LINUX=PATH" in done.stderr
        assert contents(tmp_path) == KEPT
