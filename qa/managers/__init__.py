# SPDX-License-Identifier: GPL-2.0-or-later
"""The agent's package under real systemd, Slurm, Podman, a kubelet and Prometheus, in a guest."""
