#!/usr/bin/env bats
# What a result makes of a program's output. ../output.bats has the cases that no runner changes.

load helpers

@test "truncated output keeps its ends and the other stream, and the program goes on" {
    execute_shell --truncate-output --max-output 4Ki <<<'seq 300000; echo late >&2; exit 3'
    expect '.reason == "exited" and .exit_code == 3 and .truncated and .stderr == "late\n" and
        (.stdout | length < 4200 and startswith("1\n2\n") and endswith("\n300000\n") and
            test("\n\\[... [0-9]+ bytes omitted ...\\]\n"))'
}

@test "a Python program's uncaught exception is in the result" {
    execute_python <<<$'def f():\n    return {}["key"]\nf()'
    expect '.exit_code == 1 and .value == null and
        .exception == {name: "KeyError", message: "'\''key'\''", traceback: .stderr}'
}
