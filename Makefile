# make          build the tools into build/bin
# make deps     install what the other goals named with it need, or alone, what all need
# make demo     show a success, a time-out and a contained program
# make test     run every test
# make lint     check formatting, run the linters, and compile with warnings as errors
# make bench    compare speed with bubblewrap and ruff
# make fuzz     run each fuzzer for FUZZ_SECONDS, under ASan and UBSan
# make compat   run modules of CPython's own tests inside the sandbox and outside it

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CC_FOR_BUILD ?= $(CC)
FUZZ_SECONDS ?= 30

ifneq ($(filter clean,$(MAKECMDGOALS)),)
.NOTPARALLEL:
else ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough \
	-Wno-missing-field-initializers
HARDENING = -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-overflow \
	-fno-delete-null-pointer-checks $(ZERO_LOCALS)
# Older compilers lack it. Asked at first use, since `make deps` may have to install the compiler.
ZERO_LOCALS = $(eval ZERO_LOCALS := $(call if_supported,-ftrivial-auto-var-init=zero))$(ZERO_LOCALS)
if_supported = $(shell $(CC) $1 -fsyntax-only -xc /dev/null 2>/dev/null && echo $1)
SBX_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DSBX_VERSION='"$(VERSION)"' -Ilib -I$(BUILD)/gen
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,\
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
COMPILE = $(CC) $(SBX_CPPFLAGS) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -pthread
LINK = $(CC) $(CFLAGS) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)
# Each shared library adds to every start, so only libc is one.
LIBS := -Wl,-Bstatic -ljansson -lyaml -lpcre2-8 -lcrypto -Wl,-Bdynamic $(LDLIBS)
# The proxy shares OpenSSL with libcurl, which it loads itself.
PROXY_LIBS := -Wl,-Bstatic -ljansson -lyaml -lpcre2-8 -lseccomp -Wl,-Bdynamic -lssl -lcrypto $(LDLIBS)
# V=1 shows whole commands.
quietly = $(if $(V),,@echo "  $1";)

GENERATORS := $(wildcard lib/*/generate/*.c)
LIB_SOURCES := $(filter-out $(GENERATORS),$(wildcard lib/*/*.c lib/*/*/*.c))
CMD_SOURCES := $(wildcard cmd/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
SOURCES := $(LIB_SOURCES) $(CMD_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES)
HEADERS := $(wildcard lib/*/*.h lib/*/*/*.h tests/*/*.h)
SCRIPTS = .ci/run tests/run \
	$(shell find completions share tests -name '*.sh' -o -name '*.bash' -o -name '*.bats')
PROXY := $(BUILD)/libexec/sbx-egress
TOOLS := $(filter-out %/sbx-egress,$(CMD_SOURCES:cmd/%.c=$(BUILD)/bin/%)) $(PROXY)
UNITS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/fuzzers/%)
LIBRARY := $(BUILD)/libsbx.a
INSIDE_SCRIPTS := $(patsubst share/%,$(BUILD)/gen/%.inc,$(wildcard share/inside/*.*))
GENERATED := $(BUILD)/gen/builtin_policy.inc $(BUILD)/gen/syscall_filters.inc $(INSIDE_SCRIPTS)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
TIDIED := $(patsubst %.c,$(BUILD)/tidy/%.ok,$(SOURCES) $(GENERATORS))

.PHONY: all deps demo test lint lint-style bench fuzz fuzzers sanitized compat clean
.DELETE_ON_ERROR:
.SECONDARY: $(OBJECTS)

all: $(TOOLS)

deps:
	share/packaging/deps.sh $(filter-out deps,$(MAKECMDGOALS))

ifneq ($(filter deps,$(MAKECMDGOALS)),)
$(OBJECTS) $(BUILD)/gen/compile-filters lint-style sanitized: | deps
endif

demo: all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" share/examples/demo.sh

test: all $(UNITS) sanitized
	SBX_BUILD=$(BUILD) tests/run

lint: lint-style $(TIDIED)
	$(MAKE) BUILD=$(BUILD)/strict CFLAGS='-O2 -Werror' all

lint-style:
	@clang-format --dry-run --Werror $(SOURCES) $(GENERATORS) $(HEADERS)
	@shellcheck --external-sources $(SCRIPTS)
	mandoc -T lint -W warning man/*

bench: all
	python3 -B tests/bench/bench.py $(BUILD)/bin; missed=$$?; \
		python3 -B tests/bench/egress.py $(BUILD)/bin || missed=1; \
		python3 -B tests/bench/lint.py $(BUILD)/bin && exit $$missed

fuzz: sanitized
	SBX_BUILD=$(BUILD) tests/fuzz/run.sh $(FUZZ_SECONDS)

sanitized:
	$(MAKE) BUILD=$(BUILD)/sanitized CC=clang FORTIFY= fuzzers \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

fuzzers: $(FUZZERS)

compat: all
	SBX_BUILD=$(BUILD) tests/bench/cpython.sh

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call quietly,CC $<) $(COMPILE) -MMD -MP -c -o $@ $<

$(LIBRARY): $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(call quietly,AR $@) $(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(LIBS)

$(PROXY): $(BUILD)/obj/cmd/sbx-egress.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(PROXY_LIBS)

$(BUILD)/unit/proxy_lockdown: LIBS += -lseccomp
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -o $@ $^ $(LIBS)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(call quietly,LINK $@) $(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/tidy/%.ok: %.c $(HEADERS) .clang-tidy | $(GENERATED)
	@mkdir -p $(@D)
	$(call quietly,TIDY $<) clang-tidy --quiet $< -- $(SBX_CPPFLAGS) $(WARNINGS) -fno-caret-diagnostics
	@touch $@

$(BUILD)/obj/lib/policy/load.o: $(BUILD)/gen/builtin_policy.inc
$(BUILD)/gen/builtin_policy.inc: share/policy.yaml
	@mkdir -p $(@D)
	sed -e '/^ *#/d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' $< >$@

$(BUILD)/obj/lib/exec/install.o $(BUILD)/obj/lib/exec/proxy_clients.o: $(INSIDE_SCRIPTS)
$(BUILD)/gen/inside/%.inc: share/inside/%
	@mkdir -p $(@D)
	@sed -e 's/[\\"?]/\\&/g' -e 's/.*/"&\\n"/' $< >$@

$(BUILD)/obj/lib/jail/seccomp.o: $(BUILD)/gen/syscall_filters.inc
$(BUILD)/gen/syscall_filters.inc: $(BUILD)/gen/compile-filters share/syscalls.txt
	$< <share/syscalls.txt >$@

$(BUILD)/gen/compile-filters: lib/jail/generate/compile_filters.c
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(SBX_CPPFLAGS) $(WARNINGS) -o $@ $< -lseccomp

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d)
