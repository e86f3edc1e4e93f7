#!/usr/bin/env bats
# A tenant as a layer of the policy; roles; approvals below the critical level; suspension.
# shellcheck disable=SC2016 # jq's variables

load documents
load gate

setup_file() { make_keys; }

teardown() {
    local name
    for name in $(sbx-audit --sessions 2>/dev/null | jq -r .name); do
        sbx-reap --quiet --tenant a --session "$name"
    done
    conformance_teardown
}

# outcome TENANT: its policy, captured.
outcome() { capture sbx-contract --print-policy --format json --tenant "$1"; }

use_keys() { cp "$KEYS"/*.pem "$KEYS"/*.pub "$BATS_TEST_TMPDIR" && cp "$KEYS"/*.pem .; }

@test "a tenant's sections are laid over the top level, and touch no other tenant" {
    use_policy <<'YAML'
retain_output: 7d
sessions: {ttl: 2h, max_count: 5}
lint: {forbidden_modules: [xml], severity: {network: warn}}
tenants:
  a:
    sessions: {ttl: 1h}
    lint: {forbidden_modules: [pickle]}
    retain_output: 0
    retain_contracts: 1d
    attach: deny
    artifacts:
  b:
YAML
    outcome a
    expect '.sessions == {ttl: 3600000, max_count: 5} and .retain_output == null and
        .lint == {forbidden_modules: ["pickle"], severity: {network: "warn"}} and
        .retain_contracts == 86400000 and .attach == "deny" and .tenants == {a: {}}'
    outcome b
    expect '.sessions.ttl == 7200000 and .retain_output == 604800000 and .attach == null'
    outcome c
    expect_usage_error 'does not list the tenant "c"'

    for tool in sbx-lint sbx-contract; do
        "$tool" --tenant b -c 'import pickle' >/dev/null
        "$tool" --tenant a -c 'import xml' >/dev/null
        capture "$tool" --tenant a -c 'import pickle'
        expect '.lint.findings[0].rule == "policy.forbidden-module"'
    done
    echo 'import pickle' >main.py
    sbx-lint --scan --tenant b main.py
    run -1 sbx-lint --scan --tenant a main.py
    sbx-contract --print-policy --format json | validate policy
}

@test "a runner keeps output, masks it and stores artifacts and sessions by the tenant's rules" {
    use_policy <<'YAML'
tenants:
  a:
    retain_output: 1d
    data_loss: {output: redact, patterns: {customer: 'CUST-[0-9]+'}}
    artifacts: {ceilings: {types: [image]}}
    sessions: {ttl: 1h}
  b:
YAML
    local lasts='(.session.expires_at[:19] + "Z" | fromdate) - now'
    execute --tenant a --id a --session s -- sh -c 'echo CUST-17 | tee out/list.txt'
    expect "(.stdout | contains(\"CUST\") | not) and .artifacts[0].status != \"exported\" and
        $lasts <= 3600"
    sbx-audit --output --id a >/dev/null
    execute --tenant b --id b --session s -- sh -c 'echo CUST-17 | tee out/list.txt'
    expect ".stdout == \"CUST-17\\n\" and .artifacts[0].status == \"exported\" and $lasts > 7200"
    run ! sbx-audit --output --id b
    sbx-reap --quiet --tenant b --session s

    sbx-run --raw <(sbx-contract --tenant a --id raw -- echo relayed)
    sbx-audit --output --id raw | grep -q relayed
}

@test "a mistake in a tenant's layer is found when the policy loads, with its line" {
    local row
    while read -r row; do
        use_policy <<<$'roles: {reader: [python.execute]}\ntenants:\n  a: '"${row% => *}"
        capture sbx-contract --tenant other -c pass
        expect_usage_error "line 3: tenants.a.${row##* => }"
    done <<'ROWS'
{sessions: {ttl: soon}} => sessions.ttl:
{sessions: {ttl: }} => sessions.ttl: the value is blank
{risk: {hihg: {}}} => risk.hihg: unknown field; did you mean "high"?
{risk: {high: {approval: yes}}} => risk.high.approval:
{risk: {critical: {approval: none}}} => risk.critical.approval: a critical run always needs
{trust: {approvers: {alice: alice.pub}}} => trust.approvers: approvers need issuers
{data_loss: {patterns: {open: "("}}} => data_loss.patterns.open:
{egress: {}} => egress: unknown field
{suspend: true} => suspend: unknown field; did you mean "suspended"?
{suspended: } => suspended: the value is blank
{subjects: {alice: [writer]}} => subjects.alice: "writer" is not among the policy's roles
{subjects: {alice: reader}} => subjects.alice: expected a list
{namespace: x, kubernetes: {namespace: y}} => kubernetes.namespace: the tenant also sets this
{kubernetes: {quota: {pods: 5}}} => kubernetes.quota: a quota holds for a whole namespace
ROWS
    use_policy <<<'roles: {reader: [nothing]}'
    capture sbx-contract -c pass
    expect_usage_error "roles.reader: \"nothing\" is not among the policy's capabilities"
}

@test "raising the risk frees no run from what its tenant sets for a lower level" {
    use_policy <<'YAML'
risk:
  low: {ceilings: {wall_clock_ms: 1m}}
  high: {tier: local, ceilings: {memory_bytes: 4Gi}, runtime_class: gvisor}
tenants:
  tight: {risk: {low: {tier: pod, ceilings: {memory_bytes: 1Gi}}}}
  loose: {risk: {low: {ceilings: {wall_clock_ms: 10m}}, high: {runtime_class: kata}}}
  gated: {risk: {low: {approval: required}, high: {approval: none}}}
  plain:
YAML
    offer 'risk: "high", memory_bytes: "2Gi"' --tenant plain
    expect_sealed '.tier == "local"'
    offer 'risk: "high", memory_bytes: "2Gi"' --tenant tight
    expect_refusal policy "above the ceiling of 1Gi"
    offer 'risk: "high"' --tenant tight
    expect_sealed '.tier == "pod"'
    offer 'risk: "medium", wall_clock_ms: "5m"' --tenant loose
    expect_sealed
    offer 'risk: "medium", wall_clock_ms: "5m"' --tenant plain
    expect_refusal policy "above the ceiling of 1m"
    outcome loose
    expect '[.risk[].runtime_class] == [null, null, "kata", "kata"]'
    outcome gated
    expect '[.risk[].approval] == ["required", "required", "none", null]'
}

@test "a printed policy, and each tenant's outcome, read back as the same" {
    /usr/bin/python3 - "${SBX_TEST_SEED:-1}" <<'PYTHON'
import json, random, subprocess, sys

chance = random.Random(int(sys.argv[1]))
LEVELS = ["low", "medium", "high", "critical"]

def some(choices):
    return {key: make() for key, make in choices.items() if chance.random() < 0.4}

def sections():
    limits = lambda: some({"wall_clock_ms": lambda: f"{chance.randint(1, 99)}m",
                           "cpu_time_ms": lambda: f"{chance.randint(1, 99)}s"})
    level = lambda: some({"tier": lambda: chance.choice(["local", "pod"]), "ceilings": limits,
                          "defaults": limits, "approval": lambda: "required",
                          "runtime_class": lambda: chance.choice(["kata", "gvisor"])})
    return some({"sessions": lambda: {"ttl": "1h"}, "trust": lambda: {"issuers": ["ci.pub"]}}) | {
        "risk": some(dict.fromkeys(LEVELS, level))}

def printed(policy, *options):
    json.dump(policy, open("policy.json", "w"))
    return json.loads(subprocess.check_output(
        ["sbx-contract", "--policy", "policy.json", "--print-policy", *options]))

for _ in range(15):
    layer = sections()
    policy = sections() | {"tenants": {"a": layer, "b": {}}}
    whole, outcome = printed(policy), printed(policy, "--tenant", "a")
    assert printed(whole) == whole, policy
    assert printed(whole, "--tenant", "a") == outcome == printed(outcome), policy
    assert printed(policy, "--tenant", "b")["risk"] == whole["risk"], policy
    for at, name in enumerate(LEVELS[:-1]):
        for key, value in layer["risk"].get(name, {}).items():
            for above in LEVELS[at + 1:-1]:
                if value in ("pod", "required") and all(
                        key not in layer["risk"].get(between, {})
                        for between in LEVELS[at + 1:LEVELS.index(above) + 1]):
                    assert outcome["risk"][above][key] == value, policy
PYTHON
}

@test "a key that is trusted for one tenant neither signs nor approves for another" {
    use_keys
    use_policy <<'YAML'
risk: {critical: {tier: local}}
trust: {issuers: [both.pub], approvers: {root: stranger.pub}}
tenants:
  a: {trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}}
  b:
YAML
    execute --tenant a --sign ci.pem -- echo signed
    expect_lines signed
    execute --tenant b --sign ci.pem -- true
    expect_refusal signature
    execute --tenant a --sign both.pem -- true
    expect_refusal signature

    local row tenant issuer approver verdict
    for row in "a ci alice exited" "a ci stranger approval" "b both stranger exited" \
        "b both alice approval"; do
        read -r tenant issuer approver verdict <<<"$row"
        ISSUER=$issuer ask_critical --tenant "$tenant" -- true
        capture sbx-approve --yes --key "$approver.pem" asked.json
        expect "(.reason // \"exited\") == \"$verdict\""
        approve_as "$approver"
        capture sbx-run approved.json
        expect ".reason == \"$verdict\""
    done

    rm "$BATS_TEST_TMPDIR/alice.pub"
    capture sbx-run --check
    expect 'any(.checks[]; .status == "failed" and
        (.detail | startswith("tenants.a.trust.approvers.alice")))'
}

@test "a subject holds what its roles give, within its tenant's capabilities" {
    mkdir -m 755 sales
    use_policy <<YAML
capabilities: {"data.read:sales": {mount: $PWD/sales}}
roles: {reader: [python.execute, "data.read:sales"], operator: [command.execute]}
tenants:
  a: {subjects: {alice: [reader], bob: [operator], carol: [reader, operator], dave: }}
  bounded: {capabilities: [python.execute], subjects: {alice: [reader]}}
  listed: {capabilities: [python.execute, "data.read:sales"], subjects: [alice]}
YAML
    local sales='capabilities: ["data.read:sales"]'
    offer "$sales" --tenant a --subject alice
    expect_sealed
    offer "$sales" --tenant listed --subject alice
    expect_sealed
    offer "" --tenant bounded --subject alice
    expect_sealed
    execute --tenant a --subject carol --capability data.read:sales -- ls -d /data/sales
    expect_lines /data/sales
    execute --tenant a --subject bob --capability data.read:sales -- true
    expect_refusal policy 'no role that "bob" has in the tenant "a" gives data.read:sales'
    refuses policy <<ROWS
tenant_id: "bounded", subject: "alice", $sales => does not give data.read:sales to the tenant
tenant_id: "a", subject: "dave" => no role that "dave" has
tenant_id: "a", subject: "eve" => "eve" may not act for the tenant
tenant_id: "a" => needs one; give --subject
ROWS
    capture sbx-run < <(SBX_POLICY=/dev/null sbx-contract --tenant a --subject alice -- true)
    expect_refusal policy "gives command.execute"
}

use_approvals() {
    use_keys
    use_policy <<'YAML'
trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}
tenants: {a: {risk: {medium: {approval: required}}}, b: }
YAML
}

@test "a level that requires an approval runs nothing without one, whoever sealed it" {
    use_approvals
    execute --sign ci.pem --tenant a -- echo low
    expect_lines low
    execute --sign ci.pem --tenant b --effect write -- echo other
    expect_lines other

    sbx-contract --sign ci.pem --tenant a --effect write -- echo approved >asked.json
    capture sbx-run asked.json
    expect_refusal approval "risk.medium.approval" sbx-approve
    approve_as alice # by the contract's demand alone
    grep ^trust "$SBX_POLICY" >../laxer.yaml
    capture sbx-run --policy ../laxer.yaml approved.json
    expect_refusal policy risk.medium.approval
    capture sbx-run approved.json
    expect_lines approved

    SBX_POLICY=/dev/null sbx-contract --sign ci.pem --tenant a --effect write \
        -- echo again >asked.json
    capture sbx-run asked.json
    expect_refusal approval
    capture sbx-run < <(sbx-approve --yes --key alice.pem asked.json)
    expect_lines again

    capture sbx-mcp --tenant a --sign ci.pem </dev/null
    expect_stderr "risk medium, which needs a person's approval"
}

@test "a live step that needs an approval joins no session with unapproved steps" {
    use_approvals
    execute --sign ci.pem --tenant a --session s --live -- true
    expect '.status == "succeeded"'
    sbx-contract --sign ci.pem --tenant a --session s --live --effect write -- true >asked.json
    approve_as alice
    capture sbx-run approved.json
    expect_refusal session "nobody approved"
}

@test "a suspended tenant is refused by every tool" {
    use_approvals
    sbx-contract --sign ci.pem --tenant a --effect write -- true >asked.json
    sed -i 's/a: {/a: {suspended: true, /' "$SBX_POLICY"
    capture sbx-contract --tenant a -- true
    expect_refusal policy 'suspended the tenant "a"'
    capture sbx-approve --yes --key alice.pem asked.json
    expect_refusal policy suspended
    capture sbx-run asked.json
    expect_refusal policy suspended
    execute --sign ci.pem --tenant b -- echo other
    expect_lines other
}

@test "sbx-exec adds to a tenant's outcome, and is bound by it" {
    use_keys
    mkdir -m 755 notes
    use_policy <<'YAML'
roles: {operator: [command.execute]}
tenants:
  a: {subjects: {bob: [operator]}, risk: {low: {ceilings: {memory_bytes: 256Mi}}}}
  signed: {trust: {issuers: [ci.pub]}}
  gated:
    trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}
    risk: {low: {approval: required}}
  stopped: {suspended: true}
YAML
    sbx-exec --tenant a --subject bob --read notes --allow-host example.test -- ls "$PWD/notes"
    [[ $(sbx-audit | jq 'select(.event == "start").limits.memory_bytes') == $((256 << 20)) ]]
    sbx-exec --tenant signed --sign ci.pem -- true
    local row
    for row in "signed => --sign" "gated --sign ci.pem => approval" "stopped => suspended"; do
        # shellcheck disable=SC2086 # several words
        capture sbx-exec --allow-host example.test --tenant ${row% => *} -- true
        expect_status 125
        expect_stderr "${row##* => }"
    done
}

@test "each namespace's quota and admission, and each pod, follow the tenant" {
    use_policy <<'YAML'
kubernetes: {quota: {pods: 50}, node_selector: {pool: all}}
tenants:
  a:
    risk: {low: {runtime_class: kata, ceilings: {memory_bytes: 1Gi}}}
    kubernetes: {namespace: sbx-a, quota: {pods: 5}, registries: [docker.io],
        node_selector: {team: a}}
  b:
YAML
    sbx-pod --manifests | /usr/bin/python3 -c 'import json, sys, yaml
for each in yaml.safe_load_all(sys.stdin): print(json.dumps(each))' >objects
    output=$(<objects)
    expect_all 'def of($kind): map(select(.kind == $kind) | {(.metadata.namespace): .spec}) | add;
        (of("ResourceQuota") | map_values(.hard.pods)) == {sbx: "50", "sbx-a": "5"} and
        (of("LimitRange") | map_values(.limits[0].max.memory)) ==
            {sbx: "17588Mi", "sbx-a": "2228Mi"}
        and (map(select(tostring | contains("[\u0027docker.io\u0027]")).metadata.name) ==
            ["sbx-pods.sbx-a"])'

    local pod='.items[] | select(.kind == "Pod") |
        [.metadata.namespace, .spec.runtimeClassName, (.spec.nodeSelector | .pool, .team)]'
    capture sbx-pod --dry-run --namespace home < <(sbx-contract --tenant a -- true)
    expect "$pod == [\"sbx-a\", \"kata\", \"all\", \"a\"]"
    capture sbx-pod --dry-run --namespace home < <(sbx-contract --tenant b -- true)
    expect "$pod == [\"home\", null, \"all\", null]"

    echo '  c: {kubernetes: {namespace: sbx-a, quota: {pods: 6}}}' >>"$SBX_POLICY"
    capture sbx-pod --manifests
    expect_usage_error "share the namespace sbx-a, but differ in kubernetes.quota.pods"
}
