# What the conformance files share. They hold for every runner, $SBX_RUNNER, but for the tests that
# begin with local_only.
#
# The programs here must be harmless with no sandbox at all: each ends by itself within a minute,
# takes a bounded amount, and aims only at what its test has made.

# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"

policy_base=$LINT_ONLY_WARNS${SBX_TEST_POLICY:+$'\n'$SBX_TEST_POLICY} # every policy here has it

conformance_setup() {
    common_setup
    [[ -z $policy_base ]] || use_policy </dev/null
    started=()
    mark=conformance-$BASHPID-$RANDOM$RANDOM # names this test's processes and secrets
    contract=$PWD/$mark.json
}

conformance_teardown() {
    local pid
    for pid in $(jobs -p); do
        [[ " ${started[*]} " != *" $pid "* ]] || stop "$pid"
    done
    common_teardown
}

setup() { conformance_setup; }
teardown() { conformance_teardown; }

is_local() { [[ ${SBX_RUNNER##*/} == sbx-run ]]; }

# local_only [HOW A POD DIFFERS]
# shellcheck disable=SC2120 # the test files pass one
local_only() {
    is_local || not_applicable "only for a local runner${1:+: $1}"
}

is_under_gvisor() { ! is_local && [[ ${SBX_K8S_RUNTIME:-} == runsc ]]; }

# not_under_gvisor HOW IT DIFFERS
not_under_gvisor() { ! is_under_gvisor || not_applicable "under gVisor $1"; }

# not_on_musl WHAT THE TEST IMAGE LACKS
not_on_musl() { is_local || [[ ${SBX_K8S_IMAGE:-} != musl ]] || not_applicable "the musl image has no $1"; }

# For a test that looks at the program's processes from outside.
needs_this_machine() {
    is_local || [[ -n ${SBX_TEST_NODE_IS_HERE:-} ]] || not_applicable "the pods run elsewhere"
    not_under_gvisor "the node does not see a program's processes"
}

# use_policy < YAML
use_policy() {
    export SBX_POLICY=$BATS_TEST_TMPDIR/policy.yaml
    { cat && echo "$policy_base"; } >"$SBX_POLICY"
}

# execute_python, execute_shell, execute_javascript [ARGUMENT]... < CODE
execute_python() { cat >main.py && execute main.py "$@"; }
execute_shell() { cat >main.sh && execute main.sh "$@"; }
execute_javascript() { cat >main.js && execute main.js "$@"; }

# seal ARGUMENT...: writes $contract.
seal() {
    sbx-contract "$@" >"$contract"
    keep_documents <"$contract"
}

# seal_shell [ARGUMENT]... < CODE: the script finds $mark in $MARK.
seal_shell() { cat >main.sh && seal --env "MARK=$mark" main.sh "$@"; }

# expect_lines LINE...: the program succeeded, and printed these and nothing else.
expect_lines() {
    expect --arg lines "$(printf '%s\n' "$@")" \
        ".status == \"succeeded\" and .stdout == \$lines + \"\\n\" and .stderr == \"\""
}

expect_killed() {
    expect_status 1
    expect ".status == \"killed\" and .reason == \"$1\" and .cleanup == \"complete\""
}

expect_output() {
    [[ $output == "$1" ]] || show_captured "expected on stdout: $1"
}

# background COMMAND...: sets $pid. The teardown ends it if the test does not.
background() {
    "$@" <&0 3>&- &
    pid=$!
    started+=("$pid")
}

# start_runner [OPTION]...: on $contract, in the background, writing to ./stdout and ./stderr.
start_runner() {
    background "$SBX_RUNNER" "$@" "$contract" >stdout 2>stderr
}

has_ended() { ! kill -0 "$1" 2>/dev/null; }

# finish: waits for $pid, and sets $status.
finish() {
    eventually has_ended "$pid"
    status=0
    wait "$pid" 2>/dev/null || status=$?
}

stop() {
    kill -KILL "$1" 2>/dev/null || true
    wait "$1" 2>/dev/null || true
}

# read_results FILE: as if they had been captured. Leaves $status alone.
read_results() {
    output=$(<"$1")
    keep_documents <"$1"
}

has_text() { grep -qs -- "$2" "$1"; }

# The host's view. A program shows itself with `exec -a "$MARK" COMMAND`; the runner and its helpers
# have the mark in their arguments, as the name of the contract.
program_pids() { pgrep -f "^$mark"; }
programs_are() { [[ $(program_pids | wc -l) == "$1" ]]; }
no_process_is_left() { ! pgrep -f "$mark" >/dev/null; }

# attempts.py, for programs that report how each of several things went.
write_attempts() {
    cat >attempts.py <<'PYTHON'
import ctypes, errno

libc = ctypes.CDLL(None, use_errno=True)

def attempt(name, action, *arguments):
    try:
        action(*arguments)
        print(name, "ok")
    except OSError as error:
        print(name, errno.errorcode[error.errno])

def call(function, *arguments):
    if getattr(libc, function)(*arguments) == -1:
        raise OSError(ctypes.get_errno(), function)
PYTHON
}

# execute_attempts [ARGUMENT]... < CODE: Python that has attempt and call.
execute_attempts() {
    write_attempts
    { echo "from attempts import attempt, call" && cat; } >main.py
    execute main.py attempts.py "$@"
}
