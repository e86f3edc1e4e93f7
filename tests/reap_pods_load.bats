#!/usr/bin/env bats
# sbx-reap --pods on many objects, and after killed runners.
# bats file_tags=ordinary

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"
load cluster
load pod
load reap_pods

@test "more objects than a page holds go in one pass" {
    of_another_host NetworkPolicy |
        /usr/bin/python3 "$SBX_TOP/tests/testbed/copy_network_policy.py" "$KUBECONFIG" 510 >names
    eventually is_due "$(tail -n 1 names)"
    reap
    expect_status 0
    expect_all 'length == 510 and all(.outcome == "gone")'
}

@test "runners that are killed at 20 moments leave nothing after one pass" {
    contracts_for 24 "command: [\"bash\", \"-c\", \"exec -a $mark sleep 0.5\"], wall_clock_ms: \"2m\"" |
        kill_at_random 4 sbx-pod
    reap --wait 2m
    expect_status 0
    expect_reaped pod gone orphaned
    [[ -z $(own_objects) ]]
    no_process_is_left
    expect_all_settled
}
