#!/usr/bin/env bats
# What keeps a pod from starting is waited out if it will pass, and otherwise fails at once.
# shellcheck disable=SC2154 # $pod and $pid are the helpers'

load conformance/helpers
load cluster
load pod
load pod_services

NEW_NODE='error dialing backend: remote error: tls: internal error'

setup_file() {
    start_services
    [[ -n ${SERVICES:-} ]] || return 0
    export SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
    echo "kubernetes: {registries: [docker.io, '$REGISTRY']}" >"$SBX_POLICY"
    install_sbx
}

teardown_file() {
    [[ -z ${SERVICES:-} ]] || uninstall_sbx
    stop_services
    common_teardown_file
}

setup() {
    pod_setup
    need_services
    POOL=$NAMESPACE-$BATS_TEST_NUMBER
}

# No node has the label until add_node.
use_empty_pool() { use_policy <<<"kubernetes: {node_selector: {$POOL: a}, ${1:-}}"; }
add_node() { admin label nodes --all "$POOL=a"; }

# write_event COMPONENT TYPE REASON: of $pod.
write_event() {
    admin create --filename - <<<"{apiVersion: v1, kind: Event, metadata: {name: $pod.$3},
        source: {component: $1}, type: $2, reason: $3, message: test,
        involvedObject: {kind: Pod, namespace: $NAMESPACE, name: $pod, uid: '${pod_uid:-}'}}"
}

autoscaler_says() { await_pod && write_event "$@"; }

read_planned_pod() { pod=$(leftovers | sed -n 's|.*/pods/||p' | tail -n 1) && [[ -n $pod ]]; }

# Longer than it waits for what nothing suggests will pass.
expect_to_wait() {
    sleep 4
    ! has_ended "$pid" || { cat stdout stderr; false; }
}

finish_with() {
    finish
    read_results stdout
    expect "$1"
}

use_registry() {
    echo "$1" >"$SERVICES/status"
    use_policy <<<"runtimes: {command: {image: '$REGISTRY/$POOL:1'}}"
}

pull_has_failed() { [[ $(admin get pod "$pod" --output 'jsonpath={..waiting.reason}') == *Pull* ]]; }

# through_new_node ERROR: each exec gets it, until the file `error` is removed.
through_new_node() {
    echo "$1" >error
    admin config view --minify --flatten --output json >admin.json
    background /usr/bin/python3 "$SBX_TOP/tests/testbed/new_node.py" admin.json error >relay.port 2>/dev/null
    eventually has_text relay.port .
    jq ".clusters[0].cluster = {server: \"http://127.0.0.1:$(<relay.port)\"}" "$KUBECONFIG" >relayed.json
    export KUBECONFIG=$PWD/relayed.json
}

@test "a pod waits for the node that an autoscaler has promised" {
    use_empty_pool
    seal -- echo ran
    start_runner
    # The runner gives a promise 3 s to come, and kubectl can take longer.
    eventually read_planned_pod
    kill -STOP "$pid"
    write_event cluster-autoscaler Normal TriggeredScaleUp
    kill -CONT "$pid"
    await_pod
    expect_to_wait
    add_node
    finish_with '.stdout == "ran\n"'
}

@test "events that the API server is too slow to list may hold a promise" {
    only_with_all
    use_empty_pool
    through_new_node "$NEW_NODE"
    mv error error.no-events
    seal --timeout 2m -- echo ran
    start_runner
    await_pod
    expect_to_wait
    expect_to_wait
    add_node
    finish_with '.stdout == "ran\n"'
}

@test "with an autoscaler in the policy, it waits unless that declines" {
    only_with_all
    use_empty_pool 'autoscaler: true'
    local row
    for row in "cluster-autoscaler Normal NotTriggerScaleUp" "karpenter Warning FailedScheduling"; do
        seal --timeout 2m -- true
        start_runner
        expect_to_wait
        # shellcheck disable=SC2086 # three words
        autoscaler_says $row
        finish_with '.reason == "unschedulable" and .timings.start_ms < 15000'
    done
    expect_cluster_clean
}

