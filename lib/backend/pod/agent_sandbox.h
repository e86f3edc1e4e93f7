/* The Sandbox of agents.x-k8s.io, which `kubernetes.resource: sandbox` puts around a pod. Its
 * controller makes a pod of the same name, and makes it again whenever it is missing. */
#pragma once

#include "backend/kube/rest.h"

enum { CONTROLLER_WAIT_MS = 10000 }; /* for any sign of it */

/* Kept in the pool. The cluster deletes it at `shutdown_unix_ms`. */
json_t *agent_sandbox_around(struct pool *pool, const json_t *pod, int64_t shutdown_unix_ms);
/* As kube_create, for real, and for `seconds` by the API server's clock. If the cluster has no
 * such kind, the error says so. */
MUST_USE bool agent_sandbox_create(struct kube *kube, struct kube_wait wait, const json_t *pod,
                                   int64_t seconds, struct kube_creation *out, struct error *err);

/* The pod of the Sandbox that has this namespace, name and uid; NULL if it has none. */
MUST_USE bool agent_sandbox_find_pod(struct kube *kube, struct kube_wait wait,
                                     const struct kube_ref *ref, const char *uid, json_t **pod,
                                     struct error *err);
/* Why it has none: REASON_CLUSTER_UNREACHABLE while that may be only a matter of time. `object` is
 * NULL if it is gone. */
void agent_sandbox_explain(const json_t *object, struct error *why);
