#!/usr/bin/env bats
# From a contract and a policy to a pod's objects. Nothing here needs a cluster.
# shellcheck disable=SC2016 # the dollars are jq's, or the subject

# shellcheck source=tests/pod_setup.bash
source "$BATS_TEST_DIRNAME/pod_setup.bash"

# expect_pod FILTER
expect_pod() {
    expect_status 0
    expect ".items[2] | $1"
}

@test "a dry run needs no kubeconfig, records nothing and leaves the contract unused" {
    seal -- true
    capture env KUBECONFIG=/nonexistent sbx-pod --dry-run "$contract"
    expect '[.items[].kind] == ["ConfigMap", "NetworkPolicy", "Pod"] and .items[0].immutable'
    validate list <<<"$output"
    capture sbx-pod --dry-run --format text "$contract"
    [[ $output == ---*'kind: "Pod"'* ]]
    capture sbx-pod --dry-run < <(jq '.pids = 1' "$contract")
    expect_refusal digest
    [[ ! -s $SBX_STATE_DIR/audit.jsonl ]]
    capture sbx-run "$contract"
    expect_status 0
}

@test "the pod is hardened, bounded and shut in" {
    capture objects_of --timeout 8s --start-timeout 2s --cpu 500m --memory 64Mi -- true
    expect_pod '.spec | .automountServiceAccountToken == false and .enableServiceLinks == false and
        .serviceAccountName == "sbx-workload" and .restartPolicy == "Never" and
        .activeDeadlineSeconds == 134 and .securityContext.runAsNonRoot and
        .securityContext.seccompProfile.type == "RuntimeDefault" and
        ([.volumes[].emptyDir // empty] | length == 1 and .[0].medium == "Memory" and .[0].sizeLimit)'
    expect_pod '.spec.containers | length == 1 and (.[0] |
        (.securityContext | del(.runAsUser, .runAsGroup)) == {privileged: false,
        allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: ["ALL"]}}
        and (.resources | map_values(keys) | [.[]] | unique == [["cpu", "ephemeral-storage", "memory"]])
        and .resources.limits.cpu == "500m" and .resources.requests.cpu == "50m"
        and (.resources.limits.memory | tonumber / 1048576 | . >= 64 and . < 80))'
    expect '.items[1].spec == {policyTypes: ["Ingress", "Egress"],
        podSelector: {matchLabels: {"sbx/run": .items[2].metadata.labels["sbx/run"]}}}'
}

@test "objects say whose they are, and a request's text stays out of them or stays text" {
    capture objects_of --id a:b@c- --tenant t.1 --label 'x=$name' --env 'K=$(SECRET)' \
        -- echo '$(SECRET)' '$namespace'
    [[ $output != *SECRET* && $output != *'"$'* ]]
    expect --arg state "$(jq -r .id "$SBX_STATE_DIR/state.json")" '.items[1:] | all(.metadata |
        .labels["app.kubernetes.io/managed-by"] == "sbx" and .labels["sbx/state"] == $state and
        .labels["sbx/tenant"] == "t.1" and (.labels["sbx/execution"] | test("^sha256-[0-9a-f]+$"))
        and .annotations["sbx/execution-id"] == "a:b@c-" and (.name | test("^sbx-[0-9a-z]+$")) and
        .annotations["sbx/expires-after-seconds"] == "154")'
}

@test "each pod has a uid of its own, within the range" {
    use_policy <<<'kubernetes: {uid_range: 1000680000/5}'
    capture sbx-pod --dry-run -j 5 < <(for _ in 1 2 3 4 5; do request; done | sbx-contract)
    expect_all 'map(.items[2].spec.containers[0].securityContext.runAsUser - 1000680000) |
        sort == [range(5)]'
}

@test "a tenant's place is laid over the policy's, and the RuntimeClass follows the risk" {
    use_policy <<'YAML'
risk: {high: {runtime_class: gvisor}}
kubernetes:
  namespace: home
  image_pull_policy: Never
  node_selector: {pool: sbx, zone: a}
  tolerations: [{key: sbx, operator: Exists}]
  pull_secrets: [shared]
tenants:
  plain:
  own: {namespace: own, node_selector: {zone: b}, tolerations: [{key: own, value: "$name"}],
        pull_secrets: [own], uid_range: 7/1}
YAML
    capture objects_of --tenant plain -- true
    expect_pod '.metadata.namespace == "home" and (.spec | .runtimeClassName == null and
        .nodeSelector.zone == "a" and .imagePullSecrets == [{name: "shared"}] and
        .containers[0].imagePullPolicy == "Never")'
    NAMESPACE=flag capture objects_of --tenant plain -- true
    expect 'all(.items[]; .metadata.namespace == "flag")'
    NAMESPACE=flag capture objects_of --tenant own --risk high -- true
    expect_pod '.metadata.namespace == "own" and (.spec | .runtimeClassName == "gvisor" and
        .nodeSelector.pool == "sbx" and .nodeSelector.zone == "b" and
        .containers[0].securityContext.runAsUser == 7 and
        .tolerations == [{key: "sbx", operator: "Exists"}, {key: "own", value: "$name"}] and
        .imagePullSecrets == [{name: "own"}])'
    NAMESPACE=a/b capture objects_of --tenant plain -- true
    expect_status 2
}

