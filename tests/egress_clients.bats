#!/usr/bin/env bats
# Everyday clients, unmodified, reach a granted HTTPS server and fail on each kind of rule.
# bats file_tags=both

load egress

setup_file() {
    start_web
    cd "$WEB/files" || return
    git init -q source
    git -C source -c user.name=test -c user.email=test@a.test commit -q --allow-empty -m first
    git clone -q --bare source repo.git
    git -C repo.git update-server-info

    mkdir -p simple/tiny tiny-1.dist-info
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >tiny-1.dist-info/WHEEL
    touch tiny-1.dist-info/RECORD
    /usr/bin/python3 -m zipfile -c simple/tiny/tiny-1-py3-none-any.whl tiny-1.dist-info
    printf '<!DOCTYPE html><a href="tiny-1-py3-none-any.whl">tiny</a>' >simple/tiny/index.html
}

# meets_every_rule PATH < SCRIPT: the script defines `fetch URL`, or `try URL...`, which prints those
# that it could fetch. Each name but `open` has one rule in its way.
meets_every_rule() {
    local -A obstacles=([methods]='methods: ["PUT"]' [paths]='paths: ["/none"]' [denied]=''
        [private]='allow_private: false' [large]='max_response_bytes: 1'
        [total]='max_total_bytes: 1' [slow]='timeout: 1' [count]='max_requests: 1' [open]='')
    local name capabilities='' flags=() urls=()
    for name in "${!obstacles[@]}"; do
        capabilities+="$name: (rules + {hosts: [\"$name.wild.test:$TLS_PORT\"], ${obstacles[$name]}}),"
        flags+=(--capability "$name")
        urls+=("https://$name.wild.test:$TLS_PORT$1")
    done
    grant null "{capabilities: {$capabilities}, egress: {deny: {it: {hosts: [\"denied.wild.test\"]}}}}"
    cat >client.sh <<'SHELL'
try() { for url; do if fetch "$url" >&2; then echo "$url"; fi; done; }
SHELL
    cat - /dev/fd/4 >>client.sh 4<<'SHELL'
curl -s "$COUNTED" >&2
try "$@"
SHELL
    online "${flags[@]}" --env "COUNTED=https://count.wild.test:$TLS_PORT/" --input client.sh -- \
        sh client.sh "${urls[@]}" "https://ungranted.wild.test:$TLS_PORT$1"
    expect ".stdout == \"https://open.wild.test:$TLS_PORT$1\\n\""
    expect '[.egress[] | select(.decision == "deny").rule] | unique == ["allow_private", "deny:it",
        "hosts", "max_requests", "max_response_bytes", "max_total_bytes", "methods", "paths", "timeout"]'
}

# python_client PREPARATION STATEMENT: the statement fetches `url`.
python_client() {
    meets_every_rule /a <<SHELL
try() {
    python3 -c 'import contextlib, sys; $1
for url in sys.argv[1:]:
    with contextlib.suppress(Exception):
        $2
        print(url)' "\$@"
}
SHELL
}

@test "curl" {
    meets_every_rule /a <<'SHELL'
fetch() { curl -fsS "$1"; }
SHELL
}

@test "urllib" { python_client 'import urllib.request' 'urllib.request.urlopen(url).read()'; }

@test "requests" { python_client 'import requests' 'requests.get(url).raise_for_status()'; }

@test "httpx" {
    python_client 'import httpx; client = httpx.Client()' 'client.get(url).raise_for_status()'
}

@test "Node's fetch" {
    meets_every_rule /a <<'SHELL'
try() {
    node --input-type=module -e 'for (const url of process.argv.slice(1))
        await fetch(url).then(response => response.ok && console.log(url), console.error)' "$@"
}
SHELL
}

@test "pip" {
    meets_every_rule /files/simple/ <<'SHELL'
fetch() {
    python3 -m pip download --disable-pip-version-check --no-cache-dir --retries 0 \
        --dest "$(mktemp -d)" --index-url "$1" tiny
}
SHELL
}

@test "git" {
    meets_every_rule /files/repo.git <<'SHELL'
fetch() { git clone -q "$1" "$(mktemp -d)"; }
SHELL
}
