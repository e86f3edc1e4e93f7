#!/usr/bin/env bats
# Files as people save them mean what the clean ones do, or the message names the cause.

load documents
load kube

as_crlf() { sed 's/$/\r/'; }
as_bom() { printf '\xef\xbb\xbf' && cat; }
as_powershell() { as_crlf | as_bom | iconv -f UTF-8 -t UTF-16LE; }
as_big_endian() { as_bom | iconv -f UTF-8 -t UTF-16BE; }
as_unended() { head -c -1; }
as_cr() { tr '\n' '\r'; }
as_unmarked() { iconv -f UTF-8 -t UTF-16LE; }
as_appended() { cat && echo more | as_crlf | as_unmarked; }
as_latin() { iconv -f UTF-8 -t LATIN1; }
as_fenced() { echo '```' && cat && echo '```'; }

# same_in_each_form READER [FORM]... < CLEAN: `READER FILE` prints the same with CRLF, with a BOM and
# without the last line's end, and in each FORM, which is an as_ function or a sed script.
same_in_each_form() {
    local form expected file="my dossier é/saved file"
    mkdir -p "${file%/*}"
    tee clean >"$file"
    expected=$("$1" "$file")
    [[ $expected ]]
    for form in as_crlf as_bom as_unended "${@:2}"; do
        echo "form: $form"
        if [[ $form == as_* ]]; then "$form"; else sed -E "$form"; fi <clean >"$file"
        run ! cmp -s clean "$file"
        run --separate-stderr "$1" "$file"
        expect_output "$expected"
    done
}

# names_the_cause READER < TABLE: each row, "FORM => TEXT", is a form of ./clean that READER refuses.
names_the_cause() {
    local row form
    while read -r row; do
        form=${row% => *}
        if [[ $form == as_* ]]; then "$form"; else sed -E "$form"; fi <clean >saved
        run "$1" saved
        [[ $output == *"${row##* => }"* ]] || show_captured "expected of the form $row"
    done
}

@test "a policy" {
    read_policy() { sbx-contract --policy "$1" --print-policy --format json | jq -S .; }
    same_in_each_form read_policy as_powershell as_big_endian 's/$/ # a note/' '1i ---' \
        's/: 64/: "64"/' 's/512Mi/512 MiB/' 's/100MB/100000000/' 's/90s/1m 30s/' 's/5432/"&"/' \
        's/low: /&\&low /; s/medium: .*/medium: *low/' \
        's/low: /&\&low /; s/medium: .*/medium: {<<: *low}/' <<'YAML'
version: décembre 😀
risk:
  low: {ceilings: {pids: 64, memory_bytes: 512Mi, output_bytes: 100MB, wall_clock_ms: 90s}}
  medium: {ceilings: {pids: 64, memory_bytes: 512Mi, output_bytes: 100MB, wall_clock_ms: 90s}}
local: {require_cgroups: false}
capabilities: {db: {cidrs: [10.0.0.0/8], ports: [5432]}}
YAML
    names_the_cause read_policy <<'ROWS'
as_unmarked => malformed YAML: it is not UTF-8 text; save it as UTF-8
as_appended => line 7, column 1: malformed YAML: it is not UTF-8 text; save it as UTF-8
s/décembre/d\xe9cembre/ => line 1, column 1: malformed YAML: it is not UTF-8 text; save it as UTF-8
s/false/no/ => line 5: local.require_cgroups: expected true or false, without quotes, but found "no"
s/100MB/"1,5GB"/ => line 3: risk.low.ceilings.output_bytes: "1,5GB" is not a size
ROWS
}

@test "YAML's tag directives are refused in UTF-16 too" {
    local form
    for form in as_powershell as_big_endian; do
        printf '%%TAG !a! a\n%%TAG !b! b\n---\n' | "$form" >tags.yaml
        capture sbx-contract --policy tags.yaml -- true
        expect_usage_error "%TAG directives are not supported"
    done
}

