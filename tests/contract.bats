#!/usr/bin/env bats
# sbx-contract: from a request and a command line to a contract.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

@test "code alone is a complete request, and every default is filled in" {
    offer ''
    expect_sealed '.version == 1 and .language == "python" and .entrypoint == "main.py" and
        .tenant_id == "default" and (.execution_id | test("^exec_[0-9A-HJKMNP-TV-Z]{26}$")) and
        [.wall_clock_ms, .memory_bytes, .cpu_millis, .pids, .workspace_bytes, .output_bytes] ==
            [30000, 536870912, 1000, 64, 67108864, 1048576] and
        [.effect, .risk, .tier, .network, .packages] == ["read", "low", "local", "deny", "none"] and
        .grants == {"python.execute": {}} and .policy.version == "built-in"'
    expect --arg hash "$(printf 'print(1)' | sha256sum | cut -c-64)" \
        '.files == [{path: "main.py", size: 8, sha256: $hash, executable: false,
            content: "print(1)"}]'
}

@test "every field reaches the contract, and the request fits its schema" {
    cat >request.json <<'JSON'
{"kind": "request", "version": 1, "execution_id": "run-1", "tenant_id": "t", "subject": "ci",
 "trace_id": "abc", "labels": {"k": "v"}, "language": "shell", "entrypoint": "bin/go",
 "files": [{"path": "bin/go", "content": "cat in.txt - && echo $1 $A", "executable": true}],
 "inputs": [{"path": "in.txt", "content_base64": "aW4g"}], "args": ["arg"], "stdin": "stdin ",
 "env": {"A": "env"}, "wall_clock_ms": 9000, "start_timeout_ms": 8000, "cpu_time_ms": 7000,
 "cpu_millis": 600, "memory_bytes": 50000000, "pids": 40, "open_files": 30,
 "workspace_bytes": 200000, "workspace_files": 10, "output_bytes": 900,
 "capabilities": ["shell.execute"], "network": "deny", "filesystem": "workspace-readwrite-only",
 "packages": "none", "effect": "write", "risk": "medium"}
JSON
    jq -c . request.json | validate request
    seal <request.json
    capture cat "$contract"
    expect --slurpfile asked request.json '($asked[0] | del(.kind, .files, .inputs)) as $fields |
        with_entries(select(.key | in($fields))) == $fields and .defaulted == ["expires_at"] and
        .files[0].executable'
    capture sbx-run "$contract"
    expect_lines "in stdin arg env"
}

@test "every flag overrides its field, and env and labels merge by name" {
    echo 'echo flag' >go.txt
    echo flag >data
    offer 'code: null, files: [{path: "old.py", content: ""}, {path: "go.txt", content: ""}],
        inputs: [{path: "data", content: "field"}], entrypoint: "old.py", language: "python",
        args: ["field"], stdin: "field", env: {A: "field", B: "field"}, execution_id: "field",
        tenant_id: "field", subject: "field", trace_id: "field", labels: {a: "field", b: "field"},
        wall_clock_ms: 1, start_timeout_ms: 1, cpu_time_ms: 1, cpu_millis: 10, memory_bytes: "4Mi",
        pids: 1, open_files: 8, workspace_bytes: "4Ki", workspace_files: 1, output_bytes: 1,
        capabilities: ["undefined"], effect: "irreversible", risk: "critical"' \
        - go.txt --input data --entrypoint go.txt --language shell --stdin data --env A=a=b \
        --id i --tenant t --subject s --trace-id r --label a= --timeout 8s --start-timeout=1m \
        --cpu-time 1.5s --cpu 2 --memory 1Gi --pids 7 --open-files 99 --workspace 1Mi \
        --workspace-files 5 --max-output 2k --capability command.execute --effect read \
        --risk medium -- --flag
    expect_sealed '[.entrypoint, .language, .args, .stdin] == ["go.txt", "shell", ["--flag"], "flag\n"]
        and (.files + .inputs | map(.content)) == ["", "echo flag\n", "flag\n"] and
        .env == {A: "a=b", B: "field"} and .labels == {a: "", b: "field"} and
        [.execution_id, .tenant_id, .subject, .trace_id] == ["i", "t", "s", "r"] and
        [.wall_clock_ms, .start_timeout_ms, .cpu_time_ms, .cpu_millis, .memory_bytes, .pids,
            .open_files, .workspace_bytes, .workspace_files, .output_bytes] ==
            [8000, 60000, 1500, 2000, 1073741824, 7, 99, 1048576, 5, 2000] and
        [.capabilities, .effect, .risk] == [["command.execute", "shell.execute"], "read", "medium"]'
    offer '' -c 'print(2)' -
    expect_sealed '(.files | map(.content)) == ["print(2)"]'
    offer 'code: null, command: ["make"], args: ["test"]' - -- echo flag
    expect_sealed '.command == ["echo", "flag"] and .args == []'
}

