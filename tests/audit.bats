#!/usr/bin/env bats
# sbx-audit.
# shellcheck disable=SC2016,SC2119 # jq's variables; helpers take optional arguments

# shellcheck source=tests/audit.bash
source "$BATS_TEST_DIRNAME/audit.bash"

# damage SED_SCRIPT "PROBLEM FILE:LINE"...
damage() {
    is_damaged=yes
    sed "$1" sound >"$log"
    expect_problems "${@:2}"
}

@test "an edited, removed, reordered, repeated or torn record is found and located" {
    for _ in 1 2 3; do execute -- true; done
    cp "$log" sound
    expect_problems
    expect '.records == 9'
    damage '5s/succeeded/failed/' "edited audit.jsonl:5"
    damage '5s/"seq":5/"seq":50/' "edited audit.jsonl:5"
    damage '9s/complete/pending/' "edited audit.jsonl:9"
    damage 1d "removed audit.jsonl:1"
    damage 4,6d "removed audit.jsonl:4"
    expect '.problems[0] | .seq == 4 and (.message | startswith("3 of the records 4 to 6"))'
    damage '4{h;d};5G' "reordered audit.jsonl:5"
    damage '2{h;d};8G' "reordered audit.jsonl:8"
    damage 3p "repeated audit.jsonl:4"
    damage '3s/.\{40\}$//' "torn audit.jsonl:3" "removed audit.jsonl:4"
    capture sbx-audit --verify --format text
    [[ $output == "audit.jsonl:3: torn: "*DAMAGED* ]]
}

@test "an edit that keeps the hashes hides no record and adds no text" {
    write_log 'range(3) | {tenant_id: "acme", execution_id: "run-\(.)"}'
    cp "$log" sound
    head=$(sbx-audit --head)
    damage '2{s/acme/\\u0061cme/;s/run-1/run-\\u0031/}'
    run -1 grep run-1 "$log"
    capture sbx-audit --tenant acme
    expect_all 'map(.seq) == [1, 2, 3]'
    capture sbx-audit --id run-1
    expect_all 'map(.seq) == [2]'
    damage '2s/"time":"2020/"time":"\\u0032020/;3s/"time":/"time" :/'
    [[ $(seqs --since 2020-01-01 --until 2020-01-02) == "1 2 3" ]]
    damage '2s/"hash": *"[0-9a-f]*/&\\u0000more/' "torn audit.jsonl:2" "removed audit.jsonl:3"
    damage '2s/"seq":2/&\x00/' "torn audit.jsonl:2" "removed audit.jsonl:3"
    damage '2s/tenant_id/&\\u0000more/' "torn audit.jsonl:2" "removed audit.jsonl:3"
}

@test "a record with a new hash breaks the link, and a new log does not hold the head" {
    write_log 'range(4) | {tenant_id: "a"}'
    cp "$log" sound
    head=$(sbx-audit --head)
    write_log 'range(4) | {tenant_id: (if . == 1 then "b" else "a" end)}'
    head='' expect_problems
    expect_problems "rewritten audit.jsonl:4"
    sed -n 2p "$log" >forged
    damage $'1r forged\n2d' "edited audit.jsonl:3"
}

@test "truncation shows only against a head, which stays good as the log grows" {
    head=$(sbx-audit --head)
    expect_problems
    execute -- true
    head=$(sbx-audit --head)
    execute -- true
    expect_problems
    sed -i '3,$d' "$log"
    head='' expect_problems
    expect_problems "truncated audit.jsonl:2"
    rm "$log"
    expect_problems "truncated audit.jsonl:0"
    capture sbx-audit --verify ""
    expect_usage_error "not a head"
}

# expect_crashes LINE...
expect_crashes() { expect --arg wanted "$*" '.crashes | map(.line) | join(" ") == $wanted'; }

