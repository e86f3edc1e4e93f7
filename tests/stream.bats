#!/usr/bin/env bats
# Many documents through one pipeline. Programs wait at a gate, so no test depends on their speed.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"
load expiry

answers_are() { [[ $(wc -l <stdout) == "$1" ]]; }
ends_are() { [[ $(events end) == "$1" ]]; }
claims_are() { [[ $(find "$SBX_STATE_DIR/used" -type f | wc -l) == "$1" ]]; }
has_backlog() { [[ -n $(find "/proc/$1/fd" -lname '*/backlog.lock' 2>/dev/null) ]]; }

# start_busy_runner CONTRACT: on that, and then on what is written to descriptor $feed. The default
# TTL stands still while it is busy, however long the test takes to seal the rest.
start_busy_runner() {
    mkfifo feed
    background sbx-run "$1" feed >stdout 2>stderr
    exec {feed}<>feed
}

expect_order() {
    finish
    expect_status 0
    read_results stdout
    expect_all --arg order "$1" 'map(.labels.name) | join(" ") == $order'
}

# The most runs that the audit log shows between their start and their end.
most_at_once() {
    jq -s '[foreach .[].event as $event (0; . + ({start: 1, end: -1}[$event] // 0))] | max' \
        "$SBX_STATE_DIR/audit.jsonl"
}

@test "an open pipeline answers each document as it arrives" {
    local options feed
    for options in "" "-j 4" "-j 4 --keep-order"; do
        rm -f requests
        mkfifo requests
        background sh -c "sbx-contract <requests | sbx-run $options" >stdout 2>stderr
        exec {feed}>requests
        echo '{"command": ["echo", "line"]}' >&"$feed"
        eventually answers_are 1
        echo junk >&"$feed"
        eventually answers_are 2
        printf '{"command":\n  ["echo", "no newline"]}' >&"$feed"
        eventually answers_are 3
        printf '[{"command": ["echo", "element"]}' >&"$feed"
        eventually answers_are 4
        echo ']' >&"$feed"
        exec {feed}>&-
        finish
        expect_status 2
        read_results stdout
        expect_all 'map(.stdout) == ["line\n", "", "no newline\n", "element\n"]'
    done
}

@test "without -j, one contract runs at a time" {
    use_gate
    gated a b >"$contract"
    release b
    start_runner
    eventually starts_are 1
    release a
    expect_order "a b"
    [[ $(most_at_once) == 1 ]]
}

@test "-j runs that many at once and no more, and results come in order of completion" {
    use_gate
    gated a b c d >"$contract"
    start_runner -j 3
    eventually starts_are 3
    local name count=0
    for name in c d b a; do
        release "$name"
        eventually answers_are $((++count))
    done
    expect_order "c d b a"
    [[ $(most_at_once) == 3 ]]
}

@test "--keep-order holds results back, but not the runs" {
    use_gate
    gated a b c d >"$contract"
    release b c d
    start_runner -j 2 --keep-order
    eventually ends_are 3
    answers_are 0
    release a
    expect_order "a b c d"
}

@test "every request ends as one result with its labels, whatever becomes of it" {
    jq -cn 'range(200) as $n | {labels: {n: "\($n)", text: "é \"\n"}, command: ["echo", "\($n)"]} +
        [{}, {command: ["false"]}, {pids: 0}, {pids: 5000}, {effect: "delete"}][$n % 5]' |
        sbx-contract >"$contract" 2>/dev/null || true
    capture sbx-run -j 8 --keep-order "$contract"
    expect_status 3
    expect_all 'map(.labels) == [range(200) | {n: tostring, text: "é \"\n"}]'
    expect '(.labels.n | tonumber % 5) as $kind |
        .reason == ["exited", "exited", "bad_input", "policy", "tier"][$kind] and
        .stdout == (if $kind == 0 then .labels.n + "\n" else "" end)'
}

@test "past max_concurrent a tenant's runs wait, and another tenant's do not" {
    use_gate 'tenants: {default: {max_concurrent: 2, capabilities: [command.execute, data.read:gate]},
        other: }'
    gated a b c >"$contract"
    start_runner -j 3
    eventually claims_are 3
    eventually starts_are 2
    execute --tenant other -- echo free
    expect_lines free
    starts_are 3
    release a b c
    finish
    expect_status 0
    starts_are 4
}

@test "max_concurrent holds across runners, and waiting is not on the wall clock" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]}}'
    gated a >first.json
    background sbx-run first.json >/dev/null
    local first=$pid
    eventually starts_are 1
    seal --timeout 2s -- true
    start_runner
    eventually claims_are 2
    sleep 2.1
    starts_are 1
    release a
    finish
    expect_status 0
    wait "$first"
    [[ $(most_at_once) == 1 ]]
}

@test "a runner that is killed gives up its tenant's place" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]}}'
    gated a >"$contract"
    start_runner
    eventually starts_are 1
    stop "$pid"
    execute -- echo next
    expect_lines next
}

@test "contracts come from files, pipes and standard input in turn, and a bad one is placed" {
    seal -- echo file
    mkfifo fifo
    printf '\n{' >broken.json
    background sh -c 'sbx-contract -- echo fifo >fifo'
    capture sbx-run "$contract" broken.json fifo - <(sbx-contract -- echo pipe) \
        < <(sbx-contract -- echo stdin)
    expect_status 2
    expect_all 'map(.stdout) == ["file\n", "", "fifo\n", "stdin\n", "pipe\n"] and
        (.[1].message | startswith("broken.json: line 2"))'
}

