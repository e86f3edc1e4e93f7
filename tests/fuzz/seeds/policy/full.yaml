version: "2026-12"
runtimes:
  ruby: {command: [bin/ruby, -w], extensions: [.rb], paths: [./lib], env: {A: b}, image: ruby}
risk:
  medium: &level {tier: pod, ceilings: {wall_clock_ms: 60s, memory_bytes: 1Gi}}
  high: {<<: *level, runtime_class: gvisor}
capabilities:
  python.execute: {effect: write}
  "http.read:weather":
    hosts: [weather.example, "*.example:8443"]
    methods: [GET]
    max_response_bytes: 1Mi
    credential: key
  "data.read:sales": {mount: /srv/sales, claim: sales}
credentials:
  key: {issue: [./issue], ttl: 5m, env: API_KEY, header: Authorization}
tenants:
  default:
  team: {capabilities: [python.execute], subjects: [ci], max_concurrent: 4}
trust: {issuers: [ci.pub], approvers: {ops: ops.pub}}
local: {require_cgroups: true}
kubernetes: {namespace: sbx, image_pull_policy: Never, uid_range: 1000/10, node_selector: {a: b},
  tolerations: [{key: a, operator: Exists}], pull_secrets: [a], max_gpus: 1, registries: [a.b/c],
  architectures: [arm64], gpu_resource: a.b/c, cpu_request_percent: 5, quota: {pods: 1, a: 1Gi}}
