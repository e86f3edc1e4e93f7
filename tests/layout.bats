#!/usr/bin/env bats
# That `make lint` catches what it is there for, in a copy of the source.
# bats file_tags=ordinary

load helpers

setup() {
    common_setup
    cp -r "$SBX_TOP"/{Makefile,cmd,lib,share,tests} .
    unset MAKEFLAGS MAKELEVEL
}

@test "a directory includes only those on the rows above it" {
    run -0 make lint-includes
    while IFS='|' read -r file line complaint; do
        mkdir -p "lib/${file%/*}"
        echo "$line" >"lib/$file"
        run -2 make lint-includes
        [[ $output == *"lib/$file:1: $complaint"* ]]
        rm "lib/$file"
    done <<'TABLE'
state/sideways.c|#include "contract/policy/policy.h"|state may not include contract/policy
core/base/down.h|#  include <run/job/backend.h>|core/base may not include run/job
contract/lint/python/around.c|#include "contract/../cli/tool.h"|an include names its file from lib
core/base/unknown.c|#include "other/thing.h"|other is not in the table
other/thing.c|int thing;|other is not in the table
TABLE
}

@test "a warning fails the lint, though the file was compiled earlier" {
    only=(BUILD=build LIB_SOURCES=lib/core/base/added.c CMD_SOURCES= UNIT_SOURCES= AGENT_ARCHES=)
    echo 'static int unused;' >lib/core/base/added.c
    run -0 make "${only[@]}" build/obj/lib/core/base/added.o
    run -2 make "${only[@]}" lint-warnings
    [[ $output == *unused-variable* && $output != *"CC lib/core/base/added.c"* ]]

    echo 'int used;' >lib/core/base/added.c
    run -0 make "${only[@]}" lint-warnings
}

# The linker takes whichever it meets first in the library, and says nothing.
@test "no two files of the library define one name" {
    nm --extern-only --defined-only "$SBX_BUILD/libsbx.a" | awk 'NF == 3 { print $3 }' | sort >names
    grep -qx pool_alloc names
    [[ -z $(uniq -d names) ]]
}
