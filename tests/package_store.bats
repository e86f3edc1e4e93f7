#!/usr/bin/env bats
# How the package cache keeps its trees. In place of pip, the runtime prints a prepared bundle: no
# real installer writes a malformed one, and this takes milliseconds.
# shellcheck disable=SC2016 # for the shells inside

load conformance/helpers

# use_cache [CACHE_FIELDS [MIRROR_FIELDS [YAML]]]
use_cache() {
    install -d installer
    use_policy <<YAML
runtimes: {python: {command: [/bin/sh, -c, "cat $PWD/installer/bundle"], paths: [$PWD/installer]}}
mirror:
  python: {url: "https://mirror.example/simple", ${2:-allow: [\"*\"]}}
  cache: {${1:-}}
${3:-}
YAML
}

# offer PACKAGE [PATH]...: the next installation has that package. Each file is 100K of its name.
offer() {
    local paths=("${@:2}")
    ((${#paths[@]})) || paths=(bin/tool dir/file)
    jq -nc --arg name "$1" '{packages: [{name: $name, version: "1"}],
        files: [$ARGS.positional[] | {path: ., size: 102400, executable: true}]}' \
        --args "${paths[@]}" >installer/bundle
    for _ in "${paths[@]}"; do yes "$1" | head -c 100K; done >>installer/bundle
    chmod 644 installer/bundle
}

SHOW=(-- head -n 1 .python_packages/dir/file)

# use PACKAGE [OPTION]...
use() { execute --install "python:$1" "${@:2}" "${SHOW[@]}"; }
fill() { offer "$1" && use "$@" && expect_from false "$1"; }

# expect_from IS_HIT CONTENT
expect_from() {
    expect_lines "$2"
    expect ".package_cache.python | .hit == $1 and .mounted"
}

expect_copy() {
    expect_lines "$1"
    expect --arg why "$2" '(.package_cache.python.mounted | not) and any(.warnings[]; contains($why))'
}

trees() { find "$SBX_STATE_DIR/packages" -maxdepth 1 -name 'tree-*' | wc -l; }

# hold PACKAGE: a run that has it mounted, and prints it after `release`.
hold() {
    seal --install "python:$1" -- sh -c 'echo ready; read -r _; head -n 1 .python_packages/dir/file'
    mkfifo input
    exec {input}<>input
    start_runner --raw <input
    eventually has_text stdout ready
}

release() {
    echo >&"$input"
    finish
    [[ $status == 0 && $(tail -n 1 stdout) == "$1" ]]
}

@test "another tenant, mirror, runtime or rule of hooks gets a tree of its own" {
    umask 077
    use_cache
    fill a --tenant one
    offer b
    use a --tenant one
    expect_from true a
    use a --tenant two
    expect_from false b
    for change in 's/mirror.example/other.example/' 's|/bin/sh|/bin/bash|' \
        's/allow:/build_hooks: true, &/' 's/allow: \[/&c, /' '$a egress: {deny: {x: {hosts: [x.example]}}}'; do
        sed -i "$change" "$SBX_POLICY"
        use a --tenant one
        expect_from false b
    done
    [[ $(stat -c %a "$SBX_STATE_DIR/packages") == 700 ]]
}

@test "a policy that has dropped a dependency or lowered the size binds on a hit, as a scanner does" {
    use_cache
    offer dependency
    use a
    use_cache '' 'allow: [a, dependency]'
    use a
    expect_from true dependency
    use_cache '' 'allow: [a]'
    use a
    expect '.reason == "install" and .package_cache == null and (.message | contains("depend on dependency"))'
    use_cache '' 'allow: ["*"], max_bytes: 199Ki'
    use a
    expect '.reason == "install" and (.message | contains("mirror.python.max_bytes"))'
    use_cache '' '' 'artifacts: {scanner: {command: [/bin/sh, -c, "exit 2"], scans: [packages]}}'
    use a
    expect '.started_at == null and (.message | contains("packages are held"))'
}

@test "a new release comes once the resolution is old, and later where every version is exact" {
    use_cache
    fill a
    use a==1
    [[ $(trees) == 1 ]]
    offer newer
    touch -hd '-25 hours' "$SBX_STATE_DIR"/packages/request-*
    use a==1
    expect_from true a
    use a
    expect_from false newer
    use_cache 'ttl: 1d, resolution_ttl: 0'
    for request in a a==1; do
        use "$request"
        expect_from false newer
    done
}

@test "a path that leaves the tree, or is in another's way, is refused before anything is written" {
    use_cache
    for paths in ../x "$PWD/x" 'x x' 'x x-y x/y' 'x ./x'; do
        # shellcheck disable=SC2086 # a list
        offer a $paths
        use a
        expect '.reason == "install" and .started_at == null'
    done
    [[ $(trees) == 0 && ! -e x ]]
    offer a dir/file tree.json $'dir-\n/ *' dir.x
    use a
    use a
    expect_from true a
    [[ -z $(find "$SBX_STATE_DIR/packages" -mindepth 2 -perm /7022) ]]
}

@test "the tree that was used longest ago makes room, unless a run has it" {
    use_cache 'max_bytes: 500Ki'
    fill a
    fill b
    use a
    fill c
    use a
    expect_from true a
    [[ $(trees) == 2 && $(du -sk "$SBX_STATE_DIR/packages" | cut -f1) -le 500 ]]

    use_cache 'max_bytes: 300Ki'
    hold a
    offer b
    use b
    expect_copy b "in use"
    release a
    fill b
    [[ $(trees) == 1 ]]
}

@test "packages that are too large for the cache are copied, and so are all without a cache" {
    use_cache 'max_bytes: 100Ki'
    offer a
    use a
    expect_copy a mirror.cache.max_bytes
    [[ $(trees) == 0 ]]
    capture sbx-exec --workdir . --install a -- head -n 1 /.python_packages/dir/file
    expect_output a
    use_cache 'max_bytes: 0'
    execute --install python:a -- rm -r .python_packages
    expect '.status == "succeeded" and .warnings == null'
}

@test "sbx-reap removes trees that have expired, or with --packages all, but none that is in use" {
    use_cache
    fill a --tenant one
    fill b --tenant two
    fill c
    capture sbx-reap
    expect_output ''
    capture sbx-reap --packages --tenant one
    expect '.thing == "packages" and .tenant_id == "one" and .outcome == "gone"'

    hold c
    touch -d '-8 days' "$SBX_STATE_DIR"/packages/tree-*
    capture sbx-reap --dry-run
    expect '.tenant_id == "two" and .outcome == "due"'
    capture sbx-reap
    expect '.tenant_id == "two" and .reason == "expired" and .outcome == "gone"'
    capture sbx-reap --packages
    expect_status 0
    expect '.tenant_id == "default" and .outcome == "stopped"'
    offer newer
    use c
    expect_from false newer
    release c
    sbx-reap --packages --quiet
    [[ $(ls "$SBX_STATE_DIR/packages") == lock ]]
}

@test "a kill or a full disk while a tree is written leaves nothing that is taken for whole" {
    command -v strace >/dev/null || unavailable "strace is not installed"
    use_cache
    offer a
    interrupt() {
        seal --install python:a "${SHOW[@]}"
        ASAN_OPTIONS=detect_leaks=0 capture strace -o /dev/null -e "inject=$1" sbx-run "$contract"
    }
    interrupt syncfs:error=ENOSPC
    expect_copy a "No space left"
    [[ $(trees) == 0 ]]
    interrupt fchmodat:signal=KILL:when=2
    [[ $(trees) == 1 ]]
    capture sbx-reap
    expect_all 'any(.thing == "packages" and .reason == "orphaned" and .outcome == "gone")'
    interrupt syncfs:signal=KILL
    [[ $(trees) == 1 ]]
    fill a
    [[ $(trees) == 1 ]]
}

@test "a tree that has lost a file or its record is installed again" {
    use_cache
    fill a
    echo '{"kind":' | tee "$SBX_STATE_DIR"/packages/tree-*/tree.json
    fill a
    rm "$SBX_STATE_DIR"/packages/tree-*/.python_packages/bin/tool
    execute --install python:a --session s -- test -x .python_packages/bin/tool
    expect '.status == "succeeded" and (.package_cache.python.hit | not)'
    use a
    expect_from true a
}

@test "a state directory that is nearly full, or mounted noexec, costs only time" {
    needs_root "to mount a file system"
    use_cache
    offer a
    mkdir -m 700 "$SBX_STATE_DIR"
    for row in 'size=8m:nearly full' 'noexec:noexec'; do
        seal --install python:a "${SHOW[@]}"
        capture unshare --mount sh -c 'mount -t tmpfs -o "mode=700,$1" small "$SBX_STATE_DIR" && sbx-run "$2"' \
            - "${row%:*}" "$contract"
        expect_copy a "${row#*:}"
    done
}

@test "artifacts that select all files can be among the packages" {
    use_cache
    fill a
    capture sbx-run < <(sbx-contract <<<'{"command": ["true"], "install": ["python:a"],
        "artifacts": {"paths": ["**/file"], "select": "all"}}')
    expect '.package_cache.python.hit and .artifacts[0].path == ".python_packages/dir/file"'
}
