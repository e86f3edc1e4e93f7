#!/usr/bin/env bats
# sbx-pod --preload: a warm pod's Python has imported the modules, and a run is otherwise the same.
# tests/agent.bats has the imports that misbehave.

load conformance/helpers
load cluster
load pod
load pod_hooks

HEAVY=pip._internal.commands.install # the largest that the test image has

# send_python ID [ARGUMENT]... < CODE
send_python() { sbx-contract --id "$1" --start-timeout 2m "${@:2}" -c "$(cat)" >&"$stream"; }

# run_warm ID [ARGUMENT]... < CODE
run_warm() {
    eventually idle_are 1
    send_python "$@"
    result_of "$1"
}

has_replaced_first_pod() { has_text "$SBX_STATE_DIR/audit.jsonl" "another kind is wanted"; }

@test "the program finds the modules imported, and pays for their memory but not for their time" {
    local code="import sys; print('$HEAVY' in sys.modules, 'decimal' in sys.modules); import $HEAVY"
    use_policy <<<'runtimes: {python: {preload: [decimal, this]}}'
    open_stream --warm 1 --preload $HEAVY
    run_warm warm <<<"$code"
    expect '[.start, .stdout, .stderr] == ["warm", "True True\n", ""]'
    run_warm cold --memory 400Mi <<<"$code"
    expect '[.start, .stdout] == ["cold", "False False\n"]'
    close_stream
    read_results results
    expect_all 'map(.usage) as [$warm, $cold] | $warm.cpu_ms < $cold.cpu_ms / 2 and
        $warm.memory_peak_bytes > 20 * 1048576 and $warm.pids_peak == 1'
    [[ ! -s stderr && $(jq -r 'select(.event == "end").start' "$SBX_STATE_DIR/audit.jsonl") == $'warm\ncold' ]]
}

@test "a program gets the same input, output, files, limits and lockdown as in a pod of its own" {
    cat >main.py <<'EOF'
import os, resource, socket, sys
print(sys.argv, __name__, sys.stdin.read(), open("data").read(), sorted(os.listdir()))
print(sorted(os.environ.items()), os.getcwd(), len(os.listdir("/proc/self/fd")))
disk = os.statvfs(".")
print(disk.f_bavail * disk.f_bsize, resource.getrlimit(resource.RLIMIT_NOFILE))
print([line for line in open("/proc/self/status") if line.startswith(("Seccomp", "NoNew", "Cap"))])
open("out/made.txt", "w").write("made")
open("out/preloaded.txt", "w").write(str("decimal" in sys.modules))
socket.socket(type=socket.SOCK_DGRAM)
EOF
    echo content >data
    local options=(--start-timeout 2m --waive network --input data --stdin data --env A=b main.py -- one)
    open_stream --preload decimal --warm 1 --artifacts-dir kept
    eventually idle_are 1
    sbx-contract --id warm "${options[@]}" >&"$stream"
    result_of warm
    close_stream
    sbx-contract --id cold "${options[@]}" | sbx-pod --artifacts-dir kept >>results || (($? == 1))
    read_results results
    expect_all 'map(.start) == ["warm", "cold"] and .[0].exit_code == 1 and
        (.[0].stderr | contains("PermissionError")) and .[0].denials != [] and
        (map([.status, .exit_code, .stdout, .stderr, .denials, .enforcement]) | .[0] == .[1])'
    [[ $(cat kept/*/{warm,cold}/out/preloaded.txt) == TrueFalse ]]
}

@test "a program that the waiting Python cannot serve runs in the same pod, in a new one" {
    open_stream --warm 1 --preload decimal
    run_warm seeded --env PYTHONHASHSEED=0 <<<'import sys; print("decimal" in sys.modules, sys.flags.hash_randomization)'
    expect '[.start, .stdout] == ["warm", "False 0\n"]'
    close_stream
}

@test "limits hold in a Python that was started ahead" {
    local check='import sys; assert "decimal" in sys.modules'
    open_stream --warm 1 --preload decimal
    run_warm slow --timeout 1s <<<"$check; import time; time.sleep(20)"
    expect '[.start, .reason] == ["warm", "wall_clock"] and .timings.run_ms >= 1000'
    run_warm large <<<"$check; b'x' * (600 << 20)"
    expect '[.start, .reason] == ["warm", "memory"]'
    close_stream
}

@test "it has as many processes and descriptors as in a pod of its own, and meets the same denials" {
    cat >code.py <<'EOF'
import os, sys, time
def count(action):
    for done in range(100):
        try: action()
        except OSError: return done
print(count(lambda: os.fork() or (time.sleep(20), os._exit(0))), count(lambda: os.dup(0)))
print("decimal" in sys.modules)
time.sleep(0.3)
EOF
    local id
    open_stream --warm 1 --preload decimal
    for id in cold warm; do # the first has the pod replaced by one with these limits
        run_warm $id --pids 8 --open-files 16 <code.py
        eventually has_replaced_first_pod
    done
    close_stream
    read_results results
    expect_all 'map([.start, .stdout]) == [["cold", "7 13\nFalse\n"], ["warm", "7 13\nTrue\n"]] and
        (map(.denials) | .[0] == .[1] and (.[0] | length == 2))'
}

@test "the steps of a session keep their files, and one that shadows a module is heeded" {
    local report='import sys; print("decimal" in sys.modules); import decimal'
    open_stream --warm 1 --preload decimal
    run_warm first --session s <<<"$report; open('decimal.py', 'w').write('print(\"mine\")')"
    expect '[.start, .stdout, .session.saved] == ["warm", "True\n", true]'
    run_warm second --session s <<<"$report"
    expect '[.start, .stdout] == ["warm", "False\nmine\n"]'
    close_stream
}

# shellcheck disable=SC2154 # set by capture
expect_fatal() {
    expect_status 4
    expect_stderr "$1"
    [[ -z $output && $stderr != *$'\n'* && -z $(own_objects) ]]
}

@test "a module that cannot be imported is an error before any contract is read" {
    seal -c 'print("ran")'
    capture sbx-pod --warm 2 --preload no_such_module "$contract"
    expect_fatal "No module named 'no_such_module' (in the image python:3.12-slim)"
    use_policy <<<'runtimes: {python: {image_command: [python0]}}'
    capture sbx-pod --preload decimal "$contract"
    expect_fatal "cannot execute python0 in the pod"
}

@test "imports that exceed the memory are reported, and a run goes on without them" {
    use_policy <<<'risk: {low: {defaults: {memory_bytes: 16Mi}}}'
    open_stream --warm 1 --preload $HEAVY
    eventually has_text stderr "need more memory than the pod has"
    send_python small <<<'print("ran")'
    result_of small
    expect '[.start, .stdout] == ["cold", "ran\n"]'
    close_stream
}
