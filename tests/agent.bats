#!/usr/bin/env bats
# sbx-agent with no cluster: bubblewrap stands in for the kubelet.
# bats file_tags=ordinary

load helpers

# contain ARCH COMMAND...: prints the words that run it as process 1, beside /agent.
contain() {
    printf '%s\n' bwrap --unshare-all --as-pid-1 --die-with-parent --uid 1234 --ro-bind /usr /usr \
        --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev \
        --ro-bind "$SBX_BUILD/libexec/sbx-agent-$1" /agent --size $((16 << 20)) --tmpfs /workspace \
        --tmpfs /tmp --tmpfs /home/sandbox \
        --ro-bind-try "$PWD/modules" /modules --remount-ro / "${@:2}"
}

play() { capture /usr/bin/python3 "$SBX_TOP/tests/agent_driver.py" "$@"; }

# drive ARCH < SCRIPT: as agent_driver.py describes. A foreign agent runs under qemu-user.
drive() {
    local words emulator=
    [[ $1 == "$NATIVE" ]] || emulator=/usr/bin/qemu-${MACHINES[$1]}
    mapfile -t words < <(contain "$1" /usr/bin/bash -c)
    # An agent may end at one frame before the next is written, so cat keeps the pipe open. The
    # agent gets a description of its own, since it makes that non-blocking.
    # shellcheck disable=SC2016 # the inner shell's
    play bash -c '"$@" </dev/stdin; code=$?; exec >&-; cat >/dev/null; exit $code' - \
        "${words[@]}" "$emulator /agent relay <&0 & exec $emulator /agent serve"
}

has_started() { pgrep -P "$1" -fx "/agent serve" >server; }

# drive_to_end < SCRIPT: as in a pod, the relay is no child of the server, which can so tell that
# the program has no process left.
drive_to_end() {
    needs_root "to enter the namespaces of a process that is not dumpable"
    local words container
    mapfile -t words < <(contain "$NATIVE" /agent serve)
    "${words[@]}" 3>&- </dev/null &
    container=$!
    eventually has_started $container
    # A shell forks the relay, since nsenter would stop for good when a freeze stops its child.
    play nsenter --target "$(<server)" --user --pid --mount --net --preserve-credentials --no-fork \
        /usr/bin/bash -c '/agent relay; exit'
    output=${output%$'\n'exit *} # the relay's, which the server's own may cut short
    wait $container
}

setup() {
    common_setup
    declare -gA MACHINES=([amd64]=x86_64 [arm64]=aarch64)
    NATIVE=amd64 FOREIGN=arm64
    [[ $(uname -m) == x86_64 ]] || NATIVE=arm64 FOREIGN=amd64
    command -v bwrap >/dev/null || unavailable "bubblewrap is not installed"
}

need_foreign() {
    [[ -x $SBX_BUILD/libexec/sbx-agent-$FOREIGN ]] || unavailable "a cross compiler for $FOREIGN"
}

# shellcheck disable=SC2154 # set by capture
expect_heard() {
    [[ $output == "$(printf '%s\n' "$@")" ]] || show_captured "expected: $*"
}

@test "each agent is static, and leaves room in a ConfigMap" {
    for agent in "$SBX_BUILD"/libexec/sbx-agent-*; do
        (($(stat -c %s "$agent") < 900 * 1024))
        [[ $(readelf --program-headers "$agent") == *LOAD* ]]
        [[ $(readelf --program-headers "$agent") != *INTERP* ]]
    done
}

@test "the agent serves only as process 1" {
    capture "$SBX_BUILD/libexec/sbx-agent-$NATIVE" serve
    expect_status 4
    expect_stderr "first process"
}

@test "a program runs once, and a second start ends the agent" {
    drive "$NATIVE" <<'EOF'
await hello
file a/b.txt content
argument cat
argument a/b.txt
argument -
start
await data
restart
await end
EOF
    expect_heard hello started "data content" "exit 4"
    expect_stderr "out of place"
}

@test "links are delivered last, so that nothing is written through one" {
    drive "$NATIVE" <<<$'await hello\nfile a content\nlink b a\nargument cat\nargument b\nstart\nawait data'
    expect_heard hello started "data content" "exit 0"
    drive "$NATIVE" <<<$'await hello\nlink b /tmp\nfile b/a content\nawait end'
    expect_heard hello "exit 4"
    expect_stderr "out of place"
}

