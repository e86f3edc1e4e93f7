#!/usr/bin/env bats
# sbx-pod --manifests on a real cluster: each namespace's rules are those of its tenants.

load helpers
load cluster
# shellcheck source=tests/pod_setup.bash
source "$BATS_TEST_DIRNAME/pod_setup.bash"

setup_file() {
    has_cluster || return 0
    export SBX_STATE_DIR=$BATS_FILE_TMPDIR/state SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
    NAMESPACE=$(new_namespace_name) OWN=$(new_namespace_name) SHARED=$(new_namespace_name)
    export NAMESPACE OWN SHARED
    cat >"$SBX_POLICY" <<YAML
capabilities:
  db-a: {cidrs: [192.0.2.0/24], ports: [5432]}
  db-b: {cidrs: [198.51.100.0/24], ports: [5432]}
  data.read:sales: {claim: sales}
tenants:
  small:
    namespace: $OWN
    capabilities: [command.execute, db-a, data.read:sales]
    ceilings: {memory_bytes: 256Mi, cpu_millis: 250}
    node_selector: {pool: small}
    max_gpus: 1
    tolerations: [{key: team, value: small, effect: NoSchedule}]
    risk: {high: {runtime_class: $OWN}}
    sessions: {max_count: 0}
    kubernetes: {quota: {pods: 3}, priority_class: $OWN, accept_tolerations: [added]}
  a:
    namespace: $SHARED
    capabilities: [command.execute, db-a]
    ceilings: {cpu_millis: 1000}
    node_selector: {pool: a}
    tolerations: [{key: a, operator: Exists}]
  b: {namespace: $SHARED, capabilities: [command.execute, db-b], node_selector: {pool: b}}
YAML
    admin create --filename - >/dev/null <<YAML
{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: $OWN}, handler: runc,
 scheduling: {tolerations: [{key: added, operator: Exists}]}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: $OWN}, value: -5}
YAML
    apply_as_told
    eventually is_ready small
    eventually is_ready b
}

teardown_file() {
    if has_cluster; then
        admin delete runtimeclass,priorityclass "$OWN" &>/dev/null
        admin delete validatingadmissionpolicies,validatingadmissionpolicybindings \
            --selector "sbx/setup=$NAMESPACE" &>/dev/null
    fi
    common_teardown_file
}

setup() {
    common_setup
    need_cluster
    export SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
}

# With the command that the manifests give in their first comment.
apply_as_told() {
    local words file=$BATS_FILE_TMPDIR/applied.yaml
    sbx-pod --namespace "$NAMESPACE" --manifests >"$file"
    read -ra words <<<"$(sed -En 's/^#  +(kubectl )?([^\\]*)\\?$/\2/p' "$file" | tr '\n' ' ')"
    NAMESPACE='' admin "${words[@]}" --wait=false <"$file" 2>&1
}

as_runner() {
    local account=system:serviceaccount:$NAMESPACE:sbx-runner
    NAMESPACE='' admin --as "$account" "$@"
}

# offer LIST POSITION FILTER: asks whether the runner may make that object, after that change.
offer() {
    jq "def c: .spec.containers[0]; .items[$2] | $3" "$1" |
        as_runner create --dry-run=server --filename -
}

is_ready() {
    objects_of --tenant "$1" -- true >"$BATS_FILE_TMPDIR/first.json"
    offer "$BATS_FILE_TMPDIR/first.json" 2 . &>/dev/null &&
        ! offer "$BATS_FILE_TMPDIR/first.json" 2 '.spec.nodeName = "a"' &>/dev/null &&
        ! offer "$BATS_FILE_TMPDIR/first.json" 1 '.spec.egress = [{}]' &>/dev/null
}

# judge POSITION ARGUMENT... < TABLE: each row is "FILTER => TEXT", for an object of that contract.
judge() {
    local row said
    objects_of "${@:2}" -- true </dev/null >list.json
    while read -r row; do
        said=$(offer list.json "$1" "${row% => *}" 2>&1) || true
        [[ $said == *"${row##* => }"* ]] || { echo "$row: $said"; return 1; }
    done
}

