# SPDX-License-Identifier: GPL-2.0-or-later
# make faults      every allocation, open, read, ioctl and bpf() of the agent fails in turn
#
# `make check` runs the same tests on a few calls of each kind.

SHIM := $(B)/qa/helpers/faults/shim.so

.PHONY: faults

# It runs before a sanitizer has started, so it is built without one.
$(SHIM): qa/helpers/faults/shim.c
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(filter-out -fsanitize=%,$(CFLAGS)) -shared -fPIC -o $@ $< -ldl

check-e2e recorded-tests: $(SHIM)

# Much of the time goes in waiting for the agent's timers, so there are more workers than CPUs.
faults: all machines $(SHIM)
	PERFEVENT_BUILD=$(B) PERFEVENT_EVERY_FAULT=1 $(PYTHON) -m pytest -q -n 8 -rfEsP qa/tests/faults
