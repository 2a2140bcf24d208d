# SPDX-License-Identifier: GPL-2.0-or-later
"""The pmieconf rules, evaluated by pmie against a private stack."""

import re

from harness.programs import PCP, ROOT
from harness.stack import Stack

SETTINGS = """\
modify global delta "0.2 sec"
modify perfevent.long_pause threshold 0.0005
modify global syslog_action no
modify global user_action yes
modify global user_command "echo $action_expand$"
quit
"""


def alarms(stack: Stack) -> set[str]:
    """The instances for which a rule fires within a few samples."""
    rules = stack.root / "pmieconf"
    if not rules.exists():
        rules.mkdir()
        (rules / "perfevent").symlink_to(ROOT / "config/pmieconf")
        (rules / "global").symlink_to(PCP["PCP_VAR_DIR"] + "/config/pmieconf/global")
        stack.run("pmieconf", "-r", rules, "-f", "pmie.conf", input=SETTINGS)
    output = stack.run("pmie", "-h", stack.host, "-c", "pmie.conf", "-T", "1sec").stdout
    return set(re.findall(r"(\S+)@", output))
