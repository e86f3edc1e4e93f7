#!/usr/bin/env bats
# --allow-host and --secret of sbx-exec, with real clients.
# shellcheck disable=SC2016 # the sandbox's shell expands these

load egress

setup_file() {
    start_web
    export LOCAL=localhost:$TLS_PORT SSL_CERT_FILE=$WEB/ca.pem
    unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
}

inside() {
    : >"$WEB/seen"
    run --separate-stderr sbx-exec --env "LOCAL=$LOCAL" --env "SITE=$SITE" "$@"
    printf 'status: %s\nstdout: %s\nstderr: %s\n' "$status" "$output" "$stderr"
}

policy() {
    echo "$1" >policy.yaml
    export SBX_POLICY=$PWD/policy.yaml
}

# says LINE...: all that sbx-exec has put on stderr.
says() {
    diff <(grep '^sbx-exec: ' <<<"$stderr") <((($#)) && printf 'sbx-exec: %s\n' "$@")
}

@test "a host is taken as people type it, and gets every method on the local tier" {
    local host
    for host in "$LOCAL" "https://LocalHost:$TLS_PORT/v1?a=b,c" "127.0.0.1:$TLS_PORT" "a.test, $LOCAL"; do
        inside --allow-host "$host" --result result.json -- \
            curl -s -X DELETE "https://$LOCAL/" "https://127.0.0.1:$TLS_PORT/"
        [[ $status == 0 && $output == $'hello\nhello' ]]
        says
    done
    jq -es 'map(select(.event == "start"))[0].grants["allow-host:1"] | .websocket and (.methods | index("DELETE"))' \
        "$SBX_STATE_DIR/audit.jsonl"
}

@test "what is no host, or one that is never granted, is refused before anything runs" {
    local text why
    while IFS='|' read -r text why; do
        inside --allow-host "$text" -- echo ran
        [[ $status == 125 && -z $output && $stderr == *"--allow-host: "*"$why"* && $stderr != *hunter2* ]]
    done <<'TABLE'
169.254.169.254|metadata
http://metadata.google.internal/|metadata
169.254.1.1|link-local
fe80::1|link-local
0.0.0.0:11434|write localhost
10.0.0.0/8|range
ssh://example.test|only http
https://me:hunter2@example.test|without a user
*|expected a host
a.test:http|expected a host
,|missing
TABLE
    inside --secret UNSET_KEY@a.test -- true
    [[ $status == 125 && $stderr == *'UNSET_KEY is empty, or is not exported'* ]]
    for text in hunter2hunter2@a.test KEY=hunter2@a.test hunter2; do
        inside --secret "$text" -- true
        [[ $status == 125 && $stderr == *--secret* && $stderr != *hunter2* ]]
    done
}

@test "a granted port of the host and the program's own servers are both at localhost" {
    inside --allow-host "localhost:$PLAIN_PORT" -- python3 -c '
import http.server, sys, threading, urllib.request
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
for host in "localhost", "127.0.0.1":
    for port in sys.argv[1], own.server_port:
        print(urllib.request.urlopen(f"http://{host}:{port}/").read(5).decode())' "$PLAIN_PORT"
    [[ $output == $'hello\n<!DOC\nhello\n<!DOC' ]]
}

@test "a name may not lead to a private address, and the policy's denials and ceilings bind" {
    policy '{egress: {addresses: {"*.test": 127.0.0.1}, deny: {keep: {methods: [DELETE]}, bad: {hosts: [bad.test]}}},
        risk: {medium: {ceilings: {wall_clock_ms: 1m}}}}'
    inside --allow-host "*.test:$TLS_PORT" --allow-host "$LOCAL" -- sh -c \
        'curl -s "https://$SITE/"; curl -s -X DELETE "https://$LOCAL/"; curl -s "https://$LOCAL/"; getent hosts bad.test'
    expect_seen 'map(.method) == ["GET"]'
    [[ $stderr == *"denied $SITE, which resolves to a private"* ]]
    [[ $stderr == *"denied $LOCAL; the policy denies it (egress.deny.keep)"* ]]
    inside -- getent ahosts bad.test
    says "denied bad.test; the policy denies it (egress.deny.bad)"
    inside --allow-host "$LOCAL" --timeout 2m -- true
    [[ $status == 125 && $stderr == *'above the ceiling'* ]]
}

@test "a deny rule against localhost covers the address that --allow-host grants with it" {
    policy "{egress: {deny: {keep: {hosts: ['$LOCAL'], methods: [DELETE]}}}}"
    inside --allow-host "$LOCAL" -- sh -c 'curl -s -X DELETE "$0"; curl -s "$0"' "https://127.0.0.1:$TLS_PORT/"
    expect_seen 'map(.method) == ["GET"]'
    says "denied 127.0.0.1:$TLS_PORT; the policy denies it (egress.deny.keep)"
}

@test "a secret is put wherever clients put one, for each of its hosts, and nowhere else" {
    export APP_KEY=second-key-0123
    cat >client.sh <<'SHELL'
[ "$REAL_KEY" != "${REAL_KEY#sbx-placeholder-}" ] || exit
for header in "Authorization: Bearer" x-api-key: x-goog-api-key: api-key: PRIVATE-TOKEN:; do
    curl -s -H "$header $REAL_KEY" "https://$LOCAL/usual"
done
curl -s "https://$LOCAL/usual?a=1&key=$REAL_KEY" "http://localhost:$1/usual?access_token=$REAL_KEY"
curl -s -H "DD-API-KEY: $REAL_KEY" -H "DD-APPLICATION-KEY: $APP_KEY" "https://$LOCAL/both"
curl -s -A "$REAL_KEY" -H "Idempotency-Key: $REAL_KEY" -d "key=$REAL_KEY" "https://$LOCAL/other?title=$REAL_KEY"
curl -s -H "x-api-key: $APP_KEY" "http://localhost:$1/other"
curl -s -H "Authorization: $REAL_KEY" "https://$LOCAL/mirror?before=200000&pace=5000" | tail -c 30
SHELL
    inside --secret "REAL_KEY@$LOCAL" --secret "REAL_KEY@localhost:$PLAIN_PORT" --secret "APP_KEY@$LOCAL" \
        -- sh -c "$(<client.sh)" sh "$PLAIN_PORT"
    expect_seen 'def of($path): map(select(.target | startswith($path)) | tojson);
        (of("/usual") | length == 7 and all(contains("7c1f0b9e55d2") and (contains("placeholder") | not)))
        and (of("/both")[0] | contains(env.REAL_KEY) and contains(env.APP_KEY))
        and (of("/other") | length == 2 and all(contains("7c1f0b9e55d2") or contains(env.APP_KEY) | not))'
    [[ $output != *real/* && $stderr == *"holds a credential of this run"* ]]
    [[ $stderr == *"$LOCAL got the placeholder of REAL_KEY"* ]]
    [[ $stderr == *"localhost:$PLAIN_PORT got the placeholder of APP_KEY"* ]]
    run ! grep -r 7c1f0b9e55d2 "$SBX_STATE_DIR"
}

@test "git clones and pushes with a secret, and pip and npm install" {
    git init -q --bare -b main "$WEB/files/repo.git"
    mkdir -p package tiny-1.dist-info "$WEB/files/npm"
    echo '{"name": "tiny", "version": "1.0.0"}' >package/package.json
    tar -czf "$WEB/files/tiny.tgz" package
    jq '{name, "dist-tags": {latest: .version}, versions: {(.version):
        (. + {dist: {tarball: "https://\(env.LOCAL)/files/tiny.tgz"}})}}' package/package.json >"$WEB/files/npm/tiny"
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.dist-info/WHEEL
    touch tiny-1.dist-info/RECORD
    /usr/bin/python3 -m zipfile -c "$WEB/files/tiny-1-py3-none-any.whl" tiny-1.dist-info
    cat >client.sh <<'SHELL'
set -e
cd /tmp
url=https://git:$REAL_KEY@$LOCAL/git/repo.git
git init -q -b main first
head -c 3000000 /dev/urandom >first/large
git -C first add large
git -C first -c user.name=test -c user.email=test@a.test commit -qm large
git -C first push -q "$url" main
git clone -q "$url" second
cmp first/large second/large
/usr/bin/python3 -m pip install -q --target lib --no-index --find-links "https://$LOCAL/files/" tiny
npm install --silent --no-audit --registry "https://$LOCAL/files/npm/" tiny
ls -d lib/tiny-1.dist-info node_modules/tiny
SHELL
    inside --secret "REAL_KEY@$LOCAL" -- sh -c "$(<client.sh)" sh
    [[ $status == 0 && $output == $'lib/tiny-1.dist-info\nnode_modules/tiny' ]]
    expect_seen 'any(.headers["transfer-encoding"] == "chunked" and .size > 3000000)'
}

# The upstream proxy is the test's, and connects only to its own ports.
@test "the caller's proxy and authorities are used, but no proxy for loopback or for no_proxy" {
    policy '{egress: {addresses: {"*.test": 127.0.0.1}}, capabilities: {web: {hosts: ["'"$SITE"'"], allow_private: true, websocket: true}}}'
    local list
    for list in other.test:via ".test:direct" "a.example, api.test:direct" "*:direct" "est,api.test/8:via"; do
        HTTPS_PROXY=127.0.0.1:$PROXY_PORT NO_PROXY=${list%:*} inside --capability web --allow-host "$LOCAL" -- \
            curl -s "https://$SITE/" "https://$LOCAL/" -H 'Upgrade: websocket'
        [[ $output == $'hello\nhello' ]]
        expect_seen "map(select(.method == \"CONNECT\")) | length == ({via: 1, direct: 0} | .${list##*:})"
    done
    https_proxy=http://127.0.0.1:$PROXY_PORT inside --allow-host "10.1.2.3:$TLS_PORT" -- curl -s "https://10.1.2.3:$TLS_PORT/"
    expect_seen '.[0].target == "10.1.2.3:" + env.TLS_PORT'
    SSL_CERT_FILE='' inside --allow-host "$LOCAL" -- curl -s "https://$LOCAL/"
    [[ $output == *certificate* ]]
}

@test "each denial is printed once, with its flag, whether or not any host was granted" {
    local script='for _ in 1 2; do curl -s https://a.test/ https://B.test/x; done; true'
    inside -- sh -c "$script"
    says "denied a.test; --allow-host a.test would allow it" "denied b.test; --allow-host b.test would allow it"
    inside --allow-host "$LOCAL" -- sh -c "$script; getent hosts a.test; curl -s https://a.test:8443/; exit 1"
    says "denied a.test; --allow-host a.test would allow it" "denied b.test; --allow-host b.test would allow it" \
        "denied a.test:8443; --allow-host a.test:8443 would allow it"
    inside -- sh -c 'for i in $(seq 40); do getent ahosts "$i.a.test"; done'
    [[ $(wc -l <<<"$stderr") == 21 && $stderr == *"further denials of the network are not printed" ]]
}

@test "on a terminal, denials wait until the program has ended" {
    run script -qec "sbx-exec --allow-host $LOCAL -- sh -c 'curl -s https://a.test/ >/dev/null; sleep 0.2; echo last'" /dev/null </dev/null
    [[ $output == *last*'--allow-host a.test would allow it'* ]]
}

@test "a denial is printed while the program still runs" {
    local flags is_late=0
    for flags in --env=A=1 "--allow-host=$LOCAL"; do
        rm -f input errors
        mkfifo input
        sbx-exec "$flags" --timeout 1m -- sh -c 'curl -s https://a.test/; cat' <>input >/dev/null 2>errors 3>&- &
        eventually grep -q -- '--allow-host a.test' errors || is_late=1
        kill $!
        wait $! || true
        ((!is_late))
    done
}
