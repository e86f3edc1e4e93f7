#!/usr/bin/env bats
# Signatures, approvals and sbx-approve. Here the policy lets a critical contract run locally.
# shellcheck disable=SC2016 # jq's variables

load documents
load gate
load expiry

setup_file() { make_keys; }

setup() {
    conformance_setup
    use_gate "$(trust_yaml)
risk: {critical: {tier: local}}"
}

expect_ran() {
    expect_status 0
    expect '.status == "succeeded"'
}

# reseal FILTER < CONTRACT: changed, under a digest that fits it.
reseal() { jq -c "$1" | seals reseal; }

# sign_as NAME FILE: the contract, with that signature alone.
sign_as() {
    jq -j '"sbx-signature-v1\n\(.digest)\n"' "$2" >message
    jq --arg key "$(openssl pkey -in "$1.pem" -pubout -outform der | tail -c 32 | base64)" \
        --arg signature "$(openssl pkeyutl -sign -inkey "$1.pem" -rawin -in message | base64 -w0)" \
        '.signatures = [{$key, $signature}]' "$2"
}

# approve_briefly: asked.json and approved.json, which expire within $life seconds. That is longer
# if the host was too slow to approve in time.
approve_briefly() {
    for life in 3 15; do
        ask_critical
        expire_in "$life" <asked.json >soon.json
        sign_as ci soon.json >asked.json
        approve_as alice || true
        jq -e '.reason == "expired"' approved.json || break
    done
    jq -e '.approvals | length == 1' approved.json
}

# at_terminal EARLY [ANSWER]...: alice is asked about asked.json, which arrives on the pipe.
at_terminal() {
    capture timeout 60 /usr/bin/python3 "$SBX_TOP/tests/testbed/at_terminal.py" screen "$@" -- \
        sbx-approve --key alice.pem <asked.json
}

@test "with issuers, only what one of them signed runs" {
    execute -- true
    expect_refusal signature --sign
    execute --sign stranger.pem -- true
    expect_refusal signature "no key of the policy's trust.issuers"

    seal --sign ci.pem -- true
    capture sbx-run < <(reseal '.pids = 63' <"$contract")
    expect_refusal signature "signatures[0]" "does not fit"
    for entry in null '{}' '(.signatures[0] | .key = "AAAA")' '(.signatures[0] | .more = 1)'; do
        capture sbx-run < <(jq ".signatures += [$entry]" "$contract")
        expect_refusal signature "signatures[1]"
    done
    starts_are 0
    capture sbx-run < <(jq -S . "$contract")
    expect_ran
}

@test "without issuers a signature gives nothing, says so, and must still fit" {
    use_policy <<<'risk: {critical: {tier: local}}'
    seal --sign ci.pem -- true
    capture sbx-run < <(reseal '.pids = 63' <"$contract")
    expect_refusal signature
    capture sbx-run "$contract"
    expect_ran
    expect_stderr "no trust.issuers"
    ask_critical && approve_as alice
    capture sbx-run approved.json
    expect_refusal approval "no trust.approvers"
}

@test "openssl verifies both signatures from the start record, as the manual says" {
    ask_critical && approve_as alice && sbx-run approved.json
    sbx-audit | jq 'select(.event == "start")' >start.json
    verifies() {
        jq -j "$3" start.json >message
        jq -r "$2.signature" start.json | base64 -d >signature
        openssl pkeyutl -verify -pubin -inkey "$1.pub" -rawin -in message -sigfile signature
    }
    verifies ci .issuer '"sbx-signature-v1\n\(.contract_digest)\n"'
    verifies alice .approval \
        '"sbx-approval-v1\n\(.contract_digest)\n\(.approval.for)\n\(.approval.approved_at)\n"'
}

@test "a key that is not a private Ed25519 key is named" {
    openssl genpkey -algorithm x25519 -out other.pem
    openssl pkey -in ci.pem -aes128 -passout pass:word -out locked.pem
    for key in other.pem locked.pem ci.pub missing.pem /dev/null; do
        capture sbx-contract --sign "$key" -- true
        expect_refusal bad_input "$key"
        capture sbx-approve --key "$key" </dev/null
        expect_usage_error "$key"
    done
}

@test "libcrypto is loaded only for a signature" {
    loads() { LD_DEBUG=files "$@" 2>&1 >/dev/null | grep -c libcrypto || true; }
    use_policy <<<'{}'
    [[ $(loads sbx-contract -- true) == 0 && $(loads sbx-contract --sign ci.pem -- true) != 0 ]]
    [[ $(sbx-contract -- true | loads sbx-run) == 0 ]]
    [[ $(sbx-contract --sign ci.pem -- true | loads sbx-run) != 0 ]]
}

