#!/usr/bin/env bats
# Credentials from their source to their revocation, and what the runner makes of the proxy.

load conformance/helpers
load mirror

setup_file() { start_mirror; }
teardown_file() { stop_mirror && common_teardown_file; }

# use_credential FIELDS [YAML]: the capability "api" has it, as $KEY. Its value is $secret.
use_credential() {
    secret=s3-$RANDOM$RANDOM-$RANDOM$RANDOM
    use_mirror_policy <<YAML
capabilities: {api: {hosts: ["$HOST"], paths: ["/v1/*"], credential: key, $REACH}}
credentials: {key: {$1}}
${2:-}
YAML
}

# script NAME < CODE: beside the policy.
script() {
    { echo '#!/bin/bash' && echo "cd '$PWD'" && cat; } >"$BATS_TEST_TMPDIR/$1"
    chmod +x "$BATS_TEST_TMPDIR/$1"
}

# use_issuer [FIELDS]: the commands leave what they were told in ./issued and ./revoked.
use_issuer() {
    use_credential "issue: [./issue, '\$(a b)'], revoke: [./revoke], ${1:-}"
    script issue <<SH
{ echo "\$1" && env | grep ^SBX_ && cat "\$SBX_STATE_DIR"/runs/*; } >issued
echo $secret; echo $secret >&2
SH
    script revoke <<<'{ env | grep ^SBX_ && cat; } >revoked'
    rm -f issued revoked
}

expect_no_trace() {
    [[ $output$stderr != *"$secret"* ]]
    run ! grep -rF "$secret" "$SBX_STATE_DIR" "$BATS_TEST_TMPDIR/contract.json"
}

expect_credential_error() {
    expect_status 4
    expect --arg text "$1" '.status == "error" and .reason == "credential" and
        .started_at == null and (.message | contains($text))'
}

@test "the server gets the value and the program a placeholder; each request is on record" {
    use_credential 'from_file: key.txt'
    printf '\xef\xbb\xbf%s\r\n' "$secret" >"$BATS_TEST_TMPDIR/key.txt" # as Notepad saves it
    execute --capability api -- sh -c "env; cat /proc/*/environ | tr -d '\\0'
        curl -s -H \"Authorization: Bearer \$KEY\" '$ORIGIN/v1/a?private'
        curl -s $ORIGIN/other; curl -s $ORIGIN/other; getent hosts other.test || echo no DNS"
    server_saw "/v1/a?private Bearer $secret"
    expect '(.stdout | contains("KEY=sbx-placeholder-") and contains("holds a credential") and
            endswith("no DNS\n")) and .enforcement.network == "namespace+proxy" and
        [.egress[] | [.path, .decision, .status]] ==
            [["/v1/a", "deny", 403], ["/other", "deny", 403], ["/other", "deny", 403], [null, "deny", null]] and
        [.denials[].limit] == ["egress", "egress", "egress"]'
    expect --slurpfile log "$SBX_STATE_DIR/audit.jsonl" '.egress == [$log[].request | values]'
    expect_no_trace
    run ! grep 'a?private' "$SBX_STATE_DIR/audit.jsonl"
}

@test "a credential's file in UTF-16 is refused, with or without a byte order mark" {
    use_credential 'from_file: key.txt'
    seal --capability api -- true
    for encoding in UTF-16 UTF-16LE UTF-16BE; do
        echo "$secret" | iconv -t $encoding >"$BATS_TEST_TMPDIR/key.txt"
        capture sbx-run "$contract"
        expect_credential_error "from_file: it is not UTF-8 text; save it as UTF-8"
    done
}

@test "a credential that is missing or malformed leaves the contract unused" {
    use_credential 'from_env: SOURCE'
    seal --capability api -- true
    capture sbx-run "$contract"
    expect_credential_error "SOURCE is not set"
    SOURCE='' capture sbx-run "$contract"
    expect_credential_error "must have 1 to"
    SOURCE=$'a\r\nHost: b' capture sbx-run "$contract"
    expect_credential_error "one line"
    SOURCE=$secret capture sbx-run "$contract"
    expect '.status == "succeeded"'
}