@test "an operand that is empty is exit 2, though the others run" {
    capture sbx-run <(true) <(sbx-contract -- echo ran)
    expect_status 2
    expect_stderr "is empty"
    expect_lines ran
}

@test "--result saves what stdout gets" {
    capture sbx-run --result saved < <(request && sbx-contract -- true)
    expect_all 'length == 2'
    expect_output "$(<saved)"
}

@test "a tool that waits for input ends when its reader does" {
    mkfifo input
    local tool
    for tool in sbx-lint sbx-contract; do
        run -0 timeout 20 bash -c "{ echo '{\"code\": \"pass\"}' >&0; $tool; } <>input | head -n 1"
        expect '.code // .files[0].content | . == "pass"'
    done
}

@test "a contract that outlasts its expiry in a queue still runs only once, whatever is reaped" {
    use_gate
    gated first >first.json
    start_busy_runner first.json
    gated a >blocker.json
    eventually starts_are 1
    sbx-contract -- echo once | expire_in 1 >once.json
    cat once.json blocker.json once.json >&"$feed"
    release first
    eventually starts_are 3
    exec {feed}>&-
    sleep 1
    sbx-reap >/dev/null
    claims_are 3
    release a
    finish
    read_results stdout
    expect_all 'map(.reason) == ["exited", "exited", "exited", "replayed"]'
    sbx-reap >/dev/null
    claims_are 2
    capture sbx-run once.json
    expect_refusal expired
}

@test "the default TTL runs out before an idle runner, but not behind a runner that forwards" {
    local feed
    execute -- true
    local result=$output
    mkfifo idle forwarded
    background sbx-run idle >idle.json 2>/dev/null
    local idle=$pid
    background sbx-run forwarded >forwarded.json
    eventually has_backlog "$pid" # what expires before a runner is up has not waited for it
    sbx-contract -- echo late | expire_in 1 >late.json
    sleep 2
    cat late.json >idle
    pid=$idle && finish
    read_results idle.json
    expect '.reason == "expired"'
    exec {feed}>forwarded
    printf '%s\n' "$result" "$(<late.json)" >&"$feed"
    exec {feed}>&-
    pid=${started[-1]} && finish
    read_results forwarded.json
    expect_all '.[1].stdout == "late\n"'
}

@test "waiting for max_concurrent expires a given TTL, and not the default" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]},
        other: {capabilities: [command.execute, data.read:gate]}}'
    sbx-contract --tenant other --capability data.read:gate -- \
        sh -c 'until test -e /data/gate/b; do sleep 0.02; done' >busy.json
    start_busy_runner busy.json
    local runner=$pid
    gated a >first.json
    background sbx-run first.json >/dev/null {feed}>&-
    eventually starts_are 2
    { sbx-contract --ttl 1h -- true && sbx-contract -- true; } | expire_in 2 >&"$feed"
    release b
    eventually answers_are 2
    exec {feed}>&-
    release a
    pid=$runner && finish
    read_results stdout
    expect_all 'map(.reason) == ["exited", "expired", "exited"]'
}

@test "without -j another tenant's run starts early, but results keep their order" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]},
        other: }'
    gated a >first.json
    background sbx-run first.json >/dev/null
    eventually starts_are 1
    { gated b && sbx-contract --tenant other --label name=c -- true; } >"$contract"
    start_runner
    eventually ends_are 1
    answers_are 0
    release a b
    expect_order "b c"
}

# bats test_tags=ordinary
@test "thousands of contracts can wait, and past 64Mi of them the input is left unread" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]},
        other: }'
    gated a >first.json
    background sbx-run first.json >/dev/null
    eventually starts_are 1
    sbx-contract -- true >small.json
    head -c 1000000 /dev/zero | tr '\0' a | sbx-contract --stdin - -- true >large.json
    # Each is read as any other would be, though only the first copy could run.
    flood() {
        yes "$(<small.json)" | head -n 5000
        sbx-contract --tenant other -- true
        for _ in $(seq 150); do cat large.json && echo >>sent; done
    }
    background sbx-run -j 2 <(flood 3>&-) >stdout 2>stderr
    # A copy that starts before the first has begun to wait is answered too, as a replay.
    eventually grep -q '"tenant_id":"other"' stdout
    sent_at_least() { [[ -f sent && $(wc -l <sent) -ge $1 ]]; }
    eventually sent_at_least 55
    sleep 0.5
    run ! sent_at_least 70
    (($(awk '/VmHWM/ {print $2}' "/proc/$pid/status") < 110 * 1024))
}

@test "--keep-order goes on when the answers behind a waiting contract pass their bound" {
    use_gate 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]}}'
    execute -- true
    jq -c '.stdout = "a" * 5000000' <<<"$output" >large.json
    { gated a b c && for _ in $(seq 20); do cat large.json; done; } >"$contract"
    start_runner -j 3 --keep-order
    eventually claims_are 3
    sleep 0.5
    release a b c
    finish
    expect_status 0
    answers_are 23
    [[ $(head -n 3 stdout | jq -j .labels.name) == abc ]]
}