@test "a placement is bounded by the policy, sealed, and only for a pod" {
    refuses policy <<<'placement: {gpus: 1} => max_gpus of 0'
    use_policy <<<'kubernetes: {architectures: [amd64], max_gpus: 2, gpu_resource: amd.com/gpu}
tenants: {default: , none: {max_gpus: 0}}'
    refuses policy <<'ROWS'
placement: {arch: "arm64"} => kubernetes.architectures
placement: {gpus: 3} => max_gpus of 2
placement: {gpus: 1}, tenant_id: "none" => max_gpus of 0
ROWS
    seal --arch amd64 --gpus 2 -- true
    jq -e '.placement == {arch: "amd64", gpus: 2} and .tier == "pod" and .risk == "low"' "$contract"
    capture sbx-run "$contract"
    expect_refusal tier placement sbx-pod
    use_policy <<<'kubernetes: {max_gpus: 1}'
    capture sbx-pod --dry-run "$contract"
    expect_refusal policy max_gpus
}

@test "GPUs and the architecture reach the pod" {
    use_policy <<<'kubernetes: {max_gpus: 2, gpu_resource: amd.com/gpu}'
    local agent
    for agent in "$SBX_BUILD"/libexec/sbx-agent-*; do
        capture objects_of --arch "${agent##*-}" --gpus 2 -- true
        expect_pod ".spec | .nodeSelector[\"kubernetes.io/arch\"] == \"${agent##*-}\" and
            .containers[0].resources.limits[\"amd.com/gpu\"] == \"2\" and
            .tolerations[0].key == \"amd.com/gpu\""
        jq -r '.items[0].binaryData[]' <<<"$output" | base64 -d | cmp - "$agent"
    done
}

@test "an image must be named, and from an approved registry" {
    use_policy <<'YAML'
runtimes:
  shell: {image: registry.example/team-b/bash}
  javascript: {image: registry.example/team/node}
  ruby: {command: [ruby]}
kubernetes: {registries: [docker.io/library, registry.example/team]}
YAML
    for language in python javascript; do
        capture objects_of --language $language -c 1
        expect_status 0
    done
    capture objects_of --language shell -c 1
    expect_refusal policy runtimes.shell.image kubernetes.registries
    capture objects_of --language ruby -c 1
    expect '.reason == "runtime_missing" and (.message | contains("runtimes.ruby.image"))'
}

@test "a data claim is read-only at /data/NAME, and a host's directory never reaches a pod" {
    use_policy <<<'capabilities: {data.read:a: {claim: c, mount: /srv}, data.read:b: {claim: c},
               data.read:host: {mount: /srv}}'
    capture objects_of --capability data.read:a --capability data.read:b -- true
    expect_pod '.spec | [.volumes[].persistentVolumeClaim // empty] == [{claimName: "c", readOnly: true}]
        and (.containers[0].volumeMounts[-2:] | map([.mountPath, .readOnly]) ==
             [["/data/a", true], ["/data/b", true]])'
    capture objects_of --capability data.read:host -- true
    expect_refusal policy "no claim"
}

@test "a pod is marked against meshes and eviction, and the policy's marks go over those" {
    capture objects_of -- true
    expect_pod '.metadata | .labels["sidecar.istio.io/inject"] == "false" and
        .annotations["linkerd.io/inject"] == "disabled" and
        .annotations["karpenter.sh/do-not-disrupt"] == "true" and
        .annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"'
    use_policy <<<'kubernetes: {labels: {team: $name-is-no-label}}'
    capture sbx-pod --manifests
    expect_usage_error kubernetes.labels.team
    use_policy <<'YAML'
kubernetes: {labels: {team: all, example.com/cost: "42"}, priority_class: low,
             annotations: {karpenter.sh/do-not-disrupt: "false", note: $name}}
tenants: {a: {kubernetes: {labels: {team: a}}}}
YAML
    capture objects_of --tenant a -- true
    expect_pod '.spec.priorityClassName == "low" and (.metadata | .labels.team == "a" and
        .labels["example.com/cost"] == "42" and .annotations.note == "$name" and
        .annotations["karpenter.sh/do-not-disrupt"] == "false")'
}

@test "a wrong setting for pods is named" {
    local row
    while read -r row; do
        use_policy <<<"${row% => *}"
        capture sbx-pod --manifests
        expect_usage_error "${row##* => }"
    done <<'ROWS'
kubernetes: {namespace: ../x} => kubernetes.namespace
tenants: {a: {namespace: Upper}} => tenants.a.namespace
kubernetes: {uid_range: 0/10} => FIRST/COUNT
kubernetes: {uid_range: 2147483647/2} => FIRST/COUNT
kubernetes: {registries: ["a'] + ['"]} => kubernetes.registries
kubernetes: {registries: []} => kubernetes.registries
kubernetes: {architectures: [riscv]} => amd64 or arm64
kubernetes: {node_selector: {kubernetes.io/arch: arm64}} => kubernetes.architectures
kubernetes: {tolerations: [{key: a, efect: NoSchedule}]} => effect
kubernetes: {pull_secrets: [a/b]} => pull_secrets[0]
kubernetes: {labels: {"a b": c}} => example.com/team
kubernetes: {labels: {sbx/run: a}} => cannot set it
kubernetes: {annotations: {k8s.v1.cni.cncf.io/networks: a}} => cannot set it
kubernetes: {priority_class: system-node-critical} => preempt
kubernetes: {registry_mirrors: {docker.io: "https://mirror.invalid"}} => host/path
kubernetes: {accept_tolerations: [""]} => accept_tolerations[0]
kubernetes: {accept_limits: {memory: 1Gi}} => memory_bytes
kubernetes: {gpu_resource: memory} => gpu_resource
runtimes: {python: {image: "a' || true"}} => runtimes.python.image
runtimes: {python: {image_command: []}} => image_command
risk: {high: {runtime_class: a b}} => runtime_class
ROWS
}
