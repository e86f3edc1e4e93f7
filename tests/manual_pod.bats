#!/usr/bin/env bats
# The part of the manual that needs a cluster.

load conformance/helpers
load cluster
load pod
load pod_hooks
load manual

@test "the opening example of sbx-pod(1) prints what it shows" {
    opening_example sbx-pod.1 | run_example
    [[ -z $(own_objects) ]]
}
