#!/usr/bin/env bats
# Clients that know no proxy reach it by a granted host's own name, address and port.
# bats file_tags=both

load egress

@test "a request is decided and recorded the same with and without the proxy's variables" {
    grant '{credential: "key", paths: ["/v1/*"]}' '{egress: {deny: {it: {paths: ["/v1/denied"]}}}}'
    cat >client.sh <<'SHELL'
for url in "https://$SITE/v1/a" "http://$PLAIN/v1/a" "https://$SITE/v2" "https://$SITE/v1/denied"; do
    curl -s "$@" -H "Authorization: $API_KEY" "$url"
done
curl -s "$@" -X DELETE "https://$SITE/v1/a"
curl -s "$@" -H "Host: other.test:${SITE#*:}" "https://$SITE/v1/a"
SHELL
    online --input client.sh -- sh client.sh
    local proxied=$output
    online --input client.sh -- sh client.sh --noproxy '*'
    expect_egress "200 web" "200 web" "403 paths" "403 deny:it" "403 methods" "403 host_mismatch"
    expect --argjson proxied "$proxied" '{stdout, egress, denials} == ($proxied | {stdout, egress, denials})'
    expect --slurpfile log "$SBX_STATE_DIR/audit.jsonl" '.egress + .egress == [$log[].request | values]'
    expect_seen 'length == 4 and all(.headers.authorization == env.REAL_KEY)'
}

@test "granted names resolve, and a look-up of another is a denial that names what would allow it" {
    grant '{hosts: [env.SITE, "*.wild.test"]}' '{capabilities: {other: {hosts: ["other.test"]}}}'
    probe <<'PYTHON'
for name in "API.test.", "a.b.wild.test", "wild.test", "other.test", "localhost":
    try:
        print(socket.getaddrinfo(name, 443, socket.AF_INET, flags=socket.AI_ADDRCONFIG)[0][4][0])
    except socket.gaierror as error:
        print(error.errno == socket.EAI_NONAME)
show(head("GET /"))
PYTHON
    expect_lines 127.83.66.88 127.83.66.88 True True 127.0.0.1 "200 hello"
    expect '[.egress[] | [.host, .rule]] == [["wild.test", "hosts"], ["other.test", "hosts"], [env.SITE, "web"]]
        and [.denials[].field] == ["capabilities", "capabilities"]
        and (.denials[1].detail | contains("looking up other.test needs the capability other"))'
}

@test "a connection to a granted name at another port is named, with its field" {
    grant
    online -- python3 -c 'import socket; socket.create_connection(("api.test", 5432))'
    expect '(.stderr | contains("ConnectionRefusedError")) and
        any(.denials[]; .field == "capabilities.web.hosts" and (.detail | startswith("api.test was looked up")))'
}

@test "a name resolves while every connection is taken" {
    grant
    probe <<'PYTHON'
held = [dial() for _ in range(140)]
print(socket.gethostbyname("api.test"))
PYTHON
    expect_lines 127.83.66.88
}

@test "the name that a client gives opens nothing that is not granted" {
    grant
    probe <<'PYTHON'
def direct(site):
    return socket.create_connection(("api.test", int(site.rpartition(":")[2])))
def secured(name):
    context = ssl.create_default_context()
    context.check_hostname = False
    return context.wrap_socket(direct(SITE), server_hostname=name)
other = SITE.replace("api", "other")
show(head("GET /", site=other), secured("other.test"))
show(head("GET /", site=PLAIN.replace("api", "other")), direct(PLAIN))
show(head("GET /", site=SITE), direct(PLAIN))
show(head(f"CONNECT {SITE}"), direct(PLAIN))
show("GET / HTTP/1.0\r\n\r\n", direct(PLAIN))
try: secured(None)
except ssl.SSLError: pass
show(head("GET /"), secured("api.test"))
PYTHON
    expect '[.egress[].rule] | sort == ["host_mismatch", "hosts", "hosts", (range(3) | "protocol"), "web"]'
    expect_seen 'length == 1'
}

