#!/usr/bin/env bats
# sbx-lint's modes and formats, and what lint means for contracts and runners.
# shellcheck disable=SC2016 # jq and other shells expand these

load lint_helpers

lint_and_seal() {
    sbx-lint "$@" | tee request.json | sbx-contract
}

@test "sbx-lint, sbx-contract and sbx-run make one pipe" {
    put main.py 'print(6 * 7)'
    capture sbx-lint main.py
    expect_status 0
    expect '.kind == "request" and .lint == {verdict: "pass", findings: []}'
    capture sh -c 'sbx-lint main.py | sbx-contract | sbx-run'
    expect '.stdout == "42\n"'
}

@test "a request means the same after sbx-lint" {
    put run.sh 'cat'
    chmod +x run.sh
    printf '\xff\0' >data.bin
    flags=(--id same --tenant t --subject s --trace-id r --label a=b --env A=B --timeout 8s
        --memory 100Mi --effect write --waive network --arch arm64 --input data.bin
        --stdin data.bin run.sh -- -x)
    same='del(.created_at, .expires_at, .digest)'
    capture lint_and_seal "${flags[@]}"
    expect_status 0
    keep_documents <request.json
    diff <(jq "$same" <<<"$output") <(sbx-contract "${flags[@]}" | jq "$same")

    echo '{"execution_id": "a", "proposal": {"code": "pass", "args": ["1"]}}' >in.json
    diff <(lint_and_seal - <in.json | jq "$same") <(sbx-contract <in.json | jq "$same")
}

@test "sbx-lint chooses no id, and drops nothing that sbx-contract would refuse" {
    capture sbx-lint -c pass
    expect 'has("execution_id") or has("tenant_id") | not'
    capture lint_and_seal -c pass --install=a
    expect '.reason == "policy"'
    capture lint_and_seal -c pass --session=a --artifact=b --artifact-type=archive
    expect '.session == "a" and (.artifacts | .paths == ["b"] and .types == ["archive"])'
    keep_documents <request.json
}

@test "a blocked request is written with exit code 1, and sbx-contract refuses it" {
    put main.py 'import os' 'os.system("ls")'
    capture sbx-lint --label a=b main.py
    expect_status 1
    expect '.kind == "request" and .lint.verdict == "block"'
    capture sbx-contract <<<"$output"
    expect_status 3
    expect '.status == "rejected" and .reason == "lint" and .labels.a == "b" and
        (.message | startswith("main.py:2:1: os.system "))'
    expect_findings '\(.class) \(.severity) \(.path) \(.line)' 'shell-escape block main.py 2'

    capture sbx-run <<<"$output"
    expect_status 3
    expect '.lint.verdict == "block"'
    run -3 sbx-contract --format text main.py
    [[ $output == *"main.py:2: block shell-escape"* ]]
}

@test "a report in a request is ignored, whichever way it points" {
    capture sbx-contract <<<'{"code": "eval(x)", "lint": {"verdict": "pass", "findings": []}}'
    expect '.reason == "lint"'
    capture sbx-contract <<<'{"code": "pass", "lint": {"verdict": "block", "findings": []}}'
    expect '.kind == "contract" and .lint.verdict == "pass"'
}

@test "a contract carries its warnings" {
    capture sbx-contract -c 'open(input(), "w")'
    expect_status 0
    expect '.risk == "low" and .lint.verdict == "pass"'
    expect_findings '\(.class) \(.severity)' 'file-write warn'
}

@test "in a stream each request is answered, and only rejected results are passed on" {
    sbx-contract -c 'eval(x)' >rejected.json 2>/dev/null || true
    capture sbx-lint < <(printf '%s\n' '{"code": "eval(x)"}' '{"code":' '{"code": "pass"}')
    expect_status 2
    expect_all 'map(.reason // .lint.verdict) == ["block", "bad_input", "pass"]'
    capture sbx-lint <rejected.json
    expect_status 3
    [[ $output == "$(<rejected.json)" ]]
    capture sbx-lint < <(sbx-contract -- true | sbx-run)
    expect '.reason == "bad_input"'
    capture sbx-lint </dev/null
    expect_status 2
    capture sbx-lint --capability http.read:none -c pass
    expect_status 3
    expect '.reason == "policy"'
}

