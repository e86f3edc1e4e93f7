#!/usr/bin/env bats
# The Kubernetes client, against faults that a real server will not produce on demand.

load kube

# For the steps of a fake.
WORDS='def object($name; $at): {metadata: {$name, uid: $name, resourceVersion: $at}};
    def found: {body: object("a"; "1")};
    def page(names; token):
        {body: {metadata: {resourceVersion: "5", continue: token}, items: [object(names; "1")]}};
    def refusal(code; reason; message):
        {status: code, body: {kind: "Status", code: code, reason: reason, message: message}};
    def expired: refusal(410; "Expired"; "too old");
    def frames(hex): {websocket: "v4.channel.k8s.io", frames: hex, then: "hang"};'
SUCCESS_FRAME=821503$(printf '{"status":"Success"}' | od -An -tx1 | tr -d ' \n')
CLOSE_FRAME=8800

# silence_for STEP: short only where the step is a silence, so that a slow machine is not one.
silence_for() { [[ $1 == *hang* || $1 == 'frames("")' ]] && echo 2500 || echo 60000; }

@test "calls share a connection, and send no credentials in the clear" {
    use_fake "$WORDS [found, found, found]"
    kube --repeat 3 get pods a
    expect_all 'length == 3'
    expect_requests '(map(.port) | unique | length == 1) and all(.headers.Authorization == null)'
}

@test "throttling, a passing conflict and a server's stumble are waited out" {
    use_fake "$WORDS"'[{status: 429, body: "Too many requests", headers: {"Retry-After": 1}},
        refusal(409; "Conflict"; "Operation cannot be fulfilled on resourcequotas \"q\""),
        refusal(403; "Forbidden"; "status unknown for quota: q"), {status: 503}, found]'
    kube create < <(config_map a)
    expect_status 0
    expect_requests 'length == 5 and all(.path | endswith("?fieldValidation=Strict"))'
}

@test "throttling beyond the deadline is reported as what it is" {
    use_fake '[{status: 429, body: "Too many requests\n", headers: {"Retry-After": 600}}]'
    kube get pods a
    expect_failure cluster_unreachable "HTTP 429: Too many requests"
}

@test "a silent connection is given up for a new one, and a silent server at the deadline" {
    use_fake "$WORDS"'[{then: "hang"}, found]'
    kube --silence 2500 get pods a
    expect '.metadata.name == "a"'
    kube --timeout 2000 create < <(config_map a)
    expect_failure cluster_unreachable "no answer in time"
    expect .may_exist
}

@test "a signal ends a call that waits" {
    use_fake '[]'
    background "$KUBE_CLIENT" --namespace test --timeout 600000 --silence 600000 get pods a 2>why
    eventually has_text requests GET
    kill -TERM "$pid"
    finish
    has_text why ^cancelled
}

@test "a server that is not there is named, and nothing can have been created" {
    use_fake '[]'
    stop "$pid"
    kube create < <(config_map a)
    expect_failure cluster_unreachable "the API server at $fake"
    expect '.may_exist | not'
}

@test "an answer that is too large, no object, or not the API's is an error" {
    use_fake "$WORDS"'[{flood: 33}, {body: "<html>"}, {body: {}},
        {status: 404, body: "no\u001broute"}, {status: 302, headers: {Location: "/elsewhere"}},
        refusal(404; "NotFound"; "no pod")]'
    for why in "limit of 32Mi" "other than a JSON object" "no metadata.uid" "HTTP "{404,302}; do
        kube get pods a
        expect_failure cluster_unreachable "$why"
        [[ $stderr != *$'\e'* ]]
    done
    kube get pods a
    expect_output null
}

@test "a list goes past an empty page, and starts over when its token expires" {
    use_fake "$WORDS"'[page("stale"; "t1"), expired, page("a"; "t/2"),
        page(empty; "t3"), page("b"; "")]'
    kube list pods x=y
    expect '.items | map(.metadata.name) == ["a", "b"]'
    expect_requests 'all(.path | contains("labelSelector=x%3Dy")) and
        map(.path | split("continue=")[1]) == [null, "t1", null, "t%2F2", "t3"]'
}

