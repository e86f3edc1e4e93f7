/* From a contract to the objects that a cluster needs to run it. Nothing here contacts one. */
#pragma once

#include "run/lifecycle/backend.h"
#include "sandbox/wire/layout.h"

#define POD_CONTAINER "program"
#define POD_DEFAULT_NAMESPACE "sbx"

/* What a pod has more of, if it is made before its contract is known. */
struct pod_room {
    struct layout_sizes sizes;
    int64_t seconds;
};

/* What all pods of one runner have in common. */
struct pod_terms {
    const struct policy *policy;
    const char *namespace; /* for a tenant that has none of its own */
    const char *state_id;
    struct bytes agents[ARCH_END]; /* sbx-agent for each; absent where it was not built */
    const struct pod_room *room;   /* NULL: as much as the job needs */
};

struct pod_spec {
    const char *namespace;
    const char *name; /* of the pod and of its NetworkPolicy; new for each spec */
    const char *image;
    /* The objects, in the order to create them. They are kept in the job's pool. */
    json_t *agent; /* an immutable ConfigMap, named by its content and shared by all pods */
    json_t *network_policy;
    json_t *pod;
    struct pod_room room;
    struct sha256 shape; /* of all but the room, the names, the uid and whose run it is */
};

/* --namespace, else the policy's, else the kubeconfig context's unless that is "default", else
 * POD_DEFAULT_NAMESPACE. `flag` and `context` may be NULL. */
const char *pod_default_namespace(const struct policy *policy, const char *flag,
                                  const char *context);

MUST_USE bool pod_spec_make(const struct pod_terms *terms, const struct job *job,
                            struct pod_spec *out, struct error *err);

/* Merge patches, kept in the pool. */
struct pod_changes {
    json_t *network_policy;
    json_t *pod;
};

/* Gives `spec`, whose pod is `age_seconds` old, the run and the lifetime of `wanted`. */
struct pod_changes pod_spec_reassign(struct pool *pool, struct pod_spec *spec,
                                     const struct pod_spec *wanted, int64_t age_seconds);

/* Each holds what the server returned against the spec, and fails with REASON_ADMISSION and the
 * name of the field if it is weaker. What servers fill in by default passes. */
MUST_USE bool pod_check_admitted(const struct pod_spec *spec, json_t *pod, struct error *err);
MUST_USE bool pod_check_agent(const struct pod_spec *spec, json_t *config_map, struct error *err);