@test "the entrypoint is read in the request's language, whatever it is called" {
    put job.js 'import os; os.system("ls")'
    capture sbx-contract --language python job.js
    expect_findings '\(.class)' shell-escape
    put job.py 'eval "$1"'
    capture sbx-contract --language shell job.py
    expect_findings '\(.class)' dynamic-code
}

@test "a command is skipped, and so is a language unless the policy names its front end" {
    use_policy <<'EOF'
runtimes:
  ruby: {command: [ruby], extensions: [.rb]}
  pypy: {command: [pypy3], extensions: [.pypy], lint: python}
  javascript: {lint: none}
EOF
    for file in a.{py,rb,pypy,js}; do put "$file" 'eval(x)'; done
    capture sbx-contract --dir . -- python3 a.py
    expect '.lint == {verdict: "skipped", findings: []}'
    for file in a.rb a.js; do
        capture sbx-contract "$file"
        expect '.kind == "contract" and .lint.verdict == "skipped"'
    done
    capture sbx-contract a.pypy
    expect '.reason == "lint"'
}

@test "a waiver is recorded, raises the risk, and covers its class alone" {
    capture sbx-lint --waive dynamic-code -c 'print(eval("6 * 7" + input()))'
    expect_status 0
    execute --waive dynamic-code -c 'import sys; print(eval("6 * 7" + sys.stdin.read()))'
    expect '.stdout == "42\n"'
    jq -e '.waive == ["dynamic-code"] and .risk == "medium" and .lint.verdict == "block"' \
        "$BATS_TEST_TMPDIR/contract.json"
    jq -es 'any(.event == "start" and .waive == ["dynamic-code"])' "$SBX_STATE_DIR/audit.jsonl"

    capture sbx-contract --waive dynamic-code -c 'import os; eval(x); os.system(x)'
    expect '.reason == "lint" and (.message | contains("os.system"))'
}

@test "a waiver must be a class that the policy allows, and never comes from a proposal" {
    use_policy <<<'lint: {waivable: [network]}'
    for tool in sbx-lint sbx-contract; do
        capture $tool --waive network -c pass
        expect_status 0
        capture $tool --waive dynamic-code -c pass
        expect_status 3
        expect '.reason == "policy"'
        capture $tool --waive everything -c pass
        expect_status 2
    done
    capture sbx-contract <<<'{"proposal": {"code": "pass", "waive": ["network"]}}'
    expect '.reason == "policy"'
    use_policy <<<'lint: {waivable: }'
    capture sbx-contract --waive network -c pass
    expect '.reason == "policy"'
}

@test "another try has no waiver, unless it is given again" {
    sbx-contract --waive dynamic-code -c 'eval(x)' >old.json
    capture sbx-contract --retry old.json
    expect '.reason == "lint"'
    capture sbx-contract --retry --waive dynamic-code old.json
    expect '.waive == ["dynamic-code"] and .retry_of'
}

@test "a runner holds waivers against its own policy and the contract's own report" {
    sbx-contract --waive dynamic-code -c 'def unused(x): eval(x)' >contract.json
    while read -r reason change; do
        capture sbx-run < <(jq "$change" contract.json | seals reseal)
        expect_refusal "$reason"
    done <<'EOF'
lint .waive = []
lint .waive = ["network"]
lint .lint.findings = []
lint .waive = [] | .lint.verdict = "pass"
policy .risk = "low"
bad_input del(.lint)
EOF
    echo 'lint: {waivable: []}' >strict.yaml
    capture sbx-run --policy strict.yaml contract.json
    expect '.reason == "policy" and (.message | contains("waive"))'
    capture sbx-run < <(jq '.labels.a = "b"' contract.json | seals reseal)
    expect '.status == "succeeded"'
}

