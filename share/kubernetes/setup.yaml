# The set-up of one namespace. lib/backend/pod/manifests.c gives each $name its value.
- apiVersion: v1
  kind: Namespace
  metadata:
    name: $namespace
    labels:
      pod-security.kubernetes.io/enforce: restricted
      pod-security.kubernetes.io/audit: restricted
      pod-security.kubernetes.io/warn: restricted

# The workload's account has no role at all.
- apiVersion: v1
  kind: ServiceAccount
  metadata: {name: sbx-workload, namespace: $namespace}
  automountServiceAccountToken: false
- $accounts

- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: &runner {name: sbx-runner, namespace: $namespace}
  rules:
    # A run that claims a warm pod patches its labels, and those of its NetworkPolicy.
    - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, patch, delete]}
    # Exec over a WebSocket is a GET, for which Kubernetes 1.35 asks for create as well.
    - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
    - {apiGroups: [""], resources: [configmaps], verbs: [create, get]}
    - {apiGroups: [""], resources: [events], verbs: [list]}
    - apiGroups: [networking.k8s.io]
      resources: [networkpolicies]
      verbs: [create, get, list, patch, delete]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: *runner
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sbx-runner}
  subjects:
    - {kind: ServiceAccount, name: sbx-runner, namespace: $home}

- apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata: &reaper {name: sbx-reaper, namespace: $namespace}
  rules:
    - {apiGroups: [""], resources: [pods, configmaps], verbs: [list, delete]}
    - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, delete]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: *reaper
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sbx-reaper}
  subjects:
    - {kind: ServiceAccount, name: sbx-reaper, namespace: $home}

- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: sbx, namespace: $namespace}
  spec: {hard: $quota}
- apiVersion: v1
  kind: LimitRange
  metadata: {name: sbx, namespace: $namespace}
  spec:
    limits:
      - type: Container
        max: {cpu: $max_cpu, memory: $max_memory, ephemeral-storage: 1Gi}
        default: {cpu: $default_cpu, memory: 128Mi, ephemeral-storage: 16Mi}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: sbx-default-deny, namespace: $namespace}
  spec:
    podSelector: {}
    policyTypes: [Ingress, Egress]

