# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeded archives of hosts with known incidents, and the score of a report on them."""
