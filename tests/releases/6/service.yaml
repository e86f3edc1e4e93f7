{retain_contracts: 366d, roles: {builder: [command.execute]}, tenants: {team: {
        capabilities: [command.execute], subjects: {ci: [builder]}, retain_output: 366d,
        risk: {medium: {approval: required}}, trust: {issuers: [ci.pub], approvers: {alice: alice.pub}}},
        stopped: {suspended: true}}}
