#!/usr/bin/env bats
# Hosts that stand in the way. Each is made inside namespaces of the test's own, so the machine's
# settings stay as they are. ../cgroup_v2.bats has those that need another kernel.

load ../helpers

MOUNT_CALLS=mount,open_tree,move_mount,mount_setattr,pivot_root
NEW_USER_CALLS=clone:0x10000000,unshare:0x10000000
COVER_PROC='mount --bind /dev/null /proc/uptime && mount --bind -o ro /proc/sys /proc/sys'
HIDE_CGROUPS='mount -t tmpfs none /sys/fs/cgroup'
APPARMOR='mount -t tmpfs none /proc/sys/kernel &&
    echo 1 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns'

# Under root, most runners here are started as an ordinary user, who needs a directory in reach.
setup() {
    [[ ${SBX_RUNNER##*/} == sbx-run ]] || not_applicable "only sbx-run depends on the host"
    common_setup
    reachable=$(mktemp -d /tmp/sbx-host.XXXXXX)
    mkdir "$reachable"/{bin,libexec}
    cp "$SBX_BUILD/bin/sbx-run" "$reachable/bin"
    cp "$SBX_BUILD/libexec/sbx-launcher" "$reachable/libexec"
    cp "$SBX_TOP/tests/testbed/deny_calls.py" "$reachable"
    sbx_run=(bin/sbx-run ${SBX_TEST_WARM:+--warm 1})
    chmod -R a+rX "$reachable"
    export SBX_STATE_DIR=$reachable/state
    unset SBX_CGROUP
    cd "$reachable" || return
    as_user=()
    if ((EUID == 0)); then
        chown 64124 "$reachable"
        as_user=(setpriv --reuid 64124 --regid 64124 --clear-groups)
    fi
    host=("${as_user[@]}")
    SBX_RUNNER=runner
}

teardown() {
    [[ -z ${crowd:-} ]] || kill -KILL "$crowd"
    common_teardown
    [[ -z ${reachable:-} ]] || rm -rf "$reachable"
}

# sbx-run, at the end of the commands that make the host.
runner() {
    PATH=/usr/sbin:/usr/bin:/sbin:/bin "${host[@]}" "${sbx_run[@]}" "$@"
}

# host_where SCRIPT: as the root of a new user namespace, which has run the script.
host_where() {
    "${as_user[@]}" unshare -Urm true || unavailable "unshare cannot make user namespaces here"
    host=("${as_user[@]}" unshare -Urm sh -c "$1"' && exec "$@"' sh)
}

# as_caller [COMMAND]...: as whoever runs the tests, root too.
as_caller() {
    chown "$EUID" "$reachable"
    host=("$@")
}

and_not_root() {
    host+=(unshare --map-user 1000 --map-group 1000)
}

# and_denying ERRNO CALLS
and_denying() {
    host+=(/usr/bin/python3 deny_calls.py "$@")
}

# The program would leave a mark if it ran bare.
try_to_run() {
    execute -- sh -c 'echo ran; touch "$0"' "$reachable/mark"
    [[ ! -e $reachable/mark ]]
}

it_runs() {
    try_to_run
    expect '.reason == "exited" and .stdout == "ran\n"'
}

# it_refuses CAUSE CURE: both are regular expressions.
it_refuses() {
    try_to_run
    expect_status 4
    expect --arg pattern "^cannot ($1).*; to fix it, .*$2" '.status == "error" and
        .reason == "isolation" and .stdout == "" and .started_at == null and
        .cleanup == "complete" and (.message | test($pattern))'
    expect_stderr "to fix it"

    capture runner --check
    expect_status 4
    expect --arg cause "^cannot ($1)" --arg cure "$2" '.ok == false and
        (.checks[0] | .status == "failed" and (.detail | test($cause)) and (.cure | test($cure)))'
}

# The limits hold with no cgroup, and both the result and --check say how.
it_supervises() {
    local hog='import time; a = b"x" * (96 << 20); time.sleep(0.5)'
    execute --memory 48Mi -c "$hog; time.sleep(20)" # however late the sample comes
    expect '.reason == "memory"'
    execute --memory 256Mi -c "$hog"
    expect '.status == "succeeded" and
        (.enforcement | [.memory, .pids, .cpu] == ["supervisor", "rlimit", "supervisor"])'

    capture runner --check
    expect_status 0
    expect --arg why "$1" '.checks | map(select(.name | IN("memory", "pids", "cpu"))) |
        length == 3 and all(.status == "weak" and (.detail | test($why)) and
            (.cure | contains("CGROUPS in sbx-host")))'
}

@test "the root of a user namespace runs programs, which are not root" {
    host_where true
    it_runs
    execute -- sh -c 'id -u; grep CapEff /proc/self/status'
    expect '.stdout == "1000\nCapEff:\t0000000000000000\n"'
    capture runner --check
    expect_status 0
}

@test "the host's root, with no other user to become, runs nothing" {
    needs_root "to be the host's root"
    as_caller unshare -Ur
    it_refuses "map the sandbox's user" "ordinary user"
    and_not_root
    it_refuses "map the sandbox's user" "ordinary user"
}

@test "user namespaces are forbidden" {
    host_where 'echo 0 >/proc/sys/user/max_user_namespaces'
    it_refuses "create namespaces" user.max_user_namespaces
    host_where 'echo 100 >/proc/sys/user/max_user_namespaces'
    it_runs
}

@test "any other kind of namespace is forbidden" {
    for kind in mnt pid net ipc uts cgroup; do
        host_where "echo 0 >/proc/sys/user/max_${kind}_namespaces"
        it_refuses "" "user.max_${kind}_namespaces"
    done
}

@test "a container's seccomp profile forbids user namespaces" {
    and_denying EPERM $NEW_USER_CALLS
    it_refuses "create namespaces" "seccomp=unconfined.*CONTAINERS in sbx-host"
}

@test "parts of /proc are covered, as in Docker" {
    host_where "$COVER_PROC"
    it_refuses "mount /proc" "systempaths=unconfined.*CONTAINERS in sbx-host"
    and_not_root
    it_refuses "mount /proc" systempaths=unconfined
}

@test "user namespaces work, but mounts in them are denied" {
    and_denying EPERM $MOUNT_CALLS
    it_refuses expose "allow user namespaces and mounts in them"
    host=("${as_user[@]}")
    and_denying EACCES mount
    it_refuses "mount the workspace" apparmor=unconfined
    host=("${as_user[@]}")
    and_denying EPERM swapon
    it_runs
}

@test "AppArmor cripples user namespaces, as on Ubuntu 24.04" {
    host_where "$APPARMOR"
    and_not_root
    and_denying EPERM $MOUNT_CALLS
    it_refuses expose "AppArmor profile.*apparmor_restrict_unprivileged_userns=0.*APPARMOR in sbx-host"
}

@test "AppArmor is not blamed for what a container on such a host denies" {
    host_where "$APPARMOR"
    and_not_root
    it_refuses "mount /proc" systempaths=unconfined
    and_denying EPERM $NEW_USER_CALLS
    it_refuses "create namespaces" seccomp=unconfined
}

@test "a kernel without seccomp filters or the mount API runs nothing" {
    and_denying ENOSYS mount_setattr
    it_refuses expose "Linux 5.14"
    host=("${as_user[@]}")
    and_denying EINVAL seccomp
    it_refuses "load the seccomp filter" "seccomp"
}

@test "without Landlock it runs, and says so" {
    and_denying ENOSYS landlock_create_ruleset
    it_runs
    expect '.enforcement.filesystem == "namespace"'
    capture runner --check
    expect '.ok and (.checks[] | select(.name == "filesystem").status == "weak")'
}

@test "/sys/fs/cgroup is absent" {
    host_where "$HIDE_CGROUPS"
    it_supervises "does not exist|is not a|has not mounted"
}

@test "/sys/fs/cgroup is read-only, even to root" {
    local script='for place in $(findmnt -nlo TARGET -t cgroup,cgroup2); do
        mount -o remount,bind,ro "$place" || exit; done'
    if ((EUID == 0)); then
        as_caller unshare -m sh -c "$script"' && exec "$@"' sh
    else
        host_where "$script"
    fi
    it_supervises "is not writable"
}

@test "a policy that requires cgroups runs nothing without them" {
    echo 'local: {require_cgroups: true}' >policy.yaml
    chmod a+r policy.yaml
    host_where "$HIDE_CGROUPS"
    it_runs
    export SBX_POLICY=$reachable/policy.yaml
    try_to_run
    expect_status 4
    expect '.reason == "isolation" and (.message | test("requires cgroups.*to fix it"))'
    capture runner --check
    expect_status 4
}

@test "enforcement names a cgroup exactly when the program is in one" {
    as_caller
    sbx-contract -- bash -c "exec -a $reachable sleep 60" >contract.json
    "${sbx_run[@]}" contract.json >result.json 3>&- &
    local pid=$! program member_of
    eventually pgrep -xf "$reachable 60"
    program=$(pgrep -xf "$reachable 60")
    member_of=$(grep '/sbx-[0-9A-Z]*$' "/proc/$program/cgroup" || true)
    kill $pid
    wait $pid || true

    capture cat result.json
    expect --arg member_of "$member_of" '.enforcement | to_entries |
        map(select(.key | IN("memory", "pids", "cpu"))) | all(.key as $controller |
            if $member_of | test("[:,]\($controller)[:,]") then .value == "cgroup-v1"
            elif $member_of | test("(^|\n)0::") then .value != "cgroup-v1"
            else .value | IN("supervisor", "rlimit") end)'
}

# Forks until it is refused, 100 times at most. With a NAME it then takes that, and holds the
# children until a while after SIGUSR1.
count_pids() {
    sbx-contract -- perl -e '
        my $count = 1;
        while ($count < 100) {
            my $child = fork // last;
            if (!$child) { sleep 30; exit }
            $count++;
        }
        print $count;
        exit unless @ARGV;
        $SIG{USR1} = sub { sleep 3; exit };
        $0 = $ARGV[0];
        sleep 30' "$@"
}

holders_are() { [[ $(pgrep -cxf "$reachable") == "$1" ]]; }

@test "a user who already runs 500 processes still has 64 for a run" {
    "${as_user[@]}" unshare -Urp --kill-child perl -e '
        for (1 .. 500) { (fork // die) or sleep(60), exit }
        open my $mark, ">", "crowded";
        sleep 60' 3>&- &
    crowd=$!
    eventually test -e crowded
    capture runner < <(count_pids)
    expect '.stdout == "64"'
}

@test "20 runs in parallel each have their own 64 pids" {
    may_start_cold "a stream can outrun the pool"
    as_caller
    for _ in {1..20}; do count_pids "$reachable"; done >"$BATS_TEST_TMPDIR/contracts"
    runner -j 20 <"$BATS_TEST_TMPDIR/contracts" >results 3>&- &
    local pid=$!
    eventually holders_are 20
    # shellcheck disable=SC2046 # several ids
    kill -USR1 $(pgrep -xf "$reachable")
    wait $pid
    capture cat results
    expect '.stdout == "64" and .denials[0].limit == "pids" and .usage.pids_peak == 64'
    expect_all 'length == 20 and (map(.started_at) | max) < (map(.ended_at) | min)'
}
