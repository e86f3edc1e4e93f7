#!/usr/bin/env bash
# install.sh install|uninstall PROGRAM...
# install.sh way-to-helpers
# What `make install` puts where. packaging.mk sets the directories' variables.
# shellcheck disable=SC2154
set -euo pipefail

# each_file ACTION PROGRAM...: calls ACTION with the kind, the source and the place of each file.
each_file() {
    local action=$1 file name
    for file in "${@:2}"; do
        name=${file##*/}
        if [[ $file == */libexec/$name ]]; then
            "$action" program "$file" "$libexecdir/sbx/$name"
        else
            "$action" program "$file" "$bindir/$name"
            # Both shells look for a file that is named after the command.
            "$action" data completions/sbx.bash "$bashcompdir/$name"
            "$action" data completions/sbx.fish "$fishcompdir/$name.fish"
        fi
    done
    "$action" data completions/_sbx "$zshcompdir/_sbx"
    "$action" data README.md "$docdir/README.md"
    for file in man/*.[1-8]; do
        "$action" data "$file" "$mandir/man${file##*.}/${file#man/}"
    done
    while IFS= read -r -d '' file; do
        case $file in
        share/reap/*.service | share/reap/*.timer)
            "$action" recipe "$file" "$userunitdir/${file##*/}"
            ;;&
        share/reap/*.service | share/reap/crontab | share/host/*.service | share/host/*.apparmor)
            "$action" recipe "$file" "$datadir/sbx/${file#share/}"
            ;;
        *) "$action" data "$file" "$datadir/sbx/${file#share/}" ;;
        esac
    done < <(find share \( -path share/packaging -o -path share/inside -o -name __pycache__ \
        -o -name node_modules \) -prune -o -type f -print0)
}

# relocate TEXT FROM TO: each path in the text that begins with FROM now begins with TO. The shell,
# systemd and AppArmor all take one in double quotes.
relocate() {
    local rest=$1 quote=
    [[ $3 != *[^[:alnum:]/._+-]* ]] || quote='"'
    while [[ $rest =~ "$2"[^[:space:]]* ]]; do
        printf %s "${rest%%"$2"*}$quote$3${BASH_REMATCH[0]#"$2"}$quote"
        rest=${rest#*"${BASH_REMATCH[0]}"}
    done
    printf '%s\n' "$rest"
}

put() {
    local mode=644 text
    [[ $1 != program && ! -x $2 ]] || mode=755
    if [[ $1 == recipe ]]; then
        text=$(relocate "$(<"$2")" /usr/local/bin/ "$bindir/")
        text=$(relocate "$text" /usr/local/share/sbx/ "$datadir/sbx/")
        install -D -m $mode /dev/null "$DESTDIR$3"
        printf '%s\n' "$text" >"$DESTDIR$3"
    else
        install -D -m $mode "$2" "$DESTDIR$3"
    fi
}

remove() { rm -f "$DESTDIR$3"; }

# Directories that others share stay, and so does whatever a user added to ours.
remove_own_directories() {
    local directory
    for directory in "$libexecdir/sbx" "$datadir/sbx" "$docdir"; do
        [[ ! -d $DESTDIR$directory || $directory != */sbx ]] ||
            find "$DESTDIR$directory" -type d -empty -delete
    done
}

require_absolute() {
    local name
    for name; do
        [[ ${!name} == /* ]] && continue
        echo "$name is ${!name}, but it and PREFIX must begin with /" >&2
        exit 2
    done
}

# In C. A tool knows itself by its real path, so links are followed here too.
way_to_helpers() {
    realpath --canonicalize-missing --relative-to="$DESTDIR$bindir" "$DESTDIR$libexecdir/sbx" |
        sed -e 's/[\\"?]/\\&/g' -e 's/.*/#define INSTALLED_HELPERS "&"/'
}

[[ $1 == way-to-helpers ]] || require_absolute bindir libexecdir datadir mandir docdir \
    bashcompdir zshcompdir fishcompdir userunitdir
case $1 in
install)
    each_file put "${@:2}"
    echo "The tools are in $DESTDIR$bindir. sbx-run --check says what this host can enforce."
    ;;
uninstall)
    each_file remove "${@:2}"
    remove_own_directories
    ;;
way-to-helpers) way_to_helpers ;;
esac
