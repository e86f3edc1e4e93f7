#!/usr/bin/env bats
# sbx-reap on one host.

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

# As if the last runner had died just before it closed its record.
reopen_record() {
    sed -i '$d' "$SBX_STATE_DIR"/used/*
    ln "$SBX_STATE_DIR"/used/* "$SBX_STATE_DIR/runs"
}

has_expired() { jq -es 'first.expires_at[:19] + "Z" | fromdate + 1 < now' "$@" >/dev/null; }

@test "an orphan loses its cgroups and its record, and is logged as lost, once" {
    make_orphan --id gone --tenant team --subject ci
    local cgroup cgroups
    cgroups=$(leftovers)
    capture sbx-reap
    expect_status 0
    expect '[.outcome, .reason, .execution_id, .tenant_id] == ["gone", "orphaned", "gone", "team"]'
    expect_all --arg paths "$cgroups" 'map(select(.thing == "cgroup").name) == ($paths | split("\n"))'
    for cgroup in $cgroups; do [[ ! -e $cgroup ]]; done
    expect_nothing_to_reap
    story_is "start end:lost cleanup:complete"
    log | jq -es '.[1] | [.tool, .reason, .subject] == ["sbx-reap", "runner_lost", "ci"]'
    expect_all_settled
    capture sbx-run "$contract"
    expect_refusal replayed
}

@test "a live run is not touched, even if its runner is stopped and its contract has expired" {
    start_program
    eventually programs_are 1
    kill -STOP "$pid"
    # In place, since the lock is on that file.
    sed '1s/"expires_at":"..../"expires_at":"2020/' "$(records)" >aged
    cat aged >"$(records)"
    has_expired "$(records)"
    expect_nothing_to_reap
    programs_are 1
    kill_runner
    capture sbx-reap
    expect_reaped run gone orphaned
}

@test "--dry-run changes nothing, and --tenant only that tenant's" {
    make_orphan --tenant one
    make_orphan --tenant two
    cp -r "$SBX_STATE_DIR" before
    capture sbx-reap --dry-run
    expect_status 0
    expect '.outcome == "due"'
    diff -r before "$SBX_STATE_DIR"
    capture sbx-reap --tenant one
    expect '.outcome == "gone" and .tenant_id == "one"'
    records_are 1
    capture sbx-reap --format text
    [[ $output == *"gone: run "*" (orphaned)" ]]
}

@test "a state directory or a policy that is named must be there" {
    make_orphan
    mkdir empty
    for name in typo empty; do
        capture sbx-reap --quiet --state-dir $name
        expect_status 4
        expect_stderr "$name is not a state directory"
        SBX_STATE_DIR=$name run -4 sbx-reap
    done
    [[ ! -e typo && -z $(ls -A empty) ]]
    capture sbx-reap --policy typo.yaml
    expect_status 4
    expect_reaped run gone orphaned
    expect_all 'first | [.thing, .name, .outcome] == ["policy", "typo.yaml", "failed"]'
    expect_nothing_to_reap
}

@test "the crontab's line works in cron's environment, and in silence" {
    unset SBX_STATE_DIR
    seal -- true
    sbx-run "$contract"
    SBX_STATE_DIR=$HOME/.local/state/sbx
    make_orphan
    run -0 env -i HOME="$HOME" PATH=/usr/bin:/bin sh -c \
        "$(sed -n "s|^\*/5 \* \* \* \* /usr/local|$SBX_BUILD|p" "$SBX_TOP/share/reap/crontab")" <&-
    expect_output ""
    records_are 0
}

@test "an end that was logged is not logged again, even from an earlier segment" {
    execute -- true
    reopen_record
    sbx-reap
    story_is "start end:succeeded cleanup:complete cleanup:complete"
    reopen_record
    mkdir "$SBX_STATE_DIR/audit"
    mv "$SBX_STATE_DIR"/{audit.jsonl,audit/0000000000000004.jsonl}
    sbx-reap
    story_is "cleanup:complete"
}

@test "an end that was noted and not logged is logged as the runner saw it" {
    execute -- false
    reopen_record
    sed -i '2,$d' "$SBX_STATE_DIR/audit.jsonl"
    printf '{"kind":"run","version":1,"sta' >>"$(records)"
    sbx-reap
    story_is "start end:failed cleanup:complete"
    reopen_record # now it is the reaper that died
    sbx-reap
    story_is "start end:failed cleanup:complete cleanup:complete"
    expect_all_settled
}

