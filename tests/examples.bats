#!/usr/bin/env bats
# What share/examples holds, run as its reader would.
# bats file_tags=ordinary

load helpers
load manual

EXAMPLES=$SBX_TOP/share/examples
export PYTHONDONTWRITEBYTECODE=1

# The downloads go on beside the first tests. Each test's HOME lacks the package managers' settings.
setup_file() {
    local name
    for name in actionlint mcp; do
        {
            flock 9
            "$SBX_TOP/tests/testbed/fetch.sh" $name >&9 2>"$BATS_FILE_TMPDIR/$name.log" 3>&- &
        } 9>"$BATS_FILE_TMPDIR/$name"
    done
}

teardown_file() {
    wait
    common_teardown_file
}

# need NAME: waits for that download, and sets $fetched to its directory.
need() {
    fetched=$(flock "$BATS_FILE_TMPDIR/$1" cat "$BATS_FILE_TMPDIR/$1")
    [[ -n $fetched ]] || unavailable "$1: $(tail -n 1 "$BATS_FILE_TMPDIR/$1.log")"
}

# from_yaml FILE FILTER
from_yaml() {
    /usr/bin/python3 -c 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)' \
        <"$1" | jq -er "$2"
}

# project <TESTS: a checkout whose `make test` runs that script.
project() {
    cat >tests.sh
    printf 'test:\n\t@sh tests.sh\n' >Makefile
}

# The lines that GitHub obeys, unless commands are stopped: "::" at the start, or "##[" anywhere.
obeyed() {
    awk 'token { if ($0 == "::" token "::") token = ""; next }
        sub(/^::stop-commands::/, "") { token = $0; next }
        /^ *::|##\[/
        END { if (token) print "never resumed" }'
}

@test "the demo ends as it says" {
    run -0 "$EXAMPLES/demo.sh"
    [[ $output == *"succeeded (exited)"*"killed (wall_clock)"*"No space"*"killed (memory)"* ]]
}

@test "the index links to every directory, and its commands print what it shows" {
    cd "$EXAMPLES"
    for directory in */; do
        grep -Eq "\]\(${directory%/}[/)]" README.md
    done
    expect_transcript README.md
}

@test "the coding agent's model takes the key from the proxy, and refuses the placeholder" {
    run -0 "$EXAMPLES/coding-agent/run.sh"
    capture sbx-audit
    expect_all 'map(.request | values | [.path, .status]) == [["/v1/chat/completions", 200]]'
    run ! grep -r example-key- "$SBX_STATE_DIR"

    cp -r "$EXAMPLES/coding-agent" .
    sed -i 's/--secret "MODEL_KEY@/--env MODEL_KEY=sbx-placeholder --allow-host "/' coding-agent/run.sh
    run -1 coding-agent/run.sh
    [[ $output == *"HTTP Error 401"* ]]
}

