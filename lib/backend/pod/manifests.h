/* sbx-pod --manifests: what a cluster needs before it can run a policy's contracts. */
#pragma once

#include "backend/pod/agent_sandbox_setup.h"
#include "contract/policy/policy.h"

/* `home` first, then each other that a tenant has. */
struct strings manifests_namespaces(struct pool *pool, const struct policy *policy,
                                    const char *home);

/* The first tenant that has this namespace as its own, or NULL. */
const struct tenant *manifests_owner(const struct policy *policy, const char *namespace);

/* The rules of the runner's Role, kept in the pool. NULL on failure. */
const json_t *manifests_runner_rules(struct pool *pool, const struct policy *policy,
                                     const char *home, const char *namespace, struct error *err);
struct pod_resources manifests_resources(const struct policy *policy, const char *home,
                                         const char *namespace);

/* Appends YAML for kubectl apply. The runner's and the reaper's accounts live in `home`. */
MUST_USE bool manifests_add(struct buf *out, const struct policy *policy, const char *home,
                            struct error *err);
