# One service for two teams. Each team signs its contracts with its own key, so neither can pass
# for the other. The runner reads this file again whenever it changes.
version: service-1
retain_contracts: 7d

roles:
  analyst: [python.execute]
  builder: [python.execute, command.execute]

tenants:
  data:
    suspended: false
    trust: {issuers: [keys/data-1.pub]}
    capabilities: [python.execute, command.execute]
    subjects: {notebook: [analyst], pipeline: [builder]}
    max_concurrent: 2
    retain_output: 1d
  web:
    suspended: false
    trust: {issuers: [keys/web-1.pub]}
    capabilities: [python.execute, command.execute]
    subjects: {ci: [builder]}
    max_concurrent: 2
