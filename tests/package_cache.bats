#!/usr/bin/env bats
# The package cache and sbx-exec --mirror, with pip and npm. package_store.bats has the rest.
# shellcheck disable=SC2016 # for the shells inside

load conformance/helpers
load mirror
load manual

setup_file() { start_mirror localhost; }
teardown_file() { stop_mirror && common_teardown_file; }

use_mirror() {
    use_mirror_policy <<YAML
risk: {low: &patient {defaults: {wall_clock_ms: 2m}}, medium: *patient}
mirror:
  python: {url: "$ORIGIN/simple", $REACH, allow: [leaf, tree]}
YAML
}

use_no_policy() {
    unset SBX_POLICY {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
    export SSL_CERT_FILE=$MIRROR/ca.pem
}

expect_hit() {
    expect '.status == "succeeded" and .egress == [] and all(.package_cache[]; .hit)'
}

@test "the opening example of sbx-packages(7) downloads once" {
    opening_example sbx-packages.7 |
        sed "s|\"https://mirror.example/simple\"|\"$ORIGIN/simple\", $REACH|; s/six/leaf/g" | run_example
}

@test "runs that miss together download once, and later ones get the same packages, compiled" {
    use_mirror
    for id in 1 2 3; do
        sbx-contract --install tree --install leaf -c 'import tree' >"$id.json"
        background sbx-run "$id.json" >"$id.result"
    done
    for pid in "${started[@]}"; do wait "$pid"; done
    cat ./*.result >results && read_results results
    expect_all 'map(.package_cache.python.hit) | sort == [false, true, true]'
    [[ $(grep -c /files/tree "$MIRROR/requests") == 1 ]]
    installed=$(jq -c .installed 1.result)

    : >"$MIRROR/requests"
    execute --install python:leaf --install python:tree -- sh -c '
        cd /workspace/.python_packages; tree-py
        python3 -vc "import leaf" 2>&1 | grep -c "code object from .*__pycache__/leaf"
        for attempt in "touch new" "chmod 777 leaf.py" "rm leaf.py" "mv $PWD /tmp"; do
            $attempt 2>/dev/null && echo "$attempt"
        done; touch ../new'
    expect_lines 1.0 1
    expect_hit
    expect --argjson first "$installed" '.installed == $first and .package_cache.python.mounted'
    capture jq -c 'select(.event == "end")' "$SBX_STATE_DIR/audit.jsonl"
    expect --argjson first "$installed" '.installed == $first and .package_cache.python.resolved_at'

    seal --install tree --install leaf -c 'import tree'
    capture sbx-run --warm 1 "$contract"
    expect_hit

    # A session gets a copy, and what it does to that stays its own.
    execute --session a --install tree --install leaf -c 'open(".python_packages/leaf.py", "a").write("VERSION = 7")'
    expect_hit
    execute --session a -c 'import leaf; print(leaf.VERSION)'
    expect_lines 7
    execute --session b --live --install tree --install leaf -c 'import leaf; leaf.VERSION'
    sbx-reap --quiet --session b
    expect_hit
    expect --arg v "'2.0'" '.value == $v and (.package_cache.python.mounted | not)'
    [[ ! -s $MIRROR/requests ]]
}

@test "an older version that pip took because the mirror failed is not cached" {
    use_mirror
    sed -i 's/allow: \[leaf,/& grown,/' "$SBX_POLICY"
    touch "$MIRROR/leaf-is-down"
    execute --install python:grown -- grown-py
    rm "$MIRROR/leaf-is-down"
    expect_lines 1.0
    first=$output
    execute --install python:grown -- grown-py
    expect_lines 2.0
    execute --install python:grown -- grown-py
    expect_hit
    output=$first expect 'any(.warnings[]; contains("may be an older version"))'
}

@test "sbx-exec --mirror needs no policy, for Python and for its packages' programs" {
    use_no_policy
    options=(--mirror "$ORIGIN/simple" --install apart)
    echo 'import leaf; print(leaf.VERSION)' >x.py
    capture sbx-exec "${options[@]}" -- python3 x.py
    expect_status 125
    expect_stderr "--allow-host 127.0.0.1:${HOST#*:}"
    capture sbx-exec "${options[@]}" --allow-host "127.0.0.1:${HOST#*:}" -- python3 x.py
    expect_output 1.0
    : >"$MIRROR/requests"
    capture sbx-exec "${options[@]}" -- leaf-py
    expect_output 1.0
    capture sbx-exec "${options[@]}" --workdir . -- sh -c 'python3 x.py; apart-py; pwd'
    expect_output "1.0"$'\n'"1.0"$'\n'"$PWD"
    [[ ! -s $MIRROR/requests ]]
}

@test "sbx-exec --mirror gives Node its packages, in a working directory too" {
    need_npm
    use_no_policy
    options=(--mirror "$ORIGIN/npm/" --install tree)
    echo 'import {name} from "@scope/leaf"; console.log(name)' >x.mjs
    SSL_CERT_FILE='' capture sbx-exec "${options[@]}" -- node x.mjs
    expect_stderr certificate
    capture sbx-exec "${options[@]}" -- node x.mjs
    expect_output @scope/leaf
    capture sbx-exec "${options[@]}" --workdir . -- sh -c 'node x.mjs; tree-js; ls
        mkdir -p /node_modules/.cache/tool && ! touch /node_modules/new 2>/dev/null'
    expect_status 0
    expect_output $'@scope/leaf\nran\nx.mjs'
}

@test "sbx-exec names --mirror where it is missing, and refuses one that is unclear" {
    refused() {
        capture sbx-exec "${@:2}" -- true
        expect_status 125
        expect_stderr "$1"
    }
    refused "Give --mirror" --install leaf
    refused "--mirror needs --install" --mirror "$ORIGIN"
    refused "--mirror: expected a URL" --install leaf --mirror "https://me:$mark@$HOST"
    [[ $stderr != *"$mark"* ]]
    refused "write python:URL" --install leaf --install npm:tree --mirror "$ORIGIN"
    refused "python has two" --install leaf --mirror "$ORIGIN/a" --mirror "python:$ORIGIN/b"
    use_mirror
    refused "stays in force" --install leaf --mirror "$ORIGIN/other"
    refused "mirror.python.allow" --install unlisted --mirror "$ORIGIN/simple"
}
