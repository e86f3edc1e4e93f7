#!/usr/bin/env bats
# What a program cannot see, reach or become. Each test also shows its probe working.
# bats file_tags=both

load helpers

@test "the environment is built from nothing" {
    export RUNNER_SECRET=$mark https_proxy=http://$mark.invalid
    execute_shell --env GIVEN=yes <<'EOF'
env
cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n'
EOF
    expect '.stdout | contains("GIVEN=yes") and contains("PATH=") and contains("UTF-8")'
    expect '.stdout | contains(env.RUNNER_SECRET) or contains("SBX_") or contains("BATS_") | not'
}

@test "a walk of / finds the program's own files and none of the host's" {
    local_only
    touch "$mark.given" "$mark.beside" "$HOME/$mark.home"
    execute_shell "$mark.given" -- "$mark" "$SBX_STATE_DIR" "$SBX_BUILD" <<'EOF'
timeout 20 find / \( -path /proc -o -path '/usr/*/*' \) -prune -o -name "$1*" -print 2>/dev/null
ls -d "$2" "$3" /root /run /srv /mnt /var/log /etc/{shadow,ssh,machine-id,ssl/private} \
    /usr/src /usr/local/etc /sys/fs/cgroup/{,memory/}cgroup.procs /sys/class /sys/kernel 2>/dev/null
find /dev -type b
echo /home/*
EOF
    expect_lines "/workspace/$mark.given" /home/sandbox
}

@test "only the workspace, HOME, /tmp and /dev/shm are writable" {
    execute_python <<'EOF'
import os
for path in "/ /etc /etc/passwd /usr/bin /usr/lib /dev /home /proc/sys/kernel/hostname".split():
    if os.access(path, os.W_OK) and not os.statvfs(path).f_flag & os.ST_RDONLY:
        print(path)
print(all(os.access(path, os.W_OK) for path in (".", os.environ["HOME"], "/tmp", "/dev/shm")))
EOF
    expect_lines True
}

@test "the runner's descriptors stay outside" {
    echo secret >secret
    execute_python 7<secret 200>>log <<'EOF'
import os, stat
def is_open(fd):
    return os.path.exists(f"/proc/self/fd/{fd}")
print([fd for fd in range(1024) if is_open(fd)])
print([stat.S_ISFIFO(os.fstat(fd).st_mode) for fd in range(3)])
EOF
    expect_lines "[0, 1, 2]" "[True, True, True]"
}

@test "a program sees and signals only its own processes" {
    local_only
    background sleep 60
    execute_attempts -- "$pid" <<'EOF'
import os, subprocess, sys
child = subprocess.Popen(["sleep", "60"])
print({int(name) for name in os.listdir("/proc") if name.isdigit()} == {os.getpid(), child.pid})
attempt("child", os.kill, child.pid, 0)
attempt("outsider", os.kill, int(sys.argv[1]), 0)
child.kill()
EOF
    expect_lines True "child ok" "outsider ESRCH"
}

@test "the program's parent cannot be read" {
    not_under_gvisor "only its memory is closed"
    execute_attempts <<'EOF'
import os
def readable(pid):
    return [name for name in ("environ", "mem", "fd/0", "root/usr")
            if os.access(f"/proc/{pid}/{name}", os.R_OK)]
print(readable(os.getpid()), readable(os.getppid()))
EOF
    expect_lines "['environ', 'mem', 'fd/0', 'root/usr'] []"
}

@test "two runs at once share no file, process or port" {
    local_only
    seal_shell <<'EOF'
touch {.,~,/tmp,/dev/shm}/"$MARK"
exec -a "$MARK" /usr/bin/python3 -c 'import socket, time
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1])
time.sleep(60)'
EOF
    start_runner --raw
    eventually has_text stdout .
    execute_shell --env "MARK=$mark" -- "$(<stdout)" <<'EOF'
exec 2>/dev/null
touch "$MARK.own"
ls {.,~,/tmp,/dev/shm}/"$MARK"*
cat /proc/[0-9]*/cmdline | grep -c "create_serve[r]"
: <>"/dev/tcp/127.0.0.1/$1" || echo refused
EOF
    expect_lines "./$mark.own" 0 refused
    kill -TERM "$pid"
    finish
}