# It holds even if the namespace loses its Pod Security labels.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: $pod_rules}
  spec:
    failurePolicy: Fail
    matchConstraints:
      namespaceSelector: &here
        matchLabels: {kubernetes.io/metadata.name: $namespace}
      resourceRules:
        - apiGroups: [""]
          apiVersions: [v1]
          operations: [CREATE, UPDATE]
          resources: [pods, pods/ephemeralcontainers]
    variables:
      - name: containers
        expression: >-
          dyn(object.spec.containers) + dyn(object.spec.?initContainers.orValue([])) +
          dyn(object.spec.?ephemeralContainers.orValue([]))
      - {name: volumes, expression: "object.spec.?volumes.orValue([])"}
      - {name: images, expression: $images}
      - {name: registries, expression: $registries}
      # Each place is what some tenants may have; see lib/backend/pod/places.c. A pod is judged by
      # the tenant that it names. One that names none must fit any one place as a whole.
      - &places {name: places, expression: $places}
      - &tenant
        name: tenant
        expression: >-
          request.operation == 'DELETE' ? '' :
          object.metadata.?annotations[?'sbx/tenant-id'].orValue('')
      - &named
        name: named
        expression: variables.places.filter(p, variables.tenant == '' || variables.tenant in p.tenants)
      - &own
        name: own
        expression: "size(variables.named) > 0 ? variables.named : variables.places.filter(p, '*' in p.tenants)"
      - name: selector
        expression: object.spec.?nodeSelector.orValue({}).map(key, key + '=' + object.spec.nodeSelector[key])
      - name: selected
        expression: variables.own.filter(p, p.selector.all(pair, pair in variables.selector))
      # GKE Autopilot adds a toleration for a selector.
      - name: tolerated
        expression: >-
          variables.selected.filter(p, object.spec.?tolerations.orValue([]).all(t,
          t.?key.orValue('') in p.toleration_keys ||
          (t.?operator.orValue('Equal') == 'Equal' &&
          (t.?key.orValue('') + '=' + t.?value.orValue('')) in p.selector) ||
          [t.?key.orValue(''), t.?operator.orValue('Equal'), t.?value.orValue(''),
          t.?effect.orValue('')].join(' ') in p.tolerations))
      - name: risk
        expression: object.metadata.?annotations[?'sbx/risk'].orValue('')
      - name: classed
        expression: >-
          variables.tolerated.filter(p, (variables.risk + ' *') in p.classes ||
          (variables.risk + ' ' + object.spec.?runtimeClassName.orValue('')) in p.classes)
      # Fargate gives each pod a node of its own, so there a priority preempts nothing.
      - name: fargate
        expression: object.spec.?schedulerName.orValue('') == 'fargate-scheduler'
      - name: ranked
        expression: >-
          variables.classed.filter(p, variables.fargate || '*' in p.priority ||
          object.spec.?priorityClassName.orValue('') in p.priority)
      - name: sized
        expression: >-
          variables.ranked.filter(p, variables.containers.all(c, ['cpu', 'memory'].all(r,
          r in c.resources.limits && quantity(c.resources.limits[r]).compareTo(quantity(p[r][0])) <= 0) &&
          c.resources.limits.all(r, r in ['cpu', 'memory', 'ephemeral-storage'] || (r == p.gpus[0] &&
          quantity(c.resources.limits[r]).compareTo(quantity(p.gpus[1])) <= 0))))
      # Of these only the tolerations can change, and a pod from before the rules did must still be
      # able to end.
      - {name: old, expression: "request.operation != 'CREATE'"}
    validations:
      - message: a privileged container is not allowed
        expression: >-
          variables.containers.all(c, !c.?securityContext.?privileged.orValue(false) &&
          !c.?securityContext.?allowPrivilegeEscalation.orValue(true) &&
          size(c.?securityContext.?capabilities.?add.orValue([])) == 0)
      - message: host namespaces are not allowed
        expression: >-
          !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
          !object.spec.?hostIPC.orValue(false)
      - message: host paths are not allowed
        expression: variables.volumes.all(v, !has(v.hostPath))
      - message: a mounted token or secret is not allowed
        expression: >-
          !object.spec.?automountServiceAccountToken.orValue(true) &&
          variables.volumes.all(v, !has(v.projected) && !has(v.secret)) &&
          variables.containers.all(c, !has(c.envFrom) &&
          c.?env.orValue([]).all(e, !e.?valueFrom.?secretKeyRef.hasValue()))
      - message: the service account must be sbx-workload
        expression: object.spec.?serviceAccountName.orValue('') == 'sbx-workload'
      - message: storage must be bounded memory or a read-only claim
        expression: >-
          variables.volumes.all(v, has(v.configMap) || has(v.downwardAPI) ||
          (v.?emptyDir.?medium.orValue('') == 'Memory' && has(dyn(v.emptyDir).sizeLimit)) ||
          v.?persistentVolumeClaim.?readOnly.orValue(false))
      - message: a system priority, which would preempt any other pod, is not allowed
        expression: >-
          variables.fargate || !object.spec.?priorityClassName.orValue('').startsWith('system-')
      - message: an interface on another network is not allowed
        expression: >-
          object.metadata.?annotations.orValue({}).all(key,
          key != 'k8s.v1.cni.cncf.io/networks' && !key.startsWith('v1.multus-cni.io/'))
      - message: >-
          the image is not from an approved registry; if admission rewrote it, see the policy's
          kubernetes.registry_mirrors
        expression: >-
          variables.containers.all(c, c.image in variables.images ||
          variables.registries.exists(r, c.image.startsWith(r + '/')))
      - message: the pod's tenant does not use this namespace
        expression: variables.old || size(variables.own) > 0
      - message: a pod may not name its node, which would pass over the node's taints
        expression: variables.old || !has(object.spec.nodeName)
      - message: the pod lacks its tenant's node selector
        expression: variables.old || size(variables.selected) > 0
      - message: >-
          a toleration is not the tenant's; if admission added it, see the policy's
          kubernetes.accept_tolerations
        expression: >-
          (variables.old && object.spec.?tolerations.orValue([]) == oldObject.spec.?tolerations.orValue([])) ||
          size(variables.tolerated) > 0
      - message: the pod lacks the RuntimeClass that its tenant has for its risk
        expression: variables.old || size(variables.classed) > 0
      - message: the pod lacks its tenant's priority class
        expression: variables.old || size(variables.ranked) > 0
      - message: >-
          a limit is above the tenant's ceilings; if admission raised it, see the policy's
          kubernetes.accept_limits
        expression: variables.old || size(variables.sized) > 0
      - message: a volume claim is not the tenant's
        expression: >-
          variables.old || variables.sized.exists(p, variables.volumes.all(v,
          !has(v.persistentVolumeClaim) || v.persistentVolumeClaim.claimName in p.claims))
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: $pod_rules}
  spec: {policyName: $pod_rules, validationActions: [Deny]}

# NetworkPolicies only add, so the right to create one would be the right to open the network.
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata: {name: $network_rules}
  spec:
    failurePolicy: Fail
    matchConstraints:
      namespaceSelector: *here
      resourceRules:
        - apiGroups: [networking.k8s.io]
          apiVersions: [v1]
          operations: [CREATE, UPDATE, DELETE]
          resources: [networkpolicies]
    matchConditions:
      # Whoever has one of the Roles above and no more, which leaves out administrators and the
      # controller that empties a deleted namespace.
      - name: by-sbx
        expression: >-
          !authorizer.requestResource.check('update').allowed() &&
          !authorizer.requestResource.check('deletecollection').allowed()
    variables: [*places, *tenant, *named, *own]
    validations:
      - message: sbx's NetworkPolicy may only let one pod reach its tenant's CIDRs and ports
        expression: >-
          request.operation == 'DELETE' || (!has(object.spec.ingress) && (!has(object.spec.egress) ||
          (object.spec.podSelector.?matchLabels[?'sbx/run'].orValue('') == object.metadata.name &&
          variables.own.exists(place, object.spec.egress.all(e, has(e.to) && has(e.ports) && e.to.all(t, has(t.ipBlock) &&
          e.ports.all(p, has(dyn(p).port) && !has(p.endPort) &&
          (t.ipBlock.cidr + ' ' + p.protocol + ' ' + string(dyn(p).port)) in place.ports)))))))
      - message: sbx may not remove the default NetworkPolicy
        expression: request.operation == 'CREATE' || oldObject.metadata.name != 'sbx-default-deny'
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata: {name: $network_rules}
  spec: {policyName: $network_rules, validationActions: [Deny]}
