#!/usr/bin/env bats
# Capabilities in pods. The test cluster enforces no NetworkPolicy, so where a test needs that, a
# rule on the node's bridge drops what is sent to this file's canary.

load conformance/helpers
load cluster
load pod
load mirror

# use_network_policy [YAML]
use_network_policy() {
    use_mirror_policy <<YAML
capabilities:
  api: {hosts: ["$HOST"], paths: ["/v1/*", "/files/*", "/simple/*"], credential: key, $REACH}
  db: {cidrs: [192.0.2.0/24, "2001:DB8::/32"], ports: [5432, udp/123]}
credentials:
  key: {from_env: SOURCE}
mirror: {python: {url: "$ORIGIN/simple", allow: [tree, leaf], $REACH}}
${1:-}
YAML
}

# The test cluster has no controller for Deployments either.
start_canary() {
    admin get deployment sbx-canary --output json |
        jq '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "canary"' |
        admin create --filename - >/dev/null
    admin wait --for condition=Ready --timeout 60s pod/canary >/dev/null
}

setup_file() {
    has_cluster || return 0
    start_mirror
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR use_network_policy
    install_sbx
    start_canary
}

teardown_file() {
    has_cluster || return 0
    stop_mirror
    uninstall_sbx
    common_teardown_file
}

setup() {
    pod_setup
    use_network_policy
    export SOURCE=s3-$RANDOM$RANDOM$RANDOM
    [[ -n ${SBX_K8S_DIR:-} ]] || not_applicable "only for the test cluster"
}

teardown() {
    sbx-reap --session work >/dev/null 2>&1 || true
    [[ -z ${web_pid:-} ]] || kill "$web_pid"
    [[ -z ${is_enforcing:-} ]] || on_node nft delete table bridge "$NAMESPACE"
    conformance_teardown
}

on_node() { "$SBX_TOP/tests/testbed/cluster.sh" enter "$@"; }

# The kubelet's probes come from the node itself, and so are not forwarded.
enforce() {
    command -v nft >/dev/null || unavailable "nftables is not installed"
    is_enforcing=yes
    on_node nft --file - <<NFT
table bridge $NAMESPACE {
    chain forward {
        type filter hook forward priority 0
        ip daddr $(admin get pod canary --output 'jsonpath={.status.podIP}') drop
    }
}
NFT
}

expect_unverified() {
    expect_status 3
    expect --arg text "$1" '.status == "rejected" and .reason == "network_unverified" and
        .started_at == null and .stdout == "" and (.message | contains($text))'
    expect_cluster_clean
}

@test "where nothing enforces a NetworkPolicy, a capability is refused, unless the policy accepts that" {
    execute --capability api -- echo ran
    expect_unverified "reached the canary"
    use_network_policy 'kubernetes: {accept_unverified_network: true}'
    execute --capability api -- echo ran
    expect_lines ran
    expect '.enforcement.network == "unverified+proxy"'
    [[ $(sbx-pod --manifests) != *sbx-canary* ]]
}

@test "a warm pod must prove its boundary too" {
    open_stream --warm 2
    eventually idle_are 2
    send open --capability api --waive shell-escape --memory 512Mi <<<'echo ran'
    result_of open
    expect '.reason == "network_unverified" and .started_at == null'
    enforce
    send closed --capability api --waive shell-escape --memory 512Mi <<<'echo ran'
    result_of closed
    expect '.stdout == "ran\n" and .enforcement.network == "network-policy+proxy"'
    close_stream
    [[ $(grep -c '"event":"claimed"' "$SBX_STATE_DIR/audit.jsonl") == 2 ]]
}

