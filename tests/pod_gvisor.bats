# sbx-pod under gVisor, as a RuntimeClass. `tests/run --all` also runs the conformance suite there.
# bats file_tags=ordinary

load conformance/helpers
load cluster
load pod
load pod_services

use_gvisor() { policy_base+=$'\nrisk: {low: {runtime_class: gvisor}}' && use_policy </dev/null; }

setup_file() {
    SBX_POLICY=$BATS_FILE_TMPDIR/policy.yaml
    echo 'risk: {low: {runtime_class: gvisor}}' >"$SBX_POLICY"
    SBX_POLICY=$SBX_POLICY install_sbx
}
teardown_file() { uninstall_sbx; }

setup() {
    pod_setup
    admin get runtimeclass gvisor &>/dev/null || not_applicable "the cluster has no RuntimeClass gvisor"
    use_gvisor
}

@test "a program runs, cannot signal or read the agent, and the result names gVisor" {
    echo input >input.txt
    execute_attempts --start-timeout 2m --input input.txt <<'PYTHON'
import os, signal, socket
attempt("self", os.kill, os.getpid(), 0)
attempt("kill", os.kill, 1, signal.SIGKILL)
attempt("stop", os.kill, 1, signal.SIGSTOP)
attempt("own memory", open, "/proc/self/mem", "rb")
attempt("memory", open, "/proc/1/mem", "rb")
attempt("trace", call, "ptrace", 16, 1, 0, 0)
attempt("root", os.mkdir, "/new")
attempt("tcp", socket.socket)
attempt("input", open, "input.txt", "w")
os.remove("input.txt")
socket.socket()
PYTHON
    expect '.stdout == "self ok\nkill EPERM\nstop EPERM\nown memory ok\nmemory EACCES\ntrace EPERM\n" +
        "root EROFS\ntcp EACCES\ninput EACCES\n"'
    expect '.enforcement == {memory: "pod-limit", cpu: "pod-limit", pids: "rlimit", network: "seccomp",
        syscalls: "gvisor+seccomp", filesystem: "gvisor", inputs: "mode"}'
    expect '.warnings | any(test("copy of an input")) and any(test("even for loopback.*--capability"))'
}

@test "a program that kills the agent loses its run" {
    execute_python --start-timeout 2m <<'PYTHON'
import os, signal, time
if os.fork() == 0:
    os.setpgid(0, 1)
    os.kill(0, signal.SIGKILL)
time.sleep(1)
os.kill(-1, signal.SIGKILL)
time.sleep(20)
PYTHON
    expect '[.status, .reason, .exit_code] == ["lost", "runner_lost", null]'
    expect '.message | test("the program can do that")'
}

@test "a program that writes an ending to the agent's descriptors does not succeed by it" {
    execute_python --start-timeout 2m <<'PYTHON'
import glob, os, struct, time
exited_with_0 = struct.pack("<HHI4q", 0x204, 0, 32, 1, 0, 0, 0)
for path in glob.glob("/proc/[12]/fd/*"):
    try:
        if os.path.realpath(path).rsplit("/")[-1].startswith("host:"):
            os.chmod(path, 0o600)
    except OSError:
        pass
    try:
        os.write(os.open(path, os.O_WRONLY | os.O_NONBLOCK), exited_with_0 + bytes(8))
    except OSError:
        pass
time.sleep(0.5)
exit(7)
PYTHON
    expect '[.status, .exit_code] | IN(["failed", 7], ["lost", null])'
    expect 'any(.warnings[]?; test("IP socket")) | not'
}

@test "--check passes" {
    only_with_all
    policy_base=${policy_base/risk: {low:/risk: {high:} use_policy </dev/null
    capture sbx-pod --check
    expect_status 0
    expect '[.checks[] | select(.name | IN("privileges", "memory", "kernel")).status] == ["ok", "ok", "ok"]'
}

@test "a live session keeps its variables" {
    only_with_all
    live_step -c 'total = 40'
    live_step -c 'total + 2'
    expect_kept 42
    expect '.enforcement.filesystem == "gvisor"'
    sbx-reap --session work >/dev/null
}

@test "a step is held to lower limits than its pod's, and cannot free the padding" {
    live_step --memory 256Mi -c 'held = b"x" * (16 << 20)'
    live_step --memory 128Mi --workspace 32Mi -c 'import glob, os
for path in glob.glob("/proc/1/fd/*"):
    try:
        if "padding" in os.readlink(path):
            os.chmod(path, 0o600), os.truncate(path, 0)
    except OSError:
        pass
disk = os.statvfs(".")
padding = int(open("/proc/1/statm").read().split()[1]) * 4096
disk.f_bavail * disk.f_bsize >> 20, padding > 128 << 20'
    expect_kept '(32, True)'
    expect '.usage.memory_peak_bytes > 16 * 1048576'
    if [[ -n ${SBX_TEST_ALL:-} ]]; then
        live_step --memory 128Mi -c 'len(b"x" * (160 << 20))'
        expect '.value == null and (.reason | IN("memory", "runner_lost"))'
    fi
    sbx-reap --session work >/dev/null
}

@test "a warm pod runs a program in its preloaded Python" {
    only_with_all
    open_stream --warm 1 --preload colorsys
    eventually idle_are 1
    sbx-contract --id one -c 'import sys; print("colorsys" in sys.modules)' >&"$stream"
    result_of one
    expect '.stdout == "True\n" and .start == "warm" and .enforcement.filesystem == "gvisor"'
    close_stream
}

@test "sbx-attach gets a file of the workspace and no other, and is refused a command" {
    only_with_all
    seal_shell --id looked --timeout 2m <<<'mkdir d; echo note >d/note; ln -s d link; echo started; sleep 60'
    start_runner --raw
    eventually has_text stdout started
    [[ $(sbx-attach looked --get d/note) == note ]]
    run -125 sbx-attach looked --get link/note
    [[ $output == *"symbolic link"* ]]
    run -125 sbx-attach looked --get d/../../etc/passwd
    run -125 sbx-attach looked -- true
    [[ $output == *"gVisor has none"* ]]
    sbx-audit --id looked | jq -es 'map(select(.action == "command").allowed) == [false]'
    kill -TERM "$pid"
    finish
}