@test "where the kernel ignores RLIMIT_NPROC, the agent kills a program with too many pids" {
    needs_root "for whom alone Linux ignores that limit"
    for count in 7 8; do
        drive_to_end <<EOF
await hello
argument bash
argument -c
argument for _ in {1..$count}; do sleep $((count == 7 ? 1 : 9)) & done; wait
start
await end
EOF
        [[ $output == *"end $((count == 7 ? 1 : 7))"* ]] # the cause: exited, or pids
    done
}

@test "what is no frame ends the agent, and a hang-up ends it well" {
    drive "$NATIVE" <<<$'await hello\njunk\nawait end'
    expect_heard hello "exit 4"
    drive "$NATIVE" <<<'await hello'
    expect_heard hello "exit 0"
}

@test "the other architecture's agent talks, writes files, and runs nothing without seccomp" {
    needs_root "since qemu-user aborts at the limit on processes that the agent probes"
    need_foreign
    command -v "qemu-${MACHINES[$FOREIGN]}" >/dev/null || unavailable "qemu-user is not installed"
    drive "$FOREIGN" <<<$'await hello\nfile a one\nfile a/b two\nawait failed'
    expect_heard hello "failed write a/b" "exit 0"
    # qemu-user gives its guests no seccomp, and the first filter is the one for the relay.
    drive "$FOREIGN" <<<$'await hello\nfile a one\nargument true\nstart\nawait failed'
    expect_heard hello "failed protect the relay" "exit 0"
}

@test "each architecture's filter gives the same answers, under that one's numbers" {
    need_foreign
    cat >judge.py <<'EOF'
import ctypes, re, struct, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
arch = seccomp.seccomp_arch_resolve_name(sys.argv[1].encode()) & 0xFFFFFFFF
code = [[int(n, 0) for n in op.split(",")]
        for op in re.findall(r"\{(\w.*)\},", sys.stdin.read().split("};")[0])]

def judge(name, *arguments, seen_arch=arch):
    call = seccomp.seccomp_syscall_resolve_name_arch(arch, name.encode())
    data = struct.pack("<iIQ6Q", call, seen_arch, 0, *(arguments + (0,) * 6)[:6])
    at = value = 0
    while True:
        op, yes, no, k = code[at]
        at += 1
        if op == 0x06:
            return "ok" if k >> 16 == 0x7FFF else k & 0xFFFF
        if op in (0x20, 0x54):
            value = value & k if op == 0x54 else struct.unpack_from("<I", data, k)[0]
        else:
            at += k if op == 0x05 else yes if {0x15: value == k, 0x25: value > k, 0x35: value >= k}[op] else no

print(judge("openat"), judge("socket", 1, 1), judge("socket", 2, 1), judge("socket", 10, 2),
      judge("socket", 2 + (1 << 32), 1), judge("ptrace"), judge("io_uring_setup"),
      judge("unshare", 0x10000000), judge("prlimit64", 1), judge("openat", seen_arch=0x40000003))
EOF
    for arch in amd64 arm64; do
        capture /usr/bin/python3 judge.py "${MACHINES[$arch]}" <"$SBX_BUILD/gen/$arch/syscall_filters.inc"
        expect_heard "ok ok 13 13 97 1 38 1 1 38"
    done
}

# preloading MILLISECONDS < MODULE: prints the steps that have a Python import it as "early".
preloading() {
    local hooks=/home/sandbox/.sbx
    mkdir -p modules && cat >modules/early.py
    cat <<EOF
await hello
copy $hooks/preload.so $SBX_BUILD/gen/preload-$NATIVE.so
file $hooks/preload.py import _sbx_preload
variable LD_PRELOAD=$hooks/preload.so
variable PYTHONPATH=/modules
argument python3
argument $hooks/preload.py
argument early
preload $1
EOF
}

# running CODE [STEP]...: prints the steps that deliver it, and then the others.
running() {
    printf '%s\n' "file main.py $1" 'variable PYTHONPATH=/modules' 'argument python3' \
        'argument main.py' "${@:2}"
}

@test "a Python that has imported ahead is locked down, and becomes the program" {
    preloading 20000 >script <<'EOF'
import os, socket, sys, time
print("only at import")
print("only at import", file=sys.stderr)
try:
    socket.socket(type=socket.SOCK_DGRAM)
except PermissionError:
    seen = ["refused", os.listdir("/workspace"), os.getpid()]
while time.process_time() < 1:
    pass
EOF
    running 'import os, sys; print(sys.modules["early"].seen == ["refused", [], os.getpid()])' \
        start 'await end' usage >run
    drive_to_end < <(cat script - run <<<$'await done\nclaim\nawait done')
    [[ $output =~ ^$'hello\ndone\ndone\nstarted\ndata True\nend 1\nusage '([0-9]+) ]] || show_captured
    ((BASH_REMATCH[1] < 500)) # of CPU time, where the import took 1000 ms
}

