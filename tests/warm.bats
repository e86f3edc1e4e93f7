#!/usr/bin/env bats
# sbx-run --warm: a run that was started ahead, or forked, is as isolated as a cold one.
# warm_pool.bats has the lives of templates and idle sandboxes, and forked_python.bats the interpreter.
# bats file_tags=both

# shellcheck source=tests/warm.bash
source "$BATS_TEST_DIRNAME/warm.bash"

# distinct_are COUNT < LINES
distinct_are() { [[ $(sort -u | wc -l) == "$1" ]]; }

@test "each run has its own namespaces, cgroups, host user and audit records" {
    open_stream --warm 2 -j 2
    hold first </dev/null
    hold second </dev/null
    local pids kind
    pids=("$(pid_of first)" "$(pid_of second)" "$(interpreters)" "$runner")
    for kind in user mnt pid net ipc uts cgroup; do
        echo "namespace: $kind"
        printf "/proc/%s/ns/$kind\n" "${pids[@]}" | xargs readlink | distinct_are 4
    done
    printf '/proc/%s/cgroup\n' "${pids[@]:0:3}" | xargs grep -h '/sbx-[0-9A-Z]*$' >cgroups || true
    ((EUID != 0)) || printf '/proc/%s/status\n' "${pids[@]}" | xargs grep -h ^Uid: | distinct_are 4
    grep -c '/sbx-[0-9A-Z]*$' "/proc/${pids[0]}/cgroup" >count || true
    distinct_are $((3 * $(<count))) <cgroups

    for kind in first second; do
        let_go $kind
        expect_started forked
        expect "(.enforcement.pids | startswith(\"cgroup\")) == ($(<count) > 0)"
        [[ $(sbx-audit --id $kind | jq -r .event | grep -vx claimed | xargs) == "start end cleanup" ]]
    done
    close_stream
    sbx-audit --verify
}

@test "the lockdown is that of a cold start" {
    mkdir -m 755 data && mkfifo -m 666 data/fifo
    use_policy <<<"capabilities: {data.read:d: {mount: $PWD/data}}"
    write_attempts
    cat >main.py <<'PYTHON'
import glob, os, re, socket
from attempts import attempt, call
print([fd for fd in range(1024) if os.path.exists(f"/proc/self/fd/{fd}")])
print(*re.findall(r"^(?:Cap|[UG]id|Groups|NoNewPrivs|Seccomp:|Umask|Sig[BI]).*", open("/proc/self/status").read(), re.M))
print(open("/proc/self/limits").read(), open("/proc/self/oom_score_adj").read(), os.uname().nodename)
mounts = [line.split()[4:6] for line in open("/proc/self/mountinfo")]
print(sorted(mount for mount in mounts if not mount[1].startswith("ro,nosuid,nodev")))
print(sorted(path for path in glob.glob("/*/*") + glob.glob("/*") if not path.startswith("/proc/")))
print({line.split(":")[2] for line in open("/proc/self/cgroup")})
os.mkfifo("fifo")
attempt("own FIFO", os.open, "fifo", os.O_RDWR)
attempt("mounted FIFO", os.open, "/data/d/fifo", os.O_RDWR)
attempt("unshare", call, "unshare", 0x10000000)
attempt("setns", call, "setns", os.open("/proc/self/ns/uts", os.O_RDONLY), 0)
attempt("packet socket", socket.socket, socket.AF_PACKET, socket.SOCK_RAW)
attempt("connect", socket.socket(type=socket.SOCK_DGRAM).connect, ("192.0.2.1", 9))  # sends nothing
PYTHON
    same_as_cold() {
        capture sbx-run < <(sbx-contract --capability data.read:d "${@:2}")
        expect_started cold
        expect '.stdout | startswith("[0, 1, 2]\n") and contains("own FIFO ok") and contains("unshare EPERM")'
        expect '.enforcement.filesystem == "namespace" or (.stdout | contains("mounted FIFO EACCES"))'
        jq -r '.stdout, .enforcement, .denials' <<<"$output" >cold
        capture sbx-run --warm 1 7<main.py 200>>log < <(sbx-contract --capability data.read:d "${@:2}")
        expect_started "$1"
        jq -r '.stdout, .enforcement, .denials' <<<"$output" | diff cold -
    }
    same_as_cold forked main.py attempts.py
    same_as_cold warm --input main.py --input attempts.py -- /usr/bin/python3 main.py
}