@test "a run that died in the queue is lost too" {
    use_policy <<<'tenants: {default: {max_concurrent: 1}}'
    start_program --id first
    sbx-contract --id second -- true >second.json
    background sbx-run second.json
    eventually records_are 2
    stop "$pid"
    capture sbx-reap
    expect '[.thing, .outcome, .execution_id] == ["run", "gone", "second"]'
    story_is "start end:lost cleanup:complete"
}

@test "a record cannot have anything else removed, and one failure stops nothing" {
    make_orphan --id edited
    local record name=sbx-01JEXAMPLE0000000000000000
    record=$(records)
    mkdir plain "$name"
    jq -cn '{kind: "run", state: "active", resources: [$ARGS.positional[] | {kind: "cgroup", path: .}]}' \
        --args "$PWD/plain" "$PWD/$name" "$name" >>"$record"
    echo junk >"$SBX_STATE_DIR/runs/$(printf '%016d-%064d' 0 0)"
    touch "$SBX_STATE_DIR/runs/notes"
    make_orphan --id plain
    for _ in 1 2; do
        capture sbx-reap --quiet
        expect_status 4
        expect_output ""
        expect_stderr "$PWD/$name of edited (orphaned): the run's record names it, but it is no cgroup"
        expect_stderr "its record is damaged"
    done
    rmdir plain "$name"
    records_are 3
    story_is "start start end:lost cleanup:pending end:lost cleanup:complete"
}

@test "an orphan's frozen processes are thawed, so that they can die" {
    local own cgroup state
    own=$(sed -n 's/^[0-9]*:freezer://p' /proc/self/cgroup)
    [[ -n $own ]] || not_applicable "only cgroup v1 keeps a frozen process alive"
    cgroup=/sys/fs/cgroup/freezer${own%/}/sbx-$(printf %026d "$BASHPID")
    make_orphan
    mkdir "$cgroup" || unavailable "a cgroup to write to"
    jq -cn --arg path "$cgroup" '{kind: "run", state: "active", resources: [{kind: "cgroup", $path}]}' \
        >>"$(records)"
    background sleep 60
    echo "$pid" >"$cgroup/cgroup.procs"
    echo FROZEN >"$cgroup/freezer.state"
    eventually has_text "$cgroup/freezer.state" FROZEN
    kill -KILL "$pid"
    sbx-reap --dry-run >/dev/null || true
    state=$(<"$cgroup/freezer.state")
    capture sbx-reap --wait 5s
    [[ ! -d $cgroup ]] || echo THAWED >"$cgroup/freezer.state" # before any check can end the test
    [[ $state == FROZEN ]]
    expect_status 0
    expect_reaped cgroup gone orphaned
}

@test "a replay marker goes once its contract cannot run, and its audit records stay" {
    for ttl in 3s 15s; do # the second for a host that was too slow to start it
        rm -rf "$SBX_STATE_DIR"
        execute --id fresh -- true
        execute --id old --ttl $ttl -- true
        [[ $(jq -r .reason <<<"$output") == expired ]] || break
    done
    touch "$SBX_STATE_DIR/used/$(printf '%016d-%064d' 0 0)" # one that is being made
    touch --date '40 days ago' "$SBX_STATE_DIR/used/$(printf '%016d-%064d' 1 1)" "$SBX_STATE_DIR/used/notes"
    log >before
    eventually has_expired "$BATS_TEST_TMPDIR/contract.json"
    capture sbx-reap
    expect_reaped replay_marker gone expired
    expect_all 'map(.execution_id) | sort == [null, "old"]'
    cmp before <(log)
    capture sbx-run "$BATS_TEST_TMPDIR/contract.json"
    expect_refusal expired
}

