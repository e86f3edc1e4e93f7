#!/usr/bin/env bats
# How a long-lived tool follows its policy's file. conformance/policy_change.bats has the runners.
# shellcheck disable=SC2016 # jq's variables

load warm
load gate
load mcp
# shellcheck disable=SC2034 # for use_policy
policy_base=

setup_file() { make_keys; }

teardown() {
    local name
    [[ -z ${server:-} ]] || stop_server
    for name in $(sbx-audit --sessions 2>/dev/null | jq -r .name); do
        sbx-reap --quiet --session "$name"
    done
    conformance_teardown
}

# open_pipe COMMAND...: `through` then gives it one line, and captures its answer.
open_pipe() {
    mkfifo to from
    "$@" <to >from 2>stderr 3>&- &
    pid=$!
    started+=("$pid")
    exec {to}>to {from}<from
}

through() {
    cat >&"$to"
    read -rt 20 -u "$from" output
}

# judged_by VERSION [FILE]: so is the next request.
judged_by() {
    through <<<'{"code": "pass"}'
    expect --arg version "$1" --arg sha256 "$(sha256sum "${2:-$SBX_POLICY}" | cut -d' ' -f1)" \
        '.policy.version == $version and .policy.file_sha256 == $sha256'
}

changes() { logged policy '.outcome + ":" + .policy.version' | xargs; }

@test "an edit, a rename and the swap of a ConfigMap's link each hold for the next request" {
    mkdir -p map/..1 map/..2
    echo 'version: a' >map/..1/policy.yaml
    ln -s ..1 map/..data
    ln -s ..data/policy.yaml map/policy.yaml
    export SBX_POLICY=map/policy.yaml
    open_pipe sbx-contract
    judged_by a
    echo 'version: b' >map/policy.yaml
    judged_by b
    echo 'version: c' >map/..2/policy.yaml
    ln -s ..2 map/..new && mv -T map/..new map/..data
    judged_by c
    echo 'version: d' >new.yaml && touch -r map/policy.yaml new.yaml && mv new.yaml map/policy.yaml
    judged_by d
    [[ $(changes) == "loaded:b loaded:c loaded:d" ]]
}

@test "half of a file is never in force, and a bad or missing one leaves the last good one" {
    use_policy <<<$'version: good\ntenants: {default: }'
    cp "$SBX_POLICY" good.yaml
    open_pipe sbx-contract
    judged_by good

    exec {writer}>"$SBX_POLICY"
    echo 'version: half' >&"$writer"
    judged_by good good.yaml # after longer than a closed file has to stay the same
    echo 'tenants: {default: {suspend: true}}' >&"$writer"
    exec {writer}>&-
    sleep 0.55
    judged_by good good.yaml
    has_text stderr 'line 2: tenants.default.suspend: .* of version good, stays in force'
    rm "$SBX_POLICY"
    judged_by good good.yaml
    judged_by good good.yaml
    use_policy <<<'version: mended'
    judged_by mended

    [[ $(changes) == "failed:good failed:good loaded:mended" ]]
    capture sbx-audit --alerts
    expect_all 'map(.alert) == ["policy_failed", "policy_failed"] and
        (.[1].message | contains("No such file"))'
}

@test "a tool that began with no policy takes up the first one" {
    open_pipe sbx-lint
    through <<<'{"code": "import pickle"}'
    expect '.lint.findings == []'
    mkdir -p ~/.config/sbx
    echo 'lint: {forbidden_modules: [pickle]}' >~/.config/sbx/policy.yaml
    through <<<'{"code": "import pickle"}'
    expect '.lint.findings[0].rule == "policy.forbidden-module"'
}

@test "a live sandbox that began with no policy obeys the first one" {
    execute --session s --live -- true
    sbx-attach --session s -- true
    mkdir -p ~/.config/sbx
    echo 'attach: deny' >~/.config/sbx/policy.yaml
    run ! sbx-attach --session s -- true
    [[ $output == *'attach: deny'* ]]
}

@test "sbx-approve follows its policy, and it and a runner follow a key that is rotated" {
    use_policy <<<"risk: {critical: {tier: local}}
$(trust_yaml)"
    ask_critical
    open_pipe sbx-approve --yes --key stranger.pem
    open_stream
    through <asked.json
    expect '.reason == "approval"'
    cp stranger.pub alice.pub
    through <asked.json
    echo "$output" >&"$stream"
    result_of "$(jq -r .execution_id asked.json)"
    expect_lines dropped

    cp stranger.pub ci.pub
    ask old --sign ci.pem <<<pass
    expect '.reason == "signature"'
    echo 'tenants: {default: {suspended: true}}' >>"$SBX_POLICY"
    through <asked.json
    expect '.message | contains("suspended")'
}

@test "sbx-mcp seals each call under the policy then in force, and keeps the variables" {
    use_policy <<<'tenants: {default: }'
    start_server --no-preload
    code 1 'import pickle; x = 7' >&7
    await 1
    answer 1 'failed | not'
    use_policy <<<'tenants: {default: {lint: {forbidden_modules: [pickle], waivable: []}}}'
    { code 2 'import pickle' && code 3 x; } >&7
    await 3
    answer 2 'failed and (text | contains("pickle"))'
    answer 3 'text | contains("7")'
    use_policy <<<'tenants: {default: {suspended: true}}'
    code 4 x >&7
    await 4
    answer 4 'failed and (text | contains("suspended"))'
}

@test "no warm or live sandbox serves with what the new policy has taken away" {
    mkdir -m 755 old new
    touch old/before new/after
    use_policy <<<"{capabilities: {data.read:d: {mount: $PWD/old}},
        runtimes: {python: {env: {EDITION: before}}}}"
    local code='import os; print(*os.listdir("/data/d"), os.environ["EDITION"])'
    open_stream --preload json
    ask_until_forked --capability data.read:d <<<"$code"
    expect_lines "before before"
    ask live-1 --session s --live --capability data.read:d <<<"$code"
    expect_lines "before before"
    sbx-attach --session s -- true

    sed -i 's/old}/new}/; s/before/after/; s/^{/{tenants: {default: {attach: deny,\
        capabilities: [python.execute, data.read:d]}},/' "$SBX_POLICY"
    capture sbx-attach --session s -- true
    expect_stderr "attach: deny"
    ask next --capability data.read:d <<<"$code"
    expect_lines "after after"
    ask_until_forked --capability data.read:d <<<"$code"
    expect_lines "after after"
    ask live-2 --session s --live --capability data.read:d <<<"$code"
    expect '.stdout == "after after\n" and .session.variables == "new"'
}

# bats test_tags=ordinary
@test "old policies are freed" {
    edition() { { echo "{version: v$1, tenants: {default: {sessions: {ttl: 1h}}," &&
        seq -f 't%g: ,' 3000 && echo '}}'; } >"edition-$1"; }
    resident_kib() { awk '/^RssAnon/ { print $2 }' "/proc/$runner/status"; }
    local each before
    for each in $(seq 12); do edition "$each"; done
    export SBX_POLICY=$PWD/current MALLOC_ARENA_MAX=1
    ln -s edition-1 current
    open_stream --warm 1
    sleep 0.5 # from here on each has been still for long enough
    for each in $(seq 12); do
        ln -sfn "edition-$each" current
        ask "run-$each" <<<pass
        expect ".runner_policy.version == \"v$each\""
        ((each != 4)) || before=$(resident_kib)
    done
    (($(resident_kib) < before * 3 / 2))
    close_stream
}
