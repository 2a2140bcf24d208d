# SPDX-License-Identifier: GPL-2.0-or-later
# make bench       what the agent costs, beside the stock agent; BENCH='fetch idle' chooses sections
#                  PERFEVENT_BUILD=DIR measures the agent of another build
#                  BENCH_ARCHIVES=DIR keeps the archives of the section reading for the next run
# make bench-lab   the same in the lab's guest. perfevent-performance(7) describes both.

BENCH_TOOLS := $(addprefix $(B)/qa/bench/,client count_values floor forks pingpong spin)
BENCH_AGENT := $(B)/qa/bench/simulated_agent
BENCH_COMMANDS := $(B)/qa/bench/simulated_tool
BENCH_PERF := $(B)/qa/bench/peer/perf
BENCH_RUN = BENCH_BUILD=$(B) PERFEVENT_BUILD=$(or $(PERFEVENT_BUILD),$(B)) \
	PYTHONPATH=qa/helpers:qa $(PYTHON) -m bench

.PHONY: bench bench-lab bench-programs

$(BENCH_TOOLS): %: %.o
$(B)/qa/bench/client: $(B)/qa/bench/relay.o
# The simulated kernel comes ahead of the library, so that it replaces the real one.
BENCH_KERNEL := qa/helpers/unit/kernel.c qa/helpers/unit/bpf.c qa/bench/simulated_agent.c \
	qa/bench/simulated_cgroups.c
$(BENCH_AGENT): $(call objects,$(BENCH_KERNEL) $(wildcard pmda/tools/pmdaperfevent/*.c)) $(LIBRARY)
$(BENCH_COMMANDS): $(call objects,$(BENCH_KERNEL) $(wildcard pmda/tools/pcp-perfevent/*.c)) \
	$(LIBRARY)
$(BENCH_AGENT): override LDLIBS += -lseccomp
$(BENCH_COMMANDS): override LDLIBS += -lncursesw -ltinfo
$(BENCH_AGENT) $(BENCH_COMMANDS): BENCH_WRAP := -Wl,--wrap=kernel_bpf_flush
$(BENCH_TOOLS) $(BENCH_AGENT) $(BENCH_COMMANDS):
	$(CC) $(CFLAGS) $(LDFLAGS) $(BENCH_WRAP) -o $@ $^ $(LDLIBS)

$(BENCH_PERF): qa/helpers/oracle/build-perf $(LAB_LINUX)
	$< $(LAB_LINUX) $(@D) bpf

bench-programs: all oracle $(BENCH_TOOLS) $(BENCH_AGENT) $(BENCH_COMMANDS) $(BENCH_PERF)
# The seeded archives of qa/helpers/incidents take their metadata from this agent.
check-e2e recorded-tests: $(BENCH_AGENT)

bench:
	@$(SUBMAKE) -s -j$(JOBS) bench-programs
	@$(BENCH_RUN) $(BENCH)

bench-lab:
	@$(SUBMAKE) -s -j$(JOBS) bench-programs
	@for machine in sapphire-rapids skylake-sp; do \
		qa/helpers/lab/guest.py --build $(B) --cpus 64 --machine $$machine \
			env $(BENCH_RUN).in_guest || exit; \
	done
