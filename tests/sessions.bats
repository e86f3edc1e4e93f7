#!/usr/bin/env bats
# What bounds a session, who may resume it, and how it ends. conformance/sessions.bats has the rest.

load conformance/helpers
load gate

# step SCRIPT [ARGUMENT]...
step() { execute --session work "${@:2}" -- bash -c "$1"; }

expect_refused() {
    expect_status 3
    expect --arg text "$1" '.reason == "session" and .started_at == null and
        (.message | contains($text))'
}

# expect_states STATE...: the last ones in the audit log.
expect_states() {
    capture sbx-audit
    expect_all --arg states "$*" \
        '[.[] | select(.event == "session") | .state] | join(" ") | endswith($states)'
}

shelf_is_empty() { [[ -z $(ls -A "$SBX_STATE_DIR/sessions") ]]; }

start_long_step() {
    seal --session work --id long -- bash -c "echo bad >state; exec -a $mark sleep 50"
    start_runner
    eventually programs_are 1
}

@test "a session resumes only under its policy version and runtime, and the contract is not used up" {
    ln -s /usr/bin/python3 python
    use_policy <<<'version: a'
    execute --session work -c 'open("state", "w").write("good")'
    seal --session work -c 'print(open("state").read())'

    use_policy <<<'version: b'
    capture sbx-run "$contract"
    expect_refused "runner's policy version a, and cannot resume with b"
    execute --session work -c pass
    expect_refused "the policy version a, and cannot resume with b"
    use_policy <<<"$(printf 'version: a\nruntimes: {python: {command: [%s]}}' "$(realpath python)")"
    capture sbx-run "$contract"
    expect_refused "cannot resume with $(realpath python)"
    use_policy <<<'version: a'
    capture sbx-run "$contract"
    expect_lines good
}

@test "each language's runtime is pinned at its first use" {
    ln -s /usr/bin/python3 python
    step 'echo good >state'
    local other="runtimes: {python: {command: [$PWD/python]}}"
    use_policy <<<"$other"
    execute --session work -c 'print(open("state").read(), end="")'
    expect_lines good
    use_policy </dev/null
    execute --session work -c pass
    expect_refused "in the runtime $PWD/python, and cannot resume with /"
    execute_shell --session work <<<'cat state'
    expect_lines good
    capture sbx-audit --sessions
    expect '.language == "command" and (.runtimes | map(.language)) == ["command", "python", "shell"]'
}

