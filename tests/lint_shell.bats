#!/usr/bin/env bats
# lib/contract/lint/shell. The real bash is the reference for what parses.
# shellcheck disable=SC2016 # samples are quoted so as not to expand

load helpers
load lint/cases

CASES=$BATS_TEST_DIRNAME/lint/shell

@test "code that is computed, piped or quoted" {
    cases_hold "$CASES/code.txt" sh
}

@test "writes, through variables, directories and functions" {
    cases_hold "$CASES/files.txt" sh
}

@test "options are read as each command's manual has them" {
    cases_hold "$CASES/options.txt" sh
}

@test "hosts and methods" {
    cases_hold "$CASES/network.txt" sh
}

@test "a syntax finding blocks just where bash refuses the script" {
    cases_hold "$CASES/syntax.txt" sh
    agree_on_syntax sh bash -O extglob -n
}

@test "no script on this machine that bash accepts is blocked for its syntax" {
    find /usr/bin /usr/sbin /usr/lib/git-core /var/lib/dpkg/info -maxdepth 1 -type f -readable \
        -exec awk '/^#! ?\/(usr\/)?bin\/(env )?(ba)?sh/ { print FILENAME } { nextfile }' {} + \
        2>/dev/null | no_false_syntax_block bash -O extglob -n
}

@test "what follows an exit or exec need not parse" {
    printf 'echo a\nexit\n\0\xff)\n' >exit.sh
    printf '"exec" python3 "$0"\nprint(1)\n' >exec.sh
    printf 'a || exit\n)\n' >maybe.sh
    finds exit.sh 'unexpected?'
    finds exec.sh 'unexpected?'
    finds maybe.sh unexpected
}

@test "a finding stands at the word that it is about, in inner code too" {
    cat >a.sh <<'EOF'
echo é; rm a \
  /a
bash <<'END'
  eval a
END
sh -c 'ls >/a' "$(eval a)"
EOF
    places a.sh 2:3 4:3 6:11 6:19
}

@test "a script finds its own directory in the workspace, however it was named" {
    mkdir scripts
    echo 'cd "$(dirname "$0")/.." && touch a' | tee scripts/a.sh >a.sh
    finds scripts/a.sh -
    finds "$PWD/scripts/a.sh" -
    finds a.sh write
}

@test "the policy can forbid a command, behind a wrapper too" {
    echo 'lint: {forbidden_calls: [apt-get, pip, docker]}' >forbidding.yaml
    echo 'sudo /usr/bin/apt-get update; x=$(pip list); echo docker; pipx' >a.sh
    forbids a.sh apt-get pip
}

# bats test_tags=ordinary
@test "deep nesting is refused, and the nesting of real scripts is read" {
    for opener in '( ' '$(' '"${a:-' '<(' 'a=(' 'if a; then ' 'f() { ' 'sudo '; do
        { repeat 100000 "$opener" && echo ls; } >deep.sh
        copes deep.sh too-complex
    done
    { repeat 90 'echo $(' && echo 'eval a' && repeat 90 ')'; } >fine.sh
    copes fine.sh eval
}

# bats test_tags=ordinary
@test "ten megabytes get an answer or a refusal" {
    { repeat 200000 $'echo a "a line of text that goes on and on" >out/b\n' && echo 'eval a'; } >long.sh
    copes long.sh eval
    { printf 'a=(' && repeat 5000000 '1 ' && echo ')'; } >list.sh
    copes list.sh too-complex
}

# bats test_tags=ordinary
@test "work that would grow without bound is cut short, and says so" {
    { echo a=x && repeat 100000 $'a=$a$a\n' && echo 'eval a'; } >doubling.sh
    copes doubling.sh 'eval,unfollowed?'
    for i in {1..60}; do echo "f$i() { f$((i + 1)); f$((i + 1)); }"; done >calls.sh
    echo 'f1; eval a' >>calls.sh
    copes calls.sh 'eval,unfollowed?'
    { repeat 60 'for a in 1 2; do ' && echo 'eval a' && repeat 60 'done; '; } >loops.sh
    copes loops.sh 'eval,unfollowed?'
    echo "a='bash -c \"\$a\"'; bash -c \"\$a\"" >itself.sh
    copes itself.sh too-complex
}
