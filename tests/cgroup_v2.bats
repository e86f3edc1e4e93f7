#!/usr/bin/env bats
# cgroup v2, on a kernel that has nothing else. Contracts are sealed here and run in the virtual
# machine of testbed/vm.sh, which has busybox for programs and the functions of
# testbed/cgroups.bash. Times are generous, since the machine is emulated.
# bats file_tags=ordinary

load helpers

ROOT=0
PLAIN=1000 # an ordinary user

vm() {
    "$SBX_TOP/tests/testbed/vm.sh" "$1" "$BATS_FILE_TMPDIR/vm" "${@:2}"
}

guest() {
    vm run "$@" </dev/null
}

setup_file() {
    local status=0
    vm start "$SBX_TOP/tests/testbed/cgroups.bash" 2>"$BATS_FILE_TMPDIR/why" || status=$?
    cat "$BATS_FILE_TMPDIR/why"
    ((status != 77)) || export NO_VM=1
    ((status == 0 || status == 77))
}

teardown_file() {
    vm stop
    common_teardown_file
}

setup() {
    common_setup
    [[ -z ${NO_VM:-} ]] || unavailable "$(<"$BATS_FILE_TMPDIR/why")"
    export SBX_RUNNER=runner
}

teardown() {
    [[ -z ${NO_VM:-} ]] || return 0
    guest audit_logs | keep_documents
    guest reset
}

# runs_in CGROUP USER [COMMAND]...: how `runner` starts sbx-run from now on.
runs_in() {
    start=(start_in "$1" "$2" "${@:3}")
    (($# > 2)) || start+=(sbx-run)
}

runner() {
    vm run "${start[@]}" "$@"
}

use_policy() {
    export SBX_POLICY=$PWD/policy.yaml
    cat >"$SBX_POLICY"
    vm run put /tmp/policy.yaml <"$SBX_POLICY"
    start+=(--policy /tmp/policy.yaml)
}

# seal NAME SCRIPT [OPTION]...
seal() {
    sbx-contract --label "name=$1" "${@:3}" -- sh -c "$2"
}

# expect_of NAME FILTER
expect_of() {
    expect_all --arg name "$1" "map(select(.labels.name == \$name)) | length == 1 and (.[0] | $2)"
}

# expect_enforcement MEMORY PIDS CPU
expect_enforcement() {
    expect --arg by "$*" '.enforcement | "\(.memory) \(.pids) \(.cpu)" == $by'
}

# expect_cgroups [NAME:CONTROLLERS]...: all that there are, and what each hands out.
expect_cgroups() {
    diff <(printf '%s\n' "$@" | grep .) <(guest describe_cgroups)
}

expect_grades() {
    expect --arg grades "$*" '.ok and $grades == (.checks |
        map(select(.name | IN("memory", "pids", "cpu")).status) | join(" "))'
}

# Holds 24 MiB for a moment.
HOG='dd if=/dev/zero bs=24M count=1 iflag=fullblock 2>/dev/null | { head -c 1 >/dev/null; sleep 1; }'
LONG_HOG=${HOG/sleep 1/sleep 20} # for a limit that must end it, however late the runner looks
FORK_SIX='for i in 1 2 3 4 5 6; do sleep 20 & done; sleep 0.5; echo forked'
SPIN='while :; do :; done'

seal_limits() {
    seal memory "$LONG_HOG; echo survived" --memory 16Mi
    seal memory-allowed "$HOG" --memory 64Mi
    seal pids "$FORK_SIX" --pids 5
    seal pids-allowed "$FORK_SIX" --pids 16
    seal rate "$SPIN" --cpu 100m --timeout 2s
    seal cpu-time "$SPIN" --cpu-time 400ms
}

# limits_hold MEMORY PIDS CPU: each limit stops one program, and lets its twin be.
limits_hold() {
    seal_limits >contracts
    capture runner <contracts
    expect_status 1
    expect_enforcement "$@"
    expect '.cleanup == "complete"'
    expect_of memory '.status == "killed" and .reason == "memory" and .stdout == ""'
    expect_of memory-allowed '.status == "succeeded" and
        (.usage.memory_peak_bytes / 1048576 | . >= 24 and . < 40)'
    expect_of pids '.status == "failed" and .stdout == "" and (.stderr | contains("fork"))'
    [[ $2 == rlimit ]] || expect_of pids '.denials[0].limit == "pids" and .usage.pids_peak == 5'
    expect_of pids-allowed '.stdout == "forked\n" and .denials == [] and .usage.pids_peak >= 7'
    expect_of rate '.reason == "wall_clock" and
        .usage.cpu_ms > 50 and .usage.cpu_ms < .timings.run_ms / 2'
    expect_of cpu-time '.reason == "cpu_time" and .usage.cpu_ms >= 400 and .usage.cpu_ms < 2000'
}

@test "root in the root cgroup" {
    runs_in . $ROOT
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups
}

@test "root alone in a cgroup leaves it as it was" {
    guest make_cgroup own $ROOT memory pids cpu
    runs_in own $ROOT
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups own:
}

@test "an ordinary user alone in a delegated cgroup leaves it as it was" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups own:
}

