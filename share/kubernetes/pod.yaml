# The objects of one run. lib/backend/pod/spec.c gives each $name its value; see lib/backend/pod/template.h.
agent:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: $agent_name
    namespace: $namespace
    labels: {app.kubernetes.io/managed-by: sbx, app.kubernetes.io/component: agent}
  immutable: true
network_policy:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata:
    name: $name
    namespace: $namespace
    labels: &labels
      app.kubernetes.io/managed-by: sbx
      sbx/run: $name
      sbx/state: $state_label
      sbx/tenant: $tenant_label
      sbx/execution: $execution_label
    annotations: &annotations
      sbx/tenant-id: $tenant_id
      sbx/execution-id: $execution_id
      sbx/risk: $risk
      sbx/contract-digest: $digest
      sbx/expires-after-seconds: $lifetime_text
  spec:
    podSelector:
      matchLabels: {sbx/run: $name}
    policyTypes: [Ingress, Egress]
    egress: $egress
pod:
  apiVersion: v1
  kind: Pod
  metadata:
    name: $name
    namespace: $namespace
    labels: *labels
    annotations:
      <<: *annotations
      sbx/passwd: $passwd
      sbx/group: $group
  spec:
    restartPolicy: Never
    activeDeadlineSeconds: $lifetime
    terminationGracePeriodSeconds: $grace
    serviceAccountName: sbx-workload
    automountServiceAccountToken: false
    enableServiceLinks: false
    hostname: $hostname
    dnsPolicy: None
    dnsConfig:
      nameservers: [127.0.0.1]
    runtimeClassName: $runtime_class
    priorityClassName: $priority_class
    nodeSelector: $node_selector
    tolerations: $tolerations
    imagePullSecrets: $pull_secrets
    securityContext:
      runAsNonRoot: true
      seccompProfile: {type: RuntimeDefault}
      sysctls: $sysctls
    containers:
      - name: $container
        image: $image
        imagePullPolicy: $pull_policy
        command: $command
        workingDir: /
        terminationMessagePath: $termination_log
        securityContext:
          # Set for the pod, it would be the pause process's too, and that would count as a pid.
          runAsUser: $uid
          runAsGroup: $uid
          allowPrivilegeEscalation: false
          privileged: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        resources: {requests: $requests, limits: $limits}
        volumeMounts:
          - {name: agent, mountPath: $agent_dir, readOnly: true}
          - {name: user, subPath: passwd, mountPath: /etc/passwd, readOnly: true}
          - {name: user, subPath: group, mountPath: /etc/group, readOnly: true}
          - $mounts
    volumes:
      - name: agent
        configMap: {name: $agent_name, defaultMode: 365} # 0555
      - name: user
        downwardAPI:
          items:
            - path: passwd
              fieldRef: {fieldPath: "metadata.annotations['sbx/passwd']"}
            - path: group
              fieldRef: {fieldPath: "metadata.annotations['sbx/group']"}
      - name: disk
        emptyDir: {medium: Memory, sizeLimit: $disk_size}
      - $claims
