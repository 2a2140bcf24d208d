# SPDX-License-Identifier: GPL-2.0-or-later
"""pcp perfevent compare."""

import re

import pytest

CONFIG = "[perf]\nperf::cs\n[dynamic]\ncpu-clock\nsoftware.page-faults 0\n"
# Answers perf's control protocol, and reports a count that no half second can hold.
WRONG_PERF = r"""#!/bin/bash
eval "fds=\${$#}"; fds=${fds#fd:}
trap 'printf "1e15\t\tx\t1\t100.00\n" >&2; exit' INT
while :; do read -rt 0.05 -u "${fds%,*}" _ && echo ack >&"${fds#*,}"; done
"""


def outcomes(report):
    return dict(re.findall(r"^(\S+) +\d+ +\d+ +(\w+)", report, re.MULTILINE))


def test_our_counts_agree_with_perf_s(new_stack):
    report = new_stack(CONFIG).run("pcp-perfevent", "compare").stdout
    assert outcomes(report) == dict.fromkeys(
        ["perf__cs", "cpu_clock", "software.page_faults"], "agree")


def test_a_line_that_cannot_be_counted_is_no_pass(new_stack):
    done = new_stack("[dynamic]\ncs\ncyles\n").run("pcp-perfevent", "compare", check=False)
    assert done.returncode == 1
    assert "perfevent.conf:3: unknown event 'cyles'" in done.stdout
    assert "1 agree, 0 differ, 1 not compared" in done.stdout


@pytest.mark.parametrize("perf, expected", [
    (WRONG_PERF, "0 agree, 1 differ, 0 not compared"),
    ("#!/bin/sh\nexit 1\n", "0 agree, 0 differ, 1 not compared"),
], ids=["another count", "no count"])
def test_anything_else_fails(new_stack, perf, expected):
    stack = new_stack("[dynamic]\ncpu-clock\n")
    (stack.root / "perf").write_text(perf)
    (stack.root / "perf").chmod(0o755)
    done = stack.run("pcp-perfevent", "compare", check=False,
                     env=stack.env | {"PATH": f"{stack.root}:{stack.env['PATH']}"})
    assert done.returncode == 1
    assert expected in done.stdout
