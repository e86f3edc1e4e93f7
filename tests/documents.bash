# What the tests of requests, policies, contracts and records share.

# shellcheck source=tests/conformance/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/conformance/helpers.bash"
policy_base= # these start from the built-in policy

seals() { /usr/bin/python3 "$SBX_TOP/tests/seals.py" "$@"; }

# request FIELDS: a complete request with these fields too, written as jq writes an object's.
request() { jq -cn "{code: \"print(1)\"} + {${1:-}}"; }

# offer FIELDS [ARGUMENT]...: sbx-contract on such a request, captured.
offer() { capture sbx-contract "${@:2}" < <(request "$1"); }

# expect_sealed [FILTER]
expect_sealed() {
    expect_status 0
    expect ".kind == \"contract\" and (${1:-true})"
}

# expect_refusal REASON TEXT...: one rejected result, whose message holds each TEXT.
expect_refusal() {
    local text
    if [[ $1 == bad_input ]]; then expect_status 2; else expect_status 3; fi
    expect_all "length == 1 and (.[0] | .status == \"rejected\" and .reason == \"$1\" and
        .started_at == null and .stdout == \"\")"
    for text in "${@:2}"; do
        [[ $(jq -r .message <<<"$output") == *"$text"* ]] ||
            show_captured "expected in the message: $text"
    done
}

# expect_usage_error TEXT...: exit code 2, no document, and each TEXT on stderr.
expect_usage_error() {
    local text
    expect_status 2
    expect_output ""
    for text; do expect_stderr "$text"; done
}

# refuses REASON < TABLE: sbx-contract refuses each row, "FIELDS => TEXT", with that text.
refuses() {
    local row
    while read -r row; do
        echo "row: $row"
        offer "${row% => *}"
        expect_refusal "$1" "${row##* => }"
    done
}

# events EVENT: how many such records the audit log has.
events() { grep -s "\"event\":\"$1\"" "$SBX_STATE_DIR/audit.jsonl" | jq -s length; }
starts_are() { [[ $(events start) == "$1" ]]; }

# use_gate [YAML]: a policy under which a `gated` program waits until the test calls `release`.
use_gate() {
    mkdir -m 755 gate
    use_policy <<<"capabilities: {data.read:gate: {mount: $PWD/gate}}
${1:-}"
}

# gated NAME...: a contract for each, with the label `name`.
gated() {
    jq -cn '$ARGS.positional[] | {labels: {name: .}, capabilities: ["data.read:gate"],
        command: ["sh", "-c", "until test -e /data/gate/\(.); do sleep 0.02; done"]}' --args "$@" |
        sbx-contract
}

release() { (cd gate && touch "$@"); }
