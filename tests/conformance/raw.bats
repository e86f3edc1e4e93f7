#!/usr/bin/env bats
# --raw: the program stands in for the runner.

load helpers

run_raw() { capture "$SBX_RUNNER" --raw "$@" <"$contract"; }

run_has_ended() { has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"cleanup"'; }

@test "the streams and the exit code are the program's own" {
    seal_shell <<<'echo out; echo err >&2; exit 7'
    run_raw
    expect_status 7
    expect_output out
    # shellcheck disable=SC2154 # set by capture
    [[ $stderr == err ]]
}

@test "a signal is 128 and its number" {
    seal_shell <<<'kill -USR1 $$'
    run_raw
    expect_status $((128 + $(kill -l USR1)))
}

@test "any limit is 124, and is named on stderr" {
    seal --timeout 200ms -- sleep 60
    run_raw
    expect_status 124
    expect_stderr wall_clock_ms
    seal --memory 32Mi -c 'import time; held = b"x" * (128 << 20); time.sleep(20)'
    run_raw
    expect_status 124
    expect_stderr memory_bytes
}

@test "a refusal or an error is 125, with nothing on stdout" {
    seal -- echo ran
    run_raw
    expect_status 0
    run_raw
    expect_status 125
    expect_output ""

    seal -- no-such-command
    run_raw
    expect_status 125
    expect_stderr no-such-command

    for input in "" "{not json" "$(sbx-contract --timeout 999h -- true 2>/dev/null)"; do
        capture "$SBX_RUNNER" --raw <<<"$input"
        expect_status 125
        expect_output ""
    done
}

@test "two contracts are refused, and neither runs" {
    { sbx-contract -- echo one && sbx-contract -- echo two; } >"$contract"
    run_raw
    expect_status 125
    expect_output ""
    expect_stderr "one contract"
}

@test "a dialogue over stdin and stdout goes line by line" {
    seal -c 'import sys
for line in sys.stdin:
    print(line.upper(), end="")
print("end", file=sys.stderr)'
    mkfifo questions
    exec 7<>questions
    without_writer() { exec "$@" 7>&-; }
    background without_writer "$SBX_RUNNER" --raw "$contract" <questions >stdout 2>stderr
    echo one >&7
    eventually has_text stdout ONE
    echo two >&7
    eventually has_text stdout TWO
    exec 7>&-
    finish
    expect_status 0
    [[ $(<stderr) == end ]]
}

@test "megabytes of binary pass through both ways, beyond the default output limit" {
    head -c 5M /dev/urandom >input
    "$SBX_RUNNER" --raw <(sbx-contract -- cat) < <(cat input) | cat >copy
    cmp input copy
}

@test "the contract's stdin comes before the runner's" {
    echo first >input
    seal --stdin input -- cat
    capture "$SBX_RUNNER" --raw "$contract" <<<second
    expect_output $'first\nsecond'
}

@test "a contract on stdin leaves the program an empty one" {
    seal -- wc -c
    run_raw
    expect_output 0
}

@test "a stdin that stays open, never ends or is closed does not hold the runner" {
    mkfifo silent
    seal -- echo ran
    capture timeout 20 "$SBX_RUNNER" --raw "$contract" <>silent
    expect_status 0
    seal -- head -c 1
    capture timeout 20 "$SBX_RUNNER" --raw "$contract" < <(yes 3>&-)
    expect_status 0
    expect_output y
    without_stdin() { "$@" <&-; }
    seal -- wc -c
    capture without_stdin timeout 20 "$SBX_RUNNER" --raw "$contract"
    expect_output 0
}

@test "an output limit that the request names applies" {
    seal_shell --max-output 6 <<<'yes | head -c 10M; sleep 20'
    run_raw
    expect_status 124
    expect_output $'y\ny\ny'
    expect_stderr output_bytes
}

@test "--result saves the result as well" {
    seal_shell <<<'echo out; exit 3'
    run_raw --result result.json
    expect_status 3
    expect_output out
    read_results result.json
    expect '.status == "failed" and .exit_code == 3 and .stdout == "out\n"'
}

@test "--result keeps the start of a long output, and says that it is cut" {
    seal_shell <<<'yes | head -c 3M'
    [[ $("$SBX_RUNNER" --raw --result result.json <"$contract" | wc -c) == $((3 << 20)) ]]
    read_results result.json
    expect '.status == "succeeded" and .truncated and (.stdout | length) == 1048576'
}

@test "a reader that does not read never delays the deadline" {
    seal_shell --start-timeout 2m --timeout 1s <<<'yes | head -c 100M; sleep 60'
    mkfifo stdout
    exec 7<>stdout
    start_runner --raw --result result.json
    eventually run_has_ended
    local runner=$pid
    background cat stdout >/dev/null
    pid=$runner
    finish
    expect_status 124
    read_results result.json
    expect '.reason == "wall_clock"'
}

@test "a slow reader gets everything" {
    seal -- seq 100000
    "$SBX_RUNNER" --raw <"$contract" | { sleep 0.3 && cat; } >copy
    seq 100000 | cmp - copy
}

@test "a reader that leaves ends the run as SIGPIPE would" {
    for code in 'yes | head -c 100M' 'echo y' 'echo y; timeout 20 yes >&2'; do
        seal_shell <<<"$code; sleep 60"
        first_line() {
            "$SBX_RUNNER" --raw --result result.json <"$contract" 2>/dev/null | head -1
            return "${PIPESTATUS[0]}"
        }
        capture first_line
        expect_status 141
        expect_output y
        read_results result.json
        expect '.status == "cancelled" and .cleanup == "complete" and .timings.run_ms < 15000'
    done
}

@test "output that cannot be written is sbx's failure" {
    seal -- echo lost
    to_full_disk() { "$@" >/dev/full; }
    capture to_full_disk "$SBX_RUNNER" --raw "$contract"
    expect_status 125
    expect_stderr "No space"
}

@test "SIGINT and SIGTERM cancel, with the signal's exit code" {
    for signal in INT TERM; do
        seal_shell <<<'trap "" INT TERM; echo ready; sleep 60'
        start_runner --raw --result result.json
        eventually has_text stdout ready
        kill -$signal "$pid"
        finish
        expect_status $((128 + $(kill -l $signal)))
        read_results result.json
        expect ".status == \"cancelled\" and (.message | contains(\"SIG$signal\"))"
        expect '.stdout == "ready\n" and .cleanup == "complete"'
    done
}

@test "SIGTERM ends a runner whose reader does not read" {
    seal_shell <<<'echo ready >&2; yes | head -c 100M; sleep 60'
    mkfifo stdout
    exec 7<>stdout
    start_runner --raw
    eventually has_text stderr ready
    kill -TERM "$pid"
    finish
    expect_status 143
}
