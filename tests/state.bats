#!/usr/bin/env bats
# The state directory: run records and the audit log.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

log() { cat "$SBX_STATE_DIR/audit.jsonl"; }
chain_has() { [[ $(seals chain "$SBX_STATE_DIR/audit.jsonl") == "$1" ]]; }

start_gated_run() {
    use_gate ''
    gated a >"$contract"
    start_runner -j 1
    eventually starts_are 1
}

expect_no_run() {
    expect_status 4
    expect --arg text "$1" '.status == "error" and .reason == "state" and .stdout == "" and
        .started_at == null and (.message | contains($text))'
}

@test "the state directory is --state-dir, else SBX_STATE_DIR, else the XDG one" {
    sbx-contract -- true | sbx-run --state-dir flag
    [[ -s flag/audit.jsonl && ! -e $SBX_STATE_DIR ]]
    sbx-contract -- true | XDG_STATE_HOME=$PWD/xdg sbx-run
    [[ -s $SBX_STATE_DIR/audit.jsonl && ! -e xdg ]]
    sbx-contract -- true | SBX_STATE_DIR='' XDG_STATE_HOME=$PWD/xdg sbx-run
    [[ -s xdg/sbx/audit.jsonl && ! -e $HOME/.local ]]
    sbx-contract -- true | SBX_STATE_DIR='' sbx-run
    [[ -s $HOME/.local/state/sbx/audit.jsonl ]]
    capture env -u HOME -u SBX_STATE_DIR sbx-run < <(sbx-contract -- true)
    expect_no_run --state-dir
}

@test "it is private whatever the umask, and keeps its id and version" {
    umask 0
    execute -- true
    [[ -z $(find "$SBX_STATE_DIR" -perm /077) ]]
    cp "$SBX_STATE_DIR/state.json" first.json
    jq -e '.version == 1 and (.id | test("^state_[0-9A-Z]{26}$"))' first.json
    execute -- true
    cmp first.json "$SBX_STATE_DIR/state.json"
}

@test "nothing runs from a directory that others can write to" {
    mkdir -m 777 "$SBX_STATE_DIR"
    execute -- echo ran
    expect_no_run "chmod 700"
    chmod 700 "$SBX_STATE_DIR"
    execute -- echo ran
    expect_lines ran
}

@test "nothing runs from another user's directory" {
    needs_root "to give a directory away"
    install -d -m 700 -o 64123 "$SBX_STATE_DIR"
    execute -- echo ran
    expect_no_run "another user"
}

@test "nothing runs from a directory of a later format, or a damaged one" {
    execute -- true
    sed -i 's/"version":1/"version":2/' "$SBX_STATE_DIR/state.json"
    execute -- echo ran
    expect_no_run "only format 1"
    echo junk >"$SBX_STATE_DIR/state.json"
    execute -- echo ran
    expect_no_run damaged
    chain_has 3
}

@test "no name in it is one that a caller chose" {
    use_policy <<<'tenants: {chosen: {max_concurrent: 1}}'
    execute --tenant chosen --id chosen -- true
    expect_status 0
    [[ -z $(find "$SBX_STATE_DIR" -name '*chosen*') ]]
}

