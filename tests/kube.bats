#!/usr/bin/env bats
# The Kubernetes client, against a real cluster.

load kube
load cluster

# pod NAME: prints a manifest that Pod Security admits.
pod() {
    config_map "$1" | jq --arg image "$SBX_TEST_IMAGE" '.kind = "Pod" | .spec = {
        automountServiceAccountToken: false, terminationGracePeriodSeconds: 1,
        securityContext: {runAsNonRoot: true, runAsUser: 1000,
            seccompProfile: {type: "RuntimeDefault"}},
        containers: [{name: "main", $image, command: ["sleep", "300"],
            securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: ["ALL"]}}}]}'
}

setup_file() {
    cluster_setup_file
    has_cluster || return 0
    pod host | admin create --filename -
    admin create serviceaccount writer
    admin create role writer --verb create,get --resource configmaps
    admin create rolebinding writer --role writer --serviceaccount "$NAMESPACE:writer"
    kubeconfig_for writer >"$BATS_FILE_TMPDIR/writer.json"
}

teardown_file() { cluster_teardown_file; }

is_running() { "$KUBE_CLIENT" --namespace "$NAMESPACE" exec host true </dev/null 2>/dev/null; }

need_pod() { need_cluster && eventually is_running; }

uid_of() { jq -r .metadata.uid <<<"$output"; }

@test "the server tells its version and its time" {
    need_cluster
    kube server
    expect '(.version | startswith("v1.")) and (.time / 1000 - now | fabs < 3600)'
}

@test "an object is created once, read and patched" {
    need_cluster
    kube create dry < <(config_map one)
    expect '.metadata.name == "one"'
    kube get configmaps one
    expect_output null
    kube create < <(config_map one)
    uid=$(uid_of)
    kube create < <(config_map one)
    expect_failure admission "already exists"
    expect '.is_name_taken and (.may_exist | not)'

    kube patch configmaps one <<<'{"metadata": {"uid": "other"}, "data": {"a": "wrong"}}'
    expect_output null
    kube patch configmaps one <<<"{\"metadata\": {\"uid\": \"$uid\"}, \"data\": {\"b\": \"right\"}}"
    kube get configmaps one
    expect '.data == {b: "right"}'
}

@test "each refusal has its reason" {
    need_cluster
    kube create < <(pod slip | jq '.spec.securityContext.runAsUsr = 5')
    expect_failure admission 'unknown field "spec.securityContext.runAsUsr"'
    kube create < <(pod weak | jq '.spec.hostPID = true')
    expect_failure admission PodSecurity
    kube create < <(config_map lost | jq '.metadata.namespace += "-not"')
    expect_failure admission "not found"

    kube --kubeconfig "$BATS_FILE_TMPDIR/writer.json" create < <(pod denied)
    expect_failure forbidden 'cannot create resource "pods"'
    kube --kubeconfig "$BATS_FILE_TMPDIR/writer.json" create < <(config_map allowed)
    expect_status 0
}

@test "a name cannot lead to another path" {
    need_cluster
    for name in "" .. a/b "a?b"; do
        kube delete configmaps "$name" uid
        expect_failure bad_input "cannot name a ConfigMap"
    done
}

@test "clients that race for a quota's last places get them, or hear that it is full" {
    need_cluster
    NAMESPACE=$(new_namespace)
    admin create quota tight --hard pods=4
    for n in {1..8}; do pod "racer-$n" | jq '.spec.schedulerName = "none"' >"$n.json"; done
    is_counted() { [[ $(admin get quota tight --output 'jsonpath={.status.hard.pods}') == 4 ]]; }
    eventually is_counted # admission ignores a quota that has no status yet
    for manifest in *.json; do
        background "$KUBE_CLIENT" create <"$manifest" >>made 2>>refused
    done
    for pid in "${started[@]}"; do finish; done
    output=$(<made) expect_all 'map(.kind // .may_exist) |
        sort == [range(4) | false] + [range(4) | "Pod"]'
    [[ $(grep -c '^quota: .*exceeded quota: tight' refused) == 4 ]]
}

