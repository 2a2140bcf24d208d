# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf of Linux 6.12 and its event tables, which judge the agent's reading of them."""