@test "a watch goes on from the last version after a clean end" {
    use_fake "$WORDS"'[page("a"; ""), {events: [{type: "MODIFIED", object: object("a"; "6")},
        {type: "BOOKMARK", object: {metadata: {resourceVersion: "9"}}}]},
        {events: [{type: "DELETED", object: object("a"; "10")}], then: "hang"}]'
    start_watch watch pods a a
    expect_state "gone 10"
    expect_requests '.[1:] | map(.path | capture("Version=(?<v>[0-9]+)").v) == ["5", "9"]'
}

@test "after 410, silence or nonsense a watch lists again, and reports what it missed" {
    for fault in expired '{events: [{type: "ERROR", object: expired.body}]}' \
        '{events: [], then: "hang"}' '{events: [], then: "drop"}' '{events: ["nonsense"]}'; do
        use_fake "$WORDS"'[page("a"; ""), '"$fault"', page(empty; "")]'
        start_watch --silence "$(silence_for "$fault")" watch pods a a
        expect_state "gone 1"
        stop "$pid"
    done
}

@test "a watch reports trouble, and recovers" {
    use_fake "$WORDS"'[(range(4) | refusal(403; "Forbidden"; "User \"u\" cannot list")),
        page("a"; "")]'
    start_watch watch pods a a
    expect_state "present 1"
    has_text states "trouble forbidden"
}

@test "a watch does not take another object of the same name for its own" {
    use_fake "$WORDS"'[page("a"; ""),
        {events: [{type: "ADDED", object: object("b"; "6")}], then: "hang"}]'
    start_watch watch pods a a
    expect_state "gone 1"
}

@test "exec waits out throttling, speaks v4, and joins fragments around a ping" {
    use_fake "$WORDS [{status: 429},
        frames(\"0200 00020161 890178 800162 $SUCCESS_FRAME $CLOSE_FRAME\")]"
    kube exec pod true </dev/null
    expect_output ab
    expect_stderr "exited 0"
}

@test "an exec that may have started is broken, and is not tried again" {
    while IFS='|' read -r step why; do
        use_fake "$WORDS [$step]"
        kube --silence "$(silence_for "$step")" exec pod true </dev/null
        expect_stderr "broken cluster_unreachable: "
        expect_stderr "$why"
        expect_requests 'length == 1'
    done <<EOF
{then: "drop"}|ended without an answer
{status: 504}|HTTP 504
frames("$CLOSE_FRAME")|ended before the command did
frames("")|silent for
frames("827f000000010000000001")|limit of 4Mi
frames("800161")|a frame that is malformed
frames("810161")|text, where bytes belong
frames("827f000000000001000203" + "20" * 65537)|a status larger than the limit of 64Ki
frames("8900" * 60000)|does not read the answers
frames("") + {websocket: "chat"}|speaks neither
frames("") + {headers: {"Sec-WebSocket-Accept": "x"}}|does not match our key
EOF
}

# use_plugin SCRIPT: the plugin fails after SCRIPT, so no request is sent.
use_plugin() {
    use_fake '[]'
    printf '#!/bin/sh\n%s\nexit 7\n' "$1" >plugin
    chmod +x plugin
    jq '.clusters[0].cluster.server |= sub("http"; "https") | .users[0].user = {exec: {
        apiVersion: "client.authentication.k8s.io/v1beta1", command: "./plugin"}}' fake.json >config
    export KUBECONFIG=$PWD/config
}

@test "a credential plugin gets the terminal if there is one, and no other descriptor" {
    use_plugin 'test -t 0 && test -t 2 && : </dev/tty && echo at a terminal >&2
        test -e /dev/fd/9 || echo no more >&2'
    kube server 9<plugin </dev/null
    expect_failure forbidden "it ended with code 7; no more"
    run script --quiet --command "$KUBE_CLIENT server" /dev/null </dev/null
    [[ $output == "at a terminal"* ]]
}

@test "closing a watch ends the credential plugin that it waits for" {
    use_plugin 'echo $$ >plugin.pid; exec sleep 60'
    start_watch watch pods a a
    eventually has_text plugin.pid .
    SECONDS=0
    kill -TERM "$pid"
    finish
    ((SECONDS < 20))
    [[ ! -e /proc/$(<plugin.pid) ]]
}
