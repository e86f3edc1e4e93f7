#!/usr/bin/env bats
# A request's traceparent, and sbx-audit --format otlp.
# shellcheck disable=SC2016 # jq's variables

load egress

TRACE=4bf92f3577b34da6a3ce929d0e0e4736 CALLER=00f067aa0ba902b7

# export_otlp [OPTION]...: captures what OpenTelemetry's definitions make of the output.
export_otlp() {
    local home
    home=$("$SBX_TOP/tests/testbed/fetch.sh" otlp) || unavailable "opentelemetry-proto cannot be had"
    sbx-audit --format otlp "$@" >otlp.jsonl
    output=$("$home/bin/python" -B "$SBX_TOP/tests/otlp.py" <otlp.jsonl)
}

@test "a traceparent reaches the contract, the result and each record, and a wrong one is refused" {
    execute --traceparent "00-$TRACE-$CALLER-01" -- true
    jq -es "length == 5 and all(.traceparent == \"00-$TRACE-$CALLER-01\")" \
        <(echo "$output") "$BATS_TEST_TMPDIR/contract.json" <(sbx-audit)
    sbx-contract --traceparent '' -- true | jq -e 'has("traceparent") | not'
    sbx-contract --traceparent "01-$TRACE-$CALLER-00-later" -- true
    for wrong in $TRACE "00-${TRACE^^}-$CALLER-01" "00-$TRACE-0000000000000000-01" "00-$TRACE-$CALLER" \
        "ff-$TRACE-$CALLER-01" "00-$TRACE-$CALLER-01-later"; do
        capture sbx-contract --traceparent "$wrong" -- true
        expect '.reason == "bad_input" and (.message | startswith("traceparent: expected"))'
    done
}

@test "a run is a span under its caller's, with its phases, requests and alerts" {
    grant
    probe --id job --label team=data --traceparent "00-$TRACE-$CALLER-01" <<'PY'
import urllib.request
ask("GET /")
for number in range(10):
    try:
        urllib.request.urlopen(f"http://host{number}.test/")
    except OSError:
        pass
PY
    export_otlp
    expect ".trace == \"$TRACE\" and .\"service.name\" == \"sbx\""
    expect_all --arg caller $CALLER '(.[] | select(.name == "sbx.run")) as $run |
        map(select(.parent == $run.id)) as $children |
        ($run | .parent == $caller and .error == false and ."sbx.execution_id" == "job" and
            ."sbx.labels.team" == "data" and (."sbx.capabilities" | index("web"))) and
        ($children | all(.start >= $run.start and .start <= .end and .end <= $run.end) and
            (map(.id) | unique | length) == 15 and
            map(.name) - ["GET"] == ["sbx.queue", "sbx.start", "sbx.program", "sbx.collect"] and
            (.[0] | ."http.response.status_code" == 200 and .error == false) and .[1].error) and
        (map(select(.severity == 13 and .id == $run.id).name) ==
            [range(10) | "sbx.alert.egress_denied"] + ["sbx.alert.repeated_denials"])'
    export_otlp --alerts
    expect_all 'length == 11'
}

@test "refusals, other records and a restart in the middle of a run are exported too" {
    background sbx-run < <(sbx-contract --id slow --trace-id order-1 -- sleep 20) >/dev/null
    eventually grep -qs '"start"' "$SBX_STATE_DIR/audit.jsonl"
    sbx-audit --format otlp --cursor cursor >before
    [[ ! -s before ]]
    sbx-reap --cancel slow --reason 'a "test"'
    finish
    sbx-contract --trace-id order-1 --pids 99999 -- true || true
    sbx-audit --prune 0s --archive old
    export_otlp --cursor cursor
    expect_all 'map(select(.name | test("run|cancel|check"))) | (.[0:3] | map(.trace) | unique | length) == 1 and
        map([.name, ."sbx.status", ."sbx.language"]) == [["sbx.cancel", null, null],
            ["sbx.run", "cancelled", "command"], ["sbx.run", "rejected", null], ["sbx.checkpoint", null, null]]'
}
