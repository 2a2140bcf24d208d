# SPDX-License-Identifier: GPL-2.0-or-later
# The tests of the vendors' tables need Linux's source, for the tables and for the perf that judges
# them. Without it they are skipped.

ORACLE := $(B)/oracle

$(ORACLE)/perf: qa/helpers/oracle/build-perf $(LAB_LINUX)
	$< $(LAB_LINUX) $(@D)

$(ORACLE)/scale: $(B)/qa/helpers/oracle/scale.o $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

.PHONY: oracle
oracle: $(if $(wildcard $(LAB_LINUX)),$(ORACLE)/perf $(ORACLE)/scale)
	@[ -z "$^" ] || qa/helpers/oracle/fetch-tables $(ORACLE)/newest
	@[ -z "$^" ] || [ -d $(B)/tables ] || config/packaging/make-tables $(B)/tables $(ORACLE)/linux

check-e2e recorded-tests check-lab: oracle

# The newest CPUs' metrics against the perf of Debian's newest Linux, which is fetched and built.
NEWEST := $(ORACLE)/sid

.PHONY: check-newest
check-newest:
	@$(SUBMAKE) -s -j$(JOBS) all
	config/packaging/make-tables $(NEWEST)/made sid $(NEWEST)/linux.tar.xz
	qa/helpers/oracle/build-perf $(NEWEST)/linux.tar.xz $(NEWEST)
	PERFEVENT_BUILD=$(B) PERFEVENT_ORACLE=$(NEWEST) $(PYTHON) -m pytest -q -rP -n $(JOBS) \
		qa/tests/tables/test_newest_perf.py
