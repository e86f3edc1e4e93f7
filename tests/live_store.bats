#!/usr/bin/env bats
# How a live session's files are stored and merged, who may join it, and how it ends.

load conformance/helpers
load gate

teardown() {
    sbx-reap --session work >/dev/null 2>&1 || true
    conformance_teardown
}

# step SCRIPT [ARGUMENT]...
step() { execute --session work --live "${@:2}" -- bash -c "$1"; }
python_step() { execute --session work --live -c "$@"; }
# in_store SCRIPT: sees what is stored, and not the live sandbox.
in_store() { execute --from-session work -- bash -c "$1"; }

holder() { sbx-audit --active | jq -r "select(.execution_id | startswith(\"live_\")) | .$1"; }
state_is() { [[ $(sbx-audit --sessions | jq -r .state) == "$1" ]]; }
suspend() { sbx-reap --quiet --cancel "$(holder execution_id)"; }

expect_refused() {
    expect --arg text "$1" '.reason == "session" and .started_at == null and
        (.message | contains($text))'
}

@test "a live session is listed as idle, takes only live steps, and goes with sbx-reap" {
    step 'echo good >state'
    state_is idle
    capture sbx-audit --active
    expect '.state == "idle" and (.execution_id | startswith("live_"))'
    plain_metrics | grep -xc 'sbx_sessions_live 1\|sbx_sandboxes_idle 0\|sbx_runs_live 0' | grep -x 3
    sbx-reap --quiet
    state_is idle

    seal --session work -- cat state
    capture sbx-run "$contract"
    expect_refused "add --live, or work on a copy of its files with --from-session work"
    suspend
    state_is suspended
    capture sbx-run "$contract"
    expect_lines good

    step 'cat state'
    expect_lines good
    pid=$(holder pid)
    sbx-reap --quiet --session work
    eventually has_ended "$pid"
    [[ -z $(find "$SBX_STATE_DIR"/{sessions,live,runs} -mindepth 1) ]]
    capture sbx-audit
    expect_all '[.[] | select(.event == "session") | .state] | .[:3] == ["active", "idle", "suspended"]
        and .[-1] == "destroyed"'
}

@test "sbx-reap removes the socket of a holder that was killed" {
    step true
    kill -KILL "$(holder pid)"
    eventually state_is suspended
    [[ -n $(ls "$SBX_STATE_DIR/live") ]]
    sbx-reap --quiet
    [[ -z $(find "$SBX_STATE_DIR"/{live,runs} -mindepth 1) ]]
}

@test "a write through a mapping that stays open is stored, and a step that only reads stores nothing" {
    python_step 'import mmap
open("data", "w").write("aaaa")
file = open("data", "r+b"); data = mmap.mmap(file.fileno(), 0); data[0] += 1'
    python_step 'data[1] += 2'
    expect '.artifacts | map(.path) == ["data"]'
    in_store 'cat data; echo'
    expect_lines bcaa

    cp "$SBX_STATE_DIR"/sessions/*.stored before
    python_step 'open("data").read()'
    expect '.artifacts == [] and .session.saved and .session.steps == 3'
    cmp --ignore-initial 512 before "$SBX_STATE_DIR"/sessions/*.stored
    execute - <<<'{"session": "work", "live": true, "command": ["true"],
        "artifacts": {"paths": ["data"], "select": "all"}}'
    expect '.artifacts | map(.path) == ["data"]'
}

@test "a live sandbox gets what a merge changes, and keeps its other files as they are" {
    mkdir -p r/old
    echo old | tee r/{edited,host,both,untouched,old/file} >/dev/null
    echo 'print("mine")' >r/main.py
    step 'echo step | tee edited both >/dev/null; stat -c %i untouched >/tmp/inode' --dir r
    echo host | tee r/{host,both,new} input
    rm -r r/old
    local look='cat edited host both new input .sbx-conflict-1/both main.py; ls | xargs'
    local seen=(step host host host host step 'print("mine")' "both edited host input main.py new out untouched")
    step "stat -c %i untouched | cmp - /tmp/inode; $look" --dir r --input input
    expect_lines "${seen[@]}"
    expect '.session.variables == "kept" and .artifacts == [] and (.warnings | length) == 2'
    python_step 'print(1)' --dir r
    expect '.stdout == "1\n" and .warnings == null'
    in_store "$look"
    expect_lines "${seen[@]}"
}

@test "files that cannot be stored stay in the sandbox, and are stored once they fit" {
    use_policy <<<'sessions: {max_bytes: 1Mi}'
    echo given >note
    step true --input note
    step 'echo kept >small; rm note; head -c 2M /dev/zero >large'
    expect '.reason == "session_size" and (.session | (.saved | not) and .steps == 1) and
        (.message | contains("the live sandbox still has the files"))'
    in_store 'ls | xargs'
    expect_lines "note out"
    step 'rm large' --input note
    expect '.session | .saved and .steps == 2 and .variables == "kept"'
    in_store 'cat small note'
    expect_lines kept given
}

@test "damage is found before a new sandbox is filled" {
    step 'echo go""od >state'
    suspend
    sed -i s/good/evil/ "$SBX_STATE_DIR"/sessions/*.stored
    step 'cat state'
    expect_refused damaged
    [[ -z $(holder pid) ]]
}

approved_step() {
    seal --session work --live --effect irreversible --sign ci.pem -- bash -c "$1"
    sbx-approve --yes --key alice.pem <"$contract" >approved.json
    capture sbx-run approved.json
}

@test "a session has the highest risk of its live steps, and approved ones never mix with others" {
    make_keys
    use_policy <<<"$(trust_yaml)
sessions: {max_bytes: 1Mi}
risk: {critical: {tier: local}, medium: {tier: local}}"
    step true --sign ci.pem --risk medium
    step true --sign ci.pem
    expect '.session.risk == "medium"'
    approved_step true
    expect_refused "steps that nobody approved"
    sbx-reap --quiet --session work

    step 'head -c 2M /dev/zero >large' --sign ci.pem # it counts although it is not stored
    expect '.session.saved | not'
    approved_step true
    expect_refused "steps that nobody approved"
    sbx-reap --quiet --session work

    capture sbx-run approved.json
    expect '.status == "succeeded" and .session.risk == "critical"'
    approved_step true
    expect '.status == "succeeded" and .session.steps == 2'
    step true --sign ci.pem
    expect_refused "takes no step without one"
    suspend
    execute --session work --sign ci.pem -- true
    expect_refused "takes no step without one"
    execute --from-session work --sign ci.pem -- true
    expect '.status == "succeeded"'
}
