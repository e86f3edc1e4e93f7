#!/usr/bin/env bats
# The proxy as an HTTP peer and as a process: framing, streaming, bounds and lockdown.

load egress

@test "the CONNECT target, the name given to TLS and the Host header must agree" {
    grant '{hosts: [env.SITE, "other.test:" + env.TLS_PORT]}'
    probe <<'PYTHON'
other = SITE.replace("api", "other")
ask("GET /", site=other)
show(head("GET /"), tunnel(name="other.test"))
show(head("GET /", site=other))
show(head("GET /", site="api.test:1"))
show(head(f"GET https://{other}/"))
show(head(f"GET https://{SITE}/", site=other), dial())
PYTHON
    local denied="403 host_mismatch"
    expect_egress "200 web" "$denied" "$denied" "$denied" "$denied" "$denied"
    expect_seen 'length == 1'
}

@test "ambiguous framing is refused, in either direction" {
    grant '{methods: ["GET", "POST"]}'
    probe <<'PYTHON'
CHUNKED = "Transfer-Encoding: chunked"
show(head("POST /", CHUNKED) + chunk("a") + chunk("b") + chunk(""))
for headers in (["Content-Length: 5", CHUNKED], ["Content-Length: 5"] * 2, ["Content-Length: +5"],
                [CHUNKED + ", gzip"], ["Transfer-Encoding : chunked"], ["A: b", " folded"],
                ["A: b\nC: d"], ["A: b\rC: d"], ["A: \0"], [f"Host: {SITE}"], ["A: b"] * 200,
                ["A: " + "b" * 40000], ["X_HTTP_Method_Override: DELETE"]):
    show(head("POST /", *headers) + chunk(""))
for body in "1;x\r\na\r\n0\r\n\r\n", "1\r\nab\r\n", "-1\r\n", "0\r\nTrailer: x\r\n\r\n":
    show(head("POST /", CHUNKED) + body)
show(head("GET /"), dial())
show(head(f"CONNECT {SITE}"))
ask("GET /ambiguous")
PYTHON
    expect '[.egress[].status] == [200, (range(19) | 400), 502]'
    expect_seen 'map([.target, .body]) == [["/", "ab"], ["/ambiguous", ""]]'
}

@test "a method that only reads carries no body, and no header names another request" {
    grant '{methods: ["GET", "OPTIONS", "POST"]}'
    probe <<'PYTHON'
ask("POST /", body="a")
ask("GET /", "X-Forwarded-For: a", body="")
ask("GET /", body="a")
show(head("OPTIONS /", "Transfer-Encoding: chunked") + chunk("a") + chunk(""))
for name in "X.HTTP.Method.Override", "Forwarded", "X-Original-URI":
    ask("POST /", f"{name}: a")
PYTHON
    expect '[.egress[].status] == [200, 200, (range(5) | 400)]'
    expect_seen 'length == 2'
}

@test "a connection is kept on both sides, and each request on it is checked" {
    grant '{methods: ["GET", "HEAD", "POST"], paths: ["/v1/*"]}'
    probe <<'PYTHON'
connection = tunnel()
show(head("HEAD /v1/a"), connection)
show(head("POST /v1/a", "Expect: 100-continue", "Content-Length: 2") + "hi", connection)
show(head("GET /v1/chunks?count=2000", "Proxy-Authorization: x", "Empty:"), connection)
show(head("GET /v2/a"), connection)
connection = tunnel()
connection.sendall((head("GET /v1/a") + head("GET /v2/a")).encode())
assert connection.makefile().read().count("HTTP/1.1 ") == 2
show(f"GET http://{PLAIN}/v1/chunks?count=3000 HTTP/1.0\r\n\r\n", dial())
PYTHON
    expect_egress "200 web" "200 web" "200 web" "403 paths" "200 web" "403 paths" "200 web"
    expect '.stdout | startswith("200 \n200 hello\n200 2000\n") and endswith("200 3000\n")'
    expect_seen '(.[:3] | map(.port) | unique | length == 1) and .[1].body == "hi"
        and (.[2].headers | keys == ["empty", "host"])'
}

@test "both bodies stream, and a request that the run's end cuts off is still recorded" {
    grant '{methods: ["GET", "POST"], credential: "key"}'
    probe <<'PYTHON'
connection = tunnel()
response = send(head("POST /duplex", "Transfer-Encoding: chunked") + chunk("one\n"), connection)
for following in "two\n", "":
    print(response.readline().decode(), end="")
    connection.sendall(chunk(following).encode())
response.read()
ask("POST /", body="x" * 5000000)
print(send(head("GET /events")).readline().decode(), end="")
PYTHON
    expect_lines ONE TWO "200 hello" "data: first"
    expect '[.egress[].bytes] == [16, 5000006, 13]'
    expect_seen '.[0].size == 5000000'
}

