# make          build the tools into build/bin
# make deps     install what the other targets need (Debian and Ubuntu)
# make demo     show a success, a time-out and a contained program
# make test     run every test
# make lint     check formatting, run the linters, and compile with warnings as errors
# make bench    compare speed with bubblewrap
# make fuzz     run each fuzzer for FUZZ_SECONDS

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
CC_FOR_BUILD ?= $(CC)
JOBS := $(shell nproc)

# `make deps GOAL` must finish installing before it builds, even under -j.
ifeq ($(filter deps clean,$(MAKECMDGOALS)),)
MAKEFLAGS += -j$(JOBS)
else
.NOTPARALLEL:
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wimplicit-fallthrough \
	-Wno-missing-field-initializers
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -fno-strict-overflow \
	-fno-delete-null-pointer-checks -ftrivial-auto-var-init=zero
# Older compilers lack the last of these.
HARDENING := $(if $(shell $(CC) $(HARDENING) -fsyntax-only -xc /dev/null 2>&1 || echo no),\
	$(filter-out -ftrivial-%,$(HARDENING)),$(HARDENING))
SBX_CPPFLAGS := -std=gnu11 -D_GNU_SOURCE -DSBX_VERSION='"$(VERSION)"' -Ilib -I$(BUILD)/gen
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,\
	-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
COMPILE = $(CC) $(SBX_CPPFLAGS) $(FORTIFY) $(CPPFLAGS) $(WARNINGS) $(HARDENING) $(CFLAGS) -pthread
LINK = $(CC) $(CFLAGS) -pthread -pie -Wl,-z,relro,-z,now,-z,noexecstack $(LDFLAGS)
# Each shared library adds to every start, so only libc is one.
LIBS := -Wl,-Bstatic -ljansson -lyaml -lcrypto -Wl,-Bdynamic $(LDLIBS)

LIB_SOURCES := $(wildcard lib/*/*.c)
CMD_SOURCES := $(wildcard cmd/*.c)
UNIT_SOURCES := $(wildcard tests/unit/*.c)
TOOLS := $(CMD_SOURCES:cmd/%.c=$(BUILD)/bin/%)
UNITS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
LIBRARY := $(BUILD)/libsbx.a
GENERATED := $(BUILD)/gen/builtin_policy.inc $(BUILD)/gen/syscall_filters.inc
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(LIB_SOURCES) $(CMD_SOURCES) $(UNIT_SOURCES))

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY: $(OBJECTS)

all: $(TOOLS)

$(BUILD)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

$(LIBRARY): $(LIB_SOURCES:%.c=$(BUILD)/obj/%.o)
	$(RM) $@ && $(AR) qcs $@ $^

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/obj/lib/policy/load.o: $(BUILD)/gen/builtin_policy.inc
$(BUILD)/gen/builtin_policy.inc: share/policy.yaml
	@mkdir -p $(@D)
	sed -e '/^ *#/d' -e 's/[\\"]/\\&/g' -e 's/.*/"&\\n"/' $< >$@

$(BUILD)/obj/lib/jail/seccomp.o: $(BUILD)/gen/syscall_filters.inc
$(BUILD)/gen/syscall_filters.inc: $(BUILD)/gen/compile-filters share/syscalls.txt
	$< <share/syscalls.txt >$@

$(BUILD)/gen/compile-filters: lib/jail/build/compile_filters.c
	@mkdir -p $(@D)
	$(CC_FOR_BUILD) $(SBX_CPPFLAGS) $(WARNINGS) -o $@ $< -lseccomp

clean:
	$(RM) -r $(BUILD)

-include $(OBJECTS:.o=.d)
