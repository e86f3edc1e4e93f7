# For tests of sbx-pod. Load it after cluster.

# Applies sbx-pod --manifests to a new $NAMESPACE, and makes $KUBECONFIG that of its runner.
install_sbx() {
    has_cluster || return 0
    NAMESPACE=$(new_namespace_name)
    KUBECONFIG=$(cluster_scratch)/runner.json
    export NAMESPACE KUBECONFIG
    sbx-pod --namespace "$NAMESPACE" --manifests >"$(cluster_scratch)/manifests.yaml"
    NAMESPACE='' admin create --filename "$(cluster_scratch)/manifests.yaml" >/dev/null
    kubeconfig_for sbx-runner >"$KUBECONFIG"
    eventually quota_is_counted

    # Then a test can watch a pod's processes with pgrep.
    [[ $(admin get nodes --output 'jsonpath={..bootID}') != "$(</proc/sys/kernel/random/boot_id)" ]] ||
        export SBX_TEST_NODE_IS_HERE=yes
}

uninstall_sbx() {
    has_cluster || return 0
    NAMESPACE='' admin delete --wait=false --filename "$(cluster_scratch)/manifests.yaml" >/dev/null
}

quota_is_counted() {
    admin get resourcequotas --output json | jq -e 'all(.items[]; .status.hard == .spec.hard)' >/dev/null
}

# set_quota JSON: over the namespace's own, until quota_teardown.
set_quota() {
    admin create --filename - >/dev/null <<<"{\"apiVersion\": \"v1\", \"kind\": \"ResourceQuota\",
        \"metadata\": {\"name\": \"tight\"}, \"spec\": {\"hard\": $1}}"
    eventually quota_is_counted
}

quota_teardown() {
    ! has_cluster || admin delete resourcequota tight --ignore-not-found >/dev/null
    conformance_teardown
}

# The pods and NetworkPolicies that runs in this test's state directory have made.
own_objects() {
    admin get pods,networkpolicies --output name --selector "sbx/state=$(state_id)"
}

state_id() { jq -r .id "$SBX_STATE_DIR/state.json"; }

expect_cluster_clean() {
    expect '.cleanup == "complete"'
    [[ -z $(own_objects) && -z $(ls -A "$SBX_STATE_DIR/runs") ]]
}

# through_relay: from here on $KUBECONFIG leads through a process, $relay, that the test may end.
through_relay() {
    local server
    server=$(jq -r '.clusters[0].cluster.server' "$KUBECONFIG")
    [[ $server == https://127.0.0.1:* ]] || not_applicable "the API server is not on the loopback"
    background /usr/bin/python3 "$SBX_TOP/tests/testbed/relay.py" "${server##*:}" >relay.port
    # shellcheck disable=SC2034,SC2154 # for the test; set by background
    relay=$pid
    eventually has_text relay.port .
    jq ".clusters[0].cluster.server = \"https://127.0.0.1:$(<relay.port)\"" "$KUBECONFIG" >relayed.json
    export KUBECONFIG=$PWD/relayed.json
}

# For the files that test sbx-pod alone.
pod_setup() {
    local runners=${KUBECONFIG:-}
    conformance_setup
    need_cluster
    export KUBECONFIG=$runners SBX_RUNNER=sbx-pod
}

# start_sleeper [LIMIT]...: returns once a program runs in $pod. The runner is $pid.
start_sleeper() {
    seal_shell --timeout 2m "$@" <<<"echo started; exec -a \$MARK sleep 60"
    start_runner --raw --result result.json
    eventually has_text stdout started
    # shellcheck disable=SC2034 # for the test
    pod=$(own_objects | sed -n 's|^pod/||p')
}

# finish_sleeper STATUS REASON
finish_sleeper() {
    finish
    read_results result.json
    expect "[.status, .reason, .stdout] == [\"$1\", \"$2\", \"started\\n\"]"
}

# open_stream OPTION...: the runner is $pid, and its input stays open until close_stream.
open_stream() {
    mkfifo contracts
    background sbx-pod "$@" contracts >results 2>stderr
    exec {stream}>contracts
}

# send ID [ARGUMENT]... < SHELL: in the image for Python, which is what is warmed first.
send() {
    sbx-contract --id "$1" --start-timeout 2m "${@:2}" \
        -c "import os; os.execlp('sh', 'sh', '-c', '''$(cat)''')" >&"$stream"
}

result_of() {
    eventually has_text results "\"execution_id\":\"$1\""
    output=$(grep "\"execution_id\":\"$1\"" results)
    keep_documents <<<"$output"
}

close_stream() {
    exec {stream}>&-
    finish
    expect_cluster_clean
}

idle_are() { [[ $(sbx-audit --active 2>/dev/null | grep -c '"state":"idle"') == "$1" ]]; }

live_step() { execute --session work --live --start-timeout 2m "$@"; }

expect_kept() {
    expect --arg value "$1" '.status == "succeeded" and .value == $value and .session.variables == "kept"'
}
