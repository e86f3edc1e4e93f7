#!/usr/bin/env bats
# What the local back end does for each step of a live session, with whatever cgroups the host gives.

load egress

teardown() {
    sbx-reap --session work >/dev/null 2>&1 || true
    conformance_teardown
}

# step CODE [OPTION]...
step() { execute --session work --live --waive all -c "$1" "${@:2}"; }

expect_kept() { expect ".status == \"succeeded\" and .session.variables == \"kept\" and ($1)"; }

MIB=1048576

@test "each step has its own CPU rate and CPU time" {
    step 'import time
def spin(seconds, clock):
    end = clock() + seconds
    while clock() < end: pass
spin(0.4, time.process_time)'
    expect '.usage.cpu_ms >= 350'
    step 'spin(0.1, time.process_time)' --cpu-time 350ms
    expect_kept '.usage.cpu_ms | . >= 80 and . < 300'
    step 'spin(1, time.monotonic)' --cpu 50m
    expect_kept '.usage.cpu_ms < 300'
    step 'spin(0.35, time.process_time)' --timeout 5s # too short at the last step's rate
    expect_kept '.usage.cpu_ms >= 300'
}

@test "each step has its own memory limit and peak, and one that could not fit is refused" {
    step 'import time' --memory 48Mi
    step 'held = b"x" * (100 << 20); time.sleep(0.2)' --memory 160Mi
    expect_kept ".usage.memory_peak_bytes >= 100 * $MIB"
    step 'print("ran")' --memory 48Mi
    expect '.reason == "session" and .stdout == "" and (.message | test("already holds .*--memory"))'
    step 'del held; time.sleep(0.2)' --memory 128Mi
    expect_kept ".usage.memory_peak_bytes >= 90 * $MIB"
    step 'time.sleep(0.2)' --memory 48Mi
    expect_kept ".usage.memory_peak_bytes | . > 0 and . < 48 * $MIB"
    step 'held = b"x" * (100 << 20); time.sleep(5)' --memory 48Mi
    expect '.status == "killed" and .reason == "memory"'
}

@test "the files of earlier steps do not count as a step's workspace" {
    local name limits=(--memory 128Mi --workspace 24Mi)
    for name in a b c; do
        step "for _ in range(20): open('$name', 'ab').write(b'x' * $MIB)" "${limits[@]}"
        expect ".status == \"succeeded\" and .denials == []"
    done
    step "for _ in range(30): open('/tmp/d', 'ab').write(b'x' * $MIB)" "${limits[@]}"
    expect '.status == "failed" and .denials[0].field == "workspace_bytes"'
    step 'pass' "${limits[@]}"
    expect_kept '.denials == []'
}

@test "a step cannot take the memory of files that earlier ones left, on top of its limit" {
    step "for _ in range(150): open('/tmp/held', 'ab').write(b'x' * $MIB)" --workspace 200Mi
    expect '.status == "succeeded"'
    local grab="import os, time; os.remove('/tmp/held'); own = b'x' * 140 * $MIB; time.sleep(1)"
    step "$grab" --memory 48Mi
    expect '.reason == "memory" or (.status == "rejected" and (.message | contains("already holds")))'
    step "open('/tmp/held', 'a'); $grab" --memory 256Mi
    expect ".status == \"succeeded\" and .usage.memory_peak_bytes > 140 * $MIB"
}

@test "what steps leave in /tmp cannot grow past the session's size and one step's room" {
    use_policy <<<'sessions: {max_bytes: 2Mi}'
    local name
    for name in a b; do
        step "open('/tmp/$name', 'wb').write(b'x' * 3 * $MIB)" --workspace 5Mi
        expect '.status == "succeeded"'
    done
    step "open('/tmp/c', 'wb').write(b'x' * 3 * $MIB)" --workspace 5Mi
    expect '.status == "failed" and .denials[0].field == "workspace_bytes"'
}

@test "each step has its own limit on processes, in which the step server does not count" {
    step 'import os, threading, time
done = threading.Event()
def start(count):
    done.clear()
    for _ in range(count): threading.Thread(target=done.wait).start()
def stop():
    done.set()
    while len(os.listdir("/proc/self/task")) > 1: time.sleep(0.01)'
    # A cgroup keeps the peak. Of the samples, only that at a step's end is sure to be taken.
    local in_step=pass
    jq -e '.enforcement.pids | startswith("cgroup") | not' <<<"$output" || in_step='time.sleep(0.3); stop()'
    start_threads() { step "try: start($1)"$'\n'"finally: $in_step" "${@:2}"; }
    stop_threads() { [[ $in_step != pass ]] || step 'stop()'; }

    start_threads 3 --pids 4
    expect '.status == "succeeded" and .usage.pids_peak == 4'
    stop_threads
    start_threads 4 --pids 4
    expect '.status == "failed" and .denials[0].limit == "pids"'
    stop_threads
    start_threads 9 --pids 20
    expect_kept '.denials == [] and .usage.pids_peak == 10'
    stop_threads
    step 'pass'
    expect_kept '.usage.pids_peak == 1'
}

