#!/usr/bin/env bats
# The runbook of share/examples/service, played from its own text while both teams send work.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"
load manual

# play HEADING [SED_SCRIPT]: the commands of that section, in this shell. They print to ./shown.
play() {
    sed -n "/^## $1\$/,/^## /p" README.md >section.md
    fenced sh section.md | sed "${2:-}" >section.sh
    [[ -s section.sh ]]
    # shellcheck disable=SC1091 # it was written just now
    source section.sh >shown 3>&-
}

# send_load TENANT SUBJECT: batches of six requests until ./enough exists, with at most two batches
# unanswered. Each id goes into ./sent.
send_load() {
    local batch=0
    until [[ -e enough ]]; do
        printf "$1-$batch-%s\n" {1..6} | tee -a sent |
            jq -Rc '{execution_id: ., command: ["sleep", "0.05"]}' |
            ./submit.sh "$1" "$2" 2>/dev/null
        ((batch == 0)) || eventually is_answered "$1-$((batch - 1))-6" || return
        batch=$((batch + 1))
    done
}

is_answered() { has_text results.jsonl "\"execution_id\":\"$1\""; }
# has_result FILTER: of those that came after the last `note_results`.
has_result() { tail -n "+$((noted + 1))" results.jsonl | jq -eRn "[inputs | fromjson?] | any($1)" >/dev/null; }
note_results() { noted=$(wc -l <results.jsonl); }
is_hanging() { sbx-audit --trace-id deploy-42 | grep -q '"start"'; }
succeeds_for() { note_results && eventually has_result ".tenant_id == \"$1\" and .status == \"succeeded\""; }

# shellcheck disable=SC2154 # the runbook sets $runner and $id
@test "under load, the runbook does what it says, every request is answered once, and the log verifies" {
    cp -r "$SBX_TOP"/share/examples/service/. .
    play "Start the service"
    started+=("$runner")
    background send_load data pipeline
    local senders=("$pid")
    background send_load web ci
    senders+=("$pid")
    eventually is_hanging
    succeeds_for web

    play "Find the run"
    has_text shown "\"execution_id\":\"$id\""
    has_text shown 'sleep 600'
    play "Look inside"
    has_text shown 'sleep 600'

    cp keys/web.pem leaked.pem
    note_results
    play "Stop the tenant"
    local starts
    starts=$(sbx-audit --tenant web | grep -c '"event":"start"')
    eventually has_result ".execution_id == \"$id\" and .status == \"cancelled\" and .attached"
    eventually has_result '.tenant_id == "web" and (.message | contains("suspended"))'
    succeeds_for data
    [[ $(sbx-audit --tenant web | grep -c '"event":"start"') == "$starts" ]]

    note_results
    play "Rotate a key"
    eventually has_result '.trace_id == "deploy-42" and .reason == "wall_clock"'
    for key in leaked.pem keys/data.pem; do
        echo "forged-${key##*/}" >>sent
        sbx-contract --tenant web --subject ci --id "forged-${key##*/}" --sign $key -- true |
            flock contracts.lock sh -c 'cat >contracts'
        eventually has_result ".execution_id == \"forged-${key##*/}\" and .reason == \"signature\""
    done
    succeeds_for web

    play "Prune the log"
    play "Prune the log" s/90d/1ms/
    run -2 sbx-audit --id "$id"
    succeeds_for data

    touch enough
    for pid in "${senders[@]}"; do wait "$pid"; done
    play "Stop the service"

    keep_documents <results.jsonl
    diff <(sort sent) <(jq -r 'select(.trace_id != "deploy-42").execution_id' results.jsonl | sort)
    jq -es 'map(select(.trace_id == "deploy-42").status) == ["cancelled", "killed"] and
        all(.[] | select(.tenant_id == "data"); .status == "succeeded" or
            (.message | contains("the runner is stopping")))' results.jsonl
    sbx-audit --verify
    sbx-audit --state-dir archive --verify
    # One last word for each request, in the log or in its archive.
    diff <(jq -r .execution_id results.jsonl | sort) <({ sbx-audit --state-dir archive && sbx-audit; } |
        jq -r 'select(.event == "end" or .event == "refusal").execution_id' | sort)
    [[ -z $(sbx-audit --active) ]]
}
