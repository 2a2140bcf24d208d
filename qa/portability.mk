# SPDX-License-Identifier: GPL-2.0-or-later
# make portability    compiles the stages that do not need PCP for other machines, and runs nothing

# 32 bits with strict alignment, and big-endian. Both have an unsigned char.
PORTS := arm-linux-gnueabihf powerpc64-linux-gnu
PORTABLE_STAGES := $(filter-out metrics,$(STAGES))

.PHONY: portability portable-objects $(PORTS:%=portability-%)

portability: $(PORTS:%=portability-%)

# The host's headers come last, for libpfm and inih.
$(PORTS:%=portability-%): portability-%:
	+@$(SUBMAKE) -s portable-objects B=$(B)/$* WERROR=1 CFLAGS='-Wcast-align -Wshorten-64-to-32' \
		CC='clang --target=$* -nostdlibinc -isystem /usr/$*/include -idirafter /usr/include' \
		BPF_FLAGS='-target bpf -O2 -g -Ipmda -idirafter /usr/$*/include'

portable-objects: $(call objects,$(call stage_sources,$(PORTABLE_STAGES)))