@test "modules are preloaded with IP sockets only behind a proven boundary" {
    local options=(--start-timeout 2m --capability api --waive network --memory 512Mi -c "import sys
print('decimal' in sys.modules)
import urllib.request; print(urllib.request.urlopen('$ORIGIN/simple/leaf/').status)")
    open_stream --warm 1 --preload decimal
    sbx-contract --id open "${options[@]}" >&"$stream"
    eventually has_text stderr "cannot keep a warm pod: the pod reached the canary"
    result_of open
    enforce
    eventually idle_are 1
    sbx-contract --id closed "${options[@]}" >&"$stream"
    result_of closed
    expect '[.start, .stdout, .enforcement.network] == ["warm", "True\n200\n", "network-policy+proxy"]'
    close_stream
}

@test "behind a proven boundary, requests are relayed, and the credential stays out of the cluster" {
    enforce
    execute_python --capability api --waive network --pids 128 --timeout 2m <<PYTHON
import concurrent.futures, hashlib, os, urllib.request as web
def get(path):
    return web.urlopen(web.Request("$ORIGIN" + path, headers={"Authorization": os.environ["KEY"]}))
print(os.environ["KEY"][:15])
get("/files/noise").close()
print(hashlib.sha256(get("/files/noise").read()).hexdigest())
with concurrent.futures.ThreadPoolExecutor(8) as pool:
    print(sum(pool.map(lambda _: get("/simple/leaf/").status == 200, range(80))))
for path in "/other", "/v1/a":
    try: get(path)
    except web.HTTPError as error: print(error.reason)
PYTHON
    expect_lines sbx-placeholder "$(sha256sum <"$MIRROR/noise" | cut -c-64)" 80 \
        "Denied by sbx: "{paths,reflection}
    expect '.enforcement.network == "network-policy+proxy" and (.egress | length == 84) and
        .denials[0].limit == "egress"'
    server_saw "/v1/a $SOURCE"
    expect_cluster_clean
}

@test "events stream, a WebSocket works and tokens are counted, in a pod of its own and in a live one" {
    mkdir web
    /usr/bin/python3 -B "$SBX_TOP/tests/testbed/web.py" web 3>&- &
    web_pid=$!
    eventually test -e web/ports
    read -r port _ <web/ports
    use_mirror_policy <<YAML
capabilities:
  model: {hosts: ["localhost:$port"], allow_private: true, ca_file: $PWD/web/ca.pem,
          methods: [GET, POST], websocket: true, max_tokens: 140}
YAML
    cp "$SBX_TOP/tests/testbed/web_client.py" .
    cat >client.py <<'PYTHON'
from web_client import *
import urllib.request
urllib.request.urlopen(f"https://{SITE}/model?style=messages&stream=1", b"{}").read()
connection = tunnel()
connection.sendall(head("GET /socket", "Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: a2V5").encode())
stream = connection.makefile("rb")
print(stream.readline().split()[1].decode())
while stream.readline().strip():
    pass
connection.sendall(b"\x81\x85\0\0\0\0hello")
print(stream.read(7)[2:].decode())
connection.sendall(b"\x81\x87\0\0\0\0respond")
print(b"response.done" in stream.read())
PYTHON
    enforce
    local session
    for session in "" "--session work --live"; do
        # shellcheck disable=SC2086 # several options, or none
        execute $session --capability model --env "SITE=localhost:$port" --env PLAIN= \
            --input web_client.py --waive all --timeout 1m client.py
        expect_lines 101 hello True
        expect '.usage.tokens == 140 and [.egress[].rule] == ["model", "max_tokens"]'
    done
}

@test "a client that knows no proxy reaches a granted name, and a look-up of another is named" {
    enforce
    execute_javascript --capability api --waive network --timeout 2m <<JAVASCRIPT
const https = require("https");
const get = url => new Promise(done => https
    .get(url, {agent: new https.Agent()}, response => done(response.resume().statusCode))
    .on("error", error => done(error.code)));
(async () => {
    const all = await Promise.all(Array.from({length: 80}, () => get("$ORIGIN/simple/leaf/")));
    console.log(...new Set(all), await get("$ORIGIN/other"), await get("https://other.test/"));
})();
JAVASCRIPT
    expect_lines "200 403 ENOTFOUND"
    expect '[.egress[80:][] | [.host, .rule]] == [[env.HOST, "paths"], ["other.test", "hosts"]] and
        [.denials[].field] == ["capabilities.api.paths", "capabilities"] and (.warnings // []) == []'
}

@test "a name resolves in a pod while every connection is taken" {
    enforce
    execute --capability api -- python3 -c 'import socket
held = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(80)]
print(socket.gethostbyname("mirror.test"))'
    expect_lines 127.83.66.88
}

@test "a pod cannot listen at a granted address, and its result says so" {
    enforce
    sed -i 's/api: {hosts: \[/&"192.0.2.7", /' "$SBX_POLICY"
    execute --capability api -- printenv NODE_USE_ENV_PROXY JAVA_TOOL_OPTIONS
    expect '(.stdout | startswith("1\n-Djavax.net.ssl.trustStore=")) and
        any(.warnings[]; test("HTTPS_PROXY can reach 192.0.2.7: a pod cannot"))'
}

@test "silence proves nothing if the canary is closed or dead, or another policy opens the pod" {
    enforce
    admin create --filename - <<<'{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": "wide"}, "spec": {"podSelector": {}, "egress": [{"ports": [{"port": 443}]}]}}'
    execute --capability db -- echo ran
    admin delete networkpolicy wide
    expect_unverified "NetworkPolicy wide allows"

    admin patch networkpolicy sbx-canary --type merge --patch '{"spec": {"ingress": null}}'
    execute --capability db -- echo ran
    admin patch networkpolicy sbx-canary --type merge --patch '{"spec": {"ingress": [{}]}}'
    expect_unverified "lets everyone reach the canary"

    admin label pod canary app.kubernetes.io/name-
    execute --capability db -- echo ran
    expect_unverified "no canary is ready"
    admin get deployment sbx-canary --output json |
        jq '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "deaf" |
            .spec.containers[0] |= (del(.readinessProbe) |
                .command[-1] = "import sys, time; sys.exit(1) if sys.argv[1:] else time.sleep(60)")' |
        admin create --filename -
    admin wait --for condition=Ready --timeout 60s pod/deaf
    execute --capability db -- echo ran
    admin delete pod deaf --wait=false
    admin label pod canary app.kubernetes.io/name=sbx-canary
    expect_unverified "does not answer itself"
}

@test "nor if a policy opens the pod by a label that the cluster gave it" {
    enforce
    use_network_policy "kubernetes: {autoscaler: true, node_selector: {$NAMESPACE: a}}"
    admin create --filename - <<<'{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy,
        metadata: {name: team}, spec: {podSelector: {matchLabels: {team: a}}, egress: [{}]}}'
    seal --capability db --start-timeout 1m -- echo ran
    start_runner
    label_pod() { [[ $(admin label pods --selector "sbx/state=$(state_id)" team=a) == *labeled ]]; }
    eventually label_pod
    admin label nodes --all "$NAMESPACE=a"
    finish
    read_results stdout
    expect '.reason == "network_unverified" and (.message | contains("NetworkPolicy team allows"))'
    execute --capability db -- echo ran
    admin delete networkpolicy team
    expect_lines ran
}

