#!/usr/bin/env bats
# sbx-audit --prune, and --cursor.
# shellcheck disable=SC2016,SC2119 # jq's variables; helpers take optional arguments

# shellcheck source=tests/audit.bash
source "$BATS_TEST_DIRNAME/audit.bash"

# prune TIME RECORDS [ARCHIVE]: moves that many.
prune() {
    capture sbx-audit --prune "$1" --archive "${3:-old}"
    expect_status 0
    expect ".records == $2"
}

# expect_archived SEQS [ARCHIVE]
expect_archived() {
    sbx-audit --verify --state-dir "${2:-old}"
    [[ $(seqs --state-dir "${2:-old}") == "$1" ]]
}

@test "pruning moves just the old records, several times over, and no counter falls" {
    write_days 10 3
    sbx-audit >all
    sbx-audit --metrics >metrics
    head=$(jq -rs '.[1] | "\(.seq):\(.hash)"' all)
    prune 2019-01-01 0
    prune 2020-01-05 4 # within a segment
    [[ $(seqs) == "5 6 7 8 9 10 11" ]]
    run -1 grep -r day-4 "$SBX_STATE_DIR"
    prune 2020-01-07 2 # at a segment's end
    prune 1d 4         # in audit.jsonl, which never filled
    prune 1d 0
    run -1 grep -r day- "$SBX_STATE_DIR"
    expect_problems
    expect '.pruned == 10'
    sbx-audit --metrics | diff metrics -
    sbx-audit --state-dir old | diff all -
    expect_archived "$(seq 10 | xargs)"
    capture sbx-audit --id day-2
    expect_usage_error "older records are in the archive $PWD/old/state_"
    head=2:$(printf %064d 1) expect_problems "rewritten audit/0000000000000004.jsonl:3"

    execute -- true
    prune 0s 6
    expect_problems
    plain_metrics | grep -Fx 'sbx_executions_total{status="succeeded"} 11'
}

@test "a new archive may follow an old one, also on another file system" {
    write_days 6 4
    far=$(mktemp -d -p /dev/shm)
    head=$(sbx-audit | jq -rs '.[0] | "\(.seq):\(.hash)"')
    prune 2020-01-03 2
    prune 2020-01-05 2 "$far"
    capture sbx-audit --prune 1d --archive old
    expect_usage_error "does not continue them"
    expect_archived "1 2"
    expect_archived "3 4" "$far"
    expect_problems
    [[ $(seqs --state-dir old --state-dir "$far" --state-dir "$SBX_STATE_DIR") == "$(seq 8 | xargs)" ]]
    rm -r "$far"
    head='' expect_problems
    capture sbx-audit --verify "$head"
    expect_status 4
    expect_stderr "were pruned, and cannot be read from the archive at $far"
}