@test "a size or a duration is a number in its field's unit, or a string with a unit" {
    offer 'wall_clock_ms: "1h30m", cpu_time_ms: "250", cpu_millis: "500m", memory_bytes: "1.5Gi",
        output_bytes: "1MB", workspace_bytes: "64 MiB"'
    expect_sealed '[.wall_clock_ms, .cpu_time_ms, .cpu_millis, .memory_bytes, .output_bytes,
        .workspace_bytes] == [5400000, 250, 500, 1610612736, 1000000, 67108864]'
    capture sbx-contract --cpu 0.25 <<<'{"code": "", "wall_clock_ms": 8000.0, "pids": null}'
    expect_sealed '[.cpu_millis, .wall_clock_ms, .pids] == [250, 8000, 64]'
}

@test "the language is the one named, else the extension's, else python" {
    local pair
    for pair in a.py:python a.sh:shell a.js:javascript a.mjs:javascript A.SH:shell a.txt:python; do
        touch "${pair%:*}"
        capture sbx-contract "${pair%:*}"
        expect_sealed ".language == \"${pair#*:}\" and .capabilities == [\"${pair#*:}.execute\"]"
    done
    execute --language shell -c 'echo "$1"' -- shell
    expect_lines shell
    execute --language javascript -c 'console.log(6 * 7)'
    expect_lines 42
    offer 'language: "ruby"'
    expect_refusal policy 'no runtime for "ruby"' 'python, shell, javascript, command'
}

@test "with no entrypoint, what follows -- is a command, run as it is" {
    mkdir project
    echo text >'project/a b'
    capture sbx-contract --dir project -- cat 'a b'
    expect_sealed '[.language, .entrypoint, .command, .args, .lint.verdict] ==
        ["command", null, ["cat", "a b"], [], "skipped"]'
    execute --dir project -- cat 'a b'
    expect_lines text
    execute <<<'{"command": ["echo", "$HOME"], "args": ["*"]}'
    expect_lines '$HOME *'
    refuses bad_input <<'ROWS'
command: ["true"] => cannot come with code
code: null, command: ["true"], language: "shell" => language:
code: null, language: "command" => command: there is none
ROWS
}

@test "the first file is the entrypoint, and no host path enters the contract" {
    mkdir -p app/lib data
    echo 'from lib import word; print(word.it)' >app/main.py
    echo 'it = "found"' >app/lib/word.py
    printf '\0\377' >data/raw.bin
    seal "$PWD/app/main.py" "$PWD/app/lib/word.py" --input "$PWD/data/raw.bin" --input data \
        --stdin data/raw.bin
    [[ $(<"$contract") != *"$PWD"* ]]
    capture cat "$contract"
    expect '.entrypoint == "main.py" and (.files | map(.path)) == ["main.py", "lib/word.py"] and
        (.inputs | map(select(.type == null) | [.path, .content_base64])) ==
            [["raw.bin", "AP8="], ["data/raw.bin", "AP8="]]
        and .stdin_base64 == "AP8="'
    capture sbx-run "$contract"
    expect_lines found
}

@test "--dir leaves out .git and what git ignores, with --include and --exclude" {
    git init -q project
    printf '%s\n' '*.log' .env >project/.gitignore
    touch project/{main.py,notes.md,a.log,b.log,.env}
    capture sbx-contract --dir project --include b.log --exclude '*.md' project/main.py
    expect_sealed '.entrypoint == "main.py" and
        (.files | map(.path) | sort) == [".gitignore", "b.log", "main.py"]'
}