@test "requests, on one line each or pretty-printed" {
    read_requests() { sbx-contract <"$1" | jq -c 'del(.digest, .created_at, .expires_at)'; }
    local fields='version: 1, execution_id: ("a", "b"), pids: 64, memory_bytes: "512Mi",
        labels: {n: "é 😀 # not a comment // nor this"}'
    local edits=('s/$/ \/\/ "a note {/' 's/$/ # a note/' '1i # a heading' '1i // a heading'
        's/(": ?)([0-9]+)/\1"\2"/g' 's/(": ?)([0-9]+)/\1\2.0/g' 's/512Mi/512 MiB/')
    same_in_each_form read_requests "${edits[@]}" < <(request "$fields")
    same_in_each_form read_requests "${edits[@]}" < <(request "$fields" | jq -s .)
    request 'labels: {n: "é"}' >clean
    names_the_cause read_requests <<'ROWS'
as_unmarked => it is not UTF-8 text; save it as UTF-8
as_appended => line 2: malformed JSON: it is not UTF-8 text; save it as UTF-8
as_latin => it is not UTF-8 text; save it as UTF-8
as_fenced => line 1: malformed JSON: expected an object
ROWS
}

@test "requests in UTF-16 get one refusal, however they arrive, and the next file is read" {
    local form
    request >next
    for form in as_powershell as_big_endian; do
        capture sbx-contract < <(request 'pids: (8, 9)' | jq . | "$form" | dd bs=1 status=none)
        expect_refusal bad_input "none of the input was read: it is not UTF-8 text; save it as UTF-8"
        expect_all 'length == 1'
        sbx-contract -- true | "$form" >saved
        capture sbx-run saved <(sbx-contract <next)
        expect_all 'map(.reason) == ["bad_input", "exited"]'
    done
}

@test "a contract" {
    run_contract() { sbx-run --state-dir "$(mktemp -d -p .)" "$1" | jq -ec '[.stdout, .labels]'; }
    same_in_each_form run_contract 's/é/\\u00e9/g' < <(sbx-contract --label n=é -- echo é | jq .)
    [[ $output == '["é\n",{"n":"é"}]' ]]
    names_the_cause run_contract <<<'s/é/?/ => the contract was changed after it was sealed'
}

