# bats --setup-suite-file: as pod_suite.bash, but each pod is made through a Sandbox.

# shellcheck source=tests/conformance/pod_suite.bash
source "$(dirname "${BASH_SOURCE[0]}")/pod_suite.bash"
# shellcheck source=tests/agent_sandbox.bash
source "$SBX_TOP/tests/agent_sandbox.bash"

setup_suite() {
    export SBX_TEST_POLICY='kubernetes: {resource: sandbox}'
    echo "$SBX_TEST_POLICY" >"$BATS_SUITE_TMPDIR/policy.yaml"
    SBX_POLICY=$BATS_SUITE_TMPDIR/policy.yaml install_sbx
    has_real_agent_sandbox || { install_crd "" && start_controller; }
}

teardown_suite() {
    stop_controller
    uninstall_sbx
    has_real_agent_sandbox || remove_crd
}
