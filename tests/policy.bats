#!/usr/bin/env bats
# The policy: where it is found, how it is merged, and what it bounds.

# shellcheck source=tests/documents.bash
source "$BATS_TEST_DIRNAME/documents.bash"

# write_version FILE NAME
write_version() { mkdir -p "$(dirname "$1")" && echo "version: $2" >"$1"; }
version_is() { [[ $(sbx-contract "${@:2}" -- true | jq -r .policy.version) == "$1" ]]; }

use_example_policy() {
    use_policy <<'YAML'
version: "2026-12"
runtimes:
  python: {command: [/opt/venv/bin/python], image: "python:3.12-slim"}   # also paths
risk:
  medium: {ceilings: {wall_clock_ms: 60s, memory_bytes: 1Gi}}
capabilities:
  "http.read:weather":
    hosts: [weather.example]
    methods: [GET]
    paths: ["/v1/*"]
    max_response_bytes: 1Mi
    credential: weather-key
  "data.read:sales": {mount: /srv/sales, claim: sales-pvc}
credentials:
  weather-key: {from_env: WEATHER_KEY, env: API_KEY, header: Authorization}
tenants:
  tenant-17: {capabilities: [python.execute, "http.read:weather"], max_concurrent: 4}
trust:
  issuers: [keys/ci.pub]
  approvers: {alice: keys/alice.pub}
kubernetes: {namespace: sbx, image_pull_policy: IfNotPresent}
YAML
}

@test "the policy is --policy, else SBX_POLICY, else the XDG one, else built in" {
    version_is built-in
    write_version "$HOME/.config/sbx/policy.yaml" home
    version_is home
    write_version xdg/sbx/policy.yaml xdg
    export XDG_CONFIG_HOME=$PWD/xdg
    version_is xdg
    use_policy <<<'version: variable'
    version_is variable
    write_version flag.yaml flag
    version_is flag --policy flag.yaml
}

@test "/etc/sbx/policy.yaml comes after the user's own" {
    unshare --map-root-user --mount true || unavailable "user namespaces"
    write_version etc/sbx/policy.yaml system
    local own_etc=(unshare --map-root-user --mount sh -c 'mount --bind etc /etc && exec "$@"' -)
    capture "${own_etc[@]}" sbx-contract -- true
    expect_sealed '.policy.version == "system"'
    write_version "$HOME/.config/sbx/policy.yaml" home
    capture "${own_etc[@]}" sbx-contract -- true
    expect_sealed '.policy.version == "home"'
}

@test "the policy never comes from the working directory" {
    local path
    for path in policy.yaml sbx.yaml {sbx,.sbx,.config/sbx}/policy.yaml; do
        write_version "$path" planted
    done
    version_is built-in
    XDG_CONFIG_HOME=. version_is built-in
    XDG_CONFIG_HOME='' HOME='' SBX_POLICY='' version_is built-in
    HOME=. version_is built-in
    HOME=$PWD version_is planted
}

@test "a policy that cannot be read stops both tools, with no falling back" {
    seal -- true
    capture sbx-contract --policy missing.yaml -- true
    expect_usage_error missing.yaml "No such file"
    SBX_POLICY=missing.yaml capture sbx-run "$contract"
    expect_usage_error missing.yaml
    mkdir -p "$HOME/.config/sbx"
    ln -s gone "$HOME/.config/sbx/policy.yaml"
    capture sbx-run "$contract"
    expect_usage_error .config/sbx/policy.yaml
    starts_are 0
}

@test "what a file leaves out keeps its built-in value" {
    sbx-contract --print-policy >built-in.json
    use_policy <<'YAML'
runtimes:
  python: {command: [python3, -O]}
  shell:
risk: {high: {ceilings: {pids: 7}}}
YAML
    capture sbx-contract --print-policy
    expect --slurpfile old built-in.json '. == ($old[0] | .version = "unversioned" |
        .runtimes.python.command += ["-O"] | .risk.high.ceilings.pids = 7 |
        .risk.critical.inherited_ceilings = ["pids"])'
    execute -c 'print(__debug__)'
    expect_lines False
}

