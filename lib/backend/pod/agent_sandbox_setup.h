/* What --manifests adds for Agent Sandbox. */
#pragma once

#include "core/json/json.h"

/* How the tenants of one namespace have their pods made. */
struct pod_resources {
    bool has_bare_pods;
    bool has_sandboxes;
};

/* Changes the objects that set up one namespace, if some tenant has Sandboxes there. */
MUST_USE bool agent_sandbox_set_up(struct pool *pool, json_t *objects, const char *namespace,
                                   struct pod_resources used, struct error *err);
