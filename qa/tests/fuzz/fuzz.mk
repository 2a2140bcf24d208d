# SPDX-License-Identifier: GPL-2.0-or-later
# make fuzz        each parser under libFuzzer for FUZZ_SECONDS; fuzz-NAME runs one, and -j several
#
# A finding is left in $(B)/fuzz/findings. Once it is fixed, name it and move it to the target's
# seeds, which `make check` replays.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(patsubst qa/tests/fuzz/fuzz_%.c,%,$(wildcard qa/tests/fuzz/fuzz_*.c))
FUZZ_SUPPORT := $(call objects,qa/helpers/fuzz/invariants.c qa/helpers/fuzz/scratch.c)
FUZZERS := $(FUZZ_TARGETS:%=$(B)/qa/tests/fuzz/fuzz_%)
REPLAYERS := $(FUZZ_TARGETS:%=$(B)/qa/tests/fuzz/replay_%)
FUZZ_BUILD := $(B)/fuzz

.PHONY: fuzz fuzz-programs fuzzers $(FUZZ_TARGETS:%=fuzz-%)

# The tools' code is not in the library. This has the parsers of pcp-perfevent.
FUZZED_TOOLS := $(B)/qa/tests/fuzz/libtools.a

$(FUZZED_TOOLS): $(patsubst %,$(B)/pmda/tools/pcp-perfevent/%.o,\
		job_id perf_events perf_metrics period_formula period_written top_names width)
	@mkdir -p $(@D) && rm -f $@
	$(AR) rcs $@ $^

$(FUZZERS): %: %.o $(FUZZ_SUPPORT) $(FUZZED_TOOLS) $(LIBRARY)
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LDLIBS)

$(REPLAYERS): $(B)/qa/tests/fuzz/replay_%: $(B)/qa/tests/fuzz/fuzz_%.o $(B)/qa/helpers/fuzz/replay.o $(FUZZ_SUPPORT) \
		$(FUZZED_TOOLS) $(LIBRARY)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

check-e2e recorded-tests: $(REPLAYERS)

fuzzers: $(FUZZERS)

fuzz-programs: machines
	+@$(SUBMAKE) -s fuzzers B=$(FUZZ_BUILD) CC=clang CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link

fuzz: $(FUZZ_TARGETS:%=fuzz-%)

# The targets write their input to a file, which is quickest in memory.
$(FUZZ_TARGETS:%=fuzz-%): fuzz-%: fuzz-programs
	@mkdir -p $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/findings
	@TMPDIR=/dev/shm $(FUZZ_BUILD)/qa/tests/fuzz/fuzz_$* -max_total_time=$(FUZZ_SECONDS) -timeout=120 \
		-dict=qa/tests/fuzz/words.dict -artifact_prefix=$(FUZZ_BUILD)/findings/$*- \
		$(FUZZ_BUILD)/corpus/$* qa/tests/fuzz/seeds/$* >$(FUZZ_BUILD)/$*.log 2>&1 \
		|| { tail -n 60 $(FUZZ_BUILD)/$*.log; exit 1; }
	@echo "$*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"
