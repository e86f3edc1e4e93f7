#!/usr/bin/env bats
# max_tokens. Each reply of the test's model reports 100 tokens; see testbed/web_model.py.

load egress

model() { grant "{methods: [\"GET\", \"HEAD\", \"POST\"], max_tokens: $1}" "${2:-null}"; }

# The same server under a capability that counts nothing, so that a test can steer it meanwhile.
steered_model() {
    model "$1" '{capabilities: {steer: (rules + {hosts: ["other.test:" + env.TLS_PORT]})}}'
}

@test "the usage is counted in every style, whole, streamed and compressed, and no imitation is" {
    model 1000000
    probe <<'PYTHON'
queries = [f"style={style}" for style in ("chat", "responses", "embeddings", "messages")]
queries += [f"style={style}&stream=1&end={end}" for style in ("chat", "responses", "messages")
            for end in ("%0A", "%0D%0A")]
queries += [f"style=messages&coding={coding}{stream}" for coding in ("gzip", "deflate", "br", "zstd")
            for stream in ("", "&stream=1")]
connection = tunnel()
for query in queries:
    send(head(f"POST /model?{query}", "Content-Length: 2") + "{}", connection).read()
PYTHON
    expect '[.egress[].tokens] == [range(18) | 100] and .usage.tokens == 1800 and .usage.estimated_tokens == 0'
    jq -es 'map(select(.event == "end"))[0].usage.tokens == 1800' "$SBX_STATE_DIR/audit.jsonl"
}

@test "past the budget the next request is denied, and only a grant that has one names or counts it" {
    model 150
    probe <<'PYTHON'
for _ in range(3):
    ask("POST /model?style=chat", body="{}")
PYTHON
    expect_egress "200 web" "200 web" "403 max_tokens"
    expect '.usage.tokens == 200 and .denials[0].field == "capabilities.web.max_tokens"'
    expect_seen 'length == 2'
    sbx-contract --capability web -- true | jq -e '.grants.web.max_tokens == 150'
    model null
    probe <<<'ask("POST /model?style=chat", body="{}")'
    expect '(.usage | has("tokens") | not) and (.egress[0] | has("tokens") | not)'
    sbx-contract --capability web -- true | jq -e '.grants.web | has("max_tokens") | not'
}

@test "a reply with no usage costs a token a byte, but not the prompt of a request that was turned away" {
    model 1000000
    probe <<'PYTHON'
for path in "/model?style=uncounted&stream=1", "/plain", "/busy":
    ask(f"POST {path}", body="x" * 1000)
ask("HEAD /plain")
PYTHON
    expect '[.egress[].tokens] == [1030, 1006, 4, 1] and .usage.estimated_tokens == .usage.tokens'
}

@test "requests that are sent together go past the budget by one reply at most" {
    model 250
    probe <<'PYTHON'
connections = [tunnel() for _ in range(12)]
for connection in connections:
    connection.sendall((head("POST /model?style=chat&stream=1", "Content-Length: 2") + "{}").encode())
for connection in connections:
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
PYTHON
    expect '.usage.tokens == 300 and ([.egress[] | select(.rule == "max_tokens")] | length) == 9'
    expect_seen 'length == 3'
}

@test "requests run side by side while the budget is far off" {
    model 1000000
    probe <<'PYTHON'
first = send(head("POST /slow_model?ends=yes", "Content-Length: 2") + "{}")
ask("GET /next")
print(b"message_stop" in first.read())
PYTHON
    expect_lines "200 " True
}

@test "hanging up just before the usage saves nothing, and a reply that is cut off pays for its text" {
    steered_model 100
    probe --capability steer <<'PYTHON'
connection = tunnel()
response = send(head("POST /slow_model?ends=yes", "Content-Length: 2") + "{}", connection)
response.close()
connection.close()
ask("GET /next", site=SITE.replace("api", "other"))
ask("POST /model?style=chat", body="{}")
PYTHON
    # The denial can be on record before the reply that it waited for.
    expect '.usage.tokens == 100 and .usage.estimated_tokens == 0 and
        [.egress[] | select(.path == "/model").rule] == ["max_tokens"]'
    probe <<<'send(head("POST /slow_model?ends=no", "Content-Length: 2") + "{}").read1()'
    expect '.usage.estimated_tokens > 100 and .usage.tokens == 71 + .usage.estimated_tokens'
}

@test "each live step has the budget, and its own count" {
    model 100
    local script="curl -s -d {} 'https://$SITE/model?style=chat' 'https://$SITE/model?style=chat'"
    for _ in 1 2; do
        online --session model --live -- sh -c "$script"
        expect_egress "200 web" "403 max_tokens"
        expect '.usage.tokens == 100'
    done
    sbx-reap --session model
}