@test "a policy can add a language, and its relative paths start at the file" {
    mkdir -p etc/bin etc/sales
    printf '#!/bin/sh\necho "$GREETING"; cat "$1" /data/sales/q1\n' >etc/bin/show
    echo figures >etc/sales/q1
    chmod -R a+rX,a+x etc
    cat >etc/policy.yaml <<'YAML'
runtimes: {show: {command: [./bin/show], extensions: [.show], env: {GREETING: hello}}}
capabilities: {"data.read:sales": {mount: sales}}
YAML
    echo text >a.show
    export SBX_POLICY=etc/policy.yaml
    execute a.show --capability data.read:sales
    expect_lines hello text figures
    capture cat "$BATS_TEST_TMPDIR/contract.json"
    expect '.grants == {"data.read:sales": {path: "/data/sales"}, "show.execute": {}}'
    [[ $output != *"$PWD"* ]]
}

@test "the built-in ceilings admit their own value and refuse one more" {
    local risk hours gib pids
    while read -r risk hours gib pids; do
        offer "risk: \"$risk\", wall_clock_ms: \"${hours}h\", memory_bytes: \"${gib}Gi\", pids: $pids"
        expect_sealed ".wall_clock_ms == $hours * 3600000 and .pids == $pids"
        refuses policy <<ROWS
risk: "$risk", wall_clock_ms: ($hours * 3600000 + 1) => ceiling of ${hours}h that the policy sets for risk $risk
risk: "$risk", memory_bytes: ($gib * 1073741824 + 1) => ceiling of ${gib}Gi
risk: "$risk", pids: ($pids + 1) => pids: $((pids + 1)) is above the ceiling of $pids
ROWS
    done <<<$'low 24 16 4096\nmedium 8 8 1024\nhigh 1 8 1024\ncritical 1 8 1024'
}

@test "the lowest of the risk's, language's, tenant's and capabilities' ceilings refuses excess" {
    use_policy <<'YAML'
risk: {low: {ceilings: {pids: 50}}}
runtimes: {shell: {ceilings: {pids: 40}}}
capabilities:
  javascript.execute: {ceilings: {pids: 30}}
  data.read:sales: {mount: /srv/sales, ceilings: {pids: 10}}
tenants:
  default: {ceilings: {pids: 500}}
  small: {ceilings: {pids: 20}, capabilities: [python.execute, data.read:sales]}
YAML
    local most owner fields
    while IFS='|' read -r most owner fields; do
        offer "$fields, pids: $most"
        expect_sealed ".pids == $most"
        offer "$fields, pids: ($most + 1)"
        expect_refusal policy "ceiling of $most that the policy sets for $owner"
    done <<'ROWS'
50|risk low|language: "python"
40|language shell|language: "shell", code: "true"
30|capability javascript.execute|language: "javascript"
20|tenant small|tenant_id: "small"
10|capability data.read:sales|tenant_id: "small", capabilities: ["data.read:sales"]
ROWS
}

@test "every limit can have a ceiling, and only a default gives way to it" {
    local field
    for field in wall_clock_ms start_timeout_ms cpu_time_ms cpu_millis memory_bytes pids open_files \
        workspace_bytes workspace_files output_bytes; do
        local most=10
        [[ $field != *_bytes ]] || most=8388608
        use_policy <<<"risk: {high: {defaults: {output_bytes: 9Mi}, ceilings: {$field: $most}}}"
        offer "risk: \"high\", $field: ($most + 1)"
        expect_refusal policy "$field: "
        offer 'risk: "high"'
        expect_sealed ".$field == $most"
    done
}

@test "a policy chooses each risk's defaults and tier" {
    use_policy <<<'risk: {medium: {tier: pod, defaults: {pids: 5}}, high: {tier: local}}'
    offer 'effect: "write"'
    expect_sealed '.tier == "pod" and .pids == 5'
    execute --effect delete -- echo here
    expect_lines here
}

