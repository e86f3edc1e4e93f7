#!/usr/bin/env bats
# sbx-pod --manifests on a real cluster: who may do what, and which pods get in.

load helpers
load cluster
# shellcheck source=tests/pod_setup.bash
source "$BATS_TEST_DIRNAME/pod_setup.bash"

setup_file() {
    has_cluster || return 0
    export SBX_STATE_DIR=$BATS_FILE_TMPDIR/state SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
    TENANT_NAMESPACE=$(new_namespace_name)
    export TENANT_NAMESPACE
    cat >"$SBX_POLICY" <<YAML
runtimes: {command: {image: $SBX_TEST_IMAGE}}
capabilities: {data.read:sales: {claim: sales}}
kubernetes: {registries: [docker.io/library, registry.invalid/team, ${SBX_TEST_IMAGE%[:/]*}],
             quota: {pods: 7}, max_gpus: 1, accept_tolerations: [a]}
tenants:
  default: {capabilities: [command.execute, data.read:sales]}
  own: {namespace: $TENANT_NAMESPACE}
YAML
    set_up_namespace
}

setup() {
    common_setup
    need_cluster
    export SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
}

# judge SENT RETURNED < TABLE: each row is "FILTER => TEXT"; the verdict on RETURNED after that
# change holds TEXT.
judge() {
    local rows verdicts i
    mapfile -t rows
    mapfile -t verdicts < <(jq -c --slurpfile sent "$1" "def c: .spec.containers[0];
        ($(printf '(%s),' "${rows[@]% => *}") empty) | [\$sent[0], .]" "$2" |
        "$SBX_BUILD/unit/pod_admitted")
    for i in "${!rows[@]}"; do
        [[ ${verdicts[i]} == *"${rows[i]##* => }"* ]] || { echo "${rows[i]}: ${verdicts[i]}"; return 1; }
    done
}

# rights_of ACCOUNT NAMESPACE: what it may do there that an account without a role may not.
rights_of() {
    local account
    for account in "$1" sbx-nobody; do
        admin create --as "system:serviceaccount:$NAMESPACE:$account" --validate=false --output json \
            --filename - <<<"{\"apiVersion\": \"authorization.k8s.io/v1\",
                \"kind\": \"SelfSubjectRulesReview\", \"spec\": {\"namespace\": \"$2\"}}"
    done | jq -rs 'map([.status.resourceRules[] | "\(.resources[]):\(.verbs[])"]) | .[0] - .[1] |
        sort | join(" ")'
}

@test "each account may do its own work and no other's, in every namespace of the policy" {
    local namespace runner=(configmaps:{create,get} events:list networkpolicies:{create,delete,get,list,patch}
        pods/exec:{create,get} pods:{create,delete,get,list,patch,watch})
    local reaper=({configmaps,networkpolicies,pods}:{delete,list})
    for namespace in "$NAMESPACE" "$TENANT_NAMESPACE"; do
        [[ $(rights_of sbx-runner "$namespace") == "${runner[*]}" ]]
        [[ $(rights_of sbx-reaper "$namespace") == "${reaper[*]}" ]]
    done
    [[ -z $(rights_of sbx-workload "$NAMESPACE")$(rights_of sbx-runner default) ]]
}

@test "nobody with the runner's role can open the network or remove the default policy" {
    local user
    as_user() { admin --as "$user" --dry-run=server "$@"; }
    admin create rolebinding own --role sbx-runner --user someone
    objects_of | jq '.items[1]' >policy.json
    jq '.spec.egress = [{}]' policy.json >open.json
    for user in "system:serviceaccount:$NAMESPACE:sbx-runner" someone; do
        eventually as_user create --filename policy.json
        run -1 as_user create --filename open.json
        [[ $output == *"may only let one pod reach"* ]]
        run -1 as_user delete networkpolicy sbx-default-deny
        [[ $output == *"may not remove"* ]]
        run -1 as_user patch networkpolicy sbx-default-deny --patch '{"spec": {"policyTypes": ["Ingress"]}}'
        [[ $output == *"may not remove"* ]]
    done
    admin create --dry-run=server --filename open.json
    user=system:serviceaccount:kube-system:namespace-controller
    as_user delete networkpolicy sbx-default-deny
}

@test "the runner's account runs contracts, each in its tenant's namespace" {
    export KUBECONFIG=$BATS_FILE_TMPDIR/runner.json SBX_RUNNER=sbx-pod
    # shellcheck disable=SC2016 # Kubernetes would expand these
    execute --tenant own -- echo '$(HOME)' '$$'
    # shellcheck disable=SC2016
    expect_lines '$(HOME) $$'
    [[ $(NAMESPACE=$TENANT_NAMESPACE admin get configmaps --output name) == *sbx-agent* ]]
    [[ $(admin get resourcequota sbx --output 'jsonpath={.spec.hard.pods}') == 7 ]]
}

