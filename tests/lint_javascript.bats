#!/usr/bin/env bats
# lib/lint/javascript. The real Node is the reference for what parses.

load helpers
load lint/cases

CASES=$BATS_TEST_DIRNAME/lint/javascript

@test "dynamic code, other programs and modules" {
    cases_hold "$CASES/code.txt" js
}

@test "writes, through constants, functions and classes" {
    cases_hold "$CASES/files.txt" js
}

@test "hosts and methods" {
    cases_hold "$CASES/network.txt" js
}

@test "a syntax finding blocks just where Node refuses the script" {
    cases_hold "$CASES/syntax.txt" js
    ls ./*.js >list
    agree_on_syntax list node --check
}