@test "where tenants are listed, each has only its own subjects and capabilities" {
    use_policy <<'YAML'
capabilities: {data.read:sales: {mount: /srv/sales}}
tenants:
  plain:
  strict: {subjects: [ci], capabilities: [python.execute, data.read:sales]}
  nobody: {subjects: }
  nothing: {capabilities: }
YAML
    offer 'tenant_id: "plain", language: "shell", code: "true"'
    expect_sealed
    offer 'tenant_id: "strict", subject: "ci", capabilities: ["data.read:sales"]'
    expect_sealed '.capabilities == ["data.read:sales", "python.execute"]'
    refuses policy <<'ROWS'
tenant_id: null => does not list the tenant "default"
tenant_id: "Plain" => does not list the tenant "Plain"
tenant_id: "plain", capabilities: ["data.read:sales"] => does not give data.read:sales to the tenant
tenant_id: "plain", capabilities: ["data.read:other"] => does not define "data.read:other"
tenant_id: "strict" => give --subject
tenant_id: "strict", subject: "other" => "other" may not act for
tenant_id: "strict", subject: "ci", language: "shell" => does not give shell.execute
tenant_id: "strict", subject: "ci", code: null, command: ["true"] => does not give command.execute
tenant_id: "nobody", subject: "ci" => may not act for
tenant_id: "nothing" => does not give python.execute
ROWS
    use_policy <<<'tenants:'
    offer ''
    expect_refusal policy "does not list"
}

@test "capabilities imply an effect and a risk, and an assertion can contradict them" {
    use_policy <<'YAML'
capabilities:
  get: {hosts: [a.example]}
  keyed: {hosts: [a.example], credential: key}
  post: {hosts: [a.example], methods: [GET, POST]}
  delete: {hosts: [a.example], methods: [DELETE]}
  pay: {hosts: [a.example], methods: [POST], effect: irreversible}
credentials: {key: {from_env: KEY}}
YAML
    local row
    for row in get:read:low keyed:read:medium post:write:medium delete:delete:high \
        pay:irreversible:critical; do
        offer 'effect: "read", risk: "low"' --capability "${row%%:*}"
        expect_sealed ".effect + \":\" + .risk == \"${row#*:}\" and .network == \"capabilities\""
    done
    offer 'network: "deny", capabilities: ["get"]'
    expect_refusal policy 'network: "deny" contradicts'
}

@test "the manual's example policy grants rules by name and number, and nothing of the host" {
    use_example_policy
    WEATHER_KEY=$mark offer 'tenant_id: "tenant-17", capabilities: ["http.read:weather"]'
    expect_sealed '.risk == "medium" and .policy.version == "2026-12" and
        .grants["http.read:weather"] == {hosts: ["weather.example"], methods: ["GET"],
            paths: ["/v1/*"], max_response_bytes: 1048576, credential: "weather-key"}'
    [[ $output != *"$mark"* && $output != *WEATHER_KEY* && $output != */opt/venv* ]]
    refuses policy <<'ROWS'
tenant_id: "tenant-17", capabilities: ["http.read:weather"], wall_clock_ms: "61s" => ceiling of 1m
tenant_id: "tenant-17", capabilities: ["data.read:sales"] => does not give
ROWS
    execute --tenant tenant-17 -c 'print(1)'
    expect_refusal signature trust.issuers
}

prints_itself() {
    sbx-contract --print-policy >printed.json
    sbx-contract --print-policy --format text >printed.yaml
    validate policy <printed.json
    sbx-contract --print-policy --policy printed.json | cmp - printed.json
    sbx-contract --print-policy --policy printed.yaml --format text | cmp - printed.yaml
}

