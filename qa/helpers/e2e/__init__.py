# SPDX-License-Identifier: GPL-2.0-or-later
"""What the end-to-end tests know of described machines and of perf."""
