#!/usr/bin/env bats
# Which code ran: the start record, retained contracts, and the record of --check.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

# read_records EVENT: as if they had been captured.
read_records() { output=$(jq -c "select(.event == \"$1\")" "$SBX_STATE_DIR/audit.jsonl"); }
hash_of() { sha256sum <"$1" | cut -c-64; }

@test "a start record names the entrypoint or command, the labels, and the inputs' hashes" {
    echo 'print(1)' >a.py && echo 1,2 >data.csv && echo text >in
    execute --label team=data --input data.csv --stdin in a.py -- --year 2026
    execute -- echo 'two words'
    read_records start
    expect_all --arg data "$(hash_of data.csv)" --arg in "$(hash_of in)" \
        --arg all "$(sha256sum --zero data.csv | sha256sum | cut -c-64)" '
        map({entrypoint, args, command, labels, inputs, inputs_sha256, stdin_sha256, omitted} |
            with_entries(select(.value))) == [
        {entrypoint: "a.py", args: ["--year", "2026"], labels: {team: "data"},
         inputs: [{path: "data.csv", size: 4, sha256: $data}], inputs_sha256: $all, stdin_sha256: $in},
        {command: ["echo", "two words"], labels: {}, inputs: []}]'
}

@test "its secrets are masked, by shape, by name, by the policy's patterns and credentials" {
    export OWN_KEY=plain-words-of-a-key
    use_policy <<'YAML'
capabilities: {api: {hosts: [api.invalid], credential: key}}
credentials: {key: {from_env: OWN_KEY}}
data_loss: {patterns: {employee: 'EMP-\d{6}'}}
YAML
    local token
    token=ghp_$(printf %s aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6)
    execute --label api_key=hunter2 -- true "$token" "$OWN_KEY" EMP-123456 --password 'a b' \
        --api-key=c 'DB_PASSWORD=d make' 'tool --token "e f" g' 'postgres://me:h@db/x?sig=k' \
        'Authorization: Bearer i' --max-tokens 5 --password-file j "$(printf '%1000s' '')$token"
    read_records start
    expect '.labels == {api_key: "*******"} and .command == ["true", "*" * 40, "*" * 20, "*" * 10,
        "--password", "***", "--api-key=*", "DB_PASSWORD=* make", "tool --token \"***\" g",
        "postgres://me:*@db/x?*****", "Authorization: ********", "--max-tokens", "5",
        "--password-file", "j", " " * 1000 + "*" * 24 + "…"]'
}

@test "it stays small, and counts what it leaves out" {
    execute < <(jq -cn '{command: (["true"] + [range(200) | "é\u0001" * 1000]),
        labels: ([range(256) | {"l\(.)": ("v" * 200)}] | add),
        inputs: [range(500) | {path: "in\(.)", content: "x"}]}')
    expect_status 0
    read_records start
    expect '(tojson | length < 32768) and .omitted == {command: (201 - (.command | length)),
        labels: (256 - (.labels | length)), inputs: 436} and (.command[1] | endswith("…"))'
}

@test "a retained contract is private, can be retried, and expires" {
    execute --id unkept -c 'print(1)'
    capture sbx-audit --contract unkept
    expect_usage_error retain_contracts

    use_policy <<<'retain_contracts: 1h'
    printf '\0\377' >data
    execute --id kept --input data -c 'print(open("data", "rb").read())'
    [[ $(stat -c %a "$SBX_STATE_DIR"/contracts{,/*} | xargs) == "700 600" ]]
    sbx-audit --contract kept | cmp - "$BATS_TEST_TMPDIR/contract.json"
    execute --retry < <(sbx-audit --contract kept)
    expect ".stdout == \"b'\\\\x00\\\\xff'\\n\""

    use_policy <<<'retain_contracts: 7'
    capture sbx-contract -- true
    expect_stderr "line 1: retain_contracts: 7ms is too short"

    use_policy <<<'retain_contracts: 1m'
    execute --id expired -- true
    file=$(grep -l '"execution_id":"expired"' "$SBX_STATE_DIR"/contracts/*)
    name=${file##*/}
    mv "$file" "${file%/*}/$((${name%%-*} - 60000))-${name#*-}" # its name starts with its expiry
    run -2 sbx-audit --contract expired
    capture sbx-reap
    expect_all 'map([.thing, .outcome, .reason]) == [["contract", "gone", "expired"]]'
    sed -i 's/print/input/' "$SBX_STATE_DIR"/contracts/*
    capture sbx-audit --contract kept
    expect_status 4
    expect_stderr "was changed"
}

@test "an id that was used twice gives the later contract, and one of two tenants needs --tenant" {
    use_policy <<<'{retain_contracts: 1h, tenants: {one: {}, two: {}}}'
    for run in one:a one:b two:c; do execute --tenant "${run%:*}" --id same -- echo "${run#*:}"; done
    capture sbx-audit --contract same
    expect_usage_error --tenant
    capture sbx-audit --contract same --tenant one
    expect_all 'map(.command) == [["echo", "b"]]'
    expect_stderr "an earlier one is"
}

@test "a contract that cannot be retained does not run" {
    use_policy <<<'retain_contracts: 1h'
    mkdir -m 700 "$SBX_STATE_DIR" && touch "$SBX_STATE_DIR/contracts"
    execute -- true
    expect_status 4
    expect '.started_at == null and (.message | contains("retain_contracts"))'
}

@test "--retry on a result adds nothing to the finished run's story" {
    sbx-contract --id over -- true | sbx-run >result.json
    capture sbx-contract --retry result.json
    expect_refusal bad_input "sbx-audit --contract over"
    [[ $(sbx-audit --id over | jq -r .event | xargs) == "start end cleanup" && $(events refusal) == 1 ]]
}

@test "--check logs its verdict, and the policy that it checked" {
    use_policy <<<'{version: v7, egress: {ca_file: /nonexistent}}'
    run -4 sbx-run --check
    read_records check
    expect --arg file "$(hash_of "$SBX_POLICY")" \
        '[.ok, .failed, .policy.version, .policy.file_sha256] == [false, ["policy"], "v7", $file]'
}
