# What tests/cgroup_v2.bats calls inside the virtual machine. Cgroups are named from the root.

readonly CGROUPS=/sys/fs/cgroup

put() {
    cat >"$1"
}

# set_in CGROUP FILE VALUE
set_in() {
    echo "$3" >"$CGROUPS/$1/$2"
}

# make_cgroup NAME OWNER [CONTROLLER]...: beneath the root, and delegated as systemd would.
make_cgroup() {
    local controller
    for controller in "${@:3}"; do
        set_in . cgroup.subtree_control "+$controller"
    done
    mkdir "$CGROUPS/$1"
    chown "$2" "$CGROUPS/$1"/{.,cgroup.procs,cgroup.subtree_control,cgroup.threads}
}

# Keeps a process of someone else's in the cgroup.
occupy() {
    sleep 300 &>/dev/null &
    set_in "$1" cgroup.procs $!
}

# start_in CGROUP USER COMMAND...: replaces the calling shell.
start_in() {
    set_in "$1" cgroup.procs 0 || exit
    export SBX_STATE_DIR=/tmp/state-$2
    exec setpriv --reuid "$2" --regid "$2" --clear-groups "${@:3}"
}

# As a container does: the cgroup becomes the root of all that the command sees.
start_in_container() {
    start_in "$1" "$2" unshare --cgroup --mount sh -c \
        'umount "$0" && mount -t cgroup2 cgroup "$0" && exec "$@"' $CGROUPS "${@:3}"
}

# drive_agent CGROUP <SCRIPT: /tmp/driver.py plays sbx-pod to an agent in a container of that cgroup.
drive_agent() {
    local agent=/usr/libexec/sbx-agent-amd64
    mkdir -p /workspace /home/sandbox /dev/shm
    start_in_container "$1" 0 unshare --pid --fork --mount-proc bash -c 'for place in $1; do
            mount -t tmpfs -o size=16m disk "$place"
        done
        mount -o remount,bind,ro / && exec setpriv --reuid 1234 --regid 1234 --clear-groups "$0" serve' \
        $agent '/workspace /home/sandbox /tmp /dev/shm' </dev/null &
    await count_is 1 "$agent serve"
    python3 /tmp/driver.py nsenter -t "$(processes "$agent serve")" -m -p -S 1234 -G 1234 $agent relay
    wait $!
}

# One line for each cgroup but the root: its name, and the controllers that it hands out.
describe_cgroups() {
    local name
    cd $CGROUPS || return
    for name in $(find . -mindepth 1 -type d | sort); do
        echo "${name#./}:$(<"$name/cgroup.subtree_control")"
    done
}

# The ids of the processes whose command line is exactly that.
processes() {
    pgrep -xf "$1"
}

count_is() {
    [[ $(processes "$2" | wc -l) == "$1" ]]
}

await() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.05
    done
}

# launch NAME COMMAND...: in the background, until `finish NAME [SIGNAL]`.
launch() {
    cat >"/tmp/$1.in"
    "${@:2}" <"/tmp/$1.in" >"/tmp/$1.out" 2>&1 &
    echo $! >"/tmp/$1.pid"
}

finish() {
    local pid
    pid=$(<"/tmp/$1.pid")
    kill -s "$2" "$pid" && await test ! -e "/proc/$pid" && cat "/tmp/$1.out"
}

# For good: the cgroups are systemd's from here on.
start_systemd() {
    local units=/etc/systemd/system
    [[ ! -e /run/systemd/system ]] || return 0
    mkdir -p /run $units/user@.service.d
    printf '%s:x:%d:%d::/:/bin/sh\n' root 0 0 messagebus 100 100 plain 1000 1000 >/etc/passwd
    printf '%s:x:%d:\n' root 0 messagebus 100 plain 1000 >/etc/group
    printf '%032d\n' 1 >/etc/machine-id
    printf '[Unit]\n' | tee $units/{sysinit,basic}.target >/dev/null
    printf '[Unit]\nWants=dbus.service user@1000.service\n' >$units/default.target
    printf '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=%s\n' \
        '/bin/sh -c "mkdir -p /run/user/%i && chown %i /run/user/%i"' >$units/user-runtime-dir@.service
    printf '[Service]\nPAMName=\nEnvironment=XDG_RUNTIME_DIR=/run/user/%%i\n' \
        >$units/user@.service.d/no-pam.conf
    kill -USR1 1
    await test -S /run/systemd/private && systemctl start default.target
}

# in_session NAME USER COMMAND...: in a scope that is root's, as logind makes them, and beside a
# shell. $PROPERTY is one more of the scope's.
in_session() {
    export SBX_STATE_DIR=/tmp/state-$2
    exec systemd-run --quiet --collect --scope --slice user-1000.slice --unit "session-$1-$BASHPID" \
        ${PROPERTY:+--property "$PROPERTY"} \
        setpriv --reuid "$2" --regid "$2" --clear-groups sh -c '"$@"; exit' sh "${@:3}"
}

# in_terminal COMMAND...: in a scope of the user's own manager, as a desktop makes them.
in_terminal() {
    in_session terminal 1000 env XDG_RUNTIME_DIR=/run/user/1000 \
        systemd-run --user --quiet --scope sh -c '"$@"; exit' sh "$@"
}

no_scope_is_left() {
    [[ -z $(find $CGROUPS -name 'sbx-*') ]] && ! pgrep '^sbx-' >/dev/null
}

reset() {
    local name
    [[ ! -e /run/systemd/system ]] || {
        rm -rf /tmp/*
        return
    }
    cd $CGROUPS || return
    for name in $(find . -mindepth 1 -type d | sort -r); do
        echo 1 >"$name/cgroup.kill"
        await rmdir "$name" 2>/dev/null || return
    done
    set_in . cgroup.subtree_control '-memory -pids -cpu'
    echo 1000 >/proc/sys/user/max_user_namespaces
    [[ ! -e /proc/sys/kernel/unprivileged_userns_clone ]] ||
        echo 1 >/proc/sys/kernel/unprivileged_userns_clone
    rm -rf /tmp/*
}

audit_logs() {
    cat /tmp/state-*/audit.jsonl 2>/dev/null || true
}
