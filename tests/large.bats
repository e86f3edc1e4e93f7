#!/usr/bin/env bats
# Large inputs and outputs, which take the quick paths through JSON, base64 and the search for
# secrets. bench/pipe.py times them. SBX_SEED chooses other cases.

load documents

@test "JSON is read and written as jansson does (seed ${SBX_SEED:-1})" {
    "$SBX_BUILD/unit/json_text" "${SBX_SEED:-1}"
}

@test "text, NULs and binary data go in and come out byte for byte" {
    { seq 100000 && printf '%.0sé"\\\t\xe2\x80\xa8😀' {1..20000}; } >text
    head -c 1000001 /dev/zero >zeros
    openssl enc -aes-128-ctr -K 00 -iv 00 <zeros >binary 2>/dev/null
    for name in text zeros binary; do
        sbx-contract --max-output 2Mi --stdin $name -- cat | sbx-run >result.json
        /usr/bin/python3 -c 'import base64, json, sys; result = json.load(open("result.json"))
sys.stdout.buffer.write(base64.b64decode(result.get("stdout_base64", "")) or result["stdout"].encode())' |
            cmp - $name
    done
}

@test "a key is found wherever it lies in a word that is full of markers" {
    local key=aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6 markers=sk-
    use_policy <<<'data_loss: {output: redact}'
    for _ in {1..300}; do
        printf '%s\n' "$markers$key" "$markers$key-$markers" "sk-your-key-sk-$key" "$markers"
        markers+=sk-
    done >words
    execute --input words -- cat words
    expect --arg key $key '(.stdout | contains($key) | not) and .data_loss[0].count == 900'
}
