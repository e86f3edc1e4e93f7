#!/usr/bin/env bats
# sbx-run --warm against kills at random moments. SBX_TEST_SEED picks other moments.
# bats file_tags=ordinary

# shellcheck source=tests/warm.bash
source "$BATS_TEST_DIRNAME/warm.bash"

# The other tests validate such records.
teardown() {
    rm -f "$SBX_STATE_DIR/audit.jsonl"
    conformance_teardown
}

# The name of a preloaded module is in the command line of a template, and so in that of each
# fork, where no_process_is_left finds it.
setup() {
    conformance_setup
    mark=${mark//-/_}
    use_module </dev/null
    mv "$module" "${module%/*}/$mark.py"
    python="code: \"import os\nos.fork() or os.execlp('sleep', '$mark', '60')\""
    command="command: [\"bash\", \"-c\", \"exec -a $mark sleep 60 &\"]"
}

# No launcher has the mark, so they are known by the copy of the tools that they come from.
use_own_tools() {
    cp -r "$SBX_BUILD"/{bin,libexec} .
    PATH=$PWD/bin:$PATH
    no_launcher_is_left() { [[ -z $(find /proc/[0-9]*/exe -lname "$PWD/*" 2>/dev/null) ]]; }
}

# Every run in the log ended once and was cleaned up, and so was whatever had been idle.
expect_nothing_left() {
    local cgroup
    for cgroup in "${cgroups[@]}"; do [[ ! -e $cgroup ]]; done
    records_are 0
    sbx-audit --verify >/dev/null
    run -1 grep "$BATS_TEST_TMPDIR" /proc/self/mounts
    # A kill can leave the start of a line.
    output=$(grep -a '"hash":"[0-9a-f]\{64\}"}$' <(log))
    expect_all 'map(select(.execution_id | startswith("exec_"))) | group_by(.execution_id) | all(.[];
        (map(select(.event == "end")) | length == 1) and
        (map(select(.event == "cleanup")) | last.cleanup == "complete"))'
    expect_all 'map(select(.event == "idle").execution_id) -
        map(select(.event == "claimed").idle_id, select(.event == "destroyed").execution_id) == []'
    expect_all 'map(select(.event == "claimed").idle_id) | length == (unique | length)'
}

# runners_are_killed COUNT FIELDS START
runners_are_killed() {
    local killed
    use_own_tools
    execute -- true # the first start writes a cache, and would be timed as a usual one
    # Three contracts each, so that some kills come while a sandbox is replaced.
    jq -cn "range($1 * 3) | {$2}" | sbx-contract | split --lines 3 --suffix-length 3 - "$mark."
    killed=$(printf '%s\n' "$mark".??? | kill_at_random 2 sbx-run --warm 2 "${@:4}")
    eventually no_process_is_left
    eventually no_launcher_is_left
    mapfile -t cgroups < <(leftovers)
    capture sbx-reap
    expect_status 0
    expect_reaped run gone orphaned
    echo "# $killed killed, $(grep -c "\"start\":\"$3\"" <(log)) $3, $(grep -c runner_lost <(log)) lost" >&3
    has_text "$SBX_STATE_DIR/audit.jsonl" "\"start\":\"$3\""
    expect_nothing_left
}

@test "warm runners that are killed at 150 moments leave nothing after one pass" {
    runners_are_killed 154 "$command" warm
}

@test "forking runners that are killed at 100 moments leave nothing after one pass" {
    runners_are_killed 104 "$python" forked --preload "$mark"
}

@test "while its templates, launchers and sandboxes are killed, a runner answers each contract once" {
    use_own_tools
    jq -cn "range(150) | ({$python}, {$command})" | sbx-contract >all
    open_stream --warm 4 -j 2 --preload "$mark"
    eventually idle_are 4 # a template that is killed before this is an error at the start
    background /usr/bin/python3 "$SBX_TOP/tests/kill_in_pool.py" "${SBX_TEST_SEED:-1}" "$runner" >killed {stream}>&-
    local killer=$pid line
    while read -r line; do
        printf '%s\n' "$line" >&"$stream"
        sleep 0.02
    done <all
    exec {stream}>&-
    wait "$killer" # which ends with the runner, however many contracts still wait
    close_stream
    read_results results
    echo "# $(<killed) killed: $(jq -r '"\(.start)/\(.status)"' results | sort | uniq -c | xargs)" >&3
    (($(<killed) >= 20))
    diff <(jq -r .execution_id all | sort) <(jq -r .execution_id results | sort)
    expect '.cleanup == "complete" and (.status == "succeeded" or .signal == 9 or
        (.message | startswith("something outside killed")))'
    expect_all 'map(select(.status == "succeeded").start) | contains(["forked", "warm"])'
    no_process_is_left
    no_launcher_is_left
    expect_nothing_to_reap
    expect_nothing_left
}
