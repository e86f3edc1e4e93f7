#!/usr/bin/env bats
# sbx-mcp as a server, in raw lines: both generations of the protocol, bad input, and its end.

load helpers
load mcp

teardown() { mcp_teardown; }

SLEEP='import time; time.sleep(25)'

@test "initialize agrees on a version that the server has, or offers its latest" {
    for version in 2024-11-05 2025-03-26 2025-06-18 2025-11-25 2026-07-28 1.0; do
        request "\"$version\"" initialize "{protocolVersion: \"$version\"}"
    done >requests
    capture sbx-mcp <requests
    expect_all 'map(.result.protocolVersion) == [.[:4][].id, "2025-11-25", "2025-11-25"]'
    expect '.result | .capabilities == {tools: {}} and .serverInfo.name == "sbx-mcp" and
        (has("resultType") | not)'
}

@test "a stateless request needs no opening, but a known version and the client's capabilities" {
    {
        { request 1 server/discover && request 2 tools/list && code 3 '6 * 7'; } | stateless
        request 4 tools/list
        request 5 tools/list | stateless | sed s/2026-07-28/2099-01-01/
        request 6 tools/list | stateless | sed s/clientCapabilities/other/
        request 7 server/discover
    } >requests
    capture sbx-mcp <requests
    answer 1 '.result | .supportedVersions == ["2026-07-28"] and .capabilities == {tools: {}} and
        ._meta["io.modelcontextprotocol/serverInfo"].name == "sbx-mcp" and .ttlMs > 0'
    answer 2 '.result | (.tools | length) == 5 and .ttlMs > 0 and .cacheScope == "private"'
    answer 3 'text == "42" and .result.resultType == "complete"'
    answer 5 '.error | .code == -32022 and .data == {supported: ["2026-07-28"], requested: "2099-01-01"}'
    for id in 4 6 7; do answer $id '.error.code == -32602'; done
}

@test "each bad message gets its error, with its id where that can be found, and the server goes on" {
    {
        echo 'hello'
        echo '{"jsonrpc":"2.0","id":1,"method":"ping"'
        echo '[{"jsonrpc":"2.0","id":1,"method":"ping"}]'
        echo '{"jsonrpc":"2.0","id":null,"method":"ping"}'
        echo '{"jsonrpc":"2.0","id":1.5,"method":"ping"}'
        printf '{"jsonrpc":"2.0","method":"ping","params":{"a":"\xff}\\""},"id":2}\n'
        echo '{"jsonrpc":"2.0","method":"ping","params":{"a":1,"a":2},"id":3}'
        echo '{"jsonrpc":"1.0","id":4,"method":"ping"}'
        echo '{"jsonrpc":"2.0","id":5,"method":"ping\u0000"}'
        echo '{"jsonrpc":"2.0","id":6,"method":"ping","params":[]}'
        request 7 ping '{a: (reduce range(40) as $_ (0; [.]))}'
        request 8 ping '{a: [range(20000)]}'
        request 9 resources/list
        call 10 no_such_tool
        call 11 run_code '"text"'
        echo '{"jsonrpc":"2.0","id":12,"result":{}}'
        echo '{"jsonrpc":"2.0","method":"notifications/unknown"}'
        cancel 99
        printf '\n \r\n{"jsonrpc":"2.0","id":13,"method":"ping"}\r\n'
        printf '{"jsonrpc":"2.0","id":14,"method":"ping"}'
    } >bad
    talk <bad
    expect_all '.[1:] | map([.id, .error.code]) == [[null, -32700], [null, -32700], [null, -32600],
        [null, -32600], [null, -32600], [2, -32700], [3, -32700], [4, -32600], [5, -32600],
        [6, -32600], [7, -32600], [8, -32600], [9, -32601], [10, -32602], [11, -32602],
        [13, null], [14, null]] and (.[0] | has("id") | not)'
}

# bats test_tags=ordinary
@test "a message far past the limit is refused by its id, without being held in memory" {
    start_server --no-preload
    peak() { awk '/^VmHWM/ { print $2 }' "/proc/$server/status"; }
    send() {
        printf '{"jsonrpc":"2.0","method":"ping","params":{"a":"'
        head -c "$2" /dev/zero | tr '\0' x
        echo "\"},\"id\":$1}"
    }
    { send 1 15M && send 2 17M; } >&7
    await 2
    before=$(peak)
    { send 3 128M && request 4 ping; } >&7
    await 4
    answer 1 '.result == {}'
    answer 3 '.error | .code == -32600 and (.message | contains("16Mi"))'
    (($(peak) - before < 64 * 1024))
}

