# SPDX-License-Identifier: GPL-2.0-or-later
# The lab: guests whose kernels have counters.
#
# make check-lab   the agent on Linux's own PMU drivers, over the hardware of qa/helpers/lab/kernel
# make check-drill topdown --drill on each kind of machine, of which check-lab has one
# make soak        the soak test, for SOAK_SECONDS, and then that of the host's cgroups
# make check-kernels  the tests of cgroups and processes on Debian's newest kernel, or on
#                  those of KERNELS='sid trixie'
# make lab-arch    the planner and the reader on the real Arm and POWER drivers
# qa/helpers/lab/guest.py  any command on one of check-lab's machines

LAB := $(B)/lab
LAB_X86 := $(LAB)/amd64
LAB_LINUX := /usr/src/linux-source-6.12.tar.xz
SOAK_SECONDS ?= 600
LAB_SUITE = PYTHONPATH=qa/helpers:qa $(PYTHON) -m lab.suite --build $(B)

.PHONY: lab-guest check-lab check-drill check-kernels soak lab-arch lint-lab

$(LAB)/%/kernel: qa/helpers/lab/unpack
	qa/helpers/lab/unpack $* $(@D)

$(LAB_X86)/kernel: $(wildcard qa/helpers/lab/kernel/*) $(LAB_LINUX)
	qa/helpers/lab/kernel/build $(LAB_LINUX) $(@D)

$(LAB)/debian-%/kernel: qa/helpers/lab/fetch-kernel
	$< $* $(@D)

define lab_x86_initrd
cp $< /bin/busybox $(@D)
cd $(@D) && mkdir -p modules && find init busybox modules | cpio --quiet -o -H newc >initrd
endef

$(LAB_X86)/initrd: qa/helpers/lab/init $(LAB_X86)/kernel
	$(lab_x86_initrd)

$(LAB)/debian-%/initrd: qa/helpers/lab/init $(LAB)/debian-%/kernel
	$(lab_x86_initrd)

lab-guest: $(LAB_X86)/initrd

# LAB_TESTS chooses files or FILE::TEST, and takes --machine=NAME and pytest's options.
check-lab: all
	$(LAB_SUITE) $(LAB_TESTS)

check-drill: all oracle
	$(LAB_SUITE) --name=drill $(or $(LAB_TESTS),qa/tests/lab/slow/test_lab_drills.py)

# The lab's own kernel runs fewer, since check-lab has the rest.
KERNELS ?= sid
KERNEL_TESTS ?= $(filter-out %_soak.py,$(wildcard qa/tests/e2e/test_cgroups*.py)) \
	qa/tests/e2e/test_processes.py
EXACT_JOBS ?= 2000
in_small_guest = qa/helpers/lab/guest.py --build $(B) --machine sapphire-rapids-vm $(1) env \
	PERFEVENT_BUILD=$(B) EXACT_JOBS=$(EXACT_JOBS) PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(PYTHON) -m pytest -q \
	--color=no

check-kernels:
	@$(SUBMAKE) -s -j$(JOBS) all
	@$(call in_small_guest) qa/tests/e2e/test_cgroups_exact.py qa/tests/e2e/test_processes.py
	@for suite in $(KERNELS); do \
		if $(SUBMAKE) -s $(LAB)/debian-$$suite/kernel; then \
			$(call in_small_guest,--kernel $$suite) $(KERNEL_TESTS) || exit; \
		else echo "check-kernels: SKIPPED $$suite, since its kernel could not be fetched"; fi; \
	done

soak: all
	$(LAB_SUITE) --name=soak --env=SOAK_SECONDS=$(SOAK_SECONDS) --timeout=$$(($(SOAK_SECONDS) + 600)) \
		--capture=no qa/tests/lab/test_lab_soak.py
	PERFEVENT_BUILD=$(B) SOAK_SECONDS=$$(($(SOAK_SECONDS) / 4)) $(PYTHON) -m pytest -q --capture=no \
		qa/tests/e2e/test_cgroups_soak.py

# The Arm and POWER guests

LAB_TRIPLET_arm64 := aarch64-linux-gnu
LAB_TRIPLET_ppc64el := powerpc64le-linux-gnu
LAB_PCP_FREE := $(filter-out metrics,$(STAGES))
.PRECIOUS: $(LAB)/debian-%/kernel $(LAB)/%/kernel $(LAB)/%/observe

$(LAB)/%/observe: qa/helpers/lab/arch/observe.c $(wildcard $(LAB_PCP_FREE:%=pmda/%/*.[ch])) $(LAB)/%/kernel
	$(LAB_TRIPLET_$*)-gcc -static -O2 -std=gnu11 $(WARNINGS) $(CPPFLAGS) -o $@ $(filter-out %.bpf.c %/bpf.c,$(filter %.c,$^)) \
		-isystem $(@D)/root/usr/include -L$(@D)/root/usr/lib/$(LAB_TRIPLET_$*) -lpfm -linih -ljson-c -lm

$(LAB)/%/initrd: qa/helpers/lab/arch/init $(LAB)/%/observe $(wildcard config/bundles/*)
	rm -rf $(@D)/bundles
	cp -r $< config/bundles $(@D)
	cd $(@D) && find init busybox observe bundles | cpio --quiet -o -H newc >initrd

lab-arch:
	PERFEVENT_BUILD=$(B) PYTHONPATH=qa/helpers:qa $(PYTHON) -m pytest -v --capture=no \
		--confcutdir=qa/tests/arch --junitxml=$(RESULTS)/arch.xml qa/tests/arch

# Lint

LAB_INCLUDES := $(addprefix $(LAB_X86)/linux/,arch/x86/include arch/x86/include/generated include \
	arch/x86/include/uapi arch/x86/include/generated/uapi include/uapi include/generated/uapi \
	arch/powerpc/include arch/powerpc/include/uapi arch/x86/lab)
LAB_KERNEL_FLAGS := -std=gnu11 -O2 -nostdinc $(LAB_INCLUDES:%=-isystem %) -D__KERNEL__ \
	-DKBUILD_MODNAME='"lab"' -D__KBUILD_MODNAME=lab -include linux/kconfig.h \
	-include linux/compiler_types.h -w

# The kernel's headers take most of the time, so the simulation is analysed as one file. Its
# callbacks have the parameters that the kernel dictates.
lint-lab: $(LAB_X86)/kernel tidy/qa/helpers/lab/arch/observe.c
	cat qa/helpers/lab/kernel/*.c >$(LAB)/simulation.c
	clang-tidy --quiet --config-file=.clang-tidy --checks=-misc-unused-parameters \
		$(LAB)/simulation.c -- -Iqa/helpers/lab/kernel $(LAB_KERNEL_FLAGS) -fno-caret-diagnostics
