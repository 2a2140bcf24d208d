# SPDX-License-Identifier: GPL-2.0-or-later
# Installs the Debian packages that make's goals need. GNUmakefile includes this first, since make
# looks for clang, libbpf and Linux's source as it reads the other files.

# $(call needs,GOALS,LISTS) is LISTS if one of GOALS was asked for.
needs = $(if $(filter $(1),$(MAKECMDGOALS)),$(2))

PACKAGE_LISTS := $(strip \
	$(call needs,run deb check-unit fuzz fuzz-%,qa/helpers/harness/packages) \
	$(call needs,tables dashboards dist deb,config/packaging/packages) \
	$(call needs,deb,config/packaging/deb-packages) \
	$(call needs,check-unit,qa/tests/unit/packages) \
	$(call needs,fuzz fuzz-%,qa/tests/fuzz/packages) \
	$(call needs,check-distros,qa/distros/host-packages qa/helpers/releases/packages) \
	$(call needs,check-managers,qa/managers/host-packages) \
	$(call needs,lab-arch,qa/helpers/lab/arch/packages) \
	$(call needs,packages check check-e2e check-packaging check-lab check-drill check-kernels \
		check-newest check-managers lab-arch soak faults bench bench-lab lint lint-% portability, \
		$(wildcard qa/packages qa/*/packages qa/*/*/packages config/*/packages)))

DRY_RUN := $(findstring n,$(firstword -$(MAKEFLAGS)))

ifneq ($(and $(PACKAGE_LISTS),$(if $(DRY_RUN),,yes)),)
$(shell qa/install-packages $(PACKAGE_LISTS) >&2)
ifneq ($(.SHELLSTATUS),0)
$(error The packages for $(MAKECMDGOALS) could not be installed)
endif
endif
