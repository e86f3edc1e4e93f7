#!/usr/bin/env bats
# What --dir and --input put in a workspace: times, links and directories, and no credentials.

load helpers

@test "files, inputs, directories and links keep their times, to the nanosecond" {
    not_under_gvisor "the test image has no stat that shows nanoseconds"
    mkdir -p p/sub data/empty
    touch p/sub/file data/file named
    ln -s sub/file p/link
    ln -s file data/link
    local paths=(p/{sub/file,link,sub} data/{file,link,empty} data named) i
    for i in "${!paths[@]}"; do touch -h -d "@$((1000000000 + i)).12345678$i" "${paths[i]}"; done
    execute --dir p --input data --input named -- stat -c '%F %.9Y' "${paths[@]#p/}"
    expect_lines "$(stat -c '%F %.9Y' "${paths[@]}")"
}

@test "make rebuilds a target that is older than its source, and no other" {
    command -v make >/dev/null || unavailable "make is not installed"
    local_only "the image has no make"
    mkdir -p p/venv
    printf 'test: target venv\n\t@cat target\ntarget: source\n\t@cp source $@\nvenv: source\n\t@echo venv\n' \
        >p/Makefile
    echo new >p/source
    echo stale >p/target
    touch -d @1000000000.2 p/source
    touch -d @1000000000.1 p/{target,venv}
    execute --dir p -- make test
    expect_lines venv new
    touch -d @1000000000.3 p/{target,venv}
    execute --dir p -- make test
    expect_lines stale
}

@test "equal directories seal alike, and the hash of the code ignores times but not links" {
    mkdir -p p/empty && echo text | tee p/a p/b && ln -s a p/link
    cp -a p q
    sealed() { sbx-contract --dir "$1" -- true | jq -c "$2"; }
    [[ $(sealed p .files) == "$(sealed q .files)" ]]
    touch -d @1000000000 q/a
    [[ $(sealed p .files) != "$(sealed q .files)" ]]
    [[ $(sealed p .code_sha256) == "$(sealed q .code_sha256)" ]]
    ln -sf b q/link
    [[ $(sealed p .code_sha256) != "$(sealed q .code_sha256)" ]]
}

@test "links stay links, and an empty directory can be written to" {
    mkdir -p p/{logs,real} && echo old >p/real/file
    ln -s real p/view
    ln -s "$PWD/p/real/file" p/absolute
    ln -s later p/dangling
    ln -s logs p/out
    execute --dir p -- bash -c 'echo new >view/file; echo log >out/a; echo made >dangling
        readlink view absolute; cat absolute logs/a later'
    expect_lines real real/file new log made
    [[ $(<p/real/file) == old && ! -e p/later && ! -e p/logs/a ]]
}

@test "npm test and npx find a package's program through node_modules/.bin" {
    [[ -x /usr/bin/npm ]] || unavailable "npm is not installed"
    local_only "the image has no npm"
    mkdir -p p/node_modules/{.bin,tool}
    echo '{"scripts": {"test": "tool"}}' >p/package.json
    echo 'console.log("passed")' >p/node_modules/tool/lib.js
    printf '#!/usr/bin/env node\nrequire("./lib")\n' >p/node_modules/tool/cli.js
    chmod +x p/node_modules/tool/cli.js
    ln -s ../tool/cli.js p/node_modules/.bin/tool
    execute --dir p --timeout 60s -- bash -c 'npm -s test && npx --offline tool'
    expect_lines passed passed
}

@test "an entrypoint or an input may be named through a link" {
    mkdir -p p/src && cd p
    echo 'import helper; print(open("view/data").read(), end="")' >src/main.py
    echo 'print("helped")' >src/helper.py
    echo data >src/data
    ln -s src/main.py run.py
    ln -s src view
    execute --dir . --input view/data run.py
    expect_lines helped data
    execute --dir . --entrypoint view/main.py
    expect_lines helped data
}

