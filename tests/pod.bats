#!/usr/bin/env bats
# What is particular to a pod. tests/conformance has what every runner shares.

load conformance/helpers
load cluster
load pod
load pod_hooks

@test "an image needs no shell, and the result names it by digest" {
    use_policy <<<'runtimes: {command: {image: "sbx.invalid/bare:1"}}'
    sbx-pod --namespace "$NAMESPACE" --manifests | admin apply --filename - &>/dev/null
    runs() { execute --risk high -- echo ran && [[ $status == 0 ]]; }
    eventually runs # once the admission policy knows the image
    expect_lines ran
    expect '.tier == "pod" and (.runtime | test("sha256:[0-9a-f]{64}$"))'
    expect '.enforcement | .network == "seccomp" and .pids == "rlimit"
        and (.memory + .cpu | test("^(cgroup-v[12]){2}$")) and (.filesystem | startswith("container"))'
    expect_cluster_clean
    unset SBX_POLICY
    sbx-pod --namespace "$NAMESPACE" --manifests | admin apply --filename - &>/dev/null
    eventually runs
}

@test "the only IP sockets are for TCP on loopback, whatever the network plugin enforces" {
    execute_attempts <<'EOF'
from socket import *
attempt("unix", socket, AF_UNIX)
attempt("pair", socketpair)
server = create_server(("", 0))
attempt("loopback", create_connection, ("127.0.0.1", server.getsockname()[1]))
for name, made in ("new", socket()), ("accepted", server.accept()[0]):
    attempt(name + " unbind", made.setsockopt, SOL_SOCKET, SO_BINDTODEVICE, b"")
    print(name, made.getsockopt(SOL_SOCKET, SO_BINDTODEVICE, 16)[:-1].decode())
attempt("udp", socket, AF_INET, SOCK_DGRAM)
attempt("ipv6", socket, AF_INET6)
attempt("option", socket().setsockopt, IPPROTO_TCP, TCP_NODELAY, 1)
attempt("upper layer", socket().setsockopt, IPPROTO_TCP, 31, b"none")
EOF
    expect_lines {unix,pair,loopback}" ok" {new,accepted}{" unbind EPERM"," lo"} {udp,ipv6}" EACCES" \
        "option ok" "upper layer EPERM"
}

# The monitor hears only of a connect(2) with an address of the usual length.
@test "a program with no network does not reach a listener on its node, even unheard by the monitor" {
    [[ -n ${SBX_K8S_DIR:-} ]] || not_applicable "the node is not the tests' own"
    background "$SBX_TOP/tests/testbed/cluster.sh" enter timeout 30 /usr/bin/python3 -uc 'import socket
listener = socket.create_server(("10.244.0.1", 0))
socket.create_connection(listener.getsockname()), listener.accept()
print(listener.getsockname()[1])
listener.accept()
print("reached")' >listener
    eventually has_text listener .
    execute_attempts --env "PORT=$(<listener)" <<'EOF'
import os, struct
from socket import *
port = int(os.environ["PORT"])
attempt("heard", socket().connect, ("10.244.0.1", port))
made, address = socket(), struct.pack("=H", AF_INET) + struct.pack("!H", port) + inet_aton("10.244.0.1")
made.setsockopt(SOL_SOCKET, SO_SNDTIMEO, struct.pack("2l", 0, 300000))
attempt("unheard", call, "connect", made.fileno(), address + bytes(16), 24)
EOF
    expect '(.stdout | test("^heard ENETUNREACH\nunheard E")) and (.denials[0].detail | test("no route out"))'
    [[ $(<listener) != *reached* ]]
    "$SBX_TOP/tests/testbed/cluster.sh" enter bash -c ": <>/dev/tcp/10.244.0.1/$(<listener)"
    eventually has_text listener reached
}

@test "an input stays as it is, and a program that gets past the monitor is reported" {
    mkdir data
    echo input >data/input.txt
    execute_attempts --input data <<'EOF'
import os
name = "data/input.txt"
open("own", "w").close()
os.symlink(name, "link")
for path in "link", "/workspace/" + name, os.open(name, os.O_RDONLY):
    attempt("chmod", os.chmod, path, 0o644)
attempt("write", open, name, "a")
attempt("replace", os.replace, "own", name)
attempt("link", os.link, name, "second")
attempt("remove", lambda: os.unlink("input.txt", dir_fd=os.open("data", os.O_RDONLY)))
attempt("own", os.chmod, "own", 0o600)
attempt("own", os.remove, "link")
EOF
    expect_lines chmod{,,}" EROFS" "write EACCES" "replace EBUSY" "link EXDEV" "remove EBUSY" own{,}" ok"
    expect '.enforcement.inputs == "supervisor" and (any(.warnings[]?; test("an input")) | not)'
    execute_attempts --input data <<<'import os; call("prctl", 4, 0, 0, 0, 0); os.remove("data/input.txt")'
    expect '.warnings | any(test("copy of an input"))'
}