@test "the runner waits in a leaf, and only the program is in the run's cgroup" {
    guest make_cgroup own $PLAIN memory pids cpu
    seal sleeper 'cat /proc/self/cgroup; exec sleep 61' | vm run launch a start_in own $PLAIN sbx-run
    guest await count_is 1 'sleep 61'
    run -0 guest eval 'cat /proc/{$(</tmp/a.pid),$(processes "sleep 61")}/cgroup'
    [[ $output == $'0::/own/sbx-runner\n0::/own/sbx-'[0-9]* ]]

    capture guest finish a TERM
    expect '.status == "cancelled" and .stdout == "0::/\n" and .cleanup == "complete"'
    expect_cgroups own:
}

@test "a warm sandbox keeps each limit" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN sbx-run --warm 1
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    expect_of memory '.start == "warm"'
    expect_cgroups own:
}

# Its interpreter is not cloned into the run's cgroup, but moves there from its template's.
@test "a forked Python is in a cgroup of its own, which keeps each limit" {
    local user show='print(open("/proc/self/cgroup").read(), end="")'
    forked() { execute "${@:2}" -c "import os, time"$'\n'"$1" && expect '.start == "forked"'; }
    for user in $ROOT $PLAIN; do
        guest make_cgroup own "$user" memory pids cpu
        runs_in own "$user" sbx-run --warm 1
        forked "$show; held = b'x' * (24 << 20)" --memory 64Mi
        expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
        expect '.status == "succeeded" and .stdout == "0::/\n" and .usage.pids_peak == 1 and
            (.usage.memory_peak_bytes / 1048576 | . >= 24 and . < 40)'
        forked "held = b'x' * (48 << 20)" --memory 32Mi
        expect '.reason == "memory" and (.message | contains("32Mi"))'
        forked 'for _ in range(6): os.fork() or (time.sleep(20), os._exit(0))' --pids 5
        expect '.denials[0].limit == "pids" and .usage.pids_peak == 5'
        forked 'while time.process_time() < 20: pass' --cpu-time 400ms
        expect '.reason == "cpu_time" and .usage.cpu_ms >= 400 and .usage.cpu_ms < 2000'
        expect_cgroups own:
        guest rmdir /sys/fs/cgroup/own
    done
}

@test "root alone in a container's cgroup" {
    guest make_cgroup container $ROOT memory pids cpu
    start=(start_in_container container "$ROOT" sbx-run)
    execute --memory 16Mi -- sh -c "$HOG"
    expect '.reason == "memory"'
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups container:
}

@test "a pod's agent reads its container's limits, usage and OOM kills" {
    drive() {
        printf '%s\n' "await hello" cgroups "argument "{sh,-c,"$1"} start "await end" usage |
            vm run drive_agent pod
    }
    vm run put /tmp/driver.py <"$SBX_TOP/tests/agent_driver.py"
    guest make_cgroup pod $ROOT memory pids cpu
    guest set_in pod memory.max 48M
    guest set_in pod cpu.max 200000
    run -0 drive "$HOG"
    [[ $output =~ ^hello.cgroups\ 2\ 2.started.end\ 1.usage\ [1-9][0-9]*\ (2[3-9]|3[0-9]).exit ]]
    run -0 drive "${HOG/24M/64M}"
    [[ $output == *$'\nend 5\n'* ]] # CAUSE_MEMORY
}

@test "root alone in another user's cgroup runs under the supervisor" {
    guest make_cgroup theirs $PLAIN memory pids cpu
    runs_in theirs $ROOT
    execute -- true
    expect_status 0
    expect_enforcement supervisor rlimit supervisor
    expect_cgroups theirs:
}

# A shell in tree/shell, and tree/runs to name.
delegate_tree() {
    guest make_cgroup tree $PLAIN memory pids cpu
    guest start_in . $PLAIN sh -c 'cd /sys/fs/cgroup/tree && mkdir shell runs &&
        echo +memory +pids +cpu >cgroup.subtree_control'
    guest occupy tree/shell
}