descendants() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do descendants "$child"; done
}

@test "no thread of an idle session is ever scheduled: not the holder's, init's or the program's" {
    step 'import threading, time
ticks = 0
def tick():
    global ticks
    for ticks in range(6000): time.sleep(0.01)
threading.Thread(target=tick, daemon=True).start()'
    local processes before
    processes=$(descendants "$(pgrep -of -- "--state-dir=$SBX_STATE_DIR")")
    (($(wc -l <<<"$processes") >= 4))
    switches() {
        local pid
        for pid in $processes; do grep -h '^State\|ctxt_switches' /proc/"$pid"/task/*/status; done
    }
    # The holder ends its part of a step after the runner has.
    has_settled() { before=$(switches) && sleep 0.3 && [[ $(switches) == "$before" && $before != *running* ]]; }
    eventually has_settled
    sleep 1.2
    [[ $(switches) == "$before" ]]
    step 'before = ticks
while ticks == before: time.sleep(0.01)
ticks > before'
    expect_kept '.value == "True"'
}

@test "a lease, a lock or an open mapping that a frozen process holds does not hold up the export" {
    step 'import fcntl, mmap, signal
signal.signal(signal.SIGIO, signal.SIG_IGN)
locked = open("out/locked", "w+"); locked.write("one"); locked.flush()
fcntl.flock(locked, fcntl.LOCK_EX); fcntl.lockf(locked, fcntl.LOCK_EX)
mapped = mmap.mmap(locked.fileno(), 3)'
    expect '.session.saved and [.artifacts[].path] == ["out/locked"]'
    step 'leased = open("out/leased", "w"); fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)'
    expect '.timings.collect_ms < 10000 and (.session.saved | not) and (tojson | contains("out/leased"))'
}

ATTEMPT='import socket
def attempt(call, host, port):
    try:
        with socket.socket() as client: getattr(client, call)((host, port))
        return "worked"
    except OSError as error:
        return error.strerror'

@test "a granted address and a granted name exist only in the steps that have the grant" {
    grant '{hosts: [env.PLAIN, "192.0.2.1:8080"]}'
    local both="attempt('bind', '192.0.2.1', 0), attempt('connect', 'api.test', $PLAIN_PORT)"
    step "$ATTEMPT"
    for _ in 1 2; do
        step "$both" --capability web
        expect_kept '(.value | [scan("worked")] | length) == 2 and .warnings == null and
            .enforcement.network == "namespace+proxy"'
        step "$both"
        expect_kept '(.value | test("Cannot assign.*name resolution")) and
            .denials[0].limit == "network" and .enforcement.network == "namespace"'
    done
    step 'pass'
    expect_kept '.denials == []'
}

@test "a client that has kept the proxy's address is denied in a step without one" {
    grant
    step "import urllib.request; get = lambda: urllib.request.urlopen('http://$PLAIN/').status; get()" \
        --capability web
    expect '.value == "200"'
    step 'get()'
    expect '.status == "failed" and .denials[0].limit == "network"'
    step 'get()' --capability web
    expect_kept '.value == "200"'
    expect_seen 'length == 2'
}

@test "a port that the program has taken is named, and the others still lead to the proxy" {
    grant
    step "import socket, urllib.request; server = socket.create_server(('', $TLS_PORT))"
    step "urllib.request.urlopen('https://$SITE/').status" --capability web
    expect_kept ".value == \"200\" and (.warnings[0] | contains(\"holds port $TLS_PORT\"))"
    step 'server.close()'
    step 'pass' --capability web
    expect_kept '.warnings == null'
}

@test "a runtime that is missing hinders only its own steps, and one that is replaced costs the variables" {
    mkdir -m 755 "$BATS_FILE_TMPDIR/extra"
    use_policy <<<"runtimes: {javascript: {command: [/nowhere/node]}, shell: {paths: [$BATS_FILE_TMPDIR/extra]}}"
    step 'pass'
    step '1' --language javascript
    expect '.reason == "runtime_missing"'
    step 'true' --language shell --cpu 2 --memory 100Mi
    expect_kept true
    mv "$BATS_FILE_TMPDIR"/{extra,old}
    mkdir -m 755 "$BATS_FILE_TMPDIR/extra"
    step 'pass'
    expect '.status == "succeeded" and .session.variables == "new"'
}

@test "a process in another user namespace cannot end a session, and its owner can" {
    step 'kept = 1'
    cat >ask.py <<'PY'
import os, socket, sys
os.chdir(sys.argv[1])
with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as holder:
    holder.connect(os.listdir()[0])
    print("connected")
    holder.send(b"E")
    holder.recv(9999)
PY
    # As a sandbox that is shown the directory, where Landlock does not yet guard sockets.
    [[ $(unshare --user /usr/bin/python3 ask.py "$SBX_STATE_DIR/live" 2>/dev/null) == connected ]]
    step kept
    expect_kept '.value == "1"'
    /usr/bin/python3 ask.py "$SBX_STATE_DIR/live"
    step '"kept" in globals()'
    expect '.value == "False"'
}
