#!/usr/bin/env bats
# What the proxy lets out: hosts, methods, paths, deny rules, addresses, trust and budgets.

load egress

@test "host, port, method and path must all be granted, and a denial says what is missing" {
    grant '{paths: ["/v1/*"]}' '{capabilities: {writer: (rules + {methods: ["PUT"]})}}'
    probe <<'PYTHON'
ask("GET /v1/a?private=query")
show(head(f"GET http://{PLAIN}/v1/b", site=PLAIN), dial())
ask("GET /v1/a", site=SITE.replace("api", "other"))
ask("GET /v1/a", site="api.test:1")
ask("POST /v1/a", body="private body")
ask("GET /v2/a?private=query")
ask("PUT /v1/a", body="")
PYTHON
    expect_egress "200 web" "200 web" "403 hosts" "403 hosts" "403 methods" "403 paths" "403 methods"
    expect_printed "needs a capability with other.test:$TLS_PORT among its hosts"
    expect_printed "GET $SITE/v2/a is outside the paths of the capability web"
    expect_printed "needs the capability writer, which this contract does not hold"
    expect '.egress[0] | .host == env.SITE and .address == "127.0.0.1" and .path == "/v1/a"
        and .method == "GET" and .decision == "allow" and .bytes == 6'
    expect 'any(.denials[]; .field == "capabilities.web.paths")'
    expect_seen 'map(.target) == ["/v1/a?private=query", "/v1/b"]'
    run -1 grep -e private= -e 'private body' - "$SBX_STATE_DIR/audit.jsonl" <<<"$output"
}

@test "the path that was checked is the path that is sent" {
    grant '{paths: ["/v1/*"]}'
    probe <<'PYTHON'
for path in ("/v2/../v1/./%61%2fb%7e", "/v1/../admin", "/v1/%2e%2E/admin", "/v1/..%2fadmin",
             "/v1/..;/admin", "/v1/%252e%252e/admin", "/v1/..\\admin", "/v1/%00", "/v1/%zz"):
    ask("GET " + path)
PYTHON
    expect_egress "200 web" "403 paths" "403 paths" "400 protocol" "400 protocol" "400 protocol" \
        "400 protocol" "400 protocol" "400 protocol"
    expect '.egress[0].path == "/v1/a%2Fb~"'
    expect_seen 'map(.target) == ["/v1/a%2Fb~"]'
}

@test "a deny rule wins over a broad grant in every spelling, and the record names it" {
    grant '{hosts: ["*.wild.test:" + env.TLS_PORT]}' \
        '{egress: {deny: {admin: {paths: ["/admin/*"]}, vault: {hosts: ["vault.wild.test"]}}}}'
    probe <<'PYTHON'
site = SITE.replace("api", "a.wild")
for path in ("/administer", "/admin/x", "/admin", "//admin/x", "/ADMIN/x", "/admin%2Fx", "/admin;a/x"):
    ask("GET " + path, site=site)
site = SITE.replace("api.test", "Vault.wild.test.")
show(head(f"GET https://{site}/", site=site), dial())
ask("GET /", site=SITE.replace("api", "wild"))
ask("GET /", site=SITE.replace("api", "notwild"))
PYTHON
    local admin="403 deny:admin"
    expect_egress "200 web" "$admin" "$admin" "$admin" "$admin" "$admin" "$admin" \
        "403 deny:vault" "403 hosts" "403 hosts"
    expect_seen 'length == 1'
}

@test "an escaped slash cannot hide in a path's parameter" {
    grant null '{egress: {deny: {admin: {paths: ["/v1/admin/*"]}}}}'
    probe <<'PYTHON'
for path in "/v1;a/b%2Fc", "/v1;%2Fa/admin/x", "/v1%3B%252fa/admin/x", "/v1;%5Ca/admin/x":
    ask("GET " + path)
PYTHON
    expect_egress "200 web" "400 protocol" "400 protocol" "400 protocol"
}

@test "a deny rule that names an address holds for every name that leads there" {
    grant null '{egress: {deny: {here: {hosts: ["127.0.0.1"], paths: ["/admin"]}}}}'
    probe <<'PYTHON'
connection = tunnel()
show(head("GET /"), connection)
show(head("GET /admin"), connection)
PYTHON
    expect_egress "200 web" "403 deny:here"
    expect_seen 'length == 1'
}

@test "a redirect is a new request" {
    grant '{paths: ["/v1/*"]}'
    probe <<'PYTHON'
import urllib.request
for target in "/v1/next", "/elsewhere":
    try:
        urllib.request.urlopen(f"https://{SITE}/v1/redirect?to={target}").read()
    except urllib.error.HTTPError:
        pass
PYTHON
    expect_egress "302 web" "200 web" "302 web" "403 paths"
}

@test "loopback needs allow_private, by any name and in any spelling" {
    local hosts='hosts: (["api.test", "localhost", "127.0.0.1"] | map(. + ":" + env.PLAIN_PORT))'
    cat >spellings.py <<'PYTHON'
for host in "api.test", "localhost", "127.0.0.1", "0x7f.1", "2130706433", "[::ffff:7f00:1]":
    site = PLAIN.replace("api.test", host)
    show(head(f"GET http://{site}/", site=site), dial())
PYTHON
    grant "{$hosts, allow_private: false}"
    probe <spellings.py
    expect '.egress | length == 6 and all(.rule == "allow_private" and .status == 403)'
    expect_seen 'length == 0'
    grant "{$hosts}"
    probe <spellings.py
    expect '.egress | length == 6 and all(.status == 200 and .address == "127.0.0.1")'
}

