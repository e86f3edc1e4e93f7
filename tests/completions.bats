#!/usr/bin/env bats
# The completions, in the real shells. Each offered_by_* reads command lines, and prints a line for
# each with all that the shell offers for its last word, or else that word.
# bats file_tags=ordinary

load helpers
load manual

# at_terminal SHELL SET_UP < LINES: Meta-* inserts every completion, and the line is then printed.
at_terminal() {
    {
        echo "show() { shift \$((\$1 + 1)); echo \"\$*\" >>../offered; }; $2"
        awk '{ printf "%s\033*\001show %d \n", $0, NF - !/ $/ }'
        echo exit
    } | TERM=vt100 timeout 60 script -qc "$1" /dev/null >/dev/null
    cat ../offered
}

offered_by_bash() {
    at_terminal 'bash --norc' "source ${SBX_TOP@Q}/completions/sbx.bash"
}

offered_by_zsh() {
    at_terminal 'zsh -f' "fpath=(${SBX_TOP@Q}/completions \$fpath); autoload compinit; compinit -uD
        every() { _main_complete; compstate[insert]=all }; zle -C every complete-word every
        bindkey -e; bindkey '\\e*' every"
}

offered_by_fish() {
    fish --no-config -c 'source $argv[1]
        while read -l line
            set -l words (complete -C $line | cut -f1)
            set -q words[1]; or set words (string split " " -- $line)[-1]
            echo $words
        end' "$SBX_TOP/completions/sbx.fish"
}

# Shells differ in order, in the marks after a directory or an option, and in what stays before "=".
plain() {
    local words
    while read -ra words; do
        printf '%s\n' "${words[@]}" | sed -E 's/[=/]$//; s/^--[a-z-]+=//' | sort | paste -sd' '
    done
}

completes_in() {
    command -v "$1" || unavailable "$1 is not installed"
    mkdir files
    touch file.py
    {
        for tool in $(tools); do
            echo "$tool --|$(options_of "$tool" | grep -e ^-- | paste -sd' ')"
        done
        cat <<'TABLE'
sbx-run --keep-o|--keep-order
sbx-run --format |json text
sbx-run --format=j|json
sbx-lint --format s|sarif
sbx-run --raw f|file.py files
sbx-run --policy f|file.py files
sbx-run --state-dir f|files
sbx-run --jobs f|f
sbx-run -j f|f
sbx-contract main.py -- --form|--form
TABLE
    } >../table
    diff <(cut -d'|' -f2 ../table | plain) <(cut -d'|' -f1 ../table | "offered_by_$1" | plain)
}

@test "each shell's completions name exactly the tools" {
    for file in "$SBX_TOP"/completions/*; do
        diff <(tools | sort) <(grep -Eo '\bsbx-[a-z]+' "$file" | sort)
    done
}

@test "bash offers exactly each tool's options, and values of the right kind" {
    completes_in bash
}

@test "zsh offers exactly each tool's options, and values of the right kind" {
    completes_in zsh
}

@test "fish offers exactly each tool's options, and values of the right kind" {
    completes_in fish
}
