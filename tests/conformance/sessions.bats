#!/usr/bin/env bats
# A workspace that is kept from one contract to the next.

load helpers

# step [ARGUMENT]... < SCRIPT
step() { execute_shell --session work "$@"; }

@test "a session keeps files, directories, links, modes and times, and nothing outside the workspace" {
    echo given >input.txt
    step --input input.txt <<'SH'
mkdir -p empty deep/er && echo one >deep/er/file && chmod 750 deep/er/file
touch -d @1000000000 deep/er/file && ln deep/er/file twin && ln -s /etc/passwd link
head -c 300000 /dev/urandom >$'odd \n\xff' && sha256sum <$'odd \n\xff' >sum
echo gone >/tmp/gone; echo gone >~/gone; mkfifo fifo; chmod 500 deep/er
chmod 777 empty; touch -d @1100000000 empty; touch -h -d @1200000000 link; chmod 0 deep
echo shy >out/shy; chmod 200 out/shy
exit 3
SH
    expect '.status == "failed" and .exit_code == 3 and (.session | .name == "work" and .saved and
        (.resumed | not) and .steps == 1 and .size > 300000) and .denials[0].limit == "session"'
    step <<'SH'
stat -c %a deep; chmod 700 deep; stat -c %a deep/er; stat -c '%a %Y' empty link
cat input.txt twin; stat -c '%a %Y' deep/er/file; stat -c %F empty; readlink link
stat -c %a out/shy
sha256sum <$'odd \n\xff' | cmp - sum && ls -A /tmp/gone ~/gone fifo 2>/dev/null | wc -l
SH
    expect_lines 0 500 "777 1100000000" "777 1200000000" given one "750 1000000000" directory /etc/passwd 200 0
    expect '.session | .resumed and .saved and .steps == 2'
    capture sbx-audit
    expect_all '[.[] | select(.event == "session") | .state] ==
        ["active", "suspended", "resumed", "active", "suspended"]'
}

@test "a killed step leaves the last good state, and a link cannot redirect the next one's files" {
    step <<<'echo good >state; rmdir out; ln -s /tmp out; ln -s /tmp data; mkdir note.txt'
    expect '.session.saved'
    step --max-output 1Ki <<<'echo bad >state; yes | head -c 100000'
    expect '.reason == "output" and (.session | (.saved | not) and .steps == 1)'

    mkdir data && echo new | tee data/input note.txt
    step --input data/input note.txt <<<'cat state data/input note.txt; ls /tmp; stat -c %F out data'
    expect_lines good new new directory directory
}

