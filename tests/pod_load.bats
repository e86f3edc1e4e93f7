#!/usr/bin/env bats
# Many pods at once.
# bats file_tags=ordinary

load conformance/helpers
load cluster
load pod
load pod_hooks

@test "40 contracts, 10 at a time, under a quota of 6 pods, give 40 results and leave nothing" {
    set_quota '{"pods": "6"}'
    jq -nc 'range(40) | {command: ["echo", "\(.)"], wall_clock_ms: "3m"}' | sbx-contract >"$contract"
    capture sbx-pod -j 10 --keep-order "$contract"
    expect_status 0
    expect_all 'map(.stdout) == [range(40) | "\(.)\n"]'
    expect_cluster_clean
}
