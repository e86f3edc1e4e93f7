#!/usr/bin/env bats
# sbx-reap against killed runners, killed reapers and crowds. SBX_TEST_SEED picks other moments.
# bats file_tags=ordinary

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

# The other tests validate such records.
teardown() {
    rm -f "$SBX_STATE_DIR/audit.jsonl"
    conformance_teardown
}

# copy_orphan COUNT: that many records like the one orphan's, without its cgroups.
copy_orphan() {
    local claim i
    claim=$(head -n 1 "$(records)")
    for ((i = 0; i < $1; i++)); do
        printf -v name '%016d-%064d' 0 "$i"
        echo "$claim" >"$SBX_STATE_DIR/runs/$name"
    done
}

@test "runners that are killed at 500 moments leave nothing after one pass" {
    local killed cgroup
    execute -- true # the first start writes a cache, and would be timed as a usual one
    killed=$(contracts_for 504 "command: [\"bash\", \"-c\", \"exec -a $mark sleep 60 &\"]" |
        kill_at_random 2 sbx-run)
    eventually no_process_is_left
    await_unlocked_records
    capture sbx-reap
    expect_status 0
    expect_reaped run gone orphaned
    echo "# $killed killed, $(grep -c '"event":"start"' <(log)) started, $(grep -c runner_lost <(log)) lost" >&3
    while read -r cgroup; do
        [[ ! -e $cgroup ]]
    done < <(cat "$SBX_STATE_DIR"/used/* | jq -rR 'fromjson? | .resources[]?.path')
    run -1 grep "$BATS_TEST_TMPDIR" /proc/self/mounts
    expect_all_settled
}

@test "reapers that are killed, two at a time, log each end once" {
    make_orphan
    copy_orphan 1000
    # The first four find nothing, so each of the others dies soon after it has begun.
    { printf -- '--tenant=nobody\n%.0s' {1..4} && printf -- '--quiet\n%.0s' {1..40}; } |
        kill_at_random 2 sbx-reap
    background sbx-reap --quiet
    sbx-reap --quiet
    finish
    expect_status 0
    expect_all_settled
    [[ $(events end) == 1001 ]]
}

@test "200 runs at once beside a looping reaper all end well, and none is reaped" {
    make_state_directory
    use_gate ''
    local lock runners=() part
    exec {lock}>gate/lock
    chmod 644 gate/lock
    flock "$lock"
    background sh -c 'until test -e over; do sbx-reap || echo failed; done; echo looped' >reaped
    local reaper=$pid
    for part in 1 2 3 4; do
        jq -cn 'range(50) | {command: ["flock", "--shared", "--wait", "100", "/data/gate/lock", "true"],
            capabilities: ["data.read:gate"], wall_clock_ms: "2m"}' | sbx-contract >"contracts.$part"
        background sbx-run -j 50 "contracts.$part" >"results.$part"
        runners+=("$pid")
    done
    have_started() { (($(events start) >= $1)); }
    for part in 50 100 150; do eventually have_started $part; done # each gets its own 20 s
    eventually starts_are 200
    flock --unlock "$lock"
    for pid in "${runners[@]}"; do finish; done
    touch over
    pid=$reaper finish
    [[ $(<reaped) == looped ]]
    jq -es 'length == 200 and all(.status == "succeeded" and .cleanup == "complete")' results.?
    expect_all_settled
}