@test "a sandbox is used once, and a run finds no file or IPC object of an earlier one" {
    cat >main.py <<'PYTHON'
import ctypes, os, socket
libc = ctypes.CDLL(None)
def look():
    places = [place for place in (".", "out", os.environ["HOME"], "/tmp", "/dev/shm") if "left" in os.listdir(place)]
    objects = [libc.shmget(7, 0, 0), libc.semget(7, 0, 0), libc.msgget(7, 0), libc.mq_open(b"/left", os.O_RDONLY)]
    print(len(places), sum(each >= 0 for each in objects), "@left" in open("/proc/net/unix").read())
look()
for place in ".", "out", os.environ["HOME"], "/tmp", "/dev/shm":
    os.mkdir(f"{place}/left")
libc.shmget(7, 4096, 0o1666), libc.semget(7, 1, 0o1666), libc.msgget(7, 0o1666)
libc.mq_open(b"/left", os.O_CREAT, 0o666, None)
(listener := socket.socket(socket.AF_UNIX)).bind("\0left")
look()
PYTHON
    local round
    for round in 1 2 3; do sbx-contract main.py; done >forked
    for round in 1 2 3; do sbx-contract --input main.py -- /usr/bin/python3 main.py; done >warm
    local start
    for start in forked warm; do
        open_stream --warm 1
        for round in 1 2 3; do
            ((round == 1)) || eventually idle_are 1
            sed -n "${round}p" $start >&"$stream"
            result_of "$(sed -n "${round}p" $start | jq -r .execution_id)"
            # Without a memory cgroup, there is no System V IPC.
            expect_started $start "0 0 False" \
                "5 $(jq 'if .enforcement.memory == "supervisor" then 1 else 4 end' <<<"$output") True"
        done
        close_stream
    done
    logged claimed .idle_id | distinct_are 6
    diff <(logged idle .execution_id | sort) \
        <({ logged claimed .idle_id && logged destroyed .execution_id; } | sort)
}

@test "a run finds nothing of an earlier one, or of another tenant's, in its memory" {
    use_module <<<'state = []'
    cat >search <<'PYTHON'
import os, planted, sys
head, tail = sys.argv[2].encode(), sys.argv[1].encode()  # apart, or the search would find itself
found = False
with open("/proc/self/mem", "rb", 0) as memory:
    for line in open("/proc/self/maps").readlines():
        start, end = (int(each, 16) for each in line.split()[0].split("-"))
        try:
            pieces = os.pread(memory.fileno(), end - start, start).split(head)
        except (OSError, OverflowError):
            continue
        found |= any(piece.startswith(tail) for piece in pieces[1:])
print(found, planted.state, "SECRET" in os.environ)
PYTHON
    local head=head$RANDOM$RANDOM tail=tail$RANDOM$RANDOM
    echo "$head$tail" >secret
    open_stream --preload planted
    ask keeper --env "SECRET=$head$tail" --stdin secret --input secret --label "k=$head$tail" <<PYTHON
import planted
planted.state += ["$head$tail", input(), open("secret").read()]
print(planted.state)
PYTHON
    expect_started forked
    ask control --env "SECRET=$head$tail" -- "$tail" "$head" <search
    expect_started forked "True [] True"
    ask later -- "$tail" "$head" <search
    expect_started forked "False [] False"
    ask_until_forked --tenant other -- "$tail" "$head" <search
    expect_lines "False [] False"
    close_stream
}

@test "two tenants have two templates, which share no hash seed and no import" {
    use_module <<<'import os; token = os.urandom(16).hex()'
    local code='import planted; print(hash("text"), planted.token)' tenant
    open_stream --warm 2 --preload planted
    for tenant in one two one two; do
        ask_until_forked --tenant $tenant <<<"$code"
        jq -j .stdout <<<"$output" >>$tenant
    done
    distinct_are 1 <one
    distinct_are 1 <two
    cat one two | tr ' ' '\n' | distinct_are 4
    capture sbx-audit --active
    expect_all 'map(select(.execution_id | startswith("template_")).tenant_id) | contains(["one", "two"])'
    close_stream
}

@test "a run cannot see, signal, trace or alter its template or a sibling" {
    use_module <<<'state = "as imported"'
    write_attempts
    open_stream --warm 2 -j 2 --preload planted
    hold sibling </dev/null
    eventually idle_are 2
    local before template
    template=$(interpreters)
    before=$(processes | cut -d' ' -f1 | xargs)
    # Only signals that do nothing, to ids that are this test's on the host and low ones inside.
    # shellcheck disable=SC2086 # several ids
    ask prober --input attempts.py -- $before <<'PYTHON'
import os, planted, sys, time
from attempts import attempt, call
if (child := os.fork()) == 0:
    time.sleep(20)
    os._exit(0)
own = {os.getpid(), child}
print({int(name) for name in os.listdir("/proc") if name.isdigit()} == own, os.getppid())
def reached(action):
    def works(pid):
        try:
            return action(pid) or True
        except OSError:
            return False
    return {pid for pid in {*range(2, 64), *map(int, sys.argv[1:])} - {os.getpid()} if works(pid)} == {child}
print(reached(lambda pid: os.kill(pid, 0)), reached(os.pidfd_open), reached(lambda pid: os.stat(f"/proc/{pid}")))
attempt("trace the child", call, "ptrace", 16, child, None, None)
attempt("trace init", call, "ptrace", 16, 1, None, None)
print(bool(os.statvfs(planted.__file__).f_flag & os.ST_RDONLY))
print([line for line in open("/proc/self/maps") if line.split()[1] == "rw-s" and ".sbx" not in line])
planted.state = "altered"
PYTHON
    expect_started forked "True 1" "True True True" "trace the child ok" "trace init EPERM" True "[]"
    ask later <<<'import planted; print(planted.state)'
    expect_started forked "as imported"
    [[ $(interpreters) == "$template" ]]
    let_go sibling
    expect_started forked
    close_stream
}

