#!/usr/bin/env bats
# Text from code or a request stays text. What only one writer must escape is tested with it:
# annotations in lint.bats, metrics in audit.bats, the approver's screen in gate.bats, headers in
# egress_http.bats, and names, labels and arguments in pod_spec.bats and pod_setup.bats.

load documents

# One of each kind: C0, DEL, C1, line separators, and bidirectional marks, overrides and isolates.
STEERING=$'\e[2J\a\r\x7f\xc2\x9b\xc2\x85\xe2\x80\xa8\xd8\x9c\xe2\x80\x8f\xe2\x80\xae\xe2\x81\xa6'

# shows_only_text COMMAND...: both streams quote the marked text, with nothing that steers.
shows_only_text() {
    echo "command: ${*//$STEERING/}"
    run "$@"
    [[ $output == *marked* ]]
    run ! env LC_ALL=C.UTF-8 grep -aP '[\x00-\x08\x0b-\x1f\x{80}-\x{9f}\x{61c}\x{200e}\x{200f}\x{2028}-\x{202e}\x{2066}-\x{2069}]' <<<"$output"
}

@test "no tool lets it steer a terminal, in any format" {
    local format text=marked$STEERING
    printf 'import sys\nprint(sys.argv)  # %s\nopen(x, "w")\n' "${text/$'\r'/}" >"$text.py"
    use_policy <<<'retain_output: 1h'
    for format in json text; do
        local asked=(--subject "$text" --label "$text=$text" --env "A=$text" --id "$format")
        shows_only_text sbx-lint --format $format "${asked[@]}" "$text.py"
        shows_only_text sbx-contract --format $format "${asked[@]}" "$text.py" -- "$text"
        seal "${asked[@]}" -- sh -c 'echo "$A"; echo "$A" >&2'
        shows_only_text sbx-run --format $format "$contract"
        shows_only_text sbx-audit --format $format --id $format
        shows_only_text sbx-audit --format $format --id $format --output
        shows_only_text sbx-contract --format $format --capability "$text" -- true
        shows_only_text sbx-contract --format $format < <(jq -cn --arg text "$text" '{($text): 1}')
    done
    for format in json text sarif github; do
        shows_only_text sbx-lint --scan --format $format .
    done
    for tool in lint contract approve run pod reap audit; do
        shows_only_text "sbx-$tool" "--$text"
    done
}

@test "JSON still carries it exactly, on what any reader takes for one line" {
    execute --label "a=$STEERING" -- printf %s "$STEERING"
    expect --arg text "$STEERING" '.labels.a == $text and .stdout == $text'
    /usr/bin/python3 -c 'import sys; [_] = sys.stdin.buffer.read().decode().splitlines()' <<<"$output"
}

@test "SARIF gets no link, placeholder or URI of its choosing" {
    printf '%s\n' 'open("/etc/[a](b) {0}", "w")' 'open(r"/etc/\[a\](b) \c", "w")' >'javascript:a#b?%.py'
    run -1 sbx-lint --scan --format sarif .
    expect '.runs[0].results | (.[0].message.text | contains("/etc/\\[a\\](b) {{0}} ")) and
        (.[1].message.text | contains("/etc/\\\\\\[a\\\\\\](b) \\c ")) and
        .[0].locations[0].physicalLocation.artifactLocation.uri == "javascript%3Aa%23b%3F%25.py"'
}

@test "a file's name is only a name, in the sandbox and in the state directory" {
    local name
    for name in '-c' '$(id) *.py' "a$STEERING.py" $'a\nb.py'; do
        execute < <(jq -cn --arg name "$name" '{tenant_id: "a..:@", execution_id: "b..:@",
            language: "python", files: [{path: $name, content: "import os; print(os.path.basename(__file__))"}]}')
        expect_lines "$name"
    done
    run -0 find "$SBX_STATE_DIR" -name '*[!-._[:alnum:]]*'
    expect_output ""
}
