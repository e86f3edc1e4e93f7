#!/usr/bin/env bats
# What sbx-audit and sbx-reap say of sbx-run's idle sandboxes and templates.
# shellcheck disable=SC2154 # $pid is set by background

load reap

setup() {
    conformance_setup
    mkfifo contracts
    background sbx-run --warm 2 contracts >results 2>stderr
    exec {stream}>contracts
}

teardown() { conformance_teardown; }

has_metrics() {
    local line metrics
    metrics=$(plain_metrics 2>/dev/null)
    for line; do grep -qxF "sbx_$line" <<<"$metrics" || return; done
}

idle_are() { [[ $(sbx-audit --active | grep -c '"state":"idle"') == "$1" ]]; }

@test "they are counted apart from pods and runs, raise no alert, and keep their names when reaped" {
    sbx-contract -c pass >&"$stream"
    eventually has_metrics 'starts_total{start="forked"} 1' 'sandboxes_idle 2' 'templates_live 1' \
        'pods_idle 0' 'runs_live 0' 'runs_orphaned 0'
    eventually idle_are 3
    [[ $(sbx-audit --format text | grep -Ec ' idle +default +(idle|template)_\w+ +sbx-\w+$') == 4 ]]
    needs_cgroups # by which alone sbx-reap knows a name

    kill_runner
    has_metrics 'sandboxes_idle 0' 'templates_live 0' 'runs_orphaned 3'
    capture sbx-reap
    expect_reaped run gone orphaned
    [[ -z $(sbx-audit --alerts) ]]
    diff <(log | jq -r 'select(.event == "idle").sandbox' | sort) \
        <(log | jq -r 'select(.event == "claimed" or .event == "destroyed").sandbox' | sort)
}

@test "a template that is cancelled lets the runs in its sandboxes end" {
    sbx-contract --id long --timeout 2m -c "import time; time.sleep(60)" >&"$stream"
    eventually has_text "$SBX_STATE_DIR/audit.jsonl" '"event":"claimed"'
    capture sbx-reap --cancel "$(sbx-audit --active | jq -r .execution_id | grep ^template_)"
    expect_status 0
    expect_all 'last | .outcome == "stopped" and (.message | contains("no more sandboxes"))'
    [[ ! -s results ]]
    sbx-reap --cancel long
    exec {stream}>&-
    finish
    read_results results
    expect '.status == "cancelled"'
    records_are 0
}
