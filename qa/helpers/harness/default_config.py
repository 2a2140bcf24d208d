# SPDX-License-Identifier: GPL-2.0-or-later
"""The shipped config, for an agent that runs beside other tests or under emulation."""

from harness.programs import ROOT

# The presets would find other tests' cgroups, whose context switches would have events shed.
DEFAULT_CONFIG = (ROOT / "config/perfevent.conf").read_text() + """
[cgroups]
exclude = /perfevent-qa.*/**
[agent]
max_overhead = 100%
"""
