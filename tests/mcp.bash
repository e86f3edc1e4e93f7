# For tests that talk to sbx-mcp in raw lines. Load it after helpers.

OPENING='{"jsonrpc":"2.0","id":"opening","method":"initialize","params":{"protocolVersion":"2025-11-25"}}'

# The jq functions for an answer's text and images, and for what its step's result said.
ANSWER='def text: .result.content[0].text; def images: [.result.content[] | select(.type == "image")];
    def failed: .result.isError; def step: .result._meta["sbx/result"];'

# request ID METHOD [PARAMS] [JQ_OPTION]...: one line. PARAMS is a jq expression.
request() {
    jq -nc --argjson id "$1" --arg method "$2" "${@:4}" \
        "{jsonrpc: \"2.0\", id: \$id, method: \$method, params: (${3:-"{}"})}"
}

# call ID TOOL [ARGUMENTS] [JQ_OPTION]...
call() { request "$1" tools/call "{name: \"$2\", arguments: (${3:-"{}"})}" "${@:4}"; }

# code ID CODE [LANGUAGE]
code() {
    call "$1" run_code '{$code, $language}' --arg code "$2" --arg language "${3:-python}"
}

cancel() { echo '{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":'"$1}}"; }

# stateless < REQUESTS: the same in the revision without `initialize`.
stateless() {
    jq -c '.params._meta += {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {}}'
}

# talk [OPTION]... < REQUESTS: a whole conversation, captured.
talk() {
    { echo "$OPENING" && cat; } >"$BATS_TEST_TMPDIR/requests"
    capture timeout 120 sbx-mcp --no-preload "$@" <"$BATS_TEST_TMPDIR/requests"
    expect_status 0
}

# answer ID [JQ_OPTION]... FILTER: exactly one captured message has that id, and the filter holds.
answer() {
    expect_all --argjson id "$1" "${@:2:$#-2}" \
        "$ANSWER map(select(.id == \$id)) | length == 1 and (.[0] | ${*: -1})" ||
        { jq -c --argjson id "$1" 'select(.id == $id)' <<<"$output" | cut -c-3000 && false; }
}

# start_server [OPTION]...: as $server. Write to it with `>&7`.
start_server() {
    mkfifo ../to_server
    sbx-mcp "$@" <../to_server >../from_server 2>../server.log 3>&- &
    server=$!
    exec 7>../to_server
    rm ../to_server
    echo "$OPENING" >&7
}

has_answered() { grep -q "^{\"jsonrpc\":\"2.0\",\"id\":$1,.*}\$" ../from_server; }

# await ID: captures all that the server has sent, once that includes this answer.
# shellcheck disable=SC2034 # for expect
await() {
    eventually has_answered "$1"
    output=$(<../from_server) stderr=$(<../server.log) status=0
}

stop_server() {
    exec 7>&-
    [[ -z ${server:-} ]] || wait "$server"
    server=
}

audit_count() { jq -s "map(select($1)) | length" "$SBX_STATE_DIR/audit.jsonl" 2>/dev/null; }
has_started_steps() { (($(audit_count '.event == "start"') >= $1)); }
has_ended_steps() { (($(audit_count '.event == "end"') >= $1)); }
has_no_session() { [[ -z $(sbx-audit --sessions) ]]; }

mcp_teardown() {
    local name
    [[ -z ${server:-} ]] || kill "$server" || true
    stop_server || true
    for name in $(sbx-audit --sessions 2>/dev/null | jq -r .name); do
        sbx-reap --quiet --session "$name"
    done
    common_teardown
}
