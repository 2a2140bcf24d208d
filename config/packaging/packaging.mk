# SPDX-License-Identifier: GPL-2.0-or-later
# install, uninstall, dist, deb and rpm. See perfevent-deploy(7).

PACKAGE := pcp-pmda-perfevent-ng
PREFIX ?= /usr/local
bindir ?= $(PREFIX)/bin
datadir ?= $(PREFIX)/share
mandir ?= $(datadir)/man
pmdadir ?= $(PREFIX)/lib/pcp/pmdas/perfevent-ng
completion = $(datadir)/bash-completion/completions/pcp-perfevent

pcp_setting = $(shell . "$$PCP_DIR/etc/pcp.env" && echo "$$$(1)")
# Under any other PREFIX nothing is written outside it, and Install makes the link that matters.
SYSTEM_WIDE = $(filter /usr /usr/local,$(PREFIX))
pmdas_link = $(call pcp_setting,PCP_PMDAS_DIR)/perfevent-ng
command_link = $(call pcp_setting,PCP_BINADM_DIR)/pcp-perfevent
# bash looks for the completion of `pcp` only in PCP's own file, so ours must load at start.
completion_link = $(call pcp_setting,PCP_ETC_DIR)/bash_completion.d/pcp-perfevent

# PCP's package owns pages of these names: ours go to sections 1ng and 5ng.
STOCK_PAGES := man/pmdaperfevent.1 man/perfalloc.1 man/perfevent.conf.5
PAGES := $(wildcard man/*.[1-8])
page_name = man$(subst .,,$(suffix $(1)))/$(notdir $(1))$(if $(filter $(1),$(STOCK_PAGES)),ng)
install_pages = $(foreach page,$(PAGES), \
	install -D -m 644 $(page) "$(DESTDIR)$(1)/$(call page_name,$(page))"$(newline))

PYTHON3 ?= python3
SELINUX_MODULE := $(B)/selinux/pcp_perfevent_ng.pp
AGENT_FOLDERS := bundles pmrep pmlogconf pmieconf dstat pmchart htop/meters htop/columns htop/screens
VERSION_1_FOLDERS := derived derived-novalue pmrep-novalue
DASHBOARDS := $(patsubst %,$(B)/grafana/perfevent-%.json,live live-old-pcp history prometheus)
TARBALL := $(B)/$(PACKAGE)-$(VERSION).tar.gz
DEB_ROOT := $(B)/deb/root

define newline


endef
symlink = install -d "$(DESTDIR)$(dir $(2))" && ln -sfn "$(1)" "$(DESTDIR)$(2)"

.PHONY: local-tables package-tables dashboards selinux install-selinux install-agent install
.PHONY: uninstall dist deb rpm

dashboards: $(DASHBOARDS)

$(B)/grafana/perfevent-%.json: config/grafana/generate.py config/grafana/panels.ini
	@mkdir -p $(@D)
	@$(PYTHON3) -c 'import sys; sys.exit(sys.version_info < (3, 9) and "Set PYTHON3 to Python 3.9 or later")'
	$(PYTHON3) $< $* >$@

selinux: $(SELINUX_MODULE)

$(B)/selinux/%.pp: config/selinux/%.te
	@mkdir -p $(@D)
	checkmodule -M -m -o $(@:.pp=.mod) $<
	semodule_package -o $@ -m $(@:.pp=.mod)

install-selinux: $(SELINUX_MODULE)
	install -D -m 644 -t "$(DESTDIR)$(datadir)/selinux/packages" $<

# Tables that are already in $(B) stay. Only making a package may download them.
no_tables = echo "Warning: no event tables, so vendors' event names will be unknown; see make tables" >&2

local-tables:
	@[ -d $(B)/tables ] || \
		{ [ -n "$(LINUX)" ] && config/packaging/make-tables $(B)/tables "$(LINUX)"; } || $(no_tables)

package-tables:
	@[ -d $(B)/tables ] || $(MAKE) -s tables || $(no_tables)

# All that pmcd and Install need, in one directory
install-agent: all local-tables
	install -d "$(DESTDIR)$(pmdadir)"
	install -m 755 $(PROGRAMS) Install Remove config/packaging/relink \
		config/packaging/pause-rule "$(DESTDIR)$(pmdadir)"
	install -m 644 pmda/pmns config/perfevent.conf config/packaging/takeover.sh \
		config/packaging/root config/packaging/domain.h "$(DESTDIR)$(pmdadir)"
	for folder in $(AGENT_FOLDERS); do \
		rm -rf "$(DESTDIR)$(pmdadir)/$$folder" && \
		install -D -m 644 -t "$(DESTDIR)$(pmdadir)/$$folder" config/$$folder/* || exit; \
	done
	$(if $(DESTDIR),,"$(pmdadir)/relink")
	cd "$(DESTDIR)$(pmdadir)" && rm -rf man $(VERSION_1_FOLDERS)
	$(call install_pages,$(pmdadir)/man)
	if [ -d $(B)/tables ]; then \
		rm -rf "$(DESTDIR)$(pmdadir)/tables" && cp -RL $(B)/tables "$(DESTDIR)$(pmdadir)" && \
		chmod -R u=rwX,go=rX "$(DESTDIR)$(pmdadir)/tables"; \
	fi

install: install-agent $(DASHBOARDS)
	install -D -m 644 -t "$(DESTDIR)$(datadir)/$(PACKAGE)/grafana" $(DASHBOARDS)
	install -D -m 644 -t "$(DESTDIR)$(datadir)/$(PACKAGE)/prometheus" config/prometheus/*.yml
	install -D -m 644 config/completion/pcp-perfevent.bash "$(DESTDIR)$(completion)"
	$(call install_pages,$(mandir))
	$(call symlink,$(pmdadir)/pcp-perfevent,$(bindir)/pcp-perfevent)
	$(call symlink,$(pmdadir)/perfalloc,$(bindir)/perfalloc)
ifneq ($(SYSTEM_WIDE),)
	$(call symlink,$(pmdadir),$(pmdas_link))
	$(call symlink,$(pmdadir)/pcp-perfevent,$(command_link))
	$(call symlink,$(completion),$(completion_link))
endif
	@$(if $(DESTDIR),:,echo "To start the agent, run $(pmdadir)/Install")

uninstall:
ifeq ($(DESTDIR),)
	if [ -x "$(pmdadir)/Remove" ]; then "$(pmdadir)/Remove"; fi
endif
	rm -rf "$(DESTDIR)$(pmdadir)" "$(DESTDIR)$(datadir)/$(PACKAGE)"
	rm -f "$(DESTDIR)$(bindir)/pcp-perfevent" "$(DESTDIR)$(bindir)/perfalloc" \
		"$(DESTDIR)$(completion)" \
		$(foreach page,$(PAGES),"$(DESTDIR)$(mandir)/$(call page_name,$(page))")
ifneq ($(SYSTEM_WIDE),)
	rm -f "$(DESTDIR)$(pmdas_link)" "$(DESTDIR)$(command_link)" "$(DESTDIR)$(completion_link)"
endif

# The spec goes in with its version filled, for `rpmbuild -tb`, and the tables as build/tables.
dist: package-tables
	@mkdir -p $(B)
	sed 's/@VERSION@/$(VERSION)/' config/packaging/$(PACKAGE).spec.in >$(B)/$(PACKAGE).spec
	tar -czf $(TARBALL) --sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ \
		--transform 's,^tables,build/&,S' --transform 's,^,$(PACKAGE)-$(VERSION)/,S' \
		$(wildcard GNUmakefile pmda config qa man Install Remove README \
			.ci .clang-* .flake8 .gitignore .mypy.ini) -C $(B) $(PACKAGE).spec \
		$$([ ! -d $(B)/tables ] || echo tables)

deb: all package-tables
	rm -rf $(B)/deb
	$(MAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr
	config/packaging/make-deb $(PACKAGE) $(VERSION) $(DEB_ROOT) $(B)

rpm: dist
	rpmbuild -tb $(RPMFLAGS) --define "_topdir $(abspath $(B))/rpm" $(TARBALL)