@test "listeners on the host's loopback are out of reach" {
    local_only
    background /usr/bin/python3 -c '
import socket, sys, time
tcp = socket.create_server(("127.0.0.1", 0))
unix = socket.create_server("\0" + sys.argv[1], family=socket.AF_UNIX)
print(tcp.getsockname()[1], flush=True)
time.sleep(60)' "$mark" >port
    eventually has_text port .
    execute_attempts -- "$(<port)" "$mark" <<'EOF'
import socket, sys
attempt("tcp", socket.socket().connect, ("127.0.0.1", int(sys.argv[1])))
attempt("abstract", socket.socket(socket.AF_UNIX).connect, "\0" + sys.argv[2])
EOF
    expect_lines {tcp,abstract}" ECONNREFUSED"
    capture /usr/bin/python3 main.py "$(<port)" "$mark"
    expect_output $'tcp ok\nabstract ok'
}

@test "the network is a loopback with no route out" {
    local_only
    execute_shell <<'EOF'
awk 'NR > 1 { print "route", $1 }' /proc/net/route
awk '$NF != "lo" { print "route", $NF }' /proc/net/ipv6_route 2>/dev/null
grep -o 'lo:' /proc/net/dev
EOF
    expect_lines lo:
}

@test "every namespace is the sandbox's own" {
    local_only
    local links=(/proc/self/ns/{user,mnt,pid,net,ipc,uts,cgroup})
    execute -- readlink "${links[@]}"
    expect --arg host "$(readlink "${links[@]}")" \
        '(.stdout | split("\n")) - ($ARGS.named.host | split("\n")) - [""] | length == 7'
}

@test "the runner's terminal is out of reach" {
    cat >probe.sh <<'EOF'
for fd in 0 1 2; do test -t $fd && echo "terminal on $fd"; done
{ echo "wrote to /dev/tty" >/dev/tty; } 2>/dev/null
echo "probe ended"
EOF
    seal probe.sh
    in_terminal() {
        /usr/bin/python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' "$@" </dev/null |
            tr -d '\r' | grep -v '^sbx-pod: '
    }
    capture in_terminal bash probe.sh
    expect_output "$(printf '%s\n' "terminal on "{0,1,2} "wrote to /dev/tty" "probe ended")"
    capture in_terminal "$SBX_RUNNER" --raw "$contract"
    expect_output "probe ended"
}

@test "a program has no capabilities and can gain none" {
    not_under_gvisor "/proc does not show all of that"
    execute -- awk '/^(Cap|NoNewPrivs|Seccomp:)/ { printf "%s%s ", $1, $2 }' /proc/self/status
    expect '.stdout | test("^(Cap[A-Za-z]+:0+ ){5}NoNewPrivs:1 Seccomp:2 $")'
}

@test "forbidden system calls fail with an errno, and the program goes on" {
    execute_attempts <<'EOF'
import os
CLONE_FILES, CLONE_NEWNS, CLONE_NEWUSER = 0x400, 0x20000, 0x10000000
attempt("unshare files", call, "unshare", CLONE_FILES)
attempt("user namespace", call, "unshare", CLONE_NEWUSER)
attempt("mount namespace", call, "unshare", CLONE_NEWNS)
attempt("mount", call, "mount", b"none", b"out", b"no-such-type", 0, None)
attempt("chroot", os.chroot, "out")
attempt("ptrace", call, "ptrace", 0, 0, None, None)
attempt("clone3", call, "syscall", 435, None, 0)
attempt("io_uring", call, "syscall", 425, 0, None)
EOF
    local harmless=ok mounts=EPERM
    is_local || harmless=EPERM # the container runtime's own filter refuses every unshare
    ! is_under_gvisor || harmless=ok mounts=ok # it has no such filter, and ignores CLONE_NEWNS
    expect_lines "unshare files $harmless" "user namespace EPERM" "mount namespace $mounts" \
        {mount,chroot,ptrace}" EPERM" {clone3,io_uring}" ENOSYS"
}