@test "a value too short to mask is refused and named, whatever its source and delivery" {
    local source value
    export SOURCE
    for value in test 1234567 'Bearer test' '    test    ' 12345678; do
        SOURCE=$value
        echo "$value" >"$BATS_TEST_TMPDIR/key.txt"
        for source in 'from_env: SOURCE' 'from_file: key.txt' 'issue: [printenv, SOURCE]' \
            'from_env: SOURCE, delivery: env'; do
            use_credential "$source"
            execute --capability api -- echo latest results
            if [[ $value == 12345678 ]]; then
                expect_lines "latest results"
            else
                expect_credential_error "credentials.key: the value is too short"
            fi
        done
    done
}

@test "the commands are told whose token it is, after the lease is on record" {
    use_issuer 'ttl: 5m'
    execute --capability api --tenant t --subject 'a b' --id run-1 -- \
        sh -c "curl -s -H \"Authorization: \$KEY\" $ORIGIN/v1/"
    expect '.status == "succeeded" and .cleanup == "complete"'
    server_saw "$secret"
    expect_no_trace
    local line lease
    lease=$(jq -rR 'fromjson? | .lease | values | "SBX_LEASE_ID=\(.lease_id)",
        "SBX_EXPIRES_AT=\(.expires_at)"' issued)
    for line in "${lease%$'\n'*}" "${lease#*$'\n'}" SBX_TENANT_ID=t 'SBX_SUBJECT=a b' \
        SBX_EXECUTION_ID=run-1 SBX_CREDENTIAL=key; do
        grep -qxF "$line" issued
        grep -qxF "$line" revoked
    done
    [[ $(head -n 1 issued) == "\$(a b)" && $(tail -n 1 revoked) == "$secret" ]]
    [[ $(jq -r .event "$SBX_STATE_DIR/audit.jsonl" | xargs) == "start issue egress revoke end cleanup" ]]
}

@test "a token is revoked however the run ends" {
    use_issuer
    execute --capability api -- false
    rm revoked
    execute --capability api -- no-such-program
    rm revoked
    execute --capability api --timeout 2s -- sleep 30
    expect_killed wall_clock
    rm revoked

    seal --capability api -- sh -c 'echo up; sleep 30'
    start_runner --raw
    eventually has_text stdout up
    kill -INT "$pid"
    finish
    [[ $status == 130 && -e revoked ]]
}

@test "an issue command is bounded, and what it may have issued is revoked" {
    local row
    for row in 'exit 3|exited with code 3' 'yes|wrote more than' 'true|must have 1 to'; do
        use_issuer
        script issue <<<"echo $secret >&2; ${row%|*}"
        execute --capability api -- true
        expect_credential_error "${row#*|}"
        expect_no_trace
        rm revoked
    done
    use_credential 'issue: [./issue], timeout: 200ms'
    script issue <<<"(exec -a $mark sleep 30) & wait"
    execute --capability api -- true
    expect_credential_error "did not finish in time"
    eventually no_process_is_left
}

@test "what the runner could not revoke stays on record, and can be revoked from there" {
    use_issuer
    script revoke <<<'exit 1'
    execute --capability api -- true
    expect '.status == "succeeded" and .cleanup == "pending"'
    expect_stderr "revoke: exited with code 1"
    jq '.lease | values' "$SBX_STATE_DIR"/runs/* >lease.json
    run -4 "$SBX_BUILD/unit/revoke_lease" <lease.json

    script revoke <<<"echo \$SBX_LEASE_ID >revoked"
    "$SBX_BUILD/unit/revoke_lease" <lease.json
    grep -qx "SBX_LEASE_ID=$(<revoked)" issued
}

@test "a delivered value is masked in output, across reads, at the limit and in --raw" {
    use_credential 'from_env: SOURCE, delivery: env'
    export SOURCE=$secret
    cat >main.sh <<SH
printf %s "\${KEY:0:9}"; sleep 0.3; echo "\${KEY:9}"; echo "\$KEY" | base64 >&2
curl -so /dev/null -H "Authorization: \$KEY" "$ORIGIN/v1/\$KEY"
SH
    execute --capability api --waive network main.sh
    expect --arg mask "${secret//?/*}" '.stdout == $mask + "\n" and (.stderr | startswith("***"))
        and .egress[0].path == "/v1/" + $mask'
    server_saw " $secret"
    expect_no_trace
    execute --capability api --max-output 12 -- sh -c "echo \$KEY"
    expect '.stdout == "************"'
    seal --capability api --waive network main.sh
    run -0 --separate-stderr sbx-run --raw "$contract"
    expect_output "${secret//?/*}"
}

@test "a prompt is not held back, though a secret may start as it ends" {
    use_credential 'from_env: SOURCE, delivery: env' 'data_loss: {output: redact}'
    export SOURCE=$secret
    seal --capability api -- bash -c "printf 'say s'; read -r; echo \${KEY:1}"
    mkfifo input
    exec 4<>input
    start_runner --raw <input
    eventually has_text stdout 'say s'
    echo >&4
    finish
    local rest=${secret:1}
    [[ $(<stdout) == "say s${rest//?/*}" ]]
}

@test "what waits in --raw says nothing of a value that the program lacks" {
    use_credential 'from_env: SOURCE'
    export SOURCE=$secret
    seal --capability api -- bash -c "printf ${secret:0:9}; read -r; echo ${secret:9}"
    mkfifo input
    exec 4<>input
    start_runner --raw <input
    eventually has_text stdout "${secret:0:9}"
    echo >&4
    finish
    [[ $(<stdout) == "${secret:0:9}**"* ]]
}

@test "sensitive output is reported, masked or blocked, as the policy chooses" {
    local patterns='patterns: {ticket: "TKT-[0-9]{6}"}'
    local program=(-- sh -c "echo a; printf 'b TKT-123'; sleep 0.05; echo 456 c; echo d")
    use_policy <<<"data_loss: {output: report, $patterns}"
    execute "${program[@]}"
    expect '.stdout == "a\nb TKT-123456 c\nd\n" and .data_loss ==
        [{stream: "stdout", first_kind: "ticket", count: 1, action: "report"}]'
    use_policy <<<"data_loss: {output: redact, $patterns}"
    execute "${program[@]}"
    expect_lines a 'b ********** c' d
    use_policy <<<"data_loss: {output: block, $patterns}"
    execute "${program[@]}"
    expect_killed data_loss
    expect '.stdout == "a\nb " and .truncated'
    execute -- echo TKT-12345
    expect_lines TKT-12345
    expect '.data_loss == null'
}

proxy_of() { pgrep -P "$1" -x sbx-egress; }

@test "only a capability starts a proxy, and it and the run end together" {
    use_issuer
    seal -- sh -c 'echo up; sleep 30'
    start_runner --raw
    eventually has_text stdout up
    run ! proxy_of "$pid"
    stop "$pid"

    seal_shell --capability api <<<"exec -a \$MARK sleep 30"
    start_runner
    eventually programs_are 1
    kill -KILL "$(proxy_of "$pid")"
    finish
    read_results stdout
    expect '.status == "lost" and (.message | contains("sbx-egress died"))'
    rm revoked

    seal_shell --capability api <<<"exec -a \$MARK sleep 30"
    start_runner
    eventually programs_are 1
    local proxy
    proxy=$(proxy_of "$pid")
    stop "$pid"
    eventually eval "! ps -o stat= -p $proxy | grep -qv Z"
}

@test "a flood of requests is counted, and hides none of the other kind" {
    use_credential 'from_env: HOST'
    execute --capability api --timeout 2m -- sh -c "curl -so /dev/null 'http://other.test/[1-1100]' >/dev/null
        curl -s $ORIGIN/v1/"
    expect '(.egress | length == 1001 and .[-1].decision == "allow") and .egress_omitted == 100 and
        (.denials | length <= 20)'
}

@test "a program's own server is reached directly" {
    use_credential 'from_env: HOST'
    execute --capability api -- sh -c 'python3 -m http.server -b 127.0.0.1 8000 >/dev/null 2>&1 &
        curl -sf --retry 9 --retry-connrefused --retry-delay 1 -o /dev/null http://127.0.0.1:8000/'
    expect '.status == "succeeded" and .egress == []'
}

@test "a credential that a program was given does not stay in its session" {
    use_credential 'from_env: SOURCE, delivery: env'
    export SOURCE=$secret
    execute --session work --capability api -- sh -c 'echo "key=$KEY" >settings'
    expect '.session.saved and .denials[0].limit == "session"'
    execute --session work -- cat settings
    expect_lines "key=${secret//?/*}"
    expect_no_trace
}
