# What the tests of sbx-pod's objects, manifests and --check share.

# shellcheck source=tests/documents.bash
source "$(dirname "${BASH_SOURCE[0]}")/documents.bash"
# shellcheck source=tests/pod.bash
source "$SBX_TOP/tests/pod.bash"

# objects_of ARGUMENT...: the List that a dry run makes of such a contract, by default of `true`.
objects_of() {
    (($#)) || set -- -- true
    sbx-contract "$@" | sbx-pod --dry-run ${NAMESPACE:+--namespace "$NAMESPACE"}
}

pod_of() { objects_of "$@" | jq -c '.items[2]'; }

# For setup_file: installs the manifests of the policy in force, and waits until they hold.
set_up_namespace() {
    install_sbx
    pod_of -- true >"$BATS_FILE_TMPDIR/pod.json"
    eventually is_guarded
}

is_guarded() {
    offer_pod . >/dev/null 2>&1 &&
        [[ $(offer_pod '.spec.automountServiceAccountToken = true' 2>&1) == *sbx-pods* ]]
}

# offer_pod FILTER: asks whether sbx's pod would be admitted after that change, and prints it.
offer_pod() {
    jq "$1" "$BATS_FILE_TMPDIR/pod.json" | admin create --dry-run=server --output json --filename -
}

teardown_file() {
    [[ ! -s $BATS_FILE_TMPDIR/manifests.yaml ]] || uninstall_sbx
    common_teardown_file
}
