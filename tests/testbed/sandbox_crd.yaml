# A stand-in for the CRD of Agent Sandbox: the fields that sbx writes, and those that it must not.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sandboxes.agents.x-k8s.io
  labels: {sbx/stand-in: "true"}
spec:
  group: agents.x-k8s.io
  scope: Namespaced
  names: {kind: Sandbox, plural: sandboxes}
  versions:
    - name: v1alpha1
      served: true
      storage: false
      schema:
        openAPIV3Schema: &anything {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: *anything
            spec:
              type: object
              required: [podTemplate]
              properties:
                podTemplate:
                  type: object
                  required: [spec]
                  properties:
                    spec: *anything
                    metadata:
                      type: object
                      properties:
                        labels: &texts {type: object, additionalProperties: {type: string}}
                        annotations: *texts
                shutdownTime: {type: string, format: date-time}
                shutdownPolicy: {type: string, enum: [Delete, Retain], default: Retain}
                service: {type: boolean}
                volumeClaimTemplates: {type: array, items: *anything}
