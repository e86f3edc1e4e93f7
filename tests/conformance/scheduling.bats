#!/usr/bin/env bats
# Waiting: behind other contracts, for a tenant's max_concurrent, and for descriptors.

load helpers
load ../expiry

starts_are() { [[ $(grep -sc '"event":"start"' "$SBX_STATE_DIR/audit.jsonl") == "$1" ]]; }
answers_are() { [[ $(wc -l <stdout) == "$1" ]]; }

# batch TENANT COUNT [FIELDS]: contracts that print their tenant.
batch() {
    jq -cn "range($2) | {tenant_id: \"$1\", command: [\"echo\", \"$1\"]} + {${3:-}}" | sbx-contract
}

# hold_slot: another runner takes the only slot of the tenant "busy", until `free_slot`.
hold_slot() {
    use_policy <<<'tenants: {busy: {max_concurrent: 1}, other: }'
    sbx-contract --tenant busy --timeout 60s -- sleep 60 >holder.json
    background "$SBX_RUNNER" holder.json >/dev/null
    holder=$pid
    eventually starts_are 1
}
free_slot() { kill "$holder" && { wait "$holder" || true; }; }

@test "under the default TTL a batch runs to its end, and a TTL that was given expires" {
    may_start_cold "a stream can outrun the pool"
    batch default 2 >default.json
    sbx-contract --ttl 1h -- echo given >given.json
    sbx-contract -- sleep 3.1 >first.json
    # Through a pipe, so that only the first must be sealed again within the three seconds.
    capture "$SBX_RUNNER" < <(cat first.json default.json given.json | expire_in 3)
    expect_all 'map(.reason) == ["exited", "exited", "exited", "expired"]'
    expect_all '.[0].timings.queue_ms < 3000 and .[1].timings.queue_ms >= 3100'
    batch default 1 | expire_in 0 >"$contract"
    capture "$SBX_RUNNER" "$contract"
    expect '.reason == "expired"'
}

@test "contracts that wait for max_concurrent take no job slot, and their wait is reported" {
    may_start_cold "a stream can outrun the pool"
    hold_slot
    { batch busy 4 && batch other 2; } >"$contract"
    start_runner -j 1
    local runner=$pid
    eventually answers_are 2
    sleep 0.5
    starts_are 3
    free_slot
    pid=$runner && finish
    expect_status 0
    read_results stdout
    expect_all 'map(.tenant_id) == ["other", "other", "busy", "busy", "busy", "busy"] and
        all(.[2:][]; .timings.queue_ms >= 500)'
    expect_all --slurpfile sealed "$contract" \
        '(.[2:] | map(.execution_id)) == ($sealed[:4] | map(.execution_id))'
}

@test "past the limit on descriptors, runs wait their turn" {
    may_start_cold "a stream can outrun the pool"
    local count=6 limit=200
    ! is_local || count=100 limit=1024
    batch default "$count" 'open_files: 64, wall_clock_ms: "2m",
        command: ["sh", "-c", "sleep 1.5; mkdir out; echo a >out/a.txt"]' >"$contract"
    capture prlimit --nofile="$limit:$limit" "$SBX_RUNNER" -j 200 "$contract"
    expect_status 0
    expect_all "length == $count and all(.[]; .artifacts[0].status == \"exported\")"
    expect_stderr "the others wait"
}

@test "a contract runs only where its sealing policy holds" {
    use_policy <<<'data_loss: {output: redact, patterns: {ticket: "TKT-[0-9]{6}"}}'
    seal -- echo TKT-123456
    cp "$SBX_POLICY" sealing.yaml
    use_policy <<<'version: other'
    capture "$SBX_RUNNER" "$contract"
    expect '.reason == "policy" and .stdout == "" and (.message | startswith("data_loss.output"))'
    capture "$SBX_RUNNER" --policy sealing.yaml "$contract"
    expect_lines '**********'
}
