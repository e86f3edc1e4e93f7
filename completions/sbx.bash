# bash completion for the sbx tools. The options are read from --help, so they cannot go stale.

_sbx() {
    local tool=${1/#\~\//$HOME/} word=$2 previous=$3 line value=FILE options=() words=()
    local pattern='^  ((-.), |    )(--[a-z0-9-]+)( ([^ ]+))?  '
    COMPREPLY=()
    [[ $tool != *-exec || $previous != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        options+=("${BASH_REMATCH[3]}")
        case $previous in
        "${BASH_REMATCH[2]}" | "${BASH_REMATCH[3]}") value=${BASH_REMATCH[5]:-FILE} ;;
        esac
    done < <("$tool" --help 2>/dev/null)

    case $value in
    FILE | PATH | KEY) [[ $word != -* ]] || words=("${options[@]}") ;;
    DIR) compopt +o default -o dirnames ;;
    *)
        compopt +o default
        [[ $value != *'|'* ]] || IFS='|' read -ra words <<<"$value"
        ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "${words[*]}" -- "$word")
}

complete -o default -F _sbx \
    sbx-lint sbx-contract sbx-approve sbx-audit sbx-run sbx-pod sbx-reap sbx-mcp sbx-exec sbx-attach
