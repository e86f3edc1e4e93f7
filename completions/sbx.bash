# bash completion for the sbx tools. The options are read from --help, so they cannot go stale.

_sbx() {
    local tool=$1 word=$2 previous=$3 help words
    help=$("$tool" --help 2>/dev/null)
    COMPREPLY=()
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    if [[ $previous == --* && $help =~ \ "$previous"\ ([a-z]+\|[a-z|]+) ]]; then
        words=${BASH_REMATCH[1]//|/ }
    elif [[ $word == -* ]]; then
        words=$(sed -En 's/^  (-., |    )(--[a-z-]+).*/\2/p' <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}

complete -o default -F _sbx sbx-lint sbx-contract sbx-approve sbx-audit sbx-run sbx-pod sbx-reap