@test "what is removed or changed by hand is damage, in the log and in the archive" {
    is_damaged=yes
    write_days 12 3
    prune 2020-01-03 2
    prune 2020-01-05 2
    cp -a "$SBX_STATE_DIR" sound
    restore() { rm -r "$SBX_STATE_DIR" && cp -a sound "$SBX_STATE_DIR"; }
    origin=$SBX_STATE_DIR/audit/checkpoint.json

    rm "$SBX_STATE_DIR/audit/0000000000000006.jsonl"
    expect_problems "removed audit/0000000000000009.jsonl:1"
    restore && rm "$origin"
    expect_problems "removed audit/0000000000000006.jsonl:1"
    sbx-audit | jq -c 'select(.event == "checkpoint")' | tail -n 1 >"$origin" # as the manual says
    expect_problems
    sed -i 's/"succeeded":4/"succeeded":1/' "$origin"
    expect_problems "removed audit/0000000000000006.jsonl:1" "edited audit/checkpoint.json:1"
    run -4 sbx-audit --metrics
    restore && sed -i '$d' "$log"
    expect_problems "removed audit/checkpoint.json:1"

    for segment in 2 4; do
        rm -rf copy && cp -a old copy && rm copy/*/audit/000000000000000$segment.jsonl
        run -1 sbx-audit --verify --state-dir copy
    done
}

@test "a damaged log is not pruned, unless that is accepted, and then the damage stays known" {
    write_days 9 3
    sed -i 1d "$SBX_STATE_DIR/audit/0000000000000006.jsonl"
    capture sbx-audit --prune 1d --archive old
    expect_status 1
    expect_stderr "audit/0000000000000006.jsonl:1: removed"
    expect_archived ""
    expect_problems "removed audit/0000000000000006.jsonl:1"
    sbx-audit --prune 1d --archive old --accept-damage
    expect_problems
    expect '.pruned_problems == 1'
    run -1 sbx-audit --verify --state-dir old
}

@test "an archive of another copy of the log is not taken for this one's" {
    write_days 4
    cp -a "$SBX_STATE_DIR" clone
    sbx-audit --state-dir clone --prune 2020-01-03 --archive old
    write_log 'range(4) | {}'
    capture sbx-audit --prune 1d --archive old
    expect_usage_error "are not those of the log"
    [[ $(seqs) == "1 2 3 4" ]]
    expect_archived "1 2"
}

@test "a prune that is killed before any of its steps loses nothing, and the next one finishes" {
    command -v strace >/dev/null || unavailable "strace is not installed"
    write_days 7 3
    cp -a "$SBX_STATE_DIR" sound
    sbx-audit >all
    sbx-audit --metrics >metrics
    kills=0
    for call in renameat linkat unlinkat; do
        for ((step = 1; ; step++)); do
            rm -rf old "$SBX_STATE_DIR" && cp -a sound "$SBX_STATE_DIR"
            ! ASAN_OPTIONS=detect_leaks=0 strace -fqqo /dev/null \
                -e "inject=/^${call}2?\$:signal=KILL:when=$step" sbx-audit --prune 1d --archive old || break
            ((++kills))
            sbx-audit --verify
            sbx-audit --metrics | diff metrics -
            echo '{' | sbx-contract || true # a record more
            sbx-audit --prune 1d --archive old
            sbx-audit --verify --state-dir old --state-dir "$SBX_STATE_DIR"
            sbx-audit --state-dir old | diff all -
            run -1 grep -r day- "$SBX_STATE_DIR"
        done
    done
    ((kills >= 15))
}

@test "an active run keeps its records, and a dead runner's run still ends once" {
    write_days 2
    use_gate
    gated one >"$contract"
    id=$(jq -r .execution_id "$contract")
    start_runner
    eventually starts_are 1
    prune 0s 2
    expect --arg id "$id" '.held_by == $id'
    [[ $(seqs --id "$id") == 3 && $(sbx-audit --active) == *"$id"* ]]
    stop "$pid"
    prune 0s 0
    # A sandbox that was being made holds the record's lock until it has died too.
    eventually flock --shared --nonblock "$SBX_STATE_DIR"/runs/* true
    sbx-reap
    [[ $(sbx-audit --id "$id" | jq -r .event | xargs) == "start end cleanup" ]]
    prune 0s 4
}

@test "retained output outlasts the pruning of its record" {
    use_policy <<<'retain_output: 1h'
    execute --id said -- echo hello
    prune 0s 4
    capture sbx-audit --output --id said
    expect '.stdout == "hello\n"'
}

@test "beside runners, prunes and restarts, a follower sees each record once" {
    follow() { background sbx-audit --follow --cursor cursor >>followed; }
    jq -cn 'range(30) | {command: ["true"]}' | sbx-contract >"$contract"
    start_runner --jobs 2
    runner=$pid
    until [[ -e counts ]] && has_ended "$runner"; do
        follow
        sbx-audit --prune 0s --archive old
        sbx-audit --verify
        plain_metrics | sed -n 's/^sbx_run_seconds_count //p' >>counts
        kill "$pid"
        finish
    done
    sbx-audit --prune 0s --archive old
    sbx-audit --cursor cursor >>followed
    [[ $(jq -r .seq followed) == "$(seq "$(sbx-audit --head | cut -d: -f1)")" ]]
    sort -nc counts
    plain_metrics | grep -Fx 'sbx_executions_total{status="succeeded"} 30'
    sbx-audit --verify --state-dir old
}

@test "a cursor moves only past what was written, and never skips in silence" {
    write_days 4 3
    run -4 bash -c 'sbx-audit --cursor cursor >/dev/full'
    [[ $(seqs --cursor cursor --since 2020-01-03) == "3 4" && -z $(seqs --cursor cursor) ]]
    write_days 6 3
    [[ $(seqs --cursor cursor --since 1h) == "5 6" ]]

    write_log 'range(7) | {}' # as if a power cut had taken records that were printed
    capture sbx-audit --cursor cursor
    expect_all 'map(.seq) == [range(1; 8)]'
    expect_stderr "read again from its beginning"

    write_log 'range(9) | {}'
    prune 1d 9
    mv old moved
    capture sbx-audit --cursor cursor
    expect_status 4
    expect_stderr "the records 8 to 9"
    [[ $(seqs --cursor cursor --state-dir moved) == "8 9" && $(seqs --cursor cursor) == 10 ]]

    echo notes >notes
    for file in notes /dev/null; do
        capture sbx-audit --cursor $file
        expect_usage_error "--cursor: "
    done
    [[ $(<notes) == notes ]]
}

@test "a full disk can be pruned to another one, and a full archive costs no record" {
    write_log 'range(8) | {message: ("x" * 10000)}' 4
    prune 2019-01-01 0
    mkdir disk small
    capture unshare --mount bash -ec 'mount -t tmpfs -o size=1m,mode=700 disk disk
        mount -t tmpfs -o size=32k small small
        cp -a "$SBX_STATE_DIR"/. disk
        export SBX_STATE_DIR=disk
        cat /dev/zero >disk/other || true
        for _ in {1..12}; do echo "{" | sbx-contract || true; done >/dev/null 2>refused
        sbx-audit >all
        sbx-audit --prune 1d --archive small && exit 1
        sbx-audit | cmp all -
        sbx-audit --prune 1d --archive old
        sbx-audit --state-dir old --state-dir disk | jq -c "del(.state_dir)" | head -n -1 >kept
        sbx-audit --verify --state-dir old --state-dir disk
        echo "{" | sbx-contract 2>&1 | grep "No space" && exit 1
        test -s disk/audit/.reserve'
    [[ $stderr != unshare:* ]] || unavailable "a mount namespace"
    expect_status 0
    expect_stderr "cannot write to the archive $PWD/small/"
    grep "No space" refused
    jq -c . all | cmp kept -
}

@test "an export that was cut short in a line goes on with a whole one" {
    write_days 3
    sbx-audit | head -c 50 >exported
    sbx-audit --cursor cursor >>exported
    write_days 4
    sbx-audit --cursor cursor >>exported
    [[ $(tail -n +2 exported) == "$(sbx-audit)" ]]
}
