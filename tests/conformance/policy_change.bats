#!/usr/bin/env bats
# A runner whose policy changes: what runs, what waits, and what is kept for later.
# shellcheck disable=SC2016 # jq's variables

load helpers

teardown() {
    local tenant
    for tenant in $(sbx-audit --sessions 2>/dev/null | jq -r .tenant_id); do
        sbx-reap --quiet --tenant "$tenant" --session s || true
    done
    conformance_teardown
}

logged() { jq -r "select($1).execution_id" "$SBX_STATE_DIR/audit.jsonl" 2>/dev/null; }
has_started() { logged '.event == "start"' | grep -qx "$1"; }
has_result() { has_text stdout "\"execution_id\":\"$1\""; }
result_of() { eventually has_result "$1" && output=$(grep "\"execution_id\":\"$1\"" stdout); }
is_active() { sbx-audit --active | jq -es "any(.[]; $1)" >/dev/null; }
is_not_active() { ! is_active "$1"; }
file_sha256() { sha256sum "$SBX_POLICY" | cut -d' ' -f1; }

open_stream() {
    may_start_cold "a change of the policy empties the pool"
    mkfifo contracts
    background "$SBX_RUNNER" "$@" contracts >stdout 2>stderr
    exec {stream}>contracts
}

close_stream() {
    exec {stream}>&-
    finish
    keep_documents <stdout
}

# send ID TENANT ARGUMENT...
send() { sbx-contract --id "$1" --tenant "$2" "${@:3}" >&"$stream"; }

@test "a run in flight ends under its policy, and all that waits is judged by the new one" {
    not_under_gvisor "sbx-attach runs no command"
    use_policy <<'YAML'
version: old
tenants: {stopped: {max_concurrent: 1}, raised: {max_concurrent: 1}}
YAML
    local old id
    old=$(file_sha256)
    open_stream -j 4
    send flying stopped --session s --timeout 2m -- sleep 60
    send blocker raised --timeout 2m -- sleep 60
    eventually sbx-attach flying -- true 2>/dev/null # its program runs, also in a pod
    eventually has_started blocker
    send behind-step stopped --session s -- true
    send behind-slot stopped -- true
    send behind-that stopped -- true
    send too-big raised --memory 400Mi -- true
    send freed raised --memory 200Mi -- echo CUST-17
    sbx-contract --id behind-runner --tenant stopped --session s -- true >"$contract"
    "$SBX_RUNNER" "$contract" >>other 2>/dev/null 3>&- {stream}>&- &
    eventually is_active '.execution_id == "too-big"'

    use_policy <<'YAML'
version: new
tenants:
  stopped: {max_concurrent: 1, suspended: true}
  raised:
    ceilings: {memory_bytes: 256Mi}
    data_loss: {output: redact, patterns: {customer: 'CUST-[0-9]+'}}
YAML
    local is_new='.policy.version == "new" and .policy.file_sha256 == $new'
    for id in behind-step behind-slot behind-that; do
        result_of "$id"
        expect --arg new "$(file_sha256)" "(.message | contains(\"suspended\")) and $is_new"
    done
    eventually has_text other 'has suspended the tenant'
    result_of too-big
    expect --arg new "$(file_sha256)" "(.message | contains(\"ceiling of 256Mi\")) and $is_new"
    result_of freed
    expect '.status == "succeeded" and (.stdout | contains("CUST") | not) and
        .policy.version == "old" and .runner_policy.version == "new"'

    run ! has_result flying
    sbx-reap --quiet --cancel flying
    sbx-reap --quiet --cancel blocker
    close_stream
    result_of flying
    expect --arg old "$old" '.status == "cancelled" and .runner_policy.file_sha256 == $old'
    [[ $(wc -l <stdout) == 7 ]]
    [[ -z $(logged '.tool != "sbx-reap" and ((.runner_policy // .policy).file_sha256 | not)') ]]
    sbx-audit --verify >/dev/null
}

@test "a tenant that is deleted keeps no warm sandbox and no live session" {
    use_policy <<<'tenants: {gone: , stays: }'
    open_stream --warm 1
    send first gone -- true
    send live gone --session s --live -- true
    send kept stays --session s --live -c 'x = 7'
    result_of kept
    eventually is_active '.tenant_id == "gone" and (.execution_id | startswith("idle_"))'
    is_active '.tenant_id == "gone" and (.execution_id | startswith("live_"))'
    sbx-contract --id late --tenant gone -- true >late.json

    use_policy <<<'tenants: {stays: }'
    eventually is_not_active '.tenant_id == "gone"'
    cat late.json >&"$stream"
    result_of late
    expect '.message | contains("does not list the tenant")'
    send again stays --session s --live -c x
    result_of again
    expect '.value == "7"'
    close_stream
}