@test "the manual's example request runs with --dir DIR -" {
    mkdir project
    echo 'print("example")' >project/main.py
    execute --dir project - <<'JSON'
{"execution_id": "exec_01JEXAMPLE", "tenant_id": "tenant-17", "language": "python", "entrypoint": "main.py",
 "wall_clock_ms": 8000, "cpu_millis": 500, "memory_bytes": 536870912, "pids": 64, "network": "deny",
 "filesystem": "workspace-readwrite-only", "packages": "approved-mirror-only",
 "artifacts": {"max_bytes": 10485760, "types": ["text", "image"]}}
JSON
    expect_lines example
    expect '.execution_id == "exec_01JEXAMPLE" and .tenant_id == "tenant-17"'
}

@test "a proposal gives the program, as an object or as a tool call's text" {
    local proposal='{files: [{path: "a.sh", content: "cat; echo $1"}], entrypoint: "a.sh",
        args: ["two"], stdin: "one "}'
    execute < <(request "code: null, proposal: $proposal")
    expect_lines "one two"
    execute < <(request "code: null, proposal: ($proposal | tojson)")
    expect_lines "one two"
    offer 'code: null, proposal: {code: "print(2)", args: null}, entrypoint: "test.py",
        files: [{path: "test.py", content: "import main"}]'
    expect_sealed '.entrypoint == "test.py" and (.files | map(.path)) == ["test.py", "main.py"]'
}

@test "a proposal can claim no authority, and change nothing that the request says" {
    refuses policy <<'ROWS'
code: null, proposal: {code: "", memory_bytes: "1Gi"} => proposal.memory_bytes: a proposal may hold
code: null, proposal: {code: "", tenant_id: "other"} => proposal.tenant_id
code: null, proposal: {code: "", capabilities: null} => proposal.capabilities
code: null, proposal: {code: "", language: "shell"} => proposal.language
code: null, proposal: {command: ["id"]} => proposal.command
code: null, proposal: ({code: "", env: {}} | tojson) => proposal.env
code: null, language: "command", proposal: {args: ["id"]} => cannot choose the command
proposal: {code: "print(2)"} => proposal.code: the request already says
args: ["a"], proposal: {args: ["b"]} => proposal.args: the request already says
ROWS
    refuses bad_input <<'ROWS'
code: null, proposal: {args: ["id"]} => nothing to run
files: [{path: "a", content: ""}], proposal: {files: [{path: "a", content: "b"}]} => a is given twice
ROWS
}

@test "env holds plain variables, and none that steers a loader or a proxy" {
    local name
    for name in LD_PRELOAD PYTHONPATH NODE_OPTIONS BASH_ENV PATH https_proxy ALL_PROXY; do
        offer "env: {$name: \"/x\"}"
        expect_refusal policy "env: $name"
    done
    offer 'env: {OLD_PRELOAD: "x", PYTHONHASHSEED: "0"}'
    expect_sealed
}

@test "risk is the highest that anything implies, and brings its tier and defaults" {
    local fields='[.risk, .tier, .wall_clock_ms, .memory_bytes / 1048576, .start_timeout_ms]'
    offer 'effect: "read"'
    expect_sealed "$fields"' == ["low", "local", 30000, 512, null]'
    offer 'effect: "write", risk: "low"'
    expect_sealed "$fields"' == ["medium", "local", 20000, 384, null]'
    offer 'effect: "delete"'
    expect_sealed "$fields"' == ["high", "pod", 20000, 384, 120000]'
    offer 'effect: "irreversible", risk: "medium"'
    expect_sealed "$fields"' == ["critical", "pod", 20000, 384, 120000]'
    offer 'effect: "read", risk: "high"'
    expect_sealed '[.effect, .risk, .tier] == ["read", "high", "pod"]'
}

@test "a lint report in a request is not believed" {
    offer 'lint: {verdict: "block", findings: [{class: "made-up"}]}'
    expect_sealed '.lint.verdict != "block" and .lint.findings == []'
}

