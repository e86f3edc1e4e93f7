#!/usr/bin/env bats
# The tools of sbx-mcp: what a model can do with them, what it reads, and what it cannot reach.

load helpers
load mcp
load mirror

teardown() {
    [[ -z ${MIRROR:-} ]] || stop_mirror
    mcp_teardown
}

@test "with no policy and no flags, a model writes a table, analyses it over several calls and gets a chart" {
    /usr/bin/python3 -c 'import importlib.util as u; assert u.find_spec("pandas") and u.find_spec("matplotlib")' ||
        unavailable "pandas and matplotlib"
    {
        echo "$OPENING"
        request 0 tools/list
        call 1 write_file '{path: "data/sales.csv", content: "region,total\nnorth,3\nsouth,4\nnorth,5\n"}'
        code 2 'import pandas as pd; sales = pd.read_csv("data/sales.csv")'
        code 3 'totals = sales.groupby("region").total.sum(); totals.to_dict()'
        code 4 'import matplotlib.pyplot as plt; totals.plot.bar(); plt.show()'
        call 5 read_file '{path: "/workspace/out/figure-1.png"}'
    } >requests
    capture sbx-mcp <requests
    [[ $status == 0 && -z $stderr ]] || show_captured "expected a quiet success"
    answer 0 '.result.tools[0].description | test("pandas, matplotlib") and (test("tensorflow") | not) and
        test("out/") and test("after 30s") and test("512MiB") and test("There is no network")'
    answer 1 'text == "Wrote 37 bytes to data/sales.csv."'
    answer 2 'text == "[no output]"'
    answer 3 'text | fromjson? // . | test("north.: 8, .south.: 4")'
    for id in 4 5; do
        answer $id '(failed | not) and (text | startswith("[file] out/figure-1.png (image/png, ")) and
            (images | length == 1 and .[0].mimeType == "image/png" and (.[0].data | startswith("iVBORw0KGgo")))'
    done
    [[ $(audit_count '.event == "end" and .status == "succeeded"') == 6 ]]
    sbx-audit --verify
}

@test "three languages and commands share the files, and each keeps its own state until a reset" {
    talk < <(
        code 1 'n = int(input()); print(n, file=open("n", "w"), flush=True)' | jq -c '.params.arguments.stdin = "6"'
        code 2 'const m = require("fs").readFileSync("n") * 7' javascript
        code 3 'mkdir d; cd d; export K=kept' shell
        code 4 'm' javascript
        code 5 'echo "$K in $PWD"' shell
        call 6 run_command '{command: "[[ -z $K ]] && pwd && cat n -", stdin: "in"}'
        code 7 'n'
        call 8 reset
        code 9 'import os; "n" in dir(), os.listdir()'
    )
    answer 1 'text == "[file] n (text/plain, 2 bytes)"'
    answer 4 'text == "42"'
    answer 5 'text == "kept in /workspace/d\n"'
    answer 6 'text == "/workspace\n6\nin"'
    answer 7 'text == "6"'
    answer 9 'text | test("^\\(False, \\[.out.\\]\\)$")'
}

@test "a result shows output, value, traceback, exit code, findings, denials and truncation" {
    talk --max-output 1Ki --workspace 1Mi < <(
        code 1 'import sys; print("out"); print("err", file=sys.stderr); 6 * 7'
        code 2 $'def f():\n    return 1 / 0\nf()'
        call 3 run_command '{command: "echo no >&2; exit 3"}'
        code 4 $'eval("1")\nimport urllib.request\nurllib.request.urlopen("https://a.example")'
        code 5 'print("first"); print("x" * 9999); print("last")'
        code 6 'def ('
        call 7 run_command '{command: "head -c 2M /dev/zero >.big"}'
    )
    answer 1 '(failed | not) and text == "out\n[stderr]\nerr\n[value]\n42"'
    answer 2 'failed and (text | test("return 1 / 0") and ([scan("ZeroDivisionError")] | length == 1))'
    answer 3 'failed and text == "[stderr]\nno\n[exit code 3]"'
    answer 4 'failed and step.reason == "lint" and
        (text | test("^.rejected. Nothing ran.*\n.lint. line 3: .*a.example.*\\(network\\)$"))'
    answer 5 '(failed | not) and (text | length < 1500 and test("^first\n(.|\n)*last\n.truncated. "))'
    answer 6 'failed and (text | test("line 1: .*\\(syntax\\)"))'
    answer 7 'failed and (text | test("\n.denied. .*sbx-mcp --workspace\\."))'
    [[ $(audit_count '.event == "refusal" and .reason == "lint"') == 2 ]]
}

