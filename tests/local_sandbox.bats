#!/usr/bin/env bats
# A local sandbox apart from its run: made ahead, frozen, thawed and destroyed, on the real kernel.
# Root tries each as itself and as an ordinary user, and with each freezer that the host has.
# bats file_tags=ordinary
# shellcheck disable=SC2317,SC2034 # each test passes its function on, and the helpers read stderr

load helpers

PLAIN=64124 # an ordinary user

# Three processes that write for half a minute or so, and undo any SIGSTOP for each other.
# shellcheck disable=SC2016 # the sandbox's shell expands it
WRITERS='start=write() { for i in $(seq 1500); do echo .; kill -CONT 0; sleep 0.02; done; }
    write & write & write'

setup() {
    common_setup
    pid=
    made=()
    open=$(mktemp -d /tmp/sbx-test-XXXXXX) # the checkout may lie where that user cannot look
    chmod 755 "$open"
    install -m 755 -Dt "$open/bin" "$SBX_BUILD/unit/local_sandbox"
    install -m 755 -Dt "$open/libexec" "$SBX_BUILD"/libexec/sbx-agent-*
}

teardown() {
    local cgroup
    [[ -z $pid ]] || kill -KILL "$pid" 2>/dev/null || true
    for cgroup in $(listed_cgroups) "${made[@]}"; do
        [[ ! -e $cgroup/freezer.state ]] || echo THAWED >"$cgroup/freezer.state"
    done
    remove_listed_cgroups
    for cgroup in "${made[@]}"; do
        eventually rmdir "$cgroup"
    done
    rm -r "$open"
}

listed_cgroups() { [[ ! -e stdout ]] || sed -n 's/^cgroup //p' stdout; }

remove_listed_cgroups() {
    local cgroup
    for cgroup in $(listed_cgroups); do
        [[ ! -d $cgroup ]] || eventually rmdir "$cgroup" 2>/dev/null || return
    done
}

# own_cgroup v1|v2: the directory of this process's that has a freezer, if there is one.
own_cgroup() {
    local mount=(-t cgroup2) line='^0::' top
    [[ $1 == v2 ]] || mount=(-t cgroup -O freezer) line='^[0-9]*:freezer:'
    top=$(findmnt -fno TARGET "${mount[@]}") || return
    echo "$top$(sed -n "s/$line//p" /proc/self/cgroup)"
}

