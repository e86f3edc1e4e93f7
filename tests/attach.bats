#!/usr/bin/env bats
# sbx-attach and --keep-failed, beyond what conformance/attach.bats tries on both runners.
# shellcheck disable=SC2034 # attach.bash reads $runner and $runner_options

load documents
load gate
load attach

none_is_active() { [[ -z $(sbx-audit --active) ]]; }

@test "bad arguments, and what is not there or not the caller's, are refused with the cause" {
    make_state_directory
    while IFS='|' read -r words cause; do
        eval "run --separate-stderr sbx-attach $words"
        expect_refused "$cause"
    done <<'TABLE'
|give the id
exec_0|no active run exec_0
exec_0 ps|a command goes after --
exec_0 --get a -- ps|--get or a command
exec_0 --get ''|the path is empty
exec_0 -- echo $(seq 5000)|longer than 16Ki
--session q1|no session q1
--session q1 exec_0|takes the place of an id
--state-dir nowhere exec_0|nowhere
TABLE
    execute --session "$mark" -- true
    run --separate-stderr sbx-attach --session "$mark" -- true
    expect_refused "no live sandbox"
    run --separate-stderr sbx-attach "$mark" -- true
    expect_refused "is a session; name it with --session"
}

@test "only the owner and root can attach, and the record names root" {
    needs_root "to be other users"
    shared=$(mktemp -d) # where other users can look
    chmod 755 "$shared"
    cp -r "$SBX_BUILD/bin" "$SBX_BUILD/libexec" "$shared"
    install -d -m 755 -o 64123 -g 64123 "$shared/state"
    unset SBX_POLICY
    seal --id "$mark" -- sh -c 'until [ -e /tmp/go ]; do sleep 0.02; done'
    export SBX_STATE_DIR=$shared/state
    as() { setpriv --reuid "$1" --regid "$1" --clear-groups env -C / HOME=/ "$shared/bin/$2" "${@:3}"; }
    background as 64123 sbx-run <"$contract" >stdout
    runner=$pid
    eventually test -s "$SBX_STATE_DIR/audit.jsonl"
    run --separate-stderr as 64124 sbx-attach "$mark" -- true
    expect_refused "belongs to another user"
    as 64123 sbx-attach "$mark" -- true
    go
    attach_records
    expect_all 'map(.user) == ["64123", "root"]'
}

@test "a command has no credential and no proxy, and what it prints of one is masked" {
    export SOURCE=s3-$RANDOM$RANDOM-$RANDOM$RANDOM
    use_policy <<<'capabilities: {api: {hosts: [api.example], credential: key}}
credentials: {key: {from_env: SOURCE, delivery: env}}'
    runner_options=(--keep-failed 1m)
    listening='grep -c " 0A " /proc/net/tcp'
    afterwards='exit 1' start_waiting --capability api <<<"echo \$KEY >key.txt; $listening >/tmp/ports"
    attach -- sh -c "until [ -s /tmp/ports ]; do sleep 0.02; done; cat /tmp/ports; $listening
        env | grep -ci 'proxy\|^KEY'; head -c 9 key.txt; sleep 0.2; tail -c +10 key.txt"
    [[ ${lines[0]} -gt 0 && ${lines[*]:1} == "0 0 ${SOURCE//?/*}" ]]
    go
    attach -- echo "$SOURCE"
    expect_output "${SOURCE//?/*}"
    attach --get key.txt
    expect_refused "credentials"
    run ! grep -F "$SOURCE" "$SBX_STATE_DIR/audit.jsonl"
}

@test "without Landlock a command is refused, and a file still comes" {
    seal --id "$mark" -- sh -c 'echo log >log.txt; exit 1'
    run -1 /usr/bin/python3 "$SBX_TOP/tests/testbed/deny_calls.py" ENOSYS landlock_create_ruleset \
        "$SBX_BUILD/bin/sbx-run" --keep-failed 1m "$contract"
    attach -- true
    expect_refused Landlock
    attach --get log.txt
    expect_output log
}

@test "control characters are spelled out on a terminal, and a long --raw output has its two ends" {
    runner_options=(--raw)
    start_waiting <<<'printf "\033[2Jstart\n"; seq 400000; echo end'
    eventually has_text stdout end
    background script -qec "sbx-attach $mark" /dev/null >screen </dev/null
    eventually has_text screen '^end'
    [[ $(head -n 1 screen) == *'[2Jstart'* && $(head -n 1 screen) != *$'\e'* ]]
    has_text screen 'bytes omitted'
    let_end
    finish
    has_text screen 'sbx-attach: succeeded'
}

@test "only failures are kept, at most 8 for a tenant, and each ends with its time or its runner" {
    for command in true false false false false false false false false false; do
        sbx-contract -- "$command"
    done >batch.json
    sbx-contract --tenant other -- false >>batch.json
    capture sbx-run --keep-failed 1m batch.json
    results=$output
    capture sbx-audit --active
    kill "$(jq -s '.[0].pid' <<<"$output")"
    output=$results
    expect_all 'map(.cleanup) == ["complete", (range(8) | "kept"), "complete", "kept"] and
        (.[9].warnings[0] | contains("has 8 kept"))'
    eventually none_is_active

    seal --id "$mark" --timeout 200ms --start-timeout 30s -- sleep 9
    capture sbx-run --keep-failed 300ms "$contract"
    expect '.reason == "wall_clock" and .cleanup == "kept"'
    eventually none_is_active
    [[ -z $(leftovers) ]]
}

