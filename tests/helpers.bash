# What every test file loads. Each test gets a home, a state directory and a working directory of its
# own, and each file ends by validating every document that its tests saw.
#
# SBX_BUILD       the build directory; default: build
# SBX_RUNNER      the runner under test; default: sbx-run
# SBX_TEST_WARM   if not empty, the default is `sbx-run --warm 1`, and cold starts are failures

bats_require_minimum_version 1.5.0

SBX_TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export SBX_BUILD=${SBX_BUILD:-$SBX_TOP/build}
export SBX_RUNNER=${SBX_RUNNER:-${SBX_TEST_WARM:+$SBX_TOP/tests/conformance/warm/}sbx-run}
export PATH=$SBX_BUILD/bin:$PATH

# A policy's section that lets in programs which are there to test the sandbox.
export LINT_ONLY_WARNS='lint: {severity: {dynamic-code: warn, shell-escape: warn,
    dynamic-import: warn, file-write: warn, network: warn, native-code: warn}}'

# A file that defines its own setup, teardown or teardown_file calls these first.
common_setup() {
    unset SBX_POLICY VIRTUAL_ENV CONDA_PREFIX NVM_BIN XDG_CONFIG_HOME XDG_STATE_HOME
    export HOME=$BATS_TEST_TMPDIR/home SBX_STATE_DIR=$BATS_TEST_TMPDIR/state
    # A run would use the interpreter of a version manager.
    PATH=$(tr : '\n' <<<"$PATH" | grep -v '/shims$\|/\.pyenv/\|/\.nvm/\|venv/bin$' | paste -sd:)
    mkdir "$HOME" "$BATS_TEST_TMPDIR/work"
    cd "$BATS_TEST_TMPDIR/work" || return
}

common_teardown() {
    [[ ! -f $SBX_STATE_DIR/audit.jsonl ]] || keep_documents <"$SBX_STATE_DIR/audit.jsonl"
    [[ -z ${SBX_TEST_WARM:-} ]] || note_starts
    remove_leftovers
}

common_teardown_file() {
    [[ ! -s $BATS_FILE_TMPDIR/starts ]] || check_starts || return
    [[ ! -s $BATS_FILE_TMPDIR/documents.jsonl ]] || validate <"$BATS_FILE_TMPDIR/documents.jsonl"
}

# may_start_cold REASON: some of this test's runs are cold even with --warm.
may_start_cold() { cold_because=$1; }

note_starts() {
    [[ -f $SBX_STATE_DIR/audit.jsonl ]] || return 0
    jq -nRr --arg test "$BATS_TEST_DESCRIPTION" --arg excuse "${cold_because:-}" '[inputs | fromjson?] |
        (map(select(.event == "destroyed").message) | unique) as $pool | .[] | .start // empty |
        if . == "cold" and $excuse == "" then "cold, unexpectedly: \($test); the pool: \($pool)" else . end
        ' "$SBX_STATE_DIR/audit.jsonl" >>"$BATS_FILE_TMPDIR/starts"
}

# summary.awk adds up what this prints.
check_starts() {
    echo "# starts: $(cut -d, -f1 "$BATS_FILE_TMPDIR/starts" | sort | uniq -c | xargs)" >&3
    ! grep unexpectedly "$BATS_FILE_TMPDIR/starts" | uniq -c | grep .
}

setup() { common_setup; }
teardown() { common_teardown; }
teardown_file() { common_teardown_file; }

# shellcheck disable=SC2120 # the test files pass one
# validate [SCHEMA] < DOCUMENTS: against that schema, or each against its kind's.
validate() {
    /usr/bin/python3 "$SBX_TOP/tests/validate.py" "$@"
}

# keep_documents < TEXT: the documents in it are validated when the file's tests end.
keep_documents() {
    grep -a '^{"kind":.*}$' >>"$BATS_FILE_TMPDIR/documents.jsonl" || true
}

# capture COMMAND...: sets $status, $output and $stderr.
capture() {
    run --separate-stderr "$@"
    keep_documents <<<"$output"
}

seal_and_run() {
    sbx-contract "$@" | tee "$BATS_TEST_TMPDIR/contract.json" | "$SBX_RUNNER"
}

# execute ARGUMENT...: `sbx-contract ARGUMENT... | RUNNER`, captured.
execute() {
    capture seal_and_run "$@"
    keep_documents <"$BATS_TEST_TMPDIR/contract.json"
}

show_captured() {
    printf '%s\nstatus: %s\nstdout: %.3000s\nstderr: %.3000s\n' "$1" "$status" "$output" "$stderr"
    return 1
}

# expect [JQ_OPTION]... FILTER: holds for every captured document, and there is at least one.
expect() {
    local filter=${*: -1}
    jq -es "${@:1:$#-1}" "length > 0 and all(.[]; $filter)" <<<"$output" >/dev/null ||
        show_captured "expected: $filter"
}

# expect_all [JQ_OPTION]... FILTER: holds for the list of captured documents.
expect_all() {
    jq -es "$@" <<<"$output" >/dev/null || show_captured "expected of all: ${*: -1}"
}

expect_status() {
    [[ $status == "$1" ]] || show_captured "expected exit code $1"
}

expect_stderr() {
    [[ $stderr == *"$1"* ]] || show_captured "expected on stderr: $1"
}

# eventually COMMAND...: succeeds within about 20 seconds.
eventually() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never came true: $*"; return 1; }
        sleep 0.05
    done
}

# sbx-reap makes none that is named.
make_state_directory() { sbx-run </dev/null 2>/dev/null || [[ -s $SBX_STATE_DIR/state.json ]]; }

# The cgroups that runs in this test's state directory recorded and did not remove.
leftovers() {
    cat "$SBX_STATE_DIR"/runs/* 2>/dev/null | jq -rR 'fromjson? | .resources[]?.path'
}

remove_leftovers() {
    local cgroup
    while read -r cgroup; do
        [[ ! -d $cgroup ]] || eventually rmdir "$cgroup"
    done < <(leftovers)
}

# A test is left out through one of these three, and never by a bare skip: tests/run fails in CI on
# that.

# unavailable REASON: the host lacks a tool or a feature. That fails in CI, which must have it all.
unavailable() {
    [[ -z ${CI:-} ]] || { echo "needed in CI: $1"; return 1; }
    skip "unavailable: $1"
}

# not_applicable REASON: the test means nothing for this runner or cluster, whatever is installed.
not_applicable() { skip "not applicable: $1"; }

# needs_root PURPOSE: such as "to give a file away". Root's second pass, as a user, is no gap.
needs_root() {
    ((EUID != 0)) || return 0
    [[ -z ${SBX_TEST_AS_USER:-} ]] || not_applicable "root's own pass covers it"
    unavailable "root, $1"
}

# sbx-audit --metrics, without the label of the state directory.
plain_metrics() { sbx-audit --metrics | sed -E 's/,?state_dir="[^"]*"//; s/\{\}//'; }
