#!/usr/bin/env bats
# lib/contract/lint/javascript. The real Node is the reference for what parses.
# shellcheck disable=SC2016 # samples are quoted so as not to expand

load helpers
load lint/cases

CASES=$BATS_TEST_DIRNAME/lint/javascript

@test "dynamic code, other programs and modules" {
    cases_hold "$CASES/code.txt" js
}

@test "writes, through constants, functions and classes" {
    cases_hold "$CASES/files.txt" js
}

@test "hosts and methods" {
    cases_hold "$CASES/network.txt" js
}

@test "a syntax finding blocks just where Node refuses the script" {
    cases_hold "$CASES/syntax.txt" js
    command -v node >/dev/null || unavailable node
    agree_on_syntax js node --check
}

# bats test_tags=ordinary
@test "no file on this machine that Node accepts is blocked for its syntax" {
    command -v node >/dev/null || unavailable node
    local prefix
    prefix=$(dirname "$(realpath "$(command -v node)")")/..
    find "$prefix"/{lib/node_modules,share/nodejs,share/javascript} -type f \
        \( -name '*.js' -o -name '*.[cm]js' \) >paths 2>/dev/null || true
    (($(wc -l <paths) >= 20)) || unavailable "Node's own packages"
    no_false_syntax_block node --check <paths
}

@test "lines end and columns count as they do for Node" {
    printf '\xef\xbb\xbfeval(a)\r"\xc3\xa9\0"; eval(a) // a\xe2\x80\xa8\xc2\xa0eval(a)\r\nnew Function(a)' >a.js
    places a.js 1:1 2:7 3:2 4:1
}

@test "a file finds its own directory in the workspace, however it was named" {
    mkdir src
    echo "fs.mkdirSync(path.join(__dirname, '..', 'out'))" | tee src/a.js >a.js
    finds src/a.js -
    finds "$PWD/src/a.js" -
    finds a.js write
}

@test "the policy can forbid a call or a module, under any alias" {
    echo 'lint: {forbidden_calls: [process.exit, os.cpus], forbidden_modules: [zlib, tls]}' >forbidding.yaml
    echo "import z from 'node:zlib'; const { exit: stop } = process; stop(); a.os.cpus('tls')" >a.js
    forbids a.js zlib process.exit
}

# bats test_tags=ordinary
@test "deep nesting is refused, and the nesting of real files is read" {
    for opener in '(' '[' '{' 'a={b:' '`${' 'a=>' 'new ' 'a?b:' 'if(a)' 'class A extends '; do
        repeat 100000 "$opener" >deep.js
        copes deep.js too-complex
    done
    { repeat 390 'a || b && c < d + e * -f[' && echo 'eval(a)' && repeat 390 ']'; } >fine.js
    copes fine.js eval
    for link in '"a" + ' 'a.b(c).' 'if (a) b; else ' '!'; do
        { repeat 100000 "$link" && echo 'a, eval(a)'; } >flat.js
        copes flat.js eval
    done
}

# bats test_tags=ordinary
@test "ten megabytes get an answer or a refusal" {
    { printf 'a = [' && repeat 5000000 '1,' && echo 'eval(a)]'; } >list.js
    copes list.js eval
    repeat 5000000 'a;' >long.js
    copes long.js too-complex
}

# bats test_tags=ordinary
@test "work that would grow without bound is cut short, and says so" {
    { echo 'let a = "x"' && repeat 100000 $'a += a\n' && echo 'eval(a)'; } >doubling.js
    copes doubling.js 'eval,unfollowed?'
    for i in {1..60}; do echo "function f$i() { f$((i + 1))(); f$((i + 1))() }"; done >calls.js
    echo 'function f61() { eval(a) } f1()' >>calls.js
    copes calls.js 'eval,unfollowed?'
    { repeat 60 'for (a of [1, 2]) ' && echo 'eval(a)'; } >loops.js
    copes loops.js 'eval,unfollowed?'
    echo 'a = [Reflect.apply, 0]; a.push(a); Reflect.apply(...a)' >itself.js
    copes itself.js too-complex
}