@test "a list has every page, and only what is selected" {
    need_cluster
    NAMESPACE=$(new_namespace)
    config_map x | jq '{apiVersion: "v1", kind: "List", items: [range(510) as $n | .metadata +=
        {name: "page-\($n)", labels: {last: "\($n == 509)"}}]}' |
        admin create --validate=false --filename - >/dev/null
    kube list configmaps last
    expect '.items | map(.metadata.name) | unique | length == 510'
    kube list configmaps 'last in (true)'
    expect '.items | map(.metadata.name) == ["page-509"]'
}

@test "a deletion is by uid, and asked is not gone" {
    need_cluster
    kube create < <(config_map held | jq '.metadata.finalizers = ["sbx.invalid/test"]')
    uid=$(uid_of)
    kube delete configmaps held some-other-uid
    expect_output $'absent\ngone'
    kube get configmaps held
    expect '.metadata | .uid and .deletionTimestamp == null'

    kube --timeout 3000 delete configmaps held "$uid"
    held=$stderr
    kube patch configmaps held <<<'{"metadata": {"finalizers": null}}'
    [[ $held == *"is still there"* ]]
    kube delete configmaps held "$uid"
    expect_output $'absent\ngone'
}

@test "a cancellation ends a call, but not one that cleans up" {
    need_cluster
    kube create < <(config_map doomed)
    uid=$(uid_of)
    kube --cancelled delete configmaps doomed "$uid"
    expect_failure cancelled cancelled
    kube --cancelled --cleaning delete configmaps doomed "$uid"
    expect_output $'asked\ngone'
}

@test "a create whose answer was lost finds its own object, and never a stranger's" {
    need_cluster
    use_fake '[{forward: true, then: "drop"}]' "$BATS_FILE_TMPDIR/writer.json"
    kube create < <(config_map unanswered)
    expect_status 0
    [[ $(uid_of) == "$(admin get configmap unanswered --output 'jsonpath={.metadata.uid}')" ]]
    expect_requests 'map(.method) == ["POST", "POST", "GET"]'

    use_fake '[{then: "drop"}]' "$BATS_FILE_TMPDIR/writer.json"
    kube create < <(config_map unanswered)
    expect_failure admission "already exists"
    expect '.is_name_taken and (.may_exist | not)'
}

@test "a watch follows one object, through the server's clean ends" {
    need_cluster
    kube create < <(config_map followed)
    uid=$(uid_of)
    start_watch --silence 2900 watch configmaps followed "$uid"
    expect_state "present $(jq -r .metadata.resourceVersion <<<"$output")"
    kube create < <(config_map ignored)
    sleep 1.2
    kube patch configmaps followed <<<'{"data": {"a": "b"}}'
    expect_state "present $(jq -r .metadata.resourceVersion <<<"$output")"
    kube delete configmaps followed "$uid"
    expect_state "gone *"
    kill -TERM "$pid"
    finish
    expect_status 0
}

@test "a watch that is not allowed says so" {
    need_cluster
    start_watch --kubeconfig "$BATS_FILE_TMPDIR/writer.json" watch configmaps followed uid
    expect_state "trouble forbidden"
}

@test "exec gives the exit code and stderr, and passes arguments as they are" {
    need_pod
    kube exec host sh -c 'echo "$1"; echo oops >&2; exit 3' - 'a b&c=%41+ü' </dev/null
    expect_output 'a b&c=%41+ü'
    expect_stderr "exited 3 oops"
}

@test "exec carries megabytes both ways at once, to a slow reader" {
    need_pod
    head -c 8M /dev/urandom >sent
    # The command outlives its output, or the server may drop the end of it.
    { cat sent && eventually test -e read; } |
        "$KUBE_CLIENT" --namespace "$NAMESPACE" exec host cat |
        { sleep 0.5 && head -c 8M >received && touch read; }
    cmp sent received
}

@test "pings keep a quiet exec alive" {
    need_pod
    kube --silence 3000 exec host sleep 4 </dev/null
    expect_stderr "exited 0"
}

@test "an exec that does not start says whether to try again" {
    need_pod
    kube exec absent true </dev/null
    expect_stderr "not_running "
    kube create < <(pod unplaced | jq '.spec.schedulerName = "none"')
    kube exec unplaced true </dev/null
    expect_stderr "not_running "
    kube exec host no-such-command </dev/null
    expect_stderr "refused "
    kube --kubeconfig "$BATS_FILE_TMPDIR/writer.json" exec host true </dev/null
    expect_stderr "refused forbidden: "
}
