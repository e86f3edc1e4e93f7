#!/usr/bin/env bats
# The store, the inspector's faults, the scanner and reaping. conformance/artifacts.bats has the
# hostile files.
# shellcheck disable=SC2016 # for jq, or for the sandbox's shell

load conformance/helpers
load mirror

setup_file() { start_mirror; }
teardown_file() { stop_mirror && common_teardown_file; }

# export_shell CODE [RUNNER_OPTION]...: as the execution "e", in out/, and into ./results.
export_shell() {
    seal --id e -- sh -c "cd out; $1"
    capture "$SBX_RUNNER" --artifacts-dir results "${@:2}" "$contract"
}

# expect_fates FATE...: each file's reason, or "exported".
expect_fates() { expect --arg fates "$*" '[.artifacts[] | .reason // .status] | join(" ") == $fates'; }

files_in() { find "$@" ! -type d 2>/dev/null | sort | xargs; }
reaped() { capture sbx-reap --format json "$@"; }
has_metric() { plain_metrics | grep -qxF "sbx_$1"; }

# script PATH < CODE
script() {
    mkdir -p "$(dirname "$1")"
    { echo '#!/bin/bash' && cat; } >"$1"
    chmod +x "$1"
}

# use_scanner [FIELDS] < CODE
use_scanner() {
    script scan
    use_policy <<<"artifacts: {scanner: {command: [$PWD/scan], ${1:-}}}"
}

@test "what pandas and matplotlib write is exported" {
    /usr/bin/python3 -c 'import matplotlib, pandas' || unavailable "pandas and matplotlib"
    execute_python --timeout 2m --memory 1Gi <<'EOF'
import pandas
table = pandas.DataFrame({"change": [-1.5, 2e-9, -3], "note": ["-", "a (b)", "<b>"]})
table.to_csv("out/a.csv"), table.to_html("out/a.html")
pandas.concat([table] * 2000).to_json("out/a.json", orient="records")
figure = table.plot(title="on = off").figure
for kind in "pdf", "png", "svg":
    figure.savefig("out/a." + kind)
EOF
    expect_fates exported exported exported exported exported exported
    expect '[.artifacts[].media_type] == ["text/csv", "text/html", "application/json",
        "application/pdf", "image/png", "image/svg+xml"]'
}

@test "a long file is JSON only if its start is" {
    execute_python --timeout 2m <<'EOF'
import json
rows = [{"n": 10 ** 30 + n, "text": 'é, "\0', "ok": True} for n in range(5000)]
texts = [json.dumps(rows, ensure_ascii=False), json.dumps({"rows": rows}, indent=1),
         "[note] a, b, c\nword\n" * 9000, "," + "word\n" * 20000]
for name, text in zip("abcd", texts):
    open("out/" + name, "w", encoding="utf-8").write(text)
EOF
    expect '[.artifacts[].media_type] == ["application/json", "application/json", "text/plain", "text/plain"]'
}

@test "what numpy, openpyxl, sqlite and zipfile write is exported" {
    /usr/bin/python3 -c 'import numpy, openpyxl' || unavailable "numpy and openpyxl"
    execute_python --timeout 2m <<'EOF'
import numpy, openpyxl, shutil, sqlite3
book = openpyxl.Workbook()
book.active.append([1, "=SUM(A1:A1)"]), book.save("a.xlsx")
numpy.save("a.npy", numpy.arange(9)), numpy.savez_compressed("a.npz", a=numpy.array(["a"]))
sqlite3.connect("a.sqlite").execute("create table t(a)")
shutil.make_archive("a", "zip", base_dir="a.xlsx"), shutil.make_archive("a", "gztar", base_dir="a.npy")
EOF
    expect_fates exported exported exported exported exported exported
}

