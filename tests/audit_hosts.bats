#!/usr/bin/env bats
# sbx-audit on several logs, and on those of other users.
# shellcheck disable=SC2016 # jq's variables

# shellcheck source=tests/audit.bash
source "$BATS_TEST_DIRNAME/audit.bash"

ANN=64201 BOB=64202 AUDITOR=64203 AUDITORS=64204

teardown() {
    conformance_teardown
    rm -rf "${host:-}"
}

# log_at DIRECTORY FILTER
log_at() { SBX_STATE_DIR=$1 make_state_directory && SBX_STATE_DIR=$1 write_log "${@:2}"; }

# days DAY...: a filter for a record on each of those days of 2020.
days() { echo "(${*/%/,} empty) | {time: (1577750400 + . * 86400 | todate), execution_id: \"d\\(.)\"}"; }

# Two users' logs, with a copy of the tools, since the checkout may be closed to others.
use_host() {
    needs_root "to be other users"
    host=$(mktemp -d -p /tmp)
    cp "$SBX_BUILD"/bin/sbx-{audit,contract} "$host"
    log_at "$host/ann" "$(days 1 3 5)" 2
    log_at "$host/bob" "$(days 2 4)"
    chmod 755 "$host" && chmod -R go= "$host"/{ann,bob}
    chown -R $ANN:$ANN "$host/ann" && chown -R $BOB:$BOB "$host/bob"
}

# as UID GROUPS TOOL [ARGUMENT]...: on Ann's directory.
as() {
    setpriv --reuid "$1" --regid "$1" --groups "$2" env -C "$host" SBX_STATE_DIR="$host/ann" "./$3" "${@:4}"
}

@test "several logs read as one, and each is verified and counted by itself" {
    log_at a "$(days 1 3 5)" 2
    log_at b "$(days 2 4)"
    both=(--state-dir a --state-dir b --state-dir ./a)
    capture sbx-audit "${both[@]}"
    expect_all 'map(.execution_id + .state_dir[-1:]) == ["d1a", "d2b", "d3a", "d4b", "d5a"]'
    [[ $(sbx-audit "${both[@]}" --format text | grep -c ^STATE-DIR) == 1 ]]
    [[ $(seqs "${both[@]}" --id d4) == 2 && $(seqs "${both[@]}" --cursor cursor) == "1 1 2 2 3" ]]
    SBX_STATE_DIR=b write_log "$(days 2 4 6)"
    [[ $(seqs "${both[@]}" --cursor cursor) == 3 ]]

    mapfile -t heads < <(sbx-audit --head "${both[@]}")
    sbx-audit --verify "${heads[@]}" "${both[@]}"
    run -2 sbx-audit --verify "${heads[0]}" "${both[@]}"
    sed -i '$d' b/audit.jsonl
    capture sbx-audit --verify "${heads[@]}" "${both[@]}"
    expect_status 1
    expect_all 'map([.state_dir[-1:], .ok]) == [["a", true], ["b", false]]'
    capture sbx-audit --state-dir mistyped --state-dir b
    expect_status 4
    expect_all 'length == 2'

    sbx-audit --metrics "${both[@]}" >shown
    grep -Fx "sbx_tenant_executions_total{tenant=\"\",state_dir=\"$PWD/a\"} 3" shown
    [[ -z $(sed 's/ [0-9.]*$//' shown | sort | uniq -d) ]]
    need_promtool
    promtool check metrics <shown
}

@test "a follower of several logs goes on while one of them is locked" {
    log_at a "$(days 1)"
    log_at b "$(days 2)"
    exec {lock}>a/audit.lock
    flock "$lock"
    background sbx-audit --follow --state-dir a --state-dir b >followed
    eventually has_text followed d2
    flock -u "$lock"
    eventually has_text followed d1
    echo '{"execution_id": "late"}' | SBX_STATE_DIR=b sbx-contract || true
    eventually has_text followed late
}

# bats test_tags=ordinary
@test "root reads and prunes the logs of several users, with their rights and no more" {
    use_host
    both=(--state-dir "$host/ann" --state-dir "$host/bob")
    [[ $(seqs "${both[@]}" --cursor cursor) == "1 1 2 2 3" ]]
    mkdir -m 700 roots
    capture sbx-audit "${both[@]}" --prune 2020-01-04 --archive roots/old
    expect_all 'map(.records) == [2, 1]'
    sbx-audit --verify "${both[@]}" --state-dir roots/old
    [[ $(seqs --state-dir roots/old) == "1 1 2" ]]
    [[ -z $(find "$host"/{ann,bob} roots/old/* -user 0) ]]
    as $ANN $ANN sbx-audit --verify
    as $ANN $ANN sbx-audit | jq -es '.[-1] | .event == "checkpoint" and .user == "root"'

    chown 0:0 "$host/bob/audit.jsonl"
    capture sbx-audit --state-dir "$host/bob"
    expect_status 4
    expect_stderr "Permission denied"
}

# bats test_tags=ordinary
@test "a group that the owner names reads the log, its new segments too, and nothing else" {
    use_host
    auditor() { as $AUDITOR $AUDITORS sbx-audit "$@"; }
    run -4 auditor
    run -2 as $ANN $ANN sbx-audit --share $AUDITORS
    as $ANN $AUDITORS sbx-audit --share $AUDITORS
    auditor --verify

    install -d -o $ANN "$host/old"
    as $ANN $AUDITORS sbx-audit --prune 2020-01-02 --archive old
    auditor --verify --state-dir ann --state-dir old
    printf '{"kind":"rec' >>"$host/ann/audit.jsonl" # a record on its way
    auditor --verify "$(auditor --head)" | jq -e '.crashes == []'
    background setpriv --reuid $AUDITOR --regid $AUDITOR --groups $AUDITORS \
        "$host/sbx-audit" --follow --state-dir "$host/ann" >followed
    eventually has_text followed checkpoint
    truncate -s -12 "$host/ann/audit.jsonl" # its writer found the disk full
    echo '{"execution_id": "late"}' | as $ANN $ANN sbx-contract || true
    eventually has_text followed late
    stop "$pid"
    auditor --metrics >shown
    grep '^sbx_tenant_executions_total.* 3$' shown
    run -1 grep ^sbx_runs_live shown

    # The log is full, and one who lacks the group rotates it.
    { head -c 16M /dev/zero && echo && cat "$host/ann/audit.jsonl"; } >full
    cat full >"$host/ann/audit.jsonl"
    as $ANN $ANN sbx-contract --pids 99999 -- true || true
    [[ $(auditor | jq -r .seq | xargs) == "2 3 4 5 6" && -e $host/ann/audit/0000000000000005.jsonl ]]
    run -4 auditor --active
    run -4 auditor --prune 1d --archive old
    run -4 as $BOB $BOB sbx-audit
    [[ -z $(find "$host/ann" -name '*.lock' -perm /077) ]]

    as $ANN $ANN sbx-audit --unshare
    [[ -z $(find "$host/ann" -perm /077) ]]
}
