# SPDX-License-Identifier: GPL-2.0-or-later
# make run         the agent under a private pmcd, with live rates
# make check       every test; check-unit and check-e2e are two of its parts
# make lint        style and static analysis

# The distribution's interpreter is the one that has PCP's bindings.
PYTHON := /usr/bin/python3
JOBS := $(shell nproc)
SUBMAKE = $(MAKE) --no-print-directory
RESULTS = $(B)/results
# A sanitizer's report needs no debugging information but lines.
SANITIZED = B=$(B)/asan SANITIZE=address,undefined CFLAGS='-O2 -g1' RESULTS=$(RESULTS)

.PHONY: run packages machines unit-programs check check-unit check-e2e

run:
	@$(SUBMAKE) -q all || echo "Building, which can take a minute or two"
	@$(SUBMAKE) -s -j$(JOBS) all
	@PERFEVENT_BUILD=$(B) PYTHONPATH=qa/helpers exec $(PYTHON) qa/demo.py

# needs.mk does the work.
packages:
	@:

$(B)/qa/%.o: qa/%.c GNUmakefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -Iqa/helpers $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(wildcard $(B)/qa/*/*.d $(B)/qa/*/*/*.d)

# Described machines

machines: $(patsubst qa/helpers/%.machine,build/%,$(wildcard qa/helpers/machines/*.machine))

build/machines/%: qa/helpers/machines/%.machine $(wildcard qa/helpers/machines/parts/*) \
		qa/helpers/harness/machine.py
	$(PYTHON) qa/helpers/harness/machine.py $< $@

# Unit tests

UNIT_SOURCES := $(wildcard qa/tests/unit/test_*.c)
UNIT_SUPPORT := $(call objects,$(wildcard qa/helpers/unit/*.c))
UNIT_PROGRAMS := $(UNIT_SOURCES:%.c=$(B)/%)

unit-programs: $(UNIT_PROGRAMS)

# The support objects come first, so that they replace the library's kernel.
$(UNIT_PROGRAMS): %: %.o $(UNIT_SUPPORT) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS) -lcmocka

check-unit: $(UNIT_PROGRAMS) machines $(B)/bundles
	@status=0; for program in $(UNIT_PROGRAMS); do $$program || status=1; done; exit $$status

# End-to-end tests

# Much of their time is spent waiting, so four at once suit even two cores.
PYTEST = PERFEVENT_BUILD=$(B) $(PYTHON) -m pytest -q -n 4 \
	qa/tests --ignore=qa/tests/lab --ignore=qa/tests/arch $(if $(SANITIZE),-m 'not once')

check-e2e: all machines
	$(PYTEST)

# The whole check. Each step records its results and exit status for qa/helpers/summary.py, so that a
# failure neither stops the later steps nor goes uncounted.

FLAVOUR := $(if $(SANITIZE),asan-)
STEPS := $(notdir $(UNIT_PROGRAMS)) e2e
record = ; echo $$? >$(RESULTS)/$(1).exit

.PHONY: recorded-tests recorded-check summary
recorded-tests: all unit-programs machines
	@for program in $(UNIT_PROGRAMS); do \
		step=$(FLAVOUR)$${program##*/}; echo "$$program"; \
		CMOCKA_MESSAGE_OUTPUT=xml CMOCKA_XML_FILE=$(RESULTS)/$$step.%g.xml \
			timeout 600 $$program $(call record,$$step); \
	done
	@$(PYTEST) --ignore=qa/tests/packaging --junitxml=$(RESULTS)/$(FLAVOUR)e2e.xml \
		$(call record,$(FLAVOUR)e2e)

# The sanitizers' programs are built while the other steps wait.
recorded-check:
	@rm -rf $(RESULTS) && mkdir -p $(RESULTS)
	@qa/when-idle $(SUBMAKE) -s -j$(JOBS) all unit-programs $(SANITIZED) & \
		$(SUBMAKE) -s -j$(JOBS) recorded-tests; \
		$(SUBMAKE) -s check-packaging $(call record,packaging); \
		$(SUBMAKE) -s check-lab $(call record,lab); \
		wait
	-@$(SUBMAKE) -s -j$(JOBS) recorded-tests $(SANITIZED)

summary:
	@$(PYTHON) qa/helpers/summary.py $(RESULTS) $(STEPS) packaging lab $(STEPS:%=asan-%)

check: recorded-check
	@$(SUBMAKE) -s summary

include qa/lint.mk qa/portability.mk
