# SPDX-License-Identifier: GPL-2.0-or-later
# make lint

sources = $(sort $(shell find pmda qa config -name '$(1)'))
# The lab's lint-lab target analyses its own C, with the guest kernel's headers.
TIDY = $(addprefix tidy/,$(filter-out qa/helpers/lab/%,$(call sources,*.c)))
LINTS := lint-format lint-shell lint-python lint-js lint-man lint-clang
LINT_GCC := lint-gcc

.PHONY: lint $(LINTS) lint-gcc lint-tidy

lint:
	@$(SUBMAKE) -s -k -j$(JOBS) --output-sync lint-lab $(LINTS) $(LINT_GCC) portability lint-tidy

lint-format:
	clang-format --dry-run --Werror $(call sources,*.[ch])

lint-tidy: $(TIDY)

# How far the analyzer follows a function's paths. Its own limit of 225000 takes four times as long.
TIDY_NODES ?= 30000

tidy/%:
	clang-tidy --quiet $(TIDY_OPTIONS) $* -- $(CPPFLAGS) -Iqa/helpers $(CFLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

# The analyzer does not believe that libbpf frees what the generated skeleton hands to it.
tidy/pmda/monitor/bpf.c: TIDY_OPTIONS = --checks=-clang-analyzer-unix.Malloc
tidy/pmda/monitor/bpf.c: $(SKELETON)

tidy/%.bpf.c:
	clang-tidy --quiet --checks=-performance-no-int-to-ptr $*.bpf.c -- $(BPF_FLAGS) \
		-fno-caret-diagnostics

lint-shell:
	grep -rlIE '^(#!.*[/ ](ba)?sh\b|# shellcheck shell=)' --exclude='*.py' --exclude='*.mk' \
		.ci config qa Install Remove | xargs shellcheck

lint-python:
	$(PYTHON) -m flake8 $(call sources,*.py)
	$(PYTHON) -m mypy --cache-dir=$(B)/mypy --no-error-summary \
		$(foreach file,$(call sources,*.py),$(if $(filter test_%,$(notdir $(file))),,$(file)))

# From npm, since Debian 12's eslint is of 2019.
ESLINT := eslint@9.39.5
ESLINT_DIR = $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/perfevent-qa/$(ESLINT)

lint-js:
	@if [ -x "$(ESLINT_DIR)/node_modules/.bin/eslint" ] || \
		npm install --silent --no-audit --ignore-scripts --prefix "$(ESLINT_DIR)" $(ESLINT); then \
		NODE_PATH="$(ESLINT_DIR)/node_modules" "$(ESLINT_DIR)/node_modules/.bin/eslint" \
			-c qa/helpers/deploy/eslint.config.js $(call sources,*.js); \
	else echo "lint-js: SKIPPED, since npm could not get $(ESLINT)"; fi

lint-man:
	mandoc -Tlint -Wwarning man/*.[1-8]

# Only gcc finds more when it optimises.
lint-gcc lint-clang: lint-%:
	$(MAKE) all unit-programs B=$(B)/$* CC=$* WERROR=1 $(if $(filter clang,$*),CFLAGS=-O0)
