#!/usr/bin/env bats
# The manual, as someone in a hurry uses it: the example that opens each page, and grep.
# manual_pod.bats runs the opening example of sbx-pod(1), and cli.bats those under EXAMPLES.
# bats file_tags=ordinary

load helpers
load manual

teardown() {
    [[ -z ${server:-} ]] || kill "$server"
    common_teardown
}

# start_server: on the loopback, at $port. Its log has each request's method and Authorization.
start_server() {
    python3 -u -c 'from http.server import *
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.command, self.headers["Authorization"])
        self.send_response(204)
        self.end_headers()
    do_DELETE = do_GET
server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port)
server.serve_forever()' >../server.log 2>/dev/null 3>&- &
    server=$!
    eventually test -s ../server.log
    port=$(head -n 1 ../server.log)
}

@test "each page opens with one paragraph and an example" {
    for page in "$SBX_TOP"/man/*; do
        echo "$page"
        [[ $(sed -n '/^\.Sh DESCRIPTION/,${/^\.\(S[hs]\|Pp\|B[dl]\)/p}' "$page" | sed -n 2p) == .Bd* ]]
        [[ $(opening_example "${page##*/}") == '$ '* ]]
    done
}

@test "the opening examples print what they show" {
    for page in "$SBX_TOP"/man/*; do
        page=${page##*/}
        [[ $page != @(sbx-approve.1|sbx-network.7|sbx-packages.7|sbx-pod.1) ]] || continue
        echo "$page"
        mkdir "$page"
        (cd "$page" && opening_example "$page" | run_example)
    done
}

@test "an opening example fails if it prints something else, or its command fails" {
    run_example <<<$'$ echo a |\n    cat\na'
    run ! run_example <<<$'$ echo a\nb'
    run ! run_example <<<'$ false'
}

@test "an example that names a path of the host is not run" {
    run ! run_example <<<"\$ touch $PWD/made"
    run ! try_examples <<<"echo >$PWD/made"
    [[ ! -e made ]]
    try_examples <<<'touch made >/dev/null'
}

@test "the opening example of sbx-approve(1) approves a contract, once the answer is yes" {
    opening_example sbx-approve.1 | sed 's/sbx-approve /&--yes /' | run_example
    capture cat approved.json
    expect '.risk == "critical" and (.signatures | length) == 1 and (.approvals | length) == 1'
}

@test "the opening example of sbx-network(7) reads from a web server, and cannot write to it" {
    start_server
    opening_example sbx-network.7 | sed "s/8000/$port/g" | run_example
    [[ $(tail -n +2 ../server.log) == "GET None" ]]
}

@test "the credential in sbx-network(7) reaches the server in place of its placeholder" {
    start_server
    literal_block sbx-network.7 CREDENTIALS | sed "s/8000/$port/" >policy.yaml
    literal_block sbx-network.7 CREDENTIALS 2 | sed "s/8000/$port/" | run_example
    [[ $(tail -n +2 ../server.log) == "GET Bearer my-secret-token" ]]
}

@test "sbx-pod(1) lists exactly the permissions of the Role sbx-runner" {
    sbx-pod --manifests | /usr/bin/python3 -c 'import sys, yaml
for document in yaml.safe_load_all(sys.stdin):
    for item in document.get("items", [document]):
        if (item["kind"], item["metadata"]["name"]) == ("Role", "sbx-runner"):
            for rule in item["rules"]:
                print(".It", *rule["resources"], "Ta", ", ".join(rule["verbs"]))' >rules
    sed -n '/^\.It Sy Resource/,/^\.El/{/^\.It [a-z]/p}' "$SBX_TOP/man/sbx-pod.1" | diff rules -
    [[ -s rules ]]
}

@test "grep finds the words that people search for, in the pages where they would look" {
    while IFS=: read -r page words; do
        IFS=, read -ra words <<<"$words"
        for word in "${words[@]}"; do
            grep -qiwF "${word# }" "$SBX_TOP/$page" || { echo "$page lacks$word" && false; }
        done
    done <<'TABLE'
README.md: OOM, SSRF, DLP, RBAC, environment variable, timeout, Docker, Kubernetes
man/sbx.7: OOM, out of memory, timeout, RBAC, environment variable, troubleshooting, exit code
man/sbx-approve.1: human in the loop, signature, revoke
man/sbx-artifacts.7: DLP, antivirus, malware, MIME, zip bomb, path traversal, quarantine
man/sbx-audit.1: OOM, Prometheus, SIEM, syslog, monitoring, tampering, log rotation
man/sbx-contract.1: OOM, RAM, environment variable, timeout, fork bomb, disk space, GPUs
man/sbx-contract.5: JSON Lines, environment variables, timeout, LLM, tool call, UTF-16
man/sbx-environment.7: environment variable, virtualenv, venv, conda, heap, Chromium
man/sbx-host.7: requirements, dependencies, rootless, Docker, Podman, systemd, AppArmor
man/sbx-lint.1: static analyzer, false positive, suppress, subprocess, SARIF, CRLF
man/sbx-live.7: stateful, notebook, kernel, OOM, interrupted, background
man/sbx-mcp.1: MCP, LLM, code interpreter, notebook, prompt injection, timeout
man/sbx-network.7: SSRF, DLP, PII, environment variable, allowlist, firewall, internet, DNS, TLS
man/sbx-network.7: API key, exfiltration, metadata, npm
man/sbx-packages.7: PyPI, pip, npm, cache, dependencies, bytecode
man/sbx-performance.7: benchmarks, latency, throughput, overhead
man/sbx-pod.1: RBAC, OOM, environment variable, service account, autoscaler, cold start, sidecar
man/sbx-policy.5: configuration file, RBAC, DLP, environment variable, multi-tenant, retention
man/sbx-reap.1: garbage collector, cron, cancel, RBAC, timeout
man/sbx-run.1: OOM, environment variable, timeout, throttled, disk full, parallel, exit code
man/sbx-security.7: threat model, OOM, SSRF, DLP, RBAC, sandbox escape, syscalls, authentication
man/sbx-sessions.7: persistent, conflict
man/sbx-warm.7: latency, pool, preload, fork, cold
TABLE
}

@test "the manual says directory, timeout, fix and warm pod" {
    unusual='folders?|time-outs?|clean-ups?|set-ups?|cures?|spares?'
    run -1 grep -iwE "$unusual" "$SBX_TOP/README.md" "$SBX_TOP/share/examples/README.md"
    # A line of .Cm names a field or a value, and some of those are such words.
    run -1 grep -iwE "$unusual" <(grep -hv '^\.Cm ' "$SBX_TOP"/man/*)
}
