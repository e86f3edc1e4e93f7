#!/usr/bin/env bats
# The systemd units of a long-lived runner, and the options of sbx-reap that an operator stops it with.

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

is_paused() { ! ps -Lo stat= -p "$pid" | grep -qv ^T; }

# All of its threads, and none of them with the log's lock.
pause_runner() {
    { flock 8 && kill -STOP "$pid" && eventually is_paused; } 8<"$SBX_STATE_DIR/audit.lock"
}

@test "systemd finds no fault in the runner's units" {
    command -v systemd-analyze >/dev/null || unavailable systemd-analyze
    cp "$SBX_TOP"/share/host/sbx-run{.socket,@.service} .
    sed -i "s|/usr/local/share/sbx|$SBX_TOP/share|" sbx-run@.service
    capture systemd-analyze verify --man=no ./sbx-run.socket ./sbx-run@.service
    expect_status 0
    [[ $output$stderr != *sbx-run* ]]
}

@test "the unit's runner serves a socket, and after a drain a write to it fails" {
    read -ra command < <(sed -n 's|^ExecStart=.*/bin/||p' "$SBX_TOP/share/host/sbx-run@.service")
    seal -- echo served
    capture /usr/bin/python3 - "$contract" "${command[@]}" <<'PYTHON'
import socket, subprocess, sys

ours, theirs = socket.socketpair()
runner = subprocess.Popen(sys.argv[2:], stdin=theirs, stdout=theirs)
ours.settimeout(20)
ours.sendall(open(sys.argv[1], "rb").read())
print(ours.makefile().readline(), end="")
runner.terminate()
status = runner.wait(20)
try:
    ours.send(b"\n")  # the other end is still open, as it is in systemd
except BrokenPipeError:
    sys.exit(status)
sys.exit("the write was taken")
PYTHON
    expect_status 0
    expect '.stdout == "served\n"'
}

@test "--cancel-all needs one tenant, and --reason a cancellation" {
    make_state_directory
    while IFS='|' read -r words text; do
        read -ra words <<<"$words"
        capture sbx-reap "${words[@]}"
        expect_usage_error "$text"
    done <<ROWS
--cancel-all|--tenant
--cancel-all --tenant one,two|not one tenant's id
--cancel-all --tenant one --cancel x|does not go with
--reason why|goes with --cancel
--cancel x --reason $(printf %01001d 0)|1000 bytes
ROWS
    [[ ! -e $SBX_STATE_DIR/cancels ]]
}

@test "an order that cannot be read stops the tenant's runs, and an old one is removed" {
    make_state_directory
    sbx-reap --cancel-all --tenant default --reason replayed
    expect_nothing_to_reap
    [[ -z $(sbx-audit --alerts) ]]
    truncate -s 10 "$SBX_STATE_DIR"/cancels/*
    execute -- true
    expect '.started_at == null and (.message | contains("is damaged"))'
    touch -d '62 days ago' "$SBX_STATE_DIR"/cancels/*
    capture sbx-reap
    expect_reaped cancel_order gone expired
    execute -- true
    expect_status 0
}

@test "a stopped runner starts nothing that was cancelled, and a dead one's list is removed" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]}}'
    gated a b c d >"$contract"
    start_runner -j 4
    eventually starts_are 1
    eventually grep -rqs "$(tail -1 "$contract" | jq -r .execution_id)" "$SBX_STATE_DIR/waiting"
    pause_runner
    capture sbx-reap --cancel-all --tenant default --wait 200ms
    expect_reaped queued_run stopped cancelled
    cp -r "$SBX_STATE_DIR/waiting" unlocked
    kill -CONT "$pid"
    finish
    read_results stdout
    expect_all 'map(.status) == [range(4) | "cancelled"]'
    [[ $(events start) == 1 && $(events cancel) == 4 ]]
    cp unlocked/* "$SBX_STATE_DIR/waiting"
    expect_nothing_to_reap
    [[ -z $(ls "$SBX_STATE_DIR/waiting") ]]
}
