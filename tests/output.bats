#!/usr/bin/env bats
# --truncate-output, and the exception that is read from what Python printed.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

# In jq: a stream's bytes that were kept, and how many its marker says are missing.
readonly CUT='def marker: "\n?\\[\\.\\.\\. (?<n>[0-9]+) bytes? omitted \\.\\.\\.\\]\n";
    def missing: capture(marker).n | tonumber;'

truncated() { execute_shell --truncate-output --max-output "$1" <<<"$2"; }

@test "output up to the limit is whole, and one byte more is cut" {
    truncated 10 'printf 1234567; printf abc >&2'
    expect '.stdout == "1234567" and .stderr == "abc" and .truncated == false'
    truncated 10 'printf 12345678; printf abc >&2'
    expect '.status == "succeeded" and .truncated and .stderr == "abc" and
        .stdout == "123\n[... 1 byte omitted ...]\n5678"'
    truncated 1 'printf ab; printf cd >&2'
    expect '.stdout == "[... 1 byte omitted ...]\nb" and .stderr == "[... 2 bytes omitted ...]\n"'
    execute_shell --max-output 10 <<<'printf 12345678901'
    expect_killed output
}

@test "two floods share the limit, are cut between lines, and the marker counts what is missing" {
    truncated 8Ki 'seq 100000; seq 100000 >&2'
    expect --argjson all "$(seq 100000 | wc -c)" "$CUT"'.stdout == .stderr and (.stdout |
        (sub(marker; "\n") | length) as $kept | $kept <= 4096 and $kept > 4000 and
        $kept + missing == $all and
        (split("\n") | map(tonumber?) | [., .[1:]] | transpose | map(select(.[1] != .[0] + 1)) |
            length == 2))'
}

@test "no character is split, wherever the limit falls" {
    for limit in 20 21 22 23 24 25 26 27; do
        request "code: \"print('😀' * 50, end='')\", output_bytes: $limit, truncate_output: true"
    done | sbx-contract >contracts
    capture sbx-run contracts
    expect_all "$CUT"'length == 8 and all(has("stdout_base64") | not) and
        all(.stdout | (sub(marker; "") | utf8bytelength) + missing == 200)'
}

# bats test_tags=ordinary
@test "a flood takes none of the runner's memory" {
    seal --truncate-output --timeout 1m -- head -c 300M /dev/zero
    /usr/bin/python3 -c 'import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 100_000' sbx-run "$contract" >result
    jq -e "$CUT"'.stdout[524000:525000] | missing == 299 * 1024 * 1024' result
}

@test "no half of a credential or of sensitive data survives a cut" {
    export TOKEN=QQQQQQQQQQQQQQQQZZZZZZZZZZZZZZZZ
    use_policy <<'YAML'
credentials: {key: {from_env: TOKEN, env: KEY, delivery: env}}
capabilities: {api: {hosts: [api.test], credential: key}}
data_loss: {output: redact, patterns: {id: "EMP-[0-9]{30}"}}
YAML
    # shellcheck disable=SC2016 # for the sandbox's shell
    execute_shell --capability api --truncate-output --max-output 40 <<<'printf "a${KEY}b${KEY}c"'
    expect '.stdout | test("^a[*]+\n.*\n[*]+c$")'
    truncated 40 'printf "a EMP-%030d EMP-%030d c" 0 0'
    expect '(.stdout | test("^a [*]+\n.*\n[*]+ c$")) and .data_loss[0].count == 2'
}

@test "a secret that nothing masks is left out whole, so that retained output holds no half of it" {
    use_policy <<<'retain_output: 1h'
    openssl genpkey -algorithm rsa -pkeyopt rsa_keygen_bits:1024 -out key.pem 2>/dev/null
    execute_shell --input key.pem --truncate-output --max-output 1000 \
        <<<'echo first; cat key.pem; seq 20000; cat key.pem; echo last'
    expect '.stdout | test("^first\n-+BEGIN.*\n.*omitted.*\n-+END.*\nlast\n$")'
    execute_shell --input key.pem --truncate-output <<<'cat key.pem'
    expect --rawfile key key.pem ".stdout == \$key"
}

@test "--raw prints what the result keeps, and cuts only at a limit that the request set" {
    seal_shell --truncate-output --max-output 2Ki <<<'seq 50000; seq 9000 >&2; exit 5'
    run -5 bash -c 'sbx-run --raw --result result "$0" >out 2>err' "$contract"
    jq -e --rawfile out out --rawfile err err '.truncated and .stdout == $out and .stderr == $err
        and ($out | contains("omitted") and endswith("\n50000\n"))' result

    seal_shell --truncate-output <<<'seq 300000'
    sbx-run --raw --result result "$contract" | cmp - <(seq 300000)
    jq -e '.truncated and (.stdout | contains("omitted") and endswith("\n300000\n"))' result
}