@test "an ordinary user names a cgroup with --cgroup" {
    delegate_tree
    runs_in tree/shell $PLAIN sbx-run --cgroup /sys/fs/cgroup/tree/runs
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups 'tree:cpu memory pids' 'tree/runs:cpu memory pids' tree/shell:
}

@test "SBX_CGROUP names one too, and --cgroup wins" {
    delegate_tree
    runs_in tree/shell $PLAIN env SBX_CGROUP=/sys/fs/cgroup/tree/runs sbx-run
    execute -- true
    expect_status 0
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2

    start+=(--cgroup /tmp)
    execute -- true
    expect_status 4
    expect '.reason == "isolation" and (.message | contains("/tmp is not a version 2 cgroup"))'
}

# refuses_named CGROUP TEXT
refuses_named() {
    start=("${start[@]:0:4}" --cgroup "/sys/fs/cgroup/$1")
    execute -- echo ran
    expect_status 4
    expect --arg text "$2" '.reason == "isolation" and .stdout == "" and (.message | contains($text))'
}

@test "a named cgroup that cannot be used is an error, and never passed over" {
    delegate_tree
    runs_in tree/shell $PLAIN
    refuses_named tree/missing 'tree/missing does not exist'
    refuses_named . 'is not writable'
    refuses_named tree/shell 'holds other processes'
    runs_in . $PLAIN
    refuses_named tree/runs 'start sbx-run inside the cgroup tree that was delegated to it'
    expect_cgroups 'tree:cpu memory pids' 'tree/runs:cpu memory pids' tree/shell:
}

@test "a runner that ends does not take the limits from another's runs" {
    guest make_cgroup own $ROOT memory pids cpu
    seal first 'exec sleep 61' | vm run launch a start_in own $ROOT sbx-run
    guest await count_is 1 'sleep 61'
    seal second 'exec sleep 62' --memory 32Mi |
        vm run launch b start_in . $ROOT sbx-run --cgroup /sys/fs/cgroup/own
    guest await count_is 1 'sleep 62'
    guest finish a TERM
    run -0 guest eval 'cat /sys/fs/cgroup/own/sbx-[0-9]*/memory.max'
    [[ $output == $((32 << 20)) ]]
    guest finish b TERM
}

@test "a cgroup that holds other processes: the supervisor keeps the limits" {
    guest make_cgroup shared $PLAIN memory pids cpu
    guest occupy shared
    runs_in shared $PLAIN
    limits_hold supervisor rlimit supervisor
    expect_cgroups shared:

    capture runner --check </dev/null
    expect_grades weak weak weak
    expect '.checks[] | select(.name == "memory") |
        (.detail | contains("holds other processes")) and (.cure | contains("Delegate=yes"))'
}

@test "a cgroup that holds processes and hands out pids takes no run beneath it" {
    guest make_cgroup shared $ROOT memory pids cpu
    guest occupy shared
    guest set_in shared cgroup.subtree_control +pids
    runs_in shared $ROOT
    execute -- true
    expect_status 0
    expect_enforcement supervisor rlimit supervisor
    expect_cgroups shared:pids
}

@test "a policy can require cgroups" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    use_policy <<<'local: {require_cgroups: true}'
    execute -- echo ran
    expect '.stdout == "ran\n"'

    guest occupy own
    execute -- echo ran
    expect_status 4
    expect '.reason == "isolation" and .stdout == "" and
        (.message | test("requires cgroups.*holds other processes.*Delegate=yes"))'
    capture runner --check </dev/null
    expect_status 4
    expect '.ok == false'
}

@test "only memory and pids are delegated" {
    guest make_cgroup own $PLAIN memory pids
    runs_in own $PLAIN
    limits_hold cgroup-v2 cgroup-v2 supervisor
    expect_cgroups own:

    use_policy <<<'local: {require_cgroups: true}'
    execute -- true
    expect_status 4
    expect '.message | contains("was not given the cpu controller")'
}

@test "only pids is delegated" {
    guest make_cgroup own $PLAIN pids
    runs_in own $PLAIN
    capture runner --check </dev/null
    expect_grades weak ok weak
    expect '.checks[] | select(.name == "cpu").detail | contains("the memory or cpu controller")'
    expect_cgroups own:
}

@test "no cgroup is writable" {
    guest make_cgroup theirs $ROOT memory pids cpu
    runs_in theirs $PLAIN
    limits_hold supervisor rlimit supervisor
    expect_cgroups theirs:
}

