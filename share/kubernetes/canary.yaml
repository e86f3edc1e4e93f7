# What a pod must fail to reach before its program gets IP sockets; see lib/backend/pod/boundary.h.
# lib/backend/pod/manifests.c gives each $name its value.
- apiVersion: apps/v1
  kind: Deployment
  metadata: &canary {name: sbx-canary, namespace: $namespace}
  spec:
    replicas: 1
    selector: &selector
      matchLabels: &labels {app.kubernetes.io/name: sbx-canary}
    template:
      metadata: {labels: *labels}
      spec:
        serviceAccountName: sbx-workload
        automountServiceAccountToken: false
        enableServiceLinks: false
        terminationGracePeriodSeconds: 1
        runtimeClassName: $runtime_class
        priorityClassName: $priority_class
        nodeSelector: $node_selector
        tolerations: $tolerations
        imagePullSecrets: $pull_secrets
        securityContext:
          runAsNonRoot: true
          runAsUser: $canary_uid
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: sbx-canary
            image: $canary_image
            imagePullPolicy: $pull_policy
            # It listens; or, given its own addresses, calls them.
            command:
              - $python
              - -c
              - |
                import socket, sys
                for address in sys.argv[1:]:
                    socket.create_connection((address, 28080), 5).close()
                if not sys.argv[1:]:
                    both = socket.has_dualstack_ipv6()
                    family = socket.AF_INET6 if both else socket.AF_INET
                    server = socket.create_server(("", 28080), family=family, dualstack_ipv6=both)
                    while True:
                        server.accept()[0].close()
            readinessProbe: {tcpSocket: {port: 28080}, periodSeconds: 2}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            resources:
              requests: {cpu: 10m, memory: 32Mi}
              limits: {cpu: $canary_cpu, memory: 256Mi, ephemeral-storage: 16Mi}

# Open to all, so that only the caller's own NetworkPolicy can stop a call.
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: *canary
  spec:
    podSelector: *selector
    policyTypes: [Ingress]
    ingress: [{}]
