#!/usr/bin/env bats
# What sbx-audit makes of the proxy's records and of the data-loss checks.

load egress

@test "a denied request is an alert, a metric and a step of the story; an allowed one only a step" {
    grant '{methods: ["GET"]}'
    probe --id allowed <<<'ask("GET /")'
    [[ -z $(sbx-audit --alerts) ]]
    probe --id denied <<<'ask("POST /")'
    capture sbx-audit --alerts
    expect_all 'map([.alert, .execution_id]) == [["egress_denied", "denied"]]'
    plain_metrics | grep -Fx 'sbx_egress_denials_total{rule="methods"} 1'
    [[ $(sbx-audit --id denied --format text) == *"egress, by"*"decision deny"* ]]
    [[ $(sbx-audit --id allowed --format text) == *"egress, by"*"decision allow"* ]]
}

@test "the policy's patterns raise alerts, and are masked in retained output" {
    grant null '{retain_output: "1h",
        data_loss: {output: "report", requests: "report", patterns: {staff: "EMP-[0-9]{6}"}}}'
    probe --id leak <<<'ask("GET /", "X-Staff: EMP-123456"); print("EMP-123456")'
    expect_printed EMP-123456
    capture sbx-audit --output --id leak
    expect '.stdout | endswith("**********\n")'
    run -1 grep -r EMP-123456 "$SBX_STATE_DIR"
    capture sbx-audit --alerts
    expect_all 'map(.alert) | unique == ["secret_in_output", "secret_in_request"]'
}

@test "a run's own credential in its output is an alert, and is not retained" {
    grant '{credential: "key"}' \
        '{retain_output: "1h", credentials: {key: {delivery: "env", header: null}}}'
    online -- echo nothing
    [[ -z $(sbx-audit --alerts) ]]
    online --id leak -- printenv API_KEY
    capture sbx-audit --output --id leak
    expect '.stdout | test("^\\*+\n$")'
    run -1 grep -rF "$REAL_KEY" "$SBX_STATE_DIR"
    capture sbx-audit --alerts
    expect '[.alert, .execution_id] == ["secret_in_output", "leak"]'
}
