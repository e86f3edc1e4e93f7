#!/usr/bin/env bats
# The alert active_after_cancel, on real runs.

load egress

# Leaves a name looked up and two requests open, and makes another after the server's next turn.
start_talker() {
    grant null '{capabilities: {other: {hosts: ["other.test"]}}}'
    cp "$SBX_TOP/tests/testbed/web_client.py" .
    cat >talk.py <<'PY'
from web_client import *
socket.gethostbyname("other.test")
stream = send(head("GET /events"))
silent = tunnel()
silent.sendall(head("GET /silence").encode())
turns = send(head(f"GET /last/{os.environ['WAITS_ON']}"))
while b"data: 1" not in turns.readline():
    pass
ask("GET /later")
stream.read()
PY
    seal --id talker --capability web --capability other --timeout 1m --env "SITE=$SITE" \
        --env "PLAIN=$PLAIN" --env "WAITS_ON=$1" --input talk.py --input web_client.py -- python3 talk.py
    start_runner
    eventually has_text "$WEB/seen" /last/
    eventually has_text "$WEB/seen" /silence
}

alerts() { sbx-audit --alerts | jq -r 'select(.alert == "active_after_cancel").message'; }

@test "requests that a cancel cuts off raise no alert" {
    start_talker events
    sbx-reap --cancel talker
    finish
    sbx-audit --id talker | jq -es 'map(.event) | .[index("cancel"):] | index("egress")'
    [[ -z $(alerts) ]]
    sbx-audit --format otlp | jq -es '[.. | objects | select(.name == "GET")] |
        length == 3 and all(.startTimeUnixNano < .endTimeUnixNano)'
}

@test "a request that a program makes after its cancel is an alert" {
    command -v strace >/dev/null || unavailable "strace is not installed"
    start_talker turns
    kill -STOP "$pid"
    # It dies as it begins to wait for the runner, or it would kill the program 2 s later.
    run -137 strace -qqo /dev/null -e inject=/nanosleep:signal=KILL sbx-reap --cancel talker
    has_text "$SBX_STATE_DIR/audit.jsonl" '"cancel"'
    curl -sf --noproxy '*' "http://127.0.0.1:$PLAIN_PORT/next"
    eventually has_text "$WEB/seen" /later
    kill -CONT "$pid"
    finish
    [[ $(alerts) == "the run made a request to $SITE after it was cancelled at "* ]]
}
