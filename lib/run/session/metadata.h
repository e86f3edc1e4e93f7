/* All that is known of a session but its files. sbx-sessions(7) describes the fields. */
#pragma once

#include "contract/result/result.h"

enum session_state {
    SESSION_RESUMED,
    SESSION_ACTIVE,
    SESSION_IDLE,
    SESSION_SUSPENDED,
    SESSION_EXPIRED,
    SESSION_DESTROYED,
    SESSION_DAMAGED,
};

/* The name under which the one image of a live pod is pinned. */
#define LIVE_IMAGE "live"

struct runtime_pin {
    const char *language;      /* or LIVE_IMAGE */
    const char *runtime;       /* a path or an image; NULL for a local command */
    const char *exact_runtime; /* the same with its links followed, or by its digest */
};

struct runtime_pins {
    struct runtime_pin *items;
    size_t count;
};

/* What a step must share with those before it. */
struct session_config {
    const char *policy_version; /* the contract's */
    const char *runner_policy_version;
    enum tier tier;
    struct runtime_pins runtimes; /* in the order of their first use */
    enum risk risk;               /* the highest of its live steps; 0 if it has had none */
    bool has_unapproved_steps;
    bool has_approved_live_steps;
};

struct session_metadata {
    const char *name;
    const char *tenant_id;
    const char *execution_id; /* of the last step that was kept, or of the one under way */
    int64_t time_ms;          /* when that one ended, or began */
    int64_t expires_at_ms;    /* 0, like all that follows, until a step is kept */
    int64_t steps;
    int64_t size;
    int64_t files;
    const char *sha256;   /* of the archive; in form 3, with the hashes of its files */
    const char *language; /* of the first step */
    struct session_config config;
    struct installed_list installed;
    bool is_behind; /* a live step since then was not stored; only the file says so */
};

json_t *session_document(const struct session_metadata *meta, enum session_state state);
/* `out` borrows from `doc`. */
MUST_USE bool session_metadata_read(struct pool *pool, json_t *doc, struct session_metadata *out,
                                    struct error *err);
/* The audit record of a change of state. */
json_t *session_audit_record(const struct result *result, const struct session_metadata *meta,
                             enum session_state state);

bool session_has_expired(const struct session_metadata *meta);
/* NULL if no step has used it. */
struct runtime_pin *session_find_pin(const struct session_config *config, const char *language);
/* Refuses a step whose config does not fit the session's. An exact runtime that is NULL passes. */
MUST_USE bool session_check_config(const struct session_metadata *meta,
                                   const struct session_config *step, struct error *err);
/* The config of a session once that step has joined it. */
struct session_config session_join_config(struct pool *pool, const struct session_config *session,
                                          const struct session_config *step);
/* Adds a step's packages to `kept`. Files of two versions would mix, so that is refused. */
MUST_USE bool session_merge_packages(struct pool *pool, struct installed_list *kept,
                                     const struct installed_list *added, struct error *err);
