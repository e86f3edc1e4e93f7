#!/usr/bin/env bats
# Whatever takes a running pod or its cluster away, the result says so and the program stops.

load conformance/helpers
load cluster
load pod
load pod_hooks

container_has_ended() {
    [[ -n $(admin get pod "$pod" --output 'jsonpath={..state.terminated.reason}') ]]
}

@test "a pod that is deleted, with or without grace" {
    for grace in --grace-period=-1 "--grace-period=0 --force"; do
        start_sleeper
        # shellcheck disable=SC2086 # several words
        admin delete pod "$pod" --wait=false $grace
        finish_sleeper lost deleted
        expect_status 125
        expect_cluster_clean
    done
}

@test "a pod that is evicted" {
    start_sleeper
    admin create --raw "/api/v1/namespaces/$NAMESPACE/pods/$pod/eviction" --filename - \
        <<<"{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$pod\"}}"
    finish_sleeper lost evicted
    expect_cluster_clean
}

@test "an API server that goes away loses the run, which is not tried again" {
    local direct=$KUBECONFIG
    through_relay
    start_sleeper
    stop "$relay"
    finish_sleeper lost cluster_unreachable
    expect '.cleanup == "pending"'
    [[ $(leftovers) == *"$pod"* ]]
    eventually container_has_ended
    KUBECONFIG=$direct capture sbx-pod "$contract"
    expect '.reason == "replayed"'
}

@test "an API server that falls silent is given up by both sides" {
    through_relay
    start_sleeper
    kill -STOP "$relay"
    eventually container_has_ended
    finish_sleeper lost cluster_unreachable
    expect '.cleanup == "pending"'
}

@test "the program of a runner that is killed stops by itself" {
    start_sleeper
    stop "$pid"
    eventually container_has_ended
    [[ $(leftovers) == *"$pod"* ]]
}

@test "a pod that stays after its deletion is not reported gone" {
    start_sleeper
    admin patch pod "$pod" --patch '{"metadata": {"finalizers": ["sbx.invalid/test"]}}'
    kill -TERM "$pid"
    finish_sleeper cancelled cancelled
    admin patch pod "$pod" --patch '{"metadata": {"finalizers": null}}'
    expect '.cleanup == "pending"'
    has_text stderr "$pod may be left"
    [[ $(leftovers) == *"$pod"* ]]
}
