#!/usr/bin/env bats
# --install, against a mirror on loopback.

load conformance/helpers
load mirror

setup_file() { start_mirror; }
teardown_file() { stop_mirror && common_teardown_file; }

# use_mirror [FIELDS [YAML]]: more for each ecosystem, and more for the policy.
use_mirror() {
    use_mirror_policy <<YAML
risk: {low: &patient {defaults: {wall_clock_ms: 2m}}, medium: *patient}
mirror:
  python: {url: "$ORIGIN/simple", $REACH, ${1:-}
    allow: [leaf, tree, needy, large, astray, apart, sly, built, slow, "missing*", "via_*", falsifier]}
  npm: {url: "$ORIGIN/npm/", $REACH, ${1:-} allow: [tree, "@scope/*"]}
${2:-}
YAML
}

expect_install_error() {
    expect_status 4
    expect --arg text "$1" '.status == "error" and .reason == "install" and .started_at == null
        and .cleanup == "complete" and .installed == null and (.message | contains($text))'
}

@test "Python packages arrive with versions and hashes, and the program has no way to the mirror" {
    MIRROR_KEY="Bearer $mark" && export MIRROR_KEY
    use_mirror "credential: key, hosts: ['files.${HOST#*.}']," \
        'credentials: {key: {from_env: MIRROR_KEY}}'
    execute_python --install Tree --install 'apart<2' <<'PYTHON'
import os, socket, tree
print(tree.leaf.VERSION, [name for name in os.environ if "PROXY" in name or "KEY" in name])
print(socket.socket().connect_ex(("127.0.0.1", 3128)) != 0)
PYTHON
    expect_lines "1.0 []" True
    expect --arg hash "sha256:$(sha256sum <"$MIRROR/leaf-1.0-py3-none-any.whl" | cut -c-64)" \
        '(.installed | sort_by(.name) | .[1] == {ecosystem: "python", name: "leaf", version: "1.0",
            hash: $hash} and .[2].name == "tree") and .enforcement.network == "namespace" and
        (.egress | length > 0 and all(.rule == "python.install"))'
    server_saw "/simple/tree/ Bearer $mark"
    grep -qx "/files/leaf-1.0-py3-none-any.whl " "$MIRROR/requests"
    jq -e '.packages == "approved-mirror-only" and .network == "deny" and .risk == "medium" and
        .grants["python.install"].build_hooks == false' "$BATS_TEST_TMPDIR/contract.json"
    run ! grep -r "$mark" "$SBX_STATE_DIR"
}

@test "a command can have packages of both kinds, and their programs; npm runs no hook" {
    need_npm
    use_mirror
    echo 'import {name} from "@scope/leaf"; console.log(name)' >use.mjs
    execute --dir . --install python:leaf --install npm:tree@^1.0 -- \
        sh -c 'leaf-py; tree-js; node use.mjs; ls node_modules/tree'
    expect_lines 2.0 ran @scope/leaf index.js package.json
    expect --arg hash "sha512:$(sha512sum <"$MIRROR/tree.tgz" | cut -c-128)" \
        'any(.installed[]; . == {ecosystem: "npm", name: "tree", version: "1.0.0", hash: $hash})'
}

@test "build hooks run only where the policy permits them" {
    use_mirror
    execute -c 'import built' --install built
    expect_install_error "No matching distribution"
    execute -c 'import built' --install sly
    expect_install_error "allows no build hooks"
    run ! server_saw hook-ran

    use_mirror 'build_hooks: true,'
    execute -c 'import built' --install built
    expect '.status == "succeeded"'
    server_saw hook-ran
    need_npm
    execute --install npm:tree -- test -e node_modules/tree/hook-ran
    expect '.status == "succeeded"'
}

@test "no hook of a Python package runs unless the allow list has it, however it is reached" {
    use_mirror 'build_hooks: true,'
    for way in name url source build; do
        execute -c pass --install via-$way
        expect_install_error "stranger, which is not in the policy's mirror.python.allow"
    done
    run ! server_saw hook-ran/stranger
    execute -c 'import via_listed' --install via-listed
    expect '.status == "succeeded" and (.installed | map(.name) == ["via-listed"])'
    server_saw hook-ran/built
}

@test "no npm hook runs until every package has passed the allow list" {
    need_npm
    use_mirror 'build_hooks: true,'
    for way in name alias url; do
        execute --install npm:@scope/via-$way -- true
        expect_install_error "stranger, which is not in the policy's mirror.npm.allow"
    done
    run ! server_saw hook-ran
    sed -i 's/allow: \[tree,/& stranger,/' "$SBX_POLICY"
    execute --install npm:@scope/via-name -- true
    expect '.status == "succeeded"'
    server_saw hook-ran/stranger
}