@test "--print-policy fits the schema, and loads again as the same policy" {
    prints_itself
    use_policy <<'YAML'
version: 12
runtimes: {ruby: {command: [ruby], env: {"1": "true", B: "\e\té"}}}
capabilities: {python.execute: }
tenants: {a: , "null": {subjects: , capabilities: }}
trust: {issuers: }
kubernetes:
YAML
    prints_itself
    capture cat printed.json
    expect '.tenants == {a: {}, "null": {subjects: [], capabilities: []}} and .trust.issuers == []'
    use_example_policy
    prints_itself
    capture cat printed.json
    expect --arg dir "$(realpath "$BATS_TEST_TMPDIR")" '.trust.issuers == [$dir + "/keys/ci.pub"]'
    capture sbx-contract --print-policy printed.yaml
    expect_usage_error "name a policy with --policy"
}

hash_of() { use_policy && sbx-contract -- true | jq -er .policy.sha256; }

@test "a policy's hash follows its meaning, not its spelling" {
    local plain
    plain=$(hash_of <<<'risk: {low: {defaults: {wall_clock_ms: 60000, pids: 9}}}')
    [[ $(printf '\xef\xbb\xbf# note\r\n\r\nrisk:\r\n  low:\r\n    defaults:\r\n      pids: 9\r\n%s\r\n' \
        '      wall_clock_ms: 1m' | hash_of) == "$plain" ]]
    [[ $(hash_of <<<'risk: {low: {defaults: {wall_clock_ms: 60001, pids: 9}}}') != "$plain" ]]
}

@test "a Python runtime names modules to preload, which a contract neither holds nor demands" {
    local row plain
    plain=$(sbx-contract -c pass | jq -c '{demands, grants}')
    use_policy <<'YAML'
runtimes:
  python: {preload: [pandas, matplotlib.pyplot, _a1]}
  science: {command: [/opt/venv/bin/python3.12], preload: [numpy]}
YAML
    prints_itself
    capture cat printed.json
    expect '.runtimes.python.preload == ["pandas", "matplotlib.pyplot", "_a1"]'
    [[ $(sbx-contract -c pass | jq -c '{demands, grants}') == "$plain" ]]
    while read -r row; do
        use_policy <<<"runtimes: {${row% => *}}"
        capture sbx-contract -- true
        expect_usage_error "line 1: runtimes.${row%%:*}.preload: " "${row#* => }"
    done <<ROWS
python: {preload: ["a,b"]} => each module by itself
python: {preload: [a b]} => each module by itself
python: {preload: [pandas.py]} => not a file's
python: {preload: [scikit-learn]} => not pip's
python: {preload: [""]} => expected a module
python: {preload: [.a]} => expected a module
python: {preload: [a.]} => expected a module
python: {preload: [a.1b]} => expected a module
python: {preload: [$(printf 'a%.0s' {1..129})]} => expected a module
python: {preload: [$(printf 'm%d,' {1..64})last]} => at most 64 modules
shell: {preload: [json]} => only Python
command: {preload: [json]} => only Python
ROWS
}

@test "an empty policy file and a blank value are named, and stop every tool" {
    local text row
    seal -- true
    for text in '' '\n' '# to do\n' '\xef\xbb\xbf\r\n' '---\n' null; do
        printf '%b' "$text" >empty.yaml
        capture sbx-contract --policy empty.yaml -- true
        expect_usage_error empty.yaml "the file is empty"
    done
    capture sbx-run --policy empty.yaml --check
    expect_usage_error empty.yaml "the file is empty"
    while read -r row; do
        use_policy <<<$'# a comment\n'"${row% => *}"
        capture sbx-run "$contract"
        expect_usage_error "line 2: ${row#* => }: the value is blank"
    done <<'ROWS'
local: {require_cgroups: } => local.require_cgroups
version: => version
retain_output: ~ => retain_output
data_loss: {output: } => data_loss.output
risk: {high: {runtime_class: }} => risk.high.runtime_class
risk: {low: {ceilings: {pids: }}} => risk.low.ceilings.pids
runtimes: {python: {command: }} => runtimes.python.command
capabilities: {web: {hosts: [a.example], paths: }} => capabilities.web.paths
tenants: {default: {max_concurrent: }} => tenants.default.max_concurrent
artifacts: {ceilings: {types: }} => artifacts.ceilings.types
kubernetes: {registries: } => kubernetes.registries
ROWS
    starts_are 0
    for text in '{}' 'local:' 'risk: {low: {ceilings: }}'; do
        use_policy <<<"$text"
        version_is unversioned
    done
    version_is unversioned --policy /dev/null
}

