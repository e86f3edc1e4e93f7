# What the tests of the proxy share. Its servers are on loopback, and the policy gives the address
# of every name, so nothing is looked up but localhost.

# shellcheck source=tests/conformance/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/conformance/helpers.bash"

start_web() {
    export WEB=$BATS_FILE_TMPDIR/web WEB_PID TLS_PORT PLAIN_PORT PROXY_PORT SITE PLAIN
    export REAL_KEY=real/key+7c1f0b9e55d2
    mkdir -p "$WEB/files"
    /usr/bin/python3 -B "$SBX_TOP/tests/testbed/web.py" "$WEB" 3>&- &
    WEB_PID=$!
    eventually test -e "$WEB/ports"
    read -r TLS_PORT PLAIN_PORT PROXY_PORT <"$WEB/ports"
    SITE=api.test:$TLS_PORT PLAIN=api.test:$PLAIN_PORT
}

setup_file() { start_web; }

teardown_file() {
    kill "$WEB_PID"
    common_teardown_file
}

# grant [RULES [CHANGES]]: a policy whose capability `web` reaches the servers. Both are jq objects:
# RULES are laid over the capability, and CHANGES over the policy. A null removes a key.
grant() {
    : >"$WEB/seen"
    jq -n "def rules: {hosts: [env.SITE, env.PLAIN], allow_private: true}; {
        capabilities: {web: (rules + ${1:-null})},
        credentials: {key: {from_env: \"REAL_KEY\", env: \"API_KEY\", header: \"Authorization\"}},
        egress: {ca_file: (env.WEB + \"/ca.pem\"), addresses: {\"*.test\": \"127.0.0.1\"}}
    } * (${2:-null} // {}) | del(.. | nulls)" >"$BATS_TEST_TMPDIR/policy.json"
    export SBX_POLICY=$BATS_TEST_TMPDIR/policy.json
}

# online ARGUMENT...: executes with that capability.
online() {
    execute --capability web --timeout 2m --env "SITE=$SITE" --env "PLAIN=$PLAIN" "$@"
}

# probe [ARGUMENT]... < CODE: Python that has all of web_client.py, and must succeed.
probe() {
    cp "$SBX_TOP/tests/testbed/web_client.py" .
    { echo "from web_client import *" && cat; } >probe.py
    online "$@" --input probe.py --input web_client.py -- python3 probe.py
    expect '.status == "succeeded"'
}

# expect_egress "STATUS RULE"...: the run's requests, in order.
expect_egress() {
    expect --arg lines "$(printf '%s\n' "$@")" \
        "[.egress[] | \"\\(.status // 0) \\(.rule)\"] | join(\"\\n\") == \$lines"
}

expect_printed() { expect --arg text "$1" ".stdout | contains(\$text)"; }

# expect_seen FILTER: holds for the list of requests that reached a server whole.
expect_seen() {
    jq -es "$1" "$WEB/seen" >/dev/null || { echo "expected: $1" && cat "$WEB/seen" && false; }
}
