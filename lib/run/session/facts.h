/* All that is known of a session but its files. sbx-sessions(7) describes the fields. */
#pragma once

#include "contract/result/result.h"

enum session_state {
    SESSION_RESUMED,
    SESSION_ACTIVE,
    SESSION_SUSPENDED,
    SESSION_EXPIRED,
    SESSION_DESTROYED,
    SESSION_DAMAGED,
};

/* What a step must share with those before it. */
struct session_terms {
    const char *policy_version; /* the contract's */
    const char *runner_policy_version;
    const char *language;
    enum tier tier;
    const char *runtime;       /* a path or an image; NULL for a local command */
    const char *exact_runtime; /* the same with its links followed, or by its digest */
};

struct session_facts {
    const char *name;
    const char *tenant_id;
    const char *execution_id; /* of the last step that was kept, or of the one under way */
    int64_t time_ms;          /* when that one ended, or began */
    int64_t expires_at_ms;    /* 0, like all that follows, until a step is kept */
    int64_t steps;
    int64_t size;
    int64_t files;
    const char *sha256; /* of the archive */
    struct session_terms terms;
    struct installed_list installed;
};

json_t *session_document(const struct session_facts *facts, enum session_state state);
/* `out` borrows from `doc`. */
MUST_USE bool session_facts_read(struct pool *pool, json_t *doc, struct session_facts *out,
                                 struct error *err);
/* Makes the head of an audit record tell of a change of state. */
void session_record_put(json_t *record, const struct session_facts *facts,
                        enum session_state state);

bool session_has_expired(const struct session_facts *facts);
/* Refuses a step whose terms are not the session's. An exact runtime that is NULL passes. */
MUST_USE bool session_check_terms(const struct session_facts *facts,
                                  const struct session_terms *terms, struct error *err);
