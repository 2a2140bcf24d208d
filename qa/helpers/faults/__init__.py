# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes the agent's calls fail, and watches what its clients then see."""