@test "retained output goes at its expiry" {
    use_policy <<<'retain_output: 1h'
    execute --tenant one -- echo kept
    use_policy <<<'retain_output: 1ms'
    execute --tenant one -- echo brief
    execute --tenant two -- echo brief
    capture sbx-reap --tenant one
    expect_all 'map([.thing, .outcome, .tenant_id]) == [["output", "gone", "one"]]'
    capture sbx-reap
    expect_reaped output gone expired
    [[ $(jq -r .stdout "$SBX_STATE_DIR"/output/*) == kept ]]
}

@test "--cancel stops one run of many, and one that waits" {
    use_gate 'tenants: {default: {max_concurrent: 2, capabilities: [command.execute, data.read:gate]}}'
    gated a b c >"$contract"
    start_runner -j 3
    eventually starts_are 2
    eventually records_are 3
    local ids
    mapfile -t ids < <(log | jq -rs --slurpfile all "$contract" \
        'map(.execution_id) | ([$all[].execution_id] - .)[0], .[0]')
    capture sbx-reap --cancel "${ids[0]}" --dry-run
    expect_reaped run due cancelled
    for id in "${ids[@]}"; do
        capture sbx-reap --cancel "$id"
        expect_status 0
        eventually has_text stdout "\"execution_id\":\"$id\""
    done
    release a b c
    finish
    read_results stdout
    expect_all 'map([.status, .cleanup]) == (["cancelled", "cancelled", "succeeded"] | map([., "complete"]))'
    expect_all '.[0].started_at == null and (.[0].message | contains("by sbx-reap"))'
    [[ $(events cancel) == 2 && $(events end) == 3 ]]
}

@test "--cancel stops the program of a stopped runner, which then says why" {
    start_program --id held
    needs_cgroups
    kill -STOP "$pid"
    capture sbx-reap --cancel held
    expect_status 0
    expect '[.outcome, .reason] == ["stopped", "cancelled"]'
    programs_are 0
    kill -CONT "$pid"
    finish
    expect_status 143
    story_is "start cancel end:cancelled cleanup:complete"
    expect_all_settled
}

@test "--cancel does not wait for a log that stays locked" {
    start_program --id held
    local lock
    exec {lock}<"$SBX_STATE_DIR/audit.lock"
    flock "$lock"
    capture timeout 60 sbx-reap --cancel held --wait 100ms
    expect_stderr "keeps the audit log locked"
    eventually programs_are 0
    flock --unlock "$lock"
    finish
    story_is "start end:cancelled cleanup:complete"
}

@test "a log that stays locked does not hold up a pass" {
    make_orphan
    capture flock "$SBX_STATE_DIR/audit.lock" timeout 60 sbx-reap
    expect_status 4
    expect_stderr "keeps the audit log locked"
    sbx-reap
    expect_all_settled
}

@test "--cancel does not vouch for an orphan that another reaper has" {
    make_orphan --id taken
    capture /usr/bin/python3 -c 'import fcntl, subprocess, sys
record = open(sys.argv[1], "a")
fcntl.lockf(record, fcntl.LOCK_EX)
sys.exit(subprocess.call(sys.argv[2:]))' "$(records)" sbx-reap --cancel taken
    expect_status 4
    expect '.outcome == "asked"'
    sbx-reap --cancel taken
    expect_all_settled
}

@test "--cancel needs an id that names one tenant's run, and reaps that orphan alone" {
    make_orphan --id same --tenant one
    make_orphan --id same --tenant two
    capture sbx-reap --cancel other
    expect_usage_error "no active run other"
    capture sbx-reap --cancel same
    expect_usage_error --tenant
    capture sbx-reap same
    expect_usage_error --cancel
    capture sbx-reap --cancel same --tenant two
    expect '.outcome == "gone" and .tenant_id == "two"'
    records_are 1
}

@test "on a full disk nothing starts, runs are torn down, and their ends are logged later" {
    unshare --map-root-user --mount true || unavailable "user namespaces"
    mkdir disk
    background unshare --map-root-user --mount sh -c \
        'mount -t tmpfs -o size=128k none disk && echo mounted && exec sleep 120' >mounted
    eventually has_text mounted .
    local disk=/proc/$pid/root$PWD/disk cgroup
    export SBX_STATE_DIR=$disk/state
    start_program --id held
    truncate --size %4096 "$SBX_STATE_DIR/audit.jsonl" # a page that is begun has room
    run ! cp /dev/zero "$disk/filler"

    execute -- echo ran
    expect '[.status, .reason, .stdout] == ["error", "state", ""]'
    capture sbx-reap --cancel held --quiet
    expect_status 4
    expect_stderr "No space left"
    finish
    read_results result.json
    expect '[.status, .cleanup] == ["cancelled", "pending"]'
    programs_are 0
    for cgroup in $(leftovers); do [[ ! -e $cgroup ]]; done

    rm "$disk/filler"
    sbx-reap
    records_are 0
    [[ $(log | grep -a '"event":"end"' | jq -r .status) == cancelled ]]
}