@test "rare socket families are refused" {
    execute_attempts <<'EOF'
from socket import *
attempt("unix", socket, AF_UNIX)
attempt("packet", socket, AF_PACKET, SOCK_RAW)
attempt("vsock", socket, AF_VSOCK)
attempt("alg", socket, AF_ALG)
attempt("uevent", socket, AF_NETLINK, SOCK_RAW, 15)
EOF
    expect_lines "unix ok" {packet,vsock,alg,uevent}" EAFNOSUPPORT"
}

@test "no socket type leads to a rare protocol" {
    execute_attempts <<'EOF'
from socket import *
attempt("unix", socket, AF_UNIX, SOCK_SEQPACKET)
for family in AF_INET, AF_INET6:
    for kind in range(SOCK_RDM, 11):
        attempt(kind, socket, family, kind)
EOF
    local refusal=ESOCKTNOSUPPORT
    is_local || refusal=EACCES # as for every IP socket
    expect_lines "unix ok" {{4..10},{4..10}}" $refusal"
}

@test "on the host the program is never root" {
    needs_this_machine
    seal_shell <<<"exec -a $mark sleep 60"
    start_runner
    eventually programs_are 1
    local ids
    ids=$(grep -E '^(Uid|Gid|Groups):' "/proc/$(program_pids)/status")
    echo "$ids"
    [[ $ids == Uid:*Gid:* ]]
    ((EUID != 0)) || [[ ! $ids =~ [[:space:]]0([[:space:]]|$) ]]
    kill -TERM "$pid"
    finish
}

@test "signals that the runner's caller ignores are not ignored inside" {
    not_under_gvisor "/proc does not show that"
    seal -- grep -E '^Sig(Blk|Ign)' /proc/self/status
    capture env --ignore-signal=HUP,PIPE,CHLD,USR1 --block-signal=USR2 "$SBX_RUNNER" "$contract"
    expect_lines Sig{Blk,Ign}$':\t0000000000000000'
}

@test "sendfile and splice move data between files, sockets and the standard streams" {
    execute_python <<'EOF'
import os, socket
with open("text", "w") as file:
    file.write("one\ntwo\n")
source = os.open("text", os.O_RDONLY)
near, far = socket.socketpair()
os.sendfile(1, source, None, 4)
os.sendfile(near.fileno(), source, 4, 4)
os.splice(far.fileno(), 1, 4)
EOF
    expect_lines one two
}

# Sleeps in splice, with the lock of its stdout and with text in that pipe.
HOLD_PIPE='
import os, socket, sys, threading, time
near, far = socket.socketpair()
def hold():
    while os.splice(far.fileno(), 1, 100):
        pass
holder = threading.Thread(target=hold, daemon=True)
holder.start()
for _ in range(5):
    near.send(b"held\n")
    time.sleep(0.02)'

@test "a program that sleeps in splice is still held to its limits" {
    execute_python --cpu-time 1s --timeout 60s <<EOF
$HOLD_PIPE
while time.process_time() < 20:
    pass
EOF
    expect_killed cpu_time
    expect '.stdout == "held\n" * 5 and .usage.cpu_ms < 5000'
}

@test "a splice that never sleeps, and is starved of the CPU, does not lift the limits" {
    local_only
    execute_python --cpu-time 1s --timeout 60s <<'EOF'
import os, socket, threading, time
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
server = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(server.getsockname())
far = server.accept()[0]
def hold():
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    while os.splice(far.fileno(), 1, 100):
        pass
threading.Thread(target=hold, daemon=True).start()
for _ in range(5):
    near.send(b"held\n")
    time.sleep(0.02)
while time.process_time() < 8:
    far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 1)
    far.shutdown(socket.SHUT_WR)
EOF
    expect_killed cpu_time
    expect '.usage.cpu_ms < 2500'
}