@test "connections beyond the bound wait their turn" {
    grant
    probe <<'PYTHON'
import select
idle = [dial() for _ in range(128)]
late = dial()
late.sendall(head(f"GET http://{PLAIN}/", site=PLAIN).encode())
assert not select.select([late], [], [], 0.3)[0]
idle.pop().close()
show("", late)
PYTHON
    expect_lines "200 hello"
}

@test "a connected socket can be handed over, and one too many is turned away" {
    grant
    relay() {
        printf 'GET http://%s/ HTTP/1.0\r\n\r\n' "$PLAIN" |
            "$SBX_BUILD/unit/proxy_relay" "$SBX_BUILD/libexec/sbx-egress" web "$1"
    }
    run -0 relay 128
    [[ $output == "HTTP/1.1 200 "*hello*"event: 200 web" ]]
    run -0 relay 129
    [[ $output == "HTTP/1.1 503 "*"event: 503 connections" ]]
}

# In namespaces of its own, where /etc/resolv.conf and the system's authorities are the test's.
# bats test_tags=both
@test "under lockdown, a granted name is looked up once and the system's authorities are trusted" {
    needs_root "to mount over the resolver's files"
    cat >inside.sh <<'SHELL'
ip link set lo up
mount --bind resolv.conf /etc/resolv.conf
mount --bind certs /etc/ssl/certs
/usr/bin/python3 -B "$1/web.py" . dns &
trap 'kill $!' EXIT
until [ -e ports ]; do sleep 0.05; done
read -r port _ <ports
install -m 644 ca.pem "certs/$(openssl x509 -hash -noout -in ca.pem).0"
echo "capabilities: {web: {hosts: ['api.test:$port'], allow_private: true}}" >policy.yaml
for name in api other; do
    printf 'GET https://%s.test:%s/ HTTP/1.0\r\n\r\n' "$name" "$port" |
        SBX_POLICY=policy.yaml "$SBX_BUILD/unit/proxy_relay" "$SBX_BUILD/libexec/sbx-egress" web 1
done
SHELL
    install -m 644 /dev/stdin resolv.conf <<<"nameserver 127.0.0.1"
    mkdir -m 755 certs
    run -0 timeout 60 unshare --net --mount sh -e inside.sh "$SBX_TOP/tests/testbed"
    [[ $output == *"event: 200 web"*"event: 403 hosts" ]]
    WEB=. expect_seen 'map(select(.method == "DNS").target) == ["api.test"]'
}

@test "the proxy is locked down, shows no secret, and dies with its runner" {
    grant '{credential: "key"}'
    seal --capability web -- sleep 60
    start_runner
    is_confined() {
        proxy=$(pgrep -P "$pid" -x sbx-egress) && grep -q '^Seccomp:.2' "/proc/$proxy/status" &&
            grep -q '^NoNewPrivs:.1' "/proc/$proxy/status" && grep -q libcurl "/proc/$proxy/maps"
    }
    needs_root "to look into a process that is not dumpable"
    eventually is_confined
    grep -q '^CapPrm:.0*$' "/proc/$proxy/status"
    grep -qP '^Uid:(\t65534){4}' "/proc/$proxy/status"
    grep -q '^Max file size  *0 ' "/proc/$proxy/limits"
    [[ $(stat -c %u "/proc/$proxy/mem") == 0 ]] # as for any process that is not dumpable
    run -1 grep -aF "$REAL_KEY" "/proc/$proxy/cmdline" "/proc/$proxy/environ"
    stop "$pid"
    is_gone() { ! grep -qs '^State:.[^Z]' "/proc/$proxy/status"; }
    eventually is_gone

    capture "$SBX_BUILD/libexec/sbx-egress"
    expect_status 2
}

# bats test_tags=both
@test "a proxy of another build than its runner refuses to serve" {
    grant
    mkdir bin libexec
    cp "$SBX_BUILD/bin/sbx-run" bin
    cp "$SBX_BUILD/libexec/sbx-egress" libexec
    SBX_RUNNER=$PWD/bin/sbx-run online -- echo ran
    expect_lines ran
    LC_ALL=C sed -Ei 's/([0-9]\.[0-9]+\+)[0-9a-f]([0-9a-f]{7})/\1z\2/' libexec/sbx-egress
    SBX_RUNNER=$PWD/bin/sbx-run online -- echo ran
    expect '.reason == "isolation" and .stdout == "" and (.message | contains("install both from one build"))'
}