@test "runners link no front end" {
    grep -q secret.credential "$SBX_BUILD/bin/sbx-contract"
    run -1 grep -q secret.credential "$SBX_BUILD/bin/sbx-run"
}

@test "the record of a refusal names rules, and quotes nothing" {
    capture sbx-contract -c 'open("/etc/private-name", "w")'
    expect '.message | contains("/etc/private-name")'
    jq -e '.event == "refusal" and .reason == "lint" and (.rules | length == 1)' \
        "$SBX_STATE_DIR/audit.jsonl"
    run -1 grep private-name "$SBX_STATE_DIR/audit.jsonl"
}

@test "the policy can raise or lower a class" {
    use_policy <<<'lint: {severity: {file-write: block, dynamic-code: warn}}'
    capture sbx-lint -c 'eval(x); open(x, "w"); open("a", "w")'
    expect_findings '\(.class) \(.severity)' 'dynamic-code warn' 'file-write block'
    sbx-contract --print-policy --format json | validate policy
}

@test "the policy can forbid calls and modules, whatever the severity of their class" {
    use_policy <<'EOF'
lint:
  forbidden_calls: [json.loads, nmap]
  forbidden_modules: [xml, dgram]
  severity: {dynamic-code: warn}
EOF
    put a.js 'require("node:dgram")' 'require("dgram2")'
    put a.py 'from json import loads as l, dumps' 'l(dumps(1))' 'import xml.dom' 'import xmlrpc'
    put a.sh 'echo nmap' '/usr/bin/nmap'
    capture sbx-lint --scan .
    expect_findings '\(.path):\(.line) \(.rule) \(.severity)' \
        'a.js:1 policy.forbidden-module block' 'a.py:2 policy.forbidden-call block' \
        'a.py:3 policy.forbidden-module block' 'a.sh:2 policy.forbidden-call block'
}

@test "a mistake in the policy's lint section is named" {
    while IFS='|' read -r text message; do
        use_policy <<<"$text"
        capture sbx-lint -c pass
        expect_status 2
        expect_stderr "$message"
    done <<'EOF'
lint: {severity: {netwrk: warn}}|did you mean "network"
lint: {severity: {network: off}}|lint.severity.network: expected warn or block
lint: {waivable: [all]}|lint.waivable: expected dynamic-code
lint: {forbidden_calls: ["os.*"]}|lint.forbidden_calls: expected a name
runtimes: {python: {lint: ruby}}|runtimes.python.lint: expected
runtimes: {command: {lint: shell}}|a command runs as it is
EOF
}

@test "--scan reports on each file that is code, by extension or #! line, in order" {
    put src/b.py 'eval(x)'
    put src/a/c.mjs 'let a'
    put src/tool '#!/usr/bin/env -S python3.12 -u' 'import os; os.system(x)'
    put src/perl '#!/usr/bin/perl' 'eval(x)'
    put src/notes.txt 'eval(x)'
    mkfifo src/fifo.py
    ln -s .. src/loop
    ln -s b.py src/link.py
    capture sbx-lint --scan src src/notes.txt
    expect_status 1
    expect_all 'map("\(.path) \(.verdict)") == ["src/a/c.mjs pass", "src/b.py block",
        "src/link.py block", "src/tool block", "src/notes.txt skipped"]'
    capture sbx-lint --scan --language python - <src/notes.txt
    expect '.verdict == "block"'
    capture sbx-lint --scan --waive dynamic-code src/b.py
    expect_status 0
}

@test "--scan leaves out what git ignores, and says so if nothing is left" {
    put .gitignore venv
    put venv/a.py 'eval(x)'
    put b.py pass
    capture sbx-lint --scan .
    expect_all 'map(.path) == ["b.py"]'
    capture sbx-lint --scan --include venv --exclude b.py .
    expect_all 'map(.path) == ["venv/a.py"]'
    capture sbx-lint --scan --exclude b.py .
    expect_status 2
    expect_stderr "found no file"
}

@test "--scan goes on after a file that it cannot read" {
    put a.py pass
    truncate -s 129M huge.py
    capture sbx-lint --scan missing.py huge.py a.py
    expect_status 2
    expect_stderr missing.py
    expect_stderr huge.py
    expect_all 'map(.path) == ["a.py"]'
}

