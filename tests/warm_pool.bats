#!/usr/bin/env bats
# sbx-run --warm: templates and idle sandboxes are current, bounded and on record, and no run
# depends on one.

# shellcheck source=tests/warm.bash
source "$BATS_TEST_DIRNAME/warm.bash"

@test "Python is forked, the other languages are warm, and --warm 0 is cold" {
    starts() { capture sbx-run --warm "$1" < <(sbx-contract "${@:3}") && expect_started "$2" 42; }
    starts 1 forked -c 'print(42)'
    starts 1 warm --language shell -c 'echo 42'
    starts 1 warm --language javascript -c 'console.log(42)'
    starts 1 warm -- echo 42
    rm "$SBX_STATE_DIR/audit.jsonl"
    starts 0 cold -c 'print(42)'
    story_is "start end:succeeded cleanup:complete"
    capture sbx-run --warm 1 < <(sbx-contract -- no-such-command)
    expect '.reason == "runtime_missing" and .start == null'
    records_are 0
}

@test "a module is preloaded from the flag or from the policy" {
    use_module </dev/null
    local code='import sys; print("planted" in sys.modules, "wave" in sys.modules)'
    capture sbx-run --preload planted --preload wave < <(sbx-contract -c "$code")
    expect_started forked "True True"
    capture sbx-run --warm 1 < <(sbx-contract -c "$code")
    expect_started forked "False False"
    use_policy <<<'runtimes: {python: {preload: [planted]}}'
    capture sbx-run --warm 1 < <(sbx-contract -c "$code")
    expect_started forked "True False"
}

@test "a module that cannot be imported is an error before any contract is read" {
    use_module <<<'raise ValueError("no licence")'
    seal -c 'print("ran")'
    is_refused() {
        capture sbx-run "${@:3}" "$contract"
        ((status > 1)) || show_captured "expected an error"
        expect_output ""
        expect_stderr "$1"
        expect_stderr "$2"
        records_are 0
    }
    is_refused absent_module "No module named" --preload absent_module
    is_refused planted "no licence" --preload json --preload planted
    use_policy <<<'runtimes: {python: {preload: [absent_module]}}'
    is_refused absent_module "No module named" --warm 1
    starts_are 0
}

@test "a killed template is replaced, and runs succeed before, meanwhile and after" {
    open_stream --warm 1 -j 2
    hold in-flight </dev/null
    local template
    template=$(interpreters)
    kill -KILL "$template"
    for _ in 1 2 3; do # the first may take a sandbox that was forked before
        ask_until_forked <<<'pass'
    done
    eventually interpreters
    [[ $(interpreters) != "$template" ]]
    let_go in-flight
    expect_started forked
    close_stream
}

@test "a killed launcher loses only the runs in its sandboxes, and is replaced" {
    open_stream --warm 1 -j 2
    hold in-flight </dev/null
    kill -KILL "$(launchers)"
    result_of in-flight
    expect '.status == "lost" and .cleanup == "complete"'
    ask_until_forked <<<'pass'
    close_stream
}

@test "a killed idle sandbox is given to no run, and is replaced" {
    open_stream --warm 1
    ask first <<<'pass'
    local victim
    for victim in 1 2; do # its init, and then its interpreter
        eventually only_idle_are 1
        victim=$(pids_where "\$2 == 2 && (\$3 == 1) == ($victim == 1)")
        kill -KILL "$victim"
        eventually all_have_ended "$victim"
        ask_until_forked <<<'pass'
    done
    close_stream
}

@test "an idle sandbox whose program was killed is given to no run, even before its init has noticed" {
    local language code init program
    for language in python shell; do
        code='print("ran")'
        [[ $language == python ]] || code='echo ran'
        open_stream --warm 1
        ask "$language-first" --language "$language" <<<"$code"
        expect '.start != "cold"'
        eventually only_idle_are 1
        init=$(sandbox_inits) program=$(pids_where '$2 == 2 && $3 != 1')
        kill -STOP "$init"
        kill -KILL "$program"
        eventually all_have_ended "$program"
        ask "$language-next" --language "$language" --timeout 10s <<<"$code"
        expect_lines ran
        close_stream
    done
}

@test "a stopped template or launcher does not stall runs" {
    local which round
    for which in interpreters launchers; do
        open_stream --warm 1
        ask "$which" <<<'pass'
        eventually idle_are 1
        kill -STOP "$($which)"
        for round in 1 2 3; do
            ask "$which-$round" --timeout 10s <<<'print("ran")'
            expect_lines ran
        done
        close_stream
    done
}

