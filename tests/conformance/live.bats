#!/usr/bin/env bats
# A sandbox that lasts from one step to the next.

load helpers

setup() {
    [[ -z ${SBX_TEST_WARM:-} ]] || not_applicable "a live sandbox never comes from the pool"
    conformance_setup
    use_policy <<<'sessions: {idle_timeout: 2m}'
}

teardown() {
    [[ -z ${SBX_TEST_WARM:-} ]] || return 0
    sbx-reap --session "$mark" >/dev/null 2>&1 || true
    conformance_teardown
}

step() { execute --session "$mark" --live "$@"; }
python_step() { step -c "$(cat)" "$@"; }
shell_step() { step --language shell -c "$(cat)"; }

expect_value() {
    expect --arg value "$1" --arg variables "${2:-kept}" \
        '.status == "succeeded" and .value == $value and .session.variables == $variables'
}

holder_pid() { pgrep --oldest -f -- "--hold-session=$mark"; }
has_no_holder() { ! pgrep -f -- "--hold-session=$mark" >/dev/null; }

@test "variables, files and background processes last, in every language, across separate commands" {
    python_step <<<'import asyncio; total = await asyncio.sleep(0, 40); open("note", "w").write("hi")'
    expect_value 2 new
    expect '.start == "cold" and .session.saved and .warnings == null and .exception == null'
    shell_step <<<'mkdir sub; cd sub; name=shell; sleep 60 & echo $! >~/pid'
    step -- sh -c 'cat note; kill -0 $(cat ~/pid) && echo " alive"'
    expect_lines "hi alive"
    shell_step <<<'echo $name $PWD'
    expect_lines "shell /workspace/sub"
    python_step <<<'total + 2'
    expect_value 42
    expect '.start == "live" and .session.steps == 5 and .enforcement.freeze != null'

    capture sbx-audit --sessions
    expect '.state == "idle"'
    capture sbx-audit
    expect_all 'map(select(.execution_id | startswith("exec_")) | select(.event == "start" or .event == "end") |
        .event) == ([range(5) | "start", "end"])'
    execute --session "$mark" -- true
    expect '.status == "rejected" and .reason == "session" and (.message | contains("--live"))'
    sbx-reap --session "$mark"
    has_no_holder
    capture sbx-audit --active
    expect_output ""
}

@test "an exception shows the steps' own lines, and keeps the variables" {
    python_step <<<$'kept = 1\ndef divide(n):\n    return kept / n'
    python_step <<<'divide(0)'
    expect '.status == "failed" and .exit_code == 1 and .value == null and
        .exception.name == "ZeroDivisionError" and .exception.traceback == .stderr and
        (.stderr | contains("return kept / n") and ([scan("File ")] | length == 2))'
    python_step <<<'divide(2)'
    expect_value 0.5
}

@test "a step exports what it changed, and one that changes nothing exports nothing" {
    echo 1,2 >in.csv
    python_step --input in.csv <<<'open("out/a.txt", "w").write(open("in.csv").read())'
    expect '[.artifacts[] | [.path, .status]] == [["out/a.txt", "exported"]]'
    python_step <<<'open("out/a.txt").read()'
    expect '.artifacts == [] and .session.saved and .session.steps == 2'
    python_step <<<'open("out/a.txt", "w").write("3,4\n")'
    expect '[.artifacts[].path] == ["out/a.txt"]'
    execute --from-session "$mark" -- cat out/a.txt
    expect_lines 3,4
}

@test "a step past its time is interrupted and keeps the variables; one that will not stop is killed" {
    python_step <<<'import signal, time; kept = 1'
    python_step --timeout 1s <<<'open("early", "w").close(); print("so far"); time.sleep(30)'
    expect_killed wall_clock
    expect '.stdout == "so far\n" and .session.saved and (.message | contains("variables are kept"))'
    python_step <<<'kept'
    expect_value 1

    python_step --timeout 1s <<<'signal.signal(2, signal.SIG_IGN); open("late", "w").close(); time.sleep(30)'
    expect_killed wall_clock
    expect '(.session.saved | not) and (.message | contains("new variables"))'
    eventually has_no_holder # it answers the runner before it exits
    python_step <<<'import os; "kept" in globals(), sorted(os.listdir())'
    expect_value "(False, ['early', 'out'])" new
    expect '.message | contains("variables are new")'
}