@test "a claim is mounted read-only, under a RuntimeClass that admission adds to" {
    cat >extras.yaml <<YAML
{apiVersion: v1, kind: List, items: [
  {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $NAMESPACE}, handler: runc,
   overhead: {podFixed: {cpu: 10m}}, scheduling: {tolerations: [{key: a, operator: Exists}]}},
  {apiVersion: v1, kind: PersistentVolume, metadata: {name: $NAMESPACE},
   spec: {capacity: {storage: 1Mi}, accessModes: [ReadWriteMany],
          claimRef: {namespace: $NAMESPACE, name: sales},
          hostPath: {path: /run/sbx-test, type: DirectoryOrCreate}}},
  {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: sales},
   spec: {resources: {requests: {storage: 1Mi}}, accessModes: [ReadWriteMany],
          storageClassName: "", volumeName: $NAMESPACE}}]}
YAML
    admin create --filename extras.yaml
    use_policy < <(cat "$BATS_FILE_TMPDIR/policy.yaml" - <<<"risk: {high: {runtime_class: $NAMESPACE}}")
    KUBECONFIG=$BATS_FILE_TMPDIR/runner.json SBX_RUNNER=sbx-pod execute --risk high \
        --start-timeout 1m --capability data.read:sales -- sh -c 'ls /data && touch /data/sales/a'
    admin delete --wait=false --filename extras.yaml
    expect '.stdout == "sales\n" and (.stderr | contains("Read-only file system"))'
}

@test "Pod Security admits sbx's pod without a warning, and the check accepts what comes back" {
    pod_of --capability data.read:sales --gpus 1 --cpu 64 --memory 16Gi -- true >sent.json
    admin create --dry-run=server --warnings-as-errors --output json --filename sent.json >got.json
    judge sent.json got.json <<<'. => ok'
    run -1 offer_pod 'del(.spec.securityContext.seccompProfile)'
    [[ $output == *"violates PodSecurity"* ]]
}

@test "the admission policy rejects each kind of bad pod, even without Pod Security" {
    local row here=".metadata.namespace = \"$TENANT_NAMESPACE\""
    here+=' | .metadata.annotations["sbx/tenant-id"] = "own"'
    export NAMESPACE=$TENANT_NAMESPACE
    admin label --overwrite namespace "$NAMESPACE" pod-security.kubernetes.io/enforce=privileged
    eventually offer_pod "$here | del(.spec.securityContext.seccompProfile)" >/dev/null
    offer_pod "$here | .spec.containers[0].image = \"registry.invalid/team/a\"" >/dev/null
    while read -r row; do
        echo "row: $row"
        run -1 offer_pod "def c: .spec.containers[0]; $here | ${row% => *}"
        # A server without --allow-privileged gets there first.
        [[ $row == *"privileged: true"* && $output == *"disallowed by cluster policy"* ||
            $output == *ValidatingAdmissionPolicy*"${row##* => }"* ]] || { echo "$output"; false; }
    done <<'ROWS'
c.securityContext = {privileged: true} => privileged
del(c.securityContext) => privileged
c.securityContext.capabilities.add = ["NET_RAW"] => privileged
.spec.initContainers = [c | .name = "a" | .securityContext = {}] => privileged
.spec.hostNetwork = true => host namespaces
.spec.hostPID = true => host namespaces
.spec.hostIPC = true => host namespaces
.spec.volumes += [{name: "a", hostPath: {path: "/sbx-test"}}] => host paths
.spec.automountServiceAccountToken = true => token
.spec.volumes += [{name: "a", projected: {sources: [{serviceAccountToken: {path: "a"}}]}}] => token
c.env = [{name: "A", valueFrom: {secretKeyRef: {name: "a", key: "a"}}}] => secret
.spec.serviceAccountName = "default" => sbx-workload
.spec.volumes += [{name: "a", emptyDir: {medium: "Memory"}}] => storage
.spec.volumes += [{name: "a", persistentVolumeClaim: {claimName: "a"}}] => storage
c.image = "registry.invalid/team-b/a" => approved registry
.spec.priorityClassName = "system-node-critical" => priority
.metadata.annotations["k8s.v1.cni.cncf.io/networks"] = "a" => another network
ROWS
}

