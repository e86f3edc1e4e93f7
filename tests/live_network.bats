#!/usr/bin/env bats
# Each live step has its own grants and credentials, which end with it.

load egress

teardown() {
    sbx-reap --session work >/dev/null 2>&1 || true
    conformance_teardown
}

step() { execute --session work --live --waive all --env "SITE=$SITE" -c "$(cat)" "$@"; }

define_fetch() {
    step <<'PY'
import os, ssl, threading, time, urllib.request
context = ssl.create_default_context() # made before any step had a network
def fetch(path, key=None):
    request = urllib.request.Request(f"https://{os.environ['SITE']}/{path}")
    if key:
        request.add_header("Authorization", "Bearer " + key)
    try:
        return urllib.request.build_opener(urllib.request.HTTPSHandler(context=context)).open(request, timeout=5).status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return "no way out"
PY
    expect '.status == "succeeded"'
}

@test "a grant and its placeholder are worth nothing in the next step" {
    grant '{credential: "key"}'
    define_fetch
    step --capability web <<<'old = os.environ["API_KEY"]; fetch("first", old)'
    expect '.value == "200" and .session.variables == "kept" and (.egress | length) == 1'
    step <<<'fetch("ungranted", old), "API_KEY" in os.environ'
    expect '.value == "('"'no way out'"', False)" and .session.variables == "kept" and .egress == [] and
        .enforcement.network == "namespace" and .denials[0].limit == "network"'
    step --capability web <<<'fetch("stale", old), fetch("fresh", os.environ["API_KEY"])'
    expect '.value == "(200, 200)" and .session.variables == "kept"'
    expect_seen '[.[] | select(tojson | contains(env.REAL_KEY)) | .target] == ["/first", "/fresh"]'
    run ! grep -rF "$REAL_KEY" "$SBX_STATE_DIR" "/proc/$(pgrep -of -- "--state-dir=$SBX_STATE_DIR")/environ"
}

@test "a thread that keeps asking reaches the server only during a step that has the grant" {
    grant
    define_fetch
    step --capability web <<'PY'
answered = threading.Event()
def keep_asking():
    for _ in range(600):
        if fetch("again") == 200:
            answered.set()
        time.sleep(0.05)
def await_answers():
    for _ in range(2): # the first may be from an earlier step
        answered.clear()
        answered.wait()
threading.Thread(target=keep_asking, daemon=True).start()
await_answers()
PY
    sleep 0.3 # for a request that was on its way
    local seen
    seen=$(wc -l <"$WEB/seen")
    ((seen > 0))
    sleep 0.7
    step <<<'time.sleep(0.5)'
    (($(wc -l <"$WEB/seen") == seen))
    step --capability web <<<'await_answers()'
    (($(wc -l <"$WEB/seen") > seen))
}

@test "a credential that would be given to the program is refused for a live step" {
    grant '{credential: "key"}' '{credentials: {key: {delivery: "env", header: null}}}'
    step --capability web <<<'1'
    expect '.status == "rejected" and (.message | contains("delivery: env"))'
    execute --session work --capability web -c 1
    expect '.status == "succeeded"'
}

@test "a step with another data mount gets a new sandbox, so that no grant outlasts its step" {
    mkdir -m 755 "$BATS_TEST_TMPDIR/sales"
    echo 7 >"$BATS_TEST_TMPDIR/sales/total"
    use_policy <<<'capabilities: {"data.read:sales": {mount: sales}}'
    step --capability data.read:sales <<<'file = open("/data/sales/total"); file.read()'
    expect --arg value "'7\\n'" '.value == $value'
    step --capability data.read:sales <<<'file.closed'
    expect '.value == "False" and .session.variables == "kept"'
    step <<<'import os; "file" in globals(), os.path.exists("/data")'
    expect '.value == "(False, False)" and .session.variables == "new" and
        (.message | contains("other mounts"))'
}