@test "a crash that lost no record is reported as such, and verifies" {
    is_damaged=yes
    execute -- true
    head=$(sbx-audit --head)
    printf '{"kind":"rec' >>"$log"
    expect_problems
    expect_crashes 4
    printf '\n{"kind":"record","version":1,"event":"st\0\0\0' >>"$log"
    execute -- true
    expect_status 0
    head -c 4096 /dev/zero >>"$log"
    execute -- true
    expect_problems
    expect_crashes 4 5 9
    capture sbx-audit --verify --format text
    [[ $output == "audit.jsonl:4: crash: "*"intact: 9 records"* ]]
    capture sbx-audit
    expect_all 'map(.seq) == [range(1; 10)]'
    [[ -z $stderr ]]
    plain_metrics | grep -x 'sbx_audit_damaged_lines 0'
    yes '{"kind"' | head -n 150 >>"$log"
    expect_problems
    expect '(.crashes | length) == 100 and .crashes_omitted == 53'
}

@test "a record can be cut short at any byte" {
    is_damaged=yes
    execute --subject $'é😀\e"' -- true
    sed -n 2p "$log" >record
    /usr/bin/python3 -c 'import sys; line = open("record", "rb").read()[:-1]
sys.stdout.buffer.writelines(line[:end] + b"\n" for end in range(1, len(line)))' >>"$log"
    execute -- true
    expect_problems
    expect "(.crashes | length) + .crashes_omitted == $(wc -c <record) - 2"
}

@test "a record that is lost or altered does not pass for a crash" {
    for _ in 1 2; do execute -- true; done
    cp "$log" sound
    damage '3s/.\{40\}$//' "torn audit.jsonl:3" "removed audit.jsonl:4"
    damage '3s/./\x00/g' "torn audit.jsonl:3" "removed audit.jsonl:4"
    damage $'3a{"kind":"rec\n4s/start/other/' "torn audit.jsonl:4" "edited audit.jsonl:5"
    damage '3a{"kind":"record","status":"succeeded"}' "torn audit.jsonl:4"
    damage '3a{"status":"succeeded"' "torn audit.jsonl:4"
    damage 3G "torn audit.jsonl:4"
    damage '6s/"cleanup":/"cleanup:/' "torn audit.jsonl:6"
    cp sound "$log"
    head=$(sbx-audit --head)
    damage '6s/.\{40\}$//' "torn audit.jsonl:6" "truncated audit.jsonl:6"
    expect_crashes
}

@test "an endless line stops no later run, and no reader" {
    is_damaged=yes
    execute -- true
    { head -c 3M /dev/zero && echo; } >>"$log"
    execute -- true
    expect_problems "torn audit.jsonl:4"
    capture sbx-audit
    expect_all 'map(.seq) == [range(1; 7)]'
    expect_stderr "1 damaged lines"
    yes | head -n 150 >>"$log"
    capture sbx-audit --verify
    expect '(.problems | length) == 100 and .problems_omitted == 51'
}

@test "the chain runs through segments, and a missing one is found" {
    write_log 'range(10) | {}' 3
    expect_problems
    ln "$log" "$SBX_STATE_DIR/audit/0000000000000010.jsonl" # as a crash during rotation leaves it
    expect_problems
    expect '.records == 10'
    rm "$SBX_STATE_DIR/audit/0000000000000006.jsonl"
    expect_problems "removed audit/0000000000000009.jsonl:1"
}

@test "--follow sees each record once, across a rotation" {
    write_log 'range(17) | {tenant_id: "filler", padding: ("x" * 986000)}'
    lines_are() { [[ $(wc -l <followed) == "$1" ]]; }
    background sbx-audit --follow --tenant default >followed
    for count in 3 6 9 12 15; do
        execute -- true
        eventually lines_are "$count"
    done
    compgen -G "$SBX_STATE_DIR/audit/*.jsonl"
    [[ -s $SBX_STATE_DIR/audit/.reserve ]]
    kill "$pid"
    finish
    read_results followed
    expect_status 0
    expect_all 'map(.seq) == [range(18; 33)]'
    expect_problems
}

