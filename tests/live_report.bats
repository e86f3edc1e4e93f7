#!/usr/bin/env bats
# What becomes of a live step's value and exception, and the CA that its proxies share.

load egress

teardown() {
    ! [[ -e $SBX_STATE_DIR/state.json ]] || sbx-reap --session s >/dev/null
    conformance_teardown
}

step() { execute --session s --live "$@"; }

@test "a value and an exception are cut in the middle, and are valid text" {
    step --max-output 100 -c '"a" + "é" * 5000 + "z"'
    expect '.status == "succeeded" and .truncated and .exception == null and
        (.value | test("^.aé{24}\n\\[... 9904 bytes omitted ...\\]\né{24}z.$"))'
    step --max-output 100 -c 'raise LookupError("a" + "x" * 5000 + "z")'
    expect '.value == null and (.exception | .name == "LookupError" and
        (.message | test("^ax{49}\n.*omitted.*\nx{49}z$")) and (.traceback | length < 150))'
    step -c $'class A:\n    def __repr__(self): return "a\\0\\udcffz"\nA()'
    expect '.truncated == false and (.value | startswith("a\u0000") and endswith("z"))'
    run -1 grep LookupError "$SBX_STATE_DIR/audit.jsonl"
}

@test "a value that its interpreter had to cut has one marker, which counts all that is missing" {
    local whole='.truncated and (.value | test("^.x+\n[^\n]*\nx+.$") and
        (capture("(?<n>[0-9]+) bytes omitted").n | tonumber) + 48 * 1024 == 1000002)'
    step -c '"x" * 1000000'
    expect "$whole"
    step --language javascript -c '({[Symbol.for("nodejs.util.inspect.custom")]: () => "x".repeat(1000002)})'
    expect "$whole"
}

@test "sensitive data in a value or an exception is masked before the cut, or ends the step" {
    use_policy <<<'data_loss: {output: redact, patterns: {id: "EMP-[0-9]{30}"}}'
    step --max-output 40 -c 'id = "EMP-" + "7" * 30; id + " " + id'
    expect '(.value | test("^.[*]+\n.*\n[*]+.$")) and
        .data_loss == [{stream: "value", first_kind: "id", count: 2, action: "redact"}]'
    step -c 'raise LookupError(id)'
    expect '.exception.message == "*" * 34 and (tostring | contains("7777777") | not)'

    use_policy <<<'data_loss: {output: block, patterns: {id: "EMP-[0-9]{30}"}}'
    step -c '"of EMP-" + "7" * 30'
    expect '.status == "killed" and .reason == "data_loss" and .truncated and .value[1:] == "of "'
    step -c '"of nobody"'
    expect '.status == "succeeded" and .value[1:-1] == "of nobody"'
}

@test "--raw and the text format show the value on a line of its own, after the output" {
    seal --session s --live -c 'print("out", end=""); 6 * 7'
    sbx-run --raw --result result "$contract" | cmp - <(printf 'out\n42\n')
    jq -e '.stdout == "out" and .value == "42"' result
    seal --session s --live -c 'x = 1'
    sbx-run --raw "$contract" | cmp - /dev/null

    seal --session s --live -c 'print("out", end=""); x'
    run -0 sbx-run --format text "$contract"
    [[ $output == $'out\n1\n-- succeeded'*'variables kept'* ]]
    seal --session s --live -c 'import sys; print("err", file=sys.stderr); x'
    run -0 sbx-run --format text "$contract"
    [[ $output == $'-- stderr\nerr\n-- value\n1\n-- succeeded'* ]]
}

@test "a client from a step without a network trusts later proxies, and no file holds the CA's key" {
    grant
    step -c 'import os, ssl, urllib.request; context = ssl.create_default_context()
open(os.environ["SSL_CERT_FILE"]).read()'
    expect '.value | contains("BEGIN CERTIFICATE") and (contains("KEY") | not)'
    for _ in 1 2; do
        online --session s --live \
            -c 'urllib.request.urlopen("https://" + os.environ["SITE"], context=context).status'
        expect '.value == "200" and .session.variables == "kept"'
        expect_egress "200 web"
    done
    run -1 grep -rsl -D skip 'PRIVATE KEY' "$SBX_STATE_DIR"

    # Another sandbox has another CA.
    step -c 'open(os.environ["SSL_CERT_FILE"]).read()'
    first=$(jq .value <<<"$output")
    sbx-reap --session s
    step -c 'import os; open(os.environ["SSL_CERT_FILE"]).read()'
    expect --argjson first "$first" "(.value | contains(\"CERTIFICATE\")) and .value != \$first"
}