@test "the GitHub step obeys no command of the program's, and resumes however that ends" {
    from_yaml "$EXAMPLES/ci/github.yml" '.jobs.test.steps[-1].run' >../step
    step() { capture bash --noprofile --norc -eo pipefail ../step; }
    project <<'SCRIPT'
env; cat /proc/*/cmdline; echo
echo '::add-mask::a'; printf '\n::error::b\n' >&2; echo 'c ##[error]d'; printf '::warning::left open'
exit "$(cat code)"
SCRIPT
    for code in 0 2; do
        echo $code >code
        step
        expect_status $code
        [[ -z $stderr && -z $(obeyed <<<"$output") ]]
        [[ $(tail -n +2 <<<"$output" | obeyed | wc -l) == 5 ]] # with the last mark
        token=${lines[0]#::stop-commands::}
        [[ $token =~ ^[0-9a-f]{32}$ && $(grep -c "$token" <<<"$output") == 2 ]]
        echo "$token" >>../tokens
    done
    [[ $(sort -u ../tokens | wc -l) == 2 ]]

    mkfifo '##[error]e'
    step
    expect_status 125
    [[ $output == *'##[error]e'* && $(obeyed <<<"$output") == "::error::sbx refused"*"them." ]]

    rm '##[error]e'
    echo 'sleep 60' | project
    sed -i 's/--timeout 10m/--timeout 100ms/' ../step
    step
    expect_status 124
    [[ $(obeyed <<<"$output") == "::error::The tests reached a limit." ]]
}

@test "the GitLab job shows no control character, keeps the result, and retries only for the host" {
    from_yaml "$EXAMPLES/ci/gitlab.yml" .test >../job.json
    job() { run bash -eo pipefail -c "$(jq -r '.script[]' ../job.json)"; }
    kept() { jq -r .status "$(jq -r '.artifacts.paths[]' ../job.json)"; }
    project <<<'printf "\033[0Ksection_start:1:hidden[collapsed=true]\r\033[0K\n"'
    job
    [[ $status == 0 && $output == *section_start* && $output != *[$'\e\r']* ]]
    [[ $(kept) == succeeded ]]
    project <<<'exit 4'
    job
    [[ $status == 2 && $(kept) == failed ]]
    project <<<'seq 300000'
    job
    [[ $status == 0 && $(grep -cx '[0-9]*' <<<"$output") == 300000 ]]
    SBX_STATE_DIR=$PWD/Makefile/state job
    [[ $status == $(jq .retry.exit_codes ../job.json) ]]
}

@test "the tool definition is the schema's proposal, with files of text" {
    plain='walk(if type == "object" then del(.description) else . end)'
    diff <(jq -S ".parameters | $plain" "$EXAMPLES/agent/tool.json") <(jq -S '."$defs" |
        .proposal.properties.files = (.files | del(.maxItems) | .items |= (del(.anyOf) |
            .required += ["content"] | .properties |= {path: {type: .path.type}, content})) |
        .proposal | '"$plain" "$SBX_TOP/share/schemas/request.schema.json")
}

@test "the Python client does what the index shows, and deletes its session" {
    fenced python "$EXAMPLES/README.md" >shown.py
    PYTHONPATH=$EXAMPLES/agent capture python3 shown.py
    [[ $status == 0 && $output == "$(sed -n 's/.*  # //p' shown.py)" ]] || show_captured "as shown"
    [[ -z $(sbx-audit --sessions) ]]
}

@test "the Python client reports failures, reads only what passes inspection, and keeps a named session" {
    cat >try.py <<'PYTHON'
from sandbox import Sandbox, SandboxError
with Sandbox(session="kept") as sandbox:
    failed = sandbox.run_code("x = 6\nx / 0")
    print(failed.status, failed.exception and failed.exception["name"])
    sandbox.write_file("a[1].html", b"<html><script>alert(1)</script></html>")
    for path in "a[1].html", "missing":
        try:
            sandbox.read_file(path)
        except SandboxError as error:
            print(error)
with Sandbox(session="kept") as sandbox:
    print(sandbox.run_code("x * 7").value, sandbox.run_code("6 * 7", "javascript").value)
PYTHON
    PYTHONPATH=$EXAMPLES/agent capture python3 try.py
    sbx-reap --quiet --session kept
    [[ $output == "failed ZeroDivisionError"*"a[1].html: "*script*"missing: no such file"*"42 42" ]] ||
        show_captured "expected each in turn"
}

@test "the agent goes through a refusal, a limit and a failure to a success, on one pipeline" {
    mkdir bin
    printf '#!/bin/sh\necho >>starts\nexec "$SBX_BUILD/bin/sbx-run" "$@"\n' |
        install /dev/stdin bin/sbx-run
    PATH=$PWD/bin:$PATH capture "$EXAMPLES/agent/agent.py" 'Add 1 to 100.' \
        sh -c 'tee turn.json | "$0"' "$EXAMPLES/agent/scripted_model.py"
    [[ $status == 0 && $output == "The sum is 5050." && $(wc -l <starts) == 1 ]]
    output=$(<turn.json)
    expect '.tools[0].name == "run_python" and ([.messages[].result // empty] |
        map(.reason) == ["lint", "memory", "exited", "exited"] and
        .[0].lint.findings[0].class == "dynamic-code" and .[2].exception.name == "NameError")'
    [[ -z $(sbx-audit --sessions) ]]
}

@test "the agent's model can be a callable and gains no authority; the host's faults end the loop" {
    cat >ask.py <<'PYTHON'
import agent, sys
def model(turn):
    last = turn["messages"][-1]
    return {"text": last["result"]["reason"]} if "result" in last else {"arguments": sys.argv[1]}
print(agent.solve("task", model))
PYTHON
    ask() { PYTHONPATH=$EXAMPLES/agent capture timeout 60 python3 ask.py "$1"; }
    ask '{"files": [{"path": "a.py", "content": "pass"}], "entrypoint": "a.py"}'
    [[ $output == exited ]]
    ask '{"code": "pass", "output_bytes": "1Mi"}'
    [[ $output == policy ]]
    ask '{"code": "cut sho'
    [[ $output == bad_input ]]
    echo 'runtimes: {python: {command: [/nonexistent/python]}}' >policy.yaml
    SBX_POLICY=policy.yaml ask '{"code": "pass"}'
    expect_stderr "SandboxError: runtime_missing"
    mkdir bin
    printf '#!/bin/sh\nread -r contract\n' | install /dev/stdin bin/sbx-run
    PATH=$PWD/bin:$PATH ask '{"code": "pass"}'
    expect_stderr "SandboxError: the pipeline has ended"
}

@test "the harness never counts what the host or the policy stopped as a wrong answer" {
    evaluate() { capture "$EXAMPLES/eval/evaluate.py" "$@" <tasks.jsonl; }
    head -n 1 "$EXAMPLES/eval/tasks.jsonl" >tasks.jsonl
    evaluate
    expect_status 0
    expect '. == {tasks: 1, passed: 1, pass_rate: 1, failed: {}, not_graded: {}}'

    echo 'runtimes: {python: {command: [/nonexistent/python]}}' >policy.yaml
    ungraded() {
        expect_status 1
        expect --arg why "$1" '.pass_rate == null and .failed == {} and .not_graded == {($why): 1}'
    }
    SBX_POLICY=policy.yaml evaluate
    ungraded runtime_missing
    evaluate --memory 1024Gi
    ungraded policy
    evaluate --no-such-option
    ungraded no_result

    echo '{"task_id": "half"}' >>tasks.jsonl
    evaluate
    expect_status 2
    expect_stderr "line 2 is not a task: KeyError('prompt')"
}

@test "actionlint passes the GitHub workflow, and not one with a slip" {
    need actionlint
    "$fetched/bin/actionlint" "$EXAMPLES/ci/github.yml"
    run -1 "$fetched/bin/actionlint" - < <(sed 's/shell:/shel:/' "$EXAMPLES/ci/github.yml")
}

@test "the SDK's client talks to the MCP server, which finds its own files and not the host's" {
    need mcp
    cp -r "$EXAMPLES/mcp" "$fetched/node_modules" .
    mv node_modules mcp
    echo node_modules >mcp/.gitignore
    capture node mcp/client.mjs package.json "$PWD/mcp/package.json"
    [[ $status == 0 && -z $stderr ]] || show_captured "expected a quiet success"
    expect_all --rawfile own mcp/package.json '.[0].tools == ["read_file"] and
        .[1].content[0].text == $own and .[2].isError and (.[2].content[0].text | test("ENOENT"))'
    capture sbx-audit
    expect_all 'map(select(.event == "cleanup")) | length == 1'
}
