#!/usr/bin/env bats
# sbx-mcp with the two official clients from npm.
# bats file_tags=ordinary

load helpers
load mcp

# Each test's HOME lacks npm's settings.
setup_file() {
    "$SBX_TOP/tests/testbed/fetch.sh" mcp >"$BATS_FILE_TMPDIR/fetched" 2>"$BATS_FILE_TMPDIR/log" || true
}

teardown() { mcp_teardown; }

use_client() {
    [[ -s $BATS_FILE_TMPDIR/fetched ]] || unavailable "npm: $(tail -n 1 "$BATS_FILE_TMPDIR/log")"
    ln -s "$(<"$BATS_FILE_TMPDIR/fetched")/node_modules" .
    cp "$SBX_TOP/tests/mcp_client.mjs" .
    timeout 120 node mcp_client.mjs "$1" --no-preload
    eventually has_no_session
}

@test "@modelcontextprotocol/sdk uses each tool, with progress and cancellation" {
    use_client sdk
}

@test "so does @modelcontextprotocol/client, which opens with initialize by default" {
    use_client client
}

@test "so does @modelcontextprotocol/client in the stateless revision" {
    use_client stateless
}