# waiting_steps_are COUNT: by their locks, which lie far into the session's lock file.
waiting_steps_are() {
    local inode
    inode=$(stat -c %i "$SBX_STATE_DIR"/sessions/*.lock)
    [[ $(grep -cE "OFDLCK.*:$inode [1-9][0-9]{3,} " /proc/locks) == $(($1 + 1)) ]]
}

# queue_step WORD [ARGUMENT]...: a runner of its own, which writes to WORD.out.
queue_step() {
    sbx-contract --session work "${@:2}" -- bash -c "echo $1 >>order" >"$1.json"
    background sbx-run "$1.json" >"$1.out"
}

@test "runners get a session in the order in which they came, and a stopped one holds up nobody" {
    start_long_step
    local word count=0 runners=()
    for word in one stopped two three four; do
        queue_step "$word"
        runners+=("$pid")
        eventually waiting_steps_are $((++count))
    done
    kill -STOP "${runners[1]}"
    sbx-reap --quiet --cancel long
    wait "${runners[0]}" "${runners[2]}" "${runners[3]}" "${runners[4]}"
    kill -CONT "${runners[1]}"
    wait "${runners[1]}"
    step 'xargs <order'
    expect_lines "one two three four stopped"
}

@test "a step that waits can be cancelled or expire, holds no job slot, and keeps its contract" {
    use_policy <<<'tenants: {default: {max_concurrent: 2}}'
    start_long_step
    local ttl
    for ttl in 1s 5s; do # the first may pass before a slow runner has come to wait
        step true --ttl $ttl
        [[ $output == *"the contract expired at"* ]] || break
    done
    expect '.reason == "expired" and (.message | contains("in use by long"))'

    sbx-contract --session work -- echo waited >waiting.json
    sbx-contract -- echo passed >other.json
    background sbx-run -j 1 waiting.json other.json >both.out
    eventually has_text both.out passed
    kill -TERM "$pid"
    finish
    read_results both.out
    expect_all 'map(.status) == ["succeeded", "cancelled"] and
        (.[1].message | contains("while it waited for its session"))'

    sbx-reap --quiet --cancel long
    capture sbx-run waiting.json
    expect_lines waited
}

@test "a step that changes nothing rewrites only the head, and syncs nothing" {
    command -v strace >/dev/null || unavailable "strace is not installed"
    mkdir r && echo host >r/given
    step 'head -c 3M /dev/urandom >large' --dir r
    local stored=("$SBX_STATE_DIR"/sessions/*.stored)
    syncs_in() {
        seal --session work --dir r -- bash -c "$1"
        ASAN_OPTIONS=detect_leaks=0 strace -qqo trace -e fsync,fdatasync sbx-run "$contract" >stdout
        grep -c sync trace
    }
    cp "${stored[0]}" before
    [[ $(syncs_in 'cksum large given') == 0 ]]
    cmp --ignore-initial 512 before "${stored[0]}"
    capture sbx-audit --sessions
    expect '.steps == 2'

    [[ $(syncs_in 'echo new >small') == 2 ]]
    (($(stat -c %s "${stored[0]}") < $(stat -c %s before) + 4096))
}

@test "what a killed runner appended and did not commit does no harm, and sbx-reap removes it" {
    step 'echo good >state'
    local stored=("$SBX_STATE_DIR"/sessions/*.stored)
    cp "${stored[0]}" whole
    start_long_step
    stop "$pid"
    eventually no_process_is_left
    head -c 100000 /dev/urandom | tee tail >>"${stored[0]}"
    sbx-reap --quiet
    cmp whole "${stored[0]}"

    cat tail >>"${stored[0]}"
    step 'cat state; echo more >new'
    expect_lines good
    step 'cat new'
    expect_lines more
    (($(stat -c %s "${stored[0]}") < 10000))
}

@test "a run starts from a session while a step has it, but not from one that is unknown or expired" {
    step 'echo good >state'
    start_long_step
    execute --from-session work -- cat state
    expect_lines good
    execute --from-session work --tenant other -- cat state
    expect_refused "tenant other has stored no step"
    execute --from-session missing -- true
    expect_refused "session missing"

    use_policy <<<'sessions: {ttl: 1ms}'
    step true --session brief
    execute --from-session brief -- true
    expect_refused "it expired at"
    sbx-reap --quiet
    execute --from-session brief -- true
    expect_refused "it expired at"
}

@test "runs that start from a session see whole steps, while its file is appended to and rewritten" {
    local write='head -c 600K /dev/urandom >data; cksum <data >sum' i
    step "$write"
    for i in {1..20}; do sbx-contract --session work -- bash -c "$write"; done >steps.jsonl
    for i in {1..20}; do
        sbx-contract --from-session work -- bash -c 'cksum <data | cmp - sum'
    done >runs.jsonl
    background sbx-run steps.jsonl >steps.out
    capture sbx-run -j 2 runs.jsonl
    expect_all 'length == 20 and all(.status == "succeeded")'
    wait "$pid"
}

@test "a step keeps its session from sbx-reap, and a killed runner leaves the last good state" {
    step 'echo good >state'
    start_long_step
    step true --tenant other
    expect '.session.saved'
    capture sbx-audit --sessions --tenant default
    expect '.state == "active" and .execution_id == "long" and .steps == 1'
    capture sbx-reap --session work --tenant default
    expect_status 4
    expect '.outcome == "failed" and (.message | contains("in use"))'

    stop "$pid"
    eventually no_process_is_left
    capture sbx-reap
    expect_all 'any(.thing == "session_step" and .name == "work" and .execution_id == "long")'
    expect_states suspended
    step 'cat state'
    expect_lines good
}

@test "a first step that is cancelled, or whose runner dies, leaves nothing" {
    start_long_step
    sbx-reap --quiet --cancel long
    finish
    read_results stdout
    expect '.status == "cancelled" and .session.steps == 0 and .session.expires_at == null'
    expect_states active destroyed
    shelf_is_empty

    start_long_step
    stop "$pid"
    eventually no_process_is_left
    sbx-reap --quiet
    expect_states destroyed active destroyed
    shelf_is_empty
}

@test "a workspace past the policy's bounds is not kept, and the result says which" {
    use_policy <<<'sessions: {max_bytes: 1Mi, max_files: 80, max_count: 2}'
    step 'echo good >state; head -c 1000000 /dev/zero >fits; touch {1..10}'
    expect '.status == "succeeded" and .session.files == 13 and .session.size == 1000005'
    local script cause
    while IFS='|' read -r script cause; do
        step "echo bad >state; $script" </dev/null
        expect_killed session_size
        expect --arg cause "$cause" '.exit_code == 0 and (.message | contains($cause))'
    done <<'ROWS'
truncate -s 1T sparse|sessions.max_bytes of 1Mi
ln fits twin|sessions.max_bytes
mkfifo a{1..200}; truncate -s 1M z|sessions.max_bytes
touch {1..80}|sessions.max_files of 80
mkdir -p $(printf 'a/%.0s' {1..65})|64 directories
ROWS
    step 'cat state'
    expect_lines good

    step true --session second
    expect '.session.saved'
    step true --session third
    expect_refused "sessions.max_count of 2"
    step true --session third --tenant other
    expect '.session.saved'
    use_policy <<<'sessions: {max_count: 0}'
    step true
    expect '.reason == "policy"'
    step true --session ../work
    expect '.reason == "bad_input" and (.message | contains("session: "))'
}

@test "an expired session is refused until sbx-reap has removed it, and then the next step is told" {
    step 'echo good >state' --session lasting
    use_policy <<<'sessions: {ttl: 1ms}'
    step 'echo old >state'
    step true
    expect_refused "it expired at"
    capture sbx-audit --sessions
    expect_all 'map({(.name): .state}) | add == {lasting: "suspended", work: "expired"}'
    capture sbx-reap --dry-run
    expect '.thing == "session" and .name == "work" and .outcome == "due"'
    capture sbx-reap
    expect '.name == "work" and .reason == "expired" and .outcome == "gone"'
    expect_states expired destroyed

    use_policy </dev/null
    step ls --tenant other
    expect '.message | contains("expired") | not'
    step ls
    expect_lines out
    expect '(.message | contains("session work had expired at 2")) and (.session.resumed | not)'
    step ls
    expect '.session.resumed and (.message | contains("expired") | not)'
    step 'cat state' --session lasting
    expect_lines good
}

@test "sbx-reap forgets expired sessions after 30 days, and past 10,000" {
    use_policy <<<'sessions: {ttl: 1ms}'
    step true
    sbx-reap --quiet
    cd "$SBX_STATE_DIR/expired-sessions"
    local marker=(*)
    touch -d '29 days ago' "${marker[0]}"
    sbx-reap --quiet
    [[ -e ${marker[0]} ]]
    touch -d '31 days ago' "${marker[0]}"
    sbx-reap --quiet
    [[ ! -e ${marker[0]} ]]

    touch -d yesterday "${marker[0]}"
    seq -f "${marker[0]%-*}-%064.0f" 10000 | xargs touch
    sbx-reap --quiet
    [[ ! -e ${marker[0]} && $(find . -type f | wc -l) == 10000 ]]
}

@test "another directory, or another selection from it, deletes nothing" {
    mkdir a b && touch a/{one,two} b/three
    step true --dir a
    step true --dir b
    step 'ls | xargs' --dir a --exclude two
    expect_lines "one out three two"
    expect '.warnings == null'
}

@test "a named file replaces the session's, whose changes are set aside" {
    echo host >data
    local append='open("data", "a").write("step\n")'
    execute --session work -c "$append" data
    execute --session work -c 'print(open("data").read() + open(".sbx-conflict-1/data").read(), end="")' data
    expect_lines host host step
    expect '.warnings | length == 1 and (.[0] | endswith(".sbx-conflict-1/: data"))'
    echo other >data
    execute --session work -c pass data
    expect '.status == "succeeded" and .warnings == null'
}

@test "inline code is not kept, and does not touch a session's file" {
    echo 'print("mine")' >main.py
    execute --session work main.py
    execute --session work -c 'print(4)'
    expect '.stdout == "4\n" and .session.files == 2 and .warnings == null'
    execute --session work -c 'import main'
    expect_lines mine
}

@test "an entrypoint in --dir runs as a step left it, and comes back if one removed it" {
    mkdir r && echo 'print("host")' >r/app.py
    execute --session work --dir r -c 'open("app.py", "w").write("print(\"step\")")'
    execute --session work --dir r r/app.py
    expect_lines step
    expect '.warnings[0] | contains("changed the entrypoint")'
    execute --session work -c 'import os; os.remove("app.py")'
    execute --session work --dir r r/app.py
    expect_lines host
}

@test "an approved step runs the files that its approver saw" {
    mkdir r && echo host >r/script
    make_keys
    use_policy <<<"$(trust_yaml)
risk: {critical: {tier: local}}"
    step 'echo step >script' --dir r --sign ci.pem
    seal --session work --dir r --effect irreversible --sign ci.pem -- cat script .sbx-conflict-1/script
    capture sbx-run < <(sbx-approve --yes --key alice.pem <"$contract")
    expect_lines host step
}

@test "sbx-reap destroys the one session that it is told to" {
    step 'echo good >state' --tenant a
    step 'echo good >state' --tenant b
    capture sbx-reap --session work
    expect_status 2
    expect_stderr "name one with --tenant"
    capture sbx-reap --session other
    expect_status 2
    capture sbx-reap --session work --tenant a
    expect '.tenant_id == "a" and .reason == "unwanted" and .outcome == "gone"'
    expect_states destroyed
    run -0 sbx-audit --sessions --format text
    [[ ${#lines[@]} == 2 && ${lines[1]} =~ suspended\ +b\ +1\ +5\ +command\ +work$ ]]
    sbx-reap --quiet --session work
    shelf_is_empty
    sbx-audit --verify
}

@test "a stored session that is damaged, misplaced or of a later form is refused, and left alone" {
    step 'echo good >state' --tenant other
    mv "$SBX_STATE_DIR"/sessions/*.stored others
    execute_shell --session work <<<'echo go""od >state'
    local stored=("$SBX_STATE_DIR"/sessions/*.stored) edit cause
    cp "${stored[0]}" whole
    while IFS='|' read -r edit cause; do
        $edit whole >"${stored[0]}"
        sbx-reap --quiet
        step true </dev/null
        expect_refused "$cause"
    done <<'ROWS'
sed s/good/evil/|damaged
head -c 100|damaged
head -c 0|damaged
sed s/"steps":1/"steps":2/|damaged
sed s/"language"/"languagE"/|damaged
sed s/"path":"main.sh"/"path":"main.sx"/|damaged
sed 4,+1s/state/stale/|damaged
head -c -1|damaged
sed 1s/"version":3/"version":4/|a later sbx
ROWS
    cp others "${stored[0]}"
    step true
    expect_refused "another session"
    capture sbx-audit --sessions --tenant default
    expect '.state == "damaged"'

    cp whole "${stored[0]}"
    step 'cat state'
    expect_lines good
}

@test "a full disk loses the step and not the session" {
    step 'echo good >state'
    local lock=("$SBX_STATE_DIR"/sessions/*.lock)
    seal --session work -- bash -c 'echo bad >state; head -c 3M /dev/zero >large'
    # shellcheck disable=SC2016 # for the inner shell
    capture unshare --mount bash -c 'cp -a "$1" kept && mount -t tmpfs -o size=1m,mode=700 full "$1" &&
        cp -a kept/. "$1" && { sbx-run "$2"; diff -r kept "$1"; }' - "${lock[0]%/*}" "$contract"
    [[ $stderr != unshare:* ]] || unavailable "a mount namespace"
    expect_status 0
    expect '.status == "lost" and .reason == "session_lost" and (.message | contains("No space"))'
}

@test "a kill or a failure at any write to the store leaves one step or the other, whole" {
    command -v strace >/dev/null || unavailable "strace is not installed"
    # The third of these leaves so much unused that the file is written afresh.
    local write='head -c 600K /dev/urandom >data; cksum <data >sum; echo >>count' row seen=()
    step "$write"
    step "$write"
    local stored=("$SBX_STATE_DIR"/sessions/*.stored)
    cp "${stored[0]}" whole
    for row in {write:when={1,3,4,5,6,7},ftruncate,fdatasync:when={1,2},fsync,renameat}:{signal=KILL,error=ENOSPC}; do
        cp whole "${stored[0]}"
        seal --session work -- bash -c "$write"
        ASAN_OPTIONS=detect_leaks=0 run strace -qqo trace -P "${stored[0]}" -P "${stored[0]%.*}.draft" \
            -P "$SBX_STATE_DIR" -e "inject=$row" sbx-run "$contract"
        grep -q 'INJECTED\|killed by SIGKILL' trace
        local told=$output
        step 'cksum <data | cmp - sum && wc -l <count'
        expect --arg row "$row" --arg told "$told" '.stdout | if $told | contains("\"saved\":true") then . == "3\n"
            elif $told | contains("\"saved\":false") then . == "2\n" else . == "2\n" or . == "3\n" end'
        seen+=("${output#*stdout}")
    done
    [[ ${seen[*]} == *'":"2'* && ${seen[*]} == *'":"3'* ]]
    sbx-reap --quiet
}

@test "a module that a contract replaces is never run from the session's cache" {
    local word
    for word in one two six; do
        echo "WORD = '$word'" >words.py
        execute --session work -c 'import words; print(words.WORD)' words.py
        expect_lines "$word"
    done
}

@test "an index that could not be made again, or only with directories that it does not count, is refused" {
    step 'mkdir dir1; echo good >dir1/state; ln -s text link'
    local stored=("$SBX_STATE_DIR"/sessions/*.stored)
    cp "${stored[0]}" whole
    forge() {
        cp whole "${stored[0]}"
        python3 "$SBX_TOP/tests/forge_session.py" "$@" "${stored[0]}"
    }
    forge dir1/state dir2/state && step true
    expect_refused damaged
    forge text '\0ext' && step true
    expect_refused damaged
    forge dir1/state dir1/stale && step 'cat dir1/stale'
    expect_lines good
}

@test "a host's directory that is shown in the workspace is never exported, and rules out a session" {
    command -v bwrap >/dev/null || unavailable "bubblewrap is not installed"
    mkdir -m 755 shown && echo "$mark" >shown/file
    local host=(bwrap) top
    for top in /*; do
        [[ ! -d $top || $top == /workspace ]] || host+=(--dev-bind "$top" "$top")
    done
    host+=(--bind shown /workspace/a/shown sbx-run "$contract")
    use_policy <<<'runtimes: {python: {command: [/usr/bin/python3], paths: [/workspace/a/shown]}}'
    # A large sandbox is slow to end, so its mounts are still there when the export begins.
    truncate -s 30M large
    seal --input large --artifact '**/file' -c 'import os; print(*os.listdir("a/shown"))'
    capture "${host[@]}"
    expect_lines file
    expect '.artifacts == []'

    seal --session work -c pass
    capture "${host[@]}"
    expect_refused "the host's /workspace/a/shown"
}

@test "globs lead only into directories where they can match, and get a bounded time" {
    execute --artifact 'out/**' --artifact 'src/*.txt' -- bash -c \
        "mkdir -p src/$(printf 'a/%.0s' {1..65}) out/a; echo text | tee {src,src/a,out/a}/x.txt"
    expect '.artifacts | map(.path) == ["out/a/x.txt", "src/x.txt"]'
    local slow=() i
    for i in {1..256}; do slow+=(--artifact "*$(printf '[[:alpha:]]%.0s' {1..90})b$i"); done
    execute "${slow[@]}" -- bash -c "touch $(printf 'a%.0s' {1..245}){1..500}"
    expect 'tostring | contains("give fewer or simpler globs")'
}
