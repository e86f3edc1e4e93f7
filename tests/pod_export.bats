#!/usr/bin/env bats
# What only a pod adds to taking files out of a workspace. conformance/ has the rest.

load conformance/helpers
load cluster
load pod
load pod_hooks

@test "files leave a pod whose workspace has taken all of its memory" {
    execute_shell --memory 16Mi --start-timeout 1m <<'EOF'
yes line | head -c 6000000 >out/big.txt
exec head -c 50000000 /dev/zero >.filler
EOF
    expect_killed memory
    expect '.artifacts | map([.path, .size]) == [["out/big.txt", 6000000]]'
}

@test "a session does not resume in another image, and nothing starts there" {
    execute_shell --session work --start-timeout 1m <<<'echo kept >file'
    expect '.status == "succeeded"'
    # As if the tag had moved since.
    python3 "$SBX_TOP/tests/forge_session.py" '("exact_runtime":"[^"]*sha256:).{8}' '\g<1>00000000' \
        "$SBX_STATE_DIR"/sessions/*.stored
    execute_shell --session work --start-timeout 1m <<<'cat file'
    expect '[.status, .reason, .started_at] == ["rejected", "session", null]'
    expect '.message | test("sha256:.*sha256:")'
    expect_cluster_clean
}
