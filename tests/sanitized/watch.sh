#!/usr/bin/env bash
# tests/sanitized/watch.sh COMMAND...
# Runs the command with SBX_BUILD naming the tools of `make sanitized`. If any of them makes a
# report meanwhile, however it was started and whoever expected it to fail, prints the report and a
# "not ok" line, and fails. runtime.c is the other half. A confined helper cannot name the frames
# of its report; addr2line can.
set -euo pipefail

SBX_BUILD=$(realpath "${SBX_BUILD:-$(dirname "$0")/../../build}")
[[ -f $SBX_BUILD/reports-path ]] || SBX_BUILD+=/sanitized
[[ -f $SBX_BUILD/reports-path ]] || { echo "no $SBX_BUILD; run make sanitized" >&2; exit 2; }
export SBX_BUILD SBX_TEST_SANITIZED=1
reports=$(<"$SBX_BUILD/reports-path")
readonly COUNTER_BYTES=8

clear_reports() {
    rm -f "$reports"
    (set -o noclobber && umask 0 && head -c 256K /dev/zero >"$reports") # for tests of any user
}

# Without what is said when a test kills a tool in the middle of its search for leaks.
read_reports() {
    tail -c +$((COUNTER_BYTES + 1)) "$reports" | tr -d '\0' |
        sed -E '/^==[0-9]+==Unable to get registers from thread [0-9]+\.$/d'
}

# The lock is on the build, so that a file left by a watcher that was killed is simply replaced.
exec {lock}<"$SBX_BUILD/reports-path"
flock "$lock"
trap 'rm -f "$reports"' EXIT

clear_reports
"$SBX_BUILD/canary" 2>/dev/null || true
"$SBX_BUILD/canary" undefined 2>/dev/null || true
[[ $(read_reports) == *heap-buffer-overflow*"signed integer overflow"* ]] ||
    { echo "not ok the canary's reports arrive" && exit 1; }
clear_reports

status=0
"$@" {lock}<&- || status=$?
text=$(read_reports)
[[ -n $text ]] || exit $status
echo "not ok the sanitizers have nothing to report"
echo "# ${text//$'\n'/$'\n'# }"
exit 1