@test "a pod must go where its tenant's go, as its tenant's do" {
    judge 2 --tenant small --risk high --capability data.read:sales <<ROWS
. => created
del(.spec.nodeSelector.pool) => node selector
.spec.nodeSelector.pool = "a" => node selector
.spec.nodeName = "a" => may not name its node
.spec.tolerations[0].value = "a" => toleration is not
.spec.tolerations += [{operator: "Exists"}] => toleration is not
del(.spec.runtimeClassName) => RuntimeClass
del(.spec.runtimeClassName) | .metadata.annotations["sbx/risk"] = "low" => created
del(.spec.priorityClassName) => priority class
.spec.volumes[-1].persistentVolumeClaim.claimName = "wages" => claim is not
.metadata.namespace = "$SHARED" => does not use this namespace
c.resources.limits["nvidia.com/gpu"] = "1" => created
c.resources.limits["nvidia.com/gpu"] = "2" => above the tenant's ceilings
ROWS
}

@test "a toleration cannot be added later either" {
    objects_of --tenant a -- true | jq '.items[2]' >pod.json
    NAMESPACE='' admin create --filename pod.json
    tolerate() {
        as_runner patch --filename pod.json \
            --type json --patch "[{\"op\": \"add\", \"path\": \"/spec/tolerations/-\", \"value\": $1}]"
    }
    tolerate '{"key": "kubernetes.io/arch", "operator": "Exists"}'
    run -1 tolerate '{"operator": "Exists"}'
    [[ $output == *"toleration is not"* ]]
    # One that the rules no longer fit can still be changed in other ways.
    NAMESPACE='' admin annotate --overwrite --filename pod.json sbx/tenant-id=gone
}

@test "the LimitRange and the quota are the tenant's, and admit its largest pod" {
    judge 2 --tenant small --memory 256Mi --cpu 250m <<'ROWS'
. => created
c.resources.limits.memory = "1Gi" => maximum memory usage per Container is 682Mi
c.resources.limits.cpu = "300m" => maximum cpu usage per Container is 250m
ROWS
    [[ $(NAMESPACE=$OWN admin get resourcequota sbx --output 'jsonpath={.spec.hard.pods}') == 3 ]]
}

@test "tenants that share a namespace each keep their own rules" {
    judge 2 --tenant a <<'ROWS'
. => created
.spec.nodeSelector.pool = "b" => node selector
c.resources.limits.cpu = "2" => above the tenant's ceilings
c.resources.limits["nvidia.com/gpu"] = "1" => above the tenant's ceilings
del(.metadata.annotations["sbx/tenant-id"]) | .spec.nodeSelector.pool = "b" => toleration is not
ROWS
    judge 2 --tenant b --cpu 2 <<<'. => created'
}

@test "a NetworkPolicy may open only its own tenant's ranges" {
    local other='.spec.egress[0].to[0].ipBlock.cidr = "198.51.100.0/24" => may only let one pod reach'
    judge 1 --tenant small --capability db-a <<<". => created
$other
.metadata.namespace = \"$NAMESPACE\" => may only let one pod reach"
    judge 1 --tenant a --capability db-a <<<". => created
$other"
    judge 1 --tenant b --capability db-b <<<'. => created'
}

@test "the canary fits the rules of its namespace" {
    local namespace
    for namespace in "$NAMESPACE" "$OWN" "$SHARED"; do
        NAMESPACE=$namespace admin get deployment sbx-canary --output json |
            jq '.spec.template + {apiVersion: "v1", kind: "Pod"} | .metadata.name = "canary"' |
            NAMESPACE=$namespace admin create --dry-run=server --filename -
    done
}

@test "pruning removes what the policy has lost, and nothing that a runner made" {
    objects_of --tenant small -- true >run.json
    NAMESPACE='' admin apply --server-side --filename run.json
    [[ $(apply_as_told) != *pruned* ]]
    use_policy <<<"tenants: {small: {namespace: $OWN}}"
    diff <(apply_as_told | sed -n 's/ pruned$//p' | sed 's/\.[^/]*//' | sort) <(sort <<LIST
deployment/sbx-canary
deployment/sbx-canary
namespace/$SHARED
networkpolicy/sbx-canary
networkpolicy/sbx-canary
$(printf '%s\n' validatingadmissionpolicy{,binding}/sbx-{pods,network}".$SHARED")
LIST
    )
    [[ $(NAMESPACE='' admin get --filename run.json --output json |
        jq -c '[.items[].metadata | .deletionTimestamp // .labels["sbx/setup"]]') == '[null,null,null]' ]]
}
