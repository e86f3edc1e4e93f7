#!/usr/bin/env bats
# A critical contract on a cluster.

load documents
load cluster
load pod
load gate

setup_file() { make_keys && install_sbx; }
teardown_file() { uninstall_sbx && common_teardown_file; }

setup() {
    pod_setup
    use_policy < <(trust_yaml)
}

teardown() { quota_teardown; }

@test "the gate comes before the cluster" {
    jq '.clusters[0].cluster.server = "https://127.0.0.1:1"' "$KUBECONFIG" >nowhere.json
    ask_critical && approve_as alice
    capture sbx-pod --kubeconfig nowhere.json asked.json
    expect_refusal approval
    capture sbx-pod --kubeconfig nowhere.json approved.json
    expect '.reason == "cluster_unreachable"'
}

@test "an approved run leaves its approval, usage samples and the cluster's events" {
    ask_critical -- sh -c 'sleep 3; echo dropped' && approve_as alice
    capture sbx-pod approved.json
    expect_lines dropped
    expect_cluster_clean
    capture sbx-audit --id "$(jq -r .execution_id asked.json)"
    expect_all '(map(.event) | .[:2] == ["approval", "start"] and .[-2:] == ["end", "cleanup"])
        and .[1].approval.approver == "alice"
        and any(.[]; .event == "usage" and .usage.pids_peak > 0)
        and any(.[]; .cluster.reason == "Scheduled")'

    execute --sign ci.pem --id ordinary -- true
    capture sbx-audit --id ordinary
    expect_all 'map(.event) == ["start", "end", "cleanup"]'
}

@test "trust that is withdrawn while the pod waits for quota stops the program" {
    set_quota '{"pods": 0}'
    ask_critical --start-timeout 1m -- echo dropped && approve_as alice
    background sbx-pod approved.json >results
    eventually starts_are 1
    rm alice.pub
    admin delete resourcequota tight
    finish
    read_results results
    expect_refusal approval alice.pub
    expect_cluster_clean
}