@test "a timeout keeps the variables; after an OOM the model is told once that they are lost" {
    # A server has one timeout, which only the second call is to reach.
    local options=(--session q1 --start-timeout 30s --memory 64Mi)
    talk "${options[@]}" < <(code 1 'kept = open("note", "w").write("saved")')
    talk "${options[@]}" --timeout 500ms < <(code 2 'import time; time.sleep(25)')
    answer 2 'failed and (text | contains("[killed: wall_clock]"))'
    talk "${options[@]}" < <(
        code 3 kept
        code 4 'big = b"x" * 2**28'
        code 5 '"kept" in dir(), open("note").read()'
        code 6 1
    )
    answer 3 'text == "5"'
    answer 4 'failed and (text | contains("[killed: memory]"))'
    answer 5 'text | test("^\\(False, .saved.\\)\n.session. The variables of earlier calls were lost")'
    answer 6 'text == "1"'
}

@test "read_file gives text in pages of whole characters, and says why it gives nothing else" {
    talk --max-output 1Ki < <(
        call 1 write_file '{path: "d/a[1]*.txt", content: ("a" + "é" * 600)}'
        call 2 write_file '{path: "empty", content: ""}'
        call 3 write_file '{path: "page.html", content: "<html><script>alert(1)</script></html>"}'
        call 4 run_command '{command: "ln -s /etc/passwd link; seq 9 | gzip >z.gz; yes | head -c 9M >.big"}'
        call 5 read_file '{path: "d/a[1]*.txt"}'
        call 6 read_file '{path: "d/a[1]*.txt", offset: 1025}'
        call 7 read_file '{path: "d/a[1]*.txt", offset: 9999}'
        for path in empty page.html link z.gz .big d 'd/*' missing; do
            call "\"$path\"" read_file "{path: \"$path\"}"
        done
    )
    answer 5 'text == "a" + "é" * 512 +
        "\n[truncated] The file has 1201 bytes. For the next part, give the offset 1025."'
    answer 6 'text == "é" * 88'
    answer 7 'failed and (text | contains("only 1201 bytes"))'
    answer '"empty"' '(failed | not) and text == "[file] It is empty."'
    answer '"page.html"' 'failed and (text | test("^.withheld. page.html .*script") and (test("alert") | not))'
    answer '"link"' 'failed and (text | test("^.withheld. link .*link") and (test("root:") | not))'
    answer '"z.gz"' 'failed and (text | test("application/gzip.* neither UTF-8 text"))'
    answer '".big"' 'failed and (text | contains("9437184 bytes, too many"))'
    for id in '"d"' '"d/*"' '"missing"'; do
        answer "$id" 'failed and (text | contains("There is no file")) and step.artifacts == []'
    done
}

@test "no argument widens authority or names a path of the host" {
    echo private >host.txt
    echo 'capabilities: {web: {hosts: [a.example], methods: [GET]}}' >policy.yaml
    talk --policy policy.yaml --artifact 'out/**' < <(
        for extra in 'capabilities: ["web"]' 'wall_clock_ms: 9999999' 'waive: ["all"]' 'tenant_id: "other"' \
            'env: {A: "b"}' 'from_session: "other"' 'inputs: []' 'language: "command"'; do
            call 1 run_code "{code: \"1\", $extra}"
        done
        for path in "$PWD/host.txt" ../host.txt /workspace/../etc/passwd /workspace2/a 'a\u0000b' ''; do
            call 1 read_file "{path: \"$path\"}"
            call 1 write_file "{path: \"$path\", content: \"changed\"}"
        done
        call 2 run_command "{command: \"echo a | tee out/a b; cat $PWD/host.txt\"}"
        call 3 read_file '{path: "out/a"}'
        call 4 read_file '{path: "b"}'
    )
    expect_all "$ANSWER"'map(select(.id == 1)) | length == 20 and
        all(failed and (text | startswith("[error] ")) and step == null)'
    answer 2 'failed and (text | contains("No such file"))'
    answer 3 'text == "a\n"'
    answer 4 'failed and (text | contains("only these leave the sandbox"))'
    [[ $(<host.txt) == private && $(audit_count '.event == "start"') == 3 ]]
}

