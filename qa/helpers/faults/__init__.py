# SPDX-License-Identifier: GPL-2.0-or-later
"""Makes the agent's calls fail, and checks what its clients then see."""