@test "the program cannot end the agent, read its stream or take its place" {
    execute_shell <<'EOF'
exec 2>/dev/null
[[ $(tr '\0' ' ' </proc/1/cmdline) == *"sbx-agent serve " ]] || exit
relay=$(grep -ls 'rela[y]' /proc/[0-9]*/cmdline | cut -d/ -f3)
for signal in TERM INT HUP SEGV STOP KILL; do kill -$signal 1; done
kill -TERM "$relay"
for process in $$ 1 "$relay"; do echo "stream $process" >"/proc/$process/fd/1"; done | cut -c1-6
ls /proc/{1,"$relay"}/fd/*
/.sbx/bin/sbx-agent serve || echo "no second server"
grep -c 'sbx-agent.* 01 ' /proc/net/unix
sleep 0.3
exit 7
EOF
    expect '.exit_code == 7 and (.stdout | endswith("no second server\n0\n") and (contains("/proc") | not))'
}

@test "the program can set limits on its own processes, and none that would kill the relay" {
    execute_attempts <<'EOF'
import glob, os, resource
relay, = (path for path in glob.glob("/proc/[0-9]*/cmdline") if open(path).read().endswith("relay\0"))
for name, pid in ("own", os.getpid()), ("agent", 1), ("relay", int(relay.split("/")[2])):
    attempt(name, resource.prlimit, pid, resource.RLIMIT_CPU, (100, 100))
EOF
    expect_lines "own ok" {agent,relay}" EPERM"
}

@test "the program can lower its own priority, and not the agent's" {
    execute_attempts <<'EOF'
import os
attempt("own", os.nice, 1)
attempt("own", os.sched_setscheduler, 0, os.SCHED_BATCH, os.sched_param(0))
attempt("process", os.setpriority, os.PRIO_PROCESS, 1, 2)
attempt("group", os.setpriority, os.PRIO_PGRP, 1, 2)
attempt("user", os.setpriority, os.PRIO_USER, 0, 2)
attempt("class", os.sched_setscheduler, 1, os.SCHED_BATCH, os.sched_param(0))
attempt("cpus", os.sched_setaffinity, 1, os.sched_getaffinity(0))
EOF
    expect_lines {own,own}" ok" {process,group,user,class,cpus}" EPERM"
}

@test "an input of 64 MiB goes in, and costs the program none of its memory" {
    head -c 64M /dev/urandom >input
    sbx-contract --memory 32Mi --timeout 2m --input input \
        -- sh -c 'sha256sum <input; stat -c %a input' >"$contract" # too large to validate quickly
    capture sbx-pod "$contract"
    expect_lines "$(sha256sum <input)" 444
    expect '.usage.memory_peak_bytes < 32 * 1048576'
}

@test "a program that makes too many files is killed" {
    execute_shell --workspace-files 20 <<<'touch {.,/tmp,~,/dev/shm}/{1..5}; sleep 0.2'
    expect '.status == "succeeded"'
    execute_shell --workspace-files 20 <<<'touch extra {.,/tmp,~,/dev/shm}/{1..5}; sleep 20'
    expect_killed workspace
    expect '.message | contains("workspace_files")'
}

@test "the objects are on record with their uids, and hold nothing of the program" {
    start_sleeper
    admin get pods,networkpolicies --selector "sbx/run=$pod" --output json >objects.json
    diff <(jq -r '.items[] | .kind + " " + .metadata.uid' objects.json | sort) \
        <(jq -r '.resources[]? | select(.uid) | .kind + " " + .uid' "$SBX_STATE_DIR"/runs/* | sort)
    [[ $(leftovers) == *"/api/v1/namespaces/$NAMESPACE/pods/$pod"* ]]
    [[ $(<objects.json) != *"$mark"* && -z $(admin logs "$pod") ]]
    kill -TERM "$pid"
    finish_sleeper cancelled cancelled
    expect_cluster_clean
}

@test "progress is shown on a terminal, and only there" {
    seal -- true
    capture /usr/bin/python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' \
        sbx-pod --raw "$contract" </dev/null
    [[ $output == *scheduling*pulling*running* ]]
    execute -- true
    # shellcheck disable=SC2154 # set by capture
    [[ $status == 0 && -z $stderr ]]
}

@test "a contract that is refused never contacts the cluster" {
    background /usr/bin/python3 -c '
import socket
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    connection = listener.accept()[0]
    print("contact", flush=True)
    connection.close()' >log
    eventually has_text log .
    jq ".clusters[0].cluster.server = \"https://127.0.0.1:$(<log)\"" "$KUBECONFIG" >config
    seal -- true
    capture sbx-pod --kubeconfig config < <(jq -c '.pids = 65' "$contract")
    expect '.reason == "digest"'
    [[ $(<log) != *contact* ]]
    capture sbx-pod --kubeconfig config "$contract"
    expect_status 4
    expect '[.status, .reason, .cleanup] == ["error", "cluster_unreachable", "complete"]'
    has_text log contact
}
