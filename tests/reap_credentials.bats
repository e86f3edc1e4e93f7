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

# orphan_under FILE: of a runner that was given the policy there. The reaper is told of none.
orphan_under() {
    seal_shell --timeout 2m --capability api <<<"echo started; sleep 60"
    cp "$SBX_POLICY" "$1"
    start_runner --raw --policy "$1"
    eventually has_text stdout started
    kill_runner
    tokens_are 1
}

reap_as_cron() { capture env -i -C / "$SBX_BUILD/bin/sbx-reap" --state-dir "$SBX_STATE_DIR" "$@"; }

expect_not_trusted() {
    reap_as_cron --quiet
    expect_status 4
    expect_stderr "give --policy"
    expect_stderr "$1"
    tokens_are 1
}

@test "with no variable and no option, it is revoked by the policy that its runner had" {
    orphan_under relative.yaml
    reap_as_cron --quiet
    expect_status 0
    tokens_are 0
    story_is "start issue revoke end:lost cleanup:complete"
}

@test "with no HOME, the state directory is in the user's home" {
    needs_root "to mount another passwd file"
    unshare --mount true || unavailable "a mount namespace"
    SBX_STATE_DIR=$HOME/.local/state/sbx
    orphan_under own.yaml
    echo "root:x:0:0::$HOME:/bin/sh" >passwd
    unshare --mount sh -c \
        'mount --bind passwd /etc/passwd && exec env -i "$0" --quiet' "$SBX_BUILD/bin/sbx-reap"
    tokens_are 0
}

@test "a policy or a record that others can write is not acted on" {
    mkdir shared
    orphan_under shared/policy.yaml
    chmod o+w shared/policy.yaml
    expect_not_trusted "others can write to $PWD/shared/policy.yaml"
    chmod o-w shared/policy.yaml && chmod o+w shared
    expect_not_trusted "others can write to $PWD/shared"
    chmod o-w shared && mkdir -m 777 open && mv shared/policy.yaml open
    expect_not_trusted "No such file"
    ln -s ../open/policy.yaml shared
    expect_not_trusted "others can write to $PWD/shared/../open"
    chmod +t open && chmod o+w "$SBX_STATE_DIR"/runs/*
    expect_not_trusted "the run's record"
    chmod o-w "$SBX_STATE_DIR"/runs/*
    reap_as_cron
    expect_reaped credential gone orphaned
}

@test "nor is a policy that an ACL lets another user write, while its owner's own group may" {
    (($(id -u) == $(id -g))) || unavailable "a user with a group of its own"
    orphan_under policy.yaml
    # What `setfacl -m u:64123:rw` stores: a version, and then each entry's tag, rights and id.
    /usr/bin/python3 -c 'import os, struct
entries = (1, 6, -1), (2, 6, 64123), (4, 4, -1), (16, 6, -1), (32, 4, -1)
acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
os.setxattr("policy.yaml", "system.posix_acl_access", acl)' || unavailable "a file system with ACLs"
    expect_not_trusted "others can write to $PWD/policy.yaml"
    cat policy.yaml >plain.yaml && chmod 664 plain.yaml && mv plain.yaml policy.yaml
    reap_as_cron
    expect_reaped credential gone orphaned
}

@test "root acts on no other user's policy or record, unless it names the policy" {
    needs_root "to give a file away"
    mkdir theirs
    orphan_under theirs/policy.yaml
    for path in "$PWD/theirs/policy.yaml" "$PWD/theirs" "$SBX_STATE_DIR"/runs/*; do
        chown 64123 "$path"
        expect_not_trusted "another user"
        chown 0 "$path"
    done
    chown -R 64123 theirs
    reap_as_cron --policy "$PWD/theirs/policy.yaml"
    expect_reaped credential gone orphaned
}

@test "where the run's policy is gone, the reaper's own revokes, and says so" {
    orphan_under passing.yaml
    rm passing.yaml
    capture sbx-reap
    expect_all 'first | .outcome == "gone" and (.message | contains("by the policy"))'
    tokens_are 0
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
    for _ in 1 2 3; do # every kill can miss a token's life, if the host's speed changes
        contracts_for 64 'command: ["true"], capabilities: ["api"]' | kill_at_random 2 sbx-run
        eventually no_process_is_left
        tokens_are 0 || break
    done
    await_unlocked_records
    capture sbx-reap
    expect_status 0
    expect_reaped credential gone orphaned
    tokens_are 0
    expect_all_settled
}
