/* --warm: a fixed number of slots, each with a thread that keeps one sandbox ready. Which kinds
 * they hold follows the contracts that come. It serves any back end that can `assign`. */
#pragma once

#include "run/job/backend.h"

struct warm_pool;

struct warm_pool_options {
    struct backend *backend;
    const struct state *state;
    size_t count;
    /* Runs go on without warm sandboxes, so trouble with them is only told. */
    void (*warn)(const char *format, ...) PRINTF_LIKE(1, 2);
    bool is_quiet; /* about a missing runtime, until warm_pool_await has seen that there is one */
};

/* It is kept in `pool`, and becomes the back end's. */
struct warm_pool *warm_pool_open(struct pool *pool, const struct warm_pool_options *options);
/* Once no run is left. Returns when every sandbox is destroyed, or left to sbx-reap. */
void warm_pool_close(struct warm_pool *warm);
/* The first part of that, which leaves the templates, for the sandboxes that were made from them.
 */
void warm_pool_empty(struct warm_pool *warm);
/* Gives up all that was made under another policy, and begins as it did when it was opened. A run
 * under the old one then starts cold. One thread at a time may call it. */
void warm_pool_follow(struct warm_pool *warm, const struct policy *policy);

/* Waits until a sandbox is idle, and fails as soon as one could not be made. With `wanted`, every
 * slot is first set for one like it. */
MUST_USE bool warm_pool_await(struct warm_pool *warm, struct sandbox *wanted, struct error *err);
/* Before each job's clock starts. Where there are templates, the first job waits as above, since
 * its sandbox comes from the pool about as soon as it could make one itself. */
void warm_pool_prime(struct warm_pool *warm, struct sandbox *wanted);

/* A sandbox that serves for `wanted`, is well and is now the job's. If NULL, `wanted` may have got
 * a template to be created from. */
struct sandbox *warm_pool_take(struct warm_pool *warm, struct sandbox *wanted,
                               const struct job *job);
/* For as long as `sandbox` waits for room, warm ones give theirs up. True while one has yet to. */
bool warm_pool_give_way(struct warm_pool *warm, const struct sandbox *sandbox,
                        enum reason shortage);
