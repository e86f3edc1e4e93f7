#!/usr/bin/env bats
# Only what the contract selects leaves a sandbox, and no file can hurt the host on its way.
# shellcheck disable=SC2016 # jq's variables

load helpers

# export_specimens JSON SET...: runs specimens.py with that as its `artifacts`, into ./results.
export_specimens() {
    jq -n --rawfile code "$BATS_TEST_DIRNAME/specimens.py" --argjson artifacts "$1" \
        '{$code, $artifacts, args: $ARGS.positional, execution_id: "e", memory_bytes: "1Gi",
          workspace_bytes: "128Mi"}' --args "${@:2}" | sbx-contract >"$contract"
    capture "$SBX_RUNNER" --artifacts-dir results --inline-artifacts "$contract"
    expect '.status == "succeeded"'
    diff <(jq -S '.stdout | fromjson' <<<"$output") \
        <(jq -S '[.artifacts[] | {(.path): (.reason // .status)}] | add' <<<"$output")
}

# The folder holds the exported files, whole and not executable, and nothing else.
expect_only_exports() {
    diff <(jq -r '.artifacts[] | select(.status == "exported") | .location' <<<"$output" | sort) \
        <(find "$PWD/results" ! -type d | sort)
    jq -r '.artifacts[] | select(.location) | "\(.sha256)  \(.location)"' <<<"$output" |
        sha256sum --check --quiet
    [[ -z $(find results "$SBX_STATE_DIR" -type f -perm /7111) ]]
    expect 'all(.artifacts[]; has("content_base64") == (.status == "exported")
        and (.location == null) == (.status == "refused"))'
}

@test "ordinary files leave, and disguised, active and secret ones are held" {
    use_policy <<<'data_loss: {patterns: {employee: "EMP-[0-9]{6}"}}'
    export_specimens '{}' ordinary disguised active secret
    expect_only_exports
    expect --arg apart "$SBX_STATE_DIR/quarantine/" \
        'all(.artifacts[] | select(.status == "quarantined"); .location | startswith($apart))'
    expect '[.denials[].field] | unique == ["artifacts.accept", "artifacts.types"]'
    expect '.artifacts[] | select(.path == "out/chart.png") | .media_type == "image/png"'
}

@test "links, special files, odd names, deep trees and sparse giants are refused and listed" {
    export_specimens '{"max_bytes": "1Mi"}' special
    expect_only_exports
    expect '[.denials[].field] | unique == ["artifacts.max_bytes", "artifacts.paths"]'
    expect '[.artifacts[].path_base64 // empty] == ["b3V0L/8udHh0"]'
}

@test "an archive is judged by what comes out of it" {
    export_specimens '{"types": ["application/*"]}' archives
    expect_only_exports
}

@test "globs select, count and size are bounded, and a time-out loses nothing" {
    echo input >input.txt
    execute_shell --input input.txt --artifact './*.txt' --timeout 1s --start-timeout 60s <<'EOF'
echo a >a.txt; echo b >b.log; echo c >out/c.txt; exec sleep 30
EOF
    expect_killed wall_clock
    expect '[.artifacts[] | [.path, .status]] == [["a.txt", "exported"]] and .denials == []'
    [[ $(<"$(jq -r '.artifacts[0].location' <<<"$output")") == a ]]

    execute <<<'{"language": "shell", "artifacts": {"max_count": 2, "max_bytes": 8},
        "code": "cd out; echo 123 >a; echo 12345 >b; echo 123 >c; : >d; exit 3"}'
    expect '[.exit_code, .artifacts[].reason] == [3, null, "max_bytes", null, "max_count"]'
    expect '[.denials[].field] == ["artifacts.max_bytes", "artifacts.max_count"]'
}