@test "the entrypoint that is checked is the one that runs, whatever links the inputs have" {
    local files='{"path": "m.py", "type": "symlink", "content": "d/../a.py"},
        {"path": "a.py", "content": "print(1)"}, {"path": "sub/a.py", "content": "print(2)"},
        {"path": "sub/deep", "type": "directory"}'
    local link='{"path": "d", "type": "symlink", "content": "sub/deep"}'
    execute - <<<"{\"entrypoint\": \"m.py\", \"files\": [$files], \"inputs\": [$link]}"
    expect '.reason == "bad_input" and (.message | contains("m.py is not among the files"))'
    execute - <<<"{\"entrypoint\": \"m.py\", \"files\": [$files, $link]}"
    expect_lines 2
}

@test "a module that is a link to an input is linted" {
    mkdir p && cd p
    echo 'import helper' >main.py
    echo 'print("helped")' >text
    ln -s text helper.py
    execute --dir . --input text main.py
    expect_lines helped
    echo 'eval(input())' >text
    execute --dir . --input text main.py
    expect '.lint.findings[0] | .path == "helper.py" and .rule == "python.eval"'
}

@test "a request's link may lead anywhere in the sandbox, but nothing is written through it" {
    local link='{"path": "a", "type": "symlink", "content": "/tmp"}'
    execute - -- readlink a <<<"{\"files\": [$link, {\"path\": \"d\", \"type\": \"directory\"}]}"
    expect_lines /tmp
    local beneath
    for beneath in '"content": ""' '"type": "directory"' '"type": "symlink", "content": "x"'; do
        execute - -- true <<<"{\"files\": [$link], \"inputs\": [{\"path\": \"a/b/c\", $beneath}]}"
        expect '.reason == "bad_input" and (.message | contains("a is given as a symlink and as"))'
    done
}

@test "a bad type, target or time is refused by name" {
    not_under_gvisor "the test image has no stat that shows nanoseconds"
    local entry cause
    while IFS='|' read -r entry cause; do
        capture sbx-contract - -- true <<<"{\"files\": [{\"path\": \"a\", $entry}]}"
        expect --arg cause "$cause" '.reason == "bad_input" and (.message | contains($cause))'
    done <<'ROWS'
"type": "fifo"|files[0].type
"type": "directory", "content": "x"|has no content
"type": "symlink", "content": ""|its target
"type": "symlink", "content_base64": "YQBi"|without NUL
"content": "", "mtime": "yesterday"|files[0].mtime
"content": "", "mtime": "2026-02-30T00:00:00Z"|files[0].mtime
"content": "", "mtime": "2026-01-01T00:00:00.Z"|files[0].mtime
"content": "", "mtime": "2026-01-01T00:00:00.0123456789Z"|9 decimals
ROWS
    execute - -- stat -c %.9Y a <<<'{"files": [{"path": "a", "content": "", "mtime": "2001-09-09T01:46:40.5Z"}]}'
    expect_lines 1000000000.500000000
}

@test "--input leaves a repository's credentials out and says so, and takes its ignored data" {
    git init -q repo
    printf '%s\n' .env '*.csv' >repo/.gitignore
    echo "$mark" | tee repo/.env >>repo/.git/config
    echo data >repo/rows.csv
    ln -s .env repo/settings
    execute --input repo -- ls -A repo
    expect_lines .gitignore rows.csv settings
    expect_stderr "credentials: repo/.env, repo/.git;"
    expect_stderr "left out: repo/settings;"
    run -1 grep "$mark" "$BATS_TEST_TMPDIR/contract.json"

    execute --input repo --input repo/.env -- cat repo/.env
    expect_lines "$mark"
    expect_stderr "credentials: repo/.git;"
}

@test "--include .git gives a repository that git can use" {
    local_only "the image has no git"
    git init -q p && echo one >p/file && git -C p add file
    git -C p -c user.name=Test -c user.email=test@example.com commit -qm first
    echo two >p/file
    execute --dir p --include .git -- bash -c 'git log --format=%s; git status --short'
    expect_lines first " M file"
    execute --dir p -- ls -A
    expect_lines file out
}
