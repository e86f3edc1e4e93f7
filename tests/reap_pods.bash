# For tests of sbx-reap --pods. Load it after pod.

setup_file() {
    install_sbx
    ! has_cluster || kubeconfig_for sbx-reaper >"$BATS_FILE_TMPDIR/reaper.json"
}
setup() { pod_setup && make_state_directory; }
teardown_file() { uninstall_sbx && cluster_teardown_file && common_teardown_file; }

reap() { capture sbx-reap --pods --kubeconfig "$BATS_FILE_TMPDIR/reaper.json" "$@"; }

# of_another_host KIND [ARGUMENT]...: such an object as a run makes, past its time.
of_another_host() {
    sbx-contract "${@:2}" -- true | sbx-pod --dry-run --state-dir other | jq -c --arg kind "$1" '
        .items[] | select(.kind == $kind) | .metadata.annotations["sbx/expires-after-seconds"] = "0"'
}

create() { NAMESPACE='' admin create --filename - --output name; }
is_due() { sbx-reap --pods --dry-run --kubeconfig "$SBX_TEST_KUBECONFIG" --namespace "$NAMESPACE" | grep -q "$1"; }
