# For tests that try the commands which the manual shows. Load it after helpers.

# Each is run by the user, and so has --help, a man page and completions.
tools() {
    basename -s .c "$SBX_TOP"/cmd/*.c | grep -vx -e sbx-agent -e sbx-egress -e sbx-inspect -e sbx-launcher
}

# options_of TOOL: long and short. A line that the completions could not read is left whole.
options_of() {
    "$1" --help | sed -En '/^Options:$/,/^$/{/^ /p}' |
        sed -E 's/^  ((-.), |    )(--[a-z0-9-]+)( [^ ]+)?  +[^ ].*/\3\n\2/' | grep . | sort
}

# fenced KIND FILE: the lines of a Markdown file's blocks of that kind.
fenced() {
    sed -n '/^```'"$1"'$/,/^```$/{/^```/!p}' "$2"
}

# expect_transcript FILE: the commands in its console blocks print the lines between them.
expect_transcript() {
    local shown
    shown=$(fenced console "$1")
    [[ $shown == '$ '* ]]
    stays_here "$(grep '^\$ ' <<<"$shown")" || return
    diff <(grep -v '^\$ ' <<<"$shown") <(bash -c "$(sed -n 's/^\$ //p' <<<"$shown")" 2>&1)
}

# literal_block PAGE SECTION [N]: the first or Nth from that section of a man page on, as rendered.
literal_block() {
    awk -v section=".Sh $2" -v n="${3:-1}" '$0 == section { found = 1 }
        found && /^\.Bd -literal/ { count++; next }
        count == n { if (/^\.Ed/) exit; print }' "$SBX_TOP/man/$1" | sed 's/\\e/\\/g'
}

opening_example() { literal_block "$1" DESCRIPTION; }

# stays_here COMMANDS: an example is run as it stands, perhaps by root, so it may name no path of
# the host. What is quoted, or follows --, is for a sandbox.
stays_here() {
    ! sed -Ez "s/'[^']*'|\"[^\"]*\"//g; s,/dev/null,,g; s/ -- [^|\n]*//g" <<<"$1" |
        grep -E '(^|[ =<>])(/[a-z]|~[a-z]|\.\./\.\.)' >&2
}

# run_example < TRANSCRIPT: commands start with "$ ", and go on in indented lines. The last must
# succeed, and if the transcript shows any output, all of them together must print just that.
run_example() {
    local transcript commands shown printed
    transcript=$(cat)
    [[ $transcript == '$ '* ]] || return
    shown=$(sed '/^\$ /d; /^ /d' <<<"$transcript")
    commands=$(sed -n 's/^\$ //p; t; /^ /p' <<<"$transcript")
    stays_here "$commands" || return
    printed=$(bash -c "$commands" 2>&1 </dev/null) || { echo "$printed" && return 1; }
    [[ -z $shown ]] || diff <(echo "$shown") <(echo "$printed")
}

# The files and capabilities that examples take for granted.
furnish() {
    mkdir src
    echo 'print(1)' >src/main.py
    printf 'region,total\nnorth,1\n' >sales.csv
    printf '{"code": "print(%s)"}\n' 1 2 >requests.jsonl
    printf 'test:\n\ttrue\n' >Makefile
    openssl genpkey -algorithm ed25519 -out ci.pem
    sbx-contract src/main.py | tee old.json | sbx-run >/dev/null
    export SBX_POLICY=$HOME/policy.yaml
    echo 'capabilities: {api: &api {hosts: [api.example], methods: [GET]},
        "http.read:weather": *api}' >"$SBX_POLICY"
}

# Nothing runs but the tools, and they only read their options.
check_options_in() {
    PATH=/nonexistent "$BASH" -eo pipefail -c '
        command_not_found_handle() {
            [[ $1 != sbx* ]] || "$SBX_BUILD/bin/$1" --version "${@:2}" >/dev/null
        }
        '"$1"
}

# try_examples < SCRIPT: each command succeeds. One that needs a cluster, a mirror, a person,
# another host or a live run, or that never ends, has only its options checked.
try_examples() {
    local needs_more='^ *(make|export) |kubectl|ssh|--(pods|install|cancel|follow)|sbx-approve|sbx-attach|--pod\b|my-agent'
    local line command='' program count=0
    while IFS= read -r line; do
        command+=${line#*'* * * * '}$'\n' # a crontab's schedule
        if [[ $line == *\\ ]] || ! bash -n <<<"$command" 2>/dev/null; then continue; fi
        echo "trying: $command"
        while read -r program; do
            [[ -e $program ]] || cp src/main.py "$program"
        done < <(grep -Eo '[a-z_]+\.py\b' <<<"$command")
        if [[ $command =~ $needs_more || $command == *sbx-pod* && $command != *--dry-run* ]]; then
            check_options_in "$command" </dev/null
        else
            stays_here "$command" || return
            bash -eo pipefail -c "$command" </dev/null >/dev/null
        fi
        command='' count=$((count + 1))
    done
    [[ -z $command ]] && ((count > 0))
}