# use_host root|user v1|v2|none: who the runner is from now on, and in a cgroup of which version.
use_host() {
    local own cgroup
    echo "as $1, with $2:"
    version=$2
    runner=()
    if [[ $2 != none ]]; then
        own=$(own_cgroup "$2") && cgroup=$(mktemp -d "${own%/}/test-XXXXXX") || return
        made+=("$cgroup")
        chmod 755 "$cgroup"
        [[ $1 == root ]] || chown -R $PLAIN "$cgroup"
        # shellcheck disable=SC2016 # that shell expands it
        runner=(sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$cgroup")
    fi
    # Root may write anywhere, so it is shown only the version that it is to use.
    [[ $1-$2 != root-v1 ]] || runner+=(unshare --mount sh -c 'umount -at cgroup2; exec "$@"' sh)
    [[ $1-$2 != root-v2 ]] || runner+=(unshare --mount sh -c 'umount -at cgroup; exec "$@"' sh)
    [[ $1 == root ]] || ((EUID != 0)) || runner+=(setpriv --reuid "$PLAIN" --regid "$PLAIN" --clear-groups)
    runner+=(env -i PATH=/usr/bin:/bin "$open/bin/local_sandbox")
}

# on_each_freezer COMMAND...
on_each_freezer() {
    local versions=() each who
    needs_root "to give a cgroup away"
    for each in v1 v2; do
        [[ ! -w $(own_cgroup $each) ]] || versions+=("$each")
    done
    ((${#versions[@]} > 0)) || unavailable "a cgroup with a freezer"
    for each in "${versions[@]}"; do
        for who in root user; do
            use_host $who "$each"
            "$@"
        done
    done
}

on_each_user() {
    use_host user none
    "$@"
    ((EUID == 0)) || return 0
    use_host root none
    "$@"
}

read_outcome() {
    output=$(grep -v '^cgroup ' stdout || true)
    stderr=$(<stderr)
}

expect_nothing_left() {
    local cgroup
    for cgroup in $(listed_cgroups); do
        [[ ! -e $cgroup ]] || show_captured "$cgroup is left"
    done
    ! pgrep -f "^$open/" || show_captured "a process is left"
}

# take STATUS STEP...
take() {
    status=0
    "${runner[@]}" "${@:2}" >stdout 2>stderr || status=$?
    read_outcome
    expect_status "$1"
    expect_nothing_left
}

# take_until_held STEP...: sets $pid, $init and $program.
take_until_held() {
    : >stdout
    "${runner[@]}" "$@" >stdout 2>stderr 3>&- &
    pid=$!
    eventually grep -qx holding stdout
    init=$(pgrep -P "$pid")
    program=$(pgrep -P "$init")
}

# go_on STATUS
go_on() {
    kill -USR1 "$pid"
    status=0
    wait "$pid" || status=$?
    pid=
    read_outcome
    expect_status "$1"
    expect_nothing_left
}

is_dead() { [[ $(ps -o stat= -p "$1") != [!Z]* ]]; }
status_has() { grep -qx "$2" "/proc/$1/status"; }

kill_runner() {
    run ! is_dead "$program"
    kill -KILL "$pid"
    wait "$pid" || true
    pid=
    eventually is_dead "$program"
    eventually is_dead "$init"
    remove_listed_cgroups
}

@test "a sandbox that is made ahead has an empty workspace, until a run brings files and variables" {
    check() {
        # shellcheck disable=SC2016 # the sandbox's shell expands it
        take 0 create ready list 'start=cat given.txt; echo "$GIVEN, $$"; exit 3' finish list
        [[ $output == $'workspace:\na file\na variable, 2\nexit code 3\nworkspace: given.txt out' ]]
    }
    on_each_user check
}

@test "the process that waits for a run is filtered already, and the run is locked down as a cold one" {
    check() {
        take_until_held create ready hold 'start=touch /a || echo denied; touch a && ls /proc/self/fd
            grep CapPrm /proc/self/status' finish
        status_has "$program" 'Seccomp:.2'
        status_has "$program" 'NoNewPrivs:.1'
        status_has "$init" 'Seccomp:.0' || status_has $$ 'Seccomp:.2'
        go_on 0
        [[ $output == $'holding\ndenied\n0\n1\n2\n3\nCapPrm:\t0000000000000000\nexit code 0' ]] # ls has 3
    }
    on_each_user check
}

@test "a sandbox is destroyed when planned, half made, ready, starting or running" {
    check() {
        take 0
        take 0 create
        take 0 create ready
        take 0 create "$WRITERS"
        take 0 create "$WRITERS" runs
    }
    on_each_user check
}

@test "a sandbox that waits dies with its runner" {
    check() {
        take_until_held create ready hold
        kill_runner
    }
    on_each_user check
}

@test "a sandbox that was killed as it waited says so, when asked and when given a run" {
    check() {
        local next
        for next in ready 'start=true'; do
            take_until_held create ready hold "$next" finish
            kill -KILL "$init"
            eventually is_dead "$init"
            go_on 4
            expect_stderr "something outside killed the sandbox before the program started"
        done
    }
    on_each_user check
}

@test "no process of a frozen sandbox runs, until it is thawed" {
    check() {
        take 0 --can-freeze create "$WRITERS" runs freeze rests freeze thaw runs thaw freeze rests thaw runs
        [[ $(listed_cgroups) == *"${made[-1]}/sbx-"* ]]
        take 4 --can-freeze create "$WRITERS" runs rests
        expect_stderr "rests: the program wrote"
    }
    on_each_freezer check
}

@test "a sandbox freezes with no program, and one that is started then waits for the thaw" {
    check() {
        take 0 --can-freeze create freeze thaw 'start=echo one' finish
        [[ $output == $'one\nexit code 0' ]]
        take 0 --can-freeze create freeze "$WRITERS" rests thaw runs
        take 0 --can-freeze create 'start=echo two' finish freeze thaw
    }
    on_each_freezer check
}

@test "a frozen sandbox is destroyed, with or without a program, and even if its init was killed" {
    check() {
        take 0 --can-freeze create freeze
        take 0 --can-freeze create "$WRITERS" runs freeze
        take_until_held --can-freeze create "$WRITERS" runs freeze hold
        kill -KILL "$init"
        go_on 0
        is_dead "$program"
    }
    on_each_freezer check
}

@test "a program that keeps forking is frozen every time" {
    check() {
        local steps=()
        for _ in {1..50}; do steps+=(freeze thaw); done
        take 0 --can-freeze create "${WRITERS/0.02/0.001}" runs "${steps[@]}" runs
    }
    on_each_freezer check
}

@test "a frozen sandbox dies with its runner, as does one that was thawed" {
    check() {
        take_until_held --can-freeze create freeze hold
        kill_runner
        take_until_held --can-freeze create "$WRITERS" runs freeze hold
        [[ $version == v2 ]] || grep -qx FROZEN "${made[-1]}"/sbx-*/freezer.state
        [[ $version == v1 ]] || grep -qx 'frozen 1' "${made[-1]}"/sbx-*/cgroup.events
        kill_runner
        take_until_held --can-freeze create "$WRITERS" runs freeze thaw hold
        kill -STOP "$init" # so that only the kernel can end it
        kill_runner
    }
    on_each_freezer check
}

@test "freezing is refused for a sandbox that did not ask, and asking where there is no cgroup" {
    check() {
        take 4 create freeze
        expect_stderr "freeze: the sandbox was made without a freezer"
    }
    on_each_user check

    needs_root "to be a user with no cgroup"
    use_host user none
    take 4 --can-freeze create
    expect_stderr "a sandbox can be frozen only in a cgroup"
    take 0 create ready
}

# on_each_host COMMAND...: with each freezer, and with none.
on_each_host() {
    use_host user none
    "$@"
    ((EUID != 0)) || on_each_freezer "$@"
}

# usage_is STEP PATTERN
usage_is() {
    [[ $(grep '^usage:' stdout | sed -n "$1p") =~ $2 ]] || show_captured "step $1 lacks $2"
}

# A timer sends it SIGCONT a hundred times a second, and it writes as often, for a minute.
WAKER='import ctypes, signal, time
libc, timer = ctypes.CDLL("librt.so.1"), ctypes.c_void_p()
assert libc.timer_create(1, (ctypes.c_int * 16)(0, 0, signal.SIGCONT), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 10**7, 0, 10**7), None) == 0
for _ in range(6000):
    print(flush=True)
    time.sleep(0.01)'

@test "between live steps nothing runs, whatever sends SIGCONT, and init does not wake up" {
    switches() { cat /proc/"$init"/status /proc/"$program"/status | grep ctxt_switches; }
    is_at_rest() { [[ $(ps -o stat= -p "$init,$program" --ppid "$program") != *R* ]]; }
    check() {
        take_until_held --live serve begin "say=python3 -c '$WAKER' &" runs end hold begin runs end
        local before
        eventually is_at_rest # init may have reported the step's end and not yet gone to sleep
        sleep 0.1
        before="$(switches) $(cat /proc/"$(pgrep -P "$program")"/schedstat)"
        sleep 0.4
        [[ $before == "$(switches) $(cat /proc/"$(pgrep -P "$program")"/schedstat)" ]]
        go_on 0
        [[ $version == none || $output == "freeze: cgroup-$version"* ]]
    }
    on_each_host check
}

@test "a live program that keeps forking, signalling and stopping itself loses nothing to a freeze" {
    check() {
        local steps=()
        for _ in {1..40}; do steps+=(step=:); done
        # shellcheck disable=SC2016 # the sandbox's shell expands them
        take 0 --live serve 'step=sleep 60 & stopped=$!; kill -STOP $stopped
            (n=0; trap "n=\$((n + 1))" USR1; me=$(exec sh -c "echo \$PPID")
            for i in $(seq 100); do /bin/kill -USR1 $me; done; echo $n >count) & counter=$!' \
            "${steps[@]}" 'step=wait $counter; cat count; cut -d" " -f3 /proc/$stopped/stat'
        grep -qx 100 stdout
        [[ $version == none ]] || grep -qx T stdout
    }
    on_each_host check
}

@test "with no freezer, a live sandbox in which one process traces another is ended" {
    needs_root "to be a user with no cgroup"
    use_host user none
    local tracer='import ctypes, subprocess, time
ATTACH = 16
assert ctypes.CDLL(None).ptrace(ATTACH, subprocess.Popen(["sleep", "60"]).pid, 0, 0) == 0
open("attached", "w")
time.sleep(60)'
    take 4 --live serve step=: "step=python3 -c '$tracer' & until [ -e attached ]; do sleep 0.05; done"
    expect_stderr "cannot freeze the sandbox while one of its processes traces another"
}

@test "a live sandbox dies with its holder between steps, and its end there is noticed" {
    check() {
        take_until_held --live serve step=: hold
        kill_runner
        [[ $version != v1 ]] || return 0 # where nothing dies until it is thawed
        take_until_held --live serve step=: hold step=:
        kill -KILL "$program"
        eventually is_dead "$init"
        go_on 4
        expect_stderr "the live sandbox has ended"
    }
    on_each_host check
}

@test "each live step has its own limits on files and processes, and its own denials" {
    local fill='head -c 3M /dev/zero' four='(sleep 0.1 & sleep 0.1 & sleep 0.1 & sleep 0.1 & wait)'
    # The subshell's fork is refused, and three processes stay for the step's last sample.
    # shellcheck disable=SC2016 # the sandbox's shell expands them
    local three='sleep 60 & a=$!; sleep 60 & b=$!; (sleep 60 & wait); sleep 60 & c=$!' \
        none='kill $a $b $c; wait'
    check() {
        take 0 --live serve limit=workspace_bytes:$((4 << 20)) "step=$fill >a" "step=$fill >/tmp/b" \
            "step=$fill >c; $fill >d" 'step=rm d; touch /e' \
            limit=workspace_files:2 'step=touch f g h' step=: \
            limit=pids:3 "step=$three" limit=pids:10 "step=$none; $four" \
            'step=getent hosts example.com' step=:
        usage_is 1 'denials:$'
        usage_is 2 'denials:$'
        usage_is 3 'denials: workspace_bytes$'
        usage_is 4 'denials:$'
        grep -q '/e.*Read-only' stdout
        usage_is 5 'denials: workspace_files$'
        usage_is 6 'denials:$'
        usage_is 7 '3 tasks.*denials: pids$'
        usage_is 8 'denials:$'
        [[ $(grep -c 'fork' stdout) == 1 ]]
        usage_is 9 'denials: capabilities$'
        usage_is 10 ' 1 tasks.*denials:$'
    }
    on_each_user check
}

@test "where an rlimit counts a live step's processes, the program cannot raise it" {
    needs_root "to be a user with no cgroup"
    use_host user none
    take 0 --live serve limit=pids:10 'step=prlimit --nproc=100: true || prlimit --nofile=100: echo allowed'
    [[ $output == *'Operation not permitted'*allowed* ]]
}

@test "a step's deadline binds while its holder is stopped" {
    use_host user none
    take_until_held --live serve limit=wall_clock_ms:100 begin hold end
    run ! is_dead "$program"
    eventually is_dead "$program"
    go_on 4
    expect_stderr "wall_clock_ms"
}

@test "ulimit -f bounds each large file and not their sum, and is named when it is in the way" {
    local name
    for name in a b c d; do
        head -c 700000 /dev/urandom >$name
    done
    sbx-contract --input a --input b --input c --input d -- sha256sum a b c d >fits.json
    sbx-contract --input a -- true >exceeds.json
    capture prlimit --fsize=1000000 sbx-run fits.json
    expect --arg sums "$(sha256sum a b c d)" '.stdout == $sums + "\n"'
    capture prlimit --fsize=500000 sbx-run exceeds.json
    expect '.reason == "isolation" and (.message | test("write a: .*ulimit -f"))'
}

@test "a runtime may lie in the host's /workspace, and no file is written through a link of it" {
    command -v bwrap >/dev/null || unavailable "bubblewrap is not installed"
    local top host=(bwrap --dev-bind /dev /dev --bind "$PWD/host" /workspace)
    for top in /*; do
        [[ $top == /dev || $top == /workspace ]] || host+=(--bind-try "$top" "$top")
    done
    mkdir -p host/real project/link
    echo "the host's" >host/real/file
    ln -s real host/link
    echo "the contract's" >project/link/planted
    export SBX_POLICY=$PWD/policy.yaml
    echo 'runtimes: {command: {paths: [/workspace/link]}}' >"$SBX_POLICY"
    sbx-contract -- cat link/file >shown.json
    sbx-contract --dir project -- cat real/planted >refused.json
    capture "${host[@]}" sbx-run shown.json
    expect '.stdout == "the host'\''s\n"'
    capture "${host[@]}" sbx-run refused.json
    expect '.status == "error" and (.message | contains("expose /workspace/link: File exists"))'
}
