#!/usr/bin/env bats
# kubernetes.resource: sandbox, on a real API server with stand-ins for the CRD and the controller.
# The namespace's Roles allow no bare pod. The tests of the cluster's garbage collector are last,
# since it takes up to 30 s to notice a new CRD.

load conformance/helpers
load cluster
load pod
load agent_sandbox
load mirror

use_sandboxes() {
    use_policy <<YAML
kubernetes: {resource: sandbox, accept_unverified_network: true}
capabilities: {db: {cidrs: [192.0.2.0/24], ports: [5432]}}
YAML
}

setup_file() {
    has_cluster && ! has_real_agent_sandbox || return 0
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR use_sandboxes
    install_sbx
    kubeconfig_for sbx-reaper >"$BATS_FILE_TMPDIR/reaper.json"
    install_crd
    start_controller
}

teardown_file() {
    [[ -z ${NAMESPACE:-} ]] || { stop_controller && uninstall_sbx && remove_crd; }
    common_teardown_file
}

setup() {
    pod_setup
    [[ -n ${NAMESPACE:-} ]] || not_applicable "the cluster has the real Agent Sandbox"
    use_sandboxes
    make_state_directory
}

teardown() {
    [[ -z ${NAMESPACE:-} || -s $BATS_FILE_TMPDIR/controller.pid ]] || { install_crd && start_controller; }
    quota_teardown
}

own_objects() { admin get sandboxes,pods,networkpolicies --output name --selector "sbx/state=$(state_id)"; }
has_no_objects() { [[ -z $(own_objects) ]]; }
await_collector() { eventually has_no_objects || eventually has_no_objects; }
only_with_all() { [[ -n ${SBX_TEST_ALL:-} ]] || not_applicable "only with tests/run --all"; }
reap() { capture sbx-reap --pods --kubeconfig "$BATS_FILE_TMPDIR/reaper.json" "$@"; }
made_times() { [[ $(grep -cx "$1" "$BATS_FILE_TMPDIR/made") == "$2" ]]; }
as_runner() { kubectl --cache-dir "$BATS_FILE_TMPDIR/kubectl" "$@"; }

# planned KIND: that object of a run from another host.
planned() {
    sbx-contract -- true | sbx-pod --dry-run --state-dir other | jq -c --arg kind "$1" '.items[] | select(.kind == $kind)'
}

# expect_finding NAME STATUS [TEXT]: in its detail or its cure.
expect_finding() {
    expect "any(.checks[]; .name == \"$1\" and .status == \"$2\" and (.detail + .cure | test(\"${3:-}\")))"
}

# The controller may make a warm pod just as its Sandbox is deleted, which leaves it to the collector.
end_stream() {
    exec {stream}>&-
    finish
    await_collector
    expect_cluster_clean
}

expect_unstarted() {
    expect "[.reason, .started_at, .cleanup] == [\"$1\", null, \"complete\"] and (.message | test(\"$2\"))"
}

@test "a missing CRD, an old one and a missing controller are each named, with the fix" {
    stop_controller
    # The API server holds a create of a new kind for 2 s, and the controller is missed 1 s later.
    execute --start-timeout 7s -- true
    expect_unstarted cluster_unreachable "no controller has answered.*runs and watches the namespace $NAMESPACE"
    expect_cluster_clean
    remove_crd
    execute -- true
    expect_unstarted admission "no CRD.*install Agent Sandbox"
    capture sbx-pod --check
    expect_status 4
    expect_finding sandbox failed "no CRD.*install Agent Sandbox"
    reap
    expect_status 0
    install_crd old
    execute -- true
    expect_unstarted admission "serves agents.x-k8s.io/v1alpha1, and sbx needs agents.x-k8s.io/v1beta1.*upgrade"
}

@test "--dry-run and --manifests follow each tenant's resource" {
    use_policy <<<'tenants: {default: {}, mixed: {kubernetes: {resource: sandbox}},
        apart: {namespace: apart, kubernetes: {resource: sandbox}}, plain: {namespace: plain}}'
    capture sbx-pod --dry-run < <(sbx-contract --tenant mixed -- true && sbx-contract -- true)
    expect_all 'map(.items[2].kind) == ["Sandbox", "Pod"] and (.[0].items[2] |
        .apiVersion == "agents.x-k8s.io/v1beta1" and .spec.shutdownPolicy == "Delete" and
        .spec.podTemplate.metadata.labels == .metadata.labels and
        ((.spec.shutdownTime | sub("\\..*"; "Z") | fromdate) - now - .spec.podTemplate.spec.activeDeadlineSeconds | . > -30 and . <= 0))
        and (.[0].items[2].spec.podTemplate.spec | keys) == (.[1].items[2].spec | keys)'
    output=$(sbx-pod --manifests | NAMESPACE='' admin create --dry-run=client --validate=false --filename - --output json)
    expect_all 'map(select(.kind == "Role" and .metadata.name == "sbx-runner") | {(.metadata.namespace):
        [.rules[] | select(.verbs | index("create")).resources[] | select(. == "pods" or . == "sandboxes")]}) |
        add == {sbx: ["pods", "sandboxes"], apart: ["sandboxes"], plain: ["pods"]}'
    use_policy <<<'kubernetes: {resource: Sandboxes}'
    capture sbx-pod --manifests
    expect_stderr "kubernetes.resource"
}

