#!/usr/bin/env bats
# Credentials and data-loss checks, in the proxy and in sbx-lint.

load egress

TOKEN=ghp_$(printf 'aB3%.0s' {1..12})
PATTERNS='personal_data: true, patterns: {"staff-id": "EMP-[0-9]{6}"}'

@test "a placeholder is swapped only in its header, and only for its capability's hosts" {
    grant '{credential: "key", methods: ["POST"]}' \
        '{capabilities: {other: (rules + {hosts: ["other.test:" + env.TLS_PORT]})}}'
    probe --capability other <<'PYTHON'
import base64
ask(f"POST /?key={KEY}", f"authorization: Bearer {KEY}", f"X-Other: {KEY}", body=KEY)
ask("POST /", "Authorization: Basic " + base64.b64encode(f"me:{KEY}".encode()).decode())
ask("GET /", f"Authorization: Bearer {KEY}", site=SITE.replace("api", "other"))
ask("POST /")
PYTHON
    expect_seen '.[0].headers.authorization == "Bearer " + env.REAL_KEY
        and .[0].body == .[0].headers["x-other"] and .[0].target == "/?key=" + .[0].body
        and .[0].body != env.REAL_KEY
        and .[1].headers.authorization == "Basic " + ("me:" + env.REAL_KEY | @base64)
        and .[2].headers.authorization == "Bearer " + .[0].body
        and .[3].headers.authorization == null'
    expect '[.egress[].placeholder] | sort == [null, null, null, "API_KEY"]'
}

@test "a run that keeps taking a placeholder to another host raises an alert" {
    grant '{credential: "key"}' '{capabilities: {other: (rules + {hosts: ["other.test:" + env.TLS_PORT]})}}'
    probe <<<'for _ in range(10): ask("GET /", f"Authorization: {KEY}")'
    [[ -z $(sbx-audit --alerts) ]]
    probe --capability other <<<'for _ in range(10): ask("GET /", f"Authorization: {KEY}", site=SITE.replace("api", "other"))'
    capture sbx-audit --alerts
    expect '.alert == "repeated_denials" and (.message | test("other.test.*API_KEY"))'
}

@test "a placeholder is swapped only in its parameter" {
    grant '{credential: "key"}' '{credentials: {key: {header: null, query: "key"}}}'
    probe <<<'ask(f"GET /?monkey={KEY}&key={KEY}&z=1", f"Authorization: {KEY}")'
    expect_seen '.[0] | .target == "/?monkey=\(.headers.authorization)&key=\(env.REAL_KEY | @uri)&z=1"'
}

@test "a credential goes over plain http only to a private service" {
    echo 'show(head(f"GET http://{PLAIN}/", f"Authorization: {KEY}", site=PLAIN), dial())' >plain.py
    grant '{credential: "key", allow_private: false}'
    probe <plain.py
    expect_egress "403 credential"
    grant '{credential: "key"}'
    probe <plain.py
    expect_egress "200 web"

    # Only the upstream proxy would know whether the address is private.
    grant '{credential: "key"}' \
        '{egress: {addresses: null, proxy: {url: ("http://127.0.0.1:" + env.PROXY_PORT), resolves: true}}}'
    probe <plain.py
    expect_egress "403 credential"
}

@test "a value in a response's headers is masked, and the result says so" {
    grant '{credential: "key"}'
    probe --env "LENGTH=${#REAL_KEY}" <<'PYTHON'
assert send(head("GET /echo", "Authorization: other")).headers["X-Key"] == "other"
assert send(head("GET /a/echo", f"Authorization: {KEY}")).headers["X-Key"] == "*" * int(os.environ["LENGTH"])
PYTHON
    expect '.denials | length == 1 and (.[0].detail | test("masked in the headers .*/a/echo$"))'
}

@test "the value is masked in a URL within a URL, with its slashes kept, and without its scheme" {
    grant '{credential: "key"}'
    local token=$REAL_KEY
    REAL_KEY="Bearer $token" probe --env "BACKWARDS=$(rev <<<"$token")" <<'PYTHON'
from urllib.parse import quote
token = os.environ["BACKWARDS"][::-1]
def returned(text):
    return send(head("GET /redirect?to=" + quote(text, safe=""))).headers["Location"]
for text in token, quote(token), quote(quote(token, safe="")):
    assert returned(text) == "*" * len(text)
assert returned("Bearer other") == "Bearer other"
PYTHON
}

