# SPDX-License-Identifier: GPL-2.0-or-later
"""bash completion of pcp perfevent."""

import pytest

from harness.programs import ROOT, run

pytestmark = pytest.mark.once

SCRIPT = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
$(complete -p "$1" | grep -o '_pcp[a-z_]*'); echo "${COMPREPLY[@]}" """


@pytest.mark.parametrize("line, offered", [
    ("pcp-perfevent ", "list check status report summary job top topdown reload rewrite compare"),
    ("pcp perfevent re", "report reload rewrite"),
    ("pcp -h perf1 perfevent c", "check compare"),
    ("pcp perfevent check -", "-C -D -n -v --json"),
    ("pcp perfevent status -", "-h -v --json"),
    ("pcp perfevent list -", "--json"),
    ("pcp perfevent check re", ""),
    ("pcp perfevent topdown -", "-a -C -h -l -S -s -T -t --cgroup --pid --drill --json"),
    ("pcp perfevent top -",
     "-a -h -n -r -S -s -T -t -w --processes --threads --cgroup --pid --json"),
    ("pcp perfevent top --pid ", ""),
    ("pcp perfevent summary -b p", "process"),
    ("pcp perfevent top -n ", ""),
    ("pcp perfevent summary -b c", "cgroup core core_type"),
    ("pcp upt", "uptime"),
])
def test_completion(line, offered):
    done = run(["bash", "-c", SCRIPT, ROOT / "config/completion/pcp-perfevent.bash",
                *line.split(" ")])
    assert done.stdout.strip() == offered


@pytest.mark.parametrize("line, offered", [
    ("pcp-perfevent top -r m", "major_faults migrations"),
    ("pcp-perfevent top migrations os.p", "os.page_faults"),
    ("pcp-perfevent top -a archive m", ""),
    ("pcp-perfevent top --processes m", ""),
    ("pcp-perfevent top --threads pa", "page_faults"),
])
def test_top_is_offered_the_local_agents_metrics(start, line, offered):
    stack = start("[cgroups]\nmatch = /\nevents = os\n")
    done = stack.run("bash", "-c", SCRIPT, ROOT / "config/completion/pcp-perfevent.bash",
                     *line.split(" "))
    assert done.stdout.strip() == offered


def test_cgroups_are_offered_with_their_names_quoted(tree):
    tree.make("a $(b)")
    done = run(["bash", "-c", SCRIPT, ROOT / "config/completion/pcp-perfevent.bash",
                "pcp-perfevent", "top", "--cgroup", tree.instance("a")])
    assert done.stdout.strip() == tree.instance(r"a\ \$\(b\)/")
