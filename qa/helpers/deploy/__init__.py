# SPDX-License-Identifier: GPL-2.0-or-later
"""What surrounds a deployed agent: the installed PCP, pmproxy and Grafana."""