@test "a server's certificate must be trusted, and for its name" {
    grant '{hosts: [env.SITE, "unnamed.test:" + env.TLS_PORT]}'
    probe <<<'ask("GET /"); ask("GET /", site=SITE.replace("api", "unnamed"))'
    expect_egress "200 web" "502 web"
    grant null '{egress: {ca_file: null}}'
    probe <<<'ask("GET /")'
    expect_egress "502 web"
    expect_printed "certificate"
    grant '{ca_file: (env.WEB + "/ca.pem")}' '{egress: {ca_file: null}}'
    probe <<<'ask("GET /")'
    expect_egress "200 web"
    grant '{ca_file: (env.WEB + "/stranger.pem")}'
    probe <<<'ask("GET /")'
    expect_egress "502 web"
    expect_seen 'length == 0'

    grant '{ca_file: (env.WEB + "/ports")}'
    online -- true
    expect '.status == "error" and (.message | contains("holds no PEM certificate"))'
}

@test "a ca_file may have a BOM and CRLF, and one in UTF-16 is refused" {
    { printf '\xef\xbb\xbf' && sed 's/$/\r/' "$WEB/ca.pem"; } >"$WEB/saved.pem"
    grant '{ca_file: (env.WEB + "/saved.pem")}' '{egress: {ca_file: null}}'
    probe <<<'ask("GET /")'
    expect_egress "200 web"
    iconv -t UTF-16 "$WEB/ca.pem" >"$WEB/saved.pem"
    online -- true
    expect '.status == "error" and (.message | contains("no PEM certificate in UTF-8 text"))'
}

@test "an upstream proxy is asked for the checked address, or for the name if the policy says so" {
    local url='url: ("http://127.0.0.1:" + env.PROXY_PORT)'
    grant null "{egress: {proxy: {$url, except: [env.PLAIN]}}}"
    probe <<<'ask("GET /"); show(head(f"GET http://{PLAIN}/", site=PLAIN), dial())'
    expect_egress "200 web" "200 web"
    expect_seen 'map(.target) == ["127.0.0.1:" + env.TLS_PORT, "/", "/"]'

    grant null '{egress: {proxy: {url: "http://me:hunter2@127.0.0.1:no-port"}}}'
    probe <<<'ask("GET /")'
    expect_egress "502 web"
    [[ $output != *hunter2* ]]

    grant '{allow_private: false}' "{egress: {proxy: {$url}}}"
    probe <<<'ask("GET /")'
    expect_egress "403 allow_private"

    grant '{allow_private: false}' "{egress: {addresses: null, proxy: {$url, resolves: true}}}"
    probe <<<'ask("GET /")'
    expect_egress "200 web"
    expect_seen 'map(.target) == [env.SITE, "/"]'
}

@test "bodies are held to their sizes, whether announced or streamed" {
    grant '{methods: ["GET", "POST"], max_request_bytes: 1000, max_response_bytes: 5000}'
    probe <<'PYTHON'
for size in 1000, 1001:
    ask("POST /", body="x" * size)
    show(head("POST /", "Transfer-Encoding: chunked") + chunk("x" * size) + chunk(""))
ask("POST /", body="x" * 3000000)
for target in "bytes?count=5000", "chunks?count=5000", "bytes?count=5001", "chunks?count=6000":
    ask("GET /" + target)
PYTHON
    local large="403 max_request_bytes"
    expect_egress "200 web" "200 web" "$large" "$large" "$large" "200 web" "200 web" \
        "403 max_response_bytes" "200 max_response_bytes"
    expect '(.stdout | endswith("200 cut\n")) and .egress[-1].bytes == 5000'
    expect_seen 'map(select(.method == "POST").size) == [1000, 1000]'
}

@test "requests and bytes are counted over the whole run, however many come at once" {
    grant '{max_requests: 5}'
    probe <<'PYTHON'
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(12) as pool:
    print(sum(status == 200 for status in pool.map(lambda _: send(head("GET /")).status, range(12))))
PYTHON
    expect '.stdout == "5\n" and ([.egress[] | select(.rule == "max_requests")] | length == 7)'
    expect_seen 'length == 5'

    grant '{max_total_bytes: 25000}'
    probe <<<'for _ in range(3): ask("GET /bytes?count=10000")'
    expect_egress "200 web" "200 web" "403 max_total_bytes"
}

@test "a request ends at its timeout, before its response or within it" {
    grant '{timeout: "1m"}'
    probe <<<'ask("GET /")'
    expect_egress "200 web"
    grant '{timeout: "1s"}'
    probe <<<'ask("GET /silence"); ask("GET /events")'
    expect '[.egress[].rule] == ["timeout", "timeout"] and .egress[0].status == 403'
}

@test "the example policies load, and a wrong egress or data_loss section names its place" {
    for example in "$SBX_TOP"/share/examples/policies/*.yaml; do
        sbx-contract --policy "$example" --print-policy --format json | validate policy
    done
    while IFS='|' read -r text complaint; do
        use_policy <<<"$text"
        capture sbx-contract -c 'print(1)'
        expect_status 2
        expect_stderr "$complaint"
    done <<'CASES'
egress: {deny: {all: {}}}|egress.deny.all
egress: {deny: {a: {paths: [admin]}}}|expected a path
egress: {deny: {a: {hosts: ["a.test:99999"]}}}|expected a host
egress: {proxy: {url: "socks5://a.test"}}|egress.proxy.url
egress: {addresses: {a.test: b.test}}|its IP address
data_loss: {requests: mask}|data_loss.requests
data_loss: {patterns: {id: "("}}|missing closing parenthesis
CASES
}