# levels_have FILTER VALUE...: of a contract at each risk, from low to critical.
levels_have() {
    capture sbx-contract < <(jq -cn '{command: ["true"], risk: ("low", "medium", "high", "critical")}')
    expect_all --arg want "${*:2}" "map($1 | tostring) | join(\" \") == \$want"
}

@test "a risk level has the tier, runtime class and defaults of the one below, unless it says so" {
    local class='(.demands["risk.\(.risk).runtime_class"] // "none")'
    use_policy <<<'risk: {high: {runtime_class: gvisor}}'
    levels_have "$class" none none gvisor gvisor
    prints_itself
    use_policy <<<'risk: {low: {runtime_class: gvisor}, high: {runtime_class: kata}}'
    levels_have "$class" gvisor gvisor kata kata
    use_policy <<<'risk: {low: {runtime_class: gvisor}, high: {runtime_class: ""}}'
    levels_have "$class" gvisor gvisor none none
    prints_itself

    use_policy <<<'risk: {low: {tier: pod}}'
    levels_have .tier pod pod pod pod
    use_policy <<<'risk: {low: {tier: pod}, medium: {tier: local}}'
    levels_have .tier pod local pod pod

    use_policy <<<'risk: {low: {defaults: {pids: 9, cpu_time_ms: 2s, wall_clock_ms: 1m}},
        critical: {defaults: {pids: 64}}}'
    levels_have .pids 9 9 9 64
    levels_have .cpu_time_ms 2000 2000 2000 2000
    levels_have .wall_clock_ms 60000 20000 20000 20000
    prints_itself
}

@test "a request cannot pass a ceiling by raising its risk, unless the higher level allows it" {
    local field most
    for field in wall_clock_ms start_timeout_ms cpu_time_ms cpu_millis memory_bytes pids open_files \
        workspace_bytes workspace_files output_bytes; do
        most=10
        [[ $field != *_bytes ]] || most=8388608
        use_policy <<<"risk: {low: {ceilings: {$field: $most}}}"
        offer "risk: \"critical\", $field: ($most + 1)"
        expect_refusal policy "$field: " "for risks from low"
        offer "risk: \"critical\", $field: $most"
        expect_sealed
    done
    use_policy <<<'risk: {low: {ceilings: {pids: 10}}, high: {ceilings: {pids: 1024}}}'
    levels_have .pids 10 10 64 64
    prints_itself
    for SBX_POLICY in "$SBX_POLICY" printed.json; do
        offer 'risk: "medium", pids: 11'
        expect_refusal policy "ceiling of 10"
        offer 'risk: "critical", pids: 1024'
        expect_sealed
    done
}

@test "a waiver raises the risk and lowers no default, also on another try" {
    local limits='[.wall_clock_ms, .memory_bytes, .cpu_time_ms]'
    use_policy <<<'risk: {medium: {defaults: {cpu_time_ms: 5s, pids: 100}}}'
    seal --waive shell-escape -- echo ran
    capture cat "$contract"
    expect ".risk == \"medium\" and .pids == 100 and $limits == [30000, 536870912, null]"
    capture sbx-run "$contract"
    expect_lines ran
    capture sbx-contract --retry --waive shell-escape "$contract"
    expect_sealed ".risk == \"medium\" and $limits == [30000, 536870912, null]"
    capture sbx-contract --retry "$contract"
    expect_sealed '.risk == "medium" and .waive == []'
    offer 'waive: ["shell-escape"], effect: "write"'
    expect_sealed "$limits == [20000, 402653184, 5000]"
}
