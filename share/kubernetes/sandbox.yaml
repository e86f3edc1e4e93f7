# What a namespace needs beyond setup.yaml, if its pods are made through Agent Sandbox.
# lib/backend/pod/agent_sandbox_setup.c gives each $name its value.
runner_rules:
  # Claiming a warm pod patches its Sandbox, and so does asking again after a full quota.
  - {apiGroups: [agents.x-k8s.io], resources: [sandboxes], verbs: [create, get, patch, delete]}
  # A warm pod must not keep the last place.
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list]}
reaper_rules:
  - {apiGroups: [agents.x-k8s.io], resources: [sandboxes], verbs: [list, delete]}
# The runner's, where nothing in the namespace makes a bare pod.
pod_verbs: [get, list, watch, delete]

# The rules for pods hold whoever makes one. These are about all else that the controller would do,
# with its own rights, for whoever can write a Sandbox.
objects:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicy
    metadata: {name: $sandbox_rules}
    spec:
      failurePolicy: Fail
      matchConstraints:
        namespaceSelector:
          matchLabels: {kubernetes.io/metadata.name: $namespace}
        resourceRules:
          - apiGroups: [agents.x-k8s.io]
            apiVersions: ["*"]
            operations: [CREATE, UPDATE]
            resources: [sandboxes]
      matchConditions:
        # One that is older than these rules must still be able to lose its finalizers.
        - {name: not-deleted, expression: "!has(object.metadata.deletionTimestamp)"}
      variables:
        - {name: spec, expression: dyn(object.spec)}
      validations:
        - message: a Sandbox must have a shutdownTime, and the shutdownPolicy Delete
          expression: >-
            has(variables.spec.shutdownTime) && variables.spec.?shutdownPolicy.orValue('') == 'Delete'
        - message: a Sandbox may have no volume claims and no Service
          expression: >-
            size(variables.spec.?volumeClaimTemplates.orValue([])) == 0 &&
            !variables.spec.?service.orValue(false)
        - message: a Sandbox may not take over another pod
          expression: >-
            dyn(object.metadata).?annotations[?'agents.x-k8s.io/pod-name'].orValue(object.metadata.name)
            == object.metadata.name
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: $sandbox_rules}
    spec: {policyName: $sandbox_rules, validationActions: [Deny]}
