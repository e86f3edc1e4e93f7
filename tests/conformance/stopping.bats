#!/usr/bin/env bats
# Cancelling what runs and what waits, and draining a long-lived runner.

load helpers

setup() {
    conformance_setup
    use_policy <<<'tenants: {one: {}, two: {}, few: {max_concurrent: 1}}'
    may_start_cold "several tenants share a runner"
}

# job TENANT ID [ARGUMENT]...: a contract whose program runs until `finish_job ID`.
job() {
    sbx-contract --tenant "$1" --id "$2" --timeout 2m "${@:3}" -- \
        bash -c "exec -a $mark.$2 bash -c 'trap \"exit 0\" USR1; sleep 60 & wait'"
}
quick() { sbx-contract --tenant "$1" --id "$2" "${@:3}" -- echo "$2"; }
# The second process is the sleep, which the shell starts once it has set its trap.
is_running() { pgrep -P "$(pgrep -of "^$mark.$1 ")" >/dev/null 2>&1; }
finish_job() { eventually is_running "$1" && kill -USR1 "$(pgrep -of "^$mark.$1 ")"; }

# serve [OPTION]...: a runner that reads what is written to descriptor $feed.
serve() {
    mkfifo feed
    background "$SBX_RUNNER" "$@" feed >stdout 2>stderr
    exec {feed}>feed
}

records() { jq -c "select($1)" "$SBX_STATE_DIR/audit.jsonl" 2>/dev/null; }
has_started() { [[ -n $(records ".event == \"start\" and .execution_id == \"$1\"") ]]; }
is_answered() { has_text stdout "\"execution_id\":\"$1\""; }
is_waiting() { sbx-reap --cancel "$1" --dry-run >/dev/null 2>&1; }
ids_of() { records ".event == \"$1\"" | jq -r '.execution_id | sub("_.*"; "")' | sort | xargs; }

# expect_statuses JSON: of the runner's results, each once, by their ids.
expect_statuses() {
    read_results stdout
    expect_all --argjson all "$1" \
        'length == ($all | length) and (map({(.execution_id): .status}) | add) == $all'
}

@test "--cancel-all ends a tenant's running, waiting and unread contracts, and no other's" {
    needs_this_machine
    serve -j 3
    job few running >&"$feed"
    eventually has_started running # or the next could take the tenant's slot first
    { job few slot && job few queued && job two other && job two another &&
        quick few unread && quick two spared; } >&"$feed"
    eventually has_started another
    capture sbx-reap --cancel-all --tenant fwe --dry-run
    expect_stderr "nothing of the tenant fwe was running"
    capture sbx-reap --cancel-all --tenant few --dry-run
    [[ -z $stderr ]]
    expect_all 'map(.outcome) | unique == ["due"] and length == 4'

    capture sbx-reap --cancel-all --tenant few --reason 'key leaked'
    expect_status 0
    expect_all 'map([.thing, .outcome]) | .[0] == ["queue", "stopped"] and all(.[1:][]; .[1] == "gone")'
    quick few later >&"$feed"
    exec {feed}>&-
    finish_job other
    finish_job another
    finish
    expect_statuses '{"running": "cancelled", "slot": "cancelled", "queued": "cancelled",
        "unread": "cancelled", "other": "succeeded", "another": "succeeded", "spared": "succeeded",
        "later": "succeeded"}'
    [[ $(ids_of start) == "another later other running spared" ]]
    [[ $(ids_of cancel) == "queued running slot unread" ]]
    output=$(records '.event | startswith("cancel")')
    expect --arg user "$(id -un 2>/dev/null || true)" \
        '[.user, .reason, .tenant_id] == [$user, "key leaked", "few"]'
    [[ -z $(ls "$SBX_STATE_DIR/waiting") ]]
    sbx-audit --verify
}

