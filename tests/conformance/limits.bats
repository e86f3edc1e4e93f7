#!/usr/bin/env bats
# Each limit holds, leaves room for what fits, and is named in the result.
# bats file_tags=both

load helpers

# Spins for the CPU seconds in its first argument, in as many processes as its second.
SPIN='
import os, sys, time
for _ in range(int(sys.argv[2])):
    if os.fork() == 0:
        while time.process_time() < float(sys.argv[1]):
            pass
        os._exit(0)
for _ in range(int(sys.argv[2])):
    os.wait()'

# Holds the MiB in its first argument, in each of as many processes as its second, for its third.
HOLD='
import os, sys, time
size, count, seconds = map(float, sys.argv[1:])
print("started")
for _ in range(int(count) - 1):
    if os.fork() == 0:
        break
held = b"x" * int(size * 2**20)
time.sleep(seconds)'

expect_denial() {
    expect "[.denials[] | [.limit, .field]] == [[\"$1\", \"$2\"]]"
}

@test "an endless loop ends at the wall clock" {
    execute_shell --start-timeout 2m --timeout 500ms <<<'while ((SECONDS < 60)); do :; done'
    expect_killed wall_clock
    expect '.exit_code == null and .signal == 9'
    expect '.message | contains("500ms") and contains("--timeout")'
    expect '.timings | .run_ms | . >= 500 and . < 30000'
}

@test "the wall clock covers the start, unless that has a limit of its own" {
    execute --timeout 200ms -- sleep 60
    expect_killed wall_clock
    expect '(.message | contains("wall_clock_ms")) and .timings.start_ms + .timings.run_ms >= 200'
}

@test "ignoring SIGTERM or stopping itself buys a program no time" {
    execute_shell --start-timeout 2m --timeout 500ms <<<'trap "" TERM INT HUP; sleep 60'
    expect_killed wall_clock
    expect '.timings.run_ms + .timings.collect_ms < 30000'
    execute_shell --start-timeout 2m --timeout 500ms <<<'(sleep 60; kill -CONT $$) & kill -STOP $$'
    expect_killed wall_clock
    expect '.timings.run_ms + .timings.collect_ms < 30000'
}

@test "a start that takes too long has a limit of its own" {
    jq -nc '{command: ["echo", "ran"], files: [range(15000) | {path: "\(.)/f", content: "x"}]}' >big
    sbx-contract --start-timeout 1ms <big >"$contract"
    capture "$SBX_RUNNER" "$contract"
    expect_killed wall_clock
    expect '.message | contains("start_timeout_ms")'
    expect '.started_at == null and .timings.run_ms == null and .signal == null and .stdout == ""'
}

@test "the start's limit does not bind a program that has started" {
    local_only "no pod starts within a second"
    execute --start-timeout 1s -- sleep 1.2
    expect '.status == "succeeded"'
    execute --start-timeout 1m --timeout 200ms -- sleep 60
    expect_killed wall_clock
    expect '(.message | contains("wall_clock_ms")) and .timings.run_ms >= 200'
}

@test "the CPU rate holds for all processes together" {
    not_under_gvisor "time spent waiting for the CPU counts as CPU time"
    execute_python --cpu 250m -- 0.2 2 <<<"$SPIN"
    expect '.status == "succeeded" and .usage.cpu_ms >= 380'
    expect '.usage.cpu_ms <= (.timings.start_ms + .timings.run_ms) / 4 + 200'
}

@test "CPU time is summed over all processes" {
    execute_python --cpu-time 500ms -- 0.3 8 <<<"$SPIN"
    expect_killed cpu_time
    expect '.usage.cpu_ms >= 500 and (.message | contains("cpu_time_ms"))'
}

@test "CPU time counts processes that have come and gone" {
    execute_shell --cpu-time 400ms <<'EOF'
while ((SECONDS < 20)); do (for ((i = 0; i < 2000; i++)); do :; done); done
EOF
    expect_killed cpu_time
}

@test "waiting costs no CPU time" {
    execute --cpu-time 300ms -- sleep 0.5
    expect '.status == "succeeded" and .usage.cpu_ms < 300'
}

@test "a memory bomb is killed, and what it printed is kept" {
    execute_python --memory 64Mi -- 256 1 20 <<<"$HOLD"
    expect_killed memory
    expect '.stdout == "started\n" and .signal == 9 and (.message | contains("64Mi"))'
    # The peak is not known if the pod's agent was killed too.
    expect '.usage.memory_peak_bytes >= 60 * 1048576 or
        (.usage.memory_peak_bytes == null and any(.denials[]; .detail | contains("OOMKilled")))'
}

@test "memory within the limit is allowed and measured" {
    execute_python --memory 128Mi -- 64 1 0.2 <<<"$HOLD"
    expect_lines started
    expect '.usage.memory_peak_bytes / 1048576 | . >= 64 and . <= 128'
}

