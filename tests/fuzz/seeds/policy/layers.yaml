roles: {reader: [python.execute]}
risk: {low: {ceilings: {wall_clock_ms: 1m}}, high: {runtime_class: gvisor}}
trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}
retain_output: 7d
artifacts: {scanner: {command: [./scan]}}
tenants:
  default:
    subjects: {alice: [reader], bob: }
    risk: {medium: {approval: required, defaults: {pids: 8}}, high: {runtime_class: kata}}
    trust: {approvers: }
    lint: {waivable: }
    artifacts: {scanner: {timeout: 1s}}
    sessions:
    data_loss: {patterns: {id: "ID-[0-9]+"}}
    kubernetes: {namespace: own, quota: {pods: 5}}
    retain_output: 0
    attach: deny
  web: {suspended: true, subjects: [carol]}
