#!/usr/bin/env bats
# What a request's program is taken to be: its language, its name and its environment variables.

load lint_helpers

@test "a #! line chooses the language of a file that has no known extension" {
    local name line language
    while IFS='|' read -r name line language; do
        put "$name" "$line" ''
        capture sbx-contract "$name"
        expect_sealed ".language == \"$language\" and .entrypoint == \"$name\""
    done <<'ROWS'
tool|#!/bin/bash|shell
tool|#! /bin/sh -e|shell
tool|#!/usr/bin/env node|javascript
tool|#!/usr/bin/env -S -u A node --no-warnings|javascript
tool.cgi|#!/opt/venv/bin/python3.12|python
a.sh|#!/usr/bin/env python3|python
a.sh|#!/bin/zsh|shell
a.py|#!/usr/bin/env -S uv run|python
tool|pass|python
ROWS
    capture sbx-contract -c $'#!/bin/sh\neval "$1"'
    expect_refusal lint "main.sh:2:1: eval"
    put tool '#!/bin/bash'
    capture sbx-contract --language python tool
    expect_sealed '.language == "python"'
}

@test "a script for another interpreter is a command, unless a proposal could have chosen it" {
    put tool '#!/usr/bin/perl -w' 'print 1'
    capture sbx-contract tool -- a
    expect_sealed '.command == ["/usr/bin/perl", "-w", "./tool"] and .args == ["a"]'
    capture sbx-contract <<<'{"proposal": {"code": "#!/usr/bin/perl\nprint 1"}}'
    expect_refusal policy "sbx-contract --dir . -- /usr/bin/perl FILE"
    capture sbx-contract tool - <<<'{"proposal": {"entrypoint": "x",
        "files": [{"path": "x", "content": "#!/bin/rm"}]}}'
    expect '.command[0] != "/bin/rm"'
}

@test "a file in another language is named for what it is, with the command that runs it" {
    local name text
    while IFS='|' read -r name text; do
        put "$name" '#![allow(unused)]' 'int main() {}'
        capture sbx-contract "$name"
        expect_refusal policy "$text" "sbx-contract --dir . -- "
    done <<'ROWS'
main.c|main.c is C,
a.rs|a.rs is Rust,
Main.java|-- java Main.java
a.ts|a.ts is TypeScript,
a.R|-- Rscript a.R
a;b.rb|-- ruby FILE
ROWS
    put a.cob 'IDENTIFICATION DIVISION.'
    capture sbx-contract a.cob
    expect_refusal lint "no known type" "--dir . -- COMMAND FILE"
}

@test "the command that is shown for C runs it" {
    put p/main.c '#include <stdio.h>' 'int main(void) { return puts("hi") < 0; }'
    cd p
    capture sbx-contract main.c
    capture sh -c "$(jq -r '.message | sub(".*as in: "; "")' <<<"$output") | sbx-run"
    expect_lines hi
}

# shellcheck disable=SC2016
@test "what was pasted with the code is named, and its line shown" {
    local language code text
    while IFS='|' read -r language code text; do
        capture sbx-contract --language "$language" -c "$(printf %b "$code")"
        expect_refusal lint "$text"
    done <<'ROWS'
python|```python\nprint(1)\n```|main.py:1:1: "```python" is a Markdown fence
python|Here's the code:\n\n```py\nprint(1)\n```|main.py:3:1: "```py" is a Markdown fence
python|print(1)\n```|main.py:2:1: "```" is a Markdown fence
shell|\n```bash\necho hi\n```|main.sh:2:1: "```bash" is a Markdown fence
javascript|```js\nconsole.log(1)\n```|main.js:1:1: "```js" is a Markdown fence
python|import os\n!pip install numpy|main.py:2:1: "!pip install numpy" is a command for a notebook
python|if 1:\r\n    %matplotlib inline\r\n|"%matplotlib inline" is a command for a notebook
python|pip install numpy|(--install)
python|>>> 1 + 1\n2|">>> 1 + 1" is copied from Python's interactive prompt
python|"""\n```\n"""\nprint(1 2)|is not valid Python
python|!pip install -i https://me:Zq8vK2mXw9@mirror.test a|this line is a command for a notebook
ROWS
    capture sbx-contract -c $'"""\n```\n!pip\n"""\nx = (1\n% 2)'
    expect_sealed
}