@test "a range of addresses becomes that one pod's NetworkPolicy, and the runner can open no other" {
    enforce
    seal --capability db -- python3 -c 'import socket; socket.socket(); print("ran")'
    capture sbx-run "$contract"
    expect '.reason == "tier" and (.message | contains("range of addresses"))'
    sbx-pod --dry-run "$contract" | jq '.items[1]' >policy.json
    jq -e '.spec.egress == [{to: [{ipBlock: {cidr: "192.0.2.0/24"}}, {ipBlock: {cidr: "2001:db8::/32"}}],
        ports: [{protocol: "TCP", port: 5432}, {protocol: "UDP", port: 123}]}]' policy.json
    capture sbx-pod "$contract"
    expect_lines ran
    expect '.enforcement.network == "network-policy"'

    local change
    for change in '.podSelector = {}' '.egress[0].ports[0].port = 22' 'del(.egress[0].ports)' \
        '.egress[0].ports[0].endPort = 6000' '.egress[0].to[0].ipBlock.cidr = "0.0.0.0/0"' \
        '.egress[0].to = []' '.egress[0].ports = []' '.egress[0].to += [{podSelector: {}}]'; do
        run -1 kubectl create --dry-run=server --filename <(jq ".spec |= ($change)" policy.json)
        [[ $output == *"may only let one pod reach"* ]]
    done
}

@test "packages are installed in a pod of their own, and the program's has no network" {
    enforce
    execute_python --install tree --waive network --start-timeout 2m <<'PYTHON'
import socket, tree
try: socket.socket(type=socket.SOCK_DGRAM)
except OSError: print(tree.leaf.VERSION)
PYTHON
    [[ $output != *"no working pip"* ]] || unavailable "the image for Python has no pip"
    expect_lines 2.0
    expect '.enforcement.network == "seccomp" and (.installed | length == 2)'
    : >"$MIRROR/requests"
    execute main.py --install tree --waive network --start-timeout 2m
    expect_lines 2.0
    expect '.package_cache.python | .hit and (.mounted | not)'
    [[ ! -s $MIRROR/requests ]]
    expect_cluster_clean
}

