# SPDX-License-Identifier: GPL-2.0-or-later
"""The tools that other tests trust."""

import sys

import pytest

from harness.machine import PMUS, write_tree
from harness.programs import ROOT, run

pytestmark = pytest.mark.once


def test_a_description_becomes_a_tree(tmp_path):
    write_tree(r"""
        cpus 0-3,8-11 sockets=2 threads=2   # sparse
        [box_{0..1}] type=20
        events/port{2,3} = umask=0x{}\0\c
        die0 = 0000:{}0
    """, tmp_path)
    expected = {
        "devices/system/cpu/online": "0-3,8-11\n", "devices/system/node/node1/cpulist": "8-11\n",
        "devices/system/cpu/cpu10/topology/core_id": "1\n", f"{PMUS}/box_1/type": "21\n",
        f"{PMUS}/box_0/events/port3": "umask=0x3\0", f"{PMUS}/box_1/die0": "0000:10\n"}
    assert {path: (tmp_path / path).read_text() for path in expected} == expected
    with pytest.raises(ValueError, match="description:2: cannot understand"):
        write_tree("\nnonsense", tmp_path)


@pytest.mark.parametrize("cases, status, totals", [
    ("<testcase/><testcase><skipped/></testcase>", 0, "1 passed, 0 failed, 1 skipped"),
    ("<testcase><failure/></testcase><testcase><error/></testcase>", 1,
     "0 passed, 2 failed, 0 skipped"),
    ("<testcase/>", 139, "1 passed, 1 failed, 0 skipped"),
    ("<testcase", 0, "0 passed, 1 failed, 0 skipped"),
    (None, 0, "0 passed, 1 failed, 0 skipped"),
], ids=["good", "failures", "crash", "cut-short", "missing"])
def test_the_summary_counts_crashes_and_missing_results(tmp_path, cases, status, totals):
    (tmp_path / "step.exit").write_text(f"{status}\n")
    if cases:
        (tmp_path / "step.group.xml").write_text(f"<testsuite>{cases}</testsuite>")
    done = run([sys.executable, ROOT / "qa/helpers/summary.py", tmp_path, "step"], check=False)
    assert done.stdout.splitlines()[-1] == totals
    assert (done.returncode == 0) == (" 0 failed" in totals)