@test "inline code is main.py only where no file of the user's can be" {
    local hashed='.entrypoint | test("^inline_[0-9a-f]{8}[.]py$")'
    put p/main.py 'print(1)'
    put q/a.txt a
    capture sbx-contract -c pass
    expect_sealed '.entrypoint == "main.py"'
    capture sbx-contract --dir p -c 'import main'
    expect_sealed "($hashed) and (.files[0] | .path == \"main.py\" and .size == 9)"
    capture sbx-contract --dir q -c pass
    expect_sealed "$hashed"
    capture sbx-contract --input p/main.py -c pass
    expect_sealed "$hashed"
    capture sbx-contract -c 'open("main.py", "w")'
    expect_sealed "$hashed"
    capture sbx-contract --session s -c pass
    expect_sealed "$hashed"
    capture sbx-contract --session s < <(sbx-lint -c pass)
    expect_sealed "$hashed"
    offer 'session: "s", entrypoint: "test.py", files: [{path: "test.py", content: "import main"}]'
    expect_refusal bad_input "give it a path of its own"
}

@test "a variable that names paths is accepted where they are in the workspace" {
    local setting
    for setting in PYTHONPATH=src PYTHONPATH=.:/workspace/lib: NODE_PATH=./lib/ CLASSPATH='lib/*' \
        PATH=node_modules/.bin:/usr/bin:/bin LD_LIBRARY_PATH=build PERL5LIB=lib RUBYLIB=lib \
        ENV=test PYTHONPYCACHEPREFIX=cache 'NODE_OPTIONS=--max-old-space-size=99 -r ./setup.js'; do
        capture sbx-contract --env "$setting" -c pass
        expect_sealed ".env == {${setting%%=*}: \"${setting#*=}\"}"
    done
    # shellcheck disable=SC2016
    for setting in PYTHONPATH=/opt PYTHONPATH=src:../x PYTHONPATH=/workspace/../etc \
        PYTHONPATH=/workspace2 'NODE_PATH=~/a' 'LD_LIBRARY_PATH=$ORIGIN' 'LD_LIBRARY_PATH=a;/b' \
        PATH=bin:/opt/bin PYTHONPATH=/usr/bin ENV=/etc/a 'NODE_OPTIONS=--require /opt/a.js' \
        NODE_OPTIONS=--experimental-loader=/a NODE_OPTIONS=--use-openssl-ca LD_PRELOAD=./a.so; do
        capture sbx-contract --env "$setting" -c pass
        expect_refusal policy "env: ${setting%%=*} "
    done
}

@test "lint follows a search path" {
    put p/a.js 'require("helper")'
    put p/lib/helper.js 'eval(x)'
    put p/a.sh helper
    put p/bin/helper '#!/bin/sh' 'eval x'
    capture sbx-contract --dir p p/a.js
    expect_sealed
    capture sbx-contract --dir p --env NODE_PATH=lib p/a.js
    expect_refusal lint lib/helper.js:1
    capture sbx-contract --dir p p/a.sh
    expect_sealed
    capture sbx-contract --dir p --env PATH=bin p/a.sh
    expect_refusal lint bin/helper:2
}

@test "the waiver all stands for every class, within what the policy allows" {
    put a.py 'import os, ctypes' 'os.system(eval("1"))' 'open("/etc/a", "w")'
    capture sbx-contract --waive all a.py
    expect_sealed '.lint.verdict == "block" and (.waive | length == 8 and index("all") == null)'
    capture sbx-lint --scan --waive all --format sarif a.py
    expect_status 0
    jq -e '.runs[0].results | length > 2 and all(.level == "warning" and .suppressions)' <<<"$output"
    capture sbx-lint --scan --waive file-write --format sarif a.py
    jq -e '.runs[0].results | all((.level == "error") == (.ruleId != "python.write"))' <<<"$output"
    capture sbx-contract --waive al a.py
    expect_refusal bad_input waive: all
    use_policy <<<'lint: {waivable: [network]}'
    capture sbx-contract --waive all a.py
    expect_refusal policy "does not let dynamic-code be waived"
}

@test "a refusal is printed once, however the pipe ends" {
    local pipe
    put a.py 'import os' 'os.system("ls")'
    for pipe in 'sbx-contract a.py' 'sbx-contract a.py | sbx-run' \
        'sbx-contract a.py | sbx-run --raw' 'sbx-lint a.py | sbx-contract | sbx-run' \
        'sbx-contract a.py | sbx-run | jq -r .stdout' 'sbx-contract a.py 2>/dev/null | sbx-run' \
        'sbx-contract a.py 2>/dev/null | sbx-run --raw'; do
        echo "pipe: $pipe"
        script --quiet --command "$pipe" /dev/null </dev/null | tee shown
        [[ $(grep -c 'runs a shell command' shown) == 1 ]]
    done
    [[ $({ sbx-contract a.py | sbx-run --raw; } 2>&1 | grep -c 'runs a shell command') == 1 ]]
    echo 'eval("1")' >>a.py
    script --quiet --command 'sbx-contract a.py | sbx-run' /dev/null </dev/null >shown
    [[ $(grep -c 'runs a shell command\|runs a string as code' shown) == 2 ]]
}