@test "where nodes are only full, an autoscaler has 15 seconds to speak" {
    only_with_all
    use_policy <<<'kubernetes: {cpu_request_percent: 100}'
    execute --cpu 64 --timeout 2m -- true
    expect '.reason == "unschedulable" and (.message | contains("Insufficient cpu")) and
        .timings.start_ms >= 15000 and .timings.start_ms < 25000'
}

@test "at the timeout the reason is the cause, in a live session too" {
    use_empty_pool 'autoscaler: true'
    make_state_directory
    seal --timeout 4s -- true # time enough for the scheduler's verdict; both wait at once
    start_runner
    execute --session work --live --timeout 4s -c 1
    expect '.reason == "unschedulable" and (.message | contains("selector"))'
    finish_with '.reason == "unschedulable" and .timings.start_ms >= 4000'
}

@test "a live session fails at once without a promise, and waits with one" {
    only_with_all
    use_empty_pool
    seal --session work --live --timeout 2m -c 1
    start_runner
    finish_with '.reason == "unschedulable"'
    has_none() { [[ -z $(own_objects) ]]; }
    eventually has_none
    seal --session work --live --timeout 2m -c '6 * 7'
    start_runner
    autoscaler_says karpenter Normal Nominated
    expect_to_wait
    add_node
    finish_with '.value == "42"'
}

@test "a warm pod waits for a promised node" {
    only_with_all
    use_empty_pool
    open_stream --warm 1
    autoscaler_says karpenter Normal Nominated
    expect_to_wait
    add_node
    eventually idle_are 1
    [[ $(own_objects) == *pod/$pod* && ! -s stderr ]]
    exec {stream}>&-
    finish
    [[ -z $(own_objects) ]]
}

@test "a pull that was throttled is waited out, and an image that is not there fails at once" {
    use_registry 404
    execute --start-timeout 2m -- true
    expect '.reason == "image_pull" and (.message | contains("not found")) and .timings.start_ms < 15000'
    expect_cluster_clean

    use_registry 429
    seal -- echo ran
    start_runner
    await_pod
    eventually pull_has_failed
    tag_image "$REGISTRY/$POOL:1"
    is_running() { admin annotate --overwrite pod "$pod" "look=$RANDOM" >/dev/null || true; has_ended "$pid"; }
    eventually is_running # the kubelet looks again when a pod changes
    finish_with '.stdout == "ran\n"'
}

@test "a registry that stays down is the reason at the timeout, and an unknown error is tried twice" {
    only_with_all
    use_registry 503
    execute --start-timeout 8s -- true
    expect '.reason == "image_pull" and (.message | contains("503")) and .timings.start_ms >= 8000'
    use_registry 418
    execute --start-timeout 2m -- true
    expect '.reason == "image_pull" and (.message | contains("418")) and
        .timings.start_ms >= 10000 and .timings.start_ms < 60000'
    expect_cluster_clean
}

@test "a new node's kubelet is waited for" {
    through_new_node "$NEW_NODE"
    seal -- echo ran
    start_runner
    eventually test -s error.refused
    expect_to_wait
    rm error
    finish_with '.stdout == "ran\n"'
}

@test "so is one that takes as long as on EKS" {
    only_with_all
    through_new_node "$NEW_NODE"
    seal --start-timeout 2m -- echo ran
    start_runner
    eventually test -s error.refused
    sleep 45
    rm error
    finish_with '.stdout == "ran\n"'
}

@test "a kubelet that stays new is the reason at the timeout, and another error fails at once" {
    only_with_all
    through_new_node "$NEW_NODE"
    execute --start-timeout 7s -- true
    expect '.reason == "cluster_unreachable" and (.message | contains("tls: internal error")) and
        .timings.start_ms >= 7000'
    echo 'error dialing backend: x509: certificate signed by unknown authority' >error
    execute --start-timeout 2m -- true
    expect '.reason == "cluster_unreachable" and .timings.start_ms < 15000'
    expect_cluster_clean
}
