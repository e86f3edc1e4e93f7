/* sbx-pod --manifests: what a cluster needs before it can run a policy's contracts. */
#pragma once

#include "policy/policy.h"

/* `home` first, then each other that a tenant has. */
struct strings manifests_namespaces(struct pool *pool, const struct policy *policy,
                                    const char *home);

/* Appends YAML for kubectl apply. The runner's and the reaper's accounts live in `home`. */
MUST_USE bool manifests_add(struct buf *out, const struct policy *policy, const char *home,
                            struct error *err);
