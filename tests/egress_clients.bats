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

@test "Node's https, with an agent of its own" {
    meets_every_rule /a <<'SHELL'
try() {
    node -e 'const https = require("https");
        for (const url of process.argv.slice(1))
            https.get(url, {agent: new https.Agent()}, response =>
                response.resume().on("error", console.error).on("end", () =>
                    response.statusCode === 200 && console.log(url))).on("error", console.error)' "$@"
}
SHELL
}

@test "Node's http.get, with nothing on stderr" {
    grant
    online -- node -e 'require("http").get(`http://${process.env.PLAIN}/`, r => r.pipe(process.stdout))'
    expect_lines hello
}

@test "urllib3" {
    python_client 'import urllib3' 'assert urllib3.PoolManager(retries=0).request("GET", url).status == 200'
}

@test "aiohttp" {
    /usr/bin/python3 -c 'import aiohttp' || unavailable "python3-aiohttp"
    python_client 'import aiohttp, asyncio
async def get(url):
    async with aiohttp.request("GET", url, raise_for_status=True) as response: await response.read()' \
        'asyncio.run(get(url))'
}

@test "wget" {
    command -v wget >/dev/null || unavailable wget
    meets_every_rule /a <<'SHELL'
fetch() { wget -q --tries 1 -O - "$1"; }
SHELL
}

@test "Java, with the system's trust store and with the one for other installations" {
    command -v javac >/dev/null || unavailable "a JDK"
    cat >Get.java <<'JAVA'
import java.net.URI;
import java.net.http.*;
public class Get {
    public static void main(String[] urls) throws Exception {
        System.out.write(URI.create(urls[0]).toURL().openStream().readAllBytes());
        var request = HttpRequest.newBuilder(URI.create(urls[0])).build();
        System.out.print(HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
JAVA
    javac Get.java
    grant
    online --input Get.class -- sh -ec "java Get https://$SITE/
        java -Djavax.net.ssl.trustStore=\$HOME/.sbx/cacerts -Djavax.net.ssl.trustStorePassword=changeit \
            Get https://$SITE/"
    expect_lines hello{,,,}
}

@test "Go, through the proxy and with a transport that knows none" {
    command -v go >/dev/null || unavailable Go
    cat >get.go <<'GO'
package main

import ("io"; "net/http"; "os")

func main() {
	for _, client := range []*http.Client{http.DefaultClient, {Transport: &http.Transport{}}} {
		response, err := client.Get(os.Args[1])
		if err != nil {
			panic(err)
		}
		io.Copy(os.Stdout, response.Body)
	}
}
GO
    go build get.go
    grant
    online --input get -- sh -ec "./get https://$SITE/; GODEBUG=netdns=go env -u SSL_CERT_FILE ./get https://$SITE/"
    expect_lines hello{,,,}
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
