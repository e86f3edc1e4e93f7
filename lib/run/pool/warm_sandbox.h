/* A sandbox that is made before its contract comes. It is its own owner until then, with a record
 * for sbx-reap and its own lines in the audit log. */
#pragma once

#include "run/job/backend.h"

/* An image's tag can move and a node can be drained, so none waits for long. */
enum { WARM_SECONDS = 300 };

struct warm_sandbox {
    struct pool pool;
    struct sandbox_spec spec;
    struct result result; /* only says whose its audit records are */
    struct run_record record;
    struct sandbox *sandbox; /* NULL until it is planned */
    int64_t began_ms;
    bool is_idle;
};

/* The copy borrows only from the policy. */
struct sandbox_spec sandbox_spec_copy(struct pool *pool, const struct sandbox_spec *spec);

/* Makes nothing yet. */
struct warm_sandbox *warm_sandbox_new(const struct state *state, const struct sandbox_spec *spec);
MUST_USE bool warm_sandbox_create(struct warm_sandbox *warm, struct backend *backend,
                                  struct error *err);
/* Once it is idle this never blocks. It fails with REASON_EXPIRED when its time is up. */
MUST_USE bool warm_sandbox_advance(struct warm_sandbox *warm, int64_t *next_ms, struct error *err);

/* Makes it the job's, whose pool takes over the memory. On NULL, it is only fit to be destroyed. */
struct sandbox *warm_sandbox_claim(struct warm_sandbox *warm, const struct sandbox *wanted,
                                   const struct job *job, struct error *err);
/* Frees it too. Fails if something is left for sbx-reap. */
MUST_USE bool warm_sandbox_destroy(struct warm_sandbox *warm, const char *why, struct error *err);
