# What the tests of sbx-audit share.

# shellcheck source=tests/documents.bash
source "$(dirname "${BASH_SOURCE[0]}")/documents.bash"

setup() {
    conformance_setup
    log=$SBX_STATE_DIR/audit.jsonl
    make_state_directory
}

teardown() {
    [[ -z ${is_damaged:-} ]] || rm -f "$log"
    conformance_teardown
}

# write_log FILTER [PER_SEGMENT]: a sound log of what that jq filter gives, from 2020 by default.
write_log() {
    rm -rf "$SBX_STATE_DIR/audit"
    jq -cn "$1" | /usr/bin/python3 "$SBX_TOP/tests/chain.py" "$SBX_STATE_DIR" "${@:2}"
}

# write_days COUNT [PER_SEGMENT]: one run's end for each of the first days of 2020.
write_days() {
    write_log "range($1)"' | {event: "end", status: "succeeded", tenant_id: "t\(. % 2)",
        execution_id: "day-\(. + 1)", time: (1577836800 + . * 86400 | todate),
        usage: {cpu_ms: 7, memory_peak_bytes: 1, pids_peak: 1}, timings: {run_ms: (. * 40)}}' "${@:2}"
}

# expect_problems "PROBLEM FILE:LINE"...: of --verify, with $head if that is set.
expect_problems() {
    capture sbx-audit --verify ${head:+"$head"}
    expect_status $(($# > 0))
    # shellcheck disable=SC2016 # jq's variable
    expect --arg wanted "$*" '.ok == ($wanted == "") and
        (.problems | map("\(.problem) \(.file):\(.line)") | join(" ")) == $wanted'
}

# seqs [OPTION]...: the numbers of the records that sbx-audit lists, on one line.
seqs() { sbx-audit "$@" | jq -r .seq | xargs; }

need_promtool() {
    local directory
    ! command -v promtool || return 0
    directory=$("$SBX_TOP/tests/testbed/fetch.sh" promtool) || unavailable "promtool cannot be had"
    PATH=$PATH:$directory/usr/bin
}
