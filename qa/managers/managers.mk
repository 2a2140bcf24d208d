# SPDX-License-Identifier: GPL-2.0-or-later
# make check-managers    our Debian package in a guest with systemd, Slurm, Podman, a kubelet and
#                        Prometheus. It needs root.
#
# MANAGERS_TESTS chooses tests, as in MANAGERS_TESTS='qa/managers/test_slurm.py -k sid'.

MANAGERS_TESTS ?= qa/managers

.PHONY: check-managers

check-managers:
	PERFEVENT_BUILD=$(B) $(PYTHON) -m pytest -v --durations=0 --durations-min=10 $(MANAGERS_TESTS)
