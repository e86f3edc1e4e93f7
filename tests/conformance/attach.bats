#!/usr/bin/env bats
# Looking into a run, and into what a failed one has left.
# shellcheck disable=SC2034 # attach.bash reads $runner and $runner_options

load helpers
load ../attach

has_no_sleeper() { ! sbx-attach "$mark" -- sh -c 'cat /proc/[0-9]*/cmdline' | grep -aq 'sleep.59'; }
followers_are() { [[ $(grep -c '"action":"follow"' "$SBX_STATE_DIR/audit.jsonl") == "$1" ]]; }

@test "the output so far and what follows are masked, and no reader can hold up the run" {
    not_under_gvisor "sbx-attach runs no command"
    use_policy <<<'data_loss: {output: redact, patterns: {ticket: "TKT-[0-9]{6}"}}'
    afterwards='echo 456; seq 100000' start_waiting <<<'echo early; echo oops >&2; printf TKT-123'
    mkfifo unread
    exec 7<>unread
    background sbx-attach "$mark" >unread 2>/dev/null
    stalled=$pid
    background sbx-attach "$mark" >killed 2>&1
    eventually has_text killed early
    stop "$pid"
    background sbx-attach "$mark" >followed 2>errors
    follower=$pid
    eventually has_text followed early
    eventually followers_are 3 # the stalled one shows no other sign
    attach -- sh -c 'printf TKT-65; sleep 0.2; echo 4321'
    expect_output '**********'
    go
    expect '.status == "succeeded" and (.stdout | startswith("early\n**********\n1\n"))'
    pid=$follower finish
    expect_status 0
    jq -j .stdout stdout | cmp - followed
    [[ $(<errors) == oops ]]
    head -c "$(wc -c <followed)" <&7 | cmp - followed # after its runner has gone
    pid=$stalled finish
    attach
    expect_refused "no active run $mark"
}

@test "a command has the program's files and lockdown, and sees it; each use is on record" {
    not_under_gvisor "sbx-attach runs no command"
    start_waiting --env PRIVATE=1 <<<'echo log >out/log.txt; cp /bin/true out/tool.txt; ln -s log.txt out/link'
    attach -- sh -c 'until [ -L out/link ]; do sleep 0.02; done; cat - out/log.txt; pwd; echo "${PRIVATE-unset}"
        grep -E "^(CapEff|NoNewPrivs|Seccomp):" /proc/self/status | cut -f2; touch /usr/x; exit 7' <<<input
    expect_status 7
    expect_output "$(printf '%s\n' input log /workspace unset 0000000000000000 1 2)"
    expect_stderr "/usr/x"
    attach -- sh -c 'cat /proc/[0-9]*/cmdline | tr "\0" " "'
    [[ $output == *"until [ -e /tmp/go ]"* && $output != *"$contract"* ]]
    run -127 sbx-attach "$mark" -- no-such-command
    head -c 1000000 /dev/urandom >random
    sbx-attach "$mark" -- cat <random >echoed
    cmp random echoed
    [[ $(sbx-attach "$mark" -- head -n 1 < <(yes)) == y ]]

    attach --get /workspace/out/log.txt
    expect_output log
    attach --get out/tool.txt
    expect_refused "is not handed over"
    attach --get out/link
    expect_refused "symbolic link"
    attach --get ../etc/passwd
    expect_refused "outside the workspace"

    background sbx-attach "$mark" -- sh -c 'setsid sleep 59 & echo begun; sleep 59' >begun </dev/zero
    eventually has_text begun begun
    stop "$pid"
    eventually has_no_sleeper
    go
    expect '.status == "succeeded" and .attached and .cleanup == "complete" and .stdout == ""'
    attach_records
    expect_all --arg user "$(id -un)" 'all(.[]; .action == "inspect" or (.user == $user and .allowed))
        and any(.[]; .command == ["no-such-command"] and .allowance != null)
        and any(.[]; .path == "out/link")
        and [.[].artifact.status | values] == ["exported", "quarantined"]'
}

@test "on a terminal a command has a pty, which the program cannot reach, nor its descriptors" {
    not_under_gvisor "sbx-attach runs no command"
    start_waiting <<'SH'
until [ -s /tmp/who ]; do sleep 0.02; done; read -r process terminal </tmp/who
for path in /proc/$$/fd/0 /proc/$process/fd/0 /proc/$process/mem $terminal; do
    (: <$path) 2>/dev/null && echo opened || echo refused
done; touch /tmp/tried
SH
    mkfifo keys
    exec 7<>keys
    cat >inside.sh <<'SH'
echo $$ $(tty) >/tmp/who; until [ -e /tmp/tried ]; do sleep 0.02; done; stty size
printf '\033]52;c;eA==\007\033[1mbold\n'; read -r line; echo "got $line"; exit 3
SH
    background script -qec "stty rows 31 cols 97; sbx-attach $mark -- sh -c \"\$(cat inside.sh)\"" \
        /dev/null <keys >screen
    eventually has_text screen bold
    echo typed >&7
    finish
    expect_status 3
    [[ $(<screen) == *$'31 97\r\n\e[1mbold\r\ntyped\r\ngot typed'* ]]
    go
    expect_lines opened refused refused refused
}

