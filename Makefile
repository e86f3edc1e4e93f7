# make            build the tools into build/bin
# make deps       install what the other goals named with it need, or alone, what all need
# make demo       show a success, a timeout and a contained program
# make install    under PREFIX and DESTDIR, or the directories of share/packaging/packaging.mk
# make uninstall  with the same variables
# make deb        a package for this release of Debian or Ubuntu
# make dist       a tarball of the source
# make distcheck  build that with gcc and with clang, then install and package it
# make test       run every test; `tests/run --all` repeats more as another user and on other clusters
# make check      run the quick tests: under two minutes, with no cluster and no sanitizers
# make lint       check formatting and includes, run the linters, and fail on any compiler warning
# make sanitized  build the tools and the fuzzers under ASan and UBSan, into build/sanitized
# make bench      compare speed with bubblewrap, ruff and kubectl
# make fuzz       run each fuzzer for FUZZ_SECONDS
# make compat     run real programs, and modules of CPython's tests, in the sandbox and outside it
#
# CC, CPPFLAGS, CFLAGS, LDFLAGS and LDLIBS are honoured. The agents and the launcher, which must be
# static and small, take only the compiler. STATIC= links the tools with shared libraries alone.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CC_FOR_BUILD ?= $(CC)
FLAGS_FOR_BUILD ?= $(if $(filter-out $(CC),$(CC_FOR_BUILD)),,$(CPPFLAGS) $(LDFLAGS))
# Each shared library adds to every start, so these are linked in.
STATIC ?= jansson yaml pcre2-8 seccomp crypto z
FUZZ_SECONDS ?= 30
# How far clang-tidy follows paths in each function. Its own default takes minutes longer.
ANALYZER_NODES ?= 40000
# sbx-agent is built for each of these whose compiler is there, under the name Kubernetes has for it.
KNOWN_ARCHES := amd64 arm64
MACHINE_amd64 := x86_64
MACHINE_arm64 := aarch64
TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
agent_cc = $(or $(CC_$1),$(if $(filter $(MACHINE_$1)-%,$(TARGET)),$(CC),$(MACHINE_$1)-linux-gnu-gcc))
AGENT_ARCHES ?= $(foreach arch,$(KNOWN_ARCHES),\
	$(if $(shell command -v $(firstword $(call agent_cc,$(arch)))),$(arch)))

ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
else ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough \
	-Wno-missing-field-initializers
if_supported = $(shell $(CC) $1 -fsyntax-only -xc /dev/null 2>/dev/null && echo $1)
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-overflow \
	-fno-delete-null-pointer-checks $(call if_supported,-ftrivial-auto-var-init=zero)
# The hardening makes signed overflow wrap, and UBSan would then say nothing of it.
SANITIZERS := -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -fstrict-overflow
SBX_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DSBX_VERSION='"$(VERSION)"' -Ilib -I$(BUILD)/gen
OWN_FORTIFY := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,$(OWN_FORTIFY))
COMPILE = $(CC) $(SBX_CPPFLAGS) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -pthread
LINK = $(CC) $(CFLAGS) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)
libraries = -Wl,-Bstatic $(addprefix -l,$(filter $(STATIC),$1)) \
	-Wl,-Bdynamic $(addprefix -l,$(filter-out $(STATIC),$1))
LIBS := $(call libraries,jansson yaml pcre2-8 crypto z) $(LDLIBS)
# Only what talks to a cluster pays for wslay, and for libcurl with the shared libcrypto.
$(BUILD)/bin/sbx-pod $(BUILD)/bin/sbx-reap $(BUILD)/unit/kube_% $(BUILD)/unit/pod_% \
$(BUILD)/fuzzers/kube_% $(BUILD)/fuzzers/pod_%: \
	LIBS := $(call libraries,jansson yaml pcre2-8) -lcurl -lwslay -lcrypto -lz $(LDLIBS)
# The proxy shares OpenSSL with libcurl, which it loads itself.
PROXY_LIBS := $(call libraries,jansson yaml pcre2-8 seccomp) -lssl -lcrypto -lwslay $(LDLIBS)
$(BUILD)/fuzzers/http_websocket: LIBS += -lwslay
# Only the confined process that looks into an artifact loads the libraries that parse one.
$(BUILD)/libexec/sbx-inspect $(BUILD)/unit/inspect_% $(BUILD)/fuzzers/inspect_%: \
	LIBS := $(call libraries,jansson yaml pcre2-8 crypto) -lseccomp -lmagic -larchive -lz $(LDLIBS)