@test "memory is summed over all processes" {
    execute_python --memory 96Mi -- 32 6 20 <<<"$HOLD"
    expect_killed memory
}

@test "memory that creeps past the limit is caught" {
    execute_python --memory 64Mi <<'EOF'
import time
held = [b"x" * (50 << 20)]
for _ in range(16):
    held.append(b"x" * (1 << 20))
    time.sleep(0.02)
time.sleep(20)
EOF
    expect_killed memory
}

@test "a child that takes too much memory ends the run" {
    execute_python --memory 64Mi <<'EOF'
import os, time
if os.fork() == 0:
    held = b"x" * (256 << 20)
time.sleep(20)
EOF
    expect_killed memory
}

@test "pages that processes share count once, and untouched ones not at all" {
    not_under_gvisor "gVisor's own memory counts, and grows with each process"
    execute_python --memory 128Mi <<'EOF'
import mmap, os, subprocess, time
reserved = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)
held = b"x" * (72 << 20)
for _ in range(100):
    subprocess.run(["true"])
for _ in range(5):
    if os.fork() == 0:
        time.sleep(0.3)
        os._exit(0)
for _ in range(5):
    os.wait()
print("fits")
EOF
    expect_lines fits
}

@test "shared mappings and written files count as memory" {
    execute_python --memory 64Mi <<'EOF'
import mmap, time
shared = mmap.mmap(-1, 128 << 20)
for _ in range(128):
    shared.write(b"x" * (1 << 20))
time.sleep(20)
EOF
    expect_killed memory
    execute_shell --memory 32Mi --workspace 128Mi <<<'head -c 100M /dev/zero >/tmp/big; sleep 20'
    expect_killed memory
}

@test "files and a shared mapping are added up" {
    execute_python --memory 96Mi <<'EOF'
import mmap, time
shared = mmap.mmap(-1, 60 << 20)
with open("file", "wb") as file:
    for _ in range(60):
        file.write(b"x" * (1 << 20))
        shared.write(b"x" * (1 << 20))
time.sleep(10)
EOF
    expect_killed memory
}

@test "a file that is mapped counts once" {
    execute_python --memory 96Mi <<'EOF'
import mmap, time
with open("/dev/shm/mapped", "w+b") as file:
    file.truncate(60 << 20)
    shared = mmap.mmap(file.fileno(), 0)
for _ in range(60):
    shared.write(b"x" * (1 << 20))
time.sleep(0.3)
print("fits")
EOF
    expect_lines fits
}

@test "TCP buffers do not escape a memory cgroup" {
    local_only
    cat >main.py <<'EOF'
import contextlib, socket
listener, held, sent = socket.create_server(("127.0.0.1", 0)), [], 0
while len(held) < 200 and sent < 100 << 20:
    held += socket.create_connection(listener.getsockname()), listener.accept()
    held[-2].setblocking(False)
    with contextlib.suppress(BlockingIOError):
        while True:
            sent += held[-2].send(bytes(65536))
print(sent >= 100 << 20)
EOF
    execute main.py
    expect_lines True
    [[ $output == *'"memory":"cgroup'* ]] || not_applicable "only a cgroup counts that memory"
    execute main.py --memory 32Mi
    expect '.reason == "memory" or .stdout == "False\n"'
}

@test "a program gets exactly its pids" {
    cat >forks <<'EOF'
import os, time
count = 1
try:
    while count < 20:
        if os.fork() == 0:
            time.sleep(20)
            os._exit(0)
        count += 1
except BlockingIOError:
    pass
print(count, flush=True)
os._exit(0)
EOF
    execute_python --pids 10 <forks
    expect_lines 10
    expect_denial pids pids
    expect '.usage.pids_peak == 10'
    execute_python --pids 30 <forks
    expect_lines 20
    expect '.denials == [] and .usage.pids_peak == 20'
}

@test "threads count as pids, and a failure names the limit" {
    execute_python --pids 8 <<'EOF'
import threading, time
try:
    for _ in range(20):
        threading.Thread(target=time.sleep, args=[20], daemon=True).start()
finally:
    print(threading.active_count())
    time.sleep(0.5)
EOF
    expect '.status == "failed" and .stdout == "8\n" and (.message | contains("(pids)"))'
    expect_denial pids pids
}

@test "a fork bomb is held at its pids" {
    execute_python --pids 16 <<'EOF'
import os, time
main = os.getpid()
refusals, refused = os.pipe()
for _ in range(7):
    try:
        os.fork()
    except BlockingIOError:
        os.write(refused, b".")
if os.getpid() == main:
    os.read(refusals, 1)
time.sleep(1 if os.getpid() == main else 20)
EOF
    expect '.status == "succeeded" and .usage.pids_peak == 16 and .cleanup == "complete"'
    expect_denial pids pids
}