@test "the runner's account gets no more from the controller than it could make itself" {
    planned Sandbox >good.json
    as_runner create --dry-run=server --filename good.json
    jq '.spec.podTemplate + {apiVersion: "v1", kind: "Pod", metadata}' good.json >pod.json
    run ! as_runner create --dry-run=server --filename pod.json
    [[ $output == *'cannot create resource "pods"'* ]]
    local change words
    while IFS=: read -r change words; do
        jq "$change" good.json >bad.json
        run ! as_runner create --dry-run=server --filename bad.json
        [[ $output == *"$words"* ]]
    done <<'TABLE'
del(.spec.shutdownTime):must have a shutdownTime
del(.spec.shutdownPolicy):must have a shutdownTime
.spec.service = true:no Service
.spec.volumeClaimTemplates = [{}]:no volume claims
.metadata.annotations["agents.x-k8s.io/pod-name"] = "canary":another pod
TABLE
    echo 'runtimes: {python: {image: unapproved.invalid/python}}' >>"$SBX_POLICY"
    execute -c pass
    expect_unstarted admission "controller has made no pod.*approved"
    expect_cluster_clean
}

@test "a pod that the controller replaces is deleted, and its contract does not run again" {
    start_sleeper --capability db
    output=$(admin get networkpolicy "$pod" --output json)
    expect '(.metadata.ownerReferences | map(.kind)) == ["Sandbox", "Pod"] and (.spec.egress | length) == 1'
    kill -STOP "$pid"
    admin delete pod "$pod" --now
    eventually made_times "$pod" 2
    kill -CONT "$pid"
    finish_sleeper lost deleted
    expect_cluster_clean
    [[ -z ${SBX_TEST_NODE_IS_HERE:-} ]] || eventually programs_are 0
}

@test "a live session keeps one Sandbox" {
    live_step -c 'total = 40'
    live_step -c 'total + 2'
    expect_kept 42
    [[ $(own_objects | wc -l) == 3 ]]
    sbx-reap --session work
    has_no_objects
}

@test "sbx-reap deletes a dead run's Sandbox before its pod, and never a stranger's" {
    planned Sandbox | jq '.metadata.annotations["sbx/expires-after-seconds"] = "0" |
        .spec.podTemplate.spec.schedulingGates = [{name: "sbx/test"}]' >expired.json
    # Its pod has every mark of a run that is long over.
    jq '.spec.podTemplate.metadata = (.metadata | {labels, annotations}) | del(.metadata.labels)' expired.json |
        admin create --filename -
    local strangers
    strangers=$(jq -r .metadata.name expired.json)
    start_sleeper
    reap
    expect_output ""
    stop "$pid"
    reap --dry-run
    expect_all 'map(.thing) == ["sandbox", "pod", "network_policy", "run"]'
    # A reaper whose policy no longer has Sandboxes goes by the run's record.
    SBX_POLICY=/dev/null reap
    expect_status 0
    expect_all '.[0].thing == "sandbox" and .[-1].thing == "run" and all(.outcome == "gone")'
    has_no_objects
    made_times "$pod" 1
    made_times "$strangers" 1

    admin patch sandbox "$strangers" --type merge --patch "$(jq '{metadata: {labels: .metadata.labels}}' expired.json)"
    reap
    expect_all '.[0] | [.thing, .reason, .outcome] == ["sandbox", "expired", "gone"]'
}

@test "runs take turns in a full quota, and a warm pod does not keep its last place" {
    set_quota '{"pods": "1"}'
    open_stream --warm 1 -j 2
    eventually has_text stderr "last place in the quota"
    send first <<<'echo 1'
    send second <<<'echo 2'
    result_of first
    expect_lines 1
    result_of second
    expect_lines 2
    expect '.admission == null'
    end_stream
}

@test "a claim gives the Sandbox the run's marks and the run's time, and a cancellation removes it" {
    open_stream --warm 1
    eventually idle_are 1
    send sleeper --timeout 2m <<<'sleep 25'
    eventually has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"claimed"'
    output=$(admin get sandboxes --selector sbx/execution=sleeper --output json)
    expect '.items[0] | (.spec.shutdownTime | sub("\\..*"; "Z") | fromdate) as $end_time |
        $end_time > now + 120 and $end_time - (.metadata.creationTimestamp | fromdate) ==
        (.metadata.annotations["sbx/expires-after-seconds"] | tonumber)'
    eventually eval '[[ -n $(admin get pods --selector sbx/execution=sleeper --output name) ]]'
    capture sbx-reap --cancel sleeper
    result_of sleeper
    expect '.status == "cancelled" and .cleanup == "complete"'
    end_stream
}

@test "packages are installed in a Sandbox of their own" {
    only_with_all
    start_mirror
    use_mirror_policy <<YAML
kubernetes: {resource: sandbox, accept_unverified_network: true}
mirror: {python: {url: "$ORIGIN/simple", allow: [tree, leaf], $REACH}}
YAML
    : >"$BATS_FILE_TMPDIR/made"
    execute -c 'import tree; print(tree.leaf.VERSION)' --install tree --start-timeout 2m
    stop_mirror
    [[ $output != *"no working pip"* ]] || unavailable "the image for Python has no pip"
    expect_lines 2.0
    [[ $(sort -u "$BATS_FILE_TMPDIR/made" | wc -l) == 2 ]]
    expect_cluster_clean
}

@test "--check tries its promises through Sandboxes, and leaves nothing" {
    only_with_all
    capture sbx-pod --check
    expect_status 0
    local name
    for name in account sandbox privileges memory network admission python; do
        expect_finding "$name" ok
    done
    expect_finding cni '\(.status)' "^without the filter"
    await_collector
    stop_controller
    capture sbx-pod --check
    expect_status 4
    expect_finding sandbox failed "no controller has answered"
}

@test "after a runner is killed, the cluster removes everything at shutdownTime" {
    start_sleeper
    stop "$pid"
    admin patch sandbox "$pod" --type merge --patch "{\"spec\": {\"shutdownTime\": \"$(date -u +%FT%TZ)\"}}"
    await_collector
    reap
    expect_all 'map([.thing, .outcome]) == [["run", "gone"]]'
}
