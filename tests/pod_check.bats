#!/usr/bin/env bats
# sbx-pod --check on a real cluster.

load helpers
load cluster
# shellcheck source=tests/pod_setup.bash
source "$BATS_TEST_DIRNAME/pod_setup.bash"

setup_file() {
    has_cluster || return 0
    export SBX_STATE_DIR=$BATS_FILE_TMPDIR/state SBX_POLICY=/dev/null
    set_up_namespace
}

setup() {
    common_setup
    need_cluster
}

# expect_finding NAME STATUS [TEXT]: in its detail or its cure.
expect_finding() {
    # shellcheck disable=SC2016 # jq's
    expect --arg name "$1" --arg status "$2" --arg text "${3:-}" \
        'any(.checks[]; .name == $name and .status == $status and (.detail + .cure | contains($text)))'
}

@test "--check passes a namespace that was set up, names what is weak in it, and leaves nothing" {
    use_policy <<<'runtimes: {python: {command: [/opt/host/bin/python3]},
           javascript: {image_command: [absent]}}
risk: {critical: {runtime_class: absent}}'
    admin create --filename - <<'YAML'
{apiVersion: v1, kind: List, items: [
  {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a-for-others},
   spec: {podSelector: {matchExpressions: [{key: sbx/run, operator: DoesNotExist}]}, ingress: [{}]}},
  {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: b-for-sbx},
   spec: {podSelector: {matchLabels: {app.kubernetes.io/managed-by: sbx}}, egress: [{}]}}]}
YAML
    capture sbx-pod --check --kubeconfig "$BATS_FILE_TMPDIR/runner.json"
    expect_status 0
    local name
    for name in server account privileges filesystem syscalls workspace memory pids cpu network \
        admission python shell command state; do
        expect_finding "$name" ok
    done
    expect_finding policies weak b-for-sbx
    expect_finding kernel weak gVisor
    expect_finding kernel weak absent
    expect_finding javascript weak absent
    expect 'any(.checks[]; .name == "cni" and (.detail | startswith("without the filter")))'
    [[ -z $(own_objects) && $(jq -r .event "$SBX_STATE_DIR/audit.jsonl") == check ]]
}

@test "--check names the cure for an account without rights, and a namespace without the set-up" {
    kubeconfig_for sbx-reaper >reaper.json
    capture sbx-pod --check --kubeconfig reaper.json
    expect_status 4
    expect_finding account failed "may not create pods"
    capture sbx-pod --check --namespace "$(new_namespace)"
    cluster_teardown_file
    expect_status 4
    expect_finding account weak Secrets
    expect_finding privileges failed --manifests
}