@test "--raw shows the start of truncated output while the program runs" {
    seal_shell --truncate-output --max-output 1Ki <<<'echo early; sleep 60'
    start_runner --raw
    eventually has_text stdout early
    kill "$pid"
    finish
    expect_status 143
}

# raises < TABLE: each row is "CODE => FILTER", where the filter holds for the exception.
raises() {
    local row
    cat >rows
    while read -r row; do
        jq -cn --arg code "$(printf %b "${row% => *}")" '{$code, waive: ["all"]}'
    done <rows | sbx-contract | sbx-run -j 2 --keep-order >results || true
    keep_documents <results
    while read -r row && read -r output <&4; do
        echo "row: $row"
        expect ".status == \"failed\" and (.stderr as \$stderr | .exception | ${row##* => })"
    done <rows 4<results
    [[ $(wc -l <results) == "$(wc -l <rows)" ]]
}

@test "an exception has its class's name, its whole message and its chain" {
    raises <<'ROWS'
raise KeyError => . == {name: "KeyError", message: "", traceback: $stderr}
raise ValueError("a\\n\\n  b: c") => .message == "a\n\n  b: c"
import json; json.loads("x") => .name == "JSONDecodeError" and .traceback == $stderr
try: 1/0\nexcept Exception: {}[2] => .name == "KeyError" and .traceback == $stderr
raise OSError("x") from KeyError(1) => .name == "OSError" and .traceback == $stderr
x = ( => .name == "SyntaxError" and .traceback == $stderr
def f(): f()\nf() => .name == "RecursionError"
raise KeyboardInterrupt => .name == "KeyboardInterrupt"
import sys; sys.stderr.write("50%"); 1/0 => "50%" + .traceback == $stderr
import atexit; atexit.register(lambda: 1/0); {}[2] => .name == "KeyError" and .message == "2"
import traceback\ntry: 1/0\nexcept Exception: t = traceback.format_exc()\nraise OSError(t) => .name == "OSError"
raise OSError("a" + "x" * 200000 + "z") => .message | length < 49200 and test("^ax+\n.*omitted.*\nx+z$")
ROWS
}

@test "a traceback that did not end the program is no exception" {
    raises <<'ROWS'
import sys; sys.exit("ValueError: no") => . == null
import threading; t = threading.Thread(target=lambda: 1/0); t.start(); t.join(); exit(1) => . == null
import logging\ndef f():\n try: 1/0\n except Exception: logging.exception("x")\nf(); exit(1) => . == null
import traceback\ntry: 1/0\nexcept Exception: traceback.print_exc()\nexit(2) => . == null
ROWS
    execute_shell <<<'echo 1/0 >main.py; python3 main.py'
    expect '.exit_code == 1 and (.stderr | contains("Traceback")) and .exception == null'
}

# The seeds are what these versions printed, after a letter for the fuzzer.
@test "the tracebacks of Python 3.7 to 3.13 are understood" {
    local seed filter
    echo 'import sys; sys.stderr.write(sys.stdin.read()[1:]); sys.exit(1)' >main.py
    while read -r seed filter; do
        execute --stdin "$SBX_TOP/tests/fuzz/seeds/program_output/$seed" main.py </dev/null
        expect ".stderr as \$stderr | .exception | $filter"
    done <<'ROWS'
syntax-3.7 .name == "SyntaxError" and .message == "unexpected EOF while parsing"
atexit-3.7 .name == "KeyError" and .message == "1"
context-3.8 .name == "KeyError" and .traceback == $stderr
group-3.11 . == {name: "ExceptionGroup", message: "g\nh (2 sub-exceptions)", traceback: $stderr}
cause-3.12 .name == "ValueError" and "noise\n" + .traceback == $stderr
group-3.13 . == {name: "ExceptionGroup", message: "g\nh (2 sub-exceptions)", traceback: $stderr}
star-3.13 .name == "ExceptionGroup" and .traceback == $stderr
lines-3.13 .name == "TypeError" and .traceback == $stderr
ROWS
}

@test "an exception is found in merged and in truncated output, masked, and not in the audit log" {
    use_policy <<<'data_loss: {output: redact, patterns: {id: "EMP-[0-9]{4}"}}'
    seal -c 'print("before"); raise LookupError("of EMP-" + "1234")'
    run -1 bash -c 'sbx-run --raw --result result "$0" 2>&1' "$contract"
    jq -e '.merged_output and .exception.message == "of ********" and
        "before\n" + .exception.traceback == .stdout' result
    execute --truncate-output --max-output 60 -c 'raise LookupError("short")'
    expect '(.stderr | contains("omitted")) and .exception.name == "LookupError" and
        .exception.message == "short"'
    run -1 grep LookupError "$SBX_STATE_DIR/audit.jsonl"
}