@test "the shortest token is found without its scheme too" {
    grant '{credential: "key"}'
    REAL_KEY="Bearer k3y-k3y-" probe <<<'ask("GET /mirror", "Authorization: k3y-k3y+"); ask("GET /mirror", "Authorization: k3y-k3y-")'
    expect_egress "200 web" "403 reflection"
}

@test "where a stream is cut does not tell a right guess at the value from a wrong one" {
    grant '{credential: "key", methods: ["POST"]}'
    probe --env "GUESS=${REAL_KEY:0:4}" <<'PYTHON'
for guess in os.environ["GUESS"], "zzzz":
    body = "-" * 100 + guess
    response = send(head("POST /duplex", f"Content-Length: {len(body)}") + body)
    print(int(response.fp.readline(), 16))
PYTHON
    expect '.stdout | split("\n") | .[0] == .[1]'
}

# leak ACTION: one harmless request, then sensitive data in each part of one.
leak() {
    grant '{methods: ["POST"], credential: "key"}' "{data_loss: {requests: \"$1\", $PATTERNS}}"
    probe --env "PART=${TOKEN#ghp_}" <<'PYTHON'
token = "ghp_" + os.environ["PART"]
ask("POST /", f"Authorization: Bearer {KEY}", body="EMP-12 4111 1111 1111 1112")
ask("POST /", body="card 4111 1111 1111 1111, 078-05-1120")
show(head("POST /", "Transfer-Encoding: chunked") + "".join(map(chunk, ["a\nEM", "P-123", "456.", ""])))
ask("POST /", f"X-Note: {token}")
ask("POST /?id=EMP-123456")
ask("POST /?id=EMP%2D123456")
ask(f"POST /{token}")
ask("POST /", "Content-Encoding: gzip", body="x")
PYTHON
    [[ $output != *"$TOKEN"* ]]
}

@test "data loss: report lets a request through, and records what it held" {
    leak report
    expect '.egress | all(.status == 200) and map(.data_loss) == [null, "a payment card number",
        "staff-id", "a GitHub token", "staff-id", "staff-id", "a GitHub token", "a compressed body"]'
    expect_seen '.[2].body == "a\nEMP-123456."'
}

@test "data loss: redact masks what it can, and denies the rest" {
    leak redact
    expect '[.egress[].status] == [200, 200, 200, 200, 200, 403, 403, 403]'
    expect_seen '.[0].body == "EMP-12 4111 1111 1111 1112"
        and .[0].headers.authorization == "Bearer " + env.REAL_KEY
        and .[1].body == "card \("*" * 19), \("*" * 11)" and .[2].body == "a\n**********."
        and .[3].headers["x-note"] == "*" * 40 and .[4].target == "/?id=**********"'
}

@test "data loss: block lets none of it out" {
    leak block
    expect '[.egress[].rule] == ["web", (range(7) | "data_loss")]'
    expect_seen 'length == 1'
}

@test "data loss: a key of many lines, and a find anywhere in a long line, are masked" {
    grant '{methods: ["POST"]}' "{data_loss: {requests: \"redact\", $PATTERNS}}"
    probe <<'PYTHON'
def echo(pieces):
    body = "".join(map(chunk, [*pieces, ""]))
    return send(head("POST /duplex", "Transfer-Encoding: chunked") + body).read().decode()
assert echo(["EMP-123456 "] * 15000) == "********** " * 15000
lines = ["-----BEGIN " + "PRIVATE KEY-----\n", *["Qk1" * 20 + "\n"] * 400, "-----END PRIVATE KEY-----\n"]
assert "Q" not in echo(lines)
PYTHON
}

@test "sbx-lint finds and masks what the policy adds to the table" {
    echo 'who = "EMP-123456"' >main.py
    capture sbx-lint --scan main.py
    expect '.findings == []'
    grant null "{data_loss: {$PATTERNS}}"
    capture sbx-lint --scan main.py
    expect '.findings[0] | .class == "secret" and (.message | contains("staff-id"))'
    capture sbx-lint --scan --format text main.py
    [[ $output == *'who = "**********"'* ]]
}