@test "a program that sleeps in splice can be cancelled" {
    printf '%s\n' "$HOLD_PIPE" 'print("asleep", file=sys.stderr)' 'time.sleep(60)' >main.py
    seal --timeout 2m main.py
    start_runner --raw
    eventually has_text stderr asleep
    kill -TERM "$pid"
    finish
    ((status == 143))
}

@test "a splice that waits goes on when its data comes" {
    execute_python <<EOF
$HOLD_PIPE
time.sleep(0.5)
near.send(b"late\n")
near.close()
holder.join()
EOF
    expect_lines held held held held held late
}

@test "a program cannot make process 1 work for it outside its limits" {
    local_only
    cat >main.py <<'EOF'
import contextlib, os, resource, time
limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
for fd in range(limit - 15, limit):
    os.dup2(0, fd)
end = time.monotonic() + 1.5
while time.monotonic() < end:
    with contextlib.suppress(OSError):
        os.close(limit - 16)
EOF
    seal main.py
    TIMEFORMAT='%3U + %3S'
    { time capture "$SBX_RUNNER" "$contract"; } 2>spent
    expect ".status == \"succeeded\" and ($(<spent)) * 1000 - .usage.cpu_ms < 700"
}

@test "ptrace can stop and read only the program's own processes" {
    execute_attempts <<'EOF'
import ctypes, os, time
POKEDATA, ATTACH, DETACH, SEIZE = 5, 16, 17, 0x4206
def trace(request, pid):
    call("ptrace", request, pid, None, None)
others = {1} | {int(name) for name in os.listdir("/proc") if name.isdigit()} - {os.getpid()}
child = os.fork()
if child == 0:
    time.sleep(20)
    os._exit(0)
attempt("seize", trace, SEIZE, child)
attempt("attach", trace, ATTACH, child)
os.waitpid(child, 0)
attempt("write", trace, POKEDATA, child)
attempt("detach", trace, DETACH, child)
print(all(ctypes.CDLL(None).ptrace(ATTACH, pid, None, None) == -1 for pid in others))
EOF
    expect_lines "seize EPERM" "attach ok" "write EPERM" "detach ok" True
}

@test "AddressSanitizer passes a clean program, and reports an overflow and a leak" {
    cat >a.c <<'EOF'
#include <stdlib.h>
int main(int argc, char **argv) {
    char *volatile block = malloc(8);
    block[argv[1][0] == 'o' ? 8 : 0] = 1;
    if (argv[1][0] != 'l')
        free(block);
    block = NULL;
    return 0;
}
EOF
    gcc -fsanitize=address -static-libasan -static-libgcc -o a a.c || unavailable "gcc's libasan"
    strip a
    execute --input a -- sh -c './a clean; echo $?
        for fault in overflow leak; do ./a $fault 2>&1 | grep -o "ERROR: [A-Za-z]*: [a-z-]*"; done'
    expect_lines 0 "ERROR: AddressSanitizer: heap-buffer-overflow" "ERROR: LeakSanitizer: detected"
}

@test "a program cannot use up its user's inotify instances" {
    local_only
    execute_attempts <<'EOF'
for _ in range(15):
    call("inotify_init")
attempt("16th", call, "inotify_init")
attempt("17th", call, "inotify_init")
EOF
    expect_lines "16th ok" "17th EMFILE"
}

@test "a program cannot lower the limit that keeps the host's core dump handler away" {
    local_only
    [[ $(ulimit -Hc) != 0 ]] || not_applicable "the hard limit is 0 already"
    execute_python <<'EOF'
from resource import *
for limit in RLIMIT_CORE, RLIMIT_MSGQUEUE:
    setrlimit(limit, (0, 0))
    print(getrlimit(limit))
EOF
    expect_lines "(1, 1)" "(0, 0)"
}

@test "a runner's real-time priority is not passed on" {
    local_only
    needs_root "to have real-time priority"
    chrt --fifo 1 true || unavailable "real-time priority"
    seal -- sh -c 'chrt --pid $$'
    capture chrt --fifo 1 "$SBX_RUNNER" "$contract"
    expect '.stdout | contains("SCHED_OTHER")'
}
