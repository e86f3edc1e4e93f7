# For tests with a webhook or a registry of their own, in the test cluster. Load it after pod.

on_node() { "$SBX_TOP/tests/testbed/cluster.sh" enter "$@"; }

# For setup_file. Exports $SERVICES, the servers' directory, and $WEBHOOK_PORT and $REGISTRY.
start_services() {
    has_cluster && [[ -n ${SBX_K8S_DIR:-} ]] || return 0
    local registry_port
    SERVICES=$BATS_FILE_TMPDIR/services
    mkdir "$SERVICES"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=webhook \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$SERVICES/tls.key" -out "$SERVICES/tls.crt" 2>/dev/null
    on_node /usr/bin/python3 "$SBX_TOP/tests/testbed/cluster_services.py" "$SERVICES" &>"$SERVICES/log" 3>&- &
    eventually test -s "$SERVICES/ports"
    read -r WEBHOOK_PORT registry_port <"$SERVICES/ports"
    export SERVICES WEBHOOK_PORT REGISTRY=localhost:$registry_port
    export SBX_K8S_CACHE=${SBX_K8S_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/sbx/testbed} # tests have other homes
}

stop_services() { [[ -z ${SERVICES:-} ]] || rm "$SERVICES/ports"; }

need_services() { [[ -n ${SERVICES:-} ]] || not_applicable "only for the test cluster"; }

only_with_all() { [[ -n ${SBX_TEST_ALL:-} ]] || not_applicable "it is slow, and left to tests/run --all"; }

# tag_image NAME: the node has Python's image under that name too, as if it had pulled it.
tag_image() { on_node ctr --namespace k8s.io images tag --force docker.io/library/python:3.12-slim "$1"; }

# shellcheck disable=SC2034 # the tests read $pod
read_pod() {
    read -r pod pod_uid < <(admin get pods --selector "sbx/state=$(state_id)" \
        --output 'jsonpath={.items[*].metadata.name} {.items[*].metadata.uid}{"\n"}')
    [[ -n $pod_uid ]]
}

# await_pod: sets $pod and $pod_uid, once this test has one.
await_pod() {
    eventually test -s "$SBX_STATE_DIR/state.json"
    eventually read_pod
}
