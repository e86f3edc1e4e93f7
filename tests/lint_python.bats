#!/usr/bin/env bats
# The Python front end. Its samples are model-labelled, and are parsed and never run.

load helpers

SAMPLES=$SBX_TOP/tests/lint/python

scan() {
    capture timeout 60 sbx-lint --policy "$SAMPLES/policy.yaml" --capability http.read:allowed \
        --scan "$@"
}

# scan_code CODE: with printf's escapes.
scan_code() {
    printf '%b' "$1" >main.py
    scan main.py
}

# generate EXPRESSION: scans the text that this Python expression makes.
generate() {
    /usr/bin/python3 -c "import sys; sys.stdout.write($1)" >main.py
    scan main.py
}

expect_rules() {
    expect --arg rules "$*" '[.findings[].rule] | unique | join(" ") == $rules'
}

# Each paragraph of a file in cases/ is a program, which starts with the file's first paragraph.
# The heading above it names the rule that must block it, or "warn", or "clean" for no finding.
check_cases() {
    awk '
        !in_body { if ($0 == "") in_body = 1; else start = start $0 "\n"; next }
        /^## / { expected = $2; next }
        $0 == "" { close(file); file = ""; next }
        file == "" { file = expected "--line-" NR ".py"; printf "%s", start >file }
        { print >file }
    ' "$SAMPLES/cases/$1.txt"
    scan ./*.py
    expect_all --argjson count "$(find . -name '*.py' | wc -l)" 'length == $count and length > 20'
    run jq -c '(.path | ltrimstr("./") | split("--")[0]) as $expected | select(
        if $expected == "clean" then .findings == []
        elif $expected == "warn" then .verdict == "pass" and .findings != []
        else any(.findings[]; .rule == $expected and .severity == "block") end | not
    ) | [.path, .findings[].message]' <<<"$output"
    [[ $status == 0 && -z $output ]] || { echo "$output"; return 1; }
}

@test "each blocking sample blocks with its class, and each passing one passes" {
    cp -r "$SAMPLES/block" "$SAMPLES/pass" .
    scan block
    expect_status 1
    expect '(.path | split("/")[-1] | split("--")[0]) as $class
        | any(.findings[]; .severity == "block" and ($class == "any" or .class == $class))'
    scan pass
    expect_status 0
    expect '.verdict == "pass"'
}

@test "names are followed to dangerous functions, and look-alikes are left alone" {
    check_cases names
}

@test "paths are followed to what writes them, and reading is left alone" {
    check_cases files
}

@test "URLs and hosts are followed to what calls them, and granted ones are left alone" {
    check_cases network
}

@test "what a test mocks or expects to fail warns, and the same call blocks elsewhere" {
    check_cases tests
}

@test "a mock covers the functions of an imported file, but not what it does on import" {
    local call='requests.get("https://data.example.test")' mock
    for mock in 'patch("client.requests.get")' 'patch("requests.get")' \
        'patch.object(client.requests, "get")'; do
        printf '%s\n' 'import client' 'from unittest.mock import patch' "with $mock:" \
            '    client.fetch()' >test.py
        printf '%s\n' 'import requests' "def fetch(): $call" >client.py
        capture sbx-lint test.py client.py
        expect '.lint | .verdict == "pass" and (.findings[0].message | contains("a test mocks it"))'
        echo "$call" >>client.py
        capture sbx-lint test.py client.py
        expect '.lint.findings | map([.line, .severity]) == [[2, "warn"], [3, "block"]]'
    done
}

@test "the syntax of every version is read, and mistakes are refused" {
    check_cases syntax
}

@test "a finding has its line, and its column in characters, whatever ends the lines" {
    scan_code '\xef\xbb\xbfx = 1\r\ny = 2\r\fz = "\xc3\xa9" + \\\n "\xc3\xa9"; eval(x)'
    expect '.findings | map([.rule, .line, .column]) == [["python.eval", 4, 7]]'
    scan_code 'x = 1\nif x == 1 print(x)\n'
    expect '.findings | map([.rule, .line, .column]) == [["python.syntax", 2, 11]]'
}

@test "a call that is reached twice is reported once for each target" {
    scan_code 'def f(p):\n open(p, "w")\nf("/a"); f("/a"); f("/b"); f("c")'
    expect '.findings | map(.line) == [2, 2]'
}

@test "a declared encoding is decoded, and one that could hide code is refused" {
    # In Shift JIS the second byte of this character is a backslash, which escapes nothing.
    scan_code '# coding: shift_jis\nx = "\x95\x5c"; eval(x) # "\n'
    expect_rules python.eval
    scan_code '#!/usr/bin/python3\n# -*- coding: cp1252 -*-\nx = "\x80"\n'
    expect_rules
    scan_code 'x = 1\n# coding: utf-7\n'
    expect_rules
    local source
    for source in '# coding: unicode_escape\n' '\n# coding=utf-16\n' 'x = "\xe9"\n' \
        '# coding: ascii\nx = "\xe9"\n' '\xef\xbb\xbf# coding: latin-1\n'; do
        scan_code "$source"
        expect_rules python.encoding
    done
    scan_code 'x = 1\0\n'
    expect_rules python.syntax
    scan_code 'if x:\n\ta\n        b\n'
    expect_rules python.syntax
}

@test "the policy's forbidden calls and modules are found under their aliases" {
    echo 'lint: {forbidden_calls: [json.loads, input], forbidden_modules: [xml.etree]}' >policy.yaml
    local code
    for code in 'from json import loads as l; l("1")' 'import json; map(json.loads, [])' 'input()' \
        'from xml import etree' 'import xml.etree.ElementTree as ET'; do
        echo "$code" >main.py
        capture sbx-lint --policy policy.yaml --scan main.py
        expect '.verdict == "block" and (.findings[0].rule | startswith("policy.forbidden"))'
    done
    echo 'import json, xml.dom; json.dumps(1); input = print; input()' >main.py
    capture sbx-lint --policy policy.yaml --scan main.py
    expect_rules
}

@test "what is nested too deeply is refused, and what CPython allows is read" {
    generate '"(" * 100000'
    expect_rules python.syntax
    generate '"".join(" " * i + "if x:\n" for i in range(1000))'
    expect_rules python.syntax
    local deep
    for deep in '"-"' '"not "' '"lambda: "' '"x if x else "' '"x ** "'; do
        generate "$deep * 100000 + 'x'"
        expect_rules python.too-large
        generate "$deep * 900 + 'eval(x)'"
        expect 'any(.findings[]; .rule == "python.eval")'
    done
    generate '"[" * 199 + "eval(x)" + "]" * 199'
    expect_rules python.eval
}

@test "long chains and long lists are read to their end" {
    local long
    for long in '"x" + " + x" * 500000' '"x" + ".y()" * 500000' '"[" + "1, " * 1000000 + "]"' \
        '"if x: y = 1\n" + "elif x: y = 2\n" * 100000' '"x = \"ab\"\n" + "x = x + x\n" * 100000'; do
        generate "$long + '\neval(x)'"
        expect_rules python.eval
    done
}

# bats test_tags=ordinary
@test "where following calls would take too long, a finding says so and the rest is still checked" {
    generate '"def f0(p): open(p, \"w\")\n" + "".join(
        f"def f{i + 1}(p): f{i}(p + \"a\"); f{i}(p + \"b\")\n" for i in range(60)) + "f60(\"\"); eval(x)"'
    expect_rules python.analysis-limit python.eval
    generate '"def f0(): eval(x)\n" + "".join(
        f"def f{i + 1}(): f{i}()\n" for i in range(20000)) + "f20000()"'
    expect_rules python.analysis-limit python.eval
}

@test "a large file is followed to its targets too" {
    generate '"def save(p): open(p, \"w\")\ndef same(x): return x\n"
        + "save(\"a\"); same(1)\n" * 20000 + "save(\"/etc/x\")"'
    expect '.findings | map([.rule, .severity]) == [["python.write", "block"]]'
}

@test "every row of the tables is well formed, and no name has two" {
    run "$SBX_BUILD/unit/python_tables"
    [[ $status == 0 && $output == *" names" ]]
}

# bats test_tags=ordinary
@test "the parser agrees with CPython on files of its standard library" {
    local library
    library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    /usr/bin/python3 "$SAMPLES/differential.py" "$SBX_BUILD/unit/python_calls" "$library" --every 8
}

# bats test_tags=ordinary
@test "the parser takes every damaged statement that CPython takes, and finds the same calls" {
    local library
    library=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    /usr/bin/python3 "$SAMPLES/differential.py" "$SBX_BUILD/unit/python_calls" "$library/asyncio" \
        --mutants 10000 --allow-newer
}