@test "--check finds nothing weak in a delegated cgroup" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    capture runner --check </dev/null
    expect_status 0
    expect_grades ok ok ok
    expect_cgroups own:
}

@test "memory is the reason only on evidence" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    {
        seal suicide 'kill -9 $$' --memory 16Mi
        seal lookalike 'exit 137' --memory 16Mi
        seal child "($HOG) & sleep 20; echo survived" --memory 16Mi
        seal files 'dd if=/dev/zero of=/tmp/big bs=1M count=24' --memory 16Mi
        seal files-allowed 'dd if=/dev/zero of=/tmp/big bs=1M count=24' --memory 64Mi
    } >contracts
    capture runner <contracts
    expect_of suicide '.reason == "signal" and .signal == 9'
    expect_of lookalike '.reason == "exited" and .exit_code == 137'
    expect_of child '.reason == "memory" and .stdout == "" and .timings.run_ms < 10000'
    expect_of files '.reason == "memory"'
    expect_of files-allowed '.status == "succeeded"'
}

@test "a tighter limit above the run is not blamed on the contract" {
    guest make_cgroup own $PLAIN memory pids cpu
    guest set_in own memory.max 16M
    runs_in own $PLAIN
    execute -- sh -c "$HOG"
    expect '.reason == "memory" and (.message | contains("the host ran out of memory"))'
}

@test "-j 2 runs two at once, each with its own limits" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    {
        seal slow "$HOG; sleep 4" --memory 64Mi
        seal greedy "$HOG" --memory 16Mi
        for _ in {1..10}; do seal quick true; done
    } >contracts
    capture runner -j 2 <contracts
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    expect_all '.[0].reason == "memory" and (map(select(.status == "succeeded")) | length == 11)'
    expect_cgroups own:
}

@test "no process survives SIGKILL of the runner, and the record names the cgroup that is left" {
    guest make_cgroup own $PLAIN memory pids cpu
    seal sleepers '(setsid sleep 61 &); exec sleep 61' | vm run launch a start_in own $PLAIN sbx-run
    guest await count_is 2 'sleep 61'
    guest finish a KILL
    guest await grep -q 'populated 0' /sys/fs/cgroup/own/cgroup.events
    guest count_is 0 'sleep 61'
    guest rmdir "$(guest eval 'cat /tmp/state-*/runs/*' | jq -r '.resources[]?.path')"
}

@test "Landlock closes a FIFO in a read-only mount, and still lets files move between directories" {
    guest eval 'mkdir /tmp/data && echo readable >/tmp/data/file && mkfifo -m 666 /tmp/data/fifo'
    runs_in . $PLAIN
    use_policy <<<'capabilities: {"data.read:d": {mount: /tmp/data}}'
    execute --capability data.read:d -- sh -c 'cat /data/d/file
        mkdir a b && mkfifo a/fifo && ln a/fifo b/fifo && true 3<>b/fifo && echo own
        true 3<>/data/d/fifo'
    expect '.enforcement.filesystem == "namespace+landlock" and .stdout == "readable\nown\n" and
        (.stderr | contains("/data/d/fifo: Permission denied"))'
}

# is_refused_with CURE
is_refused_with() {
    execute -- echo ran
    expect_status 4
    expect --arg cure "$1" '.reason == "isolation" and .stdout == "" and
        (.message | startswith("cannot create namespaces") and contains($cure))'
    capture runner --check </dev/null
    expect_status 4
    expect --arg cure "$1" '.checks[0] | .status == "failed" and (.cure | contains($cure))'
}

@test "user.max_user_namespaces=0 is named, and leaves no cgroup" {
    guest make_cgroup own $PLAIN memory pids cpu
    guest sysctl user.max_user_namespaces=0
    runs_in own $PLAIN
    is_refused_with user.max_user_namespaces
    expect_cgroups own:

    guest sysctl user.max_user_namespaces=10
    execute -- true
    expect_status 0
}

@test "kernel.unprivileged_userns_clone=0 is named, and does not bind root" {
    guest sysctl kernel.unprivileged_userns_clone=0 || unavailable "a kernel with that setting"
    runs_in . $PLAIN
    is_refused_with kernel.unprivileged_userns_clone=1
    runs_in . $ROOT
    execute -- true
    expect_status 0
}

