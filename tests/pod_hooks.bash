# The usual set-up of a file that runs pods: a namespace of its own. Load it after pod.

setup_file() { install_sbx; }
setup() { pod_setup; }
teardown_file() { uninstall_sbx && common_teardown_file; }