@test "a handle leads to a separate session, and neither it nor a name works with another server" {
    start_server --no-preload --session named --max-sessions 2
    { code 1 'whose = "default"' && call 2 reset '{new_session: true}'; } | stateless >&7
    await 2
    handle=$(jq -r 'select(.id == 2).result._meta["sbx/session"]' <<<"$output")
    answer 2 --arg handle "$handle" 'text | endswith($handle)'
    in_session() { jq -c --arg session "$1" '.params.arguments.session = $session' | stateless; }
    {
        code 3 'seen = "whose" in dir(); whose = "separate"; seen' | in_session "$handle"
        code 4 whose | stateless
        call 5 reset '{new_session: true}' | stateless
    } >&7
    await 5
    answer 3 'text == "False"'
    answer 4 'text | test("default")'
    answer 5 'failed and (text | contains("--max-sessions"))'

    talk < <(for name in "$handle" $(sbx-audit --sessions | jq -r .name); do
        { code 1 whose && call 1 reset; } | in_session "$name"
    done)
    expect_all "$ANSWER"'.[1:] | length == 6 and all(failed and (text | contains("not a handle")))'

    { code 6 whose && call 7 reset && code 8 whose; } | in_session "$handle" >&7
    await 8
    answer 6 'text | test("separate")'
    answer 8 'failed and (text | contains("has ended"))'
    [[ $(sbx-audit --sessions | jq -r .name) == named ]]
}

@test "a named session outlasts its server, with its variables, and a reset deletes it" {
    talk --session q1 --tenant team < <(code 1 'kept = 42')
    talk --session q1 --tenant team < <(code 1 kept)
    answer 1 'text == "42"'
    talk --session q1 < <(code 1 '"kept" in dir()' && call 2 reset)
    answer 1 'text == "False"'
    [[ $(sbx-audit --sessions | jq -r .tenant_id) == team ]]
    talk --session q1 --tenant team < <(call 1 reset && call 2 reset)
    expect_all "$ANSWER"'.[1:] | length == 2 and all(failed | not)'
    has_no_session
}

@test "if the session is deleted from outside, the model is told, and gets the inputs again" {
    echo given >table.csv
    start_server --no-preload --input table.csv
    code 1 'n = 1' >&7
    await 1
    sbx-reap --quiet --session "$(sbx-audit --sessions | jq -r .name)"
    { code 2 '"n" in dir()' && call 3 read_file '{path: "table.csv"}'; } >&7
    await 3
    answer 2 'text | startswith("False\n[session] The session had expired or been deleted")'
    answer 3 'text == "given\n"'
}

@test "starting programs and eval are waived, unless the operator or the policy says otherwise" {
    { code 1 'import os; os.system("exit 0")' && code 2 'eval("6 * 7")' && request 3 tools/list; } >calls
    refused() { expect_all "$ANSWER"'[.[] | select(step.reason == "lint").id] == '"$1"; }
    talk <calls
    answer 1 'text == "0"'
    answer 2 'text == "42"'
    talk --enforce dynamic-code <calls
    refused '[2]'
    answer 3 '.result.tools[0].description | test("eval or exec is refused") and (test("other programs") | not)'
    talk --enforce all <calls
    refused '[1, 2]'
    echo 'lint: {waivable: [dynamic-code]}' >policy.yaml
    talk --policy policy.yaml <calls
    refused '[1]'
}

