# What the tests of sbx-run --warm share: an open stream, and the host's view of its processes.

# shellcheck source=tests/reap.bash
source "$(dirname "${BASH_SOURCE[0]}")/reap.bash"
policy_base=$LINT_ONLY_WARNS

# open_stream [OPTION]...: the runner is $runner.
open_stream() {
    rm -f contracts
    mkfifo contracts
    background sbx-run "$@" contracts >results 2>stderr
    runner=$pid
    exec {stream}>contracts
}

close_stream() {
    exec {stream}>&-
    pid=$runner
    finish
    records_are 0
}

# send ID [ARGUMENT]... < PYTHON
send() { sbx-contract --id "$1" -c "$(cat)" "${@:2}" >&"$stream"; }

result_of() {
    eventually has_text results "\"execution_id\":\"$1\""
    output=$(grep "\"execution_id\":\"$1\"" results)
    keep_documents <<<"$output"
}

# ask ID [ARGUMENT]... < PYTHON: its result is captured.
ask() { send "$@" && result_of "$1"; }

# expect_started START [LINE]...: the program started so, succeeded, and printed only those.
expect_started() {
    expect --arg start "$1" '.status == "succeeded" and .start == $start' || return
    (($# == 1)) || expect_lines "${@:2}"
}

is_forked() { ask "try-$((++tries))" "$@" && expect_started forked >/dev/null; }

# ask_until_forked [ARGUMENT]... < PYTHON: runs may be cold until a template is ready, but succeed.
ask_until_forked() {
    local code deadline=$((SECONDS + 20))
    code=$(cat)
    until is_forked "$@" <<<"$code"; do
        expect_started cold
        ((SECONDS < deadline))
    done
}

# Takes the name in $HELD, and waits for `let_go`.
HOLD='
import ctypes, os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
ctypes.CDLL(None).prctl(15, os.environ["HELD"].encode())
signal.sigtimedwait({signal.SIGUSR1}, 60)'

# hold ID [ARGUMENT]... < PYTHON: returns once that has run, and the program waits.
hold() {
    send "$1" --env "HELD=$1" --timeout 1m "${@:2}" <<<"$(cat)$HOLD"
    eventually pid_of "$1" >/dev/null
}

let_go() { kill -USR1 "$(pid_of "$1")" && result_of "$1"; }

# Each living process beneath the runner: its id, how many pid namespaces lie between, its id in
# the last of them, and its name.
processes() {
    grep -sE '^(Name|State|PPid|NSpid):' /proc/[0-9]*/status | awk -F '[:\t]+' -v top="$runner" '
        { split($1, path, "/"); pid = path[3] }
        $2 == "Name" { name[pid] = $3 }
        $2 == "State" { is_dead[pid] = $3 ~ /^[ZX]/ }
        $2 == "PPid" { parent[pid] = $3 }
        $2 == "NSpid" { depth[pid] = NF; inner[pid] = $NF }
        END {
            for (pid in parent) {
                for (above = parent[pid]; above != top && above in parent;)
                    above = parent[above]
                if (above == top && !is_dead[pid])
                    print pid, depth[pid] - depth[top], inner[pid], name[pid]
            }
        }'
}

# pids_where AWK_CONDITION: fails if there is none.
pids_where() { processes | awk "$1"' { print $1 }' | grep .; }

pid_of() { pids_where "\$4 == \"$1\""; }
launchers() { pids_where '$2 == 1 && $3 == 1 && $4 == "sbx-launcher"'; }
interpreters() { pids_where '$2 == 1 && $3 == 2 && $4 ~ /^python/'; }
sandbox_inits() { pids_where '$2 == 2 && $3 == 1'; }

all_have_ended() { ! ps -o stat= -p "$*" | grep -qv ^Z; }

# idle_ids KIND: of what sbx-audit lists as idle, where KIND is idle or template.
idle_ids() {
    sbx-audit --active 2>/dev/null |
        jq -r "select(.state == \"idle\").execution_id | select(startswith(\"$1_\"))"
}

idle_are() { [[ $(idle_ids idle | wc -l) == "$1" ]]; }

# only_idle_are COUNT: and no other sandbox, since a run's init may outlive its result.
only_idle_are() { idle_are "$1" && [[ $(sandbox_inits | wc -l) == "$1" ]]; }

# logged EVENT FILTER: of each such record, a line each.
logged() { log | jq -r "select(.event == \"$1\") | $2"; }

# use_module < PYTHON: a virtualenv in which that is the module `planted`, whose file is $module.
use_module() {
    export VIRTUAL_ENV=$HOME/venv
    /usr/bin/python3 -m venv --without-pip "$VIRTUAL_ENV"
    module=$(echo "$VIRTUAL_ENV"/lib/*/site-packages)/planted.py
    cat >"$module"
}