@test "a kubeconfig" {
    use_fake '[limit(20; repeat({status: 200, body: {metadata: {uid: "u"}}}))]'
    read_kubeconfig() {
        KUBECONFIG=$1 "$KUBE_CLIENT" get configmaps a >/dev/null && tail -n 1 requests | jq -ec .path
    }
    same_in_each_form read_kubeconfig as_powershell as_big_endian as_cr 's/$/ # a note/' \
        's/name: c/name: \&c c/; s/cluster: c,/cluster: *c,/' <<YAML
current-context: café
clusters: [{name: c, cluster: {server: "$fake"}}]
contexts: [{context: {cluster: c, namespace: team}, name: "café"}]
YAML
    [[ $output == *namespaces/team/* ]]
    names_the_cause read_kubeconfig <<<'as_unmarked => it is not UTF-8 text; save it as UTF-8'
}

@test "a key" {
    sign_with() { sbx-contract --sign "$1" -- true | jq -e '.signatures[0].key'; }
    same_in_each_form sign_with '1i a note' 's/$/ /' < <(openssl genpkey -algorithm ed25519)
    names_the_cause sign_with <<<'as_powershell => it is not UTF-8 text; save it as UTF-8'
}

@test "source code is run as it was saved, and a form that its interpreter misreads is named" {
    local name form outcome
    printf 'if 1:\n    print("é")\n' >clean.py
    printf 'if (1)\n    console.log("é")\n' >clean.js
    printf 'if true; then\n    echo é\nfi\n' >clean.sh
    while read -r name form outcome; do
        "$form" <"clean.${name##*.}" >"$name"
        execute "$name"
        if [[ $outcome == runs ]]; then expect_lines é; else expect_refusal lint "$outcome is"; fi
    done <<'ROWS'
é.py as_crlf runs
é.py as_bom runs
é.js as_crlf runs
é.js as_bom runs
a.py as_powershell UTF-16
a.py as_unmarked UTF-16
a.js as_big_endian UTF-16
a.sh as_powershell UTF-16
a.sh as_bom a byte order mark
a.sh as_crlf a carriage return at the end of a line
ROWS
}

@test "a shell script with other line ends is refused, whatever is waived" {
    local text
    policy_base='' use_policy <<<'lint: {severity: {syntax: warn}}'
    for text in 'echo hi > out/a.txt\r\n' 'echo hi > out/a.txt\r' '#!/bin/bash\recho hi\r' \
        '# a note\recho hi' '#!/bin/bash\r\necho hi\n' 'echo a\necho "b"\r\necho c\n' \
        'echo a \\\r\n  b\n' 'cat <<END\r\na\r\nEND\r\n' 'if true; then\r\necho\r\nfi\r\n' \
        'exit 0\r\n'; do
        echo "script: $text"
        printf %b "$text" >a.sh
        capture sbx-contract --waive all a.sh
        expect_refusal lint a.sh: "a carriage return" "LF line ends"
        capture sbx-contract --waive syntax --language shell -c "$(<a.sh)"
        expect_refusal lint "a carriage return"
        capture sbx-contract -- bash -c "$(<a.sh)"
        expect_refusal lint "a carriage return"
    done
    { seq -f ': `(` %g' 200 && printf 'echo\r\n'; } >a.sh
    capture sbx-contract --waive all a.sh
    expect_refusal lint a.sh:201:5
    printf '#!/bin/zsh\necho\r\n' >tool
    capture sbx-contract tool
    expect_refusal lint tool:2:5
}

@test "a carriage return that a script means as data is no finding" {
    local text
    for text in 'cat <<END\na\r\nEND\n' 'printf "a\r\nb\r"\n' 'echo a # a note\r\n' \
        'set -e\ntr -d \r <a\n' 'echo a\nexit 0\ndata\r\n'; do
        printf %b "$text" >a.sh
        capture sbx-contract a.sh
        expect_sealed '.lint.findings == []'
    done
}

@test "of a directory's scripts with CRLF, one that is run is refused and the others warn" {
    local command
    mkdir -p p/bin p/old
    echo 'echo hi > a.txt' | as_crlf | tee p/bin/task p/old/good.sh >p/bad.sh
    echo 'echo hi' >p/good.sh
    echo '. ./bad.sh' >p/outer.sh
    for command in 'bash bad.sh' ./bad.sh 'env A=b timeout 5 sh outer.sh' \
        'sh -c "cd old; ../bad.sh"' 'sh bin/task' task 'sh -c "chmod +x bad.sh; ./bad.sh"'; do
        echo "command: $command"
        eval "capture sbx-contract --waive all --env PATH=bin --dir p -- $command"
        expect_refusal lint ":1:16: a carriage return"
    done
    capture sbx-contract --waive all --dir p p/outer.sh
    expect_refusal lint bad.sh:1:16:
    # shellcheck disable=SC2016
    for command in 'cat bad.sh' 'make test' 'sh good.sh' 'sh -c "dos2unix bad.sh; sh bad.sh"' \
        'sh -c "sed -i s/.$// *.sh; sh bad.sh"' 'sh -c "eval rm /etc/a; . \$1"'; do
        echo "command: $command"
        eval "capture sbx-contract --dir p -- $command"
        expect_sealed '.lint | .verdict == "skipped" and
            (.findings | map([.path, .rule, .severity])) ==
            [["bad.sh", "file.saved-as", "warn"], ["old/good.sh", "file.saved-as", "warn"]]'
    done
}
