#!/usr/bin/env bats
# sbx-reap revokes what a runner could not.

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

# A token is live while ./tokens has a file of its lease's name. Revoking fails while ./down exists.
setup() {
    conformance_setup
    mkdir tokens
    use_policy <<YAML
capabilities: {api: {hosts: [api.invalid], credential: key}}
credentials:
  key:
    timeout: 4s
    issue: [/bin/sh, -c, 'cd $PWD && flock slow true && : >tokens/\$SBX_LEASE_ID && echo token-\$SBX_LEASE_ID']
    revoke: [/bin/sh, -c, 'cd $PWD && test ! -e down && rm -f tokens/\$SBX_LEASE_ID']
YAML
}

tokens_are() { [[ $(find tokens -type f | wc -l) == "$1" ]]; }

@test "an orphan's credential is revoked once, and tried again until it is" {
    make_orphan --capability api
    capture sbx-reap --dry-run
    expect_reaped credential due orphaned
    touch down
    capture sbx-reap
    expect_status 4
    expect_reaped credential failed orphaned
    rm down
    capture sbx-reap --policy /dev/null
    expect_stderr "the policy has no revoke command"
    tokens_are 1
    capture sbx-reap
    expect_status 0
    expect_reaped credential gone orphaned
    tokens_are 0
    story_is "start issue end:lost cleanup:pending revoke cleanup:complete"
}

@test "one that its runner failed to revoke is revoked, and the run's end stands" {
    touch down
    execute --capability api -- true
    expect '.cleanup == "pending"'
    rm down
    sbx-reap
    tokens_are 0
    story_is "start issue end:succeeded cleanup:pending revoke cleanup:complete"
}

@test "one that its runner revoked is not revoked again" {
    execute --capability api -- true
    sed -i '$d' "$SBX_STATE_DIR"/used/*
    ln "$SBX_STATE_DIR"/used/* "$SBX_STATE_DIR/runs"
    capture sbx-reap
    expect '.thing == "run"'
    [[ $(events revoke) == 1 ]]
}

@test "one that is issued only after its runner's death is revoked too" {
    local lock
    exec {lock}>slow
    flock "$lock"
    seal --capability api -- true
    start_runner
    eventually pgrep --parent "$pid" -f "flock slow"
    kill_runner
    background sbx-reap
    sleep 0.3 # time to revoke too early
    flock --unlock "$lock"
    finish
    [[ $(events revoke) == 1 ]]
    tokens_are 0
}

@test "--cancel revokes, whether the runner is awake or stopped" {
    start_program --id awake --capability api
    tokens_are 1
    sbx-reap --cancel awake
    tokens_are 0
    finish

    start_program --id stopped --capability api
    needs_cgroups
    kill -STOP "$pid"
    capture sbx-reap --cancel stopped --wait 1s
    expect_reaped credential gone cancelled
    tokens_are 0
    kill -CONT "$pid"
    finish
    read_results result.json
    expect '.status == "cancelled"'
    expect_all_settled
}

@test "runners that are killed at random leave no live credential after one pass" {
    contracts_for 64 'command: ["true"], capabilities: ["api"]' | kill_at_random 2 sbx-run
    eventually no_process_is_left
    capture sbx-reap
    expect_status 0
    expect_reaped credential gone orphaned
    tokens_are 0
    expect_all_settled
}