# Keys that UTF-8 and UTF-16 order differently, and characters that JSON writers escape differently.
seal_awkward_text() {
    seal <<'JSON'
{"code": "print(1)", "stdin": "\u001f\u007f\b\f\u2028/\\\"é",
 "inputs": [{"path": "é", "content_base64": "AP8="}],
 "labels": {"\ufb33": "a", "\ud83d\ude00": "b", "\u20ac": "c", "\r": "d", "": "e", "1": "\u001b"}}
JSON
}

@test "the digest is the SHA-256 of the RFC 8785 form, less the content" {
    seal_awkward_text
    [[ $(seals digest <"$contract") == "$(jq -r .digest "$contract")" ]]
    [[ $(jq '.pids += 1' "$contract" | seals digest) != "$(jq -r .digest "$contract")" ]]
}

@test "code_sha256 follows the code and nothing else" {
    echo 'print(1)' >a.py
    capture sbx-contract a.py --pids 9 --stdin a.py
    expect --arg hash "$(sha256sum --zero a.py | sha256sum | cut -c-64)" '.code_sha256 == $hash'
}

@test "reformatting with jq keeps a contract valid" {
    local option
    for option in --sort-keys --ascii-output --tab --slurp; do
        seal_awkward_text
        capture sbx-run < <(jq "$option" . "$contract")
        expect_lines 1
    done
}

@test "a contract lasts an hour, or as long as --ttl says" {
    local lasts='[.expires_at, .created_at] | map(.[:19] + "Z" | fromdate) | .[0] - .[1]'
    offer ''
    expect_sealed "($lasts) == 3600"
    offer '' --ttl 2d
    expect_sealed "($lasts) == 172800"
    offer '' --ttl 31d
    expect_usage_error --ttl "at most"
}

@test "--retry makes a new contract for the same work, which runs after the old one" {
    seal -c 'print("again")' --label k=v --pids 9 --effect write
    sbx-run "$contract" >/dev/null
    capture sbx-contract --retry "$contract"
    expect --slurpfile old "$contract" '
        def work: del(.execution_id, .retry_of, .created_at, .expires_at, .digest);
        $old[0] as $old | work == ($old | work) and .retry_of == $old.execution_id and
        .execution_id != $old.execution_id and .digest != $old.digest'
    execute --retry <"$contract"
    expect_lines again
}

@test "--retry takes flags and the policy in force, never lowers risk, and drops approvals" {
    seal -c 'print(1)' --effect write --pids 9
    capture sbx-contract --retry --memory 1Gi --effect read --risk low \
        < <(jq '.approvals = [{}] | .signatures = [{}]' "$contract")
    expect_sealed '[.memory_bytes, .pids, .risk] == [1073741824, 9, "medium"] and
        (has("approvals") or has("signatures") | not)'
    use_policy <<<'risk: {medium: {ceilings: {pids: 8}}}'
    capture sbx-contract --retry "$contract"
    expect_refusal policy "pids: 9"
}

@test "--retry takes only an intact contract, and a contract needs --retry" {
    seal -c 'print(1)'
    capture sbx-contract --retry < <(jq '.pids = 65' "$contract")
    expect_refusal digest
    capture sbx-contract --retry < <(jq '.files[0].content = "print(2)"' "$contract")
    expect_refusal digest main.py
    offer '' --retry
    expect_refusal bad_input "not a contract"
    capture sbx-contract <"$contract"
    expect_refusal bad_input --retry
}

on_terminal() { script --quiet --return --command "$1" /dev/null </dev/null | tr -d '\r'; }

@test "a terminal gets text with control characters spelled out, unless JSON is asked for" {
    request 'code: "print(\"a\\x1b[2Jb\\rc\\u202e\")", subject: "x\u001b]0;y\u0007", args: ["\n\u009b"]' \
        >request.json
    run on_terminal 'sbx-contract <request.json'
    [[ $output == 'contract exec_'*'x\x1b]0;y\x07'*'main.py "\x0a\u009b"'*'--timeout 30s'* ]]
    run on_terminal 'sbx-contract <request.json | sbx-run'
    [[ $output == 'a\x1b[2Jb\x0dc\u202e'$'\n''-- succeeded'* ]]
    request '"\u001b[2J": 1' >bad.json
    run on_terminal 'sbx-contract <bad.json'
    [[ $output == '-- rejected (bad_input): line 1: \x1b[2J: unknown field'* ]]
    run on_terminal 'sbx-contract --format json <request.json'
    expect '.kind == "contract"'
    capture sbx-contract --format text <bad.json
    [[ $output == '-- rejected'* ]]
}

