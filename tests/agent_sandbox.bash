# The stand-ins for Agent Sandbox's CRD and controller. Load it after pod. The CRD is the whole
# cluster's, so only one file or suite may use it at a time.

SANDBOX_CRD=sandboxes.agents.x-k8s.io

# The stand-ins would replace or fight it.
has_real_agent_sandbox() {
    [[ $(admin get crd --output name --selector '!sbx/stand-in') == *"/$SANDBOX_CRD"* ]]
}

# The list of groups follows a CRD a little later.
api_versions_are() {
    [[ $(admin get --raw /apis | jq -r '[.groups[] | select(.name == "agents.x-k8s.io").versions[].version] |
        sort | join(" ")') == "$1" ]]
}

# install_crd [old]: without v1beta1, if old.
install_crd() {
    sed "${1:+/name: v1beta1/,\$s/served: true/served: false/}" "$SBX_TOP/tests/testbed/sandbox_crd.yaml" |
        NAMESPACE='' admin apply --filename - >/dev/null
    eventually api_versions_are "v1alpha1$([[ -n ${1:-} ]] || echo ' v1beta1')"
}

remove_crd() {
    NAMESPACE='' admin delete crd --selector sbx/stand-in >/dev/null
    eventually api_versions_are ''
}

# In $NAMESPACE, with an account of its own. It lists the pods that it makes in $(cluster_scratch)/made.
start_controller() {
    local scratch
    scratch=$(cluster_scratch)
    if [[ ! -s $scratch/controller.json ]]; then
        admin create --filename - >/dev/null <<YAML
{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ServiceAccount, metadata: {name: controller}},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: controller},
   rules: [{apiGroups: ["", agents.x-k8s.io], resources: [pods, sandboxes, sandboxes/status], verbs: ["*"]}]},
  {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: controller},
   roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: controller},
   subjects: [{kind: ServiceAccount, name: controller, namespace: $NAMESPACE}]}]}
YAML
        kubeconfig_for controller >"$scratch/controller.json"
    fi
    /usr/bin/python3 "$SBX_TOP/tests/testbed/sandbox_controller.py" "$scratch/controller.json" \
        </dev/null >>"$scratch/made" 2>>"$scratch/controller.log" 3>&- 4>&- &
    echo $! >"$scratch/controller.pid"
    disown
}

stop_controller() {
    [[ -s $(cluster_scratch)/controller.pid ]] || return 0
    kill "$(<"$(cluster_scratch)/controller.pid")"
    rm "$(cluster_scratch)/controller.pid"
}
