# shellcheck shell=bash disable=SC2016,SC2034,SC2064,SC2154
# Runs the shell steps of a live session. See lib/helper/steps/driver.h. Outside the tests for
# bash, this is POSIX.
#
# A shell cannot go on after `exit`, `set -e` or `set -u` has stopped it. So its EXIT trap ends the
# step, and hands the variables, the functions and the next step to a new shell in the same process.

# The options of the shell's own command hold for each step, and a step's own end with it.
_sbx_options=${_sbx_options-$-}
set +euvx
_sbx_source=$_SBX_DRIVER
_sbx_newline='
'
_sbx_shell=${BASH:-$0}
unset _SBX_DRIVER

# Copies of stdin, stdout and stderr, and the server's socket, where scripts do not look for theirs.
if [ -n "${BASH_VERSION-}" ]; then
    _sbx_in=26 _sbx_out=27 _sbx_err=28 _sbx_socket=29
    [ -n "${_sbx_request-}" ] || eval 'exec 26<&0 27>&1 28>&2 29<&9 9<&-'
else
    _sbx_in=6 _sbx_out=7 _sbx_err=8 _sbx_socket=9
    [ -n "${_sbx_request-}" ] || exec 6<&0 7>&1 8>&2
fi

_sbx_is_name() {
    case $1 in '' | [0-9]* | *[!A-Za-z0-9_]*) return 1 ;; esac
}

_sbx_set() {
    ! _sbx_is_name "${1%%=*}" || command export "${1?}"
}

_sbx_unset() {
    _sbx_is_name "${1%%=*}" && eval "[ \"\${${1%%=*}-}\" = \"\${1#*=}\" ]" &&
        command unset "${1%%=*}"
}

_sbx_receive() {
    while [ -z "${_sbx_request-}" ]; do
        _sbx_was_signalled=
        IFS='' command read -r _sbx_request <&"$_sbx_socket" || [ -n "$_sbx_was_signalled" ] ||
            command kill -KILL $$
    done
}

_sbx_stop='{ _sbx_status=$? _sbx_was_running=${_sbx_is_running-} _sbx_is_running=; '
_sbx_stop=$_sbx_stop'command set +aeuvx; } 2>/dev/null'
_sbx_restart='_sbx_end; _sbx_receive; _sbx_replace_shell'
_sbx_on_exit="$_sbx_stop; [ -z \"\$_sbx_was_running\" ] || { $_sbx_restart; }"
# It cannot use `exit`, since it may come just as the EXIT trap begins.
_sbx_on_interrupt='_sbx_was_signalled=1; case ${_sbx_is_running-} in 1) '
_sbx_on_interrupt="$_sbx_on_interrupt$_sbx_stop; _sbx_status=130; $_sbx_restart; esac"

_sbx_begin() {
    _sbx_request='' _sbx_exit_trap=''
    BASH_ARGV0=${_sbx_entrypoint:-$_sbx_name}
    [ -z "$_sbx_entrypoint" ] || _sbx_code='. "/workspace/$_sbx_entrypoint"'
    for _sbx_word in e u v x; do
        case $_sbx_options in *$_sbx_word*) _sbx_code="set -$_sbx_word; $_sbx_code" ;; esac
    done
    _sbx_is_running=1
    command printf '\7\0\0\0\0\0\0\0' >&"$_sbx_socket"
}

_sbx_return() { return "$1"; }

_sbx_end() {
    if [ -n "$_sbx_exit_trap" ]; then
        (
            _sbx_return "$_sbx_status"
            eval "$_sbx_exit_trap"
            exit "$_sbx_status"
        )
        _sbx_status=$?
    fi
    eval "exec <&$_sbx_in >&$_sbx_out 2>&$_sbx_err"
    [ -z "${BASH_VERSION-}" ] || { set +o pipefail && command trap - ERR DEBUG RETURN; }
    _sbx_set_traps
    command printf '\11\0\0\0\3\0\0\0%03d' "$_sbx_status" >&"$_sbx_socket"
}

# Without one of its own, a fatal signal would reach the EXIT trap with the last command's status.
_sbx_set_traps() {
    for _sbx_word in 1 10 12 13 14 15; do
        command trap "command exit $((128 + _sbx_word))" "$_sbx_word"
    done
    command trap "$_sbx_on_interrupt" INT
    command trap "$_sbx_on_exit" EXIT
}

# Stands for `trap`. A step's own EXIT trap runs when the step ends.
_sbx_trap() {
    [ "${1-}" != -- ] || shift
    command trap "$@" || return
    _sbx_pid=${BASHPID-}
    [ -n "$_sbx_pid" ] || command read -r _sbx_pid _sbx_word </proc/self/stat
    case $_sbx_pid:${1-} in $$:-[lp]) return ;; $$:*) ;; *) return 0 ;; esac
    _sbx_action=${1-}
    if [ $# -gt 1 ]; then shift; else _sbx_action=-; fi
    for _sbx_word; do
        case $_sbx_word in 0 | [Ee][Xx][Ii][Tt])
            _sbx_exit_trap=${_sbx_action#-}
            command trap "$_sbx_on_exit" EXIT
            ;;
        esac
    done
}

if [ -n "${BASH_VERSION-}" ] && ! shopt -qo posix; then
    eval 'trap() { { local -; set +x; } 2>/dev/null; _sbx_trap "$@"; }'
else
    alias trap=_sbx_trap
fi

if [ -n "${BASH_VERSION-}" ]; then
    _sbx_print_state() {
        builtin declare -p IFS
        builtin unset IFS
        builtin printf 'cd -- %q 2>/dev/null\n' "$PWD"
        for _sbx_word in $(builtin compgen -v); do
            case $_sbx_word in
            BASH_ENV | BASH_XTRACEFD) ;;
            BASH | BASH_* | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK | EPOCHREALTIME | \
                EPOCHSECONDS | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO | PIPESTATUS | \
                PPID | RANDOM | SHELLOPTS | SRANDOM | UID | _ | _sbx_word) continue ;;
            esac
            builtin declare -p "$_sbx_word"
        done
        builtin shopt -p extglob # which the functions may need to be parsed
        builtin declare -f
        builtin shopt -p
        builtin set +o
        builtin alias -p
    }

    # The state is read with no variable of the environment, in case those have grown too large.
    eval '_sbx_replace_shell() {
        exec -c "$_sbx_shell" -c "{ . /dev/fd/25; } 2>/dev/null; exec 25<&-; $_sbx_resume" \
            25< <(_sbx_print_state 2>/dev/null)
    }'
else
    # POSIX has no way to list functions.
    _sbx_replace_shell() {
        exec "$_sbx_shell" -c "eval \"\$(cat <&5)\" 2>/dev/null; exec 5<&-; $_sbx_resume" 5<<END
$(set)
END
    }
fi

_sbx_resume='_SBX_DRIVER=$_sbx_source; eval "$_SBX_DRIVER"; eval "$_sbx_loop"'
# On one line and in no function, so that a step's lines count from 1 and `declare` is global.
_sbx_loop='while :; do _sbx_receive; _sbx_code= _sbx_entrypoint=; set --; eval "$_sbx_request"; '
_sbx_loop=$_sbx_loop'_sbx_begin; for _sbx_word in 1; do eval "$_sbx_code"; done; '
_sbx_loop="$_sbx_loop$_sbx_stop; _sbx_end; done"
_sbx_set_traps