@test "filters choose records" {
    write_log '{tenant_id: "a", execution_id: "old"}'
    execute --tenant a --id good --subject 'ann "a"' --trace-id t1 -- true
    execute --tenant ab --id bad --traceparent "00-$(printf %032d 7)-$(printf %016d 8)-01" -- false
    chosen() { sbx-audit "$@" | jq -rs 'map(.execution_id) | join(" ")'; }
    [[ $(chosen --tenant a) == "old good good good" && $(chosen --status failed) == bad ]]
    [[ $(chosen --tenant a --since 1h) == "good good good" ]]
    [[ $(chosen --since 2020-01-01 --id old) == old && $(chosen --since 2020-01-02) == good* ]]
    [[ $(chosen --until 1h) == old && -z $(chosen --until 2020-01-01) ]]
    [[ $(chosen --until 2020-01-01T00:00:00.001Z) == old && $(chosen --trace-id t1) == good*good ]]
    [[ $(chosen --subject 'ann "a"') == "good good good" && -z $(chosen --subject ann) ]]
    [[ $(chosen --trace-id "$(printf %032d 7)") == "bad bad bad" ]]
    for options in "--id none" "--since soon" "--status gone" "--verify --tenant a" \
        "--active --alerts" "--active --follow" operand "--since 1h --until 2h" "--prune 1d" \
        "--prune 90 --archive old" "--archive old" "--active --format otlp" "--follow --until 1h"; do
        read -ra words <<<"$options"
        capture sbx-audit "${words[@]}"
        expect_usage_error sbx-audit:
    done
    run -4 sbx-audit --verify --state-dir mistyped
    [[ ! -e mistyped ]]
}

@test "--active and --id tell of a run while it lives, and after" {
    use_gate
    gated one >"$contract"
    id=$(jq -r .execution_id "$contract")
    start_runner
    eventually starts_are 1
    capture sbx-audit --active
    expect --arg id "$id" "[.execution_id, .state, .pid] == [\$id, \"active\", $pid]"
    [[ $(sbx-audit --id "$id" --format text) == *"start, by sbx-run"*data.read:gate*STATE*active* ]]
    release one
    finish
    [[ -z $(sbx-audit --active) ]]
    [[ $(sbx-audit --id "$id" --format text) == *limits*succeeded*"cleanup "*complete ]]

    gated two >"$contract"
    start_runner
    eventually starts_are 2
    stop "$pid"
    is_orphaned() { sbx-audit --active | jq -e '.state == "orphaned" and .pid == null'; }
    eventually is_orphaned
    plain_metrics | grep -x 'sbx_runs_orphaned 1'
}

@test "the table says who did what to a run, and whether it was allowed" {
    write_log '{event: "attach", action: "get", path: "a", allowed: false, user: "ann"},
        {event: "cancel", reason: "too slow", user: "bob"}, {event: "check", ok: true}'
    [[ $(sbx-audit --format text) == *'refused get a, by ann'*'"too slow", by bob'*' ok' ]]
}

@test "text from a request stays text" {
    write_log '{execution_id: "x", tenant_id: "a\"} 1\n\\\u001b[2J\u202e"} | .subject = .tenant_id |
        ., . + {event: "refusal", status: "rejected", reason: "digest", message: .subject}'
    for options in "--format text" "--format text --id x" "--format text --alerts" --metrics; do
        read -ra words <<<"$options"
        sbx-audit "${words[@]}" >shown
        grep -F x1b shown
        run -1 env LC_ALL=C grep '[^ -~]' shown
    done
    grep -F 'sbx_tenant_executions_total{tenant="a\"} 1\\x0a\\\\x1b[2J\\u202e",state_dir=' shown
    need_promtool
    promtool check metrics <shown
}

@test "--metrics counts what happened, in a bounded number of series" {
    write_log 'range(500) | {tenant_id: (if . == 0 then "default" else "t\(.)" end)}'
    execute -- true
    execute --timeout 100ms -- sleep 30
    execute --memory 32Mi -c 'x = b"x" * (256 << 20); import time; time.sleep(20)'
    execute --pids 99999 -- true
    plain_metrics >metrics
    for line in 'rejections_total{reason="policy"} 1' 'executions_total{status="killed"} 2' \
        'timeouts_total 1' 'oom_kills_total 1' 'queue_seconds_count 3' 'cleanups_pending 0' \
        'cleanup_lag_seconds_count 3' 'tenant_executions_total{tenant="default"} 4' \
        'tenant_executions_total{tenant=""} 300'; do
        grep -Fx "sbx_$line" metrics
    done
    [[ $(grep -c ^sbx_tenant_executions_total metrics) == 201 ]]
    need_promtool
    sbx-audit --metrics | promtool check metrics
}