@test "a critical contract runs only with its own approval, here, and once" {
    ask_critical && approve_as alice && mv approved.json other.json
    ask_critical
    capture sbx-run asked.json
    expect_refusal approval "never runs without"
    capture sbx-run < <(jq --slurpfile other other.json '.approvals = $other[0].approvals' asked.json)
    expect_refusal approval "does not fit"
    approve_as stranger
    capture sbx-run approved.json
    expect_refusal approval trust.approvers

    approve_as alice
    capture sbx-run --state-dir elsewhere approved.json
    expect_refusal approval "--for $(jq -r .id elsewhere/state.json)"
    capture sbx-run --state-dir elsewhere < <(
        jq --slurpfile state elsewhere/state.json '.approvals[0].for = $state[0].id' approved.json)
    expect_refusal approval "does not fit"
    capture sbx-run < <(jq '.command[1] = "more"' approved.json)
    expect_refusal digest
    capture sbx-run < <(reseal '.pids = 63' <approved.json)
    expect_refusal signature
    starts_are 0

    capture sbx-run approved.json
    expect_ran
    capture sbx-run approved.json
    expect_refusal replayed
    approve_as alice --for "$(jq -r .id elsewhere/state.json)"
    capture sbx-run --state-dir elsewhere approved.json
    expect_ran
}

@test "a critical contract does not start unless its use can be synced" {
    local bound=() # by the directory's mode, as root is not
    ((EUID != 0)) || bound=(setpriv --bounding-set '-dac_override,-dac_read_search')
    ask_critical && approve_as alice
    mkdir -m 300 "$SBX_STATE_DIR/used"
    capture "${bound[@]}" sbx-run approved.json
    expect '.reason == "state" and (.message | contains("cannot record the run"))'
    starts_are 0
    seal --sign ci.pem -- true
    capture "${bound[@]}" sbx-run "$contract"
    chmod 700 "$SBX_STATE_DIR/used"
    expect_ran
}

@test "an issuer cannot approve, and neither signature serves as the other" {
    ISSUER=both ask_critical
    capture sbx-approve --yes --key both.pem asked.json
    expect_refusal approval "cannot approve"

    # The same digest under ci's signature, which both may approve.
    mv asked.json own.json
    sign_as ci own.json >asked.json
    approve_as both
    with_own() { jq --slurpfile own own.json "\$own[0].signatures as \$own | $1" approved.json; }
    capture sbx-run < <(with_own '.signatures = $own')
    expect_refusal approval "cannot approve"
    capture sbx-run < <(with_own '.approvals[0].signature = $own[0].signature')
    expect_refusal approval "does not fit"
    capture sbx-run < <(with_own '.signatures = [.approvals[0] | {key, signature}]')
    expect_refusal signature "does not fit"
    capture sbx-run approved.json
    expect_ran
}

@test "an approval ends with its contract" {
    approve_briefly
    has_expired() { jq -e '.expires_at[:19] < (now | todate[:19])' asked.json; }
    eventually has_expired
    capture sbx-run approved.json
    expect_refusal expired
    capture sbx-approve --yes --key alice.pem asked.json
    expect_refusal expired
}

@test "the gate is checked again after a wait for the tenant's turn" {
    echo 'tenants: {default: {max_concurrent: 1, capabilities: [command.execute, data.read:gate]}}' \
        >>"$SBX_POLICY"
    is_active() { [[ $(sbx-audit --active) == *"$(jq -r .execution_id "$1")"* ]]; }
    seal --sign ci.pem --capability data.read:gate -- \
        sh -c 'until test -e /data/gate/open; do sleep 0.02; done'
    start_runner
    eventually starts_are 1
    for name in alice both; do
        ask_critical && approve_as "$name" && mv approved.json "$name.json"
    done
    background sbx-run -j 2 --keep-order alice.json both.json >results
    eventually is_active alice.json
    rm alice.pub
    release open
    finish
    read_results results
    expect_all 'map(.reason) == ["approval", "exited"] and (.[0].message | contains("alice.pub"))'
}

