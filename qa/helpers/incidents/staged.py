# SPDX-License-Identifier: GPL-2.0-or-later
"""What incidents on a real kernel share: the agent with the shipped config, and its pmlogger."""

import re

from harness.cgroups import CgroupTree
from harness.programs import ROOT


def shipped_config(tree: CgroupTree) -> str:
    """It counts the tree's cgroups in place of the presets, whatever a switch costs."""
    text = (ROOT / "config/perfevent.conf").read_text()
    return (re.sub(r"(?m)^preset = .*", f"match = {tree.instance('*')}", text)
            + "[agent]\nmax_overhead = 100%\n")


def logged_by_default() -> list[str]:
    """What the shipped pmlogconf groups log in every sample."""
    groups = [file.read_text() for file in sorted((ROOT / "config/pmlogconf").iterdir())]
    return [name for text in groups if "? include" in text and "\ndelta" not in text
            for name in re.findall(r"(?m)^\t(perfevent\S+)", text)]
