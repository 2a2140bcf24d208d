# SPDX-License-Identifier: GPL-2.0-or-later
"""What the end-to-end tests share: a private PCP stack, a client and described machines."""
