#!/usr/bin/env bats
# Live steps against kills at random moments. SBX_TEST_SEED picks other moments.
# bats file_tags=ordinary

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

teardown() {
    sbx-reap --session "$mark" >/dev/null 2>&1 || true
    rm -f "$SBX_STATE_DIR/audit.jsonl" # the other tests validate such records
    conformance_teardown
}

# Step N leaves a process, and writes the files a/N and b/N. An atomic store has both or neither.
seal_steps() {
    jq -cn --arg name "$mark" "range($1)"' | {session: $name, live: true, labels: {step: tostring}, command:
        ["bash", "-c", "mkdir -p a b; touch a/\(.) b/\(.); kill $(cat ~/pid); exec -a \($name) sleep 60 & echo $! >~/pid"]}' |
        sbx-contract
}

# expect_kept < RESULTS: what each said was saved is there, and nothing else is left on the host.
expect_kept() {
    local saved cgroup
    saved=$(jq -rR 'fromjson? | select(.session.saved).labels.step' | sort)
    (($(wc -l <<<"$saved") >= 10))
    execute --session "$mark" --live -- sh -c 'diff -r a b && ls a'
    expect '.status == "succeeded"'
    [[ -z $(comm -23 - <(jq -j .stdout <<<"$output" | sort) <<<"$saved") ]]

    mapfile -t cgroups < <(leftovers)
    sbx-reap --session "$mark" >/dev/null
    eventually no_process_is_left
    capture sbx-reap
    expect_status 0
    for cgroup in "${cgroups[@]}"; do [[ ! -e $cgroup ]]; done
    records_are 0
    [[ -z $(ls "$SBX_STATE_DIR/live") ]]
    sbx-audit --verify >/dev/null
    output=$(grep -a '"hash":"[0-9a-f]\{64\}"}$' <(log)) # a kill can leave the start of a line
    expect_all 'map(select(.execution_id | startswith("exec_"))) | group_by(.execution_id) |
        all(.[]; map(select(.event == "end")) | length == 1)'
}

@test "runners of live steps that are killed at 120 moments lose no stored step, and leave nothing" {
    local killed
    seal_steps 124 | split --lines 1 --suffix-length 3 - step.
    # shellcheck disable=SC2016 # for the inner shell
    killed=$(printf '%s\n' step.??? | kill_at_random 1 sh -c 'exec sbx-run "$0" >>results')
    # Most of those had to start a holder. These find one, and are timed as such.
    seal_steps 200 | tail -n 76 | while read -r line; do
        sbx-run <<<"$line" >>results &
        ((RANDOM % 3 > 0)) || { sleep "0.00$((RANDOM % 10))" && kill -KILL $! 2>/dev/null; } || true
        wait $! 2>/dev/null || true
    done
    echo "# $killed killed of the first" >&3
    ((killed >= 30))
    expect_kept <results
}

@test "while holders are killed at random moments, each step is answered once and none that was stored is lost" {
    RANDOM=${SBX_TEST_SEED:-1}
    seal_steps 200 >"$contract"
    start_runner
    local kills=0 holder
    until has_ended "$pid"; do
        sleep "0.0$((RANDOM % 8 + 2))"
        # On a slow host, no holder would live to store a step.
        (($(grep -c '"saved":true' stdout) * 10 >= $(wc -l <stdout))) || continue
        holder=$(pgrep --oldest -f -- "--hold-session=$mark") || continue
        ! kill -KILL "$holder" 2>/dev/null || kills=$((kills + 1))
    done
    finish
    read_results stdout
    echo "# $kills killed: $(jq -r '"\(.status)/\(.reason)"' stdout | sort | uniq -c | xargs)" >&3
    ((kills >= 5))
    diff <(jq -r .execution_id "$contract") <(jq -r .execution_id stdout)
    output=$(jq -c 'select(.session.saved | not)' stdout)
    expect '.status == "lost" or .status == "error"'
    expect_kept <stdout
}