@test "calls that arrive together are answered in order, wrong ones too, and more than the queue holds" {
    talk < <(
        code 0 'n = 0'
        code 1 'n += 1; n' | jq -c '. as $call | range(1; 21) as $id | $call | .id = $id'
        call 1 run_code | jq -c '. as $call | range(21; 3000) as $id | $call | .id = $id'
        code 3000 n
    )
    expect_all "$ANSWER"'.[1:] | map(.id) == [range(3001)] and
        (.[1:21] | all(text == "\(.id)")) and (.[21:-1] | all(failed)) and (.[-1] | text == "20")'
}

@test "while a call runs, ping and progress go on; cancelling it keeps the variables and sends nothing" {
    start_server --no-preload
    code 1 'kept = 42' >&7
    {
        code 2 "$SLEEP" | jq -c '.params._meta.progressToken = "slow"'
        code 3 'kept = "the waiting call ran"'
        code 4 kept
    } >&7
    eventually grep -q '"progressToken":"slow".*Running' ../from_server
    eventually has_started_steps 3 # the server says so once it has sent the contract
    request 5 ping >&7
    await 5
    { cancel 3 && cancel 2; } >&7
    await 4
    answer 4 'text == "42"'
    expect_all '[.[].id // empty] == ["opening", 1, 5, 4]'
    [[ $(audit_count '.event == "end" and .status == "cancelled"') == 1 ]]
}

@test "the session is deleted at the end of the input, by a signal, and when the client stops reading" {
    talk < <(code 1 'open("a", "w").write("a")')
    answer 1 'step.session.saved'
    has_no_session
    for signal in TERM HUP KILL; do
        rm -r "$SBX_STATE_DIR"
        start_server --no-preload
        code 1 "$SLEEP" >&7
        eventually has_started_steps 2
        run ! has_no_session
        kill -s $signal "$server"
        stop_server || [[ $signal == KILL ]]
        [[ $signal != KILL ]] || eventually has_no_session
        has_no_session
    done
    { echo "$OPENING" && code 1 1 && code 2 "$SLEEP"; } | timeout 20 sbx-mcp | head -n 2
    [[ ${PIPESTATUS[1]} == 0 && -z $(sbx-audit --active) ]]
    has_no_session
}

@test "if the runner is killed, the call fails, and the next one has the files and is told of its variables" {
    start_server --no-preload
    # Not the start record: a runner that dies just after that has not yet touched the sandbox.
    local command="sleep 25.$BASHPID"
    { code 1 'lost = open("note", "w").write("kept")' && code 2 "import os; os.system('$command')"; } >&7
    eventually pgrep -xf "$command"
    kill -KILL "$(pgrep -P "$server" -x sbx-run)"
    { call 3 run_command '{command: "cat note"}' && code 4 '"lost" in dir()'; } >&7
    await 4
    answer 2 'failed and (text | contains("sbx-run ended with signal 9"))'
    answer 3 'text | startswith("kept\n[session] The variables of earlier calls were lost")'
    answer 4 'text == "False"'
    stop_server
    sbx-reap --quiet
}

@test "options that would have every call refused end the server at once" {
    refused() {
        capture sbx-mcp "${@:3}" </dev/null
        expect_status "$1"
        expect_stderr "$2"
        [[ -z $output ]]
    }
    refused 3 'above the ceiling' --memory 1024Gi
    refused 3 'does not define "web"' --capability web
    refused 3 'add --pod' --risk high
    refused 3 approval --pod --risk critical
    refused 2 'go with --pod' --namespace sbx
    refused 2 --enforce --enforce network
    refused 2 'both name shell-escape' --enforce shell-escape --waive all
    refused 2 --preload --preload 'os; 1'
    refused 2 --input --input missing.csv
    refused 2 session --session ../other
    refused 2 'unknown option' --code 1
    refused 2 operand main.py
    sbx-mcp --pod --risk high --enforce all </dev/null
}
