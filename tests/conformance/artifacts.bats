#!/usr/bin/env bats
# Only what the contract selects leaves a sandbox, and no file can hurt the host on its way.
# shellcheck disable=SC2016 # jq's variables

load helpers

# export_specimens JSON SET...: runs specimens.py with that as its `artifacts`, into ./results.
export_specimens() {
    jq -n --rawfile code "$BATS_TEST_DIRNAME/specimens.py" --argjson artifacts "$1" \
        '{$code, $artifacts, args: $ARGS.positional, execution_id: "e", memory_bytes: "1Gi",
          workspace_bytes: "128Mi"}' --args "${@:2}" | sbx-contract >"$contract"
    capture "$SBX_RUNNER" --artifacts-dir results --inline-artifacts "$contract"
    expect '.status == "succeeded"'
    diff <(jq -S '.stdout | fromjson' <<<"$output") \
        <(jq -S '[.artifacts[] | {(.path): (.reason // .status)}] | add' <<<"$output")
}

# The directory holds the exported files, whole and not executable, and nothing else.
expect_only_exports() {
    diff <(jq -r '.artifacts[] | select(.status == "exported") | .location' <<<"$output" | sort) \
        <(find "$PWD/results" ! -type d | sort)
    jq -r '.artifacts[] | select(.location) | "\(.sha256)  \(.location)"' <<<"$output" |
        sha256sum --check --quiet
    [[ -z $(find results "$SBX_STATE_DIR" -type f -perm /7111) ]]
    expect 'all(.artifacts[]; has("content_base64") == (.status == "exported")
        and (.location == null) == (.status == "refused"))'
}

@test "ordinary files leave, and disguised, active and secret ones are held" {
    not_on_musl "bz2, lzma or sqlite3"
    use_policy <<<'data_loss: {patterns: {employee: "EMP-[0-9]{6}"}}'
    export_specimens '{}' ordinary disguised active secret
    expect_only_exports
    expect --arg apart "$SBX_STATE_DIR/quarantine/" \
        'all(.artifacts[] | select(.status == "quarantined"); .location | startswith($apart))'
    expect '[.denials[].field] | unique == ["artifacts.accept", "artifacts.types"]'
    expect '.artifacts[] | select(.path == "out/chart.png") | .media_type == "image/png"'
}

@test "links, special files, odd names, deep trees and sparse giants are refused and listed" {
    not_on_musl "bz2, lzma or sqlite3"
    export_specimens '{"max_bytes": "1Mi"}' special
    expect_only_exports
    expect '[.denials[].field] | unique == ["artifacts.max_bytes", "artifacts.paths"]'
    expect '[.artifacts[].path_base64 // empty] == ["b3V0L/8udHh0"]'
}

@test "an archive is judged by what comes out of it" {
    not_on_musl "bz2, lzma or sqlite3"
    export_specimens '{"types": ["application/*"]}' archives
    expect_only_exports
}

@test "databases, arrays and office documents leave by default, once they were looked into" {
    not_on_musl "bz2, lzma or sqlite3"
    export_specimens '{}' data documents
    expect_only_exports
}

@test "Parquet and Feather are searched inside their compression" {
    cp -r "$BATS_TEST_DIRNAME/tables" .
    rm tables/make.py
    run ! grep -rqE 'ghp_[[:alnum:]]{36}' tables
    head -c -20 tables/exported.snappy.parquet >tables/opaque.cut.parquet
    head -c -20 tables/exported.lz4.feather >tables/opaque.cut.feather
    execute --input tables -- sh -c 'cp tables/* .'
    expect '.artifacts | length == 15 and all(.[]; (.reason // .status) == (.path | split(".")[0]))'
}

@test "a type that is not listed is kept, and the hinted flag adds it to the others" {
    local code='echo a >a.txt; head -c 99 /dev/zero >b.bin' hint
    seal -- sh -c "$code"
    capture "$SBX_RUNNER" "$contract"
    expect '[.artifacts[] | .status, .reason] == ["exported", null, "quarantined", "type"]'
    cmp <(head -c 99 /dev/zero) "$(jq -r '.artifacts[1].location' <<<"$output")"
    expect_stderr "b.bin was quarantined as $SBX_STATE_DIR/quarantine/"
    read -ra hint < <(grep -o -- '--artifact-type .*' <<<"$stderr")
    execute "${hint[@]}" -- sh -c "$code"
    expect '[.artifacts[].status] == ["exported", "exported"]'
    execute --artifact-type "${hint[1]#+}" -- sh -c "$code"
    expect '[.artifacts[].reason] == ["type", null]'
}

@test "globs select, count and size are bounded, and a timeout loses nothing" {
    echo input >input.txt
    execute_shell --input input.txt --artifact './*.txt' --timeout 1s --start-timeout 60s <<'EOF'
echo a >a.txt; echo b >b.log; echo c >out/c.txt; exec sleep 30
EOF
    expect_killed wall_clock
    expect '[.artifacts[] | [.path, .status]] == [["a.txt", "exported"]] and .denials == []'
    [[ $(<"$(jq -r '.artifacts[0].location' <<<"$output")") == a ]]

    execute <<<'{"language": "shell", "artifacts": {"max_count": 2, "max_bytes": 8},
        "code": "cd out; echo 123 >a; echo 12345 >b; echo 123 >c; : >d; exit 3"}'
    expect '[.exit_code, .artifacts[].reason] == [3, null, "max_bytes", null, "max_count"]'
    expect '[.denials[].field] == ["artifacts.max_bytes", "artifacts.max_count"]'
}

