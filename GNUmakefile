# SPDX-License-Identifier: GPL-2.0-or-later
# `make` builds into build/. The README lists the other targets.

VERSION := 2.0.0
B ?= build

-include qa/needs.mk

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wpointer-arith -Wundef -Wvla
override CPPFLAGS += -Ipmda -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPERFEVENT_VERSION='"$(VERSION)"'
override CFLAGS += -std=gnu11 $(WARNINGS) $(if $(WERROR),-Werror)
override LDFLAGS += -Wl,--as-needed
override LDLIBS += -lpcp_pmda -lpcp -lpfm -linih -ljson-c -lm -pthread
ifdef SANITIZE
override CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

# Counting cgroups with BPF needs clang, bpftool and libbpf 1.0. `make BPF=` leaves it out.
CLANG ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin:/sbin" && command -v bpftool)
BPF := $(and $(BPFTOOL),$(shell pkg-config --atleast-version=1.0 libbpf 2>&- && command -v $(CLANG)))
override LDLIBS += $(if $(BPF),-lbpf)
BPF_FLAGS = -target bpf -O2 -g -Ipmda -idirafter /usr/include/$(shell $(CC) -print-multiarch)
SKELETON := $(B)/skeleton/attribute.skel.h
override CPPFLAGS += -isystem $(dir $(SKELETON))

objects = $(patsubst %.c,$(B)/%.o,$(sort $(1)))
STAGES := common config machine event plan monitor collector metrics
LIBRARY := $(B)/libperfevent.a
PROGRAMS := $(B)/pmdaperfevent $(B)/perfalloc $(B)/pcp-perfevent

.PHONY: all tables clean version
.DELETE_ON_ERROR:

all: $(PROGRAMS) $(B)/bundles

$(B)/pmda/%.o: pmda/%.c GNUmakefile
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Nothing here traps, and without this gcc makes no vector instructions of a choice between doubles.
$(B)/pmda/collector/evaluate.o: override CFLAGS += -fno-trapping-math -ftree-vectorize
$(B)/pmda/metrics/help.o: pmda/help
$(B)/pmda/machine/corrections.o: config/corrections.conf
$(B)/pmda/tools/pcp-perfevent/report_html.o: $(wildcard pmda/tools/pcp-perfevent/page/*)

$(B)/pmda/monitor/bpf.o: $(SKELETON)

$(SKELETON): $(wildcard pmda/monitor/*.bpf.[ch]) pmda/monitor/bpf_layout.h GNUmakefile
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra $(if $(WERROR),-Werror) -fdebug-prefix-map=$(CURDIR)=. \
		-c -o $(@D)/unlinked.o pmda/monitor/attribute.bpf.c
	$(BPFTOOL) gen object $(@D)/attribute.o $(@D)/unlinked.o
	$(BPFTOOL) gen skeleton $(@D)/attribute.o >$@

stage_sources = $(filter-out %.bpf.c $(if $(BPF),%/no_bpf.c,%/bpf.c),$(wildcard $(1:%=pmda/%/*.c)))

$(LIBRARY): $(call objects,$(call stage_sources,$(STAGES)))
	rm -f $@
	$(AR) rcs $@ $^

$(B)/pmdaperfevent: $(call objects,$(wildcard pmda/tools/pmdaperfevent/*.c)) $(LIBRARY)
$(B)/perfalloc: $(call objects,$(wildcard pmda/tools/perfalloc/*.c)) $(LIBRARY)
$(B)/pcp-perfevent: $(call objects,$(wildcard pmda/tools/pcp-perfevent/*.c)) $(LIBRARY)
$(B)/pmdaperfevent: override LDLIBS += -lseccomp
$(B)/pcp-perfevent: override LDLIBS += -lncursesw -ltinfo
$(PROGRAMS):
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LDLIBS)

# The programs look for the shipped bundles beside themselves.
$(B)/bundles:
	@mkdir -p $(@D)
	ln -sfnr config/bundles $@

# And for the vendors' event tables. LINUX is a kernel tree or tarball; without one, none being
# installed, Debian's is downloaded.
LINUX ?= $(shell printf '%s\n' $(wildcard /usr/src/linux-source-*.tar.*) | sort -V | tail -n 1)

tables:
	@config/packaging/make-tables $(B)/tables "$(LINUX)"

clean:
	rm -rf $(B)

version:
	@echo $(VERSION)

-include $(wildcard $(B)/pmda/*/*.d $(B)/pmda/*/*/*.d)
-include $(wildcard qa/qa.mk qa/*/*.mk qa/tests/*/*.mk config/packaging/packaging.mk)
