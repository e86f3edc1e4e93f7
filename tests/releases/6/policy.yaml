version: "2026-12"
runtimes:
  ruby: {command: [/usr/bin/ruby], extensions: [.rb], image: "ruby:3-slim", env: {A: b}}
risk:
  medium: {ceilings: {wall_clock_ms: 60s, memory_bytes: 1Gi}}
  critical: {tier: local}
capabilities:
  "http.read:weather":
    hosts: [weather.example, "*.weather.example:8443"]
    methods: [GET]
    paths: ["/v1/*"]
    max_response_bytes: 1Mi
    credential: weather-key
  "data.read:sales": {mount: /srv/sales, claim: sales-pvc}
credentials:
  weather-key: {from_env: WEATHER_KEY, env: API_KEY, header: Authorization}
  short-lived: {issue: [/opt/issue], revoke: [/opt/revoke], ttl: 5m, query: key}
mirror:
  python: {url: "https://mirror.example/simple", allow: [numpy]}
tenants:
  tenant-17: {capabilities: [command.execute, "http.read:weather"], max_concurrent: 4}
trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}
lint: {severity: {network: warn}, waivable: [network]}
egress: {deny: {no-account-pages: {paths: ["/v1/account/*"]}}}
data_loss: {output: report, patterns: {customer: 'CUST-[0-9]{8}'}}
kubernetes: {namespace: sbx, image_pull_policy: IfNotPresent}
local: {require_cgroups: false}
retain_output: 366d
sessions: {ttl: 366d}