@test "the next run sees a module that was written, or replaced" {
    use_module <<<'version = "1"'
    local code='import planted; print(planted.version)'
    open_stream --warm 1 --preload planted
    ask first <<<"$code"
    expect_started forked 1

    eventually idle_are 1
    echo 'version = "2"' >"$module"
    ask written <<<"$code"
    expect_lines 2
    ask_until_forked <<<"$code"
    expect_lines 2

    eventually idle_are 1
    echo 'version = "3"' >"$module.new" && mv "$module.new" "$module"
    ask replaced <<<"$code"
    expect_lines 3
    ask_until_forked <<<"$code"
    expect_lines 3
    close_stream
}

@test "while a runtime keeps changing, no template lasts, and the first contract starts cold" {
    use_module </dev/null
    run_first() { capture timeout 30 sbx-run --preload planted < <(sbx-contract -c 'print("ran")'); }
    run_first
    expect_started forked ran
    cat >"$module" <<'PYTHON'
import os, time
def changed_at():
    return os.stat(os.path.dirname(__file__)).st_ctime_ns
for _ in range(2):  # a file's time is coarse, so the first may seem to be from before the import
    before = changed_at()
    while changed_at() == before:
        time.sleep(0.05)
PYTHON
    background bash -c 'while ((SECONDS < 60)) && touch "$0" && rm "$0"; do sleep 0.02; done' "${module%/*}/other.py"
    run_first
    stop "$pid"
    expect_started cold ran
    expect_stderr "the runtime's files have changed"
}

@test "the next run sees a data directory that was replaced" {
    make_data() { mkdir -m 755 data && echo "$1" >data/version; }
    make_data 1
    use_policy <<<"capabilities: {data.read:d: {mount: $PWD/data}}"
    local code='print(open("/data/d/version").read(), end="")'
    open_stream --warm 1
    ask first --capability data.read:d <<<"$code"
    expect_started forked 1
    eventually idle_are 1
    mv data old && make_data 2
    ask second --capability data.read:d <<<"$code"
    expect_lines 2
    ask_until_forked --capability data.read:d <<<"$code"
    expect_lines 2
    ask_until_forked <<<'import os; print(os.path.exists("/data/d"))'
    expect_lines False
    close_stream
}

@test "ten tenants share two idle sandboxes and at most six templates" {
    open_stream --warm 2
    local tenant
    for tenant in {1..10}; do
        ask_until_forked --tenant "t$tenant" <<<'pass'
        (($(idle_ids idle | wc -l) <= 2 && $(idle_ids template | wc -l) <= 6))
        (($(launchers | wc -l) <= 6))
    done
    eventually only_idle_are 2
    close_stream
}

@test "idle sandboxes and templates show in sbx-audit, and sbx-reap cancels but does not reap them" {
    open_stream --warm 2
    ask first <<<'pass'
    eventually idle_are 2
    capture sbx-audit --active
    expect ".tenant_id == \"default\" and .tool == \"sbx-run\" and .pid == $runner"
    expect_all 'map(.execution_id | split("_")[0]) | sort == ["idle", "idle", "template"]'
    expect_nothing_to_reap

    local kind id
    for kind in idle template; do
        id=$(idle_ids $kind | head -n 1)
        capture sbx-reap --cancel "$id"
        expect_status 0
        expect_reaped run gone cancelled
        [[ $(sbx-audit --id "$id" | jq -r .event | xargs) == "idle cancel destroyed" ]]
    done
    ask_until_forked <<<'pass'
    close_stream
    sbx-audit --verify
}

# fill_pool: two idle sandboxes, a template and a run. Notes their processes and cgroups.
fill_pool() {
    open_stream --warm 2
    hold in-flight </dev/null
    eventually idle_are 2
    mapfile -t pids < <(processes | cut -d' ' -f1)
    mapfile -t cgroups < <(leftovers)
    ((${#pids[@]} >= 8))
}

expect_pool_gone() {
    local cgroup
    all_have_ended "${pids[@]}"
    records_are 0
    for cgroup in "${cgroups[@]}"; do [[ ! -e $cgroup ]]; done
    diff <(logged idle .execution_id | sort) \
        <({ logged claimed .idle_id && logged destroyed .execution_id; } | sort)
    sbx-audit --verify
}

@test "SIGTERM to the runner removes its templates and idle sandboxes" {
    fill_pool
    kill -TERM "$runner"
    finish
    result_of in-flight
    expect '.status == "cancelled" and .cleanup == "complete"'
    expect_pool_gone
}

@test "they die with a killed runner, even if stopped, and sbx-reap removes what is left" {
    fill_pool
    kill -STOP "$(interpreters)" "$(launchers)"
    kill_runner
    eventually all_have_ended "${pids[@]}"
    capture sbx-reap
    expect_status 0
    expect_reaped run gone orphaned
    expect_pool_gone
    [[ $(logged end .execution_id) == in-flight ]]
}