@test "the operator's inputs, mounts, hosts, languages and key reach the calls and the descriptions" {
    mkdir data
    echo mounted >data/file
    echo given >table.csv
    openssl genpkey -algorithm ed25519 -out key.pem
    openssl pkey -in key.pem -pubout -out key.pub
    cat >policy.yaml <<'YAML'
capabilities:
  web: {hosts: [a.example], methods: [GET]}
  data.read:d: {mount: data}
tenants: {default: {capabilities: [python.execute, web, "data.read:d"]}}
trust: {issuers: [key.pub]}
YAML
    run -3 sbx-mcp --policy policy.yaml </dev/null
    talk --policy policy.yaml --sign key.pem --input table.csv --env K=v --timeout 77s \
        --capability web --capability data.read:d --artifacts-dir results < <(
        request 1 tools/list
        call 2 run_command '{command: "true"}'
        code 3 true shell
        call 4 reset
        call 5 read_file '{path: "table.csv"}'
        code 6 'import os; print(os.environ["K"], open("/data/d/file").read(), end="")'
    )
    answer 1 '.result.tools | map(.name) == ["run_code", "write_file", "read_file", "reset"] and
        (.[0] | .inputSchema.properties.language.enum == ["python"] and .annotations.openWorldHint and
        (.description | test("a.example, with the methods GET") and test("/data/d") and
        test("table.csv") and test("after 77s")))'
    answer 2 '.error.code == -32602'
    answer 3 'failed and step.reason == "policy"'
    answer 5 'text == "given\n"'
    answer 6 'text == "v mounted\n"'
    [[ $(cat results/default/*/table.csv) == given ]]
}

@test "a call reaches the host that the operator granted, and has the packages that were asked for" {
    start_mirror
    use_mirror_policy <<YAML
capabilities: {web: {hosts: ["$HOST"], methods: [GET], $REACH}}
mirror: {python: {url: "$ORIGIN/simple", $REACH, allow: [leaf]}}
YAML
    fetch="import urllib.request as web; ask = lambda method, url='$ORIGIN/simple/leaf/': web.urlopen(web.Request(url, method=method)).status"
    talk --capability web --install leaf --start-timeout 2m < <(
        code 1 "import leaf; $fetch; leaf.VERSION, ask('GET')"
        code 2 'ask("DELETE")'
    )
    answer 1 'text | test("^\\(.2.0., 200\\)$")'
    answer 2 'failed and (text | test("403(.|\n)*\n.denied. .*DELETE"))'
}

@test "no call runs in a session that could not get its inputs" {
    echo given >table.csv
    scan_with() {
        echo "artifacts: {scanner: {command: [$1], scans: [inputs]}}" >policy.yaml
        talk --policy policy.yaml --input table.csv < <(code 1 '6 * 7' && code 2 '6 * 7')
    }
    scan_with /bin/true
    answer 2 'text == "42"'
    scan_with /bin/false
    for id in 1 2; do answer $id 'failed and step.reason == "scan"'; done
}

@test "an idle server imports modules ahead, again after a reset, and binds no name" {
    start_server --preload decimal --preload no_such_module
    look='import sys; "decimal" in sys.modules, [name for name in dir() if "sbx" in name or name in ("decimal", "os", "signal")]'
    # A call that came between a step's end record and its result would interrupt the import.
    has_preloaded() { [[ $(grep -c 'cannot preload' ../server.log) == "$1" ]]; }
    eventually has_preloaded 1
    { code 1 "$look" && call 2 reset; } >&7
    eventually has_preloaded 2
    has_ended_steps 5
    code 3 "$look" >&7
    await 3
    answer 1 'text == "(True, [])"'
    answer 3 'text == "(True, [])"'
    expect_stderr "cannot preload no_such_module: ModuleNotFoundError"
    talk < <(code 1 "$look")
    answer 1 'text == "(False, [])"'
}

@test "a call stops the import ahead between two modules, and is not harmed if one never ends" {
    # The host sees by the interpreter's name that the first import has begun.
    local name=import-$BASHPID
    local begin="import ctypes, signal, time; ctypes.CDLL(None).prctl(15, b'$name')"
    cat >slow.py <<PYTHON
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
$begin
while not signal.sigpending():
    time.sleep(0.01)
signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
whole = True
PYTHON
    echo "$begin; time.sleep(25)" >endless.py
    interrupt() {
        rm -rf "$SBX_STATE_DIR"
        start_server --input slow.py --input endless.py "$@"
        eventually has_started_steps 2
        eventually pgrep -x "$name"
        code 1 'import sys, slow; slow.whole, "endless" in sys.modules' >&7
        await 1
        stop_server
        answer 1 'text == "(True, False)"'
    }
    interrupt --preload slow --preload endless
    answer 1 'step.session.variables == "kept"'
    echo 'whole = True' >slow.py
    interrupt --preload endless
}
