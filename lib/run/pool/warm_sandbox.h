/* A sandbox that is made before its contract comes. It is its own owner until then, with a record
 * for sbx-reap and its own lines in the audit log. A template and a live sandbox stay their own. */
#pragma once

#include <pthread.h>

#include "run/pool/warm_pool.h"

/* An image's tag can move and a node can be drained, so none waits for long. */
enum { WARM_SECONDS = 300 };
/* A template does not hear of every change: not of a new mount, nor of another client's over NFS.
 */
enum { TEMPLATE_SECONDS = 3600 };
enum { LIVE_SECONDS = 24 * 3600 };

struct warm_sandbox {
    const struct warm_pool_options *options;
    struct pool pool;
    struct sandbox_spec spec;
    struct result result; /* only says whose its audit records are */
    struct run_record record;
    struct sandbox *sandbox; /* NULL until it is planned */
    int64_t began_ms;
    bool is_created; /* or that was tried */
    bool is_ready;
    bool is_idle; /* its readiness is on record */
};

/* The copy borrows only from the policy, which the pool holds. */
struct sandbox_spec sandbox_spec_copy(struct pool *pool, const struct sandbox_spec *spec);
bool sandbox_spec_is_under(const struct sandbox_spec *spec, const struct sha256 *policy);

/* Neither of the first two makes anything. */
struct warm_sandbox *warm_sandbox_new(const struct warm_pool_options *options,
                                      const struct sandbox_spec *spec);
MUST_USE bool warm_sandbox_plan(struct warm_sandbox *warm, struct error *err);
MUST_USE bool warm_sandbox_create(struct warm_sandbox *warm, struct error *err);
/* Puts on record that it is ready. */
MUST_USE bool warm_sandbox_set_idle(struct warm_sandbox *warm, struct error *err);
/* Once it is idle this never blocks. It fails with REASON_EXPIRED when its time is up. */
MUST_USE bool warm_sandbox_observe(struct warm_sandbox *warm, int64_t *next_ms, struct error *err);
/* The same, and it sets one that is ready idle. */
MUST_USE bool warm_sandbox_advance(struct warm_sandbox *warm, int64_t *next_ms, struct error *err);

/* Makes it the job's, whose pool takes over the memory. On NULL, it is only fit to be destroyed. */
struct sandbox *warm_sandbox_claim(struct warm_sandbox *warm, const struct sandbox *wanted,
                                   const struct job *job, struct error *err);
/* Frees it too, and warns if something is left for sbx-reap. */
void warm_sandbox_destroy(struct warm_sandbox *warm, const char *why);

/* For a thread that keeps one: waits, without the lock, for its eventfd `wake` or for `events`. */
void warm_await_news(pthread_mutex_t *lock, int wake, int events, int64_t until_ms);
