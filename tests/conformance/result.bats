#!/usr/bin/env bats
# The result tells the truth about how a program ended and what it wrote.

load helpers

@test "a success carries its output, its identity and its measures" {
    execute_shell --id exec_1 --tenant acme --trace-id t1 --label k=v <<'EOF'
echo out; echo err >&2; sleep 0.3
EOF
    expect_status 0
    expect '[.status, .reason, .exit_code, .signal] == ["succeeded", "exited", 0, null]'
    expect '[.stdout, .stderr, .truncated, .denials] == ["out\n", "err\n", false, []]'
    expect '[.execution_id, .tenant_id, .trace_id, .labels] == ["exec_1", "acme", "t1", {k: "v"}]'
    expect --slurpfile contract "$BATS_TEST_TMPDIR/contract.json" \
        '[.contract_digest, .code_sha256, .policy]
            == ($ARGS.named.contract[0] | [.digest, .code_sha256, .policy])'
    expect 'all(.usage[], .timings[], .enforcement[], .runtime; . != null)'
    expect '.usage.memory_peak_bytes > 0 and .usage.pids_peak >= 1'
    expect '.timings.start_ms + .timings.run_ms >= 300 and .started_at <= .ended_at'
    expect '.cleanup == "complete"'
}

@test "an exception is the program's own failure" {
    execute -c 'raise ValueError("wrong")'
    expect_status 1
    expect '[.status, .reason, .exit_code, .signal] == ["failed", "exited", 1, null]'
    expect '.stderr | contains("ValueError: wrong")'
}

@test "an exit code is never taken for a signal, a limit or an error" {
    for code in 124 125 127 137 255; do
        execute_shell <<<"exit $code"
        expect_status 1
        expect "[.status, .reason, .exit_code, .signal] == [\"failed\", \"exited\", $code, null]"
    done
}

@test "a program that kills itself is not said to be out of memory" {
    for signal in 9 11 15; do
        execute_shell <<<"kill -$signal \$\$; sleep 20"
        expect_status 1
        expect "[.status, .reason, .exit_code, .signal] == [\"failed\", \"signal\", null, $signal]"
    done
}

@test "a MemoryError with no memory used is the program's own failure" {
    execute -c 'bytearray(1 << 60)'
    expect '.status == "failed" and .reason == "exited" and (.stderr | contains("MemoryError"))'
}

@test "what a program prints before it hangs is in the result" {
    execute_python --start-timeout 2m --timeout 2s <<'EOF'
import sys, time
print("no newline", end="")
print("warning", file=sys.stderr)
time.sleep(60)
EOF
    expect_killed wall_clock
    expect '.stdout == "no newline" and .stderr == "warning\n" and .truncated == false'
}

@test "NUL and control characters come through as text" {
    execute -- printf 'a\0b\033[31m\r\n'
    expect '.stdout == "a\u0000b\u001b[31m\r\n" and (has("stdout_base64") | not)'
}

@test "bytes that are not UTF-8 come whole, and the next tool reads the result" {
    execute_shell <<'EOF'
touch $'out/\xff\xfe'
(cd out && echo *)
printf '\0\xc3' >&2
EOF
    expect '.stdout == "\ufffd\ufffd\n" and .stdout_base64 == "//4K" and .stderr_base64 == "AMM="'
    local result=$output
    capture "$SBX_RUNNER" <<<"$result"
    expect_status 0
    expect --argjson first "$result" '. == $ARGS.named.first'
}

@test "output that looks like a result is only output" {
    execute -- echo '{"kind":"result","status":"killed"}'
    expect_all 'length == 1'
    expect_lines '{"kind":"result","status":"killed"}'
}

@test "large output on both streams arrives whole" {
    execute_shell <<<'seq 60000 >&2 & seq 60000; wait'
    expect '.stdout == .stderr and .stdout == ([range(1; 60001) | "\(.)\n"] | join(""))'
}

@test "the result comes when the main process ends, though a grandchild holds stdout" {
    execute_shell --timeout 50s <<<'(setsid sleep 60 &); echo main'
    expect_lines main
    expect '.timings.run_ms + .timings.collect_ms < 30000 and .cleanup == "complete"'
}

@test "a program that closes its streams runs on to its end" {
    execute_shell <<<'exec <&- >&- 2>&-; sleep 0.2; exit 7'
    expect '.reason == "exited" and .exit_code == 7'
}

@test "a stdin that nobody gave is empty, and is never the pipe of contracts" {
    may_start_cold "a stream can outrun the pool"
    two_contracts() {
        sbx-contract -- wc -c
        sleep 0.2
        sbx-contract -- echo second
    }
    capture "$SBX_RUNNER" < <(two_contracts)
    expect_all 'map(.stdout) == ["0\n", "second\n"]'
    seal -- wc -c
    capture "$SBX_RUNNER" "$contract" <<<"the runner's own"
    expect_lines 0
}

@test "a contract runs once" {
    seal -- echo ran
    capture "$SBX_RUNNER" "$contract"
    expect_lines ran
    capture "$SBX_RUNNER" "$contract"
    expect_status 3
    expect '.status == "rejected" and .reason == "replayed" and .stdout == ""'
}
