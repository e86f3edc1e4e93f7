#!/usr/bin/env bats
# sbx-reap --pods on this state directory's runs.

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"
load cluster
load pod
load reap_pods

@test "a live run's objects stay, and an orphan's go, the pod first" {
    start_sleeper
    reap --keep-agents 0s
    expect_status 0
    expect_output ""
    kill_runner
    capture sbx-reap
    expect_status 4
    expect_stderr "give --pods"
    story_is "start end:lost cleanup:pending"
    reap --dry-run
    expect_all 'map([.thing, .outcome]) == [["pod", "due"], ["network_policy", "due"], ["run", "due"]]'
    [[ $(own_objects | wc -l) == 2 ]]
    reap --keep-agents 0s
    expect_status 0
    expect_all 'map(.thing) == ["pod", "network_policy", "config_map", "run"] and all(.outcome == "gone")'
    [[ -z $(own_objects) ]]
    story_is "start end:lost cleanup:pending cleanup:complete"
}

@test "a deletion that is accepted is not reported as gone while the object stays" {
    start_sleeper
    admin patch pod "$pod" --patch '{"metadata": {"finalizers": ["sbx.invalid/held"]}}'
    kill_runner
    reap --wait 200ms
    admin patch pod "$pod" --patch '{"metadata": {"finalizers": null}}'
    expect_status 4
    expect_all 'map([.thing, .outcome]) == [["pod", "asked"], ["run", "failed"]]'
    reap
    expect_status 0
    [[ -z $(own_objects) ]]
    expect_all_settled
}

@test "--cancel ends a pod, also that of a stopped runner" {
    start_sleeper --id awake
    capture sbx-reap --cancel awake
    expect_status 0
    expect_reaped run gone cancelled
    finish_sleeper cancelled cancelled
    expect_cluster_clean

    start_sleeper --id stopped
    kill -STOP "$pid"
    capture sbx-reap --cancel stopped --wait 100ms
    expect_status 4
    expect_reaped run asked cancelled
    reap --cancel stopped
    expect_status 0
    expect_reaped run stopped cancelled
    [[ -z $(own_objects) ]]
    kill -CONT "$pid"
    finish_sleeper cancelled cancelled
    expect_all_settled
}