@test "its lockdown leaves the proxy sockets and system files, and no more" {
    echo private >own-file && chmod a+rx . own-file
    run -0 "$SBX_BUILD/unit/proxy_lockdown" own-file
    [[ $output == "read-hosts ok
ip-socket ok
write ENOSYS
unix-socket ENOSYS
fork ENOSYS
exec ENOSYS
read-other "@(EACCES|no-landlock) ]]
}

# Only the decision is asked for: nothing is sent to any of these.
@test "addresses that are not on the internet are known in every spelling" {
    while read -r kind hosts; do
        read -ra hosts <<<"$hosts"
        run -0 "$SBX_BUILD/unit/host_verdict" "${hosts[@]}"
        [[ $(sort -u <<<"$output") == "$kind" ]] || { echo "not all $kind: $output" && false; }
    done <<'CASES'
loopback 127.0.0.1 127.255.255.254 127.1 0x7f000001 017700000001 2130706433 127.0.0.1. [::1]
loopback [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::FFFF:7F00:1] [64:ff9b::7f00:1] [2002:7f00:1::]
private 10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 100.64.0.0 012.1
private [fc00::1] [::ffff:10.0.0.1] [64:ff9b::192.168.0.1]
link-local 169.254.1.2 [fe80::1] [febf::1] [2002:a9fe:102::1]
unspecified 0 0.0.0.0 0.1.2.3 [::ffff:0:0]
multicast 224.0.0.1 239.255.255.255 [ff02::1]
reserved 255.255.255.255 192.0.0.191 198.19.0.1 [::] [::127.0.0.1] [::ffff:0:7f00:1] [fec0::1]
reserved [64:ff9b:1::1] [2001::1] [2001:db8::1]
allowed 9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 169.255.0.0 223.255.255.255
allowed [::ffff:11.0.0.0] [64:ff9b::11.0.0.0] [2600::1] [2001:200::1]
name a.test A.TEST.:443 1.a.test
invalid 1.2.3.4.5 256.0.0.1 08.0.0.1 a.0x1 ::1 [fe80::1%eth0] [127.0.0.1] a@b.test a..test a.test:0
CASES
}

# Here too, only the decision is asked for.
@test "allow_private opens private addresses, and never a metadata service" {
    local metadata=(169.254.169.254 0xa9fea9fe 0251.0376.0251.0376 169.254.43518 169.254.170.2
        169.254.170.23 100.100.100.200 168.63.129.16 192.0.0.192 '[::ffff:a9fe:a9fe]'
        '[2002:a9fe:a9fe::1]' '[64:ff9b::a9fe:a9fe]' '[64:ff9b:1::a9fe:a9fe]' '[fe80::a9fe:a9fe]'
        '[fd00:ec2::254]' '[fd00:ec2::23]' '[fd20:ce::254]' Metadata.Google.Internal.)
    run -0 "$SBX_BUILD/unit/host_verdict" "${metadata[@]}"
    [[ $(sort -u <<<"$output") == metadata ]]
    run -0 "$SBX_BUILD/unit/host_verdict" --allow-private "${metadata[@]}"
    [[ $(sort -u <<<"$output") == metadata ]]
    run -0 "$SBX_BUILD/unit/host_verdict" --allow-private 127.0.0.1 10.0.0.1 100.100.100.199 \
        169.254.1.2 '[fd00::1]' '[::1]' '[2600::a9fe:a9fe]'
    [[ $(sort -u <<<"$output") == allowed ]]
}

# bats test_tags=both
@test "the proxy never stays the host's root, and a root that stands for an ordinary user may" {
    needs_root "to be kept from leaving it"
    install -m 755 "$SBX_BUILD/unit/proxy_lockdown" . && chmod a+rx .
    run -0 ./proxy_lockdown none
    run -4 setpriv --bounding-set -setuid ./proxy_lockdown none
    [[ $output == "cannot leave root"*"Operation not permitted" ]]
    run -4 unshare --map-root-user ./proxy_lockdown none
    run -4 unshare --map-user 1000 --map-group 1000 ./proxy_lockdown none
    run -0 setpriv --reuid 4242 --regid 4242 --clear-groups unshare --map-root-user ./proxy_lockdown none
}