@test "a thousand files past the count are kept, and the rest is told" {
    export_shell 'seq 1103 | xargs touch' --raw --result result.json
    expect_stderr "983 more are past the count"
    read_results result.json
    expect '.artifacts | group_by(.status) | map([.[0].status, length])
        == [["exported", 100], ["quarantined", 1000], ["refused", 3]]'
}

@test "provenance is on disk and in the log, and a repeated id gets a directory of its own" {
    export_shell 'printf "first-%s\n" words >a.txt; echo "#!/bin/sh" >b'
    keep_documents <<<"$(cat "$SBX_STATE_DIR"/provenance/*)"
    expect --slurpfile disk <(cat "$SBX_STATE_DIR"/provenance/*) --slurpfile log "$SBX_STATE_DIR/audit.jsonl" '
        def origin: [.execution_id, .tenant_id, .contract_digest, .code_sha256, .policy];
        [origin, (.artifacts[] | del(.detail))] as $facts | [$log[] | select(.event == "artifact")] as $records
        | $facts == ($disk[0] | [origin, .artifacts[]]) and $facts == [($records[0] | origin), $records[].artifact]'
    run ! grep -q first-words "$SBX_STATE_DIR/audit.jsonl"
    sbx-audit --verify
    has_metric 'artifacts_total{status="exported"} 1'
    has_metric 'quarantines_total{reason="active_content"} 1'
    capture sbx-audit --alerts
    expect '.alert == "quarantined" and .execution_id == "e"'

    export_shell 'echo second >a.txt'
    expect '.artifacts[0] | (.location | endswith("/e~2/out/a.txt")) and (.detail | contains("e~2"))'
    [[ $(cat results/default/{e,e~2}/out/a.txt) == $'first-words\nsecond' ]]
    [[ -z $(files_in "$SBX_STATE_DIR/drafts") ]]
}

@test "nothing is written through a link, and a directory that cannot be used costs no contract" {
    mkdir -p results elsewhere
    ln -s ../elsewhere results/default
    export_shell 'echo a >a.txt'
    expect_status 4
    expect '.reason == "state" and .started_at == null and (.message | contains("is a link"))'
    rm results/default
    capture sbx-run --artifacts-dir results --state-dir results/default/state "$contract"
    expect '.reason == "state" and (.message | contains("the state directory lies in"))'
    rm -r results/default
    mkdir results/default
    ln -s ../../elsewhere results/default/e
    capture sbx-run --artifacts-dir results "$contract"
    [[ $(files_in elsewhere results/default/e~2) == results/default/e~2/out/a.txt ]]
}

@test "a full disk leaves no part of a file, and is never taken for a run without artifacts" {
    unshare --mount true || unavailable "a mount namespace"
    mkdir results
    script on-small-disk <<'EOF'
mount -t tmpfs -o size=256k small results && { sbx-run "$@"; code=$?; }
find results -mindepth 2 ! -type d >left
exit $code
EOF
    SBX_RUNNER=small_disk
    small_disk() { unshare --mount ./on-small-disk "$@"; }
    export_shell 'echo a >a.txt; seq 1000 >b.txt'
    expect_fates exported exported
    [[ $(wc -l <left) == 2 ]]

    export_shell 'echo a >a.txt; seq 100000 >b.txt'
    expect_status 4
    expect_stderr "No space left"
    expect_fates store store
    expect '.status == "succeeded" and all(.artifacts[]; .location == null) and
        (.denials[0] | (.field | contains("--artifacts-dir")) and (.detail | contains("No space left")))'
    [[ ! -s left ]]
    export_shell 'seq 100000 >b.txt' --raw
    expect_status 125
    expect_stderr "No space left"
}

@test "a runner that is killed as it stores shows no file, and sbx-reap removes its own drafts" {
    mkfifo input
    exec 4<>input
    local dir
    for dir in "$SBX_STATE_DIR/artifacts" "$PWD/results"; do
        seal --id e -- sh -c 'echo a >out/a.txt; echo ready; read -r _'
        rm -f stdout
        start_runner --raw --artifacts-dir "$dir" <input
        eventually has_text stdout ready
        exec 5<"$SBX_STATE_DIR/audit.lock"
        flock 5 # so it stops short of the record, without which nothing is exported
        echo >&4
        eventually compgen -G "$dir/default/.draft-*/out/a.txt"
        reaped --dry-run
        [[ -z $output ]]
        stop "$pid"
        exec 5<&-
        [[ -z $(files_in "$dir/default/e") ]]
        reaped
        expect_all 'any(.[]; .thing == "drafts" and .outcome == "gone" and .execution_id == "e")'
        [[ -z $(find "$SBX_STATE_DIR"/{artifacts/default,drafts} -mindepth 1) ]]
    done
    expect_all 'any(.[]; .thing == "drafts" and (.message | test("results/default/.draft-.* stays")))'
    compgen -G 'results/default/.draft-*/out/a.txt'
}

@test "sbx-reap removes what has expired, but only what sbx wrote and nobody changed" {
    local own=$SBX_STATE_DIR/artifacts
    export_shell 'echo a >a.txt' --artifacts-dir "$own"
    use_policy <<<'artifacts: {ttl: 1ms}'
    export_shell 'mkdir d l; for name in a b c d/d l/l; do echo a >$name; done; echo "#!/bin/sh" >s' \
        --artifacts-dir "$own"
    expect 'all(.artifacts[]; .expires_at != null)'
    cd "$own/default/e~2/out"
    cp -p b stamp && echo b >b && touch -r stamp b && rm stamp # other bytes, at the same time
    touch -d tomorrow c own
    mv l "$OLDPWD/moved" && ln -s "$OLDPWD/moved" l
    cd "$OLDPWD"
    reaped --tenant other
    [[ -z $output ]]
    reaped --dry-run
    expect '.thing == "artifacts" and .outcome == "due"'
    [[ -e $own/default/e~2/out/a && -n $(files_in "$SBX_STATE_DIR/quarantine") ]]
    reaped
    expect_all 'length == 1 and (.[0] | .outcome == "gone" and (.message | contains("2 that changed")))'
    [[ -e moved/l && $(files_in "$own" "$SBX_STATE_DIR/quarantine") == \
        "$(echo "$own"/default/e/out/a.txt "$own"/default/e~2/out/{b,c,l,own})" ]]
    [[ ! -e $own/default/e~2/out/d ]]
}

@test "sbx-reap leaves what is under --artifacts-dir, whichever build stored it" {
    use_policy <<<'artifacts: {ttl: 1ms}'
    local dir
    for dir in results "$SBX_STATE_DIR/mine"; do
        export_shell 'echo a >a.txt; echo "#!/bin/sh" >s' --artifacts-dir "$dir"
        expect '[.artifacts[].expires_at | type] == ["null", "string"]'
        reaped
        expect '.outcome == "gone" and (.message | test("default/e stay"))'
        [[ $(<"$dir/default/e/out/a.txt") == a && -z $(files_in "$SBX_STATE_DIR"/{quarantine,provenance}) ]]
    done

    # A released build's record, as if it had expired, with its file as that build left it.
    local stored=$BATS_TEST_DIRNAME/releases/2/state record
    record=$(basename "$stored"/provenance/*)
    for dir in "$PWD/theirs" "$SBX_STATE_DIR/artifacts"; do
        cp -rT "$stored/artifacts" "$dir"
        jq -c --arg dir "$dir" '.root = $dir' "$stored/provenance/$record" >"$SBX_STATE_DIR/provenance/1-${record#*-}"
        touch -d "$(jq -r .stored_at "$stored/provenance/$record")" "$dir/tenant-17/kept/out/note.txt"
        reaped
        expect '.outcome == "gone"'
    done
    [[ $(files_in theirs "$SBX_STATE_DIR/artifacts") == theirs/tenant-17/kept/out/note.txt ]]
}

@test "a run's own credential is masked, and found though it is packed or in a name" {
    export SOURCE=s3-$RANDOM$RANDOM-$RANDOM$RANDOM
    use_mirror_policy <<YAML
capabilities: {api: {hosts: ["$HOST"], credential: key, $REACH}}
credentials: {key: {from_env: SOURCE, delivery: env}}
artifacts: {defaults: {types: [text, archive]}}
YAML
    execute --capability api -- sh -c 'cd out; printf "%65530s%s" "" "$KEY" >a; echo "$KEY" | gzip >b.gz
        echo a >"c$KEY"; echo other | gzip >d.gz'
    expect_fates secret secret name exported
    [[ $output != *"$SOURCE"* ]]
    grep -qF " ${SOURCE//?/*}" "$(jq -r '.artifacts[0].location' <<<"$output")"
    run ! grep -rqF "$SOURCE" "$SBX_STATE_DIR"
}

@test "the policy can accept a hazard, and bounds what is inlined and unpacked" {
    use_policy <<<'artifacts: {accept: [active_content], max_inline_bytes: 12, max_expanded_bytes: 1Ki,
        defaults: {types: [text, archive]}}'
    export_shell 'echo "#!/bin/sh" >a; echo more >b; echo a >c.png; seq 999 | gzip >d.gz' --inline-artifacts
    expect_fates exported exported misleading_extension archive_bomb
    expect '[.artifacts[].content_base64] == ["IyEvYmluL3NoCg==", null, null, null]
        and .denials[-1].field == "artifacts.max_inline_bytes"'
    export_shell 'echo a >c.png' --raw
    expect_status 0
    expect_stderr "out/c.png was quarantined as $SBX_STATE_DIR/quarantine/"
    expect_stderr "add misleading_extension to the policy's artifacts.accept"
    [[ $stderr != *$'\n'* ]]
}

@test "a request or a policy that makes no sense is refused, with the place" {
    local policy request text
    while IFS='|' read -r policy request text; do
        use_policy <<<"artifacts: {$policy}"
        capture sbx-contract <<<"{\"code\": \"1\", \"artifacts\": {$request}}"
        [[ $output$stderr == *"$text"* ]] || show_captured "expected: $text"
    done <<'EOF'
|"paths": ["../a"]|is not a glob relative to the workspace
|"paths": ["/etc/*"]|is not a glob relative to the workspace
|"types": ["images"]|is not text, image, pdf, archive, office, data
ceilings: {types: [text]}|"types": ["image/png"]|image/png is not among the policy's
ceilings: {types: [text]}|"types": ["text/csv"]|"types":["text/csv"]
ceilings: {types: [text]}||"types":["text"]
ceilings: {types: []}|"types": ["text"]|text is not among the policy's
accept: [archive_bomb]||artifacts.accept[0]
scanner: {timeout: 1s}||artifacts.scanner: give a command
EOF
}

@test "an empty list of paths or types lets nothing out, in a request or a policy" {
    local policy request statuses
    while IFS='|' read -r policy request statuses; do
        use_policy <<<"artifacts: {$policy}"
        echo '{"command": ["sh", "-c", "echo a >out/a.txt"], "artifacts": {'"$request"'}}' |
            sbx-lint | sbx-contract | sbx-contract --retry >contract.json
        validate contract <contract.json
        capture sbx-run contract.json
        expect --argjson statuses "$statuses" \
            '.status == "succeeded" and [.artifacts[].status] == $statuses'
    done <<'EOF'
||["exported"]
|"paths": []|[]
|"types": []|["quarantined"]
ceilings: {types: []}||["quarantined"]
defaults: {types: []}||["quarantined"]
defaults: {types: []}|"types": ["text"]|["exported"]
EOF
}

@test "a contract without paths, as the last release sealed them, runs and exports nothing" {
    seal -- sh -c 'echo a >out/a.txt'
    local edit
    for edit in 'del(.artifacts)' '.artifacts = {max_bytes: 4000000000, types: ["csv"]}'; do
        jq -c "$edit | del(.digest)" "$contract" >old.json
        capture sbx-run <(jq -c --arg hex "$(jq -cSj . old.json | sha256sum | cut -c-64)" \
            '.digest = "sha256:" + $hex' old.json)
        expect '.status == "succeeded" and .artifacts == []'
    done
}

# bats test_tags=both
@test "the inspector can read what it is handed, and nothing else" {
    echo a >file
    run -0 "$SBX_BUILD/unit/inspect_confine" "$PWD/file"
    [[ $output == "$(echo read ok && echo write EBADF &&
        printf '%s ENOSYS\n' chmod open unlink socket signal fork exec)" ]]
}

@test "the inspector is confined while it works, and dies with its runner" {
    seal -- sh -c '{ echo %PDF-1.5; yes stream; } | head -c 30000000 >out/slow.pdf'
    start_runner
    is_confined() { # the host may have filters of its own on every process
        inspector=$(pgrep -P "$pid" -x sbx-inspect) &&
            (($(filters_of "$inspector") > $(filters_of "$pid")))
    }
    filters_of() { awk '/^Seccomp_filters/ { print $2 }' "/proc/$1/status"; }
    is_dead() { ! has_text "/proc/$inspector/status" 'State:.[^Z]'; }
    eventually is_confined
    run ! has_text "/proc/$inspector/status" 'Uid:.0'
    kill -STOP "$inspector" # so that it cannot notice by itself
    stop "$pid"
    eventually is_dead || { kill -KILL "$inspector" && false; }
}

@test "a file is held if the inspector is missing, dies, hangs or talks nonsense" {
    mkdir -p copy/bin
    cp "$SBX_BUILD/bin/sbx-run" copy/bin
    SBX_RUNNER=copy/bin/sbx-run
    export_shell 'echo a >a'
    expect_fates uninspected
    expect '.denials[0].detail | contains("is not in libexec")'

    # The first to be started has the fault. The second is the real one, and serves the rest.
    local fault text
    while IFS='|' read -r fault text; do
        use_policy <<<"artifacts: {inspect_timeout: $([[ $fault == *sleep* ]] && echo 6s || echo 1m)}"
        rm -f starts
        script copy/libexec/sbx-inspect <<EOF
echo >>$PWD/starts
[[ \$(wc -l <$PWD/starts) == 1 ]] || exec $SBX_BUILD/libexec/sbx-inspect
printf '\1' >&3; dd count=1 <&3; $fault
EOF
        export_shell 'echo a | tee a b c'
        expect_fates uninspected exported exported
        expect --arg text "sbx-inspect: $text" '.artifacts[0] | .detail == $text and .status == "quarantined"'
        [[ $(wc -l <starts) == 2 ]]
    done <<'EOF'
kill -KILL $$|died
exec sleep 30|did not answer in time
printf '\4text/plain' >&3|gave no verdict
EOF
}

@test "an inspector of another build is not used" {
    mkdir -p copy/{bin,libexec}
    cp "$SBX_BUILD/bin/sbx-run" copy/bin
    SBX_RUNNER=copy/bin/sbx-run
    cp "$SBX_BUILD/libexec/sbx-inspect" copy/libexec
    export_shell 'echo a >a'
    expect_fates exported
    LC_ALL=C sed -i -E 's/([0-9]\+)[0-9a-f]{12}\x00/\1000000000000\x00/' copy/libexec/sbx-inspect
    export_shell 'echo a >a'
    expect_fates uninspected
    expect '.artifacts[0].detail | test("is of build .*000000000000, and its runner of")'
}

@test "a scanner, and what it started, dies with its runner" {
    use_scanner <<<"sleep 30 & echo \$\$ \$! >$PWD/ids.new; mv $PWD/ids{.new,}; wait"
    seal -- sh -c 'echo a >out/a'
    start_runner
    eventually test -e ids
    are_dead() { ! grep -qs 'State:.[^Z]' "/proc/$1/status" "/proc/$2/status"; }
    local pids
    read -ra pids <ids
    run ! are_dead "${pids[@]}"
    stop "$pid"
    eventually are_dead "${pids[@]}" || { kill -KILL "${pids[@]}" && false; }
}

@test "ClamAV quarantines an artifact, and refuses an input and a package" {
    command -v clamscan || unavailable "clamscan"
    hex() { printf %s "$1" | od -An -tx1 | tr -d ' \n'; }
    printf '%s:0:*:%s\n' Test.Word "$(hex harmless-test-word)" Test.Leaf "$(hex 'Name: leaf')" >own.ndb
    use_mirror_policy <<YAML
risk: {low: {defaults: {wall_clock_ms: 2m}}}
mirror: {python: {url: "$ORIGIN/simple", $REACH, allow: [leaf]}}
artifacts: {scanner: {command: [clamscan, --no-summary, --database, $PWD/own.ndb]}}
YAML
    echo clean >input.txt
    execute --input input.txt -- sh -c 'cd out; echo a >a; echo harmless-test-word >b; : >c; echo d >d'
    expect_fates exported scanner exported exported
    expect '.artifacts[1].detail | contains("Test.Word")'

    echo harmless-test-word >bad.txt
    execute --input input.txt --input bad.txt -- true
    expect_status 3
    expect '.reason == "scan" and .started_at == null and (.message | test("Test.Word.* in bad.txt"))'
    execute --install leaf -c 'import leaf'
    expect '.reason == "scan" and .started_at == null and (.message | contains("Test.Leaf"))'
    sed -i /Leaf/d own.ndb
    execute --install leaf -c 'import leaf'
    expect_status 0

    has_metric 'scans_total{outcome="found"} 3'
    has_metric 'scan_finds_total{of="packages"} 1'
    has_metric 'scan_seconds_count 5'
    [[ -z $(files_in "$SBX_STATE_DIR/drafts") ]]
}

@test "a scanner is called once for many files, and again only for what it left unsaid" {
    use_scanner <<<"echo \$# >>$PWD/calls; ! grep -q bad \"\$@\""
    export_shell 'echo a | tee a b c d'
    expect_fates exported exported exported exported
    [[ $(<calls) == 4 ]]
    export_shell 'echo a | tee a c; echo bad | tee b d'
    expect_fates exported scanner exported scanner

    use_scanner <<<'first=$(grep -l bad "$@" | head -n 1); [[ -z $first ]] || ! echo "$first: Bad FOUND"'
    export_shell 'echo a | tee a c; echo bad | tee b d'
    expect_fates exported scanner exported scanner
}

@test "if the scanner fails, hangs or is missing, the file is held" {
    echo a >input.txt
    local fault text
    while IFS='|' read -r fault text; do
        use_scanner "timeout: $([[ $fault == sleep* ]] && echo 200ms || echo 1m)" <<<"$fault"
        [[ -n $fault ]] || rm scan
        export_shell 'echo a >a'
        expect_fates unscanned
        expect --arg text "$text" '.denials[0] | .field == "artifacts.scanner" and (.detail | contains($text))'
        execute --input input.txt -- true
        expect '.reason == "scan" and .started_at == null'
    done <<'EOF'
echo "$1: OK"; exit 2|exited with code 2
sleep 30|did not finish in time
|cannot be started
EOF
    [[ -z $(files_in results) ]]
    sbx-audit --alerts | grep -q scanner_failed

    use_scanner 'scans: [packages]' <<<'exit 2'
    execute --input input.txt -- sh -c 'echo a >out/a'
    expect_fates exported
}