@test "a program that the waiting Python cannot serve gets a new one, and nothing of the old" {
    preloading 20000 >script <<'EOF'
import os, signal, subprocess
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
sleeper = subprocess.Popen(["sleep", "20"])
EOF
    local step code='import os, signal, sys; print("%s %d %d" % ("early" in sys.modules,'
    code+=' signal.getsignal(signal.SIGUSR1), sum(n.isdigit() for n in os.listdir("/proc"))))'
    drive_to_end < <(cat script && echo await 'done' && running "$code" start 'await end')
    expect_heard hello 'done' started "data True 1 4" "end 1"
    for step in $'variable PYTHONHASHSEED=1\nstart' $'file early.py pass\nstart' 'start 9'; do
        drive_to_end < <(cat script && echo await 'done' && running "$code" "$step" 'await end')
        expect_heard hello 'done' started "data False 0 3" "end 1"
    done
}

# fail_to_preload MILLISECONDS MODULE
fail_to_preload() { drive_to_end < <(preloading "$1" <<<"$2" && echo await unloaded); }

@test "imports that fail, hang, print without end or write to the workspace are stopped" {
    fail_to_preload 20000 'raise ValueError("not today")'
    [[ $output == $'hello\nunloaded 1 '*early*"not today"* ]] || show_captured
    fail_to_preload 300 'import time; time.sleep(20)'
    expect_heard hello "unloaded 2"
    fail_to_preload 20000 'for _ in range(10**4): print("x" * 999)'
    expect_heard hello "unloaded 4"
    fail_to_preload 20000 'open("log", "w").close()'
    expect_heard hello "unloaded 5"
}

@test "a Python that dies as it waits ends an idle pod, but not a claimed one" {
    preloading 20000 >script <<<'import signal; signal.alarm(2)'
    drive_to_end < <(cat script - <<<$'await done\nawait unloaded')
    expect_heard hello 'done' "unloaded 1"
    drive_to_end < <(
        cat script - <<<$'claim\nawait done\nawait done\nsleep 3.8'
        running 'import sys; print("early" in sys.modules)' start 'await end'
    )
    expect_heard hello 'done' 'done' started "data False" "end 1"
}

@test "a second Python to import ahead ends the agent" {
    preloading 20000 >script <<<pass
    drive "$NATIVE" < <(cat script - <<<$'await done\nargument true\npreload 1\nawait end')
    expect_heard hello 'done' "exit 4"
    expect_stderr "out of place"
}

# drive_live < SCRIPT: in place of the step server, a Python answers each line with its value or its
# error. The script begins with that frozen, and "step [LIMIT]... | LINE" is a whole step. What the
# start printed is left out, as is each "done".
drive_live() {
    cat >server.py <<'EOF'
import ctypes, os, socket, subprocess, sys, threading, time
def write(path, size):
    with open(path, "wb") as file:
        return file.write(bytes(size))
def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass
def tick(times):
    while True:
        times.append(time.monotonic())
        time.sleep(0.01)
def longest_gap(times):
    times = sorted([time.monotonic(), *times])
    return max(later - earlier for earlier, later in zip(times, times[1:]))
def await_line():
    sys.stdin.readline()
def sleepers(count):
    return len([subprocess.Popen(["sleep", "20"]) for _ in range(count)])
def keep_continuing():
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    for tenths in range(5, 50):
        libc.timer_create(1, (ctypes.c_int * 16)(0, 0, 18), ctypes.byref(timer)) # SIGCONT
        libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, tenths // 10, tenths % 10 * 10**8), None)
for line in sys.stdin:
    try:
        answer = eval(line)
    except OSError as error:
        answer = error.strerror
    os.write(1, b"%s\n" % str(answer).encode())
EOF
    {
        printf '%s\n' 'await hello' "copy /tmp/server.py $PWD/server.py" 'argument python3' \
            'argument /tmp/server.py' live 'input 0' 'await data' finish 'await idle' mark
        sed -E 's/^step (.*)\| (.*)/begin \1\ninput \2\nawait data\nfinish\nawait idle/'
    } >script
    drive_to_end <script
    [[ $output == $'hello\nstarted\ndata 0\nidle 1\n'* ]] || show_captured
    output=$(sed '1,4d; /^done$/d' <<<"$output")
}

