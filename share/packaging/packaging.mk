# Installing and packaging; part of the Makefile.

PREFIX ?= /usr/local
prefix ?= $(PREFIX)
exec_prefix ?= $(prefix)
bindir ?= $(exec_prefix)/bin
libexecdir ?= $(exec_prefix)/libexec
datarootdir ?= $(prefix)/share
datadir ?= $(datarootdir)
mandir ?= $(datarootdir)/man
docdir ?= $(datarootdir)/doc/sbx
bashcompdir ?= $(datadir)/bash-completion/completions
zshcompdir ?= $(datadir)/zsh/site-functions
fishcompdir ?= $(datadir)/fish/vendor_completions.d
userunitdir ?= $(datadir)/systemd/user

PLACES := DESTDIR bindir libexecdir datadir mandir docdir bashcompdir zshcompdir fishcompdir \
	userunitdir
quoted = '$(subst ','\'',$1)'
INSTALLER = $(foreach name,$(PLACES),$(name)=$(call quoted,$($(name)))) share/packaging/install.sh
TARBALL := $(BUILD)/sbx-$(VERSION).tar.gz

.PHONY: install uninstall deb dist distcheck

install: all
	@$(INSTALLER) install $(TOOLS) $(AGENTS) $(LAUNCHER)

uninstall:
	@$(INSTALLER) uninstall $(TOOLS) $(LAUNCHER) $(KNOWN_ARCHES:%=$(BUILD)/libexec/sbx-agent-%)

# The way from the tools to their helpers. It is relative, so the prefix can move, and so a new
# PREFIX or DESTDIR rebuilds nothing.
$(BUILD)/obj/lib/core/base/path.o: $(BUILD)/gen/helper_dir.inc
$(BUILD)/gen/helper_dir.inc: FORCE
	@way=$$($(INSTALLER) way-to-helpers) && $(call keep_current,$$way)

deb: all
	@share/packaging/deb.sh $(VERSION) $(BUILD)

dist:
	@share/packaging/dist.sh $(TARBALL)

distcheck: dist
	@share/packaging/distcheck.sh $(TARBALL)