@test "a returned pod that is weaker is refused by its field, and a harmless change is not" {
    jq '.spec.runtimeClassName = "gvisor"' "$BATS_FILE_TMPDIR/pod.json" >sent.json
    offer_pod . | jq '.spec.runtimeClassName = "gvisor"' >got.json
    judge sent.json got.json <<'ROWS'
del(.kind, .apiVersion) | .spec.nodeName = "a" | .metadata.labels.a = "b" => ok
.spec.securityContext += {fsGroup: 1000680000, seLinuxOptions: {level: "s0:c26,c5"}} => ok
.spec.imagePullSecrets = [{name: "a"}] | c.imagePullPolicy = "Always" => ok
.spec.overhead = {cpu: "1"} | .spec.nodeSelector.a = "b" | .spec.hostUsers = false => ok
c.resources.limits.cpu = "500m" | c.resources.limits["ephemeral-storage"] = "16384Ki" => ok
c.image = "other" => admission: the cluster's admission changed the pod: spec.containers[0].image
c.command[0] = "/bin/sh" => command[0]
c.args = ["a"] => args[0]
c.env = [{name: "A", value: "b"}] => env[0]
c.lifecycle.postStart.exec.command = ["a"] => lifecycle.postStart
c.securityContext.privileged = true => privileged: false became true
c.securityContext.runAsUser = 0 => securityContext.runAsUser
c.securityContext.capabilities.add = ["NET_RAW"] => capabilities.add[0]
c.securityContext.seccompProfile.type = "Unconfined" => seccompProfile.type
del(c.securityContext.readOnlyRootFilesystem) => readOnlyRootFilesystem: true was removed
del(c.volumeMounts[0].readOnly) => volumeMounts[0].readOnly
c.resources.limits.memory = "1Gi" | c.resources.limits["ephemeral-storage"] = "1Gi" => ok
c.resources.limits.memory = "0" => limits.memory
c.resources.limits.cpu = "1e3" => limits.cpu
c.resources.limits["nvidia.com/gpu"] = "1" => nvidia.com/gpu
del(c.resources.limits) => resources.limits
.spec.containers += [{name: "sidecar"}] => spec.containers[1]
.spec.containers |= [{name: "first"}] + . => spec.containers[0]: {"name":"first"} was added
.spec.initContainers = [{name: "a"}] => spec.initContainers[0]
.spec.ephemeralContainers = [{}] => spec.ephemeralContainers[0]
.spec.volumes += [{name: "a", hostPath: {path: "/a"}}] => spec.volumes[3]
.spec.volumes[0].configMap.name = "other" => configMap.name
del(.spec.volumes[2].emptyDir.medium) => emptyDir.medium
.spec.automountServiceAccountToken = true => automountServiceAccountToken
.spec.serviceAccountName = "default" => serviceAccountName
.spec.hostNetwork = true => spec.hostNetwork
.spec.hostPID = true => spec.hostPID
.spec.shareProcessNamespace = true => shareProcessNamespace
.spec.securityContext.fsGroup = 0 => fsGroup
.spec.securityContext.seLinuxOptions.type = "spc_t" => seLinuxOptions.type
del(.spec.runtimeClassName) => runtimeClassName
.spec.runtimeClassName = "runc" => runtimeClassName
del(.spec.nodeSelector["kubernetes.io/arch"]) => kubernetes.io/arch
.spec.activeDeadlineSeconds += 1 => activeDeadlineSeconds
.spec.restartPolicy = "Always" => restartPolicy
.spec.fieldOfTomorrow = true => fieldOfTomorrow
del(.metadata.labels["sbx/run"]) => sbx/run
.metadata.annotations["k8s.v1.cni.cncf.io/networks"] = "a" => networks
.metadata.annotations["networking.gke.io/interfaces"] = "a" => interfaces
.metadata.annotations["cpu-quota.crio.io"] = "disable" => cpu-quota
.metadata.annotations["io.kubernetes.cri-o.Devices"] = "/dev/fuse" => Devices
.metadata.annotations["mounts.noderesource.dev/pod"] = "a" => mounts
.metadata.annotations["dev.gvisor.flag.network"] = "host" => flag.network
.metadata.annotations["dev.gvisor.spec.mount.disk.share"] = "pod" => ok
null => was removed
ROWS
}

@test "a ConfigMap of the agent's name must hold the agent" {
    objects_of | jq '.items[0] | .binaryData[] = "YQ==" | .metadata.name = "other"' >sent.json
    admin create --dry-run=server --output json --filename sent.json >got.json
    judge sent.json got.json <<'ROWS'
. => ok
.binaryData[] = "Yg==" => is not this sbx-agent, in its binaryData.sbx-agent
.immutable = false => immutable
ROWS
}

@test "a pod that real admission gives more is refused, never runs, and is removed" {
    admin create --filename - <<<'{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "more"},
        "spec": {"limits": [{"type": "Container", "default": {"nvidia.com/gpu": "1"}}]}}'
    is_mutated() { [[ $(offer_pod .) == *nvidia.com/gpu* ]]; }
    eventually is_mutated
    KUBECONFIG=$BATS_FILE_TMPDIR/runner.json SBX_RUNNER=sbx-pod execute -- true
    admin delete limitrange more
    expect_status 4
    expect '.reason == "admission" and .started_at == null and
        (.message | contains("limits.nvidia.com/gpu"))'
    expect_cluster_clean
}
