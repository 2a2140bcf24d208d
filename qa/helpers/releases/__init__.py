# SPDX-License-Identifier: GPL-2.0-or-later
"""Earlier releases, built from git history, and how to compare this build with them."""
