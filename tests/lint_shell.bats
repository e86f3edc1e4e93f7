#!/usr/bin/env bats
# lib/lint/shell. The real bash is the reference for what parses.

load helpers
load lint/cases

CASES=$BATS_TEST_DIRNAME/lint/shell

@test "code that is computed, piped or quoted" {
    cases_hold "$CASES/code.txt" sh
}

@test "writes, through variables, folders and functions" {
    cases_hold "$CASES/files.txt" sh
}

@test "hosts and methods" {
    cases_hold "$CASES/network.txt" sh
}

@test "a syntax finding blocks just where bash refuses the script" {
    cases_hold "$CASES/syntax.txt" sh
    ls ./*.sh >list
    agree_on_syntax list bash -O extglob -n
}
