/* From a sandbox's spec to the objects that a cluster needs for it. Nothing here contacts one. */
#pragma once

#include "run/job/backend.h"
#include "sandbox/wire/layout.h"

#define POD_CONTAINER "program"
#define POD_DEFAULT_NAMESPACE "sbx"

/* What all pods of one runner have in common. */
struct pod_terms {
    const struct policy *policy; /* at the start, for --check */
    const char *namespace;       /* under that, for a tenant that has none of its own */
    const char *flag_namespace;  /* each may be NULL */
    const char *context_namespace;
    struct bytes agents[ARCH_END]; /* sbx-agent for each; absent where it was not built */
};

struct pod_spec {
    const char *namespace;
    const char *name;              /* of the pod and of its NetworkPolicy; new for each spec */
    const struct runtime *runtime; /* whose image it has */
    const char *image;
    struct strings mirror_images; /* which admission may put in its place */
    enum arch arch;
    bool is_controlled; /* the controller of a Sandbox makes the pod */
    struct uid_range uids;
    struct bytes agent_file;
    json_t *values;     /* for the template */
    struct sha256 kind; /* of all but the memory, the room, the names, the uid and the owner */

    /* The objects, in the order to create them. */
    json_t *agent; /* an immutable ConfigMap, named by its content and shared by all pods */
    json_t *network_policy;
    json_t *pod;
    int64_t seconds; /* that the pod may last */
};

/* --namespace, else the policy's, else the kubeconfig context's unless that is "default", else
 * POD_DEFAULT_NAMESPACE. `flag` and `context` may be NULL. */
const char *pod_default_namespace(const struct policy *policy, const char *flag,
                                  const char *context);

/* Kept in the pool; NULL on failure. */
const char *pod_new_name(struct pool *pool, struct error *err);

/* All is kept in the pool. The first leaves out the objects, which the second makes. */
MUST_USE bool pod_spec_plan(struct pool *pool, const struct pod_terms *terms,
                            const struct sandbox_spec *wanted, struct pod_spec *out,
                            struct error *err);
MUST_USE bool pod_spec_fill(struct pool *pool, struct pod_spec *spec,
                            const struct sandbox_spec *wanted, const struct sandbox_owner *owner,
                            struct error *err);

/* `agent` with its file, which takes milliseconds to encode, and which a claim does not need. */
json_t *pod_spec_whole_agent(const struct pod_spec *spec);

struct pod_sizes {
    int64_t disk_bytes;   /* the emptyDir's sizeLimit */
    int64_t memory_bytes; /* the container's request and limit */
};

/* The contract's limits, with room for the agent and for the files that the program is given. A
 * live pod has extra room, since it cannot grow. */
struct pod_sizes pod_sizes(const struct sandbox_spec *spec);

/* Merge patches, kept in the pool. */
struct pod_changes {
    json_t *network_policy;
    json_t *pod;
};

/* Gives `spec`, whose pod is `age_seconds` old, the owner and the lifetime of `wanted`. */
MUST_USE bool pod_spec_reassign(struct pool *pool, struct pod_spec *spec,
                                const struct sandbox *wanted, int64_t age_seconds,
                                struct pod_changes *out, struct error *err);

/* What admission did to a pod that is no weaker for it. */
struct pod_admission {
    struct admission_changes changes;
    int64_t extra_memory_bytes; /* by which it raised each limit */
    int64_t extra_cpu_millis;
    int64_t lowered_memory_bytes; /* the pod's limit, if it lowered that; else 0 */
};

/* Each holds what the server returned against the spec, and fails with REASON_ADMISSION and the
 * name of the field if it is weaker. What servers fill in by default passes, and is no change. */
MUST_USE bool pod_check_admitted(struct pool *pool, const struct pod_spec *spec, json_t *pod,
                                 struct pod_admission *out, struct error *err);
MUST_USE bool pod_check_agent(const struct pod_spec *spec, json_t *config_map, struct error *err);
