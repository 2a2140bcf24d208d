# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the kernel makes the agent keep CAP_SYS_ADMIN, it can still do little but count."""

import re

import pytest

from e2e.scripted import preloading
from harness.programs import BUILD, ROOT, run

CLOCK = "perfevent.cgroup.software.cpu_clock.value"


@pytest.mark.parametrize("options, outcome", [([], "refused"), (["-U", "root"], "allowed")])
def test_at_paranoid_3(tree, method, new_stack, options, outcome):
    stack = new_stack(tree.config(), options=options)
    run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", stack.root / "powers.so",
         ROOT / "qa/helpers/e2e/powers.c"])
    (stack.root / "paranoid").write_text("3\n")
    variables = preloading() | {"LD_PRELOAD": str(stack.root / "powers.so")}
    stack.wrapper = ["unshare", "--mount", "sh", "-ec",
                     'mount --bind paranoid /proc/sys/kernel/perf_event_paranoid; exec "$@"', "sh",
                     "env", *(f"{name}={value}" for name, value in variables.items())]
    stack.start()
    expected = dict.fromkeys(["exec", "mount", "trace", "setns", "unshare", "clone"], outcome)
    if "libasan" in run(["ldd", BUILD / "pmdaperfevent"]).stdout:
        expected["trace"] = "allowed"
    assert dict(re.findall(r"tried (\w+): (\w+)", stack.log)) == expected

    tree.make("later")
    stack.reload(tree.config(events="software.cpu-clock software.migrations"))
    assert stack.client.fetch(CLOCK) == {tree.instance("later"): 0}
    assert stack.client.value("perfevent.status.cgroups.method") == method
