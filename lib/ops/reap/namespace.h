/* Private to this directory: one namespace's turn. */
#pragma once

#include "ops/reap/pass.h"

enum { CLUSTER_CALL_MS = 15000, CLUSTER_LIST_MS = 120000 };

struct sweep {
    const struct reaper *reaper;
    struct kube *kube;
    int64_t now_ms; /* by the API server's clock, and before anything was listed */
    const char *namespace;
    struct pool *pool;
    json_t *pods; /* each by its name, as last listed */
    json_t *network_policies;
};

/* namespace.c. Fails if the pods and NetworkPolicies that remain are not known. */
MUST_USE bool namespace_reap(struct sweep *sweep, struct error *err);
/* NULL if it cannot have one. */
const char *object_url(const struct sweep *sweep, enum kube_kind kind, const char *name);

/* verdict.c: why an object must go, with GROUND_NONE where it must not. */
#define AGENT_LABELS "app.kubernetes.io/managed-by=sbx,app.kubernetes.io/component=agent"
struct reaped judge_pod(const struct sweep *sweep, const json_t *pod);
struct reaped judge_network_policy(const struct sweep *sweep, const json_t *network_policy);
/* For a ConfigMap that has AGENT_LABELS. */
struct reaped judge_agent(const struct sweep *sweep, const json_t *config_map);