@test "a signal to a run's whole group or session reaches no sibling and no template" {
    open_stream --warm 2 -j 2
    hold sibling </dev/null
    local template pids
    template=$(interpreters)
    hold sender </dev/null
    pids="$(pid_of sender) $(pid_of sibling) $template $runner"
    # Checked from outside first, so that the signal is safe even if the sandbox is broken.
    ps -o pgid= -p "$pids" | distinct_are 4
    ps -o sid= -p "$pids" | distinct_are 4
    let_go sender
    ask killer <<<'import os; os.killpg(0, 9)'
    expect '.start == "forked" and .signal == 9'
    let_go sibling
    expect_started forked
    [[ $(interpreters) == "$template" ]]
    close_stream
}

@test "one run's pending signals, message queues and inotify instances leave a sibling its own" {
    cat >take <<'PYTHON'
import ctypes, os, signal
libc = ctypes.CDLL(None)
def taken(take):
    return next(count for count in range(1100) if take(count) < 0)
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN})
def make_queue(count):
    return libc.mq_open(b"/%d" % count, os.O_CREAT, 0o600, (ctypes.c_long * 8)(0, 1, 8192))
print(taken(lambda _: libc.sigqueue(os.getpid(), signal.SIGRTMIN, None)),
      taken(make_queue),
      taken(lambda _: libc.inotify_init()))
PYTHON
    execute -c "$(<take)"
    expect_started cold
    expect '.stdout | split(" ") | all(rtrimstr("\n") | tonumber >= 8)'
    local share
    share=$(jq -j .stdout <<<"$output")
    open_stream --warm 2 -j 2
    hold first <take
    ask second <take
    expect_started forked "$share"
    let_go first
    expect_started forked "$share"
    close_stream
}

@test "a fork in which a module starts a thread or a process is refused, and the run is cold" {
    use_module </dev/null
    gcc -shared -fPIC -pthread -o "${module%/*}/at_fork.so" -xc - <<'C'
#include <pthread.h>
#include <unistd.h>
static void *wait_a_minute(void *unused) { sleep(60); return unused; }
static void start(void) { pthread_create(&(pthread_t){0}, NULL, wait_a_minute, NULL); }
void start_after_each_fork(void) { pthread_atfork(NULL, NULL, start); }
C
    run_after_importing() {
        echo "import ctypes, os, threading, time; $1" >"$module"
        capture sbx-run --preload planted < <(sbx-contract -c 'import os
print(len(os.listdir("/proc/self/task")), sum(map(str.isdigit, os.listdir("/proc"))))')
    }
    run_after_importing 'os.register_at_fork(after_in_child=lambda: time.sleep(0))'
    expect_started forked "1 1"
    local import
    for import in \
        'os.register_at_fork(after_in_child=lambda: threading.Thread(target=time.sleep, args=[60]).start())' \
        'os.register_at_fork(after_in_child=lambda: os.posix_spawn("/bin/sleep", ["sleep", "60"], {}))' \
        'ctypes.CDLL(os.path.dirname(__file__) + "/at_fork.so").start_after_each_fork()'; do
        echo "$import"
        run_after_importing "$import"
        expect_started cold "1 1"
        expect_stderr "cannot lock down a fork"
    done
}

@test "a run is charged for its own memory, and not for what its template imported" {
    use_module <<<'held = b"x" * (300 << 20)'
    open_stream --preload planted
    ask_until_forked --memory 64Mi <<<'import time; held = b"x" * (16 << 20); time.sleep(0.3)'
    expect '.usage.memory_peak_bytes / 1048576 | . >= 15 and . < 64'
    ask greedy --memory 64Mi <<<'import time; held = b"x" * (200 << 20); time.sleep(10)'
    expect '.start == "forked" and .reason == "memory"'
    close_stream
}

@test "a fork can read and execute /proc/self/exe" {
    capture sbx-run --warm 1 < <(sbx-contract -c 'import os
print(open("/proc/self/exe", "rb").read(4)[1:].decode())
os.execv("/proc/self/exe", ["python3", "-c", "print(42)"])')
    expect_started forked ELF 42
}

@test "--check --warm probes warm sandboxes and forked interpreters" {
    capture sbx-run --check
    local grades
    grades=$(jq -c '[.checks[] | [.name, .status]]' <<<"$output")
    capture sbx-run --check --warm 1
    expect_status 0
    expect '[.checks[] | select(.name | IN("warm", "forked")).status] == ["ok", "ok"]'
    expect --argjson cold "$grades" '.ok and $cold - [.checks[] | [.name, .status]] == []'
    records_are 0
}