@test "in a pod too, a build hook neither runs before the allow list nor changes the list" {
    enforce
    sed -i 's/allow: \[tree, leaf/build_hooks: true, &, "via-*", falsifier/' "$SBX_POLICY"
    execute -c pass --install via-build --start-timeout 2m
    [[ $output != *"no working pip"* ]] || unavailable "the image for Python has no pip"
    expect '.reason == "install" and (.message | contains("stranger, which is not in"))'
    run ! server_saw hook-ran/stranger
    execute -c 'import leaf; print(leaf.VERSION)' --install leaf --install falsifier --start-timeout 2m
    expect_lines changed
    expect '.installed | map("\(.name) \(.version)") | sort == ["falsifier 1.0", "leaf 2.0"]'
}

@test "with IP sockets, the program still cannot slow the agent or reach a rare protocol" {
    use_network_policy 'kubernetes: {accept_unverified_network: true}'
    execute_attempts --capability api --waive native-code --waive network <<'PYTHON'
import os
from socket import *
attempt("tcp", socket, AF_INET, SOCK_STREAM)
attempt("own", os.nice, 1)
attempt("process", os.setpriority, os.PRIO_PROCESS, 1, 2)
attempt("group", os.setpriority, os.PRIO_PGRP, 1, 2)
attempt("user", os.setpriority, os.PRIO_USER, 0, 2)
attempt("class", os.sched_setscheduler, 1, os.SCHED_BATCH, os.sched_param(0))
attempt("cpus", os.sched_setaffinity, 1, os.sched_getaffinity(0))
attempt("sctp", socket, AF_INET, SOCK_SEQPACKET)
attempt("packet", socket, AF_INET, 10)
PYTHON
    expect_lines {tcp,own}" ok" {process,group,user,class,cpus}" EPERM" {sctp,packet}" ESOCKTNOSUPPORT"
}

@test "a value that the program would hold never goes to a pod" {
    sed -i 's/from_env: SOURCE/&, delivery: env/' "$SBX_POLICY"
    execute --capability api -- true
    expect '.reason == "policy" and (.message | contains("delivery: env"))'
}

@test "--check tries the canary" {
    enforce
    capture sbx-pod --check --format json
    expect '[.checks[] | select(.name == "canary") | .status] == ["ok"]'
}

@test "cron revokes a killed runner's credential by the policy that it had" {
    enforce
    sed -i "s|key: {from_env: SOURCE}|key: {issue: [/bin/sh, -c, 'echo a-long-token; : >$PWD/token'], revoke: [/bin/rm, $PWD/token]}|" \
        "$SBX_POLICY"
    start_sleeper --capability api
    stop "$pid"
    [[ -e token ]]
    is_revoked() {
        env -i "$SBX_BUILD/bin/sbx-reap" --quiet --state-dir "$SBX_STATE_DIR" || [[ ! -e token ]]
    }
    eventually is_revoked
    [[ ! -e token ]]
    sbx-reap --quiet --pods --kubeconfig "$SBX_TEST_KUBECONFIG"
}

@test "a live pod gets a network for one step at a time, behind a boundary that is proven first" {
    local define="import os, ssl, urllib.request as web
context = ssl.create_default_context()
def get():
    try: return web.build_opener(web.HTTPSHandler(context=context)).open('$ORIGIN/simple/leaf/').status
    except OSError: return None"
    live_step --waive network -c "$define"
    live_step --capability api -c 'get()'
    expect '.reason == "network_unverified" and .egress == []'

    enforce
    live_step --waive network -c "$define"$'\nget() is None'
    expect '.value == "True" and .enforcement.network == "seccomp" and .denials[0].limit == "network"'
    for _ in 1 2; do
        live_step --capability api -c 'get()'
        expect_kept 200
        expect '.enforcement.network == "network-policy+proxy" and (.egress | length) == 1'
        live_step -c 'get() is None'
        expect_kept True
        expect '.enforcement.network == "network-policy" and .egress == []'
    done
}
