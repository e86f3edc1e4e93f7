/* One pass of sbx-reap. A failure is reported like any other outcome, and stops nothing else. */
#pragma once

#include "backend/kube/client.h"
#include "contract/policy/policy.h"
#include "ops/reap/reaped.h"
#include "state/state.h"

struct reap_options {
    const char *tenant_id; /* NULL: all */
    const char *cancel_id; /* if set, the pass touches this execution alone */
    const char *session;   /* if set, it destroys this session, and touches nothing else */
    const char *policy_path;
    bool is_dry_run;
    bool with_pods;
    struct kube_options kube;
    int64_t wait_ms;      /* for something to be gone */
    int64_t agent_age_ms; /* a younger ConfigMap stays */
};

struct reaper {
    struct pool *pool;
    struct reap_options options;
    struct state state;
    void (*report)(void *context, const struct reaped *reaped);
    void *context;

    struct policy *policy; /* once something has needed it */
    struct error policy_err;
};

/* Fails only if there is no telling what is meant. */
MUST_USE bool reap(struct reaper *reaper, struct error *err);
