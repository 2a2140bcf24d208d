# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmark: make bench, and make bench-lab."""