@test "SIGINT to the runner interrupts the step, and SIGKILL ends the sandbox" {
    python_step <<<'import time; kept = 1'
    local signal
    for signal in TERM KILL; do
        seal --session "$mark" --live -c 'print("sleeping"); time.sleep(30)'
        start_runner --raw
        eventually has_text stdout sleeping
        kill -"$signal" "$pid"
        finish
        [[ $signal == TERM ]] || eventually has_no_holder
        python_step <<<'"kept" in globals()'
        if [[ $signal == TERM ]]; then expect_value True; else expect_value False new; fi
    done
    sbx-reap >/dev/null
}

@test "a step that is refused leaves the variables, even while its runner's output is not read" {
    python_step <<<'kept = 1'
    cp "$BATS_TEST_TMPDIR/contract.json" "$contract"
    mkfifo full
    exec {full}<>full
    timeout 1 cat /dev/zero >&"$full" || true
    background "$SBX_RUNNER" "$contract" >&"$full"
    eventually has_text "$SBX_STATE_DIR/audit.jsonl" replayed
    python_step <<<'kept'
    expect_value 1
    expect '.timings.queue_ms < 9000'
}

@test "output past the limit is cut in the middle, and the step goes on" {
    python_step --max-output 1Ki <<<'print("first", "x" * 100000, "last"); 7'
    expect_value 7 new
    expect '.truncated and (.stdout | startswith("first") and endswith("last\n") and length < 1300)'
}

@test "after an OOM, a crash and a kill of the holder, the next step has the files and says so" {
    python_step --memory 128Mi <<<'kept = open("file", "w").write("safe")'
    local look='globals().get("kept"), open("file").read()'
    python_step --memory 128Mi <<<'hog = [b"x" * 10**7 for _ in range(40)]; import time; time.sleep(20)'
    expect_killed memory
    python_step <<<"$look"
    expect_value "(None, 'safe')" new

    python_step <<<'kept = 1; import os; os.abort()'
    expect '.status == "failed" and .signal == 6 and (.message | contains("variables are lost"))'
    python_step <<<"$look"
    expect_value "(None, 'safe')" new

    python_step <<<'kept = 1'
    kill -KILL "$(holder_pid)"
    eventually has_no_holder
    python_step <<<"$look"
    expect_value "(None, 'safe')" new
    expect '.message | contains("variables are new")'
    sbx-reap --session "$mark" >/dev/null
    eventually has_no_holder
    is_local || return 0 # the killed holder's pod is for sbx-reap --pods, as in pod_live.bats
    capture sbx-reap
    expect_status 0
    [[ -z $(ls "$SBX_STATE_DIR/runs") ]]
}

@test "a session that stays idle is suspended, and a tenant has only so many live ones" {
    use_policy <<<'sessions: {idle_timeout: 2s, max_live: 1}'
    # The second runner is ready beforehand, since it has only the idle time.
    seal --session other --live -c 1
    mkfifo feed
    background "$SBX_RUNNER" feed >stdout 2>stderr
    python_step <<<'kept = open("file", "w").write("safe")'
    timeout 20 cp "$contract" feed
    finish
    read_results stdout
    expect '.status == "rejected" and (.message | contains("sessions.max_live of 1"))'
    eventually has_no_holder
    capture sbx-audit --sessions
    expect '.state == "suspended"'
    capture "$SBX_RUNNER" "$contract" # which was not used up
    expect_value 1 new
    sbx-reap --session other
    python_step <<<'globals().get("kept"), open("file").read()'
    expect_value "(None, 'safe')" new
}

@test "a thread that a step leaves gets no CPU until the next one" {
    python_step <<'PY'
import threading, time
def spin():
    while time.monotonic() < began + 50:
        pass
began = time.monotonic()
threading.Thread(target=spin, daemon=True).start()
used = time.process_time()
PY
    sleep 2
    python_step <<<'idle = time.process_time() - used; time.sleep(1); idle < 0.3, time.process_time() - used > idle'
    expect_value "(True, True)"
}

@test "steps that are sent together run in order" {
    jq -cn '{code: "seen = []"}, (range(12) | {code: "seen.append(\(.))"}), {code: "seen"} |
        . + {session: $name, live: true}' --arg name "$mark" | sbx-contract >"$contract"
    capture "$SBX_RUNNER" -j 4 "$contract"
    expect_status 0
    expect_all 'length == 14 and last.value == "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]"'
}
