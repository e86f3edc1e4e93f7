#!/usr/bin/env bats
# sbx-pod --warm: a warm pod is as good as a run's own, and no run depends on getting one.

load conformance/helpers
load cluster
load pod
load reap_pods

teardown() { quota_teardown; }

# logged EVENT FIELD: of each such record, a line each.
logged() { jq -r "select(.event == \"$1\") | $2" "$SBX_STATE_DIR/audit.jsonl"; }

@test "each is claimed once, by its own tenant, holds exact limits, and is replaced" {
    open_stream --warm 2
    eventually idle_are 2
    head -c 100000 /dev/zero >data
    send first --input data <<'EOF'
echo $(($(stat -fc '%a * %S' .) / 1048576)) $(ls -A)
cd /sys/fs/cgroup; [ -e memory.max ] || cd memory
limit=$(cat memory.max memory.limit_in_bytes 2>/dev/null)
echo $(((limit - $(grep -w shmem memory.stat | cut -d' ' -f2) + 524288) / 1048576))
echo >/tmp/left
EOF
    result_of first
    expect '.stdout == "64 data main.py out\n514\n"' # 2 MiB are the agent's, as in any pod
    expect '.start == "warm"'
    send stranger --tenant other <<<'true' # while the other pod is idle
    result_of stranger
    expect '.start == "cold"'

    eventually idle_are 2
    send second <<<'ls -A /tmp'
    result_of second
    expect_all '.[0] | .status == "succeeded" and .stdout == ""'
    close_stream
    expect_status 0
    [[ $(logged claimed .execution_id) == $'first\nsecond' && ! -s stderr ]]
    diff <(logged idle .pod | sort -u) <({ logged claimed .pod && logged destroyed .pod; } | sort)
}

@test "a claimed pod is cancelled as its run, and an idle one is reaped only once its runner is dead" {
    open_stream --warm 1
    eventually idle_are 1
    local record=("$SBX_STATE_DIR"/used/*)
    ln "${record[0]}" record
    send sleeper <<<'sleep 25'
    eventually has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"claimed"'
    [[ $(admin get pods,networkpolicies --output name --selector sbx/execution=sleeper | wc -l) == 2 ]]
    # What a reaper sees that listed the pod before the claim, and opened its record during it.
    admin annotate pods --selector sbx/execution=sleeper --overwrite \
        "sbx/contract-digest=sha256:${record[0]##*-}"
    cp record "${record[0]}"
    eventually idle_are 1
    reap
    [[ -z $output ]]
    reap --cancel sleeper
    result_of sleeper
    expect '.status == "cancelled"'

    stop "$pid"
    admin wait pods --selector "sbx/state=$(state_id)" --for 'jsonpath={.status.phase}=Succeeded'
    reap
    expect_all 'map(.thing) == ["pod", "network_policy", "run"]'
    [[ -z $(own_objects) && -z $(ls -A "$SBX_STATE_DIR/runs") ]]
    [[ $(logged end .execution_id) == sleeper && $(logged destroyed .execution_id) == idle_* ]]
}

@test "a run does without a tampered pod, and waits only for idle ones in its own quota" {
    local full
    full=$(new_namespace)
    use_policy <<<"tenants: {default: {}, far: {namespace: $full}}"
    export KUBECONFIG=$SBX_TEST_KUBECONFIG
    set_quota '{"limits.memory": "2100Mi"}'
    open_stream --warm 3 --namespace "$NAMESPACE"
    NAMESPACE=$full admin create serviceaccount sbx-workload
    NAMESPACE=$full set_quota '{"pods": "0"}'
    eventually idle_are 3
    admin delete networkpolicy --selector "sbx/state=$(state_id)"
    send cold <<<'true'
    result_of cold
    has_text stderr "its NetworkPolicy was deleted"

    sbx-contract --id far --tenant far --timeout 1m -c pass >&"$stream"
    result_of far
    expect '.reason == "quota"'
    eventually idle_are 2
    send large --memory 1700Mi <<<'true'
    result_of large
    expect_all '.[0].status == "succeeded"'
    close_stream
    [[ -z $(logged claimed .pod) && $(logged destroyed .message) == *"a run needs its room"* ]]
}

@test "Python has started before the claim, and one that cannot wait costs only one pod" {
    local code='import os; print("LD_PRELOAD" in os.environ)'
    open_stream --warm 1
    eventually idle_are 1
    admin exec "$(own_objects | grep pod/)" -- sh -c 'cat /proc/[0-9]*/comm' | grep -qx python3
    sbx-contract --id early -c "$code" >&"$stream"
    result_of early
    expect '.start == "warm" and .stdout == "False\n"'
    close_stream
    [[ ! -s stderr ]]

    rm contracts
    use_policy <<<'runtimes: {python: {image_command: [env, -u, LD_PRELOAD, python3]}}'
    open_stream --warm 1
    eventually idle_are 1
    sbx-contract --id late -c "$code" >&"$stream"
    result_of late
    expect '.start == "warm" and .stdout == "False\n"'
    close_stream
    [[ $(<stderr) == *"later ones start Python only with its program" ]]
}