@test "with a terminal for input and nothing named, both tools say what they want" {
    run on_terminal 'sbx-contract; echo "exit $?"; sbx-run; echo "exit $?"'
    [[ $output == *'name a file'*'exit 2'*'pipe contracts in'*'exit 2' ]]
}

@test "a malformed request keeps its identity, wherever the fault is" {
    local tool text
    for text in '{"execution_id": "e1", "code": "\ud800", "labels": {"k": "v"}}' \
        '{"code": "\udc00\",}", "labels": {"k": "v"}, "execution_id": "e1"}' \
        $'{"code": "\xff", "execution_id": "e1", "labels": {"k": "v"}}' \
        '{"code": "", "code": "", "execution_id": "e1", "labels": {"k": "v"}}' \
        '{"a": {"execution_id": "no"}, "b": NaN, "execution_id": "e1", "labels": {"k": "v"}}' \
        '{"execution_id": "e1", "labels": {"k": "v"}} junk' \
        '{"execution_id": "e1", "labels": {"k": "v"}, "code": "cut sho'; do
        for tool in sbx-contract sbx-run; do
            capture "$tool" <<<"$text"
            expect_refusal bad_input
            expect '.execution_id == "e1" and .labels == {k: "v"}'
        done
    done
    capture sbx-contract --tenant t <<<'{"execution_id": "\ud800", "trace_id": "t1"} {"code": "\ud800"}'
    expect_all 'map([.execution_id, .trace_id, .tenant_id]) == [[null, "t1", "t"], [null, null, "t"]]'
}

@test "the first --install ends in the policy line that makes it work, and shows no secret" {
    export PIP_INDEX_URL=https://index.example/simple npm_config_registry=https://npm.example/
    capture sbx-contract --install 'Requests>=2' --install six --install npm:left-pad -c pass
    expect_refusal policy /.config/sbx/policy.yaml \
        'mirror: {python: {url: "https://index.example/simple", allow: ["requests", "six"]}}'
    use_policy <<<"mirror:$(jq -r '.message | split(" mirror:")[-1]' <<<"$output")"
    capture sbx-contract --install 'Requests>=2' --install six -c pass
    expect_sealed
    capture sbx-contract --install npm:left-pad -c pass
    expect_refusal policy "policy's mirror" ': npm: {url: "https://npm.example/", allow: ["left-pad"]}'
    unset SBX_POLICY
    for PIP_INDEX_URL in "https://me:$mark@index.example/simple" "https://index.example/$mark/simple"; do
        capture sbx-contract --install six -c pass
        expect_refusal policy 'url: "https://HOST/simple"'
        [[ $output$stderr != *"$mark"* ]]
    done
}

@test "data that is piped in without --stdin gets a hint, and no pipe is waited for" {
    local script feed
    echo hi >data
    mkfifo silent
    exec {feed}<>silent
    for script in 'echo hi | sbx-contract -- cat' 'sbx-contract -- cat <data' \
        '{ sleep 1; echo late; } | sbx-contract -- cat' 'sbx-contract -- cat <silent; true'; do
        capture timeout 20 bash -c "$script" </dev/null
        expect_sealed '.stdin == ""'
        expect_stderr "add --stdin -"
    done
    for script in 'echo hi | sbx-contract --stdin - -- cat | sbx-run --raw' \
        'echo hi | sbx-run --raw <(sleep 0.1; sbx-contract -- cat)' \
        'echo hi | sbx-run --raw <(sbx-contract -- cat)' \
        'sbx-contract -- echo hi | sbx-run --raw' 'sbx-contract -- echo hi </dev/null | sbx-run --raw'; do
        capture timeout 20 bash -c "$script" <&"$feed"
        expect_output hi
        [[ $stderr == "" ]]
    done
    exec {feed}>&-
}
