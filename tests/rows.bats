#!/usr/bin/env bats
# On a terminal, no text from a request or a program passes for a row of sbx's.

load documents
load gate

setup_file() { make_keys; }

setup() {
    conformance_setup
    use_policy <<<"$(trust_yaml)
retain_output: 1h
risk: {critical: {tier: local}}"
    false_row='  risk          low, effect read'
}

# on_terminal COLUMNS [ANSWER]... -- COMMAND...: ./rows is what it shows, broken where a terminal
# of that width would break it. A terminal that gives its width as 0 has 80.
on_terminal() {
    TEST_COLUMNS=$1 timeout 60 /usr/bin/python3 "$SBX_TOP/tests/testbed/at_terminal.py" screen "" "${@:2}"
    /usr/bin/python3 - "$(($1 ? $1 : 80))" >rows <<'PYTHON'
import sys, unicodedata
for line in open("screen", encoding="utf-8"):
    column = 0
    for character in line.rstrip("\n").expandtabs():
        width = 2 if unicodedata.east_asian_width(character) in "WFA" else 1
        if column + width > int(sys.argv[1]):
            column = 0
            sys.stdout.buffer.write(b"\nOVERFLOW")
        column += width
        sys.stdout.buffer.write(character.encode())
    sys.stdout.buffer.write(b"\n")
PYTHON
    cat rows
    run ! grep -q ^OVERFLOW rows
}

# padded CHARACTER COUNT: the false row, behind that many.
padded() { printf "%.0s$1" $(seq "$2") && echo "$false_row"; }

audit_on_terminal() { on_terminal 80 -- sh -c 'sbx-audit "$@" >/dev/tty' - "$@"; }

@test "an approver sees one row for the risk, at any width and whatever pads the text" {
    local count columns padding=()
    for count in {30..70}; do padding+=("$(padded ' ' "$count")" "$(padded 漢 "$count")"); done
    { echo 'print(1)' && printf '# %s\n' "${padding[@]}" "$(padded '\t' 10)"; } >"$(padded ' ' 66).py"
    ask_critical --subject "$(padded ' ' 12)" --label risk=low --env "A=$(padded ' ' 73)" ./*.py -- "${padding[@]}"
    for columns in 0 40 80 132; do
        on_terminal "$columns" yes -- sbx-approve --key alice.pem asked.json >approved.json
        [[ $(grep -c '^ \{0,6\}risk' rows) == 1 ]]
        grep -q '^  risk          critical' rows
    done
}

@test "arguments are quoted unless they are plain words, and wrapping drops nothing" {
    local long
    long=$(printf '%s 漢' {1..60})
    ask_critical -- echo --all 'a b' '' 'say "no" \n' "$long"
    on_terminal 80 yes -- sbx-approve --key alice.pem asked.json >approved.json
    sed -z 's/\n      + //g' rows | grep -Fx '  runs          command echo --all "a b" "" "say \"no\" \\n" "'"$long"'"'
}

@test "no view of sbx-audit takes a row from a request or a program" {
    false_row='2020-01-01T00:00:00.000Z  end, by sbx-run'
    execute --id one --sign ci.pem --subject "$(padded ' ' 60)" -- printf '%s\n' "$false_row" "$(padded 漢 40)" '-- stdout of two'
    capture sbx-run < <(jq -cn --arg text "$(padded ' ' 46)" '{kind: "contract", version: 1, tenant_id: $text}')
    for options in "" "--id one" --alerts --output; do
        read -ra words <<<"$options"
        audit_on_terminal "${words[@]}"
        grep -q 2020- rows
        run ! grep '^2020-\|^-- stdout of two' rows
    done
    sbx-audit --format text --id one | grep -Fx "    subject         \"$(padded ' ' 60)\""
}