@test "with-cgroup gives cgroups to runners that are not alone" {
    guest make_cgroup own $PLAIN memory pids cpu
    vm run put /tmp/with-cgroup <"$SBX_TOP/share/host/with-cgroup"
    runs_in own $PLAIN sh /tmp/with-cgroup sh -c 'sbx-run; exit'
    execute -- true
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    expect_cgroups 'own:cpu memory pids' own/command: 'own/runs:cpu memory pids'
}

# live SCRIPT [OPTION]...
live() { execute --session work --live "${@:2}" -- sh -c "$1"; }

@test "each live step has its own limits, and the holder leaves the cgroup as its runner found it" {
    guest make_cgroup own $PLAIN memory pids cpu
    runs_in own $PLAIN
    live "$HOG" --memory 64Mi
    expect '.status == "succeeded" and .enforcement.freeze == "cgroup-v2" and
        .usage.memory_peak_bytes >= 24 * 1048576'
    guest grep -qx 'frozen 1' "$(guest find /sys/fs/cgroup/own -path '*/sbx-[0-9]*/cgroup.events')"

    runs_in . $PLAIN # this runner has no cgroups
    live "$FORK_SIX" --pids 5
    expect '.session.variables == "kept" and .denials[0].limit == "pids" and
        .usage.memory_peak_bytes < 16 * 1048576'
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    live "$LONG_HOG; echo survived" --memory 16Mi
    expect '.reason == "memory" and .stdout == ""'
    guest await no_scope_is_left
    expect_cgroups own:
}

# The tests from here on come last, since they make systemd the machine's process 1.

# logged_in USER: `runner` starts sbx-run in a login session from now on.
logged_in() {
    guest test -x /usr/lib/systemd/systemd || unavailable "systemd or dbus-daemon is not installed"
    guest start_systemd
    start=(in_session login "$1" sbx-run)
}

@test "systemd: an ordinary user in a login session gets cgroups, and leaves nothing" {
    logged_in $PLAIN
    limits_hold cgroup-v2 cgroup-v2 cgroup-v2
    guest await no_scope_is_left
}

@test "systemd: so does one in a desktop's terminal, and root in a user's session" {
    logged_in $ROOT
    execute -- true
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    start=(in_terminal sbx-run)
    execute -- true
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    guest await no_scope_is_left
}

@test "systemd: a live session keeps its first runner's scope, until it ends" {
    logged_in $PLAIN
    live true
    live "$HOG" --memory 16Mi
    expect '.start == "live" and .reason == "memory"'
    expect_enforcement cgroup-v2 cgroup-v2 cgroup-v2
    guest await no_scope_is_left
}

@test "systemd: a runner keeps its session open, and is cancelled when that is stopped" {
    logged_in $PLAIN
    seal sleeper 'exec sleep 61' | vm run launch a in_session long $PLAIN sbx-run
    guest await count_is 1 'sleep 61'
    guest kill -KILL "$(guest cat /tmp/a.pid)" # the session's shell
    run -0 guest eval 'cat /proc/{$(processes "sleep 61"),$(pgrep sbx-placeholder)}/cgroup'
    [[ $output == *user@1000.service/*sbx-run-*.scope/sbx-*session-long-*.scope ]]

    guest systemctl stop 'session-long-*'
    guest await no_scope_is_left
    capture guest cat /tmp/a.out
    expect '.status == "cancelled" and .cleanup == "complete"'
}

@test "systemd: a runner does not leave a limit that was put on it, or a system service" {
    logged_in $PLAIN
    start=(eval 'PROPERTY=MemoryMax=200M in_session limited 1000 sbx-run')
    use_policy <<<'local: {require_cgroups: true}'
    execute -- true
    expect_status 4
    expect '.message | test("would escape the limit in .*session-limited.*/memory.max")'

    unset SBX_POLICY
    start=(systemd-run --quiet --scope setpriv --reuid "$PLAIN" --regid "$PLAIN" --clear-groups
        env SBX_STATE_DIR=/tmp/state-1000 sbx-run)
    execute -- true
    expect_enforcement supervisor rlimit supervisor
}

@test "systemd: where the user's manager fails or is gone, the result names the supervisor" {
    logged_in $PLAIN
    guest systemctl kill --kill-who main --signal STOP user@1000.service
    execute -- echo ran
    guest systemctl kill --kill-who main --signal CONT user@1000.service
    expect '.stdout == "ran\n"'
    expect_enforcement supervisor rlimit supervisor

    guest systemctl kill --kill-who main --signal KILL user@1000.service
    use_policy <<<'local: {require_cgroups: true}'
    execute -- echo ran
    expect_status 4
    expect '.message | contains("got no scope from systemd")'
}