@test "runs at once each have their own pids" {
    may_start_cold "a stream can outrun the pool"
    for _ in 1 2 3 4 5 6; do
        sbx-contract --pids 12 -- sh -c 'for i in 1 2 3 4 5 6 7 8; do sleep 0.5 & done; wait'
    done >"$contract"
    capture "$SBX_RUNNER" -j 6 "$contract"
    expect_all 'length == 6'
    expect '.status == "succeeded" and .stderr == "" and .denials == []'
}

@test "open files are limited" {
    execute_attempts --open-files 32 <<'EOF'
import os
attempt("29 more", lambda: [os.dup(0) for _ in range(29)])
attempt("one more", os.dup, 0)
EOF
    expect_lines "29 more ok" "one more EMFILE"
}

@test "opening too many files is named, even if the program closes them and succeeds" {
    cat >opens <<'EOF'
import errno, sys
files = []
try:
    while len(files) < int(sys.argv[1]):
        files.append(open("/dev/null"))
except OSError as error:
    print(errno.errorcode[error.errno])
for file in files:
    file.close()
EOF
    execute_python -- 1500 <opens
    expect_lines EMFILE
    expect_denial open_files open_files
    expect '.denials[0].detail | contains("1024") and contains("--open-files")'
    execute_python -- 1015 <opens
    expect '.status == "succeeded" and .stdout == "" and .denials == []'
    execute_python --open-files 2048 -- 1500 <opens
    expect '.status == "succeeded" and .stdout == "" and .denials == []'
}

@test "descriptors that a child leaks are named, also when one is left and a pipe needs two" {
    execute_shell --open-files 64 <<'EOF'
python3 -c 'import os, time
try:
    [os.pipe() for _ in range(64)]
finally:
    time.sleep(0.5)'
exit
EOF
    expect '.status == "failed" and (.message | endswith("(open_files)"))'
    expect_denial open_files open_files
}

@test "a high descriptor, a closing loop or the error's text is no denial" {
    execute_shell --open-files 64 <<'EOF'
cat <(sleep 0.1) <(true) <(true)
python3 -c 'import ctypes, os
os.dup2(0, 63)
for fd in range(3, 64):
    ctypes.CDLL(None).close(fd)'
echo "Too many open files" >&2
exit 1
EOF
    expect '.exit_code == 1 and .denials == []'
    expect '.warnings | any(contains("may have reached its limit of 64 (open_files"))'
}

# connect(2) on a UDP socket sends nothing, and these addresses are for documentation.
@test "connecting with no grant is named" {
    not_under_gvisor "no refused socket is noticed"
    execute_python <<<'from socket import *; socket(AF_INET, SOCK_DGRAM).connect(("192.0.2.1", 9))'
    expect '.status == "failed" and (.message | contains("--capability"))'
    expect_denial network capabilities
    is_local || return 0
    [[ -e /proc/net/snmp6 ]] || return 0
    execute_python <<<'from socket import *; socket(AF_INET6, SOCK_DGRAM).connect(("2001:db8::1", 9))'
    expect_denial network capabilities
}

@test "looking up a name with no grant fails at once, and is named" {
    not_under_gvisor "no refused socket is noticed"
    execute_attempts --timeout 1m <<'EOF'
import socket, sys, time
is_musl = getattr(sys.implementation, "_multiarch", "").endswith("musl")
began = time.monotonic()
try:
    socket.getaddrinfo("service.invalid", 443)
except PermissionError if is_musl else socket.gaierror:
    print("unknown", time.monotonic() - began < 4)
EOF
    expect_lines "unknown True"
    expect_denial network capabilities
}

@test "Unix sockets, a test for IPv4 or IPv6 and the local loopback are no denial" {
    execute_python <<'EOF'
import contextlib, ctypes, socket
socket.socketpair()
ctypes.CDLL(None).socket(socket.AF_INET, socket.SOCK_STREAM, 0)  # as every JVM does
with contextlib.suppress(OSError):
    socket.socket(socket.AF_INET6).bind(("::1", 0))
EOF
    expect '.status == "succeeded" and .denials == []'
    is_local || return 0
    execute_attempts <<'EOF'
from socket import *
server = create_server(("", 0))
attempt("open", create_connection, ("localhost", server.getsockname()[1]))
attempt("closed", socket().connect, ("127.0.0.1", 9))
attempt("datagram", socket(AF_INET, SOCK_DGRAM).sendto, b"x", ("127.0.0.1", 9))
attempt("own name", lambda: (getfqdn(), getaddrinfo(gethostname(), 80)))
EOF
    expect_lines "open ok" "closed ECONNREFUSED" "datagram ok" "own name ok"
    expect '.denials == []'
}

