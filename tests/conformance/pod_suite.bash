# bats --setup-suite-file: sbx-pod as the least-privileged account of its own manifests.

# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"
# shellcheck source=tests/cluster.bash
source "$SBX_TOP/tests/cluster.bash"
# shellcheck source=tests/pod.bash
source "$SBX_TOP/tests/pod.bash"

setup_suite() { install_sbx; }
teardown_suite() { uninstall_sbx; }
