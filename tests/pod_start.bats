#!/usr/bin/env bats
# A pod that cannot start has a reason of its own, and leaves nothing.

load conformance/helpers
load cluster
load pod
load pod_hooks

teardown() { quota_teardown; }

expect_error() {
    expect_status 4
    expect "[.status, .reason, .started_at] == [\"error\", \"$1\", null]"
    expect --arg words "$2" '.message | contains($ARGS.named.words)'
    expect_cluster_clean
}

@test "an image that cannot be had" {
    use_policy <<'EOF'
runtimes: {command: {image: "sbx.invalid/missing:1"}}
kubernetes: {image_pull_policy: Never}
EOF
    NAMESPACE=$(new_namespace)
    admin create serviceaccount sbx-workload
    export KUBECONFIG=$SBX_TEST_KUBECONFIG
    seal --timeout 2m -- true
    capture sbx-pod --namespace "$NAMESPACE" "$contract"
    expect_error image_pull sbx.invalid/missing
}

@test "an image that admission does not approve" {
    use_policy <<<'runtimes: {command: {image: "sbx.invalid/missing:1"}}'
    execute -- true
    expect_error admission "approved registry"
}

@test "a quota with no room" {
    set_quota '{"pods": "0"}'
    execute --timeout 2m -- true
    expect_error quota tight
}

@test "no node that fits, with the runner's patience or the request's" {
    use_policy <<<'kubernetes: {node_selector: {sbx/test: nowhere}}'
    execute --timeout 2m -- true
    expect_error unschedulable selector
    execute --start-timeout 5s -- true
    expect_error unschedulable selector
    expect '.timings.start_ms >= 5000'
}

@test "a RuntimeClass that the node lacks" {
    admin create --filename - <<EOF
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: $NAMESPACE}
handler: missing
EOF
    use_policy <<<"risk: {high: {runtime_class: $NAMESPACE}}"
    execute --risk high -- true
    admin delete runtimeclass "$NAMESPACE"
    expect_error isolation RuntimeClass
}

@test "an account without the right" {
    kubeconfig_for sbx-reaper >reaper.json
    KUBECONFIG=reaper.json execute -- true
    expect_error forbidden sbx-reaper
}

@test "an agent that is not this runner's" {
    seal -- true
    sbx-pod --dry-run "$contract" | jq '.items[0] | .binaryData[] = "AAAA"' >agent.json
    admin replace --force --filename agent.json
    capture sbx-pod "$contract"
    admin delete --filename agent.json
    expect_error admission ConfigMap
}

@test "a cancellation while the pod waits for a node" {
    use_policy <<<'kubernetes: {node_selector: {sbx/test: nowhere}}'
    seal --start-timeout 2m -- true
    start_runner
    has_pod() { [[ $(own_objects 2>&1) == *pod/* ]]; }
    eventually has_pod
    kill -INT "$pid"
    finish
    read_results stdout
    expect '.status == "cancelled" and .started_at == null'
    expect_cluster_clean
}
