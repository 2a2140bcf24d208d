# SPDX-License-Identifier: GPL-2.0-or-later
# `make check` runs these tests among the end-to-end ones; this runs them alone.

.PHONY: check-packaging
check-packaging: all
	PERFEVENT_BUILD=$(B) $(PYTHON) -m pytest -q -n 4 qa/tests/packaging --junitxml=$(RESULTS)/packaging.xml
