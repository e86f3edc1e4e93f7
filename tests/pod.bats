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

@test "IP sockets are refused, whatever the network plugin enforces" {
    execute_attempts <<'EOF'
from socket import *
attempt("unix", socket, AF_UNIX)
attempt("pair", socketpair)
attempt("tcp", socket, AF_INET)
attempt("udp", socket, AF_INET, SOCK_DGRAM)
attempt("ipv6", socket, AF_INET6)
EOF
    expect_lines {unix,pair}" ok" {tcp,udp,ipv6}" EACCES"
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
