# For the tests of sbx-attach. Load it after conformance/helpers. Each run's id is $mark.
# shellcheck disable=SC2154 # those helpers set $mark and $pid

teardown() {
    sbx-reap --cancel "$mark" >/dev/null 2>&1 || true
    sbx-reap --session "$mark" >/dev/null 2>&1 || true
    conformance_teardown
    [[ -z ${shared:-} ]] || rm -r "$shared"
}

is_active() { sbx-audit --active 2>/dev/null | grep -q "\"$mark\""; }

# start_waiting [ARGUMENT]... < SHELL_CODE: runs that, and then `go` lets it run $afterwards and exit.
start_waiting() {
    seal --id "$mark" --timeout 60s "$@" -- sh -c "$(cat)
        until [ -e /tmp/go ]; do sleep 0.02; done; ${afterwards:-}"
    start_runner "${runner_options[@]}"
    runner=$pid
    eventually is_active
}

attach() { run --separate-stderr sbx-attach "$mark" "$@"; }

# The run ends once the file is there, and may cut off the command that made it.
let_end() { sbx-attach "$mark" -- touch /tmp/go || (($? == 125)); }

go() {
    let_end
    await_result
}

await_result() {
    pid=$runner
    finish
    read_results stdout
}

expect_refused() {
    expect_status 125
    expect_output ""
    expect_stderr "$1"
}

attach_records() { capture jq -c 'select(.event == "attach")' "$SBX_STATE_DIR/audit.jsonl"; }
