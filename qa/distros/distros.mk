# SPDX-License-Identifier: GPL-2.0-or-later
# make check-distros    `make run` and the unit, end-to-end and packaging tests on newer Debians
#
# SUITES names them, and DEBIAN_MIRROR replaces debootstrap's own.

SUITES ?= trixie sid
DISTRO_LISTS := qa/tests/packages qa/tests/unit/packages qa/tests/packaging/packages \
	qa/distros/guest-packages \
	$(foreach helper,harness deploy incidents releases,qa/helpers/$(helper)/packages)

.PHONY: check-distros check-distro

check-distros:
	@rm -f $(SUITES:%=$(B)/distros/%.result); status=0; \
	for suite in $(SUITES); do \
		qa/distros/check $$suite $(B)/distros/$$suite $(DISTRO_LISTS) || status=1; \
	done; \
	cat $(SUITES:%=$(B)/distros/%.result); exit $$status

# What runs inside each.
check-distro: run
	@rm -rf $(RESULTS) && mkdir -p $(RESULTS)
	-@$(SUBMAKE) -s -j$(JOBS) recorded-tests
	@$(PYTHON) qa/helpers/summary.py $(RESULTS) $(STEPS)
