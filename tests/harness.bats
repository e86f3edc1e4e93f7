#!/usr/bin/env bats
# That tests/run tells what it left out, and that in CI it leaves out nothing for want of a tool.
# bats file_tags=ordinary

load helpers

# run_one BODY [VARIABLE=VALUE]...: tests/run on a file whose one test has that body.
run_one() {
    printf 'load %q\n@test "the sample" { %s; }\n' "$SBX_TOP/tests/helpers" "$1" >sample.bats
    # bats puts its private programs on PATH, and one of them is also called bats.
    capture env -i PATH="${PATH//$BATS_LIBEXEC:/}" SBX_BUILD="$SBX_BUILD" "${@:2}" \
        "$SBX_TOP/tests/run" "$PWD/sample.bats"
}

@test "a test that lacks a tool is named at the end, with the reason" {
    run_one 'unavailable "a tool"'
    expect_status 0
    [[ $output == *$'not available: a tool\n    the sample\n1 left out\n0 passed, 0 failed' ]]
}

@test "a test that fails is named at the end, with its place" {
    run_one false
    expect_status 1
    [[ $output == *$'Failed: the sample\n    # (in test file '*$'sample.bats, line 2)\n'*$'\n0 passed, 1 failed' ]]
}

@test "in CI, a test that lacks a tool fails, and so does a bare skip" {
    for body in 'unavailable "a tool"' 'skip "no tool"' skip; do
        run_one "$body" CI=true
        expect_status 1
        [[ ${lines[-1]} == "0 passed, 1 failed" ]]
    done
}

@test "in CI, a test that does not apply is only counted" {
    run_one 'not_applicable "only for pods"' CI=true
    expect_status 0
    [[ $output == *$'1 not applicable to their runner or user\n0 passed, 0 failed' ]]
}