@test "a live program keeps its state, does not run between steps, and each has its own usage" {
    drive_live <<'EOF'
step | (kept := bytearray(b"x") * (40 << 20), spin(0.5))[1]
usage
step | threading.Thread(target=tick, args=[times := [time.monotonic()]]).start()
held
sleep 0.8
step | len(kept) >> 20, longest_gap(times) >= 0.8
usage
EOF
    local expected=$'^data None\nidle 0\nusage ([0-9]+) [0-9]+\ndata None\nidle 0\nheld [45][0-9] 0 1\n'
    expected+=$'data \\(40, True\\)\nidle 0\nusage ([0-9]+) '
    [[ $output =~ $expected ]] || show_captured
    ((BASH_REMATCH[2] < BASH_REMATCH[1]))
}

@test "a live program that wakes itself between steps is ended" {
    drive_live <<<$'step | threading.Thread(target=spin, args=[20]).start() or keep_continuing()\nawait end'
    expect_heard "data None" "idle 0" "end 11"
}

@test "between steps an export has only what changed since the mark" {
    drive_live <<'EOF'
step | write("a", 1) + write("b", 1)
export
mark
step | write("b", 2)
export
mark
step | 1
EOF
    expect_heard "data 2" "idle 1" "archive a b" "data 2" "idle 1" "archive b" "data 1" "idle 0"
}

@test "padding holds a step to a smaller workspace, and gives way for the next" {
    drive_live <<EOF
step disk_padding=$((15 << 20)) | write("a", 2 << 20)
held
step | write("a", 2 << 20)
EOF
    [[ $output == $'data No space left on device\nidle 1\nheld '*$' 1 0\ndata 2097152\nidle 1' ]] || show_captured
}

@test "a step has IP sockets only with a network, and its connections and listeners end with it" {
    drive_live <<'EOF'
step | socket.socket(type=socket.SOCK_DGRAM)
listen 3128
begin has_ip=1
input (kept := socket.create_connection(("127.0.0.1", 3128)), spare := socket.socket(), await_line())[2]
await open
input go
await data
finish
await idle
step | kept.recv(1), spare.connect_ex(("127.0.0.1", 3128)), kept.close()
step | socket.socket(type=socket.SOCK_DGRAM)
listen 3128
begin has_ip=1
input (socket.create_connection(("127.0.0.1", 3128)), await_line())[1]
await open
input go
await data
finish
await idle
step has_ip=1 | socket.socket(type=socket.SOCK_SEQPACKET)
EOF
    expect_heard "data Permission denied" "idle 0" open "data None" "idle 0" "data (b'', 111, None)" "idle 0" \
        "data Permission denied" "idle 0" open "data None" "idle 0" "data Permission denied" "idle 0"
}

@test "a step whose proxy's port is taken ends the pod, and says so" {
    drive_live <<<$'step has_ip=1 | (kept := socket.create_server(("", 3128)), 1)[1]\nlisten 3128\nbegin\nawait end'
    expect_heard "data 1" "idle 0" "failed listen for the proxy" "end 10"
}

@test "a step is held to its own deadline, CPU rate, processes and files" {
    drive_live <<<$'step run_ms=5000 | 1\nbegin run_ms=200\nawait end'
    expect_heard "data 1" "idle 0" "end 3"
    drive_live <<<$'step cpu_millis=100 | spin(1)\nusage'
    (($(awk '/^usage/ { print $2 }' <<<"$output") < 300))
    drive_live <<<$'step pids=3 | sleepers(3)\nbegin pids=3\ninput sleepers(1)\nawait end'
    [[ $output == $'data 3\nidle 0\n'*"end 7" ]] || show_captured
    drive_live <<<$'step files=1 | write("a", 0)\nstep files=1 | write("b", 0)\nbegin files=1\ninput write("c", 0) + write("d", 0)\nawait end'
    [[ $output == $'data 0\nidle 1\ndata 0\nidle 1\n'*"end 6" ]] || show_captured
}

@test "a step that begins within another, or an export within one, ends the agent" {
    for frame in begin export; do
        drive "$NATIVE" <<<$'await hello\nargument cat\nlive\nawait started\n'"$frame"$'\nawait end'
        expect_heard hello started "exit 4"
        expect_stderr "out of place"
    done
}

@test "a tagged frame cannot be changed, dropped or repeated" {
    run -0 "$SBX_BUILD/unit/wire_tags"
    diff - <(echo "$output") <<'EOF'
a129ca6149be45e5
whole 2
dropped 0 garbled
repeated 1 garbled
channel 0 garbled
payload 0 garbled
tag 0 garbled
EOF
}