@test "a program can lower its limits but not raise them" {
    execute_python --open-files 32 <<'EOF'
import glob, os, resource
def change(limit, value):
    try:
        resource.setrlimit(limit, (value, value))
        return "changed"
    except ValueError:
        return "refused"
print(change(resource.RLIMIT_NOFILE, 33), change(resource.RLIMIT_NOFILE, 31))
most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
print("refused" if most < 0 else change(resource.RLIMIT_NPROC, most + 1))
change(resource.RLIMIT_CORE, 1 << 20)
print(change(resource.RLIMIT_RTPRIO, 1), max(resource.getrlimit(resource.RLIMIT_CORE)) <= 1)
print([path for path in glob.glob("/sys/fs/cgroup/*") if os.access(path, os.W_OK)])
EOF
    expect_lines "refused changed" refused "refused True" "[]"
}

@test "filling the disk is denied at the workspace's size" {
    execute_shell --workspace 1Mi <<<'head -c 16M /dev/zero >.big || { wc -c <.big; exit 1; }'
    expect '.status == "failed" and .stdout == "1048576\n" and (.stderr | contains("No space"))'
    expect '.message | contains("1Mi") and contains("workspace_bytes")'
    expect_denial workspace workspace_bytes
}

@test "/tmp, HOME and /dev/shm share the workspace's size" {
    cat >fill <<'EOF'
for place in . /tmp ~ /dev/shm; do
    head -c 300K /dev/zero >$place/.part 2>/dev/null && echo fits || echo full
done
EOF
    execute_shell --workspace 1Mi <fill
    expect_lines fits fits fits full
    expect_denial workspace workspace_bytes
    execute_shell --workspace 2Mi <fill
    expect_lines fits fits fits fits
    expect '.denials == []'
}

@test "the files that a program is given do not use up its workspace" {
    head -c 2M /dev/zero >input
    execute_shell --input input --workspace 1Mi --workspace-files 2 <<<'head -c 900K input >.copy'
    expect '.status == "succeeded" and .denials == []'
}

@test "new files are counted over all writable places" {
    local_only "a pod kills the program instead"
    execute_shell --workspace-files 20 <<'EOF'
made=0
for name in {1..50}; do
    for place in . /tmp ~ /dev/shm; do
        true 2>/dev/null >$place/$name && made=$((made + 1))
    done
done
echo $made
EOF
    expect_lines 20
    expect_denial workspace workspace_files
}

@test "a flood of output is killed and cut at the limit" {
    execute_shell --max-output 10Ki <<<'yes | head -c 100M; sleep 20'
    expect_killed output
    expect '.truncated and .stdout == "y\n" * 5120 and (.message | contains("output_bytes"))'
}

@test "stdout and stderr share the output limit, to the byte" {
    execute_shell --max-output 10 <<<'printf 12345; printf 12345 >&2'
    expect '.status == "succeeded" and .stdout + .stderr == "1234512345" and .truncated == false'
    execute_shell --max-output 9 <<<'printf 12345; printf 12345 >&2'
    expect_killed output
    expect '.truncated and (.stdout + .stderr | length) == 9'
}

@test "enforcement names the mechanisms that really hold" {
    local_only
    seal_shell --pids 17 <<<"exec -a $mark sleep 60"
    start_runner
    eventually programs_are 1
    cp "/proc/$(program_pids)"/{cgroup,limits} .
    kill -TERM "$pid"
    finish
    read_results stdout

    held_by() {
        if grep -Eq "[:,]$1[:,].*/sbx-[^/]*$" cgroup; then
            echo '== "cgroup-v1"'
        elif grep -q '^0::.*/sbx-[^/]*$' cgroup; then
            echo "| IN(\"cgroup-v2\", \"$2\")" # not every controller need be delegated
        else
            echo "== \"$2\""
        fi
    }
    expect ".enforcement.memory $(held_by memory supervisor)"
    expect ".enforcement.cpu $(held_by cpu supervisor)"
    expect ".enforcement.pids $(held_by pids rlimit)"
    grep -Eq '^Max processes +18 +18 ' limits || expect '.enforcement.pids != "rlimit"'
    expect '.enforcement | .network == "namespace" and .syscalls == "seccomp"
        and (.filesystem | startswith("namespace"))'
}

@test "a policy that demands cgroups gets them, or nothing runs" {
    local_only
    execute -- echo ran
    local has_cgroups
    has_cgroups=$(jq '.enforcement | [.memory, .pids, .cpu] | all(startswith("cgroup"))' <<<"$output")
    use_policy <<<'local: {require_cgroups: true}'
    execute -- echo ran
    if [[ $has_cgroups == true ]]; then
        expect_lines ran
    else
        expect_status 4
        expect '.status == "error" and .reason == "isolation" and .stdout == ""'
    fi
}