@test "a client that does not trust the proxy's authority is told so, however soon it exits" {
    grant
    probe <<'PYTHON'
show(head("GET /"))
connection = socket.create_connection(("api.test", int(SITE.rpartition(":")[2])))
try: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(connection, server_hostname="api.test")
except ssl.SSLCertVerificationError: os._exit(0)
PYTHON
    expect '([.egress[].rule] | sort == ["protocol", "web"]) and (.denials[0].detail | contains("$SSL_CERT_FILE"))'
    expect_seen 'length == 1'
}

# The last message of each handshake is held back, so that the proxy has them all to read at the end.
@test "a client that exits as soon as its handshakes are done is denied nothing" {
    grant
    probe <<'PYTHON'
context, last = ssl.create_default_context(), []
for _ in range(100):
    connection = socket.create_connection(("api.test", int(SITE.rpartition(":")[2])))
    received, to_send = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = context.wrap_bio(received, to_send, server_hostname="api.test")
    while True:
        try:
            tls.do_handshake()
            break
        except ssl.SSLWantReadError:
            connection.sendall(to_send.read())
            received.write(connection.recv(65536))
    last.append((connection, to_send.read()))
for connection, message in last: connection.sendall(message)
os._exit(0)
PYTHON
    expect '.denials == [] and .egress == []'
}

@test "a handshake that a cancel cuts off is recorded, and is no activity after it" {
    grant
    seal --id cut --capability web --env "SITE=$SITE" --timeout 2m --waive all -c '
import os, socket, ssl, time
connection = socket.create_connection(("api.test", int(os.environ["SITE"].rpartition(":")[2])))
hello = ssl.MemoryBIO()
try: ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), hello, server_hostname="api.test").do_handshake()
except ssl.SSLWantReadError: connection.sendall(hello.read())
connection.recv(1)
print("answered", flush=True)
time.sleep(25)'
    start_runner --raw
    eventually has_text stdout answered
    sbx-reap --cancel cut
    finish
    capture sbx-audit --alerts
    expect_all 'map(.alert) == ["egress_denied"]'
}

# The upstream proxy is the test's, and connects only to its own ports.
@test "a host without a port is reached at 443 and 80, and an address or localhost as it is granted" {
    grant '{hosts: ["api.test", "localhost:" + env.TLS_PORT, "127.0.0.1:" + env.TLS_PORT, "10.1.2.3:" + env.PLAIN_PORT]}' \
        '{egress: {proxy: {url: ("http://127.0.0.1:" + env.PROXY_PORT)}}}'
    online -- curl -s --noproxy '*' https://api.test/ http://api.test/ \
        "https://"{localhost,127.0.0.1}":$TLS_PORT/" "http://10.1.2.3:$PLAIN_PORT/"
    expect_egress "502 web"{,} "200 web"{,,}
    expect_seen '[.[] | select(.method == "CONNECT").target][:2] == ["127.0.0.1:443", "127.0.0.1:80"]'
}

@test "a program's own server may have a granted port on 127.0.0.1" {
    grant
    probe <<'PYTHON'
port = int(PLAIN.rpartition(":")[2])
with socket.create_server(("127.0.0.1", port)) as server:
    socket.create_connection(("localhost", port))
    server.accept()
PYTHON
    expect '.egress == []'
}

@test "the result names a host that only a client which knows the proxy can reach" {
    grant
    online -- printenv NODE_USE_ENV_PROXY
    expect '.stdout == "" and (.warnings // []) == []'
    local hosts
    for hosts in '"[2001:db8::1]"' '"localhost:3128"' 'range(200) | "api.test:\(. + 2000)"'; do
        grant "{hosts: [$hosts]}"
        online -- printenv NODE_USE_ENV_PROXY
        expect '.stdout == "1\n" and any(.warnings[]; contains("HTTPS_PROXY can reach"))'
    done
}
