# SPDX-License-Identifier: GPL-2.0-or-later
"""bash completion of pcp perfevent."""

import pytest

from harness.programs import ROOT, run

pytestmark = pytest.mark.once

SCRIPT = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
$(complete -p "$1" | grep -o '_pcp[a-z_]*'); echo "${COMPREPLY[@]}" """


@pytest.mark.parametrize("line, offered", [
    ("pcp-perfevent ", "list check status topdown reload rewrite compare"),
    ("pcp perfevent re", "reload rewrite"),
    ("pcp -h perf1 perfevent c", "check compare"),
    ("pcp perfevent check -", "-C -D -n -v"),
    ("pcp perfevent check re", ""),
    ("pcp perfevent topdown -", "-a -C -h -l -S -s -t"),
    ("pcp upt", "uptime"),
])
def test_completion(line, offered):
    done = run(["bash", "-c", SCRIPT, ROOT / "config/completion/pcp-perfevent.bash",
                *line.split(" ")])
    assert done.stdout.strip() == offered
