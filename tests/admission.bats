#!/usr/bin/env bats
# A runner trusts only its own policy: what it admits, refuses and passes on.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

seal_sample() {
    echo data >data
    seal -c 'print(1)' --input data --label k=v "$@"
}

# forge FILTER: $contract, changed, with a digest that fits.
forge() { jq "$1" "$contract" | seals reseal; }

# refuses_forged REASON < TABLE: each row is "FILTER => TEXT".
refuses_forged() {
    local row
    while read -r row; do
        echo "row: $row"
        capture sbx-run < <(forge "${row% => *}")
        expect_refusal "$1" "${row##* => }"
    done
}

@test "a change to any field, or to any file's content, is refused" {
    seal_sample
    capture sbx-run < <(jq -c '. as $contract | (keys - ["kind", "version"])[] as $key | $contract |
        (.[$key] = "changed"), del(.[$key])' "$contract")
    expect_status 3
    expect_all 'length > 70 and all(.[]; .reason == "digest")'
    capture sbx-run < <(jq -c '(.files[0].content = "print(2)"), (.inputs[0].content = ""),
        (.files[0].executable = true), (.extra = 1), (.labels.k = "w")' "$contract")
    expect_all 'length == 5 and all(.[]; .reason == "digest")'
    starts_are 0
    capture sbx-run "$contract"
    expect_lines 1
}

@test "a new digest does not help a contract that exceeds the runner's policy" {
    use_policy <<'YAML'
capabilities:
  data.read:sales: {mount: /srv/sales}
  data.read:books: {mount: /srv/books, effect: delete}
tenants:
  default: {capabilities: [python.execute, data.read:books], ceilings: {cpu_time_ms: 5s}}
YAML
    seal_sample
    refuses_forged policy <<'ROWS'
.memory_bytes = 17179869185 => memory_bytes: 17179869185B is above the ceiling
.cpu_time_ms = null => cpu_time_ms: the contract says there is no limit
.tenant_id = "other" => does not list the tenant
.language = "shell" => does not give shell.execute
.capabilities += ["data.read:sales"] => does not give data.read:sales
.capabilities += ["data.read:books"] => risk: the contract says low
.grants["data.read:sales"] = {path: "/data/sales"} => grants:
.grants["python.execute"] = {mount: "/"} => grants:
.effect = "delete" => risk: the contract says low
.risk = "high" => tier: the contract says local
.env.LD_PRELOAD = "a.so" => env: LD_PRELOAD
.artifacts.max_count = 100000 => artifacts.max_count:
.expires_at = "2999-01-01T00:00:00Z" => expires_at:
ROWS
    starts_are 0
    capture sbx-run < <(forge '.pids = 100')
    expect_lines 1
}

@test "nor one that is malformed, or whose hashes are not its files'" {
    seal_sample
    refuses_forged bad_input <<'ROWS'
.files[0].path = "../main.py" => line 1: files[0].path
.inputs[0].path = "main.py" => given twice
.entrypoint = "/usr/bin/id" => entrypoint:
.execution_id = "../a" => execution_id:
.wall_clock_ms = 0 => wall_clock_ms:
del(.memory_bytes) => memory_bytes: this field is required
.expires_at = "never" => expires_at: expected a time
.runtime = "/usr/bin/id" => runtime: unknown field
.version = 2 => only version 1
ROWS
    refuses_forged digest <<'ROWS'
.files[0].size = 9 => the content of main.py
.code_sha256 = "0" * 64 => code_sha256:
ROWS
    capture sbx-run < <(request)
    expect_refusal bad_input "through sbx-contract first"
    starts_are 0
}

@test "a contract sealed under a wider policy runs only if it fits the runner's" {
    echo 'risk: {low: {ceilings: {pids: 64}}}' >strict.yaml
    seal_sample --pids 65
    capture sbx-run --policy strict.yaml "$contract"
    expect_refusal policy "pids: 65"
    expect --slurpfile sealed "$contract" '.labels == {k: "v"} and
        [.execution_id, .contract_digest] == ($sealed[0] | [.execution_id, .digest])'
    seal_sample --pids 64
    capture sbx-run --policy strict.yaml "$contract"
    expect_lines 1
}

@test "an expired contract is refused, and --retry renews it" {
    seal_sample --ttl 1ms
    sleep 0.01
    capture sbx-run "$contract"
    expect_refusal expired --retry
    execute --retry "$contract"
    expect_lines 1
}

@test "a digest runs once in a state directory, however it is written" {
    seal_sample
    capture sbx-run "$contract" <(jq -S '.approvals = []' "$contract")
    expect_status 3
    expect_all 'map(.reason) == ["exited", "replayed"]'
    capture sbx-run "$contract"
    expect_refusal replayed --retry
    capture sbx-run --state-dir other "$contract"
    expect_lines 1
}

@test "an id can be used again, since use goes by digest" {
    execute --id same -- echo 1
    expect_lines 1
    execute --id same -- echo 2
    expect_lines 2
}

@test "of two runners that race for the same contracts, exactly one runs each" {
    jq -cn 'range(40) | {command: ["true"]}' | seal
    background sbx-run -j 2 "$contract" >first 2>/dev/null
    sbx-run -j 2 "$contract" >second 2>/dev/null || true
    finish
    capture cat first second
    expect_all 'group_by(.contract_digest) | length == 40 and
        all(.[]; map(.reason) | sort == ["exited", "replayed"])'
    starts_are 40
}

@test "a contract for a pod is refused, or with --forward passed on unused" {
    seal_sample --effect delete
    capture sbx-run "$contract"
    expect_refusal tier --forward
    capture sbx-run --forward "$contract" <(sbx-contract -- echo here)
    expect_status 0
    [[ ${lines[0]} == "$(<"$contract")" ]]
    expect_all 'length == 2 and .[1].stdout == "here\n"'
    [[ $(find "$SBX_STATE_DIR/used" -type f | wc -l) == 1 ]]
    capture sbx-run --forward < <(jq '.pids = 65' "$contract")
    expect_refusal digest
}

@test "a runner passes results on unchanged, new fields and reasons too, and counts their codes" {
    local code filter
    execute -- true
    local result=$output
    while read -r code filter; do
        jq -c "$filter" <<<"$result" >result.json
        run sbx-run result.json
        expect_status "$code"
        expect_output "$(<result.json)"
    done <<'ROWS'
0 .later = {ratio: 0.5}
1 .status = "killed" | .reason = "a_later_limit"
2 .status = "rejected" | .reason = "bad_input"
3 .status = "rejected" | .reason = "a_later_refusal"
4 .status = "error" | .reason = "image_pull"
4 .status = "lost" | .reason = "runner_lost"
ROWS
    capture sbx-run <<<'{"kind": "result"}'
    expect_refusal bad_input "status: this field is required"
}

@test "sbx-contract passes on rejected results, and no other" {
    offer 'pids: 5000'
    local refusal=$output
    capture sbx-contract <<<"$refusal"
    expect_status 3
    expect_output "$refusal"
    capture sbx-contract < <(jq '.status = "succeeded"' <<<"$refusal")
    expect_refusal bad_input 'kind: expected request, but found "result"'
}

@test "the exit code is the highest over all documents, in any order" {
    use_policy <<<'runtimes: {absent: {command: [/nonexistent/interpreter]}}'
    local code requests=('{"command": ["true"]}' '{"command": ["false"]}' junk
        '{"code": "", "pids": 5000}' '{"code": "", "language": "absent"}')
    for code in 0 1 2 3 4; do
        execute < <(printf '%s\n' "${requests[@]:0:code+1}")
        expect_status "$code"
        execute < <(printf '%s\n' "${requests[@]:0:code+1}" | tac)
        expect_status "$code"
        expect_all "length == $code + 1"
    done
}

@test "output that cannot be written is exit 4" {
    seal -- true
    capture sh -c 'sbx-contract -- true >/dev/full'
    expect_status 4
    expect_stderr "No space left"
    capture sh -c 'sbx-run "$1" >/dev/full' - "$contract"
    expect_status 4
}
