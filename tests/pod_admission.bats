#!/usr/bin/env bats
# A real mutating webhook changes sbx's pods as managed clusters do, under sbx's own admission rules.
# shellcheck disable=SC2154 # $pod and $pid are the helpers'

load conformance/helpers
load cluster
load pod
load pod_services

MIRROR=mirror.invalid/hub/library/python:3.12-slim

managed_policy() {
    use_policy <<YAML
kubernetes:
  registry_mirrors: {docker.io: mirror.invalid/hub}
  labels: {team: data}
  annotations: {example.com/owner: "A. N. Other", karpenter.sh/do-not-disrupt: "false"}
  priority_class: ${PRIORITY:?}
YAML
}

mutate() { cat >"$SERVICES/filter"; }

# Its minimums, its ephemeral storage and its toleration.
as_autopilot() {
    mutate <<'JQ'
c.resources |= ((.requests, .limits) += {cpu: "1", memory: "256Mi", "ephemeral-storage": "1Gi"}) |
.spec.tolerations += [{key: "kubernetes.io/arch", operator: "Equal", effect: "NoSchedule",
                       value: .spec.nodeSelector["kubernetes.io/arch"]}]
JQ
}

is_mutated() {
    sbx-contract -- true | sbx-pod --dry-run | jq '.items[2]' |
        admin create --dry-run=server --output json --filename - | grep -q mutated
}

setup_file() {
    start_services
    [[ -n ${SERVICES:-} ]] || return 0
    export SBX_STATE_DIR=$BATS_FILE_TMPDIR/state PRIORITY=sbx-test-$$
    BATS_TEST_TMPDIR=$BATS_FILE_TMPDIR managed_policy
    install_sbx
    mutate <<<'.metadata.labels.mutated = "yes"'
    admin create --filename - >/dev/null <<YAML
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $PRIORITY}, value: -5,
 preemptionPolicy: Never}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: $PRIORITY}
webhooks:
  - name: managed.sbx.invalid
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://127.0.0.1:$WEBHOOK_PORT", caBundle: $(base64 -w0 "$SERVICES/tls.crt")}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NAMESPACE}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
YAML
    eventually is_mutated
}

teardown_file() {
    if [[ -n ${SERVICES:-} ]]; then
        admin delete priorityclass,mutatingwebhookconfiguration "$PRIORITY" >/dev/null 2>&1
        uninstall_sbx
    fi
    stop_services
    common_teardown_file
}

setup() {
    pod_setup
    need_services
    managed_policy
}

SMALL=(--memory 64Mi --cpu 250m --workspace 4Mi)
# Prints its share of a CPU, and then the MiB that it holds, until it is killed.
GREEDY='import time
start, used = time.monotonic(), time.process_time()
while time.monotonic() < start + 1.5: pass
print((time.process_time() - used) / (time.monotonic() - start), flush=True)
held = []
while len(held) < 20:
    held.append(b"x" * (8 << 20)); print(8 * len(held), flush=True)'

expect_held_to_contract() {
    expect '.reason == "memory" and (.stdout | split("\n")[:-1] | map(tonumber) |
        .[0] < 0.45 and .[-1] >= 48 and .[-1] <= 64) and .usage.memory_peak_bytes < 72 * 1048576'
    expect '(.enforcement.memory | endswith("+padding")) and .enforcement.cpu == "supervisor"'
    expect '.admission | map({(.field | sub(".*resources."; "")): .admitted}) | add |
        (.["spec.tolerations"] | contains("kubernetes.io/arch")) and del(.["spec.tolerations"]) ==
        ({cpu: "1", memory: "256Mi", "ephemeral-storage": "1Gi"} |
         with_entries(.key |= "limits." + .) + with_entries(.key |= "requests." + .))'
}

@test "a pod whose limits were raised holds the contract's, and the changes are on record" {
    as_autopilot
    execute "${SMALL[@]}" --start-timeout 1m -c "$GREEDY"
    expect_held_to_contract
    [[ $(jq -c 'select(.event == "end").admission' "$SBX_STATE_DIR/audit.jsonl") == "$(jq -c .admission <<<"$output")" ]]
    expect_cluster_clean
}

@test "so does a warm pod" {
    only_with_all
    as_autopilot
    open_stream --warm 1
    sbx-contract --id first --start-timeout 1m "${SMALL[@]}" -c 1 >&"$stream"
    result_of first
    eventually idle_are 1
    sbx-contract --id second --start-timeout 1m "${SMALL[@]}" -c "$GREEDY" >&"$stream"
    result_of second
    expect '.start == "warm"'
    expect_held_to_contract
    close_stream
}

