#!/usr/bin/env bats
# However a run or its runner ends, the program's authority ends too.

load helpers

# Three processes that resist: one has left the session by a double fork, and all ignore SIGTERM.
FAMILY='
trap "" TERM INT HUP
echo started
(setsid bash -c "exec -a $MARK sleep 60" &)
(exec -a "$MARK" sleep 60) &
exec -a "$MARK" sleep 60'

# start_family [LIMIT]...
start_family() {
    seal_shell --start-timeout 2m "$@" <<<"$FAMILY"
    start_runner
    eventually programs_are 3
    note_cgroups
}

# With --warm, also those of templates and idle sandboxes.
note_cgroups() { mapfile -t cgroups < <(leftovers | grep ^/); }

# init_of PID: process 1 of its pid namespace.
init_of() {
    local process=$1
    until grep -q '^NSpid:.*[[:space:]]1$' "/proc/$process/status"; do
        process=$(($(ps -o ppid= "$process")))
        ((process > 1 && process != pid)) || return
    done
    echo "$process"
}

expect_nothing_left() {
    no_process_is_left
    [[ -z $(ls -A "$SBX_STATE_DIR/runs") ]]
    for cgroup in "${cgroups[@]}"; do
        [[ ! -e $cgroup ]]
    done
}

# With --warm, the pool's own records and its claims are left out; ../warm_pool.bats has those.
expect_events() {
    local of_runs=.
    [[ -z ${SBX_TEST_WARM:-} ]] ||
        of_runs='select(.event != "claimed" and (.execution_id | test("^(idle|template)_") | not))'
    [[ $(jq -r "$of_runs | .event" "$SBX_STATE_DIR/audit.jsonl" | xargs) == "$*" ]]
}

@test "every run is on record from start to clean-up, and leaves no run behind" {
    execute -- true
    execute --timeout 100ms -- sleep 60
    execute -- no-such-command
    expect_events start end cleanup start end cleanup start end cleanup
    [[ -z $(ls -A "$SBX_STATE_DIR/runs") ]]
}

@test "processes that outlive the main one are gone when the result comes" {
    needs_this_machine
    start_family
    [[ -n $(ls -A "$SBX_STATE_DIR/runs") ]]
    for cgroup in "${cgroups[@]}"; do
        [[ -d $cgroup ]]
    done
    local process group session
    for process in $(program_pids); do
        read -r group session < <(ps -o pgid=,sid= "$process") || continue
        ((group != process || session == process)) || kill -USR1 "$process" # the main one
    done
    finish
    read_results stdout
    expect '.reason == "signal" and .cleanup == "complete"'
    expect_nothing_left
}

@test "a timeout leaves nothing behind" {
    needs_this_machine
    start_family --timeout 2s
    finish
    read_results stdout
    expect_killed wall_clock
    expect_nothing_left
}

@test "SIGINT, SIGTERM and SIGHUP cancel, report and clean up" {
    needs_this_machine
    for signal in INT TERM HUP; do
        start_family
        kill -$signal "$pid"
        finish
        expect_status 1
        read_results stdout
        expect ".status == \"cancelled\" and (.message | contains(\"SIG$signal\"))"
        expect '.stdout == "started\n" and .cleanup == "complete"'
        expect_nothing_left
    done
}

@test "a cancellation answers the contracts that run and those that wait" {
    needs_this_machine
    may_start_cold "a stream can outrun the pool"
    echo "$FAMILY" >main.sh
    for _ in 1 2 3; do sbx-contract --env "MARK=$mark" main.sh; done >"$contract"
    start_runner -j 2 --keep-order
    eventually programs_are 6
    note_cgroups
    kill -TERM "$pid"
    finish
    read_results stdout
    expect '.status == "cancelled"'
    expect_all 'map(.started_at != null) == [true, true, false]'
    expect_nothing_left
}

@test "a closed stdout cancels and cleans up" {
    needs_this_machine
    mkfifo stdout
    background sleep 60 <>stdout
    local reader=$pid
    start_family
    stop "$reader"
    finish
    ((status != 0))
    expect_nothing_left
    read_results "$SBX_STATE_DIR/audit.jsonl"
    expect_all 'map(select(.event == "end").status) == ["cancelled"]'
}

@test "a result that nobody reads delays no other run's deadline" {
    may_start_cold "a stream can outrun the pool"
    {
        sbx-contract -- seq 100000
        sbx-contract --timeout 1s -- sleep 60
    } >"$contract"
    mkfifo stdout
    exec 7<>stdout
    start_runner -j 2
    eventually has_text "$SBX_STATE_DIR/audit.jsonl" '"reason":"wall_clock"'
    kill -TERM "$pid"
    finish
}

@test "no process survives a runner that is killed while its program runs" {
    needs_this_machine
    start_family
    stop "$pid"
    eventually no_process_is_left
    [[ -n $(ls -A "$SBX_STATE_DIR/runs") ]] # for sbx-reap
}

@test "no process survives a runner that is killed at any other stage" {
    local_only
    may_start_cold "a stream can outrun the pool"
    # Short runs, three at a time, so that each kill finds some starting and some ending.
    jq -nc --arg mark "$mark" \
        'range(400) | {command: ["bash", "-c", "(exec -a \($mark) sleep 60) & sleep 0.00\(. % 9)"]}' |
        sbx-contract >all.jsonl
    split -l 40 all.jsonl part-
    local delay=0
    for part in part-*; do
        mv "$part" "$contract"
        start_runner -j 3
        # With --warm the first run waits for the pool, which could outlast every delay.
        [[ -z ${SBX_TEST_WARM:-} || $part != *[bdfhj] ]] || eventually has_text stdout .
        # On a busy host, so could the runner's own start.
        [[ $part != *j ]] || eventually has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"start"'
        sleep "$(printf 0.%03d $delay)"
        stop "$pid"
        delay=$((delay * 3 / 2 + 3))
    done
    eventually no_process_is_left
    has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"start"'
}

@test "no process survives a runner that is killed while it builds the sandbox" {
    local_only
    jq -nc --arg mark "$mark" '{command: ["bash", "-c", "exec -a \($mark) sleep 60"],
        files: [range(15000) | {path: "\(.)/f", content: "x"}]}' | sbx-contract >"$contract"
    start_runner
    local deadline=$((SECONDS + 20))
    until pgrep -P "$pid" >/dev/null; do ((SECONDS < deadline)); done
    stop "$pid"
    eventually no_process_is_left
}

@test "a program ends at its deadline though its runner is stopped" {
    needs_this_machine
    start_family --timeout 2s
    kill -STOP "$pid"
    eventually programs_are 0
    [[ ! -s stdout ]]
    kill -CONT "$pid"
    finish
    read_results stdout
    expect_killed wall_clock
    expect '.stdout == "started\n"'
    expect_nothing_left
}

@test "a program that ended in time is not late because its runner was stopped" {
    needs_this_machine
    start_family --timeout 4s
    kill -STOP "$pid"
    # shellcheck disable=SC2046 # several ids
    kill -USR1 $(program_pids)
    sleep 4.3
    kill -CONT "$pid"
    finish
    read_results stdout
    expect '.reason == "signal"'
}

@test "a sandbox that is killed from outside is reported as lost" {
    local_only
    start_family
    kill -KILL "$(init_of "$(program_pids | head -n 1)")"
    finish
    expect_status 4
    read_results stdout
    expect '.status == "lost" and .stdout == "started\n"'
    expect_nothing_left
}