# V=1 shows whole commands.
quietly = $(if $(V),,@echo "  $1";)
# Ends a compiler's command. What it says is kept, so that `make lint` need not compile again.
KEEP_WARNINGS = 2>$(call warnings_of,$@); status=$$?; cat $(call warnings_of,$@) >&2; exit $$status
warnings_of = $(addsuffix .warnings,$1)
# Makes the target hold that line, and leaves it untouched if it does.
keep_current = mkdir -p $(@D) && { [ "$$(cat $@ 2>/dev/null)" = "$1" ] || printf '%s\n' "$1" >$@; }

GENERATORS := $(wildcard lib/sandbox/jail/generate/*.c)
PYTHON_EXTENSION := $(wildcard lib/sandbox/jail/python/*.c)
PRELOAD := lib/sandbox/jail/preload
PRELOAD_SOURCES := $(wildcard $(PRELOAD)/*.c $(PRELOAD)/*/*.c)
LIB_SOURCES := $(filter-out $(GENERATORS) $(PYTHON_EXTENSION) $(PRELOAD_SOURCES),\
	$(sort $(shell find lib -name '*.c')))
CMD_SOURCES := $(wildcard cmd/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
SOURCES := $(LIB_SOURCES) $(CMD_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES) $(PYTHON_EXTENSION) \
	$(PRELOAD_SOURCES) $(wildcard tests/sanitized/*.c)
HEADERS := $(sort $(shell find lib -name '*.h')) $(wildcard tests/*/*.h)
SCRIPTS = .ci/run tests/run \
	$(shell find completions share tests -path tests/compat/programs -prune -o \
		\( -name '*.sh' -o -name '*.bash' -o -name '*.bats' \) -print) \
	share/host/with-cgroup $(wildcard share/packaging/debian/*.p*)
PROXY := $(BUILD)/libexec/sbx-egress
INSPECTOR := $(patsubst cmd/%.c,$(BUILD)/libexec/%,$(wildcard cmd/sbx-inspect.c))
TOOLS := $(PROXY) $(INSPECTOR) $(patsubst cmd/%.c,$(BUILD)/bin/%,\
	$(filter-out $(patsubst %,cmd/sbx-%.c,agent egress inspect launcher),$(CMD_SOURCES)))
LAUNCHER := $(BUILD)/libexec/sbx-launcher
AGENTS := $(patsubst %,$(BUILD)/libexec/sbx-agent-%,$(AGENT_ARCHES))
STATIC_SOURCES := $(wildcard lib/sandbox/*/*.c) \
	$(patsubst %,lib/core/base/%.c,buf clock error list path pool text) \
	$(patsubst %,lib/core/os/%.c,cancel fd landlock packet privilege)
AGENT_SOURCES := cmd/sbx-agent.c $(wildcard lib/helper/agent/*.c lib/helper/steps/*.c) \
	$(STATIC_SOURCES)
LAUNCHER_OBJECTS := $(patsubst %.c,$(BUILD)/static/launcher/%.o,\
	cmd/sbx-launcher.c lib/core/base/build_id.c $(STATIC_SOURCES))
STATIC_OBJECTS := $(LAUNCHER_OBJECTS) \
	$(foreach arch,$(AGENT_ARCHES),$(AGENT_SOURCES:%.c=$(BUILD)/static/$(arch)/%.o))
PYTHON_EXTENSIONS := $(patsubst %,$(BUILD)/gen/sitecustomize-%.so,$(AGENT_ARCHES))
UNITS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/fuzzers/%)
LIBRARY := $(BUILD)/libsbx.a
INSIDE_SCRIPTS := $(patsubst share/inside/%,$(BUILD)/gen/inside_%.inc,$(wildcard share/inside/*.*))
GENERATED := $(addprefix $(BUILD)/gen/,builtin_policy.inc syscall_filters.inc helper_dir.inc \
	build_id.inc python_extensions.inc preload_libraries.inc template_library.inc \
	kubernetes_pod.inc kubernetes_setup.inc kubernetes_canary.inc kubernetes_sandbox.inc) \
	$(INSIDE_SCRIPTS)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
TIDIED := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(SOURCES) $(GENERATORS))

.PHONY: all deps demo check test test-programs lint lint-style lint-python lint-includes lint-warnings \
	bench fuzz sanitized sanitized-programs compat clean FORCE
.DELETE_ON_ERROR:
.SECONDARY: $(OBJECTS) $(patsubst %,$(BUILD)/gen/%/syscall_filters.inc,$(AGENT_ARCHES))

all: $(TOOLS) $(AGENTS) $(LAUNCHER)

include share/packaging/packaging.mk

# What is built depends on which compilers there are. So with other goals, the packages come as the
# recipe of an included file, after which make starts again.
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
IS_DRY_RUN := $(findstring n,$(firstword -$(MAKEFLAGS)))
deps:
	@$(if $(OTHER_GOALS),:,share/packaging/deps.sh)

ifneq ($(and $(filter deps,$(MAKECMDGOALS)),$(OTHER_GOALS)),)
ifeq ($(MAKE_RESTARTS)$(IS_DRY_RUN),)
include $(BUILD)/deps.mk
$(BUILD)/deps.mk: FORCE
	share/packaging/deps.sh $(OTHER_GOALS)
	@mkdir -p $(@D) && touch $@
endif
endif

demo: all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" share/examples/demo.sh

test-programs: all $(UNITS) sanitized

test: test-programs
	SBX_BUILD=$(BUILD) tests/run

check: all $(UNITS)
	SBX_BUILD=$(BUILD) tests/run --quick

# clang's warnings are among clang-tidy's checks, and those of $(CC) are kept from the build.
lint: lint-style lint-python lint-includes lint-warnings $(TIDIED)

# Where ruff is not on PATH, it comes from conda-forge. Samples for sbx-lint are wrong on purpose.
lint-python:
	@ruff=$$(command -v ruff || echo "$$(SBX_BUILD=$(BUILD) tests/testbed/fetch.sh ruff)/bin/ruff"); \
		$$ruff check --quiet --isolated --no-cache --select E7,E9,F,B --ignore B905 \
		--exclude tests/fuzz/seeds,tests/lint/python/block,tests/lint/python/pass \
		lib share tests
	@mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy share/inside/*.py
	@mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy share/examples/agent/*.py
	@mypy --strict --no-error-summary --cache-dir $(BUILD)/mypy share/examples/coding-agent

lint-includes:
	@awk -f tests/includes.awk lib/README.md $(filter lib/%,$(SOURCES) $(GENERATORS) $(HEADERS))

lint-warnings: $(patsubst %.c,$(BUILD)/obj/%.o,$(LIB_SOURCES) $(CMD_SOURCES) $(UNIT_SOURCES)) \
		$(STATIC_OBJECTS) $(PYTHON_EXTENSIONS) $(AGENT_ARCHES:%=$(BUILD)/gen/preload-%.so) \
		$(BUILD)/gen/template.so $(BUILD)/gen/compile-filters
	@grep -h . $(call warnings_of,$^); test $$? = 1

# mandoc finds a page that is referred to only where it is installed.
lint-style:
	@clang-format --dry-run --Werror $(SOURCES) $(GENERATORS) $(HEADERS)
	@shellcheck --external-sources $(SCRIPTS)
	mandoc -T lint -W warning man/*
	@! mandoc -T lint man/* 2>/dev/null | grep -v 'referenced manual not found'

bench: all
	missed=0; for name in bench exec workdir warm live printing egress packages lint audit reap artifact pod growth pipe; do \
		python3 -B tests/bench/$$name.py $(BUILD)/bin || missed=1; done; exit $$missed

fuzz: sanitized
	SBX_BUILD=$(BUILD) tests/fuzz/run.sh $(FUZZ_SECONDS)

# The tools, the unit programs and the fuzzers, from one set of objects. What is static cannot be
# sanitized, so the agents and the launcher are ordinary.
sanitized: $(AGENTS)
	$(MAKE) BUILD=$(BUILD)/sanitized CC=clang FORTIFY= SANITIZED=1 sanitized-programs \
		CFLAGS='-O1 -g $(SANITIZERS)'
	@cd $(BUILD) && for arch in $(AGENT_ARCHES); do \
		cp -pur --parents libexec/sbx-agent-$$arch gen/$$arch sanitized || exit; done

# Where every sanitized program of this build reports; see tests/sanitized/runtime.c.
REPORTS = /dev/shm/sbx-sanitizers-$(firstword $(shell echo '$(abspath $(BUILD))' | cksum))
$(BUILD)/obj/tests/sanitized/runtime.o $(BUILD)/tidy/tests/sanitized/runtime.ok: \
	SBX_CPPFLAGS += -DSANITIZER_REPORTS='"$(REPORTS)"'

ifdef SANITIZED
sanitized-programs: $(TOOLS) $(LAUNCHER) $(UNITS) $(FUZZERS) $(BUILD)/canary
$(TOOLS) $(UNITS) $(BUILD)/canary: $(BUILD)/obj/tests/sanitized/runtime.o
$(TOOLS) $(UNITS) $(BUILD)/canary: LINK += -Wl,--wrap=setrlimit,--wrap=sigaltstack
$(BUILD)/obj/tests/sanitized/runtime.o: $(BUILD)/reports-path
$(BUILD)/reports-path: FORCE
	@$(call keep_current,$(REPORTS))
$(BUILD)/canary: $(BUILD)/obj/tests/sanitized/canary.o $(LIBRARY)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(PROXY_LIBS)
endif

compat: all
	/usr/bin/python3 -B tests/compat/compare.py $(BUILD)/bin
	SBX_BUILD=$(BUILD) tests/bench/cpython.sh

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call quietly,CC $<) $(COMPILE) -MMD -MP -c -o $@ $< $(KEEP_WARNINGS)

$(LIBRARY): $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call quietly,AR $@) $(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(LIBS)

STATIC_FLAGS = $(SBX_CPPFLAGS) $(OWN_FORTIFY) $(WARNINGS) $(HARDENING) $(filter -Werror,$(CFLAGS)) -Os \
	-ffunction-sections -fdata-sections
LINK_STATIC = -static -s -Wl,--gc-sections,-z,noexecstack -o $@ $^

# The agent is static, so that it needs nothing of an image, and small, since a ConfigMap holds 1 MiB.
define agent_rules
$(BUILD)/static/$1/%.o: %.c Makefile | $(BUILD)/gen/$1/syscall_filters.inc
	@mkdir -p $$(@D)
	$$(call quietly,CC $$< for $1) $(call agent_cc,$1) -I$(BUILD)/gen/$1 $$(STATIC_FLAGS) \
		-MMD -MP -c -o $$@ $$< $$(KEEP_WARNINGS)
$(BUILD)/libexec/sbx-agent-$1: $(AGENT_SOURCES:%.c=$(BUILD)/static/$1/%.o)
	@mkdir -p $$(@D)
	$$(call quietly,LINK $$@) $(call agent_cc,$1) $$(LINK_STATIC)
endef
$(foreach arch,$(AGENT_ARCHES),$(eval $(call agent_rules,$(arch))))

# The launcher is static, since it starts in a sandbox's root, and a clone costs more for each mapping.
$(BUILD)/static/launcher/%.o: %.c Makefile | \
		$(addprefix $(BUILD)/gen/,build_id.inc helper_dir.inc syscall_filters.inc)
	@mkdir -p $(@D)
	$(call quietly,CC $< for the launcher) $(CC) $(STATIC_FLAGS) -MMD -MP -c -o $@ $< $(KEEP_WARNINGS)
$(LAUNCHER): $(LAUNCHER_OBJECTS)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(CC) $(LINK_STATIC)

$(PROXY): $(BUILD)/obj/cmd/sbx-egress.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(PROXY_LIBS)

$(INSPECTOR): $(BUILD)/obj/cmd/sbx-inspect.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(LIBS)

$(BUILD)/unit/proxy_lockdown: LIBS += -lseccomp
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(LIBS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/tidy/%.ok: %.c $(HEADERS) .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	$(call quietly,TIDY $<) clang-tidy --quiet $< -- $(SBX_CPPFLAGS) $(WARNINGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)
	@touch $@

YAML_TO_C = mkdir -p $(@D) && sed -e '/^ *\#/d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' $< >$@

$(BUILD)/obj/lib/contract/policy/load.o: $(BUILD)/gen/builtin_policy.inc
$(BUILD)/gen/builtin_policy.inc: share/policy.yaml
	$(call quietly,GEN $@) $(YAML_TO_C)

$(BUILD)/obj/lib/core/base/build_id.o: $(BUILD)/gen/build_id.inc
$(BUILD)/gen/build_id.inc: $(sort $(LIB_SOURCES) $(CMD_SOURCES) $(filter lib/%,$(HEADERS)))
	@mkdir -p $(@D)
	$(call quietly,GEN $@) cat $^ | sha256sum | sed 's/^\(.\{12\}\).*/"\1"/' >$@

$(BUILD)/obj/lib/backend/pod/spec.o: $(BUILD)/gen/kubernetes_pod.inc
$(BUILD)/obj/lib/backend/pod/manifests.o: $(BUILD)/gen/kubernetes_setup.inc \
	$(BUILD)/gen/kubernetes_canary.inc
$(BUILD)/obj/lib/backend/pod/agent_sandbox_setup.o: $(BUILD)/gen/kubernetes_sandbox.inc
$(BUILD)/gen/kubernetes_%.inc: share/kubernetes/%.yaml
	$(call quietly,GEN $@) $(YAML_TO_C)

$(filter $(BUILD)/obj/lib/run/%,$(OBJECTS)): | $(INSIDE_SCRIPTS)
$(BUILD)/gen/inside_%.inc: share/inside/%
	@mkdir -p $(@D)
	@sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' $< >$@

# What Python loads in a sandbox links nothing, so that it suits any libc. A pod's architecture may
# be another than the runner's.
INSIDE_HEADERS := $(filter lib/sandbox/% lib/core/base/% lib/core/os/%,$(HEADERS)) \
	$(filter %.py.inc,$(INSIDE_SCRIPTS))
LINK_FOR_PYTHON = $(SBX_CPPFLAGS) -U_FORTIFY_SOURCE $(WARNINGS) -Os -fPIC -fvisibility=hidden \
	-fno-stack-protector -ffunction-sections -fdata-sections -shared -nostdlib -s \
	-Wl,--gc-sections,-z,noseparate-code,-z,norelro -o $@ $(filter %.c,$^) $(KEEP_WARNINGS)
as_c_string = od -An -v -tx1 $1 | sed 's/ /\\x/g; s/.*/"&"/'

$(BUILD)/gen/sitecustomize-%.so: $(PYTHON_EXTENSION) $(INSIDE_HEADERS)
	$(call quietly,LINK $@) $(call agent_cc,$*) $(LINK_FOR_PYTHON)

PRELOAD_COMMON := $(wildcard $(PRELOAD)/*.c lib/sandbox/jail/python/objects.c) \
	$(patsubst %,lib/core/os/%.c,fd packet) lib/sandbox/jail/run_message.c $(INSIDE_HEADERS)
$(BUILD)/gen/preload-%.so: $(wildcard $(PRELOAD)/pod/*.c) $(PRELOAD_COMMON)
	$(call quietly,LINK $@) $(call agent_cc,$*) $(LINK_FOR_PYTHON)

$(BUILD)/gen/template.so: $(wildcard $(PRELOAD)/template/*.c) $(PRELOAD_COMMON) \
		$(patsubst %,lib/sandbox/jail/%.c,network program root seccomp steps) \
		$(patsubst %,lib/core/os/%.c,landlock privilege) $(BUILD)/gen/syscall_filters.inc
	$(call quietly,LINK $@) $(CC) $(LINK_FOR_PYTHON)

$(BUILD)/obj/lib/backend/local/template.o: $(BUILD)/gen/template_library.inc
$(BUILD)/gen/template_library.inc: $(BUILD)/gen/template.so
	$(call quietly,GEN $@) $(call as_c_string,$<) >$@

$(BUILD)/obj/lib/run/job/runtime_hooks.o: $(BUILD)/gen/python_extensions.inc
$(BUILD)/obj/lib/backend/pod/preload.o: $(BUILD)/gen/preload_libraries.inc
$(BUILD)/gen/python_extensions.inc: $(PYTHON_EXTENSIONS)
$(BUILD)/gen/preload_libraries.inc: $(patsubst %,$(BUILD)/gen/preload-%.so,$(AGENT_ARCHES))
$(BUILD)/gen/python_extensions.inc $(BUILD)/gen/preload_libraries.inc:
	@mkdir -p $(@D)
	$(call quietly,GEN $@) for file in $^; do \
		echo "EXTENSION($$(basename $${file##*-} .so | tr a-z A-Z),"; \
		$(call as_c_string,$$file); echo ')'; done >$@

$(BUILD)/obj/lib/sandbox/jail/seccomp.o: $(BUILD)/gen/syscall_filters.inc
$(BUILD)/gen/syscall_filters.inc: $(BUILD)/gen/compile-filters share/syscalls.txt
	$(call quietly,GEN $@) $< <share/syscalls.txt >$@

$(BUILD)/gen/%/syscall_filters.inc: $(BUILD)/gen/compile-filters share/syscalls.txt
	@mkdir -p $(@D)
	$(call quietly,GEN $@) $< $(MACHINE_$*) <share/syscalls.txt >$@

$(BUILD)/gen/compile-filters: lib/sandbox/jail/generate/compile_filters.c Makefile
	@mkdir -p $(@D)
	$(call quietly,CC $<) $(CC_FOR_BUILD) $(SBX_CPPFLAGS) $(WARNINGS) $(FLAGS_FOR_BUILD) \
		-o $@ $< -lseccomp $(KEEP_WARNINGS)

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d) $(STATIC_OBJECTS:.o=.d)