@test "so does each step of a live session" {
    only_with_all
    as_autopilot
    live_step "${SMALL[@]}" -c 'x = 41'
    live_step "${SMALL[@]}" -c 'x + 1'
    expect_kept 42
    live_step "${SMALL[@]}" -c "$GREEDY"
    expect_held_to_contract
}

@test "a program that meets a lowered limit is told who lowered it" {
    only_with_all
    mutate <<<'c.resources |= ((.requests, .limits) += {memory: "64Mi"})'
    execute --memory 256Mi --start-timeout 1m -c 'x = b"x" * (16 << 20)'
    expect_status 0
    execute --memory 256Mi --start-timeout 1m -c 'x = b"x" * (128 << 20)'
    expect '.reason == "memory" and (.message | contains("admission had lowered to 64Mi"))'
}

@test "a pod with little CPU has time to fill what was added" {
    only_with_all
    mutate <<<'c.resources |= ((.requests, .limits) += {memory: "1536Mi"})'
    execute --memory 64Mi --cpu 50m --start-timeout 3m -- echo ran
    expect '.stdout == "ran\n" and (.enforcement.memory | endswith("+padding"))'
}

@test "Fargate's scheduler and priority are accepted together, and a system priority alone is not" {
    local priority='.spec += {priorityClassName: "system-node-critical", priority: 2000001000,
                             preemptionPolicy: "PreemptLowerPriority"}'
    mutate <<<"$priority"
    execute -- true
    expect '.reason == "admission" and (.message | contains("a system priority"))'

    mutate <<<"$priority"' | .spec.schedulerName = "fargate-scheduler"'
    seal --start-timeout 1m -- echo ran
    start_runner
    await_pod
    admin create --raw "/api/v1/namespaces/$NAMESPACE/pods/$pod/binding" --filename - <<<"{
        \"apiVersion\": \"v1\", \"kind\": \"Binding\", \"metadata\": {\"name\": \"$pod\"},
        \"target\": {\"name\": \"$(admin get nodes --output 'jsonpath={.items[0].metadata.name}')\"}}"
    finish
    read_results stdout
    expect --arg own "$PRIORITY" '.stdout == "ran\n" and (.admission | sort_by(.field)) == [
        {field: "spec.priorityClassName", sent: $own, admitted: "system-node-critical"},
        {field: "spec.schedulerName", sent: null, admitted: "fargate-scheduler"}]'
    expect '(.enforcement.memory + .enforcement.cpu) | test("padding|supervisor") | not'
}

@test "an image is taken from a mirror that the policy names, and from no other" {
    tag_image $MIRROR
    mutate <<<'c.image |= "mirror.invalid/hub/library/" + .'
    execute --start-timeout 1m -c 'print("ran")'
    expect --arg mirror $MIRROR '.stdout == "ran\n" and
        .admission == [{field: "spec.containers[0].image", sent: "python:3.12-slim", admitted: $mirror}]'

    mutate <<<'c.image |= "other.invalid/" + .'
    execute -c 1
    expect '.reason == "admission" and (.message | test("approved registry.*registry_mirrors"))'
    mutate <<<'c.image = "mirror.invalid/hub/library/node:22-slim"'
    execute -c 1
    expect '.reason == "admission" and (.message | test("changed the pod.*image.*registry_mirrors"))'
    expect_cluster_clean
}

@test "a mesh that heeds the pod's marks adds nothing, and one that does not is refused" {
    local sidecar='.spec.containers += [c | .name = "proxy"]'
    mutate <<<"if .metadata | .labels[\"sidecar.istio.io/inject\"] == \"false\" and .labels.team == \"data\"
        and .annotations[\"linkerd.io/inject\"] == \"disabled\" then . else $sidecar end"
    execute --start-timeout 1m -- echo ran
    expect '.stdout == "ran\n" and (has("admission") | not)'

    mutate <<<"$sidecar"
    execute -- echo ran
    expect '.reason == "admission" and .started_at == null and (.message | contains("containers[1]"))'
    expect_cluster_clean
}

@test "a limit that was raised too far is refused" {
    mutate <<<'c.resources.limits.memory = "6Gi"'
    execute -- true
    expect '.reason == "admission" and (.message | contains("takes up at most 4Gi"))'
    mutate <<<'c.resources.limits.cpu = "65"'
    execute -- true
    expect '.reason == "admission" and .started_at == null'
}
