# Removes the expired objects of hosts that will not come back for them.
#
# It lives in a namespace of its own, since those of `sbx-pod --manifests` give a pod no token and
# no network. Build the image from Containerfile, name it below, and apply this after the set-up.
# For each tenant's namespace, add the tenant to policy.yaml and copy the RoleBinding.
# If the runners' policy sets kubernetes.resource, set it there too.
apiVersion: v1
kind: Namespace
metadata:
  name: sbx-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: sbx-reaper, namespace: sbx-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: sbx-reaper-cronjob, namespace: sbx}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sbx-reaper}
subjects:
  - {kind: ServiceAccount, name: sbx-reaper, namespace: sbx-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: sbx-policy, namespace: sbx-system}
data:
  policy.yaml: |
    kubernetes: {namespace: sbx}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sbx-reap, namespace: sbx-system}
spec:
  schedule: "*/5 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: sbx-reaper
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: sbx-reap
              image: sbx-reap:0.1.0
              args: [--pods, --policy, /etc/sbx/policy.yaml]
              env:
                - {name: XDG_STATE_HOME, value: /var/lib/sbx}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              resources:
                requests: {cpu: 50m, memory: 64Mi}
                limits: {memory: 512Mi}
              volumeMounts:
                - {name: policy, mountPath: /etc/sbx, readOnly: true}
                - {name: state, mountPath: /var/lib/sbx}
          volumes:
            - {name: policy, configMap: {name: sbx-policy}}
            - {name: state, emptyDir: {sizeLimit: 1Mi}}