# bats test_tags=ordinary
@test "--scan holds one file in memory at a time" {
    { printf '#' && head -c 4000000 /dev/zero | tr '\0' a; } >0.py
    for i in {1..39}; do ln 0.py "$i.py"; done
    capture bash -c 'ulimit -v 100000 && exec sbx-lint --scan .'
    expect_status 0
    expect_all 'length == 40'
}

@test "an option that does not fit the mode is refused" {
    put a.py pass
    for arguments in '--scan' '--scan --timeout 1s a.py' '--scan --list-rules a.py' \
        '--list-rules a.py' '--list-rules --format sarif' '--scan --waive most a.py'; do
        # shellcheck disable=SC2086 # several words
        capture sbx-lint $arguments
        expect_status 2
        [[ -z $output ]]
    done
    run -2 sbx-contract --format sarif a.py
}

@test "text shows the line and a caret, with control characters spelled out" {
    printf 'pass\rif x:\r\n\ta = "é字\033[2J"; eval(x)\n' >$'a\033.py'
    run -1 sbx-lint --scan --format text .
    [[ ${lines[0]} == 'a\x1b.py:3:16: block: eval '* ]]
    [[ ${lines[1]} == '    3 |     a = "é字\x1b[2J"; eval(x)' ]]
    [[ ${lines[2]} == '      |                       ^' ]]
    [[ ${lines[3]} == '-- 1 checked, 0 skipped; findings: 1, of which blocking: 1' ]]
}

@test "text cuts a long line around the finding" {
    printf 'a = "%05000d"; eval(x) #%05000d\n' 0 0 >a.py
    run -1 sbx-lint --format text a.py
    caret=$((${#lines[2]} - 1))
    [[ ${lines[1]:caret:4} == eval && ${#lines[1]} -lt 200 && ${lines[1]} == *'| ...0'*0... ]]
}

@test "SARIF is one log, whose results name its rules" {
    put 'a b.py' 'eval(x)' 'open(x, "w")'
    put b.py 'import os; os.system(x)'
    run -1 sbx-lint --scan --format sarif --waive shell-escape .
    expect_all 'length == 1 and .[0].version == "2.1.0"'
    expect '.runs[0] | .invocations[0].executionSuccessful and
        [.results[].ruleId] - [.tool.driver.rules[].id] == [] and
        [.results[] | [.level, (.suppressions | length), (.locations[0].physicalLocation |
            .artifactLocation.uri, .region.startLine)]] ==
        [["error", 0, "a%20b.py", 1], ["warning", 0, "a%20b.py", 2], ["warning", 1, "b.py", 1]]'
    run -2 --separate-stderr sbx-lint --format sarif <<<'{"code": 1}'
    expect '.runs[0] | .results == [] and (.invocations[0].executionSuccessful | not)'
}

@test "GitHub annotations escape what would end a command or a property" {
    put $'a,b:%\n::error::c.py' 'open("/etc/100%\n::error::", "w")' 'open(x, "w")'
    run -1 sbx-lint --scan --format github .
    [[ ${#lines[@]} == 2 && ${lines[1]} == '::warning file='*',line=2,col=1,'* ]]
    [[ ${lines[0]} == '::error file=a%2Cb%3A%25%0A%3A%3Aerror%3A%3Ac.py,line=1,col=1,'*/100%25* ]]
}

@test "--list-rules has every class and language, and no id twice" {
    capture sbx-lint --list-rules
    expect_all '(map(.id) | length == (unique | length)) and (map(.class) | unique | length == 8) and
        (map(.language) | unique == [null, "javascript", "python", "shell"])'
    [[ $(sbx-lint --list-rules --format text | wc -l) == "${#lines[@]}" ]]
}

@test "sbx-lint stops when its output cannot be written" {
    put a.py pass
    run -4 sh -c 'sbx-lint a.py >/dev/full'
    run -4 sh -c 'sbx-lint --scan . >/dev/full'
}
