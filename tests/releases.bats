#!/usr/bin/env bats
# What users stored with a release opens whole in this build. releases/make.sh wrote each directory.
# shellcheck disable=SC2016 # jq's variables

load documents

# in_each CHECK [FILE]: in a copy of each release's directory, or of each that has that file.
in_each() {
    local file count=0
    for file in "$SBX_TOP"/tests/releases/*/"${2:-policy.yaml}"; do
        echo "release: ${file%/*}"
        cp -r "${file%/*}" "$BATS_TEST_TMPDIR/$((++count))"
        cd "$BATS_TEST_TMPDIR/$count" && chmod -R go-w .
        ln -f state/runs/* state/used # git keeps no hard links
        export SBX_POLICY=$PWD/policy.yaml SBX_STATE_DIR=$PWD/state
        "$1"
    done
}

# The keys that signed are gone.
trust_anyone() { sed -i /^trust:/d policy.yaml; }

# Whether each value of the file is in the captured document too, at the same place.
expect_all_of() {
    expect --slurpfile old "$1" '. as $new | $old[0] | '"${2:-.}"' | . as $was |
        all(paths(type != "object" and type != "array"); . as $at |
            ($new | getpath($at)) == ($was | getpath($at)))'
}

check_policy() {
    capture sbx-contract --print-policy --format json
    expect_all_of policy.json 'del(.trust)'
}

@test "a policy means what it meant" { in_each check_policy; }

check_contracts() {
    capture sbx-run contract.json approved.json # its age is checked last
    expect_all 'map(.reason) == ["expired", "expired"]'

    trust_anyone
    capture sbx-run < <(jq -c --arg soon "$(date -u -d +1hour +%FT%TZ)" \
        'del(.signatures, .demands["trust.issuers"]) | .expires_at = $soon' contract.json | seals reseal)
    expect_all_of result.json '{status, reason, exit_code, stdout, stderr, labels, code_sha256,
        execution_id, tenant_id, subject, trace_id, policy, tier}'
    expect --slurpfile old result.json '($old[0] | keys) - keys == []'
    capture sbx-run < <(sbx-contract --retry contract.json)
    expect '.stdout == "in\ndata\nenv\n"'

    capture sbx-contract --tenant tenant-17 - <request.json
    expect_all_of contract.json 'del(.signatures, .digest, .created_at, .expires_at, .policy.sha256,
        .policy.file_sha256, .demands["trust.issuers"])'
}

@test "a contract verifies, runs and can be tried again, and a request seals as it did" {
    in_each check_contracts
}

check_results() {
    capture sbx-run result.json refusal.json
    expect_status 3
    [[ $output == "$(cat result.json refusal.json)" ]]
}

@test "results pass through unchanged, and fit the schema" { in_each check_results; }

check_state() {
    sbx-audit --verify "$(<audit.head)"
    diff state/audit.jsonl <(sbx-audit)
    capture sbx-audit --active
    expect '.execution_id == "orphan" and .state == "orphaned"'
    capture sbx-reap
    expect_status 0
    expect_all 'any(.thing == "run" and .execution_id == "orphan") and
        any(.thing == "replay_marker" and .execution_id == "exec_01JEXAMPLE")'
    capture sbx-audit --id orphan --status lost
    expect '.reason == "runner_lost"'
    plain_metrics | grep -x 'sbx_executions_total{status="lost"} 1'
    sbx-audit --verify "$(<audit.head)"
}

@test "a state directory verifies, lists, is reaped and goes on" { in_each check_state; }

renew_sessions() {
    if grep -qa '^{"kind":"session","version":[12],"pack' state/sessions/*.stored; then
        sed -i 's/"expires_at":"..../"expires_at":"2199/' state/sessions/*.stored
    else
        python3 "$SBX_TOP/tests/forge_session.py" '"expires_ms":.' '"expires_ms":4' state/sessions/*.stored
    fi
}

check_session() {
    trust_anyone
    renew_sessions
    execute --tenant tenant-17 --session work -- cat link out/note.txt
    expect_lines kept kept
    expect '.session.steps == 2'
    execute --tenant tenant-17 --session work -- cat link out/note.txt # now in this build's form
    expect_lines kept kept
}

@test "a session resumes" { in_each check_session step.json; }

check_merge() {
    capture sbx-run dir_contract.json
    expect '.reason == "expired"'
    trust_anyone
    renew_sessions
    capture sbx-run < <(jq -c '{tenant_id, session, files, command: ["sh", "-c",
        "cat link updated; stat -c %a logs"]} | (.files[] | select(.path == "updated")) |=
        {path, source, content: "new\n"} | del(.files[].sha256, .files[].size)' dir_contract.json |
        sbx-contract)
    expect_lines step new 700
}

@test "a session knows what its directory held" { in_each check_merge dir_step.json; }

check_appended() {
    capture sbx-run live_contract.json
    expect '.reason == "expired"'
    trust_anyone
    renew_sessions
    execute --tenant tenant-17 --session grown -- sh -c 'cat kept replaced; ls | xargs'
    expect_lines first second "kept out replaced"
    expect '.session.steps == 3 and .session.risk == "low"'
}

@test "a session that a live step added to resumes" { in_each check_appended live_step.json; }

check_service() {
    export SBX_POLICY=$PWD/service.yaml SBX_STATE_DIR=$PWD/service
    capture sbx-contract --print-policy --tenant team --format json
    expect_all_of team_policy.json 'del(.. | .trust?)'
    sbx-audit --verify "$(<service.head)"
    sbx-audit --verify --state-dir archive
    capture sbx-audit --state-dir archive --id pruned --status succeeded
    expect '.event == "end"'
    plain_metrics | grep -x 'sbx_executions_total{status="succeeded"} 2'
    capture sbx-audit --cursor cursor --status succeeded
    expect '.execution_id == "edited"'
    for file in service/contracts/*; do mv "$file" "${file/\/1//4}"; done # its name is its expiry
    capture sbx-audit --contract edited
    expect '.command == ["sh", "-c", "echo new >file"]'
    (cd project && git apply ../service/changes/*/changes.patch)
    [[ $(<project/file) == new ]]
    capture sbx-run exec_result.json
    [[ $output == "$(<exec_result.json)" ]]
    sbx-reap --quiet
}

@test "a tenant's policy, a pruned log, a cursor, a retained contract and a patch open" {
    in_each check_service service.yaml
}