@test "--alerts reports the boundary, and not plain failure" {
    execute -- false
    execute --pids 99999 -- true
    [[ -z $(sbx-audit --alerts) ]]
    seal -- true
    sbx-run "$contract" "$contract" <(jq '.pids = 9' "$contract") || true
    execute --pids 4 -- sh -c 'for i in 1 2 3 4 5 6; do sleep 1 & done; wait'
    capture sbx-audit --alerts
    expect_all 'map(.alert) == ["replayed", "tampered", "pid_limit"]'
}

@test "a run that keeps trying, or acts after a cancel, is one alert, also across a cursor" {
    story='def ask($id; $rule): {event: "egress", execution_id: $id, request: {host: "h", rule: $rule,
            decision: (if $rule == "web" then "allow" else "deny" end)}};
        def cancel($id): {event: "cancel", execution_id: $id};
        (range(9) | ask("retries", "probes"; "hosts")), cancel("obeys", "defies", "retries"),
        (range(12) | ask("probes"; "metadata"), ask("spends"; "max_requests")),
        (ask("obeys"; "web") | .request.detail = "the run ended before the response did"),
        {event: "end", execution_id: "obeys", status: "cancelled"}, ask("defies", "defies"; "web"),
        (ask("retries"; "methods") | .request.detail = "denied" | .began_at = "2020-01-01T00:00:00.001Z")'
    write_log "limit(20; $story)"
    sbx-audit --alerts --cursor cursor >alerts
    write_log "$story"
    sbx-audit --alerts --cursor cursor >>alerts
    sbx-audit --alerts | diff alerts -
    read_results alerts
    expect_all 'map(select(.alert != "egress_denied") | [.alert, .execution_id]) ==
        [["repeated_denials", "probes"], ["active_after_cancel", "defies"],
            ["active_after_cancel", "retries"]]'
}

@test "a clean-up is an alert only while it stays pending" {
    write_log 'def cleanup($id; $state): {event: "cleanup", execution_id: $id, cleanup: $state,
            contract_digest: "sha256:\($id * 64)"};
        cleanup("a", "b", "a"; "pending"), cleanup("b"; "complete") + {time: "2020-01-01T00:02:00Z"},
        cleanup("c"; "pending") + {time: (now | todate)}'
    capture sbx-audit --alerts --since 1h
    expect_all 'map([.alert, .execution_id]) == [["cleanup_pending", "a"]]'
    plain_metrics >metrics
    grep -x 'sbx_cleanups_pending 2' metrics
    grep -x 'sbx_cleanup_lag_seconds_sum 120.000' metrics
}

@test "output is kept only under retain_output, redacted, and until it expires" {
    token=ghp_$(printf %s aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6)
    say() { sbx-contract --id "$1" --stdin <(echo "$mark $token") -- cat | sbx-run "${@:2}"; }
    say unkept
    run -1 grep -r "$mark" "$SBX_STATE_DIR"

    use_policy <<<'retain_output: 1h'
    [[ $(say kept --raw) == "$mark $token" ]]
    capture sbx-audit --output --id kept
    expect --arg mark "$mark" '.stdout == "\($mark) \("*" * 40)\n"'
    run -1 grep -r -e "$token" "$SBX_STATE_DIR"
    run -1 grep "$mark" "$log"
    capture sbx-audit --alerts
    expect '[.alert, .execution_id] == ["secret_in_output", "kept"]'

    use_policy <<<'retain_output: 1ms'
    say expired
    sleep 0.01
    run -2 sbx-audit --output --id expired
    sbx-reap
    [[ $(find "$SBX_STATE_DIR/output" -type f | wc -l) == 1 ]]
    sed -i "s/$mark/other/" "$SBX_STATE_DIR"/output/*
    run -4 sbx-audit --output --id kept
}
