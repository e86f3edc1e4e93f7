#!/usr/bin/env bats
# A pod is made with no job, and no process of its program runs while it is frozen.

load conformance/helpers
load cluster
load pod
load pod_hooks

@test "a frozen pod holds back its program, goes on when thawed, and can be destroyed" {
    capture "$SBX_BUILD/unit/pod_freeze" "$NAMESPACE" 'while sleep 0.05; do echo tick; done & wait'
    expect_status 0
    # shellcheck disable=SC2154 # set by capture
    [[ $output == $'started frozen: silent\nthawed: output\nfrozen: silent\nthawed: output' ]]
    [[ -z $(admin get pods,networkpolicies --output name --selector sbx/state=test) ]]
}