@test "an optional npm package that was missing when the list was checked stays out" {
    need_npm
    use_mirror 'build_hooks: true,'
    for way in optional shrinkwrap; do
        touch "$MIRROR/fail-once"
        execute --install npm:@scope/via-$way -- find node_modules -name hook-ran -o -name flaky
        expect_lines node_modules/tree/hook-ran
        run ! server_saw hook-ran
        execute --install npm:@scope/via-$way -- true
        expect_install_error "flaky, which is not in the policy's mirror.npm.allow"
    done
}

@test "a hook cannot change the list of what was installed" {
    use_mirror 'build_hooks: true,'
    execute -c 'import leaf; print(leaf.VERSION)' --install leaf --install falsifier
    expect_lines changed
    expect '.installed | map("\(.name) \(.version)") | sort == ["falsifier 1.0", "leaf 2.0"]'
    need_npm
    execute --install npm:@scope/falsifier -- test -e node_modules/@scope/falsifier/hook-ran
    expect '.status == "succeeded" and (.installed | map(.name) == ["@scope/falsifier", "@scope/leaf"])'
}

@test "dependencies are held to the allow list, the mirror and the size" {
    use_mirror 'max_bytes: 1Mi,'
    execute -c pass --install needy
    expect_install_error "depend on unlisted"
    execute -c pass --install large
    expect_install_error mirror.python.max_bytes
    execute -c pass --install astray
    expect_install_error "other.test is not in the policy's mirror.python.hosts"
    expect '.denials[0].limit == "egress" and any(.egress[]; .host == "other.test" and
        .decision == "deny")'
}

@test "the wall clock covers an install, unless the start has its own budget" {
    use_mirror
    execute -c pass --install slow --timeout 500ms
    expect_killed wall_clock
    expect '.started_at == null and (.message | contains("wall_clock_ms"))'
    execute -c pass --install slow --start-timeout 500ms
    expect_killed wall_clock
    expect '.message | contains("start_timeout_ms")'
    execute -c 'import time; time.sleep(30)' --install leaf --start-timeout 1m --timeout 50ms
    expect_killed wall_clock
    expect '.started_at != null and .installed[0].name == "leaf"'
}

refused() {
    capture sbx-contract -c pass "${@:3}"
    expect --arg text "$2" ".reason == \"$1\" and (.message | contains(\$text))"
}

@test "a package is a name and a version, never an option, a URL or a path" {
    use_mirror
    local entries=('' -e --pre . ./leaf ../leaf /leaf leaf/x leaf.whl 'leaf==1.tar.gz' 'leaf --pre'
        "leaf@$ORIGIN/x" "$ORIGIN/x" 'leaf;x' 'leaf[' 'leaf[a]x' $'leaf\n' npm:-g npm:a/b npm:tree@
        npm:tree@. npm:tree@a/b npm:tree@file:x npm:tree@npm:other npm:tree@x.tgz npm:@scope
        npm:@scope/../x)
    capture sbx-contract < <(printf '%s|' "${entries[@]}" |
        jq -Rsc 'split("|")[:-1][] | {code: "pass", install: [.]}')
    expect '.reason == "bad_input" and (.message | contains("expected a name"))'
    expect_all "length == ${#entries[@]}"
    seal -c pass --install 'Leaf[a,b]>=1,<3' --install missing_One.x --install npm:@scope/leaf@~1.0
}

@test "the policy decides who may install what" {
    refused policy "has no mirror.python" --install leaf
    use_mirror '' 'tenants: {a: {}, b: {capabilities: [python.execute, python.install]}}'
    refused policy "does not give python.install" --tenant a --install leaf
    refused policy "not in the policy's mirror.python.allow" --tenant b --install unlisted
    refused policy '"none" contradicts' --tenant b --install leaf - <<<'{"packages": "none"}'
    refused bad_input "write python:leaf" --tenant b --install leaf --language shell
    refused bad_input "leave node_modules/x out" --tenant b --install npm:tree - \
        <<<'{"files": [{"path": "node_modules/x", "content": ""}]}'
    seal -c pass --tenant b --install leaf

    use_mirror 'build_hooks: true,' 'tenants: {b: {capabilities: [python.execute, python.install]}}'
    capture sbx-run "$contract"
    expect '.reason == "policy" and (.message | startswith("grants"))'
}

@test "a session keeps its packages without the mirror, and refuses another version of one" {
    use_mirror
    execute --session work --install 'leaf<2' -c pass
    execute --session work --install 'leaf==2.0' -c pass
    expect '.reason == "session" and (.message | contains("has leaf 1.0, and this would add 2.0"))'
    execute --session work -c 'import leaf; print(leaf.VERSION)'
    expect_lines 1.0
    expect '.egress == [] and .installed == null'
    capture sbx-audit --sessions
    expect '.steps == 2 and (.installed | map(.name) == ["leaf"])'
}
