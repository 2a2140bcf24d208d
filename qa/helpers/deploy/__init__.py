# SPDX-License-Identifier: GPL-2.0-or-later
"""The software around a deployed agent: the installed PCP, pmie, pmproxy and Grafana."""
