# What the tests of lib/backend/kube share.

# shellcheck source=tests/conformance/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/conformance/helpers.bash"

KUBE_CLIENT=$SBX_BUILD/unit/kube_client
export KUBECONFIG=/dev/null/none # never the user's own
unset KUBERNETES_SERVICE_HOST

# kube [OPTION]... VERB...: tests/unit/kube_client.c, captured.
kube() { run --separate-stderr "$KUBE_CLIENT" --namespace "${NAMESPACE:-test}" "$@"; }

# expect_failure REASON TEXT
expect_failure() {
    expect_status 1
    expect_stderr "$1: "
    expect_stderr "$2"
}

# config_map NAME: prints a manifest.
config_map() {
    jq -n --arg name "$1" --arg namespace "${NAMESPACE:-test}" \
        '{apiVersion: "v1", kind: "ConfigMap", metadata: {$name, $namespace}}'
}

# start_fake STEPS [REAL_KUBECONFIG]: STEPS is a jq expression. Sets $fake, its URL, and logs to
# ./requests.
start_fake() {
    jq -n "$1" >steps.json
    rm -f port requests
    background /usr/bin/python3 -B "$SBX_TOP/tests/testbed/fake_api.py" requests "${@:2}" \
        <steps.json >port
    eventually has_text port .
    fake=http://127.0.0.1:$(<port)
}

# use_fake STEPS [REAL_KUBECONFIG]
use_fake() {
    start_fake "$@"
    export KUBECONFIG=$PWD/fake.json
    jq -n --arg server "$fake" '{"current-context": "c",
        clusters: [{name: "c", cluster: {$server}}],
        contexts: [{name: "c", context: {cluster: "c", user: "u"}}],
        users: [{name: "u", user: {token: "secret"}}]}' >"$KUBECONFIG"
}

# expect_requests [JQ_OPTION]... FILTER: holds for the list of those that the fake has had.
expect_requests() { output=$(<requests) expect_all "$@"; }

# start_watch ARGUMENT...: writes a line to ./states for each piece of news.
start_watch() { background "$KUBE_CLIENT" --namespace "${NAMESPACE:-test}" "$@" >states; }

# shellcheck disable=SC2053 # it is a pattern
is_in_state() { [[ $(tail -n 1 states) == $1 ]]; }

# expect_state PATTERN
expect_state() { eventually is_in_state "$1" || { cat states && false; }; }
