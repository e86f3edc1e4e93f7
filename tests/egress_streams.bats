#!/usr/bin/env bats
# Server-sent events and WebSockets, with a credential in play.

load egress

# talk [ARGUMENT]... < CODE: the body of a coroutine, for which `await connect(URL)` opens a WebSocket
# and `await ask(socket, TEXT)` prints the answer, or else the code with which it was closed.
talk() {
    probe "$@" < <(
        cat <<'PYTHON'
import aiohttp, asyncio
async def ask(socket, text):
    await socket.send_str(text)
    answer = await socket.receive(30)
    print(answer.data)
    return answer
async def main():
  async with aiohttp.ClientSession(headers={"Authorization": KEY or "none"}) as session:
    def connect(url=f"wss://{SITE}/socket", **options):
        return session.ws_connect(url, max_msg_size=0, compress=15, **options)
PYTHON
        sed 's/^/    /'
        echo 'asyncio.run(main())'
    )
}

@test "each event arrives before the next is sent, in every coding and with every line ending" {
    grant '{credential: "key"}'
    cat >client.sh <<'SHELL'
for query in coding={identity,gzip,br,zstd} end={%0D%0A,%0D}; do
    curl -sN --max-time 30 --compressed -H "Authorization: $API_KEY" "https://$SITE/turns?$query" |
        while read -rd: && read -rn 2 number; do
            printf %s "$number"
            curl -s "https://$SITE/next"
        done
    echo
done
SHELL
    online --input client.sh -- bash client.sh
    expect_lines 012 012 012 012 012 012
}

@test "a WebSocket carries text, bytes and pings, with and without TLS or the proxy's variables" {
    grant '{websocket: true, credential: "key"}'
    talk <<'PYTHON'
large = os.urandom(3 << 20)
for url in f"wss://{SITE}/socket", f"ws://{PLAIN}/socket":
    for proxy in None, os.environ["https_proxy"]:
        async with connect(url, proxy=proxy, autoping=False) as socket:
            await ask(socket, "h\u00e9llo")
            for data in b"", large:
                await socket.send_bytes(data)
                assert await socket.receive_bytes(timeout=30) == data
            await socket.ping(b"there?")
            assert (await socket.receive(30))[:2] == (aiohttp.WSMsgType.PONG, b"there?")
        assert socket.close_code == 1000
PYTHON
    expect_lines héllo{,,,}
    expect_egress "101 web"{,,,}
    expect '.denials == [] and all(.egress[]; .bytes > 6 * 1024 * 1024)'
    expect_seen '[.[].headers | values] | length == 4
        and all(.authorization == env.REAL_KEY and (has("sec-websocket-extensions") | not))'
}

@test "a WebSocket needs its own field, is barred by a rule against POST, and may be declined" {
    local code='
try:
    async with connect(f"wss://{SITE}/" + os.environ["AT"]) as socket:
        await ask(socket, "open")
except aiohttp.WSServerHandshakeError as error:
    print(error.status)'
    grant
    talk --env AT=socket <<<"$code"
    expect_egress "403 websocket"
    expect '.denials[0].field == "capabilities.web.websocket"'
    grant '{websocket: true}' '{egress: {deny: {writes: {methods: ["POST"]}}}}'
    talk --env AT=socket <<<"$code"
    expect_egress "403 deny:writes"
    expect_seen 'length == 0'
    grant '{websocket: true}'
    probe <<'PYTHON'
for path in "/busy", "/plain":
    ask(f"GET {path}", "Connection: Upgrade", "Upgrade: websocket")
PYTHON
    expect_lines '429 {"error": "busy"}' '200 hello'
    sbx-contract --capability web -- true | jq -e '.grants.web.websocket and .effect == "write"'
}

@test "a credential that comes back in frames, in messages or in a ping closes the WebSocket" {
    grant '{websocket: true, credential: "key"}'
    talk <<'PYTHON'
for words in "secret in frames", "secret in a ping", KEY:
    async with connect() as socket:
        print(end=words[:6] + " ")
        await ask(socket, words)
async with connect() as socket:
    await socket.send_str("secret in messages")
    print([message.data async for message in socket] in ([], ["real"]), socket.close_code)
PYTHON
    expect '.stdout | test("^secret 1008\nsecret 1008\nsbx-pl sbx-placeholder-\\w+\nTrue 1008\n$")'
    expect '[.egress[].rule] | sort == ["reflection", "reflection", "reflection", "web"]'
}

@test "the data-loss rules hold for each message" {
    local code='
async with connect() as socket:
    await ask(socket, "plain")
    await ask(socket, "see TKT-123456")'
    grant '{websocket: true}' '{data_loss: {requests: "redact", patterns: {ticket: "TKT-[0-9]{6}"}}}'
    talk <<<"$code"
    expect_lines plain 'see **********'
    grant '{websocket: true}' '{data_loss: {requests: "block", patterns: {ticket: "TKT-[0-9]{6}"}}}'
    talk <<<"$code"
    expect_lines plain 1008
    expect_egress "101 data_loss"
    expect_seen '[.[] | select(.method == "MESSAGE").body] == ["plain"]'
}

@test "the budgets hold for a WebSocket" {
    local budget
    for budget in max_request_bytes max_response_bytes max_total_bytes; do
        grant "{websocket: true, $budget: 3000}"
        talk <<'PYTHON'
async with connect() as socket:
    await ask(socket, "small")
    await ask(socket, "x" * 3000)
PYTHON
        expect_lines small 1008
        expect_egress "101 $budget"
    done
    grant '{websocket: true, max_tokens: 70}'
    talk <<'PYTHON'
async with connect() as socket:
    await socket.send_str("respond")
    async for message in socket:
        if "usage" in message.data:
            print("done")
            await socket.send_str("respond")
print(socket.close_code)
PYTHON
    expect_lines "done" "done" 1008
    expect '.usage.tokens == 80 and .egress[0].rule == "max_tokens"'

    # A reply in plain text pays as the message that it echoes does.
    talk <<'PYTHON'
async with connect() as socket:
    await socket.send_str("x" * 20)
    await socket.receive()
PYTHON
    expect '.usage.tokens == 40 and .usage.estimated_tokens == 40'
}
