# SPDX-License-Identifier: GPL-2.0-or-later
# make check-packaging   these tests alone. They mostly wait for PCP's scripts, hence the many workers.

.PHONY: check-packaging
check-packaging: all
	PERFEVENT_BUILD=$(B) $(PYTHON) -m pytest -q -n 6 qa/tests/packaging --junitxml=$(RESULTS)/packaging.xml
