#!/usr/bin/env bats
# Bad input names its place and its cause and runs nothing; untidy and large input works.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

# numbered N...: for each, a request with the label n.
numbered() { jq -cn '$ARGS.positional[] | {command: ["true"], labels: {n: .}}' --args "$@"; }

# answers 'ANSWER...' < INPUT: each answer is a contract's label n, or a refusal's line as @LINE.
answers() {
    capture sbx-contract
    expect_all --arg expected "$1" 'map(if .kind == "contract" then .labels.n
        else "@" + (.message | capture("^line (?<line>[0-9]+)").line) end) | join(" ") == $expected'
    if [[ $1 == *@* ]]; then expect_status 2; else expect_status 0; fi
}

@test "malformed JSON and duplicate keys are refused by both tools, with the line" {
    local row tool
    while read -r row; do
        for tool in sbx-contract sbx-run; do
            capture "$tool" < <(printf '\n\n%b\n' "${row% => *}")
            expect_refusal bad_input "line 3" "${row##* => }"
            expect_stderr "$tool: line 3"
        done
    done <<'ROWS'
{"code": "1",} => column 14: malformed JSON
{'code': '1'} => column 2: malformed JSON
{"code": "1 => malformed JSON
{"code": "1"} junk => text follows the object
{"code": "1", "code": "2"} => duplicate object key
{"code": "1", "env": {"A": "1", "A": "2"}} => duplicate object key
{"code": "\xff"} => malformed JSON
{"code": "\\ud800"} => invalid Unicode
{"code": "1", "pids": NaN} => malformed JSON
print(1) => expected an object
"code" => expected an object
ROWS
    starts_are 0
}

@test "an unknown field is refused, and the nearest known one suggested" {
    refuses bad_input <<'ROWS'
entry_point: "a" => line 1: entry_point: unknown field; did you mean "entrypoint"?
Code: "a" => did you mean "code"?
memory: 1 => did you mean "memory_bytes"?
timeout: "8s" => did you mean "wall_clock_ms"?
max_output: 1 => did you mean "output_bytes"?
id: "a" => did you mean "execution_id"?
files: [{path: "a", contents: ""}] => files[0].contents: unknown field; did you mean "content"?
artifacts: {zzz: 1} => artifacts.zzz: unknown field; expected paths, select, max_bytes, max_count or types
tier: "local" => tier: unknown field
ROWS
}

@test "a wrong type, unit or value is refused" {
    refuses bad_input <<'ROWS'
code: 1 => line 1: code: expected a string in quotes, but found a number
args: "a b" => args: expected a list, but found a string
args: ["a", null] => args[1]: expected a string, but found null
args: ["a\u0000"] => args[0]: must not contain a NUL
env: ["A=b"] => env: expected an object, but found a list
env: {"A=": "b"} => not the name of a variable
labels: {n: 1} => labels.n: expected a string
pids: true => pids: expected a number
pids: 1.5 => pids: "1.5" is not a whole number
memory_bytes: "8s" => memory_bytes: "8s" is not a size
memory_bytes: "512m" => is not a size such as 512Mi
memory_bytes: "99999999999999999999Gi" => out of range
wall_clock_ms: "1Gi" => wall_clock_ms: "1Gi" is not a duration
cpu_millis: "fast" => is not a CPU rate
effect: "erase" => effect: expected read, write, delete or irreversible, but found "erase"
network: "allow" => network: expected deny or capabilities
filesystem: "host" => filesystem: expected workspace-readwrite-only
packages: "any" => packages: expected none or approved-mirror-only
kind: "policy" => kind: expected request
version: 2 => version: this sbx reads only version 1
execution_id: "../a" => execution_id: "../a" must be
tenant_id: "" => tenant_id:
stdin: "", stdin_base64: "" => not both
inputs: [{path: "a", content_base64: "!"}] => inputs[0].content_base64: not valid base64
inputs: [{path: "a"}] => inputs[0]: give content or content_base64
proposal: "{" => proposal: line 1
code: null => nothing to run
ROWS
}

@test "no limit can be zero or negative" {
    local name
    for name in wall_clock_ms start_timeout_ms cpu_time_ms cpu_millis memory_bytes pids open_files \
        workspace_bytes workspace_files output_bytes; do
        offer "$name: 0"
        expect_refusal bad_input "$name: 0" positive
        offer "$name: -1"
        expect_refusal bad_input "$name: -1" positive
    done
    for name in timeout=0s start-timeout=-1s cpu-time=0ms cpu=0 memory=-1Gi pids=0 open-files=-1 \
        workspace=0 workspace-files=0 max-output=0 ttl=0s; do
        offer '' "--$name"
        expect_usage_error "--${name%=*}: " positive
    done
}

@test "a path stays inside the workspace, and names one file" {
    refuses bad_input <<'ROWS'
files: [{path: "../a", content: ""}] => files[0].path: "../a" has ".."
files: [{path: "a/../b", content: ""}] => has ".."
files: [{path: "/tmp/a", content: ""}] => files[0].path: "/tmp/a" is absolute
inputs: [{path: "a/..", content: ""}] => inputs[0].path
proposal: {files: [{path: "../a", content: ""}]} => proposal.files[0].path
entrypoint: "../a.py" => entrypoint: "../a.py" has ".."
entrypoint: "/usr/bin/id" => entrypoint: "/usr/bin/id" is absolute
files: [{path: "", content: ""}] => does not name a file
files: [{path: "a/", content: ""}] => does not name a file
files: [{path: "a", content: ""}], inputs: [{path: "./a", content: ""}] => a is given twice
files: [{path: ("a", "a.b", "a/b"), content: ""}] => a is given as a file and as a directory
code: null, entrypoint: "b", files: [{path: "a", content: ""}] => b is not among the files
code: null, files: [{path: ("a", "b"), content: ""}] => say which file to run
ROWS
    offer 'files: [{path: ("..a", "./b//c.."), content: ""}]'
    expect_sealed '(.files | map(.path)) == ["..a", "b/c..", "main.py"]'
}

@test "a file that is missing is named, and the refusal reaches the end of the pipe" {
    local flag
    for flag in --label=a=b --input --stdin --dir --retry; do
        execute -c 'print(1)' --label n=1 "$flag" missing
        expect_refusal bad_input missing "No such file"
        expect '.labels.n == "1"'
    done
    execute .
    expect_refusal bad_input "a directory" --dir
    capture sbx-run missing
    expect_refusal bad_input missing "No such file"
    starts_are 0
}

@test "a bad command line is a usage error that names the flag" {
    local row arguments
    while read -r row; do
        read -ra arguments <<<"${row% => *}"
        offer '' "${arguments[@]}"
        expect_usage_error "${row##* => }"
    done <<'ROWS'
--timeout 8 => --timeout: "8" has no unit
--memory 8s => --memory: "8s" is not a size
--memroy 1Gi => did you mean --memory?
--timeout => --timeout needs a value
--env A => --env: expected NAME=VALUE
--risk none => --risk: expected low, medium, high or critical
--retry=yes => --retry takes no value
--dir . --dir .. => --dir: give it only once
-c 1 -c 2 => --code: give it only once
--stdin - => standard input already carries the requests
ROWS
}

@test "an argument that is not UTF-8 gets a refusal that is still JSON" {
    local argument
    for argument in $'--label=\xff=a' $'--label=a=\xff' $'--env=A=\xff' $'--subject=\xff'; do
        execute "$argument" -- true
        expect_refusal bad_input "is not UTF-8"
    done
}

@test "a bad policy stops both tools, with its file, line, field and cause" {
    local row
    seal -- true
    while read -r row; do
        printf '# comment\n%b\n' "${row% => *}" >bad.yaml
        offer '' --policy bad.yaml
        expect_usage_error "policy bad.yaml: line " "${row##* => }"
        capture sbx-run --policy bad.yaml "$contract"
        expect_usage_error "${row##* => }"
    done <<'ROWS'
risk:\n\tlow: {} => line 3, column 1: malformed YAML
risk: {low: => malformed YAML
risk:\n  low: {}\n\thigh: {} => malformed YAML
version:\xc2\xa0a\nrisk: {} => malformed YAML
```yaml => malformed YAML
capabilities: {a: {hosts: [*.example]}} => malformed YAML
version: a\nversion: b => line 3: duplicate key: version
version: a\n---\nversion: b => line 3: a second document
version: !!python/object a => line 2: unsupported tag
version: &a [*a] => line 2: no complete value
tenant: {} => line 2: tenant: unknown field; did you mean "tenants"?
risk:\n  low:\n    ceilings:\n      timeout: 1s => line 5: risk.low.ceilings.timeout: unknown field; did you mean "wall_clock_ms"?
risk: {low: {ceilings: {pids: 0}}} => line 2: risk.low.ceilings.pids: 0 is too small
risk: {low: {defaults: {memory_bytes: 1h}}} => "1h" is not a size
risk: {low: {tier: vm}} => expected local or pod
attach: false => attach: expected allow or deny, but found "false"
tenants: [a] => tenants: expected an object, but found a list
tenants: {a: {max_concurrent: -1}} => tenants.a.max_concurrent: -1 is too small
tenants: {a: {capabilities: [typo]}} => "typo" is not among the policy's capabilities
runtimes: {ruby: {}} => runtimes.ruby.command: give the interpreter
runtimes: {python: {env: {A: 4}}} => runtimes.python.env.A: expected a string in quotes
capabilities: {a: {hosts: ["https://a.example/"]}} => expected a host
capabilities: {a: {hosts: [a.example], credential: typo}} => "typo" is not among
capabilities: {a: {cidrs: [10.0.0.1/8], ports: [1]}} => no bit set past its prefix
capabilities: {a: {cidrs: [10.0.0.0], ports: [1]}} => expected a range
capabilities: {a: {cidrs: [10.0.0.0/8], ports: []}} => at least one
capabilities: {a: {cidrs: [10.0.0.0/8], ports: [tcp/65536]}} => expected a port
credentials: {a: {from_env: A, from_file: a}} => give one of
credentials: {a: {from_env: A, revoke: [x]}} => only with issue
credentials: {a: {from_env: A, header: B, query: c}} => not both
mirror: {npm: {url: "https://me:pw@a.example", allow: [a]}} => no user
mirror: {npm: {url: "https://a.example"}} => allow
capabilities: {"data.read:..": {mount: /srv}} => expected a name such as data.read:sales
trust: {approvers: {ops: a.pub}} => approvers need issuers
ROWS
    starts_are 0
}

@test "a policy's depth, size and aliases are bounded" {
    local level
    use_policy <<<"version: $(printf '[%.0s' {1..100})"
    offer ''
    expect_usage_error "deeper than the limit of 32"
    head -c 17M /dev/zero | tr '\0' '#' | use_policy
    offer ''
    expect_usage_error "larger than the limit of 16Mi"
    echo 'a0: &a0 [x]' | use_policy
    for level in {0..19}; do
        echo "a$((level + 1)): &a$((level + 1)) [*a$level, *a$level]" >>"$SBX_POLICY"
    done
    offer ''
    expect_usage_error "aliases included"
}

@test "a BOM, CRLF, blank lines and no last newline are fine for both tools" {
    untidy() { printf '\xef\xbb\xbf\r\n' && sed 's/$/\r\n \t\r/' | head -c -5; }
    answers "1 2" < <(numbered 1 2 | untidy)
    capture sbx-run < <(untidy <<<"$output")
    expect_all 'map([.labels.n, .status]) == [["1", "succeeded"], ["2", "succeeded"]]'
}

@test "input may be pretty-printed, concatenated or one array" {
    answers "1 2" < <(numbered 1 2 | jq .)
    answers "1 2" < <(numbered 1 2 | tr -d '\n')
    answers "1 2" < <(numbered 1 2 | jq -s .)
    answers "1 2" < <(numbered 1 2 | jq -cs .)
    answers "}\"{ \\" < <(numbered '}"{' "\\")
}

@test "a bad line gets its own result, and later lines still run" {
    local bad
    for bad in 'junk' '{"code": "open' '{"code": 1}' '{"code": "1"' '{"code":' '{"args": [' '}' \
        '[1, 2]' '{"code": "1"]' '\x00'; do
        answers "1 @3 2 3" < <(numbered 1 && printf '\n%b\n' "$bad" && numbered 2 3)
    done
    execute < <(numbered 1 && echo junk && request 'labels: {n: "2"}, pids: 0' && numbered 3)
    expect_status 2
    expect_all 'map([.labels.n, .reason]) ==
        [["1", "exited"], [null, "bad_input"], ["2", "bad_input"], ["3", "exited"]]'
}

@test "no part of a broken document is taken for a request" {
    answers "@1 2" < <(printf '{\n  "a": "open,\n  "proposal":\n  %s\n}\n' "$(numbered 1)" && numbered 2)
    answers "1 @3 4" < <(printf '[\n%s,\n{"a": "open},\n%s,\n%s\n]\n%s\n' "$(numbered 1)" \
        "$(numbered 2)" "$(numbered 3)" "$(numbered 4)")
    expect_stderr "the rest of this array was not read"
    answers "1 @1" < <(numbered 1 | jq -cs . | head -c -2)
    answers "1 @1 2" <<<"[$(numbered 1), {\"a\": tru}, $(numbered 2)]"
}

@test "empty input is exit 2, so that a crash upstream does not look like success" {
    local tool input
    for tool in sbx-contract sbx-run; do
        for input in '' ' \r\n\n' '\xef\xbb\xbf' '[]'; do
            capture "$tool" < <(printf %b "$input")
            expect_usage_error "standard input is empty"
        done
    done
}

@test "nesting, paths, lists and arguments are fine up to their limits, and refused past them" {
    local fields most text
    while IFS='|' read -r most fields text; do
        offer "${fields//N/$most}"
        expect_sealed
        offer "${fields//N/($most + 1)}"
        expect_refusal bad_input "$text"
    done <<'ROWS'
31|lint: (reduce range(N) as $i (0; [.]))|nested deeper than the limit of 32
64|inputs: [{path: ("a/" * (N - 1) + "a"), content: ""}]|64 directories deep
255|inputs: [{path: ("a" * N), content: ""}]|more than 255 bytes
1024|inputs: [{path: (("a" * 99 + "/") * 10 + "a" * (N - 1000)), content: ""}]|limit of 1024 bytes
4096|args: [limit(N; repeat("a"))]|args: more than 4096 entries
131071|args: ["a" * N]|longer than 131071 bytes
10|args: [limit(N; repeat("a" * 100000))]|past the limit of 1Mi
256|labels: (reduce range(N) as $i ({}; .["\($i)"] = ""))|labels: more than 256 entries
256|subject: ("a" * N)|subject: longer than 256 bytes
ROWS
    offer 'lint: [range(1000000)]'
    expect_refusal bad_input "more values than the limit of 1000000"
}

# bats test_tags=ordinary
@test "64 MiB of files go through the whole pipe, and more than 128 MiB are refused" {
    head -c 32M /dev/urandom >binary
    yes 'a line with "quotes"' | head -c 32M >text
    capture sbx-run < <(sbx-contract --input binary --input text -- sha256sum binary text)
    expect_lines "$(sha256sum binary text)"
    truncate -s 129M binary
    capture sbx-contract --input binary -- true
    expect_refusal bad_input binary "limit of 128Mi"
}

# bats test_tags=ordinary
@test "a document past 512 MiB is refused, and the next one is read" {
    answers "@1 1" < <(printf '{"code": "' && head -c 513M /dev/zero | tr '\0' a &&
        echo '"}' && numbered 1)
    expect_stderr "larger than the limit of 512Mi"
}

# bats test_tags=ordinary
@test "20,000 files go through the whole pipe, and more than 50,000 are refused" {
    mkdir -p project/{1..100}
    printf '%s\n' project/{1..100}/{1..200} | xargs touch
    capture sbx-run < <(sbx-contract --dir project -- sh -c 'find . -type f | wc -l')
    expect_lines 20000
    offer 'inputs: [{path: "\(range(50000))", content: ""}]'
    expect_refusal bad_input "50001 files and inputs are past the limit of 50000"
}
