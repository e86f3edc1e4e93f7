#!/usr/bin/env bats
# sbx-reap --pods on what is shared, or another's.

# shellcheck source=tests/reap.bash
source "$BATS_TEST_DIRNAME/reap.bash"
load cluster
load pod
load reap_pods

@test "another host's objects go only at their expiry, a stranger's never, in every namespace" {
    local second policy kept
    second=$(new_namespace)
    use_policy <<<"tenants: {default: {}, far: {namespace: $second}}"
    policy=$(of_another_host NetworkPolicy)
    kept=$(jq -c '(.metadata.name = "copy"), (.metadata |= (.name |= .[:-3] + "iii" | del(.labels))),
        (.metadata |= (.name |= .[:-3] + "uuu" | .labels["sbx/run"] = .name |
            .annotations["sbx/expires-after-seconds"] = "3600"))' <<<"$policy" | create)
    create <<<"$policy"
    of_another_host NetworkPolicy --tenant far | create
    eventually is_due "$second/"

    reap # whose account has no role in the second namespace
    expect_status 4
    expect_all 'map([.thing, .outcome]) == [["network_policy", "gone"], ["namespace", "failed"]]'
    capture sbx-reap --pods --kubeconfig "$SBX_TEST_KUBECONFIG" --namespace "$NAMESPACE" --tenant far
    expect_status 0
    expect_reaped network_policy gone expired
    # shellcheck disable=SC2086 # several words
    admin delete $kept
}

@test "a starting run keeps its ConfigMap, and makes it again if it lost the race" {
    set_quota '{"pods": "0"}'
    seal --start-timeout 2m -- echo ran
    start_runner
    has_objects() { [[ -n $(own_objects) ]]; }
    eventually has_objects
    reap --keep-agents 0s
    admin delete configmap --selector app.kubernetes.io/component=agent | grep deleted
    admin delete resourcequota tight
    expect_output ""
    wait "$pid"
    read_results stdout
    expect_lines ran
}

@test "a cluster that cannot be reached stops nothing local" {
    SBX_RUNNER=sbx-run make_orphan
    through_relay
    # shellcheck disable=SC2154 # set by through_relay
    stop "$relay"
    capture sbx-reap --pods
    expect_status 4
    expect_reaped run gone orphaned
    expect_all 'last | [.thing, .outcome] == ["cluster", "failed"]'
}

@test "the CronJob is accepted, and its account and arguments do the job" {
    local own
    own=$(new_namespace_name)
    sed "s/sbx-system/$own/; s/namespace: sbx}/namespace: $NAMESPACE}/" "$SBX_TOP/share/reap/cronjob.yaml" |
        sed 's/^  concurrencyPolicy.*/&\n  suspend: true/' |
        NAMESPACE='' admin create --warnings-as-errors --filename -
    kubeconfig_for sbx-reaper "$own" >job.json
    NAMESPACE=$own admin get configmap sbx-policy --output 'jsonpath={.data.policy\.yaml}' >policy.yaml
    local arguments
    mapfile -t arguments < <(NAMESPACE=$own admin get cronjob sbx-reap --output 'jsonpath={..args}' |
        jq -r '.[] | sub("^/etc/sbx/"; "")')
    eventually is_due "$(of_another_host NetworkPolicy | create | cut -d/ -f2)"
    [[ $(NAMESPACE=$own admin get cronjob sbx-reap --output 'jsonpath={..env[0].name}') == XDG_STATE_HOME ]]
    KUBECONFIG=job.json SBX_STATE_DIR='' XDG_STATE_HOME=$PWD/empty capture sbx-reap "${arguments[@]}"
    expect_status 0
    expect_reaped network_policy gone expired
    run -1 admin --as "system:serviceaccount:$own:sbx-reaper" delete networkpolicy sbx-default-deny --dry-run=server
    [[ $output == *"may not remove the default"* ]]
}
