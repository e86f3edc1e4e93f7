#!/usr/bin/env bats
# The program runs as its #! line and its search paths say, and inline code harms no file.

load helpers

@test "a #! line is followed, with its options" {
    printf '%s\n' '#!/bin/bash -e' 'echo "$1"' false 'echo late' >tool
    execute tool -- early
    expect '.stdout == "early\n" and .exit_code == 1'
    printf '%s\n' '#!/usr/bin/env -S tail -n 1' 'text' >tool
    execute tool
    expect_lines text
}

@test "a search path leads into the workspace, and the sandbox's own directories stay on it" {
    may_start_cold "Python reads PYTHONPATH as it starts"
    mkdir -p p/src p/bin
    echo 'word = "found"' >p/src/helper.py
    printf '%s\n' '#!/bin/sh' 'echo found | cat' >p/bin/helper
    chmod +x p/bin/helper
    execute --dir p --env PYTHONPATH=src -c 'import helper; print(helper.word)'
    expect_lines found
    execute --dir p --env PATH=bin -- helper
    expect_lines found
}

@test "inline code is neither kept in a session nor exported, and replaces no file" {
    echo 'print("mine")' >main.py
    execute --session s main.py
    expect_lines mine
    execute --session s --artifact '**' -c 'print(4)'
    expect '.stdout == "4\n" and .artifacts == []'
    execute --session s -c 'import glob, main; print(len(glob.glob("*.py")))'
    expect_lines mine 2 # main.py, and this step's own code
    execute --artifact '**' -c 'print(4)'
    expect '.stdout == "4\n" and .artifacts == []'
}

@test "lint's warnings are in the result" {
    local token=ghp_
    token+=R8xQ2mV7kLp4Zt9WcY3nB6dF1hJ5sA0eGuXo
    execute -c "token = '$token'"
    expect '.status == "succeeded" and .lint.verdict == "pass" and
        (.lint.findings | map([.class, .path, .line])) == [["secret", "main.py", 1]]'
    [[ $output != *"$token"* ]]
    capture "$SBX_RUNNER" --raw < <(sbx-contract -c "token = '$token'")
    expect_stderr "main.py:1: "
    execute -c "$(seq -f 'def f%g(path): open(path, "w")' 9)"
    expect '.lint | (.findings | length) == 5 and .truncated'
    execute -c pass
    expect 'has("lint") | not'
}
