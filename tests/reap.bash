# What the tests of sbx-reap share.

# shellcheck source=tests/documents.bash
source "$(dirname "${BASH_SOURCE[0]}")/documents.bash"

log() { cat "$SBX_STATE_DIR/audit.jsonl"; }
records() { find "$SBX_STATE_DIR/runs" -type f; }
records_are() { [[ $(records 2>/dev/null | wc -l) == "$1" ]]; }

runners_are_dead() {
    local record
    for record in $(records); do flock --shared --nonblock "$record" true || return; done
}

# After many runners were killed. A dying process leaves pgrep's sight before it drops its locks.
await_unlocked_records() {
    records | timeout 20 /usr/bin/python3 -Sc 'import fcntl, sys
for name in sys.stdin.read().splitlines(): fcntl.flock(open(name), fcntl.LOCK_SH)'
}

kill_runner() { stop "$pid" && eventually runners_are_dead; }

# start_program [ARGUMENT]...: returns once it runs. The runner is $pid.
start_program() {
    seal_shell --timeout 2m "$@" <<<"echo started; exec -a \$MARK sleep 60"
    start_runner --raw --result result.json
    eventually has_text stdout started
}

# shellcheck disable=SC2120 # some tests pass them
# make_orphan [ARGUMENT]...
make_orphan() { start_program "$@" && kill_runner; }

needs_cgroups() { [[ -n $(leftovers) ]] || unavailable "a cgroup to write to"; }

# expect_reaped THING OUTCOME REASON: there is such a thing, and each fared so.
expect_reaped() {
    expect_all "map(select(.thing == \"$1\") | [.outcome, .reason]) | unique == [[\"$2\", \"$3\"]]"
}

expect_nothing_to_reap() {
    capture sbx-reap
    expect_status 0
    expect_output ""
}

# story_is WORDS: the log's events, each with its status or its clean-up.
story_is() {
    diff <(echo "$1") <(log | jq -rs 'map([.event, .status // .cleanup // empty] | join(":")) | join(" ")')
}

# Every execution in the log has one terminal record, its clean-up is complete, and the chain holds.
expect_all_settled() {
    records_are 0
    sbx-audit --verify >/dev/null
    # A kill can leave the start of a line.
    grep -a '"hash":"[0-9a-f]\{64\}"}$' <(log) >"$BATS_TEST_TMPDIR/whole.jsonl"
    jq -es 'group_by(.contract_digest) | all(.[];
        (map(select(.event == "end")) | length == 1) and
        (map(select(.event == "cleanup")) | last.cleanup == "complete"))' \
        "$BATS_TEST_TMPDIR/whole.jsonl" >/dev/null
    [[ $(seals chain "$BATS_TEST_TMPDIR/whole.jsonl") == $(wc -l <"$BATS_TEST_TMPDIR/whole.jsonl") ]]
}

# contracts_for COUNT FIELDS: prints the names of that many files, each with a contract.
contracts_for() {
    jq -cn "range($1) | {$2}" | sbx-contract | split --lines 1 --suffix-length 3 - "$mark."
    printf '%s\n' "$mark".???
}

kill_at_random() { /usr/bin/python3 "$SBX_TOP/tests/kill_at_random.py" "${SBX_TEST_SEED:-1}" "$@"; }
