#!/usr/bin/env bats
# Root looks after another user's state directory, with that user's rights and no more.
# bats file_tags=ordinary

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"

OWNER=64123

# The user's own files, with a copy of the tools, since the checkout may be closed to others.
setup() {
    needs_root "to be another user"
    conformance_setup
    theirs=$(mktemp -d -p /tmp)
    cp -r "$SBX_BUILD/bin" "$SBX_BUILD/libexec" "$theirs"
    cat >"$theirs/revoke" <<SH
#!/bin/sh
{ id -u; id -G; grep CapPrm /proc/self/status; pwd; env; ls -l /proc/\$\$/fd/
  cat /proc/\$PPID/environ; } >$theirs/seen 2>&1
exit 0
SH
    cat >"$theirs/policy.yaml" <<YAML
capabilities: {api: {hosts: [api.invalid], credential: key}}
credentials: {key: {issue: [/bin/echo, a-token-of-some-length], revoke: [$theirs/revoke], timeout: 5m}}
YAML
    chmod -R a+rX,u+x "$theirs" && chown -R $OWNER:0 "$theirs"
}

teardown() {
    conformance_teardown
    rm -rf "${theirs:-}"
}

as_owner() {
    exec setpriv --reuid $OWNER --regid $OWNER --clear-groups env -i -C "$theirs" \
        PATH="$theirs/bin:/usr/bin:/bin" SBX_STATE_DIR="$theirs/state" \
        SBX_POLICY="$theirs/policy.yaml" "$@"
}

start_theirs() {
    (as_owner sbx-contract --id theirs --timeout 20s --capability api -- sh -c 'echo started; sleep 20') >job
    background as_owner sbx-run --raw <job >stdout
    eventually has_text stdout started
}

@test "root cancels a user's run, and leaves no file of its own there" {
    start_theirs
    capture env SUDO_USER=operator sbx-reap --state-dir "$theirs/state" --cancel-all \
        --tenant default --reason maintenance
    expect_status 0
    finish
    [[ $status == 143 ]]
    output=$(jq -c 'select(.event == "cancel")' "$theirs/state/audit.jsonl")
    expect '[.user, .sudo_user, .reason] == ["root", "operator", "maintenance"]'
    [[ -z $(find "$theirs/state" ! -uid $OWNER) ]]
}

@test "the user's revoke command has nothing of root's" {
    start_theirs
    stop "$pid"
    eventually flock --shared --nonblock "$theirs"/state/runs/* true
    cd "$theirs"
    # The token has been issued, so there is no command to wait for.
    capture timeout 60 env ROOTS_OWN="$mark" sbx-reap --state-dir state 7>"$BATS_TEST_TMPDIR/$mark"
    expect_reaped credential gone orphaned
    [[ $(head -4 seen | xargs) == "$OWNER 65534 CapPrm: 0000000000000000 /" ]]
    grep SBX_LEASE_ID seen
    run -1 grep "$mark" seen
}

@test "a path in the user's record gets only the user's rights" {
    start_theirs
    stop "$pid"
    eventually flock --shared --nonblock "$theirs"/state/runs/* true
    chown 0 "$theirs/policy.yaml" && chmod 600 "$theirs/policy.yaml"
    capture sbx-reap --state-dir "$theirs/state"
    expect_reaped credential failed orphaned
    expect_stderr "Permission denied"
    [[ ! -e $theirs/seen ]]
}

@test "a user's link leads root to that user's own directory, and to no other" {
    (as_owner sbx-run </dev/null) || true
    make_state_directory
    (as_owner ln -s "$theirs/state" own)
    (as_owner ln -s "$SBX_STATE_DIR" roots)
    sbx-reap --state-dir "$theirs/own"
    capture sbx-reap --state-dir "$theirs/roots"
    expect_status 4
    expect_stderr "is reached through a link"

    # Nor to one that was not there when root first looked.
    mkdir "$theirs/roots-home"
    (as_owner ln -s roots-home home)
    capture env -u SBX_STATE_DIR XDG_STATE_HOME="$theirs/home" sbx-reap
    expect_status 4
    expect_stderr "is reached through a link"
    env -u SBX_STATE_DIR XDG_STATE_HOME="$theirs/roots-home" sbx-reap
}

@test "the user's kubeconfig command does not get root's terminal, though the user's own it gets" {
    cat >"$theirs/login" <<SH
#!/bin/sh
exec 3>$theirs/seen
for way in 'test -t 0' 'test -t 2' ': 2>/dev/null </dev/tty'; do (eval "\$way") && echo "\$way" >&3; done
exit 1
SH
    cat >"$theirs/kubeconfig" <<YAML
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1,
    command: $theirs/login, interactiveMode: IfAvailable}}}]
YAML
    chmod a+rx "$theirs"/{login,kubeconfig}
    (as_owner sbx-run </dev/null) || true
    local reap="sbx-reap --pods --kubeconfig $theirs/kubeconfig --state-dir $theirs/state"
    (as_owner script -qc "$reap" /dev/null </dev/null)
    [[ $(wc -l <"$theirs/seen") == 3 ]]
    script -qc "$reap" /dev/null </dev/null
    [[ ! -s $theirs/seen ]]
}

@test "the user's kubeconfig cannot name root's terminal as a file, though the user's own it can" {
    cat >"$theirs/kubeconfig" <<YAML
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {tokenFile: /dev/tty}}]
YAML
    chmod a+r "$theirs/kubeconfig"
    (as_owner sbx-run </dev/null) || true
    local reap="sbx-reap --pods --kubeconfig $theirs/kubeconfig --state-dir $theirs/state"
    local typed=$'typed\n\4typed\n\4typed\n\4'
    (as_owner timeout 20 script -qc "$reap" /dev/null <<<"$typed") >own
    grep 127.0.0.1:1 own
    run ! grep /dev/tty own
    timeout 20 script -qc "$reap" /dev/null <<<"$typed" >roots
    grep '/dev/tty: Permission denied' roots
}
