/* One pass of sbx-reap. A failure is reported like any other outcome, and stops nothing else. */
#pragma once

#include "backend/kube/client.h"
#include "contract/policy/policy.h"
#include "state/cancel_order.h"

enum reap_outcome {
    OUTCOME_GONE,    /* seen to be */
    OUTCOME_STOPPED, /* nothing of it can act; its runner has yet to remove it */
    OUTCOME_DUE,     /* in a dry run */
    OUTCOME_ASKED,   /* and still there when the wait ended */
    OUTCOME_FAILED,
};

enum due_reason {
    NOT_DUE,
    DUE_ORPHANED,
    DUE_EXPIRED,
    DUE_UNUSED,
    DUE_CANCELLED,
    DUE_UNWANTED,
};

/* What became of one thing. sbx-reap(1) describes the fields. */
struct reaped {
    const char *thing;
    const char *name;
    enum due_reason reason;
    const char *execution_id; /* this and the rest may be NULL */
    const char *tenant_id;
    const char *uid;
    enum reap_outcome outcome;
    const char *message;
};

bool outcome_is_trouble(enum reap_outcome outcome);
json_t *reaped_document(const struct reaped *reaped);
/* One line, not yet made safe for a terminal, and without its newline. */
void reaped_add_text(struct buf *out, const struct reaped *reaped);

struct reaper {
    struct pool *pool;
    struct state state;
    void (*report)(void *context, const struct reaped *reaped);
    void *context;

    const char *tenant_id;     /* NULL: all */
    const char *cancel_id;     /* if set, the pass touches this execution alone */
    bool cancels_all;          /* it cancels what the tenant runs or has queued, and does no more */
    const char *session;       /* if set, it destroys this session, and touches nothing else */
    bool drops_packages;       /* it empties the package cache, and touches nothing else */
    struct cancel_order order; /* who cancels, and why */
    const char *policy_path;
    bool is_dry_run;
    bool with_pods;
    struct kube_options kube;
    int64_t wait_ms;      /* for something to be gone */
    int64_t agent_age_ms; /* a younger ConfigMap stays */

    struct policy *policy; /* once something has needed it */
    struct error policy_err;
};

/* Fails only if there is no telling what is meant. */
MUST_USE bool reap(struct reaper *reaper, struct error *err);