@test "a run is recorded and locked while it lives, and destroyed afterwards" {
    start_gated_run
    local record=("$SBX_STATE_DIR"/runs/*)
    jq -es 'map(.state) == ["claimed", "active"]' "${record[0]}"
    run -1 flock --nonblock "${record[0]}" true
    release a
    finish
    [[ ! -e ${record[0]} ]]
    record=("$SBX_STATE_DIR"/used/*)
    jq -es 'map(.state) == ["claimed", "active", "expired", "destroyed"]' "${record[0]}"
    flock --nonblock "${record[0]}" true
}

@test "a runner that is killed leaves its record, unlocked, and its contract used" {
    start_gated_run
    stop "$pid"
    eventually flock --nonblock "$SBX_STATE_DIR"/runs/* true
    jq -es 'last.state == "active"' "$SBX_STATE_DIR"/runs/*
    capture sbx-run "$contract"
    expect_refusal replayed
}

@test "the log has each refusal, start, end and clean-up, with the authority given" {
    execute --pids 5000 -- true
    execute --effect delete -- true
    execute --id run --tenant team --subject ci --trace-id trace --pids 9 -- false
    capture log
    expect_all 'map([.tool, .event, .reason]) == [["sbx-contract", "refusal", "policy"],
        ["sbx-run", "refusal", "tier"], ["sbx-run", "start", null], ["sbx-run", "end", "exited"],
        ["sbx-run", "cleanup", null]]'
    expect_all --slurpfile sealed "$BATS_TEST_TMPDIR/contract.json" '$sealed[0] as $sealed |
        all(.[2:][]; [.execution_id, .tenant_id, .subject, .trace_id, .contract_digest] ==
            ["run", "team", "ci", "trace", $sealed.digest]) and
        (.[2] | .limits.pids == 9 and .grants == $sealed.grants and .policy == $sealed.policy) and
        .[3].exit_code == 1 and .[4].cleanup == "complete"'
    chain_has 5
}

@test "the chain shows a record that was changed or removed" {
    execute -- true
    chain_has 3
    log | sed '2s/succeeded/failed/' >changed
    log | sed 2d >removed
    run -1 seals chain changed
    run -1 seals chain removed
}

@test "runners and sealers that start together on a new directory keep one chain" {
    local pids=()
    for _ in 1 2 3 4; do
        background sh -c 'sbx-contract | sbx-run -j 3' >/dev/null 2>&1 \
            < <(jq -cn 'range(15) | {command: ["true"]}, {pids: 0}')
        pids+=("$pid")
    done
    for pid in "${pids[@]}"; do finish && expect_status 2; done
    chain_has $((4 * 15 * (3 + 1)))
}

@test "the log rotates into segments that continue the chain" {
    local name count=13000
    name=$(printf 'n%.0s' {1..256})
    refuse_many() {
        yes '{}' | head -n $((count / 2)) |
            sbx-contract --id "$name" --tenant "$name" --subject "$name" --trace-id "$name"
    }
    background refuse_many >/dev/null 2>&1
    refuse_many >/dev/null 2>&1 || true
    finish
    execute -- true
    [[ $(seals chain "$SBX_STATE_DIR"/audit/*.jsonl "$SBX_STATE_DIR/audit.jsonl") == $((count + 3)) ]]
    rm "$SBX_STATE_DIR/audit.jsonl" # too many records to validate
}

@test "a torn last line stays as evidence, and the chain goes on from the record before" {
    execute -- true
    printf '{"kind":"record","version":1,"ev' >>"$SBX_STATE_DIR/audit.jsonl"
    execute -- echo ran
    expect_lines ran
    [[ $(log | sed -n 4p) == '{"kind":"record","version":1,"ev' ]]
    [[ $(seals chain <(log | sed 4d)) == 6 ]]
}

@test "nothing in the directory holds code, environment, output or payloads" {
    local secret=secret$RANDOM$RANDOM
    echo "$secret" >data
    execute -c "print(input(), '$secret'); raise SystemExit('$secret')" --env "A=$secret" \
        --stdin data --input data
    expect ".stdout + .stderr == \"$secret $secret\\n$secret\\n\""
    execute < <(printf '%s\n' "{\"code\": $secret}" "{\"code\": \"\", \"pids\": \"$secret\"}" \
        "{\"code\": \"$secret\", \"env\": {\"LD_PRELOAD\": \"$secret\"}}" \
        "{\"proposal\": {\"env\": \"$secret\"}}")
    [[ $(events refusal) == 4 ]]
    run -1 grep -r "$secret" "$SBX_STATE_DIR"
}

@test "no record, no run" {
    mkdir -p "$SBX_STATE_DIR/audit.jsonl"
    execute -- echo ran
    expect_no_run audit.jsonl
    rmdir "$SBX_STATE_DIR/audit.jsonl"
    rm -r "$SBX_STATE_DIR/used"
    touch "$SBX_STATE_DIR/used"
    execute -- echo ran
    expect_no_run "cannot record the run"
    rm "$SBX_STATE_DIR/used"
    execute -- echo ran
    expect_lines ran
}

@test "a start that is recorded only in part is taken back, and does not run" {
    execute -- true
    local room=$(($(log | wc -c) + 100))
    capture prlimit --fsize="$room" sbx-run < <(sbx-contract -- echo ran)
    expect_no_run "cannot write"
    chain_has 3
}

@test "a log that cannot be written never blocks a teardown, or hides a refusal" {
    start_gated_run
    rm "$SBX_STATE_DIR/audit.jsonl"
    mkdir "$SBX_STATE_DIR/audit.jsonl"
    release a
    finish
    read_results stdout
    expect '.status == "succeeded" and .cleanup == "pending"'
    has_text stderr "not in the audit log"
    local cgroup
    for cgroup in $(leftovers); do [[ ! -e $cgroup ]]; done
    offer 'pids: 5000'
    expect_refusal policy
    expect_stderr "not in the audit log"
}
