#!/usr/bin/env bash
# cluster_images.sh DIR [debian | musl | runsc]
# Builds the test cluster's images from this host's files, as archives in DIR, unless they are there
# and were built by this very script.
#
# sbx.invalid/tools:1   bash, python3, pip, node and the small tools. It also stands in for each image
#                       that the built-in policy names, since the cluster can pull nothing.
# sbx.invalid/bare:1    cat, echo and sleep: no shell, no tar, no /etc, no /tmp
# sbx.invalid/pause:1   what holds a pod's namespaces
#
# With a second argument it builds only that image, under the built-in policy's names, as
# DIR/other/NAME.tar. Two are other_image.sh's. runsc is the tools with BusyBox's ls and stat, since
# Debian's runsc refuses a flag that GNU's give to statx(2). musl is only for Python.
set -euo pipefail

dir=${1:?usage: $0 DIR}
top=$(cd "$(dirname "$0")/../.." && pwd)
mapfile -t stock_names < <(awk '$1 == "image:" { print $2 }' "$top/share/policy.yaml" | sort -u)
stamp="$(cksum <"$0") ${stock_names[*]}"
other=${2:-}
stamp_file=$dir/stamp
[[ -z $other ]] ||
    stamp+=" $(cksum <"$top/tests/testbed/other_image.sh")" stamp_file=$dir/other/$other.stamp
[[ $(cat "$stamp_file" 2>/dev/null) != "$stamp" ]] || exit 0
mkdir -p "$dir/other"
work=$(mktemp -d "$dir/work.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root
umask 022

new_root() {
    rm -rf "$root"
    mkdir -p "$root"/usr/{bin,lib,lib64}
    ln -s usr/{bin,lib,lib64} "$root"
}

# add_libraries_of FILE...
add_libraries_of() {
    local library
    { ldd "$@" 2>/dev/null || true; } | grep -o '/[^ ]* (' | tr -d ' (' | sort -u |
        while read -r library; do install -D "$library" "$root$library"; done
}

# add_programs NAME...
add_programs() {
    local name paths=()
    for name in "$@"; do paths+=("$(PATH=/usr/bin:/bin:/usr/local/bin type -P "$name")"); done
    cp --dereference "${paths[@]}" "$root/usr/bin"
    add_libraries_of "${paths[@]}"
}

# add_files PATH...: those that this host has.
add_files() {
    tar --create --directory / --dereference --ignore-failed-read --warning=no-failed-read \
        --exclude={'config-3.*',test,sitecustomize.py,right,posix} "${@#/}" |
        tar --extract --directory "$root"
}

# pack FILE COMMAND_AS_JSON NAME...: in the format of `docker save`.
pack() {
    tar --create --directory "$root" --owner 0 --group 0 --numeric-owner --file "$work/layer.tar" .
    jq -n --argjson command "$2" --arg architecture "$(dpkg --print-architecture)" \
        --arg layer "sha256:$(sha256sum <"$work/layer.tar" | cut -c1-64)" \
        '{$architecture, os: "linux", rootfs: {type: "layers", diff_ids: [$layer]},
          config: {Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Cmd: $command}}' >"$work/config.json"
    jq -n '[{Config: "config.json", Layers: ["layer.tar"], RepoTags: $ARGS.positional}]' \
        --args "${@:3}" >"$work/manifest.json"
    tar --create --directory "$work" --file "$dir/$1" manifest.json config.json layer.tar
}

add_tools() {
    local stdlib coreutils
    stdlib=$(/usr/bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
    mapfile -t coreutils < <(dpkg --listfiles coreutils | sed -En 's,^(/usr)?/bin/,,p')
    new_root
    add_programs "${coreutils[@]}" bash sh awk grep sed find xargs cmp make setsid python3 node
    add_libraries_of "$stdlib"/lib-dynload/*.so
    add_files "$stdlib" /usr/lib/locale/C.utf8 /usr/share/{zoneinfo,nodejs} \
        /usr/lib/python3/dist-packages/pip /etc/ssl/certs/ca-certificates.crt
    mkdir -p "$root"/{usr/lib/ssl,home,root}
    mkdir -m 1777 "$root/tmp"
    ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
    printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/sh >"$root/etc/passwd"
    printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
}

build_tools() {
    add_tools
    pack tools.tar '["bash"]' sbx.invalid/tools:1 "${stock_names[@]}"
}

build_bare() {
    new_root
    add_programs cat echo sleep
    pack bare.tar '["echo"]' sbx.invalid/bare:1
}

# As a first process it gets only the signals that it handles.
build_pause() {
    new_root
    gcc -Os -static -s -x c -o "$root/pause" - <<'C'
#include <signal.h>
#include <unistd.h>
int main(void) { signal(SIGCHLD, SIG_IGN); signal(SIGTERM, _exit); for (;;) pause(); }
C
    pack pause.tar '["/pause"]' sbx.invalid/pause:1
}

build_other() {
    new_root
    if [[ $other == runsc ]]; then
        add_tools
        cp "$(type -P busybox)" "$root/usr/bin" # it is static
        ln -sf busybox "$root/usr/bin/ls"
        ln -sf busybox "$root/usr/bin/stat"
    else
        "$top/tests/testbed/other_image.sh" "$other" "$root"
    fi
    mkdir -p "$root"/{etc,home,tmp}
    touch "$root"/etc/{passwd,group}
    [[ $other != musl ]] || mapfile -t stock_names < <(printf '%s\n' "${stock_names[@]}" | grep python)
    pack "other/$other.tar" '["sh"]' "${stock_names[@]}"
}

if [[ -n $other ]]; then
    build_other
else
    build_tools
    build_bare
    build_pause
fi
echo "$stamp" >"$stamp_file"