@test "sbx-approve passes on what needs no approval, and refuses what no runner would take" {
    { sbx-contract -- true && { sbx-contract --pids 99999 -- true || true; }; } >stream
    capture sbx-approve --key alice.pem stream
    expect_status 3
    expect_output "$(<stream)"

    capture sbx-approve --yes --key alice.pem < <(sbx-contract --risk critical -- true)
    expect_refusal signature --sign
    ISSUER=stranger ask_critical
    capture sbx-approve --yes --key alice.pem asked.json
    expect_refusal signature trust.issuers
    ask_critical -c 'print(1)'
    capture sbx-approve --yes --key stranger.pem asked.json
    expect_refusal approval trust.approvers
    capture sbx-approve --yes --key alice.pem < <(jq '.files[0].content = "print(2)"' asked.json)
    expect_refusal digest "not what was sealed"
    capture sbx-approve --yes --key alice.pem --for elsewhere asked.json
    expect_usage_error --for
    capture sbx-approve --key alice.pem </dev/null
    expect_usage_error empty
    capture sbx-approve --yes --key alice.pem < <(echo '{"kind": oops}' && cat asked.json)
    expect_status 2
    expect_all 'map(.reason // .kind) == ["bad_input", "contract"]'
    [[ $(events approval) == 1 ]]
}

@test "the terminal shows the code and the authority, with nothing hidden" {
    use_policy <<YAML
$(trust_yaml)
credentials: {pay-key: {from_env: PAY_KEY, env: API_KEY, header: Authorization}}
capabilities: {"http.write:pay": {hosts: [pay.example], methods: [POST], credential: pay-key}}
YAML
    printf 'print(1)  # \e[2K\xe2\x80\xae\xe2\x80\x8b\n# Approve?\n' >main.py
    printf 'a\0b' >blob
    echo "# ghp_"aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6 >>main.py
    ask_critical --tenant acme --subject agent-7 --capability http.write:pay --waive secret \
        --memory 100Mi --env MODE=live main.py blob -- --all
    at_terminal "" maybe yes
    expect_sealed '.approvals | length == 1'
    for text in "tenant acme" agent-7 "effect irreversible" "--memory 100Mi" pay.example pay-key \
        "main.py:3: warn secret" MODE --all ci.pub "$(jq -r .id "$SBX_STATE_DIR/state.json")" \
        '1 | print(1)  # \x1b[2K\u202e\u200b' "2 | # Approve?" "NOT SHOWN     3 bytes"; do
        grep -F -- "$text" screen || { cat screen && false; }
    done
    run -1 env LC_ALL=C grep '[^ -~]' screen
    capture sbx-audit
    expect '.event == "approval" and .asked and .approval.approver == "alice"'
}

@test "code behind a comment's unusual line break gets a row of its own" {
    printf '# a\rprint(1)\r\n# b\\x0dprint(2)\n# c\xe2\x80\xa8d\xe1\xa0\x8be\n' >main.py
    ask_critical main.py
    at_terminal "" yes
    diff <(grep -F ' | ' screen) - <<'ROWS'
    1 | # a\x0d
      | print(1)\x0d
    2 | # b\x0dprint(2)
    3 | # c\u2028
      | d\u180be
ROWS
}

@test "only a yes typed at the terminal after the question approves" {
    ask_critical
    at_terminal $'yes\n' no "not on a Friday"
    expect_refusal approval "not on a Friday"
    at_terminal ""
    expect_refusal approval "no answer"
    capture setsid --wait sbx-approve --key alice.pem asked.json <<<yes
    expect_refusal approval "no terminal" --yes
    capture sbx-audit
    expect_all 'map([.event, .approver]) == [range(3) | ["refusal", "alice"]]
        and (.[0].message | contains("Friday"))'
}

@test "an approval that cannot be recorded is not given" {
    ask_critical && approve_as alice
    rm "$SBX_STATE_DIR/audit.jsonl" && mkdir "$SBX_STATE_DIR/audit.jsonl"
    capture sbx-approve --yes --key alice.pem asked.json
    expect_status 4
    expect '.kind == "result" and .reason == "state"'
}

@test "an approval expires while its contract waits in a batch, even under the default TTL" {
    approve_briefly
    capture sbx-run <(sbx-contract --sign ci.pem -- sleep "$life") approved.json
    expect_all 'map(.reason) == ["exited", "expired"]'
}

@test "an unsigned result does not bring a signed contract back from its expiry" {
    sbx-contract --sign ci.pem -- true | sbx-run >result.json
    sbx-contract -- true | expire_in 1 >soon.json
    sign_as ci soon.json >late.json
    capture sbx-run <(sleep 2 && cat result.json late.json && sbx-contract --sign ci.pem -- true)
    expect_all 'map(.reason) == ["exited", "expired", "exited"]'
}

@test "a critical pod gets the runtime class that the policy gives to high ones" {
    use_policy <<<"$(trust_yaml)
risk: {high: {runtime_class: gvisor}}"
    ask_critical && approve_as alice
    run -0 sbx-pod --dry-run approved.json
    expect '.items[-1].spec.runtimeClassName == "gvisor"'
}