@test "--cancel-all ends the tenant's live sandboxes, and a cancelled contract is used up" {
    for tenant in one two; do
        execute --tenant $tenant --session s --live -c 'x = 1; open("kept", "w").close()'
    done
    quick one early >early.json
    sbx-reap --cancel-all --tenant one --quiet
    capture "$SBX_RUNNER" early.json
    expect '.status == "cancelled" and .started_at == null'
    capture "$SBX_RUNNER" early.json
    expect '.reason == "replayed"'
    execute --tenant one --session s --live -c 'open("kept")'
    expect '.status == "succeeded" and .session.variables == "new"'
    execute --tenant two --session s --live -c x
    expect '.value == "1"'
    for tenant in one two; do sbx-reap --session s --tenant $tenant; done
}

@test "--cancel reaches a step that waits for its session, in the same runner or in another" {
    needs_this_machine
    serve -j 2
    { job one first --session s && quick one behind --session s && quick one last --session s; } >&"$feed"
    local service=$pid
    eventually has_started first
    quick one apart --session s >"$contract"
    background "$SBX_RUNNER" --raw "$contract" 2>apart.err {feed}>&-
    for id in apart behind; do
        eventually is_waiting $id
        capture sbx-reap --cancel $id --reason "not $id"
        expect_status 0
        expect_all --arg id $id 'map([.execution_id, .outcome]) == [[$id, "gone"]]'
    done
    finish
    [[ $status == 143 ]]
    eventually is_answered behind
    exec {feed}>&-
    finish_job first
    pid=$service
    finish
    expect_statuses '{"first": "succeeded", "behind": "cancelled", "last": "succeeded"}'
    [[ $(records '.event == "cancel"' | jq -r .reason | xargs) == "not apart not behind" ]]
}

@test "--drain lets runs finish, answers the rest at once, and they can be sent again" {
    needs_this_machine
    serve -j 2 --drain 2m
    job few running >&"$feed"
    { quick few slot && quick few queued && quick one step --session s && quick two unread; } >rest
    eventually has_started running # or the next could take the tenant's slot first
    { head -2 rest && job one first --session s && tail -2 rest; } >&"$feed"
    eventually has_started first
    kill -TERM "$pid"
    eventually is_answered unread
    quick two late | tee -a rest >&"$feed"
    for id in slot queued step late; do eventually is_answered $id; done
    finish_job running
    finish_job first
    finish
    expect_status 0
    expect_statuses '{"running": "succeeded", "first": "succeeded", "slot": "cancelled",
        "queued": "cancelled", "step": "cancelled", "unread": "cancelled", "late": "cancelled"}'
    expect '.status == "succeeded" or (.message | contains("send it again"))'
    capture "$SBX_RUNNER" -j 3 rest
    expect_all 'map(.status) == [range(5) | "succeeded"]'
}

@test "a drain ends when its time is up, or at a second signal" {
    for way in 100ms:0 2m:TERM 2m:INT; do
        job one "run${way#*:}" >"$contract"
        background env --default-signal "$SBX_RUNNER" --drain "${way%:*}" "$contract" >stdout
        eventually has_started "run${way#*:}"
        kill -TERM "$pid"
        eventually grep -q '^ShdPnd:.0*$' "/proc/$pid/status" || has_ended "$pid"
        kill "-${way#*:}" "$pid" || true
        finish
        expect_status 1
        read_results stdout
        expect '.status == "cancelled" and .cleanup == "complete"'
    done
}

@test "an idle runner that drains exits with 0, and one that left half a contract says so" {
    serve --drain 2m
    sbx-contract --tenant one --id failing -- false >&"$feed"
    eventually is_answered failing
    kill -TERM "$pid"
    finish
    expect_status 0
    [[ ! -s stderr ]]

    rm feed
    serve --drain 100ms
    { quick one whole && printf '{"kind": "contract"'; } >&"$feed"
    eventually is_answered whole
    kill -TERM "$pid"
    finish
    expect_status 1
    has_text stderr "before all of the input was read"
}

@test "under --drain a program's signals are its own" {
    seal --tenant one -- sh -c 'kill -TERM $$; echo survived'
    capture "$SBX_RUNNER" --drain 1s "$contract"
    expect '.signal == 15'
}
