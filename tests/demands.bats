#!/usr/bin/env bats
# A policy that only sbx-contract was given: what it demands holds, or the run is refused.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

# demands RUNNER [OPTION]... < TABLE: each row is "SEALER'S | RUNNER'S | TEXT", with two policies
# that are laid over $base. The contract is refused with TEXT under the runner's, and gets past its
# demands under the sealer's.
demands() {
    local sealers runners text texts=() policies=() i
    while IFS='|' read -r sealers runners text; do
        texts+=("$text")
        policies+=("{$sealers}" "{$runners}")
    done
    mapfile -t policies < <(IFS=, && jq -cn "${base:-{\}} * (${policies[*]}) | del(.. | nulls)")
    ((${#policies[@]} > 0))
    for ((i = 0; i < ${#policies[@]} / 2; i++)); do
        echo "${policies[2 * i]}" >sealer.json
        echo "${policies[2 * i + 1]}" >runner.json
        sbx-contract --policy sealer.json "${@:2}" -c pass | tee "$contract" >>all.json
        output=$($1 --policy runner.json "$contract" 2>&1 >/dev/null) || true
        [[ $output == *"${texts[i]# }"*"--policy or SBX_POLICY" ]] || show_captured "${texts[i]}"
        output=$($1 --policy sealer.json "$contract" 2>/dev/null) || true
        [[ $output == '{'* && $output != *"sealed this contract"* ]] || show_captured "its own policy"
    done
    keep_documents <all.json
}

@test "output is never in clear text under the name of a policy that redacts it" {
    echo 'data_loss: {output: redact, patterns: {ticket: "TKT-[0-9]{6}"}}' >p.yaml
    seal --policy p.yaml -- echo TKT-123456
    capture sbx-run "$contract"
    expect_refusal policy "data_loss.output: " "has ignore in place of redact" data_loss.patterns
    capture sbx-run --raw "$contract"
    expect_output ""
    expect_stderr "give the runner that policy too"
    starts_are 0
    capture sbx-run --policy p.yaml "$contract" # the refusals did not use it up
    expect_lines '**********'
}

@test "a runner's policy may be stricter, and free where the sealing one is silent" {
    echo '{data_loss: {output: report, patterns: {a: A+}}, tenants: {default: {max_concurrent: 4}},
        artifacts: {accept: [opaque, secret], max_inline_bytes: 1Mi}}' >sealer.yaml
    echo '{data_loss: {output: redact, patterns: {b: B+, a: A+}}, retain_output: 1h,
        tenants: {default: {max_concurrent: 2}}, artifacts: {max_inline_bytes: 1Ki}}' >runner.yaml
    capture sbx-run --policy runner.yaml < <(sbx-contract --policy sealer.yaml -- echo AB)
    expect_lines '**'
}

@test "what is settled at sealing, or bears on other runs, demands nothing" {
    echo '{risk: {low: {ceilings: {pids: 9}}, high: {runtime_class: gvisor}}, sessions: {ttl: 1h},
        lint: {forbidden_modules: [pickle]}, egress: {deny: {all: {paths: ["/*"]}}},
        runtimes: {shell: {command: [dash]}}, data_loss: {requests: block}}' >p.yaml
    capture sbx-contract --policy p.yaml -c pass
    expect_sealed 'has("demands") | not'
    echo 'kubernetes: {namespace: apart}' >p.yaml
    execute --policy p.yaml -- echo local
    expect_lines local
    echo 'local: {require_cgroups: true}' >p.yaml
    sbx-contract --policy p.yaml -- true | sbx-pod --dry-run | jq -e '.kind == "List"'
}

@test "each demand on any run is held" {
    demands 'sbx-pod --dry-run' --session s <<'ROWS'
data_loss: {output: "block"} | data_loss: {output: "redact"} | has redact in place of block
data_loss: {personal_data: true} | | data_loss.personal_data:
data_loss: {patterns: {a: "A+"}} | data_loss: {patterns: {a: "A"}} | lacks a@
trust: {issuers: ["ci.pub"]} | | trust.issuers:
tenants: {default: {max_concurrent: 2}} | | tenants.default.max_concurrent:
tenants: {default: {max_concurrent: 2}} | tenants: {default: {max_concurrent: 3}} | 3 in place of 2
runtimes: {python: {env: {A: "b"}}} | | runtimes.python.env:
artifacts: {scanner: {command: ["true"]}} | | artifacts.scanner.scans:
artifacts: {scanner: {command: ["true"]}} | artifacts: {scanner: {command: ["true"], scans: ["artifacts"]}} | lacks inputs
artifacts: {accept: []} | artifacts: {accept: ["secret"]} | also has secret
artifacts: {ttl: "1h"} | | artifacts.ttl:
artifacts: {max_inline_bytes: 0} | | artifacts.max_inline_bytes:
artifacts: {max_expanded_bytes: "1Mi"} | | 256Mi in place of 1Mi
artifacts: {max_expansion_ratio: 2} | | artifacts.max_expansion_ratio:
sessions: {max_bytes: "1Mi"} | | sessions.max_bytes:
sessions: {max_files: 9} | | sessions.max_files:
sessions: {max_count: 9} | | sessions.max_count:
sessions: {ttl: "1h"} | | sessions.ttl:
retain_output: "1h" | | retain_output:
ROWS
}

@test "each demand on a local run is held" {
    demands sbx-run <<'ROWS'
local: {require_cgroups: true} | | local.require_cgroups:
runtimes: {python: {command: ["python3", "-I"]}} | | runtimes.python.command:
runtimes: {python: {paths: ["/usr/share"]}} | | runtimes.python.paths:
ROWS
}

@test "each demand on a pod is held" {
    demands 'sbx-pod --dry-run' --risk critical <<'ROWS'
risk: {high: {runtime_class: "gvisor"}} | | risk.critical.runtime_class:
runtimes: {python: {image: "hardened:1"}} | | in place of hardened:1
runtimes: {python: {image_command: ["python3", "-I"]}} | | runtimes.python.image_command:
kubernetes: {namespace: "a"} | kubernetes: {namespace: "b"} | has b in place of a
tenants: {default: {namespace: "a"}} | | kubernetes.namespace:
tenants: {default: {node_selector: {pool: "a"}}} | | lacks pool=a
kubernetes: {uid_range: "5000/10"} | | kubernetes.uid_range:
kubernetes: {registries: ["a.example"]} | | kubernetes.registries:
kubernetes: {image_pull_policy: "Never"} | | kubernetes.image_pull_policy:
kubernetes: {cpu_request_percent: 100} | | kubernetes.cpu_request_percent:
kubernetes: {architectures: ["arm64"]} | kubernetes: {architectures: ["amd64"]} | amd64 in place of arm64
kubernetes: {accept_unverified_network: false} | kubernetes: {accept_unverified_network: true} | true in place of false
trust: {issuers: [], approvers: {al: "a"}} | trust: {issuers: [], approvers: {bo: "b"}} | also has bo
ROWS
}

@test "each demand on a run with a network, a credential or packages is held" {
    base='{capabilities: {web: {hosts: ["a.example"], credential: "key"}},
        credentials: {key: {issue: ["false"]}},
        mirror: {python: {url: "https://a.example/simple", allow: ["a"]}}}'
    demands 'sbx-pod --dry-run' --capability web --install a <<'ROWS'
data_loss: {requests: "block"} | | data_loss.requests:
egress: {deny: {a: {paths: ["/a/*"]}}} | egress: {deny: {a: {paths: ["/a"]}}} | egress.deny:
egress: {proxy: {url: "http://p.example"}} | | egress.proxy:
egress: {proxy: {url: "http://p.example"}} | egress: {proxy: {url: "http://p.example", except: ["a.example"]}} | also has a.example
egress: {addresses: {"a.example": "192.0.2.1"}} | | egress.addresses:
capabilities: {web: {ca_file: "ca.pem"}} | | capabilities.web.ca_file:
 | credentials: {key: {delivery: "env"}} | has env in place of proxy
 | credentials: {key: {issue: null, from_env: "KEY"}} | credentials.key.issue:
credentials: {key: {revoke: ["true"]}} | | credentials.key.revoke:
credentials: {key: {ttl: "1m"}} | credentials: {key: {ttl: "2m"}} | 2m in place of 1m
credentials: {key: {header: "X-Key"}} | | credentials.key.header:
 | mirror: {python: {allow: ["a", "*"]}} | also has *
 | mirror: {python: {url: "https://a.example/all"}} | mirror.python.url:
mirror: {python: {max_bytes: "1Mi"}} | | mirror.python.max_bytes:
ROWS
}

@test "demands name no path, program or secret, and give a run nothing" {
    cat >p.yaml <<YAML
runtimes: {python: {command: [/$mark/python], paths: [/$mark], env: {TOKEN: $mark}}}
capabilities: {web: {hosts: [a.example], ca_file: /$mark, credential: key}}
credentials: {key: {issue: [/$mark], revoke: [/$mark]}}
egress: {proxy: {url: "http://me:$mark@p.example"}, deny: {a: {paths: [/$mark]}}}
data_loss: {patterns: {a: $mark}}
artifacts: {scanner: {command: [/$mark]}}
trust: {issuers: [/$mark]}
YAML
    capture sbx-contract --policy p.yaml --capability web -c pass
    expect_sealed '.demands | length > 10'
    [[ $output != *"$mark"* ]]

    local demand
    seal -- echo ran
    for demand in '"artifacts.scanner.command": ["touch", "ran"]' '"data_loss.output": "later"' \
        '"data_loss.patterns": [1]' '"artifacts.accept": null' '"retain_output": 1000'; do
        capture sbx-run < <(jq ".demands = {$demand}" "$contract" | seals reseal)
        expect_refusal policy "sealed this contract demands it"
    done
    starts_are 0
}
