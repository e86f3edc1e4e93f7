#!/usr/bin/env bash
# cpython.sh [MODULE]...
# Runs modules of CPython's own tests outside the sandbox and inside it, with each kind of start,
# and compares each case. A difference that cpython_differences.txt does not explain is a failure.
#
# SBX_BUILD      the build directory; default: build
# SBX_STARTS     default: cold warm forked
# SBX_REPORTS    a directory in which to keep each module's report and log; default: none
set -euo pipefail

# None uses a network resource. test_socket would reach for families that no network namespace
# confines, so the servers and asyncio stand in for it.
modules=(
    test_os test_posix test_subprocess test_signal test_threading test_thread test_tempfile
    test_shutil test_mmap test_select test_selectors test_poll test_epoll test_fcntl
    test_pty test_openpty test_resource test_dbm test_zoneinfo test_time test_pathlib
    test_posixpath test_glob test_stat test_fileio test_pwd test_grp test_getpass test_fork1
    test_wait4 test_locale test_mimetypes test_sysconfig test_zipfile test_gzip test_hashlib
    test_json test_ctypes test_queue test_httpservers test_ftplib test_asyncio.test_streams
    test_asyncio.test_subprocess test_asyncio.test_unix_events test_asyncio.test_sock_lowlevel
)
(($# == 0)) || modules=("$@")

here=$(cd "$(dirname "$0")" && pwd)
PATH=$(realpath "${SBX_BUILD:-$here/../../build}")/bin:$PATH
if ! /usr/bin/python3 -c 'import test.test_os' 2>/dev/null; then
    echo "cpython.sh: install CPython's tests, as Debian's libpython3.11-testsuite" >&2
    exit 2
fi
scratch=$(mktemp -d /tmp/sbx-cpython.XXXXXX)
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
export SBX_STATE_DIR=$scratch/state
reports=${SBX_REPORTS:-$scratch}
read -ra starts <<<"${SBX_STARTS:-cold warm forked}"
export SBX_POLICY=$scratch/policy.yaml
echo 'runtimes: {python: {command: [/usr/bin/python3]}}' >"$SBX_POLICY"

readonly MODULE_SECONDS=240
# The same on every side. The log goes to stderr, and the report to stdout.
readonly RUN_MODULE=$scratch/run_module.py
install -m 644 /dev/stdin "$RUN_MODULE" <<'PYTHON'
import os, pathlib, sys
from test.libregrtest import main

report, stdout, pid = pathlib.Path.home() / "report.xml", os.dup(1), os.getpid()
os.dup2(2, 1)
sys.argv[1:1] = "-v", "--junit-xml", str(report)
try:
    main()
finally:
    if os.getpid() == pid:
        with open(stdout, "wb") as file:
            file.write(report.read_bytes())
PYTHON

# An unprivileged user, with only loopback, whose processes all end with the module.
outside() {
    local home=$scratch/home-$1 enter=(unshare) become
    mkdir "$home"
    if ((EUID == 0)); then
        chown 65534:65534 "$home"
        become=(setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig keep)
    else
        enter+=(--map-root-user)
        become=(unshare --map-user "$EUID" --map-group "$(id -g)")
    fi
    timeout -s KILL $MODULE_SECONDS "${enter[@]}" --net --pid --mount-proc --kill-child \
        sh -c 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"' sh "${become[@]}" \
        env -i -C "$home" --default-signal PATH=/usr/bin:/bin HOME="$home" TMPDIR="$home" \
        LANG=C.UTF-8 PYTHONUNBUFFERED=1 setsid sh -c '/usr/bin/python3 "$@"; exit' sh "$RUN_MODULE" "$1"
}

# inside START WARM ARGUMENT...: gives no report if the program started in another way.
inside() {
    local result=$scratch/$1.json
    sbx-contract --timeout ${MODULE_SECONDS}s --memory 2Gi --pids 512 --open-files 4096 \
        --workspace 1Gi --max-output 16Mi "${@:3}" | sbx-run --warm "$2" --raw --result "$result" >"$result.xml" || true
    jq -e --arg start "$1" '.start == $start or error("the start is \(.start)")' "$result" >/dev/null &&
        cat "$result.xml"
}

cold() { inside cold 0 "$RUN_MODULE" -- "$1"; }
warm() { inside warm 1 --input "$RUN_MODULE" -- /usr/bin/python3 run_module.py "$1"; }
forked() { inside forked 1 "$RUN_MODULE" -- "$1"; }

run_side() {
    local module
    mkdir -p "$reports/$1"
    for module in "${modules[@]}"; do
        : | "$1" "$module" 2>"$reports/$1/$module.log" >"$reports/$1/$module.xml" || true
    done
}

for side in outside "${starts[@]}"; do
    run_side "$side" &
done
wait
status=0
for side in "${starts[@]}"; do
    /usr/bin/python3 "$here/cpython_compare.py" "$here/cpython_differences.txt" "$reports" "$side" \
        "${modules[@]}" || status=1
done
((status == 0))