expect_paths() { expect --arg paths "$*" '[.artifacts[].path] | join(" ") == $paths'; }

@test "by default all that a run made or changed leaves, less caches, dotfiles and packages" {
    echo 1234 | tee kept.txt touched.txt rewritten.txt mapped.txt input.txt >/dev/null
    cat >main.py <<'EOF'
import mmap, os
for path in """summary.csv deep/er/a.txt out/.nojekyll .env .github/a .cache/a .git/a __pycache__/a.txt a.pyc
        node_modules/a/b.js venv/pyvenv.cfg venv/bin/a target/CACHEDIR.TAG target/a""".split():
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    open(path, "w").write("a\n")
os.utime("touched.txt", (1, 1)), os.chmod("touched.txt", 0)
before = os.stat("rewritten.txt")
open("rewritten.txt", "w").write("1235\n")
os.utime("rewritten.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
with open("mapped.txt", "r+b") as file, mmap.mmap(file.fileno(), 0) as view:
    view[0] += 1
EOF
    execute main.py {kept,touched,rewritten,mapped}.txt --input input.txt
    expect_paths out/.nojekyll deep/er/a.txt mapped.txt rewritten.txt summary.csv
    expect 'all(.artifacts[]; .status == "exported") and .denials == []'
    expect '.left_behind == {count: 2, paths: [".env", ".github/a"]}'

    execute_shell kept.txt <<<'true'
    expect '.status == "succeeded" and .artifacts == []'
    execute_shell kept.txt <<<'echo 1235 >kept.txt'
    expect_paths kept.txt
}

@test "globs take only what was made or changed, and one that matches nothing is told" {
    mkdir -p project/out
    echo a | tee project/{same,edited}.txt project/out/old.txt >/dev/null
    seq 100000 >project/long.txt
    ln -s same.txt project/link
    local code='echo b >edited.txt; echo a >.hidden; sed -i "\$s/1/2/" long.txt; touch same.txt'
    execute --dir project --artifact '**' --artifact '*.png' -- sh -c "$code"
    expect_paths .hidden edited.txt long.txt
    expect '.warnings | length == 1 and (.[0] | contains("\"*.png\" matches no file"))'

    execute --dir project --artifact edited.txt -- sh -c "$code"
    expect '.left_behind == {count: 2, paths: [".hidden", "long.txt"]} and .warnings == null'
}

@test "with --dir only out/ leaves, and the result counts the changed files left behind" {
    mkdir -p project/{out,src}
    echo a | tee project/src/{same,edited}.txt project/out/old.txt >/dev/null
    sbx-lint --dir project -- sh -c 'echo b | tee src/edited.txt out/new.txt .hidden $(seq -f %g.o 11)' |
        sbx-contract >"$contract"
    capture "$SBX_RUNNER" "$contract"
    expect_paths out/new.txt
    expect '.left_behind | .count == 13 and (.paths | length) == 10'
    expect '.warnings[0] | startswith("13 changed files were left behind")'
    execute --dir project -- true
    expect '.artifacts == [] and .left_behind == null and .warnings == null'
}

@test "a contract that does not say which files it selects takes all that match, but no input" {
    echo a | tee given.txt input.txt >/dev/null
    seal_shell given.txt --input input.txt --artifact '*.txt' <<<true
    jq -c 'del(.artifacts.select, .digest)' "$contract" >old.json
    capture "$SBX_RUNNER" <(jq -c --arg hex \
        "$(jq -cSj 'del(.files[].content, .inputs[].content)' old.json | sha256sum | cut -c-64)" \
        '.digest = "sha256:" + $hex' old.json)
    expect_paths given.txt
}

@test "a session's step exports only what it changed" {
    execute_shell --session s <<<'for i in $(seq 100); do echo $i >out/$i.txt; done; ln -s out link'
    expect '[.artifacts[] | select(.status == "exported")] | length == 100'
    execute_shell --session s <<<'echo new >out/new.txt; echo 8 >out/7.txt'
    expect_paths out/7.txt out/new.txt
    expect 'all(.artifacts[]; .status == "exported") and .denials == []'
}

@test "what is past the count is kept, and out/ is never crowded out" {
    local code='for name in a b c out/z; do echo $name >$name; done'
    execute --artifact-count 4 -- sh -c "$code"
    expect '[.artifacts[].status] == ["exported", "exported", "exported", "exported"]'
    execute --artifact-count 2 -- sh -c "$code"
    expect_stderr "raise that with --artifact-count"
    expect '[.artifacts[] | [.path, .status, .reason]] == [["out/z", "exported", null], ["a", "exported", null],
        ["b", "quarantined", "max_count"], ["c", "quarantined", "max_count"]]'
    [[ $(<"$(jq -r '.artifacts[3].location' <<<"$output")") == c ]]
}
