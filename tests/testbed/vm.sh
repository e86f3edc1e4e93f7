#!/usr/bin/env bash
# A virtual machine with cgroup v2 alone, whatever the host has. It is emulated, so it needs no
# privilege, and it has no disk and no network device. It holds bash, busybox, a small Python, the
# built tools and, if the host has it, systemd, which becomes process 1 when that gets SIGUSR1.
#
# vm.sh start DIR [LIBRARY]     boots it, with the bash functions of LIBRARY defined.
#                               Exits with 77, and says why, where no machine can be had.
# vm.sh run DIR WORD... <TEXT   runs a command in it as root, and passes on its output and status
# vm.sh stop DIR
#
# SBX_BUILD         the build directory; default: build
# SBX_TEST_KERNEL   the kernel to boot; default: the distribution's, kept in $SBX_BUILD/testbed
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
build=${SBX_BUILD:-$here/../../build}
readonly LIFETIME_SECONDS=900 ANSWER_SECONDS=90

unavailable() {
    echo "$1" >&2
    exit 77
}

# Debian's metapackage, or else Ubuntu's.
kernel_package() {
    { apt-cache depends linux-image-cloud-amd64 linux-image-virtual 2>/dev/null || true; } |
        awk '$1 == "Depends:" && $2 ~ /^linux-image-[0-9]/ && !seen++ { print $2 }'
}

fetch_kernel() {
    local package download=$dir/download
    package=$(kernel_package)
    [[ -n $package ]] || unavailable "apt knows no kernel; run apt-get update, or set SBX_TEST_KERNEL"
    mkdir -p "$download" "$(dirname "$1")"
    (cd "$download" && apt-get download "$package") >"$download/log" 2>&1 ||
        unavailable "cannot download $package: $(tail -n 1 "$download/log")"
    dpkg -x "$download"/*.deb "$download/files"
    cp "$download"/files/boot/vmlinuz-* "$1.$$"
    mv "$1.$$" "$1"
    rm -r "$download"
}

# Each goes where it is on the host.
add_files() {
    local file
    for file; do
        [[ ! -e $root$file ]] || continue
        mkdir -p "$root${file%/*}"
        cp "$file" "$root$file"
    done
}

add_libraries() {
    local libraries
    mapfile -t libraries < <(ldd "$1" 2>/dev/null | grep -o '/[^ ]*')
    add_files "${libraries[@]}"
}

add_program() {
    cp --remove-destination "$1" "$root/usr/bin"
    add_libraries "$1"
}

# The host's systemd and system bus, with the units of a user's manager as they are shipped. What
# logind and PAM would do is left to start_systemd and in_session, in cgroups.bash.
add_systemd() {
    local from=/usr/lib/systemd name
    for name in "$from"/systemd{,-executor}; do
        [[ ! -e $name ]] || { add_files "$name" && add_libraries "$name"; }
    done
    for name in systemctl systemd-run dbus-daemon; do
        add_program "$(command -v "$name")"
    done
    add_files "$from"/system/{user@.service,user.slice,dbus.socket,dbus.service} \
        "$from"/user/{{default,basic,sockets,timers,paths,shutdown}.target,app.slice} \
        /usr/share/dbus-1/{system.conf,system.d/org.freedesktop.systemd1.conf} /etc/os-release
}

# With only as much of its library as it needs to start.
add_python() {
    local library
    library=/usr/lib/$(basename "$(realpath /usr/bin/python3)")
    add_program /usr/bin/python3
    mkdir -p "$root$library/lib-dynload"
    cp -r "$library"/{*.py,encodings,importlib,collections,re} "$root$library"
}

make_initramfs() {
    local root=$dir/root name
    mkdir -p "$root"/{usr/{bin,lib,lib64,libexec},dev,etc,proc,sys,tmp}
    ln -s usr/bin usr/lib usr/lib64 "$root"
    add_program "$(command -v busybox)"
    for name in $(busybox --list); do
        [[ -e $root/usr/bin/$name ]] || ln -s busybox "$root/usr/bin/$name"
    done
    for name in bash pgrep setpriv unshare; do
        add_program "$(command -v "$name")"
    done
    for name in "$build"/bin/*; do
        add_program "$name"
    done
    cp "$build"/libexec/sbx-{launcher,agent-amd64} "$root/usr/libexec"
    add_python
    [[ ! -x /usr/lib/systemd/systemd ]] || ! command -v dbus-daemon >/dev/null || add_systemd
    cp "$here/vm_init.bash" "$root/init"
    cp "${1:-/dev/null}" "$root/library.bash"
    chmod -R a+rX "$root"
    chmod +x "$root/init"
    (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$dir/initramfs"
    rm -r "$root"
}

start() {
    local kernel=${SBX_TEST_KERNEL:-$build/testbed/vmlinuz} tool
    [[ $(uname -m) == x86_64 ]] || unavailable "the virtual machine needs tools built for x86-64"
    for tool in qemu-system-x86_64 busybox cpio; do
        command -v "$tool" >/dev/null || unavailable "$tool is not installed"
    done
    mkdir -p "$dir"
    [[ -n ${SBX_TEST_KERNEL:-} || -f $kernel ]] || fetch_kernel "$kernel"
    make_initramfs "$@"
    mkfifo "$dir/line.in" "$dir/line.out"
    # One CPU, because the kernel patches its scheduler when a CPU quota comes or goes, and with two
    # QEMU 7.2 can keep the half-patched code and hang. Two in one thread stall each other's timers.
    timeout $LIFETIME_SECONDS qemu-system-x86_64 -accel tcg -smp 1 -m 512 \
        -nodefaults -nic none -display none -no-reboot \
        -serial "file:$dir/console" -serial "pipe:$dir/line" \
        -kernel "$kernel" -initrd "$dir/initramfs" \
        -append 'console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests' \
        </dev/null >"$dir/qemu.log" 2>&1 3>&- &
    echo $! >"$dir/pid"
    receive ready
}

is_running() {
    [[ -f $dir/pid ]] && kill -0 "$(<"$dir/pid")" 2>/dev/null
}

# An answer is four fields, each ended by NUL. A late answer to an earlier request is dropped.
receive() {
    local deadline=$((SECONDS + ANSWER_SECONDS)) answer=()
    exec 4<>"$dir/line.out"
    while is_running && ((SECONDS < deadline)); do
        read -r -t 0 -u 4 || { sleep 0.02 && continue; }
        for field in 0 1 2 3; do
            IFS= read -r -d '' -t $ANSWER_SECONDS -u 4 "answer[$field]" || break 2
        done
        [[ ${answer[0]} == "$1" ]] || continue
        printf %s "${answer[2]}"
        printf %s "${answer[3]}" >&2
        return "${answer[1]}"
    done
    echo "the virtual machine does not answer" >&2
    tail -n 20 "$dir/qemu.log" "$dir/console" >&2
    stop
    return 125
}

run() {
    local input
    IFS= read -r -d '' input || true
    printf '%s\0' $$ "${*@Q}" "$input" 1<>"$dir/line.in"
    receive $$
}

stop() {
    ! is_running || kill "$(<"$dir/pid")"
    rm -f "$dir/pid"
}

if [[ $# -lt 2 || ! $1 =~ ^(start|run|stop)$ ]]; then
    echo "usage: vm.sh start DIR [LIBRARY] | run DIR WORD... | stop DIR" >&2
    exit 2
fi
dir=$2
"$1" "${@:3}"
