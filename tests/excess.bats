#!/usr/bin/env bats
# Input past a limit is refused by that limit's name, before it has cost much memory or CPU time.
# ASan cannot start under such a cap.
# bats file_tags=ordinary

load documents

setup() {
    conformance_setup
}

# repeated TEXT: a line of more than the readers below may hold.
repeated() { /usr/bin/python3 -c 'import sys; print(sys.argv[1] * (60_000_000 // len(sys.argv[1])))' "$1"; }

# refused_within MIB TEXT COMMAND...: the address space is capped, and the CPU time at 10 s.
refused_within() {
    echo "command: ${*:3}"
    run prlimit --as=$(($1 << 20)) --cpu=10 "${@:3}"
    [[ $status == [24] && $output == *"$2"* ]] || show_captured "expected: $2"
}

@test "a file without an end" {
    local flag
    for flag in --label=a=b --input --stdin; do
        refused_within 300 "limit of 128Mi" sbx-contract -c 1 "$flag" /dev/zero
    done
    refused_within 300 "limit of 128Mi" sbx-lint --scan /dev/zero
    refused_within 100 "limit of 16Mi" sbx-run --policy /dev/zero
    refused_within 200 "limit of 16Mi" sbx-reap --pods --kubeconfig /dev/zero
    refused_within 100 "limit of 16Ki" sbx-contract --sign /dev/zero -c 1
    truncate -s 1G .gitignore
    refused_within 50 "limit of 4Mi" sbx-contract --dir . -- true
}

@test "a document that is too deep or has too many values, or a line that is no document" {
    local tool
    openssl genpkey -algorithm ed25519 -out key.pem
    repeated '{"a":' >deep
    { printf '{"a": [' && repeated '[],'; } >wide
    repeated a >junk
    for tool in sbx-lint sbx-contract sbx-run "sbx-approve --yes --key key.pem"; do
        read -ra tool <<<"$tool"
        refused_within 50 "deeper than the limit of 32" "${tool[@]}" <deep
        refused_within 50 "more values than the limit" "${tool[@]}" <wide
        refused_within 50 "expected an object" "${tool[@]}" <junk
    done
}

@test "YAML whose few bytes stand for much work" {
    local key
    key=$(printf 'k%.0s' {1..80})
    { printf "{$key: %.0s" {1..30} && echo '[' && yes a, | head -n 200000; } >deep.yaml
    refused_within 150 "limit of 200000 values" sbx-run --policy deep.yaml
    { seq -f '%%TAG !a%.0f! a' 200000 && echo ---; } >tags.yaml
    refused_within 50 "%TAG directives are not supported" sbx-run --policy tags.yaml
}

@test "code that is too deep or too long blocks" {
    local name
    for name in a.py a.js a.sh; do
        head -c 4M /dev/zero | tr '\0' '(' >"deep-$name"
        head -c 65M /dev/zero | tr '\0' ' ' >"long-$name"
    done
    capture prlimit --as=$((200 << 20)) --cpu=20 sbx-lint --scan .
    expect_all 'length == 6 and all(.[]; .verdict == "block" and .findings[0].class == "syntax")'
}