@test "with --keep-failed, signals still reach the runner, and sbx-reap cleans up after its death" {
    runner_options=(--keep-failed 1m)
    start_waiting </dev/null
    kill -TERM "$runner"
    await_result
    expect '.status == "cancelled" and .cleanup == "complete"'

    seal --id "$mark" -- false
    run -1 sbx-run --keep-failed 1m "$contract"
    sbx-attach "$mark" -- true
    kill -KILL "$(sbx-audit --active | jq .pid)"
    eventually no_process_is_left
    attach
    expect_refused "has ended"
    sbx-reap
    none_is_active
    capture sbx-audit
    expect_all 'map(.event) | .[-4:] == ["start", "end", "attach", "cleanup"]'
}

@test "a critical run shows its output and nothing else, and is not kept" {
    make_keys
    use_policy < <(trust_yaml && echo 'risk: {critical: {tier: local}}')
    ask_critical --id "$mark" -- sh -c 'echo dropping; exec sleep 59'
    approve_as alice
    contract=approved.json start_runner --keep-failed 1m
    runner=$pid
    eventually is_active
    background sbx-attach "$mark" >followed
    eventually has_text followed dropping
    attach -- true
    expect_refused "critical risk"
    attach --get note
    expect_refused "critical risk"
    sbx-reap --cancel "$mark"

    ask_critical -- false
    approve_as alice
    capture sbx-run --keep-failed 1m approved.json
    expect '.cleanup == "complete" and any(.warnings[]; contains("not kept"))'
}

@test "under sbx-exec a command starts in the overlay, and finds no program of it on PATH" {
    mkdir -p project/bin
    echo host >project/file.txt
    echo 'KEY=1' >project/.env
    ln -s /bin/sh project/bin/tool
    PATH=$PWD/project/bin:$PATH background sbx-exec --id "$mark" --workdir project -- tool -c \
        'printf "#!/bin/sh\necho planted" >bin/cat; chmod +x bin/cat; echo changed >file.txt; echo ready
        until [ -e /tmp/go ]; do sleep 0.02; done' >stdout 2>stderr </dev/null
    eventually has_text stdout ready
    attach -- sh -c 'pwd; cat file.txt .env'
    expect_output "$PWD/project"$'\nchanged'
    attach --get "$PWD/project/file.txt"
    expect_output changed
    attach --get .env
    expect_refused "cannot read .env"
    let_end
    finish
    [[ $status == 0 && $(<project/file.txt) == host ]]
}

@test "a tenant's attach: deny reaches its idle session, and ends the command in it" {
    use_policy <<<'tenants: {a: {capabilities: [python.execute]}}'
    execute --tenant a --session "$mark" --live -c 'kept = 1'
    background sbx-attach --session "$mark" -- sh -c 'echo begun; sleep 59' >begun 2>&1
    eventually has_text begun begun
    use_policy <<<'tenants: {a: {capabilities: [python.execute], attach: deny}}'
    finish
    expect_status 125
    run --separate-stderr sbx-attach --session "$mark" -- true
    expect_refused "attach: deny"
}

@test "a password in a command is masked in its record, as in a start record" {
    start_waiting </dev/null
    attach -- echo --user=alice --password hunter2 https://bob:hunter2@db.example/
    expect_output "--user=alice --password hunter2 https://bob:hunter2@db.example/"
    go
    attach_records
    expect_all '.[0].command[1:] ==
        ["--user=alice", "--password", "*******", "https://bob:*******@db.example/"]'
}

@test "with --keep-failed, one SIGTERM to the process group drains, and a second cancels" {
    seal --id "$mark" -- sleep 20
    background setsid sbx-run --keep-failed 1m --drain 1m "$contract" >stdout
    runner=$pid
    eventually is_active
    sbx-attach "$mark" -- true
    # The runner takes its own copy first, and then the one that its parent passes on.
    kill -STOP "$runner"
    kill -TERM -- "-$runner"
    sbx-attach "$mark" -- true
    kill -CONT "$runner"
    sbx-attach "$mark" -- sleep 0.2
    kill -TERM "$runner"
    await_result
    expect '.status == "cancelled"'
}

@test "a command's PATH has no directory of /tmp, where the program could plant its own" {
    shared=$(mktemp -d -p /tmp)
    mkdir "$shared/bin" && cp /bin/sh "$shared/bin/tool"
    PATH=$shared/bin:$PATH background sbx-exec --id "$mark" -- tool -c \
        'echo "$PATH"; until [ -e /tmp/go ]; do sleep 0.02; done' >stdout 2>stderr </dev/null
    eventually has_text stdout "$shared/bin"
    attach -- printenv PATH
    [[ :$output: == *:/usr/bin:* && $output != *"$shared"* ]]
    let_end
    finish
}

@test "a sandbox that asks for input gets it from a command, and not from --get" {
    [[ $("$SBX_BUILD/unit/attach_client" command <<<typed) == typed ]]
    [[ -z $("$SBX_BUILD/unit/attach_client" get <<<typed) ]]
}