@test "three steps load a table, derive another and export a plot, which no one else sees" {
    may_start_cold "a stream can outrun the pool"
    local library=stdlib table="json, application/json"
    ! is_local || library=pandas table="csv, text/csv"
    run -0 "$SBX_TOP/share/examples/analysis/run.sh" $library "$SBX_RUNNER" --artifacts-dir results
    expect_output "$(printf '%s\n' "5 rows" "exported clean.$table" \
        "north 3922.50, south 1860.00" "exported revenue.$table" "2 bars" \
        "exported out/revenue.png, image/png")"
    [[ $(head -c 4 results/default/*/out/revenue.png) == ?PNG ]]

    local look='import os; print(*sorted(os.listdir()), *os.listdir("out"))'
    capture "$SBX_RUNNER" -j 3 --keep-order < <(
        sbx-contract -c "$look" --session analysis --tenant other
        sbx-contract -c "$look"
        sbx-contract -c "$look" --session analysis
    )
    expect_all 'map(.stdout | [contains("sales.csv", "revenue.png")]) ==
        [[false, false], [false, false], [true, true]] and all(.status == "succeeded")'
}

@test "steps that are sent together run in order, and other work passes them" {
    may_start_cold "two runs start at once"
    local count=40 i
    is_local || count=4
    for ((i = 1; i <= count; i++)); do
        sbx-contract --session work --id "step$i" -- sh -c "echo $i >>order; sleep $((i == 1))"
    done >contracts.jsonl
    sbx-contract --id other -- true >>contracts.jsonl
    capture "$SBX_RUNNER" -j 2 contracts.jsonl
    expect '.status == "succeeded"'
    expect_all --argjson count "$count" 'map(.session.steps // empty) == [range(1; $count + 1)] and
        .[-1].execution_id != "other"'
    execute --session work -- cat order
    expect_lines "$(seq "$count")"
}

@test "Python, the shell and commands mix in one session" {
    execute --session work -c 'open("note", "w").write("python\n")'
    step <<<'echo shell >>note'
    execute --session work -- cat note
    expect_lines python shell
}

@test "a change that keeps a file's size and time is stored" {
    step <<<'echo one | tee same mapped >/dev/null; touch -d @1000000000 same'
    execute --session work -c 'import mmap, os
open("same", "w").write("two\n"); os.utime("same", (1e9, 1e9))
with open("mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as data: data[0] -= 32'
    execute --session work -- cat same mapped
    expect_lines two One
}

@test "runs start from a session's files after the step before them, and change nothing there" {
    may_start_cold "three runs start at once"
    local i
    {
        sbx-contract --session work -- sh -c 'sleep 0.2; echo built >program'
        for i in 1 2 3; do
            sbx-contract --from-session work -- sh -c "cat program; echo $i >program; echo $i >out/$i"
        done
    } >contracts.jsonl
    capture "$SBX_RUNNER" -j 3 --keep-order contracts.jsonl
    expect_all '.[1:] | all(.stdout == "built\n" and (.session | .resumed and (.saved | not) and
        .steps == 1)) and map(.artifacts[0].path) == ["out/1", "out/2", "out/3"]'
    execute --from-session work -c 'print(open("program").read(), end="")'
    expect_lines built
    [[ -z ${SBX_TEST_WARM:-} ]] || expect '.start == "forked"'
    execute --session work -- sh -c 'cat program; ls out'
    expect_lines built
    expect '.session.steps == 2'
}

# in_dir SCRIPT [ARGUMENT]...
in_dir() { execute --session work --dir r "${@:2}" -- bash -c "$1"; }

# expect_warning TEXT NAMES: one warning has TEXT, and ends with just these names.
expect_warning() {
    expect --arg text "$1" --arg names ": $2" \
        '[.warnings[] | select(contains($text) and endswith($names))] | length == 1'
}

@test "a second step with --dir keeps the first one's edits, and takes the host's" {
    mkdir -p r/{private,gone}
    echo old | tee r/{edited,host,alike,removed,untouched,gone/file} >/dev/null
    touch -d @1000000000 r/untouched
    in_dir 'echo step | tee edited made; echo both >alike; rm -r removed gone; chmod 700 private'
    echo host | tee r/{host,new}
    echo both >r/alike
    local look='cat edited made host new alike; stat -c %a private; stat -c %Y untouched; ls -A | xargs'
    in_dir "$look"
    expect_lines step step host host both 700 1000000000 \
        "alike edited host made new out private untouched"
    expect '.warnings == null'

    execute --session work -- true
    touch -d @1100000000 r/untouched
    in_dir "$look"
    expect_lines step step host host both 700 1100000000 \
        "alike edited host made new out private untouched"
}

@test "conflicts and deletions lose nothing, and each is told once" {
    mkdir -p r/{old,mixed,tree}
    echo old | tee r/{both,revived,deleted,orphan,old/file,mixed/file,tree/file} >/dev/null
    in_dir 'echo step | tee both added orphan mixed/own tree/own; rm revived; ln -s /tmp data'
    rm -r r/{deleted,orphan,old,mixed,tree}
    mkdir r/data
    echo host | tee r/{both,added,revived,tree,data/file}
    local look='cat both added revived tree data/file orphan mixed/own .sbx-conflict-1/{both,added,tree/own}
        readlink .sbx-conflict-1/data; ls -d deleted old mixed/file /tmp/file 2>/dev/null | wc -l'
    in_dir "$look"
    expect_lines host host host host host step step step step step /tmp 0
    expect_warning .sbx-conflict-1/ "added, both, data, tree/own"
    expect_warning "put back" revived
    expect_warning "in the session too" "deleted, mixed/file, old/file"
    expect_warning "so kept" orphan
    in_dir "$look"
    expect_lines host host host host host step step step step step /tmp 0
    expect '.warnings == null'
}

@test "make rebuilds in a session just when a source has changed, even during the last step" {
    command -v make >/dev/null || unavailable "make is not installed"
    local_only "the image has no make"
    mkdir r && echo one >r/source
    printf 'target: source\n\t@cp source target; echo built\n' >r/Makefile
    seal --session work --dir r -- bash -c 'make -s; cat target'
    sleep 0.05 && echo two >r/source
    capture "$SBX_RUNNER" "$contract"
    expect_lines built one
    in_dir 'make -s; cat target'
    expect_lines built two
    in_dir 'make -s; cat target'
    expect_lines two
}

@test "an old file that replaces a session's version is newer than what was built from that" {
    local check='[ source -nt target ] && echo stale || echo current; touch target'
    echo one >source && touch -d 2020-01-01 source
    execute --session work --input source -- sh -c 'touch target'
    execute --session work --input source -- sh -c "$check"
    expect_lines current
    echo two >source && touch -d 2020-01-01 source
    execute --session work --input source -- sh -c "$check"
    expect_lines stale
    mkdir r && cp -p source r
    in_dir 'touch target'
    echo three >r/source && touch -d 2020-01-01 r/source
    in_dir "$check"
    expect_lines stale
}

@test "a session's packages count against the limit on memory only once a step changed them" {
    mkdir -p r/node_modules && head -c 40M /dev/zero >r/node_modules/large
    execute --session work --dir r -- true
    execute --session work --memory 40Mi -- sh -c 'echo >>node_modules/large'
    expect '.status == "succeeded"'
    execute --session work --memory 40Mi -- true
    expect '.reason == "session" and (.message | contains("take 40Mi"))'
}

@test "a session's files count against the limit on memory, and the contract's own do not" {
    local hold='import time; held = b"x" * (60 << 20); time.sleep(0.3); print("held")'
    mkdir r && head -c 8M /dev/zero >r/given
    execute --session work --dir r -c 'open("made", "wb").truncate(80 << 20)'
    execute --session work --dir r --memory 200Mi -c "$hold"
    expect_lines held
    expect '.usage.memory_peak_bytes > 140 * 1048576'
    execute --session work --dir r --memory 128Mi -c "$hold; time.sleep(20)"
    expect_killed memory
    expect '.message | contains("at 80Mi, leave of 128Mi")'
    execute --session work --dir r --memory 64Mi -c pass
    expect '.reason == "session" and .started_at == null and (.message | contains("take 80Mi"))'
    execute --session other --dir r --memory 128Mi -c "$hold"
    expect_lines held
}
