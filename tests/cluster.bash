# For tests that need Kubernetes. Load it after helpers.
#
# SBX_TEST_KUBECONFIG  an administrator's kubeconfig, for a cluster that tests may change. tests/run
#                      sets it to that of its own cluster, where you have not.
# SBX_TEST_NO_CLUSTER  why tests/run could not start one
# SBX_TEST_IMAGE       an image with bash and coreutils; default: as in the built-in policy

SBX_TEST_IMAGE=${SBX_TEST_IMAGE:-debian:12-slim}

# A suite's set-up has no file.
cluster_scratch() { echo "${BATS_FILE_TMPDIR:-$BATS_SUITE_TMPDIR}"; }

# admin ARGUMENT...: kubectl, as the administrator, in this file's namespace.
admin() {
    kubectl --kubeconfig "$SBX_TEST_KUBECONFIG" --cache-dir "$(cluster_scratch)/kubectl" \
        ${NAMESPACE:+--namespace "$NAMESPACE"} "$@"
}

# new_namespace_name: prints one, and cluster_teardown_file deletes the namespace of that name.
new_namespace_name() {
    tee -a "$(cluster_scratch)/namespaces" <<<"sbx-test-$$-$RANDOM$RANDOM"
}

# new_namespace: makes one that admits only restricted pods, and prints its name.
new_namespace() {
    local name
    name=$(new_namespace_name)
    admin create --filename - >/dev/null <<<"{\"apiVersion\": \"v1\", \"kind\": \"Namespace\",
        \"metadata\": {\"name\": \"$name\",
                       \"labels\": {\"pod-security.kubernetes.io/enforce\": \"restricted\"}}}" &&
        eventually admin --namespace "$name" get serviceaccount default &>/dev/null &&
        echo "$name"
}

has_cluster() { [[ -n ${SBX_TEST_KUBECONFIG:-} ]] && command -v kubectl >/dev/null; }

# For setup_file. Exports $NAMESPACE, where there is a cluster.
cluster_setup_file() {
    has_cluster || return 0
    NAMESPACE=$(new_namespace)
    export NAMESPACE
}

# For teardown_file.
cluster_teardown_file() {
    local names
    [[ -s $(cluster_scratch)/namespaces ]] || return 0
    mapfile -t names <"$(cluster_scratch)/namespaces"
    admin delete namespace --wait=false --ignore-not-found "${names[@]}" >/dev/null
}

# For setup, or a test. From here on the tools reach the cluster as its administrator.
need_cluster() {
    has_cluster ||
        unavailable "${SBX_TEST_NO_CLUSTER:-kubectl and a cluster in SBX_TEST_KUBECONFIG}" || return
    export KUBECONFIG=$SBX_TEST_KUBECONFIG
}

# kubeconfig_for ACCOUNT [NAMESPACE]: prints one, as JSON, with a token of that ServiceAccount.
kubeconfig_for() {
    local namespace=${2:-$NAMESPACE} token
    token=$(admin --namespace "$namespace" create token "$1") || return
    admin config view --minify --flatten --output json |
        jq --arg token "$token" --arg namespace "$namespace" \
            '.users[0].user = {$token} | .contexts[0].context.namespace = $namespace'
}