@test "a run that is at its limit on processes can be examined, and a command's memory is bounded" {
    not_under_gvisor "sbx-attach runs no command"
    seal --id "$mark" --timeout 60s --pids 1 -c 'import os, time
while not os.path.exists("/tmp/go"): time.sleep(0.02)
try: os.fork() or os._exit(0)
except OSError: print("still refused")'
    start_runner
    runner=$pid
    eventually is_active
    attach -- sh -c 'echo a | cat | cat'
    expect_output a
    attach -- python3 -c 'import time; kept = b"x" * (280 << 20); time.sleep(10)'
    expect_status 137
    expect_stderr 256Mi
    go
    expect_lines "still refused"
}

@test "a command ends with the run's deadline, and the policy can forbid every use" {
    seal --id "$mark" --timeout 1s -- sleep 59
    start_runner
    runner=$pid
    eventually test -s "$SBX_STATE_DIR/audit.jsonl"
    attach -- sleep 59
    expect_status 125
    await_result
    expect '.reason == "wall_clock" and .cleanup == "complete"'

    use_policy <<<'attach: deny'
    runner_options=(--keep-failed 1m)
    start_waiting <<<'echo private'
    attach
    expect_refused "attach: deny"
    attach -- touch /tmp/go
    expect_refused "attach: deny"
    sbx-reap --cancel "$mark"
    await_result
    expect '.status == "cancelled" and .attached == null and .cleanup == "complete"'
    attach_records
    expect_all '.[-2:] | map([.action, .allowed]) == [["follow", false], ["command", false]]'
}

@test "a failed run is kept without its processes until it is cancelled, and its pipeline ends" {
    not_under_gvisor "sbx-attach runs no command"
    seal --id "$mark" -c 'import os, time
open("/tmp/note", "w").write("tmp\n"); open("log.txt", "w").write("log\n"); print("failing")
os.fork() or time.sleep(59); raise SystemExit(3)'
    capture bash -o pipefail -c '"$0" --keep-failed 1m "$1" | cat' "$SBX_RUNNER" "$contract"
    expect_status 1
    expect '.exit_code == 3 and .cleanup == "kept" and .kept_until > .ended_at'
    capture sbx-audit --active
    expect_all --arg id "$mark" 'map(select(.execution_id == $id).state) == ["kept"]'
    attach -- sh -c 'cat /tmp/note; cat /proc/[0-9]*/comm | grep -c "^pytho[n]"'
    expect_output $'tmp\n0'
    attach --get log.txt
    expect_output log
    attach
    expect_output failing
    sbx-reap --cancel "$mark"
    attach -- true
    expect_refused "no active run"
    capture sbx-audit --id "$mark"
    expect_all 'map(select(.event | IN("start", "end", "cleanup")) | .cleanup // .event) ==
        ["start", "end", "complete"]'
    eventually no_process_is_left
    [[ -z $(leftovers) ]]
}

@test "a live session takes a command between steps and during one" {
    not_under_gvisor "sbx-attach runs no command"
    [[ -z ${SBX_TEST_WARM:-} ]] || not_applicable "a live sandbox never comes from the pool"
    execute --session "$mark" --live -c 'kept = 1; open("note", "w").write("first")'
    run --separate-stderr sbx-attach --session "$mark"
    expect_refused "no step"
    background sbx-attach --session "$mark" -- sh -c 'old=$(cat note); echo changed >note; echo "$old"
        sleep 59' >idle 2>&1
    idle=$pid
    eventually has_text idle first
    seal --session "$mark" --live -c 'import os, time
print(kept, open("note").read(), flush=True)
while not os.path.exists("/tmp/go"): time.sleep(0.02)'
    start_runner
    runner=$pid
    pid=$idle finish
    expect_status 125
    has_text idle "a step of the session has begun"
    background sbx-attach --session "$mark" >followed
    eventually has_text followed "1 changed"
    sbx-attach --session "$mark" -- touch /tmp/go || (($? == 125)) # the step's end can cut it short
    await_result
    expect '.status == "succeeded" and .attached and .session.variables == "kept"'
    execute --session "$mark" --live -c kept
    expect '.value == "1" and .attached == null'
}
