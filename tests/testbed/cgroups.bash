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

reset() {
    local name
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
