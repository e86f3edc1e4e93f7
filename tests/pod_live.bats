#!/usr/bin/env bats
# A pod that lasts from step to step, and cannot change its size. conformance/live.bats has what
# holds for both runners.

load conformance/helpers
load cluster
load pod
load pod_hooks

teardown() {
    sbx-reap --session work >/dev/null 2>&1 || true
    conformance_teardown
}

@test "one pod holds each step to its own memory, workspace, processes and CPU" {
    live_step -c 'import os, threading, time; kept = bytearray(b"x") * (100 << 20)'
    expect '.enforcement.freeze == "signal" and (.runtime | test("sha256:")) and
        .usage.memory_peak_bytes > 100e6 and .usage.memory_peak_bytes < 150e6'
    local pod
    pod=$(own_objects)

    live_step --memory 64Mi -c 1
    expect '.status == "rejected" and (.message | contains("of memory"))'
    live_step --workspace 1Mi -c 'open("/tmp/big", "wb").write(bytes(2 << 20))'
    expect '.exception.name == "OSError" and .denials[0].limit == "workspace"'
    live_step --risk medium -c 'open("/tmp/big", "wb").write(bytes(60 << 20)) >> 20'
    expect_kept 60
    expect '.denials == []'

    local threads='len([threading.Thread(target=time.sleep, args=[0.5]).start() for _ in range(8)])'
    live_step --pids 4 -c "$threads"
    expect '.exception.name == "RuntimeError" and [.denials[].limit] == ["pids"] and
        .usage.pids_peak == 4 and .enforcement.pids == "supervisor"'
    live_step -c "$threads"
    expect_kept 8
    expect '.enforcement.pids == "rlimit"'

    live_step --cpu 0.1 -c $'end = time.monotonic() + 1\nwhile time.monotonic() < end: pass'
    expect '.status == "succeeded" and .usage.cpu_ms < 300 and .enforcement.cpu == "supervisor"'

    live_step -c 'len(bytearray(b"x") * (200 << 20)) >> 20'
    expect_kept 200
    [[ $(own_objects) == "$pod" ]]
    live_step --memory 256Mi -c 'len(bytearray(b"x") * (200 << 20)) >> 20'
    expect_killed memory
}

@test "a step that needs more than the pod has gets a new one, with the session's files" {
    live_step --memory 128Mi --workspace 1Mi --language shell -c 'echo safe >file'
    live_step --memory 128Mi --workspace 1Mi -c 'kept = 1; kept'
    expect_kept 1
    live_step --memory 256Mi --workspace 1Mi -c 'globals().get("kept"), open("file").read()'
    expect '.value == "(None, '"'safe\\\\n'"')" and (.message | contains("made for 128Mi"))'
    head -c 8M /dev/zero >large
    live_step --memory 256Mi --workspace 1Mi --input large -c 'len(open("large").read()) >> 20'
    expect '.value == "8" and .session.variables == "new" and (.message | contains("its pod has"))'
    [[ $(own_objects | wc -l) == 2 ]]
    sbx-reap --session work
    [[ -z $(own_objects) ]]
}

@test "a process that wakes itself between steps ends the pod, and an administrator's does not" {
    live_step -c 'kept = 1'
    admin exec "$(own_objects | grep ^pod/)" -- python3 -c 'import time
while time.process_time() < 0.3: pass
time.sleep(0.3)'
    live_step -c kept
    expect_kept 1

    live_step -c 'import ctypes, threading, time
def spin(end):
    while time.monotonic() < end:
        pass
threading.Thread(target=spin, args=[time.monotonic() + 30], daemon=True).start()
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
for tenths in range(10, 50):
    libc.timer_create(1, (ctypes.c_int * 16)(0, 0, 18), ctypes.byref(timer)) # SIGCONT
    libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, tenths // 10, tenths % 10 * 10**8), None)'
    expect '.status == "succeeded"'
    eventually has_no_objects
    live_step -c '"timer" in globals()'
    expect '.value == "False" and .session.variables == "new"'
}

has_no_objects() { [[ -z $(own_objects) ]]; }

container_has_ended() {
    [[ -n $(admin get pods --selector "sbx/state=$(state_id)" --output 'jsonpath={..state.terminated.reason}') ]]
}

@test "a pod that is deleted in a step is named, and one whose holder dies ends by itself" {
    local runners=$KUBECONFIG
    seal --session work --live --start-timeout 2m -c 'import time; print("started"); time.sleep(60)'
    KUBECONFIG=/nonexistent start_runner --kubeconfig "$runners" --raw --result result.json
    eventually has_text stdout started
    admin delete pods --selector "sbx/state=$(state_id)" --wait=false
    finish_sleeper lost deleted

    live_step -c 1
    kill -KILL "$(pgrep --oldest -f -- "--hold-session=work --state-dir=$SBX_STATE_DIR")"
    eventually container_has_ended
    kubeconfig_for sbx-reaper >reaper.json
    sbx-reap --pods --kubeconfig reaper.json
    has_no_objects
}
